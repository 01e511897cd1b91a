"""Reading, adding to and overwriting part of an array.

A `key` is a tuple of integers, slices, None and an ellipsis, with `SLOT` in place of each integer
array. Those arrays follow as the `indices`, so that they can be batched or traced. Booleans and
masks have been turned into integer arrays before they get here. So `x[1:, rows]` is

    getitem(x, (slice(1, None), SLOT), rows)
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Effect, Kind, Op, depends_on_values
from autograd.core.partial import Partial, Scattered
from autograd.core.rules import Joint
from autograd.core.types import Array, ArrayType, NDArray, OpArgument, Shape, Shaped
from autograd.kernels import backend
from autograd.ops.array.positions import counting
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
from autograd.ops.results import BOOL, broadcast_shape, same_as_first
from autograd.ops.shape import clone, expand, inverse, permuted, reshape

Key: TypeAlias = tuple[Any, ...]
SLOT = "index"
ALL = slice(None)


def fill(key: Key, indices: Sequence[object]) -> Key:
    """The key that NumPy takes, with the index arrays in their slots."""
    if not indices:
        return key
    arrays = iter(indices)
    return tuple([next(arrays) if item is SLOT else item for item in key])


class Layout(NamedTuple):
    """Where NumPy puts the axes of `x[key]`. The index arrays broadcast to one *block* of axes."""

    ndim: int  # The rank of the result.
    start: int  # The result's axis at which the block starts.
    rank: int  # The number of axes in the block.
    together: bool  # Whether the arrays and integers are adjacent. If not, the block comes first.
    axes: list[int]  # For each index array, the axis of `x` that it indexes.


def layout(ndim: int, key: Key, ranks: Sequence[int]) -> Layout:
    """The layout of `x[key]`, for an `x` of rank `ndim` and index arrays of those `ranks`."""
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


def indexed_type(x: Shaped, key: Key, *indices: Shaped) -> ArrayType:
    """The type of `x[key]`."""
    skipped = len(x.shape) - sum(item is not None and item is not ... for item in key)
    lengths = iter(x.shape)
    shape: list[int] = []
    for item in key:
        if item is None:
            shape.append(1)
        elif item is ...:
            shape += [next(lengths) for _ in range(skipped)]
        elif isinstance(item, slice):
            shape.append(len(range(next(lengths))[item]))
        else:
            next(lengths)  # An integer or an index array takes this axis away.
    shape += lengths
    start = layout(len(x.shape), key, [len(index.shape) for index in indices]).start
    return ArrayType((*shape[:start], *broadcast_shape(*indices), *shape[start:]), x.dtype)


def _batched_key(
    x: Array, x_batched: bool, key: Key, indices: Sequence[Array], batched: Sequence[bool]
) -> tuple[Key, list[Array], tuple[int, ...]]:
    """The key and indices for a whole batch, and a permutation of the axes that they give.

    The permutation puts the batch axis first, and the other axes in their order for one example.
    """
    ranks = [index.ndim - flag for index, flag in zip(indices, batched, strict=True)]
    ndim, start, rank, together, _ = layout(x.ndim - x_batched, key, ranks)
    axes = list(range(ndim + 1))
    if not any(batched):
        return (ALL, *key), list(indices), (axes.pop(0 if together else rank), *axes)
    if not rank:  # A batch of scalars is an array, so the integers in the key turn advanced too.
        _, start, _, together, _ = layout(x.ndim - x_batched, key, [1])
    aligned = [with_rank(i, rank) if flag else i for i, flag in zip(indices, batched, strict=True)]
    if not x_batched:
        return key, aligned, (axes.pop(start), *axes)
    rows = constant(counting(x.shape[0]).reshape((-1,) + (1,) * rank), x)
    block, rest = axes[1 : rank + 1], axes[rank + 1 :]
    return (SLOT, *key), [rows, *aligned], (0, *rest[:start], *block, *rest[start:])


def _batch_read(op: Op, batched: Sequence[bool], x: Array, key: Key, *indices: Array) -> Array:
    key, aligned, axes = _batched_key(x, batched[0], key, indices, batched[2:])
    return permuted(op(x, key, *aligned), axes)


def batch_update(op: Op, batched: Sequence[bool], *args: OpArgument) -> Array:
    """The batch rule of an op that takes `(x, value, inplace, key, *indices)`."""
    x, value, inplace, key, *indices = args
    x = with_batch(x, batched[0], batch_size(batched, args))
    key, aligned, axes = _batched_key(x, True, key, indices, batched[4:])
    if shape_of(value):
        value = with_rank(value if batched[1] else value[None], len(axes) - 1)
        value = permuted(value, inverse(axes))
    return op(x, value, inplace and batched[0], key, *aligned)


getitem: Op = linear(
    "getitem",
    lambda x, key, *indices: x[fill(key, indices) if indices else key],
    Scattered,
    kind=Kind.VIEW,
    result=indexed_type,
    batch=_batch_read,
)


def _writable(x: NDArray | np.generic, inplace: bool) -> NDArray:
    """The array that an update writes to: `x` itself if `inplace`, and otherwise a copy."""
    if isinstance(x, np.generic):
        return np.array(x)
    return x if inplace else backend.copy(x)


def _index_add(x: NDArray, value: NDArray, inplace: bool, key: Key, *indices: NDArray) -> NDArray:
    x = _writable(x, inplace)
    if indices:
        backend.add_at(x, fill(key, indices), value)
    else:
        x[key] += value
    return x


def _setitem(x: NDArray, value: NDArray, inplace: bool, key: Key, *indices: NDArray) -> NDArray:
    x = _writable(x, inplace)
    if indices and shape_of(value) and backend.on_device(x):
        value = _last_values(x, value, key, indices)
    x[fill(key, indices)] = value
    return x


def _flat_indices(shape: Shape, axes: Sequence[int], indices: Sequence[Array]) -> Array:
    """The index arrays merged into one, in which equal entries pick the same element."""
    flat: Any = 0  # The first index array makes it an array.
    for index, axis in zip(indices, axes, strict=True):
        flat = flat * shape[axis] + index.astype(np.intp) % max(shape[axis], 1)
    return flat


def _last_values(x: NDArray, value: NDArray, key: Key, indices: Sequence[NDArray]) -> NDArray:
    """`value`, changed so that all writes to one element carry the value of the last of them.

    In NumPy the last write wins, but on a GPU any may.
    """
    ndim, start, rank, _, axes = layout(x.ndim, key, [index.ndim for index in indices])
    flat = _flat_indices(x.shape, axes, indices)
    value = value.reshape(((1,) * ndim + value.shape)[-ndim:] if ndim else ())
    before, block, after = (
        value.shape[:start],
        value.shape[start:][:rank],
        value.shape[start + rank :],
    )
    if flat.size <= 1 or all(n == 1 for n in block):
        return value
    order = np.argsort(flat.ravel())  # CuPy's sort is always stable.
    last = order[np.searchsorted(flat.ravel()[order], flat, "right") - 1]
    each = np.broadcast_to(value, (*before, *flat.shape, *after))
    chosen: Key = (*[ALL] * start, last)
    return each.reshape((*before, flat.size, *after))[chosen]


def _copied_part(g: Partial, key: Key, indices: Sequence[Array]) -> Partial:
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
        lambda g, key, indices, wanted: (g, _copied_part(g, key, indices) if wanted[1] else None),
        "x value",
    ),
    jvp=jointly_linear_jvp,
    batch=batch_update,
    kind=Kind.WRITE,
    result=same_as_first,
    consumes=True,
)


def _last_writes(flat: NDArray) -> NDArray:
    """A mask of the entries of `flat` whose value does not occur again later."""
    order = np.argsort(flat.ravel(), kind="stable")
    ordered = flat.ravel()[order]
    last = backend.full((flat.size,), True, bool, flat)
    last[order[:-1]] = ordered[:-1] != ordered[1:]
    return last.reshape(flat.shape)


last_writes = define_op(
    "last_writes", _last_writes, kind=Kind.GENERAL, result=lambda flat: ArrayType(flat.shape, BOOL)
)


def _surviving_writes(shape: Shape, key: Key, indices: Sequence[Array]) -> Array | None:
    """A mask of the writes in `x[key] = value` that no later one overwrites, or None for all."""
    if all(index.size <= 1 for index in indices):
        return None
    ndim, start, rank, _, axes = layout(len(shape), key, [index.ndim for index in indices])
    last = last_writes(_flat_indices(shape, axes, indices))
    if backend.surely_all(last):
        return None
    return reshape(last, last.shape + (1,) * (ndim - start - rank))


def _setitem_vjp(
    g: Partial, key: Key, indices: Sequence[Array], wanted: Sequence[bool]
) -> tuple[Partial | None, Partial | None]:
    """The gradients of `x` and `value`. An element that was overwritten is discarded."""
    shape = g.value.shape
    live = None if g.live is None else expand(g.live, shape)
    to_x = to_value = None
    if wanted[1]:
        to_value = _copied_part(g, key, indices)
        last = _surviving_writes(shape, key, indices) if indices else None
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
    vjp=Joint(_setitem_vjp, "x value"),
    jvp=jointly_linear_jvp,
    batch=batch_update,
    kind=Kind.WRITE,
    result=same_as_first,
    consumes=True,
)


def _checked_index(index: NDArray, length: int) -> NDArray:
    """A copy of `index`. On the host it raises as a lookup would, and on a GPU indices wrap."""
    if not backend.on_device(index):
        np.broadcast_to(False, length)[index]
    return index.copy()


checked_index = define_op(
    "checked_index",
    _checked_index,
    kind=Kind.INTERNAL,
    effect=Effect.MAY_RAISE,
    result=same_as_first,
    batch=lambda op, batched, index, length: op(index, length),
)
nonzero = define_op(
    "nonzero",
    lambda x: x.nonzero(),
    kind=Kind.GENERAL,
    result=depends_on_values,
)
