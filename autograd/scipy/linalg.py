"""`scipy.linalg`, with derivatives.

Plain arrays go to SciPy itself. An entry that SciPy does not read, such as the other triangle of a
symmetric matrix, gets no gradient. A Tensor is never overwritten, whatever `overwrite_*` allows.
"""

import operator
from collections.abc import Callable

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from autograd.core.operands import as_array, floating
from autograd.core.types import Array
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.families import constant, zeros
from autograd.ops.linalg.solvers import adjoint
from autograd.ops.shape import swap
from autograd.overloads.linalg import solvers as _linalg
from autograd.overloads.scipy import linalg_ops as ops
from autograd.overloads.scipy.arrays import triangle_mask
from autograd.overloads.scipy.bridge import instead_of, refusing, rest_of
from autograd.overloads.scipy.matrices import lapack as _lapack  # noqa: F401
from autograd.overloads.scipy.matrices.eigenvalues import (
    eig,
    eig_banded,
    eigh,
    eigh_tridiagonal,
    matrix_balance,
)
from autograd.overloads.scipy.matrices.elimination import ldl, lu, lu_factor, lu_solve
from autograd.overloads.scipy.matrices.functions import (
    expm_frechet,
    fractional_matrix_power,
    funm,
    logm,
    signm,
    solve_continuous_are,
    solve_discrete_are,
)
from autograd.overloads.scipy.matrices.singular import lstsq, norm, null_space, pinv, pinvh, svd
from autograd.overloads.scipy.matrices.structured import (
    cho_solve_banded,
    cholesky_banded,
    solve_toeplitz,
    solveh_banded,
)
from autograd.overloads.scipy.matrices.unitary import (
    hessenberg,
    orthogonal_procrustes,
    polar,
    qr,
    qr_multiply,
    rq,
    schur,
)

__all__ = [
    "block_diag",
    "cho_factor",
    "cho_solve",
    "cho_solve_banded",
    "cholesky",
    "cholesky_banded",
    "det",
    "eig",
    "eig_banded",
    "eigh",
    "eigh_tridiagonal",
    "expm",
    "expm_frechet",
    "fractional_matrix_power",
    "funm",
    "hessenberg",
    "inv",
    "ldl",
    "logm",
    "lstsq",
    "lu",
    "lu_factor",
    "lu_solve",
    "matrix_balance",
    "norm",
    "null_space",
    "orthogonal_procrustes",
    "pinv",
    "pinvh",
    "polar",
    "qr",
    "qr_multiply",
    "rq",
    "schur",
    "signm",
    "solve",
    "solve_banded",
    "solve_continuous_are",
    "solve_continuous_lyapunov",
    "solve_discrete_are",
    "solve_sylvester",
    "solve_toeplitz",
    "solve_triangular",
    "solveh_banded",
    "sqrtm",
    "svd",
]

__getattr__ = rest_of(scipy.linalg)

# For each value of `assume_a`, the number of diagonals that are read below and above the main one.
_BANDS = {
    "diagonal": (0, 0),
    "tridiagonal": (1, 1),
    "lower triangular": (np.inf, 0),
    "upper triangular": (0, np.inf),
}
# Whether SciPy's `cho_factor` leaves the matrix's own entries in the triangle that it does not use.
_KEEPS_OTHER_TRIANGLE = bool(scipy.linalg.cho_factor(np.eye(2) + 1)[0][1, 0])


def _operand(x: ArrayLike, check_finite: bool) -> Array:
    """`x` as a floating array, after SciPy's check for NaN and infinity if that is asked for."""
    x = floating(x)
    if not check_finite:
        return x
    return refusing(x, np.logical_not(np.isfinite(x)), "array must not contain infs or NaNs")


def _square(a: ArrayLike, check_finite: bool) -> Array:
    """The same as `_operand`, for a square matrix or a stack of them."""
    a = _operand(a, check_finite)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"expected a square matrix, but got shape {a.shape}")
    return a


def _solved(solver: Callable[[Array], Array], a: Array, b: ArrayLike, check_finite: bool) -> Array:
    """Apply `solver` to `b`, a vector or columns, after checking that its shape fits `a`."""
    b = _operand(b, check_finite)
    if not b.ndim or b.shape[-min(b.ndim, 2)] != a.shape[-1]:
        raise ValueError(f"shapes of a {a.shape} and b {b.shape} are incompatible")
    return solver(b[:, None])[..., 0] if b.ndim == 1 else solver(b)


def _as_read(a: Array, structure: str | None, lower: bool) -> Array:
    """The matrix that SciPy takes `a` to be, from the entries that it reads."""
    if structure in (None, "gen", "general", "banded"):
        return a
    depth = np.subtract.outer(np.arange(a.shape[-1]), np.arange(a.shape[-1]))
    if structure in _BANDS:
        below, above = _BANDS[structure]
        return np.where(constant((depth <= below) & (-depth <= above), a), a, 0)
    read = constant(depth >= 0 if lower else depth <= 0, a)
    if structure in ("sym", "symmetric"):
        return np.where(read, a, swap(a))
    if structure not in ("her", "hermitian", "pos", "positive definite"):
        raise ValueError(f"{structure} is not a recognized matrix structure")
    return np.where(constant(depth == 0, a), a.real, np.where(read, a, adjoint(a)))


@instead_of(scipy.linalg.solve)
def solve(
    a: ArrayLike,
    b: ArrayLike,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Array:
    """SciPy's `solve`, with derivatives."""
    a = _as_read(_square(a, check_finite), assume_a, lower)
    a = swap(a) if transposed else a
    if assume_a in ("pos", "positive definite"):
        return cho_solve((_linalg.cholesky(a), True), b, check_finite=check_finite)
    return _solved(lambda b: _linalg.solve(a, b), a, b, check_finite)


@instead_of(scipy.linalg.inv)
def inv(
    a: ArrayLike,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> Array:
    """SciPy's `inv`, with derivatives."""
    return np.linalg.inv(_as_read(_square(a, check_finite), assume_a, lower))


@instead_of(scipy.linalg.det)
def det(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """SciPy's `det`, with derivatives."""
    a = _square(a, check_finite)
    return np.linalg.det(a.astype(np.result_type(a.dtype, np.float64)))  # SciPy widens it too.


@instead_of(scipy.linalg.solve_triangular)
def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """SciPy's `solve_triangular`, with derivatives."""
    a, lower, unit = _square(a, check_finite), bool(lower), bool(unit_diagonal)
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"trans is {trans!r}: give 0, 1, 2, 'N', 'T' or 'C'")
    if trans not in (0, "N"):
        a, lower = swap(conj(a) if trans in (2, "C") else a), not lower
    return _solved(lambda b: ops.triangular(a, b, lower, unit), a, b, check_finite)


@instead_of(scipy.linalg.cholesky)
def cholesky(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    """SciPy's `cholesky`, with derivatives."""
    return _linalg.cholesky(_square(a, check_finite), upper=not lower)


@instead_of(scipy.linalg.cho_factor)
def cho_factor(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, bool]:
    """SciPy's `cho_factor`, with derivatives."""
    factor = cholesky(a, lower, check_finite=check_finite)
    if not _KEEPS_OTHER_TRIANGLE:
        return factor, lower
    return np.where(triangle_mask(factor, lower), factor, floating(a)), lower


@instead_of(scipy.linalg.cho_solve)
def cho_solve(
    c_and_lower: tuple[ArrayLike, bool],
    b: ArrayLike,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """SciPy's `cho_solve`, with derivatives."""
    c, lower = c_and_lower
    c = _square(c, check_finite)
    left, right = (c, adjoint(c)) if lower else (adjoint(c), c)

    def both(b: Array) -> Array:
        return ops.triangular(right, ops.triangular(left, b, True, False), False, False)

    return _solved(both, c, b, check_finite)


@instead_of(scipy.linalg.solve_banded)
def solve_banded(
    l_and_u: tuple[int, int],
    ab: ArrayLike,
    b: ArrayLike,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """SciPy's `solve_banded`, with derivatives."""
    ab, (below, above) = _operand(ab, check_finite), map(operator.index, l_and_u)
    if ab.ndim < 2 or ab.shape[-2] != below + above + 1:
        raise ValueError(f"ab has shape {ab.shape}, but needs l + u + 1 = {below + above + 1} rows")
    return _solved(lambda b: ops.banded(ab, b, below, above), ab, b, check_finite)


@instead_of(scipy.linalg.solve_sylvester)
def solve_sylvester(a: ArrayLike, b: ArrayLike, q: ArrayLike) -> Array:
    """SciPy's `solve_sylvester`, with derivatives. For Tensors, a singular equation gives NaN."""
    a, b, q = _square(a, True), _square(b, True), floating(q)
    if q.shape[-2:] != (a.shape[-1], b.shape[-1]):
        raise ValueError(f"q has shape {q.shape}, which does not fit a {a.shape} and b {b.shape}")
    return ops.sylvester(a, b, q)


@instead_of(scipy.linalg.solve_continuous_lyapunov)
def solve_continuous_lyapunov(a: ArrayLike, q: ArrayLike) -> Array:
    """SciPy's `solve_continuous_lyapunov`, with derivatives."""
    a = _square(a, True)
    return solve_sylvester(a, adjoint(a), q)


@instead_of(scipy.linalg.sqrtm)
def sqrtm(A: ArrayLike) -> Array:
    """SciPy's `sqrtm`, with derivatives. The root of a real matrix may be complex."""
    return ops.sqrtm(_square(A, False))


@instead_of(scipy.linalg.expm)
def expm(A: ArrayLike) -> Array:
    """SciPy's `expm`, with derivatives."""
    a = floating(A)
    return ops.expm(_square(a.reshape(1, 1) if a.size == 1 and a.ndim < 2 else a, False))


@instead_of(scipy.linalg.block_diag)
def block_diag(*arrs: ArrayLike) -> Array:
    """SciPy's `block_diag`, with derivatives."""
    blocks = [x if x.ndim > 1 else x.reshape(1, x.size) for x in map(as_array, arrs)]
    batch = np.broadcast_shapes(*[x.shape[:-2] for x in blocks])
    rows, before, width = [], 0, sum(x.shape[-1] for x in blocks)
    for x in blocks:
        height, after = x.shape[-2], width - before - x.shape[-1]
        left, right = (zeros((*batch, height, n), x.dtype, x) for n in (before, after))
        rows.append(np.concatenate([left, np.broadcast_to(x, batch + x.shape[-2:]), right], -1))
        before += x.shape[-1]
    return np.concatenate(rows, -2)
