"""Powers, logarithms and trigonometric functions, with their inverses and integrals."""

import math

import numpy as np

from autograd.core.types import Array
from autograd.kernels import backend
from autograd.overloads.scipy.special.declaring import Formula, like, outputs, slopes, sp

ROOT_PI = math.sqrt(math.pi)
DEGREE = math.pi / 180


def _exprel_slope(x: Array) -> Array:
    return np.where(x == -np.inf, 0, sp.hyp1f1(2.0, 3.0, x) / 2)


def _boxcox_by_power(log: Array, power: Array) -> Array:
    """The transform is `log * exprel(power * log)`, which is smooth where the power is 0."""
    return np.where(
        power * log == -np.inf, 1 / (power * power), log * log * _exprel_slope(power * log)
    )


def _boxcox(name: str, shift: int, log: Formula) -> None:
    slopes(
        name,
        "x power",
        lambda x, power: (x + shift) ** (power - 1.0),
        lambda x, power: _boxcox_by_power(log(x), power),
    )
    slopes(
        f"inv_{name}",
        "y power",
        lambda power, out: (out + shift) ** (1.0 - power),
        lambda power, out: -_boxcox_by_power(log(out), power) * (out + shift) ** (1.0 - power),
    )


def _binom(n: Array, k: Array) -> Array:
    """The first form does not overflow, and the second is smooth where the value is 0."""
    regular = (n - k > -0.5) & (k > -0.5)
    by_beta = 1 / ((n + 1.0) * sp.beta(n - k + 1.0, k + 1.0))
    if backend.surely_all(regular):
        return by_beta
    return np.where(regular, by_beta, sp.poch(n - k + 1.0, k) * sp.rgamma(k + 1.0))


_boxcox("boxcox", 0, np.log)
_boxcox("boxcox1p", 1, np.log1p)
slopes("exprel", "x", _exprel_slope)
like("powm1", lambda x, y: x**y)
like("binom", _binom)
slopes("cosm1", "x", lambda x: -np.sin(x))
slopes("sindg", "x", lambda x: DEGREE * sp.cosdg(x))
slopes("cosdg", "x", lambda x: -DEGREE * sp.sindg(x))
slopes("tandg", "x", lambda out: DEGREE * (1 + out * out))
slopes("cotdg", "x", lambda out: -DEGREE * (1 + out * out))
slopes("radian", "d m s", lambda: DEGREE, lambda: DEGREE / 60, lambda: DEGREE / 3600)
slopes("_log1mexp", "x", lambda x: -1 / np.expm1(-x))
slopes("_scaled_exp1", "x", lambda x, out: out * (1 + 1 / x) - 1)
slopes("spence", "x", lambda x: -1 / _exprel(np.log(x)))
slopes("_lambertw", "z k tol", lambda out: np.exp(-out) / (1 + out), None, None)
slopes("wrightomega", "z", lambda out: out / (1 + out))
slopes(
    "huber",
    "delta r",
    lambda delta, r: np.where(delta < 0, 0, np.maximum(abs(r) - delta, 0)),
    lambda delta, r: np.where(delta < 0, 0, np.clip(r, -delta, delta)),
)


def _pseudo_huber_by_delta(delta: Array, r: Array, out: Array) -> Array:
    return np.where(delta < 0, 0, out * out / (delta * delta * np.hypot(delta, r)))


slopes(
    "pseudo_huber",
    "delta r",
    _pseudo_huber_by_delta,
    lambda delta, r: np.where(delta < 0, 0, delta * r / np.hypot(delta, r)),
)

# Exponential and trigonometric integrals.


def _exprel(x: Array) -> Array:
    """`exprel`, for complex numbers too."""
    return np.exp(x / 2) * np.sinc(x * (0.5j / math.pi)) if np.iscomplexobj(x) else sp.exprel(x)


def _expn_slope(n: Array, x: Array, out: Array) -> Array:
    return -np.where(n < 1, out * (1 + 1 / x), sp.expn(np.maximum(n, 1) - 1, x))


slopes("expn", "n x", None, _expn_slope)
outputs("sici", "x", [lambda x: np.sinc(x / math.pi)], [lambda x: np.cos(x) / x])
outputs("shichi", "x", [lambda x: (_exprel(x) + _exprel(-x)) / 2], [lambda x: np.cosh(x) / x])
outputs(
    "fresnel",
    "x",
    [lambda x: np.sin(math.pi / 2 * x * x)],
    [lambda x: np.cos(math.pi / 2 * x * x)],
)

# Faddeeva's function and its relatives. Far from 0 the two terms of the usual slope cancel.

_FAR = 8


def _dawsn_tail(z: Array) -> Array:
    """The asymptotic series of the slope of `dawsn`."""
    step = 0.5 / (z * z)
    total = step
    for k in range(35, 1, -2):
        total = step * (1 + k * total)
    return -total


def _dawsn_slope(z: Array, out: Array) -> Array:
    direct, near = 1 - 2 * z * out, np.logical_not(abs(z.real) > _FAR + abs(z.imag))
    return direct if backend.surely_all(near) else np.where(near, direct, _dawsn_tail(z))


def _wofz_slope(z: Array, out: Array) -> Array:
    direct, near = 2j / ROOT_PI - 2 * z * out, np.logical_not(abs(z) > _FAR)
    if backend.surely_all(near):
        return direct
    below = np.where(z.imag < 0, 4 * z * np.exp(-z * z), 0)
    return np.where(near, direct, 2j / ROOT_PI * _dawsn_tail(z) - below)


def _voigt(x: Array, sigma: Array, gamma: Array) -> Array:
    """Where the Gaussian is narrow, its width is a small correction to Cauchy's density."""
    z = x + 1j * gamma
    wide = sp.wofz(z / (math.sqrt(2) * sigma)).real / (math.sqrt(2) * ROOT_PI * sigma)
    narrow = sigma < 1e-2 * abs(z)
    if backend.surely_all(np.logical_not(narrow)):
        return wide
    small = (sigma / z) ** 2
    series = 1 + small * (1 + 3 * small * (1 + 5 * small * (1 + 7 * small)))
    return np.where(narrow, (1j / math.pi * series / z).real, wide)


slopes("dawsn", "z", _dawsn_slope)
slopes("wofz", "z", _wofz_slope)
like("voigt_profile", _voigt)
