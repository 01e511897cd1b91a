"""Launches the kernels of a compiled loop by their schedule. See Note [A routine on a GPU]."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, final

import numpy as np

from ..cpu.c_source import resource
from .cuda_source import PRELUDE, THREADS
from .executor import RawKernel, kernels_of

MOST_BLOCKS = 1024
_STATUS, _REQUEST, _TOP, _INTERRUPT = 0, 1, 2, 6  # These are words of the `Context`.
_MOST_QUEUED = 512  # After this many iterations, the host looks whether the loop has stopped.


@final
class Launch(NamedTuple):
    kernel: int
    blocks: int
    threads: int


@final
class Repeat(NamedTuple):
    """Runs `body` a number of times. Without `trips`, the device's request gives that."""

    trips: int | None
    body: Schedule
    may_end: bool  # Whether the request after each iteration says if the loop goes on.


@final
class Choose(NamedTuple):
    """Runs one of two schedules, by the device's request."""

    if_true: Schedule
    if_false: Schedule


Schedule: TypeAlias = list[Launch | Repeat | Choose]


@functools.lru_cache(maxsize=256)
def _loaded(source: str, count: int, device: int) -> list[RawKernel]:
    return kernels_of(source, count)


class Module:
    """The kernels of some sweeps.

    Args:
        bodies: The statements of each kernel.
        schedules: Those of the sweeps, by name.
        buffers: The number of addresses that a run is given.
        integers, floats: The constants that the kernels read.
        slots: The number of words through which kernels pass values on.
    """

    def __init__(
        self,
        bodies: Sequence[str],
        schedules: dict[str, Schedule],
        buffers: int,
        integers: Sequence[int],
        floats: Sequence[float],
        slots: int,
    ) -> None:
        # C has no empty arrays, so each has a word to spare.
        tables = np.array([*integers, 0], np.int64), np.array([*floats, 0.0]).view(np.int64)
        self._tail = np.concatenate([*tables, np.zeros(slots + 1, np.int64)])
        sizes = dict(BUFFERS=buffers, INTEGERS=len(tables[0]), FLOATS=len(tables[1]))
        sizes.update(SLOTS=slots + 1, THREADS=THREADS)
        head = f'extern "C" __global__ void __launch_bounds__({THREADS})'
        self._source = "\n".join(
            [
                PRELUDE,
                *[f"#define {name} {n}" for name, n in sizes.items()],
                Path(__file__).with_name("routine.cuh").read_text("utf-8"),
                resource("routine_scalars.h"),
                *[f"{head} k{k}(Context *c) {{\n{body}\n}}" for k, body in enumerate(bodies)],
            ]
        )
        self._count, self._schedules = len(bodies), schedules

    def loaded(self, name: str) -> Callable[..., tuple[int, int]]:
        """The sweep `name` on the current device. It gives its status and the top of the tape."""
        cupy = sys.modules["cupy"]
        kernels = _loaded(self._source, self._count, cupy.cuda.Device().id)

        def run(addresses: Any, first: int, last: int, top: int, end: int) -> tuple[int, int]:
            head = np.array([0, 0, top, end, first, last, 0, 0], np.int64)
            words = np.concatenate([head, np.frombuffer(addresses, np.int64), self._tail])
            return _Run(cupy, kernels, cupy.array(words)).whole(self._schedules[name])

        return run


class _Stopped(Exception):
    """A kernel has set the status."""


class _Run:
    def __init__(self, cupy: Any, kernels: Sequence[RawKernel], context: Any) -> None:
        self._cupy, self._kernels, self._context = cupy, kernels, context
        self._words = [0, 0, 0]
        self._queued = 0

    def whole(self, schedule: Schedule) -> tuple[int, int]:
        try:
            self._run(schedule)
            self._request()
        except _Stopped:
            pass
        except BaseException:
            self._interrupt()
            raise
        return self._words[_STATUS], self._words[_TOP]

    def _run(self, schedule: Schedule) -> None:
        for step in schedule:
            if type(step) is Launch:
                self._kernels[step.kernel]((step.blocks,), (step.threads,), (self._context,))
            elif type(step) is Choose:
                self._run(step.if_true if self._request() else step.if_false)
            else:
                for _ in range(self._request() if step.trips is None else step.trips):
                    self._run(step.body)
                    self._queued += 1
                    if step.may_end or self._queued >= _MOST_QUEUED:
                        if not self._request() and step.may_end:
                            break

    def _request(self) -> int:
        """Wait for the kernels so far. Polling lets Ctrl-C through, which a transfer would not."""
        stream = self._cupy.cuda.get_current_stream()
        while not stream.done:
            pass
        self._words, self._queued = self._context[: _TOP + 1].tolist(), 0
        if self._words[_STATUS]:
            raise _Stopped
        return self._words[_REQUEST]

    def _interrupt(self) -> None:
        """End a serial kernel that is still running. The flag overtakes it on another stream."""
        stream = self._cupy.cuda.Stream(non_blocking=True)
        self._context[_INTERRUPT : _INTERRUPT + 1].set(np.ones(1, np.int64), stream)
        stream.synchronize()
