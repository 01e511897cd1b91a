"""`scipy.special`, with derivatives.

SciPy's ufuncs hand Tensors to the library by themselves, and `overloads.scipy` has their rules. The
functions here are not ufuncs, so they are written again in ops. Any other name is looked up in
SciPy, and its Python is followed.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special
from numpy.typing import ArrayLike

from autograd.core.operands import as_array, as_operand, floating
from autograd.core.types import Array, Axes
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import sign
from autograd.ops.elementwise.selection import where
from autograd.ops.families import constant
from autograd.ops.reduce.reductions import largest, total
from autograd.ops.shape import cast, stop_gradient
from autograd.overloads.arguments import axes_of
from autograd.overloads.scipy import logsumexp_ops
from autograd.overloads.scipy import special_ops as ops
from autograd.overloads.scipy.bridge import instead_of, refusing, rest_of
from autograd.overloads.scipy.special import bessel, registered  # noqa: F401
from autograd.overloads.scipy.special.declaring import private

__all__ = ["log_softmax", "logsumexp", "multigammaln", "polygamma", "softmax", "softplus", "zeta"]
__all__ += ["digamma", "jn", *sorted(ufunc.__name__ for ufunc in ops.WITH_RULES)]  # noqa: F822
__all__ += ["betainc", "betaincc", "betaincinv", "stdtr"]  # noqa: F822
__all__ += ["gammainc", "gammaincc", "gammainccinv", "gammaincinv"]  # noqa: F822
__all__ += ["iv", "ive", "jv", "kv", "kve", "yn", "yv"]  # noqa: F822

__getattr__ = rest_of(scipy.special)

# With keepdims, SciPy 1.14 gives the logsumexp of a scalar no axis, and later versions give it one.
_SCALAR_KEEPS_AN_AXIS = np.ndim(scipy.special.logsumexp(0.0, keepdims=True)) == 1


@instead_of(scipy.special.logsumexp)
def logsumexp(
    a: ArrayLike,
    axis: int | Axes | None = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Array | tuple[Array, Array]:
    """SciPy's `logsumexp`, with derivatives by `a` and `b`.

    If several elements tie for an infinite maximum, they share the gradient. An element of `b` that
    is 0 removes its term from the sum, but still gets its own gradient.
    """
    a = floating(a)
    if b is not None:
        b = as_operand(b)
        a = cast(a, np.result_type(a.dtype, getattr(b, "dtype", b)))
        a = np.broadcast_to(a, np.broadcast_shapes(a.shape, getattr(b, "shape", ())))
    keepdims = bool(keepdims) and (a.ndim > 0 or _SCALAR_KEEPS_AN_AXIS)
    a = a if a.ndim else a[None]
    axes = axes_of(axis, a.ndim)
    if a.size and b is None and not return_sign and a.dtype.kind == "f":
        return logsumexp_ops.logsumexp(a, axes, keepdims)
    b = 1 if b is None else b
    # The exponents are shifted by the largest one whose weight is not 0, so that none overflows.
    counted = where(b == 0, -np.inf, a.real)
    top = largest(counted, axes, True) if a.size else total(counted, axes, True)
    top = stop_gradient(np.where(np.isfinite(top), top, 0))
    with np.errstate(all="ignore"):
        terms = total(logsumexp_ops.weighted_exp(b, a - top), axes, keepdims)
        out = np.log(abs(terms) if return_sign else terms) + top.reshape(terms.shape)
    if a.size and a.dtype.kind == "f" and not backend.surely_all(terms != 0):
        # A sum of only -inf terms is -inf whatever the weights. Its gradient splits evenly.
        highest = largest(a, axes, keepdims)
        out = np.where((highest == -np.inf) & (terms == 0), highest, out)[()]
    return (out, sign(terms)) if return_sign else out


def _shifted(x: ArrayLike, axis: int | Axes | None) -> Array:
    """`x` less its maximum along `axis`, so that its exponential cannot overflow."""
    # The maximum is not treated as a constant. That way the largest element's gradient comes from
    # the sum of the others' small gradients, not from subtracting two nearly equal numbers.
    x = floating(x)
    return x - np.max(x, axis=axis, keepdims=True)


@instead_of(scipy.special.softmax)
def softmax(x: ArrayLike, axis: int | Axes | None = None) -> Array:
    """SciPy's `softmax`, with derivatives."""
    terms = np.exp(_shifted(x, axis))
    return terms / np.sum(terms, axis=axis, keepdims=True)


@instead_of(scipy.special.log_softmax)
def log_softmax(x: ArrayLike, axis: int | Axes | None = None) -> Array:
    """SciPy's `log_softmax`, with derivatives."""
    x = _shifted(x, axis)
    return x - logsumexp_ops.logsumexp(x, axes_of(axis, x.ndim), True)


def softplus(x: ArrayLike, **options: Any) -> Array:
    """`log(1 + exp(x))`. The `options` are those of a ufunc, such as `dtype`."""
    return np.logaddexp(0, as_operand(x), **options)


@instead_of(scipy.special.polygamma)
def polygamma(n: ArrayLike, x: ArrayLike) -> Array:
    """SciPy's `polygamma`, with derivatives by `x` only."""
    return ops.polygamma.on_operands(n, x)


@instead_of(scipy.special.zeta)
def zeta(x: ArrayLike, q: ArrayLike | None = None) -> Array:
    """SciPy's `zeta`, with derivatives."""
    return private._riemann_zeta(as_operand(x)) if q is None else ops.zeta.on_operands(x, q)


@instead_of(scipy.special.multigammaln)
def multigammaln(a: ArrayLike, d: int) -> Array:
    """SciPy's `multigammaln`, with derivatives by `a`."""
    a = floating(a)
    if np.ndim(d) or d != int(d):
        raise ValueError("d should be a positive integer (dimension)")
    a = refusing(a, a <= (d - 1) / 2, "multigammaln needs a > (d - 1) / 2")
    halves = constant(np.arange(d, dtype=a.dtype) / 2, a)
    terms = scipy.special.gammaln(a[..., None] - halves)
    return d * (d - 1) / 4 * math.log(math.pi) + terms.sum(-1)


def _spherical(name: str) -> Callable[..., Array]:
    def spherical(n: ArrayLike, z: ArrayLike, derivative: bool = False) -> Array:
        """SciPy's function, with derivatives by `z`."""
        degree = cast(as_array(n), np.int64)
        return bessel.SPHERICAL[name](degree, as_operand(z), bool(derivative))

    spherical.__name__ = spherical.__qualname__ = name
    return instead_of(getattr(scipy.special, name))(spherical)


spherical_jn, spherical_yn = _spherical("spherical_jn"), _spherical("spherical_yn")
spherical_in, spherical_kn = _spherical("spherical_in"), _spherical("spherical_kn")
