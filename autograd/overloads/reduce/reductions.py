"""Sums, products, means, extremes and truth over axes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.types import Array, Shape
from autograd.kernels import backend
from autograd.ops.elementwise.identities import complain
from autograd.ops.elementwise.selection import where as where_op
from autograd.ops.families import constant
from autograd.ops.reduce import reductions as ops
from autograd.ops.reduce import scans
from autograd.ops.shape import cast, concatenate, expand, reshape
from autograd.overloads.arguments import NO_VALUE, axes_of, flag, one_axis
from autograd.overloads.array.shapes import converted
from autograd.overloads.protocols import deliver


def is_given(where: Any) -> bool:
    return where is not NO_VALUE and where is not True


def masked(a: Array, where: Any, neutral: Any) -> Array:
    """`a` with `neutral` in the places that the `where` argument leaves out."""
    if not is_given(where):
        return a
    return where_op(_mask_for(a, where), a, cast(neutral, a.dtype))


def _mask_for(a: Array, where: Any) -> Array:
    mask = converted(as_array(where), bool, "safe" if hasattr(where, "dtype") else "unsafe")
    if np.broadcast_shapes(mask.shape, a.shape) != a.shape:
        raise ValueError(f"where= has shape {mask.shape}, which does not broadcast to {a.shape}")
    return expand(constant_beside(mask, a), a.shape)


def into(result: Array, out: Any) -> Array:
    """Return `result`, or write it to `out`, which unlike a ufunc's must have its very shape."""
    if out is None:
        return result
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    if getattr(out, "shape", result.shape) != result.shape:
        raise ValueError(f"out= has shape {out.shape}, but the result has {result.shape}")
    return deliver(result, out, "unsafe")


def _starting_value(initial: Any, dtype: Any) -> Array:
    if np.ndim(initial):
        raise ValueError(f"initial= must be a scalar, but it has shape {np.shape(initial)}")
    return cast(initial, dtype)


def _fold(reduce: Op, pairwise: np.ufunc) -> Any:
    def fold(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = NO_VALUE,
        initial: Any = NO_VALUE,
        where: Any = NO_VALUE,
    ) -> Array:
        a = as_array(a)
        axes = axes_of(axis, a.ndim)
        if dtype is None and out is None and initial is NO_VALUE and where is NO_VALUE:
            return reduce(a, axes, keepdims is not NO_VALUE and bool(keepdims))
        if initial is None and (is_given(where) or not math.prod(a.shape[k] for k in axes)):
            raise ValueError("with initial=None there must be a first element, and no where=")
        a = masked(converted(a, working_dtype(a, dtype, out)), where, pairwise.identity)
        result = converted(reduce(a, axes, flag(keepdims)), dtype)
        if initial is not NO_VALUE and initial is not None:
            result = pairwise(result, _starting_value(initial, result.dtype))
        return into(result, out)

    return fold


def working_dtype(a: Array, dtype: Any, out: Any) -> Any:
    """The dtype that NumPy adds up in, or None for the usual one. A wider `out` widens it."""
    return np.result_type(a.dtype, out.dtype) if dtype is None and hasattr(out, "dtype") else dtype


sum = implements(np.sum)(_fold(ops.total, np.add))
prod = implements(np.prod)(_fold(ops.product, np.multiply))


def count_of(a: Array, axes: ops.Axes, keepdims: bool, where: Any) -> Array:
    """How many elements each result of a reduction comes from."""
    if is_given(where):
        return ops.total(_mask_for(a, where), axes, keepdims)
    shape = a.shape
    return math.prod([shape[k] for k in axes])


@implements(np.mean)
def mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = NO_VALUE,
    *,
    where: Any = NO_VALUE,
) -> Array:
    a = as_array(a)
    axes, keepdims = strict_axes(axis, a.ndim), flag(keepdims)
    count = count_of(a, axes, keepdims, where)
    if dtype is None and out is None and where is NO_VALUE and count and a.dtype.char in "dfDF":
        return ops.total(a, axes, keepdims) / count
    final = dtype or (a.dtype if a.dtype.kind in "fc" else np.float64)
    working = np.float32 if dtype is None and a.dtype == np.float16 else final
    if hasattr(out, "dtype"):  # NumPy divides there
        working, final = dtype or np.result_type(working, out.dtype), out.dtype
    total = sum(a, axes, working, keepdims=keepdims, where=where)
    total = total if out is None else converted(total, final)
    total = complain(total, count == 0, RuntimeWarning, "Mean of empty slice")
    return into(converted(total / count, final), out)


def strict_axes(axis: Any, ndim: int) -> ops.Axes:
    """For the statistics, which unlike a sum do not let a scalar have an axis 0."""
    return axes_of(axis if ndim or axis is None or isinstance(axis, tuple) else (axis,), ndim)


def extreme_by(reduce: Op, worst: Callable[[np.dtype[Any]], Any]) -> Any:
    def extreme(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = NO_VALUE,
        initial: Any = NO_VALUE,
        where: Any = NO_VALUE,
    ) -> Array:
        a = as_array(a)
        axes = axes_of(axis, a.ndim)
        if initial is NO_VALUE or initial is None:
            if is_given(where):
                raise ValueError(f"{reduce.name} has no identity, so where= needs initial= too")
            return into(reduce(a, axes, flag(keepdims)), out)
        # As one more element, so that it takes an even part in a tie.
        line = ops.merged(masked(a, where, worst(a.dtype)), axes)
        first = expand(_starting_value(initial, a.dtype), (*line.shape[:-1], 1))
        last = line.ndim - 1
        found = reduce(concatenate(last, constant_beside(first, a), line), (last,), False)
        return into(with_axes(found, a.shape, axes) if flag(keepdims) else found, out)

    return extreme


def constant_beside(x: Array, like: Array) -> Array:
    """`x`, moved to where `like` is if it is a host array."""
    return constant(x, like) if backend.on_host(x) else x


def with_axes(y: Array, shape: Shape, axes: ops.Axes, lead: Shape = ()) -> Array:
    """A reduction's result as `keepdims` has it, after the axes `lead`."""
    return reshape(y, (*lead, *[1 if k in axes else n for k, n in enumerate(shape)]))


def _lowest(dtype: np.dtype[Any]) -> Any:
    return -np.inf if dtype.kind in "fc" else dtype.kind != "b" and np.iinfo(dtype).min


def _highest(dtype: np.dtype[Any]) -> Any:
    return np.inf if dtype.kind in "fc" else dtype.kind == "b" or np.iinfo(dtype).max


def _truth(reduce: Op, neutral: bool) -> Any:
    def truth(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = NO_VALUE,
        *,
        where: Any = NO_VALUE,
    ) -> Array:
        a = masked(as_array(a), where, neutral)
        return into(reduce(a, axes_of(axis, a.ndim), flag(keepdims)), out)

    return truth


amax = implements(np.max, np.amax)(extreme_by(ops.largest, _lowest))
amin = implements(np.min, np.amin)(extreme_by(ops.smallest, _highest))
implements(np.any)(_truth(ops.any_of, False))
implements(np.all)(_truth(ops.all_of, True))


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: Any = NO_VALUE) -> Array:
    return into(np.subtract(amax(a, axis, None, keepdims), amin(a, axis, None, keepdims)), out)


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
    return sum(converted(as_array(a), bool), axis, keepdims=keepdims)


def flat(a: Any) -> Array:
    a = as_array(a)
    return a if a.ndim == 1 else reshape(a, (a.size,))


def _running(scan: Op, identity: int) -> tuple[Any, Any]:
    def classic(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Array:
        a = as_array(a)
        a = flat(a) if axis is None or not a.ndim else a
        a = converted(a, working_dtype(a, dtype, out))
        return into(converted(scan(a, 0 if axis is None else one_axis(axis, a.ndim)), dtype), out)

    def standard(
        x: Any,
        /,
        *,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        include_initial: bool = False,
    ) -> Array:
        if axis is None and np.ndim(x) > 1:
            raise ValueError("For arrays which have more than one dimension, axis is required.")
        if not include_initial:
            return classic(x, axis, dtype, out)
        result = classic(x, axis, dtype)
        return into(scans.padded(result, one_axis(axis or 0, result.ndim), identity), out)

    return classic, standard


cumsum, _cumulative_sum = _running(scans.cumsum, 0)
cumprod, _cumulative_prod = _running(scans.cumprod, 1)
implements(np.cumsum)(cumsum)
implements(np.cumprod)(cumprod)
implements(np.cumulative_sum)(_cumulative_sum)
implements(np.cumulative_prod)(_cumulative_prod)
