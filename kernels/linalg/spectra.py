"""What can be read off an eigendecomposition: ties, phases and resolvents.

`kind` names the problem: "L" or "U" for a Hermitian matrix that is stored in that triangle,
"general" for any square one, and "gram" for `a^H a`, with the singular values of `a` as `w`.
"""

import numpy as np

from .. import backend
from ..backend import NDArray
from .cofactors import inverse_or_nan

_EPS = float(np.finfo(float).eps)


def rounding(dtype: np.dtype[np.generic], n: int) -> float:
    """How far rounding moves a factor, relative to its matrix. NumPy factors in double."""
    return 8 * float(np.finfo(dtype.str).eps) + 16 * n * _EPS


def _eye(w: NDArray) -> NDArray:
    return backend.beside(np.eye(w.shape[-1], dtype=bool), w)


def _pairs(w: NDArray) -> tuple[NDArray, NDArray]:
    return w[..., :, None], w[..., None, :]


def _sensitivity(a: NDArray, left: NDArray, right: NDArray) -> NDArray:
    """How far each value moves if every entry of `a` changes by its own size."""
    return (abs(left) * (abs(a) @ abs(right))).sum(axis=-2)


def left_vectors(v: NDArray) -> NDArray:
    return inverse_or_nan(v).swapaxes(-1, -2)


def matched(wanted: NDArray, w: NDArray) -> NDArray:
    """For each of the `wanted` values, the place of its counterpart in `w`."""
    distances = abs(wanted[..., :, None] - w[..., None, :])
    places = backend.zeros(w.shape, np.intp, w)
    each = backend.beside(np.arange(w.shape[-1]), w)
    taken = backend.zeros(w.shape, bool, w)
    for k in range(w.shape[-1]):
        places[..., k] = np.where(taken, np.inf, distances[..., k, :]).argmin(axis=-1)
        taken |= each == places[..., k, None]
    return places


def _unresolved(
    a: NDArray, w: NDArray, v: NDArray, left: NDArray | None
) -> tuple[NDArray, NDArray]:
    """The eigenvalues that rounding cannot tell from another, and those that are defective too."""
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
    a: NDArray, b: NDArray, transposed: bool, kind: str, w: NDArray, v: NDArray
) -> NDArray:
    """Each column `j` of `b`, times the inverse of `w[j] - a` away from eigenvector `j`.

    A column is NaN if its eigenvalue is repeated.
    """
    if not b.size:
        return v * b
    left = left_vectors(v) if kind == "general" else v.conj()
    tied, defective = _unresolved(a, w, v, left if kind == "general" else None)
    others, own = _pairs(w)
    gaps = (own - others) * (own + others) if kind == "gram" else own - others
    first, second = (v, left) if transposed else (left, v)
    out = second @ np.where(_eye(w), 0, first.swapaxes(-1, -2) @ b / gaps)
    if kind == "general" and not backend.surely_all(~defective):
        # The vectors of a defective eigenvalue span too little, which spoils the other columns.
        direct = _solved(a.swapaxes(-1, -2) if transposed else a, b, w, first, second)
        out = np.where(defective.any(axis=-1)[..., None, None], direct, out)
    return np.where(tied[..., None, :], np.nan, out)


def _solved(a: NDArray, b: NDArray, w: NDArray, left: NDArray, right: NDArray) -> NDArray:
    """`resolvent` by a linear system per column. A GPU would always pay that, so it gets NaN."""
    if backend.on_device(a):
        return np.nan
    columns, scale = [], abs(a).max(axis=(-2, -1), keepdims=True)
    for j in range(w.shape[-1]):
        own = right[..., :, j, None] * left[..., None, :, j]
        shifted = w[..., j, None, None] * _eye(w) - a + scale * own
        columns.append(inverse_or_nan(shifted) @ (b[..., j, None] - own @ b[..., j, None]))
    return np.concatenate(columns, -1)


def _even(w: NDArray) -> NDArray:
    """The symmetric matrix that averages over each group of equal values."""
    # Relative to the values themselves, since the small ones of a graded matrix are accurate.
    sizes = np.maximum(*_pairs(abs(w)))
    tied = abs(np.subtract(*_pairs(w))) <= rounding(w.dtype, w.shape[-1]) * sizes
    count = np.maximum(*_pairs(tied.sum(axis=-1)))
    parts = np.where(tied & ~_eye(w), 1 / count, 0)
    return (parts + _eye(w) * (1 - parts.sum(axis=-1, keepdims=True))).astype(sizes.dtype)


@np.errstate(all="ignore")
def eigenvalue_shares(a: NDArray, kind: str, w: NDArray, v: NDArray) -> NDArray:
    """`_even`, with NaN on the diagonal for a defective eigenvalue."""
    if kind != "general" or not w.size:
        return _even(w)
    _, defective = _unresolved(a, w, v, left_vectors(v))
    return np.where(_eye(w) & defective[..., None], np.nan, _even(w))


@np.errstate(all="ignore")
def singular_shares(a: NDArray, u: NDArray, s: NDArray, vh: NDArray) -> NDArray:
    """`_even`, with zeros for a singular value that is zero or nothing but cancellation."""
    noise = _sensitivity(a, u, vh.swapaxes(-1, -2)) * (4 * _EPS)
    return _even(s) * ~np.logical_or(*_pairs(s <= noise))


def pivots(v: NDArray, kind: str) -> tuple[NDArray, NDArray]:
    """The element that LAPACK keeps real in each complex eigenvector, and whether it vanishes.

    A vector has no pivot if that element is not real after all, or too small to fix a phase.
    """
    n, eps = v.shape[-2], float(np.finfo(v.dtype).eps)
    rows = backend.beside(np.arange(n)[:, None], v)
    real = abs(v.imag) <= 8 * eps * abs(v.real)
    if kind == "general" and n:
        chosen = rows == (abs(v.real) * real).argmax(axis=-2)[..., None, :]
    else:
        chosen = rows == (n - 1 if kind == "U" else 0)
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
