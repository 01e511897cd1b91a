"""Elementwise functions that are not one ufunc with one op."""

import operator
from typing import Any

import numpy as np

from autograd.core.operands import as_array, as_operand
from autograd.core.tensor import Array
from autograd.engine import views
from autograd.numpy._arguments import NO_VALUE
from autograd.numpy._dispatch import deliver, implements
from autograd.numpy._shapes import converted
from autograd.ops import arithmetic, rounding, selection
from autograd.ops.families import zeros
from autograd.ops.indexing import nonzero
from autograd.ops.shape import cast, clone

implements(np.sign)(lambda x: arithmetic.sign(as_array(x)))
implements(np.divmod)(lambda x, y: (np.floor_divide(x, y), np.remainder(x, y)))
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


@implements(np.where)
def where(condition: Any, /, *choices: Any) -> Any:
    chosen = converted(as_array(condition), bool)
    if len(choices) not in (0, 2):
        raise ValueError("either both or neither of x and y should be given")
    return selection.where(chosen, *map(as_operand, choices)) if choices else nonzero(chosen)


@implements(np.clip)
def clip(
    a: Any,
    a_min: Any = NO_VALUE,
    a_max: Any = NO_VALUE,
    out: Any = None,
    *,
    min: Any = NO_VALUE,
    max: Any = NO_VALUE,
    **keywords: Any,
) -> Array:
    if (a_min is NO_VALUE) != (a_max is NO_VALUE):
        raise TypeError("clip() needs both a_min and a_max: pass None for no bound")
    if a_min is not NO_VALUE and (min is not NO_VALUE or max is not NO_VALUE):
        raise ValueError("pass either a_min and a_max, or min and max")
    low, high = (min, max) if a_min is NO_VALUE else (a_min, a_max)
    mask = keywords.pop("where", True)
    result = given = as_array(a)
    for bound, ufunc in ((low, np.maximum), (high, np.minimum)):
        if bound is not None and bound is not NO_VALUE:
            result = ufunc(result, as_operand(bound), **keywords)
    result = clone(result) if result is given else result
    return deliver(result, out, keywords.get("casting", "same_kind"), mask)
