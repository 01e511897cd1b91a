"""What ceviche, legume and pymoo need beyond HIPS's documented interface."""

import numpy as np
import pytest

import autograd as ag
import autograd.numpy as anp
from autograd.core import VJPNode, backward_pass, make_jvp, make_vjp
from autograd.extend import defvjp, vspace
from autograd.tracer import new_box
from autograd.wrap_util import unary_to_nary

X = np.array([1.0, 2.0])


def test_the_space_of_a_tree():
    space = vspace({"a": X, "b": [1j]})
    basis = list(space.standard_basis())
    assert space.size == len(basis) == 4 and space.shape["a"] == vspace(2 * X) != vspace(1.0)
    assert [[space.inner_prod(u, v) for u in basis] for v in basis] == np.eye(4).tolist()
    assert space.add(space.ones(), space.scalar_mul(space.ones(), 2))["b"] == [3 + 3j]


def test_operators_on_functions_of_one_argument():
    @unary_to_nary
    def both(f, x, scale):
        return make_vjp(f, x)[0](scale * X), make_jvp(f, x)(scale * X)[1]

    np.testing.assert_equal(both(lambda a, x: a * x**2, 1, 2)(3.0, X), (12 * X**2,) * 2)


def test_recording_by_hand():
    y = anp.sin(new_box(X, 0, VJPNode.new_root())) * 2
    assert np.array_equal(y._value, 2 * np.sin(X))
    seeds = [new_box(row, 0, VJPNode.new_root()) for row in np.eye(2)]
    rows = anp.stack([backward_pass(seed, y._node) for seed in seeds])
    np.testing.assert_allclose(rows._value, np.diag(2 * np.cos(X)))
    with pytest.raises(NotImplementedError, match="backward_pass"):
        backward_pass(np.eye(2), rows._node)
    with pytest.raises(TypeError, match="computed from new_box"):
        ag.grad(lambda x: backward_pass(1.0, x._node))(1.0)


def test_a_rule_for_a_function_that_is_no_primitive_is_not_used():
    def square(x):
        return x * x

    defvjp(square, lambda ans, x: lambda g: 0.0)
    assert ag.grad(square)(3.0) == 6
    with pytest.warns(ag.GradientWarning, match="keeps its own derivative"):
        defvjp(anp.sqrt, lambda ans, x: lambda g: 0.0)


@pytest.mark.parametrize(
    "f",
    [
        lambda w: anp.sum(anp.array([w, 2 * w, 1], dtype=object)),
        lambda w: anp.sum(anp.array(np.array([w, 2 * w], dtype=object), dtype=float)),
        lambda w: anp.sum(anp.array([w * X, w, None], object)[0]),
    ],
)
def test_arrays_of_objects(f):
    assert ag.grad(f)(2.0) == 3
