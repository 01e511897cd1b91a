"""Functions that change an array's shape, dtype or layout."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.storage import slowest_first
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.ops import shape as ops
from autograd.overloads.arguments import one_axis, shape_from
from autograd.overloads.protocols import deliver

_BOOL = np.dtype(bool)

implements(np.shape)(lambda a: as_array(a).shape)
implements(np.ndim)(lambda a: as_array(a).ndim)


@implements(np.size)
def size(a: Any, axis: Any = None) -> int:
    shape = as_array(a).shape
    return math.prod(shape if axis is None else [shape[k] for k in shape_from(axis)])


def blank(a: Array) -> Any:
    """An array of this shape that takes no memory, on which NumPy can check other arguments."""
    shape = a.shape
    return np.ndarray(shape, _BOOL, b"\0", 0, (0,) * len(shape))


def flat(a: Array) -> Array:
    """The elements in C order, for reading: writes do not go through."""
    return a if a.ndim == 1 else ops.reshape(a, (a.size,))


def is_contiguous(a: Array, order: str) -> bool:
    """Whether NumPy would hold `a` without gaps, in "C" or "F" order."""
    if order == "C" and views.is_plainly_contiguous(a):
        return True
    axes = list(zip(a.shape, views.strides(a), strict=True))
    expected = 1
    for n, step in axes if order == "F" else reversed(axes):
        if n > 1 and step != expected:
            return not a.size
        expected *= n
    return True


def is_fortran(a: Array, order: Any) -> bool:
    order = (order or "C").upper()
    if order not in ("C", "F", "A"):
        raise ValueError(f"order must be one of 'C', 'F' or 'A' here, not {order!r}")
    return order == "F" or (order == "A" and is_contiguous(a, "F") and not is_contiguous(a, "C"))


def has_order(a: Array, order: Any) -> bool:
    """Whether `a` will do as it is, for an `order` argument."""
    return order in ("K", "k", None) or is_contiguous(a, "F" if is_fortran(a, order) else "C")


@implements(np.reshape)
def reshape(
    a: Any,
    /,
    shape: Any = None,
    order: Any = "C",
    *,
    newshape: Any = None,  # the name before NumPy 2.1
    copy: bool | None = None,
) -> Array:
    if type(a) is not Tensor:
        a = as_array(a)
    new = blank(a).reshape(newshape if shape is None else shape).shape  # or NumPy's own error
    if order != "C" and is_fortran(a, order):
        return transpose(reshape(transpose(a), new[::-1], copy=copy))
    if copy:
        return ops.reshape(row_major(a), new)
    out = views.reshaped(a, new)
    if copy is False and a.ndim and getattr(out, "aliasing", True) is None:
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    return out


_BACKWARDS = [tuple(reversed(range(ndim))) for ndim in range(65)]


def reversed_axes(a: Tensor) -> Array:
    return views.view(ops.transpose, a, _BACKWARDS[a.primal.ndim - a.traced_by.batched])


@implements(np.transpose)
def transpose(a: Any, axes: Any = None) -> Array:
    a = as_array(a)
    if axes is None:
        return views.view(ops.transpose, a, _BACKWARDS[a.ndim])
    order, ndim = shape_from(axes), a.ndim
    if sorted(order) != list(range(ndim)):
        blank(a).transpose(order)  # NumPy's own errors
        order = tuple(k % ndim for k in order)
    return views.view(ops.transpose, a, order)


@implements(np.swapaxes)
def swapaxes(a: Any, axis1: int, axis2: int) -> Array:
    a = as_array(a)
    order, j, k = list(range(a.ndim)), one_axis(axis1, a.ndim), one_axis(axis2, a.ndim)
    order[j], order[k] = k, j
    return views.view(ops.transpose, a, tuple(order))


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> Array:
    array, new = as_array(array), shape_from(shape)
    np.broadcast_to(blank(array), new)  # NumPy's own error
    return views.view(ops.broadcast_to, array, new, writable=False)


def copy_in_order(a: Array, axes: Sequence[int]) -> Array:
    out = views.in_order(a, axes)
    return ops.clone(a) if out is a else out


def row_major(a: Array) -> Array:
    """A copy in C order."""
    return copy_in_order(a, range(a.ndim))


def laid_out_like(out: Array, a: Array) -> Array:
    """The new array `out` in Fortran order if `a` is, and otherwise in C order."""
    if out.ndim < 2 or (views.is_plainly_contiguous(a) and views.is_plainly_contiguous(out)):
        return out
    return views.in_order(out, _BACKWARDS[out.ndim] if is_fortran(a, "A") else range(out.ndim))


@implements(np.copy)
def copy(a: Any, order: Any = "K", subok: bool = False) -> Array:
    a = as_array(a)
    if order in ("K", "k", None):
        out = ops.clone(a) if a.ndim < 2 else copy_in_order(a, slowest_first(views.strides(a)))
    else:
        out = copy_in_order(a, _BACKWARDS[a.ndim]) if is_fortran(a, order) else row_major(a)
    return out if a.ndim or not isinstance(out, Tensor) else views.as_own_array(out)


def converted(a: Array, dtype: Any, casting: Any = "unsafe") -> Array:
    """`a` itself if it has this dtype or `dtype` is None, and otherwise a converted copy."""
    if dtype is None or a.dtype == np.dtype(dtype):
        return a
    dtype = np.dtype(dtype)
    if dtype.kind not in "biufc":
        raise TypeError(f"a Tensor holds numbers, so it cannot become {dtype}")
    if not np.can_cast(a.dtype, dtype, casting):
        raise TypeError(
            f"cannot cast an array of {a.dtype} to {dtype} according to the rule {casting!r}"
        )
    return ops.astype(a, dtype.newbyteorder("="))


@implements(np.concatenate)
def concatenate(
    arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Array:
    if out is not None and dtype is not None:
        raise TypeError("concatenate() only takes `out` or `dtype` as an argument, not both")
    parts = list(map(as_array, arrays))
    if dtype is not None:
        parts = [converted(x, dtype, casting) for x in parts]
    if axis is None:
        parts, axis = [ops.reshape(x, (x.size,)) for x in parts], 0
    if not parts or not (ndim := parts[0].ndim):
        raise ValueError("need at least one array, with at least one axis, to concatenate")
    return deliver(ops.concatenate(one_axis(axis, ndim), *parts), out, casting)


@implements(np.stack)
def stack(
    arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Array:
    parts = [as_array(x) for x in arrays]
    if len({x.shape for x in parts}) != 1:
        raise ValueError(
            "all input arrays must have the same shape, and there must be one at least"
        )
    old = parts[0].shape
    axis = one_axis(axis, len(old) + 1)
    new = (*old[:axis], 1, *old[axis:])
    return concatenate(
        [ops.reshape(x, new) for x in parts], axis, out, dtype=dtype, casting=casting
    )
