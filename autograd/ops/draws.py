"""The ops that draw from one of NumPy's generators, in a program of `jit`'s."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Effect, Kind
from autograd.core.types import ArrayType, DType, NDArray, Shape
from autograd.ops.results import broadcast_shape

# The generators among the arguments of the compiled call that is running.
GIVEN: ContextVar[Sequence[Any]] = ContextVar("autograd_generators", default=())


class Draw(NamedTuple):
    """A call of a generator's method, apart from its size and its numeric parameters.

    Attributes:
        source: The generator, or its position among those that the call is `GIVEN`.
        names: The keywords of the parameters.
        options: Any other keywords, with their values.
        event: The shape of one draw, for a distribution of vectors.
    """

    source: Any
    method: str
    names: tuple[str, ...]
    options: tuple[tuple[str, object], ...]
    event: Shape
    dtype: DType

    def __str__(self) -> str:
        return self.method

    @property
    def sources(self) -> list[Any]:
        return [self.source]

    def prepared(self, size: Shape | None, params: Sequence[Any]) -> Callable[[], Any]:
        method = getattr(generator_of(self.source), self.method)
        if self.method == "permutation":
            return functools.partial(method, *size or ())
        named = dict(zip(self.names, params, strict=True), **dict(self.options))
        return functools.partial(method, size=size, **named)


def generator_of(source: Any) -> Any:
    return GIVEN.get()[source] if type(source) is int else source


def _draw(call: Draw, size: Shape | None, *params: Any) -> NDArray:
    out = call.prepared(size, params)()
    return out if isinstance(out, np.ndarray) else call.dtype.type(out)


def _result(call: Draw, size: Shape | None, *params: Any) -> ArrayType:
    if size is None:
        size = () if call.event or call.method == "choice" else broadcast_shape(*params)
    return ArrayType((*size, *call.event), call.dtype)


draw = define_op("draw", _draw, kind=Kind.INTERNAL, effect=Effect.EXTERNAL, result=_result)


# The draws of one iteration of a loop. An int is a site, and a pair is an inner loop: the number of
# its iterations, and its own order.
Order: TypeAlias = list["int | tuple[int, Order]"]
# One call of these for many numbers gives what many calls for a few would give.
_IN_BULK = frozenset("standard_normal random standard_exponential normal uniform".split())


def _visits(order: Order) -> Iterator[int]:
    for item in order:
        yield from [item] if isinstance(item, int) else [*_visits(item[1])] * item[0]


class Schedule:
    """The draws of a loop. Each of its `sites` has the arguments of a `draw`, all constant."""

    def __init__(self) -> None:
        self.sites: list[Sequence[Any]] = []
        self.order: Order = []

    def __str__(self) -> str:
        return ", ".join(str(site[0]) for site in self.sites)

    @property
    def sources(self) -> list[Any]:
        return [site[0].source for site in self.sites]

    @functools.cached_property
    def visits(self) -> list[int]:
        """The sites in the order in which one iteration comes to them."""
        return list(_visits(self.order))

    @property
    def is_uniform(self) -> bool:
        """Whether all the sites draw from one distribution, which can be drawn from in bulk."""
        call, _, *params = self.sites[0]
        if call.method not in _IN_BULK or any(np.ndim(x) for site in self.sites for x in site[2:]):
            return False
        return all(site[0] == call and list(site[2:]) == params for site in self.sites)


def _results(schedule: Schedule, count: int) -> tuple[ArrayType, ...]:
    types = [_result(*site) for site in schedule.sites]
    return tuple(
        ArrayType((count * schedule.visits.count(k), *x.shape), x.dtype)
        for k, x in enumerate(types)
    )


def _draws(schedule: Schedule, count: int) -> tuple[NDArray, ...]:
    types, visits = _results(schedule, count), schedule.visits
    if schedule.is_uniform:
        call, _, *params = schedule.sites[0]
        owners = np.repeat(visits, [math.prod(types[k].shape[1:]) for k in visits])
        table = call.prepared((count, len(owners)), params)()
        parts = [table[:, owners == k] for k in range(len(types))] if len(types) > 1 else [table]
        return tuple(part.reshape(x.shape) for part, x in zip(parts, types, strict=True))
    found: list[list[Any]] = [[] for _ in types]
    calls = [call.prepared(size, params) for call, size, *params in schedule.sites]
    steps = [(found[k].append, calls[k]) for k in visits]
    for _ in range(count):
        for keep, call in steps:
            keep(call())
    return tuple(np.array(y, x.dtype).reshape(x.shape) for y, x in zip(found, types, strict=True))


# This makes the draws of `count` iterations of a loop beforehand, in the loop's order. Its results
# have a row for each visit to a site.
draws = define_op("draws", _draws, kind=Kind.INTERNAL, effect=Effect.EXTERNAL, result=_results)
DRAWING = (draw, draws)
