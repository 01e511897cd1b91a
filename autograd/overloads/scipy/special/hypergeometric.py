"""Hypergeometric functions and orthogonal polynomials, which have a slope by the point only."""

import numpy as np

from autograd.core.types import Array
from autograd.overloads.scipy.special.declaring import Formula, like, slopes, sp


def _by_point(name: str, params: str, slope: Formula) -> None:
    slopes(name, params, *[None] * (len(params.split()) - 1), slope)


def _times(factor: Array, rest: Array) -> Array:
    """The slope of a series. It is 0 if the series is a constant, even where `rest` diverges."""
    return np.where(factor == 0, 0, factor * rest)


_by_point("hyp0f1", "b x", lambda b, x: sp.hyp0f1(b + 1.0, x) / b)
_by_point("hyp1f1", "a b x", lambda a, b, x: _times(a / b, sp.hyp1f1(a + 1.0, b + 1.0, x)))
_by_point("hyperu", "a b x", lambda a, b, x: _times(-1.0 * a, sp.hyperu(a + 1.0, b + 1.0, x)))
_by_point(
    "hyp2f1",
    "a b c x",
    lambda a, b, c, x: _times(a / c * b, sp.hyp2f1(a + 1.0, b + 1.0, c + 1.0, x)),
)
_by_point("wright_bessel", "a b x", lambda a, b, x: sp.wright_bessel(a, a + b, x))


def _signed(n: Array) -> Array:
    """A degree in a dtype that can be negative. An integer stays one, as SciPy treats it apart."""
    return np.add(n, np.int64(0))


def _lowered(fn: Formula, n: Array, *rest: Array | float) -> Array:
    """`fn` of the next lower degree, which is 0 below the degree 0."""
    return np.where(n == 0, 0, fn(np.where(n == 0, 0, _signed(n) - 1), *rest))


def _legendre_slope(n: Array, x: Array) -> Array:
    n = _signed(n)
    return _lowered(sp.eval_gegenbauer, np.where(n < -0.5, -1 - n, n), 1.5, x)


def _chebyu_slope(n: Array, x: Array) -> Array:
    n = _signed(n)
    return 2 * np.sign(n + 1) * _lowered(sp.eval_gegenbauer, np.maximum(n, -2 - n), 2.0, x)


def _lpmv_slope(m: Array, v: Array, x: Array, out: Array) -> Array:
    general = -m * x / (1 - x * x) * out - sp.lpmv(m + 1.0, v, x) / np.sqrt(1 - x * x)
    return np.where(m == 0, _legendre_slope(v, x), general)


_by_point("eval_legendre", "n x", _legendre_slope)
_by_point("eval_chebyt", "n x", lambda n, x: n * _lowered(sp.eval_chebyu, n, x))
_by_point("eval_chebyu", "n x", _chebyu_slope)
_by_point("eval_hermite", "n x", lambda n, x: 2.0 * n * _lowered(sp.eval_hermite, n, x))
_by_point("eval_hermitenorm", "n x", lambda n, x: n * _lowered(sp.eval_hermitenorm, n, x))
_by_point("eval_laguerre", "n x", lambda n, x: -_lowered(sp.eval_genlaguerre, n, 1.0, x))
_by_point(
    "eval_genlaguerre", "n a x", lambda n, a, x: -_lowered(sp.eval_genlaguerre, n, a + 1.0, x)
)
_by_point(
    "eval_gegenbauer",
    "n a x",
    lambda n, a, x: 2.0 * a * _lowered(sp.eval_gegenbauer, n, a + 1.0, x),
)
_by_point(
    "eval_jacobi",
    "n a b x",
    lambda n, a, b, x: (1.0 + n + a + b) / 2 * _lowered(sp.eval_jacobi, n, a + 1.0, b + 1.0, x),
)
_by_point("lpmv", "m v x", _lpmv_slope)
like("eval_chebyc", lambda n, x: 2 * sp.eval_chebyt(n, x / 2), lacks="n")
like("eval_chebys", lambda n, x: sp.eval_chebyu(n, x / 2), lacks="n")
like("eval_sh_chebyt", lambda n, x: sp.eval_chebyt(n, 2 * x - 1), lacks="n")
like("eval_sh_chebyu", lambda n, x: sp.eval_chebyu(n, 2 * x - 1), lacks="n")
like("eval_sh_legendre", lambda n, x: sp.eval_legendre(n, 2 * x - 1), lacks="n")
like(
    "eval_sh_jacobi",
    lambda n, p, q, x: sp.eval_jacobi(n, p - q, q - 1, 2 * x - 1) / sp.binom(2 * n + p - 1, n),
    lacks="n p q",
)
