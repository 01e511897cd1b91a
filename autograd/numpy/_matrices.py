"""Diagonals and triangles."""

from typing import Any

import numpy as np

from autograd.core.operands import as_array
from autograd.core.tensor import Array
from autograd.numpy._dispatch import implements
from autograd.ops.families import constant, zeros
from autograd.ops.indexing import SLOT, getitem, setitem
from autograd.ops.selection import where


@implements(np.diag)
def diag(v: Any, k: int = 0) -> Array:
    v = as_array(v)
    if v.ndim not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    row, column = max(-k, 0), max(k, 0)
    count = len(v) if v.ndim == 1 else min(v.shape[0] - row, v.shape[1] - column)
    indices = [constant(np.arange(count) + start, v) for start in (row, column)]
    if v.ndim == 2:
        return getitem(v, (SLOT, SLOT), *indices)
    return setitem(zeros((count + abs(k),) * 2, v.dtype, v), v, False, (SLOT, SLOT), *indices)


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
