"""Medians and quantiles. They pick from a sorted line, so equal elements share evenly."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from autograd.core.dispatch import is_weak
from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.tensor import holds_tensor
from autograd.core.types import Array, Axes
from autograd.ops.array.indexing import SLOT, getitem
from autograd.ops.elementwise.identities import complain
from autograd.ops.reduce.reductions import merged, total
from autograd.ops.reduce.scans import along, cumsum
from autograd.ops.reduce.sorting import argsort, permute, picked, sort
from autograd.ops.shape import cast, expand, reshape, stop_gradient, transpose
from autograd.overloads.arguments import NO_VALUE, flag
from autograd.overloads.reduce.moments import weights_for
from autograd.overloads.reduce.reductions import constant_beside, flat, into, mean, with_axes


class _Ranked:
    """The lines of `a` over `axes`, each in ascending order along the last axis."""

    def __init__(self, a: Array, axes: Axes, skips_nan: bool) -> None:
        self.lines = merged(a, axes)
        self.axis = self.lines.ndim - 1
        self.values = sort(self.lines, self.axis, None)  # NaN comes last
        self.skips_nan = skips_nan and a.dtype.kind in "fc"
        self.count: Array = self.lines.shape[-1]
        if self.skips_nan:
            numbers = total(np.logical_not(np.isnan(self.values)), (self.axis,), True)
            self.count = complain(
                numbers, numbers == 0, RuntimeWarning, "All-NaN slice encountered"
            )

    def at(self, ranks: Array) -> Array:
        """The elements at these whole `ranks`, or at the nearer end."""
        ranks = np.maximum(np.minimum(cast(ranks, np.intp), self.count - 1), 0)
        if ranks.ndim == 1:
            return getitem(self.values, (..., SLOT), constant_beside(ranks, self.values))
        return picked(self.values, ranks, self.axis)

    def spoiled(self, result: Array) -> Array:
        """`result`, with NaN for the value and the slope where its line has no answer."""
        if self.values.dtype.kind not in "fc":
            return result
        telling = along(self.values, self.axis, *((0, 1) if self.skips_nan else (-1,)))
        return result * cast(np.where(np.isnan(telling), np.nan, 1), result.dtype)


def _axes(axis: Any, ndim: int) -> Axes:
    return tuple(range(ndim)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, ndim)))


def _median(
    skips_nan: bool,
    a: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,  # a permission, which is not taken up
    keepdims: Any = NO_VALUE,
) -> Array:
    a = as_array(a)
    axes = _axes(axis, a.ndim)
    if not a.size:
        return mean(a, axes, None, out, keepdims)
    ranked = _Ranked(a, axes, skips_nan)
    n = ranked.count
    if ranked.skips_nan:
        middle = ranked.at(np.concatenate([(n - 1) // 2, n // 2], axis=-1))
    else:
        middle = along(ranked.values, ranked.axis, (n - 1) // 2, n // 2 + 1)
    result = mean(ranked.spoiled(middle), -1)
    return into(with_axes(result, a.shape, axes) if flag(keepdims) else result, out)


implements(np.median)(functools.partial(_median, False))
implements(np.nanmedian)(functools.partial(_median, True))

Rank = Callable[[Array, Array], Array]  # from the number of elements and the probability


def _plotting_position(alpha: float, beta: float) -> Rank:
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


def _halfway(low: Array, high: Array) -> Array:
    return (low + high) / 2


# Hyndman and Fan's nine definitions, and NumPy's four others. A rank counts from 0.
_WHOLE_RANKS: dict[str, Rank] = {
    "inverted_cdf": lambda n, q: np.ceil(n * q - 1),
    "closest_observation": lambda n, q: np.rint(n * q) - 1,
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
}
_RANKS: dict[str, Rank] = {
    "averaged_inverted_cdf": lambda n, q: _halfway(np.ceil(n * q - 1), np.floor(n * q - 1) + 1),
    "midpoint": lambda n, q: _halfway(np.floor((n - 1) * q), np.ceil((n - 1) * q)),
    "linear": lambda n, q: (n - 1) * q,
    "interpolated_inverted_cdf": _plotting_position(0, 1),
    "hazen": _plotting_position(0.5, 0.5),
    "weibull": _plotting_position(0, 0),
    "median_unbiased": _plotting_position(1 / 3, 1 / 3),
    "normal_unbiased": _plotting_position(3 / 8, 3 / 8),
}


def _interpolated(ranked: _Ranked, rank: Array, q: Array, dtype: Any) -> Array:
    whole = np.floor(stop_gradient(rank))
    part = cast(rank - whole, dtype)
    low, high = ranked.at(whole), ranked.at(whole + 1)
    exact = rank == whole  # then the next element is discarded
    gap = cast(high - low, dtype)
    gap = np.where(exact, stop_gradient(gap), gap)
    low, high = cast(low, dtype), cast(high, dtype)
    if holds_tensor(q):
        # A kink, which takes the smaller slope. At either end of q's range there is only one.
        before = stop_gradient(low - cast(ranked.at(whole - 1), dtype))
        smaller = np.where(q == 0, gap, np.where(q == 1, before, np.minimum(gap, before)))
        gap = np.where(exact & np.isfinite(gap) & np.isfinite(before), smaller, gap)
    return np.where(part < 0.5, low + gap * part, high - gap * (1 - part))


def _weighted_rank(ranked: _Ranked, weights: Array, q: Array) -> Array:
    axis = ranked.axis
    weights = complain(weights, weights < 0, ValueError, "Weights must be non-negative.")
    weights = permute(cast(weights, np.float64), argsort(ranked.lines, axis, None), axis, False)
    if ranked.skips_nan:
        weights = np.where(np.isnan(ranked.values), 0, weights)
    running = cumsum(weights, axis)
    whole = along(running, axis, -1)
    usable = (whole > 0) & (whole < np.inf)
    bad = np.logical_not(usable) & (ranked.count > 0)
    running = complain(running, bad, ValueError, "Weights included NaN, inf or were all zero.")
    shares = cast(running / np.where(usable, whole, 1), q.dtype)[..., None, :]
    return total((shares < q[:, None]) | (shares == 0), (axis + 1,), False)


@functools.cache
def _result_dtype(function: Any, dtype: Any, q_type: Any, q_ndim: int, method: str) -> Any:
    """What NumPy gives for such arguments, which has changed between versions; or its error."""
    q = q_type(0) if type(q_type) is type else np.zeros((1,) * q_ndim, q_type)
    return function(np.zeros(2, dtype), q, method=method).dtype


def _quantile(
    function: Any,
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,  # a permission, which is not taken up
    method: str = "linear",
    keepdims: Any = NO_VALUE,
    *,
    weights: Any = None,
) -> Array:
    skips_nan = function in (np.nanquantile, np.nanpercentile)
    top = 100 if function in (np.percentile, np.nanpercentile) else 1
    a, weak, q = as_array(a), is_weak(q), as_array(q)
    q_type = (float if q.dtype.kind == "f" else int) if weak else q.dtype
    dtype = _result_dtype(function, a.dtype, q_type, q.ndim, method)
    axes, lead = _axes(axis, a.ndim), q.shape
    q = complain(q, ~((q >= 0) & (q <= top)), ValueError, f"q must be in the range [0, {top}]")
    if skips_nan and not a.size:
        return mean(a, axes, None, out, keepdims)
    q = constant_beside(flat(q) / top, a)
    ranked = _Ranked(a, axes, skips_nan)
    n = cast(ranked.count, q.dtype)
    if weights is not None:
        if method != "inverted_cdf":
            raise ValueError(f"Only method 'inverted_cdf' supports weights. Got: {method}.")
        given = None if axis is None else normalize_axis_tuple(axis, a.ndim)
        weights = merged(expand(stop_gradient(weights_for(a, weights, given)), a.shape), axes)
        result = ranked.at(_weighted_rank(ranked, weights, q))
    elif method in _WHOLE_RANKS or dtype.kind != "f":
        result = ranked.at((_WHOLE_RANKS.get(method) or _RANKS[method])(n, q))
    else:
        result = _interpolated(ranked, _RANKS[method](n, q), q, dtype)
    result = transpose(ranked.spoiled(result), (ranked.axis, *range(ranked.axis)))
    if flag(keepdims):
        return into(with_axes(result, a.shape, axes, lead), out)
    result = reshape(result, (*lead, *result.shape[1:]))
    return into(result if result.ndim else getitem(result, ()), out)


for _function in (np.quantile, np.percentile, np.nanquantile, np.nanpercentile):
    implements(_function)(functools.partial(_quantile, _function))
