"""Elementwise ops without a derivative: comparisons, tests, logic and bits."""

import operator
from collections.abc import Callable

import numpy as np

from autograd.core.op import Kind, Op
from autograd.core.types import NDArray
from autograd.ops.families import elementwise


def _comparison(ufunc: np.ufunc, fast: Callable[[NDArray, NDArray], NDArray], symbol: str) -> Op:
    return elementwise(ufunc, fast=fast, kind=Kind.COMPARISON, c=f"x {symbol} y", c_kinds="fiub")


def _on_integers(ufunc: np.ufunc, c: str | None = None, c_kinds: str = "iub") -> Op:
    return elementwise(ufunc, c=c, c_kinds=c_kinds)


less = _comparison(np.less, operator.lt, "<")
less_equal = _comparison(np.less_equal, operator.le, "<=")
greater = _comparison(np.greater, operator.gt, ">")
greater_equal = _comparison(np.greater_equal, operator.ge, ">=")
equal = _comparison(np.equal, operator.eq, "==")
not_equal = _comparison(np.not_equal, operator.ne, "!=")

isnan = elementwise(np.isnan, c="x != x")
isinf = elementwise(np.isinf, c="fabs(x) == INFINITY")
isfinite = elementwise(np.isfinite, c="fabs(x) < INFINITY")
signbit = elementwise(np.signbit, c="copysign(T(1), x) < 0")
isclose = elementwise(
    lambda x, y, rtol, atol, equal_nan: np.isclose(x, y, rtol, atol, equal_nan),
    name="isclose",
)

logical_and = elementwise(
    np.logical_and, kind=Kind.LOGICAL, c="(x != 0) & (y != 0)", c_kinds="fiub"
)
logical_or = elementwise(np.logical_or, kind=Kind.LOGICAL, c="(x != 0) | (y != 0)", c_kinds="fiub")
logical_xor = elementwise(
    np.logical_xor, kind=Kind.LOGICAL, c="(x != 0) ^ (y != 0)", c_kinds="fiub"
)
logical_not = elementwise(np.logical_not, kind=Kind.LOGICAL, c="x == 0", c_kinds="fiub")

bitwise_and = _on_integers(np.bitwise_and, "x & y")
bitwise_or = _on_integers(np.bitwise_or, "x | y")
bitwise_xor = _on_integers(np.bitwise_xor, "x ^ y")
invert = _on_integers(np.invert, "!x", "b")
left_shift = _on_integers(np.left_shift)
right_shift = _on_integers(np.right_shift)
bitwise_count = _on_integers(np.bitwise_count)
gcd = _on_integers(np.gcd)
lcm = _on_integers(np.lcm)
