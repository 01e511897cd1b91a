"""Elliptic integrals and Jacobi's functions.

All slopes are written in Carlson's integrals. The textbook formulas divide by `m` or by the
difference of two arguments, and so fail at points where the functions are smooth.
"""

import math

import numpy as np

from autograd.core.op import Op
from autograd.core.types import Array
from autograd.overloads.scipy.special import integrals
from autograd.overloads.scipy.special.declaring import (
    Formula,
    by,
    helper,
    like,
    outputs,
    slopes,
    sp,
)


def _carlson_slope(k: int) -> Formula:
    def slope(
        x: Array, y: Array, z: Array, p: Array, a: float, b: float, c: float, d: float
    ) -> Array:
        powers = [a, b, c, d]
        return -powers[k] * carlson(x, y, z, p, *[n + (j == k) for j, n in enumerate(powers)])

    return slope


carlson: Op = helper(
    "carlson", integrals.carlson, "x y z p a b c d", *map(_carlson_slope, range(4))
)

slopes(
    "elliprf",
    "x y z",
    lambda x, y, z: sp.elliprd(y, z, x) / -6,
    lambda x, y, z: sp.elliprd(z, x, y) / -6,
    lambda x, y, z: sp.elliprd(x, y, z) / -6,
)
slopes(
    "elliprd",
    "x y z",
    lambda x, y, z: -0.75 * carlson(x, y, z, 1.0, 1.5, 0.5, 1.5, 0.0),
    lambda x, y, z: -0.75 * carlson(x, y, z, 1.0, 0.5, 1.5, 1.5, 0.0),
    lambda x, y, z: -2.25 * carlson(x, y, z, 1.0, 0.5, 0.5, 2.5, 0.0),
)
slopes(
    "elliprj",
    "x y z p",
    lambda x, y, z, p: -0.75 * carlson(x, y, z, p, 1.5, 0.5, 0.5, 1.0),
    lambda x, y, z, p: -0.75 * carlson(x, y, z, p, 0.5, 1.5, 0.5, 1.0),
    lambda x, y, z, p: -0.75 * carlson(x, y, z, p, 0.5, 0.5, 1.5, 1.0),
    lambda x, y, z, p: -1.5 * carlson(x, y, z, p, 0.5, 0.5, 0.5, 2.0),
)


def _rg_slope(x: Array, y: Array, z: Array) -> Array:
    return sp.elliprf(x, y, z) / 4 - np.where(x == 0, 0, x * sp.elliprd(y, z, x)) / 12


def _rc(x: Array, y: Array) -> Array:
    principal = (np.real(y) < 0) & (np.imag(y) == 0)  # There the function is a principal value.
    factor = np.where(principal, np.sqrt(x / (x - y)), 1)
    x, y = np.where(principal, x - y, x), np.where(principal, -y, y)
    return factor * sp.elliprf(x, y, y)


slopes(
    "elliprg",
    "x y z",
    _rg_slope,
    lambda x, y, z: _rg_slope(y, z, x),
    lambda x, y, z: _rg_slope(z, x, y),
)
like("elliprc", _rc)
like("agm", lambda a, b: np.sign(a) * (math.pi / 2) / sp.elliprf(0.0, a * a, b * b))


def _k_slope(m: Array) -> Array:
    return sp.elliprd(0.0, 1.0, 1 - m) / 6


def _e_slope(m: Array) -> Array:
    return sp.elliprd(0.0, 1 - m, 1.0) / -6


def _delta_squared(phi: Array, m: Array) -> Array:
    """`1 - m * sin(phi) ** 2`, in a form that keeps its digits as `m` nears 1."""
    return np.cos(phi) ** 2 + (1 - m) * np.sin(phi) ** 2


def _incomplete_slope(phi: Array, m: Array, first_kind: bool) -> Array:
    """The slope by `m`. Each half turn of `phi` adds twice that of the complete integral."""
    cos, delta = np.cos(phi), _delta_squared(phi, m)
    turns = np.rint((phi - np.arctan(np.tan(phi))) / math.pi)
    part = sp.elliprd(cos * cos, 1.0, delta) if first_kind else -sp.elliprd(cos * cos, delta, 1.0)
    whole = (_k_slope if first_kind else _e_slope)(np.where(turns == 0, 0, m))
    return np.sign(cos) * np.sin(phi) ** 3 * part / 6 + 2 * turns * whole


slopes("ellipk", "m", _k_slope)
slopes("ellipe", "m", _e_slope)
slopes("ellipkm1", "p", lambda p: sp.elliprd(0.0, 1.0, p) / -6)
slopes(
    "ellipkinc",
    "phi m",
    lambda phi, m: _delta_squared(phi, m) ** -0.5,
    lambda phi, m: _incomplete_slope(phi, m, True),
)
slopes(
    "ellipeinc",
    "phi m",
    lambda phi, m: np.sqrt(_delta_squared(phi, m)),
    lambda phi, m: _incomplete_slope(phi, m, False),
)


def _of_amplitude(fn: Formula) -> list[Formula]:
    """The slopes of `fn(phi, m)`, where `phi` is Jacobi's amplitude of `u`."""

    def formula(u: Array, m: Array) -> Array:
        found: Array = fn(_JACOBI[3](u, m), m)
        return found

    return [by("u", formula), by("m", formula)]


_JACOBI: list[Op] = outputs(
    "ellipj",
    "u m",
    _of_amplitude(lambda phi, m: np.sin(phi)),
    _of_amplitude(lambda phi, m: np.cos(phi)),
    _of_amplitude(lambda phi, m: np.sqrt(_delta_squared(phi, m))),
    [
        lambda m, out: np.sqrt(_delta_squared(out, m)),
        lambda m, out: -np.sqrt(_delta_squared(out, m)) * _incomplete_slope(out, m, True),
    ],
)
