"""Gives each scratch buffer of a plan an offset in one arena, reusing dead buffers' memory."""

import collections
from collections.abc import Sequence

from .liveness import first_uses, last_uses
from .steps import SET, Access, Buffer, Call, Loop, Plan, Step, accesses_of

LINE = 64  # The bytes in a cache line.


def size_class(size: int) -> int:
    """`size`, rounded up by an eighth at most, so that buffers of similar sizes can share."""
    unit = max(LINE, 1 << max(size.bit_length() - 4, 0)) if size > 16 else 16
    return -(-size // unit) * unit


def lifetimes(steps: Sequence[Step]) -> tuple[dict[Buffer, int], dict[Buffer, int]]:
    """The positions of the first and of the last step that touch each buffer."""
    touched = [[access.buffer for access in accesses_of(step)] for step in steps]
    return first_uses(touched), last_uses(touched)


def may_replace(step: Step, new: Buffer, old: Buffer) -> bool:
    """Whether the buffer `new` may have the memory of `old`, which `step` uses last.

    That is safe in a loop that reads each element of `old` just as it writes that element of `new`.
    """
    if type(step) is not Loop or new.dtype.itemsize != old.dtype.itemsize or new.size != old.size:
        return False
    count = len(step.body.loads)
    stores = zip(step.accesses[count:], step.body.stores, strict=True)
    if any(x.buffer is old or (x.buffer is new and mode != SET) for x, (_, _, mode) in stores):
        return False
    return len({_traversal(x) for x in step.accesses if x.buffer is new or x.buffer is old}) == 1


def _traversal(x: Access) -> tuple[int, ...]:
    """The offset and the strides that matter. Equal ones visit the same elements in order."""
    return x.offset, *[step for n, step in zip(x.shape, x.strides, strict=True) if n > 1]


def lay_out(steps: Sequence[Step]) -> tuple[dict[Buffer, int], int]:
    """Each scratch buffer's offset in bytes, and the size of the arena."""
    first, last = lifetimes(steps)
    born, dying = collections.defaultdict(list), collections.defaultdict(list)
    for buffer, position in first.items():
        if buffer.is_scratch:
            born[position].append(buffer)
            dying[last[buffer]].append(buffer)
    offsets: dict[Buffer, int] = {}
    # The free offsets of each size class. The last is the likeliest to be in the cache.
    free: dict[int, list[int]] = collections.defaultdict(list)
    end = 0
    for position, step in enumerate(steps):
        leaving = dying.pop(position, [])
        for buffer in born.get(position, ()):
            size = size_class(buffer.size * buffer.dtype.itemsize)
            older = (x for x in leaving if size > 4096 and first[x] < position)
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
    """Tells which outputs of a plan may be written over which of its inputs."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._first, self._last = lifetimes(plan.steps)
        # A call may raise, so no input may be overwritten until the last call is over.
        self._last_call = max(
            (k for k, step in enumerate(plan.steps) if type(step) is Call), default=-1
        )

    def allows(self, output: int, input: int) -> bool:
        new, old = self._plan.outputs[output], self._plan.inputs[input]
        if (new.shape, new.buffer.dtype) != (old.shape, old.buffer.dtype) or not old.is_row_major():
            return False
        written, read = self._first.get(new.buffer, -1), self._last.get(old.buffer, -1)
        if written <= self._last_call or written < read:
            return False
        return written > read or may_replace(self._plan.steps[written], new.buffer, old.buffer)
