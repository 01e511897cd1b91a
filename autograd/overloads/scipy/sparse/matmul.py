"""The operator `@` between a sparse matrix and a Tensor, which is one op."""

import functools
import operator
from typing import Any

import scipy.sparse

from autograd.core.operands import as_array
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.engine.reverse.tape import COPY_LIMIT
from autograd.ops.shape import swap
from autograd.overloads.interop.foreign import is_sparse
from autograd.overloads.scipy.sparse.entries import Matrix, method, plain
from autograd.overloads.scipy.sparse.product_op import Pattern, stack_product
from autograd.source import routes
from autograd.source.following import call_back
from autograd.source.lifting import is_subclassed, lifted


def compressed(matrix: Matrix) -> tuple[Array, Pattern]:
    """The present values of a sparse matrix, and their pattern."""
    matrix = matrix if matrix.format in ("csr", "csc") else method(matrix, "tocsr")
    values = lifted(matrix.data)
    # SciPy may sort the indices in place before the backward pass, so they are copied. Sorting a
    # large constant matrix also moves its values, and the tape checks those for changes.
    copies = isinstance(values, Tensor) or values.nbytes <= COPY_LIMIT
    indices, indptr = (plain(k).copy() if copies else k for k in (matrix.indices, matrix.indptr))
    return values, Pattern(matrix.format == "csr", indices, indptr, matrix.shape)


def _left_product(matrix: Matrix, x: Array, shapes: str) -> Array:
    """`matrix @ x`. `shapes` describes the user's operands, for the error message."""
    if matrix.ndim == 1:
        out = _left_product(method(matrix, "reshape", (1, -1)), x, shapes)
        return out[0] if x.ndim == 1 else out[..., 0, :]
    if matrix.ndim != 2 or not x.ndim or x.shape[-min(x.ndim, 2)] != matrix.shape[1]:
        raise ValueError(f"cannot multiply shapes {shapes}: their inner axes must match")
    return stack_product(x, *compressed(matrix))


def dot(a: Any, b: Any) -> Array:
    """The product `a @ b`, where either factor may be a sparse matrix.

    Args:
        a: The left factor: a sparse matrix of SciPy's or CuPy's, an array or a Tensor.
        b: The right factor, likewise. A format other than CSR or CSC is converted at each call.

    Returns:
        The product. It is dense if either factor is.
    """
    if is_sparse(a) == is_sparse(b):
        return call_back(operator.matmul, a, b)
    a, b = (x if is_sparse(x) else as_array(x) for x in (a, b))
    shapes = f"{a.shape} and {b.shape}"
    if is_sparse(a):
        return _left_product(a, b, shapes)
    out = _left_product(method(b, "transpose"), swap(a) if a.ndim > 1 else a, shapes)
    return swap(out) if a.ndim > 1 and b.ndim > 1 else out


def _product(f: Any, args: routes.Args, kwargs: routes.Kwargs) -> routes.Thunk | None:
    """The route of a sparse matrix's methods for the matrix product."""
    if len(args) != 2 or kwargs or args[0].ndim > 2 or is_subclassed(args[1]):
        return None
    other = lifted(args[1])
    if not isinstance(other, Tensor) or not other.ndim:
        return None
    factors = (other, args[0]) if f.__name__.startswith("__r") else (args[0], other)
    return functools.partial(dot, *factors)


_MATRIX = scipy.sparse.csr_matrix
routes.route(_MATRIX.__matmul__, _MATRIX.__rmatmul__, _MATRIX.__mul__, _MATRIX.__rmul__)(_product)
