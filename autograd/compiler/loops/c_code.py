"""Writes a routine's sweeps for the CPU, where loops over arrays use vectors and threads.

Each sweep is a function that takes the `Context` of `routine.h`, and returns 0 or the status that
stopped it.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from autograd.compiler.loops import analysis, independence
from autograd.compiler.loops.adjoints import Sweep
from autograd.compiler.loops.ir import (
    Block,
    Cell,
    Choice,
    Load,
    Loop,
    Memory,
    Routine,
    Scalar,
    Store,
    Update,
)
from autograd.compiler.loops.writer import (
    NAME,
    Tables,
    Writer,
    c_type,
    declared_type,
    element_type,
    sweeps_of,
)
from autograd.kernels import cpu

_CHUNK = 256
_WORTH_THREADS = 1 << 18  # The steps of a loop. It is twice the `GRAIN` of `routine.h`.
_VECTORISED = frozenset({"exp", "log", "tanh"})  # `vector_math.h` has these, and `sech2`.
_HEADERS = "types.h", "vector_math.h", "routine.h", "routine_scalars.h"


class Code(NamedTuple):
    """A translation unit."""

    text: str
    tables: Tables
    uses_threads: bool


def code_of(routine: Routine, sweep: Sweep | None) -> Code:
    tables, parts, lines = Tables([], [], []), list[str](), list[str]()
    for name, root, *how in sweeps_of(routine, sweep):
        lines += _Function(parts, routine, tables, *how).definition(name, root)
    headers = map(cpu.c_source.resource, _HEADERS)
    return Code("\n".join([*headers, *parts, *lines, ""]), tables, bool(parts))


class _Function(Writer):
    """Writes one sweep. It adds to `parts` the functions that run a thread's part of a loop."""

    def __init__(self, parts: list[str], *args: Any) -> None:
        super().__init__(*args)
        self.parts = parts
        self.pointers: dict[Memory, str] = {}  # Those of the choices in the loop in hand.
        loops = [x for x in self.routine.root.walk() if isinstance(x, Loop)]
        self.carrying = {x.body for x in loops if x.carried}
        self.is_vector = False  # Whether the loop in hand runs its iterations side by side.

    def definition(self, name: str, root: Block) -> list[str]:
        buffers = sorted(analysis.used_buffers(root), key=lambda x: x.number)
        accesses = [x.memory for x in root.walk() if isinstance(x, Load | Store)]
        chosen = {x for memory in accesses if isinstance(memory, Choice) for x in memory.roots}
        params = [
            f", {element_type(x)} *{'' if x in chosen else 'restrict '}{self.name(x)}"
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

    def pointer(self, memory: Memory) -> str:
        return self.pointers.get(memory) or super().pointer(memory)

    def function(self, kind: str, name: str) -> str:
        is_ours = self.is_vector and name in _VECTORISED
        return f"{name}_{kind}" if is_ours else super().function(kind, name)

    def loop(self, loop: Loop) -> Iterator[str]:
        yield from self.first_values(loop)
        is_large = loop.body.kind == "map" and independence.steps(loop) >= _WORTH_THREADS
        halo = independence.halo(loop) if is_large and self.divided is None else None
        yield from self.one_thread(loop) if halo is None else self.divided_loop(loop, halo)

    def one_thread(self, loop: Loop) -> Iterator[str]:
        return self.vector_loop(loop) if self.is_parallel(loop) else self.serial_loop(loop)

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
            f"AT({c_type(x)}, t + n * {k} + ({i} - {start}) * {x.dtype.itemsize})"
            for x, k in zip(record, offsets, strict=False)
        ]
        for x in statements:
            if isinstance(x, Load | Store) and isinstance(x.memory, Choice):
                if x.memory not in self.pointers:
                    name = f"p{next(self.numbers)}"
                    yield f"{element_type(x.memory)} *const {name} = {self.pointer(x.memory)};"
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

    def steps(self, loop: Loop) -> str:
        inner = [self.steps(x) for x in loop.body.statements if isinstance(x, Loop)]
        return f"{self.count(loop)} * ({' + '.join([str(independence.own_steps(loop)), *inner])})"

    def divided_loop(self, loop: Loop, halo: int) -> Iterator[str]:
        """A loop whose parts threads run. Each has sums of its own, which are added up in order."""
        name, size = f"part{len(self.parts)}", self.record_size(loop)
        start, stop = self.name(loop.start), self.name(loop.stop)
        moved = (
            f"t += (low - {start}) * {size};"
            if self.sweep is None
            else f"t -= ({stop} - high) * {size};"
        )
        self.divided = loop
        body = "\n".join(["" if self.is_parallel(loop) else moved, *self.one_thread(loop)])
        self.divided = None
        nest = [loop, *[x for x in loop.body.walk() if isinstance(x, Loop)]]
        own = {x for each in nest for x in (each.index, each.end, *each.body.cells)}
        own.update(x for each in nest for x in (*each.body.statements, *self.pushed(each.body)))
        own.update(total for each in nest[1:] for total, _ in each.sums)
        if self.taping and self.sweep is None:
            own.update(self.taping.logged.values())
        used = set(NAME.findall(body))
        outer = [x for x, text in self.names.items() if text in used and x not in own]
        totals = {
            self.name(x): declared_type(x)
            for x in outer
            if isinstance(x, Cell) or x in dict(loop.sums)
        }
        given = {self.name(x): declared_type(x) for x in outer if self.name(x) not in totals}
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
        self.parts.append("\n".join([*lines, body, *[f"s->{x}[part] = {x};" for x in totals], "}"]))
        yield f"{{ const i8 n = {self.count(loop)}, steps = {self.steps(loop)};"
        yield "SPEND(steps / 8 + 1);"
        yield f"ROOM(n * {size});" if self.taping and self.sweep is None else ""
        yield f"{name}_variables s;"
        yield from (f"s.{x} = {x};" for x in given)
        yield from (f"for (i8 k = 0; k < c->threads; k++) s.{x}[k] = -0.0;" for x in totals)
        yield f"divide(c, (Division){{{name}, &s, {start}, n, {self.literal(halo)}}}, steps);"
        yield from (f"for (i8 k = 0; k < c->threads; k++) {x} += s.{x}[k];" for x in totals)
        yield f"t {'+' if self.sweep is None else '-'}= n * {size}; }}"
