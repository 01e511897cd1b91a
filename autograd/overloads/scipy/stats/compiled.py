"""The densities that `scipy.stats` computes in Cython."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from scipy.stats import _stats

from autograd.core.types import Array
from autograd.ops.shape import cast, stop_gradient
from autograd.overloads.scipy.linalg_ops import triangular
from autograd.overloads.scipy.special.declaring import sp
from autograd.source import routes


def _log_kv(v: Array, x: Array) -> Array:
    return np.log(sp.kve(v, x)) - x


def _geninvgauss_logpdf(x: Array, p: Array, b: Array) -> Array:
    log = (p - 1) * np.log(x) - b * (x + 1 / x) / 2 - math.log(2) - _log_kv(p, b)
    return np.where(x <= 0, -np.inf, log)[()]


def _genhyperbolic_logpdf(x: Array, p: Array, a: Array, b: Array) -> Array:
    root, radius = np.sqrt((a + b) * (a - b)), np.hypot(1, x)
    factor = p * np.log(root) - math.log(2 * math.pi) / 2 - _log_kv(p, root)
    return factor + b * x + (p - 0.5) * np.log(radius / a) + _log_kv(p - 0.5, a * radius)


_FORMULAS: dict[str, Callable[..., Array]] = {
    "geninvgauss_logpdf": _geninvgauss_logpdf,
    "genhyperbolic_logpdf": _genhyperbolic_logpdf,
    "genhyperbolic_pdf": lambda *args: np.exp(_genhyperbolic_logpdf(*args)),
}
for _name, _formula in _FORMULAS.items():
    if hasattr(_stats, _name):
        routes.substitutes(getattr(_stats, _name))(_formula)


def _log_kernels(points: Array, at: Array, factor: Array) -> Array:
    """The log of each point's Gaussian kernel, with a row for each place `at`."""
    points, at = (triangular(factor, x.T, True, False).T for x in (points, at))
    squares = sum((at[:, k, None] - points[:, k]) ** 2 for k in range(len(factor)))
    return (squares + len(factor) * math.log(2 * math.pi)) / -2 - np.log(np.diag(factor)).sum()


def _estimate(points: Array, weights: Array, at: Array, factor: Array, dtype: DTypeLike) -> Array:
    return cast(np.exp(_log_kernels(points, at, factor)) @ weights, dtype)


def _log_estimate(
    points: Array, weights: Array, at: Array, factor: Array, dtype: DTypeLike
) -> Array:
    logs = _log_kernels(points, at, factor)
    top = stop_gradient(logs.max(axis=1, keepdims=True))
    return cast(np.log(np.exp(logs - top) @ weights) + top, dtype)


# Cython has one of these functions for each floating type.
routes.substitutes(*_stats.gaussian_kernel_estimate.__signatures__.values())(_estimate)
routes.substitutes(*_stats.gaussian_kernel_estimate_log.__signatures__.values())(_log_estimate)
