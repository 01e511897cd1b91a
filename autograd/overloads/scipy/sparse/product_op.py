"""The op for a sparse matrix times a dense operand, with derivatives by both."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import Gradient, is_clean, keep
from autograd.core.tensor import raw
from autograd.core.types import Array, ArrayType, NDArray, Shape, Shaped
from autograd.kernels import backend
from autograd.ops.array.indexing import ALL, SLOT, Key, index_add
from autograd.ops.families import filled, multilinear_jvp, zeros
from autograd.ops.linalg.masks import any_along
from autograd.ops.shape import cast, expand
from autograd.overloads.scipy.arrays import gather
from autograd.overloads.scipy.bridge import routine
from autograd.overloads.scipy.sparse.entries import major_indices

_MOST_TERMS = 2**22  # A gradient by the entries is summed in blocks of about this many products.


class Pattern:
    """Where a matrix has entries, in the CSR format if `by_rows` and otherwise in CSC.

    The entries' values are a separate operand of the op, so that a tape guards them against writes.
    """

    def __init__(self, by_rows: bool, indices: NDArray, indptr: NDArray, shape: Shape) -> None:
        self.by_rows, self.indices, self.indptr, self.shape = by_rows, indices, indptr, shape

    def transposed(self) -> "Pattern":
        return Pattern(not self.by_rows, self.indices, self.indptr, self.shape[::-1])

    @functools.cached_property
    def coordinates(self) -> tuple[NDArray, NDArray]:
        """The row and the column of each entry."""
        major, minor = major_indices(self.indptr), np.array(self.indices, np.intp)
        return (major, minor) if self.by_rows else (minor, major)

    def __repr__(self) -> str:
        return f"<sparse {self.shape}>"


def assembled(values: NDArray, pattern: Pattern) -> Any:
    """SciPy's or CuPy's matrix with these plain `values`."""
    matrix_type = routine("sparse", "csr_matrix" if pattern.by_rows else "csc_matrix", values)
    if backend.on_device(values) and not values.flags.c_contiguous:
        # cuSPARSE is given only an address, and would read past the end of a broadcast array.
        values = values.copy()
    return matrix_type((values, pattern.indices, pattern.indptr), shape=pattern.shape)


def _live_rows(live: Array) -> Array:
    return live if live.ndim == 1 else any_along(live, 1, keepdims=False)


def _by_operand(g: Array, values: Array, pattern: Pattern, live: Array | None) -> Gradient:
    flipped = pattern.transposed()
    if live is None:
        return product(g, values, flipped)
    live = expand(live, g.shape)
    if not is_clean(values) and backend.on_host(raw(values)):
        values = np.where(gather(_live_rows(live), pattern.coordinates[0]), values, 0)
    reached = product(cast(live, np.float32), filled(values.shape, 1, np.float32, live), flipped)
    return keep(product(g, values, flipped), reached > 0)


def by_entries(g: Array, x: Array, pattern: Pattern, live: Array | None) -> Gradient:
    """The elements of `g @ x.T` at which `pattern` has entries. `live` is the mask of `g`."""
    rows, columns = pattern.coordinates
    live = None if live is None else expand(live, g.shape)

    def terms(key: Key) -> Array:
        factor = gather(x[key], columns)
        if live is not None and not is_clean(x):
            factor = np.where(gather(live[key], rows), factor, 0)
        return gather(g[key], rows) * factor

    if g.ndim == 1:
        d = terms((ALL,))
    else:
        step = max(_MOST_TERMS // max(len(rows), 1), 1)
        starts = range(0, max(g.shape[1], 1), step)
        d = functools.reduce(np.add, (terms((ALL, slice(k, k + step))).sum(1) for k in starts))
    return d if live is None else keep(d, gather(_live_rows(live), rows))


def stack_product(x: Array, values: Array, pattern: Pattern) -> Array:
    """The sparse matrix times a vector, a matrix, or each matrix of a stack, as one product."""
    if x.ndim <= 2:
        return product(x, values, pattern)
    x = x.swapaxes(0, -2)
    out = product(x.reshape((len(x), math.prod(x.shape[1:]))), values, pattern)
    return out.reshape((len(out), *x.shape[1:])).swapaxes(0, -2)


def _batch(op: Op, batched: Sequence[bool], x: Array, values: Array, pattern: Pattern) -> Array:
    if not batched[1]:
        return op(x.T, values, pattern).T if x.ndim == 2 else stack_product(x, values, pattern)
    (rows, columns), x = pattern.coordinates, x if batched[0] else x[None]
    terms = (values if x.ndim == 2 else values[..., None]) * x[:, columns]
    shape = (len(values), pattern.shape[0], *x.shape[2:])
    return index_add(zeros(shape, terms.dtype, terms), terms, False, (ALL, SLOT), rows)


def _result(x: Shaped, values: Shaped, pattern: Pattern) -> ArrayType:
    dtype = np.result_type(x.dtype, values.dtype)
    # SciPy's sparse routines have no half precision.
    dtype = np.dtype(np.float32) if dtype == np.float16 else dtype
    return ArrayType((pattern.shape[0], *x.shape[1:]), dtype)


# The matrix that has `values` at the entries of `pattern`, times the vector or matrix `x`.
product: Op = define_op(
    "scipy_sparse_product",
    lambda x, values, pattern: assembled(values, pattern) @ x,
    vjp=[_by_operand, by_entries],
    jvp=multilinear_jvp,
    batch=_batch,
    kind=Kind.GENERAL,
    result=_result,
)
