"""Compiled loops give NumPy's value and the tape's derivatives, under every transform."""

import numpy as np
import pytest

import autograd as ag
from tests.compiler.loops.programs import STAGED, UNROLLED
from tests.compiler.loops.staged import assert_close, point, sweeps


@pytest.mark.parametrize("name", STAGED)
def test_value_and_gradient(name):
    f = STAGED[name]
    step = ag.jit(ag.value_and_grad(f))
    for seed in range(3):
        x = point(seed)
        with sweeps() as names:
            value, gradient = step(x)
        assert "reverse" in names
        expected = ag.value_and_grad(f)(x)
        np.testing.assert_allclose(value, f(x.copy()), 1e-5 if value.dtype == np.float32 else 1e-10)
        assert_close(value, expected[0])
        assert_close(gradient, expected[1], 1e-5 if value.dtype == np.float32 else 1e-9)
    assert "is unrolled" not in step.explain(x)
    assert step.cache_info().misses == (3 if name == "list_of_unknown_length" else 1)


@pytest.mark.parametrize("name", UNROLLED)
def test_what_cannot_be_staged_is_unrolled_and_explained(name):
    f, reason = UNROLLED[name]
    step, x = ag.jit(ag.grad(f)), point()
    assert_close(step(x), ag.grad(f)(x))
    said = step.explain(x).partition("is unrolled, because")
    assert "programs.py, line" in said[0] and reason in said[2].partition("\n")[0]


def batch(x):
    return np.stack([x, x[::-1] * 0.9, -x])


def looped(f):
    return lambda xs: np.stack([f(x) for x in xs])


# Each has the compiled form, and then the eager one.
TRANSFORMS = {
    "value": (lambda f: ag.jit(f), lambda f: f),
    "grad(jit)": (
        lambda f: ag.grad(lambda x: ag.jit(f)(x * 1.0) ** 2),
        lambda f: ag.grad(lambda x: f(x) ** 2),
    ),
    "jacfwd": (lambda f: ag.jit(ag.jacfwd(f)), ag.grad),
    "vmap(grad)": (
        lambda f: lambda x: ag.jit(ag.vmap(ag.grad(f)))(batch(x)),
        lambda f: lambda x: looped(ag.grad(f))(batch(x)),
    ),
    "vmap(jit)": (
        lambda f: lambda x: ag.vmap(ag.jit(f))(batch(x)),
        lambda f: lambda x: looped(f)(batch(x)),
    ),
    "hessian": (lambda f: ag.jit(ag.hessian(f)), ag.hessian),
    "reverse twice": (lambda f: ag.jit(ag.jacrev(ag.grad(f))), ag.hessian),
    "checkpoints": (lambda f: ag.jit(ag.grad(f), memory_limit=1), ag.grad),
}  # fmt: skip
CHOSEN = ["conditions", "while_in_a_helper", "swapped_buffers"]


@pytest.mark.parametrize("name", CHOSEN)
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms(transform, name):
    compiled, eager = TRANSFORMS[transform]
    f, x = STAGED[name], point()
    with sweeps():
        found = compiled(f)(x)
    assert_close(found, eager(f)(x))


def test_third_derivatives():
    def f(a):
        y = a
        for k in range(20):
            y = np.sin(y) + a / (k + 1)
        return y

    third = ag.grad(ag.grad(ag.grad(f)))
    with sweeps():
        found = ag.jit(third)(np.array(0.3))
    assert_close(found, third(np.array(0.3)))
