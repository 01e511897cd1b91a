"""Arrays of Python objects, which hold each tracked element as a Tensor of its own."""

from typing import Any

import numpy as np

from autograd.core.tensor import Tensor, holds_tensor
from autograd.core.types import NDArray
from autograd.engine.mutation import views
from autograd.overloads.python.numbers import as_number
from autograd.source.lifting import Lifter
from autograd.source.routes import Args


def are_among(args: Args) -> bool:
    """Whether one of `args` is an array of objects, or is a list or a tuple with one."""
    items = [
        each for x in args for each in (x if type(x) in (list, tuple) and len(x) < 64 else [x])
    ]
    return any(type(x) is np.ndarray and x.dtype.hasobject for x in items)


def of_elements(t: Tensor) -> NDArray:
    """`t.astype(object)`."""
    out = np.empty(t.shape, object)
    for index in np.ndindex(t.shape):
        out[index] = as_number(t if views.is_scalar(t) else t[index])
    return out


def boxed(x: Any) -> Any:
    """`x`, with an array of objects in place of each Tensor, so that NumPy need not convert it."""
    x = Lifter()(x)
    if isinstance(x, Tensor):
        return of_elements(x)
    return type(x)(map(boxed, x)) if type(x) in (list, tuple) and holds_tensor(x) else x


def array_of(x: Any, **options: Any) -> NDArray:
    """`np.array(x, dtype=object)`, where `x` may hold Tensors."""

    opened: dict[int, tuple[NDArray, Tensor]] = {}  # By the id of each array of elements.

    def nested(x: Any) -> Any:
        if isinstance(x, Tensor) and x.ndim:
            elements = of_elements(x)
            opened[id(elements)] = elements, x
            return elements
        if isinstance(x, Tensor):
            return _Boxed(x if views.is_scalar(x) else x[()])
        return list(map(nested, x)) if isinstance(x, list | tuple) and holds_tensor(x) else x

    out = np.array(nested(x), object, **options)
    for index in np.ndindex(out.shape):
        if isinstance(item := out.item(index), _Boxed):
            out[index] = item.value
        elif id(item) in opened:  # The lists are ragged, so NumPy has kept this array whole.
            out[index] = opened[id(item)][1]
    return out


class _Boxed:
    """Hides a scalar Tensor from NumPy, which would try to convert it."""

    def __init__(self, value: Tensor) -> None:
        self.value = value
