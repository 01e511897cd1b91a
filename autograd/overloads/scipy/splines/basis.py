"""B-splines of degree `k` on the knots `t`: their values, and the splines that fit given data.

Each point reads `k + 1` coefficients, so every system of equations here is banded.
"""

import numpy as np

from autograd.core.types import Array
from autograd.overloads.scipy.arrays import gather, scatter, with_ndim
from autograd.overloads.scipy.linalg_ops import banded
from autograd.overloads.scipy.taps import Taps


def spans(t: Array, k: int, at: Array) -> Array:
    """The knot that starts each point's interval. A point outside gets the nearest interval."""
    return np.clip(np.searchsorted(t, at, "right") - 1, k, t.shape[0] - k - 2)


def basis(t: Array, k: int, at: Array, nu: int = 0, span: Array | None = None) -> Taps:
    """Derivative `nu` of the B-splines that are not zero at each point, by de Boor's recurrence."""
    span = (spans(t, k, at) if span is None else span)[:, None]
    indices = span + np.arange(-k, 1)
    if nu > k:
        return Taps(indices, np.zeros(indices.shape))
    knots, at = gather(t, span + np.arange(1 - k, k + 1)), at[:, None]
    values: Array = np.ones(span.shape)
    zero = np.zeros(span.shape)
    for degree in range(1, k + 1):
        left, right = knots[:, k - degree : k], knots[:, k : k + degree]
        is_empty = left == right
        share = np.where(is_empty, 0.0, values / np.where(is_empty, 1.0, right - left))
        falls, rises = (right - at, at - left) if degree <= k - nu else (-degree, degree)
        values = np.concatenate([share * falls, zero], 1) + np.concatenate([zero, share * rises], 1)
    return Taps(indices, values)


def within(t: Array, k: int, at: Array) -> Array:
    """The mask of the points that lie in the spline's domain."""
    return (at >= t[k]) & (at <= t[-k - 1])


def clamped(t: Array, k: int, at: Array) -> Array:
    """The nearest points in the spline's domain. A point on its edge keeps its derivative."""
    return np.where(at < t[k], t[k], np.where(at > t[-k - 1], t[-k - 1], at))


def integrals(t: Array, k: int, a: Array, b: Array) -> Array:
    """The integral of each B-spline from `a` to `b`, over the part that is in the domain."""
    ends = clamped(t, k, np.stack([a.reshape(()), b.reshape(())]))
    higher = basis(np.concatenate([t[:1], t, t[-1:]]), k + 1, ends)
    later = higher.indices[..., None] > np.arange(t.shape[0] - k - 1)
    shares = (later * higher.weights[..., None]).sum(1)
    return (shares[1] - shares[0]) * (t[k + 1 :] - t[: -k - 1]) / (k + 1)


def interpolation_knots(x: Array, k: int, start: Array, end: Array) -> Array:
    """The knots for the sites `x` with the not-a-knot condition, on the domain `start` to `end`."""
    inner = x if k % 2 else (x[1:] + x[:-1]) / 2
    skipped = (k + 1) // 2
    return with_ends(inner[skipped : inner.shape[0] - skipped], k, start, end)


def with_ends(inner: Array, k: int, start: Array, end: Array) -> Array:
    ones = np.ones(k + 1)
    return np.concatenate([start * ones, inner, end * ones])


def _solved(band: Array, y: Array, k: int) -> Array:
    return banded(band, y.reshape((y.shape[0], -1)), k, k).reshape(y.shape)


def interpolating(t: Array, k: int, x: Array, y: Array) -> Array:
    """The coefficients of the spline that passes through `y`, whose first axis goes with `x`."""
    (columns, values), n = basis(t, k, x), x.shape[0]
    band = scatter((2 * k + 1, n), values, k + np.arange(n)[:, None] - columns, columns)
    return _solved(band, y, k)


def least_squares(t: Array, k: int, x: Array, y: Array, w: Array) -> Array:
    """The coefficients of the spline that is nearest to `y`, with the residuals scaled by `w`."""
    (columns, values), n = basis(t, k, x), t.shape[0] - k - 1
    weighted, taps = values * (w * w)[:, None], np.arange(k + 1)
    products = weighted[:, :, None] * values[:, None, :]
    band = scatter((2 * k + 1, n), products, k + taps[:, None] - taps, columns[:, None, :])

    def fit(data: Array) -> Array:
        terms = with_ndim(weighted, y.ndim + 1) * data[:, None]
        return _solved(band, scatter((n, *y.shape[1:]), terms, columns), k)

    # The normal equations lose digits, which a second fit to the residuals restores.
    c = fit(y)
    return c + fit(y - (gather(c, columns) * with_ndim(values, y.ndim + 1)).sum(1))
