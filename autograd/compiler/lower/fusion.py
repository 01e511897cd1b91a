"""Groups of elementwise nodes and reductions over one shape, each of which becomes one loop."""

import collections
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.ir.program import Value
from autograd.core.types import Shape
from autograd.kernels import plan

MAX_REGIONS = 27
_SHORT_ROW = 8  # a shorter row cannot fill a vector, so it is not made the inner loop


class Pieces(NamedTuple):
    """An array that is never made: boxes of other arrays, each at its `start`, over a `rest`.

    A loop that reads it runs once for each region that the boxes' edges cut out.
    """

    shape: Shape
    boxes: tuple[tuple[Shape, plan.Access], ...]
    rest: plan.Access | None

    def cuts(self) -> set[tuple[int, int]]:
        """Each edge inside the array, as an axis and a place on it."""
        return {
            (axis, edge)
            for start, box in self.boxes
            for axis, (low, n) in enumerate(zip(start, box.shape, strict=True))
            for edge in (low, low + n)
            if 0 < edge < self.shape[axis]
        }

    def box(self, start: Sequence[int], shape: Shape) -> plan.Access:
        for corner, box in self.boxes:
            inside = [k - low for k, low in zip(start, corner, strict=True)]
            if all(0 <= k < n for k, n in zip(inside, box.shape, strict=True)):
                return box.box(inside, shape)
        assert self.rest is not None
        return self.rest.box(start, shape)

    def parts(self) -> list[plan.Access]:
        return [box for _, box in self.boxes] + ([] if self.rest is None else [self.rest])


def count_regions(cuts: set[tuple[int, int]]) -> int:
    axes = [axis for axis, _ in cuts]
    return math.prod(axes.count(axis) + 1 for axis in set(axes))


class Load(NamedTuple):
    source: Any  # an Access of the group's shape, or Pieces
    code: str  # the type of its value, which a sum's buffer is wider than


class Group:
    """An operand is a Load, or the Value of an earlier member."""

    __slots__ = ("closed", "cost", "cuts", "loads", "members", "reductions", "shape")

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.members: list[tuple[Value, plan.Formula, Sequence[Any]]] = []
        self.reductions: list[tuple[Value, Any, tuple[int, ...], str]] = []  # operand, axes, how
        self.loads: dict[Load, None] = {}
        self.cuts: set[tuple[int, int]] = set()
        self.cost = 0
        self.closed = False

    def values(self) -> list[Value]:
        return [each[0] for each in self.members] + [each[0] for each in self.reductions]

    def absorb(self, other: "Group") -> None:
        self.members += other.members
        self.reductions += other.reductions
        self.loads |= other.loads
        self.cuts |= other.cuts
        self.cost += other.cost

    def _order(self) -> list[int]:
        """The axes as most of the data has them in memory, unless that makes the rows short."""
        shape = self.shape
        if len(shape) < 2:
            return list(range(len(shape)))
        sources = [load.source for load in self.loads]
        arrays = [x.parts()[0] if type(x) is Pieces else x for x in sources]

        def distinct(x: plan.Access) -> int:
            return math.prod(n for n, step in zip(shape, x.strides, strict=True) if step)

        votes: collections.Counter[Shape] = collections.Counter()
        for x in arrays:
            order = list(range(len(shape)))
            walked = [k for k in order if x.strides[k] and shape[k] > 1]
            in_memory = sorted(walked, key=lambda k: -abs(x.strides[k]))
            for place, k in zip(walked, in_memory, strict=True):
                order[place] = k
            votes[tuple(order)] += distinct(x)
        order = list(max(sorted(votes), key=votes.__getitem__))  # a tie goes to row-major
        if math.prod(shape) < _SHORT_ROW**2:
            return order
        steps = [x.strides for x in arrays]
        for _, _, axes, _ in self.reductions:
            kept = tuple(1 if k in axes else n for k, n in enumerate(shape))
            steps.append(plan.allocate(None, kept, order).broadcast(shape).strides)
        ordered = [tuple(each[k] for k in order) for each in steps]
        runs, _ = plan.coalesce(tuple(shape[k] for k in order), ordered)
        if len(runs) > 1 and runs[-1] < _SHORT_ROW and runs[-2] > 2 * runs[-1]:
            length = 1
            while length < runs[-1]:
                length *= shape[order[-1]]
                order.insert(0, order.pop())
        return order

    def _regions(self) -> Iterator[tuple[Shape, Shape]]:
        edges = [
            sorted({0, n, *[edge for axis, edge in self.cuts if axis == k]})
            for k, n in enumerate(self.shape)
        ]
        for spans in itertools.product(*map(itertools.pairwise, edges)):
            yield tuple(low for low, _ in spans), tuple(high - low for low, high in spans)

    def emit(
        self, is_needed: Callable[[Value], bool], is_output: Callable[[Value], bool]
    ) -> tuple[list[plan.Loop], dict[Value, plan.Access]]:
        """The loops, and where they leave the values that are still needed."""
        shape, order = self.shape, self._order()
        registers: dict[Any, int] = {load: k for k, load in enumerate(self.loads)}
        statements, stores = [], []
        sources = [load.source for load in self.loads]
        loops: list[plan.Loop] = []
        found = {}
        for value, formula, operands in self.members:
            statements.append((formula, tuple([registers[x] for x in operands])))
            registers[value] = len(registers)
            if is_needed(value):
                found[value] = plan.allocate(
                    value.dtype, shape, None if is_output(value) else order
                )
                stores.append((registers[value], formula.result, plan.SET))
                sources.append(found[value])
        for value, operand, axes, how in self.reductions:
            # In double precision, a long sum of float32 is at least as accurate as NumPy's.
            dtype = np.dtype("f8") if how == plan.SUM and value.dtype.kind == "f" else value.dtype
            kept = tuple(1 if k in axes else n for k, n in enumerate(shape))
            total = plan.allocate(dtype, kept, order)
            loops.append(plan.move(plan.scalar(plan.neutral(how, dtype)), total))
            found[value] = total.regroup(value.shape)
            stores.append((registers[operand], plan.code_of(dtype), how))
            sources.append(total.broadcast(shape))
        loads = [
            (plan.code_of((x.parts()[0] if type(x) is Pieces else x).buffer.dtype), code)
            for x, code in self.loads
        ]
        body = plan.Body(tuple(loads), tuple(statements), tuple(stores))
        if not shape:
            return [*loops, plan.Loop(body, shape, sources)], found
        for start, extent in self._regions():
            accesses = [x.box(start, extent).transpose(order) for x in sources]
            minor = 16 * math.prod(extent) < math.prod(shape)
            loops.append(plan.Loop(body, accesses[0].shape, accesses, minor))
        return loops, found
