"""Adds to `autograd.numpy` the names and argument forms that HIPS has and NumPy lacks."""

import functools
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from autograd import numpy as namespace
from autograd.core.operands import as_array
from autograd.core.types import Array
from autograd.hips import extend, tracer
from autograd.numpy import numpy_boxes, numpy_vjps
from autograd.ops.families import constant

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


_names = vars(namespace)
for _name in ("column_stack", "concatenate", "hstack", "stack", "vstack"):
    _names[_name] = _taking_iterables(_names[_name])
_names.update(concat=_names["concatenate"], make_diagonal=make_diagonal)

# These two modules have been released with all the names of `tracer` and of `extend`. They cannot
# import those themselves, because `autograd.numpy` is a layer below this package.
for _module, _source in ((numpy_boxes, tracer), (numpy_vjps, extend)):
    vars(_module).update({name: getattr(_source, name) for name in [*_source.__all__, "__all__"]})
