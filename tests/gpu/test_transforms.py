"""The transforms, hooks and training on the GPU, against the same on the host."""

from pathlib import Path

import numpy as np
import pytest

import autograd as ag
from autograd import nn, optim
from autograd.testing import check_grads
from tests import models
from tests.gpu.checks import (
    GPU,
    STANDIN,
    assert_same,
    at_most,
    check_on_gpu,
    gpu,
    host,
    standin_only,
)

RNG = np.random.default_rng(0)
W, X = RNG.normal(size=(3, 3)), RNG.normal(size=(4, 3))


def loss(w, x):
    h = np.tanh(x @ w)
    return np.sum(np.where(h > 0, np.sqrt(abs(h)), 0)[1:] * np.max(x, axis=0))


@ag.primitive
def cube(x):
    return x**3


cube.bprop(lambda x, out, dout: 3 * x**2 * dout)


def hooked(w, x):
    w.register_hook(lambda g: np.clip(g, -0.5, 0.5))
    a, b = ag.hook_backward(lambda gs: (gs[0] * 2, gs[1] + 1))(w, x * w[0])
    return loss(a, b)


def written(w, x):
    y = x @ w
    y.T[1:] *= 2
    y[::2].reshape(2, 3)[0] = w[0]
    y.flat[[1, 5]] = 0
    for k in range(3):
        y[k] += y[k + 1] * w[k]
    return np.sum(y * y)


TRANSFORMS = {
    "grad": ag.value_and_grad(loss, "all"),
    "unused": ag.grad(lambda w, x: np.sum(x), "all"),
    "twice": lambda w, x: ag.vjp(lambda w: [w * 2] * 2, w)[1]([w, w]),
    "jacrev": ag.jacrev(lambda w, x: np.sin(x @ w), (0, 1)),
    "jacfwd": ag.jacfwd(lambda w, x: np.sin(x @ w), (0, 1)),
    "hessian": ag.hessian(loss),
    "per example": ag.vmap(ag.grad(lambda w, x: loss(w, np.stack([x, x]))), (None, 0)),
    "hooks": ag.grad(hooked),
    "primitive": ag.hessian(lambda w, x: np.sum(cube(x @ w))),
    "stop_gradient": ag.grad(lambda w, x: loss(w * ag.stop_gradient(w), x)),
    "writes": ag.grad(written, "all"),
    "grad of jit": ag.grad(ag.jit(loss), "all"),
    "vmap of jit": ag.vmap(ag.jit(lambda w, x: np.sin(x @ w) * 2), (None, 0)),
}


@pytest.mark.filterwarnings("ignore:jit.*eagerly")
@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "jit"])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transform_waits_only_for_kinks(name, compiled, native):
    fn, given = ag.jit(TRANSFORMS[name]) if compiled else TRANSFORMS[name], gpu([W, X])
    for _ in range(2 * (compiled or "jit" in name)):
        fn(*given)
    with at_most(waits=int(name == "hessian")):  # It asks whether `abs` is at its kink.
        found = fn(*given)
    assert_same(found, TRANSFORMS[name](W, X))


def test_large_saved_arrays_cost_one_wait_in_all():
    xs = [RNG.normal(size=(200, 100)) for _ in range(3)]
    xs = [xs[0], xs[1].T.copy().T, np.repeat(xs[2], 2, 1)[:, ::2]]
    fn = ag.grad(lambda w, xs: sum(np.sum(np.sin(w * x)) for x in xs))
    w, given = gpu(np.ones(100)), gpu(xs)
    with at_most(waits=1):
        found = fn(w, given)
    assert_same(found, fn(np.ones(100), xs))
    for x in given:
        pull = ag.vjp(lambda w, x=x: np.sum(w * x), w)[1]
        with x.device:
            x *= 2
        with pytest.raises(RuntimeError, match="changed in place"):
            pull(1.0)


def test_a_small_array_may_change_after_use():
    x = gpu(X)
    pull = ag.vjp(lambda w: np.sum(x @ w), gpu(W))[1]
    with x.device:
        x[...] = 0
    assert_same(pull(1.0), ag.vjp(lambda w: np.sum(X @ w), W)[1](1.0))


def test_recompute_waits_once_and_notices_a_change():
    given = gpu([W, X])
    with at_most(waits=1):
        found = ag.grad(ag.recompute(loss))(*given)
    assert_same(found, ag.grad(loss)(W, X))
    scales = iter([1.0, 1.001])
    with pytest.raises(RuntimeError, match="recompute"):
        ag.grad(ag.recompute(lambda w: np.sin(w * gpu(W * next(scales)))))(given[0])


def test_the_debugging_tools():
    with pytest.raises(FloatingPointError, match="sqrt"), ag.debug_nans():
        ag.grad(lambda w: np.sum(np.sqrt(w)))(gpu(W))
    assert "tanh" in str(ag.graph(loss, *gpu([W, X])))
    check_grads(loss, gpu([W, X]))


def test_jit_follows_branches_floats_and_captured_arrays(native):
    captured = gpu(X)

    def fn(w, rate, x=captured):
        y = np.sin(x @ w) * (1 - rate**2) + 1
        return y / 2 * y if np.sum(w) > 0 else y * y - y, rate * 2

    compiled = ag.jit(fn)
    for w, rate in [(W, 0.5), (-W, 0.5), (W, 0.25), (-W, 0.75), (W, 0.125), (-W, 0.1)]:
        assert_same(compiled(gpu(w), rate), fn(w, rate, X))
    assert compiled.cache_info().hits >= 2
    with captured.device:
        captured *= 2
    assert_same(compiled(gpu(W), 0.5), fn(W, 0.5, X * 2))


@standin_only
def test_jit_does_not_compile_the_draws_of_cupys_generator():
    kind = STANDIN.real.random.RandomState
    rng = kind.__new__(kind)  # without a GPU it cannot start
    compiled = ag.jit(lambda x, noisy: x + rng.standard_normal(3) if noisy else x * 2)
    with pytest.warns(UserWarning, match="eagerly"):
        compiled(gpu(X), False)


def test_one_jit_function_serves_the_host_and_each_device(native):
    compiled = ag.jit(lambda x: np.sin(x) * x + 1)
    for x in [X, gpu(X, 0), gpu(X)] * 2:
        y = compiled(x)
        assert ag.Tensor(y).device == ag.Tensor(x).device
        np.testing.assert_allclose(ag.Tensor(y).to("cpu"), np.sin(X) * X + 1)


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "jit"])
@pytest.mark.parametrize(
    "moved_first",
    [pytest.param(False, marks=pytest.mark.filterwarnings("ignore:jit.*eagerly")), True],
)
def test_training(compiled, moved_first, native, tmp_path):
    def train(place):
        model = models.Classifier()
        optimiser = optim.AdamW((model.to(place) if moved_first else model).parameters(), 0.01)
        step = models.trainer(model.to(place), optimiser)
        step, losses = ag.jit(step) if compiled and place != "cpu" else step, []
        for k in range(4):
            given = models.batch(k) if place == "cpu" else gpu(models.batch(k))
            with at_most(waits=0 if k == 3 else None):
                losses.append(step(*given))
        return model, losses

    (model, found), (reference, expected) = train(GPU), train("cpu")
    assert_same([found, model.parameters()], [expected, reference.parameters()], 1e-3)
    model.save(tmp_path / "model.npz")
    again = models.Classifier(1).to(GPU)
    again.load(tmp_path / "model.npz")
    assert_same(again.parameters(), host(model.parameters()))


def test_the_functions_of_nn():
    check_on_gpu(lambda x: [nn.gelu(x), nn.softmax(x), nn.log_softmax(x)], [X])


def test_the_example_in_the_docs(native, capsys):
    page = (Path(__file__).parents[2] / "docs" / "gpu.md").read_text()
    exec(page.split("```py\n")[1].split("```")[0], {"__name__": "page"})
    assert "CUDA kernels" in capsys.readouterr().out
