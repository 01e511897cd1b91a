"""The LIL and DOK formats, whose lists and dicts hold a scalar Tensor for each tracked entry.

SciPy's Python moves those as it moves numbers. The routes here are for the steps that would convert
one, or would drop it because it is 0.
"""

import bisect
import itertools
from collections.abc import Hashable
from typing import Any

import numpy as np
from scipy.sparse import _csparsetools, _dok, _lil
from scipy.sparse._sputils import isscalarlike

from autograd.core.tensor import Tensor
from autograd.core.types import Array, NDArray
from autograd.overloads.scipy.sparse.entries import (
    Matrix,
    compiled,
    flat,
    has_tracked,
    intercepts,
    is_tracked,
    method,
    plain,
    store,
)
from autograd.overloads.scipy.sparse.zeros import note_kept
from autograd.source import leftovers
from autograd.source.calls import callee
from autograd.source.lifting import lifted
from autograd.source.members import item
from autograd.source.routes import Thunk


def _scalars(x: Array) -> list[Any]:
    """The elements of `x`, of which only the tracked ones are Tensors."""
    return [item(x, index) for index in np.ndindex(x.shape)]


@compiled(_csparsetools, "lil_insert")
def _insert(_: Any, m: int, n: int, rows: NDArray, data: NDArray, i: int, j: int, x: Any) -> None:
    is_constant = not is_tracked(x)
    _csparsetools.lil_insert(m, n, rows, data, i, j, plain(x) if is_constant else 1.0)
    if not is_constant:
        leftovers.note(data[i])
        data[i][bisect.bisect_left(rows[i], j % n)] = x


@compiled(_csparsetools, "lil_fancy_set")
def _insert_many(_: Any, *args: Any) -> None:
    m, n, lists, data, rows, columns, values = args
    for i, j, x in zip(rows.flat, columns.flat, _scalars(values), strict=True):
        _insert(None, m, n, lists, data, i, j, x)


@intercepts(_csparsetools, "lil_fancy_get")
def _get_many(_: Any, *args: Any) -> Thunk | None:
    *matrix, new_rows, new_data, rows, columns = map(plain, args)
    found = [
        _csparsetools.lil_get1(*matrix, i, j) for i, j in zip(rows.flat, columns.flat, strict=True)
    ]

    def run() -> None:
        for (i, j), x in zip(np.ndindex(rows.shape), found, strict=True):
            _insert(None, len(rows), rows.shape[1], new_rows, new_data, i, j, x)

    return run if Tensor in map(type, found) else None


@intercepts(_csparsetools, "lil_flatten_to_array")
def _flatten(_: Any, lists: NDArray, out: Array) -> Thunk | None:
    if out.dtype.kind not in "fc" or Tensor not in map(type, itertools.chain.from_iterable(lists)):
        return None
    numbers = list(itertools.chain.from_iterable(lists))
    places = [k for k, x in enumerate(numbers) if type(x) is Tensor]

    def run() -> None:
        store(out, ..., [0 if type(x) is Tensor else x for x in numbers])
        store(out, np.array(places), note_kept(np.stack([numbers[k] for k in places])))

    return run


@intercepts(_lil._lil_base, "_mul_scalar")
def _scaled(_: Any, matrix: Matrix, factor: Any) -> Thunk | None:
    if not is_tracked(factor):
        return None
    return lambda: method(callee(method(matrix, "tocsr")._mul_scalar)(factor), "tolil")


@intercepts(_dok._dok_base, "_set_int _set_intXint _set_array _set_arrayXarray")
def _assign(_: Any, matrix: Matrix, *args: Any) -> Thunk | None:
    *indices, values = args
    if not is_tracked(values):
        return None

    def run() -> None:
        leftovers.note(matrix._dict)
        keys = list(zip(*[np.ravel(plain(k)).tolist() for k in indices], strict=True))
        numbers = _scalars(values) * (len(keys) if values.size == 1 else 1)
        note_kept(flat(values))
        for index, x in zip(keys, numbers, strict=True):
            key = index if matrix.ndim > 1 else index[0]
            if is_tracked(x) or x:
                matrix._dict[key] = x
            else:
                matrix._dict.pop(key, None)

    return run


class _Labels:
    """Stands for the dict of a DOK matrix, and labels each entry that is looked up."""

    def __init__(self, entries: dict[Hashable, Any]) -> None:
        self.entries = entries
        self.found: list[Any] = []

    def get(self, key: Hashable, default: object) -> int:
        x = self.entries.get(key, default)
        if not is_tracked(x) and not x:
            return 0
        self.found.append(x)
        return len(self.found)


@intercepts(_dok._dok_base, "_get_array _get_columnXarray _get_arrayXarray")
def _select(f: Any, matrix: Matrix, *indices: Any) -> Thunk | None:
    def run() -> Matrix:
        twin = type(matrix)(matrix.shape, dtype=matrix.dtype)
        twin._dict = labels = _Labels(matrix._dict)
        out = f(twin, *map(plain, indices))
        out._dict = {key: labels.found[label - 1] for key, label in out._dict.items()}
        leftovers.note(out._dict)
        return out

    return run if has_tracked(matrix) else None


@intercepts(_dok._dok_base, "__add__")
def _shifted(_: Any, matrix: Matrix, other: Any) -> Thunk | None:
    """Adding a number fills the whole matrix."""
    is_number = not other.ndim if isinstance(other, Tensor) else isscalarlike(other)
    if not is_number or not (is_tracked(other) or has_tracked(matrix)):
        return None
    return lambda: callee(type(matrix))(lifted(method(matrix, "toarray")) + other)
