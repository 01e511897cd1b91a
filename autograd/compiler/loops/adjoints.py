"""Reverse mode: makes the backward sweep of a routine.

Each statement becomes its adjoint, in reverse order. A scalar's adjoint is a `Cell`, and a buffer's
is a shadow buffer that is added to in place. All adjoints are float64, so long sums stay accurate.

    forward                     backward
    y = load x[i]               g = d_u[j];  d_u[j] = 0;  d_z += g
    z = y * y                   d_y += d_z * (y + y)
    store u[j] = z              d_x[i] += d_y

The sweep refers to the forward sweep's scalars, here `i`, `j` and `y`, as if they were at hand.
`taping` then decides which of them are stored, and which are computed again.
"""

from collections.abc import Collection

from autograd.compiler.loops import analysis
from autograd.compiler.loops.builder import Builder
from autograd.compiler.loops.ir import (
    FLOAT,
    Apply,
    Block,
    Branch,
    Cell,
    Load,
    Loop,
    Read,
    Routine,
    Scalar,
    Shadows,
    Statement,
    Store,
    Update,
)
from autograd.compiler.loops.terms import Terms


class _SweepBuilder(Builder):
    """It finds a costly scalar in the forward sweep too, as the `cos(x)` for the rule of `sin`."""

    def __init__(self, root: Block, forward: dict[Block, Block]) -> None:
        super().__init__(root, simplifies=False)
        self.forward = forward

    def lookup(self, key: object) -> Scalar | None:
        found, block = super().lookup(key), self.forward.get(self.block)
        while found is None and block is not None:
            found, block = block.known.get(key), block.parent
        return found


class Sweep:
    """The backward sweep of `routine` for its inputs at the positions `wanted`.

    Attributes:
        root: Its statements.
        forward: For each of its blocks, the forward block.
        positions: For each of its statements, the position of the forward one in its block.
        undo: For each forward store, the statement that puts the old value back.
        shadows: The adjoint buffers. Those of the outputs start as their gradients.
    """

    def __init__(self, routine: Routine, wanted: Collection[int], is_careful: bool) -> None:
        inputs = [routine.inputs[k] for k in wanted]
        self.routine, self.is_careful = routine, is_careful
        self.active = analysis.active(routine.root, inputs)
        self.shadows = Shadows(routine.buffers, FLOAT)
        self.root = Block(None, "root")
        self.forward: dict[Block, Block] = {}
        self.positions: dict[Statement, int] = {}
        self.undo: dict[Store, Store] = {}
        self._builder = _SweepBuilder(self.root, self.forward)
        self._terms = Terms(self._builder, is_careful)
        self._reversed: dict[Block, Block] = {}
        self._cells: dict[Scalar, Cell] = {}
        self._block(routine.root, [])
        # The adjoint of a state is needed by the iterations before those of one call.
        lasting = [x for x in (*inputs, *routine.outputs) if x in self.active]
        self.results = [self.shadows.buffers[x.number] for x in lasting]

    def _add(self, x: Scalar, term: Scalar | None) -> None:
        if term is not None and x in self.active:
            self._builder.emit(Update(self._cell(x), term))

    def _cell(self, x: Scalar) -> Cell:
        if x not in self._cells:
            assert x.block is not None
            self._cells[x] = self._declared(self._reversed[x.block])
        return self._cells[x]

    def _declared(self, block: Block) -> Cell:
        block.cells.append(Cell())
        return block.cells[-1]

    def _read(self, cell: Cell | None) -> Scalar | None:
        if cell is None:
            return None
        self._builder.emit(read := Read(cell))
        return read

    def _adjoint(self, x: Scalar) -> Scalar | None:
        """The sum that `x` has been given, or None if nothing has been added to it."""
        return self._read(self._cells.get(x))

    def _block(self, old: Block, seeds: list[tuple[Scalar, Scalar | Cell | None]]) -> None:
        """Reverse `old` into the present block. `seeds` are the adjoints of what it gives out."""
        new = self._builder.block
        self.forward[new], self._reversed[old] = old, new
        for x, seed in seeds:
            self._add(x, self._read(seed) if isinstance(seed, Cell) else seed)
        for position in reversed(range(len(old.statements))):
            start = len(new.statements)
            self._statement(old.statements[position])
            self.positions.update(dict.fromkeys(new.statements[start:], position))

    def _statement(self, old: Statement) -> None:
        builder = self._builder
        if isinstance(old, Apply):
            if old.op is not None and (g := self._adjoint(old)) is not None:
                for k, x in enumerate(old.args):
                    if isinstance(x, Scalar) and x in self.active and old.op.differentiable(k):
                        self._add(x, self._terms.term(old, k, g, is_reverse=True))
        elif isinstance(old, Load):
            if (g := self._adjoint(old)) is not None:
                builder.emit(Store(self.shadows.of(old.memory), old.offset, g, adds=True))
        elif isinstance(old, Store):
            if not self.active.isdisjoint(old.memory.roots):
                shadow = self.shadows.of(old.memory)
                self._add(old.value, builder.load(shadow, old.offset))
                builder.emit(Store(shadow, old.offset, builder.constant(-0.0, FLOAT)))
            overwritten = Load(old.memory, old.offset)
            overwritten.block = self.forward[builder.block]
            self.undo[old] = Store(old.memory, old.offset, overwritten)
            builder.emit(self.undo[old])
        elif isinstance(old, Loop):
            self._loop(old)
        elif isinstance(old, Branch):
            new = builder.branch(old.condition)
            seeds = [self._adjoint(result) for result, _, _ in old.results]
            for k, side in enumerate(new.sides):
                with builder.inside(side):
                    values = [each[k + 1] for each in old.results]
                    self._block(old.sides[k], list(zip(values, seeds, strict=True)))
            builder.emit(new)

    def _loop(self, old: Loop) -> None:
        builder = self._builder
        new = builder.loop(old.start, old.stop if old.goes_on is None else old.end, old.body.kind)
        new.index, new.is_reversed = old.index, True
        carried = {x: self._declared(builder.block) for x in old.carried if x.param in self.active}
        for each, cell in carried.items():
            if (g := self._adjoint(each.result)) is not None:
                builder.emit(Update(cell, g))
        seeds: list[tuple[Scalar, Scalar | Cell | None]] = [(x.next, c) for x, c in carried.items()]
        seeds += [(term, self._adjoint(total)) for total, term in old.sums]
        with builder.inside(new.body):
            self._block(old.body, seeds)
            for each, cell in carried.items():
                g = self._adjoint(each.param) or builder.constant(-0.0, FLOAT)
                builder.emit(Update(cell, g, adds=False))
        builder.emit(new)
        for each, cell in carried.items():
            self._add(each.first, self._read(cell))
