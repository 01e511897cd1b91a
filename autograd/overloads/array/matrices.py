"""Diagonals and triangles."""

from typing import Any

import numpy as np

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.types import Array
from autograd.ops.array.indexing import SLOT, setitem
from autograd.ops.array.strided import diagonal_indices
from autograd.ops.elementwise.selection import where
from autograd.ops.families import constant, zeros
from autograd.overloads.array.axes import diagonal
from autograd.overloads.array.shapes import blank, flat


@implements(np.diag)
def diag(v: Any, k: int = 0) -> Array:
    v = as_array(v)
    if v.ndim not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    if v.ndim == 2:
        return diagonal(v, k)
    square = zeros((len(v) + abs(k),) * 2, v.dtype, v)
    return setitem(square, v, False, (SLOT, SLOT), *diagonal_indices(len(v), k, v))


implements(np.diagflat)(lambda v, k=0: diag(flat(as_array(v)), k))


def _below(m: Array, k: int) -> Array:
    return np.tri(m.shape[-2:][0], m.shape[-1], k, bool)


@implements(np.tril)
def tril(m: Any, k: int = 0) -> Array:
    m = as_array(m)
    return where(constant(_below(m, k), m), m, m.dtype.type(0))


@implements(np.triu)
def triu(m: Any, k: int = 0) -> Array:
    m = as_array(m)
    return where(constant(_below(m, k - 1), m), m.dtype.type(0), m)


def _beside(indices: Any, arr: Array) -> tuple[Array, ...]:
    return tuple(constant(index, arr) for index in indices)


implements(np.tril_indices_from)(lambda arr, k=0: _beside(np.tril_indices_from(blank(arr), k), arr))
implements(np.triu_indices_from)(lambda arr, k=0: _beside(np.triu_indices_from(blank(arr), k), arr))
implements(np.diag_indices_from)(lambda arr: _beside(np.diag_indices_from(blank(arr)), arr))
