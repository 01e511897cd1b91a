"""Carries variables from one iteration of a staged loop to the next.

Note [Carried variables]
------------------------
How a variable is carried, its *form*, depends on what the body assigns to it. A pass starts from
the forms found so far, and widens those that turn out not to fit. Then the loop is staged again.

    a number                        a scalar of the routine, of the dtype that it settles on
    the same array                  nothing
    `a, b = b, a`                   the number of each one's buffer
    `row = table[i]`                its offset
    `u = u + 1`, a new array        a buffer of its own, to which each new array is copied
    `u = u[1:] * 2`, a shorter one  that too, and its lengths
    a tuple                         each of its items

A copy is sound only while no write could tell it from its original, which `_check_copies` checks.
If a variable changes its kind, as from None to an array, the first iteration is *peeled* off.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.loops.builder import high
from autograd.compiler.loops.ir import (
    BOOL,
    FLOAT,
    INT,
    Bound,
    Buffer,
    Carried,
    Choice,
    Loop,
    Scalar,
    Unstageable,
    may_alias,
)
from autograd.compiler.loops.scalars import Number, dtype_of, is_number, is_weak
from autograd.compiler.staging.arrays import is_tiny
from autograd.compiler.staging.context import Context, Peel, Restage, is_record, leaves
from autograd.compiler.staging.joins import common_type, selector_of
from autograd.compiler.staging.values import IRRELEVANT, UNDEFINED, Broken, Maybe, Place
from autograd.compiler.staging.views import Ref, capacity, fixed
from autograd.core.types import DType, Shape

SAME, SWAPPED, MOVED, COPIED, RESIZED = "same", "swapped", "moved", "copied", "resized"


class NumberForm(NamedTuple):
    dtype: DType
    is_weak: bool


class ArrayForm(NamedTuple):
    how: str
    shape: Shape = ()  # These two matter for a variable that starts undefined.
    dtype: DType = FLOAT
    is_unordered: bool = False  # Whether NumPy may have it in another order than C's.


class RecordForm(NamedTuple):
    kind: type
    length: int


@dataclass(eq=False)
class Slot:
    """A number, an array or another object that is carried, which may be an item of a tuple."""

    key: tuple[Any, ...]  # The place, and then the position in each tuple.
    form: Any
    first: Any
    head: Any = None  # Its value at the start of an iteration.
    last: Any = None  # Its value at the end of one.
    after: Any = None  # Its value after the loop.
    scalars: list[Carried] = field(default_factory=list)
    own: Ref | None = None  # The buffer of a copied array.
    lengths: list[Carried] = field(default_factory=list)  # Those of a resized one.
    # For a copied array: 0, or 1 + the number of the slot whose first array it still stands for.
    origin: Carried | None = None

    @property
    def name(self) -> str:
        return str(self.key[0][1])

    @property
    def is_copied(self) -> bool:
        return isinstance(self.form, ArrayForm) and self.form.how in (COPIED, RESIZED)


class Carrier:
    """Carries `places` through `loop`.

    Args:
        context: The interpreter.
        loop: The loop, whose body has not been built yet.
        token: Identifies the loop among the findings.
        places: The places that the body may assign, and that something may read afterwards.
        sole: For the outermost loop: the ids of the arrays that one variable alone refers to.
    """

    def __init__(
        self,
        context: Context,
        loop: Loop,
        token: object,
        places: Sequence[Place],
        sole: Collection[int] | None,
    ) -> None:
        self.context, self.loop, self.token, self.sole = context, loop, token, sole
        self.builder, self.arrays = context.builder, context.arrays
        self.slots: dict[tuple[Any, ...], Slot] = {}
        self.states: dict[Scalar, Ref] = {}  # For the outermost loop: where each result is kept.
        self.shared: list[Slot] = []  # These are copies of arrays that have other names too.
        self.not_alone: list[Slot] = []  # And these start as such copies.
        self._stores_before = 0
        self._records: dict[tuple[Any, ...], RecordForm] = {}
        self._lists: dict[int, object] = {}  # By id, the key that has each list at the end.
        self._optional: set[Place] = set()
        self._places = places
        for place in places:
            first = context.stored(place)
            if first is UNDEFINED or isinstance(first, Maybe):
                self._optional.add(place)
                self._add((place, "flag"), getattr(first, "flag", False))
                first = getattr(first, "value", IRRELEVANT)
            self._add((place,), first)
        swapped = [
            x
            for x in self.slots.values()
            if isinstance(x.form, ArrayForm) and x.form.how == SWAPPED
        ]
        self._roots = frozenset[Buffer]().union(*[x.first.memory.roots for x in swapped])
        for slot in self.slots.values():
            self._start(slot)

    def _known(self, key: tuple[Any, ...]) -> Any:
        return self.context.findings.forms.get((self.token, key))

    def _learn(self, key: tuple[Any, ...], form: Any) -> None:
        self.context.findings.forms[self.token, key] = form
        self.context.is_dirty = True

    def _add(self, key: tuple[Any, ...], first: Any) -> None:
        first, form = self.context.take(first), self._known(key)
        if is_record(first) and (isinstance(first, tuple) or form is not None):
            form = RecordForm(type(first), len(first))
        if isinstance(form, RecordForm):
            self._records[key] = form
            if type(first) is list:
                self._take_over(key, first)
            for k in range(form.length):
                self._add((*key, k), first if first is IRRELEVANT else first[k])
            return
        if is_number(first):
            own = NumberForm(dtype_of(first), is_weak(first))
            form = own if form is None else self._widened(own, form, key)
        elif type(first) is Ref:
            form = form if isinstance(form, ArrayForm) else ArrayForm(SAME)
        elif first is not IRRELEVANT:
            form = None
        self.slots[key] = Slot(key, form, first)

    def _take_over(self, key: tuple[Any, ...], first: list[Any]) -> None:
        """A list is carried item by item, so nothing else may refer to it."""
        context = self.context
        if context.staged_list(first) is not None:
            raise Unstageable(f"{key[0][1]} is a list that is both changed and replaced")
        if self.sole is not None and id(first) not in self.sole:
            raise Peel(f"{key[0][1]} starts as a list that is also known under another name")
        context.disown(first)

    def _widened(self, old: NumberForm, new: Any, key: tuple[Any, ...]) -> NumberForm:
        """The form of a number that is `old` at first and `new` later."""
        if old == new:
            return old
        if isinstance(new, NumberForm):
            numbers = [Number(Bound(x.dtype, self.loop.body), x.is_weak) for x in (old, new)]
            common = common_type(self.context, *numbers)
            if common is not None and (common[0] == old.dtype or common[0] in (INT, FLOAT)):
                return NumberForm(*common)
        raise Peel(f"{key[0][1]} changes its type")

    def _carry(self, slot: Slot, first: Scalar, dtype: DType) -> Carried:
        state = None
        if self.sole is not None:
            state = self.context.boundary.state(first, dtype)
            first = self.arrays.at(state, ()).scalar
        slot.scalars.append(self.builder.carry(self.loop, first, dtype))
        if state is not None:
            self.states[slot.scalars[-1].result] = state
        return slot.scalars[-1]

    def _start(self, slot: Slot) -> None:
        form, first = slot.form, slot.first
        slot.head = slot.after = first
        if isinstance(form, NumberForm):
            start = self.context.numbers.scalar(
                form.dtype.type(0) if first is IRRELEVANT else first
            )
            carried = self._carry(slot, start, form.dtype)
            slot.head, slot.after = (
                Number(carried.param, form.is_weak),
                Number(carried.result, form.is_weak),
            )
        elif isinstance(form, ArrayForm) and form.how == SWAPPED:
            carried = self._carry(slot, selector_of(self.context, first.memory), INT)
            slot.head = first._replace(memory=Choice(carried.param, self._roots, self.loop.body))
            slot.after = first._replace(memory=Choice(carried.result, self._roots, self.loop))
        elif isinstance(form, ArrayForm) and form.how == MOVED:
            carried = self._carry(slot, self.builder.scalar(first.offset), INT)
            slot.head, slot.after = (
                first._replace(offset=carried.param),
                first._replace(offset=carried.result),
            )
        elif isinstance(form, ArrayForm) and form.how == COPIED:
            self._start_copy(slot, form)
        elif isinstance(form, ArrayForm) and form.how == RESIZED:
            self._start_resized(slot, form)

    def _start_resized(self, slot: Slot, form: ArrayForm) -> None:
        first = slot.first
        if self.sole is not None:
            own = self.context.boundary.state(first, form.dtype)
        else:
            own = self.arrays.kept(self.arrays.copy(first))
        for n, most in zip(first.shape, form.shape, strict=True):
            self._carry(slot, self.builder.scalar(n), INT)
            slot.lengths.append(length := slot.scalars.pop())
            length.param.low, length.param.high = length.result.low, length.result.high = 0, most
        slot.head = own._replace(shape=tuple(x.param for x in slot.lengths))
        slot.own = slot.after = own._replace(shape=tuple(x.result for x in slot.lengths))

    def _start_copy(self, slot: Slot, form: ArrayForm) -> None:
        arrays, first = self.arrays, slot.first
        if first is not IRRELEVANT and (first.shape, first.dtype) != (form.shape, form.dtype):
            raise Unstageable(f"{slot.name} changes its shape or its dtype")
        if self.sole is not None:
            start = np.zeros(form.shape, form.dtype) if first is IRRELEVANT else first
            slot.own = self.context.boundary.state(start, form.dtype)
        else:
            slot.own = arrays.kept(
                arrays.copy(0 if first is IRRELEVANT else first, form.dtype, form.shape)
            )
        slot.head = slot.after = slot.own
        if form.is_unordered or (first is not IRRELEVANT and arrays.is_unordered(first)):
            arrays.unordered.update(slot.own.memory.roots)
        if is_tiny(form.shape):
            slot.scalars = [
                self.builder.carry(self.loop, x.scalar, form.dtype)
                for x in arrays.elements_of(slot.own)
            ]

    def _rebuilt(self, key: tuple[Any, ...], value: Callable[[Slot], Any]) -> Any:
        if key not in self._records:
            return value(self.slots[key])
        kind, length = self._records[key]
        items = [self._rebuilt((*key, k), value) for k in range(length)]
        return items if kind is list else tuple.__new__(kind, items)

    def values(self, value: Callable[[Slot], Any]) -> Iterator[tuple[Place, Any]]:
        for place in self._places:
            found = self._rebuilt((place,), value)
            if place in self._optional:
                flag = value(self.slots[place, "flag"])
                found = UNDEFINED if found is IRRELEVANT else Maybe(flag, found)
            yield place, found

    def enter(self) -> None:
        """Give the variables their values at the start of the body, which is being built."""
        for slot in self.slots.values():
            if slot.own is not None and slot.scalars:
                slot.head = self.arrays.allocate(slot.own.shape, slot.own.dtype)
                if self.arrays.is_unordered(slot.own):
                    self.arrays.unordered.update(slot.head.memory.roots)
                self.arrays.fill(slot.head, _in_turn([x.param for x in slot.scalars]))
        self._stores_before = len(self.builder.written)
        self.context.state.update(self.values(lambda slot: slot.head))

    def end_body(self, others: Mapping[Place, Any]) -> None:
        """Take the variables' values at the end of the body. `others` are those not carried."""
        for place in self._places:
            last = self.context.stored(place)
            if place in self._optional:
                flag = last.flag if isinstance(last, Maybe) else last is not UNDEFINED
                self._end((place, "flag"), flag)
                if isinstance(last, Maybe):
                    last = last.value
                elif last is UNDEFINED:
                    last = IRRELEVANT
            self._end((place,), last)
        changed = [
            x
            for x in self.slots.values()
            if type(x.head) is Ref and x.last is not None and x.last != x.head
        ]
        self._choose_forms(changed)
        if self.context.is_dirty:
            return
        copied = [x for x in changed if x.is_copied]
        self._check_copies(copied, others)
        for slot in changed:
            if slot.form.how == SWAPPED:
                slot.scalars[0].next = selector_of(self.context, slot.last.memory)
            elif slot.form.how == MOVED:
                slot.scalars[0].next = self.builder.scalar(slot.last.offset)
            elif slot.lengths:
                for each, n in zip(slot.lengths, slot.last.shape, strict=True):
                    each.next = self.builder.scalar(n)
            elif slot.scalars:
                for each, x in zip(slot.scalars, self.arrays.elements_of(slot.last), strict=True):
                    each.next = x.scalar
        self._copy([x for x in copied if not x.scalars])

    def _end(self, key: tuple[Any, ...], last: Any) -> None:
        name = key[0][1]
        if isinstance(last, Broken):
            raise Peel(f"{name} {last.reason}")
        if last is UNDEFINED or isinstance(last, Maybe):
            raise Unstageable(f"{name} is deleted")
        last = self.context.take(last)
        if type(last) is list and (key in self._records or last is not self.slots[key].head):
            if self.context.staged_list(last) is not None:
                raise Unstageable(f"{name} is a list that is both changed and replaced")
            is_known = self.context.home_of(last) is None and not any(
                type(x) in (Ref, Number) for x in leaves(last)
            )
            if is_known or self._lists.setdefault(id(last), key) != key:
                raise Unstageable(f"{name} is a list that is also known under another name")
        if key in self._records:
            if last is not IRRELEVANT and (
                not is_record(last) or (type(last), len(last)) != self._records[key]
            ):
                raise Peel(f"{name} changes its structure")
            for k in range(self._records[key].length):
                self._end((*key, k), last if last is IRRELEVANT else last[k])
            return
        slot = self.slots[key]
        if last is IRRELEVANT or last is slot.head:
            return
        if slot.form is None:
            self._first_form(slot, last)
        elif isinstance(slot.form, NumberForm):
            new = NumberForm(dtype_of(last), is_weak(last)) if is_number(last) else None
            if (form := self._widened(slot.form, new, key)) != slot.form:
                self._learn(key, form)
            slot.scalars[0].next = self.context.numbers.scalar(last)
        elif type(last) is not Ref or last.dtype != slot.head.dtype:
            raise Peel(f"{name} changes its shape or its dtype")
        elif last.shape == slot.head.shape or self._may_resize(slot, last):
            slot.last = last
        else:
            raise Peel(f"{name} changes its shape or its dtype")

    def _may_resize(self, slot: Slot, last: Ref) -> bool:
        """Whether `last` fits where the first array did. A shape that changes once is peeled."""
        first = slot.first
        if first is IRRELEVANT or not self.context.findings.peels[self.token]:
            return False
        most = capacity(first.shape)
        if len(most) != len(last.shape) or any(map(operator.gt, map(high, last.shape), most)):
            return False
        if slot.form.how != RESIZED:
            self._learn(slot.key, ArrayForm(RESIZED, most, last.dtype))
            raise Restage
        return True

    def _first_form(self, slot: Slot, last: Any) -> None:
        """Find the form of a variable that starts as neither a number nor an array."""
        first = slot.first
        if first is IRRELEVANT and is_number(last):
            self._learn(slot.key, NumberForm(dtype_of(last), is_weak(last)))
        elif first is IRRELEVANT and type(last) is Ref:
            self._learn(slot.key, ArrayForm(COPIED, fixed(last.shape, slot.name), last.dtype))
        elif is_record(last) and (
            first is IRRELEVANT
            or (type(first), len(last)) == (list, len(first) if type(first) is list else -1)
        ):
            self._learn(slot.key, RecordForm(type(last), len(last)))
        elif not (type(first) is type(last) and isinstance(last, str | range) and first == last):
            raise Peel(f"{slot.name} is assigned a {type(last).__name__}")
        if first is IRRELEVANT:  # The pass is void, but goes on to find out more.
            slot.after = last

    def _choose_forms(self, changed: list[Slot]) -> None:
        kept = [x for x in changed if x.form.how in (SAME, SWAPPED)]
        heads = [x.head for x in kept]
        swapped = kept
        while swapped != (
            smaller := [
                x
                for x in swapped
                if x.last in [y.head for y in swapped] and x.head in [y.last for y in swapped]
            ]
        ):
            swapped = smaller
        is_swap = len({x.last for x in swapped}) == len(swapped) and all(
            x.head[1:] == x.last[1:] and sum(may_alias(x.head.memory, y.memory) for y in heads) == 1
            for x in swapped
        )
        for slot in changed:
            how, head, last = slot.form.how, slot.head, slot.last
            if how == RESIZED:
                continue
            if is_swap and slot in swapped:
                new = SWAPPED
            elif how in (SAME, MOVED) and last._replace(offset=0) == head._replace(offset=0):
                new = MOVED
            else:
                new = COPIED
            if new == how == COPIED and self.arrays.is_unordered(last) > slot.form.is_unordered:
                self._learn(slot.key, slot.form._replace(is_unordered=True))
            if new != how:
                self._learn(
                    slot.key,
                    ArrayForm(
                        new, fixed(head.shape, slot.name) if new == COPIED else (), head.dtype
                    ),
                )

    def is_fresh(self, buffer: Buffer) -> bool:
        """Whether `buffer` holds an array that an iteration has made or has been handed."""
        home = self.arrays.born.get(buffer)
        is_own = any(x.own is not None and x.own.memory is buffer for x in self.slots.values())
        return is_own or (home is not None and home.depth >= self.loop.body.depth)

    def _starts_alone(self, slot: Slot, others: Mapping[Place, Any]) -> bool:
        """Whether nothing else refers to the array that `slot` starts as."""
        first = slot.first
        if first is IRRELEVANT:
            return True
        if self.sole is not None:
            return id(self.context.boundary.outer.get(first)) in self.sole
        values = [*others.values(), *[x.first for x in self.slots.values() if x is not slot]]
        refs = [x for x in leaves(values) if type(x) is Ref]
        is_new = all(
            self.arrays.born.get(x) is self.loop.body.parent and x not in self.arrays.frozen
            for x in first.memory.roots
        )
        return is_new and not any(may_alias(x.memory, first.memory) for x in refs)

    def _check_copies(self, copied: list[Slot], others: Mapping[Place, Any]) -> None:
        written = {root for x in self.builder.written[self._stores_before :] for root in x.roots}
        changed = {root for root in written if not self.is_fresh(root)}
        for slot in copied:
            last, name = slot.last, slot.name
            is_shared = (
                not all(map(self.is_fresh, last.memory.roots))
                or not self.arrays.frozen.keys().isdisjoint(last.memory.roots)
                or any(
                    x is not slot and may_alias((x.last or x.head).memory, last.memory)
                    for x in self.slots.values()
                    if x.is_copied
                )
            )
            is_alone, is_written = self._starts_alone(slot, others), slot.head.memory in written
            if is_written and (is_shared or slot.head.memory in self.arrays.frozen):
                raise Unstageable(f"{name} is written to, and is also known under another name")
            sources = {x for x in last.memory.roots if not self.is_fresh(x)}
            if sources & changed:
                raise Unstageable(f"{name} is assigned an array that the loop also writes to")
            if not is_alone and (is_written or slot.first.memory.roots & changed):
                raise Peel(f"{name} starts as an array that is also known under another name")
            if is_shared:
                self.shared.append(slot)
            if not is_alone:
                is_passed_on = any(may_alias(x.last.memory, slot.head.memory) for x in copied)
                if is_passed_on and any(x.head.memory in written for x in copied):
                    raise Peel(f"{name} starts as an array that is also known under another name")
                self.not_alone.append(slot)
        if self.not_alone:
            self._carry_origins(copied)

    def _carry_origins(self, copied: list[Slot]) -> None:
        """Keep track of the variables that still stand for an array from before the loop."""
        builder, context = self.builder, self.context
        for slot in copied:
            first = self.not_alone.index(slot) + 1 if slot in self.not_alone else 0
            with builder.at_root():
                slot.origin = self._carry(slot, builder.scalar(first), INT)
            slot.scalars.pop()
        for slot in copied:
            terms, selector = [], selector_of(context, slot.last.memory)
            for x in copied:
                if x.origin is not None and may_alias(x.head.memory, slot.last.memory):
                    operands = [selector, x.head.memory.number, x.origin.param]
                    terms.append((builder.apply("{0} == {1} ? {2} : 0", operands), 1))
            assert slot.origin is not None
            slot.origin.next = builder.scalar(builder.combine(*terms))

    def _copy(self, slots: list[Slot]) -> None:
        """Copy each new array to its variable's buffer, after whatever still reads the old one."""
        arrays, waiting = self.arrays, {x: x.last for x in slots}
        frozen = {
            x: arrays.frozen.pop(x.head.memory) for x in slots if x.head.memory in arrays.frozen
        }
        while waiting:

            def is_read(slot: Slot) -> bool:
                return any(
                    x is not slot and may_alias(y.memory, slot.head.memory)
                    for x, y in waiting.items()
                )

            slot = next((x for x in waiting if not is_read(x)), None)
            if slot is None:  # They form a cycle.
                slot = next(iter(waiting))
                waiting[slot] = arrays.kept(arrays.copy(waiting[slot]))
                waiting[slot] = waiting.pop(slot)
            else:
                arrays.assign(slot.head._replace(shape=slot.last.shape), waiting.pop(slot))
        arrays.frozen.update({x.head.memory: condition for x, condition in frozen.items()})

    def leave(self) -> None:
        """Give the variables their values after the loop, which has been emitted."""
        builder, arrays = self.builder, self.arrays
        for result, state in self.states.items():
            builder.store(state.memory, 0, result)
        for slot in self.slots.values():
            if slot.own is not None and slot.scalars:
                arrays.fill(slot.own, _in_turn([x.result for x in slot.scalars]))
        if not self.context.is_dirty and self.sole is None:
            origins = {x: x.origin.result for x in self.slots.values() if x.origin is not None}
            are_new = builder.apply(
                "!{0}", [builder.combine(*[(x, 1) for x in origins.values()])], BOOL
            )
            for ref in (*[x.first for x in self.not_alone], *[x.after for x in origins]):
                for root in ref.memory.roots:
                    arrays.frozen[root] = False if root in arrays.frozen else are_new
            for slot in self.shared:
                older = [x for x in slot.last.memory.roots if not self.is_fresh(x)]
                arrays.frozen.update(dict.fromkeys([*slot.after.memory.roots, *older], False))
        self.context.state.update(self.values(lambda slot: slot.after))


def _in_turn(scalars: Sequence[Scalar]) -> Callable[[object], Number]:
    """The elements of an unrolled array, for a caller that asks for them in order."""
    rest = iter(scalars)
    return lambda index: Number(next(rest))
