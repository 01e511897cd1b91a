"""The reductions that leave out NaN, such as `np.nansum`. A NaN gets a gradient of zero."""

import functools

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.op import Op
from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.types import Array
from autograd.ops.elementwise.identities import complain
from autograd.ops.elementwise.selection import where as where_op
from autograd.ops.reduce import reductions as ops
from autograd.overloads.arguments import NO_VALUE, AxisLike, Out
from autograd.overloads.array import sorting
from autograd.overloads.reduce import reductions
from autograd.overloads.reduce.moments import dispersion, where_not_nan
from autograd.overloads.reduce.reductions import Reduction


def _without_nan(a: Array, neutral: float) -> Array:
    return where_op(np.isnan(a), a.dtype.type(neutral), a) if a.dtype.kind in "fc" else a


def _counting_nan_as(neutral: float, function: Reduction) -> Reduction:
    return lambda a, *args, **kwargs: function(_without_nan(as_array(a), neutral), *args, **kwargs)


implements(np.nansum)(_counting_nan_as(0, reductions.sum))
implements(np.nanprod)(_counting_nan_as(1, reductions.prod))
implements(np.nancumsum)(_counting_nan_as(0, reductions.cumsum))
implements(np.nancumprod)(_counting_nan_as(1, reductions.cumprod))
implements(np.nanvar)(functools.partial(dispersion, False, True))
implements(np.nanstd)(functools.partial(dispersion, True, True))


@implements(np.nanmean)
def nanmean(
    a: ArrayLike,
    axis: AxisLike | None = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
) -> Array:
    a = as_array(a)
    if a.dtype.kind not in "fc":
        return reductions.mean(a, axis, dtype, out, keepdims, where=where)
    where = where_not_nan(a, where, dtype, out)
    with np.errstate(invalid="ignore"):  # `mean` gives its own warning for a slice of only NaN.
        return reductions.mean(a, axis, dtype, out, keepdims, where=where)


def _extreme(skipping_nan: Op, for_integers: Reduction) -> Reduction:
    """`np.nanmax` or `np.nanmin`, from its op and the function for dtypes that have no NaN."""
    for_floats = reductions.extreme_by(skipping_nan, lambda _: np.nan)

    def extreme(a: ArrayLike, *args: object, **kwargs: object) -> Array:
        a = as_array(a)
        return (for_floats if a.dtype.kind in "fc" else for_integers)(a, *args, **kwargs)

    return extreme


implements(np.nanmax)(_extreme(ops.largest_number, reductions.amax))
implements(np.nanmin)(_extreme(ops.smallest_number, reductions.amin))


def _position(find: Reduction, worst: float) -> Reduction:
    """`np.nanargmax` or `np.nanargmin`: it is `find`, with each NaN counted as `worst`."""

    def position(
        a: ArrayLike, axis: int | None = None, out: Out = None, *, keepdims: bool = NO_VALUE
    ) -> Array:
        a = as_array(a)
        found = find(_without_nan(a, worst), axis, keepdims=keepdims)
        all_nan = np.all(np.isnan(a), axis)
        found = complain(found, all_nan, ValueError, "All-NaN slice encountered")
        return reductions.into(found, out)

    return position


implements(np.nanargmax)(_position(sorting.argmax, -np.inf))
implements(np.nanargmin)(_position(sorting.argmin, np.inf))
