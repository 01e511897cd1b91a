"""Dense routines that NumPy lacks, or runs slowly at the shapes that backward passes produce."""

import functools
import math
from collections.abc import Callable

import numpy as np

from .. import backend
from ..backend import Axes, DType, NDArray, Shape
from . import lapack

_SMALL = 2048  # Below this many elements, the cost of a call outweighs the cost of the work.
_SHORT_ROW = 32  # A row is short if it has at most this many elements.
_DIRECT_ROWS = 32  # A triangular matrix with at most this many rows is inverted in one call.
# A running sum of n equal terms can be off by n / 4 units in the last place. These are the most
# terms that are added one after another in float16, float32 and complex64.
_MOST_TERMS = {"e": 8, "f": 2048, "F": 2048}
_TERMS_PER_BLOCK = 256
# This is the same limit for BLAS, which keeps several running sums, each in float32 at least.
LONG_DOT = 32768
_add_up: Callable[..., NDArray] = np.add.reduce  # `x.sum` calls this through a Python wrapper.
_HOST = (np.ndarray, np.generic)
# The compiled core sets these. Each gives a result that its threads have shared, or else None.
divided_product: Callable[[NDArray, NDArray], NDArray | None] | None = None
row_sums: Callable[[NDArray], NDArray | None] | None = None


def broadcast(x: NDArray | np.generic, shape: Shape) -> NDArray:
    """`np.broadcast_to`, except that it gives a copy where that is faster."""
    if isinstance(x, _HOST) and x.ndim <= len(shape) and math.prod(shape) < _SMALL:
        out = np.empty(shape, x.dtype)  # This is several times faster than making the view.
        out[...] = x
        return out
    if type(x) is np.ndarray and x.shape == (*shape[:-1], 1) and shape[-1] <= _SHORT_ROW:
        return x.repeat(shape[-1], -1)  # Each op on a view would pay for a call per row.
    return np.broadcast_to(x, shape)


def total(x: NDArray, axes: Axes, keepdims: bool) -> NDArray:
    """NumPy's sum, to the last bit.

    NumPy adds a row of fewer than eight terms from left to right, but slowly. Adding whole columns
    gives the same result much sooner.
    """
    if type(x) is not np.ndarray:
        return x.sum(axis=axes, keepdims=keepdims)
    if x.size >= _SMALL and x.ndim > 1 and axes == (x.ndim - 1,):
        if 1 < x.shape[-1] < 8 and x.dtype.char in "fd" and x.flags.c_contiguous:
            out = x[..., 0] + 0.0
            for k in range(1, x.shape[-1]):
                out += x[..., k]
            return out[..., None].copy() if keepdims else out
        if row_sums is not None and (sums := row_sums(x)) is not None:
            return sums[..., None].copy() if keepdims else sums
    return _add_up(x, axes, None, None, keepdims)


def most_terms(dtype: DType) -> float:
    """How many terms may be added one after another in `dtype`, with little rounding error."""
    return _MOST_TERMS.get(dtype.char, math.inf)


def is_narrow(dtype: DType) -> bool:
    """Whether a long sum in `dtype` loses too many digits."""
    return dtype.char in _MOST_TERMS


def wider(dtype: DType) -> DType:
    """The dtype in which longer sums of `dtype` are made."""
    return np.result_type(dtype, np.float64)


@functools.lru_cache(256)
def _how_to_sum(
    whole: Shape, shape: Shape, dtype: DType
) -> tuple[Axes, Shape | None, NDArray | None, DType]:
    """Plan the sum of an array of shape `whole` down to `shape`.

    Returns:
        The axes to sum over; the shape in which BLAS can do the sum as a product with a vector of
        ones, or None; that vector, if it is short; and the dtype to sum in.
    """
    padded = (1,) * (len(whole) - len(shape)) + shape
    axes = tuple(k for k, n in enumerate(padded) if n != whole[k])
    size, count = math.prod(whole), math.prod(whole[k] for k in axes)
    working = wider(dtype) if count > most_terms(dtype) else dtype
    if size < _SMALL or dtype.char not in "fd" or not axes or axes[-1] - axes[0] >= len(axes):
        return axes, None, None, working
    # NumPy pays for a call per row, which dominates when rows are short. BLAS does not.
    before, after = math.prod(whole[: axes[0]]), math.prod(whole[axes[-1] + 1 :])
    ones = np.ones(count, dtype) if count <= _SMALL else None  # A long one is not worth caching.
    if after > 1:
        return axes, (before, count, after), ones, working
    return axes, (before, count) if count <= 256 else None, ones, working


def sum_to_shape(x: NDArray, shape: Shape) -> NDArray:
    """Undo a broadcast from `shape`. A long sum is made in double precision."""
    axes, rows, ones, working = _how_to_sum(x.shape, shape, x.dtype)
    if rows is None or type(x) is not np.ndarray or not x.flags.c_contiguous:
        out = x.sum(axis=axes, dtype=working)
    elif working != x.dtype:
        out = _sum_by_blocks(x.reshape(rows), working)
    else:
        ones = np.ones(rows[1], x.dtype) if ones is None else ones
        out = ones @ x.reshape(rows) if len(rows) == 3 else x.reshape(rows) @ ones
    out = out if working == x.dtype else out.astype(x.dtype)
    return out if out.shape == shape else out.reshape(shape)


def _sum_by_blocks(x: NDArray, working: DType) -> NDArray:
    """Sum over the middle of three axes. BLAS sums blocks, which are added in dtype `working`."""
    before, count, after = x.shape
    whole = count - count % _TERMS_PER_BLOCK
    blocks = x[:, :whole].reshape(before, -1, _TERMS_PER_BLOCK, after)
    partial = np.ones(_TERMS_PER_BLOCK, x.dtype) @ blocks
    return partial.sum(axis=1, dtype=working) + x[:, whole:].sum(axis=1, dtype=working)


def matmul(x: NDArray, y: NDArray) -> NDArray:
    """`np.matmul`, with the operands arranged so that BLAS runs at full speed."""
    if type(x) is np.ndarray and type(y) is np.ndarray:
        if x.ndim > 2 and y.ndim == 2 and x.size >= _SMALL and x.flags.c_contiguous:
            # One large product is faster than many small ones.
            flat = matmul(x.reshape(-1, x.shape[-1]), y)
            return flat.reshape(*x.shape[:-1], y.shape[1])
        # Some NumPy versions skip BLAS for a broadcast operand, such as the gradient of a sum.
        if 0 in x.strides and 0 in x.strides[-2:]:
            x = x.copy()
        if 0 in y.strides and 0 in y.strides[-2:]:
            y = y.copy()
        if divided_product is not None and (out := divided_product(x, y)) is not None:
            return out
    return np.matmul(x, y)


def invert_lower(a: NDArray) -> NDArray:
    """The inverse of the lower triangle of each matrix, by halves, so that BLAS does the work."""
    if (found := lapack.invert_lower(a)) is not None:
        return found
    out = backend.zeros(a.shape, a.dtype, a)
    _invert_into(a, out)
    return out


def _invert_into(a: NDArray, out: NDArray) -> None:
    """Write the inverse of the lower triangle of `a` into `out`, which holds zeros."""
    n = a.shape[-1]
    if n <= _DIRECT_ROWS or backend.on_device(a):
        # Transposed, the matrix is upper triangular and LU factorisation swaps no rows.
        out[...] = np.linalg.inv(np.tril(a).swapaxes(-1, -2)).swapaxes(-1, -2)
        return
    h = n // 2
    _invert_into(a[..., :h, :h], out[..., :h, :h])
    _invert_into(a[..., h:, h:], out[..., h:, h:])
    out[..., h:, :h] = -(out[..., h:, h:] @ (a[..., h:, :h] @ out[..., :h, :h]))
