"""Runs a routine's compiled sweeps, and keeps what they store within a limit.

Note [Checkpoints]
------------------
If the tape of the whole loop fits the limit, the forward sweep records it, and the backward sweep
reads it. Otherwise the forward sweep records nothing, and takes a *snapshot* of the loop's state
every so many iterations. The backward sweep then goes through those blocks from the last: it
restores the snapshot, records the block, and reverses it. Blocks start at the size that stores
least, about the square root of the count. If the snapshots would not fit either, the blocks grow,
and a block whose tape does not fit is divided in turn.
"""

from __future__ import annotations

import functools
import itertools
import math
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from autograd.compiler.loops import analysis
from autograd.compiler.loops.adjoints import Sweep
from autograd.compiler.loops.ir import HIGHEST, Buffer, Load, Routine
from autograd.compiler.loops.libraries import Buffers, Library, Tape, library_of
from autograd.core.types import NDArray

_FIRST_TAPE = 1 << 25  # A first tape is small, and shows whether the whole loop could fit.
_TINY_BLOCK = 1 << 20  # A block with a smaller tape would spend its time in Python.


class Forward:
    """Computes a routine's outputs."""

    def __init__(self, routine: Routine) -> None:
        self.routine, self._used = routine, analysis.used_buffers(routine.root)
        # An output that the loop only writes to, such as a history, needs no snapshots.
        read = {y for x in routine.root.walk() if isinstance(x, Load) for y in x.memory.roots}
        self._state = [x for x in routine.outputs if x in read]

    @functools.cached_property
    def library(self) -> Library:
        return library_of(self.routine, None)

    def memory(self, inputs: Sequence[NDArray]) -> Buffers:
        return Buffers(self.routine, self._used, self._state, inputs)

    def __call__(self, inputs: Sequence[NDArray]) -> list[NDArray]:
        memory = self.memory(inputs)
        self.library.call("run", memory, 0, HIGHEST)
        return [memory.arrays[x] for x in self.routine.outputs]


class _Block(NamedTuple):
    """A range of iterations, with the state before them."""

    first: int
    last: int
    snapshot: Sequence[NDArray]


class _Recording(NamedTuple):
    """What a forward sweep leaves for the backward one: its tape, or else blocks to run again."""

    token: int
    owner: tuple[Backward, bool]  # With whether the sweep is the careful one.
    memory: Buffers
    tape: Tape | None
    blocks: list[_Block]
    size: int


class _Held(threading.local):
    """The recordings that wait for their backward sweeps, and a tape that is free for the next."""

    def __init__(self) -> None:
        self.recordings: dict[int, _Recording] = {}
        self.spare: Tape | None = None

    def tape(self, room: int, device: str) -> Tape:
        if self.spare is None or device != "cpu":
            return Tape(room, device)
        spare, self.spare = self.spare, None
        return spare.cleared(room)

    def free(self, tape: Tape | None) -> None:
        """Keep `tape` for the next sweep. On a GPU, CuPy's pool does that."""
        if tape is not None and tape.device == "cpu":
            self.spare = tape

    def add(self, new: _Recording, limit: int) -> None:
        """Keep `new`, and let go of the oldest beyond the limit. Those are recorded again."""
        self.recordings[new.token] = new
        while len(self.recordings) > 1 and (
            len(self.recordings) > _MOST_HELD
            or sum(x.size for x in self.recordings.values()) > limit
        ):
            self.free(self.recordings.pop(next(iter(self.recordings))).tape)


_MOST_HELD = 64
_HELD = _Held()
_tokens = itertools.count(1)


class Backward:
    """Computes the gradients of a routine's inputs at the positions `wanted`.

    If the caller `needs_masks`, a gradient is -0.0 exactly where it is discarded.
    """

    def __init__(
        self, forward: Forward, wanted: Sequence[int], needs_masks: bool, limit: int
    ) -> None:
        self.forward, self.routine = forward, forward.routine
        self.wanted, self.needs_masks, self.limit = wanted, needs_masks, limit
        self._is_careful = False  # Once that has been needed, it is likely to be needed again.
        self._variants: dict[bool, tuple[Sweep, Library]] = {}
        self._used: dict[bool, set[Buffer]] = {}  # The buffers that each variant's sweep uses.
        self._step: float | None = None  # The bytes for an iteration, once a tape has overflowed.
        self._count = self.routine.trips or 1  # The iterations to expect.
        self._room = min(limit, _FIRST_TAPE)  # The size of the next tape.
        self._variant(False)

    def _variant(self, is_careful: bool) -> tuple[Sweep, Library]:
        if is_careful not in self._variants:
            sweep = Sweep(self.routine, self.wanted, is_careful)
            self._used[is_careful] = analysis.used_buffers(sweep.root)
            self._variants[is_careful] = sweep, library_of(self.routine, sweep)
        return self._variants[is_careful]

    # The forward sweep.

    def record(self, inputs: Sequence[NDArray]) -> tuple[list[NDArray], int]:
        """The routine's outputs, and a token for what has been stored."""
        is_careful = self._is_careful
        recording = self._recorded(inputs, is_careful)
        outputs = [recording.memory.arrays[x].copy() for x in self.routine.outputs]
        _HELD.add(recording, self.limit)
        return outputs, recording.token

    def _recorded(self, inputs: Sequence[NDArray], is_careful: bool) -> _Recording:
        memory, library = self.forward.memory(inputs), self._variant(is_careful)[1]
        start = [
            x
            for buffer, x in zip(self.routine.inputs, inputs, strict=True)
            if buffer in memory.state
        ]
        while self._step is None or self._step * self._count <= self.limit:
            tape = _HELD.tape(self._room, self.routine.device)
            if library.call("record", memory, 0, HIGHEST, tape):
                whole = _Block(0, memory.progress[0], start)
                return _Recording(
                    next(_tokens), (self, is_careful), memory, tape, [whole], tape.used
                )
            memory.restore(start)
            self._step = self._step or self._measured(library, memory, tape, start)
            del tape
            if self._room == self.limit:
                if self.routine.trips:  # Later iterations may store more than the first ones.
                    self._step = max(self._step, 2 * self.limit / self._count)
                break
            self._room = min(self.limit, self._room * 8)
        blocks = self._blocks(memory, _Block(0, HIGHEST, start), self.limit // 2)
        self._count = max(blocks[-1].last, 1)
        return _Recording(
            next(_tokens), (self, is_careful), memory, None, blocks, len(blocks) * _size(start)
        )

    def _measured(
        self, library: Library, memory: Buffers, tape: Tape, start: list[NDArray]
    ) -> float:
        """The bytes that one iteration pushes, from the first few."""
        count, step = 1, float(self.limit)
        while library.call("record", memory, 0, count, tape := tape.cleared(tape.end - tape.start)):
            step = max(tape.used / max(memory.progress[0], 1), 1)
            memory.restore(start)
            if tape.used >= _TINY_BLOCK or memory.progress[1]:
                break
            count *= 8
        memory.restore(start)
        return step

    def _blocks(self, memory: Buffers, whole: _Block, room: int) -> list[_Block]:
        """Run `whole` without a tape, and divide it into blocks whose snapshots fit in `room`."""
        assert self._step is not None
        size = max(_size(whole.snapshot), 1)
        most = max(room // size, 2)
        is_known = whole.last < HIGHEST
        count = whole.last - whole.first if is_known else max(self._count, self.limit / self._step)
        stride = max(math.sqrt(count * size / self._step), _TINY_BLOCK / self._step, count / most)
        stride = min(stride, max(self.limit / 2 / self._step, count / most))
        length = max(min(math.ceil(stride), math.ceil(count / 2)), 1)
        blocks: list[_Block] = []
        first, snapshot = whole.first, whole.snapshot
        while True:
            last = min(first + length, whole.last)
            if is_known and last == whole.last:
                return [*blocks, _Block(first, last, snapshot)]
            self.forward.library.call("run", memory, first, last)
            reached, is_over = memory.progress
            blocks.append(_Block(first, reached, snapshot))
            if is_over:
                return blocks
            if len(blocks) >= most and not is_known:  # Each pair of blocks becomes one.
                ends = [*blocks[1::2], blocks[-1]]
                blocks = [a._replace(last=b.last) for a, b in zip(blocks[::2], ends, strict=False)]
                length *= 2
            first, snapshot = reached, memory.snapshot()

    # The backward sweep.

    def pull(
        self, token: int, inputs: Sequence[NDArray], seeds: Sequence[NDArray]
    ) -> list[NDArray]:
        """The gradients, from one for each floating output. `token` is from `record`, or is 0."""
        is_careful, recording = self._is_careful, _HELD.recordings.get(token)
        if recording is None or recording.owner != (self, is_careful):
            recording = self._recorded(inputs, is_careful)
        _HELD.recordings.pop(recording.token, None)
        gradients = self._reversed(recording, seeds, is_careful)
        if not is_careful and not all(map(self._is_certain, gradients)):
            self._is_careful = True
            return self.pull(0, inputs, seeds)
        return gradients if self.needs_masks else [np.add(g, 0.0, out=g) for g in gradients]

    def _is_certain(self, gradient: NDArray) -> bool:
        """Whether a careful sweep would give the same."""
        return bool(
            np.isfinite(gradient).all() and not (self.needs_masks and (gradient == 0).any())
        )

    def _reversed(
        self, recording: _Recording, seeds: Sequence[NDArray], is_careful: bool
    ) -> list[NDArray]:
        (sweep, library), memory = self._variant(is_careful), recording.memory
        shadow = sweep.shadows.buffers
        floating = [x for x in self.routine.outputs if x.dtype.kind == "f"]
        results = [shadow[self.routine.inputs[k].number] for k in self.wanted]
        for buffer in self._used[is_careful].union(results).difference(memory.arrays):
            memory.set(buffer, memory.xp.full(buffer.size, -0.0))
        for buffer, seed in zip(floating, seeds, strict=True):
            if shadow[buffer.number] in memory.arrays:
                memory.arrays[shadow[buffer.number]].reshape(seed.shape)[...] = seed
        if recording.tape is None:
            self._reverse_blocks(library, memory, recording.blocks, self.limit - recording.size)
        else:
            library.call("reverse", memory, 0, HIGHEST, recording.tape)
            _HELD.free(recording.tape)
        inputs = [self.routine.inputs[k] for k in self.wanted]
        pairs = zip(inputs, results, strict=True)
        return [memory.arrays[g].reshape(x.shape).astype(x.dtype, copy=False) for x, g in pairs]

    def _reverse_blocks(
        self, library: Library, memory: Buffers, blocks: list[_Block], room: int
    ) -> None:
        assert self._step is not None
        first_room = room
        while blocks:
            block = blocks.pop()
            count, size = block.last - block.first, _size(block.snapshot)
            memory.restore(block.snapshot)
            fits = count <= 1 or self._step * count <= room
            least = _TINY_BLOCK if count <= 1 else 0
            # The room grows as snapshots are dropped, but a tape that is ample need not.
            wanted = first_room if 4 * self._step * count <= first_room else room
            tape = _HELD.tape(max(wanted, least), self.routine.device) if fits else None
            while tape and not library.call("record", memory, block.first, block.last, tape):
                memory.restore(block.snapshot)
                # One iteration cannot be divided, so its tape may exceed the limit.
                tape = tape.cleared(2 * (tape.end - tape.start)) if count <= 1 else None
            if tape is None:
                inner = self._blocks(memory, block, room // 2)
                self._reverse_blocks(library, memory, inner, room - (len(inner) - 1) * size)
            else:
                library.call("reverse", memory, block.first, block.last, tape)
                _HELD.free(tape)
            room += size


def _size(snapshot: Sequence[NDArray]) -> int:
    return sum(x.nbytes for x in snapshot)
