"""The ops of the most common special functions. The package `special` has the others.

Importing this module makes SciPy's own ufuncs take Tensors. CuPy hands a SciPy ufunc to
`cupyx.scipy.special` by itself, so each ufunc is its own forward on every device.
"""

import math
from collections.abc import Callable
from typing import Unpack

import numpy as np

from autograd.core.op import Op, Record
from autograd.core.overloading import implements
from autograd.core.rules import Rule, unknown
from autograd.core.types import Array, NDArray
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import real_sign
from autograd.ops.families import elementwise
from autograd.ops.shape import cast
from autograd.overloads.scipy.bridge import routine
from autograd.overloads.scipy.densities import ROOT_2PI
from autograd.overloads.scipy.edges import NEAR, off_plateau
from autograd.overloads.scipy.special.declaring import as_rule
from autograd.overloads.scipy.special.declaring import sp as sp
from autograd.overloads.scipy.special.zeta import zeta_by_power

ROOT_2, ROOT_PI = math.sqrt(2), math.sqrt(math.pi)
WITH_RULES: list[np.ufunc] = []  # SciPy's ufuncs that take Tensors.


def special(fn: Callable[..., object], *rules: Rule | None, **record: Unpack[Record]) -> Op:
    """Declare the elementwise op that `fn` computes, with a rule for each of its operands."""
    name = f"scipy_{fn.__name__.lstrip('_')}"
    if isinstance(fn, np.ufunc):
        WITH_RULES.append(fn)
    return elementwise(fn, *rules, name=name, **record)


# These four equal NumPy's ufuncs of the same names, and share their ops.
for _name in ("cbrt", "exp2", "expm1", "log1p"):
    WITH_RULES.append(getattr(sp, _name))
    implements(getattr(sp, _name))(getattr(np, _name))
special(sp.exp10, lambda g, out: g * (math.log(10) * out))
special(sp.expi, lambda g, x: g * (np.exp(x) / x))
special(sp.exp1, lambda g, x: g * (np.exp(-x) / -x))

# The error function and the normal distribution.


def _mills(x: NDArray) -> NDArray:
    with np.errstate(divide="ignore"):
        return (ROOT_2 / ROOT_PI) / sp.erfcx(x / -ROOT_2)


def _mills_plus_x(x: Array) -> Array:
    """`mills(x) + x`. In the left tail the terms cancel, so a continued fraction is used."""
    direct, near = mills(x) + x, np.logical_not(x.real < -10)
    if backend.surely_all(near):
        return direct
    tail = -x
    for k in range(14, 1, -1):
        tail = k / tail - x
    return np.where(near, direct, 1 / tail)


def _mills_slope(x: Array, out: Array) -> Array:
    return np.where(np.isinf(x), cast(x.real < 0, out.dtype) * -1, -out * _mills_plus_x(x))


# The inverse Mills ratio: the normal density divided by ndtr. It is the slope of log_ndtr.
mills: Op = special(_mills, lambda g, x, out: g * _mills_slope(x, out))


def _bell(x: NDArray, scale: float) -> NDArray:
    with np.errstate(over="ignore"):
        return np.exp(-scale * x * x)


# This is exp(-scale * x ** 2) as one op, so that its slope at an infinite x is 0 and not NaN.
bell = special(
    _bell,
    lambda g, x, scale, out: g * (np.where(np.isinf(x), 0, x) * out * (-2 * scale)),
    None,
    c="exp(-scale * x * x)",
)

special(sp.erf, lambda g, x: g * (2 / ROOT_PI * bell(x, 1.0)), c="erf(x)")
special(sp.erfc, lambda g, x: g * (-2 / ROOT_PI * bell(x, 1.0)), c="erfc(x)")
special(sp.erfi, lambda g, x: g * (2 / ROOT_PI * np.exp(x * x)))
special(sp.erfcx, lambda g, x, out: g * (-ROOT_2 * out * _mills_plus_x(-ROOT_2 * x)))
special(sp.erfinv, lambda g, out: g * (ROOT_PI / 2 * np.exp(out * out)))
special(sp.erfcinv, lambda g, out: g * (-ROOT_PI / 2 * np.exp(out * out)))
special(sp.ndtr, lambda g, x: g * (bell(x, 0.5) / ROOT_2PI), c=f"erfc(x * T({-(0.5**0.5)})) / 2")
special(
    sp.log_ndtr,
    lambda g, x: g * off_plateau(mills(x), lambda: (x == -np.inf) & (g == 0)),
    jvp=[lambda t, x: t * off_plateau(mills(x), lambda: x == -np.inf)],
)
special(sp.ndtri, lambda g, out: g * (ROOT_2PI * np.exp(out * out / 2)))
special(sp.ndtri_exp, lambda g, out: g / mills(out))

# The logistic function. The usual slope, out * (1 - out), loses every digit at a large x.

special(sp.expit, lambda g, x, out: g * (out * sp.expit(-x)), c="1 / (1 + exp(-x))")
special(
    sp.log_expit, lambda g, x: g * sp.expit(-x), c="x < 0 ? x - log1p(exp(x)) : -log1p(exp(-x))"
)
special(sp.logit, lambda g, x: g / (x * (1 - x)), scalar_c="log(x / (1 - x))")

# Entropies.


def _ratio(x: NDArray, y: NDArray) -> NDArray:
    return x / np.where((x == 0) & (y == 0), 1, y)


# This is x / y, except that 0 / 0 is 0. Its slope by x is 1 / y everywhere.
ratio: Op = special(
    _ratio,
    lambda g, y: g / y,
    lambda g, y, out: g * -ratio(out, y),
    c="x / ((x == 0) & (y == 0) ? T(1) : y)",
)


def _entropy(
    fn: np.ufunc,
    by_x: Callable[[Array, Array], Array],
    by_y: Rule,
    pole: float,
    c: str | None = None,
) -> None:
    """Declare a function that is infinite where x is not 0 and y is at the `pole` of a logarithm.

    `by_x(x, y)` is its slope by x, and `by_y` is the rule for y.
    """

    def backward(g: Array, x: Array, y: Array) -> Array:
        return g * off_plateau(by_x(x, y), lambda: (x != 0) & (y == pole) & (g == 0))

    def forward(t: Array, x: Array, y: Array) -> Array:
        return t * off_plateau(by_x(x, y), lambda: (x != 0) & (y == pole))

    special(fn, backward, by_y, jvp=[forward, by_y], c=c)


_entropy(
    sp.xlogy,
    lambda x, y: np.log(y),
    lambda g, x, y: g * ratio(x, y),
    pole=0,
    c="(x == 0) & (y == y) ? T(0) : x * log(y)",
)
_entropy(
    sp.xlog1py,
    lambda x, y: np.log1p(y),
    lambda g, x, y: g * ratio(x, 1 + y),
    pole=-1,
    c="(x == 0) & (y == y) ? T(0) : x * log1p(y)",
)
special(sp.entr, lambda g, x: g * (-1 - np.log(x)))
_entropy(
    sp.rel_entr,
    lambda x, y: np.log(x) - np.log(y) + 1,
    lambda g, x, y: g * -ratio(x, y),
    pole=0,
)
_entropy(
    sp.kl_div,
    lambda x, y: np.log(x) - np.log(y),
    lambda g, x, y: g * (1 - ratio(x, y)),
    pole=0,
)

# The gamma function and its relatives.


def _zeta(x: NDArray, q: NDArray) -> NDArray:
    return routine("special", "zeta", x, q)(x, q)


def _polygamma(n: NDArray, x: NDArray) -> NDArray:
    if backend.on_device(x) and not backend.on_device(n):
        n = backend.beside(np.asarray(n), x)  # CuPy's polygamma needs an array as the order.
    return routine("special", "polygamma", n, x)(n, x)[()]


zeta: Op = special(_zeta, as_rule(zeta_by_power), lambda g, x, q: g * (-x * zeta(x + 1, q)))
polygamma: Op = special(_polygamma, unknown, lambda g, n, x: g * polygamma(n + 1, x))


def _trigamma(x: Array) -> Array:
    if x.dtype.kind == "c":
        raise NotImplementedError("SciPy has no derivative of psi for a complex argument")
    return zeta(2.0, x)


def _rgamma_slope(x: Array, out: Array) -> Array:
    # On the left, psi has a pole at each zero of rgamma. The reflection formula avoids 0 * inf.
    left = sp.gamma(1 - x) * np.cos(math.pi * x) - out * sp.psi(1 - x)
    return np.where(x.real < 0.5, left, np.where(x == np.inf, 0, -out * sp.psi(x)))


def nth_psi(n: int, x: Array) -> Array:
    """The `n`-th derivative of psi."""
    return (-1) ** (n + 1) * math.factorial(n) * zeta(n + 1.0, x) if n else sp.psi(x)


def _psi_step(a: NDArray, b: NDArray, n: int) -> NDArray:
    end = a + b
    sign: NDArray | int = 1
    dtype = end.dtype
    b = cast(b, dtype)  # An unsigned integer could not be negated.
    with np.errstate(all="ignore"):
        # Where b is a whole number and both points are on the left, the poles of the two terms
        # cancel. The reflection formula removes them.
        whole = (a < 0.5) & (end < 0.5) & (b % 1 == 0)
        if not backend.surely_all(np.logical_not(whole)):
            a, b, sign = np.where(whole, 1 - a, a), np.where(whole, -b, b), 1 - 2 * (n % 2) * whole
        found, far = nth_psi(n, a + b) - nth_psi(n, a), np.logical_not(abs(b) < 1e-3 * a)
        if not backend.surely_all(far):
            # For a small b the two terms cancel, so a series about their midpoint is used.
            middle = a + b / 2
            series = b * (nth_psi(n + 1, middle) + b * (b * nth_psi(n + 3, middle)) / 24)
            found = np.where(far, found, series)
    return cast(sign * found, dtype)[()]


# This is psi(a + b) - psi(a), differentiated n times by a.
psi_step: Op = special(
    _psi_step,
    lambda g, a, b, n: g * psi_step(a, b, n + 1),
    lambda g, a, b, n: g * nth_psi(n + 1, a + b),
)


def _from_pole(x: Array) -> Array:
    """The distance from `x` to the nearest pole of gamma, or 1 if that is less."""
    return np.minimum(abs(x - np.minimum(np.rint(x), 0)), 1)


def _quotient_slope(plain: Array, out: Array, top: Array, bottom: Array, *others: Array) -> Array:
    """The slope of `out`, a quotient of gamma functions, as `top` and `bottom` move together.

    The gamma functions of `top` and `others` are its numerator, and that of `bottom` divides it.
    The `plain` slope holds except near a pole of the denominator, where it is 0 times infinity.
    """
    if backend.surely_all(bottom >= NEAR):
        return plain
    # There, 1 / gamma(bottom) is written as gamma(1 - bottom) * sin(pi * bottom) / pi.
    size, sign = sp.gammaln(1 - bottom), np.cos(math.pi * bottom)
    for x in (top, *others):
        size, sign = size + sp.gammaln(x), sign * sp.gammasgn(x)
    reflected = sign * np.exp(size) + out * (sp.psi(top) - sp.psi(1 - bottom))
    return np.where(_from_pole(bottom) < NEAR * _from_pole(top), reflected, plain)


def _beta_slope(a: Array, b: Array, out: Array) -> Array:
    return _quotient_slope(-out * psi_step(a, b, 0), out, a, a + b, b)


special(sp.psi, lambda g, x: g * _trigamma(x), scalar_c="psi(x)")
special(sp.gamma, lambda g, x, out: g * (out * sp.psi(x)))
special(sp.gammaln, lambda g, x: g * sp.psi(x), scalar_c="x == -INFINITY ? x : lgamma(x)")
special(sp.loggamma, lambda g, x: g * sp.psi(x))
special(sp.rgamma, lambda g, x, out: g * _rgamma_slope(x, out))
special(sp.gammasgn)
special(
    sp.betaln,
    lambda g, x, y: g * -psi_step(x, y, 0),
    lambda g, x, y: g * -psi_step(y, x, 0),
)
special(
    sp.beta,
    lambda g, x, y, out: g * _beta_slope(x, y, out),
    lambda g, x, y, out: g * _beta_slope(y, x, out),
)
special(
    sp.poch,
    lambda g, x, y, out: g * _quotient_slope(out * psi_step(x, y, 0), out, x + y, x),
    lambda g, x, y, out: g * (out * sp.psi(x + y)),
)

# Bessel functions of the orders 0 and 1.

special(sp.j0, lambda g, x: g * -sp.j1(x))
special(sp.j1, lambda g, x: g * ((sp.j0(x) - sp.jv(2.0, x)) / 2))
special(sp.y0, lambda g, x: g * -sp.y1(x))
special(sp.y1, lambda g, x, out: g * (sp.y0(x) - out / x))
special(sp.i0, lambda g, x: g * sp.i1(x))
special(sp.i1, lambda g, x: g * ((sp.i0(x) + sp.iv(2.0, x)) / 2))


def _i1e_slope(x: Array, out: Array) -> Array:
    found = (sp.i0e(x) + sp.ive(2.0, x)) / 2 - real_sign(x) * out
    return np.where(np.isinf(x), 0, found)  # SciPy's ive is NaN at an infinity.


special(sp.i0e, lambda g, x, out: g * (sp.i1e(x) - real_sign(x) * out))
special(sp.i1e, lambda g, x, out: g * _i1e_slope(x, out))
special(sp.k0, lambda g, x: g * -sp.k1(x))
special(sp.k1, lambda g, x, out: g * (-sp.k0(x) - out / x))
special(sp.k0e, lambda g, x, out: g * (out - sp.k1e(x)))
special(sp.k1e, lambda g, x, out: g * (out - sp.k0e(x) - out / x))
