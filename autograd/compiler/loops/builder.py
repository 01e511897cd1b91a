"""Appends statements to a routine, and simplifies them on the way.

An integer is kept as a canonical sum with known bounds, which proves most indices to be in range.
A pure scalar is computed once, and outside the loops that it does not depend on. A load of what
has just been stored or loaded gives the scalar that is at hand, so small arrays stay in registers.
"""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

from autograd.compiler.ir.constants import key_of
from autograd.compiler.loops.ir import (
    BOOL,
    HIGHEST,
    INT,
    LOWEST,
    Affine,
    Apply,
    Block,
    Bound,
    Branch,
    Buffer,
    Carried,
    Check,
    Constant,
    Int,
    Load,
    Loop,
    Memory,
    Scalar,
    Statement,
    Store,
    may_alias,
)
from autograd.core.types import DType

S = TypeVar("S", bound=Scalar)
_USUAL_TRIPS = 16  # The guess for a loop whose length is unknown.
_MANY = 2**40  # A bound above this says nothing of the usual size.


class Recipe(Protocol):
    """Says how each element of a buffer was computed, from the memory in `sources`."""

    @property
    def sources(self) -> Sequence[Memory]: ...


def low(x: Int) -> int:
    return x if isinstance(x, int) else x.low


def high(x: Int) -> int:
    return x if isinstance(x, int) else x.high


def _linear(x: Int) -> tuple[dict[Scalar, int], int]:
    if isinstance(x, int):
        return {}, x
    if isinstance(x, Constant):
        return {}, int(x.value)
    return (x.terms, x.constant) if isinstance(x, Affine) else ({x: 1}, 0)


def difference(a: Int, b: Int) -> int | None:
    """`a - b`, if that is known to be a constant."""
    (first, m), (second, n) = _linear(a), _linear(b)
    return m - n if first == second else None


class Builder:
    """Builds the blocks under `root`. Unless it `simplifies`, each statement stays where it is."""

    def __init__(self, root: Block, simplifies: bool = True) -> None:
        self.block, self.simplifies = root, simplifies
        self.recipes: dict[Memory, Recipe] = {}
        self.written: list[Memory] = []  # The target of each store so far.
        self._contents: dict[Memory, dict[Scalar, Scalar]] = {}  # By offset.
        self._constants: dict[object, Constant] = {}

    def emit(self, statement: Statement) -> None:
        if isinstance(statement, Scalar):
            statement.block = self.block
        self.block.statements.append(statement)

    def constant(self, value: Any, dtype: DType) -> Constant:
        new = Constant(value, dtype)
        return self._constants.setdefault((dtype, key_of(new.value)), new)

    def scalar(self, x: Int) -> Scalar:
        return self.constant(x, INT) if isinstance(x, int) else x

    # Pure scalars.

    def lookup(self, key: object) -> Scalar | None:
        block: Block | None = self.block
        while block is not None and key not in block.known:
            block = block.parent
        return None if block is None else block.known[key]

    def _pure(self, key: object, new: Scalar, leaves: Sequence[str] = ("loop", "map")) -> Scalar:
        """The scalar that computes `key`. It may be moved out of the blocks of kinds `leaves`."""
        if (found := self.lookup(key)) is not None:
            return found
        block = self._outermost(new, leaves)
        new.block, block.known[key] = block, new
        block.statements.append(new)
        return new

    def _outermost(self, new: Scalar, leaves: Sequence[str]) -> Block:
        block = self.block
        depth = max([x.block.depth for x in new.uses() if x.block is not None], default=0)
        while self.simplifies and block.parent and block.depth > depth and block.kind in leaves:
            block = block.parent
        return block

    def add_apply(self, new: Apply, may_trap: bool = False) -> Scalar:
        key = new.text, new.dtype, new.op, *new.operands
        return self._pure(key, new, () if may_trap else ("loop", "map"))

    def apply(
        self,
        text: str,
        operands: Sequence[Int],
        dtype: DType = INT,
        within: tuple[int, int] | None = None,
        may_trap: bool = False,
    ) -> Scalar:
        """A C expression with no derivative. An integer result is known to lie `within` bounds."""
        new = Apply(text, [self.scalar(x) for x in operands], dtype, 4 if may_trap else 1)
        if within is not None:
            new.low, new.high = max(new.low, within[0]), min(new.high, within[1])
        return self.add_apply(new, may_trap)

    # Integers. These wrap around, as NumPy's do.

    def combine(self, *parts: tuple[Int, int], constant: int = 0) -> Int:
        """The sum of `constant` and of each integer in `parts` times its factor."""
        terms: dict[Scalar, int] = {}
        for x, factor in parts:
            inner, offset = _linear(x)
            constant += offset * factor
            for term, n in inner.items():
                terms[term] = terms.get(term, 0) + n * factor
        terms = {term: _wrapped(n) for term, n in terms.items() if _wrapped(n)}
        if not terms:
            return _wrapped(constant)
        if not constant and list(terms.values()) == [1] and next(iter(terms)).dtype == INT:
            return next(iter(terms))
        new = Affine(terms, _wrapped(constant))
        ends = [sorted((n * term.low, n * term.high)) for term, n in terms.items()]
        least, most = (constant + sum(each) for each in zip(*ends, strict=True))
        if LOWEST <= least and most <= HIGHEST:
            new.low, new.high = least, most
        return self._pure((frozenset(terms.items()), new.constant), new)

    def add(self, a: Int, b: Int) -> Int:
        return self.combine((a, 1), (b, 1))

    def subtract(self, a: Int, b: Int) -> Int:
        return self.combine((a, 1), (b, -1))

    def multiply(self, a: Int, b: Int) -> Int:
        if low(a) == high(a) or low(b) == high(b):
            return self.combine((b, low(a))) if low(a) == high(a) else self.combine((a, low(b)))
        corners = [x * y for x in (low(a), high(a)) for y in (low(b), high(b))]
        fits = LOWEST <= min(corners) and max(corners) <= HIGHEST
        return self.apply("{0} * {1}", [a, b], INT, (min(corners), max(corners)) if fits else None)

    def product(self, factors: Iterable[Int]) -> Int:
        one: Any = 1
        return functools.reduce(self.multiply, factors, one)

    def smaller(self, a: Int, b: Int) -> Int:
        if (known := self.is_less(a, b, or_equal=True)) is not None:
            return a if known else b
        within = min(low(a), low(b)), min(high(a), high(b))
        return self.apply("{0} < {1} ? {0} : {1}", [a, b], INT, within)

    def larger(self, a: Int, b: Int) -> Int:
        if (known := self.is_less(b, a, or_equal=True)) is not None:
            return a if known else b
        within = max(low(a), low(b)), max(high(a), high(b))
        return self.apply("{0} > {1} ? {0} : {1}", [a, b], INT, within)

    def is_less(self, a: Int, b: Int, or_equal: bool = False) -> bool | None:
        """Whether `a < b`, or None if that depends on the data."""
        gap = difference(b, a)
        if gap is not None and -_MANY < min(low(a), low(b)) and max(high(a), high(b)) < _MANY:
            return gap >= 0 if or_equal else gap > 0
        if high(a) < low(b) + or_equal:
            return True
        return False if low(a) >= high(b) + or_equal else None

    # Checks.

    def check(self, condition: Scalar | bool, reason: str) -> None:
        """Have the routine give up unless `condition` holds. `reason` says what has happened."""
        if isinstance(condition, bool):
            condition = self.constant(condition, BOOL)
        if condition.low == 1 or self.lookup(("checked", condition)) is not None:
            return
        self.block.known["checked", condition] = condition
        self.emit(Check(condition, reason))

    def check_less(self, a: Int, b: Int, reason: str, or_equal: bool = False) -> None:
        if not self.is_less(a, b, or_equal):
            self.check(self.apply("{0} <= {1}" if or_equal else "{0} < {1}", [a, b], BOOL), reason)

    # Memory.

    def load(self, memory: Memory, offset: Int) -> Scalar:
        at = self.scalar(offset)
        new = Load(memory, at)
        if not self.simplifies:
            self.emit(new)
            return new
        # A loop over an array never reads what it has written, so a load may leave that loop.
        leaves = ["map"]
        if isinstance(memory, Buffer) and memory.is_constant:
            is_safe = 0 <= at.low and at.high < memory.size
            return self._pure((memory, at), new, [*leaves, "loop"] if is_safe else leaves)
        contents = self._contents.setdefault(memory, {})
        if at not in contents:
            new.block = self._outermost(new, leaves)
            new.block.statements.append(new)
            contents[at] = new
        return contents[at]

    def store(self, memory: Memory, offset: Int, value: Scalar) -> None:
        at = self.scalar(offset)
        self.emit(Store(memory, at, value))
        self.written.append(memory)
        if self.simplifies:
            kept = {x: y for x, y in self._contents.get(memory, {}).items() if difference(x, at)}
            self._forget(memory)
            self._contents[memory] = {**kept, at: value} if value.dtype == memory.dtype else kept

    def _forget(self, memory: Memory) -> None:
        """`memory` has been written to, so what was known about it no longer holds."""
        for other in [x for x in self._contents if may_alias(x, memory)]:
            del self._contents[other]
        for other, recipe in list(self.recipes.items()):
            if any(may_alias(x, memory) for x in (other, *recipe.sources)):
                del self.recipes[other]

    # Regions.

    @contextlib.contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        """Build `block`, which is nested in the present one."""
        contents = {memory: dict(known) for memory, known in self._contents.items()}
        outer, recipes, count = self.block, dict(self.recipes), len(self.written)
        if block.kind == "loop":  # An earlier iteration may have changed anything.
            self._contents, self.recipes = {}, {}
        self.block = block
        try:
            yield
        finally:
            self.block, self._contents, self.recipes = outer, contents, recipes
        for memory in dict.fromkeys(self.written[count:]):
            self._forget(memory)

    @contextlib.contextmanager
    def at_root(self) -> Iterator[None]:
        """Build at the top level, before the loop. It is for what depends on constants alone."""
        block = self.block
        while self.block.parent is not None:
            self.block = self.block.parent
        try:
            yield
        finally:
            self.block = block

    def loop(self, start: Int, stop: Int, kind: str) -> Loop:
        """A loop, to be filled in and then emitted."""
        trips = high(stop) - low(start)
        body = Block(self.block, kind, max(trips, 0) if trips < _MANY else _USUAL_TRIPS)
        index, end = Bound(INT, body), Bound(INT, self.block)
        index.low, index.high = low(start), max(high(stop) - 1, low(start))
        end.low, end.high = low(start), max(high(stop), high(start))
        return Loop(self.scalar(start), self.scalar(stop), index, end, body)

    def carry(self, loop: Loop, first: Scalar, dtype: DType) -> Carried:
        """A variable of `loop`. The caller sets its `next` value."""
        assert loop.body.parent is not None
        param = Bound(dtype, loop.body)
        loop.carried.append(Carried(first, param, Bound(dtype, loop.body.parent), param))
        return loop.carried[-1]

    def branch(self, condition: Scalar) -> Branch:
        """A branch, to be filled in and then emitted."""
        sides = Block(self.block, "branch", 0.5), Block(self.block, "branch", 0.5)
        return Branch(condition, sides)

    def joined(self, branch: Branch, a: Scalar, b: Scalar, dtype: DType) -> Scalar:
        """The scalar that is `a` after the first side of `branch`, and `b` after the second."""
        if a is b and a.dtype == dtype and a.block not in branch.sides:
            return a
        result = Bound(dtype, self.block)
        if dtype.kind in "iub":
            result.low, result.high = min(a.low, b.low), max(a.high, b.high)
        branch.results.append((result, a, b))
        return result


def _wrapped(n: int) -> int:
    return (n - LOWEST) % 2**64 + LOWEST
