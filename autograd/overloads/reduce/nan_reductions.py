"""Reductions that discard the elements that are NaN."""

import functools
from typing import Any

import numpy as np

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.types import Array
from autograd.ops.elementwise.identities import complain
from autograd.ops.elementwise.selection import where as where_op
from autograd.ops.reduce import reductions as ops
from autograd.overloads.arguments import NO_VALUE
from autograd.overloads.array import sorting as _sorting
from autograd.overloads.reduce import reductions as plain
from autograd.overloads.reduce.moments import dispersion, numbers_in


def _without_nan(a: Array, neutral: float) -> Array:
    return where_op(np.isnan(a), a.dtype.type(neutral), a) if a.dtype.kind in "fc" else a


def _counting_nan_as(neutral: float, function: Any) -> Any:
    return lambda a, *args, **kwargs: function(_without_nan(as_array(a), neutral), *args, **kwargs)


implements(np.nansum)(_counting_nan_as(0, plain.sum))
implements(np.nanprod)(_counting_nan_as(1, plain.prod))
implements(np.nancumsum)(_counting_nan_as(0, plain.cumsum))
implements(np.nancumprod)(_counting_nan_as(1, plain.cumprod))
implements(np.nanvar)(functools.partial(dispersion, False, True))
implements(np.nanstd)(functools.partial(dispersion, True, True))


@implements(np.nanmean)
def nanmean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = NO_VALUE,
    *,
    where: Any = NO_VALUE,
) -> Array:
    a = as_array(a)
    if a.dtype.kind not in "fc":
        return plain.mean(a, axis, dtype, out, keepdims, where=where)
    where = numbers_in(a, where, dtype, out)
    with np.errstate(invalid="ignore"):  # an empty line has a warning of its own
        return plain.mean(a, axis, dtype, out, keepdims, where=where)


def _extreme(for_floats: Any, for_integers: Any) -> Any:
    def extreme(a: Any, *args: Any, **kwargs: Any) -> Array:
        a = as_array(a)
        return (for_floats if a.dtype.kind in "fc" else for_integers)(a, *args, **kwargs)

    return extreme


implements(np.nanmax)(_extreme(plain.extreme_by(ops.largest_number, lambda _: np.nan), plain.amax))
implements(np.nanmin)(_extreme(plain.extreme_by(ops.smallest_number, lambda _: np.nan), plain.amin))


def _position(find: Any, worst: float) -> Any:
    def position(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = NO_VALUE) -> Array:
        a = as_array(a)
        found = find(_without_nan(a, worst), axis, keepdims=keepdims)
        hopeless = np.all(np.isnan(a), axis)
        return plain.into(complain(found, hopeless, ValueError, "All-NaN slice encountered"), out)

    return position


implements(np.nanargmax)(_position(_sorting.argmax, -np.inf))
implements(np.nanargmin)(_position(_sorting.argmin, np.inf))
