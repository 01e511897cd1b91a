"""Sums, products, means, extremes and truth over axes, and running sums and products.

This module also has the functions with which every reduction reads `where`, `out` and `keepdims`.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.op import Op
from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.sizes import broadcast_shapes
from autograd.core.types import Array, Axes, DType, Number, Shape
from autograd.kernels import backend
from autograd.ops.elementwise.identities import complain
from autograd.ops.elementwise.selection import where as where_op
from autograd.ops.families import constant
from autograd.ops.reduce import reductions as ops
from autograd.ops.reduce import scans
from autograd.ops.shape import cast, concatenate, expand, reshape
from autograd.overloads.arguments import NO_VALUE, AxisLike, Out, axes_of, flag, one_axis
from autograd.overloads.array.shapes import converted
from autograd.overloads.protocols import deliver

Reduction: TypeAlias = Callable[..., Array]  # Each has the signature of its function in NumPy.


def is_mask(where: object) -> bool:
    """Whether the `where` argument may leave out any element."""
    return where is not NO_VALUE and where is not True


def masked(a: Array, where: ArrayLike, neutral: Number) -> Array:
    """`a` with `neutral` for each element that the `where` argument leaves out."""
    if not is_mask(where):
        return a
    return where_op(_mask_for(a, where), a, cast(neutral, a.dtype))


def _mask_for(a: Array, where: ArrayLike) -> Array:
    """`where` as a boolean array with the shape and device of `a`."""
    mask = converted(as_array(where), bool, "safe" if hasattr(where, "dtype") else "unsafe")
    if broadcast_shapes(mask.shape, a.shape) != a.shape:
        raise ValueError(f"where= has shape {mask.shape}, which does not broadcast to {a.shape}")
    return expand(constant_beside(mask, a), a.shape)


def into(result: Array, out: Out | tuple[Array]) -> Array:
    """Return `result`, or write it to `out`, which unlike a ufunc's must have the same shape."""
    if out is None:
        return result
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    if getattr(out, "shape", result.shape) != result.shape:
        raise ValueError(f"out= has shape {out.shape}, but the result has {result.shape}")
    return deliver(result, out, "unsafe")


def _starting_value(initial: ArrayLike, dtype: DType) -> Array:
    if np.ndim(initial):
        raise ValueError(f"initial= must be a scalar, but it has shape {np.shape(initial)}")
    return cast(initial, dtype)


def _fold(reduce: Op, pairwise: np.ufunc) -> Reduction:
    """`np.sum` or `np.prod`, from its op and the ufunc that combines two elements."""

    def fold(
        a: ArrayLike,
        axis: AxisLike | None = None,
        dtype: DTypeLike | None = None,
        out: Out = None,
        keepdims: bool = NO_VALUE,
        initial: ArrayLike | None = NO_VALUE,
        where: ArrayLike = NO_VALUE,
    ) -> Array:
        a = as_array(a)
        axes = axes_of(axis, a.ndim)
        if dtype is None and out is None and initial is NO_VALUE and where is NO_VALUE:
            return reduce(a, axes, keepdims is not NO_VALUE and bool(keepdims))
        if initial is None and (is_mask(where) or not math.prod(a.shape[k] for k in axes)):
            raise ValueError("with initial=None there must be a first element, and no where=")
        a = masked(converted(a, _accumulator_dtype(a, dtype, out)), where, pairwise.identity)
        result = converted(reduce(a, axes, flag(keepdims)), dtype)
        if initial is not NO_VALUE and initial is not None:
            result = pairwise(result, _starting_value(initial, result.dtype))
        return into(result, out)

    return fold


def _accumulator_dtype(a: Array, dtype: DTypeLike | None, out: object) -> DTypeLike | None:
    """The dtype that NumPy accumulates in, or None for the default. A wider `out` widens it."""
    return np.result_type(a.dtype, out.dtype) if dtype is None and hasattr(out, "dtype") else dtype


sum = implements(np.sum)(_fold(ops.total, np.add))
prod = implements(np.prod)(_fold(ops.product, np.multiply))


def count_of(a: Array, axes: Axes, keepdims: bool, where: ArrayLike) -> Array | int:
    """How many elements each result of a reduction comes from."""
    if is_mask(where):
        return ops.total(_mask_for(a, where), axes, keepdims)
    shape = a.shape
    return math.prod([shape[k] for k in axes])


@implements(np.mean)
def mean(
    a: ArrayLike,
    axis: AxisLike | None = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
) -> Array:
    a = as_array(a)
    axes, keepdims = strict_axes(axis, a.ndim), flag(keepdims)
    count = count_of(a, axes, keepdims, where)
    if dtype is None and out is None and where is NO_VALUE and count and a.dtype.char in "dfDF":
        return ops.total(a, axes, keepdims) / count
    final = dtype or (a.dtype if a.dtype.kind in "fc" else np.float64)
    working = np.float32 if dtype is None and a.dtype == np.float16 else final
    if out is not None and hasattr(out, "dtype"):  # NumPy divides the sum in the dtype of `out`.
        working, final = dtype or np.result_type(working, out.dtype), out.dtype
    total = sum(a, axes, working, keepdims=keepdims, where=where)
    total = total if out is None else converted(total, final)
    total = complain(total, count == 0, RuntimeWarning, "Mean of empty slice")
    return into(converted(total / count, final), out)


def strict_axes(axis: AxisLike | None, ndim: int) -> Axes:
    """`axes_of` for the statistics, which unlike a sum refuse `axis=0` for a scalar."""
    if ndim or axis is None or isinstance(axis, tuple):
        return axes_of(axis, ndim)
    return axes_of((axis,), ndim)  # type: ignore[arg-type]  # A list is refused there too.


def extreme_by(reduce: Op, worst: Callable[[DType], float]) -> Reduction:
    """A function such as `np.max`. `worst(dtype)` is a value that `reduce` never prefers."""

    def extreme(
        a: ArrayLike,
        axis: AxisLike | None = None,
        out: Out = None,
        keepdims: bool = NO_VALUE,
        initial: ArrayLike | None = NO_VALUE,
        where: ArrayLike = NO_VALUE,
    ) -> Array:
        a = as_array(a)
        axes = axes_of(axis, a.ndim)
        if initial is NO_VALUE or initial is None:
            if is_mask(where):
                raise ValueError(f"{reduce.name} has no identity, so where= needs initial= too")
            return into(reduce(a, axes, flag(keepdims)), out)
        # `initial` becomes one more element, so that it shares the gradient evenly in a tie.
        line = ops.merged(masked(a, where, worst(a.dtype)), axes)
        first = expand(_starting_value(initial, a.dtype), (*line.shape[:-1], 1))
        last = line.ndim - 1
        found = reduce(concatenate(last, constant_beside(first, a), line), (last,), False)
        return into(with_axes(found, a.shape, axes) if flag(keepdims) else found, out)

    return extreme


def constant_beside(x: Array, neighbour: Array) -> Array:
    """`x`, moved to the device of `neighbour` if it is a plain array on the host."""
    return constant(x, neighbour) if backend.on_host(x) else x


def with_axes(y: Array, shape: Shape, axes: Axes, leading: Shape = ()) -> Array:
    """A reduction of an array of `shape` as `keepdims` gives it, after any `leading` axes."""
    return reshape(y, (*leading, *[1 if k in axes else n for k, n in enumerate(shape)]))


def _lowest(dtype: DType) -> float:
    return -np.inf if dtype.kind in "fc" else dtype.kind != "b" and np.iinfo(dtype).min


def _highest(dtype: DType) -> float:
    return np.inf if dtype.kind in "fc" else dtype.kind == "b" or np.iinfo(dtype).max


def _truth(reduce: Op, neutral: bool) -> Reduction:
    """`np.any` or `np.all`. The elements that `where` leaves out count as `neutral`."""

    def truth(
        a: ArrayLike,
        axis: AxisLike | None = None,
        out: Out = None,
        keepdims: bool = NO_VALUE,
        *,
        where: ArrayLike = NO_VALUE,
    ) -> Array:
        a = masked(as_array(a), where, neutral)
        return into(reduce(a, axes_of(axis, a.ndim), flag(keepdims)), out)

    return truth


amax = implements(np.max, np.amax)(extreme_by(ops.largest, _lowest))
amin = implements(np.min, np.amin)(extreme_by(ops.smallest, _highest))
implements(np.any)(_truth(ops.any_of, False))
implements(np.all)(_truth(ops.all_of, True))


@implements(np.ptp)
def ptp(
    a: ArrayLike, axis: AxisLike | None = None, out: Out = None, keepdims: bool = NO_VALUE
) -> Array:
    return into(np.subtract(amax(a, axis, None, keepdims), amin(a, axis, None, keepdims)), out)


def _minmax(
    a: ArrayLike,
    axis: AxisLike | None = None,
    out: tuple[Out, Out] | None = None,
    keepdims: bool = NO_VALUE,
    initial: complex | tuple[complex, complex] = NO_VALUE,
    where: ArrayLike = NO_VALUE,
) -> tuple[Array, ...]:
    initials = initial if isinstance(initial, tuple) else (initial, initial)
    each = zip((amin, amax), out or (None, None), initials, strict=True)
    return tuple(find(a, axis, target, keepdims, first, where) for find, target, first in each)


if hasattr(np, "minmax"):  # NumPy has this from version 2.6.
    implements(np.minmax)(_minmax)


@implements(np.count_nonzero)
def count_nonzero(a: ArrayLike, axis: AxisLike | None = None, *, keepdims: bool = False) -> Array:
    return sum(converted(as_array(a), bool), axis, keepdims=keepdims)


def flat(a: object) -> Array:
    """The elements of an array-like as a vector, for reading only."""
    a = as_array(a)
    return a if a.ndim == 1 else reshape(a, (a.size,))


def _running(scan: Op, identity: int) -> tuple[Reduction, Reduction]:
    """A scan with the signature of `np.cumsum`, and with that of `np.cumulative_sum`."""

    def classic(
        a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Out = None
    ) -> Array:
        a = as_array(a)
        a = flat(a) if axis is None or not a.ndim else a
        a = converted(a, _accumulator_dtype(a, dtype, out))
        return into(converted(scan(a, 0 if axis is None else one_axis(axis, a.ndim)), dtype), out)

    def array_api(
        x: ArrayLike,
        /,
        *,
        axis: int | None = None,
        dtype: DTypeLike | None = None,
        out: Out = None,
        include_initial: bool = False,
    ) -> Array:
        if axis is None and np.ndim(x) > 1:
            raise ValueError("For arrays which have more than one dimension, axis is required.")
        if not include_initial:
            return classic(x, axis, dtype, out)
        result = classic(x, axis, dtype)
        return into(scans.padded(result, one_axis(axis or 0, result.ndim), identity), out)

    return classic, array_api


cumsum, _cumulative_sum = _running(scans.cumsum, 0)
cumprod, _cumulative_prod = _running(scans.cumprod, 1)
implements(np.cumsum)(cumsum)
implements(np.cumprod)(cumprod)
implements(np.cumulative_sum)(_cumulative_sum)
implements(np.cumulative_prod)(_cumulative_prod)
