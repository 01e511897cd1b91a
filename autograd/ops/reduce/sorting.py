"""Sorting and searching along an `axis`, which is not negative."""

from collections.abc import Callable, Sequence

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op, ResultRule
from autograd.core.partial import Gradient, Partial
from autograd.core.types import Array, ArrayType, DType, NDArray, Shaped
from autograd.kernels import backend
from autograd.ops.array.indexing import SLOT, getitem
from autograd.ops.families import batch_by_shifting, constant, linear
from autograd.ops.reduce.scans import along, padded, recurrence
from autograd.ops.results import BOOL, INDEX, same_as_first, type_of
from autograd.ops.shape import cast, expand


def _index_finder(name: str, forward: Callable[..., NDArray], result: ResultRule) -> Op:
    """Declare an op that gives indices along an axis. Its arguments start with `(x, axis)`."""
    return define_op(name, forward, kind=Kind.GENERAL, result=result, batch=batch_by_shifting(1))


def _index_per_slice(x: Shaped, axis: int) -> ArrayType:
    return ArrayType((*x.shape[:axis], *x.shape[axis + 1 :]), INDEX)


def _index_per_element(x: Shaped, axis: int, option: object) -> ArrayType:
    return ArrayType(x.shape, INDEX)


argmax = _index_finder("argmax", lambda x, axis: x.argmax(axis), _index_per_slice)
argmin = _index_finder("argmin", lambda x, axis: x.argmin(axis), _index_per_slice)
argsort = _index_finder(
    "argsort", lambda x, axis, kind: backend.gaps.argsort(x, axis, kind), _index_per_element
)
argpartition = _index_finder(
    "argpartition", lambda x, axis, kth: backend.gaps.argpartition(x, kth, axis), _index_per_element
)


def _key(indices: Array, axis: int) -> list[Array]:
    """An index array for each axis: `indices` for `axis`, and all positions for the others."""
    grids: Sequence[NDArray] = np.indices(indices.shape, sparse=True)
    return [indices if k == axis else constant(grid, indices) for k, grid in enumerate(grids)]


def picked(x: Array, indices: Array, axis: int) -> Array:
    """`np.take_along_axis`, for `x` and `indices` whose other axes have the same lengths."""
    return getitem(x, (SLOT,) * x.ndim, *_key(indices, axis))


def _permute(x: NDArray, order: NDArray, axis: int, undo: bool) -> NDArray:
    """Reorder `x` along `axis` by the permutations in `order`, or by their inverses if `undo`."""
    key = tuple(_key(order, axis))
    if not undo:
        return x[key]
    out = backend.zeros(x.shape, x.dtype, x)
    out[key] = x
    return out


permute: Op = linear(
    "permute",
    _permute,
    lambda g, order, axis, undo: permute(g, order, axis, not undo),
    moves=True,
    kind=Kind.GENERAL,
    result=lambda x, order, axis, undo: ArrayType(x.shape if undo else order.shape, x.dtype),
    batch=batch_by_shifting(2),
)


def _run_totals(x: NDArray, tied: NDArray, axis: int) -> NDArray:
    """For each element, the sum over the run of tied neighbours that it belongs to."""
    ahead = along(recurrence(tied, x, axis, True), axis, 1)
    rest = padded(np.where(tied, ahead, x.dtype.type(0)), axis, 0, at_end=True)
    return recurrence(tied, x, axis, False) + rest


def _level(x: NDArray, tied: NDArray, axis: int) -> NDArray:
    """Replace each run of neighbours by its mean. `tied[i]` joins the elements `i` and `i + 1`.

    `x` is a gradient or a mask. In a mask, a whole run is set if any of its elements is.
    """
    if not tied.size or backend.surely_all(~tied):
        return x
    if x.dtype == bool:
        return _run_totals(x, tied, axis)
    count = _run_totals(backend.full(x.shape, 1, np.intp, x), tied, axis)
    return _run_totals(x / cast(count, x.real.dtype), tied, axis)


def _level_result(x: Shaped, tied: Shaped, axis: int) -> ArrayType:
    return ArrayType(x.shape, BOOL if x.dtype == bool else np.result_type(x.dtype, 1.0))


level: Op = linear(
    "level",
    _level,
    lambda g, tied, axis: level(g, tied, axis),
    moves=True,
    kind=Kind.VIEW,  # Without ties, the result is `x` itself.
    result=_level_result,
    batch=batch_by_shifting(2),
)


def _rearranging(name: str, forward: Callable[..., NDArray], is_sorted: bool) -> Op:
    """Declare an op that reorders `x` by value. `is_sorted` says whether its result is sorted.

    Equal elements could have taken each other's positions, so they share their gradients evenly.
    """

    def mover(x: Array, out: Array, axis: int, to_operand: bool) -> Callable[[Array], Array]:
        """A function that moves an array from the order of `x` to that of `out`, or the reverse.

        It goes by way of the sorted order, in which ties are neighbours.
        """
        before = argsort(x, axis, None)
        after = None if is_sorted else argsort(out, axis, None)
        ranked = out if is_sorted else permute(out, after, axis, False)
        tied = along(ranked, axis, 1) == along(ranked, axis, 0, -1)
        first, last = (after, before) if to_operand else (before, after)

        def move(d: Array) -> Array:
            d = expand(d, x.shape)
            d = level(d if first is None else permute(d, first, axis, False), tied, axis)
            return d if last is None else permute(d, last, axis, True)

        return move

    def vjp(g: Array, x: Array, out: Array, axis: int, live: Array | None) -> Gradient:
        move = mover(x, out, axis, True)
        return move(g) if live is None else Partial(move(g), move(live))

    def has_ties(out: Array, x: Array, axis: int, option: object) -> Array:
        ranked = out if is_sorted else permute(out, argsort(out, axis, None), axis, False)
        return (along(ranked, axis, 1) == along(ranked, axis, 0, -1)).any(axis, keepdims=True)

    return define_op(
        name,
        forward,
        kind=Kind.GENERAL,
        result=same_as_first,
        kink=has_ties,
        vjp=[vjp],
        jvp=[lambda t, x, out, axis: mover(x, out, axis, False)(t)],
        batch=batch_by_shifting(1),
    )


sort = _rearranging("sort", lambda x, axis, kind: backend.gaps.sort(x, axis, kind), is_sorted=True)
partition = _rearranging(
    "partition", lambda x, axis, kth: backend.gaps.partition(x, kth, axis), is_sorted=False
)


def _batch_lookup(op: Op, batched: Sequence[bool], table: Array, x: Array, *rest: object) -> Array:
    """A batch of values needs one call, but a batch of tables needs a call for each table."""
    if not batched[0]:
        return op(table, x, *rest)
    size = table.shape[0]
    if not size:
        blank = backend.zeros(table.shape[1:], table.dtype, None)
        return op(constant(blank, table), x if batched[1] else x[None][:0], *rest)
    return np.stack([op(table[k], x[k] if batched[1] else x, *rest) for k in range(size)])


def _lookup(name: str, forward: Callable[..., object], dtype: DType) -> Op:
    """Declare an op that looks each element of `x` up in a `table`, and answers in `dtype`."""
    return define_op(
        name,
        forward,
        kind=Kind.GENERAL,
        result=lambda table, x, option: ArrayType(type_of(x).shape, dtype),
        batch=_batch_lookup,
    )


searchsorted = _lookup(
    "searchsorted", lambda table, x, side: np.searchsorted(table, x, side), INDEX
)
digitize = _lookup("digitize", lambda table, x, right: np.digitize(x, table, right), INDEX)
isin = _lookup("isin", lambda table, x, options: np.isin(x, table, **dict(options)), BOOL)
