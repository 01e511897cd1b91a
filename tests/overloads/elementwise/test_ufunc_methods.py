"""`reduce`, `accumulate`, `reduceat`, `outer` and `at`, compared with NumPy's."""

import functools

import numpy as np
import pytest

import autograd as ag
from tests import checks
from tests.sourceless import sourceless

SMOOTH = "add multiply maximum minimum fmax fmin logaddexp logaddexp2 hypot".split()
ORDERED = "subtract divide float_power remainder copysign".split()
INTEGER = "add multiply maximum fmin subtract bitwise_or bitwise_and gcd floor_divide".split()
LOGICAL = "logical_and logical_or logical_xor".split()
MASK = np.array([[True, False, True], [False, False, True]])


def draw(*shape, dtype="float64", seed=0):
    return checks.draw(np.random.default_rng(seed), shape, dtype, 0.5, 1.5)


def at(ufunc, x, key, *values):
    """A copy of `x` after `ufunc.at`."""
    y = x.copy()
    assert ufunc.at(y, key, *values) is None
    return y


def calls(ufunc, start):
    """Yield several calls of each method, as functions of an array of shape (2, 3)."""
    yield lambda x: ufunc.reduce(x)
    yield lambda x: ufunc.reduce(x[0], keepdims=True, initial=start)
    yield lambda x: ufunc.reduce(x, -1, initial=x[0, 0] + x[1, 1], where=MASK)
    yield lambda x: ufunc.reduce(x[:0], initial=start)
    yield lambda x: ufunc.reduce(x, ())
    yield lambda x: ufunc.reduce(x[0, 0])
    yield lambda x: ufunc.accumulate(x, 1)
    yield lambda x: ufunc.accumulate(x.reshape(-1)[1:])
    yield lambda x: ufunc.accumulate(x[:0])
    yield lambda x: ufunc.reduceat(x.reshape(-1), [0, 3, 1, 1, 4])
    yield lambda x: ufunc.reduceat(x, np.array([1]), axis=-1)
    yield lambda x: ufunc.reduceat(x, [])
    yield lambda x: ufunc.outer(x[0], x[1:])
    yield lambda x: at(ufunc, x[0], [2, 0, -1], x[1])
    yield lambda x: at(ufunc, x, (slice(None), [1, 1]), start)
    yield lambda x: at(ufunc, x, MASK, x[0, 1])
    yield lambda x: at(ufunc, x, (1, 2), x[0, 1])
    yield lambda x: at(ufunc, x, [], start)
    if ufunc.identity is not None:
        yield lambda x: ufunc.reduce(x, None, where=MASK)
        yield lambda x: np.exp(ufunc.reduce(x[:, :0], (1, 0), keepdims=True))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", SMOOTH + ORDERED + LOGICAL)
def test_values_and_dtypes(name, dtype):
    for fn in calls(getattr(np, name), 0.9):
        checks.check_forward(fn, [draw(2, 3, dtype=dtype)])


@pytest.mark.parametrize("name", [*SMOOTH, "subtract", "divide", "float_power"])
def test_derivatives(name):
    def every(x):
        return np.concatenate([fn(x).reshape(-1) for fn in calls(getattr(np, name), 0.9)])

    checks.check_derivatives(every, [draw(2, 3)], order=1)
    if name in ("maximum", "fmin", "hypot", "divide"):
        checks.check_function(every, draw(2, 3))


@pytest.mark.parametrize("ufunc", [np.power, np.arctan2])
def test_reduce_folds_from_the_left(ufunc):
    # NumPy cannot be the reference: some of its builds skip the middle of such a reduction.
    x = draw(4)
    checks.assert_same(ufunc.reduce(ag.Tensor(x)), functools.reduce(ufunc, x))


@pytest.mark.parametrize("dtype", ["int8", "int64", "bool"])
@pytest.mark.parametrize("name", INTEGER + LOGICAL)
def test_integers_and_booleans(name, dtype):
    x = np.array([[6, 3, 2], [4, 1, 9]]).astype(dtype)
    for fn in calls(getattr(np, name), x.dtype.type(3)):
        try:
            expected = fn(x)
        except TypeError:
            with pytest.raises(TypeError):
                fn(ag.Tensor(x))
        else:
            checks.assert_same(fn(ag.Tensor(x)), expected)


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: np.add.reduce(x, dtype=np.complex128),
        lambda x: np.hypot.accumulate(x, dtype=np.float32),
        lambda x: np.add.reduce(x, 1, out=np.zeros_like(x[:, 0])),
        lambda x: np.divide.accumulate(x, out=np.zeros_like(x)),
        lambda x: np.add.reduceat(x, [0, 2], 1, out=np.zeros_like(x[:, :2])),
        lambda x: np.add.reduce((x * 80).astype(np.int8), out=np.zeros_like(x[0])),
        lambda x: np.multiply.outer(x, 2.0, dtype=np.float32),
        lambda x: np.subtract.outer([1.0, 2.0], x),
        lambda x: np.greater.outer(x, x),
        lambda x: np.add.reduceat(array=x, indices=[0, 1]),
        lambda x: np.divmod.outer(x, x[0] + 0.1),
        lambda x: at(np.sin, x, ([0, 0, 1], [2, 2, 0])),
        lambda x: at(np.less, x[0], [0, 0, 1], x[1]),
        lambda x: at(np.multiply, x[0, 0, ...], (), x[1, 1]),
        lambda x: at(np.add, (x * 9).astype(int), [0, 0], 0.75),
    ],
)
def test_keywords_and_other_kinds_of_ufunc(fn):
    checks.check_forward(fn, [draw(2, 3)])
    checks.check_adjoint(fn, [draw(2, 3)])


@pytest.mark.parametrize("ufunc", [np.add, np.multiply, np.maximum])
def test_at_writes_through_a_view(ufunc):
    def fn(x, v):
        y = x * 1
        ufunc.at(y[1, ::-1], [0, 0, 2], v)
        return y

    checks.check_function(fn, draw(2, 3), draw(3, seed=1) + 0.3)


@pytest.mark.parametrize("ufunc", [np.add, np.minimum])
def test_at_with_batched_indices(ufunc):
    x, v, keys = draw(3), draw(2, seed=1), np.array([[0, 0], [2, 1]])
    found = ag.vmap(lambda key: at(ufunc, ag.Tensor(x), key, v))(keys)
    checks.assert_same(found, np.stack([at(ufunc, x, key, v) for key in keys]))


@pytest.mark.parametrize("ufunc", [np.maximum, np.fmax])
@pytest.mark.parametrize(
    "fn",
    [
        lambda ufunc, x: ufunc.reduce(x),
        lambda ufunc, x: ufunc.accumulate(x)[-1],
        lambda ufunc, x: ufunc.reduceat(x, [0]),
        lambda ufunc, x: at(ufunc, x[:1], [0, 0, 0], x[1:]),
    ],
)
def test_ties_split_evenly_and_losers_are_discarded(ufunc, fn):
    found = ag.grad(lambda x: fn(ufunc, np.sqrt(x)))(np.array([4.0, 0.0, 4.0, 4.0]))
    np.testing.assert_allclose(found, [1 / 12, 0, 1 / 12, 1 / 12])


def test_a_plain_array_under_a_batched_mask():
    x = draw(3)
    checks.assert_same(ag.vmap(lambda mask: np.sum(x, where=mask))(MASK), MASK @ x)


def test_fmax_skips_nan():
    x = np.array([np.nan, 2.0, np.nan, 1.0])
    checks.check_forward(np.fmax.accumulate, [x])
    np.testing.assert_array_equal(ag.grad(lambda x: np.fmax.reduce(x * x))(x), [0, 4, 0, 0])


def test_log_sum_of_impossible_terms():
    found = ag.grad(np.logaddexp.reduce)(np.array([-np.inf, -np.inf, 3.0, -np.inf, 3.0]))
    np.testing.assert_allclose(found, [0, 0, 0.5, 0, 0.5])


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: np.subtract.reduce(x, None),
        lambda x: np.maximum.reduce(x[:0]),
        lambda x: np.add.reduce(x[:0], initial=None),
        lambda x: np.fmax.reduce(x, where=MASK),
        lambda x: np.add.reduce(x, 2),
        lambda x: np.add.reduce(x, where=MASK * 1),
        lambda x: np.add.reduce(x, where=MASK.T),
        lambda x: np.add.reduce(x, out=np.zeros_like(x)),
        lambda x: np.add.reduce(x, initial=x[0]),
        lambda x: np.less.reduce(x),
        lambda x: np.bitwise_or.reduce(x),
        lambda x: np.add.accumulate(x, None),
        lambda x: np.add.accumulate(x[0, 0]),
        lambda x: np.add.reduceat(x, [2]),
        lambda x: np.add.reduceat(x, [-1]),
        lambda x: np.add.reduceat(x, [[0]]),
        lambda x: np.add.reduceat(x, np.array([0.0])),
        lambda x: np.add.at(x, [2], 1.0),
        lambda x: np.multiply.at(x, [2], 1.0),
        lambda x: np.maximum.at(x, [0], np.ones(4)),
        lambda x: np.divide.at(x, [0], np.ones(4)),
        lambda x: np.add.at([1.0], [0], x[0, 0]),
        lambda x: np.add.at(x[0, 0], (), 1.0),
    ],
)
def test_refuses_what_numpy_refuses(fn):
    with pytest.raises((ValueError, TypeError, IndexError)) as error:
        fn(draw(2, 3))
    kind = next(k for k in (ValueError, TypeError, IndexError) if isinstance(error.value, k))
    with pytest.raises(kind):
        fn(ag.Tensor(draw(2, 3)))


@pytest.mark.parametrize("ufunc", [np.add, np.maximum])
def test_at_puts_a_tracked_value_in_a_plain_array_only_in_followed_code(ufunc):
    def f(x):
        plain = np.zeros(3)
        ufunc.at(plain, [0, 2], x)
        return plain @ [2.0, 3.0, 5.0]

    assert ag.grad(f)(np.ones(2)).tolist() == [2, 5]
    with pytest.raises(TypeError, match="zeros_like"):
        ag.grad(sourceless(f))(np.ones(2))
