"""Piecewise polynomials: the routines behind `PPoly`, `BPoly` and the cubic splines.

The coefficients `c` have an axis for the terms, one for the pieces and one for the curves. In the
power basis the highest power comes first. The breakpoints `x` may rise or fall.
"""

import math
from collections.abc import Sequence

import numpy as np

from autograd.core.tensor import decided
from autograd.core.types import Array
from autograd.overloads.scipy.arrays import double, gather
from autograd.overloads.scipy.bridge import NoRuleError
from autograd.overloads.scipy.splines.roots import moving
from autograd.overloads.scipy.stand_ins import private, stands_in, store
from autograd.overloads.scipy.taps import Taps, at_points
from autograd.source.lifting import lifted


def _pieces(x: Array, at: Array) -> Array:
    """The piece that each point lies in, or else the nearest."""
    direction = np.where(x[-1] >= x[0], 1.0, -1.0)
    return np.clip(np.searchsorted(x * direction, at * direction, "right") - 1, 0, x.shape[0] - 2)


def _defined(x: Array, at: Array, extrapolate: bool) -> Array:
    if extrapolate:
        return np.logical_not(np.isnan(at))
    return (at >= np.minimum(x[0], x[-1])) & (at <= np.maximum(x[0], x[-1]))


def _horner(c: Array, s: Array, nu: int) -> Array:
    """Derivative `nu` at `s` of the polynomials `c`. If `nu` is -1, it is their integral from 0."""
    degree, s = c.shape[0] - 1, s[:, None]
    y: Array = np.zeros(c.shape[1:], c.dtype)
    for power in range(degree, max(nu, 0) - 1, -1):
        factor = math.perm(power, nu) if nu >= 0 else 1 / (power + 1)
        term = c[degree - power] if factor == 1 else c[degree - power] * factor
        y = term if power == degree else y * s + term
    return y if nu >= 0 else y * s


def _check_order(nu: int) -> None:
    if nu < 0:
        raise ValueError("Order of derivative cannot be negative")


@stands_in(*private("interpolate._ppoly:evaluate"), writes="out")
def _evaluate(c: Array, x: Array, at: Array, nu: int, extrapolate: bool, out: Array) -> None:
    _check_order(nu)
    piece, defined = _pieces(x, at), _defined(x, at, extrapolate)
    y = _horner(gather(c, piece, axis=1), at - gather(x, piece), nu)
    store(out, np.where(defined[:, None], y, np.nan))


@stands_in(*private("interpolate._ppoly:evaluate_bernstein"), writes="out")
def _bernstein(c: Array, x: Array, at: Array, nu: int, extrapolate: bool, out: Array) -> None:
    """De Casteljau's algorithm, whose first `nu` rounds take differences."""
    _check_order(nu)
    piece, degree = _pieces(x, at), c.shape[0] - 1
    start = gather(x, piece)
    width = (gather(x, piece + 1) - start)[:, None]
    y, s = gather(c, piece, axis=1), (at - start)[:, None] / width
    for k in range(degree):
        y = (y[1:] - y[:-1]) * ((degree - k) / width) if k < nu else y[:-1] * (1 - s) + y[1:] * s
    y = y[0] if nu <= degree else np.zeros(out.shape)
    store(out, np.where(_defined(x, at, extrapolate)[:, None], y, np.nan))


@stands_in(*private("interpolate._ppoly:evaluate_nd"), writes="out")
def _evaluate_nd(
    c: Array,
    xs: Sequence[Array],
    terms: Sequence[int],
    at: Array,
    nu: Sequence[int],
    extrapolate: bool,
    out: Array,
) -> None:
    """The first two axes of `c` have each been merged from one axis for every dimension."""
    _check_order(min(nu))
    if at.shape[1] != len(xs):
        raise ValueError("Sample points have invalid shape")
    flat, defined, taps = np.zeros(1, np.intp), np.ones(1, bool), []
    for k, x in enumerate(xs):
        piece, identity = _pieces(x, at[:, k]), np.eye(terms[k])[:, None]
        flat, defined = (
            flat * (x.shape[0] - 1) + piece,
            defined & _defined(x, at[:, k], extrapolate),
        )
        powers = _horner(identity, at[:, k] - gather(x, piece), int(nu[k]))
        taps.append(Taps(np.arange(terms[k])[None], powers))
    taps.append(Taps(flat[:, None], np.ones((1, 1))))
    y = at_points(c.reshape((*map(int, terms), *c.shape[1:])), taps)
    store(out, np.where(defined[:, None], y, np.nan))


@stands_in(*private("interpolate._ppoly:integrate"), writes="out")
def _integrate(c: Array, x: Array, a: Array, b: Array, extrapolate: bool, out: Array) -> None:
    ends = np.stack([double(a).reshape(()), double(b).reshape(())])
    piece, index = _pieces(x, ends), np.arange(c.shape[1])[:, None]
    whole = _horner(c, np.diff(x), -1)
    # With falling breakpoints, the piece of `b` comes first.
    rising, falling = ((index >= piece[i]) & (index < piece[1 - i]) for i in (0, 1))
    between = (np.where(rising, whole, 0) - np.where(falling, whole, 0)).sum(0)
    parts = _horner(gather(c, piece, axis=1), ends - gather(x, piece), -1)
    defined = _defined(x, ends, extrapolate).all()
    store(out, np.where(defined, between + parts[1] - parts[0], np.nan))


@stands_in(*private("interpolate._ppoly:fix_continuity"), writes="c")
def _fix_continuity(c: Array, x: Array, order: int) -> None:
    """Set the lowest terms of all pieces but the first, so that derivatives to `order` join up."""
    rows, widths = list(lifted(c)), np.diff(x)
    for nu in range(order, -1, -1):
        first = rows[-1 - nu][:1]
        rows[-1 - nu] = np.zeros(c.shape[1:], c.dtype)
        gains = _horner(np.stack(rows), widths, nu) / math.factorial(nu)
        rows[-1 - nu] = np.cumsum(np.concatenate([first, gains[:-1]]), axis=0)
    store(c, np.stack(rows))


_REAL_ROOTS = private("interpolate._ppoly:real_roots")


@stands_in(*_REAL_ROOTS)
def _real_roots(c: Array, x: Array, level: Array, jumps: bool, extrapolate: bool) -> list[Array]:
    """A root at which the curve jumps across `level` moves with its breakpoint."""
    if c.shape[2] != 1:
        raise NoRuleError("scipy.interpolate.PPoly.solve has a derivative only for a single curve")
    plain = np.ascontiguousarray(decided(c)), np.ascontiguousarray(decided(x)), decided(level)
    (roots,), (crossings,) = (_REAL_ROOTS[0](*plain, flag, extrapolate) for flag in (jumps, False))
    is_jump = ~np.isin(roots, crossings) & ~np.isnan(roots)
    piece = _pieces(plain[1], roots)
    near, start = gather(c, piece, axis=1), gather(x, piece)

    def curve(at: Array, nu: int) -> Array:
        y = _horner(near, at - start, nu)[:, 0]
        return np.where(is_jump, 1.0, y) if nu else np.where(is_jump, at - start, y - level)

    return [moving(roots, curve)]
