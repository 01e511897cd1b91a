"""Elementwise ops without a derivative: comparisons, tests, logic and bits."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.op import Kind, Op
from autograd.ops.families import elementwise


def _comparison(ufunc: np.ufunc, fast: Callable[[Any, Any], Any], sign: str) -> Op:
    return elementwise(
        ufunc, fast=fast, kind=Kind.COMPARISON, c=f"x {sign} y", c_kinds="fiub", real=True
    )


def _bits(ufunc: np.ufunc, c: str | None = None, kinds: str = "iub", **record: Any) -> Op:
    operands = (np.array([[6], [3]]), np.array([1, 2, 4]))[: ufunc.nin]
    return elementwise(ufunc, c=c, c_kinds=kinds, samples=lambda array: [operands], **record)


less = _comparison(np.less, operator.lt, "<")
less_equal = _comparison(np.less_equal, operator.le, "<=")
greater = _comparison(np.greater, operator.gt, ">")
greater_equal = _comparison(np.greater_equal, operator.ge, ">=")
equal = _comparison(np.equal, operator.eq, "==")
not_equal = _comparison(np.not_equal, operator.ne, "!=")

isnan = elementwise(np.isnan, c="x != x")
isinf = elementwise(np.isinf, c="fabs(x) == INFINITY")
isfinite = elementwise(np.isfinite, c="fabs(x) < INFINITY")
signbit = elementwise(np.signbit, c="copysign(T(1), x) < 0", real=True)
isclose = elementwise(
    lambda x, y, rtol, atol, equal_nan: np.isclose(x, y, rtol, atol, equal_nan),
    name="isclose",
    samples=lambda array: [(array(2, 1), array(3), 0.5, array(low=0, real=True), False)],
)

logical_and = elementwise(
    np.logical_and, kind=Kind.LOGICAL, c="(x != 0) & (y != 0)", c_kinds="fiub"
)
logical_or = elementwise(np.logical_or, kind=Kind.LOGICAL, c="(x != 0) | (y != 0)", c_kinds="fiub")
logical_xor = elementwise(
    np.logical_xor, kind=Kind.LOGICAL, c="(x != 0) ^ (y != 0)", c_kinds="fiub"
)
logical_not = elementwise(np.logical_not, kind=Kind.LOGICAL, c="x == 0", c_kinds="fiub")

bitwise_and = _bits(np.bitwise_and, "x & y")
bitwise_or = _bits(np.bitwise_or, "x | y")
bitwise_xor = _bits(np.bitwise_xor, "x ^ y")
invert = _bits(np.invert, "!x", "b")
left_shift = _bits(np.left_shift)
right_shift = _bits(np.right_shift)
bitwise_count = _bits(np.bitwise_count)
gcd = _bits(np.gcd)
lcm = _bits(np.lcm)
