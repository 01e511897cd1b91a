"""Forward mode: makes the routine that computes another's results together with their tangents."""

import functools
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from autograd.compiler.loops import analysis
from autograd.compiler.loops.builder import Builder
from autograd.compiler.loops.ir import (
    FLOAT,
    Affine,
    Apply,
    Block,
    Bound,
    Branch,
    Buffer,
    Check,
    Choice,
    Constant,
    Load,
    Loop,
    Memory,
    Routine,
    Scalar,
    Shadows,
    Statement,
    Store,
)
from autograd.compiler.loops.scalars import Number
from autograd.compiler.loops.terms import Terms
from autograd.ops.elementwise import arithmetic


class Tangent(NamedTuple):
    """A routine that takes the inputs of another, and then the tangent of each of `moving`.

    `moving` has positions among the other's inputs. An output that gains a tangent is among them.
    """

    routine: Routine
    moving: list[int]


def with_tangents(routine: Routine, moving: Collection[int], checks_kinks: bool) -> Tangent:
    """The tangent of `routine` with respect to its inputs at the positions `moving`."""
    copier = _Copier(routine, [routine.inputs[k] for k in moving], checks_kinks)
    copier.block(routine.root)
    new = copier.new
    analysis.remove_dead_code(new.root, [new.progress, *new.outputs])
    return Tangent(new, [k for k, x in enumerate(routine.inputs) if x in copier.active])


class _Copier:
    def __init__(self, old: Routine, moving: list[Buffer], checks_kinks: bool) -> None:
        self.active = analysis.active(old.root, moving)
        # A kink in a value that is only compared, such as `abs(step)`, does no harm.
        self.checked = analysis.useful(old.root, old.outputs) if checks_kinks else set()
        self.new = new = Routine()
        self.shadows = Shadows(old.buffers)
        new.buffers, new.progress = [*old.buffers, *self.shadows.buffers], old.progress
        new.inputs, new.order, new.name = list(old.inputs), old.order + 1, old.name
        new.trips, new.device = old.trips, old.device
        for buffer in filter(self.active.__contains__, old.inputs):
            shadow = self.shadows.buffers[buffer.number]
            shadow.shape, shadow.is_written = buffer.shape, buffer.is_written
            new.inputs.append(shadow)
        self.builder = Builder(new.root, simplifies=False)
        self.terms = Terms(self.builder, is_careful=True)
        self.copies: dict[Scalar, Scalar] = {old.first: new.first, old.last: new.last}
        self.tangents: dict[Scalar, Scalar] = {}
        self.choices: dict[Choice, Choice] = {}

    def copy(self, x: Scalar) -> Scalar:
        return (
            self.builder.constant(x.value, x.dtype) if isinstance(x, Constant) else self.copies[x]
        )

    def tangent(self, x: Scalar) -> Scalar:
        dtype = x.dtype if x.dtype.kind == "f" else FLOAT
        return self.tangents.get(x) or self.builder.constant(-0.0, dtype)

    def memory(self, old: Memory) -> Memory:
        if isinstance(old, Buffer):
            return old
        new = Choice(self.copy(old.selector), old.roots, old.family, old.shift)
        return self.choices.setdefault(old, new)

    def block(self, old: Block) -> None:
        self.builder.block.frequency = old.frequency
        for statement in old.statements:
            self.statement(statement)

    def statement(self, old: Statement) -> None:
        builder = self.builder
        if isinstance(old, Affine):
            parts = [(self.copy(x), n) for x, n in old.terms.items()]
            self.copies[old] = builder.scalar(builder.combine(*parts, constant=old.constant))
        elif isinstance(old, Apply):
            self.apply(old)
        elif isinstance(old, Load):
            memory, offset = self.memory(old.memory), self.copy(old.offset)
            self.copies[old] = builder.load(memory, offset)
            if old in self.active:
                self.tangents[old] = builder.load(self.shadows.of(memory), offset)
        elif isinstance(old, Store):
            memory, offset = self.memory(old.memory), self.copy(old.offset)
            builder.store(memory, offset, self.copy(old.value))
            if not self.active.isdisjoint(memory.roots):
                builder.store(self.shadows.of(memory), offset, self.tangent(old.value))
        elif isinstance(old, Check):
            builder.check(self.copy(old.condition), old.reason)
        elif isinstance(old, Loop):
            self.loop(old)
        elif isinstance(old, Branch):
            self.branch(old)

    def apply(self, old: Apply) -> None:
        args = [self.copy(x) if isinstance(x, Scalar) else x for x in old.args]
        new = Apply(old.text, list(map(self.copy, old.operands)), old.dtype, old.cost, old.op, args)
        new.low, new.high = old.low, old.high
        self.copies[old] = out = self.builder.add_apply(new)
        if old not in self.active or old.op is None:
            return
        assert isinstance(out, Apply)
        if old in self.checked:
            self.terms.check_smooth(out)
        terms = [
            Number(self.terms.term(out, k, self.tangent(x), is_reverse=False))
            for k, x in enumerate(old.args)
            if isinstance(x, Scalar) and x in self.active and old.op.differentiable(k)
        ]
        numbers = self.terms.trace.arithmetic
        total = functools.reduce(functools.partial(numbers.apply, arithmetic.add), terms)
        self.tangents[old] = numbers.cast(total, old.dtype)

    def loop(self, old: Loop) -> None:
        builder = self.builder
        new = builder.loop(self.copy(old.start), self.copy(old.stop), old.body.kind)
        self.copies.update({old.index: new.index, old.end: new.end})
        updates = []
        for each in old.carried:
            for table, get in self.both(each.param):
                carried = builder.carry(new, get(each.first), each.param.dtype)
                table[each.param], table[each.result] = carried.param, carried.result
                carried.merge = each.merge
                updates.append((carried, get, each.next))
        with builder.inside(new.body):
            self.block(old.body)
        for carried, get, value in updates:
            carried.next = get(value)
        for total, term in old.sums:
            for table, get in self.both(total):
                table[total] = bound = Bound(total.dtype, builder.block)
                new.sums.append((bound, get(term)))
        new.goes_on = old.goes_on and self.copy(old.goes_on)
        builder.emit(new)

    def branch(self, old: Branch) -> None:
        builder = self.builder
        new = builder.branch(self.copy(old.condition))
        for side, block in zip(new.sides, old.sides, strict=True):
            with builder.inside(side):
                self.block(block)
        for result, a, b in old.results:
            for table, get in self.both(result):
                table[result] = builder.joined(new, get(a), get(b), result.dtype)
        builder.emit(new)

    def both(self, x: Scalar) -> list[tuple[dict[Scalar, Scalar], Callable[[Scalar], Scalar]]]:
        """The table and the lookup for the copy of `x`, and for its tangent if it has one."""
        tables: Any = [(self.copies, self.copy), (self.tangents, self.tangent)]
        return tables if x in self.active else tables[:1]
