"""The ops behind `autograd.scipy.special.logsumexp`."""

import numpy as np

from autograd.core.types import Array, Axes, NDArray
from autograd.ops.reduce.reductions import kept, largest, reduction, total
from autograd.ops.shape import stop_gradient
from autograd.overloads.scipy.special_ops import special


def _logsumexp(x: NDArray, axes: Axes, keepdims: bool) -> NDArray:
    top = x.max(axis=axes, keepdims=True)
    with np.errstate(all="ignore"):
        # The largest term is exactly 1, and log1p keeps the digits of the others.
        tops = x == top
        others = np.where(tops, 0, np.exp(x - top)).sum(axis=axes, keepdims=True)
        out = np.log1p(others + (tops.sum(axis=axes, keepdims=True, dtype=x.dtype) - 1)) + top
    return out if keepdims else out.squeeze(axes)[()]


def _shares(x: Array, axes: Axes) -> Array:
    """Each term's fraction of the sum. The usual `exp(x - out)` loses digits if `out` is large."""
    top = stop_gradient(largest(x, axes, True))
    terms = np.exp(np.where(np.isinf(top) & (x == top), 0, x - top))  # Infinite ties split evenly.
    return terms / total(terms, axes, True)


# This op serves a real array that is not empty and has no weights.
logsumexp = reduction(
    "scipy_logsumexp",
    _logsumexp,
    lambda g, x, axes: kept(g, x.shape, axes) * _shares(x, axes),
    jvp=[lambda t, x, axes, keepdims: total(t * _shares(x, axes), axes, keepdims)],
)


def _weighted_exp(b: NDArray, x: NDArray) -> NDArray:
    return b * np.exp(np.where(np.equal(b, 0), 0, x))


# This is b * exp(x). A weight of 0 removes its term, however large, but still has a derivative.
weighted_exp = special(_weighted_exp, lambda g, x: g * np.exp(x), lambda g, out: g * out)
