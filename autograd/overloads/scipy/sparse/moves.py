"""The compiled routines that move entries or add them up. See Note [Sparse matrices]."""

import functools
from typing import Any

import numpy as np
from scipy.sparse import _sparsetools

from autograd.core.types import Array, NDArray
from autograd.overloads.scipy.arrays import gather
from autograd.overloads.scipy.sparse.entries import (
    compiled,
    flat,
    keys_of,
    labelled,
    labels_of,
    merged,
    store,
    store_labelled,
    summed,
)
from autograd.overloads.scipy.sparse.zeros import note_kept

# For each routine, the position of the entries that it reads, and that of the ones that it writes.
_MOVING = {
    "bsr_sort_indices": (6, 6),
    "bsr_tocsr": (6, 9),
    "bsr_transpose": (6, 9),
    "coo_tocsr": (5, 8),
    "csr_column_index2": (4, 6),
    "csr_hstack": (5, 8),
    "csr_row_index": (4, 6),
    "csr_row_slice": (5, 7),
    "csr_sort_indices": (3, 3),
    "csc_tocsr": (4, 7),
    "csr_tocsc": (4, 7),
}
# These add up duplicates too. The entries that they read come right after `indptr` and `indices`.
_MERGING = {
    "bsr_diagonal": (7, 8),
    "csc_diagonal": (5, 6),
    "csr_diagonal": (5, 6),
    "csr_sample_values": (4, 8),
    "csr_tobsr": (6, 9),
}


def _move(source: int, target: int, merges: bool, routine: Any, *args: Any) -> None:
    given, data = list(args), args[source]
    if merges:
        block = args[3] * args[4] if routine is _sparsetools.bsr_diagonal else 1
        values, given[source] = merged(args[source - 2], args[source - 1], data, block=block)
    else:
        values, given[source] = flat(data), labels_of(data, drops_zeros=False)
    if target != source:
        given[target] = np.zeros(args[target].size)
    routine(*given)
    store_labelled(args[target], values, given[target])


for _name, _positions in (_MOVING | _MERGING).items():
    compiled(_sparsetools, _name)(functools.partial(_move, *_positions, _name in _MERGING))


@compiled(_sparsetools, "csr_sum_duplicates")
def _sum_duplicates(
    routine: Any, m: int, n: int, indptr: NDArray, indices: NDArray, data: Array
) -> None:
    values, labels = merged(indptr, indices, data)
    routine(m, n, indptr, indices, labels)
    store_labelled(data, values, labels[: indptr[-1]])


@compiled(_sparsetools, "csr_eliminate_zeros")
def _eliminate_zeros(
    routine: Any, m: int, n: int, indptr: NDArray, indices: NDArray, data: Array
) -> None:
    labels = labels_of(data, drops_zeros=True)
    routine(m, n, indptr, indices, labels)
    store(data, slice(indptr[-1]), note_kept(labelled(flat(data), labels[: indptr[-1]])))


@compiled(_sparsetools, "dia_tocsr")
def _dia_tocsr(routine: Any, *args: Any) -> int:
    *sizes, data, order, out, indices, indptr = args
    labels = np.zeros(out.size)
    count = routine(*sizes, labels_of(data, drops_zeros=True), order, labels, indices, indptr)
    store(out, slice(count), note_kept(labelled(flat(data), labels[:count])))
    return count


@compiled(_sparsetools, "get_csr_submatrix")
def _submatrix(routine: Any, *args: Any) -> tuple[NDArray, NDArray, Array]:
    data = args[4]
    indptr, indices, labels = routine(*args[:4], labels_of(data, drops_zeros=False), *args[5:])
    return indptr, indices, labelled(flat(data), labels) if labels.size else np.zeros(0, data.dtype)


def _add_at(out: Array, places: NDArray, data: Array) -> None:
    """Add the entries `data` to the flattened `out`. Its other elements may stay constants."""
    places, groups = np.unique(places, return_inverse=True)
    sums = summed(flat(data)[: len(groups)], groups, len(places))
    store(out, places, gather(flat(out), places) + sums)


@compiled(_sparsetools, "csr_todense")
def _csr_todense(
    _: Any, m: int, n: int, indptr: NDArray, indices: NDArray, data: Array, out: Array
) -> None:
    _add_at(out, keys_of(indptr, indices, n), data)


@compiled(_sparsetools, "coo_todense")
def _coo_todense(_: Any, *args: Any) -> None:
    m, n, _, rows, columns, data, out, is_fortran = args
    order: Any = "F" if is_fortran else "C"
    _add_at(out, np.ravel_multi_index((rows, columns), (m, n), order=order), data)


@compiled(_sparsetools, "coo_todense_nd")
def _coo_todense_nd(_: Any, *args: Any) -> None:
    strides, count, ndim, coordinates, data, out, _ = args
    _add_at(out, strides.astype(np.intp) @ coordinates.reshape(ndim, count), data)
