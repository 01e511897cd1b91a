"""Elementwise functions that take more than one op, or that are not ufuncs."""

import operator

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.operands import as_array, as_operand, floating
from autograd.core.overloading import implements
from autograd.core.tensor import Tensor
from autograd.core.types import Array, Operand
from autograd.engine.mutation import views
from autograd.ops.elementwise import arithmetic, rounding, selection, special
from autograd.ops.shape import cast, clone
from autograd.overloads.arguments import Out, one_axis
from autograd.overloads.array.queries import dtype_of
from autograd.overloads.array.shapes import converted
from autograd.overloads.protocols import deliver

implements(np.sign)(lambda x: arithmetic.sign(as_array(x)))
implements(np.divmod)(lambda x, y: (np.floor_divide(x, y), np.remainder(x, y)))
# Integers become float64 here and in `i0`, since CuPy would compute small ones in float16.
implements(np.sinc)(lambda x: special.sinc(floating(x), 0))
implements(np.fix)(lambda x, out=None: np.trunc(as_array(x), out=out))


@implements(np.modf)
def modf(x: Operand) -> tuple[Array, Array]:
    part = rounding.fraction(as_array(x))
    return part, rounding.trunc(cast(x, part.dtype))


@implements(np.frexp)
def frexp(x: Operand) -> tuple[Array, Array]:
    exponent = rounding.exponent(as_array(x))
    return rounding.ldexp(x, -exponent), exponent


@implements(np.float_power)
def float_power(x: Operand, y: Operand) -> Array:
    dtype = np.result_type(as_array(x).dtype, as_array(y).dtype, np.float64)
    return arithmetic.power(cast(x, dtype), y if type(y) in (int, float) else cast(y, dtype))


@implements(np.round, np.around)
def round(a: ArrayLike, decimals: int = 0, out: Out = None) -> Array:
    a, decimals = as_array(a), operator.index(decimals)
    whole = not decimals and a.dtype.kind == "f"
    return deliver(rounding.rint(a) if whole else rounding.round_to(a, decimals), out)


@implements(np.unwrap)
def unwrap(
    p: ArrayLike, discont: ArrayLike | None = None, axis: int = -1, *, period: ArrayLike = 2 * np.pi
) -> Array:
    p, period = as_array(p), as_operand(period)
    if not p.ndim:
        raise ValueError("unwrap needs an array with at least one axis")
    axis = one_axis(axis, p.ndim)
    p = converted(p, dtype_of(p, period))
    first, earlier, later = (
        p[(slice(None),) * axis + (part,)] for part in (slice(1), slice(-1), slice(1, None))
    )
    step, half = later - earlier, period / 2
    # Adding whole periods leaves the gradient of `p` exact. A step of half a period is kept.
    turns = np.where(step > 0, (half - step) // period, -((half + step) // period))
    turns = np.where(abs(step) < (half if discont is None else as_operand(discont)), 0, turns)
    shifts = converted(np.cumsum(turns, axis) * period, p.dtype)
    return np.concatenate([first, later + shifts], axis)


@implements(np.i0)
def i0(x: ArrayLike) -> Array:
    return special.bessel(floating(x), 0)


@implements(np.astype)
def astype(
    x: Tensor, dtype: DTypeLike, /, *, copy: bool = True, device: str | None = None
) -> Array:
    result = x.astype(dtype, copy=copy)
    return result if device is None else result.to(device)


@implements(np.nan_to_num)
def nan_to_num(
    x: ArrayLike,
    copy: bool = True,
    nan: ArrayLike = 0.0,
    posinf: ArrayLike | None = None,
    neginf: ArrayLike | None = None,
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
