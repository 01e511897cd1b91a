"""Functions that take or build the diagonals and triangles of matrices."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.types import Array, NDArray
from autograd.ops.array.indexing import SLOT, setitem
from autograd.ops.array.positions import compared_indices
from autograd.ops.array.strided import diagonal_indices
from autograd.ops.elementwise.selection import where
from autograd.ops.families import constant, zeros
from autograd.overloads.array.axes import diagonal
from autograd.overloads.array.gathering import known
from autograd.overloads.array.shapes import flat, shape_only


@implements(np.diag)
def diag(v: ArrayLike, k: int = 0) -> Array:
    v = as_array(v)
    if v.ndim not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    if v.ndim == 2:
        return diagonal(v, k)
    square = zeros((len(v) + abs(k),) * 2, v.dtype, v)
    return setitem(square, v, False, (SLOT, SLOT), *diagonal_indices(len(v), k, v))


implements(np.diagflat)(lambda v, k=0: diag(flat(as_array(v)), k))


def _lower_mask(m: Array, k: int) -> NDArray:
    """A mask of the elements on and below diagonal `k`. A vector stands for a square of rows."""
    return compared_indices(np.greater_equal, m.shape[-2:][0], m.shape[-1], known(k))


@implements(np.tril)
def tril(m: ArrayLike, k: int = 0) -> Array:
    m = as_array(m)
    return where(constant(_lower_mask(m, k), m), m, m.dtype.type(0))


@implements(np.triu)
def triu(m: ArrayLike, k: int = 0) -> Array:
    m = as_array(m)
    return where(constant(_lower_mask(m, k - 1), m), m.dtype.type(0), m)


def _on_device_of(indices: Iterable[NDArray], arr: Array) -> tuple[Array, ...]:
    return tuple(constant(index, arr) for index in indices)


implements(np.tril_indices_from)(
    lambda arr, k=0: _on_device_of(np.tril_indices_from(shape_only(arr), k), arr)
)
implements(np.triu_indices_from)(
    lambda arr, k=0: _on_device_of(np.triu_indices_from(shape_only(arr), k), arr)
)
implements(np.diag_indices_from)(
    lambda arr: _on_device_of(np.diag_indices_from(shape_only(arr)), arr)
)
