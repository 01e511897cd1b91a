"""Ops that rearrange, repeat or copy elements without changing them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import Gradient, Partial
from autograd.core.rules import Joint
from autograd.core.types import Array, ArrayType, DType, Shape, Shaped
from autograd.kernels import backend, linalg
from autograd.ops.families import (
    batch_by_shifting,
    batch_unchanged,
    jointly_linear_jvp,
    linear,
    with_rank,
)
from autograd.ops.results import promoted_dtype, same_as_first


def inverse(axes: Sequence[int]) -> tuple[int, ...]:
    """The permutation that undoes `axes`."""
    return tuple(sorted(range(len(axes)), key=axes.__getitem__))


def _in_shape(x: Shaped, shape: Shape) -> ArrayType:
    """The result rule of an op that gives `x` a new shape."""
    return ArrayType(tuple(shape), x.dtype)


def _reshape_result(x: Shaped, shape: Shape) -> ArrayType:
    """NumPy infers a negative length from the others."""
    known = math.prod(n for n in shape if n >= 0)
    return ArrayType(tuple(n if n >= 0 else math.prod(x.shape) // known for n in shape), x.dtype)


reshape: Op = linear(
    "reshape",
    lambda x, shape: x.reshape(shape),
    lambda g, x_shape: reshape(g, x_shape),
    moves=True,
    kind=Kind.VIEW,
    result=_reshape_result,
    batch=lambda op, _, x, shape: op(x, (x.shape[0], *shape)),
)

transpose: Op = linear(
    "transpose",
    lambda x, axes: x.transpose(axes),
    lambda g, axes: transpose(g, inverse(axes)),
    moves=True,
    kind=Kind.VIEW,
    result=lambda x, axes: ArrayType(tuple(x.shape[k] for k in axes), x.dtype),
    batch=lambda op, _, x, axes: op(x, (0, *[k + 1 for k in axes])),
)

broadcast_to: Op = linear(
    "broadcast_to",
    linalg.dense.broadcast,
    lambda g, x_shape: unbroadcast(g, x_shape),
    moves=True,
    kind=Kind.VIEW,
    result=_in_shape,
    batch=lambda op, _, x, shape: op(with_rank(x, len(shape)), (x.shape[0], *shape)),
)


def _batch_unbroadcast(op: Op, batched: Sequence[bool], x: Array, shape: Shape) -> Array:
    size = x.shape[0]
    return reshape(op(x, (size, *(1,) * (x.ndim - 1 - len(shape)), *shape)), (size, *shape))


# This sums `x` down to a `shape` that broadcasts to its own.
unbroadcast: Op = linear(
    "unbroadcast",
    linalg.dense.sum_to_shape,
    lambda g, x_shape: broadcast_to(g, x_shape),
    moves=True,
    kind=Kind.GENERAL,
    result=_in_shape,
    batch=_batch_unbroadcast,
)

clone = linear(
    "clone",
    backend.copy,
    lambda g: g,
    moves=True,
    kind=Kind.GENERAL,
    result=same_as_first,
    batch=batch_unchanged,
)

# This copies, because the result may be handed out as a plain array while a tape holds the operand.
stop_gradient = define_op(
    "stop_gradient", backend.copy, kind=Kind.GENERAL, result=same_as_first, batch=batch_unchanged
)

astype = linear(
    "astype",
    lambda x, dtype: x.astype(dtype),
    lambda g: g,
    moves=True,
    kind=Kind.GENERAL,
    result=lambda x, dtype: ArrayType(x.shape, np.dtype(dtype)),
    batch=batch_unchanged,
)

to_device: Op = linear(
    "to_device",
    lambda x, device, source: backend.to_device(x, device),
    lambda g, device, source: to_device(g, source, device),
    moves=True,
    kind=Kind.TRANSFER,
    result=same_as_first,
    batch=batch_unchanged,
)


def concatenated_type(axis: int, *xs: Shaped) -> ArrayType:
    """The type of `xs` joined along `axis`."""
    shape = list(xs[0].shape)
    shape[axis] = sum(x.shape[axis] for x in xs)
    return ArrayType(tuple(shape), promoted_dtype(*xs))


def _split(
    g: Array, axis: int, xs_shape: Sequence[Shape], live: Array | None, wanted: Sequence[bool]
) -> list[Gradient | None]:
    """Cut the gradient of a concatenation, and its mask, into one part for each operand."""
    parts: list[Gradient | None] = []
    before, end = (slice(None),) * axis, 0
    for k, shape in enumerate(xs_shape):
        key = (*before, slice(end, end := end + shape[axis]))
        parts.append(
            None if not wanted[k] else g[key] if live is None else Partial(g[key], live[key])
        )
    return parts


concatenate = define_op(
    "concatenate",
    lambda axis, *xs: np.concatenate(xs, axis),
    kind=Kind.GENERAL,
    result=concatenated_type,
    vjp=Joint(_split, "xs"),
    jvp=jointly_linear_jvp,
    batch=batch_by_shifting(0),
)


def swap(x: Array) -> Array:
    """Each matrix of `x`, transposed."""
    return x.swapaxes(-1, -2)


def permuted(x: Array, axes: tuple[int, ...]) -> Array:
    """`transpose`, which takes no op if the axes stay in their order."""
    return x if axes == tuple(range(len(axes))) else transpose(x, axes)


def cast(x: Any, dtype: DTypeLike) -> Array:
    """`x` as `dtype`. A real dtype takes the real part, and a Python number becomes a scalar."""
    if not hasattr(x, "dtype"):
        target: DType = np.dtype(dtype)
        return target.type(x)
    if x.dtype.kind == "c" and np.dtype(dtype).kind != "c":
        x = x.real
    return x if x.dtype == dtype else astype(x, np.dtype(dtype))


def expand(x: Array, shape: Shape) -> Array:
    """`x` broadcast to `shape`. No op runs if it has that shape already."""
    return x if x.shape == shape else broadcast_to(x, shape)


def reduce_mask(live: Array, shape: Shape) -> Array:
    """The mask of an operand of `shape`, from the mask `live` of a result that it was broadcast to.

    An element is live if any of its copies is. Like `live`, the mask need only broadcast.
    """
    rank = min(live.ndim, len(shape))
    pairs = zip(live.shape[live.ndim - rank :], shape[len(shape) - rank :], strict=True)
    target = tuple(1 if n == 1 else m for m, n in pairs)
    return live if target == live.shape else unbroadcast(live, target)
