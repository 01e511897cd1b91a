"""Hermitian band matrices and Toeplitz systems.

A *lower band* holds the entry `(i, j)` of a matrix at `[i - j, j]`, as in SciPy's `lower=True`.
"""

from typing import Any

import numpy as np
import scipy.linalg

from autograd.core.operands import floating
from autograd.core.types import Array, NDArray
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.linalg.solvers import adjoint, cholesky
from autograd.overloads.scipy.answers import answer, rule_of
from autograd.overloads.scipy.arrays import as_columns
from autograd.overloads.scipy.linalg_ops import banded, triangular

_BLOCK = 64  # A band is factored in dense blocks of at least this size.


def _sheared(band: Array, shifts: NDArray) -> Array:
    """`band` with each row moved to the left by its entry of `shifts`, and filled with zeros."""
    count, n = band.shape
    columns = np.arange(n) + shifts[:, None]
    moved = band[np.arange(count)[:, None], columns.clip(0, n - 1)]
    return np.where((columns >= 0) & (columns < n), moved, 0)


def _upper_band(band: Array) -> Array:
    """SciPy's upper storage of the adjoint of the matrix in a lower `band`."""
    return conj(_sheared(band, -np.arange(len(band))))[::-1]


def lower_band(band: Array, lower: bool) -> Array:
    """`band`, or if it is in upper storage, the lower band of its adjoint."""
    return band if lower else conj(_sheared(band[::-1], np.arange(len(band))))


def band_entries(band: Array, rows: NDArray, columns: NDArray) -> Array:
    """Entries of the lower triangular matrix in `band`. The identity matrix continues it."""
    (count, n), depth = band.shape, rows - columns
    stored = (depth >= 0) & (depth < count) & (rows < n)
    return np.where(stored, band[depth.clip(0, count - 1), columns.clip(0, n - 1)], depth == 0)


@rule_of(scipy.linalg.solveh_banded, ab=2, b=2)
def solveh_banded(value: Array, ab: Array, b: Array, lower: bool) -> Array:
    band, width = lower_band(ab, lower), len(ab) - 1
    whole = np.concatenate([_upper_band(band)[:-1], band[:1].real, band[1:]])
    return answer(value, banded(whole, as_columns(b), width, width))


@rule_of(scipy.linalg.cho_solve_banded, cb_and_lower=(2, -1), b=2)
def cho_solve_banded(value: Array, cb_and_lower: tuple[Array, bool], b: Array) -> Array:
    band = lower_band(floating(cb_and_lower[0]), cb_and_lower[1])
    width = len(band) - 1
    return answer(value, banded(_upper_band(band), banded(band, as_columns(b), width, 0), 0, width))


@rule_of(scipy.linalg.cholesky_banded, ab=2)
def cholesky_banded(value: Array, ab: Array, lower: bool) -> Array:
    if not ab.size:
        return value
    (count, n), size = ab.shape, min(max(len(ab), _BLOCK), ab.shape[1])
    # Each panel is a block on the diagonal, with the block below it.
    starts = np.arange(0, n, size)[:, None, None]
    rows, columns = starts + np.arange(2 * size)[:, None], starts + np.arange(size)
    panels, below = [], np.zeros((size, 0), ab.dtype)
    for panel in band_entries(lower_band(ab, lower), rows, columns):
        corner = cholesky(panel[:size] - below @ adjoint(below))
        below = adjoint(triangular(corner, adjoint(panel[size:]), True, False))
        panels.append(np.concatenate([corner, below]))
    (block, column), depth = np.divmod(np.arange(n), size), np.arange(count)[:, None]
    band = np.stack(panels)[block, (column + depth).clip(0, 2 * size - 1), column]
    # SciPy leaves the corner of the storage that lies outside the matrix as it was.
    outside = np.arange(n) + depth >= n
    if not lower:
        band, outside = _upper_band(band), outside[::-1, ::-1]
    return answer(value, np.where(outside, ab, band))


@rule_of(scipy.linalg.solve_toeplitz, b=-1)
def solve_toeplitz(value: Array, c_or_cr: Any, b: Array) -> Any:
    is_pair = isinstance(c_or_cr, tuple)
    c = floating(c_or_cr[0] if is_pair else c_or_cr)
    r = floating(c_or_cr[1]) if is_pair else conj(c)
    if c.ndim != 1 or r.ndim != 1 or b.ndim > 2:
        return NotImplemented
    each = np.arange(len(c))
    matrix = np.concatenate([r[:0:-1], c])[len(c) - 1 + each[:, None] - each]
    return answer(value, np.linalg.solve(matrix, b))
