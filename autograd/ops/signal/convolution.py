"""Convolution along the last axis, with broadcasting over the other axes.

Each op takes `(x, y, start, count)`, and gives the elements `start` to `start + count` of the full
convolution. That window must include all the elements where the operands overlap completely.
"""

from typing import Literal

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import Gradient, is_clean, keep
from autograd.core.types import Array, ArrayType, NDArray, Shape, Shaped
from autograd.kernels import backend, linalg
from autograd.ops.array.indexing import SLOT, getitem
from autograd.ops.families import batch_by_broadcasting, constant, multilinear_jvp
from autograd.ops.reduce.scans import cumsum, flipped, padded
from autograd.ops.results import BOOL, promoted_dtype
from autograd.ops.shape import cast


def _window_shape(x: Shaped, y: Shaped, count: int) -> Shape:
    return (*np.broadcast_shapes(x.shape[:-1], y.shape[:-1]), count)


def _convolve(x: NDArray, y: NDArray, start: int, count: int) -> NDArray:
    """The operands are never padded, because a padding zero times a NaN would spread the NaN."""
    x, y = (x, y) if x.shape[-1] >= y.shape[-1] else (y, x)
    n, m = x.shape[-1], y.shape[-1]
    mode: Literal["valid", "full"] = "valid" if start == m - 1 and count == n - m + 1 else "full"
    window = slice(start, start + count) if mode == "full" else slice(None)
    # NumPy's routine is used unless most of its result would be thrown away. CuPy's is never used,
    # because it goes by FFT, which spreads a NaN everywhere and rounds small elements away.
    use_numpy = (mode == "valid" or count >= m) and backend.on_host(x)
    if use_numpy and x.ndim == y.ndim == 1:
        return np.convolve(x, y, mode)[window]
    stack = np.broadcast_shapes(x.shape[:-1], y.shape[:-1])
    out = backend.zeros((*stack, count), np.result_type(x, y), x)
    if use_numpy and m * count > 2048:  # Each row has enough work to pay for a call of its own.
        x, y = np.broadcast_to(x, (*stack, n)), np.broadcast_to(y, (*stack, m))
        for row in np.ndindex(stack):
            out[row] = np.convolve(x[row], y[row], mode)[window]
    elif count >= m:  # Add a shifted copy of the longer operand for each element of the shorter.
        for j in range(m):
            low, high = max(start, j), min(start + count, n + j)
            out[..., low - start : high - start] += x[..., low - j : high - j] * y[..., j, None]
    else:  # Take a dot product for each element of the result.
        x, y = x[..., None, :].copy(), y[..., ::-1, None].copy()
        for k in range(start, start + count):
            low, high, shift = max(k - m + 1, 0), min(k + 1, n), m - 1 - k
            dot = x[..., low:high] @ y[..., low + shift : high + shift, :]
            out[..., k - start] = dot[..., 0, 0]
    return out


def _meets(x: NDArray, y: NDArray, start: int, count: int) -> NDArray:
    """The convolution of two masks: whether any term pairs a set element with a set element."""
    if backend.surely_all(~y):
        return backend.zeros(_window_shape(x, y, count), bool, x)
    return _convolve(x.astype(np.float32), y.astype(np.float32), start, count) > 0.5


def _convolve_vjp(g: Array, other: Array, shape: Shape, start: int, live: Array | None) -> Gradient:
    """The gradient of the operand that has this `shape` and was convolved with `other`."""
    n, m = shape[-1], other.shape[-1]
    other, first = flipped(other, other.ndim - 1), m - 1 - start
    # A filter's gradient is a sum over the whole signal, which may need a wider dtype.
    if min(g.shape[-1], m) > linalg.dense.LONG_DOT:
        g = cast(g, linalg.dense.wider(g.dtype))
    if live is None:
        return convolve(g, other, first, n)
    if is_clean(other):
        d = convolve(g, other, first, n)
    else:  # A NaN or infinity in `other` counts only where it meets a live element of `g`.
        finite = np.isfinite(other)
        d = convolve(g, np.where(finite, other, 0), first, n)
        d = d * cast(np.where(meets(live, ~finite, first, n), np.nan, 1), d.dtype)
    # An element of the operand is live if any of the `m` outputs that it contributes to is live.
    last = live.ndim - 1
    live_so_far = padded(cumsum(live, last), last, 0)
    bounds = [np.clip(np.arange(n) - start + k, 0, live.shape[-1]) for k in (0, m)]
    before, after = [getitem(live_so_far, (..., SLOT), constant(k, live)) for k in bounds]
    return keep(d, after > before)


convolve: Op = define_op(
    "convolve",
    _convolve,
    kind=Kind.GENERAL,
    result=lambda x, y, start, count: ArrayType(_window_shape(x, y, count), promoted_dtype(x, y)),
    vjp=[
        lambda g, y, x_shape, start, live: _convolve_vjp(g, y, x_shape, start, live),
        lambda g, x, y_shape, start, live: _convolve_vjp(g, x, y_shape, start, live),
    ],
    jvp=multilinear_jvp,
    batch=batch_by_broadcasting([1, 1]),
)
meets = define_op(
    "meets",
    _meets,
    kind=Kind.GENERAL,
    result=lambda x, y, start, count: ArrayType(_window_shape(x, y, count), BOOL),
    batch=batch_by_broadcasting([1, 1]),
)
