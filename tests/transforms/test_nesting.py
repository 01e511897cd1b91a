import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd.transforms import jacobians
from tests.checks import assert_same
from tests.memory import peak_bytes
from tests.sourceless import sourceless

X = np.array([0.3, -0.7, 1.1])
ROWS = np.random.default_rng(0).normal(size=(4, 3))
JACOBIANS = [ag.jacrev, ag.jacfwd]


def each_by_jvp(f):
    return lambda x: ag.jvp(f, (x,), (np.ones_like(x),))[1]


def each_by_vmap(f):
    return lambda x: ag.vmap(ag.grad(f))(x * np.ones((2,) + (1,) * x.ndim))[1]


def each_by_vjp(f):
    return lambda x: ag.vjp(ag.recompute(f), x)[1](np.ones_like(x))[0]


def test_any_three_in_any_order():
    ways = [ag.grad, each_by_jvp, each_by_vmap, each_by_vjp]
    for a, b, c in itertools.product(ways, repeat=3):
        assert_allclose(a(b(c(lambda x: x * np.sin(x))))(X), -3 * np.sin(X) - X * np.cos(X))


@pytest.mark.parametrize("outer, inner", list(itertools.product(JACOBIANS, repeat=2)))
def test_mixed_partials_by_positions_and_weights(outer, inner):
    (_, xy), (yx, _) = outer(inner(lambda x, y: x**y, (0, 1)), (0, 1))(4.0, 0.0)
    assert xy == yx == 0.25
    w = ag.Parameter(X)

    def f(x):
        return np.sum(x**2 * w**3)

    expected = [[2 * X**3, 6 * X**3], [6 * X**3, 6 * X**3]]
    expected = [[np.diag(block) for block in row] for row in expected]
    assert_same(outer(inner(f, 0, w), 0, w)(X), expected)
    assert_same(outer(inner(f, w), 0)(X), expected[0][1])
    assert_same(ag.hessian(f, 0, w)(X), expected)


@pytest.mark.parametrize("jacobian", JACOBIANS)
def test_shapes_and_structure(jacobian):
    frozen = ag.Parameter(np.ones(2), requires_grad=False)

    def f(d, n, s):
        return {"a": d["m"] @ X * s, "b": (s * n, 1.0)}, "aux", s * 2

    found, aux = jacobian(f, "all", {"k": frozen}, has_aux=True)({"m": ROWS}, 3, 2.0)
    (by_d, by_n, by_s), by_weight = found["a"]
    assert_allclose(by_d["m"], 2 * np.eye(4)[:, :, None] * X)
    assert_allclose(by_s, ROWS @ X)
    assert_array_equal(by_weight["k"], np.zeros((4, 2)), strict=True)
    assert by_n is None and aux == ("aux", 4) and [b[0][2] for b in found["b"]] == [3, 0]
    assert jacobian(np.sin)(np.ones((0, 2))).shape == (0, 2, 0, 2)
    assert jacobian(np.sin)(X.astype("f")).dtype == np.float32
    with pytest.raises(TypeError, match=r"output\[1\]"):
        jacobian(lambda x: (x, x > 0))(X)


def test_hessian_nests_and_runs_the_function_once():
    runs = []

    def f(x, y):
        runs.append(1)
        return np.sum(x**2) * y, "aux"

    ((xx, xy), (yx, yy)), aux = ag.hessian(f, (0, 1), has_aux=True)(X, 2.0)
    assert_same([xx, xy, yx, yy], [4 * np.eye(3), 2 * X, 2 * X, 0.0])
    assert aux == ("aux",) and runs == [1] and ag.jacobian is ag.jacrev


@pytest.mark.parametrize("jacobian", JACOBIANS)
def test_chunks_change_nothing(jacobian, monkeypatch):
    def everything():
        rng, count = np.random.default_rng(0), ag.Parameter(1.0)

        def f(a, b):
            count.assign(count + 1)
            return np.sin(a * b * rng.random(3) * count), b**2

        whole = jacobian(f, (0, 1))
        nested = ag.grad(lambda b: np.sum(whole(ROWS, b)[0][1] ** 2))(X)
        return whole(ROWS, X), nested, ag.vmap(whole, (None, 0))(ROWS, ROWS), count, rng.random()

    expected = everything()
    monkeypatch.setattr(jacobians, "BUDGET", 64)
    assert_same(everything(), expected)


def test_a_function_that_changes_between_chunks_is_refused():
    counter = itertools.count()
    with pytest.raises(RuntimeError, match="jacfwd"):
        ag.jacfwd(lambda x: x * next(counter))(np.ones(2000))


@pytest.mark.parametrize("jacobian", JACOBIANS)
def test_memory_is_bounded(jacobian, monkeypatch):
    monkeypatch.setattr(jacobians, "BUDGET", 2**17)
    wide = np.ones(200)

    def f(x):
        return np.sin(x[:, None] * wide).sum(axis=1)

    unchunked = 200**3 * 8
    assert peak_bytes(jacobian(f), np.ones(200)) < unchunked / 4


def test_one_singular_row_leaves_the_others_finite():
    assert_array_equal(ag.jacrev(np.sqrt)(np.array([0.0, 4.0])), [[np.inf, 0], [0, 0.25]])


def test_jvp_ignores_what_is_not_floating():
    out, tangent = ag.jvp(
        lambda d, n: (d["x"] * d["k"] * n, "text"), ({"x": X, "k": 2}, 3), ({"x": X, "k": None}, 0)
    )
    assert_same([out[0], tangent[0]], [6 * X, 6 * X])
    assert not np.shares_memory(ag.jvp(lambda x: x, (X,), (X,))[1], X)


def test_jvp_keeps_no_tape():
    def f(x):
        for _ in range(50):
            x = np.sin(x)
        return x

    x = np.ones(10_000)
    assert peak_bytes(ag.jvp, f, (x,), (x,)) < 10 * x.nbytes


def test_writes_of_constants_and_then_of_tracked_values():
    def f(x):
        y = np.zeros_like(x)
        y[0] = 1.0
        y[1] = x[0] * x[1]
        y[2] = y[1] * y[0]
        return y

    expected = np.array([[0, 0, 0], [X[1], X[0], 0], [X[1], X[0], 0]])
    for jacobian in JACOBIANS:
        assert_allclose(jacobian(f)(X), expected)
        assert_allclose(ag.vmap(jacobian(f))(X[None])[0], expected)
    assert_allclose(ag.jvp(f, (X,), (X,))[1], expected @ X)


@pytest.mark.parametrize(
    "args, tangents, error, message",
    [
        (X, X, TypeError, "tuples"),
        ((X,), (X, X), ValueError, "1 entries.*2"),
        ((X,), (X[:2],), ValueError, r"tangents\[0\] has shape \(2,\).*args\[0\].*\(3,\)"),
        (([X],), (X,), ValueError, r"tangents\[0\] is an array.*args\[0\] is a list"),
        ((X,), (X.astype("f"),), TypeError, "float32"),
        ((1.0, 2), (1.0, 1.0), TypeError, r"args\[1\]"),
    ],
)
def test_bad_tangents(args, tangents, error, message):
    with pytest.raises(error, match=message):
        ag.jvp(lambda *args: args, args, tangents)


def test_per_example_gradients():
    w, unused = ag.Parameter(X), ag.Parameter(np.ones(2))
    gradient = ag.value_and_grad(lambda x, y: (np.tanh(x @ w) - y) ** 2, [w, unused])
    values, (dw, zeros) = ag.vmap(gradient)(ROWS, ROWS[:, 0])
    assert_same(list(zip(values, dw, zeros, strict=True)), [gradient(x, x[0]) for x in ROWS])
    assert zeros.flags.writeable


def test_axes():
    log = []

    def f(d, seen, scale):
        seen.append(d["a"].shape)
        return {"sum": (d["a"] + d["b"]) * scale, "same": d["b"]}, 1.0

    axes = ({"a": -1, "b": None}, None), ({"sum": 1, "same": None}, 0)
    out, ones = ag.vmap(f, *axes)({"a": ROWS.T, "b": X}, log, scale=ROWS[:, 0])
    assert_same([out["sum"], out["same"], ones], [(ROWS + X).T * ROWS[:, 0], X, np.ones(4)])
    assert log == [(3,)]
    outer = ag.vmap(ag.vmap(lambda a, b: a * b, (None, 0)), (0, None))
    assert_allclose(outer(X, ROWS[:, 0]), X[:, None] * ROWS[:, 0])
    assert ag.vmap(np.sum)(np.ones((0, 3))).shape == (0,)
    assert not np.shares_memory(ag.vmap(lambda x: x[::-1])(ROWS), ROWS)


@pytest.mark.parametrize(
    "fn, axes, error, message",
    [
        (np.add, (0,), ValueError, r"args\[0\] has shape \(4, 3\).*args\[1\] has shape \(3,\)"),
        (np.add, (1,), ValueError, r"axis 1 of args\[1\]"),
        (np.add, ((0,),), ValueError, "in_axes is a tuple of 1"),
        (np.add, (None,), ValueError, "nothing"),
        (np.add, (0.5,), TypeError, "in_axes"),
        (np.add, ((0, None), None), ValueError, "out_axes"),
        (np.add, ((0, None), 2), ValueError, "out_axes"),
        (lambda a, b: a[0] > 0 and b, ((0, None),), TypeError, r"args\[0\].*\(\).*\(4,\)"),
        (sourceless(lambda a, b: float(a[0])), ((0, None),), TypeError, "vmap"),
        (lambda a, b: a[a > 0], ((0, None),), ValueError, "np.where"),
    ],
)
def test_bad_batches(fn, axes, error, message):
    with pytest.raises(error, match=message):
        ag.vmap(fn, *axes)(ROWS, X)


def test_a_batch_passes_through_float_in_followed_code():
    assert_same(ag.vmap(lambda a: float(a[0]))(ROWS), ROWS[:, 0])


def test_a_tensor_that_escapes_from_vmap_is_refused():
    kept = []
    ag.vmap(lambda x: kept.append(x) or x)(X)
    with pytest.raises(ValueError, match="escaped"):
        kept[0] + 1


def test_ids_are_not_batched():
    assert_array_equal(ag.get_grad(ag.vmap(ag.grad(np.square, return_ids=True))(X), 0), 2 * X)


def test_an_argument_of_an_outer_transform_may_change_after_use():
    def f(w, x):
        y = w * x
        buffer[:] = 0
        return y

    buffer = X.copy()
    assert_array_equal(ag.vmap(ag.grad(f), (None, 0))(1.0, buffer), X)
    buffer = X.copy()
    assert ag.jvp(ag.grad(f), (1.0, buffer), (0.0, X))[0] == X.sum()
