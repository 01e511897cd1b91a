"""Answers questions about the type of a Tensor as they would be answered for its plain value."""

import types
import typing
from typing import Any

import numpy as np

from autograd.core import labels
from autograd.core.sizes import Size, for_layout
from autograd.core.tensor import Tensor, raw
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.ops.families import zeros
from autograd.source import special
from autograd.source.calls import callee
from autograd.source.lifting import Lifter, bare, is_subclassed
from autograd.source.rewriting import hook

_MOST_AXES = 64
ASKED_OF_THE_SPECIMEN = frozenset({"__class__", "__array_priority__", "_data"})


def specimen(t: Tensor) -> Any:
    """A plain value of the type, dtype and shape that `t` stands for. Its elements are zeros."""
    if t.is_weak:
        return t.dtype.type(0).item()
    if views.is_scalar(t) and not backend.on_device(raw(t)):
        return t.dtype.type(0)
    return labels.labelled_like(zeros(for_layout(t.shape), t.dtype, t), t)


def type_of(x: object) -> type:
    """`type(x)` in followed code. A Parameter or a user's subclass of Tensor keeps its class."""
    if type(x) is Size:
        return int
    if not isinstance(x, Tensor) or (type(x) is not Tensor and labels.bare(x) is x):
        return type(x)
    if type(x) is Tensor and type(x.primal) is np.ndarray and x.ndim:
        return np.ndarray
    return type(specimen(x))


def attribute(t: Tensor, name: str) -> Any:
    return type_of(t) if name == "__class__" else getattr(specimen(t), name)


def is_instance(t: Tensor, classes: Any) -> bool:
    """`isinstance(t, classes)` in followed code."""
    if isinstance(classes, tuple) or typing.get_origin(classes) in (types.UnionType, typing.Union):
        return any(is_instance(t, each) for each in typing.get_args(classes) or classes)
    if isinstance(classes, type) and Tensor in classes.__mro__:
        return isinstance(t, classes)
    return isinstance(specimen(t), classes)


class _Tester(type):
    """The class of the stand-ins that `pattern_class` makes."""

    tested: type

    def __instancecheck__(cls, x: object) -> bool:
        return is_instance(x, cls.tested) if isinstance(x, Tensor) else isinstance(x, cls.tested)


_TESTERS: dict[type, type] = {}


@hook
def pattern_class(cls: Any) -> Any:
    """The class to use for `cls` in a `case`. It also matches the Tensors that stand for one."""
    if not isinstance(cls, type) or cls is bool or issubclass(cls, Tensor):
        return cls
    if not any(
        issubclass(kind, cls)
        for kind in (np.ndarray, np.float64, np.float32, np.complex128, np.int64)
    ):
        return cls
    if cls not in _TESTERS:
        bases = (cls,) if cls in (float, complex) else ()  # `float(x)` binds the subject itself.
        _TESTERS[cls] = _Tester(cls.__name__, bases, {"tested": cls})
    return _TESTERS[cls]


def converted(x: Any, lifts: bool = True) -> Any:
    """`x`, for NumPy to make an array of, with tracked values brought out of any other object.

    An `__array__` method on the way is followed. If it `lifts`, plain arrays are lifted too.
    """
    lift = Lifter() if lifts else Lifter(lambda array: array)
    x = lift(x)
    has_objects = any(array.dtype.hasobject for array in lift.arrays) or (
        lifts and bool(lift.subclassed) and lift.has_tracked()
    )
    if has_objects or any(not isinstance(each, Tensor) for each in lift.others):
        return _opened(x, 0)
    return x


def _opened(x: Any, depth: int) -> Any:
    """`x`, with Tensors or lists of them in place of the objects that hold some."""
    if isinstance(x, Tensor | str | bytes | dict | type) or depth > _MOST_AXES:
        return x
    if is_subclassed(x):
        return bare(x)
    if isinstance(x, np.ndarray):
        return (
            _opened(x.tolist(), depth) if x.dtype.hasobject and Tensor in map(type, x.flat) else x
        )
    if (method := special.followed_method(x, "__array__")) is not None:
        new = callee(method)(x)
    elif hasattr(x, "__array__") or not (hasattr(x, "__len__") and hasattr(x, "__getitem__")):
        return x
    elif isinstance(x, list | tuple) or type(x).__name__ == "deque":
        new = [_opened(each, depth + 1) for each in x]
    elif (get := special.followed_method(x, "__getitem__")) and not hasattr(x, "keys"):
        try:
            new = [_opened(callee(get)(x, k), depth + 1) for k in range(len(x))]
        except (LookupError, TypeError):  # It is no sequence after all.
            return x
    else:
        return x
    lift = Lifter()
    new = lift(new)
    return new if lift.tensors else x
