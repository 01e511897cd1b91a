"""Reads and writes by subscript: `t[key]` and `t[key] = value`."""

import operator
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from autograd.core import sizes
from autograd.core.devices import device_or_none
from autograd.core.operands import as_array, as_operand
from autograd.core.tensor import UNTRACKED, Tensor, as_constant, current, decided
from autograd.core.types import Array, Shape
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.ops.array.indexing import ALL, SLOT, Key, getitem, layout, nonzero
from autograd.ops.families import constant

_INT_OR_NONE = frozenset({int, type(None)})


def parse(x: Array, key: object) -> tuple[Array, Key, list[Array]]:
    """The array, the key and the index arrays that the indexing ops take for `x[key]`.

    Each index array leaves a `SLOT` in the key. A mask becomes one index array per axis.
    """
    given = key if type(key) is tuple else tuple(key) if isinstance(key, tuple) else (key,)
    items: list[object] = []
    indices: list[Array] = []
    masks = []
    for item in given:
        if type(item) is slice:
            if not _is_plain(item):
                bounds = item.start, item.stop, item.step
                item = slice(*[None if n is None else sizes.index(n) for n in bounds])
            items.append(item)
        elif type(item) in _INT_OR_NONE or item is ... or type(item) is bool:
            items.append(item)
        elif isinstance(item, np.integer):
            items.append(int(item))
        else:
            index = _index_array(item)
            if isinstance(index, np.integer):
                items.append(int(index))
            elif index.dtype != bool:
                items.append(SLOT)
                indices.append(index)
            elif not index.ndim:
                items.append(bool(decided(index)))
            else:
                masks.append((len(items), index.shape))
                items += [SLOT] * index.ndim
                indices += nonzero.outputs(index)
    for position, shape in masks:
        _check_mask(x, items, position, shape)
    if bool in map(type, items):
        x, items, indices = _without_booleans(x, items, indices)
    if indices and backend.gpu_in_use() and device_or_none(x) != "cpu":
        indices = _checked_on_gpu(x, tuple(items), indices)
    return x, tuple(items), indices


def _without_booleans(
    x: Array, items: list[object], indices: list[Array]
) -> tuple[Array, list[object], list[Array]]:
    """Replace each single boolean in a key by an index array.

    A boolean is a mask for a new axis of length one, so `x[True]` is `x[None][[0]]`. That leaves
    the ops with only two kinds of key: basic ones, which give views, and those with integer arrays.
    """
    kept = [item for item in items if item is not None]
    widening = tuple(None if type(item) is bool else ... if item is ... else ALL for item in kept)
    given = iter(indices)
    arrays = [
        np.zeros(int(item), np.intp) if type(item) is bool else next(given)
        for item in items
        if type(item) is bool or item is SLOT
    ]
    items = [SLOT if type(item) is bool else item for item in items]
    return views.view(getitem, x, widening), items, arrays


def _checked_on_gpu(x: Array, key: Key, indices: list[Array]) -> list[Array]:
    """Move `indices` to the GPU of `x`.

    An index that is out of range wraps around there, so those on the host are checked first.
    """
    for index, axis in zip(indices, layout(x.ndim, key, [1]).axes, strict=True):
        if backend.on_host(index) and index.size and axis < x.ndim:
            np.broadcast_to(False, x.shape[axis])[np.array([index.min(), index.max()])]
    return [index if isinstance(index, Tensor) else constant(index, x) for index in indices]


def _is_plain(part: slice) -> bool:
    """Whether its start, stop and step are Python integers or None."""
    plain = _INT_OR_NONE
    return type(part.start) in plain and type(part.stop) in plain and type(part.step) in plain


def _index_array(item: Any) -> Array | np.intp:
    """An item of a key as an array of integers or booleans, or as an integer."""
    try:
        index = as_array(item)
    except TypeError:
        if hasattr(item, "__index__"):
            return np.intp(operator.index(item))
        index = np.empty(1)  # Its dtype leads to the IndexError below.
    if isinstance(item, list | tuple | range) and not index.size:
        index = index.astype(np.intp)
    if index.dtype.kind not in "biu":
        raise IndexError(
            "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or "
            "boolean arrays are valid indices"
        )
    if isinstance(index, Tensor) and current(index).traced_by is UNTRACKED:
        index = as_constant(current(index), None)
    return index


def _check_mask(x: Array, items: list[object], position: int, shape: Shape) -> None:
    """Check that a mask of `shape`, at `position` among a key's `items`, fits its axes of `x`."""

    def axes_consumed(part: list[object]) -> int:
        return sum(item is not None and item is not ... and type(item) is not bool for item in part)

    before, rest = items[:position], items[position:]
    axis = x.ndim - axes_consumed(rest) if ... in before else axes_consumed(before)
    if x.shape[axis : axis + len(shape)] != shape:
        raise IndexError(
            f"boolean index of shape {shape} did not match indexed array of shape {x.shape} "
            f"from axis {axis}"
        )


def _is_mask(key: object) -> TypeGuard[Array]:
    return hasattr(key, "dtype") and key.dtype == bool


def get(x: Array, key: Any) -> Array:
    """`x[key]`, where either may hold Tensors."""
    kind = type(key)
    if kind is slice and _is_plain(key):
        return views.view(getitem, x, (key,))
    if type(x) is Tensor and (kind is int or kind is tuple):
        # Loops mostly use keys of integers and plain slices, which need no parsing.
        items, integers = (key,) if kind is int else key, 0
        for item in items:
            if type(item) is int:
                integers += 1
            elif not (item is None or item is ... or (type(item) is slice and _is_plain(item))):
                break
        else:
            if integers < len(items) or integers < x.primal.ndim - x.traced_by.batched:
                return views.view(getitem, x, items)
            return (
                x.traced_by.unary(getitem, x, items)
                if x.aliasing is None
                else views.copied(x, items, ())
            )
    return views.index(*parse(x, key))


def put(x: Array, key: object, value: ArrayLike) -> None:
    """`x[key] = value`, where any of them may hold Tensors."""
    if type(key) is int and (
        type(value) is float or (type(value) is Tensor and not value.aliasing)
    ):
        views.write(x, (key,), (), value)
        return
    value = as_operand(value)
    if type(value) is complex and x.dtype.kind != "c":
        raise TypeError(f"cannot write a complex number to an array of {x.dtype}")
    if type(key) is tuple and len(key) == 1:
        key = key[0] if isinstance(key[0], Tensor) else key
    if isinstance(key, Tensor) and _is_mask(key) and key.ndim and not np.ndim(value):
        # A batched or compiled mask selects a varying number of elements, so it is not turned
        # into indices.
        _check_mask(x, [SLOT] * key.ndim, 0, key.shape)
        mask = key.reshape(key.shape + (1,) * (x.ndim - key.ndim))
        views.assign_where(x, mask, value)
        return
    if np.ndim(value) > 1 and _is_mask(key) and key.ndim == x.ndim:
        raise TypeError("a write through a boolean mask takes a value of at most one dimension")
    views.require_writable(x)
    x, items, indices = parse(x, key)
    # `x[key] += y` ends by assigning the view `x[key]` to itself, which needs no write.
    if indices or not (isinstance(x, Tensor) and views.is_view_at(value, x, items)):
        views.write(x, items, indices, value)
