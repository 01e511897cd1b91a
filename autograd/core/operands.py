"""Turns whatever NumPy would accept as an array into something that an op accepts."""

import numpy as np

from autograd.core import labels
from autograd.core.plain import clean_array, is_inexact
from autograd.core.sizes import Size
from autograd.core.tensor import Tensor, holds_tensor
from autograd.core.types import Array, OpArgument

PYTHON_SCALARS = frozenset({bool, int, float, complex})


def as_operand(x: object) -> OpArgument:
    """`x` as a Tensor or an array. A Python number is left as it is, so that it promotes weakly."""
    if type(x) is Tensor or type(x) in PYTHON_SCALARS:
        return x
    if type(x) is Size:
        return x.table.as_tensor(x)
    if (adapter := labels.adapter_for(type(x))) is not None:
        x = adapter.strip(x)
    if isinstance(x, Tensor):
        return x
    if isinstance(x, list | tuple) and holds_tensor(x):
        return np.stack([item if type(item) is Tensor else as_array(item) for item in x])
    return clean_array(x)


def as_array(x: object) -> Array:
    """A Tensor or an array: something with a shape and a dtype."""
    if type(x) is Tensor:
        return x
    if type(x) is Size:
        return x.table.as_tensor(x) + np.int64(0)  # An array is not weak.
    return np.asarray(x) if type(x) in PYTHON_SCALARS else as_operand(x)


def floating(x: object) -> Array:
    """`as_array`, with booleans and integers converted to float64."""
    array = as_array(x)
    return array if is_inexact(array) else array.astype(np.float64)
