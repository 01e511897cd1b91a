import threading

import numpy as np
import pytest
from numpy._core.multiarray import get_handler_name

import autograd as ag
from autograd._compiled import CORE
from autograd.core import memory

LARGE = np.linspace(0, 1, 500_000)


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(memory, "pool", None)
    ag.grad(lambda x: np.sin(x).sum())(LARGE)
    assert memory.pool is not None


def within_a_transform(action):
    found = []
    ag.grad(lambda x: found.append(action()) or x)(1.0)
    return found[0]


def test_small_arrays_load_no_pool(monkeypatch):
    monkeypatch.setattr(memory, "pool", None)
    ag.grad(lambda x: sum(np.sin(x + k).sum() for k in range(200)))(LARGE[:100])
    assert memory.pool is None


def test_only_transforms_allocate_from_it(pool):
    assert within_a_transform(get_handler_name) == "autograd_pool"
    assert within_a_transform(lambda: (within_a_transform(int), get_handler_name()))[1] == (
        "autograd_pool"
    )
    for error in (ZeroDivisionError, KeyboardInterrupt):
        with pytest.raises(error):
            within_a_transform(lambda error=error: (_ for _ in ()).throw(error))
    assert get_handler_name() == "default_allocator"


def test_a_freed_block_is_reused_and_zeros_are_zeros(pool):
    def twice():
        address = np.full(30_000, 7.0).ctypes.data
        zeros = np.zeros(30_000)
        return address == zeros.ctypes.data, zeros

    reused, zeros = within_a_transform(twice)
    assert reused and not zeros.any()


def test_what_it_keeps_is_bounded(pool):
    within_a_transform(lambda: len([np.empty(2**20 + 2**18 * k) for k in range(12)]))
    assert CORE.POOL_LIMIT / 2 < CORE.bytes_kept() <= CORE.POOL_LIMIT


def test_an_array_outlives_the_call_and_can_be_resized(pool):
    x = within_a_transform(lambda: np.arange(40_000.0))
    for size in (90_000, 20_000, 3):
        x.resize(size, refcheck=False)
        np.testing.assert_array_equal(x[:20_000], np.arange(min(size, 20_000)))


def test_threads_get_right_gradients(pool):
    right = []

    def work(k):
        gradient = ag.grad(lambda x: np.sin(k * x).sum())
        right.extend(np.allclose(gradient(LARGE), k * np.cos(k * LARGE)) for _ in range(5))

    threads = [threading.Thread(target=work, args=(k,)) for k in range(1, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert right == [True] * 20
