"""The steps of a solver's call: SciPy's own run, then the derivative, and a loop under `vmap`."""

import copy
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from autograd.core.callback import Callback, call
from autograd.core.errors import ConversionError
from autograd.core.plain import is_inexact
from autograd.core.tensor import ACTIVE, Tensor, enclosing, has_effect
from autograd.core.types import Array, NDArray
from autograd.engine.batching import is_batched
from autograd.overloads.scipy.solvers import implicit
from autograd.overloads.scipy.solvers.closures import Closure, isolated
from autograd.source import leftovers, routes
from autograd.transforms.grad import vjp
from autograd.transforms.jvp import jvp

Arrays: TypeAlias = Callable[..., Sequence[Array]]  # A function from arrays to arrays.
_signature = functools.cache(inspect.signature)


class Call:
    """One call of the solver `original`. Of its `arguments`, the first `count` are positional."""

    def __init__(self, original: Callable[..., Any], arguments: dict[str, Any], count: int) -> None:
        self.name, self.arguments = original.__name__, arguments
        self._original, self._count = original, count
        self._parameters = _signature(original).parameters
        self.closure = Closure(arguments)

    def __getitem__(self, name: str) -> Any:
        """An argument or its default, or None if the solver has none of that name."""
        default = getattr(self._parameters.get(name), "default", None)
        return self.arguments.get(name, None if default is inspect.Parameter.empty else default)

    @property
    def function(self) -> Any:
        """The user's function, which is every solver's first argument."""
        return self.arguments[next(iter(self._parameters))]

    def again(self) -> "Call":
        """The same call, with the values that its arguments reach now."""
        return Call(self._original, self.arguments, self._count)

    def run(self, changed: Callable[[], dict[str, Any]] = dict) -> Any:
        """SciPy's result for plain values. `changed` gives arguments that replace the user's."""
        try:
            with self.closure.plainly():
                named = {**self.arguments, **changed()}
                args = [named.pop(name) for name in list(self._parameters)[: self._count]]
                return self._original(*args, **named)
        except (ConversionError, SystemError) as error:  # Some of SciPy's C code gives the second.
            if not isinstance(cause := error.__cause__ or error, ConversionError):
                raise
            cause.add_note(
                f"If {self.name}'s function gets that value from a generator, from compiled code "
                "or from among thousands of objects, pass it in args."
            )
            raise cause from None


Rule: TypeAlias = Callable[[Call], Any]


def solver(original: Callable[..., Any], rule: Rule) -> Callable[..., Any]:
    """`original` with a derivative, which followed code reaches under SciPy's name too."""

    def route(_: object, args: routes.Args, kwargs: routes.Kwargs) -> routes.Thunk | None:
        named = dict(zip(_signature(original).parameters, args, strict=False))
        if len(named) < len(args) or not named.keys().isdisjoint(kwargs):
            return None  # SciPy gives its own error.
        first = Call(original, named | kwargs, len(args))
        if first.closure.values:
            return functools.partial(_solved, first, rule)
        is_watched = any(trace.inspects for trace in enclosing(ACTIVE.get()))
        return None if is_watched else first.run

    @functools.wraps(original)
    def ours(*args: Any, **kwargs: Any) -> Any:
        thunk = route(original, args, kwargs)
        return original(*args, **kwargs) if thunk is None else thunk()

    routes.route(original)(route)
    return ours


def _solved(first: Call, rule: Rule) -> Any:
    leftovers.note_conversion()
    has_effect(f"it calls {first.name}")
    closure = first.closure
    if not any(map(is_batched, closure.values)):
        if not closure.order:
            return first.run()
        result = rule(first)
        closure.settle(lambda x: replaced(x, functools.partial(implicit.undefined_like, closure)))
        return result
    latest: list[Any] = []

    def example(*values: Array) -> list[Array]:
        with closure.aside(values):
            result = _solved(first.again(), rule)
        latest[:], numbers = [result], list[Array]()
        replaced(result, lambda x: numbers.append(x if isinstance(x, Tensor) else np.asarray(x)))
        return numbers

    outputs = iter(call.outputs(_EachExample(first.name, example), *closure.values))
    return replaced(latest[0], lambda x: next(outputs))


def replaced(result: Any, new: Callable[[Any], Any]) -> Any:
    """One of SciPy's results, with a `new` value for each of its numbers and arrays."""
    if isinstance(result, dict):
        found = copy.copy(result)
        found.update({key: replaced(x, new) for key, x in result.items()})
        return found
    if isinstance(result, tuple | list):
        items = [replaced(x, new) for x in result]
        return tuple.__new__(type(result), items) if isinstance(result, tuple) else items
    is_array = isinstance(result, Tensor | np.ndarray | np.generic) and result.dtype.kind in "biufc"
    return new(result) if is_array or type(result) in (bool, int, float, complex) else result


class _EachExample(Callback):
    """A function that cannot take a batch. `vmap` loops over it, and over its derivatives."""

    def __init__(self, name: str, fn: Arrays) -> None:
        self.name, self._fn = name, fn

    def run(self, *arrays: NDArray) -> tuple[NDArray, ...]:
        with isolated():
            return tuple(self._fn(*arrays))

    def _derived(self, derive: Callable[..., Any], *groups: Sequence[Array]) -> Sequence[Array]:
        """Apply `derive(fn, inputs, seeds)` to the groups: the inputs, outputs and seeds."""
        ends = np.cumsum([len(group) for group in groups])

        def derivative(*arrays: Array) -> Sequence[Array]:
            before = arrays[ends[0] : ends[1]]
            now, found = derive(self._fn, arrays[: ends[0]], list(arrays[ends[1] :]))
            for a, b in zip(before, now, strict=True):
                if is_inexact(a) and not np.allclose(a, b, 1e-9, 0, equal_nan=True):
                    raise RuntimeError(
                        f"under vmap the derivative of {self.name} solves again, and has got "
                        "another answer: do not change the arrays that its function reads"
                    )
            return [d for d in found if d is not None]

        return call.outputs(_EachExample(self.name, derivative), *[x for g in groups for x in g])

    def backward(
        self,
        inputs: Sequence[Array],
        outputs: Sequence[Array],
        douts: Sequence[Array],
        wanted: Sequence[bool],
    ) -> list[Array | None]:
        def pulled(fn: Arrays, at: Sequence[Array], seeds: list[Array]) -> Any:
            out, pull = vjp(lambda *xs: list(fn(*xs)), *at)
            return out, pull(seeds)

        found = iter(self._derived(pulled, inputs, outputs, douts))
        return [next(found) if is_inexact(x) else None for x in inputs]

    def tangent(
        self, inputs: Sequence[Array], outputs: Sequence[Array], tangents: Sequence[Array]
    ) -> list[Array | None]:
        def pushed(fn: Arrays, at: Sequence[Array], seeds: list[Array]) -> Any:
            given = [t if is_inexact(t) else None for t in seeds]
            out, found = jvp(lambda *xs: list(fn(*xs)), list(at), given)
            return out, [d for d, y in zip(found, out, strict=True) if is_inexact(y)]

        found = iter(self._derived(pushed, inputs, outputs, tangents))
        return [next(found) if is_inexact(y) else None for y in outputs]
