"""Decides how a backward sweep gets the scalars of the forward sweep that it reads.

Note [What a routine stores]
----------------------------
A scalar is either pushed on the tape, or computed again from others. A costly function, a carried
variable and a load of memory that is overwritten later cannot be computed again. So the scalars to
push are a cut between those and the ones that are read, and a minimum cut stores the fewest bytes.

A buffer that is read far more often than written, as by the dot products of a factorisation, is
*restored* instead. Each store to it pushes the value that it overwrites, and the backward sweep
puts that back. Then a load can simply be repeated.
"""

import collections
import math
from collections.abc import Collection, Iterable, Iterator

from autograd.compiler.loops import analysis
from autograd.compiler.loops.adjoints import Sweep
from autograd.compiler.loops.ir import (
    Affine,
    Apply,
    Block,
    Buffer,
    Constant,
    Load,
    Loop,
    Scalar,
    Statement,
    Store,
    may_alias,
)

_CHEAP = 4  # The highest cost of an `Apply` that is computed again. It is that of a division.
_GAIN = 1.5  # Restoring a buffer must shrink the tape by this factor, since it costs more time.


class Taping:
    """Completes `sweep`, by adding the statements that compute forward scalars again.

    Attributes:
        pushed: For each forward block, the scalars that it pushes at its end.
        logged: For each store to a restored buffer, the load of the value that it overwrites.
    """

    def __init__(self, sweep: Sweep) -> None:
        self._sweep, routine = sweep, sweep.routine
        # For each forward statement: its block, and its position there.
        self._places: dict[Statement, tuple[Block, int]] = {}
        self._owners: dict[Block, Statement] = {}
        self._stores: dict[Statement, list[Store]] = {}  # Those in or under each statement.
        self._given: set[Scalar] = {routine.first, routine.last}
        self._index(routine.root)
        self._undone = {new: old for old, new in sweep.undo.items()}
        restored = self._worth_restoring()
        self.logged = {x: y.value for x, y in sweep.undo.items() if x.memory.roots & restored}
        self._drop(sweep.root, {y for x, y in sweep.undo.items() if x not in self.logged})
        analysis.remove_dead_code(sweep.root, [*sweep.results, *restored])
        cut = self._cut(self._needs(with_undo=True), restored)[0]
        self.pushed: dict[Block, list[Scalar]] = collections.defaultdict(list)
        self._recompute(sweep.root, cut, [])
        for scalars in self.pushed.values():
            scalars.sort(key=lambda x: -x.dtype.itemsize)

    def _index(self, block: Block) -> list[Store]:
        found = []
        for position, statement in enumerate(block.statements):
            self._places[statement] = block, position
            stores = [statement] if isinstance(statement, Store) else []
            for inner in statement.blocks():
                self._owners[inner] = statement
                stores += self._index(inner)
            if isinstance(statement, Loop):
                self._given.add(statement.index)
            self._stores[statement] = stores
            found += stores
        return found

    def _is_forward(self, x: Scalar) -> bool:
        """Whether `x` belongs to the forward sweep, and is not at hand in the backward one."""
        is_given = isinstance(x, Constant) or x in self._given
        return not is_given and x.block not in self._sweep.forward

    def _drop(self, block: Block, unwanted: Collection[Statement]) -> None:
        block.statements = [each for each in block.statements if each not in unwanted]
        for statement in block.statements:
            for inner in statement.blocks():
                self._drop(inner, unwanted)

    def _needs(self, with_undo: bool) -> dict[Scalar, int]:
        """The forward scalars that are read, each with the last position that needs it."""
        sweep, found = self._sweep, dict[Scalar, int]()
        reached: dict[Block | None, int] = {}

        def visit(block: Block) -> None:
            for statement in block.statements:
                if statement in self._undone and not with_undo:
                    continue
                reached[sweep.forward[block]] = sweep.positions.get(statement, 0)
                for x in filter(self._is_forward, statement.uses()):
                    found[x] = max(found.get(x, 0), reached[x.block])
                for inner in statement.blocks():
                    visit(inner)

        visit(sweep.root)
        return found

    def _position_in(self, outer: Block | None, block: Block, position: int) -> int:
        """The position in `outer` of the statement that holds the one at `position` in `block`."""
        while block is not outer:
            block, position = self._places[self._owners[block]]
        return position

    def _horizons(self, needs: dict[Scalar, int]) -> dict[Scalar, int]:
        """`needs`, with every scalar from which one of them might be computed again."""
        found = dict(needs)
        for x in reversed(self._places):
            if x in found and isinstance(x, Scalar) and _is_cheap(x):
                for operand in filter(self._is_forward, x.uses()):
                    assert x.block is not None
                    position = self._position_in(operand.block, x.block, found[x])
                    found[operand] = max(found.get(operand, 0), position)
        return found

    def _can_repeat(self, x: Scalar, horizon: int, restored: Collection[Buffer]) -> bool:
        if x not in self._places or not _is_cheap(x):
            return False
        if not isinstance(x, Load) or all(root.is_constant for root in x.memory.roots):
            return True
        block, position = self._places[x]
        later = block.statements[position + 1 : horizon + 1]
        overwritten = any(may_alias(y.memory, x.memory) for s in later for y in self._stores[s])
        return x.memory.roots.issubset(restored) and not overwritten

    def _cut(
        self, needs: dict[Scalar, int], restored: Collection[Buffer]
    ) -> tuple[set[Scalar], float]:
        """The scalars to push, and the bytes that this takes."""
        horizons = self._horizons(needs)
        graph = _Network()
        for x, horizon in horizons.items():
            graph.connect((x, 0), (x, 1), _bytes(x))
            if not self._can_repeat(x, horizon, restored):
                graph.connect("source", (x, 0), math.inf)
            else:
                for operand in filter(self._is_forward, x.uses()):
                    graph.connect((operand, 1), (x, 0), math.inf)
            if x in needs:
                graph.connect((x, 1), "sink", math.inf)
        near_sink = graph.sink_side()
        cut = {x for x in horizons if (x, 1) in near_sink and (x, 0) not in near_sink}
        return cut, sum(map(_bytes, cut))

    def _worth_restoring(self) -> frozenset[Buffer]:
        needs, restored = self._needs(with_undo=False), frozenset[Buffer]()
        loads = [x for x in self._horizons(needs) if isinstance(x, Load)]
        stores = [x.value for x in self._undone if isinstance(x.value, Load)]
        cost = None
        for group in _groups([x.memory.roots for x in (*loads, *stores)]):
            logging, reading = (
                sum(_bytes(x) for x in xs if x.memory.roots & group) for xs in (stores, loads)
            )
            if logging and reading > _GAIN * logging:
                cost = self._cut(needs, restored)[1] if cost is None else cost
                new = self._cut(needs, restored | group)[1]
                if cost - new > _GAIN * logging:
                    restored, cost = restored | group, new
        return restored

    def _recompute(self, block: Block, cut: set[Scalar], outer: list["_Level"]) -> None:
        """Define each forward scalar before the first statement of its block to need it."""
        level = _Level(self._sweep.forward[block])
        levels = {each.forward: each for each in (*outer, level)}

        def define(x: Scalar) -> None:
            assert x.block is not None
            home = levels[x.block]
            if x not in home.defined:
                home.defined.add(x)
                if x in cut:
                    self.pushed[x.block].append(x)
                    return
                for operand in filter(self._is_forward, x.uses()):
                    define(operand)
                home.statements.append(x)

        for statement in block.statements:
            for x in filter(self._is_forward, statement.uses()):
                define(x)
            for inner in statement.blocks():
                self._recompute(inner, cut, [*outer, level])
            level.statements.append(statement)
        block.statements = level.statements


class _Level:
    """A backward block that is being completed."""

    def __init__(self, forward: Block) -> None:
        self.forward = forward
        self.statements: list[Statement] = []
        self.defined: set[Scalar] = set()


def _is_cheap(x: Scalar) -> bool:
    return isinstance(x, Affine | Load) or (isinstance(x, Apply) and x.cost <= _CHEAP)


def _bytes(x: Scalar) -> int:
    assert x.block is not None
    return max(round(x.block.frequency * 16), 1) * x.dtype.itemsize


def _groups(sets: Iterable[frozenset[Buffer]]) -> list[frozenset[Buffer]]:
    """The unions of those `sets` that overlap."""
    groups: list[frozenset[Buffer]] = []
    for each in dict.fromkeys(sets):
        groups = [
            *[x for x in groups if not x & each],
            each.union(*[x for x in groups if x & each]),
        ]
    return groups


class _Network:
    """A flow network from "source" to "sink"."""

    def __init__(self) -> None:
        self._room: dict[object, dict[object, float]] = collections.defaultdict(dict)

    def connect(self, a: object, b: object, capacity: float) -> None:
        self._room[a][b] = capacity
        self._room[b].setdefault(a, 0)

    def _paths(self) -> dict[object, object]:
        """For each node from which flow can still reach the sink, the next node on the way."""
        after: dict[object, object] = {"sink": None}
        queue: list[object] = ["sink"]
        for b in queue:
            for a in self._room[b]:
                if a not in after and self._room[a][b] > 0:
                    after[a] = b
                    queue += [a] if a != "source" else []
        return after

    def sink_side(self) -> Collection[object]:
        """The sink's side of the minimum cut that is nearest to it."""
        while "source" in (after := self._paths()):
            for start in [x for x in self._room["source"] if x in after]:
                edges = list(_chain("source", start, after))
                flow = min(self._room[a][b] for a, b in edges)
                for a, b in edges:
                    self._room[a][b] -= flow
                    self._room[b][a] += flow
        return after


def _chain(a: object, b: object, after: dict[object, object]) -> Iterator[tuple[object, object]]:
    while b is not None:
        yield a, b
        a, b = b, after[b]
