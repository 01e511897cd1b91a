"""Tells whose memory a plain array lies in, and where."""

from typing import Any

import numpy as np

from .devices import is_array
from .types import NDArray


def owner_of(x: NDArray) -> NDArray:
    """The array that `x` is a view of, or else `x`. All views of one array have the same owner."""
    base: Any = x.base
    while base is not None:
        if is_array(base):
            x = base
        # `as_strided` and Cython put objects of their own between a view and its array.
        base = base.obj if type(base) is memoryview else getattr(base, "base", None)
    return x


def address_of(x: Any) -> int:
    """The address of the first element of the array `x`."""
    return int(x.ctypes.data if isinstance(x, np.ndarray) else x.data.ptr)


def bounds_of(x: NDArray) -> tuple[int, int]:
    """The lowest address in `x`, and the one past its highest. `x` must not be empty."""
    if x.flags.forc:
        return (low := address_of(x)), low + x.nbytes
    extents = [(n - 1) * step for n, step in zip(x.shape, x.strides, strict=True)]
    low = address_of(x) + sum(extent for extent in extents if extent < 0)
    return low, low + sum(map(abs, extents)) + x.itemsize
