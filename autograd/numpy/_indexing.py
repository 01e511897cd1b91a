"""`t[key]` and `t[key] = value`."""

import operator
from typing import Any

import numpy as np

from autograd.core.operands import as_array, as_operand
from autograd.core.tensor import UNTRACKED, Array, Tensor, as_constant, current, decided
from autograd.engine import views
from autograd.ops.families import constant
from autograd.ops.indexing import SLOT, Key, nonzero
from autograd.ops.selection import where

_WHOLE = (int, type(None))


def parse(x: Array, key: Any) -> tuple[Key, list[Array]]:
    """The key and the index arrays that the indexing ops take."""
    given = key if type(key) is tuple else tuple(key) if isinstance(key, tuple) else (key,)
    items: list[Any] = []
    indices: list[Array] = []
    masks = []
    for item in given:
        if type(item) is slice:
            bounds = item.start, item.stop, item.step
            if not (type(item.start) in _WHOLE and type(item.stop) in _WHOLE and not item.step):
                item = slice(*[None if n is None else operator.index(n) for n in bounds])
            items.append(item)
        elif type(item) in _WHOLE or item is ... or type(item) is bool:
            items.append(item)
        elif isinstance(item, np.integer):
            items.append(int(item))
        else:
            index = _index_array(item, x)
            if index.dtype != bool:
                items.append(SLOT)
                indices.append(index)
            elif not index.ndim:
                items.append(bool(decided(index)))
            else:
                masks.append((len(items), index.shape))
                items += [SLOT] * index.ndim
                indices += nonzero(index)
    for place, shape in masks:
        _check_mask(x, items, place, shape)
    return tuple(items), indices


def _index_array(item: Any, x: Array) -> Array:
    try:
        index = as_array(item)
    except TypeError:
        if hasattr(item, "__index__"):
            return np.asarray(operator.index(item))
        index = np.empty(1)
    if isinstance(item, list | tuple | range) and not index.size:
        index = index.astype(np.intp)
    if index.dtype.kind not in "biu":
        raise IndexError(
            "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or "
            "boolean arrays are valid indices"
        )
    if isinstance(index, Tensor) and current(index)._trace is UNTRACKED:
        index = as_constant(current(index), None)
    return index if isinstance(index, Tensor) else constant(index, x)


def _check_mask(x: Array, items: list[Any], place: int, shape: tuple[int, ...]) -> None:
    def taken(part: list[Any]) -> int:
        return sum(item is not None and item is not ... and type(item) is not bool for item in part)

    axis = x.ndim - taken(items[place:]) if ... in items[:place] else taken(items[:place])
    if x.shape[axis : axis + len(shape)] != shape:
        raise IndexError(
            f"boolean index of shape {shape} did not match indexed array of shape {x.shape} "
            f"from axis {axis}"
        )


def get(x: Array, key: Any) -> Array:
    """`x[key]`, where either may hold Tensors."""
    return views.index(x, *parse(x, key))


def put(x: Array, key: Any, value: Any) -> None:
    """`x[key] = value`, where any of them may hold Tensors."""
    value = as_operand(value)
    if type(value) is complex and x.dtype.kind != "c":
        raise TypeError(f"cannot write a complex number to an array of {x.dtype}")
    if isinstance(key, Tensor) and key.dtype == bool and key.ndim and not np.ndim(value):
        # The number of elements that a batched or compiled mask selects is not fixed.
        _check_mask(x, [SLOT] * key.ndim, 0, key.shape)
        mask = key.reshape(key.shape + (1,) * (x.ndim - key.ndim))
        views.assign(x, where(mask, as_array(value).astype(x.dtype), x))
        return
    items, indices = parse(x, key)
    if indices or not views.is_view_at(value, x, items):
        views.write(x, items, indices, value)
