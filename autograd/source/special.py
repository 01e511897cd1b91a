"""Looks up the special methods that Python calls for operators and other syntax."""

import functools
from collections.abc import Iterable
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from autograd.source.twins import is_followed

MISSING: Any = object()
_COMPARISONS = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_NAMES = "add sub mul truediv pow floordiv mod matmul lshift rshift and or xor lt le gt ge eq ne"
_UFUNCS = """add subtract multiply divide power floor_divide remainder matmul left_shift right_shift
    bitwise_and bitwise_or bitwise_xor less less_equal greater greater_equal equal not_equal"""
_SYMBOLS = "+ - * / ** // % @ << >> & | ^ < <= > >= == !="
_IMMUTABLE_TYPE = 1 << 8  # The flag of a class whose attributes cannot be set.
HEAP_TYPE = 1 << 9  # The flag of a class that was made at run time.


class Operator(NamedTuple):
    """A binary operator, with the names of its special methods."""

    method: str
    reflected: str
    in_place: str | None  # A comparison has none.
    ufunc: np.ufunc
    symbol: str


def _operator(name: str, ufunc: str, symbol: str) -> Operator:
    function = getattr(np, ufunc)
    if name in _COMPARISONS:
        return Operator(f"__{name}__", f"__{_COMPARISONS[name]}__", None, function, symbol)
    return Operator(f"__{name}__", f"__r{name}__", f"__i{name}__", function, symbol)


OPERATORS = list(map(_operator, _NAMES.split(), _UFUNCS.split(), _SYMBOLS.split()))
UNARY = {"__neg__": np.negative, "__pos__": np.positive, "__invert__": np.invert, "__abs__": np.abs}


def lookup(classes: Iterable[type], name: str) -> Any:
    """The attribute `name` of the first of `classes` to define it, or `MISSING`. No code runs."""
    for base in classes:
        if name in (namespace := base.__dict__):
            return namespace[name]
    return MISSING


def bound(method: Any, x: object) -> Any:
    """A special method of the class of `x`, as Python prepares it for a call."""
    if x is None:  # To `__get__`, None means that there is no instance.
        return functools.partial(method, x)
    get = getattr(type(method), "__get__", None)
    return method if get is None else get(method, x, type(x))


def is_compiled(kind: type) -> bool:
    """Whether the class is known to be written in C, so that it has no method to follow."""
    return kind.__flags__ & (_IMMUTABLE_TYPE | HEAP_TYPE) != HEAP_TYPE


def followed_method(x: object, name: str) -> FunctionType | None:
    """The function that the class of `x` has under `name`, if that is one to follow."""
    kind = type(x)
    if is_compiled(kind):
        return None
    found = lookup(kind.__mro__, name)
    return found if is_followed(found) else None
