"""Functions that read or write the elements that indices or a mask name."""

from typing import Any

import numpy as np

from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import implements
from autograd.core.tensor import Tensor, decided
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.engine.mutation.keys import unraveled
from autograd.kernels import backend
from autograd.ops.array.indexing import ALL, SLOT, getitem, nonzero
from autograd.ops.array.positions import unravel_index
from autograd.ops.families import constant
from autograd.ops.shape import reshape
from autograd.overloads.arguments import one_axis, shape_from
from autograd.overloads.array import indexing as _indexing
from autograd.overloads.array.shapes import blank, converted, flat, row_major
from autograd.overloads.protocols import CONSTANT, deliver

CONSTANT.update({np.ravel_multi_index, np.packbits, np.unpackbits})


def known(x: Any) -> Any:
    """An argument that decides a shape, such as a count, with plain host values for Tensors."""
    if isinstance(x, list | tuple):
        return type(x)(map(known, x))
    x = decided(x)
    return backend.to_device(x, "cpu") if backend.on_device(x) else x


def along(a: Array, axis: Any) -> tuple[Array, int]:
    """`a` and its axis, where None means the only axis of the flattened array."""
    return (flat(a), 0) if axis is None else (a, one_axis(axis, a.ndim))


def _placed(index: Array, like: Array) -> Array:
    return index if isinstance(index, Tensor) else constant(index, like)


def gather(a: Array, index: Array, axis: int) -> Array:
    """A copy of the elements at `index` along `axis`, in C order, which indexing need not give."""
    key, indices = (*(ALL,) * axis, SLOT), [_placed(index, a)]
    out = views.copied(a, key, indices) if isinstance(a, Tensor) else getitem(a, key, *indices)
    if not index.ndim:
        return row_major(out)
    return out if views.is_plainly_contiguous(out) else views.in_order(out, range(out.ndim))


def _integers(indices: Any, length: int, mode: Any) -> Array:
    """The indices of `take` and `put`, brought into range as `mode` says."""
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
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Array:
    a = as_array(a)
    a, axis = along(a if a.ndim else flat(a), axis)
    return _exactly(gather(a, _integers(indices, a.shape[axis], mode), axis), out)


def _exactly(result: Array, out: Any) -> Array:
    if out is not None and np.shape(out) != result.shape:
        raise ValueError(f"a result of shape {result.shape} does not fit {np.shape(out)}")
    return deliver(result, out)


def _along_key(arr: Array, indices: Any, axis: int) -> tuple[Array, ...]:
    index = as_array(indices)
    if index.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if index.ndim != arr.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return tuple(
        index if k == axis else np.arange(n).reshape((-1,) + (1,) * (arr.ndim - k - 1))
        for k, n in enumerate(arr.shape)
    )


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Array:
    arr, axis = along(as_array(arr), axis)
    return _indexing.get(arr, _along_key(arr, indices, axis))


@implements(np.compress)
def compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Array:
    chosen = as_array(condition)
    if chosen.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    return take(a, nonzero(converted(chosen, bool))[0], axis, out)


@implements(np.extract)
def extract(condition: Any, arr: Any) -> Array:
    return compress(flat(as_array(condition)), arr)


implements(np.unravel_index)(
    lambda indices, shape, order="C": unravel_index(as_array(indices), shape_from(shape), order)
)


@implements(np.ix_)
def open_mesh(*args: Any) -> tuple[Array, ...]:
    mesh = []
    for k, given in enumerate(args):
        index = as_array(given)
        if index.ndim != 1:
            raise ValueError("Cross index must be 1 dimensional")
        if index.dtype == bool or not (index.size or hasattr(given, "dtype")):
            (index,) = nonzero(index)
        mesh.append(index.reshape([index.size if j == k else 1 for j in range(len(args))]))
    return tuple(mesh)


def _destination(a: Any, name: str) -> Array:
    if not isinstance(a, Tensor) and not backend.is_array(a):
        raise TypeError(f"{name} writes to an array, not to a {type(a).__name__}")
    return a


def put_flat(a: Array, index: Array, values: Array) -> None:
    """`a.flat[index] = values`, with the values repeated or cut short to suit."""
    values = flat(values)
    if not values.size or not index.size:
        return
    if values.size not in (1, index.size):
        values = gather(values, np.arange(index.size) % values.size, 0)
    _indexing.put(a if a.ndim else a[None], unraveled(flat(index), a.shape or (1,)), values)


@implements(np.put)
def put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    a = _destination(a, "np.put")
    put_flat(a, _integers(ind, a.size, mode), as_array(v))


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    if axis is None:
        (index,) = _along_key(flat(arr), indices, 0)
        put_flat(arr, index, np.broadcast_to(as_array(values), index.shape))
    else:
        _indexing.put(arr, _along_key(arr, indices, one_axis(axis, arr.ndim)), values)


def _mask_for(a: Array, mask: Any) -> Array:
    chosen = converted(as_array(mask), bool)
    if chosen.size != a.size:
        raise ValueError(f"a mask of {chosen.size} elements does not suit an array of {a.size}")
    return _placed(chosen, a)


def _castable(values: Any, dtype: Any) -> Array:
    """Flat values for `putmask` and `place`, which convert an array only if that is safe."""
    is_tensor = isinstance(values, Tensor)
    strict = not views.is_scalar(values) if is_tensor else isinstance(values, np.ndarray)
    return flat(converted(as_array(values), dtype, "safe" if strict else "unsafe"))


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    chosen, values = _mask_for(_destination(a, "np.putmask"), mask), _castable(values, a.dtype)
    if values.size:
        spread = gather(values, np.arange(a.size).reshape(a.shape) % values.size, 0)
        views.assign_where(a, reshape(chosen, a.shape), spread)


@implements(np.place)
def place(arr: Any, mask: Any, vals: Any) -> None:
    chosen, values = _mask_for(_destination(arr, "np.place"), mask), _castable(vals, arr.dtype)
    if values.size:
        turn = reshape((np.cumsum(chosen) - 1) % values.size, arr.shape)
        views.assign_where(arr, reshape(chosen, arr.shape), gather(values, turn, 0))
    elif chosen.any():
        raise ValueError("Cannot insert from an empty array!")


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    dst, src = _destination(dst, "np.copyto"), as_operand(src)
    stand_in = np.zeros(1, src.dtype)[:0] if hasattr(src, "dtype") else src
    np.copyto(np.empty(0, dst.dtype), stand_in, casting)  # NumPy's own rules for casting
    if where is True:
        _indexing.put(dst, ..., src)
        return
    chosen, src = converted(as_array(where), bool, "safe"), as_array(src)
    np.broadcast_to(blank(chosen), dst.shape)
    np.broadcast_to(blank(src), (1,) * (src.ndim - dst.ndim) + dst.shape)
    src = reshape(src, src.shape[max(src.ndim - dst.ndim, 0) :])
    views.assign_where(dst, _placed(chosen, dst), converted(src, dst.dtype))


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    if a.ndim < 2:
        raise ValueError("array must be at least 2-d")
    if a.ndim > 2 and len(set(a.shape)) > 1:
        raise ValueError("All dimensions of input must be of equal length")
    step = sum(a.shape[1] ** k for k in range(a.ndim))
    end = a.size if wrap or a.ndim > 2 else min(a.size, a.shape[1] ** 2)
    put_flat(a, np.arange(0, end, step), as_array(val))
