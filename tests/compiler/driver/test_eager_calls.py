"""What `jit` cannot compile still gives the same, with its effects made once."""

import itertools
import random
import time

import numpy as np
import pytest

import autograd as ag
from tests.compiler.same import Box, State, X, agrees, assert_identical, cases, name, warnings_of
from tests.sourceless import sourceless

EFFECTS = []  # Each returns a function, a piece of the reason, and the state that it changes.
effect = cases(EFFECTS)


@effect
def draws_without_source():
    model = Box(np.random.default_rng(0))
    return sourceless(lambda x: x + model.value.normal()), "random", None


@effect
def standard_library_draws():
    random.seed(0)
    return lambda x: x + random.random(), "random", None


@effect
def reseeding():
    return lambda x: (np.random.seed(1), x + np.random.rand()), "seed", None


@effect
def clock():
    return lambda x: x + (time.time() > 0), "time.time", None


@effect
def iterator():
    numbers = itertools.count()
    return lambda x: x + next(numbers), "numbers", None


@effect
def counter():
    calls = 0

    def f(x):
        nonlocal calls
        calls += 1
        return x * calls

    return f, "changes calls", None


@effect
def appended_log():
    log = []
    return lambda x: log.append({"sum": x.sum(), "box": Box(x * 2)}), "changes log", log


@effect
def stored_attribute():
    box = Box(0)

    def f(x):
        box.value = box.fresh = x + box.value
        return box.value

    return f, "changes", box


@effect
def captured_buffer():
    total = np.zeros(3)
    return lambda x: np.add(total, x, out=total) * 1, "changes total", total


@effect
def conversion():
    log = []
    return lambda x: log.append(1) or (float(x[0]), np.asarray(x) * 2, x.tolist()), "log", log


@effect
def writes_on_both_sides_of_a_conversion():
    def f(x):
        y = x * 2
        a, b = np.asarray(x), np.asarray(y[1:])
        x[0] = 9
        y += 1
        b[0] = a[1] = 7
        return a * 1, b, x * y

    return sourceless(f), "converts", None


@effect
def plain_buffer():
    def f(x):
        out = np.zeros(3)
        out[1:] = x[:2]
        return out

    return sourceless(f), "converts", None


@effect
def text():
    return lambda x: f"{x[0]:.2f} {x}", "text", None


@effect
def opaque_primitive():
    seen = []
    body = ag.primitive(lambda x: seen.append(type(x).__name__) or x * len(seen))
    return lambda x: body(x + 1), "", seen


@effect
def type_test():
    return sourceless(lambda x: x + isinstance(x, np.ndarray)), "tests whether", None


@effect
def something_only_arrays_can_do():
    return lambda x: {x[0]: x + 1}, "on Tensors", None


@effect
def new_parameter():
    return lambda x: ag.Parameter(np.ones(3)) * x, "makes", None


@pytest.mark.parametrize("build", EFFECTS, ids=name)
def test_what_cannot_compile_runs_once_with_one_warning(build):
    fn, _, theirs = build()
    expected = [fn(X + k) for k in range(6)]
    fn, reason, ours = build()
    compiled, found = ag.jit(fn), []
    (warning,) = warnings_of(lambda: found.extend(compiled(X + k) for k in range(6)))
    assert_identical([found, ours], [expected, theirs])
    assert "runs eagerly" in warning and reason in warning
    assert compiled.cache_info() == (0, 0, 6, 0)


@pytest.mark.parametrize(
    "build", [writes_on_both_sides_of_a_conversion, plain_buffer, type_test], ids=name
)
def test_the_same_compiles_where_it_is_followed(build, monkeypatch):
    monkeypatch.setitem(globals(), "sourceless", lambda fn: fn)
    fn = build()[0]
    compiled = ag.jit(fn)
    assert_identical([compiled(X + k) for k in range(3)], [fn(X + k) for k in range(3)])
    assert compiled.cache_info() == (2, 1, 0, 1)


@pytest.mark.filterwarnings("ignore:jit.* runs eagerly")
class TestEagerResults:
    def test_a_returned_closure_holds_arrays(self):
        def f(x):
            y = x + 1
            return lambda: y

        assert_identical(ag.jit(f)(X)(), X + 1)

    def test_a_generator_yields_arrays(self):
        assert_identical(list(ag.jit(lambda x: (x * k for k in (1, 2)))(X)), [X, X * 2])

    def test_tests_for_types_get_the_eager_answer(self):
        agrees(lambda x: hasattr(x, "register_hook"), [X])
        for test in (lambda k: hasattr(k, "shape"), lambda k: isinstance(k, float)):
            agrees(test, [0.5], [1.5], [np.float64(1)], [X])

    def test_edits_reach_the_argument_containers(self):
        def f(items, table, state):
            items.append(items[0] * 2)
            table["y"] = table.pop("x") + 1
            state.x, state.steps = state.x + 1, state.steps + 1
            return items

        ours, theirs = ([[X], {"x": X}, State(X)] for _ in range(2))
        assert ag.jit(f)(*ours) is ours[0]
        f(*theirs)
        assert_identical(ours, theirs)

    def test_a_file_is_read_again(self, tmp_path):
        path = tmp_path / "k"
        for fn in (lambda x: x * float(path.read_text()), lambda x: x * np.loadtxt(path)):
            compiled = ag.jit(fn)
            for k in (1, 2):
                path.write_text(str(k))
                assert_identical(compiled(X), X * k)

    def test_an_attribute_of_a_dict_is_not_frozen(self):
        options = type("Options", (dict,), {})(a=X)
        compiled = ag.jit(lambda options: options["a"] * options.k)
        for options.k in (1, 2):
            assert_identical(compiled(options), X * options.k)

    def test_containers_that_contain_themselves(self):
        def loop(x):
            items = [x + 1]
            items.append(items)
            return items

        found = ag.jit(loop)(X)
        assert found[1] is found
        agrees(lambda items: items[1][0] * 2, [found])

    def test_unusual_arrays(self):
        masked = np.ma.array(X, mask=[0, 1, 0])
        agrees(lambda x: x.sum(), [masked], [X.astype(">f8")], [np.array([1, 2], object)])

    def test_an_error_that_the_function_catches(self):
        def is_definite(a):
            try:
                np.linalg.cholesky(a)
            except np.linalg.LinAlgError:
                return False
            return True

        agrees(is_definite, [np.eye(2)], [-np.eye(2)], [np.eye(2)])
        agrees(is_definite, [-np.eye(2)], [np.eye(2)])


@pytest.mark.parametrize("good_calls", [0, 2])
def test_a_program_that_fails_where_the_function_does_not_warns_once(good_calls, monkeypatch):
    def fail(*args):
        raise ValueError("a fault in the executor")

    compiled, results = ag.jit(lambda x: x * 2), []
    for _ in range(good_calls):
        compiled(X)
    monkeypatch.setattr("autograd.compiler.driver.running.Runnable.executor", fail)
    with pytest.warns(UserWarning, match="a fault in the executor.*report it") as caught:
        results += [compiled(X) for _ in range(3)]
    assert [warning.filename for warning in caught] == [__file__]
    np.testing.assert_array_equal(results, [X * 2] * 3)


def test_a_cache_that_fills_once_does_not_keep_it_eager():
    table = {}

    def f(x):
        if "grid" not in table:
            table["grid"] = np.arange(3.0)
        return x * table["grid"]

    compiled = ag.jit(f)
    warnings_of(lambda: [compiled(X) for _ in range(4)])
    assert compiled.cache_info() == (2, 1, 1, 1)


def test_errors_are_the_functions_own_and_spoil_nothing():
    def f(x, k):
        if x[0] < 0:
            raise KeyError("negative")
        return x[k]

    compiled = agrees(f, (X, np.int64(1)))
    with pytest.raises(KeyError, match="negative"):
        compiled(-X, np.int64(1))
    with pytest.raises(IndexError):
        compiled(X, np.int64(7))
    assert compiled(X, np.int64(2)) == 2 and compiled.cache_info().hits == 1


def test_an_effect_before_an_error_happens_once():
    log = []

    def f(x):
        log.append(x.sum())
        raise KeyError

    with pytest.raises(KeyError):
        ag.jit(f)(X)
    assert_identical(log, [X.sum()])
