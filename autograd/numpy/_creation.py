"""New arrays. They are Tensors, so that tracked values can be written to them."""

from typing import Any

import numpy as np

from autograd.core.operands import as_array
from autograd.core.tensor import Array, Tensor, raw, untracked
from autograd.engine import views
from autograd.kernels import backend
from autograd.numpy._arguments import shape_from
from autograd.numpy._dispatch import implements


@implements(np.full_like)
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Array:
    a, fill = as_array(a), as_array(fill_value)
    new = a.shape if shape is None else shape_from(shape)
    axes = list(range(len(new)))
    if order == "F":
        axes.reverse()
    elif order != "C" and len(new) == a.ndim > 1 and 0 not in (steps := views.strides(a)):
        axes.sort(key=lambda k: -abs(steps[k]))
    blank = backend.zeros(tuple(new[k] for k in axes), dtype or a.dtype, raw(a))
    out = untracked(blank.transpose(np.argsort(axes).tolist()))
    if isinstance(fill, Tensor):
        views.write(out, (...,), (), fill)
    elif fill.any() or np.signbit(fill.real).any():
        out._value[...] = backend.beside(fill, blank) if fill.ndim else fill[()]
    return out if device is None or device == out.device else out.to(device)


@implements(np.zeros_like, np.empty_like)
def zeros_like(a: Any, /, *args: Any, **kwargs: Any) -> Array:
    return full_like(a, 0, *args, **kwargs)


@implements(np.ones_like)
def ones_like(a: Any, *args: Any, **kwargs: Any) -> Array:
    return full_like(a, 1, *args, **kwargs)
