import numpy as np
import pytest

import autograd as ag
from autograd.testing import check_grads

X = np.array([0.3, -0.7, 1.1])


def sine(errors, order=1):
    """The derivatives of sin as primitives, where `errors[order, mode]` scales one rule."""
    fn = ag.primitive(lambda x: np.sin(x + (order - 1) * np.pi / 2))

    def slope(x, mode):
        return sine(errors, order + 1)(x) * errors.get((order, mode), 1)

    fn.bprop(lambda x, out, dout: dout * slope(x, "reverse"))
    fn.tangent(lambda x, out, tangents: tangents[0] * slope(x, "forward"))
    return fn


@pytest.mark.parametrize("factor", [-1, 0, 1.001, np.nan])
@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_a_wrong_rule_is_found_at_its_order_and_in_its_mode(order, mode, factor):
    fn = sine({(order, mode): factor})
    if order > 1:
        check_grads(fn, (X,), order - 1)
    with pytest.raises(AssertionError, match=f"order {order}, by {mode}"):
        check_grads(fn, (X,), order)


@pytest.mark.parametrize("size", [1e-8, 1, 1e8])
@pytest.mark.parametrize("at", [0.4, X, X + 0.2j, X * 1000])
def test_the_verdict_does_not_depend_on_scale(size, at):
    check_grads(lambda x: size * sine({})(x), (at,))
    with pytest.raises(AssertionError):
        check_grads(lambda x: size * sine({(1, "reverse"): 1.001})(x), (at,))


def test_single_precision():
    check_grads(sine({}), (X.astype("f"),))
    with pytest.raises(AssertionError):
        check_grads(sine({(1, "reverse"): 1.1}), (X.astype("f"),))


def test_a_cut_gradient_and_one_wrong_element_in_many_are_found():
    with pytest.raises(AssertionError):
        check_grads(lambda d, n: d["x"] * ag.stop_gradient(d["x"]) * n, ({"x": X}, 2))
    factors = np.where(np.arange(1000) == 7, 1.01, 1)
    with pytest.raises(AssertionError):
        check_grads(sine({(1, "reverse"): factors}), (np.linspace(0, 1, 1000),))


def test_bad_calls():
    with pytest.raises(TypeError, match="tuple"):
        check_grads(np.sin, X)
    with pytest.raises(ValueError, match="floating"):
        check_grads(np.sin, (1,))
    with pytest.raises(ValueError, match="order"):
        check_grads(np.sin, (X,), 0)
