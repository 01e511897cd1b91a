"""Piecewise linear interpolation at the points `x`, between knots `xp` with the values `fp`."""

import math
from collections.abc import Sequence

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import Gradient, Scattered, keep
from autograd.core.rules import Joint
from autograd.core.types import Array, ArrayType, Shape, Shaped
from autograd.kernels import backend
from autograd.ops.array.indexing import SLOT, getitem
from autograd.ops.families import constant
from autograd.ops.reduce.scans import along, padded
from autograd.ops.reduce.sorting import searchsorted
from autograd.ops.results import type_of
from autograd.ops.shape import concatenate, expand, reshape


def _at(table: Array, index: Array) -> Array:
    return getitem(table, (SLOT,), index)


def _joined(*parts: Array, shape: Shape) -> Array:
    """One vector that holds all `parts`, each of them broadcast to `shape` and flattened."""
    return concatenate(0, *[reshape(expand(part, shape), (math.prod(shape),)) for part in parts])


def _slopes(x: Array, xp: Array, fp: Array, after: Array) -> Array:
    """The slope at each point. `after` holds the index of the first knot beyond each point.

    A knot is a kink. There the slope is the smaller in magnitude of the two one-sided slopes, or
    zero if their signs differ. Beyond the first and last knots, the slope is zero.
    """
    # This is `diff(fp) / diff(xp)`, with a zero added at each end.
    segments = (along(fp, 0, 1) - along(fp, 0, 0, -1)) / (along(xp, 0, 1) - along(xp, 0, 0, -1))
    table = padded(padded(segments, 0, 0), 0, 0, at_end=True)
    left, right = _at(table, searchsorted(xp, x, "left")), _at(table, after)
    smaller = np.where(abs(left) < abs(right), left, right)
    turns = np.sign(left) * np.sign(right) < 0
    return np.where(np.isnan(x) | np.isnan(left), np.nan, np.where(turns, 0, smaller))


def _interp_vjp(
    g: Array, x: Array, xp: Array, fp: Array, live: Array | None, wanted: Sequence[bool]
) -> tuple[Gradient | None, Scattered | None, Scattered | None]:
    """The gradients of `x`, `xp` and `fp`.

    Each point depends on the knots on its two sides, in proportion to its `shares`. Moving both
    knots to the right equals moving the point to the left, so `xp` gets the shares of `-by_x`.
    """
    after = searchsorted(xp, x, "right")
    within = np.logical_not((x < getitem(xp, (0,))) | (x > getitem(xp, (-1,))))
    within = within if live is None else within & live
    by_x = g * _slopes(x, xp, fp, after) if wanted[0] or wanted[1] else None
    if by_x is not None and not wanted[1] and not wanted[2]:
        return keep(by_x, within), None, None
    ends = np.maximum(after - 1, 0), np.minimum(after, len(xp) - 1)
    low, high = _at(xp, ends[0]), _at(xp, ends[1])
    between = ((x > low) & (x < high)) | np.isnan(x)  # Any other point takes one knot's value.
    width = np.where(between, high - low, 1)
    shares = np.where(between, (high - x) / width, 1), np.where(between, (x - low) / width, 0)

    def to_knots(d: Array, used: Array) -> Scattered:
        """Split each `used` point's `d` between the knots on its two sides."""
        masks = _joined(used, used & between, shape=x.shape)
        parts = np.where(masks, _joined(d * shares[0], d * shares[1], shape=x.shape), 0)
        return Scattered(parts, (SLOT,), [_joined(*ends, shape=x.shape)], masks)

    # Every live point contributes to `fp`. `between | True` is a mask with all elements set.
    return (
        keep(by_x, within) if by_x is not None and wanted[0] else None,
        to_knots(-by_x, within) if by_x is not None and wanted[1] else None,
        to_knots(g, between | True if live is None else live) if wanted[2] else None,
    )


def _batch_interp(op: Op, batched: Sequence[bool], *args: Array) -> Array:
    """A batch of points needs one call, but a batch of knots or values needs a loop."""
    x, xp, fp = args
    if not batched[1] and not batched[2]:
        return op(x, xp, fp)
    size = len(xp if batched[1] else fp)
    if not size:
        return constant(np.zeros((0, *x.shape[batched[0] :])), x)
    pairs = list(zip(args, batched, strict=True))
    return np.stack([op(*[y[k] if flag else y for y, flag in pairs]) for k in range(size)])


def _interp_result(x: Shaped | float, xp: Shaped, fp: Shaped) -> ArrayType:
    """NumPy interpolates in double precision, whatever the operands' precision."""
    return ArrayType(type_of(x).shape, np.dtype(complex if fp.dtype.kind == "c" else float))


# The rules assume real operands. The result is constant beyond the first and last knots.
interp = define_op(
    "interp",
    lambda x, xp, fp: backend.gaps.interp(x, xp, fp),
    kind=Kind.GENERAL,
    result=_interp_result,
    vjp=Joint(_interp_vjp, "x xp fp"),
    kink=lambda out, x, xp, fp: searchsorted(xp, x, "left") != searchsorted(xp, x, "right"),
    batch=_batch_interp,
)
