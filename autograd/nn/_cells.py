"""The loops over time of the recurrent layers.

Unlike the rest of the library, this file is followed as a user's code is. That lets `jit` compile
each loop as a loop, in a time that does not grow with the length of the sequence.

Each function runs one direction of one layer, and returns the outputs and the last state. `inputs`
is the input's term of the gates, with shape (time, batch, gates * hidden size). The hidden state's
term is `h @ weight + bias`.
"""

import numpy as np

from autograd.core.types import Array


def _sigmoid(x: Array) -> Array:
    """The logistic function, in a form that cannot overflow."""
    return np.tanh(x * 0.5) * 0.5 + 0.5


def lstm(inputs: Array, weight: Array, bias: Array, h: Array, c: Array) -> tuple[Array, ...]:
    inputs, n = inputs + bias, h.shape[1]
    outputs = []
    for t in range(len(inputs)):
        gates = inputs[t] + h @ weight
        written = _sigmoid(gates[:, :n]) * np.tanh(gates[:, 2 * n : 3 * n])
        c = _sigmoid(gates[:, n : 2 * n]) * c + written
        h = _sigmoid(gates[:, 3 * n :]) * np.tanh(c)
        outputs.append(h)
    return np.stack(outputs), h, c


def gru(inputs: Array, weight: Array, bias: Array, h: Array) -> tuple[Array, ...]:
    n = h.shape[1]
    outputs = []
    for t in range(len(inputs)):
        given, recurrent = inputs[t], h @ weight + bias
        gates = _sigmoid(given[:, : 2 * n] + recurrent[:, : 2 * n])
        new = np.tanh(given[:, 2 * n :] + gates[:, :n] * recurrent[:, 2 * n :])
        h = new + gates[:, n:] * (h - new)
        outputs.append(h)
    return np.stack(outputs), h
