import numpy as np
import pytest

import autograd as ag
from autograd import extend
from autograd.extend import defjvp, defvjp, primitive
from autograd.numpy.numpy_vjps import unbroadcast_f
from autograd.test_util import check_grads
from tests import checks

X, Y = np.array([[0.5], [1.5]]), np.array([1.0, 2, 3])


def scaled(x, y, power=2):
    assert "Tensor" not in (type(x).__name__, type(y).__name__)
    return x * y**power


def by_x(ans, x, y, power=2):
    return unbroadcast_f(x, lambda g: g * y**power)


def by_y(ans, x, y, power=2):
    return unbroadcast_f(y, lambda g: g * power * ans / y)


@pytest.mark.parametrize("wrap", [primitive, ag.primitive])
def test_staged_rules_serve_every_transform(wrap):
    fn = wrap(scaled)
    defvjp(fn, by_x, by_y)
    checks.check_function(lambda x, y: fn(x, y, power=3), X, Y)


def test_the_variants_by_argnum():
    def tangent(argnum, g, ans, args, kwargs):
        return g * args[1] ** 2 if argnum == 0 else 2 * g * ans / args[1]

    one, several = primitive(scaled), primitive(scaled)
    extend.defvjp_argnum(one, lambda k, ans, args, kwargs: (by_x, by_y)[k](ans, *args))
    extend.defjvp_argnum(one, tangent)
    extend.defvjp_argnums(
        several, lambda ks, ans, args, _: lambda g: ((by_x, by_y)[k](ans, *args)(g) for k in ks)
    )
    extend.defjvp_argnums(
        several, lambda ks, gs, *call: sum(tangent(*p, *call) for p in zip(ks, gs, strict=True))
    )
    for fn in (one, several):
        for argnum in (0, 1, (0, 1)):
            check_grads(fn, argnum)(X, Y)


def test_linear_forward_rules():
    same, linear = primitive(scaled), primitive(lambda x, y: x * y)
    defjvp(same, "same", None)
    extend.def_linear(linear)
    checks.assert_same(ag.jvp(same, (X, Y), (X, Y))[1], X * Y**2)
    check_grads(linear, (0, 1), ["fwd"])(X, Y)


def test_only_the_rules_of_tracked_arguments_are_needed():
    fn = primitive(scaled)
    defvjp(fn, by_y, argnums=[1])
    defjvp(fn, lambda g, ans, x, y: 2 * g * ans / y, argnums=[1])
    check_grads(fn, 1)(ag.Tensor(X), Y)
    with pytest.raises(NotImplementedError, match="no VJP for argument 0"):
        ag.grad(fn)(X, Y)
    with pytest.raises(NotImplementedError, match="no JVP for argument 0"):
        ag.deriv(fn)(X, Y)
    defvjp(fn, None, by_y)
    assert not ag.grad(fn)(X, Y).any()


def test_containers_in_and_out():
    fn = primitive(lambda p: (p["a"] * p["b"][0], p["a"]))
    defvjp(fn, lambda ans, p: lambda g: {"b": [g[0] * p["a"]], "a": g[0] * p["b"][0] + g[1]})
    check_grads(fn)({"a": Y, "b": [Y + 1]})


def test_a_rule_that_needs_plain_arrays_still_gives_jacobians():
    fn = primitive(np.cumsum)
    defvjp(fn, lambda ans, x: lambda g: np.asarray(g)[::-1].cumsum()[::-1])
    checks.assert_same(ag.jacobian(fn)(Y), np.tri(3))


def test_a_maker_sees_the_state_that_its_call_left():
    state, gain = {}, np.array(2.0)

    @primitive
    def fn(x, gain):
        state["slope"] = np.cos(x)
        return gain * np.sin(x)

    def maker(ans, x, gain):
        slope = state["slope"]
        return lambda g: g * gain * slope

    def twice(x):
        y = fn(x, gain)
        gain[...] = 3
        return fn(y, gain)

    defvjp(fn, maker)
    checks.assert_same(ag.grad(twice)(Y), 6 * np.cos(2 * np.sin(Y)) * np.cos(Y))


def test_buffers_are_plain_where_the_arguments_are():
    def buffer():
        out = ag.numpy.zeros(3)
        assert type(out) is np.ndarray
        return out

    fn = primitive(lambda x: np.negative(x, out=buffer()))
    defvjp(fn, lambda ans, x: lambda g, out=buffer(): np.negative(g, out=out))  # noqa: B008
    checks.assert_same(ag.grad(fn)(Y), -np.ones(3))


def test_a_body_runs_once_whatever_it_returns():
    calls = []
    fn = primitive(lambda x: calls.append(x) or (2 * x, "note"))
    defvjp(fn, lambda ans, x: lambda g: 2 * g[0])
    checks.assert_same(ag.grad(lambda x: fn(x)[0] + fn(x)[0])(Y), np.full(3, 4.0))
    assert len(calls) == 2


def test_bodies_and_rules_may_write_to_what_they_get():
    fn = primitive(lambda x: np.multiply(x, 2, out=x))
    defvjp(fn, lambda ans, x: lambda g: np.multiply(g, 2, out=g))
    for wrap in (lambda f: f, ag.checkpoint):
        checks.assert_same(ag.grad(wrap(lambda x: (fn(x) + x) * x))(Y), 6 * Y)


def test_shapes_may_differ_by_broadcasting_alone():
    fn = primitive(np.sum)
    defvjp(fn, lambda ans, x: lambda g: g)
    checks.assert_same(ag.grad(fn)(Y), np.ones(3))
    defvjp(fn, lambda ans, x: lambda g: g * np.ones((3, 1)))
    with pytest.raises(ValueError, match=r"shape \(3, 1\) for \(3,\)"):
        ag.grad(fn)(Y)


def test_a_first_derivative_by_plain_arrays_takes_the_fast_path(monkeypatch):
    fn = primitive(scaled)
    defvjp(fn, by_x, by_y)
    monkeypatch.delattr(type(fn), "_general")
    checks.assert_same(ag.grad(fn, 1)(X, Y), 2 * X.sum() * Y)


def test_misuse_is_refused():
    fn = primitive(scaled)
    defvjp(fn, by_x, by_y)
    with pytest.raises(TypeError, match="by position"):
        ag.grad(lambda y: fn(X, y=y))(Y)
    with pytest.raises(TypeError, match="expected a function"):
        defvjp(X, by_x)
    with pytest.raises(TypeError, match="function or None"):
        defvjp(fn, "same")
    with pytest.raises(TypeError, match="closure"):
        ag.grad(lambda x: primitive(lambda y: x * y)(x))(1.0)


def test_notrace_primitive_is_a_constant():
    assert ag.grad(lambda x: x * extend.notrace_primitive(float)(x))(3.0) == 3
