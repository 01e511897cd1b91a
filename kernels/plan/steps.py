"""A plan: loops, matrix products and calls over flat buffers. C and CUDA are made from it."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..backend import NDArray, Shape


class Buffer:
    """`size` elements in a row. It is an input, an output, a constant `array`, or scratch."""

    __slots__ = ("array", "dtype", "is_scratch", "size")

    def __init__(self, dtype: Any, size: int, array: NDArray | None = None) -> None:
        self.dtype, self.size, self.array = dtype, size, array
        self.is_scratch = array is None


class Access(NamedTuple):
    """An array inside a buffer. The offset and the strides count elements."""

    buffer: Buffer
    offset: int
    shape: Shape
    strides: Shape

    def broadcast(self, shape: Shape) -> "Access":
        if shape == self.shape:
            return self
        steps = [0 if n == 1 else step for n, step in zip(self.shape, self.strides, strict=True)]
        padded = [0] * len(shape) + steps
        return Access(self.buffer, self.offset, shape, tuple(padded[len(steps) :]))

    def transpose(self, axes: Sequence[int]) -> "Access":
        shape, strides = [self.shape[k] for k in axes], [self.strides[k] for k in axes]
        return Access(self.buffer, self.offset, tuple(shape), tuple(strides))

    def box(self, start: Sequence[int], shape: Shape) -> "Access":
        moved = sum([k * step for k, step in zip(start, self.strides, strict=True)])
        return Access(self.buffer, self.offset + moved, shape, self.strides)

    def select(self, key: Sequence[Any]) -> "Access":
        """By integers, slices, None and an ellipsis."""
        offset, axis = self.offset, 0
        shape: list[int] = []
        strides: list[int] = []
        for item in key:
            if item is None:
                shape.append(1)
                strides.append(0)
            elif item is ...:
                count = len(self.shape) - len(key) + 1 + key.count(None)
                shape += self.shape[axis : axis + count]
                strides += self.strides[axis : axis + count]
                axis += count
            else:
                found = range(self.shape[axis])[item]
                if type(found) is range:
                    shape.append(len(found))
                    strides.append(self.strides[axis] * (found.step if len(found) > 1 else 1))
                    found = found.start if found else 0
                offset += found * self.strides[axis]
                axis += 1
        rest = slice(axis, None)
        return Access(
            self.buffer, offset, (*shape, *self.shape[rest]), (*strides, *self.strides[rest])
        )

    def reshape(self, shape: Shape) -> "Access | None":
        """None if the elements would have to be copied."""
        if 0 in shape:
            return Access(self.buffer, 0, shape, (0,) * len(shape))
        runs, (steps,) = coalesce(self.shape, [self.strides])
        strides, left, step = [], 1, 0
        for n in reversed(shape):
            if n > 1 and left == 1:
                left, step = runs.pop(), steps.pop()
            if left % n:
                return None
            strides.append(step)
            left, step = left // n, step * n
        return Access(self.buffer, self.offset, shape, tuple(strides[::-1]))

    def regroup(self, shape: Shape) -> "Access":
        """A `reshape` that is known to need no copy."""
        found = self.reshape(shape)
        assert found is not None
        return found

    def is_whole(self) -> bool:
        """Whether it has each element of its buffer once."""
        spans = [(abs(step), n) for n, step in zip(self.shape, self.strides, strict=True) if n > 1]
        expected = 1
        for step, n in sorted(spans):
            if step != expected:
                return False
            expected *= n
        return expected == self.buffer.size == math.prod(self.shape)

    def is_row_major(self) -> bool:
        return self.is_whole() and coalesce(self.shape, [self.strides])[1] in ([[]], [[1]])


def allocate(dtype: Any, shape: Shape, order: Sequence[int] | None = None) -> Access:
    """A new scratch array, whose axes lie in memory in `order`, the outermost first."""
    strides, size = [0] * len(shape), 1
    for axis in reversed(order or range(len(shape))):
        strides[axis] = size
        size *= shape[axis]
    return Access(Buffer(dtype, size), 0, shape, tuple(strides))


def coalesce(shape: Shape, strides: Sequence[Shape]) -> tuple[list[int], list[list[int]]]:
    """The same walk over several arrays, with as few axes as it can have."""
    runs: list[int] = []
    steps: list[list[int]] = [[] for _ in strides]
    for axis, n in enumerate(shape):
        if n == 1:
            continue
        if runs and all([a[-1] == n * b[axis] for a, b in zip(steps, strides, strict=True)]):
            runs[-1] *= n
            for a, b in zip(steps, strides, strict=True):
                a[-1] = b[axis]
        else:
            runs.append(n)
            for a, b in zip(steps, strides, strict=True):
                a.append(b[axis])
    return runs, steps


class Formula(NamedTuple):
    """A scalar C expression. Types are dtype codes: "f8", "b1".

    `{0}` and so on stand for the operands, converted to `operands`, and `T(x)` for a conversion to
    `working`, which is also the type of the functions that it calls.
    """

    text: str
    operands: tuple[str, ...]
    working: str
    result: str
    cost: int  # in additions, roughly


class Body(NamedTuple):
    """What a loop does for one element. Registers count the loads, then the statements."""

    loads: tuple[tuple[str, str], ...]  # the type in memory, and the type to convert it to
    statements: tuple[tuple[Formula, tuple[int, ...]], ...]  # with the operands' registers
    stores: tuple[tuple[int, str, str], ...]  # a register, the type in memory, and how to store it


SET, SUM, MAX, MIN = "set", "sum", "max", "min"  # the last three combine it with what is there


class Loop(NamedTuple):
    """`body` for each element of `shape`. The axes are in the best order, the outermost first.

    A store that combines has stride 0 along the axes that it reduces. A store may be to the very
    elements of a load, but overlaps it in no other way.
    """

    body: Body
    shape: Shape
    accesses: Sequence[Access]  # the loads', then the stores', each of that shape
    minor: bool = False  # a thin edge of a larger loop, not worth code of its own


class Product(NamedTuple):
    """`out = a @ b`, with equal batch axes. Each matrix has a stride of one, as BLAS needs."""

    a: Access
    b: Access
    out: Access


class Call(NamedTuple):
    """`fn(*args)` on the array backend, with an array for each Access. Its result, or each of its
    tuple of them, is copied to `results`, except where that has None.
    """

    name: str
    fn: Callable[..., Any]
    args: Sequence[Any]
    results: Sequence[Access | None]


class Indexed(NamedTuple):
    """`dense = spread[indices]`, or if it `adds`, `spread[indices] += dense` with repeats summed.

    All have one shape. `spread` has stride 0 along the axes that the indices vary on.
    """

    dense: Access
    spread: Access
    indices: Sequence[Access]
    axes: Sequence[tuple[int, int]]  # the length and the stride of the axis that each indexes
    adds: bool


Step = Loop | Product | Call | Indexed


class Plan(NamedTuple):
    inputs: Sequence[Access]  # each is whole, and row-major or column-major
    steps: Sequence[Step]
    outputs: Sequence[Access]  # each is row-major, and has a buffer of its own


def accesses_of(step: Step) -> Iterator[Access]:
    if type(step) is Call:
        return (x for x in (*step.args, *step.results) if type(x) is Access)
    if type(step) is Indexed:
        return iter((step.dense, step.spread, *step.indices))
    return iter(step.accesses if type(step) is Loop else step)


def code_of(dtype: Any) -> str:
    return str(dtype.str[1:])


def move(source: Access, target: Access, how: str = SET) -> Loop:
    """The loop that stores `source`, broadcast and converted, in `target`."""
    order = sorted(range(len(target.shape)), key=lambda k: -(abs(target.strides[k]) or math.inf))
    stored = code_of(target.buffer.dtype)
    body = Body(((code_of(source.buffer.dtype), stored),), (), ((0, stored, how),))
    both = [x.transpose(order) for x in (source.broadcast(target.shape), target)]
    return Loop(body, both[1].shape, both)


def neutral(how: str, dtype: Any) -> Any:
    """The value that a reduction starts from."""
    if how == SUM or dtype.kind == "b":
        return dtype.type(how == MIN)
    if dtype.kind == "f":
        return dtype.type(math.inf if how == MIN else -math.inf)
    return dtype.type(np.iinfo(dtype).max if how == MIN else np.iinfo(dtype).min)


def scalar(value: Any) -> Access:
    """A constant, from a NumPy scalar."""
    return Access(Buffer(value.dtype, 1, np.array([value])), 0, (), ())
