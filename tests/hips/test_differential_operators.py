import numpy as np
import pytest

import autograd as ag
from autograd.differential_operators import make_jvp_reversemode
from tests.checks import assert_same

A = np.array([[1.0, 2], [0, -1], [3, 1]])
X, V, U = np.array([0.3, -0.2]), np.array([1.0, 2]), np.array([1.0, -1, 2])
J = np.cos(A @ X)[:, None] * A
H = -A.T @ (np.sin(A @ X)[:, None] * A)


def wave(a, x, shift=0.0):
    return np.sin(a @ x) + shift


def total(a, x):
    return wave(a, x).sum()


def test_first_order():
    pull, value = ag.make_vjp(wave, 1)(A, X, shift=1.0)
    assert_same([value, pull(U), pull([1, -1, 2])], [wave(A, X, 1), U @ J, U @ J])
    assert_same(ag.make_jvp(wave, argnum=1)(A, X)(V), [wave(A, X), J @ V])
    assert_same(make_jvp_reversemode(wave, 1)(A, X)(V), J @ V)
    assert_same(ag.deriv(wave, 1)(A, X), J.sum(1))
    assert_same(ag.elementwise_grad(wave, 1)(A, X), J.sum(0))
    assert_same(ag.vector_jacobian_product(wave, 1)(A, X, U), U @ J)
    assert_same(ag.grad_named(total, "x")(A, X), J.sum(0))
    assert_same(ag.grad(ag.checkpoint(total), 1)(A, X), J.sum(0))
    assert_same(ag.make_vjp(wave, [1, 0])(A, X)[0](U), [U @ J, np.outer(U * np.cos(A @ X), X)])


def test_second_order():
    hvp, gradient = ag.make_hvp(total, 1)(A, X)
    assert_same([hvp(V), gradient], [H @ V, J.sum(0)])
    assert_same(ag.hessian_vector_product(total, 1)(A, X, V), H @ V)
    assert_same(ag.make_ggnvp(wave, f_argnum=1)(A, X)(V), J.T @ J @ V)


def test_aux_and_names():
    assert ag.grad_and_aux(lambda x: (x * x, "note"))(3.0) == (6, "note")
    by_name = ag.multigrad_dict(lambda a, *rest, b=2.0, **more: a * b * rest[0] + more["c"])
    assert by_name(3.0, 5.0, c=1.0) == {"a": 10, "rest": (6,), "b": 15, "more": {"c": 1}}


def test_holomorphic_grad():
    assert ag.holomorphic_grad(np.exp)(1j) == pytest.approx(np.exp(1j))
    with pytest.warns(UserWarning, match="real input"):
        ag.holomorphic_grad(np.exp)(1.0)


def test_a_constant_result_has_zero_derivatives():
    assert ag.make_vjp(lambda x: x > 0)(1.0)[0](1.0) == 0
    assert_same(make_jvp_reversemode(lambda x: U)(X)(V), np.zeros(3))


def test_an_array_of_integers_is_promoted():
    assert_same(ag.elementwise_grad(np.sqrt)(np.array([1, 4])), np.array([0.5, 0.25]))


def test_bad_arguments_are_refused():
    with pytest.raises(TypeError, match="pass floats"):
        ag.make_vjp(lambda x: x[0] * x[1])((1.0, 2))
    with pytest.raises(ValueError, match="out of range"):
        ag.make_jvp(wave, 2)(A, X)
    with pytest.raises(ValueError, match="repeats"):
        ag.make_jvp(wave, (1, -1))(A, X)
    with pytest.raises(ValueError, match="shape"):
        ag.make_vjp(wave, 1)(A, X)[0](V)
