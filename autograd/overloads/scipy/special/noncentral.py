"""The noncentral chi-square, t and F distributions.

Their distribution functions and quantiles have no derivative by the degrees of freedom.
"""

import numpy as np

from autograd.core.types import Array
from autograd.ops.families import constant
from autograd.ops.shape import stop_gradient
from autograd.overloads.scipy import logsumexp_ops
from autograd.overloads.scipy.special.declaring import (
    by,
    derivative,
    like,
    private,
    slopes,
    solves,
    sp,
)


def _ncx2_pdf(x: Array, df: Array, nc: Array) -> Array:
    bessel = sp.ive(df / 2 - 1, np.sqrt(nc * x))
    return (
        np.exp((df / 4 - 0.5) * np.log(x / nc) - (np.sqrt(x) - np.sqrt(nc)) ** 2 / 2) * bessel / 2
    )


def _ncx2_by_x(x: Array, df: Array, nc: Array, out: Array) -> Array:
    return out * ((df / 2 - 1) / x - 0.5) + nc / (2 * x) * private._ncx2_pdf(x, df + 2, nc)


def _ncf_step(x: Array, dfn: Array, dfd: Array, nc: Array) -> Array:
    """The density of the Poisson mixture whose terms are moved on by one."""
    shrink = dfn / (dfn + 2)
    return private._ncf_pdf(x * shrink, dfn + 2, dfd, nc) * shrink


def _ncf_by_x(x: Array, dfn: Array, dfd: Array, nc: Array, out: Array) -> Array:
    share = dfn * x / (dfn * x + dfd)
    central = dfn / 2 - 1 - (dfn + dfd) / 2 * share
    return (out * central + nc / 2 * (1 - share) * _ncf_step(x, dfn, dfd, nc)) / x


def _ncf_cdf(x: Array, dfn: Array, dfd: Array, nc: Array) -> Array:
    """A SciPy that has the private function has few digits in the public one."""
    if hasattr(private, "_ncf_cdf"):
        return private._ncf_cdf(x, dfn, dfd, nc)
    return sp.ncfdtr(dfn, dfd, nc, x)


def _ncf_cdf_by_nc(x: Array, dfn: Array, dfd: Array, nc: Array) -> Array:
    return (_ncf_cdf(x * dfn / (dfn + 2), dfn + 2, dfd, nc) - _ncf_cdf(x, dfn, dfd, nc)) / 2


def _nct_pdf(x: Array, df: Array, nc: Array) -> Array:
    if not hasattr(private, "_nct_pdf"):
        raise NotImplementedError(
            "the derivatives of nctdtr and of stats.nct.cdf need a newer SciPy"
        )
    return private._nct_pdf(x, df, nc)


def _nct_moment(k: int, x: Array, df: Array, nc: Array) -> Array:
    """The mean of `s ** (k + 1) * normal_density(x * s - nc)`, where `df * s ** 2` is chi-square.

    For `k == 0` that is the density itself.
    """
    stretch = np.sqrt(1 + k / df)
    factor = (2 / df) ** (k / 2) * sp.poch(df / 2, k / 2) * stretch
    return factor * _nct_pdf(x * stretch, df + k, nc)


def _nct_cdf_by_nc(x: Array, df: Array, nc: Array) -> Array:
    return x * nc / df * _nct_pdf(x, df, nc) - (1 + x * x / df) * _nct_moment(1, x, df, nc)


def _columns(*operands: Array) -> list[Array]:
    """The operands as doubles with a last axis, along which the terms of a sum will lie."""
    return [np.add(x, 0.0, dtype=np.float64)[..., None] for x in operands]


def _log_sum(logs: Array) -> Array:
    return logsumexp_ops.logsumexp(logs, (logs.ndim - 1,), False)


def _log_ncf_pdf(x: Array, dfn: Array, dfd: Array, nc: Array) -> Array:
    """The log density up to a term in `x`, from the largest terms of its Poisson mixture."""
    x, a, b, rate = _columns(x, dfn / 2, dfd / 2, nc / 2)
    share = a * x / (a * x + b)
    z = rate * share
    peak = stop_gradient(z - a + np.sqrt((z - a) ** 2 + 4 * z * (a + b))) / 2
    width = 10 * np.sqrt(peak) + 20
    k = np.floor(np.maximum(peak - width, 0)) + np.ceil(width / 64) * constant(np.arange(128.0), x)
    beta = (a + k) * np.log(share) - b * np.log1p(a * x / b) - sp.betaln(a + k, b)
    return _log_sum(beta + sp.xlogy(k, rate) - rate - sp.gammaln(k + 1))


def _log_nct_pdf(x: Array, df: Array, nc: Array) -> Array:
    """The log density up to a term without `df`, by the trapezoid rule about the largest term."""
    x, df, nc = _columns(x, df, nc)
    spread = df + x * x
    peak = (x * nc + np.sqrt((x * nc) ** 2 + 4 * (df + 1) * spread)) / (2 * spread)
    t = constant(np.linspace(-5.5, 3.2, 160), x)
    u = stop_gradient(np.log(peak) + np.sinh(t) / np.sqrt(df + 1 + spread * peak * peak))
    chi = df / 2 * (np.log(df / 2) + 2 * u - np.exp(2 * u)) - sp.gammaln(df / 2)
    return _log_sum(chi + u - (x * np.exp(u) - nc) ** 2 / 2 + np.log(np.cosh(t)))


def _noncentral(chi2: str, t: str, f: str, sign: int) -> None:
    """Declare the private distribution functions (`sign` is 1), or their complements (-1)."""
    slopes(
        chi2,
        "x df nc",
        lambda x, df, nc: sign * private._ncx2_pdf(x, df, nc),
        None,
        lambda x, df, nc: -sign * private._ncx2_pdf(x, df + 2, nc),
    )
    slopes(
        t,
        "x df nc",
        lambda x, df, nc: sign * _nct_pdf(x, df, nc),
        None,
        lambda x, df, nc: sign * _nct_cdf_by_nc(x, df, nc),
    )
    slopes(
        f,
        "x dfn dfd nc",
        lambda x, dfn, dfd, nc: sign * private._ncf_pdf(x, dfn, dfd, nc),
        None,
        None,
        lambda x, dfn, dfd, nc: sign * _ncf_cdf_by_nc(x, dfn, dfd, nc),
    )


slopes(
    "_ncx2_pdf",
    "x df nc",
    _ncx2_by_x,
    by("df", _ncx2_pdf),
    lambda x, df, nc, out: (private._ncx2_pdf(x, df + 2, nc) - out) / 2,
)
slopes(
    "_ncf_pdf",
    "x dfn dfd nc",
    _ncf_by_x,
    lambda x, dfn, dfd, nc, out: out * derivative(_log_ncf_pdf, 1, x, dfn, dfd, nc),
    lambda x, dfn, dfd, nc, out: out * derivative(_log_ncf_pdf, 2, x, dfn, dfd, nc),
    lambda x, dfn, dfd, nc, out: (_ncf_step(x, dfn, dfd, nc) - out) / 2,
)
slopes(
    "_nct_pdf",
    "x df nc",
    lambda x, df, nc: nc * _nct_moment(1, x, df, nc) - x * _nct_moment(2, x, df, nc),
    lambda x, df, nc, out: out * derivative(_log_nct_pdf, 1, x, df, nc),
    lambda x, df, nc, out: x * _nct_moment(1, x, df, nc) - nc * out,
)
_noncentral("chndtr _ncx2_cdf", "_nct_cdf", "_ncf_cdf", 1)
_noncentral("_ncx2_sf", "_nct_sf", "_ncf_sf", -1)
like("nctdtr", lambda df, nc, x: -private._nct_sf(x, df, nc), lacks="df")
like("ncfdtr", lambda dfn, dfd, nc, x: -private._ncf_sf(x, dfn, dfd, nc), lacks="dfn dfd")
solves("chndtrix _ncx2_ppf", lambda p, df, nc, out: sp.chndtr(out, df, nc) - p, lacks="df")
solves("_ncx2_isf", lambda p, df, nc, out: sp.chndtr(out, df, nc) + p, lacks="df")
solves("chndtrinc", lambda x, df, p, out: sp.chndtr(x, df, out) - p, lacks="df")
solves("nctdtrit", lambda df, nc, p, out: sp.nctdtr(df, nc, out) - p, lacks="df")
solves("_nct_ppf", lambda p, df, nc, out: sp.nctdtr(df, nc, out) - p, lacks="df")
solves("_nct_isf", lambda p, df, nc, out: sp.nctdtr(df, nc, out) + p, lacks="df")
solves("ncfdtri", lambda m, n, nc, p, out: sp.ncfdtr(m, n, nc, out) - p, lacks="m n")
solves("_ncf_ppf", lambda p, m, n, nc, out: sp.ncfdtr(m, n, nc, out) - p, lacks="m n")
solves("_ncf_isf", lambda p, m, n, nc, out: sp.ncfdtr(m, n, nc, out) + p, lacks="m n")
