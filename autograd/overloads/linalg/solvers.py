"""The solvers, inverses and determinants of `numpy.linalg`."""

import math
import operator
from collections.abc import Sequence

import numpy as np
from numpy.linalg import LinAlgError
from numpy.linalg._linalg import SlogdetResult
from numpy.typing import ArrayLike

from autograd.core.operands import as_array, floating
from autograd.core.overloading import implements
from autograd.core.types import Array
from autograd.ops.linalg import determinants, solvers
from autograd.ops.linalg.matmul import matmul
from autograd.ops.shape import clone, expand, reshape, stop_gradient
from autograd.overloads.linalg.contraction import flat, moved


def matrices(a: ArrayLike) -> Array:
    """`a` as a matrix or a stack of matrices.

    The check is not left to NumPy, which under `vmap` would take a batch of vectors for a matrix.
    """
    a = as_array(a)
    if a.ndim < 2:
        raise LinAlgError(f"a matrix needs two axes at least, but the shape is {a.shape}")
    return a


def square(a: Array) -> Array:
    """`a`, once its matrices are known to be square."""
    if a.shape[-2] != a.shape[-1]:
        raise LinAlgError(f"the last two axes must be square, but the shape is {a.shape}")
    return a


def float_matrices(a: ArrayLike) -> Array:
    """`a` as matrices of real or complex floats. Integers and booleans become float64."""
    a = matrices(a)
    return a if a.dtype.kind in "fc" else floating(a)


@implements(np.linalg.solve)
def solve(a: ArrayLike, b: ArrayLike) -> Array:
    a, b = square(float_matrices(a)), as_array(b)
    if not b.ndim:
        raise ValueError("solve needs a vector or a matrix on the right, not a scalar")
    return solvers.solve(a, b[:, None])[..., 0] if b.ndim == 1 else solvers.solve(a, b)


@implements(np.linalg.cholesky)
def cholesky(a: ArrayLike, /, *, upper: bool = False) -> Array:
    a = square(float_matrices(a))
    return solvers.adjoint(solvers.cholesky(solvers.adjoint(a))) if upper else solvers.cholesky(a)


@implements(np.linalg.inv)
def inv(a: ArrayLike) -> Array:
    return solvers.inv(square(float_matrices(a)), True)


@implements(np.linalg.det)
def det(a: ArrayLike) -> Array:
    return determinants.det(square(float_matrices(a)))


@implements(np.linalg.slogdet)
def slogdet(a: ArrayLike) -> SlogdetResult:
    sign, log = determinants.slogdet.outputs(square(float_matrices(a)))
    return SlogdetResult(sign if sign.dtype.kind == "c" else stop_gradient(sign), log)


@implements(np.linalg.matrix_power)
def matrix_power(a: ArrayLike, n: int) -> Array:
    a, n = square(matrices(a)), operator.index(n)
    if n == 0:
        # Selecting the identity over `a` gives a writable Tensor of the same trace as `a`.
        eye = expand(solvers.identity(a).astype(a.dtype), a.shape)
        return clone(np.where(expand(solvers.identity(a) | True, a.shape), eye, a))
    result = a = inv(a) if n < 0 else a
    for bit in f"{abs(n):b}"[1:]:  # This is exponentiation by squaring.
        result = matmul(result, result)
        result = matmul(result, a) if bit == "1" else result
    return result


@implements(np.linalg.tensorinv)
def tensorinv(a: ArrayLike, ind: int = 2) -> Array:
    a = as_array(a)
    if ind <= 0:
        raise ValueError(f"ind must be positive, not {ind}")
    rows, columns = a.shape[:ind], a.shape[ind:]
    return reshape(inv(reshape(a, (math.prod(rows), math.prod(columns)))), columns + rows)


@implements(np.linalg.tensorsolve)
def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    a, b = as_array(a), as_array(b)
    if axes is not None:
        a = moved(a, axes, range(-len(axes), 0))
    shape = a.shape[b.ndim - a.ndim :]
    size = math.prod(shape)
    if a.size != size * size:
        raise LinAlgError(f"shapes {a.shape} and {b.shape} do not make a square system")
    return reshape(solve(reshape(a, (size, size)), flat(b)), shape)
