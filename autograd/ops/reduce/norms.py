"""The p-norms of vectors, whose gradients survive zero, overflow and underflow."""

from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.types import Array, Axes
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import conj, sign
from autograd.ops.families import batch_by_shifting
from autograd.ops.reduce.reductions import kept, reduction, total

_SAMPLES = [((3,), (0,), 2), ((2, 3), (0,), 2), ((2, 2), (0, 1), 3), ((2, 2), (1,), -0.5)]


def _norm(x: Any, axes: Axes, keepdims: bool, p: float) -> Any:
    if p != 2:
        return (abs(x) ** p).sum(axis=axes, keepdims=keepdims) ** (1 / p)
    if len(axes) == x.ndim and not keepdims and x.dtype.kind == "f":
        flat = x.ravel()
        return np.sqrt(flat.dot(flat))
    return np.sqrt((conj(x) * x).real.sum(axis=axes, keepdims=keepdims))


def _unit(x: Any, size: Any, axes: Axes, p: float) -> Any:
    """`x` over its norm, or zero. `size` is that norm, unless the powers left the float range."""
    limits = np.finfo(x.dtype)
    least = (float(limits.tiny) / float(limits.eps)) ** (1 / max(abs(p), 1))
    if not x.size or backend.surely_all((size > least) & (size < 1 / least)):
        return x / size
    with np.errstate(all="ignore"):
        scale = (np.max if p > 0 else np.min)(abs(x), axis=axes, keepdims=True)
        # By parts, since complex division overflows for a subnormal divisor.
        y = x / scale if x.dtype.kind == "f" else x.real / scale + 1j * (x.imag / scale)
        y = np.where(np.isinf(x) & np.isinf(scale), sign(x), y)
        return np.where(scale == 0, 0, y / _norm(y, axes, True, p))


def _slope(u: Array, p: float) -> Array:
    """The norm's gradient, from the unit vector."""
    if p == 2:
        return conj(u)
    return conj(sign(u)) * (abs(u) if p > 1 else np.where(u == 0, 1, abs(u))) ** (p - 1)


def _along(x: Array, y: Array, axes: Axes, keepdims: bool = True) -> Array:
    return total((x * y).real, axes, keepdims)


def _unit_vjp(g: Array, x: Array, out: Array, axes: Axes, p: float) -> Array:
    slope = _slope(out, p)
    return (g - slope * _along(g, out, axes)) / _along(slope, x, axes)


def _unit_jvp(t: Array, x: Array, out: Array, axes: Axes, p: float) -> Array:
    slope = _slope(out, p)
    return (t - out * _along(slope, t, axes)) / _along(slope, x, axes)


# `size` only saves work, and the rules for `x` cover it.
unit = define_op(
    "unit",
    _unit,
    vjp=[_unit_vjp],
    jvp=[_unit_jvp],
    spread=lambda live, axes: live.any(axis=axes, keepdims=True),
    batch=batch_by_shifting(2),
    samples=lambda array: [
        (array(*shape, low=0.3), np.zeros((1,) * len(shape), np.int8), axes, p)
        for shape, axes, p in _SAMPLES
    ],
)


def _gradient(x: Array, out: Array, axes: Axes, p: float) -> Array:
    shape = tuple([1 if k in axes else n for k, n in enumerate(x.shape)])
    return _slope(unit(x, out.reshape(shape), axes, p), p)


norm = reduction(
    "norm",
    _norm,
    lambda g, x, out, axes, p: kept(g, x.shape, axes) * _gradient(x, out, axes, p),
    jvp=[
        lambda t, x, out, axes, keepdims, p: _along(_gradient(x, out, axes, p), t, axes, keepdims)
    ],
    samples=lambda array: [(array(*s, low=0.3), axes, p == 3, p) for s, axes, p in _SAMPLES],
)
