"""Ops that are written as plain loops, to be staged into a routine like a helper of the user's.

They are meant for small arrays. Their derivatives are those of the loops. Where NumPy would raise,
as for a singular matrix, they do too, and so hand the work back to NumPy.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.core.types import DType, NDArray
from autograd.ops.linalg import determinants, solvers
from autograd.ops.reduce import scans, sorting
from autograd.ops.signal import interpolation


def _eliminate(m: NDArray, x: NDArray) -> Any:
    """Make `m` upper triangular, with the same row operations on `x`. Returns the parity."""
    sign, n = 1.0, len(m)
    for k in range(n):
        p = k
        for i in range(k + 1, n):
            if abs(m[i, k]) > abs(m[p, k]):
                p = i
        assert m[p, k] != 0
        if p != k:
            sign = -sign
            for j in range(k, n):
                m[k, j], m[p, j] = m[p, j], m[k, j]
            for j in range(x.shape[1]):
                x[k, j], x[p, j] = x[p, j], x[k, j]
        for i in range(k + 1, n):
            factor = m[i, k] / m[k, k]
            for j in range(k + 1, n):
                m[i, j] -= factor * m[k, j]
            for j in range(x.shape[1]):
                x[i, j] -= factor * x[k, j]
    return sign


def solve(a: NDArray, b: NDArray, dtype: DType) -> NDArray:
    m, x, n = a.astype(dtype), b.astype(dtype), len(a)
    _eliminate(m, x)
    for k in range(n - 1, -1, -1):
        for j in range(x.shape[1]):
            rest = x[k, j]
            for i in range(k + 1, n):
                rest -= m[k, i] * x[i, j]
            x[k, j] = rest / m[k, k]
    return x


def inv(a: NDArray, strict: bool, dtype: DType) -> NDArray:
    return solve(a, np.eye(len(a)), dtype)


def det(a: NDArray, dtype: DType) -> Any:
    m = a.astype(dtype)
    return _eliminate(m, np.zeros((len(a), 0))) * np.prod(np.diagonal(m))


def slogdet(a: NDArray, dtype: DType) -> tuple[Any, Any]:
    m = a.astype(dtype)
    sign = _eliminate(m, np.zeros((len(a), 0)))
    return sign * np.prod(np.sign(np.diagonal(m))), np.sum(np.log(np.abs(np.diagonal(m))))


def cholesky(a: NDArray, dtype: DType) -> NDArray:
    factor = np.zeros(a.shape, dtype)
    for i in range(len(a)):
        for j in range(i):
            factor[i, j] = (a[i, j] - np.dot(factor[i, :j], factor[j, :j])) / factor[j, j]
        square = a[i, i] - np.dot(factor[i, :i], factor[i, :i])
        assert square > 0
        factor[i, i] = math.sqrt(square)
    return factor


def cumsum(x: NDArray, axis: int, dtype: DType) -> NDArray:
    out = x.astype(dtype)
    along = out.T if axis else out
    for k in range(1, len(along)):
        along[k] += along[k - 1]
    return out


def cumprod(x: NDArray, axis: int, dtype: DType) -> NDArray:
    out = x.astype(dtype)
    along = out.T if axis else out
    for k in range(1, len(along)):
        along[k] *= along[k - 1]
    return out


def _first_best(x: NDArray, is_largest: bool) -> Any:
    best = np.intp(0)
    for k in range(1, len(x)):
        is_better = x[k] > x[best] if is_largest else x[k] < x[best]
        if x[best] == x[best] and (is_better or x[k] != x[k]):
            best = np.intp(k)
    return best


def _arg_best(x: NDArray, axis: int, is_largest: bool) -> Any:
    assert x.size
    if x.ndim == 1:
        return _first_best(x, is_largest)
    rows = x if axis else x.T
    out = np.zeros(len(rows), np.intp)
    for k in range(len(rows)):
        out[k] = _first_best(rows[k], is_largest)
    return out


def argmax(x: NDArray, axis: int, dtype: DType) -> Any:
    return _arg_best(x, axis, True)


def argmin(x: NDArray, axis: int, dtype: DType) -> Any:
    return _arg_best(x, axis, False)


def first_extreme(items: Any, is_better: Callable[[Any, Any], Any]) -> Any:
    """Python's `min` or `max` of a long sequence."""
    best = items[0]
    for x in items:
        if is_better(x, best):
            best = x
    return best


def _insertion_point(table: NDArray, x: Any, is_right: bool) -> Any:
    assert x == x
    low, high = 0, len(table)
    while low < high:
        middle = (low + high) // 2
        if table[middle] <= x if is_right else table[middle] < x:
            low = middle + 1
        else:
            high = middle
    return np.intp(low)


def searchsorted(table: NDArray, x: Any, side: str, dtype: DType) -> Any:
    if np.ndim(x) == 0:
        return _insertion_point(table, x + 0, side == "right")
    out = np.zeros(len(x), dtype)
    for k in range(len(x)):
        out[k] = _insertion_point(table, x[k], side == "right")
    return out


def _segment_slope(xp: NDArray, fp: NDArray, end: Any) -> Any:
    """The slope of the segment that ends at the knot `end`. It is zero beyond the table."""
    if end == 0 or end == len(xp):
        return np.float64(0)
    return (fp[end] - fp[end - 1]) / (xp[end] - xp[end - 1])


def _interpolated(x: Any, xp: NDArray, fp: NDArray) -> Any:
    if x > xp[-1]:
        return fp[-1]
    if x < xp[0]:
        return fp[0]
    after = _insertion_point(xp, x, True)
    slope, offset = _segment_slope(xp, fp, after), x - xp[after - 1]
    value = fp[after - 1]
    if offset == 0:  # On a knot, the slope follows the op's convention.
        left = _segment_slope(xp, fp, _insertion_point(xp, x, False))
        if np.sign(left) * np.sign(slope) < 0:
            slope = np.float64(0)
        elif abs(left) < abs(slope):
            slope = left
        value = value - 0 * abs(offset)  # A second derivative notices the kink of `abs`.
    value = slope * offset + value
    # NumPy has formulas of its own for infinite knots and values.
    assert math.isfinite(value), "numpy.interp gives a value that is not finite"
    return value


def interp(x: Any, xp: NDArray, fp: NDArray, dtype: DType) -> Any:
    assert len(xp)
    if np.ndim(x) == 0:
        return _interpolated(x + 0, xp, fp)
    points, out = x.ravel(), np.zeros(x.size, dtype)
    for k in range(len(points)):
        out[k] = _interpolated(points[k], xp, fp)
    return out.reshape(x.shape)


def bincount(x: NDArray, weights: NDArray | None, length: int) -> NDArray:
    """`np.bincount`, for integers that do not make the result longer than its `minlength`."""
    assert weights is None or len(weights) == len(x)
    out = np.zeros(length, np.intp if weights is None else np.float64)
    for k in range(len(x)):
        assert 0 <= x[k] < length, "numpy.bincount gets an integer outside range(minlength)"
        out[x[k]] += 1 if weights is None else weights[k]
    return out


# For each op: the function, and for each array among its arguments the ranks that it takes.
FUNCTIONS: dict[Op, tuple[Callable[..., Any], tuple[tuple[int, ...], ...]]] = {
    solvers.solve: (solve, ((2,), (2,))),
    solvers.inv: (inv, ((2,),)),
    solvers.cholesky: (cholesky, ((2,),)),
    determinants.det: (det, ((2,),)),
    determinants.slogdet: (slogdet, ((2,),)),
    scans.cumsum: (cumsum, ((1, 2),)),
    scans.cumprod: (cumprod, ((1, 2),)),
    sorting.argmax: (argmax, ((1, 2),)),
    sorting.argmin: (argmin, ((1, 2),)),
    sorting.searchsorted: (searchsorted, ((1,), (0, 1))),
    interpolation.interp: (interp, ((0, 1, 2, 3), (1,), (1,))),
}


# NumPy's own functions need fixed lengths. These stand in for them on a vector whose length varies.


def _variance(x: NDArray, ddof: int = 0) -> Any:
    return np.sum((x - np.mean(x)) ** 2) / max(len(x) - ddof, 0)


def _deviation(x: NDArray, ddof: int = 0) -> Any:
    return np.sqrt(_variance(x, ddof))


def _clip(x: NDArray, a_min: Any, a_max: Any) -> NDArray:
    raised = x if a_min is None else np.maximum(x, a_min)
    return raised if a_max is None else np.minimum(raised, a_max)


ON_VARYING_VECTORS: dict[Callable[..., Any], Callable[..., Any]] = {
    np.argmax: lambda x: _arg_best(x, 0, True),
    np.argmin: lambda x: _arg_best(x, 0, False),
    np.cumsum: lambda x: cumsum(x, 0, x.dtype),
    np.cumprod: lambda x: cumprod(x, 0, x.dtype),
    np.diff: lambda x: x[1:] - x[:-1],
    np.flip: lambda x: x[::-1],
    np.inner: lambda x, y: x @ y,
    np.vdot: lambda x, y: x @ y,
    np.var: _variance,
    np.std: _deviation,
    np.clip: _clip,
}
