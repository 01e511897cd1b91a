"""The eigenvalue and singular value decompositions of `numpy.linalg`, and least squares.

LAPACK's factors are computed once, as constants. Other ops then take those factors along with the
matrix, and supply the derivatives; see `ops.linalg.factors`.
"""

from collections.abc import Sequence

import numpy as np
from numpy.linalg import LinAlgError
from numpy.linalg._linalg import EighResult, EigResult, SVDResult
from numpy.typing import ArrayLike

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import implements
from autograd.core.types import (
    Array,
    ArrayType,
    NDArray,
    Operand,
    Shaped,
)
from autograd.engine.batching import is_batched
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.families import constant
from autograd.ops.linalg import eigen, singular, solvers
from autograd.ops.linalg.factors import attach, column_dots
from autograd.ops.linalg.matmul import matmul
from autograd.ops.linalg.solvers import adjoint
from autograd.ops.shape import stop_gradient, swap
from autograd.overloads.arguments import NO_VALUE
from autograd.overloads.array.shapes import converted
from autograd.overloads.linalg.qr import reduced_qr
from autograd.overloads.linalg.solvers import float_matrices, square

# A relative cutoff up to this size drops only singular values that are zero but for rounding.
_NEGLIGIBLE_CUTOFF = 1e-14


def _triangle(name: str) -> str:
    if name.upper() not in ("L", "U"):
        raise ValueError(f"UPLO must be 'L' or 'U', not {name!r}")
    return name.upper()


def _eigenpairs(a: ArrayLike, kind: str, decompose: Op) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors. `kind` is "general", or the triangle that is read."""
    a = square(float_matrices(a))
    factors = decompose.outputs(a, kind)
    return eigen.eigenvalues(a, kind, *factors), eigen.eigenvectors(a, kind, *factors)


@implements(np.linalg.eigh)
def eigh(a: ArrayLike, UPLO: str = "L") -> EighResult:
    return EighResult(*_eigenpairs(a, _triangle(UPLO), eigen.eigh))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: ArrayLike, UPLO: str = "L") -> Array:
    return eigen.eigenvalues(square(float_matrices(a)), _triangle(UPLO))


@implements(np.linalg.eig)
def eig(a: ArrayLike) -> EigResult:
    return EigResult(*_eigenpairs(a, "general", eigen.eig))


@implements(np.linalg.eigvals)
def eigvals(a: ArrayLike) -> Array:
    a = square(float_matrices(a))
    # The derivative needs the eigenvectors. When LAPACK finds those too, it may give the
    # eigenvalues of a large matrix in another order, so the two lists are matched up.
    values = eigen.eigvals(a)
    w = eigen.eigenvalues(a, "general", *eigen.eig.outputs(a, "general"))
    return attach(values, np.take_along_axis(w, eigen.matched(values, w), -1))


def _hermitian_svd(a: Array) -> SVDResult:
    w, v = eigh(a)
    order = np.argsort(abs(w))[..., ::-1]
    w, v = np.take_along_axis(w, order, -1), np.take_along_axis(v, order[..., None, :], -1)
    sign = 1 - 2 * np.signbit(w).astype(w.dtype)
    return SVDResult(v, w * sign, adjoint(v * sign[..., None, :]))


def _singular_values(a: Array, hermitian: bool) -> Array:
    return np.sort(abs(eigvalsh(a)))[..., ::-1] if hermitian else singular.singular_values(a)


def _completed(a: Array, thin: Array, full: Array) -> Array:
    """`thin`, which spans the columns of `a`, followed by the other columns of `full`."""
    rest = full[..., thin.shape[-1] :]
    if not rest.shape[-1] or not a.size:
        return thin if a.size else full
    if rest.shape[-1] == 1 and a.dtype.kind != "c":
        # A single real column is the unit normal of the others, and unique up to its sign.
        q = reduced_qr(a).Q
        normal = rest - matmul(q, matmul(swap(q), rest))
        rest = attach(rest, normal / np.sqrt(column_dots(normal, normal)))
    else:
        # Any basis of the complement would do, so the derivative of LAPACK's choice is NaN.
        rest = attach(rest, a.sum(axis=(-2, -1), keepdims=True), as_array(np.True_))
    return np.concatenate([thin, rest], -1)


@implements(np.linalg.svd)
def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> SVDResult | Array:
    a = float_matrices(a)
    if not compute_uv:
        return _singular_values(a, hermitian)
    if hermitian:
        return _hermitian_svd(a)
    return svd_with_derivatives(a, *singular.svd.outputs(a, bool(full_matrices)))


def svd_with_derivatives(a: Array, left: Array, s: Array, right: Array) -> SVDResult:
    """LAPACK's constant factors, thin or full, as differentiable functions of `a`."""
    factors = left[..., : s.shape[-1]], s, right[..., : s.shape[-1], :]
    u, v = singular.singular_vectors(a, *factors)
    u, v = _completed(a, u, left), _completed(adjoint(a), v, adjoint(right))
    return SVDResult(u, singular.singular_values(a, *factors), adjoint(v))


implements(np.linalg.svdvals)(lambda x, /: svd(x, compute_uv=False))


def inverse_from_svd(a: Array, factors: Sequence[Array], kept: Array, cutoff: object) -> Array:
    """The pseudo-inverse of `a` from its SVD `factors`, over the `kept` singular values only."""
    u, s, vh = factors
    weights = kept / np.where(kept, s, 1)
    value = matmul(adjoint(vh), weights[..., None] * adjoint(u))
    if a.size and (not isinstance(cutoff, int | float) or cutoff > _NEGLIGIBLE_CUTOFF):
        # Only the low-rank part of `a` is inverted, and that has a derivative of its own.
        a = singular.truncated(a, u, s, vh, kept)
    return singular.pseudoinverse(a, value)


def _per_matrix(tolerance: ArrayLike, a: Array) -> Operand:
    """One tolerance, or one for each matrix of `a`, shaped to compare with the singular values."""
    operand = as_operand(tolerance)
    if isinstance(operand, np.ndarray):
        operand = constant(operand, a)
    return operand[..., None] if np.ndim(operand) else operand


@implements(np.linalg.pinv)
def pinv(
    a: ArrayLike,
    rcond: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = NO_VALUE,
) -> Array:
    a = float_matrices(a)
    if rcond is not None and rtol is not NO_VALUE:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    if rcond is None:
        standard = max(a.shape[-2:]) * float(np.finfo(a.dtype).eps)
        rcond = 1e-15 if rtol is NO_VALUE else standard if rtol is None else rtol
    if hermitian:
        u, s, vh = _hermitian_svd(stop_gradient(a))
        a = solvers.hermitian(a)
    else:
        u, s, vh = singular.svd.outputs(a, False)
    kept = s > _per_matrix(rcond, a) * s[..., :1]
    if kept.shape != s.shape:
        raise ValueError(f"the cutoffs must broadcast to the stack's shape, {a.shape[:-2]}")
    return inverse_from_svd(a, (u, s, vh), kept, rcond)


def _fit(a: NDArray, b: NDArray, rcond: float | None) -> tuple[NDArray, ...]:
    """NumPy's result, but with zeros for empty residuals, so that no shape depends on the rank."""
    x, residuals, rank, s = backend.gaps.lstsq(a, b, rcond)
    shape = b.shape[1:] or (1,)
    return x, residuals if residuals.size else np.zeros_like(residuals, shape=shape), rank, s


def _fit_result(a: Shaped, b: Shaped, rcond: object) -> tuple[ArrayType, ...]:
    small = _fit(np.ones((1, 1), a.dtype), np.ones(1, b.dtype), None)
    shapes = (a.shape[1], *b.shape[1:]), b.shape[1:] or (1,), (), (min(a.shape),)
    return tuple(ArrayType(shape, y.dtype) for shape, y in zip(shapes, small, strict=True))


_least_squares = define_op("lstsq", _fit, kind=Kind.GENERAL, result=_fit_result)


@implements(np.linalg.lstsq)
def lstsq(a: ArrayLike, b: ArrayLike, rcond: float | None = None) -> tuple[Array, ...]:
    a, b = float_matrices(a), as_array(b)
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise LinAlgError(f"lstsq takes one system, not shapes {a.shape} and {b.shape}")
    x, residuals, rank, s = _least_squares.outputs(a, b, rcond)
    a, b = converted(a, np.result_type(a.dtype, s.dtype)), converted(b, x.dtype)
    factors = singular.svd.outputs(a, False)
    kept = constant(np.arange(len(s)), a) < rank
    x = attach(x, matmul(inverse_from_svd(a, factors, kept, 0 if rcond is None else rcond), b))
    # NumPy gives residuals only for an overdetermined system of full rank.
    has_residuals = a.shape[0] > a.shape[1] and rank == a.shape[1]
    if is_batched(has_residuals):  # Python cannot branch on a batch.
        residuals = residuals[np.broadcast_to(has_residuals, residuals.shape)]
    elif not has_residuals:
        residuals = residuals[:0].copy()
    if residuals.size:
        error = b - matmul(a, x)
        residuals = attach(residuals, (conj(error) * error).real.sum(axis=0))
    return x, residuals, rank, attach(s, singular.singular_values(a, *factors))


@implements(np.linalg.matrix_rank)
def matrix_rank(
    A: ArrayLike,
    tol: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = None,
) -> Array:
    if rtol is not None and tol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    a = stop_gradient(as_array(A))
    if a.ndim < 2:
        return (a != 0).any().astype(np.intp)
    s = _singular_values(float_matrices(a), hermitian)
    if tol is not None:
        return (s > _per_matrix(tol, a)).sum(axis=-1)
    rtol = max(a.shape[-2:]) * np.finfo(s.dtype).eps if rtol is None else rtol
    return (s > s[..., :1] * _per_matrix(rtol, a)).sum(axis=-1)
