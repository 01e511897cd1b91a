"""The IR of a routine, which is one loop of the user's with everything that its body does.

Note [Routines]
---------------
A `Program` has whole arrays that never change. That cannot express a million writes of one element
each, so a loop has an IR of its own, with scalars and with memory. To the program around it, the
routine is a single op from arrays to arrays. This loop

    for i in range(1, n):
        total += x[i] * x[i - 1]

is the routine

    %0 = load b1[0]                                     The state `total` is in a buffer.
    loop %1 in first..min(last, n), carrying %2 = %0:
        %3 = load b0[%1]
        %4 = load b0[%1 - 1]
        %5 = %2 + %3 * %4
        next %5
    store b1[0] = the last %2

A `Scalar` is assigned once. It is visible from there to the end of its `Block`, and in the blocks
nested there. Whatever lasts from one iteration of the outermost loop to the next is in a `Buffer`
between calls, so a routine can run any range of its iterations, from `first` to `last`.
Checkpointing rests on that.

    builder     makes IR, and simplifies it on the way
    analysis    dead code, and what depends on what
    tangents    forward mode: from a routine to a routine
    adjoints    reverse mode: from a routine to its backward sweep
    taping      what the forward sweep must store for the backward one
    independence    which iterations may run side by side
    writer      its statements as C
    c_code, cuda_code   the sweeps for a CPU, and for a GPU
    libraries   compiles and calls those
    running     memory, the tape and checkpoints
    ops         the routine as an op, with its rules
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from autograd.core.op import Op
from autograd.core.types import DType, Shape

INT, FLOAT, BOOL = np.dtype(np.int64), np.dtype(np.float64), np.dtype(bool)
LOWEST, HIGHEST = -(2**63), 2**63 - 1


class Unstageable(NotImplementedError):
    """This cannot be part of a routine. The message completes "The loop is unrolled, because"."""


class Block:
    """A sequence of statements: a routine's top level, the body of a loop, or a side of a branch.

    Attributes:
        kind: "root", "loop", "branch", or "map" for a loop over the elements of an array.
        frequency: An estimate of how often it runs.
        cells: The variables that are declared at its start.
    """

    def __init__(self, parent: Block | None, kind: str, times: float = 1.0) -> None:
        self.parent, self.kind = parent, kind
        self.depth: int = 0 if parent is None else parent.depth + 1
        self.frequency: float = times * (1.0 if parent is None else parent.frequency)
        self.statements: list[Statement] = []
        self.cells: list[Cell] = []
        self.known: dict[object, Scalar] = {}  # Its pure scalars, by what they compute.

    def walk(self) -> Iterator[Statement]:
        """Its statements and those of the blocks in it, each before the ones inside it."""
        for statement in self.statements:
            yield statement
            for block in statement.blocks():
                yield from block.walk()


class Statement:
    def uses(self) -> Sequence[Scalar]:
        """The scalars that it reads itself, apart from the statements in its blocks."""
        return ()

    def blocks(self) -> Sequence[Block]:
        return ()


class Scalar(Statement):
    """One number. An integer is known to lie from `low` to `high`."""

    block: Block | None = None  # It is None for a constant.
    low, high = LOWEST, HIGHEST

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype
        if dtype.kind in "iub":
            info = None if dtype.kind == "b" else np.iinfo(dtype)
            self.low, self.high = (0, 1) if info is None else (int(info.min), int(info.max))


Int: TypeAlias = int | Scalar  # A length, an index or an offset.


class Constant(Scalar):
    def __init__(self, value: Any, dtype: DType) -> None:
        super().__init__(dtype)
        self.value = dtype.type(value).item()
        if dtype.kind in "iub":
            self.low = self.high = int(self.value)


class Bound(Scalar):
    """A scalar that a loop or a branch defines, or an argument of the routine."""

    def __init__(self, dtype: DType, block: Block) -> None:
        super().__init__(dtype)
        self.block = block


class Affine(Scalar):
    """An integer that is a sum of multiples of other integers. Equal sums are one `Affine`."""

    def __init__(self, terms: dict[Scalar, int], constant: int) -> None:
        super().__init__(INT)
        self.terms, self.constant = terms, constant

    def uses(self) -> Sequence[Scalar]:
        return list(self.terms)


class Apply(Scalar):
    """A pure C expression, in which `{k}` stands for operand `k`, and `@name(` for a function.

    If it has a derivative, it is `op(*args)`, where each of `args` is a Scalar or a Python number.
    """

    def __init__(
        self,
        text: str,
        operands: Sequence[Scalar],
        dtype: DType,
        cost: int = 1,
        op: Op | None = None,
        args: Sequence[Any] = (),
    ) -> None:
        super().__init__(dtype)
        self.text, self.operands, self.cost, self.op, self.args = text, operands, cost, op, args

    def uses(self) -> Sequence[Scalar]:
        return self.operands


class Buffer:
    """An array's memory. An input has a `shape`, and starts with the op's operand."""

    selector = None
    family = None
    is_written = False  # It is set for an input that the routine changes, which is an output too.

    def __init__(self, number: int, dtype: DType, size: int, shape: Shape | None = None) -> None:
        self.number, self.dtype, self.size, self.shape = number, dtype, size, shape
        self.roots = frozenset([self])

    @property
    def is_constant(self) -> bool:
        return self.shape is not None and not self.is_written


class Choice:
    """The buffer whose number is `selector + shift`, which is one of `roots`.

    Two choices of one `family` are never the same buffer, as when a loop swaps two arrays.
    """

    is_constant = False

    def __init__(
        self, selector: Scalar, roots: frozenset[Buffer], family: object = None, shift: int = 0
    ) -> None:
        self.selector, self.roots, self.family, self.shift = selector, roots, family, shift
        self.dtype = next(iter(roots)).dtype


Memory: TypeAlias = Buffer | Choice


def may_alias(a: Memory, b: Memory) -> bool:
    if a is b:
        return True
    return not a.roots.isdisjoint(b.roots) and (a.family is None or a.family is not b.family)


def _address(memory: Memory, offset: Scalar) -> list[Scalar]:
    return [offset] if memory.selector is None else [offset, memory.selector]


class Load(Scalar):
    def __init__(self, memory: Memory, offset: Scalar) -> None:
        super().__init__(memory.dtype)
        self.memory, self.offset = memory, offset

    def uses(self) -> Sequence[Scalar]:
        return _address(self.memory, self.offset)


@dataclass(eq=False)
class Store(Statement):
    memory: Memory
    offset: Scalar
    value: Scalar
    adds: bool = False  # Whether it adds to the element. Only a backward sweep does.

    def uses(self) -> Sequence[Scalar]:
        return [*_address(self.memory, self.offset), self.value]


@dataclass(eq=False)
class Check(Statement):
    """Ends the routine unless `condition` holds. Python then runs the loop, and raises or not."""

    condition: Scalar
    reason: str

    def uses(self) -> Sequence[Scalar]:
        return [self.condition]


@dataclass(eq=False)
class Carried:
    """A variable of a loop. It is `param` in the body, and `result` after the loop.

    If it is a running maximum or minimum with no derivative, its `merge` is "max" or "min".
    """

    first: Scalar
    param: Bound
    result: Bound
    next: Scalar
    merge: str | None = None


@dataclass(eq=False)
class Loop(Statement):
    """Runs `body` with each `index` from `start` up to `stop`, or for as long as it `goes_on`."""

    start: Scalar
    stop: Scalar
    index: Bound
    end: Bound  # The index after the last iteration that ran.
    body: Block
    carried: list[Carried] = field(default_factory=list)
    sums: list[tuple[Bound, Scalar]] = field(default_factory=list)  # Each total, and its term.
    goes_on: Scalar | None = None
    is_reversed: bool = False

    def uses(self) -> Sequence[Scalar]:
        found = [self.start, self.stop, *[term for _, term in self.sums]]
        found += [x for each in self.carried for x in (each.first, each.next)]
        return found if self.goes_on is None else [*found, self.goes_on]

    def blocks(self) -> Sequence[Block]:
        return [self.body]


@dataclass(eq=False)
class Branch(Statement):
    """Runs one of its `sides`. Each of `results` comes with its value on either side."""

    condition: Scalar
    sides: tuple[Block, Block]
    results: list[tuple[Bound, Scalar, Scalar]] = field(default_factory=list)

    def uses(self) -> Sequence[Scalar]:
        return [self.condition, *[x for _, *values in self.results for x in values]]

    def blocks(self) -> Sequence[Block]:
        return self.sides


class Cell:
    """A float64 variable of a backward sweep, which starts as -0.0."""


class Read(Scalar):
    def __init__(self, cell: Cell) -> None:
        super().__init__(FLOAT)
        self.cell = cell


@dataclass(eq=False)
class Update(Statement):
    cell: Cell
    value: Scalar
    adds: bool = True

    def uses(self) -> Sequence[Scalar]:
        return [self.value]


class Routine:
    """A loop with its buffers.

    Attributes:
        first, last: The range of the outermost loop's iterations that one call runs.
        progress: A buffer of two integers: the index that a call reached, and whether the loop is
            over.
        inputs: The buffers that the op takes. Those that are written are its outputs.
        order: The number of derivatives that have been taken to make it.
        trips: The number of iterations, or 0 if that depends on the data.
        device: Where it runs, and where all its buffers are.
    """

    def __init__(self) -> None:
        self.root = Block(None, "root")
        self.first, self.last = Bound(INT, self.root), Bound(INT, self.root)
        self.first.low = self.last.low = 0
        self.buffers: list[Buffer] = []
        self.inputs: list[Buffer] = []
        self.progress = self.buffer(INT, 2)
        self.order = self.trips = 0
        self.name, self.device = "loop", "cpu"

    def buffer(self, dtype: DType, size: int, shape: Shape | None = None) -> Buffer:
        new = Buffer(len(self.buffers), dtype, size, shape)
        self.buffers.append(new)
        if shape is not None:
            self.inputs.append(new)
        return new

    @property
    def outputs(self) -> list[Buffer]:
        return [each for each in self.inputs if each.is_written]


class Shadows:
    """A second buffer for each of a routine's, to hold its tangents or its adjoints."""

    def __init__(self, buffers: Sequence[Buffer], dtype: DType | None = None) -> None:
        self._shift = len(buffers)
        self.buffers = [Buffer(x.number + self._shift, dtype or x.dtype, x.size) for x in buffers]
        self._choices: dict[Choice, Choice] = {}

    def of(self, memory: Memory) -> Memory:
        if isinstance(memory, Buffer):
            return self.buffers[memory.number]
        if memory not in self._choices:
            roots = frozenset(self.buffers[x.number] for x in memory.roots)
            shift = memory.shift + self._shift
            self._choices[memory] = Choice(memory.selector, roots, memory.family, shift)
        return self._choices[memory]
