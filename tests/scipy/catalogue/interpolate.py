"""Interpolation, by the values, the points of evaluation, and the sites or knots."""

import numpy as np
from scipy import interpolate as si
from scipy.sparse.linalg import spsolve

_rng = np.random.default_rng(0)
X, Y = np.array([0.0, 0.7, 1.5, 2.1, 3.2, 4.0, 5.1]), _rng.normal(size=7)
AT, WIDE = np.array([0.3, 2.6, 4.4]), np.array([-0.4, 1.2, 3.7, 5.6])
YS, W = _rng.normal(size=(2, 7)), _rng.uniform(0.5, 1.5, 7)
U, Z = np.array([-1.0, -0.2, 0.5, 1.1, 2.0, 2.4]), _rng.normal(size=(7, 6))
V, POINTS = np.array([-0.7, 0.9, 2.3]), np.array([[0.3, -0.7], [2.6, 2.3], [4.4, 0.9]])
C, INNER = _rng.normal(size=(3, 6)), np.array([1.8, 3.0])
SITES, QUERIES = _rng.random((7, 2)), np.array([[0.5, 0.55], [0.6, 0.4], [3.0, 3.0]])


def closed(y):
    return np.append(y[:-1], y[0])


def knots(inner, k=3):
    return np.r_[[0.0] * (k + 1), inner, [5.1] * (k + 1)]


def curve(make, **options):
    return lambda x, y, at: make(x, y, **options)(at), X, Y, WIDE


def methods(p, at):
    return p(at), p(at, 1), p.derivative()(at), p.antiderivative(2)(at), p.integrate(at[0], at[2])


def fitpack_methods(s, at):
    found = s(at), s(at, 1), s.derivative()(at), s.antiderivative()(at), s.derivatives(at[1])
    return *found, s.integral(at[0], at[2]), s.get_coeffs(), s.get_knots()


def surface_methods(x, y, z, at):
    s = si.RectBivariateSpline(x, y, z, ky=2)
    found = s(at, V, dx=1), s.ev(at, V, dy=1), s.partial_derivative(1, 1)(at, V)
    return *found, s.integral(at[0], at[1], V[0], 9.0)


def grid(method, **options):
    def f(x, z, at):
        return si.RegularGridInterpolator((x, U), z, method, **options)(at)

    return f, X, Z, POINTS


def parametric(points, **options):
    tck, u = si.splprep(points, s=0, **options)
    return *si.splev(AT / 5, tck), u


def radial(kernel, **options):
    def f(sites, d, at, epsilon):
        return si.RBFInterpolator(sites, d, kernel=kernel, epsilon=epsilon, **options)(at)

    return f, SITES, Y, QUERIES[:2], 3.0


_CASES = {
    **{
        f"CubicSpline:{bc}": curve(si.CubicSpline, bc_type=bc)
        for bc in ("not-a-knot", "natural", "clamped")
    },
    "CubicSpline:periodic": (
        lambda x, y, at: methods(si.CubicSpline(x, closed(y), bc_type="periodic"), at)[:3],
        *(X, Y, WIDE),
    ),
    "CubicSpline:slopes": (
        lambda y, d: si.CubicSpline(X, y, bc_type=((1, d[0]), (2, d[1])))(AT),
        *(Y, INNER),
    ),
    "CubicSpline:three points": (lambda x, y: si.CubicSpline(x, y)(AT), X[:3], Y[:3]),
    "CubicSpline:axis": (lambda y: si.CubicSpline(X, y, axis=1)(AT[:, None], 2), YS),
    "CubicSpline:complex": (lambda y: si.CubicSpline(X, y)(AT), YS[0] + 1j * YS[1]),
    "CubicSpline:roots": (lambda x, y, c: si.CubicSpline(x, y).solve(c), X, Y, 0.05),
    "CubicHermiteSpline": (lambda x, y, at: si.CubicHermiteSpline(x, *y)(at), X, YS, WIDE),
    "PchipInterpolator": curve(si.PchipInterpolator),
    "pchip_interpolate": (lambda y, at: si.pchip_interpolate(X, y, at, der=1), Y, AT),
    "Akima1DInterpolator": (lambda x, y, at: si.Akima1DInterpolator(x, y)(at), X, Y, AT),
    "Akima1DInterpolator:makima": (lambda y: si.Akima1DInterpolator(X, y, method="makima")(AT), Y),
    "PPoly": (lambda c, x, at: methods(si.PPoly(c, x), at), C, X, WIDE),
    "PPoly:falling": (lambda c, x, at: methods(si.PPoly(c, x), at), C, X[::-1], WIDE),
    "PPoly:periodic": (lambda c, b: si.PPoly(c, X, "periodic").integrate(0.3, b), C, 12.0),
    "PPoly:from_spline": (lambda y: si.PPoly.from_spline(si.splrep(X, y))(AT), Y),
    "PPoly:jumps": (lambda c, x: si.PPoly(c, x).roots(), C, X),
    "BPoly": (lambda c, x, at: methods(si.BPoly(c, x), at), C, X, WIDE),
    "BPoly:from_derivatives": (lambda y: si.BPoly.from_derivatives(X[:3], y.T[:3])(AT), YS),
    "NdPPoly": (
        lambda c, at: si.NdPPoly(c, (X[:3], U[:3]))(at, nu=(1, 0)),
        *(_rng.normal(size=(3, 2, 2, 2)), POINTS),
    ),
    "BSpline": (lambda t, c, at: methods(si.BSpline(knots(t), c, 3), at), INNER, C[0], WIDE),
    "BSpline:periodic": (lambda t, c, at: si.BSpline(t, c, 2, "periodic")(at), X, Y[:4], WIDE),
    "BSpline:complex": (lambda c: si.BSpline(X, c, 2)(AT), Y[:4] * (1 + 2j)),
    "BSpline:basis_element": (lambda t, at: si.BSpline.basis_element(t)(at), X[:4], AT / 3),
    **{f"make_interp_spline:{k}": curve(si.make_interp_spline, k=k) for k in (0, 1, 2, 3, 5)},
    "make_interp_spline:natural": curve(si.make_interp_spline, bc_type="natural"),
    "make_interp_spline:axis": (lambda y: si.make_interp_spline(X, y, axis=1)(AT), YS),
    "make_interp_spline:periodic": (
        lambda x, y: si.make_interp_spline(x, closed(y), bc_type="periodic")(WIDE),
        *(X, Y),
    ),
    "make_lsq_spline": (
        lambda x, y, t, w: si.make_lsq_spline(np.r_[0, x, 5.1], y, knots(t, 2), 2, w)(AT),
        *(X[1:-1], YS.T.copy(), INNER, W),
    ),
    "make_smoothing_spline": (lambda y, lam: si.make_smoothing_spline(X, y, lam=lam)(AT), Y, 0.2),
    **{
        f"splev:{ext} {der}": (
            lambda x, y, at, ext=ext, der=der: si.splev(at, si.splrep(x, y), der, ext),
            *(X, Y, WIDE),
        )
        for ext, der in [(0, 0), (1, 1), (3, 0), (3, 2), (0, 3)]
    },
    "splrep:knots": (
        lambda y, w, t: si.splrep(X, y, w, k=2, t=t, full_output=True)[0][1],
        *(Y, W, INNER),
    ),
    **{
        f"splrep:periodic {k}": (lambda x, y, k=k: si.splrep(x, y, k=k, per=True)[:2], X, Y)
        for k in (1, 2, 3)
    },
    "splprep": (parametric, YS),
    "splprep:periodic": (lambda p: parametric([closed(p[0]), closed(p[1])], per=True), YS),
    "splint": (lambda x, y, at: si.splint(at[3], at[1], si.splrep(x, y, k=4)), X, Y, WIDE),
    "spalde": (lambda y, at: si.spalde(at, si.splrep(X, y)), Y, AT),
    "sproot": (lambda x, y: si.sproot(si.splrep(x, y)), X, Y),
    "splder": (lambda y: si.splev(AT, si.splder(si.splrep(X, y))), Y),
    "splantider": (lambda y: si.splev(AT, si.splantider(si.splrep(X, y))), Y),
    "UnivariateSpline": curve(si.UnivariateSpline, s=0, k=2, ext="const"),
    "UnivariateSpline:smoothing": (lambda at: si.UnivariateSpline(X, Y, s=0.5)(at), AT),
    "InterpolatedUnivariateSpline": (
        lambda x, y, at: fitpack_methods(si.InterpolatedUnivariateSpline(x, y), at),
        *(X, Y, AT),
    ),
    "LSQUnivariateSpline": (
        lambda y, t, w: si.LSQUnivariateSpline(X, y, t, w, [-1, 6], k=2).get_residual(),
        *(Y, INNER, W),
    ),
    "RectBivariateSpline": (surface_methods, X, U, Z, AT),
    "RectBivariateSpline:outside": (lambda at: si.RectBivariateSpline(X, U, Z)(at, 0.1), WIDE),
    "bisplev": (lambda c, at: si.bisplev(at, 2.0, [knots([], 2), knots([], 1), c, 2, 1]), C[0], AT),
    **{
        f"interp1d:{kind}": curve(si.interp1d, kind=kind, bounds_error=False, fill_value=(1.0, 2.0))
        for kind in "linear nearest nearest-up zero slinear quadratic cubic previous next".split()
    },
    "interp1d:extrapolate": curve(si.interp1d, fill_value="extrapolate"),
    **{f"RegularGridInterpolator:{method}": grid(method) for method in ("linear", "nearest")},
    **{
        f"RegularGridInterpolator:{method}": (
            lambda z, at, how=method: si.RegularGridInterpolator((X, U), z, how)(at),
            *(Z, POINTS[0]),
        )
        for method in ("pchip", "cubic_legacy")
    },
    **{
        f"RegularGridInterpolator:{method}": grid(method, solver=spsolve)
        for method in ("slinear", "cubic", "quintic")
    },
    "interpn": (
        lambda z, at: si.interpn((X[::-1], U, V), z, (at, 0.3, 1.0), "linear", False, 0.5),
        *(_rng.normal(size=(7, 6, 3)), WIDE),
    ),
    "interpn:splinef2d": (lambda z, at: si.interpn((X, U), z, at, "splinef2d"), Z, POINTS),
    "NdBSpline": (
        lambda c, at: si.NdBSpline((X, U), c, (2, 1))(at, nu=(1, 0)),
        *(Z[:4, :4], POINTS),
    ),
    "LinearNDInterpolator": (
        lambda p, y, at: si.LinearNDInterpolator(p, y, 0.5, rescale=True)(at[:, 0], at[:, 1]),
        *(SITES, YS.T, QUERIES),
    ),
    "griddata": (lambda y, at: si.griddata(SITES, y, at, fill_value=0.0), Y, QUERIES),
    "griddata:nearest": (lambda y: si.griddata(SITES, y, QUERIES, "nearest"), Y),
    "RBFInterpolator": radial("thin_plate_spline"),
    "RBFInterpolator:gaussian": radial("gaussian", smoothing=0.1),
    "RBFInterpolator:neighbors": (lambda d: si.RBFInterpolator(SITES, d, 5)(QUERIES), Y),
    "BarycentricInterpolator": (lambda y, at: si.BarycentricInterpolator(X, y)(at), Y, AT),
    "KroghInterpolator": (lambda x, y, at: si.KroghInterpolator(x, y)(at), X[:4], Y[:4], AT),
}
CASES = {f"interpolate.{name}": case for name, case in _CASES.items()}
