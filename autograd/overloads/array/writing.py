"""Functions that write to the elements of an array that indices or a mask select."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import implements
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.engine.mutation.keys import unraveled
from autograd.kernels import backend
from autograd.ops.shape import reshape
from autograd.overloads.arguments import Casting, one_axis
from autograd.overloads.array import indexing
from autograd.overloads.array.gathering import (
    gather,
    index_beside,
    indices_in_range,
    key_along_axis,
)
from autograd.overloads.array.shapes import converted, flat, shape_only


def _destination(a: object, name: str) -> Array:
    """`a`, checked to be an array that the function `name` could write to."""
    if not isinstance(a, Tensor) and not backend.is_array(a):
        raise TypeError(f"{name} writes to an array, not to a {type(a).__name__}")
    return a


def put_flat(a: Array, index: Array, values: Array) -> None:
    """`a.flat[index] = values`. The values are repeated or cut to the number of indices."""
    values = flat(values)
    if not values.size or not index.size:
        return
    if values.size not in (1, index.size):
        values = gather(values, np.arange(index.size) % values.size, 0)
    indexing.put(a if a.ndim else a[None], unraveled(flat(index), a.shape or (1,)), values)


@implements(np.put)
def put(a: Array, ind: ArrayLike, v: ArrayLike, mode: str | None = "raise") -> None:
    a = _destination(a, "np.put")
    put_flat(a, indices_in_range(ind, a.size, mode), as_array(v))


@implements(np.put_along_axis)
def put_along_axis(arr: Array, indices: ArrayLike, values: ArrayLike, axis: int | None) -> None:
    if axis is None:
        (index,) = key_along_axis(flat(arr), indices, 0)
        put_flat(arr, index, np.broadcast_to(as_array(values), index.shape))
    else:
        indexing.put(arr, key_along_axis(arr, indices, one_axis(axis, arr.ndim)), values)


def _mask_for(a: Array, mask: ArrayLike) -> Array:
    """`mask` as booleans on the device of `a`, checked to have as many elements as `a`."""
    selected = converted(as_array(mask), bool)
    if selected.size != a.size:
        raise ValueError(f"a mask of {selected.size} elements does not suit an array of {a.size}")
    return index_beside(selected, a)


def _castable(values: ArrayLike, dtype: DTypeLike) -> Array:
    """The values of `putmask` or `place`, flat and as `dtype`. An array must cast safely."""
    if isinstance(values, Tensor):
        strict = not views.is_scalar(values)
    else:
        strict = isinstance(values, np.ndarray)
    return flat(converted(as_array(values), dtype, "safe" if strict else "unsafe"))


@implements(np.putmask)
def putmask(a: Array, /, mask: ArrayLike, values: ArrayLike) -> None:
    selected, values = _mask_for(_destination(a, "np.putmask"), mask), _castable(values, a.dtype)
    if values.size:
        repeated = gather(values, np.arange(a.size).reshape(a.shape) % values.size, 0)
        views.assign_where(a, reshape(selected, a.shape), repeated)


@implements(np.place)
def place(arr: Array, mask: ArrayLike, vals: ArrayLike) -> None:
    selected, values = _mask_for(_destination(arr, "np.place"), mask), _castable(vals, arr.dtype)
    if values.size:
        value_index = reshape((np.cumsum(selected) - 1) % values.size, arr.shape)
        views.assign_where(arr, reshape(selected, arr.shape), gather(values, value_index, 0))
    elif selected.any():
        raise ValueError("Cannot insert from an empty array!")


@implements(np.copyto)
def copyto(
    dst: Array, src: ArrayLike, casting: Casting = "same_kind", where: ArrayLike = True
) -> None:
    dst, src = _destination(dst, "np.copyto"), as_operand(src)
    stand_in = np.zeros(1, src.dtype)[:0] if hasattr(src, "dtype") else src
    np.copyto(np.empty(0, dst.dtype), stand_in, casting)  # NumPy checks the cast.
    if where is True:
        indexing.put(dst, ..., src)
        return
    selected, src = converted(as_array(where), bool, "safe"), as_array(src)
    # NumPy checks that the mask and the source broadcast to the destination.
    np.broadcast_to(shape_only(selected), dst.shape)
    np.broadcast_to(shape_only(src), (1,) * (src.ndim - dst.ndim) + dst.shape)
    src = reshape(src, src.shape[max(src.ndim - dst.ndim, 0) :])
    views.assign_where(dst, index_beside(selected, dst), converted(src, dst.dtype))


@implements(np.fill_diagonal)
def fill_diagonal(a: Array, val: ArrayLike, wrap: bool = False) -> None:
    if a.ndim < 2:
        raise ValueError("array must be at least 2-d")
    if a.ndim > 2 and len(set(a.shape)) > 1:
        raise ValueError("All dimensions of input must be of equal length")
    step = sum(a.shape[1] ** k for k in range(a.ndim))
    end = a.size if wrap or a.ndim > 2 else min(a.size, a.shape[1] ** 2)
    put_flat(a, np.arange(0, end, step), as_array(val))
