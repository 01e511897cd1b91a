"""Joins the values that a variable has after the two sides of a branch."""

from typing import Any

from autograd.compiler.loops.builder import difference
from autograd.compiler.loops.ir import FLOAT, INT, Branch, Choice, Int, Memory, Scalar
from autograd.compiler.loops.scalars import Number, dtype_of, is_number, is_weak
from autograd.compiler.staging.context import Context, is_record
from autograd.compiler.staging.values import (
    IRRELEVANT,
    UNDEFINED,
    Broken,
    Items,
    Maybe,
    Method,
    Sublist,
)
from autograd.compiler.staging.views import Ref
from autograd.core.types import DType


def common_type(context: Context, a: Any, b: Any) -> tuple[DType, bool] | None:
    """The dtype and the weakness that two numbers can share without changing any result.

    An int beside a float becomes a float. Floats of two precisions have nothing in common.
    """
    first, second = dtype_of(a), dtype_of(b)
    dtype, weak = context.promoted(a, b), is_weak(a) and is_weak(b)
    strong = [each for each, x in ((first, a), (second, b)) if not is_weak(x)]
    if (first.kind == "b") != (second.kind == "b"):
        return None
    is_exact = all(
        each == dtype or (each.kind in "iu" and dtype in (INT, FLOAT)) for each in strong
    )
    context.findings.has_ints_as_floats |= is_exact and first.kind != second.kind
    return (dtype, weak) if is_exact else None


def selector_of(context: Context, memory: Memory) -> Scalar:
    return memory.selector if isinstance(memory, Choice) else context.builder.scalar(memory.number)


class Join:
    def __init__(self, context: Context, branch: Branch) -> None:
        self.context, self.branch, self.builder = context, branch, context.builder

    def __call__(self, a: Any, b: Any) -> Any:
        if a is b and (a is IRRELEVANT or a is UNDEFINED or not self._is_inside(a)):
            return a
        if any(isinstance(x, Items | Method | Sublist) for x in (a, b)):
            return Broken("is an iterator, a method or a row that one side of a branch has made")
        if a is IRRELEVANT or b is IRRELEVANT:
            return self(*[self._stand_in(y) if x is IRRELEVANT else x for x, y in ((a, b), (b, a))])
        if isinstance(a, Broken) or isinstance(b, Broken):
            return a if isinstance(a, Broken) else b
        if any(x is UNDEFINED or isinstance(x, Maybe) for x in (a, b)):
            first, second = (_as_maybe(x) for x in (a, b))
            return Maybe(self(first.flag, second.flag), self(first.value, second.value))
        a, b = self.context.take(a), self.context.take(b)
        if is_number(a) and is_number(b):
            return self._numbers(a, b)
        if type(a) is Ref and type(b) is Ref:
            return self._arrays(a, b)
        if is_record(a) and type(a) is type(b) and len(a) == len(b) and self._are_values(a, b):
            for each in (a, b):
                self.context.disown(each)
            items = [self(x, y) for x, y in zip(a, b, strict=True)]
            return tuple.__new__(type(a), items) if isinstance(a, tuple) else items
        if a is b or (type(a) is type(b) and isinstance(a, str | range) and a == b):
            return a
        return Broken("is of one kind after one side of a branch, and of another after the other")

    def _is_inside(self, x: Any) -> bool:
        """Whether `x` refers to a scalar that only one side of the branch can see."""
        if type(x) is Number:
            return x.scalar.block in self.branch.sides
        if type(x) is Ref:
            parts = (x.offset, *x.shape, x.memory.selector)
            return any(getattr(each, "block", None) in self.branch.sides for each in parts)
        if isinstance(x, Maybe):
            return self._is_inside(x.flag) or self._is_inside(x.value)
        return is_record(x) and self._are_values(x, x) and any(map(self._is_inside, x))

    def _are_values(self, a: Any, b: Any) -> bool:
        """Whether nothing else refers to these containers, so that a new one may replace them."""
        context = self.context
        homes = [context.home_of(x) for x in (a, b)]
        is_staged = id(a) in context.lists or id(b) in context.lists
        is_local = all(home is None or home.depth > self.builder.block.depth for home in homes)
        return isinstance(a, tuple) or (is_local and any(homes) and not is_staged)

    def _stand_in(self, x: Any) -> Any:
        """A value like `x` for the other side, on which nothing will read it."""
        if not self._is_inside(x):
            return x
        if type(x) is Number:
            return Number(self._outside(x.scalar), x.weak)
        if type(x) is Ref:
            memory = min(x.memory.roots, key=lambda each: each.number)
            shape = tuple(n if isinstance(n, int) else self._outside(n) for n in x.shape)
            return x._replace(memory=memory, offset=0, shape=shape)
        if isinstance(x, Maybe):
            return Maybe(False, self._stand_in(x.value))
        items = list(map(self._stand_in, x))
        return tuple.__new__(type(x), items) if isinstance(x, tuple) else items

    def _outside(self, x: Scalar) -> Scalar:
        if x.block not in self.branch.sides:
            return x
        return self.builder.constant(
            max(x.low, min(x.high, 0)) if x.dtype.kind != "f" else 0, x.dtype
        )

    def _numbers(self, a: Any, b: Any) -> Any:
        if type(a) is type(b) is not Number and a == b and str(a) == str(b):
            return a
        if (common := common_type(self.context, a, b)) is None:
            return Broken(
                f"is {dtype_of(a)} after one side of a branch, and {dtype_of(b)} after the other"
            )
        scalars = [self.context.numbers.scalar(x) for x in (a, b)]
        return Number(
            self.builder.joined(self.branch, scalars[0], scalars[1], common[0]), common[1]
        )

    def _integers(self, a: Int, b: Int) -> Int:
        if isinstance(a, int) and difference(a, b) == 0:
            return a
        return self.builder.joined(self.branch, self.builder.scalar(a), self.builder.scalar(b), INT)

    def _arrays(self, a: Ref, b: Ref) -> Any:
        if a.dtype != b.dtype or len(a.shape) != len(b.shape):
            return Broken("is an array of another type after each side of a branch")
        strides = []
        for m, n, s, t in zip(a.shape, b.shape, a.strides, b.strides, strict=True):
            if s != t and 1 not in (m, n):
                return Broken("is an array with other strides after each side of a branch")
            strides.append(t if m == 1 else s)
        memory = a.memory
        if memory is not b.memory or getattr(memory.selector, "block", None) in self.branch.sides:
            selector = self._integers(*[selector_of(self.context, x.memory) for x in (a, b)])
            memory = Choice(self.builder.scalar(selector), a.memory.roots | b.memory.roots)
        shape = tuple(map(self._integers, a.shape, b.shape))
        return Ref(
            memory,
            self._integers(a.offset, b.offset),
            shape,
            tuple(strides),
            a.writable and b.writable,
        )


def _as_maybe(x: Any) -> Maybe:
    return (
        x
        if isinstance(x, Maybe)
        else Maybe(x is not UNDEFINED, IRRELEVANT if x is UNDEFINED else x)
    )
