"""Ops whose derivative is the identity: a check on values, and a replacement of values."""

import warnings
from collections.abc import Callable, Sequence
from typing import Unpack

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op, Record
from autograd.core.types import Array, NDArray, OpArgument
from autograd.kernels import backend
from autograd.ops.families import batch_size, with_batch
from autograd.ops.results import same_as_first, type_of


def _identity(name: str, forward: Callable[..., NDArray], **record: Unpack[Record]) -> Op:
    """An op that passes gradients, tangents and masks of its first operand through unchanged."""
    record["vjp"] = record["jvp"] = record["spread"] = [lambda g: g]
    record["exact"] = True
    return define_op(name, forward, **record)


def _complain(x: NDArray, bad: NDArray, kind: type[Exception], message: str) -> NDArray:
    is_warning = issubclass(kind, Warning)
    if backend.on_device(bad):  # Raising would make the host wait, so the result turns NaN.
        return x if is_warning or x.dtype.kind not in "fc" else np.where(bad.any(), np.nan, x)
    if np.any(bad):
        if not is_warning:
            raise kind(message)
        warnings.warn(kind(message), stacklevel=2)  # type: ignore[call-overload]
    return x


def _batch_complain(op: Op, batched: Sequence[bool], *args: OpArgument) -> Array:
    size = batch_size(batched, args)
    return op(with_batch(args[0], batched[0], size), *args[1:])


# This returns `x`, after raising or warning with `kind(message)` if any element of `bad` is set.
# It is an op, and no plain `if`, so that the check also runs under `vmap` and `jit`.
complain = _identity(
    "complain", _complain, kind=Kind.VIEW, result=same_as_first, batch=_batch_complain
)


def _batch_rounded_as(op: Op, batched: Sequence[bool], *args: Array) -> Array:
    size = batch_size(batched, args)
    return op(*[with_batch(x, flag, size) for x, flag in zip(args, batched, strict=True)])


# This returns `value` with the derivative of `x`. The two must be equal except for rounding.
rounded_as = _identity(
    "rounded_as",
    lambda x, value: backend.copy(value),
    kind=Kind.GENERAL,
    result=lambda x, value: type_of(value),
    batch=_batch_rounded_as,
)
