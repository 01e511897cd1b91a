import numpy as np
import pytest

import autograd as ag
from autograd import nn, optim
from tests.checks import assert_same

X = np.random.default_rng(0).normal(2, 3, size=(4, 2, 3))
MEAN, VARIANCE = X.mean((0, 2)), X.var((0, 2), ddof=1)


def test_both_modes_are_their_definitions():
    layer = nn.BatchNorm1d(2, 0.5, None, dtype=float)
    layer.load_state_dict({"weight": [2, 3], "bias": [1, 1]}, strict=False)
    centred, weight = X - MEAN[:, None], np.array([[2], [3]])
    assert_same(layer(X), centred / np.sqrt(X.var((0, 2))[:, None] + 0.5) * weight + 1)
    layer(-X)
    assert_same(layer.eval()(X), X / np.sqrt(VARIANCE[:, None] + 0.5) * weight + 1)
    assert layer.num_batches_tracked == 2 and len(layer.parameters()) == 2
    ag.testing.check_grads(layer.train(), [X], order=1)


@pytest.mark.parametrize(
    "transform",
    [
        ag.grad,
        ag.jacfwd,
        ag.hessian,
        lambda f: ag.jit(ag.grad(f)),
        lambda f: ag.grad(ag.jit(f)),
        lambda f: ag.grad(ag.recompute(f)),
    ],
)
def test_each_call_updates_the_statistics_once(transform):
    layer = nn.BatchNorm1d(2, momentum=0.5, dtype=float)
    fn = transform(lambda x: np.sum(layer(x) ** 3))
    fn(X), fn(X)
    found = [layer.running_mean, layer.running_var, layer.num_batches_tracked]
    assert_same(found, [0.75 * MEAN, 0.25 + 0.75 * VARIANCE, np.array(2)])


def test_a_compiled_step_serves_batches_of_any_size():
    results = []
    for transform in (lambda f: f, ag.jit):
        model = nn.Sequential(nn.BatchNorm1d(2, dtype=float), nn.ReLU())
        optimiser = optim.SGD(model.parameters(), 0.1)
        gradient = ag.grad(model, model.parameters())
        step = transform(lambda x, o=optimiser, g=gradient: o.step(g(x)))
        for size in (2, 3, 4, 3):
            step(X[:size])
        results.append(model.state_dict())
    assert_same(*results)
    assert step.cache_info()[:3] == (2, 2, 0)


def test_the_statistics_are_saved(tmp_path):
    layer = nn.BatchNorm2d(2)
    layer(X[..., None])
    layer.save(tmp_path / "file")
    assert_same(nn.BatchNorm2d(2).load(tmp_path / "file").state_dict(), layer.state_dict())


def test_inputs_that_have_no_batch_statistics():
    layer = nn.BatchNorm1d(2)
    for fn, x, text in [(layer, X[:1, :, 0], "more than one"), (layer, X[0], r"\(batch, 2\)")]:
        with pytest.raises(ValueError, match=text):
            fn(x)
    with pytest.raises(ValueError, match="under vmap"):
        ag.vmap(layer)(X[None])
    assert layer.num_batches_tracked == 0
    assert_same(ag.vmap(layer.eval())(X[None])[0], layer(X))


def test_the_weight_and_the_bias_each_apply_without_the_other():
    normalised = nn.BatchNorm1d(2, affine=False)(X)
    scaling, shifting = nn.BatchNorm1d(2), nn.BatchNorm1d(2)
    scaling.weight, scaling.bias = np.full(2, 3.0), None
    shifting.weight, shifting.bias = None, np.full(2, 3.0)
    np.testing.assert_allclose(shifting(X), normalised + 3)
    value, slope = ag.value_and_grad(lambda: np.sum(scaling(X) * X), scaling.weight)()
    np.testing.assert_allclose(value, np.sum(3 * normalised * X))
    np.testing.assert_allclose(slope, np.sum(normalised * X, axis=(0, 2)))
