"""The compiled routines for sums and products of sparse matrices. See Note [Sparse matrices]."""

import functools
from typing import Any

import numpy as np
from scipy.sparse import _bsr, _dia, _sparsetools

from autograd.core.tensor import decided
from autograd.core.types import Array, NDArray
from autograd.ops.shape import cast
from autograd.overloads.scipy.arrays import gather
from autograd.overloads.scipy.sparse.entries import (
    Matrix,
    compiled,
    flat,
    has_tracked,
    intercepts,
    keys_of,
    labelled,
    major_indices,
    merged,
    method,
    significant,
    store,
    summed,
)
from autograd.overloads.scipy.sparse.product_op import Pattern, product
from autograd.overloads.scipy.sparse.zeros import note_kept
from autograd.source.calls import callee
from autograd.source.routes import Thunk

_ELEMENTWISE = {
    "plus": np.add,
    "minus": np.subtract,
    "elmul": np.multiply,
    "eldiv": np.divide,
    "maximum": np.maximum,
    "minimum": np.minimum,
}


def _elementwise(ufunc: np.ufunc, _: Any, *args: Any) -> None:
    """`args` has the shape, then `indptr`, `indices` and `data` of each operand and the result.

    The labels of the second operand are imaginary, so that SciPy's sum pairs them with the first's.
    """
    a, a_labels = merged(args[2], args[3], args[4], drops_zeros=True)
    b, b_labels = merged(args[5], args[6], args[7], drops_zeros=True)
    indptr, indices, out = args[8:]
    pairs = np.zeros(out.size, complex)
    operands = (*args[2:4], a_labels + 0j, *args[5:7], b_labels * 1j)
    width = max(args[:2])  # This bound on the indices holds for CSC too.
    _sparsetools.csr_plus_csr(len(indptr) - 1, width, *operands, indptr, indices, pairs)
    pairs = pairs[: indptr[-1]]
    if ufunc in (np.multiply, np.divide):
        kept = (pairs.real > 0) & ((pairs.imag > 0) | (ufunc is np.divide))
        indptr[:] = np.append(0, np.cumsum(kept))[indptr]
        indices[: indptr[-1]], pairs = indices[: len(kept)][kept], pairs[kept]
    a, b = cast(a, out.dtype), cast(b, out.dtype)
    with np.errstate(all="ignore"):
        values = ufunc(labelled(a, pairs.real), labelled(b, pairs.imag))
    store(out, slice(len(pairs)), note_kept(values))


for _name, _ufunc in _ELEMENTWISE.items():
    compiled(_sparsetools, f"csr_{_name}_csr csc_{_name}_csc")(
        functools.partial(_elementwise, _ufunc)
    )


def _compare(routine: Any, *args: Any) -> None:
    given = list(args)
    given[4], given[7] = decided(flat(args[4])), decided(flat(args[7]))
    routine(*given)


for _name in ("ne", "lt", "gt", "le", "ge"):
    compiled(_sparsetools, f"csr_{_name}_csr csc_{_name}_csc")(_compare)


@compiled(_sparsetools, "csr_matmat csc_matmat")
def _sparse_product(routine: Any, m: int, n: int, *args: Any) -> None:
    """Each entry of the result is a sum of terms, and each term is a product of two entries."""
    if routine is not _sparsetools.csr_matmat:
        m, n, args = n, m, (*args[3:6], *args[:3], *args[6:])
    a_indptr, a_indices, a, b_indptr, b_indices, b, indptr, indices, out = args
    a_counts, b_counts = significant(a), significant(b)
    operands = a_indptr, a_indices, a_counts * 1.0, b_indptr, b_indices, b_counts * 1.0
    _sparsetools.csr_matmat(m, n, *operands, indptr, indices, np.zeros(out.size))

    left = np.flatnonzero(a_counts[: a_indptr[-1]])
    lengths = np.diff(b_indptr)[a_indices[left]].astype(np.intp)
    shifts = b_indptr[a_indices[left]] - (np.cumsum(lengths) - lengths)
    left, right = np.repeat(left, lengths), np.arange(lengths.sum()) + np.repeat(shifts, lengths)
    left, right = left[b_counts[right]], right[b_counts[right]]

    keys = keys_of(indptr, indices, n)
    order = np.argsort(keys)
    wanted = major_indices(a_indptr)[left] * n + b_indices[right]
    terms = gather(cast(flat(a), out.dtype), left) * gather(flat(b), right)
    values = summed(terms, order[np.searchsorted(keys[order], wanted)], len(keys))
    store(out, slice(len(keys)), note_kept(values))


def _add_product(values: Array, pattern: Pattern, x: Array, out: Array) -> None:
    """Add the product with `x` to `out`. Both are vectors or flattened matrices."""
    if out.size and x.size:
        width = out.size // pattern.shape[0]
        x = flat(x) if width == 1 else flat(x).reshape(-1, width)
        store(out, ..., flat(out) + product(x, values, pattern).reshape(-1))


@compiled(_sparsetools, "csr_matvec csr_matvecs csc_matvec csc_matvecs")
def _compressed_product(routine: Any, m: int, n: int, *args: Any) -> None:
    indptr, indices, data, x, out = args[-5:]
    pattern = Pattern(routine.__name__.startswith("csr"), indices.copy(), indptr.copy(), (m, n))
    _add_product(flat(data), pattern, x, out)


def _add_scattered_product(
    values: Array, rows: NDArray, columns: NDArray, width: int, x: Array, out: Array
) -> None:
    """`_add_product` for entries in any order. `x` and `out` have `width` columns."""
    if width:
        shape, order = (out.size // width, x.size // width), np.argsort(rows, kind="stable")
        indptr = np.append(0, np.cumsum(np.bincount(rows, minlength=shape[0])))
        _add_product(gather(values, order), Pattern(True, columns[order], indptr, shape), x, out)


@compiled(_sparsetools, "coo_matvec coo_matmat_dense")
def _coo_product(routine: Any, *args: Any) -> None:
    rows, columns, data, x, out = args[-5:]
    width = 1 if routine is _sparsetools.coo_matvec else args[1]
    _add_scattered_product(flat(data), rows, columns, width, x, out)


@compiled(_sparsetools, "dia_matvec dia_matvecs")
def _dia_product(_: Any, m: int, n: int, count: int, length: int, *args: Any) -> None:
    offsets, data, *widths, x, out = args
    diagonals, columns = np.indices((count, length)).reshape(2, count * length)
    rows = columns - offsets[diagonals]
    inside = np.flatnonzero((rows >= 0) & (rows < m) & (columns < n))
    values, width = gather(flat(data), inside), widths[0] if widths else 1
    _add_scattered_product(values, rows[inside], columns[inside], width, x, out)


@compiled(_sparsetools, "bsr_matvec bsr_matvecs")
def _bsr_product(_: Any, m: int, n: int, *args: Any) -> None:
    *widths, height, length, indptr, indices, data, x, out = args
    blocks, rows, columns = np.indices((indptr[-1], height, length)).reshape(3, -1)
    rows, columns = (
        major_indices(indptr)[blocks] * height + rows,
        indices[blocks] * length + columns,
    )
    _add_scattered_product(flat(data), rows, columns, widths[0] if widths else 1, x, out)


def _by_rows(name: str, a: Matrix, b: Matrix, *args: object) -> Matrix:
    """The result of the method `name` on the CSR forms of two matrices."""
    return callee(getattr(method(a, "tocsr"), name))(method(b, "tocsr"), *args)


@intercepts(_bsr._bsr_base, "_binopt")
def _bsr_elementwise(_: Any, a: Matrix, b: Matrix, op: str) -> Thunk | None:
    if not has_tracked(a) and not has_tracked(b):
        return None
    return lambda: method(_by_rows("_binopt", a, b, op), "tobsr", a.blocksize)


@intercepts(_bsr._bsr_base, "_matmul_sparse")
def _bsr_sparse_product(_: Any, a: Matrix, b: Matrix) -> Thunk | None:
    if not has_tracked(a) and not has_tracked(b):
        return None
    blocksize = a.blocksize[0], b.blocksize[1] if b.format == "bsr" else 1
    return lambda: method(_by_rows("_matmul_sparse", a, b), "tobsr", blocksize)


@intercepts(_dia._dia_base, "_matmul_sparse")
def _dia_sparse_product(_: Any, a: Matrix, b: Matrix) -> Thunk | None:
    if b.format != "dia" or not (has_tracked(a) or has_tracked(b)):
        return None
    return lambda: method(_by_rows("_matmul_sparse", a, b), "todia")
