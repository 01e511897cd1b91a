"""Dense routines that NumPy lacks, or runs slowly at the shapes that backward passes produce."""

import math

import numpy as np

from . import backend
from .backend import Array, Shape

_SMALL = 2048  # elements; below this the cost of a call outweighs the cost of the work
_BLOCK = 32


def broadcast(x: Array, shape: Shape) -> Array:
    if backend.on_host(x) and x.ndim <= len(shape) and math.prod(shape) < _SMALL:
        out = np.empty(shape, x.dtype)  # several times faster than making the view
        out[...] = x
        return out
    return np.broadcast_to(x, shape)


def sum_to_shape(x: Array, shape: Shape) -> Array:
    """Undo a broadcast from `shape`."""
    padded = (1,) * (x.ndim - len(shape)) + shape
    axes = tuple(k for k, n in enumerate(padded) if n != x.shape[k])
    if (
        type(x) is np.ndarray
        and x.size >= _SMALL
        and x.dtype.char in "fd"
        and x.flags.c_contiguous
        and axes
        and axes[-1] - axes[0] + 1 == len(axes)
    ):
        # NumPy pays for a call per row, which dominates when rows are short. BLAS does not.
        before, after = math.prod(x.shape[: axes[0]]), math.prod(x.shape[axes[-1] + 1 :])
        count = x.size // (before * after)
        if after > 1:
            return (np.ones(count, x.dtype) @ x.reshape(before, count, after)).reshape(shape)
        if count <= 256:  # longer rows keep the accuracy of pairwise summation
            return (x.reshape(before, count) @ np.ones(count, x.dtype)).reshape(shape)
    out = x.sum(axis=axes, dtype=x.dtype)
    return out if out.shape == shape else out.reshape(shape)


def matmul(x: Array, y: Array) -> Array:
    if type(x) is np.ndarray and type(y) is np.ndarray:
        if x.ndim > 2 and y.ndim == 2 and x.size >= _SMALL and x.flags.c_contiguous:
            flat = matmul(x.reshape(-1, x.shape[-1]), y)  # one large product, not many small ones
            return flat.reshape(*x.shape[:-1], y.shape[1])
        # Some NumPy versions pass BLAS by for a broadcast operand, such as the gradient of a sum.
        x, y = x.copy() if 0 in x.strides[-2:] else x, y.copy() if 0 in y.strides[-2:] else y
    return np.matmul(x, y)


def invert_lower(a: Array) -> Array:
    """The inverse of the lower triangle of each matrix, by halves, so that BLAS does the work."""
    out = backend.zeros(a.shape, a.dtype, a)
    _invert_into(a, out)
    return out


def _invert_into(a: Array, out: Array) -> None:
    n = a.shape[-1]
    if n <= _BLOCK or backend.on_device(a):
        # Transposed, the matrix is upper triangular and LU factorisation swaps no rows.
        out[...] = np.linalg.inv(np.tril(a).swapaxes(-1, -2)).swapaxes(-1, -2)
        return
    h = n // 2
    _invert_into(a[..., :h, :h], out[..., :h, :h])
    _invert_into(a[..., h:, h:], out[..., h:, h:])
    out[..., h:, :h] = -(out[..., h:, h:] @ (a[..., h:, :h] @ out[..., :h, :h]))
