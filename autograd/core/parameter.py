"""Parameter: a Tensor that functions reach by closure or attribute, and that `grad` can request.

A transform cannot wrap a Parameter as it wraps an argument, because the function already holds the
object. So each use of a Parameter calls `read`, which asks the running traces, innermost first, for
the Tensor that stands for it. Under `grad` that is a leaf of the tape. Each update calls `write`,
which a trace such as that of `jit` may intercept. The Parameter itself is never tracked.
"""

import sys
import weakref
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd.core import processes
from autograd.core.hooks import Hook, HookHandle
from autograd.core.operands import as_operand
from autograd.core.origins import Origin
from autograd.core.plain import clean_array
from autograd.core.storage import Storage
from autograd.core.tensor import (
    ACTIVE,
    UNTRACKED,
    Tensor,
    Trace,
    as_tensor,
    current,
    enclosing,
    has_effect,
    raw,
    to_plain,
    wrap,
)
from autograd.core.types import Array, NDArray
from autograd.kernels import backend


class Parameter(Tensor):
    """A trainable array, which a function can read without getting it as an argument.

    It holds no gradient, so nested calls and threads can share it. Update it with `assign` or in
    place, as in `w -= step`, but not while its gradient is being taken. It hashes by identity. It
    can be pickled and deep-copied, which drops its hooks.

    Args:
        array: The initial values, which are copied.
        name: Its name in error messages, in graphs and for `get_grad`.
        requires_grad: If False, it is frozen, and its gradient is zeros.

    Example:
        >>> w = Parameter(np.ones(2), name="w")
        >>> grad(lambda: np.sum(w * w), None, weights=w)()
        array([2., 2.])
    """

    __slots__ = ("requires_grad", "weight_origin")
    __hash__ = object.__hash__  # A Parameter hashes by identity.
    aliasing: "Binding"

    def __init__(
        self, array: ArrayLike, name: str | None = None, requires_grad: bool = True
    ) -> None:
        if name is not None and not isinstance(name, str):
            raise TypeError(f"a Parameter's name is a string or None, not {name!r}")
        value = clean_array(to_plain(array, "Parameter()") if isinstance(array, Tensor) else array)
        self.primal = backend.copy(value) if backend.on_device(value) else np.array(value)
        self.weight_origin = Origin(name)
        self.weight_origin.parameter = weakref.ref(self)
        self.traced_by, self.trace_note = UNTRACKED, frozenset({self.weight_origin})
        self.aliasing = Binding(self)
        self.leaf_hooks = {}
        self.requires_grad = bool(requires_grad)

    @property
    def name(self) -> str | None:
        """The name that it was given, or None. It can be set."""
        return self.weight_origin.name

    @name.setter
    def name(self, name: str | None) -> None:
        self.weight_origin.name = name

    @property
    def data(self) -> NDArray:
        """The NumPy or CuPy array. Setting it is `assign`."""
        return to_plain(self, ".data")

    @data.setter
    def data(self, array: ArrayLike) -> None:
        self.assign(array)

    def assign(self, array: ArrayLike) -> None:
        """Replace its values. A pullback that has saved the old values still uses those.

        Args:
            array: The new values, in this Parameter's shape. They are converted to its dtype.
        """
        new = as_operand(array)
        if np.shape(new) != self.shape:
            raise ValueError(
                f"cannot assign shape {np.shape(new)} to {self.weight_origin} of shape "
                f"{self.shape}: reshape it, or write p[...] = value to broadcast"
            )
        if not np.can_cast(np.result_type(new, self.dtype), self.dtype, "same_kind"):
            raise TypeError(
                f"cannot assign {np.result_type(new)} to {self.weight_origin} of {self.dtype}: "
                "convert it first"
            )
        if not isinstance(new, Tensor):
            new = backend.beside(np.asarray(new) if np.isscalar(new) else new, self.primal)
        self.aliasing.store(self, current(as_tensor(new).astype(self.dtype)), sole=False)

    def register_hook(self, hook: Hook) -> HookHandle:
        """Call `hook(gradient)` in each backward pass, until the handle is removed.

        Args:
            hook: Gets this weight's gradient. It returns None to keep the gradient, or an array of
                the same shape and dtype to replace it. It may remove itself.

        Returns:
            A handle whose `remove()` takes the hook off. It also works in a `with` statement.
        """
        if any(isinstance(trace, Rereading) for trace in enclosing(ACTIVE.get())):
            return HookHandle({}, hook)  # The function's first run has registered the hook.
        return super().register_hook(hook)

    def _hook_target(self) -> Tensor:
        has_effect("it registers a hook on a Parameter")
        return self

    def __reduce__(self) -> tuple[object, ...]:
        # Hooks are not pickled: they belong to the running program, and few of them can be.
        arguments = (to_plain(self, "pickling"), self.name, self.requires_grad)
        processes.pickling([self.weight_origin])
        return _restore, (type(self), *arguments), getattr(self, "__dict__", None) or None

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state)  # These are the attributes of a subclass.

    # With the Tensor's methods switched off, the `copy` module uses `__reduce__`.
    __copy__ = None  # type: ignore[assignment]
    __deepcopy__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        name = "" if self.name is None else f", name={self.name!r}"
        frozen = "" if self.requires_grad else ", requires_grad=False"
        return f"Parameter({self}, dtype={self.dtype}{name}{frozen})"


def _restore(
    kind: type[Parameter], array: NDArray, name: str | None, requires_grad: bool
) -> Parameter:
    parameter = object.__new__(kind)
    Parameter.__init__(parameter, array, name, requires_grad)
    return parameter


class Binding(Storage):
    """The `aliasing` of a Parameter. It sends each use to `read`, and each update to `write`."""

    __slots__ = ()

    def is_current(self) -> bool:
        return False

    def settle(self, t: Tensor) -> Tensor:
        assert isinstance(t, Parameter)
        return read(t, ACTIVE.get())

    def borrow(self, t: Tensor) -> Tensor:
        if ACTIVE.get() is not None:
            return current(t)
        return super().borrow(t)

    def store(self, t: Tensor, value: Tensor, sole: bool) -> None:
        assert isinstance(t, Parameter)
        if backend.device_of(raw(value)) != t.device:
            raise ValueError(
                f"{t.weight_origin} is on {t.device} but its new value is on {value.device}: "
                "move the value with .to()"
            )
        write(t, value, ACTIVE.get())
        self.sole = sole and ACTIVE.get() is None


class BindsParameters(Trace):
    """A trace that decides for itself what Parameters stand for inside it."""

    def read(self, parameter: Parameter) -> Tensor | None:
        """The Tensor that stands for `parameter` here, or None to ask the next trace out."""
        raise NotImplementedError

    def write(self, parameter: Parameter, value: Array) -> bool:
        """Take over an update of `parameter`, or return False to pass it outwards."""
        return False


class Reading(BindsParameters):
    """Surrounds the first run of a function that `recompute` or `jacfwd` will run again.

    It records in `seen` the value that each Parameter had when the function first read it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.seen: dict[Origin, Tensor] = {}

    def read(self, parameter: Parameter) -> Tensor:
        value = read(parameter, self.outer)
        self.seen.setdefault(parameter.weight_origin, value)
        return value


class Rereading(BindsParameters):
    """Surrounds a later run of that function, which reads the values that `Reading` recorded.

    An update of a Parameter is visible only within this run, since the first run has made it.
    """

    def __init__(self, seen: dict[Origin, Tensor]) -> None:
        super().__init__()
        self.seen = dict(seen)

    def read(self, parameter: Parameter) -> Tensor | None:
        return self.seen.get(parameter.weight_origin)

    def write(self, parameter: Parameter, value: Array) -> bool:
        self.seen[parameter.weight_origin] = as_tensor(value)
        return True


def read(parameter: Parameter, trace: Trace | None) -> Tensor:
    """The Tensor that stands for `parameter` inside `trace`.

    If no trace binds the Parameter, this is its own array as an untracked Tensor.
    """
    while trace is not None:
        if not trace.closed:
            if (bound := trace.weights.get(parameter.weight_origin)) is not None:
                trace.has_read_weights = True
                return bound
            if isinstance(trace, BindsParameters) and (bound := trace.read(parameter)) is not None:
                return bound
        trace = trace.outer
    parameter.aliasing.sole = False
    return wrap(parameter.primal, UNTRACKED, parameter.trace_note)


def write(parameter: Parameter, value: Array, trace: Trace | None) -> None:
    """Update `parameter`, unless `trace` or one around it takes over the update or refuses it.

    The Parameter gets a new array, so a tape that has saved the old one is not affected.
    """
    for each in enclosing(trace):
        if parameter.weight_origin in each.weights:
            raise TypeError(
                f"cannot update {parameter.weight_origin} while its gradient is being taken: "
                "update it after the call returns"
            )
        if isinstance(each, BindsParameters) and each.write(parameter, value):
            break
    else:
        array = to_plain(value, "a Parameter's new value")
        parameter.primal = np.asarray(array) if isinstance(array, np.generic) else array
        parameter.aliasing.sole = False
    parameter.aliasing.version += 1


def _references(parameter: Parameter) -> int:
    return sys.getrefcount(parameter.primal)


# The reference count of an array that only its Parameter holds. It depends on Python's version.
_ALONE = _references(Parameter(0.0))


def holds_its_array_alone(parameter: Parameter) -> bool:
    """Whether its array may be overwritten, because no other object or view refers to it."""
    return _references(parameter) == _ALONE and backend.owns_memory(parameter.primal)
