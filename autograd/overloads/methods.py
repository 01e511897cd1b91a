"""The bodies of the Tensor's methods and properties, which `core.array_methods` declares."""

import inspect
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.overloading import implements_method
from autograd.core.sizes import TABLES
from autograd.core.storage import strided_model
from autograd.core.tensor import Tensor
from autograd.core.types import Array, DType, Shape
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.ops import shape as ops
from autograd.ops.array.strided import reinterpret
from autograd.overloads.arguments import Casting, Order
from autograd.overloads.array import memory, shapes
from autograd.overloads.array.axes import matrix_transpose, ravel
from autograd.overloads.array.flat_iterator import Flat, set_flat


@implements_method("reshape")
def reshape(t: Tensor, shape: tuple[Any, ...], order: Order, copy: bool | None) -> Array:
    if order == "C" and copy is None and not TABLES:
        return views.reshaped(t, shapes.shape_only(t).reshape(*shape).shape)
    return shapes.reshape(t, shape[0] if len(shape) == 1 else shape, order, copy=copy)


@implements_method("transpose")
def transpose(t: Tensor, axes: tuple[Any, ...]) -> Array:
    return shapes.transpose(t, axes[0] if len(axes) == 1 else axes or None)


@implements_method("astype")
def astype(
    t: Tensor, dtype: DTypeLike, order: Order = "K", casting: Casting = "unsafe", copy: bool = True
) -> Array:
    out = shapes.converted(t, np.dtype(dtype), casting)
    if (copy and out is t) or not shapes.has_order(out, order):
        return out.copy(order)
    return out


@implements_method("copy")
def copy(t: Tensor, order: Order = "C") -> Array:
    return ops.clone(t) if views.is_scalar(t) else shapes.copy(t, order)


@implements_method("flatten")
def flatten(t: Tensor, order: Order = "C") -> Array:
    if order and isinstance(order, int):
        raise TypeError(
            "flatten takes an order, as in NumPy, and not an axis: to keep the first axis, write "
            "t.reshape(len(t), -1)"
        )
    return ops.clone(ravel(t, order))


@implements_method("clone")
def clone(t: Tensor) -> Array:
    return ops.clone(t)


@implements_method("to")
def to(t: Tensor, device: str) -> Array:
    device = backend.full_name(device)
    return t if device == t.device else ops.to_device(t, device, t.device)


@implements_method("fill")
def fill(t: Tensor, value: ArrayLike) -> None:
    if np.ndim(value):
        raise ValueError("fill takes one number: write t[...] = values for several")
    if not views.is_scalar(t):  # Filling a NumPy scalar has no effect.
        t[...] = value


@implements_method("sort")
def sort(t: Tensor, axis: int = -1, *args: Any, **kwargs: Any) -> None:
    views.assign(t, np.sort(t, operator.index(axis), *args, **kwargs))


@implements_method("partition")
def partition(
    t: Tensor, kth: int | Sequence[int], axis: int = -1, *args: Any, **kwargs: Any
) -> None:
    views.assign(t, np.partition(t, kth, operator.index(axis), *args, **kwargs))


@implements_method("view")
def view(t: Tensor, dtype: DTypeLike | None = None, type: object = None) -> Array:
    if isinstance(dtype, int):
        raise TypeError("view takes a dtype, as in NumPy, and not a shape: write t.reshape(shape)")
    if dtype is np.ndarray:
        dtype = None
    if type not in (None, np.ndarray) or (inspect.isclass(dtype) and issubclass(dtype, np.ndarray)):
        raise TypeError("a Tensor cannot be viewed as a subclass of ndarray")
    if dtype is None or np.dtype(dtype) == t.dtype:
        return ops.clone(t) if views.is_scalar(t) else t[...]
    old: DType = t.dtype
    new: DType = np.dtype(dtype)
    # Only a view between complex numbers and their real and imaginary parts has a derivative.
    as_parts = {old.kind, new.kind} == {"f", "c"} and np.finfo(old).dtype == np.finfo(new).dtype
    if not new.isnative or not (as_parts or new.kind in "biu" or old.kind in "biu"):
        raise TypeError(f"a view of {old} as {new} has no derivative: convert with .astype")
    if old.itemsize != new.itemsize and (not t.ndim or views.strides(t)[-1] != 1):
        if t.shape[-1:] != (1,):
            raise ValueError(
                "to change to a dtype of another size, the last axis must be contiguous"
            )
    return views.view(reinterpret, t, None if as_parts else new, writable=False)


@implements_method("set_real")
def set_real(t: Tensor, value: ArrayLike) -> None:
    t.real[...] = value


@implements_method("set_imag")
def set_imag(t: Tensor, value: ArrayLike) -> None:
    if t.dtype.kind != "c":
        raise TypeError("array does not have imaginary part to set")
    t.imag[...] = value


@implements_method("conj")
def conj(t: Tensor) -> Array:
    return np.conjugate(t) if t.dtype.kind == "c" else t


@implements_method("is_integer")
def is_integer(t: Tensor) -> bool:
    return bool(np.isfinite(t) & (t == np.floor(t)))


@implements_method("strides")
def strides(t: Tensor) -> Shape:
    return strided_model(
        tuple(map(int, t.shape)), [n * t.itemsize for n in views.strides(t)]
    ).strides


implements_method("is_scalar")(views.is_scalar)
implements_method("T")(shapes.reversed_axes)
implements_method("mT")(matrix_transpose)
implements_method("flat")(Flat)
implements_method("set_flat")(set_flat)
implements_method("flags")(memory.Flags)
implements_method("base")(memory.base)
