import copy
import dataclasses
import gc
import pickle

import numpy as np
import pytest

import autograd as ag
from autograd import nn
from tests.checks import assert_same


@dataclasses.dataclass
class Extras:
    gain: ag.Parameter


class Nested(nn.Module):
    def __init__(self):
        self.first = nn.Linear(2, 2)
        self.rest = [{"drop": nn.Dropout(), "tied": nn.Linear(2, 2)}, (Extras(ag.Parameter(1.0)),)]
        self.rest[0]["tied"].weight = self.first.weight
        self.first.owner = self


class Scale(nn.Module):
    def __init__(self):
        self.w = ag.Parameter([2.0, 3.0])

    def forward(self, x, shift=0.0):
        return x * self.w + shift


X = np.array([1.0, 5.0])


def test_parameters_are_found_once_each():
    model = Nested()
    names = ["first.weight", "first.bias", "rest.0.tied.bias", "rest.1.0.gain"]
    assert list(dict(model.named_parameters())) == names
    assert list(map(id, model.parameters())) == [id(p) for _, p in model.named_parameters()]
    assert model.parameters()[0] is model.first.weight


def test_modes_reach_nested_modules():
    model = Nested()
    assert model.rest[0]["drop"].training
    assert model.eval() is model and not model.rest[0]["drop"].training
    assert model.train().rest[0]["drop"].training


def test_to_keeps_the_parameters():
    model = Nested()
    weight = model.first.weight
    assert model.to("cpu").first.weight is weight
    with pytest.raises(ValueError, match="unknown device"):
        model.to("tpu")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_keeps_ties_and_generators_but_no_hooks(clone):
    model = Nested()
    model.first.register_backward_pre_hook(lambda module, douts: 1 / 0)
    twin = clone(model)
    assert twin.first.weight is twin.rest[0]["tied"].weight is not model.first.weight
    assert len(twin.parameters()) == 4
    assert_same(*[each.rest[0]["drop"](np.ones(50)) for each in (model, twin)])
    ag.grad(twin.first)(X)


def test_hooks_see_and_replace_gradients_in_order():
    layer, seen = Scale(), []
    first = layer.register_backward_pre_hook(lambda module, douts: (douts[0] * 10,))
    layer.register_backward_hook(lambda module, dins, douts: seen.append((module, dins, douts)))
    with layer.register_backward_hook(lambda module, dins, douts: (-dins[0], None)):
        assert_same(ag.grad(layer, 0, layer.w)(X, 1.0), [*np.array([[-20.0, -30.0], [10.0, 50.0]])])
    [(module, dins, douts)] = seen
    assert module is layer and dins[1] is None
    assert_same([dins[0], douts], [*np.array([[20.0, 30.0], [10.0, 10.0]])])
    first.remove()
    assert ag.grad(layer)(X).tolist() == [2, 3]


def test_a_hook_fires_when_only_weights_are_requested_and_not_when_pruned():
    layer, other, seen = Scale(), Scale(), []
    layer.register_backward_hook(lambda module, dins, douts: seen.append((dins, douts[0].tolist())))
    ag.grad(lambda x: other(layer(x)), other.w)(X)
    assert seen == []
    ag.grad(lambda x: other(layer(x)), layer.w)(X)
    assert seen == [((None,), [2, 3])]


@pytest.mark.filterwarnings("ignore:jit.* runs eagerly")
@pytest.mark.parametrize("inside", [ag.vmap, ag.recompute, ag.jit])
def test_hooks_under_other_transforms(inside):
    layer, x = Scale(), np.stack([X, X + 1])
    layer.register_backward_hook(lambda module, dins, douts: dins[0] + douts[0])
    fn = inside(lambda x: layer(layer(x)))
    fn(x)
    assert ag.grad(fn)(x).tolist() == [[9, 16]] * 2


@pytest.mark.filterwarnings("ignore:jit.* runs eagerly")
def test_a_program_never_loses_a_hook():
    layer, unused = Scale(), ag.Parameter(1.0)
    compiled, step = ag.jit(layer), ag.jit(ag.grad(layer))
    assert ag.grad(compiled)(X).tolist() == step(X).tolist() == [2, 3]
    with layer.register_backward_hook(lambda module, dins, douts: -dins[0]):
        with pytest.warns(ag.GradientWarning, match="none of the requested weights"):
            ag.grad(compiled, unused)(X)
        assert ag.grad(compiled)(X).tolist() == step(X).tolist() == [-2, -3]
    assert ag.grad(compiled)(X).tolist() == step(X).tolist() == [2, 3]


def test_a_wrong_replacement_names_the_hook():
    def halve(module, douts):
        return douts[0][:1]

    layer = Scale()
    layer.register_backward_pre_hook(halve)
    with pytest.raises(ValueError, match="halve returned shape"):
        ag.grad(layer)(X)


class Rounding(Scale):
    def forward(self, x):
        return np.round(np.asarray(x * self.w))

    def bprop(self, x, out, dout):
        return dout * self.w, {self.w: dout * x}


def test_bprop_replaces_the_derivative_by_inputs_and_weights():
    layer = Rounding()
    out, (dx, dw) = ag.value_and_grad(layer, 0, layer.w)(X / 4)
    assert (out.tolist(), dx.tolist(), dw.tolist()) == ([0, 4], [2, 3], [0.25, 1.25])
    assert ag.grad(lambda x: ag.grad(layer)(x) ** 2, layer.w)(X).tolist() == [4, 6]
    pull = ag.vjp(layer, X)[1]
    layer.w.assign([0, 0])
    assert pull(np.ones(2))[0].tolist() == [2, 3]


def test_a_bprop_that_leaves_a_requested_weight_out_is_refused():
    class Reversing(Scale):
        def bprop(self, x, out, dout):
            return (-dout,)

    layer = Reversing()
    assert ag.grad(layer)(X).tolist() == [-1, -1]
    with pytest.raises(ValueError, match=r"Reversing gives no gradient for its weights \['w'\]"):
        ag.grad(layer, layer.parameters())(X)


@pytest.mark.parametrize("rescaled", [lambda w: w * 0.1, lambda w: w.data * 0.1])
def test_an_array_in_the_place_of_a_weight_is_trained(rescaled):
    layer, x = nn.Linear(2, 2), np.ones(2, np.float32)
    old = layer.weight
    layer.weight = rescaled(old)
    np.testing.assert_allclose(layer.weight, 0.1 * old.data)
    assert ag.grad(lambda: layer(x).sum(), layer.parameters())()[0].tolist() == [[1, 1]] * 2
    with pytest.warns(ag.GradientWarning, match="was Linear.weight is zero"):
        ag.grad(lambda: layer(x).sum(), old)()
    layer.weight = old
    assert ag.grad(lambda: layer(x).sum(), old)().tolist() == [[1, 1]] * 2


def test_a_weight_may_be_swapped_for_a_tracked_value_or_frozen():
    layer = nn.Linear(1, 1, bias=False)

    def loss(w):
        kept, layer.weight = layer.weight, w
        out, layer.weight = layer(np.ones(1)).sum(), kept
        return out

    assert ag.grad(loss)(np.ones((1, 1))).tolist() == [[1]] and len(layer.parameters()) == 1
    layer.weight = ag.stop_gradient(layer.weight)
    assert layer.parameters() == []


def test_a_weight_that_is_lost_from_a_list_is_named():
    model = nn.Module()
    model.weights = [ag.Parameter(np.ones(2))]
    model.weights[0] = model.weights[0] * 0.1
    gc.collect()
    with pytest.warns(ag.GradientWarning, match="weights.0 was computed from"):
        model.parameters()


@pytest.mark.parametrize("make", [lambda: nn.Dropout(seed=0), lambda: nn.BatchNorm1d(2)])
def test_a_loop_under_jit_updates_a_layers_state_once_in_each_iteration(native, make):
    def total(layer, x):
        out, k = 0.0, 0
        while k < 3:
            out, k = out + layer(x * (k + 1.0)).sum(), k + 1
        return out

    layer, twin, x = make(), make(), np.arange(8.0).reshape(4, 2)
    np.testing.assert_allclose(ag.jit(total)(layer, x), total(twin, x), atol=1e-9)
    for (_, found), (_, expected) in zip(layer._state(), twin._state(), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-6)
