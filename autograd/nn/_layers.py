"""The layers that work on the last axes of an array."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd._training import ops
from autograd._training.state import State, fresh_key, generator
from autograd.core.operands import as_array
from autograd.core.parameter import Parameter
from autograd.core.types import Array, Shape
from autograd.nn._functions import indices, linear, real, widened
from autograd.nn._module import Module
from autograd.ops.elementwise.identities import complain
from autograd.ops.families import constant
from autograd.ops.shape import cast


def sizes(**named: Any) -> Shape:
    for name, size in named.items():
        if operator.index(size) < 1:
            raise ValueError(f"{name} is {size}, but must be at least 1")
    return tuple(map(operator.index, named.values()))


def weight(values: Any, dtype: Any) -> Parameter:
    if np.dtype(dtype).kind != "f":
        raise TypeError(f"a layer's weights cannot be {np.dtype(dtype)}: give a floating dtype")
    return Parameter(values.astype(dtype, copy=False))


def affine(shape: Shape, bias: bool, dtype: Any, seed: Any) -> tuple[Parameter, Parameter | None]:
    """A weight and a bias, uniform within 1 / sqrt(the number of inputs to one output)."""
    rng, bound = generator(seed), 1 / math.sqrt(math.prod(shape[1:]))
    matrix = weight(rng.uniform(-bound, bound, shape), dtype)
    return matrix, weight(rng.uniform(-bound, bound, shape[0]), dtype) if bias else None


class Linear(Module):
    """`x @ weight.T + bias`, with a weight of shape (out_features, in_features)."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        dtype: Any = np.float32,
        seed: Any = None,
    ) -> None:
        shape = sizes(out_features=out_features, in_features=in_features)
        self.weight, self.bias = affine(shape, bias, dtype, seed)

    def forward(self, x: Any) -> Array:
        return linear(x, self.weight, self.bias)


class Embedding(Module):
    """Looks integers up in `weight`, of shape (num_embeddings, embedding_dim)."""

    def __init__(
        self, num_embeddings: int, embedding_dim: int, *, dtype: Any = np.float32, seed: Any = None
    ) -> None:
        shape = sizes(num_embeddings=num_embeddings, embedding_dim=embedding_dim)
        self.weight = weight(generator(seed).standard_normal(shape, np.float32), dtype)

    def forward(self, ids: Any) -> Array:
        ids, count = indices(ids, self.weight, "the ids of an Embedding"), self.weight.shape[0]
        inside = (ids >= 0) & (ids < count)  # NumPy would count a negative one from the end
        rows = self.weight[np.where(inside, ids, 0)]
        message = f"an Embedding of {count} rows got an id outside 0 to {count - 1}"
        return complain(rows, ~inside, IndexError, message)


class LayerNorm(Module):
    """Gives the last axes, of this shape, mean 0 and variance 1, then scales and shifts them."""

    def __init__(
        self, normalized_shape: int | Sequence[int], eps: float = 1e-5, *, dtype: Any = np.float32
    ) -> None:
        if not eps >= 0:
            raise ValueError(f"eps is {eps}, but cannot be negative")
        self.weight = weight(np.ones(normalized_shape), dtype)
        self.bias = weight(np.zeros(normalized_shape), dtype)
        self.eps = float(eps)

    def forward(self, x: Any) -> Array:
        x, shape = real(x, "LayerNorm"), self.weight.shape
        if x.shape[-len(shape) :] != shape:
            raise ValueError(f"this LayerNorm needs a shape that ends in {shape}, not {x.shape}")
        axes, wide = tuple(range(-len(shape), 0)), widened(x)
        centred = wide - wide.mean(axis=axes, keepdims=True)
        variance = np.square(centred).mean(axis=axes, keepdims=True)
        return cast(centred * (1 / np.sqrt(variance + self.eps)), x.dtype) * self.weight + self.bias


class Dropout(Module):
    """In training, zeroes each element with probability `p`, and scales the rest to make up for it.

    Its generator is a counter in a Parameter, so `jit` compiles it and `recompute` replays it.
    """

    def __init__(self, p: float = 0.5, *, seed: Any = None) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"p is {p}, but must be a probability, from 0 to 1")
        self.p = float(p)
        self.generator = State(fresh_key(seed))

    def seed(self, seed: Any) -> None:
        """Start again, as a new Dropout with this seed would."""
        self.generator.assign(fresh_key(seed))

    def forward(self, x: Any) -> Array:
        x = as_array(x)
        if not self.training or self.p == 0:
            return x
        if self.p == 1:
            return np.where(False, x, 0)
        state = self.generator
        kept = ops.random_words(state, x.shape) >= np.uint32(self.p * 2**32)
        state.assign(state + constant(np.array([0, 0, 1], np.uint32), state))
        return np.where(kept, x * (1 / (1 - self.p)), 0)
