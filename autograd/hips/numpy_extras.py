"""Adds to `autograd.numpy` the names and argument forms that HIPS has and NumPy lacks."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd import numpy as namespace
from autograd.core import trees
from autograd.core.operands import as_array
from autograd.core.tensor import Tensor, holds_tensor
from autograd.core.types import Array
from autograd.hips import extend, tracer
from autograd.numpy import numpy_boxes, numpy_vjps
from autograd.ops.families import constant
from autograd.overloads.python import object_arrays

__all__ = ["make_diagonal"]


def make_diagonal(D: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Make a diagonal matrix of each vector along the last axis.

    Args:
        D: The diagonals.
        offset: It must be 0.
        axis1: It must be -1 or -2.
        axis2: It must be the other of those two.

    Returns:
        An array with one more axis than `D`.
    """
    if offset or (axis1, axis2) not in ((-1, -2), (-2, -1)):
        raise NotImplementedError("make_diagonal takes only offset=0, axis1=-1, axis2=-2")
    x = as_array(D)
    return np.where(constant(np.eye(x.shape[-1], dtype=bool), x), x[..., None], 0)


def _taking_iterables(join: Callable[..., Array]) -> Callable[..., Array]:
    """Let a function such as `stack` take its arrays from a generator or from a dict's values."""

    @functools.wraps(join)
    def joined(*args: object, **kwargs: object) -> Array:
        if args and not hasattr(args[0], "__getitem__") and isinstance(args[0], Iterable):
            return join(list(args[0]), *args[1:], **kwargs)
        return join(*args, **kwargs)

    return joined


def _taking_objects(create: Callable[..., Array]) -> Callable[..., Array]:
    """Let `array` or `asarray` take `dtype=object`, and arrays of objects, with tracked numbers.

    HIPS gives one tracked array for both. Items that make no array of numbers stay objects.
    """

    @functools.wraps(create)
    def created(*args: Any, **kwargs: Any) -> Array:
        if not args or (len(args) == 1 and not kwargs and type(args[0]) is not np.ndarray):
            return create(*args, **kwargs)
        x, dtype = args[0], args[1] if len(args) > 1 else kwargs.get("dtype")
        wants_objects = dtype is not None and np.dtype(dtype) == object
        if type(x) is np.ndarray and x.dtype == object and dtype is not None and not wants_objects:
            x = items if holds_tensor(items := x.tolist()) else x
        if not wants_objects or not holds_tensor(x):
            return create(x, *args[1:], **kwargs)
        if not _is_regular(x):
            return object_arrays.array_of(x, ndmin=kwargs.get("ndmin", 0))
        return create(x, None, *args[2:], **{k: v for k, v in kwargs.items() if k != "dtype"})

    return created


def _is_regular(x: object) -> bool:
    """Whether nested lists of Tensors and other values have the form of an array of numbers."""
    plain = trees.replace(lambda t: np.zeros(t.shape) if isinstance(t, Tensor) else t, x)
    try:
        return np.array(plain).dtype.kind in "biufc"
    except ValueError:
        return False


_names = vars(namespace)
for _name in ("array", "asarray"):
    _names[_name] = _taking_objects(_names[_name])
    _names[_name].__wrapped__ = getattr(np, _name)  # `jit` knows a function in a loop by this.
for _name in ("column_stack", "concatenate", "hstack", "stack", "vstack"):
    _names[_name] = _taking_iterables(_names[_name])
_names.update(concat=_names["concatenate"], make_diagonal=make_diagonal)

# These two modules have been released with all the names of `tracer` and of `extend`. They cannot
# import those themselves, because `autograd.numpy` is a layer below this package.
for _module, _source in ((numpy_boxes, tracer), (numpy_vjps, extend)):
    vars(_module).update({name: getattr(_source, name) for name in [*_source.__all__, "__all__"]})
