"""The recurrent layers, LSTM and GRU."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd._training.members import Entries
from autograd._training.state import Seed, generator
from autograd.core.types import Array
from autograd.nn._cells import gru, lstm
from autograd.nn._containers import Keyed
from autograd.nn._functions import as_float, linear
from autograd.nn._layers import Dropout, checked_sizes, new_weight
from autograd.ops.shape import cast
from autograd.source.following import call_back


class _Recurrent(Keyed):
    """The weights, layers and directions. A subclass gives the loop over time."""

    _gates: int  # Each weight has this many blocks of `hidden_size` rows.
    _loop: Callable[..., tuple[Array, ...]]  # One of the functions of `_cells`.

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        dtype: DTypeLike = np.float32,
        seed: Seed | None = None,
    ) -> None:
        self.input_size, self.hidden_size, self.num_layers = checked_sizes(
            input_size=input_size, hidden_size=hidden_size, num_layers=num_layers
        )
        if not 0 <= dropout <= 1:
            raise ValueError(f"dropout is {dropout}, but must be a probability, from 0 to 1")
        self.bias, self.batch_first, self.bidirectional = bias, batch_first, bidirectional
        self._directions = ("", "_reverse") if bidirectional else ("",)
        self._entries = Entries()
        rng, bound, rows = generator(seed), 1 / math.sqrt(hidden_size), self._gates * hidden_size
        for layer in range(num_layers):
            inputs = hidden_size * len(self._directions) if layer else input_size
            shapes = {"weight_ih": [rows, inputs], "weight_hh": [rows, hidden_size]}
            shapes |= {"bias_ih": [rows], "bias_hh": [rows]} if bias else {}
            for direction in self._directions:
                for name, shape in shapes.items():
                    weight = new_weight(rng.uniform(-bound, bound, shape), dtype)
                    self._entries[f"{name}_l{layer}{direction}"] = weight
        self.drop = Dropout(dropout, seed=rng) if dropout else None

    def extra_repr(self) -> str:
        return (
            f"{self.input_size}, {self.hidden_size}, num_layers={self.num_layers}, "
            f"bias={self.bias}, batch_first={self.batch_first}, bidirectional={self.bidirectional}"
        )

    def _run(self, x: ArrayLike, initial: Sequence[ArrayLike | None]) -> tuple[Array, list[Array]]:
        """The last layer's outputs, and each part of the state for every layer and direction."""
        x = as_float(x, "a recurrent layer")
        time = 1 if self.batch_first and x.ndim == 3 else 0
        if x.ndim not in (2, 3) or x.shape[-1] != self.input_size or x.shape[time] == 0:
            axes = "batch, time" if self.batch_first else "time, batch"
            raise ValueError(
                f"this recurrent layer needs shape ({axes}, {self.input_size}) or (time, "
                f"{self.input_size}), with at least one step, not {x.shape}"
            )
        x, is_single = x.swapaxes(0, time), x.ndim == 2
        shape = (self.num_layers * len(self._directions), *x.shape[1:-1], self.hidden_size)
        states = [self._initial(each, shape, x) for each in initial]
        if is_single:
            x, states = x[:, None], [each[:, None] for each in states]
        finals: list[list[Array]] = []
        for layer in range(self.num_layers):
            x = self.drop(x) if layer and self.drop is not None else x
            outputs = []
            for direction in self._directions:
                state = [each[len(finals)] for each in states]
                output, state = self._direction(x, f"l{layer}{direction}", bool(direction), state)
                outputs.append(output)
                finals.append(state)
            x = np.concatenate(outputs, axis=2) if self.bidirectional else outputs[0]
        last = [np.stack(parts) for parts in zip(*finals, strict=True)]
        return (
            (x[:, 0], [each[:, 0] for each in last]) if is_single else (x.swapaxes(0, time), last)
        )

    def _initial(self, given: ArrayLike | None, shape: tuple[int, ...], x: Array) -> Array:
        if given is None:
            return np.zeros_like(x, shape=shape)
        state = as_float(given, "a recurrent layer")
        if state.shape != shape:
            raise ValueError(
                f"the initial state has shape {state.shape}, but this input needs {shape}: it has "
                "a row for each layer and direction, and batch_first does not apply to it"
            )
        return state

    def _direction(
        self, x: Array, suffix: str, backwards: bool, state: Sequence[Array]
    ) -> tuple[Array, list[Array]]:
        """Run the loop with the weights whose names end in `suffix`."""
        weights = self._entries
        # The input's term does not depend on the state, so one product serves all the steps.
        inputs = linear(x, weights[f"weight_ih_{suffix}"], weights.get(f"bias_ih_{suffix}"))
        dtype = np.result_type(inputs.dtype, *[each.dtype for each in state])
        output, *last = call_back(
            self._loop,
            inputs[::-1] if backwards else inputs,
            weights[f"weight_hh_{suffix}"].T,
            weights.get(f"bias_hh_{suffix}", 0.0),
            *[cast(each, dtype) for each in state],
        )
        return output[::-1] if backwards else output, last


class LSTM(_Recurrent):
    """Long short-term memory. `layer(x, hx=None)` gives `output, (h, c)`.

    `x` has shape (time, batch, input_size), or (time, input_size) for one sequence. `output` has
    the last layer's hidden state at each step, with the directions side by side. `h` and `c` are
    the last hidden and cell states, of shape (num_layers * directions, batch, hidden_size). `hx` is
    such a pair to start from, in place of zeros.

    Layer 0 has `weight_ih_l0`, `weight_hh_l0`, `bias_ih_l0` and `bias_hh_l0`, and those of its
    second direction end in `_reverse`. Their rows are the input, forget, cell and output gates.

    Args:
        input_size: The length of the input's last axis.
        hidden_size: The length of the state.
        num_layers: The number of layers. Each takes the outputs of the one before.
        bias: Whether it has biases.
        batch_first: Whether `x` and `output` have the batch before the time.
        dropout: The probability of dropout between layers.
        bidirectional: Whether each layer also reads the sequence backwards.
        dtype: The floating dtype of the weights.
        seed: A seed or a generator for the initial weights and the dropout. By default it is drawn
            from NumPy's global generator.

    Example:
        >>> output, (h, c) = LSTM(3, 8)(np.ones((5, 2, 3)))
        >>> output.shape, h.shape
        ((5, 2, 8), (1, 2, 8))
    """

    _gates, _loop = 4, staticmethod(lstm)

    def forward(
        self, x: ArrayLike, hx: tuple[ArrayLike, ArrayLike] | None = None
    ) -> tuple[Array, tuple[Array, Array]]:
        if hx is not None and not (isinstance(hx, tuple | list) and len(hx) == 2):
            raise TypeError("the state of an LSTM has two arrays: pass hx=(h, c)")
        output, (h, c) = self._run(x, (None, None) if hx is None else hx)
        return output, (h, c)


class GRU(_Recurrent):
    """Gated recurrent units. `layer(x, hx=None)` gives `output, h`.

    Shapes and the names of weights are those of `LSTM`, but the state is one array. The rows of a
    weight are the reset gate, the update gate and the new state.

    Args:
        input_size: The length of the input's last axis.
        hidden_size: The length of the state.
        num_layers: The number of layers. Each takes the outputs of the one before.
        bias: Whether it has biases.
        batch_first: Whether `x` and `output` have the batch before the time.
        dropout: The probability of dropout between layers.
        bidirectional: Whether each layer also reads the sequence backwards.
        dtype: The floating dtype of the weights.
        seed: A seed or a generator for the initial weights and the dropout. By default it is drawn
            from NumPy's global generator.
    """

    _gates, _loop = 3, staticmethod(gru)

    def forward(self, x: ArrayLike, hx: ArrayLike | None = None) -> tuple[Array, Array]:
        output, (h,) = self._run(x, (hx,))
        return output, h
