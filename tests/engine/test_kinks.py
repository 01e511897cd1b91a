"""A second derivative exactly at a kink is right, or it warns."""

import numpy as np
import pytest

import autograd as ag

ZEROS, V = np.zeros(3), np.array([0.8, -2.0, 0.5])
pytestmark = pytest.mark.filterwarnings("ignore:jit.*gives a GradientWarning")


def after_a_first_order_call(fn):
    gradient = ag.jit(ag.grad(fn))
    gradient(ZEROS)
    return lambda x: ag.jacrev(gradient)(x) @ V


def after_a_call_off_the_kink(fn):
    compiled = ag.jit(ag.hessian(fn))
    compiled(V)
    return lambda x: compiled(x) @ V


# Each gives the Hessian times V.
WAYS = {
    "hessian": lambda fn: lambda x: ag.hessian(fn)(x) @ V,
    "grad of grad": lambda fn: ag.grad(lambda x: ag.grad(fn)(x) @ V),
    "jvp of grad": lambda fn: lambda x: ag.jvp(ag.grad(fn), (x,), (V,))[1],
    "grad of jvp": lambda fn: ag.grad(lambda x: ag.jvp(fn, (x,), (V,))[1]),
    "jacfwd twice": lambda fn: lambda x: ag.jacfwd(ag.jacfwd(fn))(x) @ V,
    "vmap": lambda fn: lambda x: ag.vmap(ag.hessian(fn))(np.stack([V, x]))[1] @ V,
    "jit outside": after_a_call_off_the_kink,
    "jit between": after_a_first_order_call,
    "jit inside": lambda fn: lambda x: ag.hessian(ag.jit(fn))(x) @ V,
    "vmap of jit": lambda fn: lambda x: ag.vmap(ag.jit(ag.hessian(fn)))(x[None])[0] @ V,
    "recompute": lambda fn: lambda x: ag.hessian(ag.recompute(fn))(x) @ V,
}
CANCELLING = {
    "logistic loss": lambda z: np.maximum(z, 0) + np.log1p(np.exp(-abs(z))),
    "huber": lambda r: np.where(abs(r) < 1, abs(r) ** 2 / 2, abs(r) - 0.5),
    "matern": lambda r: (1 + abs(r)) * np.exp(-np.fabs(r)),
    "two hinges": lambda z: (np.maximum(z, 0) + np.maximum(-z, 0)) ** 2,
    "clips": lambda z: np.clip(z, 0, 1) ** 2 + np.clip(z, -1, 0) ** 2,
    "complex": lambda z: abs(z * (1 + 2j)) ** 2,
    "range": lambda z: (z[:2].max() - z[:2].min()) ** 2,
    "sorted": lambda z: np.sort(z) ** 2,
    "running": lambda z: np.maximum.accumulate(z[:2]) ** 2 + np.minimum.accumulate(z[:2]) ** 2,
    "interp": lambda z: np.interp(z, [-1.0, 0, 1], [1.0, 0, 1]) ** 2,
    "1-norm": lambda z: np.linalg.norm(z[:1], 1) ** 2,
}


def softmax(z):
    return np.exp(z - z.max()) / np.exp(z - z.max()).sum()


def logaddexp(z):
    top = np.maximum(z, 0)
    return top + np.log(np.exp(z - top) + np.exp(-top))


# Each is paired with a smooth function that has the same Hessian at zero.
SOUND = {
    "penalty": (lambda z: abs(z) + z * z, lambda z: z * z),
    "cube": (lambda z: abs(z) ** 3 + z * z, lambda z: z * z),
    "softmax": (lambda z: softmax(z)[0], lambda z: np.exp(z[0]) / np.exp(z).sum()),
    "logaddexp": (logaddexp, lambda z: np.log1p(np.exp(z))),
    "diagonal": (lambda z: np.exp(-abs(z - z)) * z * z, lambda z: z * z),
    "discarded": (lambda z: np.where(z > 1, abs(z) ** 2, z * z), lambda z: z * z),
    "off the kink": (lambda z: abs(z + 1) ** 2, lambda z: z * z),
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("fn", CANCELLING.values(), ids=CANCELLING)
def test_a_kink_that_cancels_warns_at_each_call(way, fn):
    second = way(lambda x: np.sum(fn(x)))
    for _ in range(2):
        with pytest.warns(ag.GradientWarning, match="exactly at a kink"):
            second(ZEROS)


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize(("fn", "smooth"), SOUND.values(), ids=SOUND)
def test_a_kink_that_does_no_harm_is_quiet(way, fn, smooth):
    slope = ag.grad(lambda x: np.sum(smooth(x)))
    expected = (slope(1e-5 * V) - slope(-1e-5 * V)) / 2e-5
    np.testing.assert_allclose(way(lambda x: np.sum(fn(x)))(ZEROS), expected, atol=1e-8)


def test_the_first_derivative_keeps_its_convention_beside_a_second():
    assert ag.jvp(ag.grad(lambda x: abs(x) + np.maximum(x, 0)), (0.0,), (1.0,)) == (0.5, 0)


def test_a_third_derivative_at_a_kink_warns():
    with pytest.warns(ag.GradientWarning, match="exactly at a kink of absolute"):
        ag.grad(ag.grad(ag.grad(lambda x: abs(x) ** 2 * x)))(0.0)


def test_a_hook_gets_an_ordinary_gradient():
    w, seen = ag.Parameter(ZEROS), []
    inner = ag.grad(lambda x: softmax(x)[0])
    with w.register_hook(lambda g: seen.append(g.tolist())):
        found = ag.grad(lambda: inner(w * 1) @ V, w)()
    assert seen == [found.tolist()]
