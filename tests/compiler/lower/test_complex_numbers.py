"""Complex values in native code, against NumPy."""

import itertools

import numpy as np
import pytest

import autograd as ag
from autograd.compiler.lower.complex_functions import FORMULAS
from tests import checks
from tests.native import awkward, in_native_code, natively, when_fuzzing

pytestmark = pytest.mark.usefixtures("native")


def grid(values):
    """Each complex number whose parts are among `values`."""
    pairs = np.array(list(itertools.product(values, repeat=2)))
    return pairs.view(np.result_type(pairs, 1j))[:, 0]


def assert_agrees(name, found, expected):
    """The parts have the same infinities, NaNs and zeros, and the others are close."""
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), name
    if expected.dtype.kind == "b":
        np.testing.assert_array_equal(found, expected, name)
        return
    about, is_settled = np.finfo(expected.dtype), ~np.isnan(expected)
    for a, b in (found.real, expected.real), (found.imag, expected.imag):
        # The C standard leaves the sign open where the other part is NaN.
        a, b = (np.where(is_settled, x, abs(x)) for x in (a, b))
        np.testing.assert_allclose(a, b, 16 * about.eps, about.tiny, err_msg=name)
        zeros = (a == 0) & (b == 0)
        np.testing.assert_array_equal(np.signbit(a[zeros]), np.signbit(b[zeros]), name)


@pytest.mark.parametrize("dtype", [when_fuzzing(np.dtype("f4")), np.dtype("f8")], ids=str)
def test_every_formula_gives_what_numpy_gives(dtype):
    near_overflow = np.log(np.finfo(dtype).max) + dtype.type(0.5)
    z = grid(np.r_[awkward(dtype), near_overflow, -near_overflow])
    # Whether NumPy's own products overflow depends on whether it fuses them with the sums.
    w = grid(np.array([0, -0.0, 0.5, -3, np.inf, -np.inf, np.nan], dtype))
    products = ("multiply", "square")

    def each(z, w):
        found = {f"power {n}": w**n for n in (3, -5)}
        for op in FORMULAS:
            first = w if op.name in products else z
            found[op.name] = op(first) if len(op.params) == 1 else op(first[:, None], w)
        return found

    with np.errstate(all="ignore"):
        expected = each(z, w)
    for name, found in natively(each, z, w).items():
        assert_agrees(name, found, expected[name])


def test_a_program_and_its_gradient():
    def loss(z, x, i):
        y = np.concatenate([np.exp(1j * x) * z[::-1], x[:1], z[i]]).astype(np.complex64)
        y[i] = 2j
        y = np.where(y.real > 0, y.conj(), 1.5).reshape(3, 3)
        return np.sum(abs((y.T @ y).sum(0) / (z[:3] + 2))) + (x[:3] @ y).imag[0]

    rng = np.random.default_rng(0)
    args = rng.normal(size=12).view(complex), rng.normal(size=6), np.array([0, -2])
    both = ag.value_and_grad(loss, (0, 1))
    value, gradients = natively(both, *args)
    checks.assert_same([value, *gradients], [loss(*args), *both(*args)[1]], rtol=1e-5)


def test_numpy_takes_and_gives_whole_complex_arrays():
    def fn(x):
        return np.fft.ifft(np.fft.fft(x)[::-1] * x[0] + 1j)[1:], x[1] * 1j

    x = np.arange(1.0, 6)
    with in_native_code(calls=1):
        checks.assert_same(ag.jit(fn)(x), fn(x))
