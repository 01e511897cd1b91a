import pickle

import numpy as np
import pytest

import autograd as ag
from autograd import nn
from tests.checks import assert_same

X = np.float32([[1, -2], [3, 0.5]])


def test_it_is_a_sequence_of_layers_with_numbered_paths():
    model = nn.Sequential(nn.Linear(2, 3), np.tanh).append(nn.Linear(3, 1, bias=False))
    assert list(dict(model.named_parameters())) == ["0.weight", "0.bias", "2.weight"]
    assert_same(model(X), model[-1](np.tanh(model[0](X))))
    assert_same(model[1:](model[:1](X)), pickle.loads(pickle.dumps(model))(X))
    assert len(model) == len(list(model)) == 3 and not model.eval()[2].training
    with pytest.raises(TypeError, match=r"Sequential\(\*layers\)"):
        nn.Sequential([nn.ReLU()])


def test_a_compiled_call_sees_each_change_of_its_layers():
    model = nn.Sequential({"first": nn.Linear(2, 2), "last": nn.ReLU()})
    compiled = ag.jit(model)
    for change in [
        lambda: None,
        lambda: setattr(model, "last", nn.Linear(2, 1)),
        lambda: model.__setitem__(0, np.exp),
        lambda: model.append(np.negative),
        lambda: setattr(model, "extra", nn.Linear(1, 3)),
    ]:
        change()
        assert_same(compiled(X), model(X))
    assert compiled.cache_info()[:3] == (0, 5, 0) and model.first is np.exp
    assert model[-1] is model.extra and not hasattr(model, "middle")


def test_a_function_among_the_layers_is_followed():
    assert ag.grad(nn.Sequential(lambda x: np.asarray(x) * 2))(1.0) == 2
