import numpy as np
import pytest

import autograd as ag
from autograd.builtins import DictBox
from autograd.misc import const_graph, flatten, optimizers
from autograd.misc.fixed_points import fixed_point
from autograd.misc.flatten import flatten_func
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.test_util import check_grads
from autograd.tracer import getval, isbox
from tests.checks import assert_same

TREE = {"b": [np.array([[3.0, 4]]), ()], "a": (1.0, {"z": 2.0})}


def test_flatten_goes_by_sorted_keys():
    vector, unflatten = flatten(TREE)
    assert vector.tolist() == [1, 2, 3, 4]
    back = unflatten(vector)
    vector[:] = 0
    assert back["a"] == TREE["a"] and back["b"][0].tolist() == [[3, 4]] and back["b"][1] == ()
    check_grads(lambda v: flatten(unflatten(v * v))[0])(np.arange(4.0))
    with pytest.raises(ValueError, match="4 numbers"):
        unflatten(np.ones(5))


def test_flatten_func_and_const_graph():
    fn, _, start = flatten_func(lambda tree, k: [k * tree["b"][0]], TREE)
    assert fn(start, 2).tolist() == [6, 8]
    assert const_graph(lambda x, y, z: x + y * z, 1.0, z=3.0)(2.0) == 7


@pytest.mark.parametrize(
    ("name", "first_step"), [("sgd", 0.2), ("rmsprop", 2 / 1.3**0.5), ("adam", 1.0)]
)
def test_optimizers(name, first_step):
    optimize, seen = getattr(optimizers, name), []
    gradient = ag.grad(lambda p, i: (p["x"] - 1) ** 2)
    found = optimize(gradient, {"x": 0.0}, lambda *a: seen.append(a), num_iters=1, step_size=0.5)
    assert found["x"] == pytest.approx(0.5 * first_step)
    assert seen == [({"x": 0}, 0, {"x": -2})]
    assert optimize(gradient, {"x": 0.0}, step_size=0.05)["x"] == pytest.approx(1, abs=0.03)
    check_grads(lambda s: optimize(gradient, {"x": 0.0}, num_iters=2, step_size=s), order=1)(0.1)


def test_fixed_point():
    def root(a):
        return fixed_point(
            lambda a: lambda x: (x + a) / (x + 1), a, 1.0, lambda x, y: abs(x - y), 1e-11
        )

    found = [root(4.0), ag.grad(root)(4.0), ag.deriv(root)(4.0), ag.grad(ag.grad(root))(4.0)]
    assert found == pytest.approx([2, 1 / 4, 1 / 4, -1 / 32])
    assert ag.grad(lambda a: 1e-20 * root(a))(4.0) * 1e20 == pytest.approx(1 / 4)


def test_make_diagonal():
    found = ag.numpy.make_diagonal([[1.0, np.inf]], axis1=-1, axis2=-2)
    assert found.tolist() == [[[1, 0], [0, np.inf]]]


def test_joining_takes_any_iterable():
    assert ag.numpy.vstack(row for row in [[1], [2]]).tolist() == [[1], [2]]
    assert ag.grad(lambda d: ag.numpy.stack(d.values(), axis=0))({"a": 1.0}) == {"a": 1}


def test_the_aliases_see_through_tensors():
    def fn(tree):
        x, number = tree["b"][0], tree["a"][0]
        assert isinstance(tree, DictBox) and isinstance(x, ArrayBox) and isbox(x) and isbox(tree)
        assert ag.isinstance(x, np.ndarray) and ag.isinstance(number, float)
        assert ag.type(x) is np.ndarray and not ag.isinstance(x, (ag.list, ag.tuple, ag.dict))
        assert not isbox(getval(tree))
        return x * getval(x)

    assert_same(ag.grad(fn)(TREE)["b"], TREE["b"])
