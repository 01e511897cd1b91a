"""`jit`, the transform that compiles a function. `compiler.driver` does the work."""

from __future__ import annotations

import math
import numbers
from typing import TYPE_CHECKING, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from autograd.compiler.driver.policy import CacheInfo as CacheInfo  # Pickles name it here.
from autograd.compiler.driver.policy import Driver
from autograd.core.habits import explains_keywords
from autograd.core.types import Tree
from autograd.source import locating
from autograd.transforms.pickling import global_name, sources_of
from autograd.transforms.types import P, R, Transformable

Q = ParamSpec("Q")
Instance = TypeVar("Instance")


class Jitted(Driver, Generic[P, R]):
    """A compiled function. In a class, it binds to instances as a function does."""

    if TYPE_CHECKING:

        def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R: ...

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: Jitted[Concatenate[Instance, Q], R], instance: Instance, owner: type | None = None
    ) -> _Method[Q, R]: ...
    def __get__(self, instance: object, owner: type | None = None) -> object:
        return self if instance is None else _Method(self, instance)

    def __reduce__(self) -> str | tuple[object, ...]:
        sources = sources_of(self._fn) or None
        return global_name(self) or (jit, (self._fn, self._memory_limit), sources)

    def __setstate__(self, sources: list[str]) -> None:
        locating.RECEIVED.update(sources)


class _Method(Generic[P, R]):
    """A compiled method of one instance."""

    _reachable = ("__func__", "__self__")  # The attributes that a `jit` around this must guard.

    def __init__(self, jitted: Jitted[..., R], instance: object) -> None:
        self.__func__, self.__self__ = jitted, instance

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.__func__(self.__self__, *args, **kwargs)

    def __getattr__(self, name: str) -> Tree:
        return getattr(self.__func__, name)

    def __reduce__(self) -> tuple[object, ...]:
        return _Method, (self.__func__, self.__self__)

    def explain(self, /, *args: Tree, **kwargs: Tree) -> str:
        return self.__func__.explain(self.__self__, *args, **kwargs)


@explains_keywords
def jit(fn: Transformable[P, R], memory_limit: int = 256 * 2**20) -> Jitted[P, R]:
    """Compile a function.

    The first call with arguments of some shapes and dtypes traces `fn`, and later ones run the
    compiled program. What cannot be proved safe to compile runs eagerly, with one warning that
    says why.

    Args:
        fn: The function. It may itself be the result of a transform, as in `jit(grad(loss))`.
        memory_limit: The bytes that compiled loops may store for the backward pass. A loop that
            needs more is checkpointed, which costs about one more run of it.

    Returns:
        A function that gives the same results as `fn`, of the same types. Its `explain(*args)`
        shows the guards, the program and the kernels, and its `cache_info()` counts the calls.

    Example:
        >>> step = jit(grad(lambda x: np.sum(x**2)))
        >>> step(np.array([1.0, 2.0]))
        array([2., 4.])
    """
    if isinstance(memory_limit, bool) or not isinstance(memory_limit, numbers.Real):
        raise TypeError(f"memory_limit is a number of bytes, such as 2**28, not {memory_limit!r}")
    if not float(memory_limit) > 0:
        raise ValueError(f"memory_limit must be a positive number of bytes, not {memory_limit}")
    return Jitted(fn, math.ceil(min(memory_limit, 2**62)))
