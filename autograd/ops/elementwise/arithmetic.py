"""The arithmetic operators, powers, and the parts of a complex number."""

import math
import operator

import numpy as np

from autograd.core.op import Kind, Op
from autograd.core.overloading import UFUNCS
from autograd.core.rules import same
from autograd.core.types import Array, NDArray, Operand, Shape
from autograd.kernels import backend
from autograd.ops.families import elementwise, zeros
from autograd.ops.shape import cast, unbroadcast


def _subtrahend_vjp(g: Array, y_shape: Shape) -> Array:
    """Undo the broadcast before negating, so that fewer elements are negated."""
    return -g if g.shape == y_shape else -unbroadcast(g, y_shape)


add = elementwise(
    np.add,
    same,
    same,
    fast=operator.add,
    kind=Kind.ARITHMETIC,
    exact=True,
    c="x + y",
    c_kinds="fiub",
)
subtract = elementwise(
    np.subtract,
    same,
    _subtrahend_vjp,
    jvp=[same, lambda g: -g],
    fast=operator.sub,
    kind=Kind.ARITHMETIC,
    exact=True,
    c="x - y",
    c_kinds="fiu",
)
negative = elementwise(
    np.negative,
    lambda g: -g,
    fast=operator.neg,
    kind=Kind.ARITHMETIC,
    exact=True,
    c="-x",
    c_kinds="fiu",
)
positive = elementwise(
    np.positive, same, fast=operator.pos, kind=Kind.ARITHMETIC, exact=True, c="x", c_kinds="fiu"
)
multiply = elementwise(
    np.multiply,
    lambda g, y: g * y,
    lambda g, x: g * x,
    fast=operator.mul,
    kind=Kind.ARITHMETIC,
    c="x * y",
    c_kinds="fiub",
)
divide = elementwise(
    np.divide,
    lambda g, y: g / y,
    lambda g, y, out: g * (out / -y),  # `y * y` would overflow long before the derivative.
    fast=operator.truediv,
    kind=Kind.ARITHMETIC,
    c="x / y",
)
reciprocal = elementwise(np.reciprocal, lambda g, out: -g * out * out, c="1 / x")
square = elementwise(np.square, lambda g, x: g * (x + x), c="x * x", c_kinds="fiu")
sqrt = elementwise(np.sqrt, lambda g, out: g / (out + out), c="sqrt(x)")
cbrt = elementwise(np.cbrt, lambda g, out: g / out / out / 3, c="cbrt(x)")

one_or_nan = elementwise(
    lambda x: np.where(np.isnan(x), x, 1), name="one_or_nan", c="x == x ? T(1) : x"
)


def if_defined(derivative: Array, out: Array) -> Array:
    """`derivative`, made NaN wherever `out` is NaN.

    A formula such as `1 / x` for `log` stays finite outside the function's domain.
    """
    return derivative if backend.surely_finite(out) else derivative * one_or_nan(out)


def _power_by_base(g: Array, x: Operand, y: Operand) -> Array:
    """The derivative of `x ** y` with respect to `x`, times `g`."""
    if type(y) in (int, float):
        if y == 2:
            return g * (x + x)
        return g * (y * x ** (y - 1)) if y else zeros(g.shape, g.dtype, g)
    dtype = np.result_type(x, y)
    x, y = cast(x, dtype), cast(y, dtype)
    # `x ** 0` has a slope of zero even where `1 / x` is not finite, so `x` is replaced there.
    # Elsewhere `x` must stay, because the mixed second derivative depends on it.
    flat = (y == 0) & (abs(x) < np.finfo(dtype).tiny)
    return g * (y * np.where(flat, 1, x) ** (y - 1))


def _power_log(x: NDArray, y: NDArray, n: int) -> NDArray:
    out = np.power(x, y)
    if not n:
        return out
    # Where the power tends to zero, it does so faster than `log(x)` grows, so the limit is zero.
    return out * np.log(np.where((out == 0) & ((x == 0) | np.isinf(x)), 1, x)) ** n


def _power_log_by_base(g: Array, x: Array, y: Array, n: int) -> Array:
    if not n:
        return _power_by_base(g, x, y)
    return g * (y * power_log(x, y - 1, n) + n * power_log(x, y - 1, n - 1))


# This is `x ** y * log(x) ** n`, the derivative of order `n` of `x ** y` with respect to `y`.
power_log: Op = elementwise(
    _power_log,
    _power_log_by_base,
    lambda g, x, y, n: g * power_log(x, y, n + 1),
    scalar_c="(pow(x, y) == 0) & (n != 0) & ((x == 0) | (fabs(x) == INFINITY)) ? T(0)"
    " : pow(x, y) * pow(log(x), n)",
)


def _power_by_exponent(g: Array, x: Operand, y: Operand, out: Array) -> Array:
    """The derivative of `x ** y` with respect to `y`, times `g`."""
    if (type(x) is float or type(x) is int) and 0 < x < math.inf:
        return g * (out * math.log(x))
    return g * power_log(cast(x, out.dtype), cast(y, out.dtype), 1)


power = elementwise(
    np.power,
    _power_by_base,
    _power_by_exponent,
    fast=operator.pow,
    kind=Kind.ARITHMETIC,
    c="pow(x, y)",
)


def _from_parts(x: Operand, y: Operand) -> NDArray:
    """The complex array with real part `x` and imaginary part `y`."""
    reference = x if backend.is_array(x) else y
    out = backend.zeros(
        np.broadcast_shapes(np.shape(x), np.shape(y)), np.result_type(x, y, 1j), reference
    )
    out.real, out.imag = x, y  # `x + 1j * y` would turn an infinite `y` into NaN.
    return out[()]


# A formula may be complex where its operand or result is real: the engine takes the real part.
real = elementwise(lambda x: x.real, same, name="real", exact=True, scalar_c="x", kind=Kind.VIEW)
imag: Op = elementwise(
    lambda x: x.imag,
    lambda g: g * -1j,
    jvp=[lambda g: imag(g)],
    name="imag",
    exact=True,
    kind=Kind.VIEW,
)
from_parts = elementwise(_from_parts, same, lambda g: g * 1j, exact=True)
conjugate = elementwise(np.conjugate, lambda g: np.conjugate(g), exact=True, c="x")

real_sign = elementwise(
    np.sign, fast=backend.gaps.sign, c="x > 0 ? T(1) : x < 0 ? T(-1) : x == 0 ? T(0) : x"
)
del UFUNCS[np.sign]  # `np.sign` goes to `sign` below, which picks the op by dtype.
complex_sign: Op = elementwise(
    lambda x: backend.gaps.sign(x),
    lambda g, x, out: (g * out).imag * 1j / x,
    jvp=[lambda g, x, out: (g / x).imag * 1j * out],
    name="complex_sign",
)


def sign(x: Array) -> Array:
    """`np.sign`, which has a derivative only if `x` is complex."""
    return complex_sign(x) if x.dtype.kind == "c" else real_sign(x)


def conj(x: Array) -> Array:
    """The conjugate, which costs nothing if `x` is real."""
    return conjugate(x) if x.dtype.kind == "c" else x


def _at_zero(out: Array, *args: object) -> Array:
    """The `kink` rule of an absolute value."""
    return out == 0


absolute = elementwise(
    np.absolute,
    lambda g, x: g * conj(sign(x)),
    fast=operator.abs,
    kind=Kind.ARITHMETIC,
    kink=_at_zero,
    c="fabs(x)",
)
fabs = elementwise(np.fabs, lambda g, x: g * real_sign(x), kink=_at_zero, c="fabs(x)")
copysign = elementwise(
    np.copysign,
    lambda g, x, out: g * (real_sign(x) * real_sign(out)),
    None,
    kink=_at_zero,
    c="copysign(x, y)",
)
