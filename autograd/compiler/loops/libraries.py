"""Compiles a routine's sweeps for its device, and calls them on its buffers and its tape."""

from __future__ import annotations

import ctypes
import functools
import sys
import threading
import time
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from autograd.compiler.ir.program import LoopStopped
from autograd.compiler.loops import c_code, cuda_code
from autograd.compiler.loops.adjoints import Sweep
from autograd.compiler.loops.ir import Buffer, Routine
from autograd.compiler.loops.writer import FIRST_CHECK, Tables
from autograd.core.types import NDArray
from autograd.kernels import backend, cpu, cuda

_SLACK = 1 << 16  # The room beyond the end of a tape. One record is written before it is checked.


def _namespace(device: str) -> Any:
    return np if device == "cpu" else sys.modules["cupy"]


class Tape:
    """The memory that a forward sweep pushes to."""

    def __init__(self, size: int, device: str) -> None:
        self.device = device
        self._allocate(size)
        self.cleared(size)

    def _allocate(self, size: int) -> None:
        self.array: Any = None  # The old memory goes first, so that the two never add up.
        self.array = _namespace(self.device).empty(size + _SLACK, np.uint8)
        self.size, self.start = size, backend.address_of(self.array)

    def cleared(self, room: int) -> Tape:
        """This tape, empty, and with `room` bytes."""
        if room > self.size:
            self._allocate(room)
        self.top, self.end = self.start, self.start + room
        return self

    @property
    def used(self) -> int:
        return int(self.top - self.start)


class Buffers:
    """The arrays of a routine's buffers in one run. A snapshot holds those of its `state`."""

    def __init__(
        self,
        routine: Routine,
        used: Collection[Buffer],
        state: Sequence[Buffer],
        inputs: Sequence[NDArray],
    ) -> None:
        self.routine, self.state, self.xp = routine, state, _namespace(routine.device)
        self.arrays: dict[Buffer, NDArray] = {}
        self.addresses = (ctypes.c_int64 * (2 * len(routine.buffers)))()
        for buffer, x in zip(routine.inputs, inputs, strict=True):
            convert = self.xp.array if buffer.is_written else self.xp.asarray
            array = convert(x, buffer.dtype, order="C")
            self.set(buffer, array if getattr(array.flags, "aligned", True) else array.copy())
        for buffer in {routine.progress, *used}.difference(self.arrays):
            self.set(buffer, self.xp.zeros(buffer.size, buffer.dtype))

    def set(self, buffer: Buffer, array: NDArray) -> None:
        self.arrays[buffer], self.addresses[buffer.number] = array, backend.address_of(array)

    def snapshot(self) -> list[NDArray]:
        return [self.arrays[x].copy() for x in self.state]

    def restore(self, snapshot: Sequence[NDArray]) -> None:
        for buffer, values in zip(self.state, snapshot, strict=True):
            self.arrays[buffer][...] = values

    @property
    def progress(self) -> tuple[int, bool]:
        """The iteration that the last sweep reached, and whether the loop is over."""
        reached, is_over = self.arrays[self.routine.progress].tolist()
        return reached, bool(is_over)


class _Clock(threading.local):
    seconds = 0.0


_CLOCK = _Clock()


def seconds_spent() -> float:
    """The time that this thread has spent in sweeps so far."""
    return _CLOCK.seconds


class Library:
    """The sweeps of one translation unit, which is compiled when one of them is first called."""

    tables: Tables

    def runner(self, name: str) -> Any:
        """A function from `(memory, first, last, top, end)` to the status and the tape's top."""
        raise NotImplementedError

    def call(
        self, name: str, memory: Buffers, first: int, last: int, tape: Tape | None = None
    ) -> bool:
        """Run a sweep over a range of iterations. The result is False if the tape became full."""
        run, start = self.runner(name), time.perf_counter()
        status, top = run(memory, first, last, *((0, 0) if tape is None else (tape.top, tape.end)))
        _CLOCK.seconds += time.perf_counter() - start
        if status >= FIRST_CHECK:
            raise LoopStopped(self.tables.reasons[status - FIRST_CHECK])
        if tape is not None and not status:
            tape.top = top
        return not status


def library_of(routine: Routine, sweep: Sweep | None) -> Library:
    """The sweep `run`; or, given a backward `sweep`, the sweeps `record` and `reverse`."""
    if routine.device == "cpu":
        return _OnCpu(c_code.code_of(routine, sweep))
    return _OnGpu(*cuda_code.code_of(routine, sweep))


class _Context(ctypes.Structure):
    _fields_ = [
        ("first", ctypes.c_int64),
        ("last", ctypes.c_int64),
        *[
            (name, ctypes.c_void_p)
            for name in """buffers integers floats top end release acquire check_signals
            share""".split()
        ],
        ("threads", ctypes.c_int64),
        ("thread", ctypes.c_void_p),
    ]


# With this calling convention, ctypes raises the exception that a signal handler left.
_PROTOTYPE = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.POINTER(_Context))


@functools.cache
def _python_functions() -> list[int | None]:
    names = "PyEval_SaveThread", "PyEval_RestoreThread", "PyErr_CheckSignals"
    return [ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value for name in names]


class _OnCpu(Library):
    def __init__(self, code: c_code.Code) -> None:
        self._code, self.tables = code, code.tables
        self._arrays = np.array(code.tables.integers, np.int64), np.array(code.tables.floats, float)
        self._addresses = [x.ctypes.data for x in self._arrays]
        self._services = _python_functions()
        self._runners: dict[str, Any] = {}

    @functools.cached_property
    def _compiled(self) -> ctypes.CDLL:
        if self._code.uses_threads:
            share = ctypes.cast(cpu.runtime.executor().share, ctypes.c_void_p).value
            self._services = [*_python_functions(), share, cpu.runtime.thread_count()]
        return cpu.toolchain.load(self._code.text, ["-lm"])

    def runner(self, name: str) -> Any:
        if name not in self._runners:
            function = _PROTOTYPE((name, self._compiled))
            constants, services = self._addresses, self._services

            def run(memory: Buffers, first: int, last: int, *ends: int) -> tuple[int, int]:
                table = ctypes.addressof(memory.addresses)
                context = _Context(first, last, table, *constants, *ends, *services)
                return function(ctypes.byref(context)), context.top

            self._runners[name] = run
        return self._runners[name]


class _OnGpu(Library):
    def __init__(self, module: cuda.routines.Module, tables: Tables) -> None:
        self._module, self.tables = module, tables

    def runner(self, name: str) -> Any:
        run = self._module.loaded(name)
        return lambda memory, *rest: run(memory.addresses, *rest)
