"""The solvers, inverses and determinants of `numpy.linalg`."""

import math
import operator
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.types import Array
from autograd.ops.linalg import determinants, solvers
from autograd.ops.linalg.matmul import matmul
from autograd.ops.shape import clone, expand, reshape, stop_gradient
from autograd.overloads.array.shapes import converted
from autograd.overloads.linalg.products import flat, moved

RESULTS: Any = np.linalg._linalg  # where the named tuples are


def matrices(a: Any) -> Array:
    """`a`, checked here because under `vmap` NumPy would take the batch axis for a matrix's."""
    a = as_array(a)
    if a.ndim < 2:
        raise LinAlgError(f"a matrix needs two axes at least, but the shape is {a.shape}")
    return a


def square(a: Array) -> Array:
    if a.shape[-2] != a.shape[-1]:
        raise LinAlgError(f"the last two axes must be square, but the shape is {a.shape}")
    return a


def floating(a: Any) -> Array:
    a = matrices(a)
    return a if a.dtype.kind in "fc" else converted(a, float)


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Array:
    a, b = square(floating(a)), as_array(b)
    if not b.ndim:
        raise ValueError("solve needs a vector or a matrix on the right, not a scalar")
    return solvers.solve(a, b[:, None])[..., 0] if b.ndim == 1 else solvers.solve(a, b)


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Array:
    a = square(floating(a))
    return solvers.adjoint(solvers.cholesky(solvers.adjoint(a))) if upper else solvers.cholesky(a)


@implements(np.linalg.inv)
def inv(a: Any) -> Array:
    return solvers.inv(square(floating(a)), True)


@implements(np.linalg.det)
def det(a: Any) -> Array:
    return determinants.det(square(floating(a)))


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    sign, log = determinants.slogdet(square(floating(a)))
    return RESULTS.SlogdetResult(sign if sign.dtype.kind == "c" else stop_gradient(sign), log)


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Array:
    a, n = square(matrices(a)), operator.index(n)
    if n == 0:  # chosen and not made, so that it is a Tensor like `a` and takes writes
        eye = expand(solvers.identity(a).astype(a.dtype), a.shape)
        return clone(np.where(expand(solvers.identity(a) | True, a.shape), eye, a))
    result = a = inv(a) if n < 0 else a
    for bit in f"{abs(n):b}"[1:]:
        result = matmul(result, result)
        result = matmul(result, a) if bit == "1" else result
    return result


@implements(np.linalg.tensorinv)
def tensorinv(a: Any, ind: int = 2) -> Array:
    a = as_array(a)
    if ind <= 0:
        raise ValueError(f"ind must be positive, not {ind}")
    rows, columns = a.shape[:ind], a.shape[ind:]
    return reshape(inv(reshape(a, (math.prod(rows), math.prod(columns)))), columns + rows)


@implements(np.linalg.tensorsolve)
def tensorsolve(a: Any, b: Any, axes: Any = None) -> Array:
    a, b = as_array(a), as_array(b)
    if axes is not None:
        a = moved(a, axes, range(-len(axes), 0))
    shape = a.shape[b.ndim - a.ndim :]
    size = math.prod(shape)
    if a.size != size * size:
        raise LinAlgError(f"shapes {a.shape} and {b.shape} do not make a square system")
    return reshape(solve(reshape(a, (size, size)), flat(b)), shape)
