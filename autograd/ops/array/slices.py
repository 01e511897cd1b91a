"""`slice_scatter`: a concatenation of slices as one op. The compiler makes it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Op
from autograd.core.partial import Scattered
from autograd.core.rules import Joint
from autograd.core.types import Array, Shape
from autograd.ops.array.indexing import ALL, Key
from autograd.ops.families import batch_by_shifting, jointly_linear_jvp


def _forward(axis: int, keys: Sequence[Key], *xs: Any) -> Any:
    return np.concatenate([x[key] for x, key in zip(xs, keys, strict=True)], axis)


def _gather(
    g: Array, axis: int, keys: Sequence[Key], xs_shape: Sequence[Shape], live: Array
) -> list[Scattered]:
    """Each region's gradient goes back to its slice. The engine adds up those that overlap."""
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
    vjp=Joint(_gather, "xs"),
    jvp=jointly_linear_jvp,
    batch=_batch,
    samples=lambda array: [
        (1, ((slice(1, None),), (slice(2), slice(None, None, -2))), array(3, 2), array(2, 4))
    ],
)
