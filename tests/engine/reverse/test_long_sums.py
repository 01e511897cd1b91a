"""The gradient of a value that is used many times is accurate in low precision too."""

import numpy as np
import pytest

import autograd as ag
from autograd import nn


def ones(b, *shape):
    return np.ones(shape, b.dtype)


SPREADS = {
    "broadcast": lambda b, n: np.zeros((n, 2), b.dtype) + b,
    "columns": lambda b, n: np.zeros((2, n), b.dtype, order="F") + b[:, None],
    "apart": lambda b, n: np.zeros((n // 100, 2, 100), b.dtype) + b[:, None],
    "tile": lambda b, n: np.tile(b, n),
    "repeat": lambda b, n: np.repeat(b, n),
    "lookup": lambda b, n: b[np.tile([0, 1], n)],
    "take": lambda b, n: np.take(b[:, None], np.tile([0, 1], n), 0),
    "masked": lambda b, n: np.where(np.ones((n, 2), bool), b, 0),
    "write": lambda b, n: np.full_like(b, b, shape=(n, 2)),
    "vector product": lambda b, n: ones(b, n, 2) @ b / 2,
    "matrix product": lambda b, n: b[None] @ ones(b, 2, n) / 2,
    "layer": lambda b, n: nn.linear(ones(b, n, 2), b[None]) / 2,
    "bias": lambda b, n: nn.linear(ones(b, n, 1), ones(b, 2, 1), b),
    "convolution": lambda b, n: np.convolve(ones(b, n + 1), b, "valid") / 2,
    "running sum": lambda b, n: np.cumsum(np.concatenate([b, np.zeros(n, b.dtype)]))[2:] / 2,
    "padding": lambda b, n: np.pad(b, n, "edge"),
}


@pytest.mark.usefixtures("native")
@pytest.mark.parametrize("spread", SPREADS.values(), ids=SPREADS)
@pytest.mark.parametrize(("dtype", "n", "rtol"), [("f2", 4000, 4e-3), ("f4", 700_000, 2e-5)])
def test_the_gradient_of_a_mean_over_many_uses(spread, dtype, n, rtol):
    gradient = ag.grad(lambda b: np.mean(spread(b, n)))
    for fn in (gradient, ag.jit(gradient)):
        found = fn(np.ones(2, dtype))
        assert found.dtype == dtype
        np.testing.assert_allclose(found, [0.5, 0.5], rtol)


@pytest.mark.parametrize(
    "use", [lambda b: b.sum(), lambda b: b[0] + b[1], lambda b: b[[0, 1]].sum()]
)
def test_the_uses_of_a_loop(use):
    def total(b):
        return np.sum(np.stack([use(b * 1) + use(b) for _ in range(1500)]))

    found = ag.grad(total)(np.zeros(2, np.float16))
    assert found.dtype == np.float16 and found.tolist() == [3000, 3000]


def test_add_at_keeps_numpys_own_rounding():
    def counted(x):
        y = np.zeros_like(x)
        np.add.at(y, np.zeros(3000, int), x[0])
        return y[0]

    x = np.ones(1, np.float16)
    value, gradient = ag.value_and_grad(counted)(x)
    assert value == counted(x) == 2048 and gradient.tolist() == [3000]
