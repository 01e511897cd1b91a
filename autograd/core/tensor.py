"""The Tensor: a value, the trace that it belongs to, and that trace's note on it.

Its operators and ndarray methods are attached by `autograd.numpy`, which maps them onto ops.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.core.errors import is_library_file
from autograd.core.hooks import Hook, HookHandle, Hooks
from autograd.core.trace import ACTIVE, Origin, Trace, enclosing
from autograd.kernels import backend

if TYPE_CHECKING:
    from autograd.core.op import Op

Array = Any  # a NumPy or CuPy array or scalar, or a Tensor that stands in for one
Shape = tuple[int, ...]
NO_ORIGINS: frozenset[Origin] = frozenset()


class Alias:
    """On a Tensor that is more than its three fields: a view, a written array, a Parameter."""

    __slots__ = ()

    def is_current(self) -> bool:
        """Whether an op may use the fields as they are."""
        return False

    def settle(self, t: Tensor) -> Tensor:
        """A Tensor with the present value of `t`, which an op may keep."""
        return t

    def owner(self, t: Tensor) -> Tensor:
        """The Tensor whose memory NumPy would keep `t` in."""
        return t


WEAK = Alias()  # marks a Tensor that stands for a Python number


class Tensor:
    """Stands in for a NumPy or CuPy array, so that NumPy calls on it can be differentiated."""

    __slots__ = ("__weakref__", "_alias", "_hooks", "_meta", "_trace", "_value")
    __array_priority__ = 1000.0
    __pandas_priority__ = 5000
    __hash__ = None  # type: ignore[assignment]

    _value: Any  # a plain array, or a Tensor of an outer trace that nobody writes to
    _trace: Trace
    _meta: Any
    _alias: Alias | None
    _hooks: Hooks  # unset until the first is registered

    def __init__(self, array: Any) -> None:
        if isinstance(array, Tensor):
            source = current(array)
        elif _holds_tensor(array):
            source = current(_stacked(array))
        else:
            source = untracked(clean_array(array))
        self._value, self._trace, self._meta = source._value, source._trace, source._meta
        self._alias = None
        if backend.is_array(array) and not array.flags.forc:
            from autograd.core import storage

            storage.keep_strides(self, storage.strides_of(array))
        for trace in enclosing(ACTIVE.get()):
            if not is_library_file(sys._getframe(1).f_code.co_filename):
                trace.made_by_user(self)

    @property
    def shape(self) -> Shape:
        shape: Shape = self._value.shape
        return shape[1:] if self._trace.batched else shape

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self._value.dtype
        return dtype

    @property
    def ndim(self) -> int:
        return self._value.ndim - self._trace.batched

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def device(self) -> str:
        """Where it is: "cpu", or "cuda:N"."""
        return backend.device_of(raw(self if self._alias is None else self._alias.owner(self)))

    @property
    def data(self) -> Any:
        """The NumPy or CuPy array. A tracked Tensor refuses, since that would cut the gradient."""
        value = to_plain(self, ".data")
        return np.asarray(value) if isinstance(value, np.generic) else value

    def register_hook(self, hook: Hook) -> HookHandle:
        """Call `hook(gradient)` in backward. An array that it returns replaces the gradient."""
        if not callable(hook):
            raise TypeError(f"register_hook needs a function of the gradient, not {hook!r}")
        t = self._hook_target()
        return t._trace.register_hook(self if t._trace is UNTRACKED else t, hook)

    def _hook_target(self) -> Tensor:
        return current(self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        if not self.shape:
            raise TypeError("iteration over a 0-d array")
        return (self[k] for k in range(self.shape[0]))

    def __bool__(self) -> bool:
        if self.size != 1:
            return bool(np.empty(min(self.size, 2)))  # NumPy's own answer, or its own error
        return bool(decided(self if self.dtype == bool else np.not_equal(self, 0)))

    def __int__(self) -> int:
        return int(decided(self))

    def __index__(self) -> int:
        if self.dtype.kind not in "iu" or self.shape:
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return operator.index(decided(self))

    def __float__(self) -> float:
        return float(to_plain(self, "float()"))

    def __complex__(self) -> complex:
        return complex(to_plain(self, "complex()"))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        value = to_plain(self, "an array")
        if backend.on_device(value):
            raise TypeError(
                f"a Tensor on {self.device} is not copied to the host unasked: use t.to('cpu'), "
                "or t.data for its CuPy array"
            )
        return np.array(value, dtype, copy=None if isinstance(value, np.generic) else copy)

    def __dlpack__(self, **options: Any) -> Any:
        to_plain(self, "DLPack")
        return self.data.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        to_plain(self, "DLPack")
        return self.data.__dlpack_device__()

    def item(self, *index: Any) -> Any:
        return to_plain(self, ".item()").item(*index)

    def tolist(self) -> Any:
        return to_plain(self, ".tolist()").tolist()

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (to_plain(self, "pickling"),)

    def __copy__(self) -> Tensor:
        return self.clone()

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.__copy__()

    def __repr__(self) -> str:
        t = current(self)
        body = np.array2string(np.asarray(_shown(t, host=True)), separator=", ", prefix="Tensor(")
        note = "" if t._trace is UNTRACKED else ", batched" if t._trace.batched else ", tracked"
        return f"Tensor({body}, dtype={self.dtype}{note})"

    def __str__(self) -> str:
        return str(_shown(current(self)))

    def __format__(self, spec: str) -> str:
        value = _shown(current(self))
        return format(value, spec) if value.shape == self.shape else str(value)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __getitem__(self, key: Any) -> Any: ...
        def __setitem__(self, key: Any, value: Any) -> None: ...

        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __getitem__
        __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __getitem__
        __pow__ = __rpow__ = __matmul__ = __rmatmul__ = __and__ = __or__ = __xor__ = __getitem__
        __lt__ = __le__ = __gt__ = __ge__ = __getitem__
        __neg__ = __pos__ = __abs__ = __invert__ = __copy__


def _holds_tensor(x: Any) -> bool:
    return isinstance(x, Tensor) or (isinstance(x, list | tuple) and any(map(_holds_tensor, x)))


def _stacked(x: Any) -> Any:
    return np.stack(list(map(_stacked, x))) if isinstance(x, list | tuple) and x else x


_new: Callable[[type[Tensor]], Tensor] = object.__new__


def wrap(value: Any, trace: Trace, meta: Any) -> Tensor:
    t = _new(Tensor)
    t._value = value
    t._trace = trace
    t._meta = meta
    t._alias = None
    return t


class Untracked(Trace):
    """The outermost trace. Its note on a Tensor is the set of Parameters that it came from."""

    def __init__(self) -> None:
        super().__init__()
        self.level = 0

    def process(self, op: Op, args: Sequence[Any]) -> Any:
        origins = NO_ORIGINS
        values = list(args)
        for k, x in enumerate(args):
            if isinstance(x, Tensor):
                values[k] = x._value
                if x._meta and op.differentiable(k) and not x._meta <= origins:
                    origins = origins | x._meta if origins else x._meta
        out = op.forward(*values)
        if (active := ACTIVE.get()) is not None:
            active.passed_by(values, out)
        if isinstance(out, tuple):
            return tuple(wrap(y, self, origins if is_inexact(y) else NO_ORIGINS) for y in out)
        return wrap(out, self, origins if is_inexact(out) else NO_ORIGINS)

    def convert(self, t: Tensor, how: str) -> Any:
        return as_constant(t, ACTIVE.get())

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        if not hasattr(t, "_hooks"):
            t._hooks = {}
        handle, active = HookHandle(t._hooks, hook), ACTIVE.get()
        if type(t) is Tensor and active is not None and active.differentiates:
            active.handles.append(handle)
        return handle


UNTRACKED = Untracked()


def untracked(value: Any) -> Tensor:
    return wrap(value, UNTRACKED, NO_ORIGINS)


def as_tensor(x: Array) -> Tensor:
    return x if isinstance(x, Tensor) else untracked(x)


def is_inexact(x: Array) -> bool:
    return x.dtype.kind in "fc"


def current(t: Tensor) -> Tensor:
    """What `t` stands for now: a Tensor of an open trace, whose fields an op may use and keep."""
    if t._alias is not None:
        t = t._alias.settle(t)
    return without_closed(t) if t._trace.closed else t


def without_closed(t: Tensor) -> Tensor:
    while t._trace.closed:
        t = as_tensor(t._trace.outlive(t))
    return t


def as_constant(t: Tensor, trace: Trace | None) -> Array:
    """A current Tensor as the inner `trace` should hold it: safe from writes to `t`."""
    if t._trace is not UNTRACKED:
        return wrap(t._value, t._trace, t._trace.held(t._meta, trace))
    if t._meta and trace is not None:
        trace.accept(t._meta)
    return t._value


def to_plain(x: Array, how: str) -> Any:
    """The plain array under `x`, if every trace on the way lets it go."""
    while isinstance(x, Tensor):
        x = current(x)
        x = x._trace.convert(x, how)
    return x


def decided(x: Array) -> Any:
    """The plain array under `x`, for a use that has no derivative, such as a branch."""
    while isinstance(x, Tensor):
        x = current(x)
        x = x._trace.decide(x)
    return x


def raw(x: Array) -> Any:
    """The plain array at the bottom, batch axes included, with no questions asked."""
    while isinstance(x, Tensor):
        x = x._value
    return x


def _shown(t: Tensor, host: bool = False) -> Any:
    layer: Any = t
    while isinstance(layer, Tensor):
        layer._trace.show(layer)
        layer = layer._value
    return backend.to_device(layer, "cpu") if host and backend.on_device(layer) else layer


def clean_array(x: Any) -> Any:
    """`x` as a NumPy or CuPy array or scalar of numbers, in this machine's byte order."""
    if type(x) is not np.ndarray and not isinstance(x, np.generic):
        if backend.on_device(x):
            return x
        if isinstance(x, np.ma.MaskedArray):
            raise TypeError("masked arrays are not supported: use np.where with .filled()")
        if isinstance(x, np.matrix):
            raise TypeError("np.matrix is not supported: convert it with np.asarray and use @")
        x = np.asarray(x)
    if x.dtype.kind not in "biufc":
        kind = "an object array" if x.dtype.hasobject else f"an array of {x.dtype}"
        raise TypeError(f"expected numbers, but got {kind}: convert it with .astype(float)")
    return x if x.dtype.isnative else x.astype(x.dtype.newbyteorder("="))
