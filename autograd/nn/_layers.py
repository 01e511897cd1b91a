"""The layers that work on the last axes of an array."""

import math
import operator
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd._training import ops
from autograd._training.state import Seed, State, fresh_key, generator
from autograd.core.operands import as_array
from autograd.core.parameter import Parameter
from autograd.core.types import Array, NDArray, Shape
from autograd.nn._functions import as_float, as_indices, linear, relu, widened
from autograd.nn._module import Module
from autograd.ops.elementwise.identities import complain
from autograd.ops.families import constant
from autograd.ops.shape import cast


def checked_sizes(**named: int) -> Shape:
    """The sizes as a shape. Each must be a positive integer, and an error names it."""
    for name, size in named.items():
        if operator.index(size) < 1:
            raise ValueError(f"{name} is {size}, but must be at least 1")
    return tuple(map(operator.index, named.values()))


def new_weight(values: NDArray, dtype: DTypeLike) -> Parameter:
    if np.dtype(dtype).kind != "f":
        raise TypeError(f"a layer's weights cannot be {np.dtype(dtype)}: give a floating dtype")
    return Parameter(values.astype(dtype, copy=False))


def weight_and_bias(
    shape: Shape, biases: int, dtype: DTypeLike, seed: Seed | None
) -> tuple[Parameter, Parameter | None]:
    """A weight and, unless `biases` is 0, a bias. Each is uniform within 1 / sqrt(fan-in)."""
    rng, bound = generator(seed), 1 / math.sqrt(math.prod(shape[1:]))
    matrix = new_weight(rng.uniform(-bound, bound, shape), dtype)
    return matrix, new_weight(rng.uniform(-bound, bound, biases), dtype) if biases else None


class Linear(Module):
    """`x @ weight.T + bias`, with a weight of shape (out_features, in_features).

    Args:
        in_features: The length of the input's last axis.
        out_features: The length of the output's last axis.
        bias: Whether it has a bias. Without one, the attribute `bias` is None.
        dtype: The floating dtype of the weights.
        seed: A seed or a generator for the initial weights. By default it is drawn from NumPy's
            global generator.

    Example:
        >>> Linear(3, 2)(np.ones((5, 3))).shape
        (5, 2)
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        dtype: DTypeLike = np.float32,
        seed: Seed | None = None,
    ) -> None:
        shape = checked_sizes(out_features=out_features, in_features=in_features)
        self.weight, self.bias = weight_and_bias(shape, shape[0] if bias else 0, dtype, seed)

    def extra_repr(self) -> str:
        outputs, inputs = self.weight.shape
        return f"in_features={inputs}, out_features={outputs}, bias={self.bias is not None}"

    def forward(self, x: ArrayLike) -> Array:
        return linear(x, self.weight, self.bias)


class ReLU(Module):
    """The function `relu`, as a layer.

    Args:
        inplace: Whether to write the result to the input too. That saves no memory here.
    """

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def extra_repr(self) -> str:
        return "inplace=True" if self.inplace else ""

    def forward(self, x: ArrayLike) -> Array:
        return relu(x, self.inplace)


class Embedding(Module):
    """Looks integers up in `weight`, of shape (num_embeddings, embedding_dim).

    Args:
        num_embeddings: The number of rows. A negative or too large id raises an `IndexError`.
        embedding_dim: The length of a row, which becomes the output's last axis.
        dtype: The floating dtype of the weights.
        seed: A seed or a generator for the initial weights. By default it is drawn from NumPy's
            global generator.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        *,
        dtype: DTypeLike = np.float32,
        seed: Seed | None = None,
    ) -> None:
        shape = checked_sizes(num_embeddings=num_embeddings, embedding_dim=embedding_dim)
        self.weight = new_weight(generator(seed).standard_normal(shape, np.float32), dtype)

    def extra_repr(self) -> str:
        return ", ".join(map(str, self.weight.shape))

    def forward(self, ids: ArrayLike) -> Array:
        ids, count = as_indices(ids, self.weight, "the ids of an Embedding"), self.weight.shape[0]
        inside = (ids >= 0) & (ids < count)  # NumPy would count a negative id from the end.
        rows = self.weight[np.where(inside, ids, 0)]
        message = f"an Embedding of {count} rows got an id outside 0 to {count - 1}"
        return complain(rows, ~inside, IndexError, message)


class LayerNorm(Module):
    """Normalises the last axes to mean 0 and variance 1, then applies `weight` and `bias`.

    Args:
        normalized_shape: The shape of those last axes.
        eps: A number that is added to the variance, so that a constant input does not give NaN.
        dtype: The floating dtype of the weights.
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        if not eps >= 0:
            raise ValueError(f"eps is {eps}, but cannot be negative")
        self.weight = new_weight(np.ones(normalized_shape), dtype)
        self.bias = new_weight(np.zeros(normalized_shape), dtype)
        self.eps = float(eps)

    def extra_repr(self) -> str:
        return f"{self.weight.shape}, eps={self.eps}"

    def forward(self, x: ArrayLike) -> Array:
        x, shape = as_float(x, "LayerNorm"), self.weight.shape
        if x.shape[-len(shape) :] != shape:
            raise ValueError(f"this LayerNorm needs a shape that ends in {shape}, not {x.shape}")
        axes, wide = tuple(range(-len(shape), 0)), widened(x)
        centred = wide - wide.mean(axis=axes, keepdims=True)
        variance = np.square(centred).mean(axis=axes, keepdims=True)
        return cast(centred * (1 / np.sqrt(variance + self.eps)), x.dtype) * self.weight + self.bias


class Dropout(Module):
    """In training, zeroes each element with probability `p`, and divides the rest by `1 - p`.

    Its generator is a counter in a Parameter, so it draws new masks under `jit`, and repeats them
    in the second run of `recompute`. Under `vmap`, all examples share one mask.

    Args:
        p: The probability that an element is zeroed.
        seed: A seed or a generator for its masks. By default it is drawn from NumPy's global
            generator.
    """

    def __init__(self, p: float = 0.5, *, seed: Seed | None = None) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"p is {p}, but must be a probability, from 0 to 1")
        self.p = float(p)
        self.generator = State(fresh_key(seed))

    def extra_repr(self) -> str:
        return f"p={self.p}"

    def seed(self, seed: Seed | None) -> None:
        """Restart its sequence of masks, as if it had just been made.

        Args:
            seed: The same as the constructor's.
        """
        self.generator.assign(fresh_key(seed))

    def forward(self, x: ArrayLike) -> Array:
        x = as_array(x)
        if not self.training or self.p == 0:
            return x
        if self.p == 1:
            return np.where(False, x, 0)
        state = self.generator
        kept = ops.random_words(state, x.shape) >= np.uint32(self.p * 2**32)
        state.assign(state + constant(np.array([0, 0, 1], np.uint32), state))
        return np.where(kept, x * (1 / (1 - self.p)), 0)
