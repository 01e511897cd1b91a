"""NumPy's medians, quantiles and percentiles.

The reduced axes are merged into one, and each *line* along that axis is sorted. The result is
picked from the sorted line, so tied elements share its gradient evenly, as they do in `sort`. A
*rank* is a position in a sorted line, counted from 0. A fractional rank interpolates.
"""

import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from autograd.core.dispatch import is_weak
from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.tensor import holds_tensor
from autograd.core.types import Array, Axes, DType
from autograd.ops.array.indexing import SLOT, getitem
from autograd.ops.elementwise.identities import complain
from autograd.ops.reduce.reductions import merged, total
from autograd.ops.reduce.scans import along, cumsum
from autograd.ops.reduce.sorting import argsort, permute, picked, sort
from autograd.ops.shape import cast, expand, reshape, stop_gradient, transpose
from autograd.overloads.arguments import NO_VALUE, AxisLike, Out, flag
from autograd.overloads.reduce.moments import weights_for
from autograd.overloads.reduce.reductions import (
    Reduction,
    constant_beside,
    flat,
    into,
    mean,
    with_axes,
)


class _SortedLines:
    """The lines of `a` over `axes`, each in ascending order along the last axis."""

    def __init__(self, a: Array, axes: Axes, skips_nan: bool) -> None:
        self.unsorted = merged(a, axes)
        self.axis = self.unsorted.ndim - 1
        self.values = sort(self.unsorted, self.axis, None)  # NaN comes last.
        self.skips_nan = skips_nan and a.dtype.kind in "fc"
        # The number of elements that take part, which varies by line if NaN is skipped.
        self.count: Array | int = self.unsorted.shape[-1]
        if self.skips_nan:
            count = total(np.logical_not(np.isnan(self.values)), (self.axis,), True)
            self.count = complain(count, count == 0, RuntimeWarning, "All-NaN slice encountered")

    def at(self, ranks: Array) -> Array:
        """The elements at these whole `ranks`. A rank beyond an end gives the element there."""
        ranks = np.maximum(np.minimum(cast(ranks, np.intp), self.count - 1), 0)
        if ranks.ndim == 1:
            return getitem(self.values, (..., SLOT), constant_beside(ranks, self.values))
        return picked(self.values, ranks, self.axis)

    def spoiled(self, result: Array) -> Array:
        """`result`, with NaN as the value and the derivative for a line that NaN spoils."""
        if self.values.dtype.kind not in "fc":
            return result
        # If NaN is skipped, a line is spoiled if even its first element is NaN. Otherwise it is
        # spoiled by any NaN, which would be its last element.
        deciding = along(self.values, self.axis, *((0, 1) if self.skips_nan else (-1,)))
        return result * cast(np.where(np.isnan(deciding), np.nan, 1), result.dtype)


def _axes(axis: AxisLike | None, ndim: int) -> Axes:
    """The reduced axes. Unlike a sum, these functions also take them as a list."""
    return tuple(range(ndim)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, ndim)))


def _median(
    skips_nan: bool,
    a: ArrayLike,
    axis: AxisLike | None = None,
    out: Out = None,
    overwrite_input: bool = False,  # This only permits a write, and none is made.
    keepdims: bool = NO_VALUE,
) -> Array:
    a = as_array(a)
    axes = _axes(axis, a.ndim)
    if not a.size:
        return mean(a, axes, None, out, keepdims)
    lines = _SortedLines(a, axes, skips_nan)
    n = lines.count
    if lines.skips_nan:
        middle = lines.at(np.concatenate([(n - 1) // 2, n // 2], axis=-1))
    else:
        middle = along(lines.values, lines.axis, (n - 1) // 2, n // 2 + 1)
    result = mean(lines.spoiled(middle), -1)
    return into(with_axes(result, a.shape, axes) if flag(keepdims) else result, out)


implements(np.median)(functools.partial(_median, False))
implements(np.nanmedian)(functools.partial(_median, True))

# It gives the rank of a quantile, from the number of elements `n` and the probability `q`.
RankRule: TypeAlias = Callable[[Array, Array], Array]


def _plotting_position(alpha: float, beta: float) -> RankRule:
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


def _halfway(low: Array, high: Array) -> Array:
    return (low + high) / 2


# These are Hyndman and Fan's nine methods, and NumPy's four others.
_WHOLE_RANKS: dict[str, RankRule] = {
    "inverted_cdf": lambda n, q: np.ceil(n * q - 1),
    "closest_observation": lambda n, q: np.rint(n * q) - 1,
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
}
_FRACTIONAL_RANKS: dict[str, RankRule] = {
    "averaged_inverted_cdf": lambda n, q: _halfway(np.ceil(n * q - 1), np.floor(n * q - 1) + 1),
    "midpoint": lambda n, q: _halfway(np.floor((n - 1) * q), np.ceil((n - 1) * q)),
    "linear": lambda n, q: (n - 1) * q,
    "interpolated_inverted_cdf": _plotting_position(0, 1),
    "hazen": _plotting_position(0.5, 0.5),
    "weibull": _plotting_position(0, 0),
    "median_unbiased": _plotting_position(1 / 3, 1 / 3),
    "normal_unbiased": _plotting_position(3 / 8, 3 / 8),
}


def _interpolated(lines: _SortedLines, rank: Array, q: Array, dtype: DType) -> Array:
    """The linear interpolation between the two elements on either side of `rank`."""
    whole = np.floor(stop_gradient(rank))
    fraction = cast(rank - whole, dtype)
    low, high = lines.at(whole), lines.at(whole + 1)
    exact = rank == whole  # The element above is then discarded, and gets no gradient.
    gap = cast(high - low, dtype)
    gap = np.where(exact, stop_gradient(gap), gap)
    low, high = cast(low, dtype), cast(high, dtype)
    if holds_tensor(q):
        # As a function of `q`, a whole rank is a kink, which takes the smaller of its two slopes.
        # At `q == 0` and `q == 1` there is only one slope.
        before = stop_gradient(low - cast(lines.at(whole - 1), dtype))
        smaller = np.where(q == 0, gap, np.where(q == 1, before, np.minimum(gap, before)))
        gap = np.where(exact & np.isfinite(gap) & np.isfinite(before), smaller, gap)
    return np.where(fraction < 0.5, low + gap * fraction, high - gap * (1 - fraction))


def _weighted_rank(lines: _SortedLines, weights: Array, q: Array) -> Array:
    """The first rank at which the running share of the `weights` is positive and reaches `q`."""
    axis = lines.axis
    weights = complain(weights, weights < 0, ValueError, "Weights must be non-negative.")
    weights = permute(cast(weights, np.float64), argsort(lines.unsorted, axis, None), axis, False)
    if lines.skips_nan:
        weights = np.where(np.isnan(lines.values), 0, weights)
    running = cumsum(weights, axis)
    weight_sum = along(running, axis, -1)
    usable = (weight_sum > 0) & (weight_sum < np.inf)
    bad = np.logical_not(usable) & (lines.count > 0)
    running = complain(running, bad, ValueError, "Weights included NaN, inf or were all zero.")
    shares = cast(running / np.where(usable, weight_sum, 1), q.dtype)[..., None, :]
    return total((shares < q[:, None]) | (shares == 0), (axis + 1,), False)


@functools.cache
def _result_dtype(
    function: Reduction, dtype: DType, q_type: type | DType, q_ndim: int, method: str
) -> DType:
    """Ask NumPy for the dtype, which differs between its versions. It also refuses bad input."""
    q = q_type(0) if isinstance(q_type, type) else np.zeros((1,) * q_ndim, q_type)
    return function(np.zeros(2, dtype), q, method=method).dtype


def _quantile(
    function: Reduction,
    a: ArrayLike,
    q: ArrayLike,
    axis: AxisLike | None = None,
    out: Out = None,
    overwrite_input: bool = False,  # This only permits a write, and none is made.
    method: str = "linear",
    keepdims: bool = NO_VALUE,
    *,
    weights: ArrayLike | None = None,
) -> Array:
    """Any of NumPy's four functions for quantiles and percentiles, as `function` chooses."""
    skips_nan = function in (np.nanquantile, np.nanpercentile)
    top = 100 if function in (np.percentile, np.nanpercentile) else 1
    a, weak, q = as_array(a), is_weak(q), as_array(q)
    q_type: type | DType = (float if q.dtype.kind == "f" else int) if weak else q.dtype
    dtype = _result_dtype(function, a.dtype, q_type, q.ndim, method)
    axes, q_shape = _axes(axis, a.ndim), q.shape
    q = complain(q, ~((q >= 0) & (q <= top)), ValueError, f"q must be in the range [0, {top}]")
    if skips_nan and not a.size:
        return mean(a, axes, None, out, keepdims)
    q = constant_beside(flat(q) / top, a)
    lines = _SortedLines(a, axes, skips_nan)
    n = cast(lines.count, q.dtype)
    if weights is not None:
        if method != "inverted_cdf":
            raise ValueError(f"Only method 'inverted_cdf' supports weights. Got: {method}.")
        given = None if axis is None else normalize_axis_tuple(axis, a.ndim)
        weights = merged(expand(stop_gradient(weights_for(a, weights, given)), a.shape), axes)
        result = lines.at(_weighted_rank(lines, weights, q))
    elif method in _WHOLE_RANKS or dtype.kind != "f":
        result = lines.at((_WHOLE_RANKS.get(method) or _FRACTIONAL_RANKS[method])(n, q))
    else:
        result = _interpolated(lines, _FRACTIONAL_RANKS[method](n, q), q, dtype)
    result = transpose(lines.spoiled(result), (lines.axis, *range(lines.axis)))
    if flag(keepdims):
        return into(with_axes(result, a.shape, axes, q_shape), out)
    result = reshape(result, (*q_shape, *result.shape[1:]))
    return into(result if result.ndim else getitem(result, ()), out)


for _function in (np.quantile, np.percentile, np.nanquantile, np.nanpercentile):
    implements(_function)(functools.partial(_quantile, _function))
