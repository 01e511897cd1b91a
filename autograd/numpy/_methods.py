"""Gives the Tensor the methods and properties of an ndarray."""

import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.errors import ConversionError
from autograd.core.tensor import Array, Tensor, to_plain
from autograd.engine import views
from autograd.kernels import backend
from autograd.numpy import _axes, _memory, _shapes
from autograd.numpy._dispatch import array_function
from autograd.numpy._operators import attach
from autograd.ops import shape as ops
from autograd.ops.strided import reinterpret

_SAME_AS_THE_FUNCTION = """
    all any argmax argmin argpartition argsort choose cumprod cumsum diagonal dot max mean min
    nonzero prod put ravel repeat round searchsorted squeeze std sum swapaxes take trace var
""".split()


def _method(function: Any) -> Callable[..., Any]:
    def method(self: Tensor, *args: Any, **kwargs: Any) -> Any:
        return array_function(self, function, (), (self, *args), kwargs)

    method.__name__, method.__doc__ = function.__name__, f"See `numpy.{function.__name__}`."
    return method


def reshape(self: Tensor, *shape: Any, order: Any = "C", copy: bool | None = None) -> Array:
    if order == "C" and copy is None:
        return views.reshaped(self, _shapes.blank(self).reshape(*shape).shape)
    return _shapes.reshape(self, shape[0] if len(shape) == 1 else shape, order, copy=copy)


def transpose(self: Tensor, *axes: Any) -> Array:
    return _shapes.transpose(self, axes[0] if len(axes) == 1 else axes or None)


def astype(
    self: Tensor,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Array:
    out = _shapes.converted(self, np.dtype(dtype), casting)
    if (copy and out is self) or not _shapes.has_order(out, order):
        return out.copy(order)
    return out


def copy(self: Tensor, order: Any = "C") -> Array:
    return ops.clone(self) if views.is_scalar(self) else _shapes.copy(self, order)


def flatten(self: Tensor, order: Any = "C") -> Array:
    return ops.clone(_axes.ravel(self, order))


def compress(self: Tensor, condition: Any, axis: Any = None, out: Any = None) -> Array:
    return np.compress(condition, self, axis, out)


def clip(self: Tensor, min: Any = None, max: Any = None, out: Any = None, **keywords: Any) -> Array:
    return np.clip(self, min, max, out, **keywords)


def clone(self: Tensor) -> Array:
    """A differentiable copy with storage of its own."""
    return ops.clone(self)


def to(self: Tensor, device: str) -> Array:
    """A differentiable copy on "cpu", "cuda" or "cuda:N", or this Tensor if it is there."""
    device = backend.full_name(device)
    return self if device == self.device else ops.to_device(self, device, self.device)


def fill(self: Tensor, value: Any) -> None:
    if np.ndim(value):
        raise ValueError("fill takes one number: write t[...] = values for several")
    if not views.is_scalar(self):  # NumPy fills a temporary copy of a scalar
        self[...] = value


def sort(self: Tensor, axis: int = -1, *args: Any, **kwargs: Any) -> None:
    views.assign(self, np.sort(self, operator.index(axis), *args, **kwargs))


def partition(self: Tensor, kth: Any, axis: int = -1, *args: Any, **kwargs: Any) -> None:
    views.assign(self, np.partition(self, kth, operator.index(axis), *args, **kwargs))


def view(self: Tensor, dtype: Any = None, type: Any = None) -> Array:
    if dtype is np.ndarray:
        dtype = None
    if type not in (None, np.ndarray) or (inspect.isclass(dtype) and issubclass(dtype, np.ndarray)):
        raise TypeError("a Tensor cannot be viewed as a subclass of ndarray")
    if dtype is None or np.dtype(dtype) == self.dtype:
        return self[...]
    old, new = self.dtype, np.dtype(dtype)
    pairs = {old.kind, new.kind} == {"f", "c"} and np.finfo(old).dtype == np.finfo(new).dtype
    if not new.isnative or not (pairs or new.kind in "biu" or old.kind in "biu"):
        raise TypeError(f"a view of {old} as {new} has no derivative: convert with .astype")
    if old.itemsize != new.itemsize and (not self.ndim or views.strides(self)[-1] != 1):
        if self.shape[-1:] != (1,):
            raise ValueError(
                "to change to a dtype of another size, the last axis must be contiguous"
            )
    return views.view(reinterpret, self, None if pairs else new, writable=False)


def _set_real(self: Tensor, value: Any) -> None:
    self.real[...] = value


def _set_imag(self: Tensor, value: Any) -> None:
    if self.dtype.kind != "c":
        raise TypeError("array does not have imaginary part to set")
    self.imag[...] = value


def _keep_shape(self: Tensor, *args: Any, **kwargs: Any) -> None:
    raise AttributeError(
        "a Tensor cannot change its shape in place: write t = t.reshape(shape) or "
        "t = np.resize(t, shape)"
    )


def __delitem__(self: Tensor, key: Any) -> None:
    raise ValueError("cannot delete array elements: use np.delete")


def _data(self: Tensor) -> Any:
    """What `numpy.ma` asks of an operand, and so the only chance to tell it apart."""
    try:
        return to_plain(self, "a masked array")
    except ConversionError:
        raise TypeError("masked arrays are not supported: use np.where with .filled()") from None


def _export(name: str) -> Callable[..., Any]:
    def export(self: Tensor, *args: Any, **kwargs: Any) -> Any:
        return getattr(np.asarray(to_plain(self, f".{name}()")), name)(*args, **kwargs)

    return export


for _name in _SAME_AS_THE_FUNCTION:
    attach(_name, _method(getattr(np, _name)))
for _name in ("tobytes", "tofile", "dump", "dumps"):
    attach(_name, _export(_name))
for _member in (reshape, transpose, astype, copy, flatten, compress, clip, clone, to):
    attach(_member.__name__, _member)
for _writer in (fill, sort, partition, view, __delitem__):
    attach(_writer.__name__, _writer)
attach("conj", lambda self: np.conjugate(self) if self.dtype.kind == "c" else self)
attach("conjugate", Tensor.conj)  # type: ignore[attr-defined]
attach("to_device", to)
attach("resize", _keep_shape)
attach("T", property(_shapes.reversed_axes))
attach("mT", property(_axes.matrix_transpose))
attach("real", property(np.real, _set_real))
attach("imag", property(np.imag, _set_imag))
attach("flat", property(_memory.Flat, _memory.set_flat))
attach("flags", property(_memory.Flags))
attach("_data", property(_data))
attach("base", property(_memory.base))
attach("strides", property(lambda self: tuple(n * self.itemsize for n in views.strides(self))))
Tensor.shape = vars(Tensor)["shape"].setter(_keep_shape)  # type: ignore[method-assign]
