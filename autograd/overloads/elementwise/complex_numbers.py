"""The parts of complex numbers, and the functions whose values decide between real and complex."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.tensor import Tensor, current
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.ops.elementwise import arithmetic
from autograd.ops.families import zeros
from autograd.overloads.array.shapes import converted


@implements(np.real)
def real(val: ArrayLike) -> Array:
    val = as_array(val)
    return views.view(arithmetic.real, val) if val.dtype.kind == "c" else val


@implements(np.imag)
def imag(val: ArrayLike) -> Array:
    val = as_array(val)
    if val.dtype.kind == "c":
        return views.view(arithmetic.imag, val)
    return zeros(val.shape, val.dtype, val)[()]


@implements(np.angle)
def angle(z: ArrayLike, deg: bool = False) -> Array:
    z = as_array(z)
    radians = np.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return radians * (180 / np.pi) if deg else radians


def _anywhere(mask: Array) -> bool:
    """Whether `mask` is true anywhere in the whole batch, whose examples must share one dtype."""
    while isinstance(mask, Tensor) and current(mask).traced_by.batched:
        mask = current(mask).primal
    return bool(np.any(mask))


@implements(np.real_if_close)
def real_if_close(a: ArrayLike, tol: float = 100) -> Array:
    a = as_array(a)
    if a.dtype.kind != "c":
        return a
    limit = tol * np.finfo(a.dtype).eps if tol > 1 else tol
    return a if _anywhere(np.logical_not(abs(a.imag) < limit)) else real(a)


def _complex_if_needed(x: ArrayLike, unit_domain: bool = False) -> Array:
    """`x`, made complex if an element is outside the real domain of an `np.emath` function.

    That domain is from -1 to 1 if `unit_domain`, and otherwise the non-negative numbers.
    """
    x = as_array(x)
    if not _anywhere((x.imag == 0) & (abs(x) > 1 if unit_domain else x.real < 0)):
        return x
    return converted(x, np.complex64 if x.dtype.char in "bBhHfF" else np.complex128)


def _emath_function(ufunc: np.ufunc) -> Callable[[ArrayLike], Array]:
    unit_domain = ufunc.__name__.startswith("arc")
    return lambda x: ufunc(_complex_if_needed(x, unit_domain))


for _ufunc in (np.sqrt, np.log, np.log2, np.log10, np.arcsin, np.arccos, np.arctanh):
    implements(getattr(np.emath, _ufunc.__name__))(_emath_function(_ufunc))


@implements(np.emath.logn)
def emath_logn(n: ArrayLike, x: ArrayLike) -> Array:
    return np.log(_complex_if_needed(x)) / np.log(_complex_if_needed(n))


@implements(np.emath.power)
def emath_power(x: ArrayLike, p: ArrayLike) -> Array:
    p = as_array(p)
    base = _complex_if_needed(x)
    return np.power(base, p * 1.0 if p.dtype.kind == "i" and _anywhere(p < 0) else p)
