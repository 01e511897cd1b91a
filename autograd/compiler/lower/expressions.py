"""Operators on terms of the IR, with which a pass writes one op in terms of several others."""

from typing import TypeAlias, final

import numpy as np

from autograd.compiler.ir.program import Term, Value
from autograd.core.op import Op
from autograd.core.types import ArrayType, DType, OpArgument, Shape
from autograd.ops import shape
from autograd.ops.elementwise import arithmetic, logic, selection

Operand: TypeAlias = "Expr | float"


@final
class Expr:
    """A term whose operators make new nodes. `rewrite` adds those to the program."""

    __slots__ = ("term",)

    def __init__(self, term: Term) -> None:
        self.term = term

    def __add__(self, other: Operand) -> "Expr":
        return apply(arithmetic.add, self, other)

    def __sub__(self, other: Operand) -> "Expr":
        return apply(arithmetic.subtract, self, other)

    def __mul__(self, other: Operand) -> "Expr":
        return apply(arithmetic.multiply, self, other)

    def __truediv__(self, other: Operand) -> "Expr":
        return apply(arithmetic.divide, self, other)

    def __rtruediv__(self, other: float) -> "Expr":
        return apply(arithmetic.divide, other, self)

    def __pow__(self, exponent: float) -> "Expr":
        return apply(arithmetic.power, self, exponent)

    def __neg__(self) -> "Expr":
        return apply(arithmetic.negative, self)

    def __abs__(self) -> "Expr":
        return apply(arithmetic.absolute, self)

    def __lt__(self, other: Operand) -> "Expr":
        return apply(logic.less, self, other)

    def __gt__(self, other: Operand) -> "Expr":
        return apply(logic.greater, self, other)

    def __ge__(self, other: Operand) -> "Expr":
        return apply(logic.greater_equal, self, other)

    def __and__(self, other: "Expr") -> "Expr":
        return apply(logic.logical_and, self, other)

    def __or__(self, other: "Expr") -> "Expr":
        return apply(logic.logical_or, self, other)

    def __invert__(self) -> "Expr":
        return apply(logic.logical_not, self)

    def equals(self, other: Operand) -> "Expr":
        return apply(logic.equal, self, other)

    def cast(self, dtype: DType) -> "Expr":
        return self if self.term.dtype == dtype else apply(shape.astype, self, dtype)

    def expand(self, to: Shape) -> "Expr":
        return self if self.term.shape == to else apply(shape.broadcast_to, self, to)


def apply(op: Op, *args: OpArgument) -> Expr:
    """The node that applies `op`. An elementwise op on constant scalars is computed at once."""
    terms = [x.term if type(x) is Expr else x for x in args]
    if op.elementwise and all(isinstance(x, np.generic | float | int) for x in terms):
        with np.errstate(all="ignore"):
            return Expr(op.forward(*terms)[()])
    result = op.result(*terms)
    assert isinstance(result, ArrayType)
    return Expr(Value(op, terms, result.shape, result.dtype))


def where(chosen: Expr, x: Operand, y: Operand) -> Expr:
    """`np.where`. One of `x` and `y` must be an `Expr`, which decides the dtype."""
    return apply(selection.where, chosen, x, y)
