"""Random programs, and their gradients, through native code."""

import math
import os
import re

import numpy as np
import pytest
from hypothesis import given, settings

import autograd as ag
from autograd.compiler.lower import plan_builder
from autograd.kernels import plan
from autograd.kernels.cpu import native as native_code
from autograd.kernels.cpu import tables
from tests import programs
from tests.native import in_native_code, natively

pytestmark = pytest.mark.usefixtures("native")
EXAMPLES = int(os.environ.get("NATIVE_EXAMPLES", "14"))


@pytest.fixture(scope="module", autouse=True)
def _every_access_stays_inside_its_buffer():
    """AddressSanitizer sees the arena as one block, so the bounds within it are checked here."""
    original = native_code.Native._table

    def checked(self, tasks):
        for task in tasks:
            for x in task.accesses:
                reach = [(n - 1) * step for n, step in zip(x.shape, x.strides, strict=True)]
                assert x.offset + sum(min(r, 0) for r in reach) >= 0
                assert x.offset + sum(max(r, 0) for r in reach) < x.buffer.size
        return original(self, tasks)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native_code.Native, "_table", checked)
        patch.setattr(tables, "GRAIN", 2000)  # Modest arrays are then divided among threads.
        yield


def with_gradients(case):
    fn = case.fn

    def loss(*xs):
        ys = fn(*xs)
        return sum(np.sum(np.sin(y)) / math.sqrt(y.size or 1) for y in ys), *ys

    both = ag.value_and_grad(loss, "all", has_aux=True)
    return lambda *xs: sum(both(*xs), ())


@pytest.mark.parametrize(
    "lengths", [programs.SMALL, programs.ODD, programs.LARGE], ids=["small", "odd", "large"]
)
def test_values_and_gradients(lengths):
    @settings(max_examples=EXAMPLES)
    @given(programs.programs(lengths, steps=20))
    def run(case):
        with in_native_code(calls=2):
            case.assert_agrees(ag.jit(case.fn))
        eager = with_gradients(case)
        with in_native_code(calls=1):
            case.assert_close(ag.jit(eager)(*case.arrays()), eager(*case.arrays()))

    run()


@pytest.mark.filterwarnings("ignore:jit.*eagerly")
def test_a_call_that_is_not_native_would_be_noticed(monkeypatch):
    with pytest.raises(AssertionError), in_native_code(calls=1):
        ag.jit(lambda x: x[x > 0] * 2)(np.ones(2))
    monkeypatch.setenv("AUTOGRAD_NATIVE", "0")
    with pytest.raises(AssertionError), in_native_code(calls=1):
        ag.jit(lambda x: x * 2)(np.ones(2))


def test_a_dot_product_may_be_what_fills_a_group(monkeypatch):
    monkeypatch.setattr(plan_builder, "_SOFT_LIMIT", 0)
    monkeypatch.setattr(plan_builder, "_HARD_LIMIT", 0)
    x = np.arange(4.0)
    with in_native_code(calls=1):
        assert ag.jit(lambda x: (x + 1) @ x)(x) == 20


def test_sliding_windows_are_not_copied():
    def fn(x):
        y = x * 2
        view = np.lib.stride_tricks.sliding_window_view(y[::-1], 500)
        before = view.max(1), view @ x[:500], x[:500] @ view.T
        y[::2] = 0
        return *before, view.sum(1)

    x, compiled = np.arange(3000.0) % 71, ag.jit(fn)
    for a, b in zip(compiled(x), fn(x), strict=True):
        np.testing.assert_array_equal(a, b)
    scratch = re.search(r"([\d,]+) bytes of scratch", compiled.explain(x))[1]
    assert int(scratch.replace(",", "")) < 10 * x.nbytes


def test_a_gradient_is_added_to_an_array_without_axes():
    gradient = ag.grad(lambda x: np.sin(x[()]) * x[()] * x + x[...])
    with in_native_code(calls=1):
        found = ag.jit(gradient)(np.array(2.0))
    np.testing.assert_allclose(found, 4 * np.cos(2) + 4 * np.sin(2) + 1)


@given(programs.programs())
def test_an_access_follows_numpys_views(case):
    x = np.arange(case.arrays()[0].size * 6).reshape(2, 3, *case.inputs[0][0])
    access = plan.allocate(x.dtype, x.shape)
    for key in [(1, slice(None, None, -2)), (..., None), (None, -1, ..., slice(1, None))]:
        part, view = access.select(key).transpose(range(x[key].ndim)[::-1]), x[key].T
        assert (part.reshape((view.size,)) is None) == (
            view.size > 0 and not np.shares_memory(view.reshape(-1), x)
        )
        strides = [step * x.itemsize for step in part.strides]
        found = np.ndarray(part.shape, x.dtype, x, part.offset * x.itemsize, strides)
        np.testing.assert_array_equal(found, view)


def test_tiny_products_in_any_layout():
    def fn(x, y):
        return x @ y, x[:, :2] @ y[:3, :4].T, x[0] @ y[:, :4], y.T @ x.swapaxes(1, 2)

    x, y = np.arange(24.0).reshape(2, 3, 4), np.arange(20.0).reshape(4, 5)
    for a, b in zip(natively(fn, x, y), fn(x, y), strict=True):
        np.testing.assert_array_equal(a, b)


def test_a_loop_that_is_split_gives_the_same():
    def fn(x):
        y = np.exp(np.log(x) * 2) + x
        return np.where(x > 2, np.sin(y), y), x > 2, y.sum()

    x = np.linspace(1, 3, 1001)
    for a, b in zip(natively(fn, x), fn(x), strict=True):
        np.testing.assert_allclose(a, b, 1e-14, 1e-14)
