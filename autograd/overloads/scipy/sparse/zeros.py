"""Keeps the tracked zeros that SciPy's Python would drop, and warns where that could be seen.

A stored zero changes no element of a matrix. It does change `nnz` and `data`, so other code than
SciPy's hears a warning if it reads those after a zero has been kept.
"""

import copy
import functools
import sys
import weakref
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse import _bsr, _coo, _data, _dia, _dok, _extract, csgraph

from autograd.core.frames import is_own_file, module_name, outwards
from autograd.core.operands import as_array
from autograd.core.tensor import ACTIVE, Tensor, Trace, doubt, enclosing
from autograd.core.types import Array
from autograd.overloads.scipy.arrays import gather
from autograd.overloads.scipy.sparse.entries import (
    Matrix,
    anywhere,
    flat,
    has_tracked,
    intercepts,
    is_tracked,
    labelled,
    labels_of,
    method,
    peeked,
    plain,
)
from autograd.overloads.scipy.sparse.matmul import compressed
from autograd.overloads.scipy.sparse.product_op import assembled
from autograd.source import leftovers, members, twins
from autograd.source.calls import callee
from autograd.source.lifting import Lifter
from autograd.source.routes import Thunk

_KEEPING: weakref.WeakSet[Trace] = weakref.WeakSet()  # The traces under which a zero was kept.
_REMEDY = "Build the matrix from (data, (row, col)), with only the entries that it should have."


def note_kept(values: Array) -> Array:
    """Return `values`, all of which are stored though SciPy would drop the zeros among them."""
    if isinstance(values, Tensor) and anywhere(values == 0):
        _KEEPING.update(enclosing(ACTIVE.get()))
    return values


def _has_tracked_zero(matrix: Matrix) -> bool:
    if not has_tracked(matrix):
        return False
    data = (matrix if matrix.format in ("csr", "csc", "coo") else method(matrix, "tocoo")).data
    values = flat(data)
    if not isinstance(data, Tensor):  # There, a tracked element holds a NaN.
        values = gather(values, np.flatnonzero(np.isnan(data)))
    return anywhere(values == 0)


def _has_kept_zeros() -> bool:
    return bool(_KEEPING) and any(trace in _KEEPING for trace in enclosing(ACTIVE.get()))


def _check_read(matrix: Matrix, name: str) -> None:
    if not _has_kept_zeros():
        return
    reader = next(f for f in outwards(sys._getframe()) if not is_own_file(f.f_code.co_filename))
    if not module_name(reader).startswith("scipy.sparse.") and _has_tracked_zero(matrix):
        doubt(
            f"the `{name}` of this sparse matrix may differ from SciPy's: tracked entries that are "
            f"0 stay stored, for the sake of their derivatives. {_REMEDY}"
        )


for _format in ("bsr", "coo", "csc", "csr"):
    for _kind in ("array", "matrix"):
        members.watch(
            getattr(scipy.sparse, f"{_format}_{_kind}"),
            "data indices indptr coords row col nnz getnnz size".split(),
            _check_read,
        )


@intercepts(_data._data_matrix, "power")
def _power(_: Any, matrix: Matrix, n: Any, *args: object, **kwargs: object) -> None:
    is_negative = np.ndim(n) == 0 and np.any(np.real(peeked(n)) < 0)
    if is_negative and _has_kept_zeros() and _has_tracked_zero(matrix):
        doubt(f"a tracked entry that is 0 stays stored, and its power is infinite. {_REMEDY}")


@intercepts(_extract, "find")
def _find(_: Any, A: Any) -> None:
    is_sparse = scipy.sparse.issparse(A)
    if _has_tracked_zero(A) if is_sparse else is_tracked(A) and anywhere(flat(A) == 0):
        doubt(
            "scipy.sparse.find leaves out a tracked entry that is 0, and with it its derivative. "
            "Read the row, col and data of a COO matrix that was built from those."
        )


@intercepts(
    csgraph, "breadth_first_order connected_components depth_first_order reverse_cuthill_mckee"
)
def _by_pattern(f: Any, *args: Any, **kwargs: Any) -> Thunk | None:
    """These routines read only where a matrix has entries, so their results are constants."""
    if not args or not scipy.sparse.issparse(args[0]) or not has_tracked(args[0]):
        return None
    if _has_kept_zeros() and _has_tracked_zero(args[0]):
        doubt(f"{f.__name__} takes a tracked entry that is 0 for an edge. {_REMEDY}")
    values, pattern = compressed(args[0])
    return functools.partial(f, assembled(np.ones(len(values)), pattern), *args[1:], **kwargs)


@intercepts(_data._minmax_mixin, "_min_or_max_axis")
def _extreme(f: Any, matrix: Matrix, axis: int, *args: object) -> Thunk | None:
    if not _has_tracked_zero(matrix):
        return None
    out = twins.twin_of(f)(matrix, axis, *args)  # type: ignore[operator]
    if out.nnz < matrix.shape[1 - axis]:
        doubt(
            "the sparse result of max or min leaves out an extreme that is 0, and with it any "
            "derivative that it has. Take the extreme of .toarray()."
        )
    return lambda: out


def _tracked_dense(x: Any) -> Array | None:
    """`x` as an array, if it is a dense matrix or nested lists with a tracked element."""
    if isinstance(x, list):
        lift = Lifter()
        x = lift(x)
        return as_array(x) if lift.has_tracked() else None
    return x if is_tracked(x) else None


@intercepts(_coo._coo_base, "__init__")
def _from_dense(
    f: Any, self: Matrix, arg1: Any, shape: Any = None, dtype: Any = None, *rest: Any, **kwargs: Any
) -> Thunk | None:
    if (dense := _tracked_dense(arg1)) is None:
        return None

    def fill() -> None:
        f(
            self,
            labels_of(dense, drops_zeros=True).reshape(dense.shape),
            shape,
            None,
            *rest,
            **kwargs,
        )
        values = note_kept(labelled(flat(dense), self.data))
        leftovers.note(self)
        self.data = values if dtype is None else values.astype(dtype)

    return fill


@intercepts(_dok._dok_base, "__init__")
def _dok_from_dense(f: Any, self: Matrix, arg1: Any, *args: Any, **kwargs: Any) -> Thunk | None:
    if (dense := _tracked_dense(arg1)) is None or dense.ndim != 1:
        return None
    return functools.partial(
        callee(f), self, callee(scipy.sparse.coo_array)(dense), *args, **kwargs
    )


@intercepts(_coo, "_get_dense_data_and_coords")
def _assigned_to_coo(f: Any, x: Array, *args: object) -> Thunk | None:
    if not is_tracked(x):
        return None
    labels, coordinates = f(labels_of(x, drops_zeros=True).reshape(x.shape), *args)
    return lambda: (note_kept(labelled(flat(x), labels)), coordinates)


def _with_labels(matrix: Matrix) -> Matrix:
    """A matrix like this one, with labels in place of its entries."""
    twin = copy.copy(matrix)
    twin.data = labels_of(matrix.data, drops_zeros=True).reshape(matrix.data.shape)
    for name in {"indices", "indptr", "offsets"} & vars(twin).keys():
        setattr(twin, name, plain(getattr(twin, name)).copy())
    return twin


@intercepts(_coo._coo_base, "eliminate_zeros")
@intercepts(_bsr._bsr_base, "eliminate_zeros")
def _eliminate_zeros(f: Any, matrix: Matrix) -> Thunk | None:
    def run() -> None:
        f(twin := _with_labels(matrix))
        leftovers.note(matrix)
        twin.data = note_kept(labelled(flat(matrix.data), twin.data))
        matrix.__dict__.update(twin.__dict__)

    return run if has_tracked(matrix) else None


@intercepts(_dia._dia_base, "tocoo tocsc")  # Older versions of SciPy write these in Python.
def _from_dia(f: Any, matrix: Matrix, *args: object, **kwargs: object) -> Thunk | None:
    def run() -> Matrix:
        out = f(_with_labels(matrix), *args, **kwargs)
        leftovers.note(out)
        out.data = note_kept(labelled(flat(matrix.data), out.data))
        return out

    return run if has_tracked(matrix) else None
