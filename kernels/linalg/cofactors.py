"""The derivatives of the determinant, to any order and at any rank."""

import numpy as np

from .. import backend
from ..backend import NDArray

# Up to this condition number, the determinant times the inverse is accurate enough.
MAX_CONDITION = 1e4


def cofactors(a: NDArray, *directions: NDArray) -> NDArray:
    """The matrix of cofactors, differentiated once along each of `directions`."""
    dtype = np.result_type(a, *directions)
    shape = np.broadcast_shapes(*[x.shape for x in (a, *directions)])
    if not a.size or len(directions) >= a.shape[-1]:
        return backend.zeros(shape, dtype, a)
    with np.errstate(all="ignore"):
        out = None if directions or not backend.on_host(a) else _by_inverse(a)
        if out is None:
            wide = [x.astype(np.result_type(x, float)) for x in (a, *directions)]
            out = _by_rows(*wide) if len(directions) > 1 else _by_svd(*wide)
        return out.astype(dtype, copy=False)


def _by_inverse(a: NDArray) -> NDArray | None:
    try:
        return from_inverse(a, np.linalg.det(a), np.linalg.inv(a).swapaxes(-1, -2))
    except np.linalg.LinAlgError:
        return None


def from_inverse(a: NDArray, det: NDArray, transposed_inverse: NDArray) -> NDArray | None:
    """The cofactors by the quick formula, or None if it would be inaccurate for any matrix."""
    det, limits = det[..., None, None], np.finfo(a.dtype)
    condition = abs(a).max(axis=(-2, -1)) * abs(transposed_inverse).max(axis=(-2, -1))
    is_in_range = np.all((abs(det) > limits.tiny) & (abs(det) < limits.max))
    return det * transposed_inverse if is_in_range and np.all(condition < MAX_CONDITION) else None


def _by_rows(a: NDArray, last: NDArray, *others: NDArray) -> NDArray:
    """Reduce the order of the derivative by one.

    The determinant is linear in each row, so its derivative along `last` is a sum in which each
    row in turn is replaced by that of `last`.
    """
    out = backend.zeros((), a.dtype, a)
    for row in backend.beside(np.eye(a.shape[-1], dtype=bool), a)[..., None]:
        rest = [np.where(row, 0, x) for x in others]
        out = out + np.where(row, 0, cofactors(np.where(row, last, a), *rest))
    return out


def _exponents(a: NDArray, axis: int) -> NDArray:
    """The binary exponent of the largest entry along `axis`."""
    return np.clip(np.frexp(abs(a).max(axis=axis, keepdims=True))[1], -1000, 1000).astype(float)


def _by_svd(a: NDArray, direction: NDArray | None = None) -> NDArray:
    """The cofactors, or their derivative along `direction`, for a matrix of any rank.

    The SVD reduces the problem to a diagonal matrix. Its cofactors are the products of all but one
    entry, and their derivatives the products of all but two. These products are formed from
    logarithms so that they cannot overflow, and zero entries are counted separately.
    """
    finite = np.isfinite(a).all(axis=(-2, -1), keepdims=True)
    a = np.where(finite, a, 0)
    # The SVD is accurate only relative to the largest entry, so rows and columns are rescaled.
    rows = _exponents(a, -1)
    columns = _exponents(a * np.exp2(-rows), -2)
    u, s, vh = np.linalg.svd(a * np.exp2(-rows) * np.exp2(-columns))
    u_bar, vh_bar = u.conj(), vh.conj()
    eye = backend.beside(np.eye(a.shape[-1], dtype=bool), a)
    logs, zero = np.log2(np.where(s == 0, 1, s))[..., None], (s == 0)[..., None].astype(int)
    left_out, zeros_left = logs, zero.sum(axis=-2, keepdims=True) - zero
    if direction is not None:
        left_out, zeros_left = logs + logs.swapaxes(-1, -2), zeros_left - zero.swapaxes(-1, -2)
        zeros_left = np.where(eye, 1, zeros_left)
    shift = np.where(zeros_left == 0, left_out, 4096).min(axis=(-2, -1), keepdims=True)
    products = np.where(zeros_left == 0, np.exp2(shift - left_out), 0)
    if direction is None:
        core = u_bar * products.swapaxes(-1, -2)
    else:
        f = vh_bar @ (direction * np.exp2(-rows) * np.exp2(-columns)).swapaxes(-1, -2) @ u_bar
        core = u_bar @ (eye * (products @ f.diagonal(0, -2, -1)[..., None]) - products * f)
    out = core @ vh_bar * (np.linalg.det(u) * np.linalg.det(vh))[..., None, None]
    whole = (logs + rows).sum(axis=-2, keepdims=True) + columns.sum(axis=-1, keepdims=True)
    # The scale is restored in two halves, since it may overflow where the result does not.
    half = np.exp2((whole - shift - rows - columns) / 2)
    return np.where(finite, np.where(out == 0, 0, out * half * half), np.nan)


def inverse_or_nan(a: NDArray) -> NDArray:
    """The inverse of each matrix, with NaN in place of an error for each singular one."""
    try:
        return np.linalg.inv(a)
    except np.linalg.LinAlgError:
        with np.errstate(all="ignore"):
            singular = ~np.isfinite(np.linalg.slogdet(a)[1])[..., None, None]
        stand_in = np.where(singular, np.eye(a.shape[-1], dtype=a.dtype), a)
        return np.where(singular, np.nan, np.linalg.inv(stand_in))
