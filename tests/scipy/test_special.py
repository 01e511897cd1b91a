import os
import subprocess
import sys
import textwrap

import mpmath as mp
import numpy as np
import pytest
import scipy.special as sp

import autograd as ag
from autograd.scipy import special
from tests import checks

RNG = np.random.default_rng(0)
INF = np.inf


def ndtr(x):
    return mp.erfc(-x / mp.sqrt(2)) / 2


def log_ndtr(x):
    return mp.log(ndtr(x)) if x < 0 else mp.log1p(-ndtr(-x))


def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


TAILS = {
    "erf": (sp.erf, mp.erf, [1e-30, 6.0, -20.0]),
    "erfc": (sp.erfc, mp.erfc, [-12.0, 25.0]),
    "erfcx": (sp.erfcx, lambda x: mp.erfc(x) * mp.exp(x * x), [-20.0, 0.0, 6.9, 7.2, 1e3, 1e9]),
    "ndtr": (sp.ndtr, ndtr, [-35.0, 12.0]),
    "log_ndtr": (sp.log_ndtr, log_ndtr, [-1e9, -1e4, -40.0, -10.1, -9.9, 0.0, 9.0, 30.0]),
    "expit": (sp.expit, lambda x: 1 / (1 + mp.exp(-x)), [-700.0, -40.0, 0.5, 40.0, 200.0]),
    "log_expit": (sp.log_expit, lambda x: -mp.log1p(mp.exp(-x)), [-200.0, 0.0, 700.0]),
    "logit": (sp.logit, lambda x: mp.log(x / (1 - x)), [1e-20, 1 - 1e-15]),
    "gammaln": (sp.gammaln, lambda x: mp.log(abs(mp.gamma(x))), [-2.5, 1e-20, 1e15]),
    "rgamma": (sp.rgamma, mp.rgamma, [-3.0, -1.0, 0.0, 0.5, 150.0]),
    "betaln": (lambda a: sp.betaln(a, 0.5), lambda a: log_beta(a, 0.5), [1e-9, 400.0, 600.0, 1e12]),
    "betaln, small b": (lambda a: sp.betaln(a, 1e-12), lambda a: log_beta(a, 1e-12), [1.0]),
    "gammainc": (lambda x: sp.gammainc(3, x), lambda x: mp.gammainc(3, 0, x) / 2, [1e-20, 90.0]),
    "j1": (sp.j1, lambda x: mp.besselj(1, x), [1e-20, 30.0]),
    "i1e": (sp.i1e, lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), [-3.0, 20.0]),
}


@pytest.mark.parametrize("name", TAILS)
def test_two_derivatives_equal_mpmath_in_the_tails(name):
    fn, exact, points = TAILS[name]
    for x in points:
        with mp.workdps(150):
            first, second = (float(mp.diff(exact, mp.mpf(x), n, h=mp.mpf(1e-40))) for n in (1, 2))
        assert ag.grad(fn)(x) == pytest.approx(first, rel=1e-11, abs=0)
        assert ag.jvp(fn, (x,), (1.0,))[1] == pytest.approx(first, rel=1e-11, abs=0)
        if name != "j1":  # Its second derivative cancels to the size of its argument.
            assert ag.grad(ag.grad(fn))(x) == pytest.approx(second, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "fn", [sp.erf, sp.erfc, sp.ndtr, sp.log_ndtr, sp.expit, lambda x: sp.gammainc(2.5, x)]
)
def test_flat_at_infinity(fn):
    assert ag.grad(fn)(INF) == 0
    assert ag.grad(ag.grad(fn))(INF) == 0


def test_xlogy_at_zero():
    assert ag.grad(sp.xlogy, 1)(0.0, 0.0) == 0
    assert ag.grad(sp.xlog1py, 1)(0.0, -1.0) == 0
    assert ag.grad(sp.rel_entr, 1)(0.0, 0.0) == 0
    assert ag.grad(sp.xlogy, 0)(0.0, 0.0) == -INF
    assert ag.grad(ag.grad(sp.xlogy, 1), 0)(0.0, 4.0) == 0.25


@pytest.mark.parametrize(
    ("x", "shares"),
    [
        ([0.0, -INF, 0.0], [0.5, 0, 0.5]),
        ([-INF, -INF], [0.5, 0.5]),
        ([INF, 3.0], [1, 0]),
        ([1e17, 1e17], [0.5, 0.5]),
        ([0.0, -50.0], [1, np.exp(-50)]),
        ([np.nan, 1.0], [np.nan, np.nan]),
    ],
)
def test_logsumexp_at_extremes(x, shares):
    value, gradient = ag.value_and_grad(special.logsumexp)(np.array(x))
    with mp.workdps(50):  # SciPy 1.14 is no oracle: it loses terms far below the largest.
        expected = float(mp.log(sum(map(mp.exp, x))))
    np.testing.assert_allclose(value, expected, rtol=1e-14)
    np.testing.assert_allclose(gradient, shares, rtol=1e-14)


def test_a_zero_weight_removes_its_term_but_has_a_gradient():
    a, b = np.array([0.0, 1.0, INF]), np.array([2.0, 0.0, 0.0])
    value, (to_a, to_b) = ag.value_and_grad(lambda a, b: special.logsumexp(a, b=b), (0, 1))(a, b)
    assert value == pytest.approx(np.log(2))
    np.testing.assert_allclose(to_a, [1, 0, 0])
    np.testing.assert_allclose(to_b, [0.5, np.e / 2, INF])


@pytest.mark.parametrize("fn", [special.softmax, special.log_softmax])
def test_a_dominant_term_keeps_its_gradient(fn):
    gradient = ag.grad(lambda x: fn(x)[0])(np.array([50.0, 0.0, -INF]))
    np.testing.assert_allclose(gradient, [np.exp(-50), -np.exp(-50), 0], rtol=1e-12)


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, y: special.logsumexp(x),
        lambda x, y: special.logsumexp(x[0, 0], keepdims=True),
        lambda x, y: special.logsumexp([y[0], y[1]], axis=-1),
        lambda x, y: special.logsumexp(x, 1, b=y, keepdims=True),
        lambda x, y: special.logsumexp(y, 0, b=x - 2.5, return_sign=True),
        lambda x, y: special.logsumexp(x * (1 + 0.2j), axis=0),
        lambda x, y: special.softmax(x, axis=0),
        lambda x, y: special.log_softmax(x, axis=(0, 1)),
        lambda x, y: special.softplus(x),
        lambda x, y: special.multigammaln(x + 1, 3),
        lambda x, y: special.polygamma([0, 1, 2], x),
        lambda x, y: special.zeta(3.0, x),
        lambda x, y: special.digamma(x) * special.jn(2, y) * special.expm1(y),
    ],
)
def test_functions(fn):
    checks.check_function(fn, RNG.uniform(0.5, 2, (2, 3)), RNG.uniform(0.5, 2, 3))


def test_single_precision_stays():
    x = np.float32([[0.5, 1, 2]])
    for fn in (special.logsumexp, special.softmax, special.log_softmax, special.log_ndtr):
        checks.check_forward(fn, [x])


def test_a_missing_rule_raises_only_if_a_gradient_needs_it():
    with pytest.raises(NotImplementedError, match="jv's argument v"):
        ag.grad(special.jv)(2.0, 1.0)
    with pytest.raises(NotImplementedError, match="mathieu_a"):
        ag.grad(lambda x: special.mathieu_a(1, x))(1.0)
    assert ag.grad(lambda x: x * (special.mathieu_a(1, x) > 0))(1.0) == 1


def test_scipy_is_imported_only_by_its_users():
    script = """if True:
        import sys, autograd
        assert "scipy" not in sys.modules
        sys.modules["scipy"] = None
        try:
            import autograd.scipy
        except ImportError as error:
            assert "[scipy]" in str(error)
        else:
            assert False
        del sys.modules["scipy"]
        import scipy.special
        assert autograd.grad(scipy.special.i0)(1.0) == scipy.special.i1(1.0)
    """
    subprocess.run([sys.executable, "-c", script], check=True)


WITH_THE_ARRAY_API = {
    "no import of autograd.scipy": "assert ag.grad(sp.expit)(0.0) == 0.25",
    "an array beside a Tensor": """
        gradient = ag.grad(lambda y: sp.xlogy(np.array([1.0, 3.0]), y).sum())
        assert gradient(2.0) == ag.jit(gradient)(2.0) == 2
    """,
    "every ufunc with a rule": """
        from autograd.scipy import special
        ufuncs = [name for name in special.__all__ if isinstance(getattr(special, name), np.ufunc)]
        assert {"expit", "digamma", "gammainc", "ndtr"} <= set(ufuncs)
        for name in ufuncs:
            ours, theirs = getattr(special, name), getattr(sp, name)
            orders = [2] * (ours.nin - 1)
            gradient = ag.jit(ag.grad(lambda x: theirs(*orders, x)))
            at = -0.4 if name == "ndtri_exp" else 0.4
            slope = (theirs(*orders, at + 1e-6) - theirs(*orders, at - 1e-6)) / 2e-6
            assert np.isclose(gradient(np.array(at)), slope), name
    """,
    "jit, once SciPy has listed its Fourier transforms among its functions": """
        import scipy.fft
        compiled = ag.jit(lambda x: sp.poch(x, 2.0))
        assert compiled(np.array(3.0)) == compiled(np.array(3.0)) == 12
        assert compiled.cache_info().hits == 1
    """,
    "a distribution": """
        from autograd.scipy import stats
        assert np.isclose(ag.grad(stats.gamma.cdf)(1.0, 2.0), np.exp(-1))
    """,
    "other callers": "assert ag.Tensor(1.0).__array_namespace__() is ag.numpy",
}


@pytest.mark.parametrize("name", WITH_THE_ARRAY_API)
@pytest.mark.slow
def test_with_scipys_array_api_switch(name):
    """SciPy reads the switch when it is imported, so each case needs a process of its own."""
    script = "import numpy as np, scipy.special as sp, autograd as ag\n"
    script += textwrap.dedent(WITH_THE_ARRAY_API[name])
    environment = {**os.environ, "SCIPY_ARRAY_API": "1"}
    subprocess.run([sys.executable, "-W", "error", "-c", script], env=environment, check=True)
