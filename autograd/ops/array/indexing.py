"""Reading, adding to and overwriting part of an array.

A `key` is a tuple of integers, slices, None and an ellipsis, with SLOT in place of each integer
array. Those arrays follow as the `indices`, so that they can be batched or traced. Booleans and
masks have been turned into integer arrays before they get here.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op, depends_on_values
from autograd.core.partial import Partial, Scattered
from autograd.core.rules import Joint
from autograd.core.types import Array, Shape
from autograd.kernels import backend
from autograd.ops.families import (
    batch_size,
    constant,
    filled,
    jointly_linear_jvp,
    linear,
    shape_of,
    with_batch,
    with_rank,
)
from autograd.ops.shape import clone, expand, inverse, reshape, transpose

Key = tuple[Any, ...]
SLOT = "index"
ALL = slice(None)


def fill(key: Key, indices: Sequence[Any]) -> Key:
    if not indices:
        return key
    arrays = iter(indices)
    return tuple([next(arrays) if item is SLOT else item for item in key])


class Layout(NamedTuple):
    """Where NumPy puts the axes of `x[key]`. Those of the index arrays form one block."""

    ndim: int
    start: int  # of the block
    rank: int  # of the block
    together: bool  # if the advanced items are apart in the key, the block moves to the front
    axes: list[int]  # of `x`, for each index array


def layout(ndim: int, key: Key, ranks: Sequence[int]) -> Layout:
    skipped = ndim - sum(item is not None and item is not ... for item in key)
    advanced = [k for k, item in enumerate(key) if item is SLOT or isinstance(item, int)]
    rank = max(ranks, default=0)
    together = not rank or advanced[-1] - advanced[0] + 1 == len(advanced)
    before = key[: advanced[0]] if together and advanced else ()
    start = sum(skipped if item is ... else 1 for item in before)
    axes, axis = [], 0
    for item in key:
        if item is SLOT:
            axes.append(axis)
        axis += skipped if item is ... else item is not None
    count = ndim + key.count(None) - len(advanced) + rank
    return Layout(count, start, rank, together, axes)


def _for_a_batch(
    x: Array, x_batched: bool, key: Key, indices: Sequence[Array], batched: Sequence[bool]
) -> tuple[Key, list[Array], tuple[int, ...]]:
    """The key and indices for a whole batch, and the order that puts the result's axes right."""
    ranks = [index.ndim - flag for index, flag in zip(indices, batched, strict=True)]
    ndim, start, rank, together, _ = layout(x.ndim - x_batched, key, ranks)
    axes = list(range(ndim + 1))
    if not any(batched):
        return (ALL, *key), list(indices), (axes.pop(0 if together else rank), *axes)
    if not rank:  # a batch of scalars is an array, which makes the integers beside it advanced too
        _, start, _, together, _ = layout(x.ndim - x_batched, key, [1])
    aligned = [with_rank(i, rank) if flag else i for i, flag in zip(indices, batched, strict=True)]
    if not x_batched:
        return key, aligned, (axes.pop(start), *axes)
    rows = constant(np.arange(x.shape[0]).reshape((-1,) + (1,) * rank), x)
    block, rest = axes[1 : rank + 1], axes[rank + 1 :]
    return (SLOT, *key), [rows, *aligned], (0, *rest[:start], *block, *rest[start:])


def _permuted(x: Array, axes: tuple[int, ...]) -> Array:
    return x if axes == tuple(range(len(axes))) else transpose(x, axes)


def _batch_read(op: Op, batched: Sequence[bool], x: Array, key: Key, *indices: Array) -> Array:
    key, aligned, axes = _for_a_batch(x, batched[0], key, indices, batched[2:])
    return _permuted(op(x, key, *aligned), axes)


def _batch_update(op: Op, batched: Sequence[bool], *args: Any) -> Array:
    x, value, inplace, key, *indices = args
    x = with_batch(x, batched[0], batch_size(batched, args))
    key, aligned, axes = _for_a_batch(x, True, key, indices, batched[4:])
    if shape_of(value):
        value = with_rank(value if batched[1] else value[None], len(axes) - 1)
        value = _permuted(value, inverse(axes))
    return op(x, value, inplace and batched[0], key, *aligned)


_ROWS, _COLUMNS = np.array([[2], [0], [-1]]), np.array([1, 0])
_KEYS: list[tuple[Any, ...]] = [
    ((1, slice(None, None, -2)),),
    ((..., None, 0),),
    ((2, 1, -1),),
    ((slice(0, 0),),),
    ((SLOT,), _ROWS),
    ((ALL, SLOT, 1), _COLUMNS),
    ((SLOT, ALL, SLOT), _ROWS, _COLUMNS),
    ((None, 0, ..., SLOT), _COLUMNS),
    ((ALL, SLOT), np.array(1)),
    ((ALL, 0, None, SLOT), np.array(1)),
]


def _update_samples(array: Any) -> Iterable[tuple[Any, ...]]:
    for key, *indices in _KEYS:
        shape = np.empty((3, 2, 2))[fill(key, indices)].shape
        yield array(3, 2, 2), array(*shape), False, key, *indices
    yield array(3, 2), array(2), False, (SLOT,), _ROWS
    yield array(3), 0.5, False, (slice(1, None),)


getitem: Op = linear(
    "getitem",
    lambda x, key, *indices: x[fill(key, indices) if indices else key],
    Scattered,
    kind=Kind.VIEW,
    batch=_batch_read,
    samples=lambda array: [(array(3, 2, 2), *rest) for rest in _KEYS],
)


def _writable(x: Any, inplace: bool) -> Any:
    if isinstance(x, np.generic):
        return np.array(x)
    return x if inplace else backend.copy(x)


def _index_add(x: Any, value: Any, inplace: bool, key: Key, *indices: Any) -> Any:
    x = _writable(x, inplace)
    if indices:
        backend.add_at(x, fill(key, indices), value)
    else:
        x[key] += value
    return x


def _setitem(x: Any, value: Any, inplace: bool, key: Key, *indices: Any) -> Any:
    x = _writable(x, inplace)
    if indices and shape_of(value) and backend.on_device(x):
        value = _of_the_last_writes(x, value, key, indices)
    x[fill(key, indices)] = value
    return x


def _positions(shape: Shape, axes: Sequence[int], indices: Sequence[Array]) -> Array:
    """One number for each place that the indices choose, which is the same where they repeat."""
    flat: Array = 0
    for index, axis in zip(indices, axes, strict=True):
        flat = flat * shape[axis] + index.astype(np.intp) % max(shape[axis], 1)
    return flat


def _of_the_last_writes(x: Any, value: Any, key: Key, indices: Sequence[Any]) -> Any:
    """On a GPU any of the writes to one place may win, so all are given the value of the last."""
    ndim, start, rank, _, axes = layout(x.ndim, key, [index.ndim for index in indices])
    flat = _positions(x.shape, axes, indices)
    value = value.reshape(((1,) * ndim + value.shape)[-ndim:] if ndim else ())
    before, block, after = (
        value.shape[:start],
        value.shape[start:][:rank],
        value.shape[start + rank :],
    )
    if flat.size <= 1 or all(n == 1 for n in block):
        return value
    order = np.argsort(flat.ravel())  # CuPy's is stable
    last = order[np.searchsorted(flat.ravel()[order], flat, "right") - 1]
    each = np.broadcast_to(value, (*before, *flat.shape, *after))
    return each.reshape((*before, flat.size, *after))[(*[ALL] * start, last)]


def _part(g: Partial, key: Key, indices: Sequence[Array]) -> Partial:
    """A copy of `g[key]`, since the backward pass may go on to write to `g`."""
    if g.live is None:
        return Partial(clone(getitem(g.value, key, *indices)), None)
    live = clone(getitem(expand(g.live, g.value.shape), key, *indices))
    return Partial(
        clone(getitem(g.value, key, *indices)), None if backend.surely_all(live) else live
    )


index_add = define_op(
    "index_add",
    _index_add,
    vjp=Joint(
        lambda g, key, indices, wanted: (g, _part(g, key, indices) if wanted[1] else None),
        "x value",
    ),
    jvp=jointly_linear_jvp,
    batch=_batch_update,
    samples=_update_samples,
    kind=Kind.WRITE,
    consumes=True,
)


def _last_writes(flat: Any) -> Any:
    order = np.argsort(flat.ravel(), kind="stable")
    ordered = flat.ravel()[order]
    last = backend.full((flat.size,), True, bool, flat)
    last[order[:-1]] = ordered[:-1] != ordered[1:]
    return last.reshape(flat.shape)


last_writes = define_op(
    "last_writes", _last_writes, samples=lambda array: [(np.array([[1, 0, 1]]),)]
)


def _winners(shape: Shape, key: Key, indices: Sequence[Array]) -> Array:
    """Which elements of `x[key] = value` no later one overwrites; None if that is surely all."""
    if all(index.size <= 1 for index in indices):
        return None
    ndim, start, rank, _, axes = layout(len(shape), key, [index.ndim for index in indices])
    last = last_writes(_positions(shape, axes, indices))
    if backend.surely_all(last):
        return None
    return reshape(last, last.shape + (1,) * (ndim - start - rank))


def _overwritten(
    g: Partial, key: Key, indices: Sequence[Array], wanted: Sequence[bool]
) -> tuple[Array, Array]:
    shape = g.value.shape
    live = None if g.live is None else expand(g.live, shape)
    to_x = to_value = None
    if wanted[1]:
        to_value = _part(g, key, indices)
        last = _winners(shape, key, indices) if indices else None
        if last is not None:
            mask = last if to_value.live is None else last & to_value.live
            to_value = Partial(np.where(last, to_value.value, 0), mask)
    if wanted[0]:
        before = filled(shape, True, bool, g.value) if live is None else live
        live = setitem(before, False, g.owned and live is not None, key, *indices)
        to_x = Partial(setitem(g.value, 0, g.owned, key, *indices), live, owned=True)
    return to_x, to_value


setitem: Op = define_op(
    "setitem",
    _setitem,
    vjp=Joint(_overwritten, "x value"),
    jvp=jointly_linear_jvp,
    batch=_batch_update,
    samples=_update_samples,
    kind=Kind.WRITE,
    consumes=True,
)

nonzero = define_op(
    "nonzero",
    lambda x: x.nonzero(),
    result=depends_on_values,
    samples=lambda array: [(np.array([[True, False], [True, True]]),)],
)
