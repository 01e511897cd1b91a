"""Elementwise functions that are not one ufunc with one op."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import implements
from autograd.core.tensor import Tensor, current
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.ops.elementwise import arithmetic, rounding, selection, special
from autograd.ops.families import zeros
from autograd.ops.shape import cast, clone
from autograd.overloads.arguments import one_axis
from autograd.overloads.array.queries import dtype_of
from autograd.overloads.array.shapes import converted
from autograd.overloads.protocols import deliver


def _inexact(x: Any) -> Array:
    """Integers as `float64`, where CuPy would compute on the small ones in `float16`."""
    x = as_array(x)
    return x if x.dtype.kind in "fc" else cast(x, np.float64)


implements(np.sign)(lambda x: arithmetic.sign(as_array(x)))
implements(np.divmod)(lambda x, y: (np.floor_divide(x, y), np.remainder(x, y)))
implements(np.sinc)(lambda x: special.sinc(_inexact(x), 0))
implements(np.fix)(lambda x, out=None: np.trunc(as_array(x), out=out))


@implements(np.modf)
def modf(x: Array) -> tuple[Array, Array]:
    part = rounding.fraction(as_array(x))
    return part, rounding.trunc(cast(x, part.dtype))


@implements(np.frexp)
def frexp(x: Array) -> tuple[Array, Array]:
    exponent = rounding.exponent(as_array(x))
    return rounding.ldexp(x, -exponent), exponent


@implements(np.float_power)
def float_power(x: Array, y: Array) -> Array:
    dtype = np.result_type(as_array(x).dtype, as_array(y).dtype, np.float64)
    return arithmetic.power(cast(x, dtype), y if type(y) in (int, float) else cast(y, dtype))


@implements(np.round, np.around)
def round(a: Any, decimals: Any = 0, out: Any = None) -> Array:
    a, decimals = as_array(a), operator.index(decimals)
    whole = not decimals and a.dtype.kind == "f"
    return deliver(rounding.rint(a) if whole else rounding.round_to(a, decimals), out)


@implements(np.real)
def real(val: Any) -> Array:
    val = as_array(val)
    return views.view(arithmetic.real, val) if val.dtype.kind == "c" else val


@implements(np.imag)
def imag(val: Any) -> Array:
    val = as_array(val)
    if val.dtype.kind == "c":
        return views.view(arithmetic.imag, val)
    return zeros(val.shape, val.dtype, val)[()]


@implements(np.angle)
def angle(z: Any, deg: bool = False) -> Array:
    z = as_array(z)
    radians = np.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return radians * (180 / np.pi) if deg else radians


@implements(np.unwrap)
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Array:
    p, period = as_array(p), as_operand(period)
    if not p.ndim:
        raise ValueError("unwrap needs an array with at least one axis")
    axis = one_axis(axis, p.ndim)
    p = converted(p, dtype_of(p, period))
    first, earlier, later = (
        p[(slice(None),) * axis + (part,)] for part in (slice(1), slice(-1), slice(1, None))
    )
    step, half = later - earlier, period / 2
    # Counting whole periods leaves p its gradient exactly. A step of just half of one stays.
    turns = np.where(step > 0, (half - step) // period, -((half + step) // period))
    turns = np.where(abs(step) < (half if discont is None else as_operand(discont)), 0, turns)
    shifts = converted(np.cumsum(turns, axis) * period, p.dtype)
    return np.concatenate([first, later + shifts], axis)


@implements(np.i0)
def i0(x: Any) -> Array:
    return special.bessel(_inexact(x), 0)


@implements(np.astype)
def astype(x: Array, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Array:
    result = x.astype(dtype, copy=copy)
    return result if device is None else result.to(device)


@implements(np.nan_to_num)
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Array:
    def finite(part: Array) -> Array:
        top = np.finfo(part.dtype).max
        fills = nan, top if posinf is None else posinf, -top if neginf is None else neginf
        tests = np.isnan(part), part == np.inf, part == -np.inf
        for test, fill in zip(tests, fills, strict=True):
            part = selection.where(test, converted(as_array(fill), part.dtype, "same_kind"), part)
        return part

    x = as_array(x)
    if x.dtype.kind == "c":
        result = arithmetic.from_parts(finite(x.real), finite(x.imag))
    else:
        result = finite(x) if x.dtype.kind == "f" else clone(x)
    if not copy and not (isinstance(x, Tensor) and views.is_scalar(x)):
        result = deliver(result, x)
    return result if result.ndim else result[()]


def _anywhere(mask: Array) -> bool:
    """For choosing a dtype, which all the examples of a batch must share."""
    while isinstance(mask, Tensor) and current(mask).traced_by.batched:
        mask = current(mask).primal
    return bool(np.any(mask))


@implements(np.real_if_close)
def real_if_close(a: Any, tol: float = 100) -> Array:
    a = as_array(a)
    if a.dtype.kind != "c":
        return a
    limit = tol * np.finfo(a.dtype).eps if tol > 1 else tol
    return a if _anywhere(np.logical_not(abs(a.imag) < limit)) else real(a)


def _widened(x: Any, unit: bool = False) -> Array:
    """`x` as `numpy.emath` takes it: complex if any of it is negative, or for `unit` beyond 1."""
    x = as_array(x)
    if not _anywhere((x.imag == 0) & (abs(x) > 1 if unit else x.real < 0)):
        return x
    return converted(x, np.complex64 if x.dtype.char in "bBhHfF" else np.complex128)


def _continued(ufunc: np.ufunc, unit: bool) -> Callable[[Any], Array]:
    return lambda x: ufunc(_widened(x, unit))


for _ufunc in (np.sqrt, np.log, np.log2, np.log10, np.arcsin, np.arccos, np.arctanh):
    _name = _ufunc.__name__
    implements(getattr(np.emath, _name))(_continued(_ufunc, unit=_name.startswith("arc")))
implements(np.emath.logn)(lambda n, x: np.log(_widened(x)) / np.log(_widened(n)))


@implements(np.emath.power)
def emath_power(x: Any, p: Any) -> Array:
    p = as_array(p)
    return np.power(_widened(x), p * 1.0 if p.dtype.kind == "i" and _anywhere(p < 0) else p)
