"""Discrete Fourier transforms along one axis, which already has the length that they need.

Each op takes `(x, n, axis, norm)`, where `n` is the length of the signal.
"""

from collections.abc import Callable

import numpy as np

from autograd.core.op import Kind, Op
from autograd.core.rules import Rule
from autograd.core.types import Array, ArrayType, NDArray, Shaped
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.families import batch_by_shifting, constant, linear
from autograd.ops.results import probed_dtype

# For each `norm`, the one that gives the inverse transform the same scale factor.
OPPOSITE = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}


def _transform(function: Callable[..., NDArray], transpose: Rule, halves: bool = False) -> Op:
    """Declare the op for one of NumPy's transforms. One that `halves` gives half a spectrum."""

    def result(x: Shaped, n: int, axis: int, norm: str | None) -> ArrayType:
        shape = (*x.shape[:axis], n // 2 + 1 if halves else n, *x.shape[axis + 1 :])
        return ArrayType(shape, probed_dtype(function, x, 1, axis, norm))

    return linear(
        function.__name__,
        lambda x, n, axis, norm: function(x, n, axis, norm),
        transpose,
        kind=Kind.GENERAL,
        result=result,
        spread=lambda live, axis: live.any(axis=axis, keepdims=True),
        batch=batch_by_shifting(2),
    )


def _repeats(g: Array, n: int, axis: int) -> Array:
    """How often each frequency of a real signal occurs in its whole spectrum.

    The counts have the precision and device of `g`, and lie along its `axis`.
    """
    counts = np.ones(n // 2 + 1, np.finfo(g.dtype).dtype)
    counts[1 : (n + 1) // 2] = 2
    return constant(counts.reshape((-1,) + (1,) * (g.ndim - 1 - axis)), g)


def _rfft_transposed(g: Array, n: int, axis: int, norm: str | None) -> Array:
    return irfft(conj(g) * (1 / _repeats(g, n, axis)), n, axis, OPPOSITE[norm])


def _irfft_transposed(g: Array, n: int, axis: int, norm: str | None) -> Array:
    return conj(rfft(g, n, axis, OPPOSITE[norm])) * _repeats(g, n, axis)


# The matrix of a complex transform is symmetric, so each of these two is its own transpose.
fft: Op = _transform(np.fft.fft, lambda g, n, axis, norm: fft(g, n, axis, norm))
ifft: Op = _transform(np.fft.ifft, lambda g, n, axis, norm: ifft(g, n, axis, norm))
rfft: Op = _transform(np.fft.rfft, _rfft_transposed, halves=True)
irfft: Op = _transform(backend.gaps.irfft, _irfft_transposed)
