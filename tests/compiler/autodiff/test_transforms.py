"""`jit` inside and around the other transforms, and the graph node."""

import gc
import weakref

import numpy as np
import pytest

import autograd as ag
from autograd.compiler.autodiff.graph import GraphBackwardNode
from autograd.engine.reverse.variables import LEAF, OUTPUT
from tests.compiler.same import X, agrees, assert_identical
from tests.sourceless import sourceless

A = np.array([[2.0, 0.5, 0.1], [0.3, 1.5, 0.2], [0.1, 0.4, 3.0]])


def smooth(x):
    return np.sum(np.sin(x) * np.linalg.solve((A * x**2 + np.eye(3)).T, x))


TRANSFORMS = {
    "grad": lambda f: ag.grad(lambda x: np.sum(f(x) ** 2)),
    "jvp": lambda f: lambda x: ag.jvp(f, (x,), (np.ones(3),))[1],
    "vmap": lambda f: lambda x: ag.vmap(f)(np.stack([x, x / 2])),
    "jacrev": ag.jacrev,
    "recompute": ag.recompute,
}


@pytest.mark.parametrize("outer", TRANSFORMS)
@pytest.mark.parametrize("inner", TRANSFORMS)
def test_jit_at_each_depth_of_two_transforms(outer, inner):
    outer, inner = TRANSFORMS[outer], TRANSFORMS[inner]
    expected = outer(inner(smooth))
    for fn in (outer(inner(ag.jit(smooth))), outer(ag.jit(inner(smooth))), ag.jit(expected)):
        for x in (X, X + 0.25):
            np.testing.assert_allclose(fn(x), expected(x), rtol=1e-10)


def test_a_matrix_that_a_rule_transposes_back():
    def f(a):
        return np.linalg.solve(a.T, a * a).sum()

    assert_identical(ag.grad(ag.jit(f))(A), ag.grad(f)(A))


@pytest.mark.parametrize("x", [np.array(2.0), np.float64(2), np.float32(2), 2.0], ids=repr)
@pytest.mark.parametrize("f", [lambda x: x + x, lambda x: np.where(x > 0, x, 0), lambda x: 1.0])
def test_a_gradient_without_axes_has_the_type_of_its_argument(f, x):
    agrees(ag.value_and_grad(f), [x], [type(x)(3) if np.isscalar(x) else x], [x])


def test_a_scalar_from_native_code_stays_one_under_grad(native):
    compiled = same_gradients(lambda x: np.sum(np.sin(x) * x), lambda f, x: f(x))
    assert "none:" not in compiled.explain(X)


def node_of(fn, *xs):
    """The one node that a compiled call records, and the pullback that keeps it alive."""
    compiled = ag.jit(fn)
    _, pull = ag.vjp(compiled, *xs)
    nodes = [getattr(entry, "node", None) for entry in pull._run.tape.variables]
    (node,) = [each for each in nodes if each not in (None, LEAF, OUTPUT)]
    assert type(node) is GraphBackwardNode
    return node, pull


def test_the_scope_keeps_only_what_backward_reads():
    node, _pull = node_of(lambda x: np.sin(np.exp(x + 1) + 2).sum(), X)
    assert_identical(sorted(node.saved, key=np.sum), [np.exp(X + 1), np.exp(X + 1) + 2])


def test_a_value_needed_for_its_shape_alone_is_not_kept():
    node, pull = node_of(lambda x, y: (x[1:] + y).reshape(-1).mean(), X, np.ones((4, 1)))
    assert node.saved == []
    assert_identical(pull(1.0), (np.array([0, 0.5, 0.5]), np.full((4, 1), 0.25)))


def test_backward_is_pruned_to_the_gradients_wanted():
    compiled = ag.jit(lambda x, y: np.sum(np.exp(x) + np.sin(y)))
    assert_identical(ag.grad(compiled, 0)(X, X), np.exp(X))
    (split,) = compiled._cache.entries[0].latest.runnable._splits.values()
    assert "cos" not in str(split.dense.run.optimised)
    assert_identical(ag.grad(compiled, 1)(X, X), np.cos(X))


def test_each_outstanding_call_has_its_own_scope():
    compiled = ag.jit(lambda x: np.exp(x) * x)
    runs = [ag.vjp(compiled, X + k) for k in range(3)]
    for k in (1, 0, 2, 1):
        runs[k][0][:] = 0
        assert_identical(runs[k][1](np.ones(3)), (np.exp(X + k) * (X + k + 1),))


def test_the_scope_goes_with_the_pullback():
    node, pull = node_of(lambda x: np.exp(x).sum(), X)
    saved = weakref.ref(node.saved[0])
    gc.disable()
    try:
        del node, pull
        assert saved() is None
    finally:
        gc.enable()


def same_gradients(f, around, *points):
    compiled = ag.jit(f)
    for x in points or (X, X * 0.5):
        expected = ag.value_and_grad(lambda x: around(f, x))(x)
        assert_identical(ag.value_and_grad(lambda x: around(compiled, x))(x), expected)
    return compiled


def test_an_output_that_is_an_input_through_writes():
    def f(y):
        y *= 2
        y[1:] += y[:-1] ** 2
        return y

    def around(f, x):
        y = x * 1
        out = f(y)
        assert out is y
        out[0] *= 3
        return np.sum(y * x)

    assert same_gradients(f, around).cache_info() == (1, 1, 0, 1)


def test_dict_outputs_of_which_some_are_unused():
    def f(x):
        return {"a": np.exp(x), "nan": np.sqrt(x * x * 0), "same": x, "k": np.argmax(x), "c": 1.0}

    same_gradients(f, lambda f, x: np.sum(f(x)["a"] * f(x)["same"]))


@pytest.mark.filterwarnings("ignore:invalid value")
def test_discarded_elements_stay_so_across_the_node():
    same_gradients(lambda x: np.sqrt(x), lambda f, x: np.where(x > 0, f(x), 0).sum())
    same_gradients(lambda x: np.sqrt(x), lambda f, x: f(x)[0])
    same_gradients(lambda y: y[::2].sum(), lambda f, x: f(np.sqrt(x)))
    same_gradients(lambda x: np.sqrt(x).sum(), lambda f, x: np.where(x[1] > 0, f(x), x[0]))


def test_branches_under_grad():
    def f(x):
        return np.sin(x) if x[0] > 0 else x**2

    assert same_gradients(f, lambda f, x: f(x).sum(), X, -X, X, -X).cache_info() == (2, 2, 0, 2)


def test_a_recording_hook_on_a_weight_fires_once_and_costs_no_compile():
    w, seen = ag.Parameter(X), []
    w.register_hook(seen.append)
    compiled = ag.jit(lambda x: x @ w)
    for k in range(3):
        ag.grad(compiled, w)(X + k)
    assert_identical(seen, [X + k for k in range(3)])
    assert compiled.cache_info() == (2, 1, 0, 1)


def clipped_by_a_hook(x):
    y = x * 3
    y.register_hook(lambda g: np.clip(g, -1, 1))
    return np.sum(y**2)


def clipped_by_hook_backward(x):
    y, z = ag.hook_backward(lambda gs: (np.clip(gs[0], -1, 1), gs[1]))(x * 3, x)
    return np.sum(y**2 + z)


def recomputed(x):
    return np.sum(ag.recompute(lambda y: np.tanh(y) ** 2)(x * 3))


@pytest.mark.parametrize("f", [clipped_by_a_hook, clipped_by_hook_backward, recomputed])
def test_pure_hooks_and_recompute_compile_with_their_grad(f):
    assert agrees(ag.grad(f), [X], [X / 20]).cache_info() == (1, 1, 0, 1)
    batch = np.stack([X, X / 20])
    assert_identical(ag.vmap(ag.jit(ag.grad(f)))(batch), ag.vmap(ag.grad(f))(batch))


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("by_node", [False, True])
def test_a_hook_inside_fires_once_for_a_grad_outside(warm, by_node):
    w = ag.Parameter(X)

    def f(x):
        y = x * w
        if by_node:
            return ag.hook_backward(lambda gs: (gs[0] * 2,))(y).sum()
        y.register_hook(lambda g: g * 2)
        return y.sum()

    compiled = agrees(f, *[[X]] * warm)
    with pytest.warns(UserWarning, match="hooks for a derivative"):
        for _ in range(2):
            assert_identical(ag.grad(compiled, w)(X), X * 2)
            assert_identical(ag.grad(compiled)(X), X * 2)


def test_a_hook_with_an_effect_fires_at_every_call():
    w, seen = ag.Parameter(X), []
    w.register_hook(seen.append)
    compiled = ag.jit(ag.grad(lambda x: x @ w, w))
    with pytest.warns(UserWarning, match="runs eagerly"):
        for k in range(5):
            compiled(X + k)
    assert_identical(seen, [X + k for k in range(5)])


def test_a_tracked_value_by_closure():
    def f(a):
        return ag.jit(lambda b: np.sum(a * b))(X)

    with pytest.warns(UserWarning, match="pass it as an argument"):
        assert_identical(ag.grad(f)(X * 2), X)
    assert agrees(f, [X], [X * 2]).cache_info() == (1, 1, 0, 1)


def test_stop_gradient_and_aux_and_seeds():
    def f(x):
        return np.sin(x) * ag.stop_gradient(x), {"n": x > 0}

    agrees(ag.grad(f, has_aux=True, sens_param=True, return_ids=True), (X, X), (X + 1, -X))
    same_gradients(f, lambda f, x: f(x)[0].sum())


def test_a_conversion_keeps_its_gradient_or_is_refused():
    def first(x):
        return float(x[0])

    for fn in (ag.grad(ag.jit(first)), ag.jit(ag.grad(first))):
        assert fn(X).tolist() == [1, 0, 0]
    for fn in (ag.grad(ag.jit(sourceless(first))), ag.jit(ag.grad(sourceless(first)))):
        with pytest.raises(TypeError, match="would cut its gradient"):
            fn(X)
