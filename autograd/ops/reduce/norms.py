"""The p-norms of vectors, with gradients that stay right at zero and when the powers overflow.

The gradient of a norm depends only on the direction of its vector. The op `unit` computes that
direction without leaving the floating-point range, and has its own rules for higher derivatives.
"""

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind
from autograd.core.types import Array, ArrayType, Axes, NDArray
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import conj, sign
from autograd.ops.families import batch_by_shifting
from autograd.ops.reduce.reductions import kept, reduction, total
from autograd.ops.results import promoted_dtype


def _norm(x: NDArray, axes: Axes, keepdims: bool, p: float) -> NDArray:
    if p != 2:
        return (abs(x) ** p).sum(axis=axes, keepdims=keepdims) ** (1 / p)
    if len(axes) == x.ndim and not keepdims and x.dtype.kind == "f":
        flat = x.ravel()
        return np.sqrt(flat.dot(flat))
    return np.sqrt((conj(x) * x).real.sum(axis=axes, keepdims=keepdims))


def _unit(x: NDArray, length: NDArray, axes: Axes, p: float) -> NDArray:
    """`x` divided by its norm, or zero for a zero vector.

    `length` is the norm as `_norm` gave it. It is wrong if the powers of `x` have overflowed or
    underflowed, and then the norm is computed again from a rescaled `x`.
    """
    limits = np.finfo(x.dtype)
    least = (float(limits.tiny) / float(limits.eps)) ** (1 / max(abs(p), 1))
    if not x.size or backend.surely_all((length > least) & (length < 1 / least)):
        return x / length
    with np.errstate(all="ignore"):
        scale = (np.max if p > 0 else np.min)(abs(x), axis=axes, keepdims=True)
        # Complex division overflows for a subnormal divisor, so each part is divided separately.
        y = x / scale if x.dtype.kind == "f" else x.real / scale + 1j * (x.imag / scale)
        y = np.where(np.isinf(x) & np.isinf(scale), sign(x), y)
        return np.where(scale == 0, 0, y / _norm(y, axes, True, p))


def _slope(u: Array, p: float) -> Array:
    """The gradient of the norm at the unit vector `u`."""
    if p == 2:
        return conj(u)
    return conj(sign(u)) * (abs(u) if p > 1 else np.where(u == 0, 1, abs(u))) ** (p - 1)


def _real_dot(x: Array, y: Array, axes: Axes, keepdims: bool = True) -> Array:
    return total((x * y).real, axes, keepdims)


def _unit_vjp(g: Array, x: Array, out: Array, axes: Axes, p: float) -> Array:
    slope = _slope(out, p)
    return (g - slope * _real_dot(g, out, axes)) / _real_dot(slope, x, axes)


def _unit_jvp(t: Array, x: Array, out: Array, axes: Axes, p: float) -> Array:
    slope = _slope(out, p)
    return (t - out * _real_dot(slope, t, axes)) / _real_dot(slope, x, axes)


# `length` has no rule. It only saves work, and the rules for `x` give the whole derivative.
unit = define_op(
    "unit",
    _unit,
    kind=Kind.GENERAL,
    result=lambda x, length, axes, p: ArrayType(x.shape, promoted_dtype(x, length)),
    vjp=[_unit_vjp],
    jvp=[_unit_jvp],
    spread=lambda live, axes: live.any(axis=axes, keepdims=True),
    batch=batch_by_shifting(2),
)


def _gradient(x: Array, out: Array, axes: Axes, p: float) -> Array:
    """The gradient of `out`, which is the norm of `x`."""
    shape = tuple([1 if k in axes else n for k, n in enumerate(x.shape)])
    return _slope(unit(x, out.reshape(shape), axes, p), p)


def _norm_vjp(g: Array, x: Array, out: Array, axes: Axes, p: float) -> Array:
    return kept(g, x.shape, axes) * _gradient(x, out, axes, p)


def _norm_jvp(t: Array, x: Array, out: Array, axes: Axes, keepdims: bool, p: float) -> Array:
    return _real_dot(_gradient(x, out, axes, p), t, axes, keepdims)


norm = reduction("norm", _norm, _norm_vjp, jvp=[_norm_jvp])
