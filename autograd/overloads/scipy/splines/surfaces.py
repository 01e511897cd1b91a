"""FITPACK's surfaces: `bisplev`, the bivariate splines' methods, and `RectBivariateSpline`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.interpolate import BivariateSpline, RectBivariateSpline

from autograd.core.tensor import decided
from autograd.core.types import Array
from autograd.overloads.scipy.arrays import double
from autograd.overloads.scipy.bridge import refusing
from autograd.overloads.scipy.splines import basis
from autograd.overloads.scipy.splines.fitpack import no_smoothing, plain_options
from autograd.overloads.scipy.stand_ins import private, stands_in
from autograd.overloads.scipy.taps import along, at_points
from autograd.source import leftovers
from autograd.source.lifting import Lifter


def _parts(tck: Sequence[Any]) -> tuple[Array, Array, Array, int, int]:
    """The knots, the coefficients as a matrix, and the degrees."""
    tx, ty, c, kx, ky = Lifter()(tuple(tck))
    tx, ty = double(tx), double(ty)
    rows, columns = tx.shape[0] - kx - 1, ty.shape[0] - ky - 1
    return tx, ty, double(c).ravel()[: rows * columns].reshape((rows, columns)), kx, ky


def _tck(spline: Any) -> tuple[Any, ...]:
    return (*spline.tck[:3], *spline.degrees)


def _evaluate(tck: Sequence[Any], x: Array, y: Array, dx: int, dy: int, grid: bool) -> Array:
    """The surface at the vectors `x` and `y`. FITPACK moves a point outside to the edge."""
    tx, ty, c, kx, ky = _parts(tck)
    if (dx or dy) and not (0 <= dx < kx and 0 <= dy < ky):
        raise ValueError(f"the orders of the derivative must be below the degrees {kx} and {ky}")
    across = basis.basis(tx, kx, basis.clamped(tx, kx, x), dx)
    down = basis.basis(ty, ky, basis.clamped(ty, ky, y), dy)
    if not grid:
        return at_points(c, [across, down])
    falls = np.concatenate([x[1:] < x[:-1], y[1:] < y[:-1]])
    return refusing(along(along(c, across), down, 1), falls, "x and y must be increasing on a grid")


@stands_in(*private("interpolate._fitpack_impl:bisplev"))
def _bisplev(x: Array, y: Array, tck: Sequence[Any], dx: int = 0, dy: int = 0) -> Array:
    x, y = np.atleast_1d(double(x)), np.atleast_1d(double(y))
    if x.ndim != 1 or y.ndim != 1:
        raise ValueError("First two entries should be rank-1 arrays.")
    z = _evaluate(tck, x, y, dx, dy, True)
    return z if z.shape[0] > 1 else z[0] if z.shape[1] > 1 else z[0, 0]


@stands_in(BivariateSpline.__call__, state=_tck)
def _call(self: Any, x: Array, y: Array, dx: int = 0, dy: int = 0, grid: bool = True) -> Array:
    x, y = (double(x), double(y)) if grid else np.broadcast_arrays(double(x), double(y))
    z = _evaluate(_tck(self), x.ravel(), y.ravel(), dx, dy, grid)
    return z if grid else z.reshape(x.shape)


@stands_in(BivariateSpline.integral, state=_tck)
def _integral(self: Any, xa: Array, xb: Array, ya: Array, yb: Array) -> Array:
    tx, ty, c, kx, ky = _parts(_tck(self))
    across = basis.integrals(tx, kx, double(xa), double(xb))
    return across @ c @ basis.integrals(ty, ky, double(ya), double(yb))


def _differentiated(t: Array, c: Array, k: int, nu: int) -> tuple[Array, Array]:
    """The knots and coefficients of derivative `nu` along the last axis."""
    for degree in range(k, k - nu, -1):
        t = t[1:-1]
        widths = t[degree:] - t[:-degree]
        c = np.diff(c) * (degree / np.where(widths > 0, widths, degree))
    return t, c


@stands_in(BivariateSpline.partial_derivative, state=_tck)
def _partial_derivative(self: Any, dx: int, dy: int) -> object:
    if dx == dy == 0:
        return self
    tx, ty, c, kx, ky = _parts(_tck(self))
    blank = BivariateSpline._from_tck((decided(tx), decided(ty), np.zeros(c.size), kx, ky))
    derived = blank.partial_derivative(dx, dy)
    tx, c = _differentiated(tx, c.T, kx, dx)
    ty, c = _differentiated(ty, c.T, ky, dy)
    derived.tck = tx, ty, c.ravel()
    leftovers.note(derived)
    return derived


@stands_in(RectBivariateSpline.__init__)
def _on_a_grid(
    self: Any,
    x: Array,
    y: Array,
    z: Array,
    bbox: Sequence[Any] = (None,) * 4,
    kx: int = 3,
    ky: int = 3,
    s: float | None = 0,
    *limits: int,
    **named_limits: int,
) -> None:
    if s is None or s != 0:
        raise no_smoothing("RectBivariateSpline")
    x, y, c = double(x).ravel(), double(y).ravel(), double(z)
    blanks = plain_options((x, y, np.zeros(c.shape), bbox, kx, ky, 0, *limits))
    RectBivariateSpline.__init__(self, *blanks, **named_limits)
    knots = []
    for sites, k, ends in [(x, kx, bbox[:2]), (y, ky, bbox[2:])]:
        start, end = (sites[i] if ends[i] is None else double(ends[i]) for i in (0, -1))
        knots.append(basis.interpolation_knots(sites, k, start, end))
        c = basis.interpolating(knots[-1], k, sites, c).T
    self.tck = (*knots, c.ravel())
    leftovers.note(self)
