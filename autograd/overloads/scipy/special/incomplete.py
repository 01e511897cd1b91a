"""The incomplete gamma and beta functions, Student's distribution function, and their inverses."""

import math

import numpy as np

from autograd.core.op import Op
from autograd.core.types import Array, NDArray
from autograd.kernels import backend
from autograd.overloads.scipy.densities import beta_density, gamma_density, t_density
from autograd.overloads.scipy.edges import flat
from autograd.overloads.scipy.special import integrals
from autograd.overloads.scipy.special.declaring import Formula, by, helper, slopes
from autograd.overloads.scipy.special_ops import ratio


def _gamma_density(a: Array, x: Array) -> Array:
    """At a large shape the terms of the logarithm cancel, so Stirling's series is used."""
    direct, usual = gamma_density(a, x), np.logical_not((a > 200) & (abs(x - a) < a / 2))
    if backend.surely_all(usual):
        return direct
    with np.errstate(all="ignore"):
        offset = (x - a) / a
        log = a * (np.log1p(offset) - offset) - (1 - 1 / (30.0 * a * a)) / (12.0 * a)
        return np.where(usual, direct, np.exp(log) * np.sqrt(a / (2 * math.pi)) / x)


def _gamma_density_by_shape(a: Array, x: Array, n: int) -> Array:
    factor = integrals.relative_derivative(integrals.gamma_scores(a, np.log(x)), (n,))
    inside = np.where(x == np.inf, 0, _gamma_density(a, x) * factor)
    return np.where(x == 0, flat(x, a - 1), inside)


def _beta_density_by_shapes(a: Array, b: Array, x: Array, i: int, j: int) -> Array:
    # The density's own limit serves at an edge whose logarithm is not among the factors.
    logs = np.log(x), np.log1p(-x)
    factor = integrals.relative_derivative(integrals.beta_scores(a, b, *logs), (i, j))
    found = beta_density(a, b, x) * factor
    found = np.where(x == 0, flat(x, a - 1), found) if i else found
    return np.where(x == 1, flat(1 - x, b - 1), found) if j else found


# These are gammainc and betainc, differentiated by their shapes as often as the last operands say.
gamma_by: Op = helper(
    "gammainc_by_shape",
    integrals.gammainc_by_shape,
    "a x n",
    lambda a, x, n: gamma_by(a, x, n + 1),
    _gamma_density_by_shape,
)
beta_by: Op = helper(
    "betainc_by_shapes",
    integrals.betainc_by_shapes,
    "a b x i j",
    lambda a, b, x, i, j: beta_by(a, b, x, i + 1, j),
    lambda a, b, x, i, j: beta_by(a, b, x, i, j + 1),
    _beta_density_by_shapes,
)


def _gamma(name: str, inverse: str, sign: int) -> None:
    slopes(
        name, "a x", lambda a, x: sign * gamma_by(a, x, 1), lambda a, x: sign * _gamma_density(a, x)
    )
    slopes(
        inverse,
        "a y",
        lambda a, out: -ratio(gamma_by(a, out, 1), _gamma_density(a, out)),
        lambda a, out: sign / _gamma_density(a, out),
    )


def _beta(name: str, inverse: str, sign: int) -> None:
    def of_tail(i: int, j: int) -> Formula:
        return lambda a, b, x: sign * beta_by(a, b, x, i, j)

    def of_quantile(i: int, j: int) -> Formula:
        return lambda a, b, out: -ratio(beta_by(a, b, out, i, j), beta_density(a, b, out))

    slopes(
        name, "a b x", of_tail(1, 0), of_tail(0, 1), lambda a, b, x: sign * beta_density(a, b, x)
    )
    by_shapes = of_quantile(1, 0), of_quantile(0, 1)
    slopes(inverse, "a b y", *by_shapes, lambda a, b, out: sign / beta_density(a, b, out))


_gamma("gammainc", "gammaincinv", 1)
_gamma("gammaincc", "gammainccinv", -1)
_beta("betainc", "betaincinv", 1)
_beta("betaincc", "betainccinv", -1)


def _stdtr_slope(df: Array, x: Array) -> Array:
    """The slope of `stdtr` by `df`. Its tails add up to `betainc(df / 2, 1 / 2, share)`."""
    share, rest = df / (df + x * x), x * x / (df + x * x)
    tails = np.where(
        share < 0.5, beta_by(df / 2, 0.5, share, 1, 0), -beta_by(0.5, df / 2, rest, 0, 1)
    )
    found = -np.sign(x) * tails / 4 - x * t_density(df, x) / (2 * df)
    return np.where((x == 0) | np.isinf(x) | (df == np.inf), 0, found)


def _stdtr_by_df(df: NDArray, x: NDArray) -> NDArray:
    with np.errstate(all="ignore"):
        return np.asarray(_stdtr_slope(df, x), np.result_type(df, x, 0.0))[()]


# It is an op because the formula above has no slope by x at 0, where the function is smooth.
stdtr_by_df = helper(
    "stdtr_by_df", _stdtr_by_df, "df x", by("df", _stdtr_slope), by("df", t_density)
)

slopes("stdtr", "df x", lambda df, x: stdtr_by_df(df, x), t_density)
slopes(
    "stdtrit",
    "df p",
    lambda df, out: -ratio(stdtr_by_df(df, out), t_density(df, out)),
    lambda df, out: 1 / t_density(df, out),
)
