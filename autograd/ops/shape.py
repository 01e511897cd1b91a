"""Ops that rearrange, repeat or copy elements without changing them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import Partial
from autograd.core.rules import Joint
from autograd.core.types import Array, Shape
from autograd.kernels import backend, linalg
from autograd.ops.families import (
    batch_by_shifting,
    jointly_linear_jvp,
    linear,
    with_rank,
)


def inverse(axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(axes)), key=axes.__getitem__))


def _same_for_a_batch(op: Op, batched: Sequence[bool], *args: Any) -> Array:
    return op(*args)


reshape: Op = linear(
    "reshape",
    lambda x, shape: x.reshape(shape),
    lambda g, x_shape: reshape(g, x_shape),
    moves=True,
    kind=Kind.VIEW,
    batch=lambda op, _, x, shape: op(x, (x.shape[0], *shape)),
    samples=lambda array: [(array(2, 3), (3, 1, 2)), (array(), (1,)), (array(0, 2), (0,))],
)

transpose: Op = linear(
    "transpose",
    lambda x, axes: x.transpose(axes),
    lambda g, axes: transpose(g, inverse(axes)),
    moves=True,
    kind=Kind.VIEW,
    batch=lambda op, _, x, axes: op(x, (0, *[k + 1 for k in axes])),
    samples=lambda array: [(array(2, 3, 2), (1, 2, 0)), (array(), ()), (array(0, 2), (1, 0))],
)

broadcast_to: Op = linear(
    "broadcast_to",
    linalg.dense.broadcast,
    lambda g, x_shape: unbroadcast(g, x_shape),
    moves=True,
    kind=Kind.VIEW,
    batch=lambda op, _, x, shape: op(with_rank(x, len(shape)), (x.shape[0], *shape)),
    samples=lambda array: [(array(3, 1), (2, 3, 2)), (array(), (2,)), (array(1, 2), (0, 2))],
)


def _batch_unbroadcast(op: Op, batched: Sequence[bool], x: Array, shape: Shape) -> Array:
    size = x.shape[0]
    return reshape(op(x, (size, *(1,) * (x.ndim - 1 - len(shape)), *shape)), (size, *shape))


unbroadcast: Op = linear(
    "unbroadcast",
    linalg.dense.sum_to_shape,
    lambda g, x_shape: broadcast_to(g, x_shape),
    moves=True,
    batch=_batch_unbroadcast,
    samples=lambda array: [(array(2, 3, 2), (3, 1)), (array(2), ()), (array(0, 2), (1, 2))],
)

clone = linear(
    "clone",
    backend.copy,
    lambda g: g,
    moves=True,
    batch=_same_for_a_batch,
    samples=lambda array: [(array(2, 3),), (array(),)],
)

# It copies, because the result may be handed out as a plain array while a tape holds the operand.
stop_gradient = define_op(
    "stop_gradient", backend.copy, batch=_same_for_a_batch, samples=lambda array: [(array(2),)]
)

astype = linear(
    "astype",
    lambda x, dtype: x.astype(dtype),
    lambda g: g,
    moves=True,
    batch=_same_for_a_batch,
    samples=lambda array: [(array(3), np.dtype(complex)), (array(real=True), np.dtype(float))],
)

to_device: Op = linear(
    "to_device",
    lambda x, device, source: backend.to_device(x, device),
    lambda g, device, source: to_device(g, source, device),
    kind=Kind.TRANSFER,
    moves=True,
    batch=_same_for_a_batch,
    samples=lambda array: [(array(3), "cpu", "cpu")],
)


def _split(
    g: Array, axis: int, xs_shape: Sequence[Shape], live: Array, wanted: Sequence[bool]
) -> list[Array]:
    before, parts, end = (slice(None),) * axis, [], 0
    for k, shape in enumerate(xs_shape):
        key = (*before, slice(end, end := end + shape[axis]))
        parts.append(
            None if not wanted[k] else g[key] if live is None else Partial(g[key], live[key])
        )
    return parts


concatenate = define_op(
    "concatenate",
    lambda axis, *xs: np.concatenate(xs, axis),
    vjp=Joint(_split, "xs"),
    jvp=jointly_linear_jvp,
    batch=batch_by_shifting(0),
    samples=lambda array: [(1, array(2, 1), array(2, 0), array(2, 3)), (0, array(2))],
)


def swap(x: Array) -> Array:
    """Each matrix of `x`, transposed."""
    return x.swapaxes(-1, -2)


def cast(x: Array, dtype: Any) -> Array:
    """`x` as `dtype`. A real type takes the real part, and a Python number becomes a scalar."""
    if not hasattr(x, "dtype"):
        return np.dtype(dtype).type(x)
    if x.dtype.kind == "c" and np.dtype(dtype).kind != "c":
        x = x.real
    return x if x.dtype == dtype else astype(x, np.dtype(dtype))


def expand(x: Array, shape: Shape) -> Array:
    return x if x.shape == shape else broadcast_to(x, shape)


def reduce_mask(live: Array, shape: Shape) -> Array:
    """A mask that broadcasts to `shape`, from one for an array that `shape` was broadcast to."""
    rank = min(live.ndim, len(shape))
    pairs = zip(live.shape[live.ndim - rank :], shape[len(shape) - rank :], strict=True)
    target = tuple(1 if n == 1 else m for m, n in pairs)
    return live if target == live.shape else unbroadcast(live, target)
