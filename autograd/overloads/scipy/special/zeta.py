"""Sums of powers, differentiated by the power through the Euler-Maclaurin formula."""

import math

import numpy as np

from autograd.core.types import Array
from autograd.ops.elementwise.identities import complain
from autograd.ops.shape import cast
from autograd.overloads.scipy.special.declaring import derivative, like, sp

_TERMS = 10  # These many terms are added up, and the formula gives the rest.
_COEFFICIENTS = [float(sp.bernoulli(2 * k)[-1]) / math.factorial(2 * k) for k in range(1, 9)]


def _remainder(x: Array, q: Array) -> Array:
    """The sum of `(q + k) ** -x` over `k >= 0` less its integral, for a large `q`."""
    total: Array | float = 0.0
    for k, coefficient in reversed(list(enumerate(_COEFFICIENTS))):
        total = coefficient + total * ((x + 2 * k + 1) * (x + 2 * k + 2) / q / q)
    return q**-x * (0.5 + total * x / q)


def _hurwitz(x: Array, q: Array | float) -> Array:
    x = cast(x, np.result_type(x.dtype, np.float64))
    if x.dtype.kind == "c":
        message = "the derivative of zeta needs an imaginary part of at most 10"
        x = complain(x, abs(x.imag) > 10, NotImplementedError, message)
    start = np.add(q, float(_TERMS), dtype=np.float64)
    head = sum((q + float(k)) ** -x for k in range(_TERMS))
    return head + start ** (1 - x) / (x - 1) + _remainder(x, start)


def zeta_by_power(x: Array, q: Array, out: Array) -> Array:
    return np.where(np.isnan(out), out, derivative(_hurwitz, 0, x, q))


def _riemann(x: Array) -> Array:
    left = x.real < -0.5
    found = _hurwitz(np.where(left, 1 - x, x), 1.0)
    factor = (2 * math.pi) ** x / math.pi * np.sin(math.pi / 2 * x) * sp.gamma(1 - x)
    return found * np.where(left, factor, 1)


def _partial_sum(x: Array, first: Array | float, last: Array) -> Array:
    """The sum of `k ** -x` from `first` to `last`. Unlike zeta, it has no pole at 1."""
    head = sum(np.where(first + k <= last, (first + float(k)) ** -x, 0) for k in range(_TERMS))
    start = np.add(first, float(_TERMS))
    stop = np.maximum(last + 1.0, start)
    span = np.log(stop / start)
    integral = start ** (1 - x) * span * sp.exprel((1 - x) * span)
    return head + integral + (_remainder(x, start) - _remainder(x, stop))


like("zetac _riemann_zeta", _riemann)
like("_gen_harmonic", lambda n, x: _partial_sum(x, 1.0, n), lacks="n")
like(
    "_normalized_gen_harmonic",
    lambda j, k, n, x: _partial_sum(x, j, k) / _partial_sum(x, 1.0, n),
    lacks="j k n",
)
