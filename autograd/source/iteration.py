"""The hooks for loops, unpacking and `with` statements."""

import itertools
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd.engine.mutation import buffers
from autograd.source import special
from autograd.source.calls import callee
from autograd.source.lifting import is_subclassed
from autograd.source.rewriting import Pattern, hook

_BUILT_IN = frozenset({range, tuple, list, dict, str, zip, enumerate, map, types.GeneratorType})


@hook
def iterated(x: Any) -> Any:
    """An iterable with the items of `x`, in which any Python that makes them is followed."""
    kind = type(x)
    if kind in _BUILT_IN:
        return x
    if kind is np.flatiter and x.base.dtype.kind in "fc":
        return _flat_elements(x)
    if kind in buffers.ORDINARY:
        return _elements(x) if x.ndim == 1 and x.dtype.kind in "fc" else x
    if special.is_compiled(kind):
        return x
    if is_subclassed(x) and x.ndim and not special.followed_method(x, "__iter__"):
        return map(callee(x.__getitem__), range(len(x))) if x.dtype.kind in "fc" else x
    if (start := special.followed_method(x, "__iter__")) is not None:
        iterator = callee(start)(x)
        if (advance := special.followed_method(iterator, "__next__")) is not None:
            return _advanced(iterator, advance)
        if isinstance(iterator, Iterator):
            return iterator
    elif not hasattr(kind, "__iter__") and (get := special.followed_method(x, "__getitem__")):
        return _indexed(x, get)
    return x


@hook
def delegated(x: Any) -> Any:
    """The operand of `yield from`. One with a generator's methods must get those calls itself."""
    is_generator = any(hasattr(type(x), name) for name in ("send", "throw"))
    return x if is_generator else iterated(x)


@hook
def iterated_async(x: Any) -> Any:
    """`iterated`, for `async for`."""
    if (start := special.followed_method(x, "__aiter__")) is None:
        return x
    iterator = callee(start)(x)
    return _AsyncSteps(callee(iterator.__anext__)) if hasattr(iterator, "__anext__") else x


class _AsyncSteps:
    __slots__ = ("__anext__",)

    def __init__(self, step: Any) -> None:
        self.__anext__ = step

    def __aiter__(self) -> "_AsyncSteps":
        return self


def _elements(x: Any) -> Iterator[Any]:
    """The loop may write to the array, so each element is looked at only when its turn comes."""
    for k, element in enumerate(x):
        yield element if element == element else buffers.get(x, k)


def _flat_elements(flat: Any) -> Iterator[Any]:
    for element in flat:
        if element != element:
            element = buffers.get(flat.base, np.unravel_index(flat.index - 1, flat.base.shape))
        yield element


def _advanced(iterator: object, advance: Any) -> Iterator[Any]:
    step = types.MethodType(callee(advance), iterator)
    return itertools.starmap(step, itertools.repeat(()))


def _indexed(x: object, get: Any) -> Iterator[Any]:
    for k in itertools.count():
        try:
            item = callee(get)(x, k)
        except (IndexError, StopIteration):
            return
        yield item


@hook
def unpacked(x: Any, pattern: Pattern) -> Any:
    """`x`, ready to be assigned to nested targets such as `(a, b), c`."""
    items = iterated(x)
    if tuple not in map(type, pattern):
        return items
    try:
        iterator = iter(items)
    except TypeError:
        return x  # Python gives its own error.
    star = pattern.index("*") if "*" in pattern else None
    values = list(itertools.islice(iterator, len(pattern) + 1 if star is None else None))
    for k, inner in enumerate(pattern):
        at = k if star is None or k < star else k + len(values) - len(pattern)
        if isinstance(inner, tuple) and 0 <= at < len(values):
            values[at] = unpacked(values[at], inner)
    return values


@hook
def each_unpacked(x: Any, pattern: Pattern) -> Iterator[Any]:
    """The items of `x`, for a loop whose target is a tuple."""
    if tuple in map(type, pattern):
        return map(unpacked, iterated(x), itertools.repeat(pattern))
    return map(iterated, iterated(x))


@hook
def entered(manager: Any) -> Any:
    """A context manager that does what `manager` does, with its methods followed."""
    methods = [special.followed_method(manager, name) for name in ("__enter__", "__exit__")]
    return manager if None in methods else _Entered(manager, *methods)


@hook
def entered_async(manager: Any) -> Any:
    """`entered`, for `async with`."""
    methods = [special.followed_method(manager, name) for name in ("__aenter__", "__aexit__")]
    return manager if None in methods else _Entered(manager, *methods)


class _Entered:
    """Its special methods are slots, so that Python calls the twins with no frame in between."""

    __slots__ = ("__aenter__", "__aexit__", "__enter__", "__exit__")

    def __init__(self, manager: object, enter: Any, leave: Any) -> None:
        self.__enter__ = self.__aenter__ = types.MethodType(callee(enter), manager)
        self.__exit__ = self.__aexit__ = types.MethodType(callee(leave), manager)
