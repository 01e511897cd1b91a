"""The densities of the gamma, beta and t distributions, with true derivatives at their edges.

They serve `autograd.scipy.stats`, and they are the slopes of `gammainc`, `betainc` and `stdtr`.
They do not check their parameters, or whether the point lies within the support.
"""

import math

import numpy as np

from autograd.core.types import Array
from autograd.kernels import backend
from autograd.overloads.scipy.edges import NEAR, power_times_exp
from autograd.overloads.scipy.special.declaring import sp

ROOT_2PI = math.sqrt(2 * math.pi)


def log_gamma_density(a: Array, x: Array) -> Array:
    return np.where(x == np.inf, -x, sp.xlogy(a - 1, x) - x - sp.gammaln(a))


def log_beta_density(a: Array, b: Array, x: Array) -> Array:
    return sp.xlogy(a - 1, x) + sp.xlog1py(b - 1, -x) - sp.betaln(a, b)


def log_t_density(df: Array, x: Array) -> Array:
    found = -sp.betaln(df / 2, 0.5) - np.log(df) / 2 - (df + 1) / 2 * np.log1p(x * x / df)
    if backend.surely_all(np.isfinite(df)):
        return found
    return np.where(df == np.inf, x * x / -2 - math.log(ROOT_2PI), found)


def gamma_density(a: Array, x: Array, scale: Array | float = 1.0) -> Array:
    found = power_times_exp(x, a - 1, x / -scale - sp.gammaln(a), scale) / scale
    return found if backend.surely_finite(x) else np.where(x == np.inf, 0, found)


def beta_density(a: Array, b: Array, x: Array, scale: Array | float = 1.0) -> Array:
    z = x / scale
    if backend.surely_all((z >= NEAR) & (z <= 1 - NEAR)):
        return np.exp(log_beta_density(a, b, z)) / scale
    upper = z > 0.5  # The density is mirrored there, so that the nearer edge is at 0.
    x, a, b = np.where(upper, scale - x, x), np.where(upper, b, a), np.where(upper, a, b)
    rest = sp.xlog1py(b - 1, x / -scale) - sp.betaln(a, b)
    return power_times_exp(x, a - 1, rest, scale) / scale


def t_density(df: Array, x: Array) -> Array:
    found = np.exp(log_t_density(df, x))
    return found if backend.surely_finite(x) else np.where(np.isinf(x), 0, found)
