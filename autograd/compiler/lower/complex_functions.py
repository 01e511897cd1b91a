"""Complex arithmetic and elementary functions, as formulas on real and imaginary parts.

Each gives NumPy's infinities, NaNs and signed zeros. For arithmetic, those follow from doing the
same steps as NumPy. For the functions, they are the special values of Annex G of the C standard.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from autograd.compiler.lower.expressions import Expr, apply, where
from autograd.core.op import Op
from autograd.ops.elementwise import arithmetic, logic, selection, transcendental
from autograd.ops.elementwise.arithmetic import copysign
from autograd.ops.elementwise.inverses import arctan2, hypot
from autograd.ops.elementwise.logic import isfinite, isinf, isnan


class Parts(NamedTuple):
    """A complex value. Both parts have one real dtype, and broadcast to the value's shape."""

    re: Expr
    im: Expr

    @property
    def limits(self) -> "np.finfo[np.floating]":
        return np.finfo(self.re.term.dtype)

    def number(self, x: float) -> Expr:
        """A constant with the dtype of the parts."""
        return Expr(self.re.term.dtype.type(x))

    def swapped(self) -> "Parts":
        return Parts(self.im, self.re)


def choose(chosen: Expr, z: Parts, w: Parts) -> Parts:
    return Parts(where(chosen, z.re, w.re), where(chosen, z.im, w.im))


def is_nonzero(z: Parts) -> Expr:
    return ~(z.re.equals(0) & z.im.equals(0))


def _equal(z: Parts, w: Parts) -> Expr:
    return z.re.equals(w.re) & z.im.equals(w.im)


def _multiply(z: Parts, w: Parts) -> Parts:
    return Parts(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)


def _by_size(w: Parts) -> tuple[Expr, Expr, Expr]:
    """Whether the real part is the larger, the smaller over the larger, and `|w|² / larger`."""
    is_wide = abs(w.re) >= abs(w.im)
    larger, smaller = choose(is_wide, w, w.swapped())
    ratio = smaller / larger
    return is_wide, ratio, larger + smaller * ratio


def _divide(z: Parts, w: Parts) -> Parts:
    """Smith's division, which does not square the parts of `w`."""
    is_wide, ratio, divisor = _by_size(w)
    wide = Parts(z.re + z.im * ratio, z.im - z.re * ratio)
    tall = Parts(z.re * ratio + z.im, z.im * ratio - z.re)
    is_regular = is_nonzero(w)
    re, im = choose(is_regular, choose(is_wide, wide, tall), z)
    scale = where(is_regular, 1 / divisor, math.inf)
    return Parts(re * scale, im * scale)


with np.errstate(all="ignore"):  # It is NaN in older versions of NumPy, and infinite in newer.
    _OVER_ZERO = float(np.reciprocal(0j).real)


def _reciprocal(z: Parts) -> Parts:
    is_wide, ratio, divisor = _by_size(z)
    re = where(is_nonzero(z), where(is_wide, 1, ratio) / divisor, _OVER_ZERO)
    return Parts(re, -where(is_wide, ratio, 1) / divisor)


def whole_power(z: Parts, n: int) -> Parts:
    """`z ** n` by repeated squaring, for an `n` of at least 2 in size."""
    one = Parts(z.number(1), z.number(0))
    if n in (2, 3):
        product = _multiply(z, z) if n == 2 else _multiply(z, _multiply(z, z))
    else:
        product, factor = one, z
        for bit in reversed(f"{abs(n):b}"):
            product = _multiply(product, factor) if bit == "1" else product
            factor = _multiply(factor, factor)
    at_zero = z.number(0 if n > 0 else math.nan)
    found = product if n > 0 else _divide(one, product)
    return choose(is_nonzero(z), found, Parts(at_zero, at_zero))


def _sign(z: Parts) -> Parts:
    size, nan = apply(hypot, *z), z.number(math.nan)
    re, im = (where(part > 0, z.number(1), -1) for part in z)
    on_an_axis = choose(apply(isinf, z.re), Parts(re, z.number(0)), Parts(z.number(0), im))
    far = choose(apply(isinf, z.re) & apply(isinf, z.im), Parts(nan, nan), on_an_axis)
    near = Parts(*[where(size.equals(0), 0, part / size) for part in z])
    return choose(apply(isinf, size), far, near)


class _Exponential(NamedTuple):
    """`exp(x)` in factors, since its product with a sine may be finite where it is not."""

    is_huge: Expr
    first: Expr  # This is the fourth root where `is_huge`, and else the whole.

    @classmethod
    def of(cls, x: Expr) -> "_Exponential":
        is_huge = x > math.log(np.finfo(x.term.dtype).max) - 1
        return cls(is_huge, apply(transcendental.exp, where(is_huge, x * 0.25, x)))

    def completed(self, y: Expr) -> Expr:
        """`y` times the factors besides the first."""
        factor = where(self.is_huge, self.first, 1)
        return y * factor * factor * factor


def _turned(size: Parts, angle: Expr, growth: _Exponential) -> Parts:
    """`(size.re * cos(angle), size.im * sin(angle))`, with the remaining factors of `growth`."""
    re = growth.completed(size.re * apply(transcendental.cos, angle))
    im = growth.completed(size.im * apply(transcendental.sin, angle))
    return Parts(re, im)


def _exp(z: Parts) -> Parts:
    growth = _Exponential.of(z.re)
    re, im = _turned(Parts(growth.first, growth.first), z.im, growth)
    has_no_angle = apply(isinf, z.re) & ~apply(isfinite, z.im)
    is_real = z.im.equals(0) | (has_no_angle & (z.re < 0))
    return Parts(
        where(has_no_angle, growth.first, re), where(is_real, apply(copysign, 0, z.im), im)
    )


def _hyperbolic(z: Parts, is_odd: bool) -> Parts:
    """`sinh(z)` if `is_odd`, and else `cosh(z)`."""
    growth = _Exponential.of(abs(z.re))
    half = growth.first * 0.5
    even = where(growth.is_huge, half, apply(transcendental.cosh, z.re))
    odd = where(growth.is_huge, apply(copysign, half, z.re), apply(transcendental.sinh, z.re))
    size = Parts(odd, even) if is_odd else Parts(even, odd)
    re, im = _turned(size, z.im, growth)
    is_lost = ~apply(isfinite, z.im)
    re = where(is_lost & apply(isinf, z.re), math.inf, re)
    im = where(z.im.equals(0), z.im * apply(copysign, 1, size.im), im)
    vanishes = is_lost & z.re.equals(0)
    return Parts(where(vanishes, 0, re), im) if is_odd else Parts(re, where(vanishes, 0, im))


def _rescaled(z: Parts) -> tuple[Parts, Expr]:
    """`z` times the square of a power of two that keeps its size normal, and that power."""
    limits, larger = z.limits, apply(selection.maximum, abs(z.re), abs(z.im))
    root = where(larger < float(limits.tiny / limits.eps), z.number(1 / limits.eps), 1)
    root = where(larger > float(limits.max) / 4, 0.5, root)
    return Parts(z.re * (root * root), z.im * (root * root)), root


def _sqrt(z: Parts) -> Parts:
    w, root = _rescaled(z)
    larger = apply(arithmetic.sqrt, (abs(w.re) + apply(hypot, *w)) * 0.5) / root
    smaller = where(larger.equals(0), 0, abs(z.im) / (larger + larger))
    larger, smaller = (where(apply(isinf, z.im), math.inf, x) for x in (larger, smaller))
    re, im = choose(z.re >= 0, Parts(larger, smaller), Parts(smaller, larger))
    return Parts(re, apply(copysign, im, z.im))


def _log(z: Parts) -> Parts:
    w, root = _rescaled(z)
    size = apply(hypot, *w)
    far = apply(transcendental.log, size) - apply(transcendental.log, root) * 2
    # Near the unit circle, rounding the size would lose the digits of its logarithm.
    sizes = Parts(abs(z.re), abs(z.im))
    larger, smaller = choose(sizes.re >= sizes.im, sizes, sizes.swapped())
    near = apply(transcendental.log1p, (larger - 1) * (larger + 1) + smaller * smaller) * 0.5
    return Parts(where((size > 0.7) & (size < 1.7), near, far), apply(arctan2, z.im, z.re))


# For each elementwise op, its formula on the parts of all its operands.
FORMULAS: dict[Op, Callable[..., Parts | Expr]] = {
    arithmetic.real: lambda z: z.re,
    arithmetic.imag: lambda z: z.im,
    arithmetic.conjugate: lambda z: Parts(z.re, -z.im),
    arithmetic.positive: lambda z: z,
    arithmetic.negative: lambda z: Parts(-z.re, -z.im),
    arithmetic.add: lambda z, w: Parts(z.re + w.re, z.im + w.im),
    arithmetic.subtract: lambda z, w: Parts(z.re - w.re, z.im - w.im),
    arithmetic.multiply: _multiply,
    arithmetic.square: lambda z: _multiply(z, z),
    arithmetic.divide: _divide,
    arithmetic.reciprocal: _reciprocal,
    arithmetic.absolute: lambda z: apply(hypot, *z),
    arithmetic.complex_sign: _sign,
    arithmetic.sqrt: _sqrt,
    arithmetic.one_or_nan: lambda z: choose(
        apply(isnan, z.re) | apply(isnan, z.im), z, Parts(z.number(1), z.number(0))
    ),
    transcendental.exp: _exp,
    transcendental.log: _log,
    transcendental.sinh: lambda z: _hyperbolic(z, True),
    transcendental.cosh: lambda z: _hyperbolic(z, False),
    transcendental.sin: lambda z: _hyperbolic(z.swapped(), True).swapped(),
    transcendental.cos: lambda z: _hyperbolic(Parts(-z.im, z.re), False),
    logic.equal: _equal,
    logic.not_equal: lambda z, w: ~_equal(z, w),
    isnan: lambda z: apply(isnan, z.re) | apply(isnan, z.im),
    isinf: lambda z: apply(isinf, z.re) | apply(isinf, z.im),
    isfinite: lambda z: apply(isfinite, z.re) & apply(isfinite, z.im),
}
