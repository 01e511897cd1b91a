import numpy as np

import autograd as ag
from autograd import nn
from tests.compiler.loops.staged import assert_close, point, sweeps


def test_a_loop_with_convolutions_and_pooling_is_staged():
    conv = nn.Conv2d(1, 1, (1, 2), padding=(0, 1), dtype=float, seed=0)
    largest, mean = nn.MaxPool2d((1, 2), 1), nn.AvgPool2d((1, 2), 1, (0, 1))

    def energy(x):
        return np.sum(mean(largest(conv(x))) ** 2)

    def descend(x):
        for _ in range(5):
            x = x - 0.1 * ag.grad(energy)(x)
        return x

    x, compiled = point().reshape(1, 2, 4), ag.jit(descend)
    with sweeps():
        assert_close(compiled(x), descend(x))


def test_a_loop_with_softmax_and_a_linear_layer_is_staged():
    linear = nn.Linear(4, 4, dtype=float, seed=0)

    def attend(x):
        for _ in range(5):
            x = nn.gelu(linear(x)) * nn.softmax(x) + 0.1 * nn.log_softmax(x)
        return np.sum(x)

    x, compiled = point().reshape(2, 4), ag.jit(ag.grad(attend))
    with sweeps():
        assert_close(compiled(x), ag.grad(attend)(x))
