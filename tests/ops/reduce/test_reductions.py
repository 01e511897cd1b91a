"""Reductions, scans, sorts and signals where the textbook rule fails: ties, zeros, NaN, range."""

import mpmath
import numpy as np
import pytest

import autograd as ag
from autograd.ops.reduce import scans
from tests import checks

NAN, INF = np.nan, np.inf


def gradients(fn, x):
    """The gradient of the sum of `fn`: alone, and under `jvp` and `vmap`, which avoid shortcuts."""
    x = np.array(x, float)

    def summed(y):
        return np.sum(fn(y))

    with np.errstate(all="ignore"):
        yield ag.grad(summed)(x)
        yield ag.jvp(ag.grad(summed), (x,), (np.ones_like(x),))[0]
        yield ag.vmap(ag.grad(summed))(x[None])[0]


def assert_gradient(fn, x, expected, forward=True):
    for found in gradients(fn, x):
        np.testing.assert_allclose(found, expected, rtol=1e-12)
    if forward:
        with np.errstate(all="ignore"):
            found = ag.jacfwd(lambda y: np.sum(fn(y)))(np.array(x, float))
        np.testing.assert_allclose(found, expected, rtol=1e-12)


TABLE = np.array([0.0, 1.0, 2.0, 3.0])


@pytest.mark.parametrize(
    ("fn", "x", "expected"),
    [
        (lambda x: np.sort(x)[1], [2, 1, 2, 2], [1 / 3, 0, 1 / 3, 1 / 3]),
        (lambda x: np.sort(x) * TABLE, [5, 1, 5, 1], [2.5, 0.5, 2.5, 0.5]),
        (lambda x: np.partition(x, 1)[1], [2, 3, 1, 2], [0.5, 0, 0, 0.5]),
        (np.median, [1, 2, 2, 5, 7], [0, 0.5, 0.5, 0, 0]),
        (np.median, [1, 1, 2, 5], [0.25, 0.25, 0.5, 0]),
        (lambda x: np.quantile(x, 0.0), [1, 4, 1], [0.5, 0, 0.5]),
        (lambda x: np.max(x, initial=1), [1, 0, 1], [1 / 3, 0, 1 / 3]),
        (np.nanmax, [NAN, -INF], [0, 1]),
        (np.ptp, [3, 3], [0, 0]),
        (lambda x: scans.cummax(x, 0), [1, 1, 0, 2], [2, 1, 0, 1]),
        (lambda x: scans.cummin(x, 0)[-1], [1, 0, 4, 0], [0, 0.5, 0, 0.5]),
        (lambda x: scans.cumlogaddexp(x, 0)[-1], [-INF, -INF, 1e300, 1e300], [0, 0, 0.5, 0.5]),
        (lambda x: np.unique(x) * [1, 10], [4, 2, 4], [5, 1, 5]),
        (lambda x: np.intersect1d(x[:2], x[2:]), [4, 2, 4], [0.5, 0, 0.5]),
        (np.std, [2, 2, 2], [0, 0, 0]),
        (np.nanstd, [2, NAN, 2], [0, 0, 0]),
        (np.std, [1e-170, 3e-170], [-0.5, 0.5]),
        (np.std, [1e170, 3e170], [-0.5, 0.5]),
        (lambda x: np.interp(x, TABLE, [0, 2, 3, 0]), [-1, 0, 1, 2, 2.5], [0, 0, 1, 0, -3]),
        (lambda q: np.quantile([0, 1, 5], q), [0, 0.25, 0.5, 1], [2, 2, 2, 8]),
        (lambda x: np.polyval([3, -4, 7], x), 0, -4),
        (lambda x: np.vander(x, 3), [0, 1], [1, 3]),
        (lambda p: np.roots(p)[1], [1, -2, 0], [0, 0, 0.5]),
        (lambda a: np.poly(a)[2], [[0, 1], [0, 0]], [[0, 0], [-1, 0]]),
    ],
)
def test_ties_kinks_and_singular_points(fn, x, expected):
    assert_gradient(fn, x, expected)


@pytest.mark.parametrize(
    "x",
    [
        [5, 0, -3],
        [0, 2, 0],
        [1e-200, 1e-200, 1e200],
        [1e-300, 1, 1e200, 1e200],
        [1e200, 1e200, 1e-300, 1e-50],
        [0, 1e200, 1e200, 1e-300],
        [0, 0, 1e200, 1e200],
        [1e-160, 1e-160, 3],
        [0, *[0.5] * 1100, *[2] * 1100],
    ],
)
def test_product_whatever_the_range_of_the_partial_products(x):
    positions = range(min(len(x), 4))
    expected = [float(mpmath.fprod(x[:k] + x[k + 1 :])) for k in positions]
    for found in gradients(np.prod, x):
        np.testing.assert_allclose(found[:4], expected, rtol=1e-12, atol=1e-320)


@pytest.mark.parametrize(
    "x", [[1e-300, 1, 1e200, 1e200], [1e300, 1, 1e-200, 1e-200], [0, 1, 1e200, 1e200]]
)
def test_running_product_whose_later_factors_leave_the_range(x):
    expected = [float(mpmath.fprod(x[:k] + x[k + 1 :])) for k in range(4)]
    assert_gradient(lambda y: np.cumprod(y)[-1], x, expected, forward=False)


@pytest.mark.parametrize("x", [[2, 0, 3, 0.5], [0, 2, 0, 3], [0, 0, 0, 2], [1e-20, 2, 3, 4]])
@pytest.mark.parametrize("fn", [np.prod, lambda x: np.sum(np.cumprod(x) * TABLE)])
def test_products_with_zeros_to_third_order(fn, x):
    x = np.array(x, float)
    # Each is linear in every element, so a difference from 0 to 1 is an exact derivative.
    lower = fn
    for mode in (ag.jacrev, ag.jacfwd, ag.jacrev):
        ends = [[lower(np.where(TABLE == k, end, x)) for end in (1, 0)] for k in range(4)]
        lower = mode(lower)
        checks.assert_same(lower(x), np.stack([high - low for high, low in ends], -1))


def test_running_logaddexp_far_in_the_tails():
    x = [-700.0, 0.0, -40.0, 30.0]
    with mpmath.workdps(50):
        totals = [mpmath.fsum(map(mpmath.exp, x[: k + 1])) for k in range(4)]
        expected = [
            mpmath.exp(x[k]) * mpmath.fsum(1 / t for t in totals[max(k, 1) :]) for k in range(4)
        ]
    assert_gradient(lambda y: scans.cumlogaddexp(y, 0)[1:], x, np.array(expected, float))


KERNEL = np.array([0.5, -1.0, 2.0])
# The last element of the argument is discarded.
DISCARDING = {
    "cumsum": lambda y: np.cumsum(y)[:3],
    "cumprod": lambda y: np.cumprod(y)[1:4],
    "cummax": lambda y: scans.cummax(y, 0)[:-1],
    "cumlogaddexp": lambda y: scans.cumlogaddexp(y, 0)[:-1],
    "sort": lambda y: np.sort(y)[:2],
    "partition": lambda y: np.partition(y, 1)[1],
    "unique": lambda y: np.unique(y)[:2],
    "diff": lambda y: np.diff(y, 2)[:2],
    "gradient": lambda y: np.gradient(y[::-1], y[0], edge_order=2)[2:],
    "convolve": lambda y: np.convolve(y, KERNEL * y[0])[:5],
    "convolve_itself": lambda y: np.convolve(y, y)[:4],
    "correlate": lambda y: np.correlate(y, y[:3], "same")[:3],
    "interp_x": lambda y: np.interp(y, y[:2] * [-1, 4], y[2:4])[:3],
    "interp_fp": lambda y: np.interp([-1, 0.5, 4.0], np.arange(6.0), y),
    "polyval": lambda y: np.polyval(y[:3], y)[:4],
    "vander": lambda y: np.vander(y, 3)[:4],
    "bincount": lambda y: np.bincount([0, 0, 1, 1, 1, 2], y)[:2],
    "histogram": lambda y: np.histogram([0, 0, 1, 1, 1, 9], [0, 1, 2], weights=y)[0],
    "cov": lambda y: np.cov(y.reshape(3, 2))[0, 1],
    "corrcoef": lambda y: np.corrcoef(np.stack([y[:3], y[1:4], y[3:]]))[0, 1],
    "quantile": lambda y: np.quantile(y.reshape(2, 3), 0.3, 1)[0],
    "average": lambda y: np.average(y.reshape(2, 3), 1, y[:3])[0],
    "var_where": lambda y: np.var(y, where=np.arange(6) < 5),
    "prod_where": lambda y: np.prod(y, where=np.arange(6) < 5),
} | {
    name: lambda y, name=name: getattr(np, name)(y.reshape(2, 3), axis=1)[0]
    for name in "prod mean var std max ptp median cumprod trapezoid".split()
}
SKIPPING_NAN = {
    name: getattr(np, name)
    for name in "nansum nanprod nanmean nanvar nanstd nanmax nanmin nanmedian nancumprod".split()
} | {"nanquantile": lambda y: np.nanquantile(y, [0.3, 1])}
KEPT = np.array([1.3, 0.4, 2.2, 0.9, 3.1])


def derivatives(fn, last):
    x, v = np.append(KEPT, last), np.linspace(1, 2, 6)

    def loss(x):
        return np.sum(np.sin(fn(np.sqrt(x))))

    def along_v(x):
        return np.sum(ag.grad(loss)(x) * v)

    with np.errstate(all="ignore"):
        pushed = ag.jvp(loss, (x,), (v,))[1]
        return pushed, ag.jvp(ag.grad(loss), (x,), (v,)), ag.grad(loss)(x), ag.grad(along_v)(x)


@pytest.mark.parametrize("name", DISCARDING)
def test_discarded_elements_leave_the_gradient_alone(name):
    expected = derivatives(DISCARDING[name], 9.0)
    assert expected[2][:-1].any() and not expected[2][-1]
    for planted in (NAN, INF):
        checks.assert_same(derivatives(DISCARDING[name], planted), expected)


@pytest.mark.parametrize("name", SKIPPING_NAN)
def test_nan_is_discarded(name):
    fn = SKIPPING_NAN[name]
    expected = derivatives(lambda y: fn(np.where(np.arange(6) < 5, y, NAN)), 9.0)
    assert expected[2][:-1].any() and np.isfinite(expected[3]).all()
    checks.assert_same(derivatives(fn, -1.0), expected)


def test_an_element_that_a_quantile_gives_no_weight_is_discarded():
    assert_gradient(lambda x: np.quantile(-np.sqrt(x), 0.5), [9, 4, 0], [0, -0.25, 0], False)


@pytest.mark.parametrize(
    "fn",
    [
        np.prod,
        np.cumprod,
        np.std,
        np.median,
        lambda x: np.quantile(x, 0.2),
        lambda x: scans.cummax(x, 0),
        lambda x: np.convolve(x, x)[:2],
        lambda x: np.interp(x, [0, 5], [0, 1]),
        lambda x: np.polymul(x[::2] - 1, [1, 1]),  # Moving a leading zero changes the shape.
    ],
)
def test_a_true_nan_shows(fn):
    for found in gradients(fn, [1, NAN, 2]):
        assert np.isnan(found).any()
