"""Ops that give positions in an array."""

from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind
from autograd.core.types import ArrayType
from autograd.ops.families import batch_unchanged
from autograd.ops.results import INDEX

# This converts an index into a flattened array to one index for each axis.
unravel_index = define_op(
    "unravel_index",
    lambda flat, shape, order: np.unravel_index(flat, shape, order),
    kind=Kind.GENERAL,
    result=lambda flat, shape, order: (ArrayType(flat.shape, INDEX),) * len(shape),
    batch=batch_unchanged,
)

# This is `np.arange(n)`. It is recorded only if `n` is a Size, and otherwise gives a plain array.
counting = define_op(
    "counting", lambda n: np.arange(n), kind=Kind.INTERNAL, result=lambda n: ArrayType((n,), INDEX)
)


def compared_indices(test: np.ufunc, rows: int, columns: int, offset: int) -> Any:
    """The mask of `test(row + offset, column)`, such as `np.tri`. Each number may be a Size."""
    return test((counting(rows) + offset)[:, None], counting(columns))
