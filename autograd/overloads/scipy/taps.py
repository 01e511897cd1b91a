"""Weighted sums of a few neighbouring elements, which is what evaluating any spline comes to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from autograd.core.operands import as_array
from autograd.core.types import Array, Shape
from autograd.ops.array.indexing import ALL, SLOT, getitem, index_add
from autograd.ops.families import zeros
from autograd.ops.shape import cast


class Taps(NamedTuple):
    """For each point, a row of the indices that it reads along one axis, and of their weights."""

    indices: Array
    weights: Array


def double(x: object) -> Array:
    """`x` as an array of real or complex doubles, in which SciPy's routines compute."""
    array = as_array(x)
    return cast(array, np.complex128 if array.dtype.kind == "c" else np.float64)


def gather(x: Array, *indices: Array, axis: int = 0) -> Array:
    """`x[indices]`, starting at `axis`. The indices may be Tensors even if `x` is plain."""
    return getitem(x, (ALL,) * axis + (SLOT,) * len(indices), *indices)


def scatter(shape: Shape, values: Array, *indices: Array) -> Array:
    """Zeros of `shape`, to which `values` are added at `indices`."""
    blank = zeros(shape, values.dtype, values)
    return index_add(blank, values, False, (SLOT,) * len(indices), *indices)


def with_ndim(x: Array, ndim: int) -> Array:
    """`x` with axes of length one at the end, so that its own broadcast as the leading ones."""
    return x.reshape(x.shape + (1,) * (ndim - x.ndim))


def along(c: Array, taps: Taps, axis: int = 0) -> Array:
    """`c`, with `axis` replaced by the points."""
    near = gather(c, taps.indices, axis=axis)
    return (near * with_ndim(taps.weights, near.ndim - axis)).sum(axis + 1)


def at_points(c: Array, taps: Sequence[Taps]) -> Array:
    """`c`, with its leading axes replaced by one for the points, which have taps along each."""

    def on_axis(x: Array, axis: int, ndim: int) -> Array:
        return with_ndim(x.reshape((x.shape[0], *(1,) * axis, x.shape[1])), ndim)

    near = gather(c, *[on_axis(t.indices, k, len(taps) + 1) for k, t in enumerate(taps)])
    for each in taps:
        near = (near * with_ndim(each.weights, near.ndim)).sum(1)
    return near
