"""What a tracing compiler usually gets wrong about arguments and results."""

import collections
import dataclasses
import itertools
import math
import types

import numpy as np
import pytest

import autograd as ag
from tests.compiler.same import Box, State, X, agrees, assert_identical, warnings_of
from tests.sourceless import sourceless

Pair = collections.namedtuple("Pair", "a b")
CAPTURED, TENSOR = [np.ones(3)], ag.Tensor(np.ones(3))


def written(x):
    y = x[0, ...].copy()
    y += 1
    return y


ORDINARY = {
    "scalar": lambda x: x.sum(),
    "wrapped by the function": lambda x: (ag.Tensor(x) * 2, x * ag.Tensor(np.ones(3))[0], x * 2),
    "0-d array": lambda x: (x + 1)[0, ...],
    "0-d array that was written": written,
    "booleans and integers": lambda x: (x > 0, np.argmax(x), (x > 0).all()),
    "constants": lambda x: (None, 1, 2.5, "a", np.ones(2), np.float32(1), x.shape, x.dtype, float),
    "containers": lambda x: {"a": [x + 1, (x,)], 2: Pair(x * 2, None), "b": {}},
    "ordered dict": lambda x: collections.OrderedDict(b=x + 1, a=x.max()),
    "dataclass": lambda x: State(x + 1, 3),
    "object": lambda x: Box(types.SimpleNamespace(y=x + 1)),
    "captured": lambda x: CAPTURED,
    "from a captured Tensor": lambda x: (TENSOR * x, TENSOR * 2, TENSOR, x + 1),
    "in steps from a captured Tensor": lambda x: (TENSOR * 2 * x, TENSOR[::-1].T @ x, x + 1),
    "grad by a captured Tensor": ag.value_and_grad(lambda x: np.sum(TENSOR * 2 * x)),
    "least squares": lambda x: np.linalg.lstsq(np.stack([x, x * x], 1), np.ones(3)),
    "a polynomial fit": lambda x: np.polyfit(np.arange(3), x, 1),
    "view of the argument": lambda x: x[::-1][1:],
    "index from a value": lambda x: (x[np.argmax(x)], np.stack([x, x, x])[np.argmin(x)]),
    "view at a value": lambda x: x[None][np.argmin(x) * 0],
    "unpacking": lambda x: [a * b for a, b in itertools.pairwise(x)],
    "builtins": lambda x: sum(x) + len(x) + abs(x[0]) + math.sqrt(2),
    "zeros_like": lambda x: np.add(x, 1, out=np.zeros_like(x)),
    "sorting": lambda x: (np.sort(x), np.argsort(x), np.cumsum(x), np.median(x)),
    "algebra": lambda x: np.linalg.solve(np.outer(x, x) + np.eye(3), x),
    "einsum": lambda x: np.einsum("i,j->ij", x, x),
    "complex": lambda x: np.fft.fft(x) * 1j,
    "errstate": np.errstate(all="ignore")(lambda x: x / 0),
    "a test of another type": lambda x: x + isinstance(CAPTURED, list),
    "queries": lambda x: x.astype(np.result_type(x, 1)) * np.finfo(x.dtype).eps * np.size(x),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_functions_compile_once(kind):
    assert agrees(ORDINARY[kind], [X], [X[::-1] * 1.5], [X]).cache_info() == (2, 1, 0, 1)


def test_least_squares_has_residuals_only_at_full_rank():
    tall = np.stack([X, X * X], 1)
    calls = [[a, X + 1] for a in (tall, tall[:, [0, 0]].copy(), tall * 2)]
    assert agrees(np.linalg.lstsq, *calls).cache_info() == (1, 2, 0, 2)


@pytest.mark.parametrize("first", [0, 1])
def test_is_tells_one_array_from_two(first):
    def kernel(x, y):
        return x * y + (x is y) + 2 * (x is CAPTURED[0])

    calls = [[X, X + 1], [X, X], [CAPTURED[0], X], [X, X + 2]][first:]
    with pytest.warns(Warning, match="one array by two ways"):
        assert agrees(kernel, *calls).cache_info().eager == 2


def test_a_captured_record_follows_its_array():
    table = np.ones(2, [("k", float)])
    row = table[0]
    with pytest.warns(Warning, match="row is a record"):
        compiled = agrees(lambda x: x * row["k"], [X])
    table["k"] = 3
    assert_identical(compiled(X), X * 3)


def test_results_share_memory_with_each_other_as_the_function_had_it():
    def parts(x):
        y = np.outer(x, x)
        return y[1:], y.T, y, y, y + 0

    def caller(fn, x):
        rows, flipped, y, same, other = fn(x)
        rows *= x
        return np.sum(flipped * y + same * other)

    compiled = ag.jit(parts)
    for x in (X, X + 1):
        assert_identical(caller(compiled, x), caller(parts, x))
        assert_identical(ag.grad(caller, 1)(compiled, x), ag.grad(caller, 1)(parts, x))
    assert not np.shares_memory(compiled(X)[2], compiled(X)[2]) and not compiled.cache_info().eager


def test_containers_as_arguments():
    calls = [[Pair({"x": [X + k], 1: None}, 2)] for k in range(2)]
    assert agrees(lambda p: p.a["x"][0] * p.b, *calls).cache_info() == (1, 1, 0, 1)


def test_a_dataclass_goes_in_and_comes_out():
    @dataclasses.dataclass(frozen=True)
    class Point:
        x: np.ndarray
        name: str

        def moved(self):
            return dataclasses.replace(self, x=self.x + 1)

    compiled = agrees(Point.moved, *[[Point(X * k, "p")] for k in range(3)])
    assert compiled.cache_info() == (2, 1, 0, 1)


def test_keywords():
    compiled = ag.jit(lambda x, self=1, **more: {"self": x * self, **more})
    for options in ({"a": X}, {"b": X}, {"self": X}, {"a": X, "b": 1}, {"b": 1, "a": X}, {"a": -X}):
        assert_identical(compiled(X, **options), compiled.__wrapped__(X, **options))
    assert compiled.cache_info() == (1, 5, 0, 5)


def test_equal_numbers_of_different_types_differ():
    numbers = [1, 1.0, True, np.float32(1), np.int8(1), 1 + 0j, np.array(1.0)]
    calls = [(np.arange(3, dtype=np.int8), k) for k in numbers]
    assert agrees(lambda x, k: (x * k, k), *calls, *calls).cache_info() == (7, 7, 0, 7)


@pytest.mark.parametrize("values", list(itertools.permutations([0.0, -0.0, math.nan], 2)))
def test_signed_zeros_and_nan(values):
    agrees(lambda x, k: np.copysign(x, k) + k, *[(X, k) for k in values * 2])


FLOATS = [0.5, 0.25, 3.0, -1.5, 0.75, 7.0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, int])
@pytest.mark.parametrize(
    "fn",
    [
        lambda x, k: x - k * x,
        lambda x, k: (x * (1 - k**2) / (1 / k), -k, abs(k), k),
        lambda x, k: (np.exp(k) * x, np.clip(x, -abs(k), abs(k)), np.where(x > 0, k, x)),
        lambda x, k: (np.full_like(x, k), np.maximum(x, k), x * round(k, 1) * divmod(k, 2)[1]),
        lambda x, k: ag.value_and_grad(lambda y: np.sum(k * y * y))(x * 0.5),
        lambda x, k: ag.value_and_grad(lambda k: np.sum(k * x * k))(k),
    ],
)
def test_a_float_that_keeps_changing_becomes_an_input(fn, dtype):
    assert agrees(fn, *[(X.astype(dtype), k) for k in FLOATS]).cache_info() == (4, 2, 0, 2)


def test_a_changing_float_compares_as_in_python():
    def f(x, k):
        return x * ((k > 0) + (k > 1)) * max(k, 0.3), k == 3

    agrees(f, *[(X.astype(np.float32), k) for k in FLOATS])


@pytest.mark.filterwarnings("ignore:jit.* runs eagerly")
def test_a_changing_float_fails_as_in_python():
    compiled = agrees(lambda x, k: x * (1 / k) * k**0.5, *[(X, k) for k in FLOATS])
    with pytest.raises(ZeroDivisionError):
        compiled(X, 0.0)
    hits = compiled.cache_info().hits
    compiled(X, 9.0)
    assert compiled.cache_info().hits == hits + 1


def test_a_float_that_python_needs_compiles_for_a_few_values():
    def f(x, k):
        return x * math.copysign(math.cos(k), k)

    few = [(X, k) for k in [0.5, 0.0, -0.0, 1.5] * 2]
    assert agrees(f, *few).cache_info() == (6, 2, 0, 2)  # Followed `math` needs no Python float.
    compiled = agrees(sourceless(f), *few)
    assert compiled.cache_info() == (4, 4, 0, 4)
    many = np.linspace(2, 3, 40).tolist()
    (warning,) = warnings_of(lambda: [assert_identical(compiled(X, k), f(X, k)) for k in many])
    assert "converts a value" in warning and compiled.cache_info().size < 10


def test_each_way_through_the_branches_is_compiled_once():
    def f(x):
        y = x * 2 if x[0] > 0 else x - 1
        return y.sum() if y[1] > 0 else y

    calls = [[np.array([a, b])] for a in (3.0, -3.0) for b in (3.0, -3.0)]
    assert agrees(f, *calls, *calls, *calls[::-1]).cache_info() == (8, 4, 0, 4)


def test_loops_and_sizes_from_values():
    def f(x, n):
        while x.max() > 1:
            x = x / 2
        return [x[:n]] * int(x[0] > 0)

    calls = [(X * k, np.int64(n)) for k, n in [(1, 1), (8, 1), (7, 1), (8, 2), (1, 1)]]
    assert agrees(f, *calls).cache_info() == (2, 3, 0, 3)


def test_one_eager_branch_leaves_the_others_compiled():
    def f(x):
        return x + 1 if x[0] > 0 else float(x[0])

    assert agrees(f, *[[x] for x in (X, -X) * 2]).cache_info().eager == 0
    compiled = agrees(sourceless(f), [X])
    assert len(warnings_of(lambda: [assert_identical(compiled(x), f(x)) for x in (-X, X) * 2])) == 1
    assert compiled.cache_info() == (2, 1, 2, 1)


def test_writes_reach_the_arguments_and_their_views():
    def f(state):
        row = state["a"][0]
        state["a"][:, 1:] *= 2
        row += state["b"]
        state["b"] -= 1
        return row, state["a"]

    compiled = ag.jit(f)
    ours, theirs = ({"a": np.ones((2, 3)), "b": X.copy()} for _ in range(2))
    for _ in range(3):
        row, whole = compiled(ours)
        assert_identical([(row, whole), ours], [f(theirs), theirs])
        assert whole is ours["a"] and np.shares_memory(row, whole)
    assert compiled.cache_info() == (2, 1, 0, 1)


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("other", [lambda x: x, lambda x: x[:]], ids=["same", "view"])
@pytest.mark.parametrize("wrap", [np.array, ag.Tensor])
def test_aliased_arguments(wrap, other, warm):
    def f(a, b):
        a += 1
        return b * 2

    compiled, x = ag.jit(f), wrap(X.copy())
    if warm:
        compiled(wrap(X.copy()), wrap(X.copy()))
    with pytest.warns(UserWarning, match="shares memory"):
        assert_identical(compiled(x, other(x)), wrap((X + 1) * 2))
    assert_identical(x, wrap(X + 1))


def test_results_share_memory_with_nothing():
    w = ag.Parameter(X)

    def f(x):
        return x * 1, x.copy(), np.zeros(3), CAPTURED[0] * 1, np.exp(x), np.exp(x), w * 1, w.clone()

    compiled = ag.jit(f)
    found = [np.asarray(y) for _ in range(3) for y in compiled(X)]
    for a, b in itertools.combinations([*found, X, CAPTURED[0], w.data], 2):
        assert not np.shares_memory(a, b)
    assert all(y.flags.writeable for y in found)


def test_parameters_are_read_and_written_live():
    def build():
        w, count = ag.Parameter(X), ag.Parameter(0.0)

        def step(x, rate):
            loss, g = ag.value_and_grad(lambda: np.sum((w * x - 1) ** 2), w)()
            w.assign(w - rate * g)
            w[0] += 0.25
            count.assign(count + 1)
            return loss, w[1:] * 1

        return step, [w, count]

    (step, theirs), (fn, ours) = build(), build()
    compiled = ag.jit(fn)
    for k in range(5):
        assert_identical([compiled(X + k, 0.01), ours], [step(X + k, 0.01), theirs])
    assert compiled.cache_info() == (4, 1, 0, 1)


@pytest.mark.parametrize("whole", [int, round, math.floor, math.ceil, math.trunc])
def test_a_float_that_becomes_an_integer_is_guarded_as_that_integer(whole):
    def f(x):
        return [1.0, 2.0, 3.0][whole(x[0])] * x[0] ** 2

    compiled = ag.jit(ag.grad(f))
    for x in [0.1, 0.2, 0.3, 1.2, 1.3, -1.2, 0.4]:
        assert compiled(np.array([x])) == pytest.approx([[2, 4, 6][whole(x)] * x])
    assert compiled.cache_info().misses == 3
