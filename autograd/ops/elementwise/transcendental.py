"""Exponentials, logarithms, and the circular and hyperbolic functions."""

import math
from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import if_defined
from autograd.ops.families import POSITIVE, elementwise

_LN2, _LN10 = math.log(2), math.log(10)
_SMALL = (-1.0, 1.0)
_REAL = np.dtype(float)

exp = elementwise(np.exp, lambda g, out: g * out, c="exp(x)")
exp2 = elementwise(np.exp2, lambda g, out: g * (out * _LN2), c="exp2(x)")
expm1 = elementwise(np.expm1, lambda g, x: g * np.exp(x), c="expm1(x)")  # out + 1 would cancel
log = elementwise(np.log, lambda g, x, out: if_defined(g / x, out), c="log(x)", domain=POSITIVE)
log2 = elementwise(
    np.log2, lambda g, x, out: if_defined(g / x / _LN2, out), c="log2(x)", domain=POSITIVE
)
log10 = elementwise(
    np.log10, lambda g, x, out: if_defined(g / x / _LN10, out), c="log10(x)", domain=POSITIVE
)
log1p = elementwise(
    np.log1p, lambda g, x, out: if_defined(g / (1 + x), out), c="log1p(x)", domain=(-0.7, 2.0)
)


def _gap(x: Any, y: Any) -> Any:
    d = x - y
    return d if backend.surely_finite(d) else np.where(x == y, 0, d)


# x - y, where equal infinities tie.
gap = elementwise(_gap, lambda g: g, lambda g: -g, exact=True, c="x == y ? T(0) : x - y", real=True)

# The weight of a term in a log-sum. exp(x - out) would lose the digits that `out` rounded away.
sum_weight: Op = elementwise(
    lambda x: 1 / (1 + np.exp(-x)),
    lambda g, x, out: g * (out * sum_weight(-x)),
    name="sum_weight",
    c="1 / (1 + exp(-x))",
    real=True,
)

logaddexp = elementwise(
    np.logaddexp,
    lambda g, x, y: g * sum_weight(gap(x, y)),
    lambda g, x, y: g * sum_weight(gap(y, x)),
    c=f"x == y ? x + T({_LN2}) : (x > y ? x : y) + log1p(exp(-fabs(x - y)))",
    real=True,
)
logaddexp2 = elementwise(
    np.logaddexp2,
    lambda g, x, y: g * sum_weight(gap(x, y) * _LN2),
    lambda g, x, y: g * sum_weight(gap(y, x) * _LN2),
    c=f"x == y ? x + 1 : (x > y ? x : y) + log1p(exp2(-fabs(x - y))) * T({1 / _LN2})",
    real=True,
)


def _over_cosh_squared(y: Array, x: Array) -> Array:
    if getattr(x, "dtype", _REAL).kind == "c":  # a complex infinity would make NaN of the quotient
        far = abs(x.real) > np.log(np.finfo(x.dtype).max) - 1
        c = np.cosh(np.where(far, 0, x))
        return y / c / c * ~far
    c = np.cosh(x)
    c *= c
    return y / c


# The slope of tanh. The usual 1 - tanh(x) ** 2 loses every digit in the tails.
over_cosh_squared: Op = elementwise(
    _over_cosh_squared,
    lambda g, x: over_cosh_squared(g, x),
    lambda g, x, out: g * (-2 * out * np.tanh(x)),
    c="y * sech2(x)",
    domain=_SMALL,
)
sinh = elementwise(np.sinh, lambda g, x: g * np.cosh(x), c="sinh(x)")
cosh = elementwise(np.cosh, lambda g, x: g * np.sinh(x), c="cosh(x)")
tanh = elementwise(np.tanh, lambda g, x: over_cosh_squared(g, x), c="tanh(x)", domain=_SMALL)


def _tan(g: Array, x: Array, out: Array) -> Array:
    return over_cosh_squared(g, 1j * x) if x.dtype.kind == "c" else g * (1 + out * out)


sin = elementwise(np.sin, lambda g, x: g * np.cos(x), c="sin(x)")
cos = elementwise(np.cos, lambda g, x: g * -np.sin(x), c="cos(x)")
tan = elementwise(np.tan, _tan, c="tan(x)", domain=_SMALL)


def _rescaling(ufunc: np.ufunc, above: float, below: float) -> Op:
    return elementwise(
        ufunc,
        lambda g: g * (above / below),
        exact=True,
        c=f"x * (T({above}) / T({below}))",
        real=True,
    )


deg2rad, radians = (_rescaling(ufunc, math.pi, 180.0) for ufunc in (np.deg2rad, np.radians))
rad2deg, degrees = (_rescaling(ufunc, 180.0, math.pi) for ufunc in (np.rad2deg, np.degrees))
