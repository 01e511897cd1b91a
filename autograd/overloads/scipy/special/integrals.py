"""Derivatives by a shape or an order, which SciPy does not have, computed on plain arrays.

Note [Derivatives by a shape]
-----------------------------
Each function here is an integral or a sum of positive terms, `F(a) = integral of f(t, a) dt`. Its
derivative of order n is `F` times the mean of `f^(n) / f`, with `f` as the weight:

    d/da gammainc(a, x) = gammainc(a, x) * mean of (log(t) - psi(a)), for t < x

SciPy supplies `F`, so the weights need no normalising constant, which would cost digits at a large
`a`. Of a distribution's two tails the smaller is taken, in which the terms do not cancel. After a
change of variable each `f` is log-concave, and a fixed number of nodes serves every `a`.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from autograd.core.types import NDArray
from autograd.kernels import backend
from autograd.overloads.scipy.special.declaring import sp
from autograd.overloads.scipy.special_ops import nth_psi, psi_step

Orders: TypeAlias = tuple[int, ...]  # How often each parameter is differentiated.

_BLOCK = 512  # This many elements are integrated at once, which bounds the memory.
_DROP = 48.0  # A weight is left out once its logarithm has fallen by this much.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_EVEN = np.linspace(0, 1, 5)
_GRADED = np.array([0, *(sign * 1.5 * 2**k for k in range(6) for sign in (-1, 1))])


def relative_derivative(of_log: Callable[..., Any], orders: Orders) -> Any:
    """A derivative of `f`, divided by `f`. `of_log(*orders)` gives the derivatives of `log(f)`."""
    if not any(orders):
        return 1.0
    first = next(k for k, n in enumerate(orders) if n)
    rest = [n - (k == first) for k, n in enumerate(orders)]
    total: Any = 0.0
    for taken in itertools.product(*[range(n + 1) for n in rest]):  # This is Leibniz's rule.
        left = tuple(n - m for n, m in zip(rest, taken, strict=True))
        term = of_log(*[m + (k == first) for k, m in enumerate(taken)])
        count = math.prod(map(math.comb, rest, taken))
        total = total + count * term * relative_derivative(of_log, left)
    return total


def gamma_scores(a: Any, log_t: Any) -> Callable[[int], Any]:
    """The derivatives by `a` of the log of the gamma density at `t`."""
    return lambda n: log_t - sp.psi(a) if n == 1 else -nth_psi(n - 1, a)


def beta_scores(a: Any, b: Any, log_t: Any, log_rest: Any) -> Callable[[int, int], Any]:
    """The derivatives by `a` and `b` of the log of the beta density at `t`."""

    def score(i: int, j: int) -> Any:
        if i and j:
            return nth_psi(i + j - 1, a + b)
        step = psi_step(a, b, i - 1) if i else psi_step(b, a, j - 1)
        return step if i + j > 1 else step + (log_t if i else log_rest)

    return score


def in_blocks(name: str, fn: Callable[..., NDArray], *operands: NDArray) -> NDArray:
    """`fn` of real operands, which it gets as columns of doubles, a block at a time."""
    if any(map(backend.on_device, operands)):
        raise NotImplementedError(f"this derivative of {name} needs the CPU: use .to('cpu')")
    dtype = np.result_type(*operands, 0.0)
    if dtype.kind == "c":
        raise TypeError(f"this derivative of {name} needs real arguments")
    arrays = np.broadcast_arrays(*operands)
    columns = [x.astype(np.float64).reshape(-1, 1) for x in arrays]
    found = np.empty(len(columns[0]), dtype)
    with np.errstate(all="ignore"):
        for start in range(0, len(found), _BLOCK):
            block = slice(start, start + _BLOCK)
            found[block] = fn(*[x[block] for x in columns])[:, 0]
    return found.reshape(arrays[0].shape)[()]


def _half_line(log_weight: Callable[[NDArray], NDArray], bends: NDArray) -> tuple[NDArray, NDArray]:
    """Nodes and weights for `exp(log_weight(s))` over `s > 0`, with a row for each element.

    `log_weight` is concave, and 0 at 0. It changes its form over a distance of about 1 at each
    of `bends`, so Gauss's panels are narrower there.
    """
    log_end = np.zeros((len(bends), 1))
    for step in 32 / 2.0 ** np.arange(11):
        log_end += np.where(log_weight(np.exp(log_end)) > -_DROP, step, -step)
    end = np.exp(log_end + step)
    graded = (bends[..., None] + _GRADED).reshape(len(bends), -1)
    inside = (graded > 0) & (graded < end)
    edges = np.sort(np.hstack([end * _EVEN, np.where(inside, graded, end)]), axis=1)
    edges = edges[:, : len(_EVEN) + inside.sum(axis=1).max(), None]
    half = np.diff(edges, axis=1) / 2
    nodes = (edges[:, :-1] + half * (1 + _NODES)).reshape(len(bends), -1)
    return nodes, (half * _WEIGHTS).reshape(nodes.shape) * np.exp(log_weight(nodes))


def _mean(weights: NDArray, terms: NDArray) -> NDArray:
    return (weights * terms).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)


def gammainc_by_shape(a: NDArray, x: NDArray, n: int) -> NDArray:
    """The `n`-th derivative of `gammainc` by `a`. The variable is `s = log(t / x)`."""

    def block(a: NDArray, x: NDArray) -> NDArray:
        below = sp.gammainc(a, x)
        side, tail = np.where(below < 0.5, -1, 1), np.where(below < 0.5, below, sp.gammaincc(a, x))
        log_x = np.log(x)

        def log_weight(s: NDArray) -> NDArray:
            return a * side * s - np.where(
                s < 1, x * np.expm1(side * s), np.exp(log_x + side * s) - x
            )

        s, weights = _half_line(log_weight, side * (np.log(np.maximum(a, 1)) - log_x))
        mean = _mean(weights, relative_derivative(gamma_scores(a, log_x + side * s), (n,)))
        return np.where((tail == 0) & (a > 0), 0, -side * tail * mean)

    return in_blocks("gammainc", block, a, x)


def betainc_by_shapes(a: NDArray, b: NDArray, x: NDArray, i: int, j: int) -> NDArray:
    """`betainc`, differentiated `i` times by `a` and `j` times by `b`. The variable is a logit."""

    def block(a: NDArray, b: NDArray, x: NDArray) -> NDArray:
        below = sp.betainc(a, b, x)
        side = np.where(below < 0.5, -1, 1)
        tail = np.where(below < 0.5, below, sp.betaincc(a, b, x))
        log_x, log_rest = np.log(x), np.log1p(-x)

        def logs(s: NDArray) -> tuple[NDArray, NDArray]:
            """The logs of `t / x` and of `(1 - t) / (1 - x)`."""
            near, s = s < 1, side * s
            left = np.log1p((1 - x) * np.expm1(-s)), np.logaddexp(log_x, log_rest - s)
            right = np.log1p(x * np.expm1(s)), np.logaddexp(log_rest, log_x + s)
            return -np.where(near, *left), -np.where(near, *right)

        def log_weight(s: NDArray) -> NDArray:
            left, right = logs(s)
            return a * left + b * right

        bend = np.log(np.maximum(a, 1) / np.maximum(b, 1)) - log_x + log_rest
        s, weights = _half_line(log_weight, side * bend)
        logit = log_x - log_rest + side * s
        scores = beta_scores(a, b, sp.log_expit(logit), sp.log_expit(-logit))
        mean = _mean(weights, relative_derivative(scores, (i, j)))
        return np.where((tail == 0) & (a > 0) & (b > 0), 0, -side * tail * mean)

    return in_blocks("betainc", block, a, b, x)


def kve_by_order(v: NDArray, x: NDArray, n: int) -> NDArray:
    """The `n`-th derivative of `kve` by `v`, from the integral of `exp(v * t - x * cosh(t))`."""

    def block(v: NDArray, x: NDArray) -> NDArray:
        peak, bend = np.arcsinh(v / x), np.arcsinh(np.maximum(abs(v), 1) / x)

        def half(side: int) -> tuple[NDArray, NDArray]:
            def log_weight(s: NDArray) -> NDArray:
                return side * (v * s - 2 * x * np.sinh(peak + side * s / 2) * np.sinh(s / 2))

            s, weights = _half_line(log_weight, np.hstack([bend, -bend]) - side * peak)
            return peak + side * s, weights

        t, weights = map(np.hstack, zip(half(-1), half(1), strict=True))
        # Each node is averaged with its mirror image, so that odd powers do not cancel.
        terms = t**n * (np.tanh(v * t) if n % 2 else 1)
        return sp.kve(v, x) * _mean(weights, terms)

    return in_blocks("kv", block, v, x)


def ive_by_order(v: NDArray, x: NDArray, n: int) -> NDArray:
    """The `n`-th derivative of `ive` by `v`, from the largest terms of its power series."""

    def series(v: NDArray, x: NDArray) -> NDArray:
        peak = (np.hypot(v, x) - v) / 2
        width = 10 * np.sqrt(peak) + 12
        # Far from the first term the terms lie on a smooth bell, so a sample of them will do.
        first, stride = np.floor(np.maximum(peak - width, 0)), np.ceil(width / 128)
        k = first + stride * np.arange(
            min(256, 2 * int(np.nan_to_num(width).clip(0, 256).max()) + 2)
        )
        log_half = np.log(x / 2)
        logs = 2 * k * log_half - sp.gammaln(k + 1) - sp.gammaln(k + v + 1)
        terms = relative_derivative(gamma_scores(k + v + 1, log_half), (n,))
        mean = _mean(np.exp(logs - logs.max(axis=1, keepdims=True)), terms)
        return np.where((x == 0) & (v > 0), 0, sp.ive(v, x) * mean)

    def block(v: NDArray, x: NDArray) -> NDArray:
        negative = v < -0.5
        found = series(np.where(negative, -v, v), x)
        if not negative.any():
            return found
        # Here iv(v, x) is iv(-v, x) - 2 / pi * sin(pi * v) * kv(v, x).
        mirrored = (-1) ** n * found
        for k in range(n + 1):
            wave = math.pi ** (k - 1) * sp.sindg(180 * v + 90 * k)
            bessel = kve_by_order(v, x, n - k) * np.exp(-2 * x)
            mirrored = mirrored - 2 * math.comb(n, k) * wave * bessel
        return np.where(negative, mirrored, found)

    return in_blocks("iv", block, v, x)


def carlson(
    x: NDArray, y: NDArray, z: NDArray, p: NDArray, a: float, b: float, c: float, d: float
) -> NDArray:
    """The integral over `t > 0` of the product of `(t + x) ** -a`, `(t + y) ** -b` and so on.

    The powers add up to at least 2.5. In `log(t)` the trapezoid rule converges geometrically.
    """
    powers = a, b, c, d

    def block(*points: NDArray) -> NDArray:
        if any(np.any(each < 0) for each in points):
            raise NotImplementedError(
                "this derivative of an elliptic integral needs arguments >= 0"
            )
        logs = np.log(np.hstack(points))
        finite = np.where(np.isfinite(logs), logs, 0)
        at_zero = (logs == -np.inf) @ np.array(powers)[:, None]
        low = finite.min(axis=1, keepdims=True) - np.where(at_zero, 72, 36)
        span = finite.max(axis=1, keepdims=True) + 25 - low
        u = low + 0.4 * np.arange(int(span.max() / 0.4) + 1)
        t = np.exp(u)
        total = u - sum(n * np.log(t + each) for n, each in zip(powers, points, strict=True) if n)
        return np.where(at_zero >= 1, np.inf, 0.4 * np.exp(total).sum(axis=1, keepdims=True))

    return in_blocks("an elliptic integral", block, x, y, z, p)
