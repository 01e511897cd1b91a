"""Spherical harmonics and `legendre_p`, which SciPy has had since 1.15."""

import functools
from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.core.operands import as_operand
from autograd.core.types import Array, NDArray
from autograd.overloads.scipy.special.declaring import Formula, helper, sp
from autograd.source import routes
from autograd.source.lifting import Lifter


def _harmonic(n: NDArray, m: NDArray, theta: NDArray, phi: NDArray) -> NDArray:
    return sp.sph_harm_y(n, m, theta, phi)[()]


def _by_polar_angle(n: Array, m: Array, theta: Array, phi: Array) -> Array:
    """The ladder operators give a slope that holds at the poles. SciPy takes `abs(sin(theta))`."""
    up = np.sqrt(np.maximum((n - m) * (n + m + 1), 0)) * harmonic(n, m + 1, theta, phi)
    down = np.sqrt(np.maximum((n + m) * (n - m + 1), 0)) * harmonic(n, m - 1, theta, phi)
    side = np.where(np.sin(theta) < 0, -0.5, 0.5)
    return side * (up * np.exp(-1j * phi) - down * np.exp(1j * phi))


def _route(name: str, count: int, ours: Formula) -> None:
    """Use `ours` for tracked values, unless the call has options."""

    @routes.route(getattr(sp, name))
    def route(function: Any, args: routes.Args, kwargs: routes.Kwargs) -> routes.Thunk | None:
        lift = Lifter()
        args = lift(args)
        if len(args) != count or kwargs not in ({}, {"diff_n": 0}) or not lift.has_tracked():
            return None
        return functools.partial(ours, *map(as_operand, args))


if hasattr(sp, "sph_harm_y"):
    harmonic: Op = helper(
        "sph_harm_y",
        _harmonic,
        "n m theta phi",
        None,
        None,
        _by_polar_angle,
        lambda m, out: 1j * m * out,
    )
    _route("sph_harm_y", 4, harmonic)
    _route("legendre_p", 2, lambda n, z: sp.eval_legendre(n, z)[None])
