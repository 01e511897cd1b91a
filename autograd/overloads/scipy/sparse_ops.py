"""The op behind `autograd.scipy.sparse.dot`: a constant sparse matrix times a dense operand."""

import math
from collections.abc import Sequence

import numpy as np

from autograd.core.op import Kind, Op
from autograd.core.types import Array, ArrayType, NDArray, Shape, Shaped
from autograd.kernels import backend
from autograd.ops.families import filled, linear
from autograd.ops.shape import cast
from autograd.overloads.scipy.bridge import routine


class Pattern:
    """Where a matrix has entries, in the CSR format if `by_rows` and otherwise in CSC.

    The entries' values are a separate operand of the op, so that a tape guards them against writes.
    """

    def __init__(self, by_rows: bool, indices: NDArray, indptr: NDArray, shape: Shape) -> None:
        self.by_rows, self.indices, self.indptr, self.shape = by_rows, indices, indptr, shape

    def transposed(self) -> "Pattern":
        return Pattern(not self.by_rows, self.indices, self.indptr, self.shape[::-1])

    def __repr__(self) -> str:
        return f"<sparse {self.shape}>"


def _multiply(x: NDArray, values: NDArray, pattern: Pattern) -> NDArray:
    matrix_type = routine("sparse", "csr_matrix" if pattern.by_rows else "csc_matrix", values)
    if backend.on_device(values) and not values.flags.c_contiguous:
        # cuSPARSE is given only an address, and would read past the end of a broadcast array.
        values = values.copy()
    return matrix_type((values, pattern.indices, pattern.indptr), shape=pattern.shape) @ x


def _spread(live: Array, values_shape: Shape, pattern: Pattern) -> Array:
    """The mask of the elements of `x` that some live element of the product depends on."""
    ones = filled(values_shape, 1, np.float32, live)
    return _product(cast(live, np.float32), ones, pattern.transposed()) > 0


def stack_product(x: Array, values: Array, pattern: Pattern) -> Array:
    """The sparse matrix times a vector, a matrix, or each matrix of a stack, as one product."""
    if x.ndim <= 2:
        return _product(x, values, pattern)
    x = x.swapaxes(0, -2)
    out = _product(x.reshape((len(x), math.prod(x.shape[1:]))), values, pattern)
    return out.reshape((len(out), *x.shape[1:])).swapaxes(0, -2)


def _batch(op: Op, batched: Sequence[bool], x: Array, values: Array, pattern: Pattern) -> Array:
    if batched[1]:
        return np.stack([op(x[k] if batched[0] else x, v, pattern) for k, v in enumerate(values)])
    return op(x.T, values, pattern).T if x.ndim == 2 else stack_product(x, values, pattern)


def _result(x: Shaped, values: Shaped, pattern: Pattern) -> ArrayType:
    dtype = np.result_type(x.dtype, values.dtype)
    # SciPy's sparse routines have no half precision.
    dtype = np.dtype(np.float32) if dtype == np.float16 else dtype
    return ArrayType((pattern.shape[0], *x.shape[1:]), dtype)


# The matrix that has `values` at the entries of `pattern`, times the vector or matrix `x`.
_product: Op = linear(
    "scipy_sparse_product",
    _multiply,
    lambda g, values, pattern: _product(g, values, pattern.transposed()),
    spread=_spread,
    batch=_batch,
    kind=Kind.GENERAL,
    result=_result,
)
