import importlib
import pickle

import numpy as np
import pytest
import scipy.stats

import autograd as ag
from autograd.scipy import stats
from tests import checks

RNG = np.random.default_rng(0)
SHAPES = {"norm": (), "t": (3.5,), "gamma": (2.5,), "chi2": (3.0,), "beta": (1.5, 2.5)}
METHODS = ["pdf", "logpdf", "cdf", "sf", "logcdf", "logsf"]
COV = np.array([[2.0, 0.3, 0], [0.3, 1, 0.2], [0, 0.2, 1.5]])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", SHAPES)
def test_continuous(name, method):
    fn, shapes = getattr(getattr(stats, name), method), [np.array(s) for s in SHAPES[name]]
    point = [np.array([[0.5], [1.2]]), np.array([0.1, -0.2]), np.array(1.7)]
    if "pdf" in method:
        checks.check_function(lambda x, m, s, *p: fn(x, *p, m, scale=s), *point, *shapes, order=1)
    else:
        checks.check_function(lambda x, m, s: fn(x, *shapes, loc=m, scale=s), *point, order=1)


def scipy_value(name, method, *args):
    """SciPy's result. Older versions lose digits in the logarithm of a probability near 1."""
    distribution = getattr(scipy.stats, name)
    value = getattr(distribution, method)(*args)
    if method not in ("logcdf", "logsf"):
        return value
    complement = (distribution.sf if method == "logcdf" else distribution.cdf)(*args)
    return np.log1p(-complement, out=value, where=complement < 0.5)


@pytest.mark.parametrize("name", SHAPES)
def test_values_at_the_edges_equal_scipy(name):
    x = np.array([-np.inf, -30, -1, 0, 1, 2, 30, np.nan])
    for method in METHODS:
        for sign, scale in [(1, 1.0), (1, -1.0), (-1, 1.0)]:
            args = [sign * s for s in SHAPES[name]] + [0, scale]
            found = getattr(getattr(stats, name), method)(ag.Tensor(x), *args)
            expected = scipy_value(name, method, x, *args)
            np.testing.assert_allclose(found, expected, rtol=1e-12, err_msg=method)


def test_flat_places_have_zero_gradients():
    bounds = np.array([-np.inf, np.inf])
    assert ag.grad(lambda m, s: stats.norm.cdf(bounds, m, s), (0, 1))(0.5, 2.0) == (0, 0)
    assert ag.grad(lambda s: stats.norm.logsf(-np.inf, 0, s))(2.0) == 0
    density = ag.grad(lambda a, s: stats.gamma.pdf(np.array([-1.0, 0]), a, scale=s), (0, 1))
    assert density(2.5, 2.0) == (0, 0)


def test_a_bad_parameter_shows_in_the_gradient():
    assert np.isnan(ag.grad(lambda s: stats.norm.cdf(1.0, 0, s))(-1.0))


def test_many_degrees_of_freedom():
    # The log density is the normal's plus (x**4 - 2 * x**2 - 1) / (4 * df), to first order.
    assert ag.grad(stats.t.logpdf, 1)(2.0, 1e6) == pytest.approx(-7 / 4e12, rel=1e-5)
    assert ag.grad(stats.t.logpdf)(2.0, np.inf) == -2


@pytest.mark.parametrize("method", ["pmf", "logpmf", "cdf", "sf"])
def test_poisson(method):
    fn = getattr(stats.poisson, method)
    checks.check_function(lambda mu: fn([[0], [3]], mu), np.array([0.5, 2]))
    checks.check_forward(lambda mu: fn([[-1], [0], [1.5]], mu), [np.array([-1, 0, 2.0])])


@pytest.mark.parametrize("method", ["pdf", "logpdf"])
def test_dirichlet(method):
    fn, alpha = getattr(stats.dirichlet, method), np.array([1.5, 2, 0.7])
    checks.check_function(fn, np.array([0.2, 0.3]), alpha)
    checks.check_function(lambda x, a: fn(x / x.sum(0), a), RNG.uniform(1, 2, (3, 2)), alpha)
    with pytest.raises(ValueError, match="simplex"):
        fn(ag.Tensor([0.2, 0.3, 0.4]), alpha)


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, m, c: stats.multivariate_normal.logpdf(x, m, c + c.T),
        lambda x, m, c: stats.multivariate_normal.pdf(x[0], cov=c + c.T),
        lambda x, m, c: stats.multivariate_normal.logpdf(x[:1], m, c[0] + 1),
        lambda x, m, c: stats.multivariate_normal.logpdf(x[0], m[0], c[0, 0]),
        lambda x, m, c: stats.multivariate_normal.logpdf(x, m, c + c.T, allow_singular=True),
        lambda x, m, c: stats.multivariate_normal.entropy(m, c + c.T),
        lambda x, m, c: stats.multivariate_normal(m, c + c.T, seed=0).logpdf(x),
        lambda x, m, c: stats.norm(1.0, scale=2.0).logcdf(x),
    ],
)
def test_multivariate_normal_and_frozen(fn):
    checks.check_function(fn, RNG.normal(size=(2, 3)), RNG.normal(size=3), COV, order=1)


def test_a_singular_covariance():
    cov, x = np.diag([1.0, 4, 0]), np.array([[1.0, 2, 0], [1, 2, 1]])

    def fn(x):
        return stats.multivariate_normal.logpdf(x, None, cov, allow_singular=True)

    checks.check_forward(fn, [x])
    np.testing.assert_allclose(ag.grad(fn)(x[0]), [-1, -0.5, 0])


def test_a_symmetric_covariance_gets_a_symmetric_gradient():
    gradient = ag.grad(stats.multivariate_normal.logpdf, 2)(np.ones(3), np.zeros(3), COV)
    solved = np.linalg.solve(COV, np.ones(3))
    np.testing.assert_allclose(gradient, (np.outer(solved, solved) - np.linalg.inv(COV)) / 2)


def test_a_distribution_is_also_a_module_with_scipys_other_methods():
    norm = importlib.import_module("autograd.scipy.stats.norm")
    assert norm is stats.norm and norm.ppf(0.5) == 0 and norm(3, 2).std() == 2
    method, frozen = pickle.loads(pickle.dumps([norm.cdf, norm(3, 2)]))
    assert method is norm.cdf and frozen.cdf(ag.Tensor(3.0)) == 0.5
    assert ag.grad(norm.ppf)(0.5) == pytest.approx(np.sqrt(2 * np.pi))


def test_jit_compiles_distributions_and_keeps_their_checks():
    frozen = stats.gamma(2.5)
    fn = ag.jit(lambda x: stats.norm.logcdf(x) + frozen.pdf(x) + stats.dirichlet.pdf(x, [2, 2]))
    fn(np.array([0.5, 0.5])), fn(np.array([0.4, 0.6]))
    assert fn.cache_info().hits == 1
    with pytest.raises(ValueError, match="simplex"):
        fn(np.array([0.4, 0.7]))


@pytest.mark.parametrize("mode", [ag.grad, ag.jacfwd, ag.hessian])
def test_an_invalid_parameter_of_a_followed_distribution_has_no_derivative(mode):
    def both(s):
        return scipy.stats.lognorm.logpdf(x=1.5, s=np.stack([s, -s]))

    assert np.isnan(mode(lambda s: both(s).sum())(1.0))
    alone = mode(lambda s: scipy.stats.lognorm.logpdf(1.5, s))(1.0)
    assert mode(lambda s: both(s)[0])(1.0) == pytest.approx(alone)


@pytest.mark.parametrize(
    "f, at, side",
    [
        (lambda a: scipy.stats.skewnorm.logpdf(np.array([-1.0, 0.4, 3.0]), a).sum(), 0.0, 1),
        (lambda h: scipy.stats.kappa4(h, 0.2).cdf(0.3), 0.0, 1),
        (lambda nc: scipy.stats.ncx2.pdf(2.0, 3, nc), 0.0, 1),
        (lambda p: scipy.stats.binom.pmf(1, 5, p), 0.0, 1),
        (lambda p: scipy.stats.geom.pmf(1, p), 1.0, -1),
        (lambda c: scipy.stats.genextreme.mean(c), 0.0, 1),
    ],
)
@np.errstate(invalid="ignore")  # An older SciPy divides zero by zero, and discards the result.
def test_a_shape_at_which_scipy_takes_a_short_cut(f, at, side):
    steps = side * 0.01 * np.arange(7)
    series = np.polynomial.polynomial.polyfit(steps, [f(at + h) for h in steps], 6)
    value, slope = ag.value_and_grad(f)(at)
    assert value == f(at)
    assert slope == pytest.approx(series[1], rel=1e-5)
    assert ag.jvp(f, (at,), (1.0,))[1] == pytest.approx(series[1], rel=1e-5)
    assert ag.grad(ag.grad(f))(at) == pytest.approx(2 * series[2], rel=1e-3, abs=1e-5)


def test_moments_under_vmap_and_at_an_invalid_shape():
    shapes = np.array([0.3, 0.7])
    slopes = ag.vmap(ag.grad(scipy.stats.lognorm.mean))(shapes)
    np.testing.assert_allclose(slopes, shapes * np.exp(shapes**2 / 2))
    assert np.isnan(ag.grad(scipy.stats.lognorm.mean)(-0.3))
