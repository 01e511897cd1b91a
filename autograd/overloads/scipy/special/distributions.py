"""The ufuncs that are densities, distribution functions and quantiles.

Those with a leading underscore are private to SciPy, and `scipy.stats` calls them. A formula may
differ from its function by a constant, which does not change a slope.
"""

import math

import numpy as np

from autograd.core.types import Array, NDArray
from autograd.overloads.scipy.densities import ROOT_2PI, beta_density
from autograd.overloads.scipy.special.declaring import (
    by,
    derivative,
    helper,
    like,
    slopes,
    solves,
    sp,
)
from autograd.overloads.scipy.special_ops import bell

# Relatives of the gamma distribution.

like("chdtr", lambda df, x: sp.gammainc(df / 2, x / 2))
like("chdtrc", lambda df, x: sp.gammaincc(df / 2, x / 2))
like("gdtr", lambda rate, a, x: sp.gammainc(a, rate * x))
like("gdtrc", lambda rate, a, x: sp.gammaincc(a, rate * x))
like("pdtr", lambda k, mu: sp.gammaincc(np.floor(k) + 1.0, mu))
like("pdtrc", lambda k, mu: sp.gammainc(np.floor(k) + 1.0, mu))
like("chdtri", lambda df, p: 2 * sp.gammainccinv(df / 2, p))
like("gdtrix", lambda rate, a, p: sp.gammaincinv(a, p) / rate)
like("gdtria", lambda p, a, x: sp.gammaincinv(a, p) / x)
like("pdtri", lambda k, p: sp.gammainccinv(np.floor(k) + 1.0, p))
solves("chdtriv", lambda p, x, out: sp.chdtr(out, x) - p)
solves("gdtrib", lambda rate, p, x, out: sp.gdtr(rate, out, x) - p)
solves("pdtrik", lambda p, mu, out: sp.gammaincc(out + 1, mu) - p)

# Relatives of the beta distribution.


def _f_cdf(dfn: Array, dfd: Array, x: Array) -> Array:
    """Of a share and its complement, the smaller has more digits."""
    share, rest = dfn * x / (dfn * x + dfd), dfd / (dfn * x + dfd)
    lower, upper = sp.betainc(dfn / 2, dfd / 2, share), sp.betaincc(dfd / 2, dfn / 2, rest)
    return np.where(x == np.inf, 1, np.where(share < 0.5, lower, upper))


def _binomial_cdf(k: Array, n: Array, p: Array) -> Array:
    k = np.floor(k) + 0.0
    return np.where(k >= n, 1, sp.betaincc(k + 1, n - k, p))


like("fdtr", _f_cdf)
like("fdtrc", lambda dfn, dfd, x: -_f_cdf(dfn, dfd, x))
like("bdtr _binom_cdf", _binomial_cdf, lacks="n")
like("bdtrc _binom_sf", lambda k, n, p: -_binomial_cdf(k, n, p), lacks="n")
like("nbdtr", lambda k, n, p: sp.betainc(np.floor(n), np.floor(k) + 1.0, p), lacks="n")
like("nbdtrc", lambda k, n, p: sp.betaincc(np.floor(n), np.floor(k) + 1.0, p), lacks="n")
like("_nbinom_cdf", lambda k, n, p: sp.betainc(n, k + 1.0, p))
like("_nbinom_sf", lambda k, n, p: sp.betaincc(n, k + 1.0, p))
like("_beta_pdf", lambda x, a, b: beta_density(a, b, x))
like("_beta_ppf", lambda p, a, b: sp.betaincinv(a, b, p))
like("_binom_pmf", lambda k, n, p: beta_density(k + 1.0, n + 1.0 - k, p) / (n + 1.0))
like("_nbinom_pmf", lambda k, n, p: beta_density(n, k + 1.0, p) * p / (n + k))
like("_nbinom_mean", lambda n, p: n * (1 - p) / p)
like("_nbinom_variance", lambda n, p: n * (1 - p) / (p * p))
like("_nbinom_skewness", lambda n, p: (2 - p) / np.sqrt(n * (1 - p)))
like("_nbinom_kurtosis_excess", lambda n, p: (6 + p * p / (1 - p)) / n)
solves("fdtri", lambda dfn, dfd, p, out: sp.fdtr(dfn, dfd, out) - p)
solves("bdtri", lambda k, n, y, out: _binomial_cdf(k, n, out) - y, lacks="n")
solves("nbdtri", lambda k, n, y, out: sp.nbdtr(k, n, out) - y, lacks="n")
solves("btdtria", lambda p, b, x, out: sp.betainc(out, b, x) - p)
solves("btdtrib", lambda a, p, x, out: sp.betainc(a, out, x) - p)

# Others.


def _skewnorm_cdf(x: Array, loc: Array, scale: Array, a: Array) -> Array:
    return skewed((x - loc) / scale, a)


def _invgauss_cdf(x: Array, mu: Array, scale: Array) -> Array:
    root = np.sqrt(scale / x)
    mirror = np.exp(2 * scale / mu + sp.log_ndtr(-root * (x / mu + 1)))
    return sp.ndtr(root * (x / mu - 1)) + mirror


def _kolmogorov(x: Array) -> Array:
    """Each of its two series needs only a few terms on its own side of 1."""
    large = 2 * sum((-1) ** (k + 1) * np.exp(-2 * (k * x) ** 2) for k in range(1, 6))
    small = sum(np.exp(-((k * math.pi / x) ** 2) / 8) for k in (1, 3, 5, 7)) / x
    return np.where(x > 1, large, np.where(x > 0.01, 1 - math.sqrt(2 * math.pi) * small, 1))


def _tukey_quantile(p: Array, shape: Array) -> Array:
    return sp.boxcox(p, shape) - sp.boxcox1p(-p, shape)


def _tklmbda_by_x(shape: Array, out: Array) -> Array:
    return np.where((out == 0) | (out == 1), 0, 1 / derivative(_tukey_quantile, 0, out, shape))


def _tklmbda_by_shape(shape: Array, out: Array) -> Array:
    found = -derivative(_tukey_quantile, 1, out, shape) * _tklmbda_by_x(shape, out)
    return np.where((out == 0) | (out == 1), 0, found)


def _skewed(z: NDArray, a: NDArray) -> NDArray:
    return sp.ndtr(z) - 2 * sp.owens_t(z, a)


def _owens_t_by_a(h: Array, a: Array) -> Array:
    return bell(h, 0.5) * bell(h * a, 0.5) / (2 * math.pi * (1 + a * a))


# This is the skew normal's distribution function. As a difference its slope would cancel in a tail.
skewed = helper(
    "skewed",
    _skewed,
    "z a",
    lambda z, a: 2 / ROOT_2PI * bell(z, 0.5) * sp.ndtr(a * z),
    lambda z, a: -2 * _owens_t_by_a(z, a),
)
slopes(
    "owens_t",
    "h a",
    lambda h, a: bell(h, 0.5) * sp.erf(a * h / math.sqrt(2)) / (-2 * ROOT_2PI),
    _owens_t_by_a,
)
like("_skewnorm_cdf", _skewnorm_cdf)
solves("_skewnorm_ppf", lambda p, loc, scale, a, out: _skewnorm_cdf(out, loc, scale, a) - p)
solves("_skewnorm_isf", lambda p, loc, scale, a, out: _skewnorm_cdf(out, loc, scale, a) + p)
solves("_invgauss_ppf", lambda p, mu, scale, out: _invgauss_cdf(out, mu, scale) - p)
solves("_invgauss_isf", lambda p, mu, scale, out: _invgauss_cdf(out, mu, scale) + p)
like("_cauchy_ppf", lambda p, loc, scale: loc - scale / np.tan(math.pi * p))
like("_cauchy_isf", lambda p, loc, scale: loc + scale / np.tan(math.pi * p))
slopes("_cosine_cdf", "x", lambda x: np.where(abs(x) < math.pi, np.cos(x / 2) ** 2 / math.pi, 0))
slopes("_cosine_invcdf", "p", lambda out: math.pi / np.cos(out / 2) ** 2)
like("kolmogorov", _kolmogorov)
like("_kolmogc", lambda x: -_kolmogorov(x))
like("_kolmogp", by("x", _kolmogorov))
solves("kolmogi", lambda p, out: _kolmogorov(out) - p)
solves("_kolmogci", lambda p, out: _kolmogorov(out) + p)
slopes("tklmbda", "x shape", _tklmbda_by_x, _tklmbda_by_shape)
