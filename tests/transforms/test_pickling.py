"""A transformed function can go to another process."""

import copy
import inspect
import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest

import autograd as ag
from autograd import extend, nn

X = np.array([1.0, 2.0])
W = ag.Parameter(X, name="w")


def cubes(x):
    """Its docstring."""
    return np.sum(np.asarray(x) ** 3)


def weighted(x):
    return np.sum(W**2 * x)


def doubled(ans, x):
    return lambda g: 2 * g * x


def with_rules():
    opaque = extend.primitive(cubes)
    extend.defvjp(opaque, doubled)
    extend.defjvp(opaque, None)
    return opaque


@ag.grad
def decorated(x):
    return np.sum(x**2)


class Net(nn.Module):
    def __init__(self):
        self.w = ag.Parameter(X)
        self.step = ag.grad(self.loss, iter([self.w]))

    def loss(self, x):
        return np.sum(self.w**2 * x)

    by_input = ag.grad(loss, 1)


MAKERS = {
    "grad": lambda: ag.grad(cubes),
    "value_and_grad": lambda: ag.value_and_grad(fn=cubes, argnum=[0]),
    "jacfwd": lambda: ag.jacfwd(np.sin),
    "hessian": lambda: ag.hessian(cubes),
    "sparse": lambda: ag.hessian(cubes, sparse=True),
    "pattern": lambda: ag.jacobian(np.sin, sparse=np.eye(2)),
    "nested": lambda: ag.jit(ag.vmap(ag.grad(ag.recompute(cubes)))),
    "HIPS": lambda: ag.elementwise_grad(ag.deriv(np.sin)),
    "defvjp": lambda: ag.grad(with_rules()),
    "decorator": lambda: decorated,
    "a global weight": lambda: ag.value_and_grad(weighted, {"w": W}),
    "a global weight, twice": lambda: ag.jit(ag.grad(ag.grad(weighted, W), W)),
    "a model that holds it": lambda: Net().step,
    "method": lambda: Net().by_input,
}


def dense(x):
    return x.toarray() if hasattr(x, "toarray") else x


@pytest.mark.parametrize("name", MAKERS)
def test_it_is_pickled_before_and_after_a_call(name):
    f = MAKERS[name]()
    early, expected = pickle.dumps(f), dense(f(X))
    for stored in (early, pickle.dumps(f), cloudpickle.dumps(f)):
        np.testing.assert_equal(dense(pickle.loads(stored)(X)), expected)


def test_closures_and_rules_that_call_their_primitive():
    w, negated = ag.Parameter(X), ag.primitive(lambda x: -x)
    negated.bprop(lambda x, out, dout: 5 * negated(dout))
    hook = ag.hook_backward(lambda gradients: (2 * gradients[0],))
    f = ag.grad(lambda: np.sum(negated(hook(w))), w)
    assert pickle.loads(cloudpickle.dumps(f))().tolist() == [-10, -10]


def test_a_global_weight_with_other_values_is_refused():
    stored = pickle.dumps(ag.grad(weighted, W))
    W.assign(2 * X)
    try:
        with pytest.raises(ValueError, match="other values in this process"):
            pickle.loads(stored)
    finally:
        W.assign(X)


def test_it_still_passes_for_a_function():
    f = ag.grad(cubes)
    assert (f.__name__, f.__doc__, f.__module__) == ("cubes", "Its docstring.", __name__)
    assert inspect.signature(f) == inspect.signature(cubes) and inspect.getfullargspec(f)
    assert copy.deepcopy(f) is f and pickle.loads(pickle.dumps(decorated)) is decorated


NOTEBOOK = """
import cloudpickle, math, sys
import autograd as ag

@ag.primitive
def double(x):
    return 2 * x

@double.bprop
def _(x, out, dout):
    return double(dout)

@ag.jit
@ag.grad
def slope(x):
    return double(math.sin(x))

sys.stdout.buffer.write(cloudpickle.dumps(slope))
"""


def test_decorated_functions_of_a_main_module_without_a_file_bring_their_source():
    sender = subprocess.run([sys.executable, "-c", NOTEBOOK], check=True, stdout=subprocess.PIPE)
    assert pickle.loads(sender.stdout)(0.0) == 2


def test_a_function_that_is_sent_alone_is_followed_from_its_file():
    sent = pickle.loads(cloudpickle.dumps(lambda x: np.array([x, x]).sum()))
    assert ag.grad(sent)(1.0) == 2
