"""`scipy.special`. Its ufuncs take Tensors as they are; its other functions are replaced here."""

import math
from typing import Any

import numpy as np
import scipy.special

from autograd.core.operands import as_operand
from autograd.core.types import Array, Axes
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import sign
from autograd.ops.elementwise.selection import where
from autograd.ops.families import constant
from autograd.ops.reduce.reductions import kept, largest, reduction, total
from autograd.ops.shape import cast, stop_gradient
from autograd.overloads.arguments import axes_of
from autograd.overloads.scipy import special_ops as ops
from autograd.overloads.scipy.bridge import floating, instead_of, refusing, rest_of

__all__ = ["log_softmax", "logsumexp", "multigammaln", "polygamma", "softmax", "softplus", "zeta"]
__all__ += ["digamma", "jn", *sorted(ufunc.__name__ for ufunc in ops.WITH_RULES)]  # noqa: F822

__getattr__ = rest_of(scipy.special)

# With keepdims, SciPy 1.14 gives the logsumexp of a scalar no axis, and later versions give it one.
_SCALAR_KEEPS_AN_AXIS = np.ndim(scipy.special.logsumexp(0.0, keepdims=True)) == 1


def _logsumexp(x: Any, axes: Axes, keepdims: bool) -> Any:
    top = x.max(axis=axes, keepdims=True)
    with np.errstate(all="ignore"):
        # The largest term is exactly 1, and log1p keeps the digits of the others.
        tops = x == top
        others = np.where(tops, 0, np.exp(x - top)).sum(axis=axes, keepdims=True)
        out = np.log1p(others + (tops.sum(axis=axes, keepdims=True, dtype=x.dtype) - 1)) + top
    return out if keepdims else out.squeeze(axes)[()]


def _shares(x: Array, axes: Axes) -> Array:
    """Each term's part of the sum. `exp(x - out)` would lose as many digits as `out` is large."""
    top = stop_gradient(largest(x, axes, True))
    terms = np.exp(np.where(np.isinf(top) & (x == top), 0, x - top))  # infinite ties split evenly
    return terms / total(terms, axes, True)


_reduce = reduction(
    "scipy_logsumexp",
    _logsumexp,
    lambda g, x, axes: kept(g, x.shape, axes) * _shares(x, axes),
    jvp=[lambda t, x, axes, keepdims: total(t * _shares(x, axes), axes, keepdims)],
    samples=lambda array: [
        (array(2, 3, real=True), (0, 1), False),
        (array(2, 3, 2, real=True), (1,), True),
        (array(real=True), (), False),
    ],
)


def _weighted_exp(b: Any, x: Any) -> Any:
    return b * np.exp(np.where(np.equal(b, 0), 0, x))


# A weight of 0 removes its term, however large, but still has a derivative.
_weighted = ops.special(
    _weighted_exp,
    lambda g, x: g * np.exp(x),
    lambda g, out: g * out,
    samples=lambda array: [(array(2, 1), array(3))],
)


@instead_of(scipy.special.logsumexp)
def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    a = floating(a)
    if b is not None:
        b = as_operand(b)
        a = cast(a, np.result_type(a.dtype, getattr(b, "dtype", b)))
        a = np.broadcast_to(a, np.broadcast_shapes(a.shape, getattr(b, "shape", ())))
    keepdims = bool(keepdims) and (a.ndim > 0 or _SCALAR_KEEPS_AN_AXIS)
    a = a if a.ndim else a[None]
    axes = axes_of(axis, a.ndim)
    if a.size and b is None and not return_sign and a.dtype.kind == "f":
        return _reduce(a, axes, keepdims)
    b = 1 if b is None else b
    counted = where(b == 0, -np.inf, a.real)
    top = largest(counted, axes, True) if a.size else total(counted, axes, True)
    top = stop_gradient(np.where(np.isfinite(top), top, 0))
    with np.errstate(all="ignore"):
        terms = total(_weighted(b, a - top), axes, keepdims)
        out = np.log(abs(terms) if return_sign else terms) + top.reshape(terms.shape)
    if a.size and a.dtype.kind == "f" and not backend.surely_all(terms != 0):
        # A sum of only -inf terms is -inf whatever the weights. It splits evenly, as without them.
        highest = largest(a, axes, keepdims)
        out = np.where((highest == -np.inf) & (terms == 0), highest, out)[()]
    return (out, sign(terms)) if return_sign else out


def _shifted(x: Any, axis: Any) -> Array:
    # The maximum keeps its derivative, which restores the digits that cancel at a dominant term.
    x = floating(x)
    return x - np.max(x, axis=axis, keepdims=True)


@instead_of(scipy.special.softmax)
def softmax(x: Any, axis: Any = None) -> Array:
    terms = np.exp(_shifted(x, axis))
    return terms / np.sum(terms, axis=axis, keepdims=True)


@instead_of(scipy.special.log_softmax)
def log_softmax(x: Any, axis: Any = None) -> Array:
    x = _shifted(x, axis)
    return x - _reduce(x, axes_of(axis, x.ndim), True)


def softplus(x: Any, **options: Any) -> Array:
    """`log(1 + exp(x))`. The options are a ufunc's."""
    return np.logaddexp(0, as_operand(x), **options)


@instead_of(scipy.special.polygamma)
def polygamma(n: Any, x: Any) -> Array:
    return ops.polygamma.on_operands(n, x)


@instead_of(scipy.special.zeta)
def zeta(x: Any, q: Any = None) -> Array:
    return __getattr__("zeta")(x) if q is None else ops.zeta.on_operands(x, q)


@instead_of(scipy.special.multigammaln)
def multigammaln(a: Any, d: int) -> Array:
    a = floating(a)
    if np.ndim(d) or d != int(d):
        raise ValueError("d should be a positive integer (dimension)")
    a = refusing(a, a <= (d - 1) / 2, "multigammaln needs a > (d - 1) / 2")
    halves = constant(np.arange(d, dtype=a.dtype) / 2, a)
    return d * (d - 1) / 4 * math.log(math.pi) + scipy.special.gammaln(a[..., None] - halves).sum(
        -1
    )
