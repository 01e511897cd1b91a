"""What HIPS's `autograd.numpy` takes or has, and NumPy does not."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from autograd import numpy as namespace
from autograd.core.operands import as_array
from autograd.core.types import Array
from autograd.ops.families import constant
from autograd.transforms.grad import Function

__all__ = ["make_diagonal"]


def make_diagonal(D: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A diagonal matrix for each vector of `D`."""
    if offset or (axis1, axis2) not in ((-1, -2), (-2, -1)):
        raise NotImplementedError("make_diagonal takes only offset=0, axis1=-1, axis2=-2")
    x = as_array(D)
    return np.where(constant(np.eye(x.shape[-1], dtype=bool), x), x[..., None], 0)


def _taking_iterables(join: Function) -> Function:
    @functools.wraps(join)
    def joined(*args: Any, **kwargs: Any) -> Array:
        if args and not hasattr(args[0], "__getitem__") and isinstance(args[0], Iterable):
            return join(list(args[0]), *args[1:], **kwargs)  # a generator, or a dict's values
        return join(*args, **kwargs)

    return joined


_names = vars(namespace)
for _name in ("column_stack", "concatenate", "hstack", "stack", "vstack"):
    _names[_name] = _taking_iterables(_names[_name])
_names.update(concat=_names["concatenate"], make_diagonal=make_diagonal)
