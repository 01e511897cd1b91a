"""Fused rules, reused temporaries and divided products, on three threads and against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd._compiled import CORE
from autograd.kernels.cpu import runtime
from tests.memory import peak_bytes

RNG = np.random.default_rng(0)
SHAPE = (7, 61, 401)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [SHAPE, (401,), (61, 1), (7, 1, 401), (7, 1, 1), ()])
def test_a_rule_and_its_broadcast_run_as_one_program(shape, dtype, python_steps):
    x, w = (RNG.uniform(0.5, 1, each).astype(dtype) for each in (SHAPE, shape))
    to_x, to_w = ag.grad(lambda x, w: np.sum(np.tanh(x * w) + x / w), (0, 1))(x, w)
    assert not python_steps and to_x.dtype == to_w.dtype == dtype
    x, w = x.astype(float), w.astype(float)
    slope, padded = 1 / np.cosh(x * w) ** 2, (1,) * (3 - len(shape)) + shape
    axes = tuple(k for k in range(3) if padded[k] == 1)
    tolerance = 100 * np.finfo(dtype).eps
    assert_allclose(to_x, slope * w + 1 / w, tolerance)
    assert_allclose(to_w, (slope * x - x / w**2).sum(axes).reshape(shape), 100 * tolerance)


def test_an_error_in_any_thread_is_numpys_warning():
    x = np.ones(SHAPE)
    x[-1, -1, -1] = -1
    with pytest.warns(RuntimeWarning, match="invalid value encountered in log"):
        ag.grad(lambda x: np.sum(np.log(x)))(x)
    with np.errstate(invalid="raise"), pytest.raises(FloatingPointError):
        ag.grad(lambda x: np.sum(np.log(x)))(x)


def test_a_temporary_is_overwritten():
    x, peaks = np.ones(2**19), []

    def fn(x):
        peaks.append(peak_bytes(lambda: ((x + 1) * 2 - 3) / 4 + 5))
        return x[0]

    ag.grad(fn)(x)
    assert peaks[0] < 1.5 * x.nbytes


def test_an_operand_that_has_a_name_or_a_view_is_not_overwritten():
    def fn(x):
        named, held = x + 1, [x + 2]
        view = (x + 3)[1:]
        results = named * 2, held[0] * 2, view * 2, np.exp(x) + 1
        return sum(map(np.sum, (named, held[0], view, *results)))

    x = RNG.normal(size=5000)
    value, gradient = ag.value_and_grad(fn)(x)
    assert_allclose(value, fn(x))
    assert_allclose(gradient, 6 + 3 * (np.arange(5000) > 0) + np.exp(x))


@pytest.mark.skipif(not getattr(runtime.blas(), "can_be_divided", 0), reason="it needs OpenBLAS")
@given(
    st.sampled_from([((), ()), ((3,), ()), ((2, 1), (7,)), ((13,), (13,))]),
    st.tuples(*[st.sampled_from([65, 96, 131])] * 3),
    st.tuples(st.booleans(), st.booleans()),
    st.sampled_from([np.float32, np.float64]),
)
def test_divided_products(stacks, lengths, transposed, dtype):
    m, k, n = lengths
    x, y = (
        RNG.integers(-9, 9, (*stack, b, a + 2)).astype(dtype)[..., :a].mT
        if flag
        else RNG.integers(-9, 9, (*stack, a, b)).astype(dtype)
        for stack, (a, b), flag in zip(stacks, [(m, k), (k, n)], transposed, strict=True)
    )
    assert_array_equal(CORE.divided_product(x, y), x @ y, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [2, 7, 8, 20, 129, 1000, 8192])
def test_row_sums_have_numpys_bits(n, dtype):
    x = RNG.normal(size=(3, 50_000 // n, n)).astype(dtype)
    x[0, 0] = -0.0
    assert CORE.row_sums(x).tobytes() == x.sum(-1).tobytes()
    part = x[0, : 8192 // n]
    assert ag.value_and_grad(lambda x: np.sum(x))(part)[0] == part.sum()


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [0, 1, 2, (0, 2)])
def test_the_gradient_of_a_sum_of_squares(axis, keepdims):
    x = RNG.normal(size=SHAPE)
    found = ag.grad(lambda x: np.sum(np.log(np.sum(x * x, axis, keepdims=keepdims)).T))(x)
    assert_allclose(found, 2 * x / np.sum(x * x, axis, keepdims=True))
