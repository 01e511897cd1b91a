"""Sorting and searching along an `axis`, which is not negative."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import Partial
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.array.indexing import SLOT, getitem
from autograd.ops.families import batch_by_shifting, constant, linear
from autograd.ops.reduce.scans import along, padded, recurrence
from autograd.ops.shape import cast, expand


def _finder(name: str, forward: Any, *options: Any) -> Op:
    """An op that gives indices, from `(x, axis, *options)`."""
    return define_op(
        name,
        forward,
        batch=batch_by_shifting(1),
        samples=lambda array: [(array(4), 0, *options), (array(2, 3, 2), 1, *options)],
    )


argmax = _finder("argmax", lambda x, axis: x.argmax(axis))
argmin = _finder("argmin", lambda x, axis: x.argmin(axis))
argsort = _finder("argsort", lambda x, axis, kind: backend.gaps.argsort(x, axis, kind), "stable")
argpartition = _finder(
    "argpartition", lambda x, axis, kth: backend.gaps.argpartition(x, kth, axis), (1,)
)


def _key(indices: Array, axis: int) -> list[Array]:
    grids = np.indices(indices.shape, sparse=True)
    return [indices if k == axis else constant(grid, indices) for k, grid in enumerate(grids)]


def picked(x: Array, indices: Array, axis: int) -> Array:
    """`x` at `indices` along `axis`. Their other axes are the same."""
    return getitem(x, (SLOT,) * x.ndim, *_key(indices, axis))


def _permute(x: Any, order: Any, axis: int, undo: bool) -> Any:
    key = tuple(_key(order, axis))
    if not undo:
        return x[key]
    out = backend.zeros(x.shape, x.dtype, x)
    out[key] = x
    return out


_ORDER = np.array([[2, 0, 1], [1, 2, 0]])

permute: Op = linear(
    "permute",
    _permute,
    lambda g, order, axis, undo: permute(g, order, axis, not undo),
    moves=True,
    batch=batch_by_shifting(2),
    samples=lambda array: [(array(2, 3), _ORDER, 1, False), (array(3, 2), _ORDER.T, 0, True)],
)


def _run_totals(x: Any, tied: Any, axis: int) -> Any:
    ahead = along(recurrence(tied, x, axis, True), axis, 1)
    rest = padded(np.where(tied, ahead, x.dtype.type(0)), axis, 0, at_end=True)
    return recurrence(tied, x, axis, False) + rest


def _level(x: Any, tied: Any, axis: int) -> Any:
    if not tied.size or backend.surely_all(~tied):
        return x
    if x.dtype == bool:
        return _run_totals(x, tied, axis)
    count = _run_totals(backend.full(x.shape, 1, np.intp, x), tied, axis)
    return _run_totals(x / cast(count, x.real.dtype), tied, axis)


# The mean over each run of neighbours that are `tied`; for a mask, whether any of them is set.
level: Op = linear(
    "level",
    _level,
    lambda g, tied, axis: level(g, tied, axis),
    moves=True,
    kind=Kind.VIEW,
    batch=batch_by_shifting(2),
    samples=lambda array: [(array(5), np.array([True, True, False, True]), 0)],
)


def _rearranging(name: str, forward: Any, is_sorted: bool, *options: Any) -> Op:
    """An op that reorders `x`. Equal elements could have gone to any of their places."""

    def moved(ds: Sequence[Array], x: Array, out: Array, axis: int, back: bool) -> list[Array]:
        before = argsort(x, axis, None)
        after = None if is_sorted else argsort(out, axis, None)
        ranked = out if is_sorted else permute(out, after, axis, False)
        tied = along(ranked, axis, 1) == along(ranked, axis, 0, -1)
        first, last = (after, before) if back else (before, after)

        def move(d: Array) -> Array:
            d = level(d if first is None else permute(d, first, axis, False), tied, axis)
            return d if last is None else permute(d, last, axis, True)

        return [None if d is None else move(expand(d, x.shape)) for d in ds]

    def vjp(g: Array, x: Array, out: Array, axis: int, live: Array) -> Array:
        d, live = moved([g, live], x, out, axis, True)
        return d if live is None else Partial(d, live)

    def has_ties(out: Array, x: Array, axis: int, option: Any) -> Array:
        ranked = out if is_sorted else permute(out, argsort(out, axis, None), axis, False)
        return (along(ranked, axis, 1) == along(ranked, axis, 0, -1)).any(axis, keepdims=True)

    return define_op(
        name,
        forward,
        kink=has_ties,
        vjp=[vjp],
        jvp=[lambda t, x, out, axis: moved([t], x, out, axis, False)[0]],
        batch=batch_by_shifting(1),
        samples=lambda array: [(array(4), 0, *options), (array(2, 3, 2), 1, *options)],
    )


sort = _rearranging("sort", lambda x, axis, kind: backend.gaps.sort(x, axis, kind), True, None)
partition = _rearranging(
    "partition", lambda x, axis, kth: backend.gaps.partition(x, kth, axis), False, (1,)
)


def _batch_lookup(op: Op, batched: Sequence[bool], table: Array, x: Array, *rest: Any) -> Array:
    if not batched[0]:
        return op(table, x, *rest)
    size = table.shape[0]
    if not size:
        blank = backend.zeros(table.shape[1:], table.dtype, None)
        return op(constant(blank, table), x if batched[1] else x[None][:0], *rest)
    return np.stack([op(table[k], x[k] if batched[1] else x, *rest) for k in range(size)])


def _lookup(name: str, forward: Any, option: Any) -> Op:
    """An op that looks each element of `x` up in a `table`."""
    table = np.array([-1.0, 0.0, 0.5])
    return define_op(
        name,
        forward,
        batch=_batch_lookup,
        samples=lambda array: [(table, array(2, 3, real=True), option)],
    )


searchsorted = _lookup(
    "searchsorted", lambda table, x, side: np.searchsorted(table, x, side), "left"
)
digitize = _lookup("digitize", lambda table, x, right: np.digitize(x, table, right), True)
isin = _lookup(
    "isin", lambda table, x, options: np.isin(x, table, **dict(options)), (("invert", True),)
)
