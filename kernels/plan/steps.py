"""A plan: loops, matrix products and calls over flat buffers. C and CUDA are made from it."""

import math
from collections.abc import Callable, Iterator, Sequence
from types import EllipsisType
from typing import Any, Final, Literal, NamedTuple, TypeAlias, final

import numpy as np

from ..backend import DType, NDArray, Shape

BasicKey: TypeAlias = Sequence[int | slice | EllipsisType | None]  # An index with no arrays in it.

# How a loop stores a value. The last three modes combine it with the value that is already there.
StoreMode: TypeAlias = Literal["set", "sum", "max", "min"]
SET: Final = "set"
SUM: Final = "sum"
MAX: Final = "max"
MIN: Final = "min"


class Buffer:
    """`size` elements in a row. It is an input, an output, a constant `array`, or scratch."""

    __slots__ = ("array", "dtype", "is_scratch", "size")

    def __init__(self, dtype: DType, size: int, array: NDArray | None = None) -> None:
        self.dtype, self.size, self.array = dtype, size, array
        self.is_scratch = array is None


@final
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

    def swapped(self) -> "Access":
        """Each matrix transposed."""
        rank = len(self.shape)
        return self.transpose([*range(rank - 2), rank - 1, rank - 2])

    def box(self, start: Sequence[int], shape: Shape) -> "Access":
        """The part of the given `shape` whose first element is at the index `start`."""
        moved = sum([k * step for k, step in zip(start, self.strides, strict=True)])
        return Access(self.buffer, self.offset + moved, shape, self.strides)

    def select(self, key: BasicKey) -> "Access":
        """The part that NumPy's `x[key]` would give."""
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

    def diagonal(self, offset: int = 0) -> "Access":
        """A diagonal of the last two axes."""
        corner = self.select((..., slice(max(-offset, 0), None), slice(max(offset, 0), None)))
        shape = (*self.shape[:-2], min(corner.shape[-2:]))
        return corner._replace(shape=shape, strides=(*self.strides[:-2], sum(self.strides[-2:])))

    def reshape(self, shape: Shape) -> "Access | None":
        """The same elements in another shape, or None if they would have to be copied."""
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
        """Whether it covers each element of its buffer exactly once."""
        spans = [(abs(step), n) for n, step in zip(self.shape, self.strides, strict=True) if n > 1]
        expected = 1
        for step, n in sorted(spans):
            if step != expected:
                return False
            expected *= n
        return expected == self.buffer.size == math.prod(self.shape)

    def is_row_major(self) -> bool:
        return self.is_whole() and coalesce(self.shape, [self.strides])[1] in ([[]], [[1]])


def allocate(dtype: DType, shape: Shape, order: Sequence[int] | None = None) -> Access:
    """A new scratch array, whose axes lie in memory in `order`, the outermost first."""
    strides, size = [0] * len(shape), 1
    for axis in reversed(order or range(len(shape))):
        strides[axis] = size
        size *= shape[axis]
    return Access(Buffer(dtype, size), 0, shape, tuple(strides))


def coalesce(shape: Shape, strides: Sequence[Shape]) -> tuple[list[int], list[list[int]]]:
    """Merge the neighbouring axes that are contiguous in each of several arrays of one `shape`.

    Returns the new shape, and each array's new strides. Axes of length one are dropped. For
    example, `coalesce((2, 3), [(3, 1)])` is `([6], [[1]])`.
    """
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
    """A scalar C expression. Its types are dtype codes, such as "f8" and "b1".

    In `text`, `{0}`, `{1}` and so on stand for the operands, converted to the types in `operands`.
    `T(x)` converts to the type `working`, which is also that of the functions that it calls.
    """

    text: str
    operands: tuple[str, ...]
    working: str
    result: str
    cost: int  # The rough number of additions that would take as long.


class Load(NamedTuple):
    """Reads an element into the next register."""

    stored_as: str  # The dtype code of the element in memory.
    used_as: str  # The dtype code of the register.


class Statement(NamedTuple):
    """Computes the next register from earlier ones."""

    formula: Formula
    operands: tuple[int, ...]


class Store(NamedTuple):
    """Writes a register to an element."""

    register: int
    stored_as: str
    mode: StoreMode


class Body(NamedTuple):
    """A loop's work on one element. The registers number the loads, and then the statements."""

    loads: tuple[Load, ...]
    statements: tuple[Statement, ...]
    stores: tuple[Store, ...]


@final
class Loop(NamedTuple):
    """Runs `body` for each element of `shape`, with the first axis as the outermost loop.

    A store that combines has stride 0 along the axes that it reduces. A store may go to exactly the
    elements of a load, but overlaps a load in no other way.
    """

    body: Body
    shape: Shape
    # There is one for each load and then for each store, all of the loop's shape.
    accesses: Sequence[Access]
    minor: bool = False  # Whether it is a thin edge of a larger loop, not worth specialised code.


@final
class Product(NamedTuple):
    """`out = a @ b`, with equal batch axes. Each matrix has a stride of one, as BLAS needs."""

    a: Access
    b: Access
    out: Access


@final
class Call(NamedTuple):
    """Calls `fn(*args)` on the array backend, with an array in place of each `Access`.

    Each array that `fn` returns is copied to its entry in `results`, unless that entry is None.
    """

    name: str
    fn: Callable[..., Any]
    args: Sequence[object]
    results: Sequence[Access | None]


@final
class Indexed(NamedTuple):
    """A gather, `dense = spread[indices]`, or a scatter of `dense` to `spread[indices]`.

    All the accesses have one shape. `spread` has stride 0 along the axes on which the indices vary.
    Where indices repeat, `SUM` adds all contributions, and `SET` keeps the last.
    """

    dense: Access
    spread: Access
    indices: Sequence[Access]
    # For each index, the length and the stride of the axis that it selects from.
    axes: Sequence[tuple[int, int]]
    mode: StoreMode | None  # How a scatter stores. It is None for a gather.


class Symbol(NamedTuple):
    """The function `name` of the C translation unit `source`."""

    source: str
    name: str


@final
class Subroutine(NamedTuple):
    """Calls C that was written by hand, on the host. Its signature is

        int name(char **p, const i8 *numbers, i8 part, i8 parts)

    `p` has the address of each access's first element. Threads make the calls for all `parts` side
    by side. If one returns anything but 0, the program ends and raises `error()`.
    """

    symbol: Symbol
    accesses: Sequence[Access]  # It may write only to those that no other value shares.
    numbers: Sequence[int]
    parts: int = 1
    error: Callable[[], Exception] | None = None
    # If it calls BLAS or LAPACK: whether that is held to one thread meanwhile, or may use its own.
    blas: Literal["held", "threaded"] | None = None


Step: TypeAlias = Loop | Product | Call | Indexed | Subroutine


class Plan(NamedTuple):
    """The steps that compute a program's outputs from its inputs."""

    inputs: Sequence[Access]  # Each fills its buffer, in row-major or column-major order.
    steps: Sequence[Step]
    outputs: Sequence[Access]  # Each is row-major, and has a buffer of its own.


def accesses_of(step: Step) -> Iterator[Access]:
    """All the arrays that `step` reads or writes."""
    if isinstance(step, Call):
        return (x for x in (*step.args, *step.results) if type(x) is Access)
    if isinstance(step, Indexed):
        return iter((step.dense, step.spread, *step.indices))
    return iter(step if isinstance(step, Product) else step.accesses)


def code_of(dtype: DType) -> str:
    """The short name of a dtype, such as "f8". The generated code uses it as a type name."""
    return str(dtype.str[1:])


def move(source: Access, target: Access, mode: StoreMode = SET) -> Loop:
    """The loop that stores `source`, broadcast and converted, in `target`."""
    order = sorted(range(len(target.shape)), key=lambda k: -(abs(target.strides[k]) or math.inf))
    stored = code_of(target.buffer.dtype)
    body = Body((Load(code_of(source.buffer.dtype), stored),), (), (Store(0, stored, mode),))
    both = [x.transpose(order) for x in (source.broadcast(target.shape), target)]
    return Loop(body, both[1].shape, both)


def neutral(mode: StoreMode, dtype: DType) -> np.generic:
    """The value that a reduction starts from."""
    if mode == SUM or dtype.kind == "b":
        return dtype.type(mode == MIN)
    if dtype.kind == "f":
        return dtype.type(math.inf if mode == MIN else -math.inf)
    return dtype.type(np.iinfo(dtype).max if mode == MIN else np.iinfo(dtype).min)


def scalar(value: np.generic | NDArray) -> Access:
    """A constant, from a NumPy scalar."""
    return Access(Buffer(value.dtype, 1, np.array([value])), 0, (), ())
