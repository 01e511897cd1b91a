"""`scipy.sparse`, with the product of a constant sparse matrix and a Tensor."""

import functools
from typing import Any, Protocol, Self

import scipy.sparse

from autograd.core.operands import as_array
from autograd.core.tensor import Tensor
from autograd.core.types import Array, NDArray, Shape
from autograd.engine.reverse.tape import COPY_LIMIT
from autograd.ops.shape import swap
from autograd.overloads.interop.foreign import is_sparse
from autograd.overloads.scipy.bridge import rest_of
from autograd.overloads.scipy.sparse_ops import Pattern, stack_product
from autograd.source import routes
from autograd.source.lifting import lifted

__all__ = ["dot"]

__getattr__ = rest_of(scipy.sparse)


class _SparseMatrix(Protocol):
    """The parts that we use of a sparse matrix or array, of SciPy's or CuPy's."""

    ndim: int
    shape: Shape
    format: str
    # The three arrays of the CSR and CSC formats.
    data: NDArray
    indices: NDArray
    indptr: NDArray

    @property
    def T(self) -> Self: ...
    def reshape(self, shape: Shape, /) -> Self: ...
    def tocsr(self) -> Self: ...


def _left_product(matrix: _SparseMatrix, x: Array, shapes: str) -> Array:
    """`matrix @ x`. `shapes` describes the user's operands, for the error message."""
    if matrix.ndim == 1:
        out = _left_product(matrix.reshape((1, -1)), x, shapes)
        return out[0] if x.ndim == 1 else out[..., 0, :]
    if matrix.ndim != 2 or not x.ndim or x.shape[-min(x.ndim, 2)] != matrix.shape[1]:
        raise ValueError(f"cannot multiply shapes {shapes}: their inner axes must match")
    matrix = matrix if matrix.format in ("csr", "csc") else matrix.tocsr()
    # SciPy may sort the indices in place before the backward pass, so small ones are copied.
    # Sorting a large matrix also moves its values, and the tape checks those for changes.
    small = matrix.data.nbytes <= COPY_LIMIT
    indices, indptr = (k.copy() if small else k for k in (matrix.indices, matrix.indptr))
    pattern = Pattern(matrix.format == "csr", indices, indptr, matrix.shape)
    return stack_product(x, matrix.data, pattern)


def dot(a: Any, b: Any) -> Array:
    """The product `a @ b`, where one factor may be a sparse matrix, which is a constant.

    Args:
        a: The left factor: a sparse matrix of SciPy's or CuPy's, an array or a Tensor.
        b: The right factor, likewise. A format other than CSR or CSC is converted at each call.

    Returns:
        The product. It is dense if either factor is, and has derivatives by a dense factor.
    """
    if is_sparse(a) == is_sparse(b):
        return a @ b
    a, b = (x if is_sparse(x) else as_array(x) for x in (a, b))
    shapes = f"{a.shape} and {b.shape}"
    if is_sparse(a):
        return _left_product(a, b, shapes)
    out = _left_product(b.T, swap(a) if a.ndim > 1 else a, shapes)
    return swap(out) if a.ndim > 1 and b.ndim > 1 else out


def _product(method: Any, args: routes.Args, kwargs: routes.Kwargs) -> routes.Thunk | None:
    """The route of a sparse matrix's methods for the matrix product."""
    other = lifted(args[1]) if len(args) == 2 and not kwargs else None
    if not isinstance(other, Tensor) or not other.ndim:
        return None
    factors = (other, args[0]) if method.__name__.startswith("__r") else (args[0], other)
    return functools.partial(dot, *factors)


_MATRIX = scipy.sparse.csr_matrix
routes.route(_MATRIX.__matmul__, _MATRIX.__rmatmul__, _MATRIX.__mul__, _MATRIX.__rmul__)(_product)
