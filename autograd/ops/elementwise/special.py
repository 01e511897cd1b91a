"""NumPy's two special functions, `sinc` and `i0`, with derivatives of any order."""

import math

import numpy as np

from autograd.core.op import Op
from autograd.core.types import NDArray
from autograd.ops.families import elementwise


def _sinc(x: NDArray, n: int) -> NDArray:
    """The derivative of order `n` of `sin(pi x) / (pi x)`."""
    if not n:
        return np.sinc(x)
    # The closed form cancels near zero, and more so at higher orders. Taylor's series serves there.
    near = abs(x) < (n + 1) / 4
    t = np.pi * np.where(near, x, 0)
    series: NDArray | float = 0
    for power in reversed(range(n % 2, 22 + 4 * n, 2)):
        coefficient = (-1) ** ((power + n) // 2) / (power + n + 1) / math.factorial(power)
        series = series * t * t + coefficient
    series = series * t if n % 2 else series

    x = np.where(near, 1, x)
    # Whole quarter turns are taken off `x` exactly, because `pi * x` would round the phase away.
    quarters = np.rint(2 * np.fmod(x.real, 2))
    rest = np.pi * (x - (x.real - np.fmod(x.real, 2)) - quarters / 2)
    sin, cos = np.sin(rest), np.cos(rest)
    closed: NDArray | float = 0
    for k in range(n + 1):  # This solves `t f(t) = sin(t)`, differentiated `k` times.
        wave = np.where((quarters + k) % 2 == 0, sin, cos)
        closed = (np.where((quarters + k) % 4 < 2, wave, -wave) - k * closed) / np.pi / x
    return (np.pi**n * np.where(near, series, closed))[()]


sinc: Op = elementwise(
    _sinc,
    lambda g, x, n: g * sinc(x, n + 1),
    name="normalized_sinc",
)

_ASYMPTOTIC = 25.0  # From here on, the expansion at infinity reaches double precision.


def _bessel(x: NDArray, n: int) -> NDArray:
    """I_n(x), from its power series near zero and its asymptotic expansion further out."""
    size = abs(x).astype(np.float64)
    near, far = np.minimum(size, _ASYMPTOTIC), np.clip(size, _ASYMPTOTIC, 1000)
    series, expansion, quarter = 1.0, 1.0, near * near / 4
    for k in range(45, 0, -1):
        series = 1 + series * quarter / (k * (k + n))
    for k in range(24, 0, -1):
        expansion = 1 + expansion * ((2 * k - 1) ** 2 - 4 * n * n) / (8 * k * far)
    root = np.exp(far / 2)  # `exp(far)` would overflow before the result does.
    found = np.where(
        size < _ASYMPTOTIC,
        series * (near / 2) ** n / math.factorial(n),
        expansion * root / np.sqrt(2 * np.pi * far) * root,
    )
    return (np.copysign(found, x) if n % 2 else found).astype(x.dtype)[()]


# This is the modified Bessel function of the first kind, of order `n`.
bessel: Op = elementwise(
    lambda x, n: _bessel(x, n) if n else np.i0(x)[()],
    lambda g, x, n: g * (bessel(x, n - 1) / 2 + bessel(x, n + 1) / 2 if n else bessel(x, 1)),
    name="modified_bessel",
)
