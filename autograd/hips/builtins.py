"""HIPS's `autograd.builtins`. Containers are never wrapped here, so they are Python's own."""

import builtins
from typing import Any

from autograd.core.tensor import Tensor, current, raw

__all__ = ["DictBox", "dict", "isinstance", "list", "tuple", "type"]

dict, list, tuple = builtins.dict, builtins.list, builtins.tuple
DictBox = dict


def type(x: Any) -> Any:
    """The type of `x`, or of the value that a Tensor stands for."""
    if not builtins.isinstance(x, Tensor):
        return builtins.type(x)
    if x.is_weak:
        return complex if x.dtype.kind == "c" else float
    value = raw(current(x))
    return builtins.type(value) if value.ndim == x.ndim or x.ndim else x.dtype.type


def isinstance(x: Any, kinds: Any) -> bool:
    """Whether `x`, or the value that a Tensor stands for, is one of `kinds`."""
    return builtins.isinstance(x, kinds) or issubclass(type(x), kinds)
