"""Loops whose length varies have one program, with Python's values and gradients."""

import math

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

import autograd as ag
from autograd import nn
from autograd.core import trees
from autograd.engine.randomness import same_state, state_of

W = np.random.default_rng(0).normal(size=(2, 3, 3)) * 0.5
TABLE = np.random.default_rng(1).normal(size=(12, 3))
LENGTHS = [5, 8, 11, 6, 11, 4]


def series(n):
    return np.random.default_rng(n).normal(size=(n, 2, 3))


def assert_close(found, expected):
    for a, b in zip(trees.flatten(found)[0], trees.flatten(expected)[0], strict=True):
        assert (type(a), np.shape(a)) == (type(b), np.shape(b))
        assert_allclose(a, b, 1e-10, 1e-12)


def final_state(w, xs):
    h = np.zeros((2, 3))
    for x in xs:
        gate = scipy.special.expit(x @ w[0])
        h = gate * h + (1 - gate) * np.tanh(h @ w[1].T + x)
    return np.sum(h**2)


def by_index(w, xs):
    first, second = w

    def cell(h, x):
        return np.tanh(h @ first + x @ second)

    h, total = xs[0], 0.0
    for t in range(1, len(xs)):
        h = cell(h, xs[t - 1])
        total += np.sum((h - xs[t, ::-1]) ** 2) / t
    return total / len(xs)


def stacked(w, xs):
    state, outputs = {"h": np.ones((2, 3)), "c": (np.zeros(3), "label")}, []
    for k, (x, y) in enumerate(zip(xs, reversed(xs))):  # noqa: B905
        c = 0.5 * state["c"][0] + x[0] * y[1]
        state = {"h": np.sin(state["h"] @ w[0] + c * k), "c": (c, "label")}
        outputs.append(state["h"])
    return np.mean(np.stack(outputs, 1)[:, 1:] ** 2) + state["c"][0][0]


def rows_written(w, xs):
    out, h = np.zeros((2, len(xs), 3)), w[0, :2].copy()
    for t in range(len(xs)):
        h *= np.cos(xs[t] @ w[1])
        out[:, t] = h
    return np.sum(np.sin(out))


def discarding(w, xs):
    roots, h, unused = np.sqrt(xs), w[0, 0], w[1, 0]
    for root, x in zip(roots, xs):  # noqa: B905
        h = np.tanh(h @ w[1] + np.where(x > 0, root, 0)[0])
        unused = np.log(unused - 5)
    return h[0]


def with_a_branch(w, xs):
    h = w[0, 0]
    for x in xs:
        h = np.tanh(h @ w[1]) if x[0, 0] > 0 else h + x[1]
    return np.sum(h)


def with_a_counter(w, xs):
    h, seen, count = w[0, 0], [], 0
    for x in xs:
        count += 1
        seen.append(h)
        h = np.tanh(h @ w[1] + x[0] / count)
    return np.sum(seen[len(seen) // 2] * h)


def reading_what_it_writes(w, xs):
    out = xs.copy()
    for t in range(1, len(xs)):
        out[t] = np.tanh(out[t - 1] @ w[0]) + out[t]
    return np.sum(out)


def with_another_name(w, xs):
    h = w[0] * 1
    alias = h[0]
    for x in xs:
        h += np.sin(h) * x[0]
    return np.sum(alias)


def changing_an_object(w, xs):
    box = {"h": w[0, 0]}
    for x in xs:
        box["h"] = np.tanh(box["h"] @ w[1] + x[0])
    return np.sum(box["h"])


def backwards_with_a_table(w, xs):
    h = np.ones((2, 3))
    outputs, losses = [h], []
    for t in reversed(range(len(xs))):
        h = np.tanh(h @ w[0] + xs[t] + TABLE[t]) * TABLE[t, 0]
        outputs.append(h)
        losses.append(np.sum(h**2))
    return np.sum(np.stack(outputs[::-1])[1]) + np.mean(losses)


def reading_an_earlier_row(w, xs):
    out = np.zeros_like(xs)
    for t in range(1, len(xs)):
        out[t] = np.tanh(out[t - 1] @ w[0] + xs[t])
    return np.sum(out)


def reading_all_that_it_writes(w, xs):
    out = np.zeros(xs.shape)
    for t in range(len(xs)):
        out[t] = np.tanh(out.sum(0) @ w[0] + xs[t])
    return np.sum(out)


def carrying_a_view_of_what_it_writes(w, xs):
    out = xs * 1
    h = out[2]
    for t in range(len(xs)):
        out[t], h = np.tanh(h @ w[0]), h
    return np.sum(out)


def with_a_closure(w, xs):
    h = w[0, 0]

    def cell(x):
        return np.tanh(h @ w[1] + x[0])

    for x in xs:
        h = cell(x)
    return np.sum(h)


def filling_its_callers_list(w, xs):
    def fill(h, outputs):
        for x in xs:
            h = np.tanh(h @ w[1] + x[0])
            outputs.append(h)

    fill(w[0, 0], found := [])
    return np.sum(np.stack(found))


def extending_its_list(w, xs):
    h, outputs = w[0, 0], []
    for x in xs:
        h = np.tanh(h @ w[1] + x[0])
        outputs.append(h)
    outputs += [h]
    return np.sum(np.stack(outputs))


def writing_to_the_last_item(w, xs):
    h, outputs = w[0, 0], []
    for x in xs:
        h = np.tanh(h @ w[1] + x[0])
        outputs.append(h)
    h *= 2
    return np.sum(np.stack(outputs))


def writing_to_the_first_item(w, xs):
    h = first = w[0, 0] * 1
    outputs = [first]
    for x in xs:
        h = np.tanh(h @ w[1] + x[0])
        outputs.append(h)
    first *= 2
    return np.sum(np.stack(outputs))


def writing_under_a_carried_view(w, xs):
    xs, h = xs * 1, xs[0]
    previous = h
    for x in xs:
        h, previous = np.tanh(h @ w[1] + previous), x
    xs *= 2
    return np.sum(h + previous)


def with_its_own_generator(w, xs):
    rng, h = np.random.default_rng(0), w[0, 0]
    for x in xs:
        h = np.tanh(h @ w[1] + x[0] + rng.normal(size=3))
    return np.sum(h)


SCANS = [final_state, by_index, stacked, rows_written, discarding, backwards_with_a_table]
OTHERS = [
    with_a_branch,
    with_a_counter,
    reading_what_it_writes,
    with_another_name,
    changing_an_object,
]
SHARING = [
    reading_an_earlier_row,
    reading_all_that_it_writes,
    carrying_a_view_of_what_it_writes,
    with_a_closure,
    filling_its_callers_list,
    extending_its_list,
    writing_to_the_last_item,
    writing_to_the_first_item,
    writing_under_a_carried_view,
    with_its_own_generator,
]


def hold(f, lengths=LENGTHS):
    compiled = ag.jit(f)
    with np.errstate(invalid="ignore"):
        for n in lengths:
            assert_close(compiled(W, series(n)), f(W, series(n)))
    return compiled


@pytest.mark.parametrize("gradient", [False, True])
@pytest.mark.parametrize("f", SCANS)
def test_one_program_serves_all_lengths(f, gradient):
    compiled = hold(ag.value_and_grad(f, (0, 1)) if gradient else f)
    assert compiled.cache_info()[:3] == (4, 2, 0)
    assert " = scan(" in compiled.explain(W, series(7))


@pytest.mark.parametrize("f", OTHERS)
def test_a_loop_that_is_no_scan(f):
    assert hold(ag.value_and_grad(f, (0, 1)), LENGTHS[:4]).cache_info().eager == 0


@pytest.mark.parametrize("f", SHARING)
def test_a_loop_that_shares_state_with_other_code(f):
    assert hold(f, LENGTHS[:2]).cache_info().eager == 0


def test_the_shortest_lengths():
    hold(ag.grad(final_state), [5, 8, 3, 2, 1, 2, 9])


def test_transforms_of_a_program_that_has_a_scan():
    compiled, xs = hold(ag.grad(by_index), LENGTHS[:2]), series(4)
    for transform in (ag.jacrev, ag.jacfwd):
        assert_close(transform(compiled)(W, xs), transform(ag.grad(by_index))(W, xs))
    hold(ag.hessian(by_index), LENGTHS[:3])
    hold(ag.jacrev(lambda w, xs: final_state(w, xs) * w[0, 0]), LENGTHS[:3])


def test_the_loop_itself_runs_in_c(native, monkeypatch):
    from autograd.kernels.cpu.native import Native

    layer, runs, repeat = nn.Linear(3, 3, dtype=float, seed=0), [], Native.repeat
    monkeypatch.setattr(Native, "repeat", lambda *args: runs.append(args[2]) or repeat(*args))

    def loss(_, xs):
        h = np.zeros((2, 3))
        for x in xs:
            h = np.tanh(layer(h) + x)
        return np.sum(h)

    hold(ag.value_and_grad(loss, 1, layer.parameters()), [4, 6, 1030])
    assert runs[-4:] == [1024, 5, 1024, 5]


def test_a_number_of_steps_is_an_input_of_a_routine(native):
    def f(x, steps):
        for k in range(steps):
            x = math.sin(x) + 0.1 if x < 0.7 else x / (k + 2)
        return x

    compiled = ag.jit(ag.grad(f))
    for steps in (3, 5, 40, 7, 900, 12):
        assert_allclose(compiled(np.array(0.3), steps), ag.grad(f)(0.3, steps))
    assert compiled.cache_info().misses == 2


def walk(rng, w, steps):
    x, total = np.zeros(3), 0.0
    for _ in range(steps):
        x = np.tanh(x @ w) + rng.normal(x, w[0, 0] ** 2)
        for _ in range(2):
            total = total + rng.random() * x[rng.integers(3)]
    return total


def brownian(rng, w, steps):
    x = 1.0
    for _ in range(steps):
        x += -w[0, 0] * x * 0.01 + 0.1 * rng.standard_normal() * math.cos(rng.standard_normal())
    return x


def at_times(rng, w, steps):
    x = w[0, 0]
    for _ in range(steps):
        if rng.random() < 0.9:
            x = 0.5 * x + rng.normal()
    return x


@pytest.mark.parametrize(
    "f, counts, is_a_loop",
    [
        (walk, [400] * 2, True),
        (brownian, [3000] * 2, True),
        (walk, [4, 6, 9], True),
        (at_times, [60], False),
    ],
)
def test_draws_in_a_loop_are_numpys(f, counts, is_a_loop, native):
    gradient, ours, theirs = ag.value_and_grad(f, 1), *map(np.random.default_rng, (0, 0))
    compiled = ag.jit(gradient)
    for steps in counts:
        assert_close(compiled(ours, W[0] * 0.1, steps), gradient(theirs, W[0] * 0.1, steps))
        assert same_state(state_of(ours), state_of(theirs))
    assert ("is compiled as a loop" in compiled.explain(ours, W[0], counts[-1])) == is_a_loop
    assert compiled.cache_info().eager == 0
