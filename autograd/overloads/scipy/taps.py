"""Weighted sums of a few neighbouring elements, which is what evaluating any spline comes to."""

from collections.abc import Sequence
from typing import NamedTuple

from autograd.core.types import Array
from autograd.overloads.scipy.arrays import gather, with_ndim


class Taps(NamedTuple):
    """For each point, a row of the indices that it reads along one axis, and of their weights."""

    indices: Array
    weights: Array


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
