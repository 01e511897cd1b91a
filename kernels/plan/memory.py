"""Gives a plan's scratch buffers their places in one arena, reusing those of dead ones."""

import collections
from collections.abc import Sequence

from .steps import SET, Access, Buffer, Call, Loop, Plan, Step, accesses_of

LINE = 64  # bytes


def size_class(size: int) -> int:
    """`size`, rounded up by an eighth at most, so that near sizes can share."""
    unit = max(LINE, 1 << max(size.bit_length() - 4, 0)) if size > 16 else 16
    return -(-size // unit) * unit


def lifetimes(steps: Sequence[Step]) -> tuple[dict[Buffer, int], dict[Buffer, int]]:
    """The first and the last step that touch each buffer."""
    first: dict[Buffer, int] = {}
    last: dict[Buffer, int] = {}
    for place, step in enumerate(steps):
        for access in accesses_of(step):
            last[access.buffer] = place
            first.setdefault(access.buffer, place)
    return first, last


def may_replace(step: Step, new: Buffer, old: Buffer) -> bool:
    """Whether `step` may write `new` over `old`: it reads each element only as it writes it."""
    if type(step) is not Loop or new.dtype.itemsize != old.dtype.itemsize or new.size != old.size:
        return False
    count = len(step.body.loads)
    stores = zip(step.accesses[count:], step.body.stores, strict=True)
    if any(x.buffer is old or (x.buffer is new and how != SET) for x, (_, _, how) in stores):
        return False
    return len({_walk(x) for x in step.accesses if x.buffer is new or x.buffer is old}) == 1


def _walk(x: Access) -> tuple[int, ...]:
    return x.offset, *[step for n, step in zip(x.shape, x.strides, strict=True) if n > 1]


def lay_out(steps: Sequence[Step]) -> tuple[dict[Buffer, int], int]:
    """Each scratch buffer's offset in bytes, and the size of the arena."""
    first, last = lifetimes(steps)
    born, dying = collections.defaultdict(list), collections.defaultdict(list)
    for buffer, place in first.items():
        if buffer.is_scratch:
            born[place].append(buffer)
            dying[last[buffer]].append(buffer)
    offsets: dict[Buffer, int] = {}
    free: dict[int, list[int]] = collections.defaultdict(list)  # the warmest comes last
    end = 0
    for place, step in enumerate(steps):
        leaving = dying.pop(place, [])
        for buffer in born.get(place, ()):
            size = size_class(buffer.size * buffer.dtype.itemsize)
            older = (x for x in leaving if size > 4096 and first[x] < place)
            old = next((x for x in older if may_replace(step, buffer, x)), None)
            if old is not None:
                leaving.remove(old)
                offsets[buffer] = offsets[old]
            elif free[size]:
                offsets[buffer] = free[size].pop()
            else:
                offsets[buffer] = start = -(-end // LINE) * LINE if size >= LINE else end
                # The gap keeps large arrays that are walked together out of the same cache sets.
                end = start + size + (5 * LINE if size > 4096 else 0)
        for buffer in leaving:
            free[size_class(buffer.size * buffer.dtype.itemsize)].append(offsets[buffer])
    return offsets, end


class Donations:
    """Which outputs of a plan may be written over which of its inputs."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._first, self._last = lifetimes(plan.steps)
        # A call may raise, and by then nothing must have changed.
        self._safe = max((k for k, step in enumerate(plan.steps) if type(step) is Call), default=-1)

    def allows(self, output: int, input: int) -> bool:
        new, old = self._plan.outputs[output], self._plan.inputs[input]
        if (new.shape, new.buffer.dtype) != (old.shape, old.buffer.dtype) or not old.is_row_major():
            return False
        written, read = self._first.get(new.buffer, -1), self._last.get(old.buffer, -1)
        if written <= self._safe or written < read:
            return False
        return written > read or may_replace(self._plan.steps[written], new.buffer, old.buffer)
