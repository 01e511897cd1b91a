"""Derivatives at the edge of a support and at the poles of gamma, against mpmath.

The oracle is a one-sided difference of the definition, with a tiny step and many digits.
"""

import itertools
import math

import mpmath as mp
import numpy as np
import pytest
import scipy.special as sp
import scipy.stats

import autograd as ag
from autograd.scipy import special, stats

INF = np.inf
pytestmark = pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning")


def reverse(fn, k):
    return ag.grad(fn, k)


def forward(fn, k):
    return lambda *at: ag.jvp(lambda v: fn(*at[:k], v, *at[k + 1 :]), (at[k],), (1.0,))[1]


def difference(exact, at, by, side):
    if not by:
        return exact(*at)
    step = side * mp.mpf(10) ** -40
    moved = [x + step if k == by[0] else x for k, x in enumerate(at)]
    return (difference(exact, moved, by[1:], side) - difference(exact, at, by[1:], side)) / step


def derivatives(fn, by):
    """The derivative by the arguments at the positions `by`, in each nesting of the two modes."""
    for modes in itertools.product([reverse, forward], repeat=len(by)):
        found = fn
        for mode, k in zip(modes, by, strict=True):
            found = mode(found, k)
        yield found


def check(fn, exact, points, positions, order=2, side=1, trust_scipy=True):
    """Each partial derivative up to `order`, at each point alone and under `vmap` and `jit`.

    The value is compared with SciPy's own, or with the exact one unless `trust_scipy` is set.
    """
    columns = list(np.array(points, float).T)
    for at in np.array(points, float):  # Plain numbers go to SciPy itself.
        value = fn(*at) if trust_scipy else float(exact(*map(mp.mpf, at)))
        np.testing.assert_allclose(fn(*map(ag.Tensor, at)), value, 1e-10)
    for n in range(1, order + 1):
        for by in itertools.product(positions, repeat=n):
            with mp.workdps(130):
                wide = [list(map(mp.mpf, point)) for point in points]
                expected = [float(difference(exact, at, by, side)) for at in wide]
            assert np.isfinite(expected).all()
            for derivative in derivatives(fn, by):
                found = [[derivative(*at) for at in zip(*columns, strict=True)]]
                if by == tuple(sorted(by)):
                    compiled = ag.jit(ag.vmap(derivative))
                    found += [compiled(*columns), compiled(*columns)]
                for each in found:
                    np.testing.assert_allclose(each, expected, 1e-9, 1e-12, False, f"by {by}")


def mixed(log):
    return lambda *at: np.logaddexp(log(*at), -1.0)


def log_mixed(exact):
    return lambda *at: mp.log(exact(*at) + mp.exp(-1))


def gamma_pdf(x, a, scale):
    if x < 0 or x == INF:
        return mp.mpf(0)
    return (x / scale) ** (a - 1) * mp.exp(-x / scale) / mp.gamma(a) / scale


def gamma_cdf(x, a, scale):
    return mp.mpf(1) if x == INF else mp.gammainc(a, 0, x / scale, regularized=True)


def beta_pdf(x, a, b, scale):
    return (x / scale) ** (a - 1) * (1 - x / scale) ** (b - 1) / mp.beta(a, b) / scale


def beta_cdf(x, a, b, scale):
    return mp.betainc(a, b, 0, x / scale, regularized=True)


def poisson_pmf(k, mu):
    return mu**k * mp.exp(-mu) / mp.factorial(k) if k >= 0 else 0


def dirichlet_pdf(x, y, a, b, c):
    volume = mp.gamma(a) * mp.gamma(b) * mp.gamma(c) / mp.gamma(a + b + c)
    return x ** (a - 1) * y ** (b - 1) * (1 - x - y) ** (c - 1) / volume


def scaled(method):
    return lambda x, *rest: method(x, *rest[:-1], scale=rest[-1])


def stacked(method):
    return lambda x, y, *alpha: method(np.stack([x, y]), np.stack(alpha))


BY_PARAMETERS = {
    "gamma": (gamma_pdf, [(0, 1.5, 2), (0, 2, 2), (0, 6, 1e-70), (-1, 2, 2), (0.4, 2, 2)]),
    "chi2": (lambda x, df, s: gamma_pdf(x, df / 2, 2 * s), [(0, 3, 2), (0, 4, 2), (0.4, 4, 2)]),
    "beta": (beta_pdf, [(0, 2, 3, 2), (0, 1.5, 1, 2), (0, 700, 700, 2), (1.9, 2, 2, 2)]),
}


@pytest.mark.parametrize("name", BY_PARAMETERS)
def test_an_observation_at_zero_by_the_shapes_and_the_scale(name):
    family, (exact, points) = getattr(stats, name), BY_PARAMETERS[name]
    positions = [1, len(points[0]) - 1]
    check(scaled(family.pdf), exact, points, positions)
    check(mixed(scaled(family.logpdf)), log_mixed(exact), points, positions)


def test_an_observation_at_the_upper_edge_by_the_shapes():
    points = [(2, 3, 2, 2), (2, 1, 1.5, 2)]
    check(scaled(stats.beta.pdf), beta_pdf, points, [1, 2])
    check(mixed(scaled(stats.beta.logpdf)), log_mixed(beta_pdf), points, [1, 2])


@pytest.mark.parametrize("name", ["norm", "t", "gamma", "chi2"])
def test_an_infinite_observation_has_no_part_in_a_mixture(name):
    family = getattr(stats, name)

    def fn(x, scale, shape):
        return family.logpdf(x, *[shape] * family.numargs, scale=scale)

    for by in [(0,), (1,), (2,), (1, 1), (1, 2)]:
        assert {d(x, 2.0, 3.0) for d in derivatives(mixed(fn), by) for x in (INF, -INF)} == {0}


def test_one_sided_derivatives_by_the_point():
    points = [(x, a, 2) for x in (0, 1e-20) for a in (1, 2, 3, 4)]
    check(scaled(stats.gamma.pdf), gamma_pdf, points, [0, 2])
    check(scaled(stats.gamma.cdf), gamma_cdf, points, [0, 2])
    check(
        scaled(stats.gamma.logsf),
        lambda *at: mp.log1p(-gamma_cdf(*at)),
        points,
        [0],
        trust_scipy=scipy.stats.gamma.logsf(1e-20, 1) != 0,  # SciPy 1.14 takes log(sf), or log(1).
    )
    for x, side in [(0, 1), (2, -1)]:
        points = [(x, a, b, 2) for a, b in [(1, 1), (2, 3), (3, 2)]]
        check(scaled(stats.beta.pdf), beta_pdf, points, [0], side=side)
        check(scaled(stats.beta.sf), lambda *at: 1 - beta_cdf(*at), points, [0], side=side)


def test_a_point_that_stays_on_a_vertical_edge():
    times = np.array([0.0, 0.4])

    def likelihood(s, rate):
        x = times * rate
        terms = s.gamma.pdf(x, 1.5) + s.chi2.sf(x, 1) + mixed(s.beta.logpdf)(x, 1.5, 2)
        return (terms + mixed(s.gamma.logcdf)(x, 0.5)).sum()

    expected = (likelihood(scipy.stats, 2 + 1e-6) - likelihood(scipy.stats, 2 - 1e-6)) / 2e-6
    for derivative in derivatives(lambda rate: likelihood(stats, rate), [0]):
        assert derivative(2.0) == pytest.approx(expected, rel=1e-7)


def test_poisson_at_a_rate_of_zero():
    points = [(k, mu) for k in (-1, 0, 1, 2, 3) for mu in (0, 1e-20)]
    check(stats.poisson.pmf, poisson_pmf, points, [1])
    check(stats.poisson.sf, lambda k, mu: gamma_cdf(mu, k + 1, 1), points[2:], [1])
    third = ag.grad(ag.grad(ag.grad(lambda mu: stats.poisson.pmf(1, mu))))
    assert third(0.0) == 3


@pytest.mark.parametrize(
    ("log", "exact", "flat_orders"),
    [
        (lambda x: stats.poisson.logpmf(1, x), lambda x: poisson_pmf(1, x), 0),
        (lambda x: stats.poisson.logpmf(2, x), lambda x: poisson_pmf(2, x), 1),
        (lambda x: stats.gamma.logpdf(x, 2), lambda x: gamma_pdf(x, 2, 1), 0),
        (lambda x: stats.gamma.logpdf(x, 4), lambda x: gamma_pdf(x, 4, 1), 2),
        (lambda x: stats.gamma.logcdf(x, 2), lambda x: gamma_cdf(x, 2, 1), 1),
        (lambda x: stats.beta.logsf(1 - x, 3, 2), lambda x: beta_cdf(x, 2, 3, 1), 1),
    ],
)
def test_a_mixture_of_logarithms_is_right_until_it_is_nan(log, exact, flat_orders):
    check(mixed(log), log_mixed(exact), [(0,)], [0], order=flat_orders)
    assert np.isnan([d(0.0) for d in derivatives(mixed(log), [0] * (flat_orders + 1))]).all()


def test_infinite_slopes_do_not_turn_into_numbers():
    assert ag.grad(stats.poisson.logpmf, 1)(2, 0.0) == INF
    assert ag.grad(stats.gamma.logpdf)(0.0, 2.5) == INF
    assert ag.grad(stats.gamma.pdf, 1)(0.0, 1.0) == -INF
    assert ag.grad(sp.xlogy)(2.0, 0.0) == ag.grad(lambda x: -sp.log_ndtr(x))(-INF) == -INF
    assert ag.grad(ag.grad(sp.gammainc, 1), 1)(1.5, 0.0) == INF
    for fn, at in [(sp.xlogy, (0.0, 0.0)), (stats.gamma.pdf, (0.0, 2.0)), (sp.poch, (-3.0, 2.0))]:
        for by in [(0, 1), (1, 0)]:
            assert not np.isfinite([d(*at) for d in derivatives(fn, by)]).any()
    for by in [(0, 2), (2, 0)]:  # The true value is finite, but cannot pass through the log.
        fn = mixed(scaled(stats.gamma.logpdf))
        assert np.isnan([d(0.0, 2.0, 1.0) for d in derivatives(fn, by)]).all()


def test_a_tail_that_underflows_has_no_part_in_a_mixture():
    for derivative in derivatives(mixed(scaled(stats.gamma.logsf)), [2]):
        assert derivative(2000.0, 2.0, 1.0) == 0
    assert np.isnan(ag.grad(stats.gamma.logsf)(2000.0, 2.0))


def test_dirichlet_on_a_face_of_the_simplex():
    points = [(0, 0.25, 2, 2, 2.5), (0, 0, 2, 3, 2.5), (0, 0.5, 900, 900, 900), (0.2, 0.3, 2, 2, 3)]
    check(stacked(stats.dirichlet.pdf), dirichlet_pdf, points, [0])
    for fn, exact in [
        (stacked(stats.dirichlet.pdf), dirichlet_pdf),
        (mixed(stacked(stats.dirichlet.logpdf)), log_mixed(dirichlet_pdf)),
    ]:
        check(fn, exact, points, [2, 4])


def test_gamma_quotients_at_a_pole_of_the_denominator():
    check(sp.poch, mp.rf, [(0, 2), (-1, 0.5), (-3, 5), (-2, -1.5), (1e-12, 3), (2, 1)], [0, 1])
    check(sp.beta, mp.beta, [(0.5, -0.5), (-1.25, -1.75), (0.5, -1.5 + 2**-40), (2, 1)], [0, 1])
    check(sp.rgamma, mp.rgamma, [(0,), (-1,), (-4,), (1e-14,)], [0])


def test_gamma_quotients_where_two_poles_cancel():
    check(sp.poch, mp.rf, [(-3, 2), (-3, 3), (0, 0), (-1, -2), (-2 + 1e-11, 1), (2, 1)], [0])
    assert ag.grad(lambda x: sp.poch(x, np.uint8([2])).sum())(-3.0) == pytest.approx(-5)
    points = [(-3, 1), (-5, 2), (-3 + 1e-11, 2)]
    check(sp.beta, mp.beta, points, [0])
    check(sp.betaln, lambda a, b: mp.log(abs(mp.beta(a, b))), points, [0])


def test_a_binomial_coefficient_is_a_polynomial_at_whole_numbers_too():
    def binomial(n, k):
        return sp.poch(n - k + 1, k) * sp.rgamma(k + 1)

    check(binomial, mp.binomial, [(n, 3) for n in (-2, 0, 1, 2, 3)], [0])


def test_incomplete_functions_at_the_ends_of_their_domains():
    points = [(x, a) for x in (0, INF) for a in (1, 2, 2.5, 3)]
    check(lambda x, a: sp.gammainc(a, x), lambda x, a: gamma_cdf(x, a, 1), points, [0])
    for x, side in [(0, 1), (1, -1)]:
        points = [(a, b, x) for a, b in [(1, 1), (2, 3), (3, 2)]]
        check(sp.betainc, lambda a, b, x: beta_cdf(x, a, b, 1), points, [2], side=side)


@pytest.mark.parametrize(
    ("log", "at"),
    [
        (lambda x: sp.xlogy(x, 0.0), 2.0),
        (lambda x: sp.xlog1py(x, -1.0), 2.0),
        (lambda x: -sp.rel_entr(x, 0.0), 2.0),
        (lambda x: -sp.kl_div(x, 0.0), 2.0),
        (lambda x: sp.log_ndtr(-INF - x), 2.0),
        (lambda x: special.logsumexp(np.full(2, -INF) + x, b=np.stack([x, 1 - x])), 0.3),
    ],
)
def test_a_term_that_stays_infinite_has_no_part_in_a_mixture(log, at):
    def fn(x):
        return np.logaddexp(log(x), x * x)

    for by, expected in [([0], 2 * at), ([0, 0], 2)]:
        for derivative in derivatives(fn, by):
            compiled = ag.jit(derivative)
            assert derivative(at) == compiled(at) == compiled(at) == expected


@pytest.mark.parametrize("fn", [lambda x: sp.stdtr(3, x), sp.i0e, sp.i1e])
def test_flat_at_both_infinities(fn):
    for by in ([0], [0, 0]):
        assert {d(x) for d in derivatives(fn, by) for x in (INF, -INF)} == {0}


@pytest.mark.usefixtures("native")
def test_generated_code_at_the_edges():
    x = np.array([0.0, 1e-20, 0.4])

    def fn(p):
        linear = stats.gamma.pdf(x, p[0], scale=p[1]) + stats.poisson.pmf([1, 1, 2], p[0] * x)
        return (np.log(linear + 0.1) + mixed(stats.beta.logpdf)(x, p[0], p[1])).sum()

    def exact(a, b):
        linear = [gamma_pdf(v, a, b) + poisson_pmf(1 + (v > 0.1), a * v) for v in map(mp.mpf, x)]
        logs = [log_mixed(beta_pdf)(mp.mpf(v), a, b, 1) for v in x]
        return sum(mp.log(v + 0.1) for v in linear) + sum(logs)

    with mp.workdps(130):
        at = [mp.mpf(2), mp.mpf(3)]
        expected = [float(difference(exact, at, [k], 1)) for k in (0, 1)]
    compiled = ag.jit(ag.grad(fn))
    for _ in range(2):
        np.testing.assert_allclose(compiled(np.array([2.0, 3.0])), expected, 1e-10)
    assert compiled.cache_info().hits == 1


def test_single_precision_at_an_edge():
    second = ag.grad(ag.grad(lambda x: sp.betainc(np.float32(2), np.float32(3), x)))(np.float32(0))
    assert second.dtype == np.float32 and math.isclose(second, 12, rel_tol=1e-5)
