"""Gives each scratch buffer of a plan an offset in one arena, reusing dead buffers' memory."""

import collections
import itertools
from collections.abc import Sequence

from .liveness import first_uses, last_uses
from .steps import SET, Access, Buffer, Call, Loop, Plan, Step, accesses_of

LINE = 64  # The bytes in a cache line.
_SMALL = 4096
_MOST_TRIED = 64  # The most holes that are looked at for one buffer.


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
    small, large = _Classes(), _Heap()
    for position, step in enumerate(steps):
        leaving = dying.pop(position, [])
        for buffer in born.get(position, ()):
            size = _room_for(buffer)
            older = (x for x in leaving if size > _SMALL and first[x] < position)
            if (old := next((x for x in older if may_replace(step, buffer, x)), None)) is not None:
                leaving.remove(old)
                offsets[buffer] = offsets[old]
            else:
                offsets[buffer] = (large if size > _SMALL else small).take(size)
        for buffer in leaving:
            size = _room_for(buffer)
            (large if size > _SMALL else small).give_back(offsets[buffer], size)
    placed = {x: at + large.end * (_room_for(x) <= _SMALL) for x, at in offsets.items()}
    return placed, large.end + small.end


def _room_for(buffer: Buffer) -> int:
    size = size_class(buffer.size * buffer.dtype.itemsize)
    # The gap keeps large arrays that are walked together out of the same cache sets.
    return size + 5 * LINE if size > _SMALL else size


class _Classes:
    """Places small buffers. Each reuses the memory of the last one of its size to be freed."""

    def __init__(self) -> None:
        self.end = 0
        self._free: dict[int, list[int]] = collections.defaultdict(list)

    def take(self, size: int) -> int:
        if self._free[size]:
            return self._free[size].pop()
        start = -(-self.end // LINE) * LINE if size >= LINE else self.end
        self.end = start + size
        return start

    def give_back(self, start: int, size: int) -> None:
        self._free[size].append(start)


class _Heap:
    """Places large buffers. Holes are merged and split, so the arena follows what is live."""

    def __init__(self) -> None:
        self.end = 0
        self._holes: dict[int, int] = {}  # The size of each, by its start.
        self._starts: dict[int, int] = {}  # The start of each, by its end.

    def take(self, size: int) -> int:
        """The best fit. Among equals, the newest hole is the likeliest to be in the cache."""
        newest = itertools.islice(reversed(self._holes), _MOST_TRIED)
        fitting = [x for x in newest if self._holes[x] >= size]
        last = self._starts.get(self.end, self.end)
        start = min(fitting, key=self._holes.__getitem__, default=last)
        if (rest := self._claim(start) - size) > 0:
            self.give_back(start + size, rest)
        self.end = max(self.end, start + size)
        return start

    def _claim(self, start: int) -> int:
        """Remove the hole at `start`. Returns its size, which is 0 if there is none."""
        if size := self._holes.pop(start, 0):
            del self._starts[start + size]
        return size

    def give_back(self, start: int, size: int) -> None:
        end = start + size + self._claim(start + size)
        if start in self._starts:
            self._claim(start := self._starts[start])
        self._holes[start], self._starts[end] = end - start, start


class Donations:
    """Tells which outputs of a plan may be written over which of its inputs."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._first, self._last = lifetimes(plan.steps)
        # No input may be overwritten until the last step that may raise is over.
        fallible = [type(step) is Call or bool(getattr(step, "error", None)) for step in plan.steps]
        self._last_call = max((k for k, may_raise in enumerate(fallible) if may_raise), default=-1)

    def allows(self, output: int, input: int) -> bool:
        new, old = self._plan.outputs[output], self._plan.inputs[input]
        if (new.shape, new.buffer.dtype) != (old.shape, old.buffer.dtype) or not old.is_row_major():
            return False
        written, read = self._first.get(new.buffer, -1), self._last.get(old.buffer, -1)
        if written <= self._last_call or written < read:
            return False
        return written > read or may_replace(self._plan.steps[written], new.buffer, old.buffer)
