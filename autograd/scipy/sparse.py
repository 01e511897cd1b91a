"""The product of a constant sparse matrix with a Tensor."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from autograd.core.op import Op
from autograd.core.operands import as_array
from autograd.core.types import Array
from autograd.engine.reverse.tape import COPY_LIMIT
from autograd.kernels import backend
from autograd.ops.families import filled, linear
from autograd.ops.shape import cast, swap
from autograd.overloads.interop.foreign import is_sparse
from autograd.overloads.scipy.bridge import rest_of, routine

__all__ = ["dot"]

__getattr__ = rest_of(scipy.sparse)


class _Pattern:
    """Where a compressed matrix has entries. Its values are an operand, which a tape protects."""

    def __init__(self, by_rows: bool, indices: Any, indptr: Any, shape: tuple[int, ...]) -> None:
        self.by_rows, self.indices, self.indptr, self.shape = by_rows, indices, indptr, shape

    def transposed(self) -> "_Pattern":
        return _Pattern(not self.by_rows, self.indices, self.indptr, self.shape[::-1])

    def __repr__(self) -> str:
        return f"<sparse {self.shape}>"


def _multiply(x: Any, values: Any, pattern: _Pattern) -> Any:
    kind = routine("sparse", "csr_matrix" if pattern.by_rows else "csc_matrix", values)
    if backend.on_device(values) and not values.flags.c_contiguous:
        values = values.copy()  # cuSPARSE gets only the address, and would read beyond a broadcast
    return kind((values, pattern.indices, pattern.indptr), shape=pattern.shape) @ x


def _read(live: Array, values_shape: tuple[int], pattern: _Pattern) -> Array:
    ones = filled(values_shape, 1, np.float32, live)
    return _product(cast(live, np.float32), ones, pattern.transposed()) > 0


def _stack_product(x: Array, values: Array, pattern: _Pattern) -> Array:
    """The matrix times each matrix of `x`, as one product."""
    if x.ndim <= 2:
        return _product(x, values, pattern)
    x = x.swapaxes(0, -2)
    out = _product(x.reshape((len(x), math.prod(x.shape[1:]))), values, pattern)
    return out.reshape((len(out), *x.shape[1:])).swapaxes(0, -2)


def _batch(op: Op, batched: Sequence[bool], x: Array, values: Array, pattern: _Pattern) -> Array:
    if batched[1]:
        return np.stack([op(x[k] if batched[0] else x, v, pattern) for k, v in enumerate(values)])
    return op(x.T, values, pattern).T if x.ndim == 2 else _stack_product(x, values, pattern)


_SAMPLE = np.array([2, -1, 3], np.int8), _Pattern(True, [0, 2, 2], [0, 2, 3], (2, 3))

_product: Op = linear(
    "scipy_sparse_product",
    _multiply,
    lambda g, values, pattern: _product(g, values, pattern.transposed()),
    spread=_read,
    batch=_batch,
    samples=lambda array: [(array(3), *_SAMPLE), (array(3, 2), *_SAMPLE)],
)


def _left_product(matrix: Any, x: Array, shapes: str) -> Array:
    if matrix.ndim == 1:
        out = _left_product(matrix.reshape((1, -1)), x, shapes)
        return out[0] if x.ndim == 1 else out[..., 0, :]
    if matrix.ndim != 2 or not x.ndim or x.shape[-min(x.ndim, 2)] != matrix.shape[1]:
        raise ValueError(f"cannot multiply shapes {shapes}: their inner axes must match")
    matrix = matrix if matrix.format in ("csr", "csc") else matrix.tocsr()
    # SciPy sorts indices in place. A large matrix is left to the tape's check of its values.
    small = matrix.data.nbytes <= COPY_LIMIT
    places = [index.copy() if small else index for index in (matrix.indices, matrix.indptr)]
    pattern = _Pattern(matrix.format == "csr", places[0], places[1], matrix.shape)
    return _stack_product(x, matrix.data, pattern)


def dot(a: Any, b: Any) -> Array:
    """`a @ b`, where one of them is a sparse matrix, which is a constant."""
    if is_sparse(a) == is_sparse(b):
        return a @ b
    a, b = (x if is_sparse(x) else as_array(x) for x in (a, b))
    shapes = f"{a.shape} and {b.shape}"
    if is_sparse(a):
        return _left_product(a, b, shapes)
    out = _left_product(b.T, swap(a) if a.ndim > 1 else a, shapes)
    return swap(out) if a.ndim > 1 and b.ndim > 1 else out
