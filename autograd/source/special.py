"""Looks up the special methods that Python calls for operators and other syntax."""

from collections.abc import Iterable
from types import FunctionType
from typing import Any

from autograd.source.twins import is_followed

MISSING: Any = object()
_IMMUTABLE_TYPE, _HEAP_TYPE = 1 << 8, 1 << 9  # These are flags of a class.


def lookup(classes: Iterable[type], name: str) -> Any:
    """The attribute `name` of the first of `classes` to define it, or `MISSING`. No code runs."""
    for base in classes:
        if name in (namespace := base.__dict__):
            return namespace[name]
    return MISSING


def is_compiled(kind: type) -> bool:
    """Whether the class is known to be written in C, so that it has no method to follow."""
    return kind.__flags__ & (_IMMUTABLE_TYPE | _HEAP_TYPE) != _HEAP_TYPE


def followed_method(x: object, name: str) -> FunctionType | None:
    """The function that the class of `x` has under `name`, if that is one to follow."""
    kind = type(x)
    if is_compiled(kind):
        return None
    found = lookup(kind.__mro__, name)
    return found if is_followed(found) else None
