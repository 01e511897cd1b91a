"""Reads and writes plain arrays that may hold tracked values. See Note [Shadows] in `shadows`."""

import itertools
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd._compiled import CORE
from autograd.core.errors import ConversionError
from autograd.core.operands import as_operand
from autograd.core.storage import Storage, dense_strides, keep_strides, slowest_first, strides_of
from autograd.core.tensor import (
    UNTRACKED,
    Tensor,
    as_tensor,
    current,
    holds_tensor,
    origins_of,
    raw,
    report_remark,
    to_plain,
    twin,
    untracked,
)
from autograd.core.types import Array, NDArray
from autograd.engine.mutation import views
from autograd.engine.mutation.loans import LOANS, before_write
from autograd.engine.mutation.placeholders import as_bits
from autograd.engine.mutation.shadows import SHADOWS, Shadow
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import from_parts
from autograd.ops.elementwise.selection import where
from autograd.ops.shape import cast, inverse, reshape

_ndarray, _float64 = np.ndarray, np.float64
_DOUBLE = np.dtype(float)
ORDINARY = (np.ndarray, np.memmap, np.recarray)  # These compute as an ndarray does.
_bytes_of = struct.Struct("d").pack
_versions = itertools.count(1)


def is_tracked(x: object) -> bool:
    """Whether `x` is a Tensor of a running transform."""
    if not isinstance(x, Tensor):
        return False
    if x.aliasing is None and not x.traced_by.closed:
        return x.traced_by is not UNTRACKED
    return current(x).traced_by is not UNTRACKED


def shadow_of(x: NDArray) -> Shadow | None:
    return SHADOWS.get(id(x if x.base is None else backend.owner_of(x)))


def new_shadow(x: NDArray) -> Shadow:
    owner = backend.owner_of(x)
    return SHADOWS.setdefault(id(owner), Shadow(owner, x.dtype))


def may_hold_tracked(x: NDArray) -> bool:
    """`holds_tracked`, except that on a GPU the answer is True if finding out would take a wait."""
    return shadow_of(x) is not None if backend.on_device(x) else holds_tracked(x)


def holds_tracked(x: NDArray) -> bool:
    """Whether any element of the plain array `x` is tracked. On a GPU, the host waits."""
    shadow = shadow_of(x)
    if shadow is None or not x.size:
        return False
    if x.dtype.names:
        return any(holds_tracked(x[name]) for name in x.dtype.names)
    if x.dtype.kind == "c":
        return holds_tracked(x.real) or holds_tracked(x.imag)
    with backend.at(x):
        if x.dtype == shadow.dtype:
            return bool(
                (as_bits(x if backend.on_device(x) else np.asarray(x)) == shadow.bits).any()
            )
        owner = backend.owner_of(x)  # `x` is another field of a record, or a view of the bytes.
        return shadow.unit > 1 and (x is owner or holds_tracked(owner))


def read_by_ops(x: NDArray) -> Array:
    """The present value of the plain array `x`: a new Tensor, or `x` itself if none is tracked."""
    shadow = SHADOWS.get(id(x if x.base is None else backend.owner_of(x)))
    if shadow is None or not x.size:
        return x
    if x.dtype.kind == "c":
        real, imag = read(x.real), read(x.imag)
        if type(real) is not Tensor and type(imag) is not Tensor:
            return x
        return _laid_out(from_parts(real, imag), x)
    if type(x) is not _ndarray and type(x) in ORDINARY:
        found = read(np.asarray(x))
        return found if type(found) is Tensor else x
    if x.dtype == shadow.dtype and backend.is_buffer(x):
        return _merged(shadow, x, x, ...)
    if holds_tracked(x):
        raise ConversionError(
            f"this {type(x).__name__} of {x.dtype} lies in memory that holds tracked values, and "
            f"cannot be read with their gradient. Use an ndarray of {shadow.dtype} instead."
        )
    return x


read: Callable[[NDArray], Array] = read_by_ops if CORE is None else CORE.read


def _merged(shadow: Shadow, part: NDArray, x: NDArray, key: Any) -> Array:
    """`part`, which is the plain `x[key]`, with its tracked value in place of each placeholder."""
    if backend.on_device(x):
        with backend.at(x):
            tracked = as_bits(part) == shadow.bits
            constants = np.where(tracked, 0, part)
        value = shadow.gather(shadow.grid(x)[_on_host(key)])
        return _laid_out(where(tracked, value, constants), part)
    tracked = as_bits(part) == shadow.bits
    count = np.count_nonzero(tracked)
    if not count:
        return part
    value = shadow.gather(shadow.grid(x)[key])
    if count != part.size:
        value = where(tracked, value, np.where(tracked, 0, part))
    return _laid_out(value, part)


def _laid_out(value: Array, x: NDArray) -> Tensor:
    """The new `value`, with the layout of `x`, which decides what `ravel` and its kin will copy."""
    t = as_tensor(value)
    if not x.ndim:
        return views.as_own_array(t)
    if x.flags.c_contiguous and (x.ndim == 1 or raw(t).flags.c_contiguous):
        return t
    order, steps = slowest_first(x.shape, x.strides), x.strides
    t = as_tensor(views.in_order(t, order))
    if backend.repeats(x.shape, steps):  # A layout with gaps is like it in not being contiguous.
        steps = tuple(2 * step for step in dense_strides(x.shape, order))
    elif not any(step % x.itemsize for step in steps):
        steps = tuple(step // x.itemsize for step in steps)
    return keep_strides(t, steps)


def _on_host(key: Any) -> Any:
    return tuple(map(backend.to_host, key)) if isinstance(key, tuple) else backend.to_host(key)


def get(x: NDArray, key: Any) -> Any:
    """`x[key]`, for a plain array and a plain key. A view is plain, as its array is."""
    part = x[key]
    if type(part) is _float64:
        if part == part or (shadow := shadow_of(x)) is None:
            return part
        if _bytes_of(part) != _bytes_of(shadow.placeholder):
            return part
        return shadow.element(shadow.grid(x)[key])
    shadow = shadow_of(x)
    if shadow is None or part.dtype.kind not in "fc" or not part.size:
        return part
    is_scalar = isinstance(part, np.generic)
    if not is_scalar and backend.owner_of(part) is shadow.owner():
        return part
    if x.dtype.kind == "c":
        real, imag = get(x.real, key), get(x.imag, key)
        if Tensor not in (type(real), type(imag)):
            return part
        return from_parts(real, imag) if is_scalar else _laid_out(from_parts(real, imag), part)
    if x.dtype != shadow.dtype:
        return read(x)[key]
    if not is_scalar:
        return _merged(shadow, part, x, key)
    element = x[(*key, ...) if isinstance(key, tuple) else (key, ...)]
    return shadow.element(shadow.grid(x)[key]) if as_bits(element) == shadow.bits else part


def is_view_at(value: NDArray, x: NDArray, key: Any) -> bool:
    """Whether `value` is the view `x[key]`, in memory that has a shadow."""
    shadow = None if value.base is None else shadow_of(value)
    if shadow is None or shadow is not shadow_of(x) or holds_tensor(key):
        return False
    part = x[key]
    layouts = [(y.shape, y.strides, y.dtype) for y in (part, value)]
    is_view = not isinstance(part, np.generic) and layouts[0] == layouts[1]
    return is_view and backend.address_of(part) == backend.address_of(value)


def put(x: NDArray, key: Any, value: Any) -> None:
    """`x[key] = value`, for a plain array and a plain key. `value` may hold Tensors."""
    if LOANS:
        before_write(x)
    if type(value) is not Tensor:
        if x.dtype.kind not in "biufc" or not holds_tensor(value):
            _put_plain(x, key, value)
            return
        value = as_operand(value)
    t = value if value.aliasing is None and not value.traced_by.closed else twin(current(value))
    if x.dtype is _DOUBLE and type(t.primal) is _float64 and t.traced_by is not UNTRACKED:
        shadow = SHADOWS.get(id(x))
        if shadow is not None and type(position := shadow.grid(x)[key]) is np.intp:
            x[key] = shadow.placeholder
            shadow.set_element(position, t)  # type: ignore[arg-type]
            return
    if x.dtype.kind not in "biufc":
        _put_plain(x, key, value)
    elif x.dtype.kind not in "fc" or t.traced_by is UNTRACKED:
        report_remark(origins_of(t), None)
        plain = to_plain(
            t if x.dtype.kind in "fc" else cast(t, x.dtype), "a write to a plain array"
        )
        x[key] = plain
    elif x.dtype.kind == "c":
        _put_tracked(x.real, key, as_tensor(t.real) if t.dtype.kind == "c" else t)
        put(x.imag, key, t.imag if t.dtype.kind == "c" else 0.0)
    else:
        if t.dtype.kind == "c":  # NumPy gives its own warning or error.
            np.empty(1)[0:] = 0j if value.is_weak else np.zeros(1, complex)
        _put_tracked(x, key, t)


def _put_plain(x: NDArray, key: Any, value: Any) -> None:
    """A write that NumPy does itself. An array of objects holds a Tensor as it is."""
    if x.dtype.names and isinstance(key, str):
        put(x[key], ..., value)
    elif x.dtype.hasobject and isinstance(value, Tensor) and not np.ndim(x[key]):
        box = np.empty((), object)
        box[()] = value
        x[key] = box if isinstance(x[key], np.ndarray) else value
    else:
        x[key] = value


def _put_tracked(x: NDArray, key: Any, value: Tensor) -> None:
    if not backend.is_writable(x):
        raise ValueError("assignment destination is read-only")
    if not x.size:
        x[key] = np.empty(value.shape)  # NumPy checks the key and the shape.
        return
    if backend.on_device(x) and value.shape and value.device == "cpu":
        value = value.to(backend.device_of(x))
    elif value.device not in ("cpu", backend.device_of(x)):
        x[key] = to_plain(value, f"a write to an array on {backend.device_of(x)}")
        return
    shadow = shadow_of(x) or new_shadow(x)
    shadow.settle_with(value.traced_by)
    if shadow.dtype != x.dtype:
        raise ConversionError(
            f"this memory holds tracked values of {shadow.dtype} already, and cannot hold those "
            f"of {x.dtype} too. Give each dtype an array of its own."
        )
    grid = shadow.grid(x)[_on_host(key)]
    if value.shape != grid.shape and value.shape:
        # NumPy checks the shapes. It allows the value further leading axes of length one.
        np.empty(x.shape, "V0")[_on_host(key)] = np.empty(value.shape, "V0")
        value = as_tensor(reshape(value, value.shape[max(value.ndim - grid.ndim, 0) :]))
    if not grid.size:
        return
    if grid.ndim or backend.on_device(x):
        shadow.scatter(np.asarray(grid), value)
    else:
        scalar = value if views.is_scalar(value) else value[()]
        shadow.set_element(int(grid), as_tensor(cast(scalar, shadow.placeholder.dtype)))
    with backend.at(x):
        as_bits(x)[key] = shadow.bits


class Window(Storage):
    """The `aliasing` of a Tensor that stands for a plain array: each sees the other's writes."""

    __slots__ = ("array",)

    def __init__(self, t: Tensor, array: NDArray) -> None:
        super().__init__(t, strides_of(array))
        self.array = array

    @property
    def version(self) -> int:
        """The array may change at any time, so no view of the Tensor is ever up to date."""
        return next(_versions)

    @version.setter
    def version(self, _: int) -> None:
        pass

    def is_current(self) -> bool:
        return False

    def settle(self, t: Tensor) -> Tensor:
        return snapshot(self.array)

    borrow = settle

    def store(self, t: Tensor, value: Tensor, sole: bool) -> None:
        put(self.array, ..., value)


def snapshot(x: NDArray) -> Tensor:
    """A new Tensor with the present value of the plain array `x`. It takes writes."""
    value = read(x)
    if value is not x:
        return as_tensor(value)
    copy = backend.copy(x) if x.dtype.isnative else x.astype(x.dtype.newbyteorder("="))
    return _laid_out(untracked(copy), x)


def window(x: NDArray) -> Tensor:
    """A Tensor that stands for the plain array `x`, for code that is not followed."""
    # The primal only gives the type, which for a Tensor has the native byte order.
    t = untracked(x if x.dtype.isnative else x.view(x.dtype.newbyteorder("=")))
    t.aliasing = Window(t, x)
    return t


def is_window(x: object) -> bool:
    return isinstance(x, Tensor) and type(views.root_of(x).aliasing) is Window


def behind(t: Tensor) -> Array:
    """The plain array that `t` stands for, if it is a window or a view of one, and else `t`."""
    alias = views.root_of(t).aliasing
    if type(alias) is not Window or type(t) is not Tensor:
        return t
    return viewed_as(t, alias.array)


def viewed_as(t: Tensor, root: NDArray) -> Array:
    """The view of the plain array `root` that `t` is of its own root, or `t` if there is none."""
    steps, x = views.lineage(t), root
    if any(holds_tensor(step.args) for step in steps):
        return t
    for step in steps:
        x = views.view(step.op, x, *step.args, writable=step.writable)
    return x if backend.owner_of(x) is backend.owner_of(root) else t


def with_gaps(t: Tensor) -> NDArray:
    """A new array with the type and the strides of `t`. Its gaps hold NaN, if it is floating."""
    steps = views.strides(t)
    reaches = [(n - 1) * step for n, step in zip(t.shape, steps, strict=True)]
    first = -sum(reach for reach in reaches if reach < 0)
    room = np.full(sum(map(abs, reaches)) + 1, np.nan if t.dtype.kind in "fc" else 0, t.dtype)
    return np.ndarray(t.shape, t.dtype, room, first * t.itemsize, [k * t.itemsize for k in steps])


def _memory_for(root: Tensor, keeps_wide_gaps: bool) -> NDArray:
    """A new array with the layout of `root`, which decides what `ravel` and its kin will copy."""
    shape, steps = root.shape, views.strides(root)
    order = slowest_first(shape, steps)
    if root.size and steps != dense_strides(shape, order) and backend.on_host(raw(root)):
        span = sum((n - 1) * abs(step) for n, step in zip(shape, steps, strict=True))
        if keeps_wide_gaps or span <= 16 * root.size + 2**16:
            return with_gaps(root)
    array = backend.zeros(tuple(shape[k] for k in order), root.dtype, raw(root))
    return array if order == sorted(order) else array.transpose(inverse(order))


def as_plain_array(
    t: Tensor, even_if_tracked: bool = False, keeps_wide_gaps: bool = False
) -> Array:
    """A plain array that shares the memory of the Tensor `t` from now on.

    The result is `t` itself for a scalar, and for a value that is tracked or came from a Parameter.
    """
    root = views.root_of(t)
    if type(root) is Tensor and type(root.aliasing) is not Window and not views.is_scalar(root):
        now = twin(current(root))
        is_constant = now.traced_by is UNTRACKED and not origins_of(now)
        if (is_constant and not hasattr(root, "leaf_hooks")) or even_if_tracked:
            array = _memory_for(root, keeps_wide_gaps)
            put(array, ..., now)
            root.become(untracked(array))
            root.aliasing = Window(root, array)
    return behind(t)
