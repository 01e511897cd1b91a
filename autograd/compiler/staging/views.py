"""Arrays as a staged loop sees them: a place in a buffer, with a shape and strides.

A view shares its buffer, as in NumPy, so views and writes need no further care. A length may be a
scalar of the routine, as that of `a[i, :j]` is. Strides are always known.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from autograd.compiler.loops.builder import Builder, difference, high, low
from autograd.compiler.loops.ir import BOOL, INT, Int, Memory, Unstageable
from autograd.compiler.loops.scalars import Arithmetic
from autograd.core.storage import reshaped_in_place, strided_model
from autograd.core.types import DType, Shape
from autograd.ops.array.indexing import SLOT, layout

Extents: TypeAlias = tuple[Int, ...]
Index: TypeAlias = tuple[Int, ...]
OUT_OF_RANGE = "an index is out of range"
CLIPPED = "a slice reaches past the end of its array"
_MANY = 2**40


class Ref(NamedTuple):
    """An array. Its offset and its strides count elements."""

    memory: Memory
    offset: Int
    shape: Extents
    strides: tuple[int, ...]
    writable: bool = True

    @property
    def dtype(self) -> DType:
        return self.memory.dtype

    @property
    def is_fixed(self) -> bool:
        return all(isinstance(n, int) for n in self.shape)


def fixed(shape: Extents, what: str) -> Shape:
    """`shape`, which `what` needs to know when the loop is compiled."""
    if not all(isinstance(n, int) for n in shape):
        raise Unstageable(f"{what} gets an array whose length varies")
    return shape  # type: ignore[return-value]


class Gather(NamedTuple):
    """The elements that index arrays select. `offset(index)` says where each is."""

    memory: Memory
    shape: Extents
    offset: Callable[[Index], Int]
    indices: Sequence[Ref]


class Views:
    """Takes views and indexes. If it `speculates`, it expects a slice at an index from the data
    to lie within its array, so that the slice has a fixed length."""

    def __init__(self, builder: Builder, speculates: bool) -> None:
        self.builder, self.numbers, self.speculates = builder, Arithmetic(builder), speculates

    def offset(self, x: Ref, index: Index) -> Int:
        return self.builder.combine((x.offset, 1), *zip(index, x.strides, strict=True))

    def broadcast_shape(self, *shapes: Extents) -> Extents:
        found: list[Int] = []
        for lengths in itertools.zip_longest(*[shape[::-1] for shape in shapes], fillvalue=1):
            long = sorted([n for n in lengths if n != 1], key=lambda n: not isinstance(n, int))
            for other in long[1:]:
                self.require_equal(long[0], other)
            found.append(long[0] if long else 1)
        return tuple(found[::-1])

    def require_equal(self, a: Int, b: Int) -> None:
        if isinstance(a, int) and isinstance(b, int) and a != b:
            raise Unstageable(f"arrays of lengths {a} and {b} do not fit together")
        if difference(a, b) != 0:
            equal = self.builder.apply("{0} == {1}", [a, b], BOOL)
            self.builder.check(equal, "the lengths of two arrays differ")

    def broadcast(self, x: Ref, shape: Extents) -> Ref:
        """`x` as an array of `shape`. Leading axes of length one may go, as in an assignment."""
        extra = max(len(x.shape) - len(shape), 0)
        if any(n != 1 for n in x.shape[:extra]):
            raise Unstageable("an array has too many axes for its destination")
        strides = [0] * (len(shape) - len(x.shape) + extra)
        for n, step in zip(x.shape[extra:], x.strides[extra:], strict=True):
            if n != 1:
                self.require_equal(n, shape[len(strides)])
            strides.append(step if n != 1 else 0)
        return x._replace(shape=shape, strides=tuple(strides))

    def transposed(self, x: Ref, axes: Sequence[int] | None = None) -> Ref:
        axes = range(len(x.shape))[::-1] if axes is None else axes
        return x._replace(
            shape=tuple(x.shape[k] for k in axes), strides=tuple(x.strides[k] for k in axes)
        )

    def reshaped(self, x: Ref, shape: Shape) -> Ref | None:
        """A view of `x` in another shape, or None if that would take a copy."""
        model = reshaped_in_place(strided_model(fixed(x.shape, "reshape"), x.strides), shape)
        return None if model is None else x._replace(shape=model.shape, strides=model.strides)

    def diagonal(self, x: Ref, offset: int) -> Ref:
        *stack, rows, columns = fixed(x.shape, "diagonal")
        length = max(min(rows + min(offset, 0), columns - max(offset, 0)), 0)
        start = self.builder.add(
            x.offset, max(-offset, 0) * x.strides[-2] + max(offset, 0) * x.strides[-1]
        )
        return Ref(x.memory, start, (*stack, length), (*x.strides[:-2], sum(x.strides[-2:])), False)

    def position(self, index: Int, length: Int) -> Int:
        """`index` counted from the start, and checked to be in range."""
        builder = self.builder
        if high(index) < 0:
            index = builder.add(index, length)
        elif low(index) < 0:
            within = -max(high(length), 1), max(high(index), high(length) - 1)
            index = builder.apply(
                "{0} < 0 ? {0} + {1} : {0}",
                [index, length],
                INT,
                within if low(index) >= within[0] else None,
            )
        if low(index) >= 0 and builder.is_less(index, length):
            return index
        if isinstance(index, int) and isinstance(length, int):
            builder.check(False, OUT_OF_RANGE)  # Perhaps no iteration comes this way.
            return 0
        builder.check(builder.apply("(u8){0} < (u8){1}", [index, length], BOOL), OUT_OF_RANGE)
        return index

    def _clipped(self, bound: Int, length: Int) -> Int:
        builder = self.builder
        if low(bound) >= 0:
            return builder.smaller(bound, length)
        if high(bound) < 0:
            return builder.larger(builder.add(bound, length), 0)
        text = "{0} < 0 ? ({0} + {1} > 0 ? {0} + {1} : 0) : {0} < {1} ? {0} : {1}"
        return builder.apply(text, [bound, length], INT, (0, high(length)))

    def _sliced(self, part: slice, length: Int) -> tuple[Int, Int, int]:
        """The first index, the count and the step of a slice."""
        builder = self.builder
        given = [
            None if x is None else self.numbers.integer(x)
            for x in (part.start, part.stop, part.step)
        ]
        if all(x is None or isinstance(x, int) for x in (*given, length)):
            found = range(length)[slice(*given)]  # type: ignore[arg-type]
            return found.start if found else 0, len(found), found.step
        start, stop, step = given[0], given[1], 1 if given[2] is None else given[2]
        if not isinstance(step, int) or not step:
            raise Unstageable("the step of a slice varies")
        if step < 0:  # An index is clipped to the range from -1 to `length - 1`.
            ends = [None if x is None else self._after(x, length) for x in (start, stop)]
            top, bottom = length if ends[0] is None else ends[0], ends[1] or 0
            return builder.subtract(top, 1), self._count(bottom, top, -step, length), step
        if start is not None and stop is not None and self.speculates:
            size = difference(stop, start)
            if size is not None and size >= 0 and (low(start) < -_MANY or high(stop) > _MANY):
                builder.check_less(0, start, CLIPPED, or_equal=True)
                builder.check_less(start, builder.subtract(length, size), CLIPPED, or_equal=True)
                return start, -(-size // step), step
        first = 0 if start is None else self._clipped(start, length)
        last = length if stop is None else self._clipped(stop, length)
        return first, self._count(first, last, step, length), step

    def _after(self, index: Int, length: Int) -> Int:
        """The position after a bound of a slice with a negative step."""
        builder = self.builder
        counted = (
            index
            if low(index) >= 0
            else builder.apply("{0} < 0 ? {0} + {1} : {0}", [index, length])
        )
        return builder.add(
            builder.larger(builder.smaller(counted, builder.subtract(length, 1)), -1), 1
        )

    def _count(self, first: Int, last: Int, step: int, most: Int) -> Int:
        builder = self.builder
        span = builder.larger(builder.subtract(last, first), 0)
        if not isinstance(span, int) and high(span) > high(most):
            span = builder.apply("{0}", [span], INT, (0, high(most)))
        if step == 1 or isinstance(span, int):
            return span if step == 1 else -(-span // step)  # type: ignore[operator]
        return builder.apply(
            "({0} + {1} - 1) / {1}", [span, step], INT, (0, -(-high(span) // step))
        )

    def indexed(self, x: Ref, key: Sequence[Any]) -> Ref | Gather:
        """`x[key]`, where `key` has numbers, slices, `None`, `...` and integer Refs."""
        used = sum(item is not None and item is not ... for item in key)
        if used > len(x.shape) or sum(item is ... for item in key) > 1:
            raise Unstageable("an index has too many parts")
        whole = [slice(None)] * (len(x.shape) - used)
        items = [part for item in key for part in (whole if item is ... else [item])]
        items += whole if all(item is not ... for item in key) else []
        axes = zip(x.shape, x.strides, strict=True)
        parts: list[tuple[Int, int]] = [(x.offset, 1)]
        kept: list[tuple[Int, int]] = []
        arrays: list[tuple[Ref, Int, int]] = []
        for item in items:
            length, stride = (1, 0) if item is None else next(axes)
            if item is None or type(item) is slice:
                start, count, step = (0, 1, 1) if item is None else self._sliced(item, length)
                parts.append((start, stride))
                kept.append((count, stride * step))
            elif type(item) is Ref:
                arrays.append((item, length, stride))
            elif type(item) is bool or getattr(item, "dtype", None) == BOOL:
                raise Unstageable("it indexes with a boolean")
            else:
                parts.append((self.position(self.numbers.integer(item), length), stride))
        shape, strides = tuple(n for n, _ in kept), tuple(step for _, step in kept)
        view = Ref(x.memory, self.builder.combine(*parts), shape, strides, x.writable)
        return self._gather(view, len(x.shape), key, arrays) if arrays else view

    def _gather(
        self, view: Ref, ndim: int, key: Sequence[Any], arrays: list[tuple[Ref, Int, int]]
    ) -> Gather:
        if any(index.dtype.kind not in "iu" for index, _, _ in arrays):
            raise Unstageable(
                "it selects by a mask, so the length of the result depends on the data"
            )
        block = self.broadcast_shape(*[index.shape for index, _, _ in arrays])
        spread = [self.broadcast(index, block) for index, _, _ in arrays]
        kinds = [
            SLOT if type(x) is Ref else x if x is None or x is ... or type(x) is slice else 0
            for x in key
        ]
        start = layout(ndim, tuple(kinds), [len(block)]).start

        def offset(index: Index) -> Int:
            inner, rest = (
                index[start : start + len(block)],
                (*index[:start], *index[start + len(block) :]),
            )
            parts = [(self.offset(view, rest), 1)]
            for each, (_, length, stride) in zip(spread, arrays, strict=True):
                chosen = self.builder.load(each.memory, self.offset(each, inner))
                parts.append((self.position(self.builder.combine((chosen, 1)), length), stride))
            return self.builder.combine(*parts)

        return Gather(
            view.memory, (*view.shape[:start], *block, *view.shape[start:]), offset, spread
        )


def capacity(shape: Extents) -> Shape:
    """The largest shape that `shape` can be."""
    most = tuple(max(high(n), 0) for n in shape)
    if math.prod(most) > 2**31:
        raise Unstageable("it makes an array whose length has no known bound")
    return most


def are_disjoint(a: Ref, b: Ref) -> bool:
    """Whether two views of one buffer are known to lie apart, as two rows do."""
    gap = difference(a.offset, b.offset)
    if gap is None or a.memory is not b.memory:
        return False
    spans = []
    for x, start in ((a, gap), (b, 0)):
        steps = [(high(n) - 1) * step for n, step in zip(x.shape, x.strides, strict=True)]
        spans.append([start + sum(min(s, 0) for s in steps), start + sum(max(s, 0) for s in steps)])
    return spans[0][1] < spans[1][0] or spans[1][1] < spans[0][0]
