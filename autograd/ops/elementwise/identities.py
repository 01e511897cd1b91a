"""Ops whose derivative is the identity: a check on values, and a value with another's slope."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.families import batch_size, with_batch


def _complain(x: Any, bad: Any, kind: type[Exception], message: str) -> Any:
    is_warning = issubclass(kind, Warning)
    if backend.on_device(bad):  # raising would make the host wait, so the result turns NaN
        return x if is_warning or x.dtype.kind not in "fc" else np.where(bad.any(), np.nan, x)
    if np.any(bad):
        if not is_warning:
            raise kind(message)
        warnings.warn(kind(message), stacklevel=2)  # type: ignore[call-overload]
    return x


def _batch(op: Op, batched: Sequence[bool], *args: Any) -> Array:
    size = batch_size(batched, args)
    return op(with_batch(args[0], batched[0], size), *args[1:])


def _identity(name: str, forward: Any, **record: Any) -> Op:
    same = [lambda g: g]
    return define_op(name, forward, vjp=same, jvp=same, spread=same, exact=True, **record)


# `x`, after raising or warning if any of `bad` is set. As an op it also runs under vmap and jit.
complain = _identity(
    "complain",
    _complain,
    kind=Kind.VIEW,
    batch=_batch,
    samples=lambda array: [(array(2), np.zeros(3, bool), ValueError, "")],
)


def _batch_both(op: Op, batched: Sequence[bool], *args: Array) -> Array:
    size = batch_size(batched, args)
    return op(*[with_batch(x, flag, size) for x, flag in zip(args, batched, strict=True)])


# `value` with the derivative of `x`, which equals it but for rounding.
rounded_as = _identity(
    "rounded_as",
    lambda x, value: backend.copy(value),
    batch=_batch_both,
    samples=lambda array: [(np.arange(3), np.arange(3))],
)
