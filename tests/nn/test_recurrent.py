import numpy as np
import pytest

import autograd as ag
from autograd import nn
from autograd.source import twins
from tests.checks import assert_same

X = np.random.default_rng(0).normal(size=(3, 2, 2))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm_step(given, recurrent, h, c):
    i, f, g, o = np.split(given + recurrent, 4, axis=1)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(c), c


def gru_step(given, recurrent, h):
    (r, z, n), (hr, hz, hn) = np.split(given, 3, axis=1), np.split(recurrent, 3, axis=1)
    return ((1 - sigmoid(z + hz)) * np.tanh(n + sigmoid(r + hr) * hn) + sigmoid(z + hz) * h,)


@pytest.mark.parametrize(("kind", "step"), [(nn.LSTM, lstm_step), (nn.GRU, gru_step)])
def test_two_layers_in_both_directions_are_their_definition(kind, step):
    layer = kind(2, 3, 2, bidirectional=True, dtype=float, seed=0)
    initial = np.random.default_rng(1).normal(size=(2 if kind is nn.LSTM else 1, 4, 2, 3))
    x, w, finals = X, layer.state_dict(), []
    for name in ("l0", "l1"):
        output = np.empty((3, 2, 2, 3))
        for side, end in enumerate([name, f"{name}_reverse"]):
            state = initial[:, len(finals)]
            for t in (2, 1, 0) if side else (0, 1, 2):
                given = x[t] @ w[f"weight_ih_{end}"].T + w[f"bias_ih_{end}"]
                state = step(
                    given, state[0] @ w[f"weight_hh_{end}"].T + w[f"bias_hh_{end}"], *state
                )
                output[t, :, side] = state[0]
            finals.append(state)
        x = output.reshape(3, 2, 6)
    hx = tuple(initial) if kind is nn.LSTM else initial[0]
    assert_same(layer(X, hx), [x, list(np.stack(finals, axis=1))])


def test_batch_first_single_sequences_and_vmap_agree():
    layer = nn.GRU(2, 3, batch_first=True, dtype=float)
    assert_same(layer(X)[0], ag.vmap(lambda x: layer(x)[0])(X))
    ag.testing.check_grads(lambda x: layer(x)[1], [X], order=1)


def test_a_compiled_call_sees_a_replaced_weight():
    layer = nn.LSTM(2, 1)
    compiled = ag.jit(layer)
    compiled(X)
    layer.weight_hh_l0 = np.ones((4, 1), np.float32)
    assert layer.parameters()[1] is layer.weight_hh_l0
    assert_same(compiled(X), layer(X))
    assert compiled.cache_info().eager == 0


def test_dropout_acts_between_layers_in_training():
    layer = nn.GRU(2, 3, 2, dropout=0.5, seed=0)
    assert not np.allclose(layer(X)[0], layer(X)[0])
    assert_same(layer.eval()(X), nn.GRU(2, 3, 2, seed=0)(X))


def test_bad_input():
    layer = nn.LSTM(2, 3)
    with pytest.raises(ValueError, match="at least one step"):
        layer(X[:0])
    with pytest.raises(ValueError, match=r"needs \(1, 2, 3\)"):
        layer(X, (np.zeros((2, 3)),) * 2)
    with pytest.raises(TypeError, match=r"hx=\(h, c\)"):
        layer(X, np.zeros((2, 2, 3)))


def test_the_loop_over_time_is_followed_so_that_jit_can_compile_it():
    assert twins.is_followed(nn.LSTM._loop) and twins.is_followed(nn.GRU._loop)
