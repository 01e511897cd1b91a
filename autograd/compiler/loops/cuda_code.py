"""Writes a routine's sweeps for a GPU, as kernels and a schedule by which the host launches them.

Note [A routine on a GPU]
-------------------------
Each loop over a large array is a *wide* kernel. The statements between two such loops are a
*serial* kernel, which has one thread. A loop or a branch with no wide kernel in it is simply part
of a serial kernel, and the host runs the others. So

    for step in range(n):                       launch k0; repeat n times:
        dt = 0.1 / speed                            launch k1 (serial)
        u[1:] -= dt * (v[1:] - v[:-1])              launch k2 (wide)
        speed = speed * 0.99                        launch k3 (serial)

Scalars stay on the device. Those that pass from one kernel to another do so through the `Context`
of `routine.cuh`, and the host waits only for a count or a condition that it cannot know.

A wide kernel gives each iteration of its loop a thread. If long loops are nested in that one, it
gives each iteration a block, whose threads divide those loops and all repeat the rest.
"""

import re
from collections.abc import Iterator
from typing import Any

from autograd.compiler.loops import independence
from autograd.compiler.loops.adjoints import Sweep
from autograd.compiler.loops.independence import has_free_order, most_trips
from autograd.compiler.loops.ir import (
    Block,
    Branch,
    Buffer,
    Constant,
    Loop,
    Routine,
    Statement,
    Store,
)
from autograd.compiler.loops.writer import NAME, Tables, Writer, declared_type, sweeps_of
from autograd.kernels import cuda

_THREADS, _WARP = cuda.cuda_source.THREADS, cuda.cuda_source.WARP
_WORTH_A_LAUNCH = 256  # One thread takes about as long as a launch for this many steps.
_DECLARATION = re.compile(r"\b(?:[fiu][1248]|b1) (v\d+)\b")


def code_of(routine: Routine, sweep: Sweep | None) -> tuple[cuda.routines.Module, Tables]:
    tables, schedules = Tables([], [], []), {}
    kernels: list[str] = []
    slots = 0
    for name, root, *how in sweeps_of(routine, sweep):
        writer = _Kernels(len(kernels), routine, tables, *how)
        schedules[name] = writer.schedule_of(root)
        kernels += writer.definitions()
        slots = max(slots, writer.slots)
    buffers = 2 * len(routine.buffers)  # Each has a shadow.
    return cuda.routines.Module(
        kernels, schedules, buffers, tables.integers, tables.floats, slots
    ), tables


def _inner(loop: Loop) -> list[Loop]:
    return [x for x in loop.body.statements if isinstance(x, Loop)]


def _is_wide(x: Statement) -> bool:
    if not isinstance(x, Loop) or independence.steps(x) < _WORTH_A_LAUNCH or not has_free_order(x):
        return False
    # A few long rows would leave most of the device idle, so each gets launches of its own.
    longest = max(map(most_trips, _inner(x)), default=0)
    return most_trips(x) >= _WARP or longest < 16 * _THREADS


def _needs_host(x: Statement) -> bool:
    return any(_is_wide(inner) for block in x.blocks() for inner in block.walk())


class _Kernels(Writer):
    """Writes one sweep. Its methods yield lines lazily, so `_cut` can end a kernel among them."""

    alignment = 8

    def __init__(self, first_kernel: int, *args: Any) -> None:
        super().__init__(*args)
        self.slots = 0  # The words of `Context.shared` that are in use.
        self._first_kernel = first_kernel
        self._bodies: list[tuple[str, bool]] = []  # Each kernel, and whether it is wide.
        self._pending: list[str] = []  # The lines so far of the next serial kernel.
        self._schedule: cuda.routines.Schedule = []
        self._is_row = False  # Whether all threads of a block repeat the statement in hand.
        self._label = ""  # Where a thread goes when a check fails.

    def schedule_of(self, root: Block) -> cuda.routines.Schedule:
        for line in self.block(root):
            self._pending.append(line)
        self._cut()
        return self._schedule

    def _launch(self, lines: list[str], is_wide: bool, blocks: int = 1, threads: int = 1) -> None:
        self._schedule.append(
            cuda.routines.Launch(self._first_kernel + len(self._bodies), blocks, threads)
        )
        self._bodies.append(("\n".join(lines), is_wide))

    def _cut(self) -> None:
        if any(self._pending):
            self._launch(self._pending, False)
        self._pending = []

    def _scheduled(self, lines: Iterator[str], schedule: cuda.routines.Schedule) -> Iterator[str]:
        """`lines`, whose kernels go into `schedule`."""
        outer, self._schedule = self._schedule, schedule
        yield from lines
        self._cut()
        self._schedule = outer

    def _reserve(self, words: int) -> int:
        self.slots += words
        return self.slots - words

    def definitions(self) -> list[str]:
        """A kernel loads the variables that it does not declare. A serial one stores them too."""
        objects = {name: x for x, name in self.names.items()}
        used = [dict.fromkeys(NAME.findall(body)) for body, _ in self._bodies]
        own = [set(_DECLARATION.findall(body)) for body, _ in self._bodies]
        slots = {
            name: f"SHARED({declared_type(objects[name])}, {self._reserve(1)})"
            for name in dict.fromkeys(
                name
                for names, declared in zip(used, own, strict=True)
                for name in names
                if name[0] == "v" and name not in declared
            )
        }
        found = []
        for (body, is_wide), names, declared in zip(self._bodies, used, own, strict=True):
            lines = ["WIDE;" if is_wide else "SERIAL;"]
            for name in names:
                x = objects.get(name)
                if isinstance(x, Buffer):
                    kind = declared_type(x)
                    lines.append(f"{kind}const {name} = ({kind})c->buffers[{x.number}];")
                elif name in self.constants:
                    lines.append(self.constants[name])
                elif name in slots and name not in declared:
                    lines.append(f"{declared_type(x)} {name} = {slots[name]};")
            stores = [f"{slots[name]} = {name};" for name in names if name in slots]
            found.append("\n".join([*lines, body, *([] if is_wide else [*stores, "c->top = t;"])]))
        return found

    # What the host runs.

    def branch(self, x: Branch) -> Iterator[str]:
        if not _needs_host(x):
            yield from super().branch(x)
            return
        yield f"c->request = {self.name(x.condition)};"
        self._cut()
        self._schedule.append(choice := cuda.routines.Choose([], []))
        for k, side in enumerate(choice):
            yield from self._scheduled(self.side(x, k), side)

    def loop(self, loop: Loop) -> Iterator[str]:
        if self._is_row:
            return self._among_threads(loop)
        if self.divided is None and _is_wide(loop):
            return self._wide(loop)
        if self.divided is None and _needs_host(loop):
            return self._on_host(loop)
        return super().loop(loop)

    def _on_host(self, loop: Loop) -> Iterator[str]:
        start, stop = loop.start, loop.stop
        is_known = isinstance(start, Constant) and isinstance(stop, Constant)
        yield from self.first_values(loop)
        yield f"i8 {self.name(loop.end)} = {self.name(stop if loop.is_reversed else start)};"
        yield f"c->request = {self.count(loop)};"
        self._cut()
        repeat = cuda.routines.Repeat(
            most_trips(loop) if is_known else None, [], loop.goes_on is not None
        )
        self._schedule.append(repeat)
        yield from self._scheduled(self._host_iteration(loop), repeat.body)

    def _host_iteration(self, loop: Loop) -> Iterator[str]:
        end = self.name(loop.end)
        step = f"--{end}" if loop.is_reversed else f"{end}++"
        yield f"const i8 {self.name(loop.index)} = {step};"
        yield from self.iteration(loop)
        if loop.goes_on is not None:
            yield f"c->request = {self.name(loop.goes_on)};"

    # What threads divide.

    def stop(self, status: int) -> str:
        if self.divided is None:
            return super().stop(status)
        return f"{{ c->failed = {status}; goto {self._label}; }}"

    def store(self, x: Store) -> str:
        text = super().store(x)
        if x.adds and self.divided is not None:
            text = f"atomicAdd(&{self.element(x)}, (f8){self.name(x.value)});"
        return (
            f"__syncthreads(); if (!threadIdx.x) {text} __syncthreads();" if self._is_row else text
        )

    def _totals(self, loop: Loop) -> list[tuple[str, str, str]]:
        """The name and type of each variable that the iterations share, and how its parts merge."""
        sums = [*dict(loop.sums), *independence.outer_cells(loop)]
        merged = [*[(x, "sum") for x in sums], *[(x.result, x.merge) for x in loop.carried]]
        return [(self.name(x), declared_type(x), f"{merge}_of") for x, merge in merged]

    def _part(self, loop: Loop, lane: str, lanes: str, is_row: bool) -> Iterator[str]:
        """The iterations from `lane` in steps of `lanes`, with totals of their own."""
        i, start, stop = map(self.name, (loop.index, loop.start, loop.stop))
        outer = self._is_row, self._label
        self._is_row, self._label = is_row, f"done{next(self.numbers)}"
        yield from self.first_values(loop)
        yield from (f"f8 {self.name(x)} = -0.0;" for x in independence.outer_cells(loop))
        shift = f"+ ({i} - {start})" if self.sweep is None else f"- ({stop} - 1 - {i})"
        yield f"for (i8 {i} = {start} + {lane}; {i} < {stop}; {i} += {lanes}) {{"
        yield f"char *const own = t {shift} * {self.record_size(loop)}; char *t = own;"
        yield from self.iteration(loop)
        yield f"}} {self._label}:;"
        self._is_row, self._label = outer

    def _past(self, loop: Loop) -> str:
        """Moves the top of the tape past the records of all the iterations."""
        sign = "+" if self.sweep is None else "-"
        return f"t {sign}= {self.count(loop)} * {self.record_size(loop)};"

    def _among_threads(self, loop: Loop) -> Iterator[str]:
        """A loop in a row. Afterwards each thread of the block has its totals."""
        totals, number = self._totals(loop), next(self.numbers)
        yield from (f"{kind} {name}_{number};" for name, kind, _ in totals)
        yield "__syncthreads(); {"
        yield from self._part(loop, "threadIdx.x", "blockDim.x", False)
        for name, kind, merge in totals:
            yield f"{name}_{number} = across_block({name}, {merge}<{kind}>);"
        yield "} __syncthreads();"
        yield from self.first_values(loop)
        for name, kind, merge in totals:
            yield f"{name} = {merge}<{kind}>({name}, {name}_{number});"
        yield self._past(loop)

    def _wide(self, loop: Loop) -> Iterator[str]:
        if self.taping and self.sweep is None:
            yield f"ROOM({self.count(loop)} * {self.record_size(loop)});"
        self._cut()
        longest = max(map(most_trips, _inner(loop)), default=0)
        has_rows = longest >= _WARP and all(map(has_free_order, _inner(loop)))
        threads = min(max(longest if has_rows else most_trips(loop), _WARP), _THREADS)
        threads = 1 << (threads - 1).bit_length()
        blocks = min(
            -(-most_trips(loop) // (1 if has_rows else threads)), cuda.routines.MOST_BLOCKS
        )
        lanes = ("blockIdx.x", "gridDim.x") if has_rows else ("THREAD", "ALL_THREADS")
        self.divided = loop
        lines, totals = list(self._part(loop, *lanes, has_rows)), self._totals(loop)
        self.divided = None
        slots = [self._reserve(blocks) for _ in totals]  # They hold the total of each block.
        for (name, kind, merge), slot in zip(totals, slots, strict=True):
            if not has_rows:
                lines.append(f"{name} = across_block({name}, {merge}<{kind}>);")
            lines.append(f"if (!threadIdx.x) SHARED({kind}, {slot} + blockIdx.x) = {name};")
        self._launch(lines, True, blocks, threads)
        yield from self.first_values(loop)
        for (name, kind, merge), slot in zip(totals, slots, strict=True):
            yield f"for (i8 k = 0; k < {blocks}; k++)"
            yield f"{name} = {merge}<{kind}>({name}, SHARED({kind}, {slot} + k));"
        yield self._past(loop)
