"""The routines behind `RegularGridInterpolator`, `interpn` and `NdBSpline`."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.interpolate import NdBSpline

from autograd.core.operands import as_array
from autograd.core.types import Array, NDArray
from autograd.ops.elementwise.identities import rounded_as
from autograd.overloads.protocols import run_plain
from autograd.overloads.scipy.arrays import double, gather
from autograd.overloads.scipy.splines import basis
from autograd.overloads.scipy.stand_ins import private, stands_in
from autograd.overloads.scipy.taps import Taps, at_points
from autograd.source.calls import callee
from autograd.source.lifting import Lifter


@stands_in(*private("interpolate._rgi:_ndim_coords_from_arrays"))
def as_points(points: Any, ndim: int | None = None) -> Array:
    """An array with the coordinates along its last axis. A tuple has one array for each."""
    if isinstance(points, tuple) and len(points) > 1:
        return np.stack(np.broadcast_arrays(*map(double, points)), axis=-1)
    array = as_array(points[0] if isinstance(points, tuple) else points)
    return array.reshape((-1, ndim or 1)) if array.ndim == 1 else array


@stands_in(*private("interpolate._rgi_cython:find_indices"))
def _find_cells(grid: Sequence[Array], at: Array) -> tuple[Array, Array]:
    """For each axis and point, the index of the cell, and the position within it from 0 to 1."""
    cells, positions = [], []
    for k, x in enumerate(grid):
        if x.shape[0] == 1:
            cells.append(np.full(at.shape[1], -1))
            positions.append(np.where(np.isnan(at[k]), np.nan, 0.0))
            continue
        cells.append(basis.spans(x, 0, at[k]))
        start = gather(x, cells[-1])
        positions.append((at[k] - start) / (gather(x, cells[-1] + 1) - start))
    return np.stack(cells), np.stack(positions)


@stands_in(*private("interpolate._rgi_cython:evaluate_linear_2d"))
def _bilinear(values: Array, cells: Array, positions: Array, grid: object, out: object) -> Array:
    taps = [
        Taps((cells[k][:, None] + np.arange(2)) % n, np.stack([1 - positions[k], positions[k]], 1))
        for k, n in enumerate(values.shape)
    ]
    return at_points(values, taps)


def _arrays(spline: Any) -> tuple[Any, Array]:
    """The knots and coefficients, which in some versions of SciPy are properties."""
    return callee(getattr)(spline, "t"), callee(getattr)(spline, "c")


@stands_in(NdBSpline.__call__, state=_arrays)
def _call(
    self: Any, xi: Array, *, nu: Sequence[int] | None = None, extrapolate: bool | None = None
) -> Array:
    (knots, c), xi = Lifter()(_arrays(self)), double(xi)
    nu = [0] * len(knots) if nu is None else nu
    if xi.shape[-1] != len(knots) or np.shape(nu) != (len(knots),) or min(nu) < 0:
        raise ValueError(f"the points and nu must each have {len(knots)} entries, none negative")
    extrapolate = self.extrapolate if extrapolate is None else extrapolate
    at, taps, masks = xi.reshape((-1, len(knots))), [], []
    for axis, (t, k) in enumerate(zip(knots, map(int, self.k), strict=True)):
        x = at[:, axis]
        masks.append(np.logical_not(np.isnan(x)) if extrapolate else basis.within(t, k, x))
        taps.append(basis.basis(t, k, np.where(masks[-1], x, t[k]), int(nu[axis])))
    y = np.where(functools.reduce(np.logical_and, masks), at_points(c, taps).T, np.nan).T
    return y.reshape(xi.shape[:-1] + c.shape[len(knots) :])


_MAKE = private("interpolate._ndbspline:make_ndbspl")


@stands_in(*_MAKE)
def _through_a_grid(points: Sequence[Array], values: Array, k: Any = 3, **solver: object) -> object:
    """SciPy's solver stops at a tolerance. Its coefficients get the exact solution's derivative."""

    def coefficients(points: Sequence[NDArray], values: NDArray) -> NDArray:
        return np.array(_MAKE[0](points, values, k, **solver).c)

    points, c = tuple(map(double, points)), double(values)
    found, knots = run_plain(coefficients, (points, as_array(values)), {}, constant=True), []
    for axis, degree in enumerate(np.broadcast_to(k, len(points)).tolist()):
        x = points[axis]
        knots.append(basis.interpolation_knots(x, degree, x[0], x[-1]))
        c = np.moveaxis(basis.interpolating(knots[-1], degree, x, np.moveaxis(c, axis, 0)), 0, axis)
    return callee(NdBSpline)(tuple(knots), rounded_as(c, found), k)
