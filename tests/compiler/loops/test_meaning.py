"""A compiled loop keeps Python's errors, integers and effects, and stays within its limits."""

import math
import pickle
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd as ag
from autograd.compiler.driver import policy
from autograd.kernels.cpu import toolchain
from tests.compiler.loops.programs import STAGED
from tests.compiler.loops.staged import assert_close, point, sweeps


def over(body):
    def f(x):
        total = 0.0
        for a in x:
            total += body(a, x)
        return total

    return f


def checked(a, x):
    if a > 5:
        raise OverflowError(f"{a} is too large")
    return a * a


@pytest.mark.parametrize(
    ("body", "bad", "error"),
    [
        (lambda a, x: x[int(a)] * a, 8.0, IndexError),
        (lambda a, x: x[int(a)] * a, -9.0, IndexError),
        (lambda a, x: math.sqrt(a + 4), -5.0, ValueError),
        (lambda a, x: math.log(a + 4), -4.0, ValueError),
        (lambda a, x: math.exp(a), 800.0, OverflowError),
        (lambda a, x: a * (7 // int(a + 4)), -4.0, ZeroDivisionError),
        (lambda a, x: a * int(a), math.nan, ValueError),
        (checked, 6.0, OverflowError),
    ],
)
def test_errors_are_pythons(body, bad, error):
    f, x = over(body), point()
    step = ag.jit(ag.grad(f))
    with sweeps():
        assert_close(step(x), ag.grad(f)(x))
    wrong = np.where(np.arange(8) == 5, bad, x)
    for each in (f, step, ag.jit(ag.grad(f))):
        with pytest.raises(error):
            each(wrong)
    with sweeps():
        assert_close(step(x), ag.grad(f)(x))


def test_integers_do_not_wrap():
    def f(x):
        n, total = 1, 0.0
        for a in x:
            n *= int(abs(a)) + 2
            total += a * (n % 7)
        return total

    step = ag.jit(ag.grad(f))
    for x in (point(), point() * 1e6):
        with sweeps():
            assert_close(step(x), ag.grad(f)(x))


def test_a_slice_is_clipped_at_the_end():
    f = over(lambda a, x: np.sum(x[int(abs(a)) : int(abs(a)) + 3] ** 2))
    step = ag.jit(ag.grad(f))
    for x in (point() * 6, point()):
        with sweeps():
            assert_close(step(x), ag.grad(f)(x))


def test_writes_reach_the_arguments():
    def smooth(u, v):
        for i in range(1, len(u)):
            u[i] += 0.5 * u[i - 1] * v[i]
        return u

    step = ag.jit(smooth)
    for seed in range(2):
        u, v = point(seed), point(5)
        expected = smooth(u.copy(), v)
        with sweeps():
            assert step(u, v) is u
        assert_close(u, expected)


def test_a_workspace_from_outside_ends_as_in_python():
    work = np.zeros(8)

    def f(x):
        for i in range(8):
            work[i] += x[i] ** 2
        return work @ x

    step, x = ag.jit(ag.grad(f)), point()
    with pytest.warns(UserWarning, match="runs eagerly"):
        found = [step(x) for _ in range(2)]
    assert_close(work, 2 * x**2)
    assert_close(found[1], 4 * x**2)


def test_each_iteration_draws_anew():
    rng = np.random.default_rng(1)

    def f(x):
        total = 0.0
        for a in x:
            total += a * rng.normal()
        return total

    step, expected = ag.jit(ag.grad(f)), np.random.default_rng(1)
    for _ in range(3):
        assert_close(step(point()), expected.normal(size=len(point())))


@pytest.mark.parametrize("outside", [False, True])
def test_a_slow_first_call_runs_its_loops_once(outside, monkeypatch):
    monkeypatch.setattr(policy, "_SLOW_LOOPS", 0)
    f = STAGED["swapped_buffers"]
    step = ag.grad(ag.jit(f)) if outside else ag.jit(ag.grad(f))
    with sweeps() as names:
        assert_close(step(point()), ag.grad(f)(point()))
    assert names == ["record", "reverse"]
    with sweeps():
        assert_close(step(point(1)), ag.grad(f)(point(1)))


def test_another_length_needs_no_compiler(monkeypatch):
    def f(x, steps):
        y = x[0]
        for k in range(steps):
            y = math.sin(y) + x[k % 8]
        return y

    step, x = ag.jit(ag.grad(f)), point()
    step(x, 100), step(x, 2000)
    monkeypatch.setattr(toolchain, "_compile", lambda *args: pytest.fail("it has compiled again"))
    with sweeps():
        assert_close(step(x, 3001), ag.grad(f)(x, 3001))


def diffuse(x, steps=600):
    u = np.outer(np.resize(x, 60), np.resize(x, 60))
    for _ in range(steps):
        u[1:] = np.sin(u[1:] + 0.1 * u[:-1])
    return np.sum(u**2)


@pytest.mark.parametrize("limit", [2**22, 2**19])
def test_checkpoints_keep_within_the_limit(limit, optimised):
    """The whole tape has 17 MB."""
    x, step = point(), ag.jit(ag.grad(diffuse), memory_limit=limit)
    step(x)
    peaks = []
    for _ in range(2):  # One of the interpreter's own tables may grow during a measurement.
        with ThreadPoolExecutor(1) as fresh:  # A new thread has no spare tape.
            tracemalloc.start()
            with sweeps() as names:
                found = fresh.submit(step, x).result()
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        assert names.count("reverse") > 4
    assert limit / 2 < min(peaks) < limit + 2**19
    assert_close(found, ag.grad(diffuse)(x))


@pytest.mark.parametrize(
    ("limit", "error"), [("1GB", TypeError), (0, ValueError), (math.nan, ValueError)]
)
def test_a_bad_limit_is_refused(limit, error):
    with pytest.raises(error, match="memory_limit"):
        ag.jit(diffuse, memory_limit=limit)


def test_a_pickle_keeps_the_limit():
    copy = pickle.loads(pickle.dumps(ag.jit(diffuse, memory_limit=2**20)))
    with sweeps() as names:
        ag.grad(copy)(point())
    assert names.count("reverse") > 4


@pytest.mark.parametrize("shape", [(120_000,), (310, 330), (41, 50, 60)])
def test_threads_divide_statements_on_large_slices(shape, optimised, monkeypatch):
    def f(x):
        old, new, total = x.copy(), np.zeros(shape), 0.0
        for k in range(5):
            new[2:-1] = np.tanh(old[3:] + old[:-3] * x[2:-1]) - old[1:-2] * old[(k,) * len(shape)]
            new[..., 1:] += 0.1 * old[..., :-1] ** 2 * np.sin(x[..., 1:])
            old, new = new, old
            total += np.sum(np.cos(old) * x)
        return total

    texts, load = [], toolchain.load
    monkeypatch.setattr(
        toolchain, "load", lambda text, *a, **k: texts.append(text) or load(text, *a, **k)
    )
    x = point(length=shape)
    with sweeps():
        value, gradient = ag.jit(ag.value_and_grad(f))(x)
    assert any(text.partition("reverse_body")[2].count("divide(c, (") >= 3 for text in texts)
    assert_close(value, f(x))
    assert_close(gradient, ag.grad(f)(x))


def test_threads_share_one_function(optimised):
    f = STAGED["swapped_buffers"]
    step, points = ag.jit(ag.grad(f)), [point(seed) for seed in range(24)]
    step(points[0])
    with sweeps(), ThreadPoolExecutor(4) as pool:
        found = list(pool.map(step, points))
    for x, gradient in zip(points, found, strict=True):
        assert_close(gradient, ag.grad(f)(x))


def test_ctrl_c_ends_a_loop_that_would_never_end():
    def f(x):
        y = x[0]
        while y < x[1]:
            y += x[2]
        return y

    step = ag.jit(f)
    assert step(np.array([0.0, 5.0, 2.0])) == 6
    old = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with sweeps(), pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            step(np.array([0.0, 5.0, 0.0]))
    finally:
        signal.signal(signal.SIGALRM, old)
    assert step(np.array([0.0, 7.0, 2.0])) == 8


def test_a_loop_too_long_to_unroll_says_so_at_once():
    steps = 10**9

    def f(x):
        for _ in range(steps):
            try:
                x = np.sin(x)
            finally:
                pass
        return x

    assert "too long to unroll" in ag.jit(f).explain(point())
    with pytest.raises(UserWarning, match=r"too long to unroll.*try cannot be staged"):
        ag.jit(f)(point())


def test_scratch_memory_follows_what_is_live():
    def f(d):
        return sum(map(lambda i: np.sum((d[:, i] @ d[:, i:]) ** 2), range(0, 200, 2)))

    d, step = point(length=(300, 200)), ag.jit(ag.grad(f))
    assert_close(step(d), ag.grad(f)(d))
    scratch = step.explain(d).partition(" bytes of scratch")[0].split()[-1]
    assert int(scratch.replace(",", "")) < 16 * d.nbytes
