"""Scattered data, interpolated by triangles, as in `griddata`, by RBFs, and by polynomials."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.interpolate import BarycentricInterpolator, LinearNDInterpolator

from autograd.core.operands import as_array
from autograd.core.tensor import decided
from autograd.core.types import Array, NDArray
from autograd.overloads.scipy.arrays import double, gather
from autograd.overloads.scipy.bridge import NoRuleError
from autograd.overloads.scipy.splines.grids import as_points
from autograd.overloads.scipy.stand_ins import private, stand_in_route, stands_in
from autograd.overloads.scipy.taps import Taps, along
from autograd.source import leftovers, routes
from autograd.source.lifting import Lifter, lifted

_TOLERANCE = 100 * np.finfo(float).eps  # How far outside a simplex a point may lie, by default.


@stands_in(LinearNDInterpolator)
def _triangulate(
    points: Any, values: Array, fill_value: object = np.nan, rescale: bool = False
) -> object:
    """The triangulation is a constant. So is the scale, on which nothing else depends."""
    values, is_ready = double(values), hasattr(points, "simplices")
    sites = double(points.points if is_ready else as_points(points))
    blank = np.zeros(values.shape, values.dtype)
    self = LinearNDInterpolator(points if is_ready else decided(sites), blank, rescale=rescale)
    self.points = sites if self.scale is None else (sites - self.offset) / self.scale
    self.values, self.fill_value = values.reshape(self.values.shape), fill_value
    leftovers.note(self)
    return self


def _state(self: Any) -> tuple[Array, Array, Array]:
    return self.points, self.values, self.fill_value


def _linear(self: Any, *xi: Array, simplex_tolerance: float = 1.0) -> Array:
    sites, values, fill = Lifter()(_state(self))
    given = double(as_points(xi, sites.shape[1]))
    if given.shape[-1] != sites.shape[1]:
        raise ValueError("number of dimensions in xi does not match x")
    at = given.reshape((-1, sites.shape[1]))
    at = at if self.scale is None else (at - self.offset) / self.scale
    simplex = self.tri.find_simplex(decided(at), tol=_TOLERANCE * simplex_tolerance)
    inside, vertices = (simplex >= 0)[:, None], self.tri.simplices[simplex]
    corners = gather(sites, vertices)
    offsets = np.where(inside, at - corners[:, 0], 0.0)
    edges = np.where(inside[..., None], corners[:, 1:] - corners[:, :1], np.eye(sites.shape[1]))
    shares = np.linalg.solve(edges.swapaxes(1, 2), offsets[..., None])[..., 0]
    weights = np.concatenate([1 - shares.sum(1, keepdims=True), shares], axis=1)
    y = np.where(inside, along(values, Taps(vertices, weights)), fill)
    return y.reshape(given.shape[:-1] + self.values_shape)


_LINEAR = stand_in_route(_linear, state=_state)
routes.CLASS_ROUTES[LinearNDInterpolator] = lambda f, args, kwargs: _LINEAR(f, (f, *args), kwargs)


_BASE_INIT = LinearNDInterpolator.__base__.__init__


@stands_in(_BASE_INIT)
def _for_nearest(self: Any, points: Any, values: Array, **options: object) -> None:
    """`NearestNDInterpolator` stores the values itself, and is constant in the sites."""
    if options.get("need_values", True):
        raise NoRuleError(f"scipy.interpolate.{type(self).__name__} has no derivative rule")
    _BASE_INIT(self, decided(as_points(points)), np.zeros(double(values).shape), **options)


def _off_centre(kernel: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """A kernel that is 0 at its centre, where it has no slope by the square of the distance."""
    return lambda r2: np.where(r2 == 0, 0.0, kernel(np.where(r2 == 0, 1.0, r2)))


# Each takes the square of the distance.
_KERNELS: dict[str, Callable[[Array], Array]] = {
    "linear": _off_centre(lambda r2: -np.sqrt(r2)),
    "thin_plate_spline": _off_centre(lambda r2: r2 * np.log(r2) / 2),
    "cubic": _off_centre(lambda r2: r2**1.5),
    "quintic": _off_centre(lambda r2: -(r2**2.5)),
    "multiquadric": lambda r2: -np.sqrt(r2 + 1),
    "inverse_multiquadric": lambda r2: 1 / np.sqrt(r2 + 1),
    "inverse_quadratic": lambda r2: 1 / (r2 + 1),
    "gaussian": lambda r2: np.exp(-r2),
}


@stands_in(*private("interpolate._rbfinterp_pythran:_build_evaluation_coefficients"))
def _radial_basis(
    at: Array,
    sites: Array,
    kernel: str,
    epsilon: Array,
    powers: NDArray,
    shift: Array,
    scale: Array,
) -> Array:
    """For each point, the kernels around all sites, and then the monomials."""
    r2 = (((at[:, None] - sites) * epsilon) ** 2).sum(-1)
    columns, scaled = [_KERNELS[kernel](r2)], (at - shift) / scale
    for row in powers:
        column: Array = np.ones((at.shape[0], 1))
        for axis in np.repeat(np.arange(len(row)), row):
            column = column * scaled[:, axis, None]
        columns.append(column)
    return np.concatenate(columns, axis=1)


@stands_in(
    *private(
        "interpolate._rbfinterp:_build_and_solve_system",
        "interpolate._rbfinterp_np:_build_and_solve_system",
    )
)
def _radial_fit(
    sites: Array,
    d: Array,
    smoothing: Array,
    kernel: str,
    epsilon: Array,
    powers: NDArray,
    *xp: object,
) -> tuple[Array, Array, Array]:
    """The shift and scale of the monomials, and the coefficients of the basis."""
    n, count, low, high = sites.shape[0], len(powers), sites.min(0), sites.max(0)
    shift, scale = (high + low) / 2, np.where(high == low, 1.0, (high - low) / 2)
    top = _radial_basis(sites, sites, kernel, epsilon, powers, shift, scale)
    top = top + np.eye(n, n + count) * smoothing[:, None]
    matrix = np.concatenate([top, np.pad(top[:, n:].T, ((0, 0), (0, count)))])
    return shift, scale, np.linalg.solve(matrix, np.pad(d, ((0, count), (0, 0))))


@stands_in(BarycentricInterpolator._evaluate, state=lambda self: self.xi)
def _barycentric(self: Any, x: Array) -> Array:
    """SciPy gives a constant on a node. Scaled by the distance to the nearest, it is smooth."""
    sites, weights, values = (as_array(lifted(each)) for each in (self.xi, self.wi, self.yi))
    gaps = x[..., None] - sites
    is_nearest = abs(gaps).argmin(-1)[..., None] == np.arange(len(sites))
    nearest = np.where(is_nearest, gaps, 0).sum(-1, keepdims=True)
    terms = weights * np.where(is_nearest, 1, nearest / np.where(is_nearest, 1, gaps))
    return (terms / terms.sum(-1, keepdims=True)) @ values
