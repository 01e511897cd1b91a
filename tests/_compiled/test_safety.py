"""The core leaks nothing and does not crash, whatever threads, errors and signals do."""

import concurrent.futures
import gc
import os
import signal
import sys
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
from tests._compiled import subjects
from tests._compiled.subjects import SUBJECTS, TRANSFORMS, X
from tests.memory import peak_bytes

clear_type_cache = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache


def test_a_scalar_op_keeps_under_100_bytes():
    def chain(x, steps):
        for _ in range(steps):
            x = x * 0.999 + 0.001
        return x

    ag.grad(chain)(0.5, 2)
    assert peak_bytes(ag.grad(chain), 0.5, 50_000) < 100 * 100_000


def _failing(f):
    def fn(x):
        return f(x, 3) + x[0] * x[7]

    def hooked(x):
        y = x[0] * 2
        y.register_hook(lambda g: [][0])
        return f(x * y, 3)

    for each in (fn, hooked):
        with pytest.raises(IndexError):
            ag.grad(each)(X)


@pytest.mark.parametrize("f", SUBJECTS)
@pytest.mark.slow
def test_nothing_leaks(f):
    def everything():
        _failing(f)
        ag.vjp(lambda x: f(x, 3), X)  # Its pullback is never called.
        for name in TRANSFORMS:
            subjects.transformed(name, short)

    def short(x):
        return f(x, 3)

    def state():
        for _ in range(6):
            everything()
        clear_type_cache()  # It holds the names of attributes.
        gc.collect()
        shared = X, np.True_, np.False_, ag.Tensor
        return [sys.getallocatedblocks(), *map(sys.getrefcount, shared)]

    # A cache may grow now and then, but a leak would grow in every round.
    assert np.all(np.abs(np.diff([state() for _ in range(5)], axis=0)).min(axis=0) < 6)


def test_a_long_tape_is_freed_without_recursion():
    def chain(x):
        for _ in range(200_000):
            x = -x
        return x

    assert ag.vjp(chain, X)[0][0] == X[0]


@pytest.fixture
def switching_often():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(before)


def test_threads_with_tapes_of_their_own(switching_often):
    def large(x):
        return np.sum(np.tanh(np.linspace(0, 1, 100_000)[:, None] * x) ** 2)

    fns = [*SUBJECTS, large] * 4
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda f: ag.grad(f)(X), fns))
    assert_allclose(found, [ag.grad(f)(X) for f in fns], 1e-12)


def test_threads_that_share_a_tape(switching_often):
    fns = SUBJECTS * 3

    def together(x):
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            return sum(pool.map(lambda f: f(x, 60), fns))

    assert_allclose(ag.grad(together)(X), sum(ag.grad(f)(X, 60) for f in fns), 1e-10)


def test_threads_that_fill_a_new_buffer(switching_often):
    def fn(x):
        out, start = np.zeros((4, 20_000)), threading.Barrier(4)

        def work(k):
            start.wait()
            out[k, 0] = x[k] * 2
            out[k, 1:3] = x[:2] * out[k, 0]
            out[k, [4]] = out[k, 0]

        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
        return np.sum(out[:, :5])

    expected = 4 + 2 * X[:2].sum() + 2 * X.sum() * np.array([1, 1, 0, 0])
    assert_allclose([ag.grad(fn)(X) for _ in range(40)], [expected] * 40)


def test_an_object_that_keeps_its_own_pullback_is_freed():
    class Model:
        def __init__(self):
            op = ag.primitive(lambda x: x * bool(self))
            op.bprop(lambda x, out, g: (g * bool(self),))
            self.pull = ag.vjp(lambda x: np.sin(op(x))[0] * 2, X)[1]
            self.pull(1.0)

    model = weakref.ref(Model())
    gc.collect()
    assert model() is None


def test_threads_that_share_a_pullback(switching_often):
    for f in SUBJECTS:
        pull = ag.vjp(f, X)[1]
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            found = list(pool.map(pull, np.arange(12.0)))
        assert_allclose(found, [[k * ag.grad(f)(X)] for k in range(12)], 1e-10)


def test_a_thread_that_outlives_the_call(switching_often):
    ended, values = threading.Event(), []

    def go_on(x):
        while not ended.is_set():
            values.append(subjects.scalars(x, 3))

    def fn(x):
        threads.append(threading.Thread(target=go_on, args=(x,)))
        threads[-1].start()
        return subjects.written(x)

    threads = []
    try:
        found = [ag.grad(fn)(X) for _ in range(3)]
    finally:
        ended.set()
        for thread in threads:
            thread.join()
    assert_allclose(found, [ag.grad(subjects.written)(X)] * 3)


# A signal that arrives in a callback of the collector's or of a weak reference is only reported.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("f", SUBJECTS)
def test_signals_at_random_moments(f):
    def interrupt(*_):
        raise KeyboardInterrupt

    expected, caught = ag.grad(f)(X, 200), 0
    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        for seconds in np.geomspace(1e-5, 2e-2, 60):
            try:
                signal.setitimer(signal.ITIMER_REAL, seconds)
                ag.grad(f)(X, 200)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                caught += 1
    finally:
        signal.signal(signal.SIGALRM, before)
    assert caught
    assert_allclose(ag.grad(f)(X, 200), expected, 0)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_makes_threads_of_its_own():
    x = np.linspace(0, 1, 300_000)
    gradient = ag.grad(lambda x: np.sum(np.sin(x)))
    gradient(x)
    if not (child := os.fork()):
        os._exit(not np.allclose(gradient(x), np.cos(x)))
    assert os.waitpid(child, 0)[1] == 0


def test_a_tensor_that_was_never_initialised_raises():
    blank = object.__new__(ag.Tensor)
    for use in (lambda: blank + 1, lambda: -blank, lambda: blank[0], lambda: blank < 1):
        with pytest.raises((AttributeError, TypeError)):
            use()
