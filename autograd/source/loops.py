"""The hooks that offer each loop to `jit`, which may run it as a routine instead of Python.

    for i in range(n):          for i in looping(SITE, deferred(range, n)):
        ...                         ...
    while step > 1e-9:          while goes_on(SITE) and step > 1e-9:
        ...                         ...

If `jit` takes the loop, the hook gives the function's variables their final values, and Python's
own loop ends at once. Outside `jit`, the hooks do nothing.
"""

import ast
import ctypes
import itertools
import math
import sys
import threading
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any, NamedTuple, Protocol

import numpy as np

from autograd.core.sizes import Size, first_size, is_size
from autograd.core.tensor import ACTIVE, Tensor, Trace, enclosing, holds_tensor
from autograd.engine.mutation.buffers import window
from autograd.source import leftovers, locating, members
from autograd.source.calls import prepare
from autograd.source.comprehensions import COLLECTED, as_function
from autograd.source.iteration import each_unpacked, iterated
from autograd.source.lifting import is_plain_array
from autograd.source.rewriting import DEFERRED, Pattern, Site, hook

STAGERS: dict[Trace, "Stager"] = {}  # For each tracer of `jit` that is running, in any thread.


class Deferred(NamedTuple):
    """A call such as `range(n)` or `zip(a, b)`, which is made only if Python runs the loop."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Request(NamedTuple):
    """A loop that is about to run.

    Attributes:
        iterable: What a `for` goes through.
        length: The number of its items, if that is known beforehand. It may be a Size.
        done: The number of iterations that Python has run already.
        variables: The function's variables.
        sole: The ids of the arrays and lists among them that nothing else refers to.
    """

    site: Site
    iterable: Any
    length: int | None
    done: int
    variables: Mapping[str, Any]
    sole: set[int]
    file: str
    qualname: str
    namespace: Mapping[str, Any]
    private_prefix: str


class Ending(NamedTuple):
    """How a loop that `jit` has run has ended, and the variables that it has changed."""

    variables: Mapping[str, Any]
    has_broken: bool = False
    has_returned: bool = False
    result: Any = None


class Stager(Protocol):
    asked: dict[Site, int]  # The iterations that Python has run of each `while` that is on offer.

    def wants(self, site: Site, length: int | None) -> bool:
        """Whether the loop is worth offering."""

    def take_loop(self, request: Request) -> Ending | bool:
        """Run the rest of the loop, or else say whether to ask again after one more iteration."""

    def unrolled(self, site: Site, done: int, length: int | None) -> None:
        """Python has run `done` iterations of a loop that was not taken."""


class _Latest(threading.local):
    ending: Ending | None = None


_LATEST = _Latest()


def _stager() -> Stager | None:
    """The stager of the innermost trace that must see each op, if that has one."""
    return next((STAGERS.get(trace) for trace in enclosing(ACTIVE.get()) if trace.inspects), None)


@hook
def deferred(f: Any, /, *args: Any, **kwargs: Any) -> Any:
    if STAGERS and any(f is each for each in DEFERRED) and _stager() is not None:
        return Deferred(f, args, kwargs)
    return prepare(f, *map(_forced, args), **kwargs)()


def _forced(x: Any) -> Any:
    return prepare(x.function, *map(_forced, x.args), **x.kwargs)() if type(x) is Deferred else x


def _length_of_range(*args: int) -> int:
    return len(range(*args))


def length_of(x: Any) -> int | None:
    """The number of items of `x`, if that is known and does not depend on a tracked value."""
    if type(x) is not Deferred:
        if (isinstance(x, Tensor) or is_plain_array(x)) and x.ndim:
            return x.shape[0]
        return len(x) if isinstance(x, range | list | tuple | dict) else None
    if x.function is itertools.count:
        return None
    if x.function in (range, np.ndindex):
        if holds_tensor(x.args):
            return None
        if x.function is range and (size := first_size(x.args)) is not None:
            return size.table.computed(_length_of_range, *x.args)
        return _length_of_range(*x.args) if x.function is range else int(np.prod(x.args))
    lengths: list[Any] = list(map(length_of, x.args[:1] if x.function is enumerate else x.args))
    if None in lengths or not lengths:
        return None
    is_product = x.function is itertools.product
    return math.prod(lengths) ** x.kwargs.get("repeat", 1) if is_product else min(lengths)


def can_index(x: Any) -> bool:
    """Whether `item_of` takes `x`."""
    if type(x) is not Deferred:
        return isinstance(x, Tensor) or (is_plain_array(x) and x.dtype.kind in "biufc")
    if x.function is range:
        return all(type(each) in (int, Size) for each in x.args)
    if x.function is enumerate:
        return can_index(x.args[0]) and {*map(type, (*x.args[1:], *x.kwargs.values()))} <= {int}
    is_known = (x.function is zip and not x.kwargs) or (x.function is reversed and len(x.args) == 1)
    return is_known and all(map(can_index, x.args))


def item_of(x: Any, k: Any) -> Any:
    """Item number `k` of what a loop goes through. Unlike an iterator, this pins no Size."""
    if type(x) is not Deferred:
        return members.item(x if type(k) is int or isinstance(x, Tensor) else window(x), k)
    if x.function is range:
        start, _, step = (*((0, *x.args) if len(x.args) == 1 else x.args), 1)[:3]
        k = k if type(step) is int and step == 1 else k * step
        return k if type(start) is int and start == 0 else start + k
    if x.function is enumerate:
        start = sum([*x.args[1:], *x.kwargs.values()])
        return item_of(Deferred(range, (start, 0), {}), k), item_of(x.args[0], k)
    if x.function is zip:
        return tuple(item_of(each, k) for each in x.args)
    return item_of(x.args[0], length_of(x.args[0]) - 1 - k)  # type: ignore[operator]


@hook
def looping(site: Site, x: Any, pattern: Pattern | None) -> Any:
    """The iterable of a `for` statement."""
    if STAGERS and (stager := _stager()) is not None:
        return _offered(stager, site, x, pattern, sys._getframe(1))
    return _unpacked(x, pattern)


def _unpacked(x: Any, pattern: Pattern | None) -> Any:
    return iterated(x) if pattern is None else each_unpacked(x, pattern)


def _offered(
    stager: Stager, site: Site, x: Any, pattern: Pattern | None, frame: FrameType
) -> Iterator[Any]:
    items, done, length, is_open = None, 0, length_of(x), True
    while True:
        if is_open and (length is None or done < length):
            answer = _offer(stager, frame, site, x, length, done)
            if answer is None:
                return
            is_open = answer
        if items is None and is_open and is_size(length) and done < length and can_index(x):
            yield from _unpacked([item_of(x, done)], pattern)
            done += 1
            continue
        if items is None:
            items = itertools.islice(_unpacked(_forced(x), pattern), done, None)
        try:
            item = next(items)
        except StopIteration:
            return
        yield item
        del item
        done += 1
        stager.unrolled(site, done, length)


@hook
def goes_on(site: Site) -> bool:
    """Whether Python should test the condition of a `while` statement."""
    if not STAGERS or (stager := _stager()) is None:
        return True
    done = stager.asked[site] = stager.asked.get(site, -1) + 1
    answer = _offer(stager, sys._getframe(1), site, None, None, done)
    if answer is not True:
        del stager.asked[site]
    return answer is not None


@hook
def collecting(site: Site, consumer: object, x: Any, pattern: Pattern | None) -> Any:
    """The first iterable of a list comprehension, or of a generator that `consumer` adds up."""
    if STAGERS and (consumer is None or consumer is sum) and (stager := _stager()) is not None:
        function = as_function(site.loop, consumer is sum)
        inner, length, frame = Site(function, function.body[-2]), length_of(x), sys._getframe(1)
        if length != 0 and stager.wants(inner, length):
            names = [y for part in site.loop.generators for y in ast.walk(part.target)]
            hidden = {y.id for y in names if type(y) is ast.Name and type(y.ctx) is ast.Store}
            variables = {name: y for name, y in frame.f_locals.items() if name not in hidden}
            variables[COLLECTED] = [] if consumer is None else 0
            ending = stager.take_loop(_request(frame, inner, x, length, 0, variables, set()))
            if isinstance(ending, Ending):
                _LATEST.ending = Ending({}, result={**variables, **ending.variables}[COLLECTED])
                return ()
    return _unpacked(_forced(x), pattern)


@hook
def collected(result: Any) -> Any:
    """The `result` of a comprehension, unless `jit` has run its loop."""
    return result if not STAGERS or _LATEST.ending is None else result_of_loop()


def _request(frame: FrameType, *fields: Any) -> Request:
    code = frame.f_code
    where = code.co_filename, code.co_qualname, frame.f_globals, locating.private_prefix(code)
    return Request._make([*fields, *where])


def _offer(
    stager: Stager, frame: FrameType, site: Site, x: Any, length: int | None, done: int
) -> bool | None:
    """None if the loop has been run. Otherwise, whether to offer it again."""
    if not stager.wants(site, length):
        return False
    variables = dict(frame.f_locals)
    ending = stager.take_loop(_request(frame, site, x, length, done, variables, _sole(variables)))
    if isinstance(ending, bool):
        return ending
    frame.f_locals.update(ending.variables)
    if sys.version_info < (3, 13):  # There, `f_locals` is only a copy.
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
    is_asked = ending.has_returned or (ending.has_broken and site.loop.orelse)
    _LATEST.ending = ending if is_asked else None
    return None


# A loop that `jit` has run looks exhausted to Python. Its `else` asks these how it really ended.


@hook
def has_returned() -> bool:
    return _LATEST.ending is not None and _LATEST.ending.has_returned


@hook
def result_of_loop() -> Any:
    found, _LATEST.ending = _LATEST.ending, None
    return found and found.result


@hook
def is_exhausted() -> bool:
    found, _LATEST.ending = _LATEST.ending, None
    return found is None


def _references(variables: Mapping[str, Any]) -> dict[str, int]:
    return {name: sys.getrefcount(variables[name]) for name in variables}


def _calibrated() -> int:
    """The reference count of an object that one variable holds. It depends on Python's version."""
    probe = object()
    count = _references(dict(sys._getframe().f_locals))["probe"]
    del probe
    return count


_ALONE = _calibrated()


def _sole(variables: Mapping[str, Any]) -> set[int]:
    counts = _references(variables)
    alone = [x for name, x in variables.items() if counts[name] - leftovers.holds(x) <= _ALONE]
    arrays = [x for x in alone if (isinstance(x, Tensor) or is_plain_array(x)) and x.base is None]
    return set(map(id, [*arrays, *[x for x in alone if type(x) is list]]))
