"""Checks on the plain arrays that enter the library."""

from typing import Any

import numpy as np

from autograd.core.types import NDArray, Shaped
from autograd.kernels import backend


def is_inexact(x: Shaped) -> bool:
    """Whether `x` holds real or complex floats, which alone have derivatives."""
    return x.dtype.kind in "fc"


def clean_array(x: Any) -> NDArray:
    """`x` as a NumPy or CuPy array or scalar of numbers, in this machine's byte order."""
    if type(x) is not np.ndarray and not isinstance(x, np.generic):
        if backend.on_device(x):
            return x
        if isinstance(x, np.ma.MaskedArray):
            raise TypeError("masked arrays are not supported: use np.where with .filled()")
        if isinstance(x, np.matrix):
            raise TypeError("np.matrix is not supported: convert it with np.asarray and use @")
        x = np.asarray(x)
    if x.dtype.kind not in "biufc":
        kind = "an object array" if x.dtype.hasobject else f"an array of {x.dtype}"
        raise TypeError(f"expected numbers, but got {kind}: convert it with .astype(float)")
    return x if x.dtype.isnative else x.astype(x.dtype.newbyteorder("="))
