"""`scipy.signal`, with a `convolve` that can also sum over some axes and leave others alone."""

import math
from collections.abc import Sequence
from typing import Any

import scipy.signal
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from autograd.core.operands import as_array
from autograd.core.types import Array
from autograd.ops.elementwise.arithmetic import conj
from autograd.overloads.scipy.bridge import instead_of, reached_by, rest_of
from autograd.overloads.scipy.filters import finite, peaks, recursive  # noqa: F401
from autograd.overloads.scipy.signal_ops import flipped, padded, slide

__all__ = ["convolve", "correlate"]

__getattr__ = rest_of(scipy.signal)


def _grouped(x: Array, slid: Sequence[int], summed: Sequence[int]) -> tuple[Array, list[int]]:
    """`x` with the axes `(kept, summed, *slid)`, and the shape that was merged into `kept`."""
    named = normalize_axis_tuple((*summed, *slid), x.ndim)
    others = [k for k in range(x.ndim) if k not in named]
    x = x.transpose((*others, *named))
    start = x.ndim - len(slid)
    kept, inner = x.shape[: len(others)], x.shape[len(others) : start]
    return x.reshape((math.prod(kept), math.prod(inner), *x.shape[start:])), list(kept)


def convolve(
    A: ArrayLike,
    B: ArrayLike,
    axes: Sequence[Sequence[int]] | str | None = None,
    dot_axes: Any = ((), ()),
    mode: str = "full",
    method: str = "auto",
) -> Array:
    """The convolution of `A` and `B`, as in SciPy, or along only some of their axes.

    Args:
        A: The first operand.
        B: The second operand.
        axes: The axes to convolve, as `(A's, B's)`. The default is all of them. A string here is
            taken for `mode`, which comes third in SciPy.
        dot_axes: The axes to multiply and sum over, as `(A's, B's)`. After a string as `axes`, a
            string here is taken for `method`.
        mode: "full", "same" or "valid", as in SciPy.
        method: "auto", "direct" or "fft". The result is computed directly in every case.

    Returns:
        An array with the other axes of `A`, then those of `B`, and then the convolved axes.

    Example:
        >>> convolve([1.0, 2.0, 3.0], [1.0, 1.0], mode="valid")
        array([3., 5.])
    """
    a, b = as_array(A), as_array(B)
    if isinstance(axes, str):  # The arguments are in SciPy's order: (A, B, mode, method).
        mode, axes = axes, None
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
    out = slide(padded(x, before, after), flipped(w))
    return (out.swapaxes(0, 1) if swapped else out).reshape((*a_kept, *b_kept, *out.shape[2:]))


@instead_of(scipy.signal.correlate)
def correlate(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> Array:
    """SciPy's `correlate`, with derivatives. Every `method` is computed directly for Tensors."""
    b = as_array(in2)
    return convolve(in1, conj(b[(slice(None, None, -1),) * b.ndim]), mode=mode, method=method)


def _convolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> Array:
    return convolve(in1, in2, mode=mode, method=method)


reached_by(scipy.signal.convolve, _convolve)
