"""Discrete Fourier transforms along one axis, which already has the length that they need."""

from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.core.rules import Rule
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.families import batch_by_shifting, constant, linear

OPPOSITE = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}


def _transform(function: Any, transpose: Rule, *lengths: tuple[int, int]) -> Op:
    return linear(
        function.__name__,
        lambda x, n, axis, norm: function(x, n, axis, norm),
        transpose,
        spread=lambda live, axis: live.any(axis=axis, keepdims=True),
        batch=batch_by_shifting(2),
        samples=lambda array: [
            (array(size, 2, real=function is np.fft.rfft), n, 0, norm)
            for (size, n), norm in zip(lengths, [None, "ortho"], strict=False)
        ],
    )


def _repeats(like: Array, n: int, axis: int) -> Array:
    """How often each frequency of a real signal occurs in its whole spectrum."""
    counts = np.ones(n // 2 + 1, np.finfo(like.dtype).dtype)
    counts[1 : (n + 1) // 2] = 2
    return constant(counts.reshape((-1,) + (1,) * (like.ndim - 1 - axis)), like)


def _rfft_transposed(g: Array, n: int, axis: int, norm: Any) -> Array:
    return irfft(conj(g) * (1 / _repeats(g, n, axis)), n, axis, OPPOSITE[norm])


def _irfft_transposed(g: Array, n: int, axis: int, norm: Any) -> Array:
    return conj(rfft(g, n, axis, OPPOSITE[norm])) * _repeats(g, n, axis)


# The matrix of a complex transform is symmetric.
fft: Op = _transform(np.fft.fft, lambda g, n, axis, norm: fft(g, n, axis, norm), (3, 3))
ifft: Op = _transform(np.fft.ifft, lambda g, n, axis, norm: ifft(g, n, axis, norm), (4, 4))
rfft: Op = _transform(np.fft.rfft, _rfft_transposed, (4, 4), (3, 3))
irfft: Op = _transform(backend.gaps.irfft, _irfft_transposed, (3, 4), (3, 5))
