"""Functions that read the elements of an array that indices or a mask select."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.tensor import Tensor, decided
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.ops.array.indexing import ALL, SLOT, getitem, nonzero
from autograd.ops.array.positions import counting, unravel_index
from autograd.ops.families import constant
from autograd.overloads.arguments import Out, one_axis, shape_from
from autograd.overloads.array import indexing
from autograd.overloads.array.shapes import converted, flat, row_major
from autograd.overloads.protocols import CONSTANT, deliver

CONSTANT.update({np.ravel_multi_index, np.packbits, np.unpackbits})


def known(x: Any) -> Any:
    """`x` with a plain host array for each Tensor in it, for an argument that decides a shape."""
    if isinstance(x, list | tuple):
        return type(x)(map(known, x))
    x = decided(x)
    return backend.to_host(x)


def with_axis(a: Array, axis: int | None) -> tuple[Array, int]:
    """The array and the axis to work along. An `axis` of None means the flattened array."""
    return (flat(a), 0) if axis is None else (a, one_axis(axis, a.ndim))


def index_beside(index: Array, reference: Array) -> Array:
    """`index`, moved to the device of `reference` if it is a plain array."""
    return index if isinstance(index, Tensor) else constant(index, reference)


def gather(a: Array, index: Array, axis: int) -> Array:
    """A copy of the elements at `index` along `axis`. Unlike indexing, it always gives C order."""
    key, indices = (*(ALL,) * axis, SLOT), [index_beside(index, a)]
    out = views.copied(a, key, indices) if isinstance(a, Tensor) else getitem(a, key, *indices)
    if not index.ndim:
        return row_major(out)
    return out if views.is_plainly_contiguous(out) else views.in_order(out, range(out.ndim))


def indices_in_range(indices: ArrayLike, length: int, mode: str | None) -> Array:
    """The indices of `take` or `put`, wrapped or clipped to `length` as `mode` says."""
    index = as_array(indices)
    strict = isinstance(indices, Tensor) or backend.is_array(indices)
    if strict and index.dtype.kind not in "biu":
        raise TypeError(f"indices must be integers, not {index.dtype}")
    if mode not in ("raise", "wrap", "clip", None):
        raise ValueError(f"mode must be one of 'clip', 'raise' or 'wrap', not {mode!r}")
    index = converted(index, np.intp)
    if not length or mode in ("raise", None):
        return index
    return index % length if mode == "wrap" else np.minimum(np.maximum(index, 0), length - 1)


@implements(np.take)
def take(
    a: ArrayLike,
    indices: ArrayLike,
    axis: int | None = None,
    out: Out = None,
    mode: str | None = "raise",
) -> Array:
    a = as_array(a)
    a, axis = with_axis(a if a.ndim else flat(a), axis)
    return _deliver_same_shape(gather(a, indices_in_range(indices, a.shape[axis], mode), axis), out)


def _deliver_same_shape(result: Array, out: Out) -> Array:
    if out is not None and np.shape(out) != result.shape:
        raise ValueError(f"a result of shape {result.shape} does not fit {np.shape(out)}")
    return deliver(result, out)


def key_along_axis(arr: Array, indices: ArrayLike, axis: int) -> tuple[Array, ...]:
    """The index arrays that select `indices` along `axis`, and everything along the other axes."""
    index = as_array(indices)
    if index.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if index.ndim != arr.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return tuple(
        index if k == axis else counting(n).reshape((-1,) + (1,) * (arr.ndim - k - 1))
        for k, n in enumerate(arr.shape)
    )


@implements(np.take_along_axis)
def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: int | None = -1) -> Array:
    arr, axis = with_axis(as_array(arr), axis)
    return indexing.get(arr, key_along_axis(arr, indices, axis))


@implements(np.compress)
def compress(condition: ArrayLike, a: ArrayLike, axis: int | None = None, out: Out = None) -> Array:
    selected = as_array(condition)
    if selected.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    return take(a, nonzero.outputs(converted(selected, bool))[0], axis, out)


@implements(np.extract)
def extract(condition: ArrayLike, arr: ArrayLike) -> Array:
    return compress(flat(as_array(condition)), arr)


implements(np.unravel_index)(
    lambda indices, shape, order="C": unravel_index(as_array(indices), shape_from(shape), order)
)


@implements(np.ix_)
def open_mesh(*args: ArrayLike) -> tuple[Array, ...]:
    mesh = []
    for k, given in enumerate(args):
        index = as_array(given)
        if index.ndim != 1:
            raise ValueError("Cross index must be 1 dimensional")
        if index.dtype == bool or not (index.size or hasattr(given, "dtype")):
            (index,) = nonzero.outputs(index)
        mesh.append(index.reshape([index.size if j == k else 1 for j in range(len(args))]))
    return tuple(mesh)
