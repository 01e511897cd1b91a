"""The state of one pass over a loop: its variables, and what earlier passes have found out."""

from __future__ import annotations

import ast
import collections
import enum
import math
import types
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.capture.tracing import Tracer
from autograd.compiler.loops.builder import Builder
from autograd.compiler.loops.ir import Block, Routine, Unstageable
from autograd.compiler.loops.scalars import Number, carrier, dtype_of, is_number
from autograd.compiler.staging.arrays import Arrays, is_tiny
from autograd.compiler.staging.boundary import Boundary
from autograd.compiler.staging.drawing import Draws
from autograd.compiler.staging.lowering import lowered
from autograd.compiler.staging.values import (
    UNDEFINED,
    Broken,
    Maybe,
    Method,
    Place,
    Scope,
    StagedList,
    Sublist,
)
from autograd.compiler.staging.views import Ref
from autograd.core.frames import Location
from autograd.core.operands import as_array
from autograd.core.types import DType, Shape
from autograd.source.lifting import Lifter


class Restage(Exception):
    """A pass has changed the `Findings`, and the next one starts from those."""


class Peel(Exception):
    """The first iteration differs from the others. The message says how."""


class ListForm(NamedTuple):
    shape: Shape  # That of an item.
    dtype: DType
    is_weak: bool
    capacity: int
    is_table: bool = False  # Whether its items are lists of numbers.


@dataclass
class Findings:
    """What a pass must know in advance, and can only learn by going through the loop.

    A loop or a list is known by a token that is the same in each pass.
    """

    written: set[int] = field(default_factory=set)  # The ids of the arrays that are written to.
    forms: dict[object, Any] = field(default_factory=dict)  # How each variable is carried.
    places: dict[object, list[Place]] = field(default_factory=lambda: collections.defaultdict(list))
    peels: collections.Counter[object] = field(default_factory=collections.Counter)
    lists: dict[object, ListForm] = field(default_factory=dict)
    # By id: the lists from outside among those, and the items of those that are tables.
    outer_lists: dict[int, object] = field(default_factory=dict)
    sublists: set[int] = field(default_factory=set)
    # For each place in an object from outside the loop: that object, and the place's first value.
    outside: dict[Place, tuple[Any, Any]] = field(default_factory=dict)
    speculates: bool = True
    takes_sizes: bool = False  # Whether a Size becomes an input, as opposed to being pinned.
    has_ints_as_floats: bool = False  # Whether a float stands for what is an int at times.
    room: int = 1 << 12  # The items to make room for, in a list whose final length is unknown.

    def forget_forms(self, loop: object) -> None:
        self.forms = {key: x for key, x in self.forms.items() if key[0] != loop}  # type: ignore[index]


class OpenLoop(NamedTuple):
    token: object
    body: Block
    carried: Sequence[Place]
    most_trips: int
    stores_before: int  # The number of stores that the builder had emitted at its start.


class Context:
    """The base of the interpreter.

    Attributes:
        state: The value of each place that the loop has a say in.
        is_dirty: Whether this pass has changed the findings, so that its result is void.
        ops: An estimate of the ops that unrolling the loop would record.
        decides: Whether the loop branches on a value, or may end by one.
        tests_for_ints: Whether it has a type test that tells an int from a float.
    """

    outermost: Scope
    hidden_file: str  # A message does not name a line of this file.

    def __init__(self, findings: Findings, scope: Scope, tracer: Tracer) -> None:
        self.findings, self.scope = findings, scope
        self.routine = Routine()
        self.builder = Builder(self.routine.root)
        self.arrays = Arrays(self.routine, self.builder, findings.speculates)
        self.numbers = self.arrays.numbers
        self.boundary = Boundary(
            self.arrays,
            findings.written,
            lambda op, xs: lowered(self, op, xs),
            findings.takes_sizes,
        )
        self.draws = Draws(self.boundary, tracer)
        self.take = self.boundary.take
        self.state: dict[Place, Any] = {}
        self.loops: list[OpenLoop] = []
        self.path: tuple[ast.AST, ...] = ()  # The calls that lead to the statement in hand.
        self.where = Location(scope.file, 0)
        self.is_dirty = self.decides = self.tests_for_ints = False
        self.ops = 0.0
        self.iterated: list[list[Any]] = []  # The lists that the open loops go through.
        self.unread: dict[Place, int] = {}  # For a variable with an iterator, its depth in loops.
        self.library_calls: list[Any] = []  # Those that are under way.
        self.lists: dict[int, StagedList] = {}  # By the id of the list that each stands for.
        self.outer_lists: dict[object, list[Any]] = {}
        self.appended: list[tuple[Ref, StagedList, Block]] = []
        self.reached: list[object] = []  # What code that runs by itself on staged values can reach.
        # By id: each object that the loop has made, with its token and the block of its making.
        self._made: dict[int, tuple[object, object, Block]] = {}
        self._disowned: list[object] = []  # These are kept, so that their ids are not reused.
        self._counts: collections.Counter[object] = collections.Counter()
        self._stacked: dict[int, tuple[object, Ref]] = {}

    def call(self, f: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def item_of(self, x: Any, key: Any) -> Any:
        raise NotImplementedError

    def real_function(self, f: Any, convert: Callable[[Any], Any]) -> Any:
        raise NotImplementedError

    def count_op(self) -> None:
        self.ops += math.prod(min(x.most_trips, 2**40) for x in self.loops)

    # Tokens.

    def new_token(self, node: ast.AST) -> object:
        self._counts[self.path, node] += 1
        return self.path, node, self._counts[self.path, node]

    def made(self, x: Any, node: ast.AST) -> Any:
        """Note that the loop itself has made the object `x`, at `node`."""
        self._made.setdefault(id(x), (x, self.new_token(node), self.builder.block))
        return x

    def token_of(self, x: object) -> object:
        return self._made[id(x)][1] if id(x) in self._made else id(x)

    def home_of(self, x: object) -> Block | None:
        """The block in which the loop has made `x`, or None if `x` is from outside."""
        return self._made[id(x)][2] if id(x) in self._made else None

    # Places.

    def stored(self, place: Place) -> Any:
        """The value of `place` as it is kept, which may be a marker or an array from outside."""
        if place in self.state:
            return self.state[place]
        return self.findings.outside.get(place, (None, UNDEFINED))[1]

    def defined(self, value: Any, name: object) -> Any:
        """`value`, which is being read under `name`."""
        if isinstance(value, Maybe):
            self.builder.check(self.numbers.truth(value.flag), "a variable has not been assigned")
            value = value.value
        if value is UNDEFINED:
            raise Peel(f"{name} is read before it is assigned")
        if isinstance(value, Broken):
            raise Unstageable(f"{name} {value.reason}")
        return self.take(value)

    def store(self, place: Place, value: Any, home: Block | None) -> None:
        """Assign to a place of an object that was made in the block `home`, or outside."""
        for loop in self.loops:
            if (home is None or home.depth < loop.body.depth) and place not in loop.carried:
                self.findings.places[loop.token].append(place)
                raise Restage
        self.state[place] = value

    def store_in(self, owner: Any, key: object, value: Any, first: Any) -> None:
        """Assign to an attribute or an item of `owner`, whose value so far is `first`."""
        place, home = (self.token_of(owner), key), self.home_of(owner)
        if home is None:
            self.findings.outside.setdefault(place, (owner, first))
        elif place not in self.state and first is not UNDEFINED:
            if self.builder.block is not home:
                raise Unstageable("it changes an object in a branch or a loop that did not make it")
        self.store(place, value, home)

    def items_of(self, x: Sequence[Any]) -> list[Any]:
        """The present items of a tuple or a list."""
        if self.staged_list(x) is not None:
            raise Unstageable("it needs the length of a list that changes")
        return list(map(self.take, x))

    def changed_keys(self, x: object) -> list[Any]:
        """The attributes and items of `x` that the loop assigns to. The object is out of date."""
        token = self.token_of(x)
        return [key for owner, key in (*self.state, *self.findings.outside) if owner == token]

    def is_static(self, x: Any) -> bool:
        """Whether Python may compute with `x` itself, since it is the same in each iteration."""
        if type(x) is list:
            if self.token_of(x) in self.findings.lists or id(x) in self.findings.sublists:
                return False
        if isinstance(x, dict):
            return not self.changed_keys(x) and all(map(self.is_static, x.values()))
        if isinstance(x, slice):
            return self.is_static((x.start, x.stop, x.step))
        return all(map(self.is_static, x)) if is_record(x) else isinstance(x, UNCHANGING)

    def keys_of(self, x: dict[Any, Any]) -> list[Any]:
        if any(key not in x for _, key in self.changed_keys(x)):
            raise Unstageable("it needs all the keys of a dict that it adds to")
        return list(x)

    def disown(self, x: object) -> None:
        """A copy now stands for the list `x`, so a write to `x` cannot be staged."""
        if id(x) in self._made:
            self._disowned.append(self._made.pop(id(x)))

    # Arrays.

    def as_array(self, x: Any, dtype: DType | None = None) -> Any:
        """A Ref or a number for what NumPy would take as an array. It may be `x` itself."""
        x = self.take(x)
        if type(x) is Ref or is_number(x):
            return x
        if isinstance(x, Sublist):
            return x.row
        if (staged := self.staged_list(x)) is not None:
            return self.rows_of(staged)
        if type(x) is range:
            return self.plain_array(np.array(x, dtype))
        if not is_record(x):
            raise Unstageable(f"it computes with a {type(x).__name__}")
        if len(x) > _LONG and self.home_of(x) is None and not any(map(_is_staged, leaves(x))):
            if id(x) not in self._stacked:
                self._stacked[id(x)] = x, self.boundary.constant(as_array(Lifter()(x)))
                self.reached.append(x)
            return self._stacked[id(x)][1]
        return self._stack([self.as_array(each) for each in self.items_of(x)], dtype)

    def _stack(self, parts: list[Any], dtype: DType | None) -> Ref:
        dtype = dtype or np.result_type(*map(dtype_of, parts) if parts else [float])
        shape = getattr(parts[0], "shape", ()) if parts else ()
        if any(len(getattr(x, "shape", ())) != len(shape) for x in parts):
            raise Unstageable("it makes an array of items with different shapes")
        out = self.arrays.allocate((len(parts), *shape), dtype)
        for k, x in enumerate(parts):
            for a, b in zip(getattr(x, "shape", ()), shape, strict=True):
                self.arrays.require_equal(a, b)
            row = Ref(out.memory, k * out.strides[0], shape, out.strides[1:])
            self.arrays.fill(row, self.arrays.operand(x, shape).element)
        return out

    def plain_array(self, x: Any) -> Ref:
        """A new array with the values of the plain `x`, which is the same in each iteration."""
        if is_tiny(x.shape):
            return self.arrays.computed(x.shape, dtype_of(x), lambda index: x[index])
        return self.arrays.copy(self.boundary.constant(x))

    def staged_list(self, x: object) -> StagedList | None:
        raise NotImplementedError

    def rows_of(self, x: StagedList) -> Ref:
        most = x.rows.shape[0]
        assert isinstance(most, int)
        length = self.builder.apply("{0}", [self.arrays.at(x.length, ()).scalar], within=(0, most))
        return x.rows._replace(shape=(length, *x.rows.shape[1:]), writable=False)

    def promoted(self, *values: Any) -> DType:
        return np.result_type(*[getattr(x, "dtype", x) for x in map(carrier, values)])


_LONG = 16
UNCHANGING = (
    *(int, float, complex, str, bytes, range, set, frozenset, type(None), type(...), enum.Enum),
    *(type, np.generic, np.dtype, np.ufunc, types.BuiltinFunctionType, types.ModuleType),
)


def is_record(x: object) -> bool:
    """Whether `x` is a tuple or a list of the user's."""
    return isinstance(x, tuple | list) and type(x) not in (Ref, Number, Method)


def leaves(x: Any, depth: int = 0) -> Iterator[Any]:
    if isinstance(x, Maybe):
        yield from leaves(x.value, depth)
    elif (is_record(x) or isinstance(x, dict)) and depth < 8:
        for item in x.values() if isinstance(x, dict) else x:
            yield from leaves(item, depth + 1)
    else:
        yield x


def _is_staged(x: object) -> bool:
    return type(x) in (Ref, Number)
