"""`np.unique` and the set operations.

The gradient of a distinct value is split evenly among the elements that have that value.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.operands import as_array
from autograd.core.overloading import Implementation, implements
from autograd.core.types import Array, Outputs
from autograd.kernels import backend
from autograd.ops.array.indexing import ALL, SLOT, getitem, index_add, nonzero
from autograd.ops.elementwise.identities import rounded_as
from autograd.ops.families import zeros
from autograd.ops.shape import cast, reshape
from autograd.overloads.arguments import one_axis
from autograd.overloads.array.sorting import isin, sort
from autograd.overloads.protocols import run_plain
from autograd.overloads.reduce.reductions import flat


def _with_gradient(
    values: Array, x: Array, inverse: Array, counts: Array, axis: int | None
) -> Array:
    """The distinct `values` of `x`, each with the derivative of the mean of its occurrences."""
    if x.dtype.kind not in "fc":
        return values
    x, axis = (flat(x), 0) if axis is None else (x, one_axis(axis, x.ndim))
    inverse = flat(inverse)
    sizes = cast(getitem(counts, (SLOT,), inverse), x.real.dtype)
    with np.errstate(invalid="ignore"):  # Only the derivative of the means is used.
        parts = x / reshape(sizes, (len(sizes), *(1,) * (x.ndim - 1 - axis)))
        totals = zeros(values.shape, x.dtype, x)
        return rounded_as(index_add(totals, parts, False, (*(ALL,) * axis, SLOT), inverse), values)


@implements(np.unique)
def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    **options: bool,
) -> Any:
    ar = as_array(ar)
    values, *rest = run_plain(backend.gaps.unique, (ar, axis), options, constant=True)
    values = _with_gradient(values, ar, rest[1], rest[2], axis)
    asked = [
        y for y, on in zip(rest, (return_index, return_inverse, return_counts), strict=True) if on
    ]
    return (values, *asked) if asked else values


def _with_named_results(function: Implementation) -> Callable[[ArrayLike], tuple[Array, ...]]:
    """The overload of a variant of `np.unique` that returns a named tuple."""

    def named(x: ArrayLike, /) -> tuple[Array, ...]:
        x = as_array(x)
        found = run_plain(np.unique_all, (x,), {}, constant=True)
        values = _with_gradient(found.values, x, found.inverse_indices, found.counts, None)
        return result_class(values, *[getattr(found, name) for name in result_class._fields[1:]])

    result_class = type(function(np.empty(0)))
    return named


for _function in (np.unique_all, np.unique_counts, np.unique_inverse):
    implements(_function)(_with_named_results(_function))


@implements(np.unique_values)
def unique_values(x: ArrayLike, /) -> Array:
    return unique(x, equal_nan=False)


def _members(x: ArrayLike, assume_unique: bool) -> Array:
    return flat(x) if assume_unique else unique(x)


def _select(x: Array, mask: Array) -> Array:
    return getitem(x, (SLOT,), *nonzero.outputs(mask))


@implements(np.union1d)
def union1d(ar1: ArrayLike, ar2: ArrayLike) -> Array:
    return unique(np.concatenate([flat(ar1), flat(ar2)]))


@implements(np.intersect1d)
def intersect1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, return_indices: bool = False
) -> Outputs:
    either = union1d(ar1, ar2)
    both = _select(either, isin(either, ar1) & isin(either, ar2))
    if not return_indices:
        return both
    arrays = as_array(ar1), as_array(ar2)
    # `assume_unique` is not passed on, because CuPy would then assume sorted arrays too.
    return both, *run_plain(np.intersect1d, (*arrays, False, True), {}, constant=True)[1:]


@implements(np.setdiff1d)
def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    members = _members(ar1, assume_unique)
    return _select(members, isin(members, ar2, invert=True))


@implements(np.setxor1d)
def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    sides = [setdiff1d(ar1, ar2, assume_unique), setdiff1d(ar2, ar1, assume_unique)]
    return sort(np.concatenate(sides))
