"""The op `slice_scatter`, into which the compiler merges slices and their concatenation."""

from collections.abc import Sequence

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import Scattered
from autograd.core.rules import Joint
from autograd.core.types import Array, ArrayType, NDArray, Shape, Shaped
from autograd.ops.array.indexing import ALL, Key, indexed_type
from autograd.ops.families import batch_by_shifting, jointly_linear_jvp
from autograd.ops.shape import concatenated_type


def _forward(axis: int, keys: Sequence[Key], *xs: NDArray) -> NDArray:
    return np.concatenate([x[key] for x, key in zip(xs, keys, strict=True)], axis)


def _result(axis: int, keys: Sequence[Key], *xs: Shaped) -> ArrayType:
    return concatenated_type(axis, *map(indexed_type, xs, keys))


def _vjp(
    g: Array, axis: int, keys: Sequence[Key], xs_shape: Sequence[Shape], live: Array | None
) -> list[Scattered]:
    """Send each region's gradient back to its slice. The engine adds up slices that overlap."""
    parts, start = [], 0
    for key, shape in zip(keys, xs_shape, strict=True):
        length = len(range(shape[axis])[key[axis] if axis < len(key) else ALL])
        region = (*[ALL] * axis, slice(start, start + length))
        parts.append(Scattered(g[region], key, (), None if live is None else live[region]))
        start += length
    return parts


def _batch(op: Op, batched: Sequence[bool], axis: int, keys: Sequence[Key], *xs: Array) -> Array:
    return batch_by_shifting(0)(op, batched, axis, tuple((ALL, *key) for key in keys), *xs)


slice_scatter = define_op(
    "slice_scatter",
    _forward,
    kind=Kind.GENERAL,
    result=_result,
    vjp=Joint(_vjp, "xs"),
    jvp=jointly_linear_jvp,
    batch=_batch,
)
