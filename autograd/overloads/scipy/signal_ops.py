"""The op behind `autograd.scipy.signal`: a correlation over channels and any number of axes.

The signals `x` have the axes `(n, c, ...)`, and the filters `w` have `(m, c, ...)`. Each filter
slides over every position at which it fits inside a signal, and the channels `c` are summed over.
The result has the axes `(n, m, ...)`. Both of its gradients are correlations of the same form.
"""

import math
from collections.abc import Sequence

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import Gradient, is_clean, keep
from autograd.core.types import Array, ArrayType, NDArray, Shape, Shaped
from autograd.kernels import backend
from autograd.ops.array.indexing import ALL, setitem
from autograd.ops.families import filled, multilinear_jvp, zeros
from autograd.ops.shape import cast

_MOST_UNFOLDED = 2**21  # The most elements that the windows of one matrix product may have.


def _slide(x: NDArray, w: NDArray) -> NDArray:
    """Unfold the windows of `x` and multiply them by `w`. A large output is computed in halves."""
    if x.ndim == 3 and x.shape[:2] == w.shape[:2] == (1, 1) and backend.on_host(x):
        return np.convolve(x[0, 0], w[0, 0, ::-1], "valid")[None, None]
    lengths = [n - k + 1 for n, k in zip(x.shape[2:], w.shape[2:], strict=True)]
    positions = math.prod(lengths)
    if x.shape[0] * positions * math.prod(w.shape[1:]) > _MOST_UNFOLDED and positions > 1:
        axis = 2 + lengths.index(max(lengths))
        half, before = max(lengths) // 2, (ALL,) * axis
        parts = x[(*before, slice(half + w.shape[axis] - 1))], x[(*before, slice(half, None))]
        return np.concatenate([_slide(part, w) for part in parts], axis)
    windows = backend.namespace(x).lib.stride_tricks.as_strided(
        x, (x.shape[0], *lengths, *w.shape[1:]), (x.strides[0], *x.strides[2:], *x.strides[1:])
    )
    summed = list(range(1 - w.ndim, 0))
    return np.moveaxis(np.tensordot(windows, w, (summed, summed)), -1, 1)


def flipped(w: Array) -> Array:
    """`w` reversed along its sliding axes, which turns a correlation into a convolution."""
    return w[(ALL, ALL, *[slice(None, None, -1)] * (w.ndim - 2))]


def padded(x: Array, before: Sequence[int], after: Sequence[int]) -> Array:
    """`x` with that many zeros before and after it, along each sliding axis."""
    if not any([*before, *after]):
        return x
    sizes = list(zip(before, x.shape[2:], after, strict=True))
    blank = zeros((*x.shape[:2], *map(sum, sizes)), x.dtype, x)
    return setitem(blank, x, False, (ALL, ALL, *[slice(k, k + n) for k, n, _ in sizes]))


def _transposed(g: Array, w: Array) -> Array:
    """The gradient of the signals, from the output's gradient `g`."""
    margins = [k - 1 for k in w.shape[2:]]
    return slide(padded(g, margins, margins), flipped(w).swapaxes(0, 1))


def _live_in_x(live: Array, w_shape: Shape) -> Array:
    """The mask of the signals' elements that some live output has read."""
    counts = cast(np.any(live, axis=1, keepdims=True), np.float32)
    return _transposed(counts, filled((1, 1, *w_shape[2:]), 1, np.float32, live)) > 0


def _live_in_w(live: Array) -> Array:
    """The mask of the filters that have any live output."""
    return np.any(live, axis=(0, *range(2, live.ndim)), keepdims=True).swapaxes(0, 1)


def _to_x(g: Array, w: Array, live: Array | None) -> Gradient:
    if live is None:
        return _transposed(g, w)
    used = w if is_clean(w) else np.where(_live_in_w(live), w, 0)
    return keep(_transposed(g, used), _live_in_x(live, w.shape))


def _to_w(g: Array, x: Array, w_shape: Shape, live: Array | None) -> Gradient:
    if live is not None and not is_clean(x):
        x = np.where(_live_in_x(live, w_shape), x, 0)
    d = slide(x.swapaxes(0, 1), g.swapaxes(0, 1)).swapaxes(0, 1)
    return d if live is None else keep(d, _live_in_w(live))


def _batch(op: Op, batched: Sequence[bool], x: Array, w: Array) -> Array:
    """Merge the batch axis with the axis of the signals or of the filters. With both, loop."""
    if all(batched):
        return np.stack([op(x[k], w[k]) for k in range(len(x))])
    size, count = (x if batched[0] else w).shape[:2]
    if batched[0]:
        out = op(x.reshape((size * count, *x.shape[2:])), w)
        return out.reshape((size, count, *out.shape[1:]))
    out = op(x, w.reshape((size * count, *w.shape[2:])))
    return out.reshape((len(x), size, count, *out.shape[2:])).swapaxes(0, 1)


def _result(x: Shaped, w: Shaped) -> ArrayType:
    lengths = [n - k + 1 for n, k in zip(x.shape[2:], w.shape[2:], strict=True)]
    return ArrayType((x.shape[0], w.shape[0], *lengths), np.result_type(x.dtype, w.dtype))


slide: Op = define_op(
    "scipy_slide",
    _slide,
    vjp=[_to_x, _to_w],
    jvp=multilinear_jvp,
    batch=_batch,
    kind=Kind.GENERAL,
    result=_result,
)
