"""Applies elementwise ops to the scalars of a routine, with NumPy's types and Python's errors."""

import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.ir.formulas import TYPES, formula_of
from autograd.compiler.ir.program import Value
from autograd.compiler.loops.builder import Builder, high, low
from autograd.compiler.loops.ir import (
    BOOL,
    FLOAT,
    HIGHEST,
    INT,
    LOWEST,
    Apply,
    Constant,
    Int,
    Scalar,
    Unstageable,
)
from autograd.core.op import Kind, Op
from autograd.core.overloading import UFUNCS
from autograd.core.rules import same
from autograd.core.tensor import NotingTrace, Tensor
from autograd.core.types import DType, OpArgument, Outputs
from autograd.kernels import plan
from autograd.ops import shape
from autograd.ops.elementwise import arithmetic, logic, rounding, selection
from autograd.ops.families import elementwise

_PYTHON_TYPES = {bool: BOOL, int: INT, float: FLOAT}
_FUNCTION = re.compile(r"\b([a-z][a-z0-9_]*)\(")
_OVERFLOWS = "an integer does not fit in 64 bits"

# This has the value of `y` and the derivative of `x`.
valued = elementwise(
    lambda x, y: selection.where.forward(False, x, y),
    same,
    None,
    name="valued",
    exact=True,
    kind=Kind.INTERNAL,
    scalar_c="y",
)


class Number(NamedTuple):
    """A scalar as the user's code sees it. If it is `weak`, it stands for a Python number."""

    scalar: Scalar
    weak: bool = False

    @property
    def dtype(self) -> DType:
        return self.scalar.dtype


def is_number(x: object) -> bool:
    """Whether `x` is a `Number`, or a real number of Python's or NumPy's."""
    return type(x) in _PYTHON_TYPES or type(x) is Number or isinstance(x, np.number | np.bool_)


def is_weak(x: Any) -> bool:
    return x.weak if type(x) is Number else type(x) in _PYTHON_TYPES


def dtype_of(x: Any) -> DType:
    dtype = _PYTHON_TYPES.get(type(x)) or x.dtype
    if dtype not in TYPES:
        raise Unstageable(f"it computes with {dtype}")
    return dtype


def carrier(x: Any) -> Any:
    """An object that promotes as the number or array `x` does."""
    if type(x) is Number and x.weak:
        return x.dtype.type(1).item()
    return x if type(x) in _PYTHON_TYPES else Value.input((), dtype_of(x))


def _is_negative(n: Any) -> bool:
    """Whether the integer `n` is negative, or else zero in some iterations."""
    return n.scalar.low < 0 and n.scalar.high <= 0 if type(n) is Number else n < 0


def result_dtype(op: Op, args: Sequence[Any]) -> DType:
    """The dtype of an elementwise op on numbers or arrays."""
    carriers = list(map(carrier, args))
    if op.arithmetic and all(map(is_weak, args)):  # Python's own arithmetic applies.
        kinds = {type(x) for x in carriers}
        is_root = op is arithmetic.power and _is_negative(args[1])
        return FLOAT if float in kinds or op is arithmetic.divide or is_root else INT
    found: Any = op.result(*carriers)
    if found.dtype not in TYPES:
        raise Unstageable(f"it computes with {found.dtype}")
    return found.dtype


class Arithmetic:
    """Computes with numbers. Each operand is a `Number`, or a number of Python's or NumPy's."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder

    def scalar(self, x: Any) -> Scalar:
        if type(x) is Number:
            return x.scalar
        if type(x) is int and not LOWEST <= x <= HIGHEST:
            raise Unstageable(_OVERFLOWS)
        return self.builder.constant(x, dtype_of(x))

    def integer(self, x: Any) -> Int:
        """`x` as an index or a length."""
        if not is_number(x) or dtype_of(x).kind not in "iub":
            raise Unstageable("it uses something other than an integer as an index or a length")
        found = self.scalar(x)
        if found.dtype == np.uint64:
            self.builder.check(self.builder.apply("(i8){0} >= 0", [found], BOOL), _OVERFLOWS)
            return self.builder.apply("(i8){0}", [found])
        return self.builder.combine((found, 1))

    def number(self, x: Int, weak: bool = True) -> Any:
        if isinstance(x, int):
            return x if weak else np.int64(x)
        return Number(x, weak)

    def truth(self, x: Any) -> Scalar:
        return self.cast(x, BOOL)

    def cast(self, x: Any, dtype: DType) -> Scalar:
        """`x` as `dtype`. It is checked to fit if it is a float or a Python int."""
        if dtype not in TYPES:
            raise Unstageable(f"it computes with {dtype}")
        if type(x) is int and dtype.kind == "f":
            x = float(x)
        builder, found = self.builder, self.scalar(x)
        if found.dtype == dtype:
            return found
        if dtype.kind in "iu" and (found.dtype.kind == "f" or is_weak(x)):
            info = np.iinfo(dtype)
            if found.dtype.kind == "f" or found.low < info.min or found.high > info.max:
                ends = [builder.constant(n, FLOAT) for n in (info.min - 1.0, info.max + 1.0)]
                fits = builder.apply("({1} < {0}) & ({0} < {2})", [found, *ends], BOOL)
                builder.check(fits, f"a number does not fit in {dtype}")
        if isinstance(found, Constant) and (dtype.kind in "fb" or found.dtype.kind == "b"):
            with np.errstate(all="ignore"):
                return builder.constant(found.value, dtype)
        new = Apply(f"({plan.code_of(dtype)}){{0}}", [found], dtype, 1)
        if dtype.kind == found.dtype.kind == "f":
            new.op, new.args = arithmetic.positive, [found]
        elif found.dtype.kind in "iub" and new.low <= found.low and found.high <= new.high:
            new.low, new.high = (found.low, found.high) if dtype.kind != "f" else (LOWEST, HIGHEST)
        return builder.add_apply(new)

    def apply(self, op: Op, *args: Any, as_operator: bool = False) -> Any:
        """`op(*args)`. As an operator, on Python numbers it gives one, and has Python's errors."""
        dtype, weak = result_dtype(op, args), as_operator and all(map(is_weak, args))
        if op is arithmetic.positive or op is arithmetic.conjugate:
            return Number(self.cast(args[0], dtype), weak)
        if dtype.kind in "iu" and (found := self._on_integers(op, args, dtype, weak)) is not None:
            return self.number(found, weak) if dtype == INT else self._narrowed(found, dtype)
        if Kind.COMPARISON in op.kind and (known := self._compared(op, args)) is not None:
            return known if weak else np.bool_(known)
        scalars = [self.cast(x, dtype) if _is_huge(x) else self.scalar(x) for x in args]
        if all(isinstance(x, Constant) for x in scalars) and not weak:
            with np.errstate(all="ignore"):
                values = [x.dtype.type(x.value) for x in scalars]  # type: ignore[attr-defined]
                given = [v.item() if is_weak(x) else v for v, x in zip(values, args, strict=True)]
                return dtype.type(
                    op.forward(*[values[0], *given[1:]] if all(map(is_weak, args)) else given)
                )
        out = self._formula(op, args, scalars, dtype)
        if weak and dtype == FLOAT:
            self._check_as_python(op, scalars, out)
        return Number(out, weak)

    def _formula(self, op: Op, args: Sequence[Any], scalars: list[Scalar], dtype: DType) -> Scalar:
        carriers = [float(x) if _is_huge(x) else carrier(x) for x in args]
        if op is arithmetic.power and type(args[1]) is Number:
            carriers[1] = Value.input((), dtype)
        found = formula_of(Value(op, carriers, (), dtype), op.scalar_c)
        if found is None:
            raise Unstageable(f"{op.name} of {dtype_of(args[0])} has no scalar formula")
        formula, used = found
        for x, code in zip(args, formula.operands, strict=False):
            if type(x) is Number and x.weak and code[0] in "iu":
                self.cast(x, np.dtype(code))  # NumPy refuses a Python int that does not fit.
        text = _FUNCTION.sub(rf"@{formula.working}\1(", formula.text)
        text = re.sub(r"\bT\(", f"({formula.working})(", text)
        text = text.format(*[f"(({code}){{{k}}})" for k, code in enumerate(formula.operands)])
        new = Apply(text, scalars[: len(used)], dtype, formula.cost)
        if dtype.kind == "f" and not op.constant:
            new.op = op
            new.args = [
                x if type(x) in _PYTHON_TYPES else s for x, s in zip(args, scalars, strict=True)
            ]
        elif op is selection.where:
            new.low, new.high = min(x.low for x in scalars[1:]), max(x.high for x in scalars[1:])
        return self.builder.add_apply(new)

    def _check_as_python(self, op: Op, operands: Sequence[Scalar], out: Scalar) -> None:
        if op in (arithmetic.divide, rounding.floor_divide, rounding.remainder):
            self.builder.check(self.truth(Number(operands[1])), "a float is divided by zero")
        elif op is arithmetic.power:
            self.check_domain(operands, out, "a power overflows or is complex")

    def check_domain(self, operands: Sequence[Scalar], out: Scalar, reason: str) -> None:
        """Give up where `math` would raise: at a NaN or an infinity that no operand explains."""
        each = [f"{{{k}}}" for k in range(1, len(operands) + 1)]
        nans = " | ".join(f"({x} != {x})" for x in each)
        infinities = " | ".join(f"(@f8fabs((f8){x}) == INFINITY)" for x in each)
        text = f"LIKELY(@f8fabs({{0}}) < INFINITY) || ({{0}} != {{0}} ? {nans} : {infinities})"
        self.builder.check(self.builder.apply(text, [out, *operands], BOOL, may_trap=True), reason)

    def _compared(self, op: Op, args: Sequence[Any]) -> bool | None:
        """The outcome of a comparison of integers, if their bounds settle it."""
        if len(args) != 2 or any(dtype_of(x).kind != "i" or _is_huge(x) for x in args):
            return None
        a, b = map(self.integer, args)
        if op in (logic.equal, logic.not_equal):
            apart = self.builder.is_less(a, b) or self.builder.is_less(b, a)
            return op is logic.not_equal if apart else op is logic.equal if a is b else None
        a, b = (b, a) if op in (logic.greater, logic.greater_equal) else (a, b)
        return self.builder.is_less(a, b, op in (logic.less_equal, logic.greater_equal))

    def _narrowed(self, x: Int, dtype: DType) -> Number:
        return Number(self.cast(Number(self.builder.scalar(x)), dtype))

    def _on_integers(self, op: Op, args: Sequence[Any], dtype: DType, weak: bool) -> Int | None:
        """The result of integer arithmetic, as an int64. A Python int must not overflow."""
        if dtype == np.uint64 or op not in _ON_INTEGERS:
            return None
        builder, xs = self.builder, list(map(self.integer, args))
        for x in args:
            if is_weak(x):
                self.cast(x, dtype)
        a, b = xs[0], xs[-1]
        if op is arithmetic.negative:
            op, a = arithmetic.subtract, 0
        if op is arithmetic.absolute:
            return builder.larger(a, self._exact(arithmetic.subtract, 0, a, weak))
        if op is arithmetic.square or (op is arithmetic.power and isinstance(b, int) and b < 64):
            factors = [a] * (2 if op is arithmetic.square else low(b))
            times: Any = functools.partial(self._exact, arithmetic.multiply, checked=weak)
            return functools.reduce(times, factors, 1) if low(b) >= 0 or len(xs) < 2 else None
        if op in (selection.minimum, selection.maximum):
            return builder.smaller(a, b) if op is selection.minimum else builder.larger(a, b)
        if op in (rounding.floor_divide, rounding.remainder):
            return self._divided(a, b, op is rounding.remainder)
        if op in (UFUNCS[np.left_shift], UFUNCS[np.right_shift]):
            builder.check(builder.apply("(u8){0} < 63", [b], BOOL), _OVERFLOWS)
            if op is UFUNCS[np.right_shift]:
                return builder.apply(
                    "{0} >> ({1} & 63)", [a, b], INT, (min(low(a), 0), max(high(a), 0))
                )
            op, b = arithmetic.multiply, builder.apply("1LL << ({0} & 63)", [b], INT, (1, HIGHEST))
        if op is UFUNCS[np.invert]:
            return builder.subtract(-1, a)
        if op is arithmetic.power:
            text = "power_fits({0}, {1})" if weak else "{1} >= 0"
            builder.check(builder.apply(text, [a, b], BOOL), "a power is no 64-bit integer")
            return builder.apply("integer_power({0}, {1})", [a, b], may_trap=True)
        return self._exact(op, a, b, weak)

    def _exact(self, op: Op, a: Int, b: Int, checked: bool) -> Int:
        builder, name = self.builder, op.name[:3]
        ends = [op.forward(x, y) for x in (low(a), high(a)) for y in (low(b), high(b))]
        if checked and (min(ends) < LOWEST or max(ends) > HIGHEST):
            builder.check(builder.apply(f"{name}_fits({{0}}, {{1}})", [a, b], BOOL), _OVERFLOWS)
        return {"add": builder.add, "sub": builder.subtract, "mul": builder.multiply}[name](a, b)

    def _divided(self, a: Int, b: Int, gives_remainder: bool) -> Int:
        builder = self.builder
        if isinstance(a, int) and isinstance(b, int) and b:
            return a % b if gives_remainder else a // b
        if low(b) <= 0:
            text = f"({{1}} != 0) & (({{1}} != -1) | ({{0}} >= -{HIGHEST}LL))"
            builder.check(builder.apply(text, [a, b], BOOL), "an integer is divided by zero")
        largest = max(abs(low(b)), abs(high(b)))
        is_plain = low(a) >= 0 and low(b) >= 0
        if gives_remainder:
            within = 0 if low(b) >= 0 else 1 - largest, largest - 1
            text = "{0} % {1}" if is_plain else "floor_mod({0}, {1})"
        else:
            reach = max(abs(low(a)), abs(high(a)))
            within = (
                (low(a) // largest, high(a) // max(low(b), 1))
                if is_plain and largest
                else (-reach, reach)
            )
            text = "{0} / {1}" if is_plain else "floor_div({0}, {1})"
        return builder.apply(text, [a, b], INT, within, may_trap=low(b) <= 0)


_ON_INTEGERS = {
    UFUNCS[getattr(np, name)]
    for name in """add subtract multiply negative absolute square power minimum maximum floor_divide
    remainder left_shift right_shift invert""".split()
}


def _is_huge(x: object) -> bool:
    return type(x) is int and not LOWEST <= x <= HIGHEST


class RuleTrace(NotingTrace[Number]):
    """Runs the derivative rule of an elementwise op on scalars, so that it emits their IR."""

    def __init__(self, builder: Builder) -> None:
        super().__init__()
        self.arithmetic = Arithmetic(builder)

    def tensor(self, x: Any) -> Any:
        """What a rule gets for a Scalar or a Python number."""
        if not isinstance(x, Scalar):
            return x
        if isinstance(x, Constant):
            return x.dtype.type(x.value)
        return self.wrap(x.dtype.type(0), Number(x))

    def value(self, x: Any) -> Any:
        """The inverse of `tensor`, as a number."""
        return self.note_of(x) if isinstance(x, Tensor) else x[()] if type(x) is np.ndarray else x

    def process(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        first = self.value(args[0])
        if op is shape.astype:
            return self.tensor(self.arithmetic.cast(first, args[1]))
        if op in (shape.clone, shape.reshape, shape.broadcast_to, shape.unbroadcast):
            return self.tensor(first.scalar)
        if not op.elementwise:
            raise Unstageable(f"a derivative needs {op.name}")
        out = self.arithmetic.apply(op, *map(self.value, args))
        return self.tensor(out.scalar) if type(out) is Number else out

    def convert(self, t: Tensor, how: str) -> Any:
        raise Unstageable(f"a derivative converts a value for {how}")

    def decide(self, t: Tensor) -> Any:
        raise Unstageable("a derivative branches on a value")
