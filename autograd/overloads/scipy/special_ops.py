"""The op records of the special functions.

CuPy hands a SciPy ufunc to `cupyx.scipy.special` by itself, so each ufunc is its own forward.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.special

from autograd.core.op import Op
from autograd.core.overloading import implements
from autograd.core.rules import Rule, unknown
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import real_sign
from autograd.ops.families import POSITIVE, UNIT, Interval, elementwise
from autograd.ops.shape import cast
from autograd.overloads.scipy.bridge import routine, with_bare_ufuncs
from autograd.overloads.scipy.edges import NEAR, off_plateau, power_times_exp

sp = with_bare_ufuncs(scipy.special)

ROOT_2, ROOT_PI, ROOT_2PI = math.sqrt(2), math.sqrt(math.pi), math.sqrt(2 * math.pi)
ANY, INSIDE = (-2.0, 2.0), (0.2, 0.8)
WITH_RULES: list[np.ufunc] = []


def special(fn: Any, *rules: Rule | None, **record: Any) -> Op:
    if isinstance(fn, np.ufunc):
        WITH_RULES.append(fn)
        record.setdefault("real", not any("D" in loop for loop in fn.types))
    return elementwise(fn, *rules, name=f"scipy_{fn.__name__.lstrip('_')}", **record)


def by_last(
    fn: Any,
    params: str,
    rule: Rule,
    fixed: Sequence[float],
    domain: Interval = POSITIVE,
    real: bool = True,
    **record: Any,
) -> Op:
    """A function with a rule for its last argument, but none for its order or shape."""

    def samples(array: Any) -> list[tuple[Any, ...]]:
        low, high = domain
        return [(*fixed, array(*shape, low=low, high=high, real=real)) for shape in [(), (2, 2)]]

    return special(fn, *[unknown] * len(fixed), rule, params=params, samples=samples, **record)


for _name in ("cbrt", "exp2", "expm1", "log1p"):
    WITH_RULES.append(getattr(sp, _name))
    implements(getattr(sp, _name))(getattr(np, _name))
special(sp.exp10, lambda g, out: g * (math.log(10) * out), domain=UNIT)
special(sp.expi, lambda g, x: g * (np.exp(x) / x), domain=POSITIVE)
special(sp.exp1, lambda g, x: g * (np.exp(-x) / -x), domain=POSITIVE)

# The error function and the normal distribution.


def _mills(x: Any) -> Any:
    with np.errstate(divide="ignore"):
        return (ROOT_2 / ROOT_PI) / sp.erfcx(x / -ROOT_2)


def _mills_plus_x(x: Array) -> Array:
    """The two terms cancel in the left tail, where Laplace's continued fraction gives their sum."""
    direct, near = mills(x) + x, np.logical_not(x.real < -10)
    if backend.surely_all(near):
        return direct
    tail = -x
    for k in range(14, 1, -1):
        tail = k / tail - x
    return np.where(near, direct, 1 / tail)


def _mills_slope(x: Array, out: Array) -> Array:
    return np.where(np.isinf(x), cast(x.real < 0, out.dtype) * -1, -out * _mills_plus_x(x))


# The normal density over its integral, which is the slope of log_ndtr.
mills: Op = special(_mills, lambda g, x, out: g * _mills_slope(x, out))


def _bell(x: Any, scale: float) -> Any:
    with np.errstate(over="ignore"):
        return np.exp(-scale * x * x)


# exp(-scale * x ** 2), whose slope is 0 and not NaN at an infinite x.
bell = special(
    _bell,
    lambda g, x, scale, out: g * (np.where(np.isinf(x), 0, x) * out * (-2 * scale)),
    None,
    c="exp(-scale * x * x)",
    samples=lambda array: [(array(3), 0.5), (array(), 1.0)],
)

special(sp.erf, lambda g, x: g * (2 / ROOT_PI * bell(x, 1.0)), c="erf(x)")
special(sp.erfc, lambda g, x: g * (-2 / ROOT_PI * bell(x, 1.0)), c="erfc(x)")
special(sp.erfi, lambda g, x: g * (2 / ROOT_PI * np.exp(x * x)), domain=UNIT)
special(sp.erfcx, lambda g, x, out: g * (-ROOT_2 * out * _mills_plus_x(-ROOT_2 * x)), domain=UNIT)
special(sp.erfinv, lambda g, out: g * (ROOT_PI / 2 * np.exp(out * out)), domain=UNIT)
special(sp.erfcinv, lambda g, out: g * (-ROOT_PI / 2 * np.exp(out * out)), domain=(0.2, 1.8))
special(sp.ndtr, lambda g, x: g * (bell(x, 0.5) / ROOT_2PI), c=f"erfc(x * T({-(0.5**0.5)})) / 2")
special(
    sp.log_ndtr,
    lambda g, x: g * off_plateau(mills(x), lambda: (x == -np.inf) & (g == 0)),
    jvp=[lambda t, x: t * off_plateau(mills(x), lambda: x == -np.inf)],
)
special(sp.ndtri, lambda g, out: g * (ROOT_2PI * np.exp(out * out / 2)), domain=INSIDE)
special(sp.ndtri_exp, lambda g, out: g / mills(out), domain=(-2.0, -0.3))

# The logistic function. The usual slope, out * (1 - out), loses every digit on the right.

special(sp.expit, lambda g, x, out: g * (out * sp.expit(-x)), c="1 / (1 + exp(-x))")
special(
    sp.log_expit, lambda g, x: g * sp.expit(-x), c="x < 0 ? x - log1p(exp(x)) : -log1p(exp(-x))"
)
special(sp.logit, lambda g, x: g / (x * (1 - x)), domain=INSIDE)

# Entropies.


def _ratio(x: Array, y: Array) -> Array:
    return x / np.where((x == 0) & (y == 0), 1, y)


# x / y, which is 0 for every y where x is 0. Its slope by x is 1 / y there too.
ratio: Op = special(
    _ratio,
    lambda g, y: g / y,
    lambda g, y, out: g * -ratio(out, y),
    c="x / ((x == 0) & (y == 0) ? T(1) : y)",
    domain=[ANY, POSITIVE],
    real=True,
)


def _entropy(fn: Any, by_x: Rule, by_y: Rule, pole: float, **record: Any) -> None:
    """A function that is infinite, for every nonzero x, where y is at the `pole` of a logarithm."""

    def backward(g: Array, x: Array, y: Array) -> Array:
        return g * off_plateau(by_x(x, y), lambda: (x != 0) & (y == pole) & (g == 0))

    def forward(t: Array, x: Array, y: Array) -> Array:
        return t * off_plateau(by_x(x, y), lambda: (x != 0) & (y == pole))

    special(fn, backward, by_y, jvp=[forward, by_y], **record)


_entropy(
    sp.xlogy,
    lambda x, y: np.log(y),
    lambda g, x, y: g * ratio(x, y),
    pole=0,
    c="(x == 0) & (y == y) ? T(0) : x * log(y)",
    domain=[ANY, POSITIVE],
)
_entropy(
    sp.xlog1py,
    lambda x, y: np.log1p(y),
    lambda g, x, y: g * ratio(x, 1 + y),
    pole=-1,
    c="(x == 0) & (y == y) ? T(0) : x * log1p(y)",
    domain=[ANY, POSITIVE],
)
special(sp.entr, lambda g, x: g * (-1 - np.log(x)), domain=POSITIVE)
_entropy(
    sp.rel_entr,
    lambda x, y: np.log(x) - np.log(y) + 1,
    lambda g, x, y: g * -ratio(x, y),
    pole=0,
    domain=POSITIVE,
)
_entropy(
    sp.kl_div,
    lambda x, y: np.log(x) - np.log(y),
    lambda g, x, y: g * (1 - ratio(x, y)),
    pole=0,
    domain=POSITIVE,
)

# The gamma function and its relatives.


def _zeta(x: Any, q: Any) -> Any:
    return routine("special", "zeta", x, q)(x, q)


def _polygamma(n: Any, x: Any) -> Any:
    if backend.on_device(x) and not backend.on_device(n):
        n = backend.beside(np.asarray(n), x)  # CuPy's fails on a number as the order
    return routine("special", "polygamma", n, x)(n, x)[()]


zeta: Op = by_last(_zeta, "x q", lambda g, x, q: g * (-x * zeta(x + 1, q)), [2.5])
polygamma: Op = by_last(_polygamma, "n x", lambda g, n, x: g * polygamma(n + 1, x), [1])


def _trigamma(x: Array) -> Array:
    if x.dtype.kind == "c":
        raise NotImplementedError("SciPy has no derivative of psi for a complex argument")
    return zeta(2.0, x)


def _rgamma_slope(x: Array, out: Array) -> Array:
    # By reflection on the left, where psi has a pole at each zero of rgamma.
    left = sp.gamma(1 - x) * np.cos(math.pi * x) - out * sp.psi(1 - x)
    return np.where(x.real < 0.5, left, np.where(x == np.inf, 0, -out * sp.psi(x)))


def _psi(n: int, x: Array) -> Array:
    """The `n`-th derivative of psi."""
    return (-1) ** (n + 1) * math.factorial(n) * zeta(n + 1.0, x) if n else sp.psi(x)


def _psi_step(a: Array, b: Array, n: int) -> Array:
    end, sign = a + b, 1
    dtype = end.dtype
    b = cast(b, dtype)  # an unsigned integer cannot be negated
    with np.errstate(all="ignore"):
        # Over a whole step on the left, the poles of the two terms cancel. Reflection removes them.
        whole = (a < 0.5) & (end < 0.5) & (b % 1 == 0)
        if not backend.surely_all(np.logical_not(whole)):
            a, b, sign = np.where(whole, 1 - a, a), np.where(whole, -b, b), 1 - 2 * (n % 2) * whole
        found, far = _psi(n, a + b) - _psi(n, a), np.logical_not(abs(b) < 1e-3 * a)
        if not backend.surely_all(far):  # the midpoint series, where the two terms would cancel
            middle = a + b / 2
            series = b * (_psi(n + 1, middle) + b * (b * _psi(n + 3, middle)) / 24)
            found = np.where(far, found, series)
    return cast(sign * found, dtype)[()]


# psi(a + b) - psi(a), differentiated n times by a.
psi_step: Op = special(
    _psi_step,
    lambda g, a, b, n: g * psi_step(a, b, n + 1),
    lambda g, a, b, n: g * _psi(n + 1, a + b),
    samples=lambda array: [
        (array(2, 1, low=0.3, real=True), array(3, low=0.3, real=True), 0),
        (array(3, low=0.3, real=True), 1e-4, 1),
        (array(3, low=-2.8, high=-2.2, real=True), 2.0, 1),
    ],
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


special(sp.psi, lambda g, x: g * _trigamma(x), domain=POSITIVE, real=True)
special(sp.gamma, lambda g, x, out: g * (out * sp.psi(x)), domain=POSITIVE, real=True)
special(sp.gammaln, lambda g, x: g * sp.psi(x), domain=POSITIVE)
special(sp.loggamma, lambda g, x: g * sp.psi(x), domain=POSITIVE, real=True)
special(sp.rgamma, lambda g, x, out: g * _rgamma_slope(x, out), real=True)
special(sp.gammasgn)
special(
    sp.betaln,
    lambda g, x, y: g * -psi_step(x, y, 0),
    lambda g, x, y: g * -psi_step(y, x, 0),
    domain=POSITIVE,
)
special(
    sp.beta,
    lambda g, x, y, out: g * _beta_slope(x, y, out),
    lambda g, x, y, out: g * _beta_slope(y, x, out),
    domain=POSITIVE,
)
special(
    sp.poch,
    lambda g, x, y, out: g * _quotient_slope(out * psi_step(x, y, 0), out, x + y, x),
    lambda g, x, y, out: g * (out * sp.psi(x + y)),
    domain=POSITIVE,
)

# Distribution functions and their inverses, whose slopes are densities.


def log_gamma_density(a: Array, x: Array) -> Array:
    return np.where(x == np.inf, -x, sp.xlogy(a - 1, x) - x - sp.gammaln(a))


def log_beta_density(a: Array, b: Array, x: Array) -> Array:
    return sp.xlogy(a - 1, x) + sp.xlog1py(b - 1, -x) - sp.betaln(a, b)


def log_t_density(df: Array, x: Array) -> Array:
    found = -sp.betaln(df / 2, 0.5) - np.log(df) / 2 - (df + 1) / 2 * np.log1p(x * x / df)
    if backend.surely_all(np.isfinite(df)):
        return found
    return np.where(df == np.inf, x * x / -2 - math.log(ROOT_2PI), found)


def gamma_density(a: Array, x: Array, scale: Array = 1.0) -> Array:
    found = power_times_exp(x, a - 1, x / -scale - sp.gammaln(a), scale) / scale
    return found if backend.surely_finite(x) else np.where(x == np.inf, 0, found)


def beta_density(a: Array, b: Array, x: Array, scale: Array = 1.0) -> Array:
    z = x / scale
    if backend.surely_all((z >= NEAR) & (z <= 1 - NEAR)):
        return np.exp(log_beta_density(a, b, z)) / scale
    upper = z > 0.5  # the density is mirrored there, so that the nearer edge is at 0
    x, a, b = np.where(upper, scale - x, x), np.where(upper, b, a), np.where(upper, a, b)
    rest = sp.xlog1py(b - 1, x / -scale) - sp.betaln(a, b)
    return power_times_exp(x, a - 1, rest, scale) / scale


def _t_density(df: Array, x: Array) -> Array:
    found = np.exp(log_t_density(df, x))
    return found if backend.surely_finite(x) else np.where(np.isinf(x), 0, found)


by_last(sp.gammainc, "a x", lambda g, a, x: g * gamma_density(a, x), [1.5])
by_last(sp.gammaincc, "a x", lambda g, a, x: g * -gamma_density(a, x), [1.5])
by_last(sp.gammaincinv, "a y", lambda g, a, out: g / gamma_density(a, out), [1.5], INSIDE)
by_last(sp.gammainccinv, "a y", lambda g, a, out: g / -gamma_density(a, out), [1.5], INSIDE)
by_last(sp.betainc, "a b x", lambda g, a, b, x: g * beta_density(a, b, x), [1.5, 2.5], INSIDE)
by_last(sp.betaincc, "a b x", lambda g, a, b, x: g * -beta_density(a, b, x), [1.5, 2.5], INSIDE)
by_last(
    sp.betaincinv, "a b y", lambda g, a, b, out: g / beta_density(a, b, out), [1.5, 2.5], INSIDE
)
by_last(sp.stdtr, "df x", lambda g, df, x: g * _t_density(df, x), [3.5], ANY)

# Bessel functions. Each slope is a mean of the neighbouring orders, which holds at 0 too.


def _neighbours(fn: Any, sign: int, v: Array, x: Array) -> Array:
    return (fn(v - 1, x) + sign * fn(v + 1, x)) / 2


def _bessel(fn: Any, slope: Any, order: float, real: bool = False) -> None:
    by_last(fn, "v x", lambda g, v, x, out: g * slope(v, x, out), [order], real=real)


_bessel(sp.jv, lambda v, x, out: _neighbours(sp.jv, -1, v, x), 1.5)
_bessel(sp.yv, lambda v, x, out: _neighbours(sp.yv, -1, v, x), 0.5)
_bessel(sp.yn, lambda v, x, out: _neighbours(sp.yv, -1, np.trunc(v), x), 1, real=True)
_bessel(sp.iv, lambda v, x, out: _neighbours(sp.iv, 1, v, x), 1.5)
_bessel(sp.kv, lambda v, x, out: -_neighbours(sp.kv, 1, v, x), 0.5)
_bessel(sp.kve, lambda v, x, out: out - _neighbours(sp.kve, 1, v, x), 0.5)
# Its scale, exp(-abs(x.real)), is not holomorphic, so the two modes differ.
by_last(
    sp.ive,
    "v x",
    lambda g, v, x, out: g * _neighbours(sp.ive, 1, v, x) - (g * out).real * real_sign(x.real),
    [1.5],
    real=False,
    jvp=[
        unknown,
        lambda t, v, x, out: t * _neighbours(sp.ive, 1, v, x) - t.real * real_sign(x.real) * out,
    ],
)
special(sp.j0, lambda g, x: g * -sp.j1(x))
special(sp.j1, lambda g, x: g * ((sp.j0(x) - sp.jv(2.0, x)) / 2))
special(sp.y0, lambda g, x: g * -sp.y1(x), domain=POSITIVE)
special(sp.y1, lambda g, x, out: g * (sp.y0(x) - out / x), domain=POSITIVE)
special(sp.i0, lambda g, x: g * sp.i1(x))
special(sp.i1, lambda g, x: g * ((sp.i0(x) + sp.iv(2.0, x)) / 2))


def _i1e_slope(x: Array, out: Array) -> Array:
    found = (sp.i0e(x) + sp.ive(2.0, x)) / 2 - real_sign(x) * out
    return np.where(np.isinf(x), 0, found)  # SciPy's ive is NaN at an infinity


special(sp.i0e, lambda g, x, out: g * (sp.i1e(x) - real_sign(x) * out))
special(sp.i1e, lambda g, x, out: g * _i1e_slope(x, out))
special(sp.k0, lambda g, x: g * -sp.k1(x), domain=POSITIVE)
special(sp.k1, lambda g, x, out: g * (-sp.k0(x) - out / x), domain=POSITIVE)
special(sp.k0e, lambda g, x, out: g * (out - sp.k1e(x)), domain=POSITIVE)
special(sp.k1e, lambda g, x, out: g * (out - sp.k0e(x) - out / x), domain=POSITIVE)
