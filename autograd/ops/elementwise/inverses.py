"""The inverse circular and hyperbolic functions, and polar coordinates.

Each function's slope is an op of its own. The slope can then be computed in whichever form neither
cancels nor overflows, and the second derivative has its own formula, independent of that form.
"""

from collections.abc import Callable

import numpy as np

from autograd.core.op import Op
from autograd.core.types import Array, NDArray
from autograd.kernels import backend
from autograd.ops.families import elementwise
from autograd.ops.shape import cast


def _inverse(
    ufunc: np.ufunc, slope: Callable[[NDArray], NDArray], factor: int, power: int, slope_c: str
) -> tuple[Op, Op]:
    """The ops of `ufunc` and of its slope `s`, whose own derivative is `factor * x * s ** power`.

    `slope` computes `s` in NumPy, and `slope_c` is its C expression.
    """

    def curvature(g: Array, x: Array, out: Array) -> Array:
        d = np.where(np.isinf(x), 0, x) * out * out  # At infinity the limit is zero.
        return g * (factor * (d * out if power == 3 else d))

    name = ufunc.__name__
    slope_op = elementwise(slope, curvature, name=f"{name}_slope", c=slope_c)
    c_call = f"a{name.removeprefix('arc')}(x)"
    return elementwise(ufunc, lambda g, x: g * slope_op(x), c=c_call), slope_op


# On a branch cut, the sign of a zero imaginary part picks the side. `x - 1`, `-(x - 1)` and
# `x - -1` keep that sign, whereas `1 - x` and `x + 1` lose it.


def _arcsin_slope(x: NDArray) -> NDArray:
    if x.dtype.kind == "c":
        return 1 / (np.sqrt(-(x - 1)) * np.sqrt(x - -1))
    return 1 / np.sqrt((1 - x) * (1 + x))


def _arcsinh_slope(x: NDArray) -> NDArray:
    if x.dtype.kind != "c":
        return 1 / np.hypot(1, x)
    rotated = np.empty_like(x)  # This is `1j * x`, without the loss of a zero's sign.
    rotated.real, rotated.imag = -x.imag, x.real
    return _arcsin_slope(rotated)


def _arccosh_slope(x: NDArray) -> NDArray:
    return 1 / (np.sqrt(x - 1) * np.sqrt(x - -1))


def _arctan_slope(x: NDArray) -> NDArray:
    return 1 / (x - 1j) / (x + 1j) if x.dtype.kind == "c" else 1 / (1 + x * x)


def _arctanh_slope(x: NDArray) -> NDArray:
    slope = 1 / (1 - x) / (1 + x)
    return slope if x.dtype.kind == "c" else np.where(abs(x) > 1, np.nan, slope)


arcsin, arcsin_slope = _inverse(np.arcsin, _arcsin_slope, 1, 3, "1 / sqrt((1 - x) * (1 + x))")
arccos = elementwise(np.arccos, lambda g, x: g * -arcsin_slope(x), c="acos(x)")
arctan, _ = _inverse(np.arctan, _arctan_slope, -2, 2, "1 / (1 + x * x)")
arcsinh, _ = _inverse(np.arcsinh, _arcsinh_slope, -1, 3, "1 / hypot(T(1), x)")
arccosh, _ = _inverse(np.arccosh, _arccosh_slope, -1, 3, "1 / (sqrt(x - 1) * sqrt(x + 1))")
arctanh, _ = _inverse(
    np.arctanh, _arctanh_slope, 2, 2, "fabs(x) > 1 ? T(NAN) : 1 / (1 - x) / (1 + x)"
)


def _direction(x: NDArray, y: NDArray) -> NDArray:
    length = np.hypot(x, y)
    if _is_normal(length):
        return x / length
    x, y = cast(x, length.dtype), cast(y, length.dtype)
    larger = np.maximum(abs(x), abs(y))
    a, b = (np.where(abs(z) == larger, np.sign(z), z / larger) for z in (x, y))
    return a / np.maximum(np.hypot(a, b), 1)


def _is_normal(length: NDArray) -> bool:
    """True only if no element is zero, subnormal, infinite or NaN."""
    info = np.finfo(length.dtype)
    return backend.surely_all((length >= info.tiny) & (length <= info.max))


def _direction_in_c() -> str:
    """The formula of `direction`. It divides both operands by the larger, as `_direction` may."""
    a, b = (
        f"(fabs({u}) >= fabs({v}) ? T(({u} > 0) - ({u} < 0)) : {u} / fabs({v}))"
        for u, v in ("xy", "yx")
    )
    return f"{a} / sqrt({a} * {a} + {b} * {b} + T((x == 0) & (y == 0)))"


# This is `x / hypot(x, y)`, and is right even where that length is zero, infinite or out of range.
direction: Op = elementwise(
    _direction,
    lambda g, x, y: g * (np.square(direction(y, x)) / np.hypot(x, y)),
    lambda g, x, y, out: g * (out / -np.hypot(x, y) * direction(y, x)),
    c=_direction_in_c(),
)
hypot = elementwise(
    np.hypot,
    lambda g, x, y: g * direction(x, y),
    lambda g, x, y: g * direction(y, x),
    c="hypot(x, y)",
)


def _angle_slope(x: NDArray, y: NDArray) -> NDArray:
    length = np.hypot(x, y)
    return (x / length if _is_normal(length) else _direction(x, y)) / length


def _angle_curvature(g: Array, x: Array, y: Array, out: Array) -> Array:
    other = angle_slope(y, x)
    return g * ((other - out) * (other + out))


# This is `x / (x * x + y * y)`, computed without the squares, which could overflow.
angle_slope: Op = elementwise(
    _angle_slope,
    _angle_curvature,
    lambda g, x, y, out: g * (-2 * out * angle_slope(y, x)),
    c=f"{_direction_in_c()} / hypot(x, y)",
)
arctan2 = elementwise(
    np.arctan2,
    lambda g, x, y: g * angle_slope(y, x),
    lambda g, x, y: g * -angle_slope(x, y),
    c="atan2(x, y)",
)
