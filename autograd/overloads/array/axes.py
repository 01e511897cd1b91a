"""Functions that add, drop, move or reverse axes. They give views wherever NumPy's do.

`views.view(op, a, ...)` applies an op and keeps its result linked to `a`, so that each sees writes
to the other. A bare op gives an independent value. Many functions here first call NumPy's own on
`shape_only(a)`, an array without memory, to check the arguments and find the result's shape.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view as numpy_windows
from numpy.typing import ArrayLike

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.sizes import broadcast_shapes
from autograd.core.storage import slowest_first
from autograd.core.types import Array, Axes, NDArray, Outputs
from autograd.engine.mutation import views
from autograd.ops import shape as ops
from autograd.ops.array import strided
from autograd.ops.array.indexing import ALL, getitem
from autograd.overloads.arguments import AxisLike, Order, ShapeLike, one_axis, shape_from
from autograd.overloads.array.shapes import (
    broadcast_to,
    is_contiguous,
    is_fortran,
    shape_after,
    shape_only,
    swapaxes,
    transpose,
)


@implements(np.ravel)
def ravel(a: ArrayLike, order: Order = "C") -> Array:
    a = as_array(a)
    if order in ("K", "k"):
        a = transpose(a, slowest_first(a.shape, views.strides(a)))
    elif order != "C" and is_fortran(a, order):
        a = transpose(a)
    if is_contiguous(a, "C"):
        return views.view(ops.reshape, a, (a.size,))
    # NumPy copies an array that is not contiguous, so this result is not a view.
    return ops.reshape(a, (a.size,)) if a.ndim > 1 else ops.clone(a)


@implements(np.squeeze)
def squeeze(a: ArrayLike, axis: int | Axes | None = None) -> Array:
    a = as_array(a)
    return views.view(ops.reshape, a, shape_after(lambda x: x.squeeze(axis), a))


@implements(np.expand_dims)
def expand_dims(a: ArrayLike, axis: AxisLike) -> Array:
    a = as_array(a)
    return views.view(ops.reshape, a, shape_after(lambda x: np.expand_dims(x, axis), a))


def _axis_mover(function: Callable[..., NDArray]) -> Callable[..., Array]:
    """The overload of a NumPy `function` that only permutes axes."""

    def move(a: ArrayLike, *args: object, **kwargs: object) -> Array:
        a = as_array(a)
        # Axis k of this empty array has length k, so the shape of the result is the permutation.
        return transpose(a, function(np.empty(range(a.ndim), bool), *args, **kwargs).shape)

    return move


moveaxis = implements(np.moveaxis)(_axis_mover(np.moveaxis))
implements(np.rollaxis)(_axis_mover(np.rollaxis))


@implements(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: ArrayLike, /) -> Array:
    x = as_array(x)
    if x.ndim < 2:
        raise ValueError(f"Input array must be at least 2-dimensional, but it is {x.ndim}")
    return swapaxes(x, -1, -2)


@implements(np.flip)
def flip(m: ArrayLike, axis: AxisLike | None = None) -> Array:
    m = as_array(m)
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    key = tuple(slice(None, None, -1) if k in axes else ALL for k in range(m.ndim))
    return views.index(m, key, ())


def _flip_along(axis: int) -> Callable[..., Array]:
    def flipped(m: ArrayLike) -> Array:
        if np.ndim(m) <= axis:
            raise ValueError(f"Input must be >= {axis + 1}-d.")
        return flip(m, axis)

    return flipped


implements(np.flipud)(_flip_along(0))
implements(np.fliplr)(_flip_along(1))


@implements(np.rot90)
def rot90(m: ArrayLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> Array:
    m, plane = as_array(m), tuple(axes)
    np.rot90(shape_only(m), k, plane)  # type: ignore[arg-type]  # NumPy checks the arguments.
    turns = k % 4
    flips: list[AxisLike] = [(), plane[1], plane, plane[0]]  # It is indexed by `turns`.
    m = flip(m, flips[int(turns)])
    return swapaxes(m, *plane) if turns % 2 else m


def _at_least(function: Callable[[NDArray], NDArray]) -> Callable[..., Any]:
    """The overload of `np.atleast_1d`, `np.atleast_2d` or `np.atleast_3d`."""

    def widen(a: Array) -> Array:
        shape = shape_after(function, a)
        return a if shape == a.shape else views.view(ops.reshape, a, shape)

    def at_least(*arys: ArrayLike) -> Outputs:
        results = tuple(widen(as_array(a)) for a in arys)
        return results[0] if len(results) == 1 else results

    return at_least


atleast_1d = implements(np.atleast_1d)(_at_least(np.atleast_1d))
atleast_2d = implements(np.atleast_2d)(_at_least(np.atleast_2d))
atleast_3d = implements(np.atleast_3d)(_at_least(np.atleast_3d))


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: ArrayLike, subok: bool = False) -> tuple[Array, ...]:
    arrays = [as_array(a) for a in args]
    shape = broadcast_shapes(*[a.shape for a in arrays])
    return tuple(a if a.shape == shape else broadcast_to(a, shape) for a in arrays)


@implements(np.diagonal)
def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    a = as_array(a)
    np.empty((0,) * a.ndim).diagonal(offset, axis1, axis2)  # NumPy checks the arguments.
    pair = one_axis(axis1, a.ndim), one_axis(axis2, a.ndim)
    if pair != (a.ndim - 2, a.ndim - 1):
        a = transpose(a, (*[k for k in range(a.ndim) if k not in pair], *pair))
    return views.view(strided.diagonal, a, operator.index(offset), writable=False)


implements(np.linalg.diagonal)(lambda x, /, *, offset=0: diagonal(x, offset, -2, -1))


@implements(numpy_windows)
def sliding_window_view(
    x: ArrayLike,
    window_shape: ShapeLike,
    axis: int | Axes | None = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Array:
    x, lengths = as_array(x), shape_from(window_shape)
    numpy_windows(shape_only(x), lengths, axis)  # NumPy checks the arguments.
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, None, True)
    for k, length in zip(axes, lengths, strict=True):
        x = views.view(strided.windows, x, k, length, writable=writeable)
    return x


def sliced(a: Array, axis: int, start: int | None, stop: int | None) -> Array:
    """A slice of `a` along one axis. Do not write to it: it is not linked to `a` as a view is."""
    return getitem(a, (*(ALL,) * axis, slice(start, stop)))
