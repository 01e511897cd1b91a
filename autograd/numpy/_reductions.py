"""Sums, means, extremes and truth over axes."""

import math
from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.core.operands import as_array
from autograd.core.tensor import Array
from autograd.numpy._arguments import NO_VALUE, axes_of, flag
from autograd.numpy._dispatch import deliver, implements
from autograd.numpy._shapes import converted
from autograd.ops import reductions as ops
from autograd.ops.selection import maximum, minimum
from autograd.ops.selection import where as where_op
from autograd.ops.shape import cast, expand


def is_given(where: Any) -> bool:
    return where is not NO_VALUE and where is not True


def masked(a: Array, where: Any, neutral: Any) -> Array:
    """`a` with `neutral` in the places that the `where` argument leaves out."""
    if not is_given(where):
        return a
    mask = converted(as_array(where), bool, "safe")
    return where_op(expand(mask, a.shape), a, cast(neutral, a.dtype))


@implements(np.sum)
def sum(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = NO_VALUE,
    initial: Any = NO_VALUE,
    where: Any = NO_VALUE,
) -> Array:
    a = masked(converted(as_array(a), dtype), where, 0)
    result = converted(ops.total(a, axes_of(axis, a.ndim), flag(keepdims)), dtype)
    if initial is not NO_VALUE and initial is not None:
        result = result + cast(initial, result.dtype)
    return deliver(result, out, "unsafe")


@implements(np.mean)
def mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = NO_VALUE,
    *,
    where: Any = NO_VALUE,
) -> Array:
    a = as_array(a)
    final = dtype or (a.dtype if a.dtype.kind in "fc" else np.float64)
    working = np.float32 if dtype is None and a.dtype == np.float16 else final
    total = sum(a, axis, working, keepdims=keepdims, where=where)
    count: Any = math.prod(a.shape[k] for k in axes_of(axis, a.ndim))
    if is_given(where):
        count = sum(expand(as_array(where), a.shape), axis, keepdims=keepdims)
    return deliver(converted(total / count, final), out, "unsafe")


def _extreme(reduce: Op, pairwise: Op) -> Any:
    def extreme(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = NO_VALUE,
        initial: Any = NO_VALUE,
        where: Any = NO_VALUE,
    ) -> Array:
        a = as_array(a)
        axes = axes_of(axis, a.ndim)
        if initial is NO_VALUE or initial is None:
            if is_given(where):
                raise ValueError(f"{reduce.name} has no identity, so where= needs initial= too")
            return deliver(reduce(a, axes, flag(keepdims)), out, "unsafe")
        initial = cast(initial, a.dtype)
        if not a.size:
            return deliver(sum(a, axis, a.dtype, None, keepdims, initial), out, "unsafe")
        found = reduce(masked(a, where, _worst(reduce, a.dtype)), axes, flag(keepdims))
        return deliver(pairwise(found, initial), out, "unsafe")

    return extreme


def _worst(reduce: Op, dtype: np.dtype[Any]) -> Any:
    low = reduce is ops.largest
    if dtype.kind in "fc":
        return -np.inf if low else np.inf
    return not low if dtype.kind == "b" else np.iinfo(dtype).min if low else np.iinfo(dtype).max


def _truth(reduce: Op, neutral: bool) -> Any:
    def truth(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = NO_VALUE,
        *,
        where: Any = NO_VALUE,
    ) -> Array:
        a = masked(as_array(a), where, neutral)
        return deliver(reduce(a, axes_of(axis, a.ndim), flag(keepdims)), out, "unsafe")

    return truth


implements(np.max, np.amax)(_extreme(ops.largest, maximum))
implements(np.min, np.amin)(_extreme(ops.smallest, minimum))
implements(np.any)(_truth(ops.any_of, False))
implements(np.all)(_truth(ops.all_of, True))
