"""Views that no slice can express: diagonals, overlapping windows, and other dtypes."""

from typing import Any

import numpy as np

from autograd.core.op import Kind, Op
from autograd.core.partial import Scattered
from autograd.core.types import Array, Shape
from autograd.kernels import backend
from autograd.ops.array.indexing import ALL, SLOT
from autograd.ops.families import batch_by_shifting, constant, linear


def diagonal_indices(count: int, offset: int, like: Array) -> list[Array]:
    return [constant(np.arange(count) + max(start, 0), like) for start in (-offset, offset)]


def _on_diagonal(g: Array, offset: int, live: Array) -> Scattered:
    return Scattered(g, (..., SLOT, SLOT), diagonal_indices(g.shape[-1], offset, g), live)


diagonal = linear(
    "diagonal",
    lambda x, offset: x.diagonal(offset, x.ndim - 2, x.ndim - 1),
    _on_diagonal,
    kind=Kind.VIEW,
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
    kind=Kind.VIEW,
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


def _reinterpret(x: Any, dtype: Any) -> Any:
    if dtype is None:
        dtype = x.real.dtype if x.dtype.kind == "c" else np.result_type(x.dtype, 1j)
    return (x if not x.ndim or x.strides[-1] == x.itemsize else x.copy("C")).view(dtype)


def _reinterpreted_back(g: Array) -> Array:
    # Gradients are unconjugated, so an imaginary part's has the opposite sign.
    return reinterpret(g.conj(), None) if g.dtype.kind == "c" else reinterpret(g, None).conj()


def _live_parts(live: Array, x_shape: Shape) -> Array:
    if live.shape[-1] > x_shape[-1]:
        return live[..., ::2] | live[..., 1::2]
    return np.repeat(live, 2, -1)


# The same bytes as another dtype, where one of the two is an integer type and so has no derivative.
# With None it turns complex numbers into pairs of reals, or back.
reinterpret: Op = linear(
    "reinterpret",
    _reinterpret,
    _reinterpreted_back,
    spread=_live_parts,
    exact=True,
    kind=Kind.VIEW,
    batch=lambda op, _, *args: op(*args),
    samples=lambda array: [(array(2, 4), None)],
)
