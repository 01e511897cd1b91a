"""Functions that change an array's shape, dtype or layout."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.sizes import broadcast_shapes, first_size, for_layout
from autograd.core.storage import slowest_first
from autograd.core.tensor import Tensor
from autograd.core.types import Array, NDArray, Shape
from autograd.engine.mutation import rows, views
from autograd.ops import shape as ops
from autograd.ops.results import BOOL
from autograd.overloads.arguments import (
    AxisLike,
    Casting,
    Order,
    Out,
    ShapeLike,
    one_axis,
    shape_from,
)
from autograd.overloads.protocols import deliver

_REVERSED_AXES = [tuple(reversed(range(ndim))) for ndim in range(65)]  # It is indexed by `ndim`.

implements(np.shape)(lambda a: as_array(a).shape)
implements(np.ndim)(lambda a: as_array(a).ndim)


@implements(np.size)
def size(a: ArrayLike, axis: AxisLike | None = None) -> int:
    shape = as_array(a).shape
    return math.prod(shape if axis is None else [shape[k] for k in shape_from(axis)])


def shape_only(a: Array) -> NDArray:
    """An array with the shape of `a` that takes no memory.

    Calling NumPy's own function on it checks the other arguments, and gives the result's shape.
    """
    shape = a.shape
    return np.ndarray(shape, BOOL, b"\0", 0, (0,) * len(shape))


def shape_after(rearrange: Callable[[NDArray], NDArray], a: Array) -> Shape:
    """The shape of `rearrange(a)`, for a function that only adds, drops or moves axes."""
    if first_size(shape := a.shape) is None:
        return rearrange(shape_only(a)).shape
    # Each length above 1 is marked by a number that tells its axis.
    marks = tuple([2 + k if n > 1 else int(n) for k, n in enumerate(shape)])
    found = rearrange(np.broadcast_to(False, marks)).shape
    return tuple([shape[n - 2] if n > 1 else n for n in found])


def flat(a: Array) -> Array:
    """The elements of `a` in C order, on one axis. It is for reading only, and is not a view."""
    return a if a.ndim == 1 else ops.reshape(a, (a.size,))


def with_leading_ones(x: Array, ndim: int) -> Array:
    """`x` with axes of length one in front, so that it has at least `ndim` axes."""
    return x if x.ndim >= ndim else ops.reshape(x, (1,) * (ndim - x.ndim) + x.shape)


def is_contiguous(a: Array, order: str) -> bool:
    """Whether NumPy would hold `a` without gaps, in "C" or "F" order."""
    if order == "C" and views.is_plainly_contiguous(a):
        return True
    axes = list(zip(for_layout(a.shape), views.strides(a), strict=True))
    expected = 1
    for n, step in axes if order == "F" else reversed(axes):
        if n > 1 and step != expected:
            return not a.size
        expected *= n
    return True


def is_fortran(a: Array, order: Order) -> bool:
    """Whether an `order` argument of "C", "F" or "A" means Fortran order for `a`."""
    letter = (order or "C").upper()
    if letter not in ("C", "F", "A"):
        raise ValueError(f"order must be one of 'C', 'F' or 'A' here, not {letter!r}")
    return letter == "F" or (letter == "A" and is_contiguous(a, "F") and not is_contiguous(a, "C"))


def has_order(a: Array, order: Order) -> bool:
    """Whether the layout of `a` already satisfies an `order` argument."""
    return order in ("K", "k", None) or is_contiguous(a, "F" if is_fortran(a, order) else "C")


@implements(np.reshape)
def reshape(
    a: ArrayLike,
    /,
    shape: int | Sequence[int] | None = None,
    order: Order = "C",
    *,
    newshape: int | Sequence[int] | None = None,  # This is the name of `shape` before NumPy 2.1.
    copy: bool | None = None,
) -> Array:
    if type(a) is not Tensor:
        a = as_array(a)
    # NumPy checks the shape, and works out a length of -1.
    wanted = newshape if shape is None else shape
    has_sizes = first_size((a.shape, wanted)) is not None
    new = _new_shape(a, wanted) if has_sizes else shape_only(a).reshape(wanted).shape
    if order != "C" and is_fortran(a, order):
        return transpose(reshape(transpose(a), new[::-1], copy=copy))
    if copy:
        return ops.reshape(row_major(a), new)
    out = views.reshaped(a, new)
    if copy is False and a.ndim and getattr(out, "aliasing", True) is None:
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    return out


def _new_shape(a: Array, wanted: Any) -> Shape:
    """The shape of `a.reshape(wanted)`, with no Size pinned unless NumPy must raise."""
    given = shape_from(wanted)
    known, unknown = math.prod([n for n in given if n >= 0]), sum(n < 0 for n in given)
    new = tuple([n if n >= 0 else a.size // max(known, 1) for n in given])
    fits = (not unknown or (unknown == 1 and known)) and math.prod(new) == a.size
    return new if fits else shape_only(a).reshape(wanted).shape


def reversed_axes(a: Tensor) -> Array:
    """The view `a.T`."""
    return views.view(ops.transpose, a, _REVERSED_AXES[a.primal.ndim - a.traced_by.batched])


@implements(np.transpose)
def transpose(a: ArrayLike, axes: AxisLike | None = None) -> Array:
    a = as_array(a)
    if axes is None:
        return views.view(ops.transpose, a, _REVERSED_AXES[a.ndim])
    order, ndim = shape_from(axes), a.ndim
    if sorted(order) != list(range(ndim)):
        shape_after(lambda x: x.transpose(order), a)  # NumPy checks the arguments.
        order = tuple(k % ndim for k in order)
    return views.view(ops.transpose, a, order)


@implements(np.swapaxes)
def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    a = as_array(a)
    order, j, k = list(range(a.ndim)), one_axis(axis1, a.ndim), one_axis(axis2, a.ndim)
    order[j], order[k] = k, j
    return views.view(ops.transpose, a, tuple(order))


@implements(np.broadcast_to)
def broadcast_to(array: ArrayLike, shape: ShapeLike, subok: bool = False) -> Array:
    array, new = as_array(array), shape_from(shape)
    if first_size(new) is None or min(new) < 0 or broadcast_shapes(array.shape, new) != new:
        np.broadcast_to(shape_only(array), new)  # NumPy checks the arguments.
    return views.view(ops.broadcast_to, array, new, writable=False)


def copy_in_order(a: Array, axes: Sequence[int]) -> Array:
    """A copy of `a` whose axes lie in memory in the order `axes`, slowest first."""
    out = views.in_order(a, axes)
    return ops.clone(a) if out is a else out


def row_major(a: Array) -> Array:
    """A copy in C order."""
    return copy_in_order(a, range(a.ndim))


def laid_out_like(out: Array, a: Array) -> Array:
    """The new array `out`, in Fortran order if `a` is, and otherwise in C order."""
    if out.ndim < 2 or (views.is_plainly_contiguous(a) and views.is_plainly_contiguous(out)):
        return out
    return views.in_order(out, _REVERSED_AXES[out.ndim] if is_fortran(a, "A") else range(out.ndim))


@implements(np.copy)
def copy(a: ArrayLike, order: Order = "K", subok: bool = False) -> Array:
    a = as_array(a)
    if order in ("K", "k", None):
        axes = slowest_first(a.shape, views.strides(a)) if a.ndim > 1 else None
        out = ops.clone(a) if axes is None else copy_in_order(a, axes)
    else:
        out = copy_in_order(a, _REVERSED_AXES[a.ndim]) if is_fortran(a, order) else row_major(a)
    return out if a.ndim or not isinstance(out, Tensor) else views.as_own_array(out)


def converted(a: Array, dtype: DTypeLike | None, casting: Casting = "unsafe") -> Array:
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
    arrays: Iterable[ArrayLike],
    /,
    axis: int | None = 0,
    out: Out = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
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
    arrays: Iterable[ArrayLike],
    axis: int = 0,
    out: Out = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Array:
    if type(arrays) is Tensor and arrays.ndim:  # Its rows are the arrays.
        moved = [*range(1, arrays.ndim)]
        moved.insert(one_axis(axis, arrays.ndim), 0)
        return concatenate(
            [ops.transpose(arrays, tuple(moved))], 0, out, dtype=dtype, casting=casting
        )
    if type(arrays) is list and axis == 0 and rows.has_rows(arrays):
        blocks = [stack(tuple(x)) if run is None else run for run, x in rows.runs(arrays)]
        return concatenate(blocks, 0, out, dtype=dtype, casting=casting)
    parts = [as_array(x) for x in arrays]
    if not parts or any(x.shape != parts[0].shape for x in parts):
        raise ValueError(
            "all input arrays must have the same shape, and there must be one at least"
        )
    old = parts[0].shape
    axis = one_axis(axis, len(old) + 1)
    new = (*old[:axis], 1, *old[axis:])
    return concatenate(
        [ops.reshape(x, new) for x in parts], axis, out, dtype=dtype, casting=casting
    )
