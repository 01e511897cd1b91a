"""Derivatives that SciPy cannot supply, by shapes and orders, and at points where formulas fail."""

import mpmath as mp
import numpy as np
import pytest
import scipy.special as sp
import scipy.stats

import autograd as ag
from autograd.scipy import special, stats
from tests import checks


def lower_gamma(a, x):
    return x**a * mp.exp(-x) * mp.rgamma(a + 1) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)


def upper_gamma(a, x):
    return mp.gammainc(a, x, regularized=True)


def lower_beta(a, b, x):
    series = mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6)
    return x**a * (1 - x) ** b / (a * mp.beta(a, b)) * series


def student(df, x):
    return lower_beta(df / 2, mp.mpf(0.5), df / (df + x * x)) / 2


EXACT = {
    "gammainc": (sp.gammainc, lower_gamma, [(1e-4, 1e-90), (0.5, 0.1), (30.1, 2), (1e5, 99800)]),
    "gammaincc": (sp.gammaincc, upper_gamma, [(1e-4, 0.5), (2.5, 300)]),
    "betainc": (
        sp.betainc,
        lower_beta,
        [(1e-3, 2e-3, 0.3), (0.5, 1e5, 1e-5), (40, 3, 1e-3), (900, 2e3, 0.3), (2.1, 0.3, 0.7)],
    ),
    "stdtr": (sp.stdtr, student, [(0.4, -30), (5, -3), (200, -12)]),
    "kv": (sp.kv, mp.besselk, [(0.3, 1e-12), (-2.5, 0.7), (40.2, 3)]),
    "iv": (sp.iv, mp.besseli, [(0.3, 1e-6), (-2.4, 0.7), (40.2, 300)]),
    "zeta": (sp.zeta, mp.zeta, [(1.001, 0.3)]),
    "ellipk": (sp.ellipk, mp.ellipk, [(0,), (1e-9,), (1 - 1e-9,), (-1e4,)]),
    "boxcox": (sp.boxcox, lambda x, c: mp.expm1(c * mp.log(x)) / c, [(2.5, 1e-9), (1e-5, 3)]),
    "dawsn": (sp.dawsn, lambda x: mp.hyp1f1(1, 1.5, -x * x) * x, [(7.9,), (8.1,), (1e6,)]),
}


def compare_with_mpmath(fn, exact, point):
    n, point = len(point), np.array(point, float)
    gradient, hessian = (t(lambda p: fn(*p))(point) for t in (ag.grad, ag.hessian))
    steps = np.eye(n, dtype=int)

    def expected(orders):
        with mp.workdps(25):
            scale = [mp.mpf(x or 1) for x in point]
            at = [1 if x else 0 for x in point]
            found = mp.diff(lambda *u: exact(*np.multiply(u, scale)), at, orders.tolist(), h=1e-17)
            return float(
                found / mp.fprod(s**k for s, k in zip(scale, orders.tolist(), strict=True))
            )

    np.testing.assert_allclose(gradient, [expected(k) for k in steps], rtol=1e-10)
    np.testing.assert_allclose(hessian[0], [expected(steps[0] + k) for k in steps], rtol=1e-9)


@pytest.mark.parametrize("name", EXACT)
def test_two_derivatives_equal_mpmath(name):
    fn, exact, points = EXACT[name]
    for point in points:
        compare_with_mpmath(fn, exact, point)


def test_a_shape_does_not_move_an_edge():
    assert ag.grad(sp.gammainc)(2.0, np.array([0, np.inf])) == 0
    assert ag.grad(sp.gammaincinv)(2.0, np.array([0.0, 1.0])) == 0
    assert ag.grad(sp.betainc, (0, 1))(2.0, 3.0, np.array([0.0, 1.0])) == (0, 0)
    assert ag.grad(sp.stdtr)(2.0, np.array([-np.inf, 0, np.inf])) == 0
    assert ag.grad(scipy.stats.gamma.cdf, 1)(np.array([-1, 0, np.inf]), 2.0) == 0
    assert ag.grad(sp.bdtr, 2)(0, 5, 0.0) == pytest.approx(-5)
    assert np.isnan(ag.grad(sp.gammainc)(-1.0, 1.0))


def test_more_elements_than_one_block():
    a = np.linspace(0.1, 40, 600)
    found = ag.grad(sp.gammainc)(a, a[::-1])
    assert found[-1] == pytest.approx(ag.grad(sp.gammainc)(40.0, 0.1), rel=1e-13)


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda a: sp.jv(a, 1.0), "jv's argument v"),
        (lambda a: sp.hyp1f1(a, 2.0, 1.0), "hyp1f1's argument a"),
        (lambda a: sp.eval_legendre(a, 0.5), "eval_legendre's argument n"),
        (lambda a: sp.nctdtr(a, 1.0, 0.5), "nctdtr's argument df"),
        (lambda a: sp.kv(a, 1j).real, "kv needs real arguments"),
        (lambda a: sp.elliprj(a, 1, 2, -1), "elliptic integral needs arguments >= 0"),
    ],
)
def test_a_missing_derivative_is_loud(fn, message):
    with pytest.raises((NotImplementedError, TypeError), match=message):
        ag.grad(fn)(1.5)


def test_a_ufunc_with_several_results_fills_its_outputs():
    def fn(x):
        si, ci = np.empty(2), np.empty(2)
        sp.sici(x, out=(si, ci))
        return si * ci

    ag.testing.check_grads(fn, (np.array([0.5, 2.0]),), order=1)


def test_functions_of_autograd_scipy_need_no_source():
    fn = eval("lambda p: stats.norm.ppf(p) + special.jvp(1, p)")
    ag.testing.check_grads(fn, (0.4,), order=1)
    assert special.spherical_jn(1, ag.Tensor(0.5)) == sp.spherical_jn(1, 0.5)
    assert stats.lognorm is scipy.stats.lognorm


def test_a_followed_distribution_under_vmap():
    def fn(x, s):
        return scipy.stats.lognorm(s, scale=2 * s).logpdf(x) * scipy.stats.geom.pmf(2, s)

    x, s = np.array([0.5, 0.4, 2.0]), np.array([0.3, 0.5, 0.7])
    expected = np.transpose([ag.grad(fn, (0, 1))(*pair) for pair in zip(x, s, strict=True)])
    checks.assert_same(ag.vmap(ag.grad(fn, (0, 1)))(x, s), list(expected))
    checks.assert_same(ag.grad(ag.vmap(fn), (0, 1))(x, s), list(expected))
