"""Runs a plan in native code. Python is entered again only for the plan's calls."""

import collections
import itertools
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..backend import NDArray
from ..plan import Access, Buffer, Call, Donated, Loop, Plan, Product, Step, Subroutine, memory
from . import runtime, tables
from .c_source import Kernel
from .tables import Task

_FEW_KERNELS = 40  # With more kernels than this, rows of different lengths share their code.
MAX_KERNELS = 400  # With more than this, compiling would take longer than it is likely to save.
# A table's addresses are a slot and an offset. The inputs' and outputs' slots follow these two.
_ABSOLUTE, _ARENA = 0, 1
_READY = 0x101  # NumPy's flags for an array that is C-contiguous and aligned.


class TooManyKernels(Exception):
    """The plan has too many different loops to be worth compiling."""


class NotCompiled(Exception):
    """The plan needs a kernel that is not loaded, and must not run the C compiler."""


class _Arenas(list[NDArray]):
    """Idle scratch memory of one size. Programs share it, and each running call has its own."""

    __hash__ = object.__hash__  # type: ignore[assignment]


_arenas: weakref.WeakValueDictionary[int, _Arenas] = weakref.WeakValueDictionary()


def _tasks(
    steps: Sequence[Step], threads: int, fix_lengths: bool
) -> Iterator[tuple[Step, Task | Call]]:
    """Each step, with the task or the call that runs it."""
    for step in steps:
        if type(step) is Loop:
            yield from tables.loop_tasks(step, threads, fix_lengths)
        elif type(step) is Product:
            yield step, tables.product_task(step, threads)
        elif type(step) is Subroutine:
            yield step, tables.subroutine_task(step)
        else:
            assert type(step) is Call  # Only a plan for a GPU has `Indexed` steps.
            yield step, step


class Native:
    """The executor of a plan on the host.

    Each run of loops and products between two calls becomes a table, which `executor.c` walks.
    """

    def __init__(self, plan: Plan, may_compile: bool = True) -> None:
        threads = runtime.thread_count()
        for fix_lengths in (True, False):
            pairs = list(_tasks(plan.steps, threads, fix_lengths))
            tasks = [task for _, task in pairs if type(task) is Task]
            self._uses = collections.Counter(t.kernel for t in tasks if type(t.kernel) is Kernel)
            if len(self._uses) <= _FEW_KERNELS:
                break
        if len(self._uses) > MAX_KERNELS:
            raise TooManyKernels
        if not may_compile and not all(runtime.is_loaded(task.kernel) for task in tasks):
            raise NotCompiled
        self._code = runtime.addresses(dict.fromkeys(task.kernel for task in tasks))
        self._run = runtime.executor().run
        steps = [step for step, _ in pairs]
        self._offsets, size = memory.lay_out(steps)
        self._size = memory.size_class(size + memory.LINE)
        self._idle = _arenas.setdefault(self._size, _Arenas())
        self._slots = {x.buffer: k for k, x in enumerate([*plan.inputs, *plan.outputs], _ARENA + 1)}
        self._constants: dict[Buffer, int] = {}
        self._column_major = [
            k for k, x in enumerate(plan.inputs) if x.buffer.size and not x.is_row_major()
        ]
        self._results = [(x.shape, x.buffer.dtype) for x in plan.outputs]
        self._plan = plan._replace(steps=steps)
        self._donations: memory.Donations | None = None
        self._allowed: dict[tuple[int, int], bool] = {}
        self._threaded = sum(task.parts > 1 for task in tasks)
        self._tables: list[NDArray] = []  # This keeps the tables alive.
        self._segments: list[int | Call] = []  # An int is the address of a table.
        self._steps_of: dict[int, list[Any]] = {}  # For each table, the step behind each row.
        for kind, group in itertools.groupby(pairs, lambda pair: type(pair[1])):
            run = list(group)
            if kind is Call:
                self._segments += [call for _, call in run if type(call) is Call]
            else:
                table = self._table([task for _, task in run if type(task) is Task])
                self._segments.append(table)
                self._steps_of[table] = [step for step, _ in run]

    def _address(self, buffer: Buffer) -> tuple[int, int]:
        """The slot of `buffer`, and its offset there in bytes."""
        if buffer.is_scratch:
            return _ARENA, self._offsets[buffer]
        if buffer.array is None:
            return self._slots[buffer], 0
        if buffer not in self._constants:
            self._constants[buffer] = buffer.array.ctypes.data
        return _ABSOLUTE, self._constants[buffer]

    def _table(self, tasks: list[Task]) -> int:
        """Make the table for `tasks`, and return its address."""
        numbers = [len(tasks), len(self._slots) + 1, any(t.holds_blas for t in tasks)]
        for task in tasks:
            addresses = [self._address(x.buffer) for x in task.accesses]
            numbers += tables.row(task, self._code[task.kernel], addresses)
        self._tables.append(np.array(numbers, np.int64))
        return int(self._tables[-1].ctypes.data)

    def __call__(self, inputs: Sequence[NDArray], donated: Donated = ()) -> list[NDArray]:
        if self._column_major:
            inputs = [x.T if k in self._column_major else x for k, x in enumerate(inputs)]
        given = [
            x
            if type(x) is np.ndarray and x.flags.num & _READY == _READY
            else np.array(x, order="C")
            for x in inputs
        ]
        if donated:
            reused = {j: given[k] for j, k in donated if self._may_donate(j, k)}
            outputs = [
                reused[j] if j in reused else np.empty(*x) for j, x in enumerate(self._results)
            ]
        else:
            outputs = [np.empty(shape, dtype) for shape, dtype in self._results]
        try:
            arena = self._idle.pop()
        except IndexError:
            arena = self._new_arena()
        arrays = (arena, *given, *outputs)
        try:
            for segment in self._segments:
                if isinstance(segment, Call):
                    self._call(segment, arrays)
                elif failed := self._run(segment, arrays):
                    raise self._steps_of[segment][failed - 1].error()
        finally:
            self._idle.append(arena)
        return outputs

    def _new_arena(self) -> NDArray:
        arena = np.empty(self._size, np.uint8)
        return arena[-arena.ctypes.data % memory.LINE :]

    @property
    def can_repeat(self) -> bool:
        return [type(x) for x in self._segments] == [int] and not self._column_major

    def repeat(self, slots: Sequence[tuple[NDArray, int, int]], times: int) -> None:
        """Run the plan `times` times, on the caller's arrays for its inputs and outputs.

        Each slot is an aligned array in C's order, the bytes by which it moves on after a run, and
        a factor for that stride, which is -1 to go back and forth.
        """
        table: Any = self._segments[0]
        try:
            arena = self._idle.pop()
        except IndexError:
            arena = self._new_arena()
        moves = np.array([(0, 1), *[slot[1:] for slot in slots]], np.int64)
        arrays = (arena, *[slot[0] for slot in slots])
        failed = runtime.executor().repeat(table, arrays, times, moves.ctypes.data)
        self._idle.append(arena)
        if failed:
            raise self._steps_of[table][failed - 1].error()

    def _may_donate(self, output: int, input: int) -> bool:
        if (output, input) not in self._allowed:
            self._donations = self._donations or memory.Donations(self._plan)
            self._allowed[output, input] = self._donations.allows(output, input)
        return self._allowed[output, input]

    def _array(self, x: Access, arrays: Sequence[NDArray]) -> NDArray:
        """`x` as an ndarray, on the memory of this call's `arrays`."""
        buffer, size = x.buffer, x.buffer.dtype.itemsize
        if 0 in x.shape:
            return np.empty(x.shape, buffer.dtype)
        slot, start = (_ABSOLUTE, 0) if buffer.array is not None else self._address(buffer)
        base = buffer.array if slot == _ABSOLUTE else arrays[slot - 1]
        strides = [step * size for step in x.strides]
        return np.ndarray(x.shape, buffer.dtype, base, start + x.offset * size, strides)

    @np.errstate(all="ignore")
    def _call(self, call: Call, arrays: Sequence[NDArray]) -> None:
        found = call.fn(*[self._array(x, arrays) if type(x) is Access else x for x in call.args])
        for target, y in zip(
            call.results, found if type(found) is tuple else [found], strict=False
        ):
            if target is not None:
                self._array(target, arrays)[...] = y

    def describe(self) -> str:
        steps = self._plan.steps
        calls = collections.Counter(step.name for step in steps if type(step) is Call)
        products = sum(type(step) is Product for step in steps)
        lines = [
            f"native: {self._uses.total()} loops from {len(self._uses)} C kernels, {products} "
            f"products, {calls.total()} calls to NumPy; {self._threaded} steps use threads; "
            f"{self._size:,} bytes of scratch"
        ]
        for (body, _, _), count in self._uses.most_common():
            work = f"{len(body.loads)} loads, {len(body.statements)} ops"
            lines.append(f"{count} x kernel: {work}, then {', '.join(s.mode for s in body.stores)}")
        names = collections.Counter(x.symbol.name for x in steps if type(x) is Subroutine)
        lines += [f"{count} x subroutine: {name}" for name, count in names.items()]
        return "\n".join([*lines, *[f"{count} x NumPy: {name}" for name, count in calls.items()]])
