"""Eigenvalue problems, ordinary and generalised.

Each is reduced to a problem of `numpy.linalg`, whose results are then given SciPy's order and
signs.
"""

from typing import Any

import numpy as np
import scipy.linalg

from autograd.core.types import Array, NDArray
from autograd.ops.linalg import eigen
from autograd.ops.linalg.factors import undefined
from autograd.ops.linalg.solvers import adjoint, cholesky, hermitian
from autograd.ops.shape import stop_gradient
from autograd.overloads.scipy.answers import aligned, answer, computed, rule_of
from autograd.overloads.scipy.linalg_ops import triangular
from autograd.overloads.scipy.matrices.structured import band_entries, lower_band


def _subset(chosen: NDArray, w: NDArray) -> NDArray:
    """The positions of the run of sorted eigenvalues `w` that `chosen` holds."""
    runs = np.lib.stride_tricks.sliding_window_view(w, len(chosen))
    return abs(runs - chosen).sum(axis=1).argmin() + np.arange(len(chosen))


def _hermitian_pairs(
    value: Any, a: Array, lower: bool = True, factor: Array | None = None, kind: int = 1
) -> Any:
    """Give derivatives to some of the eigenvalues of `a`, or to a pair of those and their vectors.

    For a generalised problem of LAPACK's type `kind`, `a` has been reduced with the Cholesky
    `factor`, which takes the vectors back.
    """
    has_vectors = isinstance(value, tuple)
    chosen = value[0] if has_vectors else value
    if not chosen.size:
        return value
    triangle: Any = "L" if lower else "U"
    w, v = np.linalg.eigh(a, triangle) if has_vectors else (np.linalg.eigvalsh(a, triangle), a)
    positions = slice(None) if len(chosen) == len(w) else computed(_subset, chosen, w)
    w = answer(chosen, w[positions])
    if not has_vectors:
        return w
    v = v[:, positions]
    if factor is not None:
        v = factor @ v if kind == 3 else triangular(adjoint(factor), v, False, False)
    return w, aligned(value[1], v, 0)


@rule_of(scipy.linalg.eigh, a=2, b=2)
def eigh(value: Any, a: Array, b: Array | None, lower: bool, type: int) -> Any:
    if b is None:
        if isinstance(value, tuple) and value[1].shape == a.shape and a.dtype.char in "dD":
            problem = (a, "L" if lower else "U", *value)  # SciPy has found all that the rules need.
            return eigen.eigenvalues(*problem), eigen.eigenvectors(*problem)
        return _hermitian_pairs(value, a, lower)
    a, factor = hermitian(a, upper=not lower), cholesky(b if lower else adjoint(b))
    if type == 1:
        a = triangular(factor, adjoint(triangular(factor, a, True, False)), True, False)
    else:
        a = adjoint(factor) @ a @ factor
    return _hermitian_pairs(value, a, lower, factor, type)


@rule_of(scipy.linalg.eigh_tridiagonal, d=1, e=1)
def eigh_tridiagonal(value: Any, d: Array, e: Array) -> Any:
    return _hermitian_pairs(value, np.diag(d) + np.diag(e, -1))


@rule_of(scipy.linalg.eig_banded, a_band=2)
def eig_banded(value: Any, a_band: Array, lower: bool) -> Any:
    each = np.arange(a_band.shape[1])
    return _hermitian_pairs(value, band_entries(lower_band(a_band, lower), each[:, None], each))


def _shift(w: NDArray) -> NDArray:
    """A real number of the size of the finite eigenvalues `w`, which is not close to any."""
    w = w[np.isfinite(w)]
    size = np.sort(abs(w))[(len(w) - 1) // 2] if len(w) else 1
    trials = (size or abs(w).max() or 1) * np.array([0.37, -0.59, 0.83, -1.27, 1.71, -2.3])
    return trials[abs(trials[:, None] - w).min(axis=1, initial=np.inf).argmax()]


def _general_pairs(values: Array, a: Array, b: Array | None) -> tuple[Array, Array]:
    """The eigenvalues and the unit right eigenvectors, in the order of SciPy's `values`."""
    if b is None:
        w, v = np.linalg.eig(a)
        order = eigen.matched(values, stop_gradient(w))
        return w[order], v[:, order]
    # The shifted and inverted problem exists for a singular `b` too.
    shift, finite = computed(_shift, values), np.isfinite(values)
    inverted = np.where(finite, 1 / (values - shift), 0)
    w, v = _general_pairs(inverted, np.linalg.solve(a - shift * b, b), None)
    return undefined(shift + 1 / np.where(finite, w, 1), ~finite), v


def _general_vectors(value: Array, v: Array, is_generalised: bool) -> Array:
    if is_generalised:  # The phase of a complex vector is left to LAPACK's iteration.
        v = undefined(v, (value.imag != 0).any(axis=0))
    return aligned(value, v, 0)


@rule_of(scipy.linalg.eig, a=2, b=2)
def eig(
    value: Any, a: Array, b: Array | None, left: bool, right: bool, homogeneous_eigvals: bool
) -> Any:
    if not a.size:
        return value
    if homogeneous_eigvals and b is not None:  # Only the ratio of each pair is well defined.
        return NotImplemented
    first = value[0] if left or right else value
    values = first[0] if homogeneous_eigvals else first
    w, v = _general_pairs(values, a, b)
    found = [answer(first, np.stack([w, np.ones_like(w)]) if homogeneous_eigvals else w)]
    if left:
        u = _general_pairs(np.conj(values), adjoint(a), None if b is None else adjoint(b))[1]
        found.append(_general_vectors(value[1], u, b is not None))
    if right:
        found.append(_general_vectors(value[-1], v, b is not None))
    return tuple(found) if left or right else found[0]


@rule_of(scipy.linalg.matrix_balance, A=2)
def matrix_balance(value: tuple[Array, Any], A: Array, separate: bool) -> tuple[Array, Any]:
    if not separate:
        return answer(value[0], np.linalg.solve(value[1], A @ value[1])), value[1]
    scales, order = value[1]
    return answer(value[0], A[order][:, order] * scales / scales[:, None]), value[1]
