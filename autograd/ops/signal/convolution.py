"""Convolution and piecewise linear interpolation."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Op
from autograd.core.partial import Scattered, is_clean, keep
from autograd.core.rules import Joint
from autograd.core.types import Array, Shape
from autograd.kernels import backend, linalg
from autograd.ops.array.indexing import SLOT, getitem
from autograd.ops.families import batch_by_broadcasting, constant, multilinear_jvp
from autograd.ops.reduce.scans import along, cumsum, flipped, padded
from autograd.ops.reduce.sorting import searchsorted
from autograd.ops.shape import cast, concatenate, expand, reshape


def _convolve(x: Any, y: Any, start: int, count: int) -> Any:
    """It never pads, since a padding zero times a NaN would spoil elements that have none."""
    x, y = (x, y) if x.shape[-1] >= y.shape[-1] else (y, x)
    n, m = x.shape[-1], y.shape[-1]
    mode: Any = "valid" if start == m - 1 and count == n - m + 1 else "full"
    window = slice(start, start + count) if mode == "full" else slice(None)
    whole = mode == "valid" or count >= m  # or most of a full convolution would be thrown away
    # CuPy convolves by FFT, which spreads a NaN everywhere and rounds small elements away.
    if x.ndim == y.ndim == 1 and whole and backend.on_host(x):
        return np.convolve(x, y, mode)[window]
    stack = np.broadcast_shapes(x.shape[:-1], y.shape[:-1])
    out = backend.zeros((*stack, count), np.result_type(x, y), x)
    if whole and backend.on_host(x) and m * count > 2048:
        x, y = np.broadcast_to(x, (*stack, n)), np.broadcast_to(y, (*stack, m))
        for row in np.ndindex(stack):
            out[row] = np.convolve(x[row], y[row], mode)[window]
    elif count >= m:
        for j in range(m):
            low, high = max(start, j), min(start + count, n + j)
            out[..., low - start : high - start] += x[..., low - j : high - j] * y[..., j, None]
    else:
        x, y = x[..., None, :].copy(), y[..., ::-1, None].copy()
        for k in range(start, start + count):
            low, high, shift = max(k - m + 1, 0), min(k + 1, n), m - 1 - k
            out[..., k - start] = (x[..., low:high] @ y[..., low + shift : high + shift, :])[
                ..., 0, 0
            ]
    return out


def _meets(x: Any, y: Any, start: int, count: int) -> Any:
    if backend.surely_all(~y):
        return backend.zeros((*np.broadcast_shapes(x.shape[:-1], y.shape[:-1]), count), bool, x)
    return _convolve(x.astype(np.float32), y.astype(np.float32), start, count) > 0.5


def _convolve_vjp(g: Array, other: Array, shape: Shape, start: int, live: Array) -> Array:
    n, m = shape[-1], other.shape[-1]
    other, first = flipped(other, other.ndim - 1), m - 1 - start
    if (
        min(g.shape[-1], m) > linalg.dense.LONG_DOT
    ):  # a filter's gradient sums over the whole signal
        g = cast(g, linalg.dense.wider(g.dtype))
    if live is None:
        return convolve(g, other, first, n)
    if is_clean(other):
        d = convolve(g, other, first, n)
    else:  # only a live element may bring a NaN along
        finite = np.isfinite(other)
        d = convolve(g, np.where(finite, other, 0), first, n)
        d = d * cast(np.where(meets(live, ~finite, first, n), np.nan, 1), d.dtype)
    last = live.ndim - 1
    seen = padded(cumsum(live, last), last, 0)
    bounds = [np.clip(np.arange(n) - start + k, 0, live.shape[-1]) for k in (0, m)]
    before, after = [getitem(seen, (..., SLOT), constant(k, live)) for k in bounds]
    return keep(d, after > before)


_WINDOWS = [((4,), (2,), 0, 5), ((2,), (5,), 1, 4), ((2, 4), (3,), 1, 4), ((4,), (2, 4), 2, 3)]

# Elements `start` to `start + count` of the full convolution along the last axis. They must
# include those where the operands overlap completely.
convolve: Op = define_op(
    "convolve",
    _convolve,
    vjp=[
        lambda g, y, x_shape, start, live: _convolve_vjp(g, y, x_shape, start, live),
        lambda g, x, y_shape, start, live: _convolve_vjp(g, x, y_shape, start, live),
    ],
    jvp=multilinear_jvp,
    batch=batch_by_broadcasting([1, 1]),
    samples=lambda array: [(array(*x), array(*y), *window) for x, y, *window in _WINDOWS],
)
# The same for masks: whether a pair of set elements meets.
meets = define_op(
    "meets",
    _meets,
    batch=batch_by_broadcasting([1, 1]),
    samples=lambda array: [(np.array([True, False, False]), np.array([False, True]), 0, 4)],
)


def _at(table: Array, index: Array) -> Array:
    return getitem(table, (SLOT,), index)


def _slopes(x: Array, xp: Array, fp: Array, after: Array) -> Array:
    """At a knot it is the smallest between those of the two sides, and beyond the ends it is 0."""
    inner = (along(fp, 0, 1) - along(fp, 0, 0, -1)) / (along(xp, 0, 1) - along(xp, 0, 0, -1))
    table = padded(padded(inner, 0, 0), 0, 0, at_end=True)
    left, right = _at(table, searchsorted(xp, x, "left")), _at(table, after)
    smaller = np.where(abs(left) < abs(right), left, right)
    turns = np.sign(left) * np.sign(right) < 0
    return np.where(np.isnan(x) | np.isnan(left), np.nan, np.where(turns, 0, smaller))


def _interp_vjp(
    g: Array, x: Array, xp: Array, fp: Array, live: Array, wanted: Sequence[bool]
) -> tuple[Array, Array, Array]:
    after = searchsorted(xp, x, "right")
    within = np.logical_not((x < getitem(xp, (0,))) | (x > getitem(xp, (-1,))))
    within = within if live is None else within & live
    by_x: Array = g * _slopes(x, xp, fp, after) if wanted[0] or wanted[1] else None
    if not wanted[1] and not wanted[2]:
        return keep(by_x, within), None, None
    ends = np.maximum(after - 1, 0), np.minimum(after, len(xp) - 1)
    low, high = _at(xp, ends[0]), _at(xp, ends[1])
    between = ((x > low) & (x < high)) | np.isnan(x)  # elsewhere the value is that of one knot
    width = np.where(between, high - low, 1)
    shares = np.where(between, (high - x) / width, 1), np.where(between, (x - low) / width, 0)

    def to_knots(d: Array, used: Array) -> Scattered:
        masks = _joined(used, used & between, shape=x.shape)
        parts = np.where(masks, _joined(d * shares[0], d * shares[1], shape=x.shape), 0)
        return Scattered(parts, (SLOT,), [_joined(*ends, shape=x.shape)], masks)

    return (
        keep(by_x, within) if wanted[0] else None,
        to_knots(-by_x, within) if wanted[1] else None,
        to_knots(g, between | True if live is None else live) if wanted[2] else None,
    )


def _joined(*parts: Array, shape: Shape) -> Array:
    return concatenate(0, *[reshape(expand(part, shape), (math.prod(shape),)) for part in parts])


def _batch_interp(op: Op, batched: Sequence[bool], *args: Array) -> Array:
    x, xp, fp = args
    if not batched[1] and not batched[2]:
        return op(x, xp, fp)
    size = len(xp if batched[1] else fp)
    if not size:
        return constant(np.zeros((0, *x.shape[batched[0] :])), x)
    pairs = list(zip(args, batched, strict=True))
    return np.stack([op(*[y[k] if flag else y for y, flag in pairs]) for k in range(size)])


_KNOTS = np.array([-1.5, -0.5, 0.25, 1.5])

# For real operands. It is constant beyond the ends.
interp = define_op(
    "interp",
    lambda x, xp, fp: backend.gaps.interp(x, xp, fp),
    vjp=Joint(_interp_vjp, "x xp fp"),
    kink=lambda out, x, xp, fp: searchsorted(xp, x, "left") != searchsorted(xp, x, "right"),
    batch=_batch_interp,
    samples=lambda array: [(np.array([[-2, -1], [0, 1]]), _KNOTS, array(4, real=True))],
)
