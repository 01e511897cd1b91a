import math
import pickle

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd.testing import check_grads
from tests.checks import check_function
from tests.sourceless import sourceless

X = np.array([0.5, 2.0])


@ag.primitive
def cube(x):
    """Its docstring."""
    assert type(x).__name__ != "Tensor"
    return x**3


@cube.bprop
def _(x, out, dout):
    return 3 * x**2 * dout


def with_rule(body, bprop=None, tangent=None):
    fn = ag.primitive(body)
    if bprop:
        fn.bprop(bprop)
    if tangent:
        fn.tangent(tangent)
    return fn


def test_a_bprop_alone_serves_every_transform():
    check_function(cube, X, order=3)
    assert cube(2) == 8 and ag.grad(ag.grad(cube))(2.0) == 12
    assert cube.__doc__ == "Its docstring." and pickle.loads(pickle.dumps(cube)) is cube


def test_containers_in_and_out():
    def body(d, pair, label):
        return {"product": d["x"] * pair[0], "rest": (np.sin(pair[1]), label, d["x"] > 1)}

    def bprop(d, pair, label, out, dout):
        by_pair = dout["product"] * d["x"], dout["rest"][0] * np.cos(pair[1])
        return {"x": dout["product"] * pair[0]}, by_pair, None

    def tangent(d, pair, label, out, ts):
        product = ts[0]["x"] * pair[0] + d["x"] * ts[1][0]
        return {"product": product, "rest": (ts[1][1] * np.cos(pair[1]), None, None)}

    for fn in (with_rule(body, bprop), with_rule(body, bprop, tangent)):
        check_grads(lambda a, b, c, fn=fn: fn({"x": a}, (b, c), "label"), (X, X + 1, X - 1))
        check_grads(lambda a, fn=fn: fn({"x": X}, (X, a), "label")["rest"][0], (X,))


def test_keywords_and_defaults_reach_the_rule_as_it_asks_for_them():
    def scale(x, by=2.0):
        return x * by

    by_position = with_rule(scale, lambda x, by, out, dout: (dout * by, dout * x))
    by_keyword = with_rule(scale, lambda x, out, dout, by=2.0: dout * by)
    for fn in (by_position, by_keyword):
        assert [ag.grad(fn)(1.0), ag.grad(fn)(1.0, by=3.0)] == [2, 3]
    assert ag.grad(lambda s: by_position(by=s, x=5.0))(1.0) == 5
    hidden = with_rule(lambda x, *, by: x * by, lambda x, out, dout, by: dout * by)
    for transform in (ag.grad, ag.jacfwd):
        with pytest.raises(TypeError, match="by position"):
            transform(lambda s: hidden(1.0, by=s))(1.0)


def test_a_method_can_be_a_primitive():
    class Layer:
        factor = 3.0

        @ag.primitive
        def apply(self, x):
            return x * self.factor

        @apply.bprop
        def _(self, x, out, dout):
            return None, dout * self.factor

    assert ag.grad(Layer().apply)(1.0) == 3


def test_python_numbers_in_and_out():
    fn = with_rule(lambda x: (math.sin(x), int(x)), lambda x, out, dout: dout[0] * math.cos(x))
    assert ag.grad(lambda x: fn(x)[0])(2.0) == math.cos(2)
    assert ag.vmap(fn)(X)[1].tolist() == [0, 2]
    assert_allclose(ag.vmap(ag.grad(lambda x: fn(x)[0]))(X), np.cos(X))
    product = with_rule(lambda x, s: x * s, lambda x, s, out, dout: (dout * s, np.sum(dout * x)))
    value, g = ag.value_and_grad(product, 1)(X.astype("f"), 2.0)
    assert value.dtype == np.float32 and g == 2.5


@pytest.mark.parametrize("size", [2, 20_000])
def test_bodies_and_rules_may_write_to_what_they_get_and_reuse_what_they_return(size):
    buffer = np.empty(size)

    def body(x):
        x *= 2
        buffer[:] = x
        return buffer

    def bprop(x, out, dout):
        dout *= 2
        x[:] = out[:] = np.nan
        buffer[:] = dout
        return buffer

    double = with_rule(body, bprop)

    def f(x):
        y = double(x)
        return np.sum(x * x + y * y + double(3 * x))

    assert_array_equal(ag.grad(f)(np.ones(size)), 16)
    assert_array_equal(ag.vmap(double)(np.ones((2, size)) * X[:, None])[:, 0], 2 * X)


def test_a_rule_that_needs_plain_arrays_is_looped_over_a_batch():
    a = np.array([[2.0, 1.0], [0.0, 4.0]])

    def solve(b):
        return scipy.linalg.solve(a, b)

    def bprop(b, out, dout):
        return scipy.linalg.solve(a.T, dout)

    inverse = np.linalg.inv(a)
    assert_allclose(ag.jvp(with_rule(solve, bprop), (X,), (X,))[1], inverse @ X)
    fn = with_rule(solve, sourceless(bprop))
    assert_allclose(ag.jacrev(fn)(X), inverse)
    assert_allclose(ag.vmap(ag.grad(lambda b: fn(b) @ b))(np.eye(2)), inverse + inverse.T)
    with pytest.raises(NotImplementedError, match=r"solve\.tangent"):
        ag.jvp(fn, (X,), (X,))
    fn.tangent(lambda b, out, tangents: solve(tangents[0]))
    assert_allclose(ag.jacfwd(fn)(X), inverse)


@pytest.mark.parametrize(
    "result, message",
    [
        (X, "1 gradients for 2"),
        ((X, X, X), "3 gradients for 2"),
        ((X[:1], None), r"shape \(1,\).*\(2,\)"),
        ((X, X), "result 1 .* is an array, but input 1 is a tuple"),
    ],
)
def test_a_rules_results_are_checked(result, message):
    def total(x, pair):
        return x + pair[0] + pair[1]

    fn = with_rule(total, lambda *_: result, lambda *_: np.ones(3))
    with pytest.raises(ValueError, match=message) as caught:
        ag.grad(fn, (0, 1))(X, (X, X))
    assert "total" in str(caught.value)
    with pytest.raises(ValueError, match=r"tangent rule.*\(3,\).*\(2,\)"):
        ag.jacfwd(fn)(X, (X, X))


def test_none_is_a_zero_gradient():
    fn = with_rule(lambda x, y: x * y, lambda x, y, out, dout: (None, dout * x))
    for transform in (ag.grad, ag.jacfwd):
        assert transform(fn, (0, 1))(2.0, 3.0) == (0, 2)


def test_a_tracked_value_read_by_closure_is_refused():
    w = ag.Parameter(3.0)
    for body in (lambda x: x * w, lambda x: x * float(w)):
        fn = with_rule(body, lambda x, out, dout: dout * w)
        assert ag.grad(fn)(1.0) == 3
        for selection in ((0, w), (w,)):
            with pytest.raises(TypeError, match=r"closure|tracked"):
                ag.grad(fn, *selection)(1.0)
    with pytest.raises(TypeError, match="closure"):
        ag.grad(lambda x: ag.primitive(lambda y: x * y)(1.0))(1.0)


@pytest.mark.parametrize("transform", [ag.grad, ag.jacfwd])
def test_a_missing_rule_raises_only_if_a_gradient_must_pass(transform):
    fn = ag.primitive(math.gamma)

    def f(x, y):
        fn(x)
        return x * fn(y)  # the culprit

    assert transform(f)(1.0, 4.0) == 6
    assert transform(lambda x: x * (fn(x) > 0))(4.0) == 1
    with pytest.raises(NotImplementedError, match=r"(?s)gamma.*test_custom.py.*the culprit"):
        transform(f, 1)(1.0, 4.0)
