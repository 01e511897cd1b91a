"""Distinct values and sets. A value's gradient is split evenly among the elements that have it."""

from typing import Any

import numpy as np

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.array.indexing import ALL, SLOT, getitem, index_add, nonzero
from autograd.ops.elementwise.identities import rounded_as
from autograd.ops.families import zeros
from autograd.ops.shape import cast, reshape
from autograd.overloads.arguments import one_axis
from autograd.overloads.array.sorting import isin, sort
from autograd.overloads.protocols import run_plain
from autograd.overloads.reduce.reductions import flat


def _with_gradient(values: Array, x: Array, inverse: Array, counts: Array, axis: Any) -> Array:
    """`values`, the distinct elements or slices of `x`, as the means of their occurrences."""
    if x.dtype.kind not in "fc":
        return values
    x, axis = (flat(x), 0) if axis is None else (x, one_axis(axis, x.ndim))
    inverse = flat(inverse)
    sizes = cast(getitem(counts, (SLOT,), inverse), x.real.dtype)
    with np.errstate(invalid="ignore"):  # only the slope of the means is used
        parts = x / reshape(sizes, (len(sizes), *(1,) * (x.ndim - 1 - axis)))
        blank = zeros(values.shape, x.dtype, x)
        return rounded_as(index_add(blank, parts, False, (*(ALL,) * axis, SLOT), inverse), values)


@implements(np.unique)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    **options: Any,
) -> Any:
    ar = as_array(ar)
    values, *rest = run_plain(backend.gaps.unique, (ar, axis), options, constant=True)
    values = _with_gradient(values, ar, rest[1], rest[2], axis)
    asked = [
        y for y, on in zip(rest, (return_index, return_inverse, return_counts), strict=True) if on
    ]
    return (values, *asked) if asked else values


def _named(function: Any) -> Any:
    def named(x: Any, /) -> Any:
        x = as_array(x)
        found = run_plain(np.unique_all, (x,), {}, constant=True)
        values = _with_gradient(found.values, x, found.inverse_indices, found.counts, None)
        return kind(values, *[getattr(found, name) for name in kind._fields[1:]])

    kind = type(function(np.empty(0)))
    return named


for _function in (np.unique_all, np.unique_counts, np.unique_inverse):
    implements(_function)(_named(_function))


@implements(np.unique_values)
def unique_values(x: Any, /) -> Array:
    return unique(x, equal_nan=False)


def _members(x: Any, assume_unique: bool) -> Array:
    return flat(x) if assume_unique else unique(x)


def _chosen(x: Array, mask: Array) -> Array:
    return getitem(x, (SLOT,), *nonzero(mask))


@implements(np.union1d)
def union1d(ar1: Any, ar2: Any) -> Array:
    return unique(np.concatenate([flat(ar1), flat(ar2)]))


@implements(np.intersect1d)
def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    either = union1d(ar1, ar2)
    both = _chosen(either, isin(either, ar1) & isin(either, ar2))
    if not return_indices:
        return both
    arrays = as_array(ar1), as_array(ar2)
    # With `assume_unique`, CuPy would take the arrays to be sorted too.
    return both, *run_plain(np.intersect1d, (*arrays, False, True), {}, constant=True)[1:]


@implements(np.setdiff1d)
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Array:
    members = _members(ar1, assume_unique)
    return _chosen(members, isin(members, ar2, invert=True))


@implements(np.setxor1d)
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Array:
    sides = [setdiff1d(ar1, ar2, assume_unique), setdiff1d(ar2, ar1, assume_unique)]
    return sort(np.concatenate(sides))
