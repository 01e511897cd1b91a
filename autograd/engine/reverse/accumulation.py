"""Adds up the gradients that reach one value, in place where that is safe and saves time.

A sum is an array, or a `Partial` if it has a mask or is *owned*. Nothing outside the backward pass
refers to an owned sum, so later terms are added into it. For `x[0] * 2 + x[2] * 3`, with four
elements in `x`:

    the term that arrives       the sum's value     its mask of live elements
    Scattered(3, key=2)         [0, 0, 3, 0]        [F, F, T, F]    (both are allocated)
    Scattered(2, key=0)         [2, 0, 3, 0]        [T, F, T, F]    (both are written in place)

So a loop over the elements of an array costs the array's size once, and not once per element.
"""

import math
from typing import TypeAlias

import numpy as np

from autograd.core.partial import Gradient, Partial, Scattered
from autograd.core.sizes import TABLES
from autograd.core.tensor import Tensor
from autograd.core.types import Array, ArrayType, DType
from autograd.engine.reverse.variables import LEAF, GradientSums, GradMeta
from autograd.kernels import backend, linalg
from autograd.ops.array.indexing import index_add, setitem
from autograd.ops.families import zeros
from autograd.ops.shape import cast, expand, reduce_mask, reshape, unbroadcast

Contribution: TypeAlias = Gradient | Scattered  # One term of a sum, as a rule returns it.

LARGE = 4096  # From this many elements on, saving an allocation outweighs tracking ownership.
_HOST = frozenset({np.ndarray, np.float64, np.float32})
_LOW_PRECISION = frozenset(map(np.dtype, ["float16", "float32", "complex64"]))
_ndarray = np.ndarray


def accumulate(sums: GradientSums, meta: GradMeta, d: Contribution, shared: object) -> None:
    """Add `d` to the sum for `meta`.

    The sum may take over the memory of `d`, unless `d` is a view or is the object `shared`. A rule
    is linear in its gradient, so any other array that it returns is a new one.
    """
    old = sums.get(meta)
    sum_type: ArrayType = meta
    if (old is not None or (type(d) is Scattered and d.indices)) and meta.dtype in _LOW_PRECISION:
        sum_type = _widen_if_long(sums, meta, d)
        old = sums.get(meta)

    if type(d) is Scattered:
        if sum_type is not meta:
            d = Scattered(cast(d.value, sum_type.dtype), d.key, d.indices, d.live)
        if old is not None and type(old) is not Partial:
            old = Partial(old, None)
        new = _scatter(old, d, sum_type, meta.node is not LEAF or sums.masks_at_leaves)
        if new is not old:
            sums[meta] = new
        return

    if type(d) is Partial:
        value, live, owned = d.value, d.live, d.owned
    else:
        if type(d) in _HOST and (old is None or type(old) is type(d)):
            if d.shape != sum_type.shape or d.dtype is not sum_type.dtype:
                d = fit(d, sum_type)
            if d.size < LARGE:  # This is the common case: small plain arrays, with no mask.
                sums[meta] = d if old is None else old + d
                return
        value, live, owned = d, None, type(d) is _ndarray and d is not shared and d.base is None

    total = fit(value, sum_type)
    if total is not value:
        owned = live is None and type(total) is _ndarray and total.base is None
    if live is not None:
        keeps_mask = meta.node is not LEAF or sums.masks_at_leaves
        live = reduce_mask(live, meta.shape) if keeps_mask else None
    if old is not None:
        if type(old) is not Partial:
            old = Partial(old, None)
        live = None if live is None or old.live is None else live | old.live
        if live is not None and backend.surely_all(live):
            live = None
        total = _add(old.value, old.owned, total, owned)
        owned = type(total) is _ndarray and (
            live is None or (type(live) is _ndarray and live.shape == meta.shape)
        )
    sums[meta] = Partial(total, live, owned) if owned or live is not None else total


def fit(d: Array, target: ArrayType) -> Array:
    """`d` in the shape and dtype of `target`. This undoes an op's broadcasting and promotion."""
    shape = target.shape
    if d.shape != shape:
        op = reshape if 0 < d.size == math.prod(shape) else unbroadcast
        d = op.forward(d, shape) if type(d) is _ndarray and not TABLES else op(d, shape)
    return d if d.dtype is target.dtype else cast(d, target.dtype)


def _add(a: Array, a_owned: bool, b: Array, b_owned: bool) -> Array:
    if type(a) is _ndarray and type(b) is _ndarray and (a_owned or b_owned):
        return np.add(a, b, out=a if a_owned else b)
    return a + b


def _widen_if_long(sums: GradientSums, meta: GradMeta, d: Contribution) -> ArrayType:
    """Count the terms in `d`, and widen the sum if it has too many. Returns the sum's type."""
    if meta in sums.widened:
        return sums.widened[meta]
    # An index array may name the same element every time.
    new = max([i.size for i in d.indices], default=1) if type(d) is Scattered else 1
    count = sums.terms[meta] = sums.terms.get(meta, 0) + new
    if count <= linalg.dense.most_terms(meta.dtype):
        return meta
    wide = sums.widened[meta] = ArrayType(meta.shape, linalg.dense.wider(meta.dtype))
    if meta in sums:
        sums[meta] = with_dtype(sums[meta], wide.dtype)
    return wide


def with_dtype(g: Gradient, dtype: DType) -> Gradient:
    """The sum `g` in another precision, with the same mask."""
    if type(g) is not Partial:
        return cast(g, dtype)
    return Partial(cast(g.value, dtype), g.live, g.owned)


def _scatter(old: Partial | None, d: Scattered, sum_type: ArrayType, keeps_mask: bool) -> Partial:
    """`old + d`. This is `_scatter_by_ops` without dispatch, for a slice of a host array."""
    if d.indices or d.live is not None or type(d.value) not in _HOST or TABLES:
        return _scatter_by_ops(old, d, sum_type, keeps_mask)
    key = d.key
    if old is None:
        none_live = np.zeros(sum_type.shape, bool) if keeps_mask else None
        old = Partial(np.zeros(sum_type.shape, sum_type.dtype), none_live, True)
        old.value[key] = d.value
    elif old.owned and type(old.value) is _ndarray and type(old.live) is not Tensor:
        part = old.value[key]
        part += d.value
        if type(part) is not _ndarray:  # A single element is a scalar, and not a view.
            old.value[key] = part
    else:
        return _scatter_by_ops(old, d, sum_type, keeps_mask)
    if old.live is not None:
        old.live[key] = True
    return old


def _scatter_by_ops(
    old: Partial | None, d: Scattered, sum_type: ArrayType, keeps_mask: bool
) -> Partial:
    """`old + d`, for any index, on any device and under any outer trace."""
    key, indices, shape = d.key, d.indices, sum_type.shape
    if old is None:
        none_live = zeros(shape, bool, d.value) if keeps_mask else None
        old = Partial(zeros(shape, sum_type.dtype, d.value), none_live)
    value, live = index_add(old.value, d.value, old.owned, key, *indices), old.live
    if live is not None and d.live is None:
        live = setitem(expand(live, shape), True, old.owned, key, *indices)
    elif live is not None:
        live = index_add(expand(live, shape), d.live, old.owned, key, *indices)
    return Partial(value, live, owned=True)
