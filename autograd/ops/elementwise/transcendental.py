"""Exponentials, logarithms, and the circular and hyperbolic functions."""

import math

import numpy as np

from autograd.core.op import Op
from autograd.core.types import Array, NDArray
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import if_defined
from autograd.ops.families import elementwise

_LN2, _LN10 = math.log(2), math.log(10)
_REAL = np.dtype(float)

exp = elementwise(np.exp, lambda g, out: g * out, c="exp(x)")
exp2 = elementwise(np.exp2, lambda g, out: g * (out * _LN2), c="exp2(x)")
expm1 = elementwise(np.expm1, lambda g, x: g * np.exp(x), c="expm1(x)")  # `out + 1` would cancel.
log = elementwise(np.log, lambda g, x, out: if_defined(g / x, out), c="log(x)")
log2 = elementwise(np.log2, lambda g, x, out: if_defined(g / x / _LN2, out), c="log2(x)")
log10 = elementwise(np.log10, lambda g, x, out: if_defined(g / x / _LN10, out), c="log10(x)")
log1p = elementwise(np.log1p, lambda g, x, out: if_defined(g / (1 + x), out), c="log1p(x)")


def _gap(x: NDArray, y: NDArray) -> NDArray:
    difference = x - y
    return difference if backend.surely_finite(difference) else np.where(x == y, 0, difference)


# This is `x - y`, except that equal infinities give zero.
gap = elementwise(_gap, lambda g: g, lambda g: -g, exact=True, c="x == y ? T(0) : x - y")

# This is the logistic function. At `x - y`, it is the slope of `logaddexp(x, y)` in `x`. The usual
# `exp(x - out)` would lose the digits that `out` has rounded away.
sum_weight: Op = elementwise(
    lambda x: 1 / (1 + np.exp(-x)),
    lambda g, x, out: g * (out * sum_weight(-x)),
    name="sum_weight",
    c="1 / (1 + exp(-x))",
)

logaddexp = elementwise(
    np.logaddexp,
    lambda g, x, y: g * sum_weight(gap(x, y)),
    lambda g, x, y: g * sum_weight(gap(y, x)),
    c=f"x == y ? x + T({_LN2}) : (x > y ? x : y) + log1p(exp(-fabs(x - y)))",
)
logaddexp2 = elementwise(
    np.logaddexp2,
    lambda g, x, y: g * sum_weight(gap(x, y) * _LN2),
    lambda g, x, y: g * sum_weight(gap(y, x) * _LN2),
    c=f"x == y ? x + 1 : (x > y ? x : y) + log1p(exp2(-fabs(x - y))) * T({1 / _LN2})",
)


def _over_cosh_squared(y: NDArray, x: NDArray) -> NDArray:
    if getattr(x, "dtype", _REAL).kind == "c":
        # Dividing by a complex infinity would give NaN, so `cosh` is kept from overflowing.
        far = abs(x.real) > np.log(np.finfo(x.dtype).max) - 1
        c = np.cosh(np.where(far, 0, x))
        return y / c / c * ~far
    c = np.cosh(x)
    c *= c
    return y / c


# This is `y` times the slope of `tanh` at `x`. The usual `1 - tanh(x) ** 2` loses every digit in
# the tails.
over_cosh_squared: Op = elementwise(
    _over_cosh_squared,
    lambda g, x: over_cosh_squared(g, x),
    lambda g, x, out: g * (-2 * out * np.tanh(x)),
    c="y * sech2(x)",
)
sinh = elementwise(np.sinh, lambda g, x: g * np.cosh(x), c="sinh(x)")
cosh = elementwise(np.cosh, lambda g, x: g * np.sinh(x), c="cosh(x)")
tanh = elementwise(np.tanh, lambda g, x: over_cosh_squared(g, x), c="tanh(x)")


def _tan_rule(g: Array, x: Array, out: Array) -> Array:
    return over_cosh_squared(g, 1j * x) if x.dtype.kind == "c" else g * (1 + out * out)


sin = elementwise(np.sin, lambda g, x: g * np.cos(x), c="sin(x)")
cos = elementwise(np.cos, lambda g, x: g * -np.sin(x), c="cos(x)")
tan = elementwise(np.tan, _tan_rule, c="tan(x)")


def _rescaling(ufunc: np.ufunc, numerator: float, denominator: float) -> Op:
    """The op of a ufunc that multiplies by a constant fraction."""
    return elementwise(
        ufunc,
        lambda g: g * (numerator / denominator),
        exact=True,
        c=f"x * (T({numerator}) / T({denominator}))",
    )


deg2rad, radians = (_rescaling(ufunc, math.pi, 180.0) for ufunc in (np.deg2rad, np.radians))
rad2deg, degrees = (_rescaling(ufunc, 180.0, math.pi) for ufunc in (np.rad2deg, np.degrees))
