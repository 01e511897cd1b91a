"""The guard tree, the cache's bounds, threads, and what `jit` says about itself."""

import copy
import gc
import pickle
import subprocess
import sys
import tracemalloc
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd as ag
from autograd.compiler.driver import cache
from autograd.compiler.guards.state import Item
from autograd.compiler.guards.tree import GuardTree
from tests.compiler.same import X, agrees, assert_identical, warnings_of
from tests.sourceless import sourceless

KEYS, VALUES = st.sampled_from("abc"), st.sampled_from([1, 1.0, True, "absent"])
STATES = st.dictionaries(KEYS, VALUES)


@settings(max_examples=200)
@given(st.lists(STATES, min_size=1, max_size=8), st.lists(STATES, max_size=4))
def test_the_tree_finds_what_a_linear_scan_finds(entries, others):
    state, tree = {}, None

    def become(values):
        state.clear()
        state.update({key: x for key, x in values.items() if x != "absent"})

    for order, values in enumerate(entries):
        become(values)
        guards = [Item(state, key) for key in values]
        for guard in guards:
            guard.remember()
        tree = (tree or GuardTree(guards, None, 0)).with_entry(guards, f"entry {order}", order)
    for values in entries + others:
        become(values)
        matches = (
            f"entry {k}"
            for k, wanted in enumerate(entries)
            if all(repr(state.get(key, "absent")) == repr(x) for key, x in wanted.items())
        )
        assert getattr(tree.find(()), "entry", None) == next(matches, None)


def test_the_cache_is_bounded_and_keeps_what_is_in_use():
    compiled = ag.jit(lambda x, k: k)

    def many():
        for k in range(2 * cache.LIMIT):
            assert (compiled(X, str(k)), compiled(X, "0")) == (str(k), "0")

    (warning,) = warnings_of(many)
    assert "args[1] changed" in warning
    assert compiled.cache_info().size <= cache.LIMIT
    assert compiled.cache_info().misses == 2 * cache.LIMIT


def test_endless_recompiles_stop_and_a_settled_function_compiles_again():
    compiled = ag.jit(lambda k: k)
    assert len(warnings_of(lambda: [compiled(str(k)) for k in range(4 * cache.LIMIT)])) == 2
    assert compiled.cache_info().eager > cache.LIMIT
    assert [compiled("") for _ in range(50)] == [""] * 50
    assert compiled.cache_info().hits > 10


@pytest.mark.filterwarnings("ignore:jit.* has compiled")
def test_copies_of_a_changing_array_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(cache, "BYTES", 4 << 20)
    big = np.arange(2.0**17)
    compiled = ag.jit(lambda x: (x[0] * big).sum())
    tracemalloc.start()
    try:
        for big[0] in range(30):
            compiled(X)
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 16 * big.nbytes


def test_no_argument_or_result_is_kept_alive():
    compiled, x = ag.jit(lambda x: x + 1), X.copy()
    before = sys.getrefcount(x)
    results = [compiled(x), compiled(x), x + 1]
    assert sys.getrefcount(x) == before
    assert len({sys.getrefcount(y) for y in results}) == 1


def test_tracing_an_update_leaves_nothing_for_the_collector():
    w = ag.Parameter(np.ones(2**17))
    compiled = ag.jit(lambda x: w.assign(w * x[0] + 1))
    gc.disable()
    tracemalloc.start()
    try:
        compiled(X)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < 1.5 * w.nbytes


def test_threads_share_one_function():
    w = ag.Parameter(np.linspace(0, 1, 5000))

    def f(x):
        y = np.tanh(x * w) + 1
        return np.sum(y * y if x[0] > 0 else -y)

    expected = ag.value_and_grad(f, 0, w)
    inside, around = ag.value_and_grad(ag.jit(f), 0, w), ag.jit(expected)
    points = [np.full(5000, (-1) ** k * k / 50) for k in range(60)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(lambda x: (inside(x), around(x)), points))
    finally:
        sys.setswitchinterval(interval)
    assert_identical(found, [(expected(x),) * 2 for x in points])
    assert sum(around.cache_info()[:2]) == len(points)


@ag.jit
def power(x, n):
    return x if n == 1 else x * power(x, n - 1)


def test_recursion_is_one_program():
    for _ in range(2):
        assert_identical(power(X, 20), X**20)
    assert power.cache_info() == (1, 1, 0, 1)


class Model:
    def __init__(self, k):
        self.k = k
        self.compiled = ag.jit(self.plain)

    def plain(self, x):
        return x * self.k

    decorated = ag.jit(plain)


def test_methods_copies_and_pickles():
    for clone in (copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))):
        model = Model(2)
        other = clone(model)
        other.k = 3
        for each in (model, other, model):
            assert_identical([each.compiled(X), each.decorated(X)], [X * each.k] * 2)
        assert clone(power) is power
    assert "k == 2" in model.decorated.explain(X)
    assert model.decorated.cache_info() == (2, 4, 0, 4)
    twice = agrees(lambda f, x: f(f(x)), (model.decorated, X), (model.decorated, X))
    assert twice.cache_info() == (1, 1, 0, 1)


def test_explain_names_guards_program_kernels_and_cause():
    config = types.SimpleNamespace(k=2)
    compiled = agrees(lambda x, rate: np.tanh(x) * config.k * rate, (X, 0.1), (X, 0.2))
    config.k = 3
    compiled(X, 0.3)
    text = compiled.explain(X, 0.4)
    for part in ("is compiled", "config.k changed", "config.k == 3", "tanh(", "Kernels"):
        assert part in text


@pytest.mark.parametrize("converts", [False, True])
def test_explain_changes_nothing(converts):
    def build():
        box = types.SimpleNamespace(n=0, log=[], total=np.zeros(3), w=ag.Parameter(X))
        return X.copy(), box, [1], np.random.default_rng(0)

    def f(x, box, items, rng):
        x += rng.normal()
        box.w -= x
        box.n, box.new = box.n + 1, x
        box.log.append(x)
        items.append(2)
        if converts:
            box.total += x
            np.asarray(x)[0] = box.w.data[0] = 7

    compiled, (*ours, rng), (*theirs, fresh) = ag.jit(f), build(), build()
    assert "runs eagerly" in compiled.explain(*ours, rng)
    assert_identical([ours, rng.normal()], [theirs, fresh.normal()])
    assert compiled.cache_info() == (0, 0, 0, 0)


def test_a_warning_points_at_the_call():
    with pytest.warns(UserWarning, match="converts a value for float") as caught:
        ag.jit(sourceless(lambda x: float(x[0])))(X)
    assert caught[0].filename == __file__


SCRIPT = """
import autograd as ag, autograd.numpy as np
k = 2
f = ag.jit(ag.grad(lambda x: np.sum(np.array([x, x]) * k)))
for k in (2, 2, 3):
    print(f(np.ones(1))[0])
print(*f.cache_info())
"""


def test_a_script():
    command, root = [sys.executable, "-Werror", "-c", SCRIPT], Path(__file__).parents[3]
    done = subprocess.run(command, capture_output=True, text=True, cwd=root, check=True)
    assert done.stdout.split() == "4.0 4.0 6.0 1 2 0 2".split()
