"""Makes `frame @ t` and `series @ t` differentiable, for a pandas object and a Tensor `t`.

pandas leaves its other operators to a Tensor. Its `dot` does not: it converts the Tensor to an
array, multiplies by that, and wraps the result. The conversion is therefore the only moment at
which the Tensor has control. It computes the product there, and hands pandas a stand-in that
carries the product through the remaining two steps:

- A Series gets an array of objects, one of which turns the sum of products into the real product.
- A DataFrame gets an array of NaN. The constructor that would wrap its result is replaced for the
  length of that call, and returns the real product instead.
"""

import functools
import sys
from types import FrameType

import numpy as np

from autograd.core.tensor import Tensor
from autograd.core.types import Array, NDArray

_WRAPPER = "_constructor_sliced"  # The attribute with which a DataFrame constructs a Series.
_waiting: dict[FrameType, Array] = {}  # The product for each running call of `DataFrame.dot`.


def stand_in(frame: FrameType, t: Tensor) -> NDArray | None:
    """The stand-in for `t` in the `dot` running in `frame`, or None for an unknown `dot`."""
    left = frame.f_locals.get("self")
    if left is None or not t.ndim or (left.ndim == 2 and _WRAPPER not in frame.f_code.co_names):
        return None
    product = t.__rmatmul__(left)
    if left.ndim == 1:
        terms = np.zeros(len(left), object)
        terms[-1] = _Absorbing(product, len(left) == 1)
        return terms
    _waiting[frame] = product
    vars(left)[_WRAPPER] = functools.partial(_wrapped, left)
    return np.full(len(t), np.nan)


def _wrapped(table: object, *args: object, **kwargs: object) -> object:
    """Stands in for the `_WRAPPER` of the DataFrame `table`, until its `dot` has returned."""
    product = _waiting.pop(sys._getframe(1), None)
    if not any(each.f_locals["self"] is table for each in list(_waiting)):
        vars(table).pop(_WRAPPER, None)
    return getattr(type(table), _WRAPPER)(*args, **kwargs) if product is None else product


class _Absorbing:
    """The last term of a sum of products. Whatever is added to it, the sum is `result`."""

    __array_ufunc__ = None

    def __init__(self, result: Array, is_alone: bool) -> None:
        self._result, self._is_alone = result, is_alone

    def __rmul__(self, factor: object) -> "Array | _Absorbing":
        return self._result if self._is_alone else self

    def __radd__(self, others: object) -> Array:
        return self._result
