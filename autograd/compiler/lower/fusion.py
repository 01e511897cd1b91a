"""Groups of elementwise nodes and reductions over one shape, each of which becomes one loop.

Note [Fusion]
-------------
Run op by op, `np.sum(np.exp(x) * y)` passes over memory three times and makes two arrays:

    %2 = exp(%0)                     total = 0
    %3 = multiply(%2, %1)    ==>     for i in range(n):
    %4 = sum(%3)                         total += exp(x[i]) * y[i]

The three nodes form one `Group`. A value from outside the group is a `Load`. A value from inside it
stays in a register, and is stored only if a node outside the group needs it too.

`PlanBuilder` forms the groups. A node joins the open groups of its operands, which merges them. A
group is closed, and emits its loop, when one of its values is needed in memory: by an op that
cannot fuse, at another shape, or as the finished result of a reduction. A group that grows too
large is closed as well.

A concatenation or a padded array is not built either. It is described by `Pieces`, and a loop that
reads it is cut at the edges of the pieces. For `np.concatenate([a, b]) * 2`:

    for i in range(len(a)): out[i] = a[i] * 2
    for i in range(len(b)): out[len(a) + i] = b[i] * 2
"""

import collections
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, final

import numpy as np

from autograd.compiler.ir.program import Value
from autograd.core.types import Axes, Shape
from autograd.kernels import plan

MAX_REGIONS = 27  # This allows two cuts along each of three axes.
_SHORT_ROW = 8  # A shorter row cannot fill a vector register, so it is not made the inner loop.


Cuts: TypeAlias = set[tuple[int, int]]  # Each is an axis, and an index at which a region starts.


@final
class Pieces(NamedTuple):
    """An array that is described by its parts, and not built.

    Each of `boxes` is the index at which a part starts, and that part. Elements outside every box
    come from `rest`. A loop that reads it runs once for each region that the boxes' edges cut out.
    """

    shape: Shape
    boxes: tuple[tuple[Shape, plan.Access], ...]
    rest: plan.Access | None

    def cuts(self) -> Cuts:
        """The edges of the boxes that lie inside the array."""
        return {
            (axis, edge)
            for start, box in self.boxes
            for axis, (low, n) in enumerate(zip(start, box.shape, strict=True))
            for edge in (low, low + n)
            if 0 < edge < self.shape[axis]
        }

    def box(self, start: Sequence[int], shape: Shape) -> plan.Access:
        """The access to one region, which must not cross a cut."""
        for corner, box in self.boxes:
            inside = [k - low for k, low in zip(start, corner, strict=True)]
            if all(0 <= k < n for k, n in zip(inside, box.shape, strict=True)):
                return box.box(inside, shape)
        assert self.rest is not None
        return self.rest.box(start, shape)

    def parts(self) -> list[plan.Access]:
        return [box for _, box in self.boxes] + ([] if self.rest is None else [self.rest])


def count_regions(cuts: Cuts) -> int:
    axes = [axis for axis, _ in cuts]
    return math.prod(axes.count(axis) + 1 for axis in set(axes))


Location: TypeAlias = plan.Access | Pieces  # Where the elements of a computed value are.


class Load(NamedTuple):
    """An operand that comes from outside the group."""

    source: Location  # It has the group's shape.
    code: str  # The dtype code of the value. The buffer of a sum may have a wider dtype.


GroupOperand: TypeAlias = Load | Value  # A Value here is an earlier member of the same group.


class Member(NamedTuple):
    """An elementwise node in a group."""

    value: Value
    formula: plan.Formula
    operands: Sequence[GroupOperand]


class Reduction(NamedTuple):
    """A reduction in a group. Its value is complete only once the loop has ended."""

    value: Value
    operand: GroupOperand
    axes: Axes
    mode: plan.StoreMode


class Group:
    """The nodes that will run as one loop over `shape`; see Note [Fusion]."""

    __slots__ = ("cost", "cuts", "loads", "members", "reductions", "shape", "temporaries")

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.members: list[Member] = []
        self.reductions: list[Reduction] = []
        self.loads: dict[Load, None] = {}  # This is an ordered set.
        self.cuts: Cuts = set()
        self.cost = 0
        self.temporaries: set[plan.Buffer] = set()  # The large ones, which it keeps alive.

    def values(self) -> list[Value]:
        return [each.value for each in self.members] + [each.value for each in self.reductions]

    def absorb(self, other: "Group") -> None:
        self.members += other.members
        self.reductions += other.reductions
        self.loads |= other.loads
        self.cuts |= other.cuts
        self.cost += other.cost
        self.temporaries |= other.temporaries

    def _axis_order(self) -> list[int]:
        """The axes from the outermost loop to the innermost.

        They follow the memory order of most of the data, unless the inner loop would then be short.
        """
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
            for position, k in zip(walked, in_memory, strict=True):
                order[position] = k
            votes[tuple(order)] += distinct(x)
        order = list(max(sorted(votes), key=votes.__getitem__))  # A tie goes to row-major order.
        if math.prod(shape) < _SHORT_ROW**2:
            return order
        steps = [x.strides for x in arrays]
        for _, _, axes, _ in self.reductions:
            kept = tuple(1 if k in axes else n for k, n in enumerate(shape))
            steps.append(plan.allocate(np.dtype(bool), kept, order).broadcast(shape).strides)
        ordered = [tuple(each[k] for k in order) for each in steps]
        runs, _ = plan.coalesce(tuple(shape[k] for k in order), ordered)
        if len(runs) > 1 and runs[-1] < _SHORT_ROW and runs[-2] > 2 * runs[-1]:
            length = 1
            while length < runs[-1]:
                length *= shape[order[-1]]
                order.insert(0, order.pop())
        return order

    def _regions(self) -> Iterator[tuple[Shape, Shape]]:
        """The start and the shape of each region between the cuts."""
        edges = [
            sorted({0, n, *[edge for axis, edge in self.cuts if axis == k]})
            for k, n in enumerate(self.shape)
        ]
        for spans in itertools.product(*map(itertools.pairwise, edges)):
            yield tuple(low for low, _ in spans), tuple(high - low for low, high in spans)

    def emit(
        self, is_needed: Callable[[Value], bool], is_output: Callable[[Value], bool]
    ) -> tuple[list[plan.Loop], dict[Value, plan.Access]]:
        """The loops, and the arrays in which they leave the values that are still needed."""
        shape, order = self.shape, self._axis_order()
        registers: dict[GroupOperand, int] = {load: k for k, load in enumerate(self.loads)}
        statements, stores = [], []
        sources = [load.source for load in self.loads]
        loops: list[plan.Loop] = []
        stored = {}
        for value, formula, operands in self.members:
            statements.append(plan.Statement(formula, tuple([registers[x] for x in operands])))
            registers[value] = len(registers)
            if is_needed(value):
                stored[value] = plan.allocate(
                    value.dtype, shape, None if is_output(value) else order
                )
                stores.append(plan.Store(registers[value], formula.result, plan.SET))
                sources.append(stored[value])
        for value, operand, axes, mode in self.reductions:
            # In double precision, a long sum of float32 is at least as accurate as NumPy's.
            dtype = np.dtype("f8") if mode == plan.SUM and value.dtype.kind == "f" else value.dtype
            kept = tuple(1 if k in axes else n for k, n in enumerate(shape))
            total = plan.allocate(dtype, kept, order)
            loops.append(plan.move(plan.scalar(plan.neutral(mode, dtype)), total))
            stored[value] = total.regroup(value.shape)
            stores.append(plan.Store(registers[operand], plan.code_of(dtype), mode))
            sources.append(total.broadcast(shape))
        loads = [
            plan.Load(plan.code_of((x.parts()[0] if type(x) is Pieces else x).buffer.dtype), code)
            for x, code in self.loads
        ]
        body = plan.Body(tuple(loads), tuple(statements), tuple(stores))
        if not shape:
            return [*loops, plan.Loop(body, shape, [x.box((), ()) for x in sources])], stored
        for start, extent in self._regions():
            accesses = [x.box(start, extent).transpose(order) for x in sources]
            minor = 16 * math.prod(extent) < math.prod(shape)
            loops.append(plan.Loop(body, accesses[0].shape, accesses, minor))
        return loops, stored
