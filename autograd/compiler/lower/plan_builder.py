"""Collects the steps of a plan, and keeps track of where each value is; see Note [Fusion].

Groups are formed by a greedy rule that looks only at the latest nodes. A program that repeats
itself, such as an unrolled loop, therefore gives loops that repeat, and each is compiled once.
"""

import collections
import math
from collections.abc import Hashable, Sequence

import numpy as np

from autograd.compiler.ir.constants import key_of
from autograd.compiler.ir.formulas import COMPLEX_TYPES, TYPES
from autograd.compiler.ir.program import Term, Value
from autograd.compiler.lower.fusion import (
    MAX_REGIONS,
    Cuts,
    Group,
    GroupOperand,
    Load,
    Location,
    Member,
    Pieces,
    Reduction,
    count_regions,
)
from autograd.core.op import Op
from autograd.core.types import Axes, DType, NDArray, Number, Shape
from autograd.kernels import backend, plan

# A group's cost counts its loads and ops. Past the hard limit the group is always closed, and past
# the soft limit it is closed at a known seam.
_SOFT_LIMIT, _HARD_LIMIT = 60, 200
_LOAD_COST = 3
# An open group keeps what it loads alive. So it loads only a few temporaries of many elements.
_MOST_TEMPORARIES, _MANY = 10, 1 << 14


class PlanBuilder:
    """Keeps the steps so far, the open groups, and the location of each computed value."""

    def __init__(self, uses: collections.Counter[Value], outputs: set[Value], on_gpu: bool) -> None:
        self.on_gpu = on_gpu
        self.steps: list[plan.Step] = []
        # `uses` counts the uses that are still to come. Being an output is one that never comes.
        self.uses, self.outputs = uses, outputs
        self._locations: dict[Value, Location] = {}
        self._open: dict[Value, Group] = {}  # The group of each value that is not yet computed.
        self._reduced: set[Value] = set()
        # For each buffer: the values that it holds, and the fused nodes that load from it.
        self._holders: dict[plan.Buffer, list[Value]] = collections.defaultdict(list)
        self._readers: dict[plan.Buffer, list[Value]] = collections.defaultdict(list)
        self._constants: dict[Hashable, tuple[NDArray | Number, plan.Access]] = {}
        self._recent_ops: tuple[Op, ...] = ()
        self._seams: set[tuple[Op, ...]] = set()  # The runs of ops after which a group was cut.

    def add(self, step: plan.Step) -> None:
        """Append `step`, unless it is a loop over no elements."""
        if type(step) is not plan.Loop or 0 not in step.shape:
            self.steps.append(step)

    def put(self, value: Value, location: Location) -> None:
        """Record where `value` is."""
        self._locations[value] = location
        for part in location.parts() if type(location) is Pieces else [location]:
            self._holders[part.buffer].append(value)

    def constant(self, x: NDArray | Number, dtype: DType | str | None = None) -> plan.Access:
        """The access to a constant. A number is converted to `dtype`, and an array is not."""
        array = x if backend.is_buffer(x) else None
        key = (key_of(x), dtype) if array is None else id(x)
        if key not in self._constants:
            with np.errstate(all="ignore"):
                if array is None:
                    access = plan.scalar(np.array(x, dtype)[()])
                else:
                    access = _constant_access(array)
            self._constants[key] = x, access  # Holding `x` keeps its id from being reused.
        return self._constants[key][1]

    def find(self, x: Term) -> Location:
        """Where `x` is. If it is in an open group, that group is closed first."""
        if type(x) is not Value:
            return self.constant(x)
        if x in self._open:
            self.close(self._open[x])
        return self._locations[x]

    def strided(self, x: Term) -> plan.Access:
        """`x` as one Access, whose buffer may have a wider dtype."""
        location = self.find(x)
        if type(location) is Pieces:
            assert type(x) is Value
            location = self.copy(x)
            self.put(x, location)
        return location

    def exact(self, x: Term) -> plan.Access:
        """`x` as one Access, whose buffer has the dtype of `x`."""
        access = self.strided(x)
        if type(x) is Value and access.buffer.dtype != x.dtype:
            access = self.copy(x)
            self.put(x, access)
        return access

    def converted(self, x: Term, dtype: DType) -> plan.Access:
        """`x` as one Access, whose buffer has that `dtype`."""
        return self.exact(x) if x.dtype == dtype else self.copy(x, dtype)

    def copy(self, x: Term, dtype: DType | None = None) -> plan.Access:
        """`x` in a new row-major buffer, which by default has the dtype of `x`."""
        target = plan.allocate(x.dtype if dtype is None else dtype, x.shape)
        self.move(self.find(x) if dtype is None else self.exact(x), target)
        return target

    def move(self, source: Location, target: plan.Access, mode: plan.StoreMode = plan.SET) -> None:
        """Add the steps that store `source` in `target`."""
        if type(source) is Pieces:
            if source.rest is not None:
                self.move(source.rest, target)
            for start, box in source.boxes:
                self.move(box, target.box(start, box.shape))
        elif _can_move(source.buffer.dtype, target.buffer.dtype):
            self.add(plan.move(source, target, mode))
        else:
            assert mode == plan.SET
            self.add(plan.Call("copy", _identity, [source], [target]))

    def writable(self, x: Term) -> plan.Access:
        """Memory with the values of `x` that the current node may change, copied if need be."""
        location = self.find(x)
        if type(x) is not Value or type(location) is Pieces or self.uses[x] > 1:
            return self.copy(x)
        buffer = location.buffer
        if not buffer.is_scratch or buffer.dtype != x.dtype or not location.is_whole():
            return self.copy(x)
        for reader in self._readers.pop(buffer, ()):
            if reader in self._open:
                self.close(self._open[reader])
        holders = [y for y in dict.fromkeys(self._holders[buffer]) if y is not x and self.uses[y]]
        if sum(math.prod(y.shape) for y in holders) >= buffer.size:
            return self.copy(x)
        for y in holders:  # Small views are cheaper to copy than the whole array.
            self.put(y, self.copy(y))
        del self._holders[buffer]
        return location

    def close(self, group: Group) -> None:
        """Emit the loops of `group`, after which its values are in memory."""
        loops, found = group.emit(lambda x: self.uses[x] > 0, self.outputs.__contains__)
        for loop in loops:
            self.add(loop)
        for value in group.values():
            del self._open[value]
        for value, location in found.items():
            self.put(value, location)

    def is_open(self, x: object) -> bool:
        """Whether `x` is an elementwise member of an open group, which its consumer can join."""
        return type(x) is Value and x in self._open and x not in self._reduced

    def fuse(
        self, node: Value, formula: plan.Formula, args: Sequence[Term | Number | Pieces]
    ) -> None:
        """Add the elementwise `node` to a group."""
        self._recent_ops = (*self._recent_ops[-5:], node.op)
        group, operands = self._join_group(node, node.shape, args, formula.operands)
        group.members.append(Member(node, formula, operands))
        group.cost += formula.cost

    def reduce(self, node: Value, x: Value, axes: Axes, mode: plan.StoreMode) -> None:
        """Add `node`, which reduces `x` over `axes`, to a group."""
        group, (operand,) = self._join_group(node, x.shape, [x], [plan.code_of(x.dtype)])
        group.reductions.append(Reduction(node, operand, axes, mode))
        group.cost += _LOAD_COST
        self._reduced.add(node)

    def _join_group(
        self,
        node: Value,
        shape: Shape,
        args: Sequence[Term | Number | Pieces],
        codes: Sequence[str],
    ) -> tuple[Group, list[GroupOperand]]:
        """Merge or close the groups of `args`. Returns the group of `node`, and its operands."""
        opened = self._open
        for x in args:
            if type(x) is Value and x in opened and (x.shape != shape or x in self._reduced):
                self.close(opened[x])
        groups = list({opened[x]: None for x in args if type(x) is Value and x in opened})
        cuts = self._cuts(shape, args) if shape else None
        while groups and self._too_large(groups, cuts):
            groups.sort(key=lambda each: each.cost)
            self.close(groups.pop())
        group = max(groups, key=lambda each: each.cost) if groups else Group(shape)
        for other in groups:
            if other is not group:
                group.absorb(other)
                opened.update(dict.fromkeys(other.values(), group))
        operands: list[GroupOperand] = []
        for x, code in zip(args, codes, strict=True):
            if type(x) is Value and x in opened:
                operands.append(x)
            else:
                operands.append(self._load(group, node, x, code))
        opened[node] = group
        return group, operands

    def _cuts(self, shape: Shape, args: Sequence[Term | Number | Pieces]) -> Cuts:
        """The cuts that `args` bring to a loop. A value that would bring too many is built."""
        cuts: Cuts = set()
        for x in args:
            if type(x) is Pieces:
                cuts = cuts | x.cuts()
            elif type(x) is Value and type(pieces := self._locations.get(x)) is Pieces:
                more = cuts | pieces.cuts()
                if pieces.shape == shape and count_regions(more) <= MAX_REGIONS:
                    cuts = more
                else:
                    self.strided(x)
        return cuts

    def _too_large(self, groups: Sequence[Group], cuts: Cuts | None) -> bool:
        """Whether merging `groups` would give a loop with too many regions or too much code."""
        if cuts is not None and count_regions(cuts.union(*[g.cuts for g in groups])) > MAX_REGIONS:
            return True
        if sum([len(group.temporaries) for group in groups]) > _MOST_TEMPORARIES:
            if len(set().union(*[group.temporaries for group in groups])) > _MOST_TEMPORARIES:
                return True
        cost = sum([group.cost for group in groups])
        if cost > _HARD_LIMIT:
            self._seams.add(self._recent_ops)
        # Cutting after the same ops as before makes the next group the same as the last.
        return cost > _SOFT_LIMIT and self._recent_ops in self._seams

    def _load(self, group: Group, node: Value, x: Term | Number | Pieces, code: str) -> Load:
        """The load of `x` in `group`. A Python number is converted to the dtype `code`."""
        if type(x) is Value:
            location, code = self._locations[x], plan.code_of(x.dtype)
        elif type(x) is Pieces:
            location = x
        else:
            location = self.constant(x, getattr(x, "dtype", code))
            code = plan.code_of(location.buffer.dtype)
        load = Load(location if type(location) is Pieces else location.broadcast(group.shape), code)
        if load not in group.loads:
            group.loads[load] = None
            group.cost += _LOAD_COST
            if type(location) is Pieces:
                group.cuts |= location.cuts()
            for part in location.parts() if type(location) is Pieces else [location]:
                self._readers[part.buffer].append(node)
                if part.buffer.is_scratch and part.buffer.size >= _MANY:
                    group.temporaries.add(part.buffer)
        return load


def _can_move(source: DType, target: DType) -> bool:
    """Whether generated code can store an element of the dtype `source` as a `target`."""
    return source == target if source in COMPLEX_TYPES else source in TYPES and target in TYPES


def _identity(x: NDArray) -> NDArray:
    return x


def _constant_access(x: NDArray) -> plan.Access:
    """The access to a constant array. A broadcast axis is stored only once."""
    core = backend.without_repeats(x)
    order = sorted(range(x.ndim), key=lambda k: -abs(core.strides[k]))
    flat = core.transpose(order).ravel()
    layout = plan.allocate(x.dtype, core.shape, order)
    return layout._replace(buffer=plan.Buffer(x.dtype, flat.size, flat)).broadcast(x.shape)
