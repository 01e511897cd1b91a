"""The edges and errors of SciPy's interpolation, beyond the examples of the catalogue."""

import tracemalloc

import numpy as np
import pytest
from scipy import interpolate as si

import autograd as ag
from tests import checks

X, AT = np.arange(6.0), np.array([0.4, 2.3, 4.8])
Y = np.array([0.3, -1.0, 0.5, 2.0, 1.0, -0.2])
SPLINES = [si.CubicSpline, si.make_interp_spline, si.InterpolatedUnivariateSpline]


@pytest.mark.parametrize("make", SPLINES)
def test_under_vmap_and_jit(make):
    def f(y, at):
        return make(X, y)(at)

    compiled, ys, ats = ag.jit(f), np.stack([Y, Y**2]), np.stack([AT, 5 - AT])
    expected = np.stack(list(map(f, ys, ats)))
    checks.assert_same(ag.vmap(f)(ys, ats), expected)
    checks.assert_same(np.stack(list(map(compiled, ys, ats))), expected)
    assert compiled.cache_info().eager == 0


def test_a_check_that_only_some_examples_fail_is_loud_under_vmap():
    with pytest.raises(TypeError, match="cannot branch"):
        ag.vmap(lambda y: si.CubicSpline(X, y)(AT))(np.stack([Y, Y * np.nan]))


@pytest.mark.parametrize("make", SPLINES)
def test_a_spline_made_beforehand_has_its_own_slope_even_at_the_ends(make):
    spline, at = make(X, Y), np.array([0.0, 2.0, 2.5, 5.0])
    np.testing.assert_allclose(ag.grad(lambda at: spline(at).sum())(at), spline(at, 1))


@pytest.mark.parametrize("make", SPLINES)
def test_a_spline_that_outlives_the_call_is_plain(make):
    kept = []

    def f(y):
        kept.append(make(X, y))
        return kept[0](AT).sum()

    ag.grad(f)(Y)
    checks.assert_same(kept[0](AT), make(X, Y)(AT))


@pytest.mark.parametrize("make", SPLINES)
def test_long_data_needs_no_square_matrix(make):
    x = np.arange(5000.0)
    gradient = ag.grad(lambda y: make(x[: len(y)], y)(x[: len(y)]).sum())
    gradient(Y)
    tracemalloc.start()
    found, peak = gradient(np.sin(x)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found, 1)
    assert peak < 20e6  # A square matrix would take 200 MB.


@pytest.mark.parametrize("make", [si.PchipInterpolator, si.Akima1DInterpolator])
def test_flat_stretches_give_a_finite_gradient(make):
    flat = np.array([0.0, 0.0, 0.0, 1.0, 1.0, 1.0])
    assert ag.grad(lambda y: make(X, y)(AT).sum())(flat).sum() == pytest.approx(3)


def test_points_that_give_nan_can_be_discarded():
    def f(y, at):
        return np.nansum(si.CubicSpline(X, y, extrapolate=False)(at))

    to_y, to_at = ag.grad(f, (0, 1))(Y, np.array([2.0, 9.0, np.nan]))
    assert np.allclose(to_y, X == 2) and to_at[1:].tolist() == [0, 0]


def test_a_cubic_grid_keeps_the_value_of_the_iterative_solver():
    def f(z):
        return si.RegularGridInterpolator((X, X), z, "cubic")([1.3, 2.6])[0]

    z = np.outer(Y, Y[::-1])
    value, gradient = ag.value_and_grad(f)(z)
    assert value == pytest.approx(f(z), rel=1e-13) and gradient.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "name, fit",
    [
        ("UnivariateSpline", lambda y: si.UnivariateSpline(X, y)),
        ("splrep", lambda y: si.splrep(X, y, s=0.1)),
        ("splprep", lambda y: si.splprep([X, y])),
        ("RectBivariateSpline", lambda y: si.RectBivariateSpline(X, X, np.outer(y, y), s=1)),
        ("CloughTocher", lambda y: si.griddata((X, Y), y, (1.0, 0.0), "cubic")),
    ],
)
def test_a_fit_without_a_derivative_is_loud(name, fit):
    with pytest.raises((NotImplementedError, TypeError), match=name):
        ag.grad(lambda y: (fit(y), y.sum())[1])(Y)


def test_scipys_own_errors_stay():
    with pytest.raises(ValueError, match="domain"):
        ag.grad(lambda y: si.splev(9.0, si.splrep(X, y), ext=2))(Y)
    with pytest.raises(ValueError, match="increasing"):
        ag.grad(lambda y: si.InterpolatedUnivariateSpline(X[::-1], y)(1.0))(Y)


def test_a_polynomial_has_its_slope_on_a_node():
    cubic = si.BarycentricInterpolator(X, X**3)
    at = np.array([0.0, 2.0, 2.5, 5.0])
    np.testing.assert_allclose(ag.grad(lambda x: cubic(x).sum())(at), 3 * at**2, atol=1e-12)
    assert ag.grad(ag.grad(cubic))(2.0) == pytest.approx(12)
    checks.check_grads(lambda sites: si.barycentric_interpolate(sites, X**2, at), [X], 1)
