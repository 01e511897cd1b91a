"""Adds up the gradients that reach one value, in place where that is safe and pays."""

import math
from typing import Any

import numpy as np

from autograd.core.partial import Partial, Scattered
from autograd.core.tensor import Tensor
from autograd.core.types import Array, ArrayType
from autograd.engine.reverse.variables import LEAF, GradientSums, GradMeta
from autograd.kernels import backend, linalg
from autograd.ops.array.indexing import index_add, setitem
from autograd.ops.families import zeros
from autograd.ops.shape import cast, expand, reduce_mask, reshape, unbroadcast

_HOST = frozenset({np.ndarray, np.float64, np.float32})
_ndarray = np.ndarray
_NARROW = frozenset(map(np.dtype, "efF"))
LARGE = 4096  # elements; from here on, saving an allocation outweighs the bookkeeping


def fit(d: Array, target: ArrayType) -> Array:
    """Undo the broadcasting and promotion that took `target` to `d`."""
    shape = target.shape
    if d.shape != shape:
        op = reshape if 0 < d.size == math.prod(shape) else unbroadcast
        d = op.forward(d, shape) if type(d) is _ndarray else op(d, shape)
    return d if d.dtype is target.dtype else cast(d, target.dtype)


def accumulate(sums: GradientSums, meta: GradMeta, d: Any, shared: Any) -> None:
    """Add `d` to the sum for `meta`. It may be written to, unless it is `shared` or a view.

    A rule is linear in its gradient, so any other array that it returns was made just now.
    """
    old: Any = sums.get(meta)
    kind = type(d)
    spec: ArrayType = meta
    if (old is not None or (kind is Scattered and d.indices)) and meta.dtype in _NARROW:
        spec = _counted(sums, meta, d)
        old = sums.get(meta)
    if kind in _HOST and (type(old) is kind or old is None):
        if d.shape != spec.shape or d.dtype is not spec.dtype:
            d = fit(d, spec)
        if d.size < LARGE:
            sums[meta] = d if old is None else old + d
            return
    masked = meta.node is not LEAF or sums.masks_at_leaves
    if old is not None and type(old) is not Partial:
        old = Partial(old, None)
    if kind is Scattered:
        if spec is not meta:
            d = Scattered(cast(d.value, spec.dtype), d.key, d.indices, d.live)
        if (new := _scatter(old, d, spec, masked)) is not old:
            sums[meta] = new
        return
    if kind is Partial:
        value, live, owned = d.value, d.live, d.owned
    else:
        value, live, owned = d, None, type(d) is np.ndarray and d is not shared and d.base is None
    fitted = fit(value, spec)
    if fitted is not value:
        owned = live is None and type(fitted) is np.ndarray and fitted.base is None
    if live is not None:
        live = reduce_mask(live, meta.shape) if masked else None
    if old is not None:
        live = None if live is None or old.live is None else live | old.live
        if live is not None and backend.surely_all(live):
            live = None
        fitted = _add(old.value, old.owned, fitted, owned)
        owned = type(fitted) is np.ndarray and (
            live is None or (type(live) is np.ndarray and live.shape == meta.shape)
        )
    sums[meta] = Partial(fitted, live, owned) if owned or live is not None else fitted


def _counted(sums: GradientSums, meta: GradMeta, d: Any) -> ArrayType:
    """Count the terms in `d`, and return the shape and dtype that the sum now has."""
    if meta in sums.widened:
        return sums.widened[meta]
    new = max([i.size for i in d.indices], default=1) if type(d) is Scattered else 1
    count = sums.terms[meta] = sums.terms.get(meta, 0) + new
    if count <= linalg.dense.most_terms(meta.dtype):
        return meta
    wide = sums.widened[meta] = ArrayType(meta.shape, linalg.dense.wider(meta.dtype))
    if meta in sums:
        sums[meta] = with_dtype(sums[meta], wide.dtype)
    return wide


def with_dtype(g: Any, dtype: Any) -> Any:
    """A sum, with its mask if it has one, in another precision."""
    if type(g) is not Partial:
        return cast(g, dtype)
    return Partial(cast(g.value, dtype), g.live, g.owned)


def _add(a: Array, a_owned: bool, b: Array, b_owned: bool) -> Array:
    if type(a) is np.ndarray and type(b) is np.ndarray and (a_owned or b_owned):
        return np.add(a, b, out=a if a_owned else b)
    return a + b


def _scatter(old: Partial | None, d: Scattered, meta: ArrayType, masked: bool) -> Partial:
    key, indices = d.key, d.indices
    if not indices and d.live is None and type(d.value) in _HOST:  # nothing to dispatch
        if old is None:
            none = np.zeros(meta.shape, bool) if masked else None
            old = Partial(np.zeros(meta.shape, meta.dtype), none, True)
            old.value[key] = d.value
        elif old.owned and type(old.value) is _ndarray and type(old.live) is not Tensor:
            part = old.value[key]
            part += d.value
            if type(part) is not _ndarray:
                old.value[key] = part
        else:
            return _scatter_by_ops(old, d, meta, masked)
        if old.live is not None:
            old.live[key] = True
        return old
    return _scatter_by_ops(old, d, meta, masked)


def _scatter_by_ops(old: Partial | None, d: Scattered, meta: ArrayType, masked: bool) -> Partial:
    key, indices = d.key, d.indices
    if old is None:
        none = zeros(meta.shape, bool, d.value) if masked else None
        old = Partial(zeros(meta.shape, meta.dtype, d.value), none)
    value, live = index_add(old.value, d.value, old.owned, key, *indices), old.live
    if live is not None and d.live is None:
        live = setitem(expand(live, meta.shape), True, old.owned, key, *indices)
    elif live is not None:
        live = index_add(expand(live, meta.shape), d.live, old.owned, key, *indices)
    return Partial(value, live, owned=True)
