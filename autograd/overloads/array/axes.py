"""Functions that add, drop, move or reverse axes. They give views, as in NumPy."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view as numpy_windows

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.storage import slowest_first
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.ops import shape as ops
from autograd.ops.array import strided
from autograd.ops.array.indexing import ALL, getitem
from autograd.overloads.arguments import one_axis, shape_from
from autograd.overloads.array.shapes import (
    blank,
    broadcast_to,
    is_contiguous,
    is_fortran,
    swapaxes,
    transpose,
)


@implements(np.ravel)
def ravel(a: Any, order: Any = "C") -> Array:
    a = as_array(a)
    if order in ("K", "k"):
        a = transpose(a, slowest_first(views.strides(a)))
    elif order != "C" and is_fortran(a, order):
        a = transpose(a)
    if is_contiguous(a, "C"):
        return views.view(ops.reshape, a, (a.size,))
    return ops.reshape(a, (a.size,)) if a.ndim > 1 else ops.clone(a)


@implements(np.squeeze)
def squeeze(a: Any, axis: Any = None) -> Array:
    a = as_array(a)
    return views.view(ops.reshape, a, blank(a).squeeze(axis).shape)


@implements(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Array:
    a = as_array(a)
    return views.view(ops.reshape, a, np.expand_dims(blank(a), axis).shape)


def _moved_like(function: Callable[..., Any]) -> Callable[..., Array]:
    def move(a: Any, *args: Any, **kwargs: Any) -> Array:
        a = as_array(a)
        # An empty array whose axes' lengths are their numbers shows where NumPy sends each.
        return transpose(a, function(np.empty(range(a.ndim), bool), *args, **kwargs).shape)

    return move


moveaxis = implements(np.moveaxis)(_moved_like(np.moveaxis))
implements(np.rollaxis)(_moved_like(np.rollaxis))


@implements(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Any, /) -> Array:
    x = as_array(x)
    if x.ndim < 2:
        raise ValueError(f"Input array must be at least 2-dimensional, but it is {x.ndim}")
    return swapaxes(x, -1, -2)


@implements(np.flip)
def flip(m: Any, axis: Any = None) -> Array:
    m = as_array(m)
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    key = tuple(slice(None, None, -1) if k in axes else ALL for k in range(m.ndim))
    return views.index(m, key, ())


def _flip_along(axis: int) -> Callable[..., Array]:
    def flipped(m: Any) -> Array:
        if np.ndim(m) <= axis:
            raise ValueError(f"Input must be >= {axis + 1}-d.")
        return flip(m, axis)

    return flipped


implements(np.flipud)(_flip_along(0))
implements(np.fliplr)(_flip_along(1))


@implements(np.rot90)
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Array:
    m, axes = as_array(m), tuple(axes)
    np.rot90(blank(m), k, axes)  # NumPy's own errors
    turns = k % 4
    m = flip(m, [(), axes[1], axes, axes[0]][int(turns)])
    return swapaxes(m, *axes) if turns % 2 else m


def _at_least(function: Callable[..., Any]) -> Callable[..., Any]:
    def widen(a: Array) -> Array:
        shape = function(blank(a)).shape
        return a if shape == a.shape else views.view(ops.reshape, a, shape)

    def at_least(*arys: Any) -> Any:
        results = tuple(widen(as_array(a)) for a in arys)
        return results[0] if len(results) == 1 else results

    return at_least


atleast_1d = implements(np.atleast_1d)(_at_least(np.atleast_1d))
atleast_2d = implements(np.atleast_2d)(_at_least(np.atleast_2d))
atleast_3d = implements(np.atleast_3d)(_at_least(np.atleast_3d))


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Array, ...]:
    arrays = [as_array(a) for a in args]
    shape = np.broadcast_shapes(*[a.shape for a in arrays])
    return tuple(a if a.shape == shape else broadcast_to(a, shape) for a in arrays)


@implements(np.diagonal)
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    a = as_array(a)
    blank(a).diagonal(offset, axis1, axis2)  # NumPy's own errors
    pair = one_axis(axis1, a.ndim), one_axis(axis2, a.ndim)
    if pair != (a.ndim - 2, a.ndim - 1):
        a = transpose(a, (*[k for k in range(a.ndim) if k not in pair], *pair))
    return views.view(strided.diagonal, a, operator.index(offset), writable=False)


implements(np.linalg.diagonal)(lambda x, /, *, offset=0: diagonal(x, offset, -2, -1))


@implements(numpy_windows)
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Array:
    x, lengths = as_array(x), shape_from(window_shape)
    numpy_windows(blank(x), lengths, axis)  # NumPy's own errors
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, None, True)
    for k, length in zip(axes, lengths, strict=True):
        x = views.view(strided.windows, x, k, length, writable=writeable)
    return x


def sliced(a: Array, axis: int, start: Any, stop: Any) -> Array:
    """A part of `a` along one axis, which writes do not go through."""
    return getitem(a, (*(ALL,) * axis, slice(start, stop)))
