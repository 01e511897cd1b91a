"""Functions that join, split, repeat and edit arrays."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.tensor import decided, holds_tensor
from autograd.core.types import Array
from autograd.ops import shape as ops
from autograd.ops.array.indexing import ALL
from autograd.ops.families import constant, zeros
from autograd.overloads.arguments import one_axis, shape_from
from autograd.overloads.array import indexing as _indexing
from autograd.overloads.array.axes import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    broadcast_arrays,
    sliced,
)
from autograd.overloads.array.gathering import along, gather, known
from autograd.overloads.array.shapes import concatenate, converted, flat, laid_out_like


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Array:
    parts = [atleast_1d(x) for x in tup]
    return concatenate(parts, int(bool(parts) and parts[0].ndim > 1), dtype=dtype, casting=casting)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Array:
    return concatenate([atleast_2d(x) for x in tup], 0, dtype=dtype, casting=casting)


@implements(np.dstack)
def dstack(tup: Any) -> Array:
    return concatenate([atleast_3d(x) for x in tup], 2)


@implements(np.column_stack)
def column_stack(tup: Any) -> Array:
    parts = map(as_array, tup)
    return concatenate([x if x.ndim > 1 else ops.reshape(x, (x.size, 1)) for x in parts], 1)


def with_leading_ones(x: Array, ndim: int) -> Array:
    return x if x.ndim >= ndim else ops.reshape(x, (1,) * (ndim - x.ndim) + x.shape)


@implements(np.block)
def block(arrays: Any) -> Array:
    leaves: list[tuple[int, int]] = []

    def convert(item: Any, depth: int) -> Any:
        if isinstance(item, tuple):
            raise TypeError("np.block takes nested lists, and no tuples")
        if not isinstance(item, list):
            item = as_array(item)
            leaves.append((depth, item.ndim))
            return item
        if not item:
            raise ValueError("a list given to np.block cannot be empty")
        return [convert(each, depth + 1) for each in item]

    def join(item: Any, axis: int) -> Array:
        if not axis:
            return with_leading_ones(item, ndim)
        return concatenate([join(each, axis + 1) for each in item], axis)

    nested = convert(arrays, 0)
    if len({depth for depth, _ in leaves}) > 1:
        raise ValueError("List depths are mismatched: nest every block equally deep")
    depth, ndim = leaves[0][0], max(map(max, leaves))
    return join(nested, -depth) if depth else ops.clone(nested)


@implements(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Array:
    return concatenate([arr, values], axis)


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    ary, cuts = as_array(ary), known(indices_or_sections)
    length = ary.shape[axis]
    if not np.ndim(cuts):
        if int(cuts) <= 0:
            raise ValueError("number sections must be larger than 0.")
        each, extra = divmod(length, int(cuts))
        cuts = [k * each + min(k, extra) for k in range(1, int(cuts))]
    before = (ALL,) * one_axis(axis, ary.ndim)
    bounds = itertools.pairwise([0, *cuts, length])
    return [_indexing.get(ary, (*before, slice(*pair))) for pair in bounds]


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    cuts = known(indices_or_sections)
    if not np.ndim(cuts) and np.shape(ary)[axis] % cuts:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, cuts, axis)


def _split_along(name: str, axis: int, least: int) -> Callable[..., list[Array]]:
    def parts(ary: Any, indices_or_sections: Any) -> list[Array]:
        if np.ndim(ary) < least:
            raise ValueError(f"{name} only works on arrays of {least} or more dimensions")
        return split(ary, indices_or_sections, min(axis, np.ndim(ary) - 1))

    return parts


for _name, _axis, _least in (("hsplit", 1, 1), ("vsplit", 0, 2), ("dsplit", 2, 3)):
    implements(getattr(np, _name))(_split_along(_name, _axis, _least))


@implements(np.unstack)
def unstack(x: Any, /, *, axis: int = 0) -> tuple[Array, ...]:
    if not x.ndim:
        raise ValueError("Input array must be at least 1-d.")
    before = (ALL,) * one_axis(axis, x.ndim)
    return tuple(_indexing.get(x, (*before, k)) for k in range(x.shape[axis]))


def _repeated(a: Array, thin: Any, wide: Any, shape: Any) -> Array:
    if math.prod(wide) == a.size:
        return ops.clone(ops.reshape(a, tuple(shape)))
    out = ops.reshape(ops.broadcast_to(ops.reshape(a, tuple(thin)), tuple(wide)), tuple(shape))
    # Reshaping copies a broadcast array, unless the repeated axes have nothing to merge with.
    return ops.clone(out) if 1 in a.shape or a.ndim < len(shape) else out


@implements(np.repeat)
def repeat(a: Any, repeats: Any, axis: Any = None) -> Array:
    a, axis = along(atleast_1d(a), axis)
    repeats, n = known(repeats), a.shape[axis]
    if type(repeats) is not int or repeats < 0:
        return gather(a, np.arange(n).repeat(repeats), axis)
    before, after = a.shape[:axis], a.shape[axis + 1 :]
    shapes = [(*before, *middle, *after) for middle in ((n, 1), (n, repeats), (n * repeats,))]
    return _repeated(a, *shapes)


@implements(np.tile)
def tile(A: Any, reps: Any) -> Array:
    counts = shape_from(reps)
    if min(counts, default=0) < 0:
        raise ValueError("negative dimensions are not allowed")
    a = with_leading_ones(as_array(A), len(counts))
    pairs = list(zip((1,) * (a.ndim - len(counts)) + counts, a.shape, strict=True))
    thin = [m for _, n in pairs for m in (1, n)]
    return _repeated(a, thin, list(itertools.chain(*pairs)), [k * n for k, n in pairs])


@implements(np.resize)
def resize(a: Any, new_shape: Any) -> Array:
    a, shape = flat(as_array(a)), shape_from(new_shape)
    if min(shape, default=0) < 0:
        raise ValueError("all elements of `new_shape` must be non-negative")
    if not a.size:
        return ops.clone(zeros(shape, a.dtype, a))
    size = math.prod(shape)
    return ops.reshape(sliced(tile(a, -(-size // a.size)), 0, 0, size), shape)


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Array:
    a = as_array(a)
    if axis is None:
        return ops.reshape(roll(flat(a), shift, 0), a.shape)
    axes = normalize_axis_tuple(axis, a.ndim, None, True)
    if holds_tensor(shift) and np.ndim(shift := as_array(shift)) < 2:  # it may be batched
        for k, by in zip(*broadcast_arrays(list(axes), converted(shift, np.intp)), strict=True):
            a = gather(a, (constant(np.arange(a.shape[k]), by) - by) % max(a.shape[k], 1), k)
        return a
    pairs = np.broadcast(known(shift), axes)
    if pairs.ndim > 1:
        raise ValueError("'shift' and 'axis' should be scalars or 1D sequences")

    def rolled(x: Array, pair: Any) -> Array:
        k = int(pair[1])
        cut = -int(pair[0]) % max(x.shape[k], 1)
        return ops.concatenate(k, sliced(x, k, cut, None), sliced(x, k, 0, cut))

    return functools.reduce(rolled, pairs, a) if pairs.size else ops.clone(a)


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Array:
    arr, axis = along(as_array(arr), axis)
    obj = known(obj)
    kept = np.delete(np.arange(arr.shape[axis]), obj)
    if isinstance(obj, slice) or np.size(obj) == 1:
        return laid_out_like(gather(arr, kept, axis), arr)
    return _indexing.get(arr, (*(ALL,) * axis, kept))


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Array:
    arr, axis = along(as_array(arr), axis)
    values = converted(as_array(values), arr.dtype)
    # NumPy's rules for lining the values up are intricate, so it works on their positions.
    old = np.arange(arr.size).reshape(arr.shape)
    new = np.arange(arr.size, arr.size + values.size).reshape(values.shape)
    both = ops.concatenate(0, flat(arr), flat(values))
    return laid_out_like(gather(both, np.insert(old, known(obj), new, axis), 0), arr)


@implements(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb", axis: Any = None) -> Array:
    filt, sides = as_array(filt), trim.lower()
    if sides not in ("fb", "bf", "f", "b"):
        raise ValueError(f"unexpected character(s) in `trim`: {trim!r}")
    axes = range(filt.ndim) if axis is None else normalize_axis_tuple(axis, filt.ndim)
    key = [ALL] * filt.ndim
    found = decided(filt != 0).nonzero() if filt.ndim else ()
    for k in axes:
        start, stop = (int(found[k].min()), int(found[k].max()) + 1) if found[k].size else (0, 0)
        key[k] = slice(start if "f" in sides else 0, stop if "b" in sides or not stop else None)
    return _indexing.get(filt, tuple(key)) if axes else filt
