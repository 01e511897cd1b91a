"""Spline interpolation in `scipy.ndimage`: the prefilter, and sampling at any coordinates."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import scipy.ndimage

from autograd.core.op import Kind, Op
from autograd.core.types import Array, ArrayType, NDArray
from autograd.ops.families import batch_by_shifting, linear
from autograd.ops.shape import cast, stop_gradient
from autograd.overloads.scipy.arrays import double, with_ndim
from autograd.overloads.scipy.bridge import NoRuleError
from autograd.overloads.scipy.filters.boundaries import extended, folded
from autograd.overloads.scipy.filters.windows import require_floating
from autograd.overloads.scipy.stand_ins import private, stands_in, store
from autograd.overloads.scipy.taps import Taps, along, at_points

# SciPy's modes, in the order of its codes.
_MODES = ("nearest", "wrap", "reflect", "mirror", "constant", "grid-wrap", "grid-constant")
# How the spline's coefficients go on beyond the ends, in the modes that do not mirror them.
_FOLDS = {"nearest": "edge", "reflect": "symmetric", "grid-wrap": "wrap", "grid-constant": "edge"}
_SHORT = 32  # Up to this length, SciPy's prefilter may miss its symmetry by more than rounding.
_FAR = 2.0**52  # Coordinates are limited to this size, so that they convert to integers.


def _prefilter(x: NDArray, axis: int, order: int, mode: str) -> NDArray:
    x = double(x)
    return scipy.ndimage.spline_filter1d(x, order, axis, x.dtype, mode)


def _prefilter_transposed(g: Array, axis: int, order: int, mode: str) -> Array:
    n = g.shape[axis]
    if n <= _SHORT:
        matrix = _prefilter(np.eye(n), 0, order, mode)
        return np.moveaxis(np.moveaxis(g, axis, -1) @ matrix, -1, axis)
    if mode in ("nearest", "reflect", "grid-wrap"):
        return prefilter(g, axis, order, mode)
    # A mirror repeats each sample but the two at the ends.
    shares = with_ndim(np.r_[0.5, np.ones(n - 2), 0.5], g.ndim - axis)
    return prefilter(g / shares, axis, order, mode) * shares


# This turns samples along one axis into the coefficients of the spline through them.
prefilter: Op = linear(
    "scipy_spline_filter",
    _prefilter,
    _prefilter_transposed,
    kind=Kind.GENERAL,
    result=lambda x, *_: ArrayType(x.shape, np.dtype(complex if x.dtype.kind == "c" else float)),
    spread=lambda live, axis: live.any(axis=axis, keepdims=True),
    batch=batch_by_shifting(1),
)


@stands_in(*private("ndimage._nd_image:spline_filter1d"), writes="output")
def _spline_filter(x: Array, order: int, axis: int, output: Array, mode: int) -> None:
    require_floating(output, "spline_filter1d")
    store(output, prefilter(x, axis, order, _MODES[mode]))


@functools.cache
def _pieces(order: int) -> NDArray:
    """Row `p` has, for each tap, the coefficient of power `p` of the position within the cell."""

    def coefficient(power: int, piece: int) -> float:
        terms = [
            (-1) ** i * math.comb(order + 1, i) * (piece - i) ** (order - power)
            for i in range(piece + 1)
        ]
        return float(sum(terms) * math.comb(order, power) / math.factorial(order))

    taps = range(order + 1)
    return np.array([[coefficient(power, order - tap) for tap in taps] for power in taps])


def _brought_inside(at: Array, n: int, mode: str) -> Array:
    """The coordinates at which SciPy samples an axis of length `n`, in place of `at`."""
    if mode in ("constant", "grid-constant", "grid-wrap", "nearest"):
        return at  # To fold the taps is enough.
    plain = stop_gradient(at)
    outside = (plain < 0) | (plain > n - 1)
    if n == 1:
        return np.where(outside, 0.0, at)
    if mode == "wrap":
        turns = np.where(plain < 0, np.ceil(plain / (n - 1)) - 1, np.floor(plain / (n - 1)))
        return at - np.where(outside, turns * (n - 1), 0.0)
    period = 2 * n if mode == "reflect" else 2 * n - 2
    at = at - np.where(outside, np.trunc(plain / period) * period, 0.0)
    edge = -1 if mode == "reflect" else 0
    below = np.where(at < -period / 2, at + period, edge - at)
    return np.where(at < 0, below, np.where(at >= n, period + edge - at, at))


def _taps(at: Array, n: int, order: int, mode: str) -> tuple[Taps, Array]:
    """The taps for the coordinates `at`, and a mask of those that do not give `cval` instead."""
    valid = (at >= 0) & (at <= n - 1) if mode == "constant" else np.logical_not(np.isnan(at))
    at = _brought_inside(np.where(valid, np.clip(at, -_FAR, _FAR), 0.0), n, mode)
    at = at if order % 2 else at + 0.5
    cell = cast(np.floor(stop_gradient(at)), np.intp)
    if order == 1 and mode in ("constant", "wrap") and n > 1:
        cell = np.minimum(cell, n - 2)  # At the last sample, only the inner side has a slope.
    indices = cell[:, None] + (np.arange(order + 1) - order // 2)
    if mode == "grid-constant":  # `_bordered` has added an element at each end.
        indices, n = indices + 1, n + 2
    within, pieces = (at - cell)[:, None], _pieces(order)
    weights: Array = pieces[order:]
    for row in pieces[:order][::-1]:
        weights = weights * within + row
    return Taps(folded(indices, n, _FOLDS.get(mode, "reflect")), weights), valid


def _bordered(c: Array, mode: str, cval: object) -> Array:
    margin = int(mode == "grid-constant")
    return extended(double(c), [(margin, margin)] * c.ndim, "constant", cval)


@stands_in(*private("ndimage._nd_image:geometric_transform"), writes="output")
def _at_coordinates(
    c: Array,
    mapping: object,
    coordinates: Array | None,
    matrix: Array,
    offset: Array,
    output: Array,
    order: int,
    mode: int,
    cval: Array,
    padding: int,
    *for_mapping: object,
) -> None:
    """The coordinates are given, or are an affine function of the output's indices."""
    if mapping is not None:
        raise NoRuleError(
            "scipy.ndimage.geometric_transform has no derivative rule: use map_coordinates"
        )
    require_floating(output, "affine_transform" if coordinates is None else "map_coordinates")
    if coordinates is None:
        coordinates = offset[:, None]
        for k, index in enumerate(np.indices(output.shape)):
            coordinates = coordinates + matrix[:, k, None] * index.ravel()
    at = double(coordinates).reshape((c.ndim, output.size)) + padding
    found = [_taps(at[k], n, order, _MODES[mode]) for k, n in enumerate(c.shape)]
    y = at_points(_bordered(c, _MODES[mode], cval), [taps for taps, _ in found])
    store(output, _filled(y, [valid for _, valid in found], cval).reshape(output.shape))


@stands_in(*private("ndimage._nd_image:zoom_shift"), writes="output")
def _on_a_grid(
    c: Array,
    zooms: Array | None,
    shifts: Array | None,
    output: Array,
    order: int,
    mode: int,
    cval: Array,
    padding: int,
    by_edges: bool,
) -> None:
    """The coordinates form a grid, so the axes are sampled one after another."""
    require_floating(output, "shift" if zooms is None else "zoom")
    y, masks, half = _bordered(c, _MODES[mode], cval), [], 0.5 * bool(by_edges)
    for k, n in enumerate(c.shape):
        at = np.arange(output.shape[k]) + (0.0 if shifts is None else shifts[k])
        at = at if zooms is None else (at + half) * zooms[k] - half
        taps, valid = _taps(at + padding, n, order, _MODES[mode])
        y = along(y, taps, k)
        masks.append(with_ndim(valid, c.ndim - k))
    store(output, _filled(y, masks, cval))


def _filled(y: Array, valid: Sequence[Array], cval: Array) -> Array:
    return np.where(functools.reduce(np.logical_and, valid), y, cval)
