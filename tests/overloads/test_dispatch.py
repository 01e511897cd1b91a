"""The keywords of ufuncs."""

import numpy as np
import pytest

import autograd as ag
from tests import checks
from tests.sourceless import sourceless

MASK = np.array([True, False, True])
X = np.array([[0.7, 1.3, 1.9], [2.2, 0.4, 1.1]])


def in_place(x):
    y = x * 1
    assert np.multiply(y, y[::-1], out=y) is y
    np.exp(y[0], y[1], where=MASK)
    return y


def two_outputs(x):
    whole = np.ones_like(x)
    part, same = np.modf(x, out=(None, whole))
    assert same is whole
    return part, whole, np.divmod(x, 0.9, out=(x * 2, x * 3), where=MASK)


@pytest.mark.parametrize(
    "fn",
    [
        in_place,
        two_outputs,
        lambda x: np.sin(x[0], out=np.zeros_like(x)),
        lambda x: np.divide(1.0, x[0], out=x * 2, where=MASK),
        lambda x: np.add(x, 1, out=x * 2, where=[1, 0, 1]),
        lambda x: np.add(x, 1, out=x * 2, where=False),
        lambda x: np.arctanh(x / 2, out=x * 2, where=x < 2),
        lambda x: np.power(-2.0, 3, out=x * 2, where=x > 1),
        lambda x: np.sqrt(-x, dtype=complex),
        lambda x: np.add(x, x, out=x * 1j),
        lambda x: np.multiply(x, [1, 2, 3], order="F", subok=False, casting="safe"),
        lambda x: np.hypot(x, 2, signature="dd->d"),
    ],
)
def test_derivatives(fn):
    checks.check_function(fn, X)


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: np.add(x, 1e-9, dtype=np.float32),
        lambda x: np.add(x, x, dtype=int, casting="unsafe"),
        lambda x: np.add(x, x, out=np.zeros_like(x, np.float32)),
        lambda x: np.add(x, x, out=np.full_like(x, 2**60 + 1, int), casting="unsafe", where=MASK),
        lambda x: np.add(x.astype(np.float32), 0.1, out=np.ones_like(x, np.float32), where=MASK),
        lambda x: np.add(x, True, casting="safe"),
        lambda x: np.add(x, x, casting="no"),
        lambda x: np.less(x, 1, out=np.zeros_like(x), where=MASK),
        lambda x: np.power(2, (x * 2).astype(int) - 2, out=np.ones_like(x, int), where=x > 1),
        lambda x: np.divide(x.astype(int), 3, dtype=np.float32),
        lambda x: np.absolute(x * 1j, dtype=np.float64),
        lambda x: np.ldexp(x, 2, casting="safe"),
        lambda x: np.frexp(x, out=(np.zeros_like(x), np.zeros_like(x, np.int32))),
    ],
)
def test_values_and_dtypes(fn):
    checks.check_forward(fn, [X])
    checks.check_adjoint(fn, [X])


@pytest.mark.parametrize(
    ("fn", "error"),
    [
        (lambda x: np.add(x, x, dtype=int), TypeError),
        (lambda x: np.add(x, x, out=np.zeros_like(x, int)), TypeError),
        (lambda x: np.add(x, x, out=np.zeros_like(x, np.float32), casting="safe"), TypeError),
        (lambda x: np.add(x, np.float32(1), casting="no"), TypeError),
        (lambda x: np.add(x, x, casting="never"), ValueError),
        (lambda x: np.add(x, x, order="Z"), ValueError),
        (lambda x: np.add(x, x, out=x[0]), ValueError),
        (lambda x: np.add(x, x, out=[0.0]), TypeError),
        (lambda x: np.add(1, 2, out=x[0, 0]), TypeError),
        (lambda x: np.add(x, x, out=np.broadcast_to(x, (2, 3))), ValueError),
        (lambda x: np.add(x, x, out=x, where=MASK * 1), TypeError),
        (lambda x: np.add(1, 2, out=x[0], where=np.ones((1, 3), bool)), ValueError),
        (lambda x: np.add(x, x, axis=0), TypeError),
        (lambda x: np.add(x, x, dtype=float, signature="dd->d"), TypeError),
        (lambda x: np.add(x.astype(np.uint8), 300, dtype=np.uint8), OverflowError),
        (lambda x: np.floor(x * 1j), TypeError),
        (lambda x: np.isnat(x), TypeError),
    ],
)
def test_refuses_what_numpy_refuses(fn, error):
    for x in (X.copy(), ag.Tensor(X.copy())):
        with pytest.raises(error):
            fn(x)


def test_what_where_leaves_out_neither_warns_nor_reaches_the_gradient():
    def fn(x):
        return np.log(x, out=np.zeros_like(x), where=x > 0) + np.divide(
            1, x, out=np.zeros_like(x), where=x != 0
        )

    np.testing.assert_allclose(ag.grad(fn)(np.array([-1.0, 0.0, 2.0])), [-1, 0, 0.25])
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        np.log(ag.Tensor([0.0, 1.0]), out=np.zeros(2), where=[True, False])


def test_a_ufunc_without_a_rule_keeps_what_where_leaves_out():
    ufunc = pytest.importorskip("scipy.special").bdtrin
    found, expected = (ufunc(0.5, 1.0, x / 3, out=x * 2, where=MASK) for x in (ag.Tensor(X), X))
    checks.assert_same(found, expected)


def test_a_python_float_promotes_weakly_with_keywords():
    def fn(t):
        single = np.ones(3, np.float32)
        y = np.multiply(t, single, casting="safe")
        assert y.dtype == np.float32
        assert (np.add(t, 1.0, order="C") * single).dtype == np.float64
        return y

    assert ag.grad(fn)(2.0) == 3


def test_order_sets_the_layout():
    assert np.exp(ag.Tensor(X), order="F").data.flags.f_contiguous


def test_a_tracked_result_goes_to_a_plain_array_only_in_followed_code():
    def f(x):
        return np.exp(x, out=np.zeros((2, 3)), where=MASK).sum()

    checks.assert_same(ag.grad(f)(X), np.exp(X) * MASK)
    with pytest.raises(TypeError, match="zeros_like"):
        ag.grad(sourceless(f))(X)
