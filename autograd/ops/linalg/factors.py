"""What the decompositions share: LAPACK runs once, and derivatives are attached to its results.

An op whose last parameter is `*factors` can be given the decomposition of its matrix there, as
constants. If it is given none, it computes the decomposition itself. Either way, its rules for the
matrix give the whole derivative.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op, ResultRule
from autograd.core.types import Array, OpArgument, Outputs
from autograd.ops.families import batch_size, elementwise, with_batch
from autograd.ops.shape import cast, stop_gradient

Factors: TypeAlias = Sequence[Array]  # This is empty if the op was given no decomposition.


def batch_all(op: Op, batched: Sequence[bool], *args: OpArgument) -> Outputs:
    """The batch rule of an op whose arrays must all be stacks of the same shape."""
    size = batch_size(batched, args)
    pairs = zip(args, batched, strict=True)
    return op(*[with_batch(x, flag, size) if hasattr(x, "shape") else x for x, flag in pairs])


def constant_op(name: str, forward: Callable[..., Outputs], result: ResultRule) -> Op:
    """Declare an op on stacks of the same shape, whose results have no derivative."""
    return define_op(name, forward, kind=Kind.GENERAL, result=result, batch=batch_all)


def spoiled(x: Array, bad: Array) -> Array:
    """`x` with NaN where `bad` is set.

    It multiplies, because `np.where` would mark those elements of `x` as discarded, and their
    derivatives would then be zero and not NaN.
    """
    one = np.finfo(x.dtype).dtype.type(1)
    return x * np.where(bad, one * np.nan, one)


# The result equals `x`, but its derivative is NaN where `bad` is set.
undefined = elementwise(
    lambda x, bad: np.where(bad, x, x),
    lambda g, bad: spoiled(g, bad),
    name="undefined",
    c="x",
)


def attach(value: Array, formula: Array, bad: Array | np.bool | None = None) -> Array:
    """The constant `value`, with the derivatives of a finite `formula` that equals it.

    The derivatives are NaN where `bad` is set.
    """
    formula = formula if bad is None else undefined(formula, bad)
    return value - cast(stop_gradient(formula) - formula, value.dtype)


def column_dots(x: Array, y: Array) -> Array:
    """The dot product of each column of `x` with that of `y`, as a row. Neither is conjugated."""
    return (x * y).sum(axis=-2, keepdims=True)
