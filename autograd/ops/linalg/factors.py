"""What the decompositions share: LAPACK runs once, and derivatives are attached to its results.

An op whose last arguments are `*factors` takes the decomposition of its matrix there, as
constants, or computes it if there are none. Its rules for the matrix cover the whole derivative.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Op
from autograd.core.partial import keep
from autograd.core.types import Array
from autograd.ops.families import batch_size, elementwise, with_batch
from autograd.ops.shape import cast, stop_gradient


def batch_all(op: Op, batched: Sequence[bool], *args: Any) -> Any:
    """For an op whose arrays are all stacks of the same shape."""
    size = batch_size(batched, args)
    pairs = zip(args, batched, strict=True)
    return op(*[with_batch(x, flag, size) if hasattr(x, "shape") else x for x, flag in pairs])


def factoring(name: str, fn: Callable[..., Any], *sample: Any, **record: Any) -> Op:
    """An op without a derivative, on a stack of matrices and the static arguments in `sample`."""
    return define_op(
        name, fn, batch=batch_all, samples=lambda array: [(array(2, 2), *sample)], **record
    )


def spoiled(x: Array, bad: Array) -> Array:
    """`x` with NaN where `bad` is set. Unlike a choice, this discards nothing."""
    one = np.finfo(x.dtype).dtype.type(1)
    return x * np.where(bad, one * np.nan, one)


# `x`, which has no derivative where `bad` is set.
undefined = elementwise(
    lambda x, bad: np.where(bad, x, x),
    lambda g, bad: spoiled(g, bad),
    name="undefined",
    c="x",
    samples=lambda array: [(array(2, 3), np.zeros(3, bool))],
)


def attach(value: Array, formula: Array, bad: Array = None) -> Array:
    """The constant `value`, with the derivatives of a finite `formula` that equals it."""
    formula = formula if bad is None else undefined(formula, bad)
    return value - cast(stop_gradient(formula) - formula, value.dtype)


def only(x: Array, columns: Array) -> Array:
    """`x` without its discarded columns, which may be NaN or have a derivative that is."""
    return x if columns is None else np.where(columns, x, 0)


def live_columns(live: Array) -> Array:
    return None if live is None else live.any(axis=-2, keepdims=True)


def live_matrices(live: Array) -> Array:
    return live.any(axis=(-2, -1), keepdims=True)


def of_live_matrices(d: Array, live: Array) -> Array:
    return d if live is None else keep(d, live_matrices(live))


def column_dots(x: Array, y: Array) -> Array:
    return (x * y).sum(axis=-2, keepdims=True)
