import contextlib
import gc
import inspect
import itertools
import sys
import threading
import time
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from tests.memory import peak_bytes
from tests.sourceless import sourceless

STEPS = [
    lambda a, b: a + b,
    lambda a, b: np.tanh(a * b),
    lambda a, b: np.where(a > b, a, b[::-1]),
    lambda a, b: np.concatenate([a[:1], b[1:]]),
    lambda a, b: np.sin(a) - np.mean(b),
    ag.recompute(lambda a, b: np.cos(a) * np.tanh(b)),
]
GRAPHS = st.lists(st.tuples(st.sampled_from(STEPS), *[st.integers(0, 50)] * 2), min_size=1)
SUBSETS = st.lists(st.integers(0, 2), unique=True)


@given(GRAPHS, SUBSETS, SUBSETS)
@pytest.mark.filterwarnings("ignore:the function reached none of the requested weights")
def test_pruning_changes_no_gradient_and_runs_nothing_needless(graph, positions, chosen):
    positions = positions if positions or chosen else [0]
    arrays = np.random.default_rng(0).normal(size=(6, 3))
    weights, ran, hooked = [ag.Parameter(w) for w in arrays[3:]], [], []
    for k, w in enumerate(weights):
        w.register_hook(lambda g, k=k: hooked.append(3 + k))
    probe = ag.primitive(lambda x, k: x)
    probe.bprop(lambda x, k, out, dout: (ran.append(k) or dout, None))

    def f(*xs):
        values = [*xs, *weights]
        for k, (step, i, j) in enumerate(graph, 6):
            values.append(probe(step(values[i % k], values[j % k]), k))
            if isinstance(values[k], ag.Tensor):
                values[k].register_hook(lambda g, k=k: hooked.append(k))
        return np.sum(values[-1])

    above = [{k} for k in range(6)]
    for k, (_, i, j) in enumerate(graph, 6):
        above.append({k} | above[i % k] | above[j % k])
    requested = {*positions, *[3 + k for k in chosen]}
    needed = sorted(k for k in above[-1] if above[k] & requested)

    found = ag.grad(f, positions, [weights[k] for k in chosen])(*arrays[:3])
    assert sorted(ran) == [k for k in needed if k >= 6]
    assert sorted(hooked) == [k for k in needed if k >= 3]
    dx, dw = ag.grad(f, "all", weights)(*arrays[:3])
    expected = [dx[k] for k in positions] + [dw[k] for k in chosen]
    assert_allclose(found[0] + found[1] if positions else found, expected, atol=1e-12)
    assert_allclose(ag.jacfwd(f, "all", weights)(*arrays[:3]), (dx, dw), atol=1e-10)


def chain(x, n):
    for _ in range(n):
        x = x + 1.0
    return x


def test_a_chain_of_300_000_ops():
    assert ag.value_and_grad(chain)(0.0, 300_000) == (300_000, 1)


def test_a_deep_tape_that_is_never_run_is_freed():
    out, pull = ag.vjp(chain, 0.0, 50_000)
    del pull
    assert out == 50_000


def test_a_chain_of_large_additions_holds_only_a_few():
    def f(x):
        y = x
        for k in range(40):
            y = y + x if k % 2 else y + np.ones(x.shape)
        return y.sum()

    x = np.ones(100_000)
    assert peak_bytes(ag.grad(f), x) < 5 * x.nbytes
    assert (ag.grad(f)(x) == 21).all()


def read_each(x):
    return sum(x[k] ** 2 for k in range(300))


def write_each(x):
    y = np.zeros_like(x)
    for k in range(300):
        y[k] = x[k] ** 2 + y[k - 1]
    return y[299]


@pytest.mark.parametrize("f", [read_each, write_each])
def test_an_element_costs_the_same_in_a_large_array(f):
    def seconds(x):
        start = time.process_time()
        assert ag.grad(f)(x).sum() == 600
        return time.process_time() - start

    # One pass over the large array for each element would take 100 times as long.
    small, large = (min(seconds(np.ones(n)) for _ in range(3)) for n in (300, 300_000))
    assert large < 8 * small


def test_nested_calls_do_not_confuse_their_perturbations():
    def push(f):
        return lambda x: ag.jvp(f, (x,), (1.0,))[1]

    for outer in (ag.grad, push):
        for inner in (ag.grad, push):
            assert outer(lambda a, inner=inner: a * inner(lambda b: a + b)(a))(1.0) == 1
    w = ag.Parameter(2.0)
    first = ag.grad(lambda: w**4, w)
    assert [first(), ag.grad(first, w)(), ag.grad(ag.grad(first, w), w)()] == [32, 48, 48]


def test_threads_share_a_weight():
    w, barrier = ag.Parameter(2.0), threading.Barrier(4)

    def loss(k):
        y = k * w * w
        barrier.wait(10)
        return y * w

    def work(k):
        first = ag.grad(loss, w)
        return (ag.grad(first, w) if k % 2 else first)(k)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, [1, 2, 3, 4])) == [12, 24, 36, 48]


def test_a_small_plain_array_may_change_after_use():
    def f(x, given):
        buffer, total = np.ones(8192), 0
        for k in (1, 2, 3):
            buffer[:] = k
            total = total + np.sum(x * buffer) + np.sum(x * x)
        given[:] = 0
        return total

    x = np.ones(8192)
    assert_array_equal(ag.grad(f)(x, x), 12)


def test_a_changed_large_array_is_copied_or_noticed_if_a_rule_reads_it():
    def f(x, op):
        buffer = np.ones(8193)
        y = op(x, buffer)
        buffer *= 2
        return y.sum()

    assert ag.grad(f)(1.0, np.multiply) == ag.grad(sourceless(f))(1.0, np.add) == 8193
    with pytest.raises(RuntimeError, match="64 KiB"):
        ag.grad(sourceless(f))(1.0, np.multiply)


def test_discarded_values_and_writes_through_views():
    def f(x):
        y = x.copy()
        y[1:] *= 2
        with np.errstate(invalid="ignore"):
            return np.sum(np.where(y > 0, np.sqrt(y), 0)) + np.sqrt(y)[2]

    for transform in (ag.grad, ag.jacrev):
        assert_array_equal(transform(f)(np.array([-1.0, 0.0, 2.0])), [0, 0, 1])


@contextlib.contextmanager
def nothing_left():
    """Without the cycle collector, neither large arrays nor cycles are left behind."""
    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[0] < BIG.nbytes / 2
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        assert not [x for x in gc.garbage if type(x).__module__.startswith("autograd")]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        tracemalloc.stop()
        gc.enable()


BIG = np.ones(50_000)
W = ag.Parameter(0.5)
TRANSFORMS = {
    "grad": lambda f: ag.grad(f, 0, W)(1.0),
    "second": lambda f: ag.grad(ag.grad(f), W)(1.0),
    "vjp": lambda f: ag.vjp(f, 1.0, weights=W)[1](1.0),
    "jvp": lambda f: ag.jvp(ag.grad(f), (1.0,), (1.0,)),
    "vmap": lambda f: ag.vmap(ag.grad(f, 0, W))(np.ones(2)),
    "hessian": lambda f: ag.hessian(f, 0, W)(1.0),
    "jacfwd": lambda f: ag.jacfwd(ag.grad(f))(1.0),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_nothing_stays_allocated_and_the_call_after_an_exception_is_right(name):
    failing, escaped = [None], []

    def visit(place):
        if failing[0] == place:
            raise KeyboardInterrupt

    double = ag.primitive(lambda x: 2 * x)
    double.bprop(lambda x, out, dout: visit("rule") or 2 * dout)

    def f(x):
        y = np.sin(x * BIG * W)
        y.register_hook(lambda g: visit("hook") or g + 0 * y)
        y = ag.recompute(lambda t: np.cos(double(t)) * W)(y).copy()
        y[1:] *= 2
        total = ag.hook_backward(lambda gs: None)(y).sum()
        escaped.append(total)
        visit("forward")
        return total

    expected = TRANSFORMS[name](f)
    with nothing_left():
        for failing[0] in ("forward", "rule", "hook"):
            with pytest.raises(KeyboardInterrupt):
                TRANSFORMS[name](f)
            assert float(W * 2) == 1
        failing[0] = None
        np.testing.assert_equal(TRANSFORMS[name](f), expected)


def test_backward_lets_go_of_each_node_as_it_passes():
    alive = []

    def f(x):
        constant = np.ones(4)
        scale = ag.primitive(lambda x: x * constant)
        scale.bprop(lambda x, out, dout: dout * constant)
        reference = weakref.ref(constant)
        x.register_hook(lambda g: alive.append(reference() is not None))
        return scale(-x).sum()

    ag.grad(f)(np.ones(4))
    assert alive == [False]


def test_an_interrupt_at_any_call_leaves_nothing_bound():
    w = ag.Parameter(2.0)
    gradient = ag.grad(lambda x: np.sin(x) * w * w, 0, w)

    def interrupted(after):
        calls = itertools.count()

        def interrupt(frame, event, argument):
            # Python ignores what is raised in a generator that is being discarded.
            if not frame.f_code.co_flags & inspect.CO_GENERATOR and next(calls) == after:
                raise KeyboardInterrupt

        before = sys.gettrace()
        try:
            sys.settrace(interrupt)
            gradient(0.0)
        except KeyboardInterrupt:
            return True
        finally:
            sys.settrace(before)
        return False

    after = 0
    with np.errstate():  # NumPy's own context manager can be interrupted too.
        while interrupted(after):
            w.assign(float(w))
            assert gradient(0.0) == (4, 0)
            after += 1
    assert after > 20


@pytest.mark.parametrize("rows", [1, 5, 64])
def test_a_weight_that_a_loop_reuses_gets_every_term_before_its_hook(rows):
    rng = np.random.default_rng(0)
    xs, gs = rng.normal(size=(2, 21, rows, 4))
    w, seen = ag.Parameter(np.eye(4)), []
    w.register_hook(seen.append)

    def loss():
        return sum(np.sum((x @ w) * g) + w[0, 1] for x, g in zip(xs, gs, strict=True))

    expected = np.einsum("kri,krj->ij", xs, gs)
    expected[0, 1] += 21
    np.testing.assert_allclose([ag.grad(loss, w)(), *seen], [expected] * 2)


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
@pytest.mark.parametrize(
    "key",
    [np.s_[::2, ::2], np.s_[..., ::-1], np.s_[..., ::2], np.s_[:, :1, 1:], np.s_[::-1, ::-1, ::-1]],
)
def test_an_arguments_gaps_still_decide_whether_reshape_gives_a_view(key, axes):
    def argument():
        return np.arange(48.0).reshape(3, 4, 4)[key].transpose(axes)

    def f(x):
        views = x.reshape(-1), x.reshape(len(x), -1), x.reshape(-1, x.shape[2])
        x[0] *= 3
        return sum(2**k * np.sum(y) for k, y in enumerate(views))

    expected = f(argument())
    assert ag.value_and_grad(f)(argument())[0] == expected
    assert ag.value_and_grad(ag.recompute(f))(argument())[0] == expected
    assert ag.jvp(f, (argument(),), (argument(),)) == (expected, expected)
    assert np.sum(ag.grad(f)(argument()) * argument()) == expected  # `f` is linear.
