"""Reductions, scans, sorting, quantiles, sets and histograms, against NumPy."""

import numpy as np
import pytest

import autograd as ag
from tests import checks

MASK = np.array([[True, False, True, True], [True, True, False, True], [False, True, True, True]])
HOLES = np.where(MASK, 0.0, np.nan)
WEIGHTS = np.array([0.5, 0.0, 2.0, 1.0])
METHODS = """inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf hazen
weibull linear median_unbiased normal_unbiased lower higher midpoint nearest""".split()


def holed(x):
    """`x` with NaN wherever `MASK` is False."""
    return x + HOLES.astype(x.dtype)


def probability(x):
    """The elements of a sample, mapped into the interval from 0.1 to 0.9."""
    return 0.5 + 0.2 * x


ALSO_COMPLEX = {
    "sum": lambda x: np.sum(x, (0, 1), keepdims=True, initial=x[0, 0], where=MASK),
    "prod": lambda x: (np.prod(x), np.prod(x, 0, initial=2, where=MASK, keepdims=True)),
    "mean": lambda x: (np.mean(x, -1), np.mean(x, 0, where=MASK), np.mean(x, ())),
    "cumsum": lambda x: (np.cumsum(x), np.cumulative_sum(x, axis=-1, include_initial=True)),
    "cumprod": lambda x: (np.cumprod(x, 0), np.cumulative_prod(x[0], include_initial=True)),
    "var": lambda x: (np.var(x, 1, ddof=1), np.var(x, where=MASK, mean=x[:1, :1], correction=2)),
    "std": lambda x: (np.std(x), np.std(x, 1, ddof=1, keepdims=True, where=MASK)),
    "average": lambda x: np.average(x, 1, x[0] ** 2 + 5, returned=True, keepdims=True),
    "average_plain": lambda x: (np.average(x, 0, returned=True), np.average(x, (1, 0), MASK.T)),
    "nansum": lambda x: (np.nansum(holed(x), 0), np.nanprod(holed(x), 1, initial=2)),
    "nancumsum": lambda x: (np.nancumsum(holed(x)), np.nancumprod(holed(x), 1)),
    "nanmean": lambda x: np.nanmean(holed(x), 1, where=MASK[0]),
    "nanvar": lambda x: (np.nanvar(holed(x), 0), np.nanstd(holed(x), 1, ddof=1)),
    "sort": lambda x: (np.sort(x, 0), np.sort(x, None, stable=True), np.sort_complex(x)),
    "median": lambda x: (np.median(x, 0), np.median(x, keepdims=True)),
    "cov": lambda x: (np.cov(x[0]), np.cov(x[:, :2], x[:, 2], rowvar=False, bias=True)),
    "cov_weights": lambda x: np.cov(x, fweights=[1, 2, 3, 1], aweights=x[0].real ** 2 + 1),
    "corrcoef": lambda x: np.corrcoef(x[:2], x[2]),
}
REAL = {
    "max": lambda x: (np.max(x, 1, initial=0.1, where=MASK), np.min(x[:0], 0, None, True, x[0, 0])),
    "ptp": lambda x: np.ptp(x, 0, keepdims=True),
    "nanmax": lambda x: (np.nanmax(holed(x), 0), np.nanmin(holed(x), initial=1, where=MASK[0])),
    "argmax": lambda x: (np.argmax(x, keepdims=True), np.argmin(x, 0), np.nanargmax(holed(x), 1)),
    "argsort": lambda x: (np.argsort(x, 0), np.argpartition(x, 1), np.lexsort((x, x > 0), 0)),
    "partition": lambda x: (np.partition(x, [0, -1]), np.partition(x, 4, None)),
    "search": lambda x: (np.searchsorted(x[0], x, "right", np.argsort(x[0])), np.isin(x, x[1])),
    "digitize": lambda x: (np.digitize(x, [1, 0, -1]), np.count_nonzero(x > 0, 1, keepdims=True)),
    "nanmedian": lambda x: (np.nanmedian(holed(x), 0), np.nanmedian(holed(x))),
    "quantile": lambda x: (np.quantile(x, 0.3), np.percentile(x, [[0, 40, 100]], 1, keepdims=True)),
    "by_q": lambda x: np.quantile(x[1:], probability(x[0]), method="hazen"),
    "nanquantile": lambda x: np.nanquantile(holed(x)[1:], probability(x[0, :2]), 1),
    "weighted": lambda x: np.quantile(x, [0.1, 0.4, 1], 1, method="inverted_cdf", weights=WEIGHTS),
    "nan_weighted": lambda x: np.nanpercentile(holed(x), 60, method="inverted_cdf", weights=x**2),
    "bincount": lambda x: np.bincount([0, 2, 2, 1], x[0], minlength=4),
    "histogram": lambda x: np.histogram(x, 3, density=True, weights=x + 3),
    "histogram_bins": lambda x: np.histogram(x[1:], np.sort(x[0]), weights=x[:2]),
    "edges": lambda x: np.histogram_bin_edges(x, 2, (x[0, 0] - 5, 4.0)),
    "histogram2d": lambda x: np.histogram2d(x[0], x[1], [2, [-3, 0, 3]], None, True, x[2] + 3),
    "histogramdd": lambda x: np.histogramdd(x.T, 2, weights=x[0]),
}
VALUES_DECIDE_THE_SHAPE = {
    "nonzero": lambda x: (np.nonzero(x > 0), np.flatnonzero(x > 0), np.argwhere(x > 0)),
    "unique": lambda x: np.unique(x[[0, 1, 0]], True, True, True),
    "unique_axis": lambda x: np.unique(x[:, [0, 1, 0]], axis=1, return_counts=True),
    "unique_named": lambda x: (np.unique_all(x), np.unique_counts(x), np.unique_inverse(x)),
    "union": lambda x: (np.union1d(x[:2], x[1:]), np.intersect1d(x[:2], x[1:], False, True)),
    "difference": lambda x: (np.setdiff1d(x, x[1], True), np.setxor1d(x[:2], x[1:])),
    "automatic_bins": lambda x: np.histogram(x, "sturges"),
}


def sample(dtype="float64"):
    return checks.draw(np.random.default_rng(3), (3, 4), dtype)


CASES = ALSO_COMPLEX | REAL | VALUES_DECIDE_THE_SHAPE


@pytest.mark.parametrize("name", CASES)
def test_function(name):
    checks.check_function(CASES[name], sample(), batches=name not in VALUES_DECIDE_THE_SHAPE)


@pytest.mark.parametrize("name", CASES)
def test_single_precision(name):
    x = sample("float32")
    checks.assert_same(CASES[name](ag.Tensor(x)), CASES[name](x), rtol=1e-5)
    checks.check_adjoint(CASES[name], [x])


@pytest.mark.parametrize("name", ALSO_COMPLEX)
def test_complex(name):
    checks.check_forward(CASES[name], [sample("complex128")])
    checks.check_derivatives(CASES[name], [sample("complex128")], order=1)


@pytest.mark.parametrize("method", METHODS)
def test_every_quantile_method(method):
    q = np.linspace(0, 1, 41)
    for n in (1, 2, 4, 5, 10):
        x = sample().ravel()[:n]
        for function in (np.quantile, np.nanquantile):
            checks.assert_same(
                function(ag.Tensor(x), q, method=method), function(x, q, method=method)
            )
    checks.check_derivatives(
        lambda x, q: np.nanquantile(holed(x), q, 1, method=method),
        [sample(), np.array([0.11, 0.46, 0.77])],
        order=1,
    )


ONE_ARGUMENT = """sum prod mean max min ptp var std cumsum cumprod argmax argmin sort argsort median
average count_nonzero nansum nanprod nanmean nanvar nanstd nanmax nanmin nanmedian nancumsum
nanargmax unique""".split()


def outcome(fn, x):
    """The result, or the kind of error or warning."""
    try:
        return fn(x)
    except Exception as error:
        kinds = (RuntimeWarning, np.exceptions.AxisError, ValueError, TypeError, Exception)
        return next(kind for kind in kinds if isinstance(error, kind))


def assert_as_numpy(fn, x):
    """`fn` has the same outcome for a Tensor as for the plain array `x`."""
    found, expected = outcome(fn, ag.Tensor(x)), outcome(fn, x)
    if isinstance(found, type) or isinstance(expected, type):
        assert found is expected
    else:
        checks.assert_same(found, expected)


@pytest.mark.parametrize("name", ONE_ARGUMENT)
def test_odd_arrays_and_axes(name):
    arrays = [np.array(1.5), np.zeros((0, 2)), np.full((2, 2), np.nan), holed(sample()), MASK]
    arrays += [np.int8([[100, 100], [3, -7]]), np.float16([[1, 2], [4, 0.5]])]
    for x in arrays:
        for axis in (None, 0, -1, 2) if x.ndim else (None,):
            assert_as_numpy(lambda y, axis=axis: getattr(np, name)(y, axis=axis), x)


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: np.sum(x, where=np.ones(4)),
        lambda x: np.sum(x, where=[1, 0, 0, 1]),
        lambda x: np.sum(x[0], where=MASK),
        lambda x: np.sum(x, 0, out=np.zeros_like(x)),
        lambda x: np.sum(x[:0], initial=None),
        lambda x: np.sum(x, initial=[1, 2]),
        lambda x: np.sum(x, (0, 0)),
        lambda x: np.sum(x, dtype=np.int8),
        lambda x: np.mean(x, 0, np.float32, np.zeros_like(x[0])),
        lambda x: np.max(x, where=MASK),
        lambda x: np.cumsum(x, 1, np.float32),
        lambda x: np.cumulative_sum(x),
        lambda x: np.var(x, ddof=1, correction=1),
        lambda x: np.var(x, ddof=12),
        lambda x: np.std(x, dtype=np.float32),
        lambda x: np.nanmean(x, dtype=int),
        lambda x: np.average(x, weights=WEIGHTS),
        lambda x: np.average(x, 0, WEIGHTS),
        lambda x: np.average(x, 1, WEIGHTS * 0),
        lambda x: np.sort(x, kind="bogus"),
        lambda x: np.sort(x, order="field"),
        lambda x: np.partition(x, 7),
        lambda x: np.searchsorted(x[0], 0.0, side="middle"),
        lambda x: np.quantile(x, 1.5),
        lambda x: np.quantile(x, 0.5, method="bogus"),
        lambda x: np.quantile(x, 0.5, 1, weights=WEIGHTS),
        lambda x: np.quantile(x, 0.5, 1, method="inverted_cdf", weights=-WEIGHTS),
        lambda x: np.quantile(x * 1j, 0.5),
        lambda x: np.quantile(holed(x)[:, ::3], 0.5, 1),
        lambda x: np.quantile(x.astype(int), [0, 1]),
        lambda x: np.percentile(x.astype(np.uint8), 30),
        lambda x: np.cov(x, fweights=WEIGHTS),
        lambda x: np.cov(x, aweights=[1, 2]),
        lambda x: np.cov(x[None]),
        lambda x: np.bincount([-1, 0, 1, 2], x[0]),
        lambda x: np.histogram(holed(x)),
        lambda x: np.histogram(x, [1, 0]),
        lambda x: np.argwhere(x[0, 0]),
    ],
)
def test_keywords_and_errors(fn):
    assert_as_numpy(fn, sample())


def test_the_deviation_of_one_element_is_flat_at_every_order():
    assert ag.grad(ag.grad(np.std))(3.5) == 0


def test_the_lowest_quantile_passes_over_a_weight_of_zero():
    """NumPy is no oracle here, because version 2.1.0 returns the element that has no weight."""

    def lowest(x):
        return np.quantile(x, 0, method="inverted_cdf", weights=WEIGHTS)

    value, gradient = ag.value_and_grad(lowest)(np.array([3.0, 1.0, 4.0, 2.0]))
    assert (value, gradient.tolist()) == (2, [0, 0, 0, 1])
