"""The decompositions of `numpy.linalg`, and what is solved with them."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from autograd.core.dispatch import define_op
from autograd.core.op import Op
from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import implements
from autograd.core.types import Array
from autograd.engine.batching import is_batched
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.families import constant
from autograd.ops.linalg import eigen, orthogonal, singular, solvers
from autograd.ops.linalg.factors import attach, column_dots, undefined
from autograd.ops.linalg.matmul import matmul
from autograd.ops.linalg.solvers import adjoint
from autograd.ops.shape import stop_gradient, swap
from autograd.overloads.arguments import NO_VALUE
from autograd.overloads.array.shapes import converted
from autograd.overloads.linalg.solvers import RESULTS, floating, square

_ROUNDING = 1e-14  # a relative cutoff below this drops only singular values that are zero


def _triangle(name: str) -> str:
    if name.upper() not in ("L", "U"):
        raise ValueError(f"UPLO must be 'L' or 'U', not {name!r}")
    return name.upper()


def _eigenpairs(a: Any, kind: str, decompose: Op) -> tuple[Array, Array]:
    a = square(floating(a))
    factors = decompose(a, kind)
    return eigen.eigenvalues(a, kind, *factors), eigen.eigenvectors(a, kind, *factors)


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> Any:
    return RESULTS.EighResult(*_eigenpairs(a, _triangle(UPLO), eigen.eigh))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> Array:
    return eigen.eigenvalues(square(floating(a)), _triangle(UPLO))


@implements(np.linalg.eig)
def eig(a: Any) -> Any:
    return RESULTS.EigResult(*_eigenpairs(a, "general", eigen.eig))


@implements(np.linalg.eigvals)
def eigvals(a: Any) -> Array:
    a = square(floating(a))
    # For a large matrix, LAPACK finds them in another order when it finds the vectors too.
    values, w = eigen.eigvals(a), eigen.eigenvalues(a, "general", *eigen.eig(a, "general"))
    return attach(values, np.take_along_axis(w, eigen.matched(values, w), -1))


def _hermitian_svd(a: Array) -> Any:
    w, v = eigh(a)
    order = np.argsort(abs(w))[..., ::-1]
    w, v = np.take_along_axis(w, order, -1), np.take_along_axis(v, order[..., None, :], -1)
    sign = 1 - 2 * np.signbit(w).astype(w.dtype)
    return RESULTS.SVDResult(v, w * sign, adjoint(v * sign[..., None, :]))


def _completed(a: Array, thin: Array, full: Array) -> Array:
    """`thin`, which spans the columns of `a`, with the further columns of the constant `full`."""
    rest = full[..., thin.shape[-1] :]
    if not rest.shape[-1] or not a.size:
        return thin if a.size else full
    if rest.shape[-1] == 1 and a.dtype.kind != "c":
        q = qr(a).Q
        normal = rest - matmul(q, matmul(swap(q), rest))
        rest = attach(rest, normal / np.sqrt(column_dots(normal, normal)))
    else:  # any basis of the complement would do, so LAPACK's choice has no derivative to rely on
        rest = attach(rest, a.sum(axis=(-2, -1), keepdims=True), np.True_)
    return np.concatenate([thin, rest], -1)


@implements(np.linalg.svd)
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    a = floating(a)
    if hermitian:
        return _hermitian_svd(a) if compute_uv else np.sort(abs(eigvalsh(a)))[..., ::-1]
    if not compute_uv:
        return singular.singular_values(a)
    left, s, right = singular.svd(a, bool(full_matrices))
    factors = left[..., : s.shape[-1]], s, right[..., : s.shape[-1], :]
    u, v = singular.singular_vectors(a, *factors)
    u, v = _completed(a, u, left), _completed(adjoint(a), v, adjoint(right))
    return RESULTS.SVDResult(u, singular.singular_values(a, *factors), adjoint(v))


implements(np.linalg.svdvals)(lambda x, /: svd(x, compute_uv=False))


def _reduced_qr(a: Array, q: Array, r: Array) -> tuple[Array, Array]:
    """The constant reduced factors, as functions of `a`."""
    k = q.shape[-1]
    q = orthogonal.orthonormal(a[..., :k], q, r[..., :k])
    q = undefined(q, orthogonal.dependent(r[..., :k]))
    return q, np.triu(attach(r, matmul(adjoint(q), a)))


def _reflected(q: Array) -> Array:
    """`I - q`. For reflectors `I - Y T Y^H` this is `Y T` times the top of `Y`, adjoint."""
    return constant(np.eye(*q.shape[-2:], dtype=q.dtype), q) - q


def _complement(q: Array, rest: Array) -> Array:
    """The constant `rest`, which the reflectors that give `q` make of the other unit vectors."""
    (m, k), z = q.shape[-2:], _reflected(q)
    # Each reflector adds a factor of one or more, except that LAPACK skips one that has no work.
    skipped = ~(np.linalg.slogdet(stop_gradient(z[..., :k, :]))[1] > -1)[..., None, None]
    top = np.where(skipped, solvers.identity(q), z[..., :k, :])
    return attach(rest, -matmul(z, solvers.solve(adjoint(top), adjoint(z[..., k:m, :]))), skipped)


def _reflectors(a: Array) -> tuple[Array, Array]:
    """LAPACK's own form. Elimination without pivoting finds `Y` and the diagonal of `T`."""
    packed, scales = orthogonal.qr(a, "raw")
    if not a.size:
        return packed, scales
    q, r = qr(a)
    z, skipped, columns, pivots = _reflected(q), scales == 0, [], []
    for j in range(q.shape[-1]):
        pivots.append(z[..., j, 0])
        columns.append(z[..., 0] / np.where(skipped[..., j], 1, pivots[-1])[..., None])
        z = z[..., 1:] - columns[-1][..., None] * z[..., j, None, 1:]
    (m, n), k = a.shape[-2:], q.shape[-1]
    bad = skipped & constant(np.arange(k) < m - 1, a)
    below = np.tril(undefined(np.stack(columns, -1), bad[..., None, :]), -1)
    stack = [(0, 0)] * (a.ndim - 2)
    both = np.pad(r, [*stack, (0, m - k), (0, 0)]) + np.pad(below, [*stack, (0, 0), (0, n - k)])
    return attach(packed, swap(both)), attach(scales, np.stack(pivots, -1), bad)


@implements(np.linalg.qr)
def qr(a: Any, mode: Any = "reduced") -> Any:
    a = floating(a)
    if mode not in ("reduced", "complete", "r", "raw"):
        np.linalg.qr(np.ones((1, 1)), mode)  # NumPy's error, or its warning about an old name
        return swap(_reflectors(a)[0]) if mode in ("e", "economic") else qr(a)
    if mode == "raw":
        return _reflectors(a)
    k = min(a.shape[-2:])
    left, right = orthogonal.qr(a, "complete" if mode == "complete" else "reduced")
    q, r = _reduced_qr(a, left[..., :k], right[..., :k, :])
    if left.shape[-1] > k:
        q = np.concatenate([q, _complement(q, left[..., k:])], -1)
        r = np.concatenate([r, right[..., k:, :]], -2)
    return r if mode == "r" else RESULTS.QRResult(q, r)


def _inverted(a: Array, factors: Any, kept: Array, cutoff: Any) -> Array:
    """The pseudo-inverse over the `kept` singular values."""
    u, s, vh = factors
    weights = kept / np.where(kept, s, 1)
    value = matmul(adjoint(vh), weights[..., None] * adjoint(u))
    if a.size and (not isinstance(cutoff, int | float) or cutoff > _ROUNDING):
        a = singular.truncated(a, u, s, vh, kept)
    return singular.pseudoinverse(a, value)


def _per_matrix(tolerance: Any, like: Array) -> Array:
    tolerance = as_operand(tolerance)
    if isinstance(tolerance, np.ndarray):
        tolerance = constant(tolerance, like)
    return tolerance[..., None] if np.ndim(tolerance) else tolerance


@implements(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = NO_VALUE) -> Array:
    a = floating(a)
    if rcond is not None and rtol is not NO_VALUE:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    if rcond is None:
        standard = max(a.shape[-2:]) * float(np.finfo(a.dtype).eps)
        rcond = 1e-15 if rtol is NO_VALUE else standard if rtol is None else rtol
    if hermitian:
        u, s, vh = _hermitian_svd(stop_gradient(a))
        a = solvers.hermitian(a)
    else:
        u, s, vh = singular.svd(a, False)
    kept = s > _per_matrix(rcond, a) * s[..., :1]
    if kept.shape != s.shape:
        raise ValueError(f"the cutoffs must broadcast to the stack's shape, {a.shape[:-2]}")
    return _inverted(a, (u, s, vh), kept, rcond)


def _fit(a: Array, b: Array, rcond: Any) -> tuple[Array, ...]:
    """NumPy's result, but with zeros for empty residuals, so that no shape depends on the rank."""
    x, residuals, rank, s = backend.gaps.lstsq(a, b, rcond)
    shape = b.shape[1:] or (1,)
    return x, residuals if residuals.size else np.zeros_like(residuals, shape=shape), rank, s


_least_squares = define_op("lstsq", _fit, samples=lambda array: [(array(3, 2), array(3, 2), None)])


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Array, ...]:
    a, b = floating(a), as_array(b)
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise LinAlgError(f"lstsq takes one system, not shapes {a.shape} and {b.shape}")
    x, residuals, rank, s = _least_squares(a, b, rcond)
    a, b = converted(a, np.result_type(a.dtype, s.dtype)), converted(b, x.dtype)
    factors = singular.svd(a, False)
    kept = constant(np.arange(len(s)), a) < rank
    x = attach(x, matmul(_inverted(a, factors, kept, 0 if rcond is None else rcond), b))
    full = a.shape[0] > a.shape[1] and rank == a.shape[1]
    if is_batched(full):  # which cannot be branched on
        residuals = residuals[np.broadcast_to(full, residuals.shape)]
    elif not full:
        residuals = residuals[:0].copy()
    if residuals.size:
        miss = b - matmul(a, x)
        residuals = attach(residuals, (conj(miss) * miss).real.sum(axis=0))
    return x, residuals, rank, attach(s, singular.singular_values(a, *factors))


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Array:
    if rtol is not None and tol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    a = stop_gradient(as_array(A))
    if a.ndim < 2:
        return (a != 0).any().astype(np.intp)
    s = svd(a, compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return (s > _per_matrix(tol, a)).sum(axis=-1)
    rtol = max(a.shape[-2:]) * np.finfo(s.dtype).eps if rtol is None else rtol
    return (s > s[..., :1] * _per_matrix(rtol, a)).sum(axis=-1)
