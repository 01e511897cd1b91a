"""Bessel functions of any order, and their relatives.

A slope by the argument comes from the two neighbouring orders, a formula that holds at 0.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy.special

from autograd.core.op import Op
from autograd.core.rules import Rule, unknown
from autograd.core.types import Array, NDArray
from autograd.ops.elementwise.arithmetic import real_sign
from autograd.ops.families import elementwise
from autograd.overloads.scipy.special import integrals
from autograd.overloads.scipy.special.declaring import (
    Formula,
    as_rule,
    helper,
    outputs,
    slopes,
    sp,
)


def _neighbours(fn: Formula, sign: int, v: Array, x: Array) -> Array:
    return (fn(v - 1.0, x) + sign * fn(v + 1.0, x)) / 2


def _ive_by_order_and_x(v: Array, x: Array, n: int, out: Array) -> Array:
    lower = ive_by(v, x, n - 1) if n > 1 else sp.ive(v, x)
    return ive_by(v + 1, x, n) + (v * out + n * lower) / x - out


# These are ive and kve, differentiated n times by the order.
ive_by: Op = helper(
    "ive_by_order",
    integrals.ive_by_order,
    "v x n",
    lambda v, x, n: ive_by(v, x, n + 1),
    _ive_by_order_and_x,
)
kve_by: Op = helper(
    "kve_by_order",
    integrals.kve_by_order,
    "v x n",
    lambda v, x, n: kve_by(v, x, n + 1),
    lambda v, x, n, out: out - (kve_by(v - 1, x, n) + kve_by(v + 1, x, n)) / 2,
)


def _cylinder(name: str, rate: complex = 0) -> None:
    """Declare a solution of Bessel's equation, which may be scaled by `exp(rate * x)`."""
    fn = getattr(sp, name)
    if rate:
        slopes(name, "v x", None, lambda v, x, out: _neighbours(fn, -1, v, x) + rate * out)
    else:
        slopes(name, "v x", None, lambda v, x: _neighbours(fn, -1, v, x))


def _scaled(fn: np.ufunc, sign: int, unit: complex, by_order: Rule) -> None:
    """Declare a function with the factor `exp(-abs((unit * x).real))`.

    That factor is not holomorphic, so the two modes need different rules.
    """

    def backward(g: Array, v: Array, x: Array, out: Array) -> Array:
        plain = g * _neighbours(fn, sign, v, x)
        if unit != 1 and out.dtype.kind != "c":
            return plain
        return plain - (g * out).real * real_sign((unit * x).real) * unit

    def forward(t: Array, v: Array, x: Array, out: Array) -> Array:
        plain = t * _neighbours(fn, sign, v, x)
        if unit != 1 and out.dtype.kind != "c":
            return plain
        return plain - (unit * t).real * real_sign((unit * x).real) * out

    name, jvp = f"scipy_{fn.__name__}", [by_order, forward]
    elementwise(fn, by_order, backward, name=name, params="v x", jvp=jvp)


for _name in ("jv", "yv", "hankel1", "hankel2"):
    _cylinder(_name)
_cylinder("hankel1e", -1j)
_cylinder("hankel2e", 1j)
_scaled(sp.ive, 1, 1, as_rule(lambda v, x: ive_by(v, x, 1)))
_scaled(sp.jve, -1, -1j, unknown)
_scaled(sp.yve, -1, -1j, unknown)
slopes("yn", "n x", None, lambda n, x: _neighbours(sp.yv, -1, np.trunc(n), x))
slopes("kn", "n x", None, lambda n, x: -_neighbours(sp.kv, 1, np.trunc(n), x))
slopes(
    "iv",
    "v x",
    lambda v, x: ive_by(v, x, 1) * np.exp(x),
    lambda v, x: _neighbours(sp.iv, 1, v, x),
)
slopes(
    "kv",
    "v x",
    lambda v, x: kve_by(v, x, 1) * np.exp(-x),
    lambda v, x: -_neighbours(sp.kv, 1, v, x),
)
slopes(
    "kve", "v x", lambda v, x: kve_by(v, x, 1), lambda v, x, out: out - _neighbours(sp.kve, 1, v, x)
)


def _struve_term(v: Array, x: Array) -> Array:
    return (x / 2) ** v * sp.rgamma(v + 1.5) / (2 * math.sqrt(math.pi))


def _struve_slope(fn: Formula, sign: int) -> Formula:
    return lambda v, x: _neighbours(fn, sign, v, x) + _struve_term(v, x)


slopes("struve", "v x", None, _struve_slope(sp.struve, -1))
slopes("modstruve", "v x", None, _struve_slope(sp.modstruve, 1))

_AIRY: list[Op] = outputs(
    "airy",
    "x",
    [lambda x: _AIRY[1](x)],
    [lambda x: x * _AIRY[0](x)],
    [lambda x: _AIRY[3](x)],
    [lambda x: x * _AIRY[2](x)],
)


def _spherical(name: str, lower: int, upper: int) -> Op:
    """The op of a spherical Bessel function. In its slope the neighbours have these signs."""
    fn: Callable[..., NDArray] = getattr(scipy.special, name)

    def forward(n: NDArray, z: NDArray, derivative: bool) -> NDArray:
        return fn(np.asarray(n), z, derivative)

    def slope(n: Array, z: Array, derivative: bool) -> Array:
        if not derivative:
            return op(n, z, True)
        below, above = op(np.maximum(n, 1) - 1, z, True), op(n + 1, z, True)
        return (lower * below * n + upper * above * (n + 1)) / (2 * n + 1)

    op = helper(name, forward, "n z derivative", None, slope)
    return op


SPHERICAL = {
    name: _spherical(name, lower, upper)
    for name, lower, upper in [
        ("spherical_jn", 1, -1),
        ("spherical_yn", 1, -1),
        ("spherical_in", 1, 1),
        ("spherical_kn", -1, -1),
    ]
}
