"""Functions that shift, delete, insert or trim the elements along an axis."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.tensor import decided, holds_tensor
from autograd.core.types import Array
from autograd.ops import shape as ops
from autograd.ops.array.indexing import ALL
from autograd.ops.families import constant
from autograd.overloads.arguments import AxisLike
from autograd.overloads.array import indexing
from autograd.overloads.array.axes import broadcast_arrays, sliced
from autograd.overloads.array.gathering import gather, known, with_axis
from autograd.overloads.array.shapes import converted, flat, laid_out_like


@implements(np.roll)
def roll(a: ArrayLike, shift: ArrayLike, axis: AxisLike | None = None) -> Array:
    a = as_array(a)
    if axis is None:
        return ops.reshape(roll(flat(a), shift, 0), a.shape)
    axes = normalize_axis_tuple(axis, a.ndim, None, True)
    if holds_tensor(shift):
        shift = as_array(shift)
        # Under `vmap` each example may have its own shift, so the indices are computed with ops.
        if shift.ndim < 2:
            for k, by in zip(*broadcast_arrays(list(axes), converted(shift, np.intp)), strict=True):
                a = gather(a, (constant(np.arange(a.shape[k]), by) - by) % max(a.shape[k], 1), k)
            return a
    pairs = np.broadcast(known(shift), axes)
    if pairs.ndim > 1:
        raise ValueError("'shift' and 'axis' should be scalars or 1D sequences")

    def rolled(x: Array, pair: Sequence[int]) -> Array:
        k = int(pair[1])
        cut = -int(pair[0]) % max(x.shape[k], 1)
        return ops.concatenate(k, sliced(x, k, cut, None), sliced(x, k, 0, cut))

    return functools.reduce(rolled, pairs, a) if pairs.size else ops.clone(a)


@implements(np.delete)
def delete(arr: ArrayLike, obj: ArrayLike | slice, axis: int | None = None) -> Array:
    arr, axis = with_axis(as_array(arr), axis)
    obj = known(obj)
    kept = np.delete(np.arange(arr.shape[axis]), obj)
    # Both branches give the same values. They differ in memory order, as NumPy's results do.
    if isinstance(obj, slice) or np.size(obj) == 1:
        return laid_out_like(gather(arr, kept, axis), arr)
    return indexing.get(arr, (*(ALL,) * axis, kept))


@implements(np.insert)
def insert(
    arr: ArrayLike, obj: ArrayLike | slice, values: ArrayLike, axis: int | None = None
) -> Array:
    arr, axis = with_axis(as_array(arr), axis)
    values = converted(as_array(values), arr.dtype)
    # NumPy's rules for aligning the values are intricate, so `np.insert` itself is run on indices:
    # `old` and `new` number the elements of `both`. Its result says where each output comes from.
    old = np.arange(arr.size).reshape(arr.shape)
    new = np.arange(arr.size, arr.size + values.size).reshape(values.shape)
    both = ops.concatenate(0, flat(arr), flat(values))
    return laid_out_like(gather(both, np.insert(old, known(obj), new, axis), 0), arr)


@implements(np.trim_zeros)
def trim_zeros(filt: ArrayLike, trim: str = "fb", axis: AxisLike | None = None) -> Array:
    filt, sides = as_array(filt), trim.lower()
    if sides not in ("fb", "bf", "f", "b"):
        raise ValueError(f"unexpected character(s) in `trim`: {trim!r}")
    axes = range(filt.ndim) if axis is None else normalize_axis_tuple(axis, filt.ndim)
    key = [ALL] * filt.ndim
    found = decided(filt != 0).nonzero() if filt.ndim else ()  # By axis, the nonzeros' indices.
    for k in axes:
        start, stop = (int(found[k].min()), int(found[k].max()) + 1) if found[k].size else (0, 0)
        # If every element is zero, `stop` is 0 and the result is empty, whichever side is trimmed.
        key[k] = slice(start if "f" in sides else 0, stop if "b" in sides or not stop else None)
    return indexing.get(filt, tuple(key)) if axes else filt
