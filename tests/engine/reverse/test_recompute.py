import itertools
import random
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
from tests.checks import assert_same, check_function
from tests.memory import peak_bytes
from tests.sourceless import sourceless

X = np.array([0.3, -0.7, 1.1])
A = np.random.default_rng(0).normal(size=(3, 3))
W = ag.Parameter(A)


def plainly(fn):
    return fn


def layers(wrap):
    layer = wrap(lambda h: np.tanh(h @ W))
    block = wrap(lambda d, scale: {"h": layer(layer(d["h"])) * scale, "spare": layer(d["h"])})
    return lambda x: np.sum(block(block({"h": x}, scale=x[0]), scale=2.0)["h"] ** 2)


def captures_and_writes(wrap):
    def f(x):
        captured, y = np.sin(x), x * 1

        @wrap
        def step(y):
            y[1:] *= captured[:2] * y[0]
            z = y * W[0]
            z[0] = y[2] ** 2
            return z[:2]

        out = step(y)
        y[0] = 5.0
        return np.sum(out**2) + np.sum(y**2)

    return f


def reads_what_was_filled(wrap):
    def f(x):
        filled, other = np.zeros_like(x), x * 1
        filled[1:] = x[:2] ** 2
        other[0] = x[1]
        view = other[1:]
        step = wrap(lambda h: np.sin(h * filled[1] * view.sum()) * filled[:2].sum())
        return np.sum(step(step(x)) * filled)

    return f


def transforms_inside(wrap):
    def inside(x):
        return ag.grad(layers(wrap))(x) * ag.vmap(wrap(np.sin))(x)

    return lambda x: np.sum(wrap(inside)(x))


def changing_arguments(wrap):
    step = wrap(lambda history, buffer: np.sin(history[-1] * buffer) * len(history))

    def f(x):
        history, buffer = [x], np.ones(3)
        for _ in range(3):
            history.append(step(history, buffer))
            buffer += 1
        return history[-1].sum()

    return f


@pytest.mark.parametrize(
    "model",
    [layers, captures_and_writes, reads_what_was_filled, transforms_inside, changing_arguments],
)
@pytest.mark.parametrize(
    "transform",
    [
        lambda f: ag.value_and_grad(f, 0, W),
        lambda f: ag.hessian(f, 0, W),
        lambda f: ag.jacfwd(ag.grad(f, W)),
        lambda f: ag.grad(lambda x: ag.jvp(f, (x,), (X,))[1], 0, W),
        lambda f: lambda x: ag.vmap(ag.grad(f, 0, W))(x * A),
        lambda f: ag.grad(lambda x: ag.vmap(f)(x * A), 0, W),
    ],
)
@pytest.mark.filterwarnings("ignore:the function reached none of the requested weights")
def test_it_changes_no_derivative(model, transform):
    assert_same(transform(model(ag.recompute))(X), transform(model(plainly))(X))


def test_against_finite_differences():
    check_function(ag.recompute(lambda a, b: (np.sin(a) * b, np.exp(b))), X, A)


def test_it_runs_twice_and_hooks_and_updates_happen_once():
    w, count, events = ag.Parameter(X), ag.Parameter(1.0), []

    @ag.recompute
    def block(x):
        events.append("run")
        w.register_hook(lambda g: events.append("weight"))
        y = x * w * count
        count.assign(count + 1)
        y.register_hook(lambda g: events.append("inner") or g * 2)
        return np.sin(y)

    assert_allclose(ag.grad(block, w)(X), 2 * np.cos(X * X) * X)
    assert events == ["run", "run", "inner", "weight"] and count == 2
    ag.grad(lambda x: (block(x), x)[1])(X)
    assert events[4:] == ["run"]


settings = types.ModuleType("settings")


class Slotted:
    __slots__ = ("rng",)

    def __call__(self):
        return self.rng.random(3)


def sources():
    np.random.seed(0)
    random.seed(0)
    rng, old, slotted = np.random.default_rng(0), np.random.RandomState(0), Slotted()
    settings.rng, slotted.rng = np.random.default_rng(1), np.random.default_rng(2)
    return [
        lambda: rng.random(3),
        lambda: old.rand(3),
        lambda: np.random.rand(3),
        lambda: random.random(),
        lambda: settings.rng.random(3),
        slotted,
    ]


@pytest.mark.parametrize("k", range(6))
def test_draws_are_replayed_and_the_generator_moves_on_once(k):
    def run(wrap):
        draw = sources()[k]
        inner = wrap(lambda h: np.sin(h * draw()))
        outer = wrap(lambda h: inner(h * draw()) * draw())
        pull = ag.vjp(lambda x: outer(outer(x)), X)[1]
        return pull(X), draw(), pull(X), draw()

    assert_same(run(ag.recompute), run(plainly))


@pytest.mark.parametrize(
    "use",
    [
        lambda x, n: x * np.random.default_rng(n).random(3),
        lambda x, n: np.sin(x + n),
        lambda x, n: (x - x[0]) * n,
        lambda x, n: (x * 0) * np.full(3, n),  # It has the same result, but another gradient.
        lambda x, n: x * x if n % 2 else x**2,
    ],
)
def test_a_second_run_that_differs_is_refused(use):
    counter = itertools.count(1)
    with pytest.raises(RuntimeError, match="recompute"):
        ag.grad(ag.recompute(lambda x: use(x, next(counter))))(X)


def test_a_strided_argument_rounds_the_same_in_both_runs():
    data = np.random.default_rng(0).normal(size=(300, 7))
    block = ag.recompute(lambda x, column: np.sin(x * (column @ column) + np.exp(column).sum()))
    for column in data.T:
        assert_same(ag.grad(block)(X, column), ag.grad(block.__wrapped__)(X, column))


def test_a_pullback_sees_the_old_weights_and_serves_threads():
    w = ag.Parameter(X)
    pull = ag.vjp(ag.recompute(lambda x: np.sin(x * w)), X)[1]
    w -= 1
    with ThreadPoolExecutor(3) as pool:
        for (g,) in pool.map(pull, [np.ones(3)] * 30):
            assert_allclose(g, np.cos(X * X) * X)


def test_it_saves_memory():
    def simulation(wrap):
        @wrap
        def block(x):
            for _ in range(10):
                x = np.sin(x)
            return x

        def f(x):
            for _ in range(10):
                x = block(x)
            return x.sum()

        return ag.grad(f)

    x = np.ones(10_000)
    assert peak_bytes(simulation(ag.recompute), x) < 0.3 * peak_bytes(simulation(plainly), x)


def test_a_hook_that_only_an_outer_call_reaches_fires_once():
    seen = []

    def f(a):
        def inner(x):
            y = a * 1
            y.register_hook(seen.append)
            return (x * y) ** 2

        return sum(ag.value_and_grad(ag.recompute(inner))(1.0))

    assert ag.grad(f)(1.0) == 6 and seen == [6]


def test_a_compiled_function_inside_may_be_traced_in_the_first_run_only():
    def model(wrap, compiled):
        layer = compiled(lambda h: np.tanh(h @ W) if h[0] > 0 else np.sin(h))
        block = wrap(lambda h: layer(layer(h)) * h)
        return ag.grad(lambda x: block(block(x)).sum(), 0, W)

    gradient = model(ag.recompute, ag.jit)
    for x in (X, X, -X):
        assert_same(gradient(x), model(plainly, plainly)(x))


def test_a_large_buffer_that_the_function_reuses_is_copied_or_noticed():
    buffer = np.empty(100_000)

    def f(a):
        total = 0
        for k in range(3):
            buffer.fill(k)
            total = total + np.sum(a * buffer)
        return total

    assert ag.grad(ag.recompute(f))(1.0) == 300_000
    with pytest.raises(RuntimeError, match="changed in place"):
        ag.grad(ag.recompute(sourceless(f)))(1.0)


@pytest.mark.filterwarnings("ignore:jit.* runs eagerly")
@pytest.mark.parametrize(
    "layer",
    [
        lambda a, b: ag.hook_backward(lambda g: (2 * g[0],))(np.sin(a)) * b,
        lambda a, b: np.sin(a) * b * (1 + (a is b)),
        lambda a, b: np.sin(a) * b * {0: 1, 1: 2, 2: 3}[np.argmax(a)],
    ],
)
def test_a_compiled_function_inside_may_give_up_after_its_trace(layer):
    def gradient(fn):
        return ag.grad(lambda x: fn(x, x).sum())(np.array([0.5, 2.0, 1.0]))

    assert_same(gradient(ag.recompute(ag.jit(layer))), gradient(layer))


@pytest.mark.parametrize("other", [lambda y: y, lambda y: y[::-1]])
def test_a_write_to_one_argument_may_show_in_another(other):
    def step(a, b):
        a *= np.sin(b)
        return a * b

    def gradient(fn):
        return ag.grad(lambda x: fn(y := x * 1, other(y)).sum() + y.sum())(X)

    assert_same(gradient(ag.recompute(step)), gradient(step))


def test_an_argument_that_is_a_view_takes_an_indexed_write():
    def step(a):
        a[[0, 1]] = np.sin(a[[1, 0]])
        return a * a

    def gradient(fn):
        return ag.grad(lambda x: fn((y := x * 1)[::-1]).sum() + y[0])(X)

    assert_same(gradient(ag.recompute(step)), gradient(step))
