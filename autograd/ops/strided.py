"""Views that no slice can express: diagonals, and windows that overlap."""

from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.core.partial import Scattered
from autograd.core.tensor import Array, Shape
from autograd.kernels import backend
from autograd.ops.families import batch_by_shifting, constant, linear
from autograd.ops.indexing import ALL, SLOT


def diagonal_indices(count: int, offset: int, like: Array) -> list[Array]:
    return [constant(np.arange(count) + max(start, 0), like) for start in (-offset, offset)]


def _on_diagonal(g: Array, offset: int, live: Array) -> Scattered:
    return Scattered(g, (..., SLOT, SLOT), diagonal_indices(g.shape[-1], offset, g), live)


diagonal = linear(
    "diagonal",
    lambda x, offset: x.diagonal(offset, x.ndim - 2, x.ndim - 1),
    _on_diagonal,
    view=True,
    batch=lambda op, _, *args: op(*args),
    samples=lambda array: [(array(2, 2, 3), 1), (array(3, 2), -1), (array(2, 2), 3)],
)


def _windows(x: Any, axis: int, length: int) -> Any:
    shape: Shape = (*x.shape[:axis], x.shape[axis] - length + 1, *x.shape[axis + 1 :], length)
    as_strided = backend.namespace(x).lib.stride_tricks.as_strided
    return as_strided(x, shape, (*x.strides, x.strides[axis]))


def _overlap_add(x: Any, axis: int) -> Any:
    count, length = x.shape[axis], x.shape[-1]
    out = backend.zeros((*x.shape[:axis], count + length - 1, *x.shape[axis + 1 : -1]), x.dtype, x)
    if count < length:  # a window's start and the place within it play the same part
        x, count, length = x.swapaxes(axis, -1), length, count
    for k in range(length):
        out[(*(ALL,) * axis, slice(k, k + count))] += x[..., k]
    return out


# Each run of `length` elements along `axis`, laid along a new last axis.
windows: Op = linear(
    "windows",
    _windows,
    lambda g, axis: overlap_add(g, axis),
    moves=True,
    view=True,
    batch=batch_by_shifting(1),
    samples=lambda array: [(array(4, 2), 0, 2), (array(2, 4), 1, 3), (array(2), 0, 0)],
)

overlap_add: Op = linear(
    "overlap_add",
    _overlap_add,
    lambda g, axis, x_shape: windows(g, axis, x_shape[-1]),
    moves=True,
    batch=batch_by_shifting(1),
    samples=lambda array: [(array(3, 2, 2), 0), (array(2, 2, 3), 1)],
)
