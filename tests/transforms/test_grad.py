import itertools
import warnings

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag

W, V = ag.Parameter(5.0, name="w"), ag.Parameter(7.0, name="v")


def f(x, y, z=1.0):
    return 2 * x + 3 * y + 4 * z + W * W + V * V


@pytest.mark.parametrize(
    "args, kwargs, expected",
    [
        ((), {}, 2),
        ((1,), {}, 3),
        ((np.int64(-1),), {}, 4),
        ((), {"argnum": 1}, 3),
        (((2, 0),), {}, (4, 2)),
        (([0],), {}, (2,)),
        ((range(2),), {}, (2, 3)),
        (("all",), {}, (2, 3, 4)),
        ((W,), {}, 10),
        (([W, V],), {}, (10, 14)),
        (({W},), {}, (10,)),
        ((iter([V]),), {}, (14,)),
        (({"k": V},), {}, {"k": 14}),
        ((), {"weights": [W, W]}, (10, 10)),
        ((None, W), {}, 10),
        (([], W), {}, 10),
        ((0, [W]), {}, (2, (10,))),
        ((0, []), {}, (2, ())),
        (((0, 1), {"k": V}), {}, ((2, 3), {"k": 14})),
    ],
)
def test_each_way_to_select(args, kwargs, expected):
    gradient = ag.grad(f, *args, **kwargs)
    assert gradient(1.0, 1.0, 1.0) == expected == gradient(1.0, 1.0, 1.0)
    assert gradient.__name__ == "f"


def test_all_has_none_for_what_is_not_differentiable():
    g = ag.grad(lambda a, n, s, d: a * n * d["x"], "all")(2.0, 3, "text", {"x": 1.0, "n": 1})
    assert g == (3, None, None, {"x": 6, "n": None})


def test_keywords_pass_through_and_have_no_position():
    assert ag.value_and_grad(f, -1)(1.0, 1.0, z=0.0) == (79, 3)


def test_aux_is_any_object_and_comes_back_plain():
    thing, log = object(), ["line"]

    def g(x):
        return x * x, {"y": x + np.ones(2)}, thing, log

    gradient, aux = ag.grad(g, has_aux=True)(3.0)
    assert gradient == 6 and type(aux[0]["y"]) is np.ndarray and aux[1] is thing and aux[2] is log
    (value, *aux), gradient = ag.value_and_grad(g, has_aux=True)(3.0)
    assert (value, len(aux), gradient) == (9, 3, 6)
    assert ag.grad(lambda x: ag.grad(g, has_aux=True)(x)[1][0]["y"].sum())(3.0) == 2
    with pytest.raises(TypeError, match="has_aux"):
        ag.grad(lambda x: x, has_aux=True)(np.ones(2))


def test_ids():
    result = ag.grad(f, (1, 0), [W, V], return_ids=True)(1.0, 1.0)
    assert result == (((1, 3), (0, 2)), (("w", 10), ("v", 14)))
    assert [ag.get_grad(result, key) for key in (0, 1, W, "v")] == [2, 3, 10, 14]
    assert ag.get_grad(ag.value_and_grad(f, return_ids=True)(1.0, 1.0), 0) == 2
    with pytest.raises(ValueError, match="no gradient for 2"):
        ag.get_grad(result, 2)
    for other in (ag.Parameter(1.0), ag.Parameter(1.0, name="w")):
        with pytest.raises(ValueError, match="unique"):
            ag.grad(f, [W, other], return_ids=True)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
def test_a_gradient_is_plain_and_like_its_argument(dtype, shape):
    x = np.ones(shape, dtype)
    for given in (x, ag.Tensor(x), ag.Parameter(x)):
        value, gs = ag.value_and_grad(lambda a, b: np.sum(a * np.float64(2)).real, (0, 1))(given, x)
        assert type(value) is np.float64
        for g, expected in zip(gs, (2, 0), strict=True):
            assert (type(g), g.shape, g.dtype) == (np.ndarray, shape, dtype)
            assert_array_equal(g, expected)


@pytest.mark.parametrize("size", [3, 20_000])
@pytest.mark.parametrize(
    "fn", [lambda a, b: a + b, lambda a, b: (a + b) * 2, lambda a, b: a, lambda a, b: (a + b)[::-1]]
)
def test_gradients_are_writable_and_share_nothing(fn, size):
    x, sens, w = np.ones(size), np.ones(size), ag.Parameter(np.ones(size))
    by_position, by_weight = ag.grad(lambda a, b: fn(a + w, b), (0, 1), [w, w], sens_param=True)(
        x, x, sens
    )
    assert all(g.flags.writeable for g in by_position + by_weight)
    for a, b in itertools.combinations([*by_position, *by_weight, x, sens, w.data], 2):
        assert not np.shares_memory(a, b)
    assert (sens == 1).all()


@pytest.mark.parametrize("make", [np.array, ag.Tensor, ag.Parameter])
def test_arguments_are_never_changed(make):
    def g(d):
        d["x"] *= 2
        d["x"][0] = 0
        return d.pop("x").sum()

    given = {"x": make(np.ones(2))}
    assert_array_equal(ag.grad(g)(given)["x"], [0, 2])
    assert given["x"].tolist() == [1, 1]


def test_unused_and_frozen_weights_get_zeros():
    frozen = ag.Parameter(np.ones(2), requires_grad=False)
    steps = ag.Parameter(3, requires_grad=False)
    gs = ag.grad(lambda: np.sum(frozen * W * steps), [frozen, W, V, steps])()
    assert [g.tolist() for g in gs] == [[0, 0], 6, 0, 0]
    assert ag.grad(lambda x: 1.0)(2.0) == 0


def test_outputs_are_summed_and_several_warn_at_the_users_line():
    assert_array_equal(ag.grad(lambda x: x * x)(np.array([1.0, 2.0])), [2, 4])
    for transform in (ag.grad, ag.value_and_grad):
        with pytest.warns(UserWarning, match="has_aux") as caught:
            result = transform(lambda x: (x, 2 * x, x > 0))(1.0)
        assert caught[0].filename == __file__
    assert result[1] == 3
    with warnings.catch_warnings(action="error"):
        ag.grad(lambda x: (x, x), sens_param=True)(1.0, (1.0, 2.0))


@pytest.mark.parametrize("out", [lambda x: None, lambda x: x > 0, lambda x: 3, lambda x: x * 1j])
def test_an_output_that_is_not_real_is_refused(out):
    with pytest.raises(TypeError, match=r"floating|complex"):
        ag.grad(out)(1.0)


def test_sens():
    g = ag.grad(lambda x: {"a": x * x, "b": x.sum(), "n": x > 0}, -1, sens_param=True)
    x = np.ones(2, "f")
    seed = {"b": 1, "a": np.array([1, 2], "f"), "n": None}
    assert g(x, seed).tolist() == g(x, sens=seed).tolist() == [3, 5]
    for bad, error, message in [
        (x, ValueError, "sens is an array"),
        ({**seed, "b": None}, ValueError, "None"),
        ({**seed, "a": 1.0}, ValueError, r"sens\['a'\] has shape \(\).*\(2,\)"),
        ({**seed, "a": np.ones(2)}, TypeError, "float64.*float32"),
    ]:
        with pytest.raises(error, match=message):
            g(x, bad)
    assert ag.grad(lambda s: ag.grad(lambda x: x * x, sens_param=True)(3.0, s))(1.0) == 6


def test_partials_stay_apart():
    x = np.array([2.0])
    for given in (x, ag.Tensor(x), ag.Parameter(x)):
        assert ag.grad(lambda a, b: a * b * b, (0, 1))(given, given) == (4, 8)
    for transform in (ag.grad, ag.jacrev, ag.jacfwd):
        assert transform(lambda a: a * W * W, 0, W)(W) == (25, 75)
    assert ag.grad(lambda a: a * W * W)(W) == 25


def test_kinks_and_ties():
    assert ag.grad(abs)(0.0) == 0
    assert_array_equal(ag.grad(np.linalg.norm)(np.zeros(2)), 0)
    assert_array_equal(ag.grad(np.std)(np.ones(2)), 0)
    assert_array_equal(ag.grad(np.max)(np.array([1.0, 1.0, 0.0])), [0.5, 0.5, 0])
    assert ag.grad(np.maximum, (0, 1))(1.0, 1.0) == (0.5, 0.5)


def test_complex_gradients_are_unconjugated():
    assert_allclose(ag.grad(lambda z: abs(z) ** 2)(3 + 4j), 6 - 8j)
    assert ag.grad(lambda z: z * z, sens_param=True)(3 + 4j, 1.0) == 6 + 8j
    g = ag.grad(lambda x: (x * (2 + 3j)).imag)(1.0)
    assert g == 3 and g.dtype == float


@pytest.mark.parametrize(
    "selection, args, error, message",
    [
        ((2,), (1.0, 1.0), ValueError, "position 2"),
        ((-3,), (1.0, 1.0), ValueError, "position -3"),
        (((1, -1),), (1.0, 1.0), ValueError, "repeated"),
        ((), (), ValueError, "out of range"),
        ((None,), (1.0,), ValueError, "nothing"),
        (([],), (1.0,), ValueError, "nothing"),
        (("all",), (1, "a"), ValueError, "nothing"),
        ((), ([],), ValueError, "nothing"),
        ((1,), (1.0, 3), TypeError, "argument 1.*int"),
        ((), (True,), TypeError, "bool"),
        ((), ("a",), TypeError, "str"),
        ((), (np.arange(2),), TypeError, "int64"),
        ((), (scipy.sparse.eye_array(2),), TypeError, "sparse"),
        ((None, [W, np.ones(2)]), (), TypeError, r"weights\[1\]"),
        ((ag.Tensor(1.0),), (), TypeError, "not a Parameter"),
        (([np.ones(2)],), (1.0,), TypeError, "Parameter"),
        ((ag.Parameter(3, name="n"),), (), TypeError, "'n'.*int64"),
        ((1.5,), (1.0,), TypeError, "1.5"),
    ],
)
def test_refused_before_the_function_runs(selection, args, error, message):
    with pytest.raises(error, match=message):
        ag.grad(lambda *args: pytest.fail("it ran"), *selection)(*args)


def test_pullbacks_work_in_any_order_and_again_without_a_second_run():
    runs = []

    def g(x, n):
        runs.append(x)
        return np.exp(x * n) * W, "aux"

    x = np.array([0.0, 1.0])
    out, first, aux = ag.vjp(g, x, 2, has_aux=True)
    second = ag.vjp(g, x, 1, weights=[W], has_aux=True)[1]
    out[...] = x[...] = np.nan
    for _ in range(2):
        (dx, dn), (dw,) = second(np.ones(2))
        assert_allclose(dx, [5, 5 * np.e])
        assert_allclose(dw, 1 + np.e)
        assert_allclose(first(np.ones(2))[0], [10, 10 * np.e**2])
    assert dn is None and aux == ("aux",) and len(runs) == 2
    with pytest.raises(ValueError, match=r"cotangent has shape \(3,\).*\(2,\)"):
        first(np.ones(3))
    with pytest.raises(ValueError, match=r"cotangent is a tuple.*\(3,\).*\(2,\)"):
        first((np.ones(3),))


def test_writing_to_a_value_or_aux_reaches_no_argument_or_weight():
    x, w, other = np.ones(20_000), ag.Parameter(np.ones(20_000)), ag.Parameter(np.ones(2))
    for result in ag.value_and_grad(lambda x: (x, x[::2], w, other), 0, w, has_aux=True)(x)[0]:
        result[...] = 0
    assert x.all() and w.data.all() and other.data.all()


def test_a_tensor_from_nested_lists_keeps_the_gradient():
    assert ag.grad(lambda t: np.linalg.det(ag.Tensor([[t, 1], [2, t]])))(3.0) == pytest.approx(6)
