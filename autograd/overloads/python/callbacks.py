"""The standard library's functions that iterate over their arguments, or call them."""

import collections
import concurrent.futures
import functools
import heapq
import itertools
import math
import operator
import threading
import types
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from autograd.core.tensor import Tensor
from autograd.engine.mutation import rows
from autograd.engine.mutation.shadows import SHADOWS
from autograd.source import leftovers, operators, routes, special
from autograd.source.calls import callee
from autograd.source.iteration import iterated
from autograd.source.lifting import ATOMS, lifted
from autograd.source.routes import Args, Function, Kwargs, Route, Thunk, direct, replaces, route

_ALL = range(1000)
_CALLBACK_NAMES = ("key", "func", "target", "function")


def _taking(iterables: Collection[int] = (), callbacks: Collection[int] = ()) -> Route:
    """The route of a function with iterables and callbacks at these positions of its arguments."""

    def call(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
        given = [
            _followed(x) if k in callbacks else iterated(x) if k in iterables else x
            for k, x in enumerate(args)
        ]
        for name in _CALLBACK_NAMES if kwargs else ():
            if name in kwargs:
                kwargs = {**kwargs, name: _followed(kwargs[name])}
        return partial(f, *given, **kwargs)

    return call


def _followed(callback: Any) -> Any:
    return callback if callback is None else callee(callback)


route(list, tuple, set, frozenset, enumerate, collections.deque)(_taking([0]))
route(itertools.islice, itertools.cycle, itertools.tee, itertools.pairwise)(_taking([0]))
route(itertools.combinations, itertools.combinations_with_replacement, itertools.permutations)(
    _taking([0])
)
route(zip, itertools.product, itertools.zip_longest, itertools.compress)(_taking(_ALL))
route(map, filter, itertools.filterfalse, itertools.takewhile, itertools.dropwhile)(
    _taking(_ALL, [0])
)
route(itertools.groupby)(_taking([0], [1]))
route(heapq.nsmallest, heapq.nlargest)(_taking([1], [2]))
route(functools.cmp_to_key)(_taking((), [0]))
route(threading.Thread)(_taking((), [1]))
route(concurrent.futures.ThreadPoolExecutor.submit)(_taking((), [1]))


@route(concurrent.futures.Executor.map)
def _map_in_pool(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    """A pool of processes pickles its function by name, so only threads get the twin."""
    in_threads = args and isinstance(args[0], concurrent.futures.ThreadPoolExecutor)
    return (_taking(range(2, 1000), [1]) if in_threads else direct)(f, args, kwargs)  # type: ignore[return-value]


@replaces(itertools.chain)
def _chain(*iterables: Iterable[Any]) -> Iterator[Any]:
    return itertools.chain.from_iterable(map(iterated, iterables))


@route(dict)
def _dict(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    """A mapping is read by its keys, so only other iterables are replaced by their items."""
    return partial(f, *[x if hasattr(x, "keys") else iterated(x) for x in args], **kwargs)


@route(iter)
def _iter(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    if len(args) == 1 and (method := special.followed_method(args[0], "__iter__")) is not None:
        return partial(callee(method), *args)
    return partial(f, iterated(args[0])) if len(args) == 1 else _taking((), [0])(f, args, kwargs)  # type: ignore[return-value]


@route(next)
def _next(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    if args and (method := special.followed_method(args[0], "__next__")) is not None:
        return partial(f, map(callee(method), args[:1]), *args[1:])
    if args and type(args[0]) is np.flatiter:
        return partial(f, iterated(args[0]), *args[1:])
    return partial(f, *args, **kwargs)


@route(reversed)
def _reversed(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    if (
        len(args) == 1 and iterated(args[0]) is not args[0]
        if args and hasattr(args[0], "ndim")
        else False
    ):
        return partial(iterated, args[0][::-1])
    if len(args) == 1 and (method := special.followed_method(args[0], "__reversed__")) is not None:
        return partial(callee(method), *args)
    return partial(f, *args, **kwargs)


@replaces(itertools.starmap)
def _starmap(function: Function, iterable: Iterable[Any], /) -> Iterator[Any]:
    return itertools.starmap(callee(function), map(iterated, iterated(iterable)))


@route(functools.reduce)
def _reduce(f: Function, args: Args, kwargs: Kwargs) -> Thunk | None:
    return _taking([1], [0])(f, args, kwargs)


@replaces(itertools.accumulate)
def _accumulate(
    iterable: Iterable[Any], func: Function | None = None, **options: Any
) -> Iterator[Any]:
    return itertools.accumulate(iterated(iterable), callee(func or operator.add), **options)


@route(any, all)
def _any_or_all(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    return partial(f, *[map(operators.tested, iterated(x)) for x in args], **kwargs)


def _folded(original: Function, op: Function, iterable: Iterable[Any], start: Any) -> Any:
    """`sum` or `math.prod`. Python's own does the leading numbers, since it rounds less."""
    items, rest = iter(iterated(iterable)), []

    def numbers() -> Iterator[Any]:
        for x in items:
            if type(x) not in ATOMS:
                rest.append(x)
                return
            yield x

    total = original(numbers(), start=start) if type(start) in ATOMS else start
    for x in itertools.chain(rest, items):
        total = operator.call(*operators.binary(op, total, x))
    return total


@replaces(sum)
def _sum(iterable: Iterable[Any], /, start: Any = 0) -> Any:
    if type(iterable) is list and rows.has_rows(iterable):
        return operator.call(*operators.binary(operator.add, start, rows.total(iterable)))
    return _folded(sum, operator.add, iterable, start)


@replaces(math.prod)
def _prod(iterable: Iterable[Any], /, *, start: Any = 1) -> Any:
    return _folded(math.prod, operator.mul, iterable, start)


@route(min, max, sorted)
def _ordering(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    if len(args) == 1:
        args = (iterated(args[0]),)
    elif not kwargs and all(type(x) is Tensor or type(x) in ATOMS for x in args):
        return partial(f, *args)
    return partial(f, *args, **_with_key(kwargs))


def _with_key(kwargs: Kwargs) -> Kwargs:
    """The options of a function that compares items, so that the comparisons are followed."""
    key = _followed(kwargs.get("key"))
    if not SHADOWS:
        return {**kwargs, "key": key} if key else kwargs
    return {**kwargs, "key": lambda x: _comparable(x if key is None else key(x))}


def _comparable(x: Any) -> Any:
    return _Compared(x) if special.followed_method(x, "__lt__") else lifted(x)


class _Compared:
    """Stands for an object whose own comparisons may read an array that holds tracked values."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __lt__(self, other: Any) -> Any:
        return operator.call(
            *operators.binary(operator.lt, self.value, getattr(other, "value", other))
        )

    def __gt__(self, other: Any) -> Any:
        return operator.call(
            *operators.binary(operator.gt, self.value, getattr(other, "value", other))
        )


def _of_list(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    leftovers.note(f.__self__)
    if f.__name__ == "sort":
        return partial(f, *args, **_with_key(kwargs))
    return partial(f, *map(iterated, args), **kwargs)


def _find(f: Any) -> Route | None:
    if type(f) is types.BuiltinMethodType and f.__name__ in ("sort", "extend", "from_iterable"):
        if f.__self__ is itertools.chain:
            return lambda f, args, kwargs: partial(f, *[map(iterated, iterated(x)) for x in args])
        return _of_list if isinstance(f.__self__, list | collections.deque) else None
    if type(f) is types.MethodType and type(f.__self__).__name__ == "ThreadPool":
        is_pool = type(f.__self__).__module__ == "multiprocessing.pool"
        return (
            _taking((), [0]) if is_pool and ("map" in f.__name__ or "apply" in f.__name__) else None
        )
    return None


routes.FINDERS.append(_find)
