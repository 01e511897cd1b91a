"""Finds the scalar formula of an elementwise node, where C can give what NumPy gives."""

import functools
import re
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from autograd.compiler.ir.program import Term, Value
from autograd.core.op import Kind, Op
from autograd.core.types import DType, Number
from autograd.kernels import plan
from autograd.ops import shape
from autograd.ops.elementwise import arithmetic

# The dtypes that generated code can hold.
TYPES = frozenset(map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()))
# It can only load, store, take apart and join these.
COMPLEX_TYPES = frozenset(map(np.dtype, ["c8", "c16"]))
_CHEAP = ("fabs", "copysign", "floor", "ceil", "trunc", "rint")
# Powers up to this are multiplied out. Each multiplication can add half an ulp of error.
_LARGEST_POWER = 8
# For a scalar exponent of 1/2 NumPy takes the root, which differs from pow at -inf and at -0.
_POWER_OR_ROOT = (
    "pow((y == T(0.5)) & (x == -INFINITY) ? T(-1) : x, y)"
    " * ((y == T(0.5)) & (x == 0) ? copysign(T(1), x) : T(1))"
)


OperandType: TypeAlias = DType | type  # The dtype of an array, or the type of a Python number.


def formula_of(
    node: Value, text: str | None = None
) -> tuple[plan.Formula, Sequence[Term | Number]] | None:
    """The formula and the arguments that it takes, or None if the node has no formula.

    `text` is a C expression to use instead of the op's own.
    """
    op, args = node.op, node.args
    if op is shape.astype:
        found = conversion(args[0].dtype, node.dtype)
        return None if found is None else (found, args[:1])
    if (text := text or op.c) is None:
        return None
    if op is arithmetic.power:
        if type(args[1]) in (int, float):
            if short := _power(args[1]):
                text, args = short, args[:1]
        elif not getattr(args[1], "shape", ()):
            text = _POWER_OR_ROOT
    kinds: tuple[OperandType, ...] = tuple(
        [x.dtype if type(x) is Value else getattr(x, "dtype", type(x)) for x in args]
    )
    found = _formula(op, text, kinds, node.dtype, tuple(map(type, kinds)))
    if found is None:
        return None
    for x, code in zip(args, found.operands, strict=True):
        if type(x) is int and code[0] in "iub" and not _holds(np.dtype(code), x):
            return None
    return found, args


def _holds(dtype: DType, x: int) -> bool:
    """Whether `x` is in the range of the integer `dtype`."""
    return dtype.kind != "b" and bool(np.iinfo(dtype).min <= x <= np.iinfo(dtype).max)


def _power(exponent: float) -> str | None:
    """The formula of `x ** exponent` without a call to `pow`, if there is one."""
    if exponent == 0.5:
        return "sqrt(x)"
    if not 0 < abs(exponent) <= _LARGEST_POWER or exponent % 1:
        return None
    return " * ".join(["x" if exponent > 0 else "(1 / x)"] * int(abs(exponent)))


@functools.cache
def conversion(source: DType, target: DType) -> plan.Formula | None:
    """The formula of `astype`, if C's cast does the same."""
    # C leaves a float that is out of an integer type's range undefined.
    if source not in TYPES or target not in TYPES or (source.kind == "f" and target.kind in "iu"):
        return None
    code = plan.code_of(target)
    return plan.Formula("{0}", (code,), code, code, 0)


@functools.cache
def _formula(
    op: Op, text: str, kinds: tuple[OperandType, ...], result: DType, _types: tuple[type, ...]
) -> plan.Formula | None:
    """The formula for the C expression `text`, on operands of the types `kinds`.

    `_types` only keeps the cache's keys apart, because `np.dtype(float) == float`.
    """
    if result not in TYPES or not all(
        kind in (bool, int, float) if isinstance(kind, type) else kind in TYPES for kind in kinds
    ):
        return None
    working = result
    if result.kind == "b" and Kind.SELECTION not in op.kind:
        working = np.result_type(*[kind() if isinstance(kind, type) else kind for kind in kinds])
        if working.kind == "f" and all(np.dtype(kind).kind != "f" for kind in kinds):
            return None  # NumPy compares int64 with uint64 exactly, and not as floats.
    if working.kind not in op.c_kinds:
        return None
    codes = [plan.code_of(working)] * len(kinds)
    if Kind.SELECTION in op.kind:
        codes[0] = "b1"
    elif Kind.LOGICAL in op.kind:  # A Python float that float32 cannot hold is still true.
        codes = ["b1"] * len(kinds)
    names = {name: f"{{{k}}}" for k, name in enumerate(op.params)}
    template = re.sub(r"\b[a-z_]\w*\b(?!\()", lambda found: names.get(found[0], found[0]), text)
    calls = [name for name in re.findall(r"\b([a-z]\w*)\(", text) if name not in _CHEAP]
    cost = 1 + 3 * text.count("/") + sum(4 if name == "sqrt" else 20 for name in calls)
    return plan.Formula(template, tuple(codes), plan.code_of(working), plan.code_of(result), cost)
