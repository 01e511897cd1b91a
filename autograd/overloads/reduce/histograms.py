"""NumPy's histograms, and `bincount`.

NumPy itself computes the counts and the edges, as constants. The weights and the edges have
derivatives, which are then added by formulas. The choice of a sample's bin has none.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.tensor import holds_tensor
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.array.indexing import SLOT, getitem, index_add
from autograd.ops.elementwise.identities import rounded_as
from autograd.ops.families import constant, zeros
from autograd.ops.reduce.sorting import searchsorted
from autograd.ops.shape import cast, reshape
from autograd.overloads.array.shapes import converted
from autograd.overloads.protocols import run_plain
from autograd.overloads.reduce.reductions import constant_beside, flat

Bins: TypeAlias = ArrayLike  # A number of bins, their edges, or the name of a rule.
Limits: TypeAlias = Sequence[Array | float] | None  # The lowest and the highest edge.


@implements(np.bincount)
def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> Array:
    counts = run_plain(backend.gaps.bincount, (x, None, minlength), {}, constant=True)
    if weights is None:
        return counts
    x, weights = cast(as_array(x), np.intp), converted(as_array(weights), np.float64, "safe")
    if weights.shape != x.shape:
        raise ValueError(f"the weights have shape {weights.shape}, but x has {x.shape}")
    blank = zeros(counts.shape, np.float64, weights)
    return index_add(blank, weights, False, (SLOT,), constant_beside(x, weights))


def _with_derivative(edges: Array, column: Array, bins: Bins, limits: Limits) -> Array:
    """NumPy's constant `edges`, as a differentiable function of the arguments that set them."""
    if not isinstance(bins, str) and as_array(bins).ndim:
        return as_array(bins)
    if limits is None:
        limits = (column.min(), column.max()) if column.size else ()
    if not holds_tensor(limits):
        return edges
    low, high = limits
    steps = constant(np.linspace(0, 1, len(edges)), edges)
    return rounded_as(cast(low * (1 - steps) + high * steps, edges.dtype), edges)


def _binned(columns: Sequence[Array], edges: Sequence[Array], weights: Array) -> Array:
    """The total weight in each bin. Samples outside them go to an extra bin, which is dropped."""
    shape = tuple(len(axis_edges) - 1 for axis_edges in edges)
    flat_bin: Array | int = 0
    inside: Array | bool = True
    for x, axis_edges, n in zip(columns, edges, shape, strict=True):
        flat_bin = flat_bin * n + np.minimum(searchsorted(axis_edges, x, "right"), n) - 1
        inside = inside & (x >= axis_edges[0]) & (x <= axis_edges[-1])
    size = math.prod(shape)
    blank = zeros((size + 1,), weights.dtype, weights)
    sums = index_add(blank, weights, False, (SLOT,), np.where(inside, flat_bin, size))
    return reshape(getitem(sums, (slice(size),)), shape)


def _density(counts: Array, edges: Sequence[Array]) -> Array:
    """Each bin's share of the `counts`, divided by the bin's volume."""
    result = counts
    for k, axis_edges in enumerate(edges):
        widths = cast(axis_edges[1:] - axis_edges[:-1], np.float64)
        result = result / reshape(widths, (len(widths), *(1,) * (len(edges) - 1 - k)))
    return result / counts.sum()


@implements(np.histogram_bin_edges)
def histogram_bin_edges(
    a: ArrayLike, bins: Bins = 10, range: Limits = None, weights: ArrayLike | None = None
) -> Array:
    edges = run_plain(
        backend.gaps.histogram_bin_edges, (a, bins, range, weights), {}, constant=True
    )
    return _with_derivative(edges, flat(a), bins, range)


@implements(np.histogram)
def histogram(
    a: ArrayLike,
    bins: Bins = 10,
    range: Limits = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, Array]:
    counts, edges = run_plain(
        backend.gaps.histogram, (a, bins, range, None, weights), {}, constant=True
    )
    edges = _with_derivative(edges, flat(a), bins, range)
    if holds_tensor(weights) and counts.dtype.kind in "fc":
        counts = rounded_as(_binned([flat(a)], [edges], flat(weights)), counts)
    return _density(counts, [edges]) if density else counts, edges


@implements(np.histogramdd)
def histogramdd(
    sample: ArrayLike | Sequence[ArrayLike],
    bins: Any = 10,
    range: Sequence[Limits] | None = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, list[Array]]:
    by_name = {"weights": weights}  # CuPy has `weights` and `density` in the other order.
    counts, edges = run_plain(np.histogramdd, (sample, bins, range), by_name, constant=True)
    table = as_array(sample)
    # An array has a row for each sample, but a sequence has an item for each dimension.
    columns = [table] if table.ndim == 1 else list(table.T if hasattr(sample, "shape") else table)
    per_dimension = isinstance(bins, Sequence) or np.ndim(bins)
    edges = [
        _with_derivative(
            axis_edges,
            columns[k],
            bins[k] if per_dimension else bins,
            None if range is None else range[k],
        )
        for k, axis_edges in enumerate(edges)
    ]
    if holds_tensor(weights):
        counts = _binned(columns, edges, cast(as_array(weights), np.float64))
    return _density(counts, edges) if density else counts, edges


@implements(np.histogram2d)
def histogram2d(
    x: Array | Sequence[float],
    y: Array | Sequence[float],
    bins: Any = 10,
    range: Sequence[Limits] | None = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, Array, Array]:
    if len(x) != len(y):
        raise ValueError("x and y must have the same length.")
    if (isinstance(bins, Sequence) or np.ndim(bins)) and len(bins) > 2:
        bins = [bins, bins]  # These are edges, for both dimensions.
    counts, edges = histogramdd([x, y], bins, range, density, weights)
    return counts, edges[0], edges[1]
