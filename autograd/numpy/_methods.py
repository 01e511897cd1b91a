"""Gives the Tensor the methods and properties of an ndarray."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.tensor import Array, Tensor
from autograd.numpy import _axes, _shapes
from autograd.numpy._dispatch import array_function
from autograd.numpy._operators import attach
from autograd.ops import shape as ops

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
    return _shapes.copy(out, order) if order != "K" or (copy and out is self) else out


def copy(self: Tensor, order: Any = "C") -> Array:
    return _shapes.copy(self, order)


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
    return self if device == self.device else ops.to_device(self, device, self.device)


for _name in _SAME_AS_THE_FUNCTION:
    attach(_name, _method(getattr(np, _name)))
for _member in (reshape, transpose, astype, copy, flatten, compress, clip, clone, to):
    attach(_member.__name__, _member)
attach("conj", lambda self: np.conjugate(self))
attach("conjugate", lambda self: np.conjugate(self))
attach("T", property(_shapes.transpose))
attach("mT", property(_axes.matrix_transpose))
attach("real", property(np.real))
attach("imag", property(np.imag))
