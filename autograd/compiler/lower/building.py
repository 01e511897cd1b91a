"""The state of a plan that is being built.

An elementwise node or a reduction joins the open groups of its operands, and a group is closed,
into a loop, when something else needs one of its values. So a program with a period gives loops
with that period, and their code is compiled once.
"""

import collections
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.compiler.ir.constants import key_of
from autograd.compiler.ir.program import Value
from autograd.compiler.lower.formulas import TYPES
from autograd.compiler.lower.fusion import MAX_REGIONS, Group, Load, Pieces, count_regions
from autograd.core.types import Shape
from autograd.kernels import backend, plan

_SOFT_LIMIT, _HARD_LIMIT = 60, 200  # on a group's cost, which counts its loads and ops
_LOAD_COST = 3


class Builder:
    """Keeps the steps so far, the open groups, and where each value is."""

    def __init__(self, uses: collections.Counter[Value], outputs: set[Value]) -> None:
        self.steps: list[Any] = []
        self.uses, self.outputs = uses, outputs  # an output counts as a use that never comes
        self._places: dict[Value, Any] = {}  # an Access, or Pieces
        self._open: dict[Value, Group] = {}
        self._reduced: set[Value] = set()
        self._holders: dict[plan.Buffer, list[Value]] = collections.defaultdict(list)
        self._readers: dict[plan.Buffer, list[Value]] = collections.defaultdict(list)
        self._constants: dict[Any, tuple[Any, plan.Access]] = {}
        self._recent: tuple[Any, ...] = ()
        self._seams: set[tuple[Any, ...]] = set()

    def add(self, step: Any) -> None:
        if type(step) is not plan.Loop or 0 not in step.shape:
            self.steps.append(step)

    def put(self, value: Value, place: Any) -> None:
        self._places[value] = place
        for part in place.parts() if type(place) is Pieces else [place]:
            self._holders[part.buffer].append(value)

    def constant(self, x: Any, dtype: Any = None) -> plan.Access:
        is_array = type(x) is np.ndarray or backend.on_device(x)
        key = id(x) if is_array else (key_of(x), dtype)
        if key not in self._constants:
            with np.errstate(all="ignore"):
                self._constants[key] = (
                    x,
                    _of_array(x) if is_array else plan.scalar(np.array(x, dtype)[()]),
                )
        return self._constants[key][1]

    def find(self, x: Any) -> Any:
        """The Access or Pieces that has `x`, after closing its group if need be."""
        if type(x) is not Value:
            return self.constant(x)
        if x in self._open:
            self.close(self._open[x])
        return self._places[x]

    def strided(self, x: Any) -> plan.Access:
        """`x` as one Access. Its buffer may have a wider dtype."""
        place = self.find(x)
        if type(place) is Pieces:
            place = self.copy(x)
            self.put(x, place)
        return place

    def exact(self, x: Any) -> plan.Access:
        place = self.strided(x)
        if type(x) is Value and place.buffer.dtype != x.dtype:
            place = self.copy(x)
            self.put(x, place)
        return place

    def copy(self, x: Any) -> plan.Access:
        """`x` in a new row-major buffer."""
        target = plan.allocate(x.dtype, x.shape)
        self.move(self.find(x), target)
        return target

    def move(self, source: Any, target: plan.Access, how: str = plan.SET) -> None:
        if type(source) is Pieces:
            if source.rest is not None:
                self.move(source.rest, target)
            for start, box in source.boxes:
                self.move(box, target.box(start, box.shape))
        elif source.buffer.dtype in TYPES and target.buffer.dtype in TYPES:
            self.add(plan.move(source, target, how))
        else:
            assert how == plan.SET
            self.add(plan.Call("copy", _same, [source], [target]))

    def writable(self, x: Any) -> plan.Access:
        """Memory with the values of `x` that the node in hand may change."""
        place = self.find(x)
        if type(x) is not Value or type(place) is Pieces or self.uses[x] > 1:
            return self.copy(x)
        buffer = place.buffer
        if not buffer.is_scratch or buffer.dtype != x.dtype or not place.is_whole():
            return self.copy(x)
        for reader in self._readers.pop(buffer, ()):
            if reader in self._open:
                self.close(self._open[reader])
        holders = [y for y in dict.fromkeys(self._holders[buffer]) if y is not x and self.uses[y]]
        if sum(math.prod(y.shape) for y in holders) >= buffer.size:
            return self.copy(x)
        for y in holders:  # small views are cheaper to copy than the array
            self.put(y, self.copy(y))
        del self._holders[buffer]
        return place

    def close(self, group: Group) -> None:
        loops, found = group.emit(lambda x: self.uses[x] > 0, self.outputs.__contains__)
        for loop in loops:
            self.add(loop)
        for value in group.values():
            del self._open[value]
        for value, place in found.items():
            self.put(value, place)

    def is_open(self, x: Any) -> bool:
        return type(x) is Value and x in self._open and x not in self._reduced

    def fuse(self, node: Value, formula: plan.Formula, args: Sequence[Any]) -> None:
        """Make `node` a member of a group. Besides Values and constants, `args` may have Pieces."""
        self._recent = (*self._recent[-5:], node.op)
        group, operands = self._gather(node, node.shape, args, formula.operands)
        group.members.append((node, formula, operands))
        group.cost += formula.cost

    def reduce(self, node: Value, x: Value, axes: tuple[int, ...], how: str) -> None:
        group, (operand,) = self._gather(node, x.shape, [x], [plan.code_of(x.dtype)])
        group.reductions.append((node, operand, axes, how))
        group.cost += _LOAD_COST
        self._reduced.add(node)

    def _gather(
        self, node: Value, shape: Shape, args: Sequence[Any], codes: Sequence[str]
    ) -> tuple[Group, list[Any]]:
        """The group that `node` joins, and its operands there."""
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
        operands: list[Any] = []
        for x, code in zip(args, codes, strict=True):
            if type(x) is Value and x in opened:
                operands.append(x)
            else:
                operands.append(self._load(group, node, x, code))
        opened[node] = group
        return group, operands

    def _cuts(self, shape: Shape, args: Sequence[Any]) -> set[tuple[int, int]]:
        cuts: set[tuple[int, int]] = set()
        for x in args:
            place = self._places.get(x) if type(x) is Value else x
            if type(place) is Pieces:
                more = cuts | place.cuts()
                if place is x or (place.shape == shape and count_regions(more) <= MAX_REGIONS):
                    cuts = more
                else:
                    self.strided(x)
        return cuts

    def _too_large(self, groups: Sequence[Group], cuts: set[tuple[int, int]] | None) -> bool:
        if cuts is not None and count_regions(cuts.union(*[g.cuts for g in groups])) > MAX_REGIONS:
            return True
        cost = sum([group.cost for group in groups])
        if cost > _HARD_LIMIT:
            self._seams.add(self._recent)
        # Cutting after the same ops as before makes the next group the same as the last.
        return cost > _SOFT_LIMIT and self._recent in self._seams

    def _load(self, group: Group, node: Value, x: Any, code: str) -> Load:
        if type(x) is Value:
            place, code = self._places[x], plan.code_of(x.dtype)
        elif type(x) is Pieces:
            place = x
        else:
            place = self.constant(x, getattr(x, "dtype", code))
            code = plan.code_of(place.buffer.dtype)
        load = Load(place if type(place) is Pieces else place.broadcast(group.shape), code)
        if load not in group.loads:
            group.loads[load] = None
            group.cost += _LOAD_COST
            if type(place) is Pieces:
                group.cuts |= place.cuts()
            for part in place.parts() if type(place) is Pieces else [place]:
                self._readers[part.buffer].append(node)
        return load


def _same(x: Any) -> Any:
    return x


def _of_array(x: Any) -> plan.Access:
    """A constant, with one copy of whatever it repeats."""
    core = backend.without_repeats(x)
    order = sorted(range(x.ndim), key=lambda k: -abs(core.strides[k]))
    flat = core.transpose(order).ravel()
    layout = plan.allocate(x.dtype, core.shape, order)
    return layout._replace(buffer=plan.Buffer(x.dtype, flat.size, flat)).broadcast(x.shape)
