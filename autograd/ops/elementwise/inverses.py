"""The inverse circular and hyperbolic functions, and polar coordinates.

Each slope is an op of its own. Its forward can then be written in whichever form neither cancels
nor overflows, while its derivative comes from a formula and not from that form.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.families import UNIT, Interval, elementwise
from autograd.ops.shape import cast


def _inverse(
    ufunc: np.ufunc, slope: Callable[[Any], Any], factor: int, power: int, c: str, domain: Interval
) -> tuple[Op, Op]:
    """The op of `ufunc` and of its slope s, whose own slope is `factor * x * s ** power`."""

    def curvature(g: Array, x: Array, out: Array) -> Array:
        d = np.where(np.isinf(x), 0, x) * out * out  # out vanishes there
        return g * (factor * (d * out if power == 3 else d))

    name = ufunc.__name__
    op = elementwise(slope, curvature, name=f"{name}_slope", c=c, domain=domain)
    call = f"a{name.removeprefix('arc')}(x)"
    return elementwise(ufunc, lambda g, x: g * op(x), c=call, domain=domain), op


# On a branch cut the sign of a zero imaginary part picks the side. x - 1, -(x - 1) and x - -1 keep
# that sign, which 1 - x and x + 1 do not.


def _arcsin_slope(x: Any) -> Any:
    if x.dtype.kind == "c":
        return 1 / (np.sqrt(-(x - 1)) * np.sqrt(x - -1))
    return 1 / np.sqrt((1 - x) * (1 + x))


def _arcsinh_slope(x: Any) -> Any:
    if x.dtype.kind != "c":
        return 1 / np.hypot(1, x)
    turned = np.empty_like(x)  # 1j * x would lose the sign too
    turned.real, turned.imag = -x.imag, x.real
    return _arcsin_slope(turned)


def _arccosh_slope(x: Any) -> Any:
    return 1 / (np.sqrt(x - 1) * np.sqrt(x - -1))


def _arctan_slope(x: Any) -> Any:
    return 1 / (x - 1j) / (x + 1j) if x.dtype.kind == "c" else 1 / (1 + x * x)


def _arctanh_slope(x: Any) -> Any:
    slope = 1 / (1 - x) / (1 + x)
    return slope if x.dtype.kind == "c" else np.where(abs(x) > 1, np.nan, slope)


arcsin, arcsin_slope = _inverse(np.arcsin, _arcsin_slope, 1, 3, "1 / sqrt((1 - x) * (1 + x))", UNIT)
arccos = elementwise(np.arccos, lambda g, x: g * -arcsin_slope(x), c="acos(x)", domain=UNIT)
arctan, _ = _inverse(np.arctan, _arctan_slope, -2, 2, "1 / (1 + x * x)", UNIT)
arcsinh, _ = _inverse(np.arcsinh, _arcsinh_slope, -1, 3, "1 / hypot(T(1), x)", UNIT)
arccosh, _ = _inverse(
    np.arccosh, _arccosh_slope, -1, 3, "1 / (sqrt(x - 1) * sqrt(x + 1))", (1.3, 3.0)
)
arctanh, _ = _inverse(
    np.arctanh, _arctanh_slope, 2, 2, "fabs(x) > 1 ? T(NAN) : 1 / (1 - x) / (1 + x)", UNIT
)


def _direction(x: Any, y: Any) -> Any:
    length = np.hypot(x, y)
    if _is_normal(length):
        return x / length
    x, y = cast(x, length.dtype), cast(y, length.dtype)
    larger = np.maximum(abs(x), abs(y))
    a, b = (np.where(abs(z) == larger, np.sign(z), z / larger) for z in (x, y))
    return a / np.maximum(np.hypot(a, b), 1)


def _is_normal(length: Any) -> bool:
    info = np.finfo(length.dtype)
    return backend.surely_all((length >= info.tiny) & (length <= info.max))


# x / hypot(x, y), also where the length is zero, infinite or out of range.
direction: Op = elementwise(
    _direction,
    lambda g, x, y: g * (np.square(direction(y, x)) / np.hypot(x, y)),
    lambda g, x, y, out: g * (out / -np.hypot(x, y) * direction(y, x)),
    real=True,
)
hypot = elementwise(
    np.hypot,
    lambda g, x, y: g * direction(x, y),
    lambda g, x, y: g * direction(y, x),
    c="hypot(x, y)",
    real=True,
)


def _angle_slope(x: Any, y: Any) -> Any:
    length = np.hypot(x, y)
    return (x / length if _is_normal(length) else _direction(x, y)) / length


def _angle_curvature(g: Array, x: Array, y: Array, out: Array) -> Array:
    other = angle_slope(y, x)
    return g * ((other - out) * (other + out))


# x / (x * x + y * y), without the squares.
angle_slope: Op = elementwise(
    _angle_slope,
    _angle_curvature,
    lambda g, x, y, out: g * (-2 * out * angle_slope(y, x)),
    real=True,
)
arctan2 = elementwise(
    np.arctan2,
    lambda g, x, y: g * angle_slope(y, x),
    lambda g, x, y: g * -angle_slope(x, y),
    c="atan2(x, y)",
    real=True,
)
