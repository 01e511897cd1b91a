"""Random draws in a staged loop.

A routine may be run again in parts, so it cannot call a generator. All of its draws are therefore
made beforehand, in the order that Python would make them, and each site reads its rows one by one.
That order is known only if no site is ever skipped. So each site counts its visits, and the counts
are checked once the loop has ended.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from autograd.compiler.capture.tracing import Tracer
from autograd.compiler.ir.program import LoopStopped
from autograd.compiler.loops.ir import INT, Memory, Unstageable
from autograd.compiler.loops.scalars import Number
from autograd.compiler.staging.boundary import Boundary
from autograd.compiler.staging.lowering import element_or_view
from autograd.compiler.staging.views import Ref
from autograd.core.sizes import substituted
from autograd.core.tensor import decided, holds_tensor
from autograd.core.types import Array, ArrayType, OpArgument
from autograd.ops.draws import Order, Schedule, draw, draws

_MOST_NUMBERS = 1 << 27  # The most that one site may draw.
_SKIPS = "it does not make the same draws in each iteration"


class Draws:
    """The sites of one loop."""

    def __init__(self, boundary: Boundary, tracer: Tracer) -> None:
        self._boundary, self._tracer, self.drawing = boundary, tracer, tracer.drawing
        self._schedule, self._count = Schedule(), 0
        self._orders: dict[object, Order] = {}  # That of each inner loop, by its token.
        self._visits: list[tuple[Memory, int]] = []  # Each site's counter, and its final value.

    def next(self, args: Sequence[OpArgument], loops: Sequence[tuple[object, int]]) -> Any:
        """The result of a `draw` within `loops`, each of which is a token and a number of trips."""
        if holds_tensor(args[2:]):
            raise Unstageable(
                "it draws with parameters that vary, other than a location or a scale"
            )
        args = substituted(list(args), int)
        one: Any = draw.result(*args)
        rows = math.prod(trips for _, trips in loops)
        if rows * math.prod(one.shape) > _MOST_NUMBERS:
            raise Unstageable("its number of draws is not known beforehand, or is too large")
        order, site, self._count = self._schedule.order, len(self._visits), loops[0][1]
        for token, trips in loops[1:]:
            if token not in self._orders:
                order.append((trips, self._orders.setdefault(token, [])))
            order = self._orders[token]
        order.append(site)
        self._schedule.sites.append(args)
        boundary, arrays, builder = (
            self._boundary,
            self._boundary.arrays,
            self._boundary.arrays.builder,
        )
        table = boundary.given(ArrayType((rows, *one.shape), one.dtype), lambda: self._made[site])
        counter = boundary.state(builder.constant(0, INT), INT)
        self._visits.append((counter.memory, rows))
        row = arrays.at(counter, ()).scalar
        builder.store(counter.memory, 0, builder.scalar(builder.add(row, 1)))
        found = element_or_view(arrays, table, (Number(row),))
        return arrays.copy(found) if type(found) is Ref else found

    @functools.cached_property
    def _made(self) -> Any:
        return self._tracer.process(draws, [self._schedule, self._count])

    def check(self, outputs: Mapping[Memory, Array]) -> None:
        """Refuse a run of the routine that has skipped a draw."""
        if any(int(decided(outputs[counter])) != rows for counter, rows in self._visits):
            raise LoopStopped(_SKIPS)
