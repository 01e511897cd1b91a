"""The names of users' functions, for messages and for the functions that wrap them."""

import functools
from typing import TypeVar

Wrapper = TypeVar("Wrapper")


def name_of(fn: object) -> str:
    name = getattr(fn, "__qualname__", None) or getattr(fn, "__name__", None)
    is_module = hasattr(type(fn), "extra_repr")  # The repr of an `nn.Module` lists all its layers.
    return str(name or (type(fn).__name__ if is_module else repr(fn)))


def named_after(fn: object, wrapper: Wrapper) -> Wrapper:
    """Give `wrapper` the name and docstring of `fn`, which may be any callable."""
    if not callable(fn):
        raise TypeError(f"expected a function, but got {type(fn).__name__}: pass f, not f(x)")
    functools.update_wrapper(wrapper, fn, updated=())  # type: ignore[arg-type]
    return wrapper
