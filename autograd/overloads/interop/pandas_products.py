"""Makes `frame @ t` and `series @ t` give `t`'s product.

pandas leaves its other operators to a Tensor. Its `dot` does not: it converts the Tensor to an
array, multiplies by that, and wraps the result. The conversion is therefore the only moment at
which the Tensor is asked. It computes the product there, and hands pandas a stand-in that carries
the product through the remaining two steps.
"""

import functools
import sys
from types import FrameType
from typing import Any

import numpy as np

from autograd.core.tensor import Tensor

_WRAPPER = "_constructor_sliced"  # what a DataFrame makes its Series with
_waiting: dict[FrameType, Any] = {}  # the product for each call of `dot` that is under way


def stand_in(frame: FrameType, t: Tensor) -> Any:
    """What to convert `t` to for the `dot` in `frame`. None if that is not the `dot` known here."""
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


def _wrapped(frame_object: Any, *args: Any, **kwargs: Any) -> Any:
    """Shadows one DataFrame's `_WRAPPER` until its `dot` has returned."""
    product = _waiting.pop(sys._getframe(1), None)
    if not any(each.f_locals["self"] is frame_object for each in list(_waiting)):
        vars(frame_object).pop(_WRAPPER, None)
    return getattr(type(frame_object), _WRAPPER)(*args, **kwargs) if product is None else product


class _Absorbing:
    """The last term of a sum of products. Whatever is added to it, the sum is `result`."""

    __array_ufunc__ = None

    def __init__(self, result: Any, is_alone: bool) -> None:
        self._result, self._is_alone = result, is_alone

    def __rmul__(self, factor: Any) -> Any:
        return self._result if self._is_alone else self

    def __radd__(self, others: Any) -> Any:
        return self._result
