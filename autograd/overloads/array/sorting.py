"""Functions that sort, partition and search arrays."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.devices import device_or_none
from autograd.core.op import Op
from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.types import Array
from autograd.ops.array import indexing
from autograd.ops.array.indexing import SLOT, getitem
from autograd.ops.reduce import sorting as ops
from autograd.overloads.arguments import NO_VALUE, Out, flag, one_axis, shape_from
from autograd.overloads.array.gathering import with_axis
from autograd.overloads.array.shapes import converted
from autograd.overloads.reduce.reductions import constant_beside, flat, into, with_axes

SortKind: TypeAlias = Literal["quicksort", "mergesort", "heapsort", "stable"]
Fields: TypeAlias = str | Sequence[str]  # The `order` of a sort. NumPy refuses it for numbers.


def _at_least_1d(a: ArrayLike) -> Array:
    a = as_array(a)
    return a if a.ndim else flat(a)


def _arg_reduction(find: Op) -> Callable[..., Array]:
    """The overload of `np.argmax` or `np.argmin`, given its op."""

    def position(
        a: ArrayLike, axis: int | None = None, out: Out = None, *, keepdims: bool = NO_VALUE
    ) -> Array:
        a = as_array(a)
        line, k = with_axis(_at_least_1d(a), axis)
        found = find(line, k)
        if flag(keepdims):
            found = with_axes(found, a.shape, tuple(range(a.ndim)) if axis is None else (k,))
        if out is not None and hasattr(out, "dtype") and not np.can_cast(out.dtype, np.intp):
            raise TypeError(f"{find.name} gives indices, so out= cannot be of {out.dtype}")
        return into(found, out)

    return position


argmax = implements(np.argmax)(_arg_reduction(ops.argmax))
argmin = implements(np.argmin)(_arg_reduction(ops.argmin))


def _algorithm(kind: SortKind | None, order: Fields | None, stable: bool | None) -> SortKind | None:
    """The `kind` of sort that NumPy's three options amount to."""
    if kind is not None or order is not None:
        np.sort(np.empty(0), kind=kind, order=order, stable=stable)  # NumPy checks the arguments.
    return "stable" if stable else kind


def _keys(a: Array, descending: bool | None) -> Array:
    """Keys whose ascending order is the one asked for, with NaNs last. It is its own inverse."""
    if descending is NO_VALUE or not descending:
        return a
    return -a if a.dtype.kind in "fc" else ~a


@implements(np.sort)
def sort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: SortKind | None = None,
    order: Fields | None = None,
    *,
    stable: bool | None = None,
    descending: bool | None = None,
) -> Array:
    keys = _keys(as_array(a), descending)
    return _keys(ops.sort(*with_axis(keys, axis), _algorithm(kind, order, stable)), descending)


@implements(np.argsort)
def argsort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: SortKind | None = None,
    order: Fields | None = None,
    *,
    stable: bool | None = None,
    descending: bool | None = None,
) -> Array:
    keys = _keys(_at_least_1d(a), descending)
    return ops.argsort(*with_axis(keys, axis), _algorithm(kind, order, stable))


@implements(np.sort_complex)
def sort_complex(a: ArrayLike) -> Array:
    result = sort(a)
    return converted(result, np.sort_complex(np.empty(0, result.dtype)).dtype)


def _partition(
    op: Op,
    a: ArrayLike,
    kth: int | Sequence[int],
    axis: int | None = -1,
    kind: Literal["introselect"] = "introselect",
    order: Fields | None = None,
    descending: bool | None = None,
) -> Array:
    np.partition(np.empty(1), 0, kind=kind, order=order)  # NumPy checks the arguments.
    if as_array(kth).dtype == bool:
        raise ValueError("Booleans unacceptable as partition index")
    found: Array = op(*with_axis(_keys(as_array(a), descending), axis), shape_from(kth))
    return _keys(found, descending) if op is ops.partition else found


implements(np.partition)(functools.partial(_partition, ops.partition))
implements(np.argpartition)(functools.partial(_partition, ops.argpartition))


@implements(np.lexsort)
def lexsort(keys: Iterable[ArrayLike], axis: int = -1) -> Array:
    columns = [as_array(key) for key in keys]
    if not columns:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    if len({key.shape for key in columns}) > 1:
        raise ValueError("all keys need to be the same shape")
    order = argsort(columns[0], axis, stable=True)
    axis = one_axis(axis, order.ndim)
    for key in columns[1:] if columns[0].ndim else ():
        refined = ops.argsort(ops.permute(key, order, axis, False), axis, "stable")
        order = ops.permute(order, refined, axis, False)
    return order if columns[0].ndim else getitem(order, (0,))


def _table_and_values(table: ArrayLike, x: ArrayLike) -> tuple[Array, Array]:
    """The array to search in and the values to search for, on the same device."""
    table, x = as_array(table), as_array(x)
    return constant_beside(table, x), constant_beside(x, table)


@implements(np.searchsorted)
def searchsorted(
    a: ArrayLike,
    v: ArrayLike,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike | None = None,
) -> Array:
    if side not in ("left", "right"):
        np.searchsorted([], 0, side)  # NumPy raises here. CuPy would take it for "left".
    a, v = _table_and_values(a, v)
    if sorter is not None:
        sorter = as_array(sorter)
        if sorter.dtype.kind not in "iu":
            raise TypeError("sorter must only contain integers")
        if sorter.shape != a.shape:
            raise ValueError("sorter.size must equal a.size")
        a = getitem(a, (SLOT,), constant_beside(sorter, a))
    return ops.searchsorted(a, v, side)


@implements(np.digitize)
def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Array:
    return ops.digitize(*_table_and_values(bins, x), bool(right))


@implements(np.isin)
def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Array:
    options: list[tuple[str, object]] = [("assume_unique", assume_unique), ("invert", invert)]
    table, x = _table_and_values(test_elements, element)
    if kind is not None and device_or_none(x) == "cpu":  # CuPy has only one algorithm.
        options.append(("kind", kind))
    return ops.isin(table, x, tuple(options))


@implements(np.nonzero)
def nonzero(a: ArrayLike) -> tuple[Array, ...]:
    return indexing.nonzero.outputs(as_array(a))


@implements(np.flatnonzero)
def flatnonzero(a: ArrayLike) -> Array:
    return indexing.nonzero.outputs(flat(a))[0]


@implements(np.argwhere)
def argwhere(a: ArrayLike) -> Array:
    found = np.stack(indexing.nonzero.outputs(_at_least_1d(a)), axis=1)
    return found if np.ndim(a) else getitem(found, (..., slice(0)))
