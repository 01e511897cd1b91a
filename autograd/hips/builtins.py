"""HIPS's `autograd.builtins`. Containers are never wrapped here, so their types are Python's."""

import builtins
from types import UnionType
from typing import TypeAlias

from autograd.core.tensor import Tensor, current, raw

__all__ = ["DictBox", "dict", "isinstance", "list", "tuple", "type"]

dict = builtins.dict
"""Python's own `dict`."""
list = builtins.list
"""Python's own `list`."""
tuple = builtins.tuple  # type: ignore[type-arg]
"""Python's own `tuple`."""
DictBox = builtins.dict
"""Python's own `dict`."""

_Kinds: TypeAlias = builtins.type | UnionType | builtins.tuple["_Kinds", ...]


def type(x: object) -> builtins.type:
    """Find the type of a value, looking through a Tensor.

    Args:
        x: Any value.

    Returns:
        The type of `x`, or of the array or number that a Tensor stands for.
    """
    if not builtins.isinstance(x, Tensor):
        return builtins.type(x)
    if x.is_weak:
        return complex if x.dtype.kind == "c" else float
    value = raw(current(x))
    return builtins.type(value) if value.ndim == x.ndim or x.ndim else x.dtype.type


def isinstance(x: object, kinds: _Kinds) -> bool:
    """Test the type of a value, looking through a Tensor.

    Args:
        x: Any value.
        kinds: A class, a union of classes or a tuple of them.

    Returns:
        Whether `x`, or the array or number that a Tensor stands for, is one of `kinds`.
    """
    return builtins.isinstance(x, kinds) or issubclass(type(x), kinds)
