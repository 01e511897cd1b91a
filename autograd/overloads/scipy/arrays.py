"""Small conversions and selections that the rules of several of SciPy's families use."""

import numpy as np

from autograd.core.operands import as_array
from autograd.core.tensor import Tensor, as_tensor
from autograd.core.types import Array, Shape
from autograd.ops.array.indexing import ALL, SLOT, getitem, index_add
from autograd.ops.families import constant, zeros
from autograd.ops.shape import cast


def double(x: object) -> Array:
    """`x` as an array of real or complex doubles, in which SciPy's routines compute."""
    array = as_array(x)
    return cast(array, np.complex128 if array.dtype.kind == "c" else np.float64)


def with_ndim(x: Array, ndim: int) -> Array:
    """`x` with axes of length one at the end, so that its own broadcast as the leading ones."""
    return x.reshape(x.shape + (1,) * (ndim - x.ndim))


def as_columns(x: Array) -> Array:
    """A vector as a matrix of one column. Any other array is returned as it is."""
    return x[:, None] if x.ndim == 1 else x


def triangle_mask(a: Array, lower: int, strict: bool = False) -> Array:
    """The mask of one triangle of the square `a`. A `strict` one leaves out the diagonal."""
    below = np.tri(a.shape[-1], k=-strict, dtype=bool)
    return constant(below if lower else below.T, a)


def rows(x: Array, positions: Array) -> Array:
    """`x[positions]`, also where `x` is a plain array and the positions are batched or traced."""
    return (as_tensor(x) if isinstance(positions, Tensor) else x)[positions]


def gather(x: Array, *indices: Array, axis: int = 0) -> Array:
    """`x[indices]`, starting at `axis`. The indices may be Tensors even if `x` is plain."""
    return getitem(x, (ALL,) * axis + (SLOT,) * len(indices), *indices)


def scatter(shape: Shape, values: Array, *indices: Array) -> Array:
    """Zeros of `shape`, to which `values` are added at `indices`."""
    blank = zeros(shape, values.dtype, values)
    return index_add(blank, values, False, (SLOT,) * len(indices), *indices)
