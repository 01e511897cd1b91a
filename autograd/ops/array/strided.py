"""Views that no slice can express: diagonals, overlapping windows, and other dtypes."""

import numpy as np

from autograd.core.op import Kind, Op
from autograd.core.partial import Scattered
from autograd.core.types import Array, ArrayType, DType, NDArray, Shape, Shaped
from autograd.kernels import backend
from autograd.ops.array.indexing import ALL, SLOT
from autograd.ops.array.positions import counting
from autograd.ops.families import batch_by_shifting, batch_unchanged, constant, linear


def diagonal_indices(count: int, offset: int, reference: Array) -> list[Array]:
    """The rows and columns of a diagonal's first `count` elements, on the device of `reference`."""
    return [constant(counting(count) + max(start, 0), reference) for start in (-offset, offset)]


def _diagonal_result(x: Shaped, offset: int) -> ArrayType:
    *stack, rows, columns = x.shape
    length = min(rows + min(offset, 0), columns - max(offset, 0))
    return ArrayType((*stack, max(length, 0)), x.dtype)


def _diagonal_vjp(g: Array, offset: int, live: Array | None) -> Scattered:
    return Scattered(g, (..., SLOT, SLOT), diagonal_indices(g.shape[-1], offset, g), live)


# This views a diagonal of the last two axes.
diagonal = linear(
    "diagonal",
    lambda x, offset: x.diagonal(offset, x.ndim - 2, x.ndim - 1),
    _diagonal_vjp,
    kind=Kind.VIEW,
    result=_diagonal_result,
    batch=batch_unchanged,
)


def _windows_shape(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], shape[axis] - length + 1, *shape[axis + 1 :], length)


def _windows(x: NDArray, axis: int, length: int) -> NDArray:
    as_strided = backend.namespace(x).lib.stride_tricks.as_strided
    return as_strided(x, _windows_shape(x.shape, axis, length), (*x.strides, x.strides[axis]))


def _overlapped_shape(shape: Shape, axis: int) -> Shape:
    return (*shape[:axis], shape[axis] + shape[-1] - 1, *shape[axis + 1 : -1])


def _overlap_add(x: NDArray, axis: int) -> NDArray:
    count, length = x.shape[axis], x.shape[-1]
    out = backend.zeros(_overlapped_shape(x.shape, axis), x.dtype, x)
    # A window's start and the offset within it are interchangeable, so loop over the shorter axis.
    if count < length:
        x, count, length = x.swapaxes(axis, -1), length, count
    for k in range(length):
        out[(*(ALL,) * axis, slice(k, k + count))] += x[..., k]
    return out


# This views each run of `length` elements along `axis`, and lays it along a new last axis.
windows: Op = linear(
    "windows",
    _windows,
    lambda g, axis: overlap_add(g, axis),
    moves=True,
    kind=Kind.VIEW,
    result=lambda x, axis, length: ArrayType(_windows_shape(x.shape, axis, length), x.dtype),
    batch=batch_by_shifting(1),
)

# This is the transpose of `windows`: it adds each window back at the position where it starts.
overlap_add: Op = linear(
    "overlap_add",
    _overlap_add,
    lambda g, axis, x_shape: windows(g, axis, x_shape[-1]),
    moves=True,
    kind=Kind.GENERAL,
    result=lambda x, axis: ArrayType(_overlapped_shape(x.shape, axis), x.dtype),
    batch=batch_by_shifting(1),
)


def _counterpart(dtype: DType) -> DType:
    """The real dtype of a complex one's parts, or the complex dtype that goes with a real one."""
    return np.empty(0, dtype).real.dtype if dtype.kind == "c" else np.result_type(dtype, 1j)


def _reinterpret_result(x: Shaped, dtype: DType | None) -> ArrayType:
    dtype = _counterpart(x.dtype) if dtype is None else np.dtype(dtype)
    last = [n * x.dtype.itemsize // dtype.itemsize for n in x.shape[-1:]]
    return ArrayType((*x.shape[:-1], *last), dtype)


def _reinterpret(x: NDArray, dtype: DType | None) -> NDArray:
    if dtype is None:
        dtype = _counterpart(x.dtype)
    return (x if not x.ndim or x.strides[-1] == x.itemsize else x.copy("C")).view(dtype)


def _reinterpret_vjp(g: Array) -> Array:
    # Complex gradients are not conjugated, so the gradient of an imaginary part changes its sign.
    return reinterpret(g.conj(), None) if g.dtype.kind == "c" else reinterpret(g, None).conj()


def _reinterpret_spread(live: Array, x_shape: Shape) -> Array:
    """A complex number is live if either part is, and both parts are live if the number is."""
    if live.shape[-1] > x_shape[-1]:
        return live[..., ::2] | live[..., 1::2]
    return np.repeat(live, 2, -1)


# This views the same bytes as another dtype. One of the two dtypes must be an integer type, so no
# derivative passes. If `dtype` is None, it views complex numbers as pairs of reals, or the reverse.
reinterpret: Op = linear(
    "reinterpret",
    _reinterpret,
    _reinterpret_vjp,
    spread=_reinterpret_spread,
    exact=True,
    kind=Kind.VIEW,
    result=_reinterpret_result,
    batch=batch_unchanged,
)
