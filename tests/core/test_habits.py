"""A habit from PyTorch or JAX gets an error with the remedy."""

import numpy as np
import pytest

import autograd as ag
from autograd import nn, optim


@pytest.mark.parametrize(
    ("habit", "error", "remedy"),
    [
        (lambda t: t.sum().backward(), AttributeError, "value_and_grad"),
        (lambda t: t.grad, AttributeError, "return values"),
        (lambda t: t.detach(), AttributeError, "stop_gradient"),
        (lambda t: t.at[0], AttributeError, "mutable"),
        (lambda t: t.sum(dim=0), TypeError, "axis="),
        (lambda t: ag.numpy.sum(t, dim=0), TypeError, "axis="),
        (lambda t: t.argmax(dim=0), TypeError, "axis="),
        (lambda t: t.squeeze(dim=0), TypeError, "axis="),
        (lambda t: t.mean(0, keepdim=True), TypeError, "keepdims="),
        (lambda t: nn.softmax(t, dim=0), TypeError, "axis="),
        (lambda t: nn.log_softmax(t, dim=0), TypeError, "axis="),
        (lambda t: ag.grad(np.sin, argnums=0), TypeError, "argnum="),
        (lambda t: ag.hessian(np.sin, argnums=0), TypeError, "grad_position="),
        (lambda t: ag.vmap(np.sin, in_dims=0), TypeError, "in_axes="),
        (lambda t: ag.jit(np.sin, static_argnums=0), TypeError, "Leave it out"),
        (lambda t: ag.no_grad(), AttributeError, "stop_gradient"),
        (lambda t: t.view(2, -1), TypeError, "reshape"),
        (lambda t: t.flatten(1), TypeError, "reshape"),
        (lambda t: t.to(np.float32), ValueError, "astype"),
        (lambda t: nn.Linear(1, 1).to(np.float64), ValueError, "dtype="),
        (lambda t: nn.Conv1d(1, 1, 3, padding="same"), TypeError, "kernel_size // 2"),
        (lambda t: nn.Conv2d(1, 1, 3, padding="same"), TypeError, "kernel_size // 2"),
        (lambda t: nn.ModuleList([]), AttributeError, "plain list"),
        (lambda t: optim.Adam, AttributeError, "AdamW"),
        (lambda t: optim.SGD(ag.Parameter(1.0)).zero_grad(), AttributeError, "leave the call out"),
    ],
)
def test_the_error_has_the_remedy(habit, error, remedy):
    with pytest.raises(error, match=remedy):
        habit(ag.Parameter(np.ones(2)))
    with pytest.raises(error, match=remedy):
        ag.grad(habit)(np.ones(2))


def test_a_function_of_numpys_in_followed_code():
    with pytest.raises(TypeError, match="axis="):
        ag.grad(lambda t: np.sum(t, dim=0))(np.ones(2))


def test_code_that_looks_for_pytorch_finds_none():
    def f(t):
        assert not hasattr(t, "detach") and getattr(t, "requires_grad", None) is None
        return t

    ag.grad(f)(1.0)
    f(ag.Tensor(1.0))
    assert ag.Parameter(1.0).requires_grad
