"""The NaNs that stand in a plain array for its tracked elements. See Note [Shadows] in `shadows`.

A placeholder is a signalling NaN. Its payload starts with a fixed pattern, and ends with the serial
number of its shadow. Arithmetic turns it into a quiet NaN with the same payload, so a result that
was computed from one is neither mistaken for a tracked element nor for an ordinary NaN.
"""

import functools
from typing import Any

import numpy as np

from autograd.core.types import DType, NDArray
from autograd.kernels import backend

_PATTERN, _PATTERN_BITS = 0b1011010, 7


@functools.cache
def _layout(dtype: DType) -> tuple[int, int]:
    """For an IEEE type: a placeholder's bits with serial number 0, and the width of that number."""
    info = np.finfo(dtype)
    width = info.nmant - 1 - _PATTERN_BITS
    return ((1 << info.nexp) - 1) << info.nmant | _PATTERN << width, width


def as_bits(x: NDArray) -> NDArray:
    """A view of the real array `x` whose elements are equal only if they are so bit for bit."""
    kind = f"{x.dtype.byteorder}u{x.itemsize}" if x.itemsize <= 8 else f"V{x.itemsize}"
    return x.view(np.dtype(kind))


def placeholder(dtype: DType, serial: int) -> Any:
    """The placeholder of a shadow, as an element of `as_bits`."""
    if dtype.itemsize > 8:  # The layout of a long double differs between processors.
        double = np.array(placeholder(np.dtype(float), serial) | np.uint64(1 << 51)).view(float)
        return as_bits(double.astype(dtype))[()]
    bits, width = _layout(dtype)
    return np.dtype(f"u{dtype.itemsize}").type(bits | serial % (1 << width))


def came_from_one(x: object) -> bool:
    """Whether `x` is a number or a host array with a NaN that was computed from a placeholder."""
    if isinstance(x, float | complex):
        x = np.asarray(x)
    if not backend.on_host(x) or x.dtype.kind not in "fc" or not np.isnan(x).any():
        return False
    with np.errstate(all="ignore"):
        doubles = np.stack([x.real, x.imag]).astype(float)
    width = _layout(doubles.dtype)[1]
    payloads = as_bits(doubles)[np.isnan(doubles)] >> np.uint64(width)
    return bool(np.any(payloads % (1 << _PATTERN_BITS) == _PATTERN))
