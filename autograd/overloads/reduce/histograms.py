"""Counting in bins. Weights and edges have derivatives; which bin a sample is in has none."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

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


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Array:
    counts = run_plain(backend.gaps.bincount, (x, None, minlength), {}, constant=True)
    if weights is None:
        return counts
    x, weights = cast(as_array(x), np.intp), converted(as_array(weights), np.float64, "safe")
    if weights.shape != x.shape:
        raise ValueError(f"the weights have shape {weights.shape}, but x has {x.shape}")
    blank = zeros(counts.shape, np.float64, weights)
    return index_add(blank, weights, False, (SLOT,), constant_beside(x, weights))


def _moving(edges: Array, column: Array, bins: Any, limits: Any) -> Array:
    """NumPy's `edges` for these arguments, with their derivative."""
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
    """The total weight in each bin. Samples outside fall into one more, which is discarded."""
    shape = tuple(len(marks) - 1 for marks in edges)
    place: Array = 0
    inside: Array = True
    for x, marks, n in zip(columns, edges, shape, strict=True):
        place = place * n + np.minimum(searchsorted(marks, x, "right"), n) - 1
        inside = inside & (x >= marks[0]) & (x <= marks[-1])
    size = math.prod(shape)
    blank = zeros((size + 1,), weights.dtype, weights)
    sums = index_add(blank, weights, False, (SLOT,), np.where(inside, place, size))
    return reshape(getitem(sums, (slice(size),)), shape)


def _density(counts: Array, edges: Sequence[Array]) -> Array:
    result = counts
    for k, marks in enumerate(edges):
        widths = cast(marks[1:] - marks[:-1], np.float64)
        result = result / reshape(widths, (len(widths), *(1,) * (len(edges) - 1 - k)))
    return result / counts.sum()


@implements(np.histogram_bin_edges)
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Array:
    edges = run_plain(
        backend.gaps.histogram_bin_edges, (a, bins, range, weights), {}, constant=True
    )
    return _moving(edges, flat(a), bins, range)


@implements(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, Array]:
    counts, edges = run_plain(
        backend.gaps.histogram, (a, bins, range, None, weights), {}, constant=True
    )
    edges = _moving(edges, flat(a), bins, range)
    if holds_tensor(weights) and counts.dtype.kind in "fc":
        counts = rounded_as(_binned([flat(a)], [edges], flat(weights)), counts)
    return _density(counts, [edges]) if density else counts, edges


@implements(np.histogramdd)
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, list[Array]]:
    by_name = {"weights": weights}  # CuPy has `weights` and `density` in the other order
    counts, edges = run_plain(np.histogramdd, (sample, bins, range), by_name, constant=True)
    table = as_array(sample)
    columns = [table] if table.ndim == 1 else list(table.T if hasattr(sample, "shape") else table)
    several = isinstance(bins, Sequence) or np.ndim(bins)
    edges = [
        _moving(
            marks, columns[k], bins[k] if several else bins, None if range is None else range[k]
        )
        for k, marks in enumerate(edges)
    ]
    if holds_tensor(weights):
        counts = _binned(columns, edges, cast(as_array(weights), np.float64))
    return _density(counts, edges) if density else counts, edges


@implements(np.histogram2d)
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, Array, Array]:
    if len(x) != len(y):
        raise ValueError("x and y must have the same length.")
    if (isinstance(bins, Sequence) or np.ndim(bins)) and len(bins) > 2:
        bins = [bins, bins]
    counts, edges = histogramdd([x, y], bins, range, density, weights)
    return counts, edges[0], edges[1]
