"""Writes the C of a routine's sweeps. No text of a user's ever goes into it.

Each function takes a `Context`, and returns 0 or the number of what stopped it. A large integer or
an irregular float is read from the context, so that the code does not depend on sizes or on the
lengths of loops, and the compiled library is found again when only those change.
"""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from autograd.compiler.loops import analysis, independence
from autograd.compiler.loops.adjoints import Sweep
from autograd.compiler.loops.ir import (
    Affine,
    Apply,
    Block,
    Branch,
    Buffer,
    Cell,
    Check,
    Choice,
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
from autograd.kernels import cpu, plan

INTERRUPTED, TAPE_FULL, FIRST_CHECK = 1, 2, 3  # What a function returns. `routine.h` has them too.
_SMALL = 16  # An integer up to this size is written into the code.
_CHUNK = 256
_QUICK_LOOP = 10**6  # An innermost loop of at most this many steps need not look for Ctrl-C.
_WORTH_THREADS = 1 << 18  # The steps of a loop. It is twice the `GRAIN` of `routine.h`.
_NAME = re.compile(r"\b(?:[vm]\d+|integers\d+|floats\d+|first|last)\b")
_FUNCTION = re.compile(r"@(f[48]|[iu][1248]|b1)(\w+)\(")
_VECTORISED = frozenset({"exp", "log", "tanh"})  # `vector_math.h` has these, and `sech2`.


class Code(NamedTuple):
    """A translation unit, with the constants that it reads and the reason of each check."""

    text: str
    integers: list[int]
    floats: list[float]
    reasons: list[str]
    parts: list[str]  # The functions that run a part of a loop for a thread.


def code_of(routine: Routine, sweep: Sweep | None = None, taping: Taping | None = None) -> Code:
    """The function `run`; or, given a sweep, the functions `record` and `reverse`."""
    code = Code("", [], [], [], [])
    headers = [cpu.c_source.resource(name) for name in ("vector_math.h", "routine.h")]
    if sweep is None or taping is None:
        lines = _Function(routine, code, None, None).definition("run", routine.root)
    else:
        lines = _Function(routine, code, taping, None).definition("record", routine.root)
        lines += _Function(routine, code, taping, sweep).definition("reverse", sweep.root)
    return code._replace(text="\n".join([*headers, *code.parts, *lines, ""]))


def _type(x: Scalar | Memory) -> str:
    return plan.code_of(x.dtype)


def _element_type(memory: Memory) -> str:
    """A NumPy bool is a byte that may exceed 1."""
    return "u1" if memory.dtype.kind == "b" else _type(memory)


class _Function:
    """Writes one sweep. It is the backward one if there is a `sweep`."""

    def __init__(
        self, routine: Routine, code: Code, taping: Taping | None, sweep: Sweep | None
    ) -> None:
        self.routine, self.code, self.taping, self.sweep = routine, code, taping, sweep
        self.names: dict[object, str] = {routine.first: "first", routine.last: "last"}
        self.numbers = itertools.count()
        self.constants: dict[str, str] = {}  # The declaration of each that is read.
        self.pointers: dict[Memory, str] = {}  # Those of the choices in the loop in hand.
        self.carrying = {x.body for x in routine.root.walk() if isinstance(x, Loop) and x.carried}
        self.is_vector = False  # Whether the loop in hand runs its iterations side by side.
        self.divided: Loop | None = None  # The loop of which a thread's part is being written.

    def definition(self, name: str, root: Block) -> list[str]:
        buffers = sorted(analysis.used_buffers(root), key=lambda x: x.number)
        accesses = [x.memory for x in root.walk() if isinstance(x, Load | Store)]
        chosen = {x for memory in accesses if isinstance(memory, Choice) for x in memory.roots}
        params = [
            f", {_element_type(x)} *{'' if x in chosen else 'restrict '}{self.name(x)}"
            for x in buffers
        ]
        body = list(self.block(root))
        given = "".join(f", c->buffers[{x.number}]" for x in buffers)
        return [
            f"static i8 {name}_body(Context *restrict c, char *restrict t{''.join(params)}) {{",
            "START;",
            *self.constants.values(),
            *body,
            "c->top = t; return 0;\n}",
            f"i8 {name}(Context *c) {{",
            f"WITHOUT_GIL({name}_body(c, c->top{given}));",
            "}",
        ]

    # Expressions.

    def name(self, x: object) -> str:
        if isinstance(x, Constant):
            return self.literal(x.value, _type(x))
        if x not in self.names:
            self.names[x] = f"{'m' if isinstance(x, Buffer) else 'v'}{next(self.numbers)}"
        return self.names[x]

    def literal(self, value: float, kind: str = "i8") -> str:
        if kind[0] != "f":
            if abs(value) <= _SMALL:
                return f"({kind}){int(value)}"
            value = int(value) - 2**64 * (value >= 2**63)
            return f"({kind}){self.parameter(self.code.integers, value, 'i8', 'integers')}"
        if not math.isfinite(value):
            return f"({kind})" + str(value).replace("inf", "INFINITY").replace("nan", "NAN")
        if abs(value) <= _SMALL and value * 8 == int(value * 8):
            return f"({kind}){float(value).hex()}"
        return f"({kind}){self.parameter(self.code.floats, value, 'f8', 'floats')}"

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
        return self.pointers.get(memory) or f"(({_element_type(memory)} *)c->buffers[{number}])"

    def element(self, access: Load | Store) -> str:
        return f"{self.pointer(access.memory)}[{self.name(access.offset)}]"

    def function(self, found: re.Match[str]) -> str:
        kind, name = found.groups()
        if name in ("sech2", "psi") or (self.is_vector and name in _VECTORISED):
            return f"{name}_{kind}("
        return f"__builtin_{name}{'f' * (kind == 'f4')}("

    def value(self, x: Scalar) -> str:
        if isinstance(x, Apply):
            operands = [f"({self.name(each)})" for each in x.operands]
            return _FUNCTION.sub(self.function, x.text).format(*operands)
        if isinstance(x, Load):
            return self.element(x)
        return self.name(x.cell) if isinstance(x, Read) else self.affine(x)

    # Statements.

    def pushed(self, block: Block) -> Sequence[Scalar]:
        forward = block if self.sweep is None else self.sweep.forward[block]
        return self.taping.pushed.get(forward, ()) if self.taping else ()

    def block(self, block: Block) -> Iterator[str]:
        """A block with its record on the tape, which it pushes last or pops first."""
        record = self.pushed(block)
        offsets = list(itertools.accumulate((x.dtype.itemsize for x in record), initial=0))
        slots = [f"AT({_type(x)}, t + {k})" for x, k in zip(record, offsets, strict=False)]
        if record and self.sweep is not None:
            yield f"t -= {offsets[-1]};"
        yield from self.with_record(block, slots, block.statements)
        if record and self.sweep is None:
            yield f"t += {offsets[-1]};" + self.unless_divided(" ROOM(0);")

    def unless_divided(self, text: str) -> str:
        """Room and Ctrl-C are checked for before a loop is divided, and not by each thread."""
        return text if self.divided is None else ""

    def with_record(
        self, block: Block, slots: list[str], statements: Sequence[Statement]
    ) -> Iterator[str]:
        pairs = list(zip(self.pushed(block), slots, strict=True))
        if self.sweep is not None:
            yield from (f"const {_type(x)} {self.name(x)} = {slot};" for x, slot in pairs)
        yield from (f"f8 {self.name(cell)} = -0.0;" for cell in block.cells)
        for statement in statements:
            yield from self.statement(statement)
        if self.sweep is None:
            yield from (f"{slot} = {self.name(x)};" for x, slot in pairs)

    def statement(self, x: Statement) -> Iterator[str]:
        if isinstance(x, Scalar):
            yield f"const {_type(x)} {self.name(x)} = {self.value(x)};"
        elif isinstance(x, Store):
            if self.taping and self.sweep is None and x in self.taping.logged:
                yield from self.statement(self.taping.logged[x])
            yield f"{self.element(x)} {'+' * x.adds}= ({_type(x.memory)}){self.name(x.value)};"
        elif isinstance(x, Update):
            yield f"{self.name(x.cell)} {'+' * x.adds}= {self.name(x.value)};"
        elif isinstance(x, Check):
            if x.reason not in self.code.reasons:
                self.code.reasons.append(x.reason)
            number = FIRST_CHECK + self.code.reasons.index(x.reason)
            yield f"if (!LIKELY({self.name(x.condition)})) return {number};"
        elif isinstance(x, Branch):
            yield from (f"{_type(each[0])} {self.name(each[0])};" for each in x.results)
            for k, opening in enumerate([f"if ({self.name(x.condition)}) {{", "} else {"]):
                yield opening
                yield from self.block(x.sides[k])
                yield from (f"{self.name(r)} = {self.name(ys[k])};" for r, *ys in x.results)
            yield "}"
        elif isinstance(x, Loop):
            yield from (f"{_type(total)} {self.name(total)} = 0;" for total, _ in x.sums)
            is_large = x.body.kind == "map" and _steps(x) >= _WORTH_THREADS
            halo = independence.halo(x) if is_large and self.divided is None else None
            yield from self.loop(x) if halo is None else self.divided_loop(x, halo)

    def loop(self, loop: Loop) -> Iterator[str]:
        return self.vector_loop(loop) if self.is_parallel(loop) else self.serial_loop(loop)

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
        for each in loop.carried:
            yield f"{_type(each.result)} {self.name(each.result)} = {self.name(each.first)};"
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
        for each in loop.carried:
            yield f"const {_type(each.param)} {self.name(each.param)} = {self.name(each.result)};"
        yield from self.block(loop.body)
        yield from (f"{self.name(x.result)} = {self.name(x.next)};" for x in loop.carried)
        yield from (f"{self.name(total)} += {self.name(term)};" for total, term in loop.sums)
        if loop.goes_on is not None:
            yield f"if (!{self.name(loop.goes_on)}) break;"
        yield "}"

    # Loops over arrays.

    def is_parallel(self, loop: Loop) -> bool:
        """Whether the iterations can run side by side. Both sweeps must agree on that."""
        forward = loop.body if self.sweep is None else self.sweep.forward[loop.body]
        if forward.kind != "map" or forward in self.carrying:
            return False
        if not all(isinstance(x, Scalar | Store) for x in forward.statements):
            return False
        return all(
            independence.stride(x.offset, loop)
            for x in forward.statements
            if isinstance(x, Load | Store)
        )

    def vector_loop(self, loop: Loop) -> Iterator[str]:
        """Such a loop records one array for each scalar, and runs forwards in both sweeps."""
        i, start = self.name(loop.index), self.name(loop.start)
        record, statements = self.pushed(loop.body), loop.body.statements
        offsets = list(itertools.accumulate((x.dtype.itemsize for x in record), initial=0))
        yield f"{{ const i8 n = {self.count(loop)};" + self.unless_divided(" SPEND(n + 1);")
        if record and self.sweep is None:
            yield self.unless_divided(f"ROOM(n * {offsets[-1]});")
        elif record:
            yield f"t -= n * {offsets[-1]};"
        slots = [
            f"AT({_type(x)}, t + n * {k} + ({i} - {start}) * {x.dtype.itemsize})"
            for x, k in zip(record, offsets, strict=False)
        ]
        for x in statements:
            if isinstance(x, Load | Store) and isinstance(x.memory, Choice):
                if x.memory not in self.pointers:
                    name = f"p{next(self.numbers)}"
                    yield f"{_element_type(x.memory)} *const {name} = {self.pointer(x.memory)};"
                    self.pointers[x.memory] = name
        outer = [
            x.cell for x in statements if isinstance(x, Update) and x.cell not in loop.body.cells
        ]
        totals = dict.fromkeys(map(self.name, [*outer, *dict(loop.sums)]))
        # The partial sums of a reduction start as 0.0, which a careful sweep would take for a term.
        is_careful = self.sweep is not None and self.sweep.is_careful
        pragma = "#pragma omp simd" + "".join(f" reduction(+:{name})" for name in totals)
        deferred = {x: f"s{next(self.numbers)}" for x in independence.overlapping(loop)}
        low, high = self.ends(loop)
        first, last = ("from", "to") if deferred else (low, high)
        if deferred:
            yield f"for (i8 from = {low}; from < {high}; from += {_CHUNK}) {{"
            yield f"const i8 to = {high} - from < {_CHUNK} ? {high} : from + {_CHUNK};"
            yield from (f"f8 {name}[{_CHUNK}];" for name in deferred.values())
        header = f"for (i8 {i} = {first}; {i} < {last}; {i}++) {{"
        yield from ("" if is_careful and totals else pragma, header)
        self.is_vector = True
        yield from self.with_record(loop.body, slots, [x for x in statements if x not in deferred])
        self.is_vector = False
        yield from (f"{name}[{i} - from] = {self.name(x.value)};" for x, name in deferred.items())
        yield from (f"{self.name(total)} += {self.name(term)};" for total, term in loop.sums)
        yield "}"
        for x, name in deferred.items():
            yield from ("#pragma omp simd", header)
            yield f"{self.pointer(x.memory)}[{self.affine(x.offset)}] += {name}[{i} - from]; }}"
        yield "}" * bool(deferred)
        if record and self.sweep is None:
            yield f"t += n * {offsets[-1]};"
        yield "}"
        self.pointers = {}

    # Threads.

    def record_size(self, loop: Loop) -> str:
        """The bytes that one iteration of a rectangular nest has on the tape."""
        inner = [x for x in loop.body.statements if isinstance(x, Loop)]
        own = sum(x.dtype.itemsize for x in self.pushed(loop.body))
        return f"({own}{''.join(f' + {self.count(x)} * {self.record_size(x)}' for x in inner)})"

    def steps(self, loop: Loop) -> str:
        inner = [self.steps(x) for x in loop.body.statements if isinstance(x, Loop)]
        return f"{self.count(loop)} * ({' + '.join([str(_own_steps(loop)), *inner])})"

    def divided_loop(self, loop: Loop, halo: int) -> Iterator[str]:
        """A loop whose parts threads run. Each has sums of its own, which are added up in order."""
        name, size = f"part{len(self.code.parts)}", self.record_size(loop)
        start, stop = self.name(loop.start), self.name(loop.stop)
        moved = (
            f"t += (low - {start}) * {size};"
            if self.sweep is None
            else f"t -= ({stop} - high) * {size};"
        )
        self.divided = loop
        body = "\n".join(["" if self.is_parallel(loop) else moved, *self.loop(loop)])
        self.divided = None
        nest = [loop, *[x for x in loop.body.walk() if isinstance(x, Loop)]]
        own = {x for each in nest for x in (each.index, each.end, *each.body.cells)}
        own.update(x for each in nest for x in (*each.body.statements, *self.pushed(each.body)))
        own.update(total for each in nest[1:] for total, _ in each.sums)
        if self.taping and self.sweep is None:
            own.update(self.taping.logged.values())
        used = set(_NAME.findall(body))
        outer = [x for x, text in self.names.items() if text in used and x not in own]
        totals = {
            self.name(x): _declared(x) for x in outer if isinstance(x, Cell) or x in dict(loop.sums)
        }
        given = {self.name(x): _declared(x) for x in outer if self.name(x) not in totals}
        given |= {x: "f8" if x.startswith("floats") else "i8" for x in self.constants if x in used}
        given |= {"c": "Context *", "t": "char *"}
        lines = ["typedef struct {", *[f"{kind} {x};" for x, kind in given.items()]]
        lines += [
            *[f"{kind} {x}[MAX_THREADS];" for x, kind in totals.items()],
            f"}} {name}_variables;",
        ]
        lines += [
            f"static void {name}(void *data, i8 low, i8 high, i8 part) {{",
            f"{name}_variables *s = data;",
        ]
        lines += [f"{kind} {x} = s->{x};" for x, kind in given.items()]
        lines += [f"{kind} {x} = s->{x}[part];" for x, kind in totals.items()]
        self.code.parts.append(
            "\n".join([*lines, body, *[f"s->{x}[part] = {x};" for x in totals], "}"])
        )
        yield f"{{ const i8 n = {self.count(loop)}, steps = {self.steps(loop)};"
        yield "SPEND(steps / 8 + 1);"
        yield f"ROOM(n * {size});" if self.taping and self.sweep is None else ""
        yield f"{name}_variables s;"
        yield from (f"s.{x} = {x};" for x in given)
        yield from (f"for (i8 k = 0; k < c->threads; k++) s.{x}[k] = -0.0;" for x in totals)
        yield f"divide(c, (Division){{{name}, &s, {start}, n, {self.literal(halo)}}}, steps);"
        yield from (f"for (i8 k = 0; k < c->threads; k++) {x} += s.{x}[k];" for x in totals)
        yield f"t {'+' if self.sweep is None else '-'}= n * {size}; }}"


def _declared(x: Any) -> str:
    """The C type of a scalar, a cell or a buffer."""
    return (
        f"{_element_type(x)} *"
        if isinstance(x, Buffer)
        else "f8"
        if isinstance(x, Cell)
        else _type(x)
    )


def _own_steps(loop: Loop) -> int:
    return sum(
        getattr(x, "cost", 1) for x in loop.body.statements if isinstance(x, Apply | Load | Store)
    )


def _steps(loop: Loop) -> int:
    """An upper bound on the work of a loop, in additions."""
    inner = [_steps(x) for x in loop.body.statements if isinstance(x, Loop)]
    return independence.most_trips(loop) * (_own_steps(loop) + sum(inner))
