"""Differences, interpolation, convolution and polynomials, against NumPy."""

import itertools

import numpy as np
import pytest
from numpy.polynomial import polynomial

import autograd as ag
from tests import checks
from tests.sourceless import sourceless


def knots(x):
    """Strictly increasing coordinates that depend smoothly on `x`."""
    return np.cumsum(0.4 + 0.1 * x.real**2) - 1.5


CASES = {
    "diff": lambda x: (np.diff(x, 2), np.diff(x, 1, 0, x[0, 0], x[:1]), np.diff(x.real > 0)),
    "ediff1d": lambda x: (np.ediff1d(x), np.ediff1d(x[0], x[1], 2)),
    "gradient": lambda x: (np.gradient(x), np.gradient(x, x[0, 0].real, axis=1, edge_order=2)),
    "gradient_points": lambda x: np.gradient(x, [0, 2, 4], knots(x[0]), edge_order=2),
    "gradient_short": lambda x: np.gradient(x[0, :2], knots(x[1, :2])),
    "trapezoid": lambda x: (np.trapezoid(x, x[:, 0], axis=0), np.trapezoid(x, dx=x[0, 0])),
    "trapezoid_grid": lambda x: np.trapezoid(x, x * x),
    "interp": lambda x: np.interp(x.real, knots(x[0]) + 0.01, x[1]),
    "interp_ends": lambda x: np.interp(x[2].real, knots(x[0]) / 3, x[1], x[0, 0], 3),
    "interp_scalar": lambda x: np.interp(x[0, 0].real / 4, [-1, 0, 2], [1, 5, 2]),
    "interp_period": lambda x: np.interp(x[2].real, x[0].real, x[1], period=x[1, 1].real + 4),
    "convolve": lambda x: (np.convolve(x[0], x[1, :2], "same"), np.convolve(x[0, 0], x[1])),
    "correlate": lambda x: (np.correlate(x[0, :2], x[1]), np.correlate(x[0], x[1], "full")),
    "polyval": lambda x: (np.polyval(x[0], x), np.polyval([1, 2, 3], x[0, 0])),
    "series": lambda x: np.polynomial.chebyshev.chebval(x[0, :2], [1, 2, 3]),
    "several_series": lambda x: polynomial.polyval(x[0], np.eye(3, 2)[..., None], tensor=False),
    "vander": lambda x: (np.vander(x[0]), np.vander(x[1], 2, True), np.vander(x[1], 0)),
    "polyadd": lambda x: (np.polyadd(x[0], x[1, :2]), np.polysub(2.0, x[0])),
    "polymul": lambda x: (np.polymul(x[0], [0, 1, 2]), np.polymul(x[0], x[1, 0])),
    "polydiv": lambda x: [np.polydiv(x[0, :3], x[1, :n]) for n in (1, 3, 4)],
    "polyder": lambda x: (np.polyder(x[0], 2), np.polyint(x[0], 2, x[1, :2]), np.polyint(x[0])),
    "poly": lambda x: (np.poly(x[0]), np.poly(x[:, :3])),
    "roots": lambda x: np.sort_complex(np.roots(x[0])),
    "polyfit": lambda x: np.polyfit(x[0], x[1:].T, 2),
    "polyfit_cov": lambda x: np.polyfit(x[0], x[1], 1, w=x[2].real + 3, cov=True),
    "polyfit_full": lambda x: np.polyfit(x[0], x[1], 1, full=True)[:4],
}


# Older NumPy does not dispatch these two.
TWO_VARIABLES = {
    "polyval2d": lambda x: polynomial.polyval2d(x[0], x[1], x[:2, :3]),
    "polygrid2d": lambda x: polynomial.polygrid2d(x[0], [1, 2], x[:2, :3]),
    "polygrid2d_square": lambda x: polynomial.polygrid2d([1, 2], x[0, :2], np.eye(2, 3) + 1),
}


@pytest.mark.parametrize("name", TWO_VARIABLES)
def test_series_in_two_variables(name):
    if isinstance(polynomial.polygrid2d, type(np.polyval)):
        checks.check_function(TWO_VARIABLES[name], sample())
    else:  # An older NumPy does not dispatch these, so they work only where they are followed.
        checks.check_grads(TWO_VARIABLES[name], [sample()])


@pytest.mark.parametrize("series", [polynomial.polyval, np.polynomial.legendre.legval])
def test_several_series_are_not_paired_off_with_the_points(series):
    def f(x):
        return series(x, np.arange(6.0).reshape(3, 2))

    x = np.array([0.5, 1.5])
    checks.assert_same(ag.jvp(f, (x,), (np.ones(2),)), [f(x), (f(x + 1) - f(x - 1)) / 2])
    with pytest.raises(TypeError, match="tensor=False"):
        ag.jacobian(sourceless(f))(np.ones(2))


def sample(dtype="float64"):
    return checks.draw(np.random.default_rng(5), (3, 4), dtype)


@pytest.mark.parametrize("name", CASES)
def test_function(name):
    checks.check_function(CASES[name], sample())


@pytest.mark.parametrize("name", CASES)
def test_single_precision(name):
    x = sample("float32")
    checks.assert_same(CASES[name](ag.Tensor(x)), CASES[name](x), rtol=1e-4)
    checks.check_adjoint(CASES[name], [x])


@pytest.mark.parametrize("name", CASES)
def test_complex(name):
    checks.check_forward(CASES[name], [sample("complex128")])
    checks.check_derivatives(CASES[name], [sample("complex128")], order=1)


@pytest.mark.parametrize("function", [np.convolve, np.correlate])
@pytest.mark.parametrize("mode", ["valid", "same", "full"])
def test_every_pair_of_lengths(function, mode):
    rng = np.random.default_rng(0)
    for n, m in itertools.product([1, 2, 3, 6, 70], [1, 2, 5, 6, 60]):
        a, v = rng.normal(size=(2, n)), rng.normal(size=m)
        expected = [function(row, v, mode) for row in a]
        checks.assert_same(ag.vmap(lambda row, v=v: function(row, v, mode))(a), np.stack(expected))
        checks.assert_same(function(ag.Tensor(a[0]), v, mode), expected[0])
        checks.check_adjoint(lambda a, v: function(a, v, mode), [a[0], v])


def test_a_large_matrix_has_a_characteristic_polynomial_too():
    a = np.random.default_rng(0).normal(size=(9, 9)) / 2
    checks.check_forward(np.poly, [a])
    checks.check_derivatives(np.poly, [a], order=1)


def test_conjugate_roots_give_real_coefficients():
    checks.check_function(lambda x: np.poly(x[0] + x[1] * np.array([1j, -1j])), sample()[0])


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: np.diff(x, -1),
        lambda x: np.diff(x[0, 0]),
        lambda x: np.ediff1d(x, to_end=1j),
        lambda x: np.gradient(x, 1, 2, 3),
        lambda x: np.gradient(x[:1]),
        lambda x: np.gradient(x[0], [1, 2]),
        lambda x: np.interp(x, [0, 1], [0, 1, 2]),
        lambda x: np.interp(x, [], []),
        lambda x: np.interp(x * 1j, [0, 1], [0, 1]),
        lambda x: np.interp(x, [0, 1], [0, 1], period=0),
        lambda x: np.convolve(x, x),
        lambda x: np.convolve(x[0], []),
        lambda x: np.convolve(x[0], x[1], "bogus"),
        lambda x: np.vander(x),
        lambda x: np.vander(x[0], -1),
        lambda x: np.polyder(x[0], -1),
        lambda x: np.polyint(x[0], 3, [1, 2]),
        lambda x: np.poly(x),
        lambda x: np.roots(x),
        lambda x: np.polyfit(x[0], x[1, :3], 1),
        lambda x: np.polyfit(x[0], x[1], 3, cov=True),
        lambda x: np.polyfit(x[0], x[1], 5),
    ],
)
def test_errors(fn):
    with pytest.raises((ValueError, TypeError, np.exceptions.RankWarning)) as refusal:
        fn(sample())
    with pytest.raises(refusal.type):
        fn(ag.Tensor(sample()))
