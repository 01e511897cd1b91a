"""Ties, phases and resolvents, computed from the eigenvalues `w` and eigenvectors `v` of `a`.

`problem` is "L" or "U" for a Hermitian matrix that is stored in that triangle, and "general" for
any square matrix. It is "gram" for a matrix `x^H x`, and `w` then holds the singular values of `x`.
"""

import numpy as np

from .. import backend
from ..backend import DType, NDArray
from .cofactors import inverse_or_nan

_EPS = float(np.finfo(float).eps)


def rounding(dtype: DType, n: int) -> float:
    """The rounding error in a factor of an `n` by `n` matrix, relative to that matrix.

    NumPy factors in double precision, and rounds to `dtype` only at the end.
    """
    return 8 * float(np.finfo(dtype.str).eps) + 16 * n * _EPS


def _eye(w: NDArray) -> NDArray:
    return backend.beside(np.eye(w.shape[-1], dtype=bool), w)


def _pairs(w: NDArray) -> tuple[NDArray, NDArray]:
    """`w` as a column and as a row, which broadcast to all pairs of its elements."""
    return w[..., :, None], w[..., None, :]


def _sensitivity(a: NDArray, left: NDArray, right: NDArray) -> NDArray:
    """How far each value moves if every entry of `a` changes by its own size."""
    return (abs(left) * (abs(a) @ abs(right))).sum(axis=-2)


def left_vectors(v: NDArray) -> NDArray:
    """The left eigenvectors as columns `u`, scaled so that `u . v = 1`."""
    return inverse_or_nan(v).swapaxes(-1, -2)


def matched(wanted: NDArray, w: NDArray) -> NDArray:
    """For each of the `wanted` values, the index of the nearest one in `w` not yet taken."""
    distances = abs(wanted[..., :, None] - w[..., None, :])
    indices = backend.zeros(w.shape, np.intp, w)
    each = backend.beside(np.arange(w.shape[-1]), w)
    taken = backend.zeros(w.shape, bool, w)
    for k in range(w.shape[-1]):
        indices[..., k] = np.where(taken, np.inf, distances[..., k, :]).argmin(axis=-1)
        taken |= each == indices[..., k, None]
    return indices


def _unresolved(
    a: NDArray, w: NDArray, v: NDArray, left: NDArray | None
) -> tuple[NDArray, NDArray]:
    """Mask the eigenvalues that are within rounding of another, and those that are also defective.

    `left` holds the left eigenvectors of a general matrix, and is None for a Hermitian one.
    """
    scale, skewed = abs(w).max(axis=-1)[..., None, None], False
    if left is not None:
        eps = float(np.finfo(w.dtype).eps)
        condition = np.minimum(*_pairs(abs(left).max(axis=-2)))
        scale = scale * np.clip(condition, 1, eps**-0.5)
        scale = scale + np.minimum(*_pairs(_sensitivity(a, left, v)))
        skewed = condition > eps**-0.25
    close = ~(abs(np.subtract(*_pairs(w))) > rounding(w.dtype, w.shape[-1]) * scale) & ~_eye(w)
    return close.any(axis=-1), (close & skewed).any(axis=-1)


@np.errstate(all="ignore")
def resolvent(
    a: NDArray, b: NDArray, transposed: bool, problem: str, w: NDArray, v: NDArray
) -> NDArray:
    """Each column `j` of `b`, times the inverse of `w[j] - a` away from eigenvector `j`.

    A column is NaN if its eigenvalue is repeated.
    """
    if not b.size:
        return v * b
    left = left_vectors(v) if problem == "general" else v.conj()
    tied, defective = _unresolved(a, w, v, left if problem == "general" else None)
    others, own = _pairs(w)
    gaps = (own - others) * (own + others) if problem == "gram" else own - others
    first, second = (v, left) if transposed else (left, v)
    out = second @ np.where(_eye(w), 0, first.swapaxes(-1, -2) @ b / gaps)
    if problem == "general" and not backend.surely_all(~defective):
        # The vectors of a defective eigenvalue are dependent, which spoils the other columns.
        direct = _by_solving(a.swapaxes(-1, -2) if transposed else a, b, w, first, second)
        out = np.where(np.any(defective, axis=-1, keepdims=True)[..., None], direct, out)
    return np.where(tied[..., None, :], np.nan, out)


def _by_solving(
    a: NDArray, b: NDArray, w: NDArray, left: NDArray, right: NDArray
) -> NDArray | float:
    """`resolvent`, by solving a linear system for each column.

    On a GPU the result is NaN. The caller cannot test there whether it needs this without waiting
    for the device, so it would pay for these systems on every call.
    """
    if backend.on_device(a):
        return np.nan
    columns, scale = [], abs(a).max(axis=(-2, -1), keepdims=True)
    for j in range(w.shape[-1]):
        own = right[..., :, j, None] * left[..., None, :, j]
        shifted = w[..., j, None, None] * _eye(w) - a + scale * own
        columns.append(inverse_or_nan(shifted) @ (b[..., j, None] - own @ b[..., j, None]))
    return np.concatenate(columns, -1)


def _even_shares(w: NDArray) -> NDArray:
    """The symmetric matrix that averages over each group of equal values."""
    # Ties are judged relative to the values themselves, because the small eigenvalues of a graded
    # matrix are accurate too.
    sizes = np.maximum(*_pairs(abs(w)))
    tied = abs(np.subtract(*_pairs(w))) <= rounding(w.dtype, w.shape[-1]) * sizes
    count = np.maximum(*_pairs(tied.sum(axis=-1)))
    parts = np.where(tied & ~_eye(w), 1 / count, 0)
    return (parts + _eye(w) * (1 - parts.sum(axis=-1, keepdims=True))).astype(sizes.dtype)


@np.errstate(all="ignore")
def eigenvalue_shares(a: NDArray, problem: str, w: NDArray, v: NDArray) -> NDArray:
    """The matrix that averages over tied eigenvalues. A defective one has NaN on the diagonal."""
    if problem != "general" or not w.size:
        return _even_shares(w)
    _, defective = _unresolved(a, w, v, left_vectors(v))
    return np.where(_eye(w) & defective[..., None], np.nan, _even_shares(w))


@np.errstate(all="ignore")
def singular_shares(a: NDArray, u: NDArray, s: NDArray, vh: NDArray) -> NDArray:
    """The matrix that averages over tied singular values. Those that are noise or 0 get zeros."""
    noise = _sensitivity(a, u, vh.swapaxes(-1, -2)) * (4 * _EPS)
    return _even_shares(s) * ~np.logical_or(*_pairs(s <= noise))


def pivots(v: NDArray, problem: str) -> tuple[NDArray, NDArray]:
    """Mask the element that LAPACK keeps real in each eigenvector, and the vectors where it is 0.

    A vector has no pivot if that element is not real after all, or too small to fix a phase.
    """
    n, eps = v.shape[-2], float(np.finfo(v.dtype).eps)
    rows = backend.beside(np.arange(n)[:, None], v)
    real = abs(v.imag) <= 8 * eps * abs(v.real)
    if problem == "general" and n:
        chosen = rows == (abs(v.real) * real).argmax(axis=-2)[..., None, :]
    else:
        chosen = rows == (n - 1 if problem == "U" else 0)
    vanishes = (chosen & (abs(v) <= rounding(v.dtype, n))).any(axis=-2, keepdims=True)
    return chosen & real & (abs(v) > eps**0.5), vanishes


@np.errstate(all="ignore")
def projector_slope(b: NDArray, s: NDArray, v: NDArray, kept: NDArray) -> NDArray:
    """How the projector onto the `kept` columns of `v` moves if its Gram matrix moves by `b`."""
    (first, second), (inside, other) = _pairs(s), _pairs(kept)
    gaps = abs(first - second)
    gaps = np.where(gaps > rounding(s.dtype, s.shape[-1]) * np.maximum(first, second), gaps, np.nan)
    back = v.conj().swapaxes(-1, -2)
    return v @ np.where(inside == other, 0, back @ b @ v / (gaps * (first + second))) @ back
