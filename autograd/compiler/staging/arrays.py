"""Turns statements on arrays into loops over their elements.

Note [Fusion in a routine]
--------------------------
An op on arrays fills a new buffer at once. It also leaves a `Recipe`, which computes any one of its
elements. The next op uses the recipe instead of the buffer, unless something that it reads has been
written since. In `u[1:] = a * b + c`, the last loop therefore computes `a[k] * b[k] + c[k]` itself,
and the two earlier loops are dead code.

A tiny array has no loop at all. The builder remembers each element that was stored, so the buffer
is dead too, and the elements stay in registers.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from autograd.compiler.loops.builder import Builder
from autograd.compiler.loops.ir import (
    BOOL,
    FLOAT,
    INT,
    Apply,
    Block,
    Bound,
    Buffer,
    Int,
    Memory,
    Routine,
    Scalar,
    Unstageable,
    may_alias,
)
from autograd.compiler.loops.scalars import Number, dtype_of, result_dtype, valued
from autograd.compiler.staging.views import (
    Extents,
    Gather,
    Index,
    Ref,
    Views,
    are_disjoint,
    capacity,
    fixed,
)
from autograd.core.op import Op
from autograd.core.storage import dense_strides
from autograd.core.types import DType
from autograd.ops.elementwise import arithmetic, logic, selection

Element: TypeAlias = Callable[[Index], Any]  # It gives the number at an index.
TINY = 16  # An array of up to this many elements is unrolled.
_SHORT = 4  # So are the last axes of a larger one, up to this many elements.
_DEAREST_RECIPE = 400
_MERGES = {selection.maximum: "max", selection.minimum: "min"}  # These fold only constants.


class Recipe(NamedTuple):
    """`element(index)` computes an element of `array` from the same index of each of `reads`."""

    array: Ref
    element: Element
    reads: Sequence[Ref]
    cost: int

    @property
    def sources(self) -> Sequence[Memory]:
        return [x.memory for x in self.reads]


def is_tiny(shape: Extents, most: int = TINY) -> bool:
    return all(isinstance(n, int) for n in shape) and math.prod(capacity(shape)) <= most


class Arrays(Views):
    """Computes with arrays. An operand is a `Ref` or a number.

    Attributes:
        born: The block in which each local buffer is made anew.
        frozen: The buffers that stand for an array of which there is a copy elsewhere. A write to
            one needs the condition, which says that the two are not the same array after all.
        elements: An estimate of the elements that the statements on arrays compute.
    """

    def __init__(self, routine: Routine, builder: Builder, speculates: bool) -> None:
        super().__init__(builder, speculates)
        self.routine = routine
        self.born: dict[Buffer, Block] = {}
        self.frozen: dict[Buffer, Scalar | bool] = {}
        self.unordered: set[Buffer] = set()  # NumPy might have these in another order than C's.
        self.elements = self.products = self.statements = 0.0

    def allocate(self, shape: Extents, dtype: DType) -> Ref:
        most = capacity(shape)
        buffer = self.routine.buffer(dtype, math.prod(most))
        self.born[buffer] = self.builder.block
        return Ref(buffer, 0, shape, dense_strides(most, range(len(most))))

    def for_each(
        self, shape: Extents, body: Callable[[list[Index]], None], outer: Index = ()
    ) -> None:
        """Emit the loops over `shape`. `body` gets the indices of one iteration."""
        if is_tiny(shape, _SHORT if outer else TINY):
            body([(*outer, *index) for index in np.ndindex(capacity(shape))])
        elif shape[0] == 1:
            self.for_each(shape[1:], body, (*outer, 0))
        else:
            loop = self.builder.loop(0, shape[0], "map")
            with self.builder.inside(loop.body):
                self.for_each(shape[1:], body, (*outer, loop.index))
            self.builder.emit(loop)

    def at(self, x: Ref, index: Index) -> Number:
        return Number(self.builder.load(x.memory, self.offset(x, index)))

    def operand(self, x: Any, shape: Extents) -> Recipe:
        """How to get the elements of `x`, broadcast to `shape`."""
        if type(x) is not Ref:
            return Recipe(x, lambda index: x, [], 0)
        whole, recipes = self.broadcast(x, shape), self.builder.recipes
        found = recipes.get(x.memory)
        if not isinstance(found, Recipe) or found.array != x or x.shape != shape:
            return Recipe(x, functools.partial(self.at, whole), [whole], 1)

        def element(index: Index) -> Any:
            is_valid = self.builder.recipes.get(x.memory) is found
            return found.element(index) if is_valid else self.at(x, index)

        return Recipe(x, element, [x, *found.reads], found.cost)

    def fill(self, target: Ref, element: Element) -> None:
        def body(indices: list[Index]) -> None:
            values = [self.numbers.cast(element(index), target.dtype) for index in indices]
            for index, value in zip(indices, values, strict=True):
                self.builder.store(target.memory, self.offset(target, index), value)

        self.elements += self.builder.block.frequency * math.prod(capacity(target.shape))
        self.for_each(target.shape, body)

    def computed(
        self,
        shape: Extents,
        dtype: DType,
        element: Element,
        reads: Sequence[Ref] | None = None,
        cost: int = 0,
    ) -> Ref:
        """A new array. With `reads`, it leaves a recipe."""
        out = self.allocate(shape, dtype)
        self.fill(out, element)
        if (
            reads
            and any(map(self.is_unordered, reads))
            and not any(map(self._settles_order, reads))
        ):
            self.unordered.update(out.memory.roots)
        if reads is not None and not is_tiny(shape) and cost <= _DEAREST_RECIPE:

            def exact(index: Index) -> Number:
                return Number(self.numbers.cast(element(index), dtype))

            self.builder.recipes[out.memory] = Recipe(out, exact, list(dict.fromkeys(reads)), cost)
        return out

    def _settles_order(self, x: Ref) -> bool:
        """Whether an operand makes NumPy choose C's order, which wins when the operands differ."""
        return not self.is_unordered(x) and all(x.strides) and 1 not in x.shape

    def is_unordered(self, x: Ref) -> bool:
        steps = [abs(step) for n, step in zip(x.shape, x.strides, strict=True) if n != 1 and step]
        return steps != sorted(steps, reverse=True) or not self.unordered.isdisjoint(x.memory.roots)

    def copy(self, x: Any, dtype: DType | None = None, shape: Extents | None = None) -> Ref:
        shape = getattr(x, "shape", ()) if shape is None else shape
        source = self.operand(x, shape)
        return self.computed(shape, dtype or dtype_of(x), source.element, source.reads, source.cost)

    def kept(self, x: Ref) -> Ref:
        """`x`, from now on to be read from its buffer."""
        self.builder.recipes.pop(x.memory, None)
        return x

    def elementwise(self, op: Op, args: Sequence[Any], as_operator: bool = False) -> Any:
        args = [self.at(x, ()) if type(x) is Ref and not x.shape else x for x in args]
        if Ref not in map(type, args):
            return self.numbers.apply(op, *args, as_operator=as_operator)
        shape = self.broadcast_shape(*[x.shape for x in args if type(x) is Ref])
        operands = [self.operand(x, shape) for x in args]
        cost = sum(x.cost for x in operands) + (
            1 if op.arithmetic and op is not arithmetic.power else 8
        )

        def element(index: Index) -> Any:
            return self.numbers.apply(op, *[x.element(index) for x in operands])

        reads = [ref for x in operands for ref in x.reads]
        return self.computed(shape, result_dtype(op, args), element, reads, cost)

    def read(self, part: Ref | Gather) -> Ref:
        if isinstance(part, Ref):
            return part
        load = self.builder.load
        return self.computed(
            part.shape, part.memory.dtype, lambda i: Number(load(part.memory, part.offset(i)))
        )

    def before_write(self, memory: Memory) -> None:
        for root in memory.roots:
            if root.is_constant:
                raise FirstWrite(root)
            if (condition := self.frozen.get(root, True)) is not True:
                if condition is False or not self.is_visible(condition):
                    raise Unstageable("it writes to an array that is also known under another name")
                self.builder.check(condition, "a loop has left an array under two names")

    def is_visible(self, x: Scalar) -> bool:
        block: Block | None = self.builder.block
        while block is not None and block is not x.block:
            block = block.parent
        return x.block is None or block is not None

    def assign(self, target: Ref | Gather, value: Any, op: Op | None = None) -> None:
        """`target[...] = value`. With an `op` it is `op.at`, which counts repeated indices."""
        if type(value) is Ref and value == target and op is None:
            return
        self.before_write(target.memory)
        reads = self.operand(value, target.shape).reads
        if any(may_alias(x.memory, target.memory) and not self._is_safe(x, target) for x in reads):
            is_view = may_alias(value.memory, target.memory)
            value = self.kept(self.copy(value) if is_view else value)
        element = self.operand(value, target.shape).element
        if isinstance(target, Ref) and op is None:
            self.fill(target, element)
            return
        if isinstance(target, Gather) and any(
            may_alias(x.memory, target.memory) for x in target.indices
        ):
            raise Unstageable("it writes to the array that holds the indices")

        def body(indices: list[Index]) -> None:
            for index in indices:
                at = self.offset(target, index) if isinstance(target, Ref) else target.offset(index)
                new = element(index)
                if op is not None:
                    new = self.numbers.apply(op, Number(self.builder.load(target.memory, at)), new)
                self.builder.store(target.memory, at, self.numbers.cast(new, target.memory.dtype))

        self.for_each(target.shape, body)

    def _is_safe(self, source: Ref, target: Ref | Gather) -> bool:
        """Whether a loop may read `source` while it writes `target`."""
        return isinstance(target, Ref) and (
            source[:4] == target[:4] or are_disjoint(source, target)
        )

    def concatenated(self, parts: Sequence[Any], axis: int, dtype: DType) -> Ref:
        lengths = [x.shape[axis] for x in parts]
        shape = parts[0].shape
        out = self.allocate(
            (*shape[:axis], self.builder.combine(*[(n, 1) for n in lengths]), *shape[axis + 1 :]),
            dtype,
        )
        start: Int = 0
        for x in parts:
            offset = self.builder.combine((start, out.strides[axis]))
            own = (*shape[:axis], x.shape[axis], *shape[axis + 1 :])
            self.fill(out._replace(offset=offset, shape=own), self.operand(x, own).element)
            start = self.builder.add(start, x.shape[axis])
        return out

    # Reductions.

    def summed(self, shape: Extents, term: Element, dtype: DType) -> Number:
        """The sum of `term(index)` over `shape`. Floats are added up in double precision."""
        wide = FLOAT if dtype.kind == "f" else dtype
        return Number(self.numbers.cast(self._summed(shape, term, wide, ()), dtype))

    def _summed(self, shape: Extents, term: Element, dtype: DType, outer: Index) -> Any:
        numbers, builder = self.numbers, self.builder
        if is_tiny(shape, _SHORT if outer else TINY):
            terms = [
                Number(numbers.cast(term((*outer, *i)), dtype)) for i in np.ndindex(capacity(shape))
            ]
            add = functools.partial(numbers.apply, arithmetic.add)
            return functools.reduce(add, terms) if terms else dtype.type(0)
        loop, total = builder.loop(0, shape[0], "map"), Bound(dtype, builder.block)
        with builder.inside(loop.body):
            part = self._summed(shape[1:], term, dtype, (*outer, loop.index))
            loop.sums.append((total, numbers.scalar(part)))
        builder.emit(loop)
        return Number(total)

    def folded(self, shape: Extents, term: Element, op: Op, start: Any, outer: Index = ()) -> Any:
        """`op` applied to `start` and to each `term(index)` in turn."""
        numbers, builder = self.numbers, self.builder
        if is_tiny(shape, _SHORT if outer else TINY):
            terms = [term((*outer, *index)) for index in np.ndindex(capacity(shape))]
            return functools.reduce(functools.partial(numbers.apply, op), terms, start)
        loop = builder.loop(0, shape[0], "map")
        carried = builder.carry(loop, numbers.scalar(start), dtype_of(start))
        carried.merge = _MERGES.get(op)
        with builder.inside(loop.body):
            last = self.folded(shape[1:], term, op, Number(carried.param), (*outer, loop.index))
            carried.next = numbers.cast(last, dtype_of(start))
        builder.emit(loop)
        return Number(carried.result)

    def reduced(
        self,
        x: Ref,
        axes: Sequence[int],
        keepdims: bool,
        how: Callable[[Extents, Element], Any],
        dtype: DType,
    ) -> Any:
        """The array that `how(shape, element)` gives for each slice of `x` along `axes`."""
        element = self.operand(x, x.shape).element
        others = [k for k in range(len(x.shape)) if k not in axes]
        self.elements += self.builder.block.frequency * math.prod(capacity(x.shape))

        def one(outer: Index) -> Any:
            def term(inner: Index) -> Any:
                at = {
                    **dict(zip(others, outer, strict=True)),
                    **dict(zip(axes, inner, strict=True)),
                }
                return element(tuple(at[k] for k in range(len(x.shape))))

            return how(tuple(x.shape[k] for k in axes), term)

        if not others and not keepdims:
            return Number(self.numbers.cast(one(()), dtype))
        out = self.computed(tuple(x.shape[k] for k in others), dtype, one)
        key = [None if k in axes else slice(None) for k in range(len(x.shape))]
        return self.indexed(out, key) if keepdims else out

    def total(self, x: Ref, axes: Sequence[int], keepdims: bool = False) -> Any:
        dtype = np.zeros(1, x.dtype).sum().dtype
        return self.reduced(x, axes, keepdims, functools.partial(self.summed, dtype=dtype), dtype)

    def extremum(self, x: Ref, axes: Sequence[int], keepdims: bool, op: Op) -> Any:
        """The largest or the smallest. Elements that tie for it share its derivative evenly."""
        numbers, builder = self.numbers, self.builder
        for k in axes:
            builder.check_less(0, x.shape[k], "an empty array has no maximum or minimum")

        def how(shape: Extents, term: Element) -> Any:
            constant = functools.partial(self.without_derivative, term)
            best = self.folded(shape, constant, op, constant((0,) * len(shape)))
            if x.dtype.kind != "f":
                return best

            def tied(index: Index, value: Any = None) -> Any:
                is_tied = numbers.apply(logic.equal, constant(index), best)
                return numbers.apply(
                    selection.where, is_tied, term(index) if value is None else value, 0.0
                )

            count = self.summed(shape, functools.partial(tied, value=1.0), FLOAT)
            mean = numbers.apply(arithmetic.divide, self.summed(shape, tied, FLOAT), count)
            return numbers.apply(valued, mean, best)

        return self.reduced(self.kept(x), axes, keepdims, how, x.dtype)

    def without_derivative(self, element: Element, index: Index) -> Number:
        x = self.numbers.scalar(element(index))
        return Number(
            self.builder.add_apply(Apply("{0}", [x], x.dtype)) if x.dtype.kind == "f" else x
        )

    def quantified(self, x: Ref, axes: Sequence[int], keepdims: bool, is_any: bool) -> Any:
        """`any` or `all`."""

        def how(shape: Extents, term: Element) -> Any:
            def counts(index: Index) -> Any:
                return self.numbers.apply(
                    logic.equal, Number(self.numbers.truth(term(index))), is_any
                )

            count = self.summed(shape, counts, INT)
            return self.numbers.apply(logic.not_equal if is_any else logic.equal, count, 0)

        return self.reduced(x, axes, keepdims, how, BOOL)

    def product(self, a: Ref, b: Ref) -> Any:
        """`a @ b`."""
        if not a.shape or not b.shape:
            raise Unstageable("a matrix product gets a scalar")
        dtype, inner = np.result_type(a.dtype, b.dtype), a.shape[-1]
        self.require_equal(inner, b.shape[-min(len(b.shape), 2)])
        if len(a.shape) == len(b.shape) == 1:
            return self.total(
                self.elementwise(arithmetic.multiply, [a, b._replace(shape=a.shape)]), [0]
            )
        rows, columns = a.shape[-2:-1], b.shape[-1:] if len(b.shape) > 1 else ()
        stack = self.broadcast_shape(a.shape[:-2], b.shape[:-2])
        a, b = (
            self.broadcast(a, (*stack, *rows, inner)),
            self.broadcast(b, (*stack, inner, *columns)),
        )
        shape = (*stack, *rows, *columns)
        self.products += (
            self.builder.block.frequency
            * math.prod(capacity((*shape, inner)))
            * (not is_tiny(rows) and not is_tiny(columns))
        )

        def element(index: Index) -> Number:
            left, right = index[: len(stack) + len(rows)], index[len(stack) + len(rows) :]

            def term(k: Index) -> Any:
                factors = self.at(a, (*left, *k)), self.at(b, (*index[: len(stack)], *k, *right))
                return self.numbers.apply(arithmetic.multiply, *factors)

            return self.summed((inner,), term, dtype)

        along, across = (
            (b.strides[-2], b.strides[-1]) if columns else (a.strides[-1], a.strides[-2])
        )
        if (
            abs(across) != 1
            or abs(along) == 1
            or is_tiny(shape[-1:], 7)
            or is_tiny((inner,), _SHORT)
            or self.routine.device != "cpu"  # There each element has a thread.
        ):
            return self.computed(shape, dtype, element)
        # A sum would stride through memory. So the result is built up from whole rows instead.
        out = self.kept(self.copy(0, dtype, shape))

        def add_row(outer: Index, k: Int) -> None:
            def added(last: Index) -> Any:
                index = (*outer, *last)
                left, right = index[: len(stack) + len(rows)], index[len(stack) + len(rows) :]
                factors = self.at(a, (*left, k)), self.at(b, (*index[: len(stack)], k, *right))
                term = self.numbers.apply(arithmetic.multiply, *factors)
                return self.numbers.apply(arithmetic.add, self.at(out, index), term)

            row = Ref(out.memory, self.offset(out, (*outer, 0)), shape[-1:], out.strides[-1:])
            self.fill(row, added)

        self._in_order((*shape[:-1], inner), lambda index: add_row(index[:-1], index[-1]))
        return out

    def _in_order(self, shape: Extents, body: Callable[[Index], None], outer: Index = ()) -> None:
        """Emit loops over `shape` in which an iteration may read what earlier ones have written."""
        if not shape:
            return body(outer)
        loop = self.builder.loop(0, shape[0], "loop")
        with self.builder.inside(loop.body):
            self._in_order(shape[1:], body, (*outer, loop.index))
        return self.builder.emit(loop)

    def reshape(self, x: Ref, shape: Sequence[int]) -> Ref:
        """A view where NumPy would give one, and otherwise a copy."""
        view = self.reshaped(x, tuple(shape))
        long_axes = [[n for n in each if n != 1] for each in (x.shape, view.shape if view else ())]
        if view is not None and long_axes[0] != long_axes[1] and len(long_axes[0]) > 1:
            self.frozen.update(dict.fromkeys(self.unordered & x.memory.roots, False))
        found = view or self.reshaped(
            self.computed(x.shape, x.dtype, functools.partial(self.at, x)), tuple(shape)
        )
        assert found is not None
        return found

    def elements_of(self, x: Ref) -> list[Number]:
        return [
            self.at(x, index) for index in itertools.product(*map(range, fixed(x.shape, "a list")))
        ]


class FirstWrite(Exception):
    """An input that was taken for a constant is written to, so the loop must be staged again."""

    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer
