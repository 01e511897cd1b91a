"""Threads may work on separate parts of one Tensor, as they may on an array."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd as ag

ROWS = 60
MASKS = np.eye(ROWS, dtype=bool)[:, :, None]


@pytest.fixture(autouse=True)
def _eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def assign(y, x, i):
    y[i] = x[i] ** 2


def update(y, x, i):
    y[i] += x[i]
    y[i] *= y[i]


def through_a_view(y, x, i):
    row = y[i]
    row[:] = x[i]
    row[...] = row * row


def masked(y, x, i):
    np.copyto(y, x[i] ** 2, where=MASKS[i])


def scattered(y, x, i):
    np.add.at(y, [i, i], x[i] ** 2 / 2)


@pytest.mark.parametrize("fill", [assign, update, through_a_view, masked, scattered])
def test_no_write_is_lost(fill):
    def f(x):
        y = np.zeros_like(x)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda i: fill(y, x, i), range(ROWS)))
        return y.sum()

    x = np.random.default_rng(0).uniform(1, 2, (ROWS, 600))
    for _ in range(3):
        value, gradient = ag.value_and_grad(f)(x)
        np.testing.assert_allclose(value, np.sum(x * x))
        np.testing.assert_allclose(gradient, 2 * x)
        np.testing.assert_allclose(ag.jvp(f, (x,), (x,))[1], 2 * value)
