"""`scipy.signal`, with a `convolve` that can also sum over some axes and leave others alone."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.signal
from numpy.lib.array_utils import normalize_axis_tuple

from autograd.core.dispatch import define_op
from autograd.core.op import Op
from autograd.core.operands import as_array
from autograd.core.partial import is_clean, keep
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.array.indexing import ALL, setitem
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.families import filled, multilinear_jvp, zeros
from autograd.ops.shape import cast
from autograd.overloads.scipy.bridge import instead_of, rest_of

__all__ = ["convolve", "correlate"]

__getattr__ = rest_of(scipy.signal)

_WINDOWS = 2**21  # elements that one matrix product may unfold its operand to


def _slide(x: Any, w: Any) -> Any:
    """Each `w[m, c, ...]` slid within each `x[n, c, ...]`, summed over c: `out[n, m, ...]`."""
    if x.ndim == 3 and x.shape[:2] == w.shape[:2] == (1, 1) and backend.on_host(x):
        return np.convolve(x[0, 0], w[0, 0, ::-1], "valid")[None, None]
    places = [n - k + 1 for n, k in zip(x.shape[2:], w.shape[2:], strict=True)]
    if x.shape[0] * math.prod(places) * math.prod(w.shape[1:]) > _WINDOWS and math.prod(places) > 1:
        axis = 2 + places.index(max(places))
        half, before = max(places) // 2, (ALL,) * axis
        parts = x[(*before, slice(half + w.shape[axis] - 1))], x[(*before, slice(half, None))]
        return np.concatenate([_slide(part, w) for part in parts], axis)
    windows = backend.namespace(x).lib.stride_tricks.as_strided(
        x, (x.shape[0], *places, *w.shape[1:]), (x.strides[0], *x.strides[2:], *x.strides[1:])
    )
    summed = list(range(1 - w.ndim, 0))
    return np.moveaxis(np.tensordot(windows, w, (summed, summed)), -1, 1)


def _flipped(w: Array) -> Array:
    return w[(ALL, ALL, *[slice(None, None, -1)] * (w.ndim - 2))]


def _padded(x: Array, before: Sequence[int], after: Sequence[int]) -> Array:
    if not any([*before, *after]):
        return x
    sizes = list(zip(before, x.shape[2:], after, strict=True))
    blank = zeros((*x.shape[:2], *map(sum, sizes)), x.dtype, x)
    return setitem(blank, x, False, (ALL, ALL, *[slice(k, k + n) for k, n, _ in sizes]))


def _back(g: Array, w: Array) -> Array:
    margins = [k - 1 for k in w.shape[2:]]
    return slide(_padded(g, margins, margins), _flipped(w).swapaxes(0, 1))


def _read_of_x(live: Array, w_shape: Sequence[int]) -> Array:
    counts = cast(live.any(axis=1, keepdims=True), np.float32)
    return _back(counts, filled((1, 1, *w_shape[2:]), 1, np.float32, live)) > 0


def _read_of_w(live: Array) -> Array:
    return live.any(axis=(0, *range(2, live.ndim)), keepdims=True).swapaxes(0, 1)


def _to_x(g: Array, w: Array, live: Array) -> Array:
    if live is None:
        return _back(g, w)
    used = w if is_clean(w) else np.where(_read_of_w(live), w, 0)
    return keep(_back(g, used), _read_of_x(live, w.shape))


def _to_w(g: Array, x: Array, w_shape: Sequence[int], live: Array) -> Array:
    if live is not None and not is_clean(x):
        x = np.where(_read_of_x(live, w_shape), x, 0)
    d = slide(x.swapaxes(0, 1), g.swapaxes(0, 1)).swapaxes(0, 1)
    return d if live is None else keep(d, _read_of_w(live))


def _batch(op: Op, batched: Sequence[bool], x: Array, w: Array) -> Array:
    if all(batched):
        return np.stack([op(x[k], w[k]) for k in range(len(x))])
    size, count = (x if batched[0] else w).shape[:2]
    if batched[0]:
        out = op(x.reshape((size * count, *x.shape[2:])), w)
        return out.reshape((size, count, *out.shape[1:]))
    out = op(x, w.reshape((size * count, *w.shape[2:])))
    return out.reshape((len(x), size, count, *out.shape[2:])).swapaxes(0, 1)


slide: Op = define_op(
    "scipy_slide",
    _slide,
    vjp=[_to_x, _to_w],
    jvp=multilinear_jvp,
    batch=_batch,
    samples=lambda array: [
        (array(1, 1, 5), array(1, 1, 3)),
        (array(2, 2, 3, 4), array(3, 2, 2, 2)),
        (array(2, 3), array(2, 3)),
    ],
)


def _grouped(x: Array, slid: Any, summed: Any) -> tuple[Array, list[int]]:
    """`x` as (kept axes, summed axes, *slid axes), and the lengths of the kept ones."""
    named = normalize_axis_tuple((*summed, *slid), x.ndim)
    others = [k for k in range(x.ndim) if k not in named]
    x = x.transpose((*others, *named))
    start = x.ndim - len(slid)
    kept, inner = x.shape[: len(others)], x.shape[len(others) : start]
    return x.reshape((math.prod(kept), math.prod(inner), *x.shape[start:])), list(kept)


def convolve(
    A: Any,
    B: Any,
    axes: Any = None,
    dot_axes: Any = ((), ()),
    mode: str = "full",
    method: str = "auto",
) -> Array:
    """The convolution of `A` and `B`, as in SciPy, whose `mode` may also come third.

    `axes` pairs the axes to convolve (by default all) and `dot_axes` those to sum over, each as
    `(A's, B's)`. The result has A's other axes, then B's, then the convolved ones. Every `method`
    is computed directly.
    """
    a, b = as_array(A), as_array(B)
    if isinstance(axes, str):
        axes, mode = None, axes
        dot_axes, method = (((), ()), dot_axes) if isinstance(dot_axes, str) else (dot_axes, method)
    if mode not in ("full", "same", "valid") or method not in ("auto", "direct", "fft"):
        raise ValueError("mode is 'full', 'same' or 'valid', and method 'auto', 'direct' or 'fft'")
    axes = (range(a.ndim), range(b.ndim)) if axes is None else axes
    (x, a_kept), (w, b_kept) = _grouped(a, axes[0], dot_axes[0]), _grouped(b, axes[1], dot_axes[1])
    if x.ndim != w.ndim or [a.shape[k] for k in dot_axes[0]] != [b.shape[k] for k in dot_axes[1]]:
        raise ValueError(f"cannot pair the axes of shapes {a.shape} and {b.shape} to convolve them")
    if 0 in x.shape[2:] + w.shape[2:]:
        raise ValueError("cannot convolve along an empty axis")
    pairs = list(zip(x.shape[2:], w.shape[2:], strict=True))
    fits = all(n >= k for n, k in pairs)
    swapped = mode != "same" and not fits and all(n <= k for n, k in pairs)
    if mode == "valid" and not fits and not swapped:
        raise ValueError("in 'valid' mode one operand must be at least as large along every axis")
    x, w = (w, x) if swapped else (x, w)
    margins = [0 if mode == "valid" else k - 1 for k in w.shape[2:]]
    after = [k // 2 if mode == "same" else k for k in margins]
    before = [k - k // 2 if mode == "same" else k for k in margins]
    out = slide(_padded(x, before, after), _flipped(w))
    return (out.swapaxes(0, 1) if swapped else out).reshape((*a_kept, *b_kept, *out.shape[2:]))


@instead_of(scipy.signal.correlate)
def correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Array:
    b = as_array(in2)
    return convolve(in1, conj(b[(slice(None, None, -1),) * b.ndim]), mode=mode, method=method)
