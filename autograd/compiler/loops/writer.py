"""Writes a routine's statements as C that runs in order. No text of a user's ever goes into it.

`c_code` and `cuda_code` add what a CPU and a GPU do with loops over arrays. The code reads a large
integer or an irregular float from its context `c`. It therefore does not depend on sizes or on the
lengths of loops, and the compiled library is found again when only those change.
"""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from autograd.compiler.loops import independence
from autograd.compiler.loops.adjoints import Sweep
from autograd.compiler.loops.ir import (
    Affine,
    Apply,
    Block,
    Branch,
    Buffer,
    Cell,
    Check,
    Constant,
    Load,
    Loop,
    Memory,
    Read,
    Routine,
    Scalar,
    Statement,
    Store,
    Update,
)
from autograd.compiler.loops.taping import Taping
from autograd.kernels import plan

FIRST_CHECK = 3  # The status for the first reason. `routine_scalars.h` has the ones below it.
NAME = re.compile(r"\b(?:[vm]\d+|integers\d+|floats\d+|first|last)\b")
_SMALL = 16  # An integer up to this size is written into the code.
_QUICK_LOOP = 10**6  # An innermost loop of at most this many steps need not look for Ctrl-C.
_FUNCTION = re.compile(r"@(f[48]|[iu][1248]|b1)(\w+)\(")


class Tables(NamedTuple):
    """The constants that a translation unit reads, and the reason of each of its checks."""

    integers: list[int]
    floats: list[float]
    reasons: list[str]


def sweeps_of(
    routine: Routine, sweep: Sweep | None
) -> list[tuple[str, Block, Taping | None, Sweep | None]]:
    """The function `run`; or, given a sweep, the functions `record` and `reverse`."""
    if sweep is None:
        return [("run", routine.root, None, None)]
    taping = Taping(sweep)
    return [("record", routine.root, taping, None), ("reverse", sweep.root, taping, sweep)]


def c_type(x: Scalar | Memory) -> str:
    return plan.code_of(x.dtype)


def element_type(memory: Memory) -> str:
    """A NumPy bool is a byte that may exceed 1."""
    return "u1" if memory.dtype.kind == "b" else c_type(memory)


def declared_type(x: Any) -> str:
    """The C type of a scalar, a cell or a buffer."""
    if isinstance(x, Buffer):
        return f"{element_type(x)} *"
    return "f8" if isinstance(x, Cell) else c_type(x)


class Writer:
    """Writes one sweep. It is the backward one if there is a `sweep`."""

    alignment = 1  # A record on the tape takes a multiple of this many bytes.

    def __init__(
        self, routine: Routine, tables: Tables, taping: Taping | None, sweep: Sweep | None
    ) -> None:
        self.routine, self.tables, self.taping, self.sweep = routine, tables, taping, sweep
        self.names: dict[object, str] = {routine.first: "first", routine.last: "last"}
        self.numbers = itertools.count()
        self.constants: dict[str, str] = {}  # The declaration of each that is read.
        self.divided: Loop | None = None  # The loop of which a thread's part is being written.

    # Expressions.

    def name(self, x: object) -> str:
        if isinstance(x, Constant):
            return self.literal(x.value, c_type(x))
        if x not in self.names:
            self.names[x] = f"{'m' if isinstance(x, Buffer) else 'v'}{next(self.numbers)}"
        return self.names[x]

    def literal(self, value: float, kind: str = "i8") -> str:
        if kind[0] != "f":
            if abs(value) <= _SMALL:
                return f"({kind}){int(value)}"
            value = int(value) - 2**64 * (value >= 2**63)
            return f"({kind}){self.parameter(self.tables.integers, value, 'i8', 'integers')}"
        if not math.isfinite(value):
            return f"({kind})" + str(value).replace("inf", "INFINITY").replace("nan", "NAN")
        if abs(value) <= _SMALL and value * 8 == int(value * 8):
            return f"({kind}){float(value).hex()}"
        return f"({kind}){self.parameter(self.tables.floats, value, 'f8', 'floats')}"

    def parameter(self, table: list[int] | list[float], value: float, kind: str, field: str) -> str:
        if value not in table:
            table.append(value)  # type: ignore[arg-type]
        name = f"{field}{table.index(value)}"  # type: ignore[arg-type]
        self.constants[name] = f"const {kind} {name} = c->{field}[{table.index(value)}];"  # type: ignore[arg-type]
        return name

    def affine(self, x: Scalar) -> str:
        if not isinstance(x, Affine):
            return self.name(x)
        terms = [f"{self.literal(n)} * {self.name(term)}" for term, n in x.terms.items()]
        return " + ".join([*terms, self.literal(x.constant)])

    def pointer(self, memory: Memory) -> str:
        if isinstance(memory, Buffer):
            return self.name(memory)
        number = f"{self.name(memory.selector)} + {memory.shift}"
        return f"(({element_type(memory)} *)c->buffers[{number}])"

    def element(self, access: Load | Store) -> str:
        return f"{self.pointer(access.memory)}[{self.name(access.offset)}]"

    def function(self, kind: str, name: str) -> str:
        """The spelling of the mathematical function `name` for the C type `kind`."""
        if name in ("sech2", "psi"):
            return f"{name}_{kind}"
        return f"LIBM({name}{'f' * (kind == 'f4')})"

    def value(self, x: Scalar) -> str:
        if isinstance(x, Apply):
            operands = [f"({self.name(each)})" for each in x.operands]
            text = _FUNCTION.sub(lambda found: self.function(*found.groups()) + "(", x.text)
            return text.format(*operands)
        if isinstance(x, Load):
            return self.element(x)
        return self.name(x.cell) if isinstance(x, Read) else self.affine(x)

    # Statements.

    def pushed(self, block: Block) -> Sequence[Scalar]:
        forward = block if self.sweep is None else self.sweep.forward[block]
        return self.taping.pushed.get(forward, ()) if self.taping else ()

    def own_size(self, block: Block) -> int:
        """The bytes of the record of `block`, without those of the blocks in it."""
        size = sum(x.dtype.itemsize for x in self.pushed(block))
        return size + -size % self.alignment

    def block(self, block: Block) -> Iterator[str]:
        """A block with its record on the tape, which it pushes last or pops first."""
        record = self.pushed(block)
        offsets = list(itertools.accumulate((x.dtype.itemsize for x in record), initial=0))
        slots = [f"AT({c_type(x)}, t + {k})" for x, k in zip(record, offsets, strict=False)]
        if record and self.sweep is not None:
            yield f"t -= {self.own_size(block)};"
        yield from self.with_record(block, slots, block.statements)
        if record and self.sweep is None:
            yield f"t += {self.own_size(block)};" + self.unless_divided(" ROOM(0);")

    def unless_divided(self, text: str) -> str:
        """Room and Ctrl-C are checked for before a loop is divided, and not by each thread."""
        return text if self.divided is None else ""

    def with_record(
        self, block: Block, slots: list[str], statements: Sequence[Statement]
    ) -> Iterator[str]:
        pairs = list(zip(self.pushed(block), slots, strict=True))
        if self.sweep is not None:
            yield from (f"const {c_type(x)} {self.name(x)} = {slot};" for x, slot in pairs)
        yield from (f"f8 {self.name(cell)} = -0.0;" for cell in block.cells)
        for statement in statements:
            yield from self.statement(statement)
        if self.sweep is None:
            yield from (f"{slot} = {self.name(x)};" for x, slot in pairs)

    def statement(self, x: Statement) -> Iterator[str]:
        if isinstance(x, Scalar):
            yield f"const {c_type(x)} {self.name(x)} = {self.value(x)};"
        elif isinstance(x, Store):
            if self.taping and self.sweep is None and x in self.taping.logged:
                yield from self.statement(self.taping.logged[x])
            yield self.store(x)
        elif isinstance(x, Update):
            yield f"{self.name(x.cell)} {'+' * x.adds}= {self.name(x.value)};"
        elif isinstance(x, Check):
            if x.reason not in self.tables.reasons:
                self.tables.reasons.append(x.reason)
            number = FIRST_CHECK + self.tables.reasons.index(x.reason)
            yield f"if (!LIKELY({self.name(x.condition)})) {self.stop(number)};"
        elif isinstance(x, Branch):
            yield from (f"{c_type(each[0])} {self.name(each[0])};" for each in x.results)
            yield from self.branch(x)
        elif isinstance(x, Loop):
            yield from self.loop(x)

    def stop(self, status: int) -> str:
        return f"STOP({status})"

    def store(self, x: Store) -> str:
        return f"{self.element(x)} {'+' * x.adds}= ({c_type(x.memory)}){self.name(x.value)};"

    def branch(self, x: Branch) -> Iterator[str]:
        yield f"if ({self.name(x.condition)}) {{"
        yield from self.side(x, 0)
        yield "} else {"
        yield from self.side(x, 1)
        yield "}"

    def side(self, x: Branch, k: int) -> Iterator[str]:
        yield from self.block(x.sides[k])
        yield from (f"{self.name(r)} = {self.name(ys[k])};" for r, *ys in x.results)

    # Loops.

    def loop(self, loop: Loop) -> Iterator[str]:
        yield from self.first_values(loop)
        yield from self.serial_loop(loop)

    def first_values(self, loop: Loop) -> Iterator[str]:
        """Declares the loop's totals and its carried variables."""
        yield from (f"{c_type(total)} {self.name(total)} = 0;" for total, _ in loop.sums)
        for each in loop.carried:
            yield f"{c_type(each.result)} {self.name(each.result)} = {self.name(each.first)};"

    def iteration(self, loop: Loop) -> Iterator[str]:
        for each in loop.carried:
            yield f"const {c_type(each.param)} {self.name(each.param)} = {self.name(each.result)};"
        yield from self.block(loop.body)
        yield from (f"{self.name(x.result)} = {self.name(x.next)};" for x in loop.carried)
        yield from (f"{self.name(total)} += {self.name(term)};" for total, term in loop.sums)

    def ends(self, loop: Loop) -> tuple[str, str]:
        """The range of iterations to run here."""
        return (
            ("low", "high")
            if loop is self.divided
            else (self.name(loop.start), self.name(loop.stop))
        )

    def count(self, loop: Loop) -> str:
        start, stop = self.name(loop.start), self.name(loop.stop)
        return f"({stop} > {start} ? {stop} - {start} : 0)"

    def serial_loop(self, loop: Loop) -> Iterator[str]:
        i, end, (start, stop) = self.name(loop.index), self.name(loop.end), self.ends(loop)
        is_innermost = not any(isinstance(x, Loop) for x in loop.body.walk())
        is_quick = is_innermost and independence.most_trips(loop) <= _QUICK_LOOP
        if is_quick:
            yield self.unless_divided(f"SPEND({self.count(loop)});")
        if loop.is_reversed:
            yield f"for (i8 {end} = {stop}; {end} > {start};) {{ const i8 {i} = --{end};"
        else:
            yield f"i8 {end} = {start}; while ({end} < {stop}) {{ const i8 {i} = {end}++;"
        if not is_quick:
            yield self.unless_divided("SPEND(1);")
        yield from self.iteration(loop)
        if loop.goes_on is not None:
            yield f"if (!{self.name(loop.goes_on)}) break;"
        yield "}"

    def record_size(self, loop: Loop) -> str:
        """The bytes that one iteration of a rectangular nest has on the tape."""
        inner = [x for x in loop.body.statements if isinstance(x, Loop)]
        own = self.own_size(loop.body)
        return f"({own}{''.join(f' + {self.count(x)} * {self.record_size(x)}' for x in inner)})"
