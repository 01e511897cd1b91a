"""The singular value decomposition and the pseudo-inverse.

`factors` are the thin `(u, s, vh)`; see `ops.linalg.factors`.
"""

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import Gradient
from autograd.core.tensor import Tensor
from autograd.core.types import Array, ArrayType, NDArray, Shaped
from autograd.kernels import backend, linalg
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.linalg.eigen import eigenvectors, share_gradient, share_tangent
from autograd.ops.linalg.factors import Factors, attach, batch_all, column_dots, constant_op
from autograd.ops.linalg.masks import live_matrices, of_live_matrices, only_columns
from autograd.ops.linalg.matmul import matmul
from autograd.ops.linalg.projectors import projector
from autograd.ops.linalg.results import lapack_dtype, per_pair, real_dtype
from autograd.ops.linalg.solvers import adjoint
from autograd.ops.results import type_of
from autograd.ops.shape import swap


def _svd(a: NDArray, full: bool = False) -> tuple[NDArray, ...]:
    return tuple(backend.gaps.svd(a, full))


def _svd_or_nan(a: NDArray) -> tuple[NDArray, ...]:
    """The thin SVD, with NaN for a matrix that is not finite.

    Rules use this, because LAPACK may raise an error for a matrix whose result was discarded.
    """
    if backend.surely_finite(a):
        return _svd(a)
    finite = np.all(np.isfinite(a), axis=(-2, -1), keepdims=True)
    u, s, vh = _svd(np.where(finite, a, 0))
    return np.where(finite, u, np.nan), np.where(finite[..., 0], s, np.nan), vh


def _svd_result(a: Shaped, full: bool = False) -> tuple[ArrayType, ArrayType, ArrayType]:
    (*stack, m, n), dtype = a.shape, lapack_dtype(a)
    k = min(m, n)
    return (
        ArrayType((*stack, m, m if full else k), dtype),
        ArrayType((*stack, k), real_dtype(dtype)),
        ArrayType((*stack, n if full else k, n), dtype),
    )


def _values_result(a: Shaped, *factors: Shaped) -> ArrayType:
    return type_of(factors[1]) if factors else _svd_result(a)[1]


svd = constant_op("svd", _svd, _svd_result)
svd_or_nan = constant_op("svd_or_nan", _svd_or_nan, _svd_result)
shares = constant_op(
    "singular_shares",
    lambda a, *factors: linalg.spectra.singular_shares(a, *factors or _svd(a)),
    lambda a, *factors: per_pair(_values_result(a, *factors)),
)


def _gram(a: Array, s: Array) -> tuple[Array, Array]:
    """`a^H a` and `s`, with the largest singular value as the unit so that no square overflows."""
    scale = np.where(s[..., :1] > 0, s[..., :1], 1)
    a = a / scale[..., None]
    return matmul(adjoint(a), a), s / scale


def singular_vectors(a: Array, u: Array, s: Array, vh: Array) -> tuple[Array, Array]:
    """The singular vectors `u` and `v`, with their derivatives with respect to `a` attached.

    Only the derivatives go by way of the Gram matrix. The gaps between its eigenvalues are computed
    from `s`, so squaring the matrix loses no digits.
    """
    if not isinstance(a, Tensor) or not s.size:
        return u, adjoint(vh)
    if a.shape[-2] < a.shape[-1]:
        return singular_vectors(adjoint(a), adjoint(vh), s, adjoint(u))[::-1]
    gram, roots = _gram(a, s)
    v = eigenvectors(gram, "gram", roots, adjoint(vh))
    null = (roots <= linalg.spectra.rounding(s.dtype, s.shape[-1]))[..., None, :]
    lengths = np.where(null, 1, singular_values(a, u, s, vh)[..., None, :])
    return attach(u, matmul(a, v) / lengths, null), v


def _values_vjp(g: Array, a: Array, factors: Factors, live: Array | None) -> Gradient:
    factors = factors or svd_or_nan.outputs(a)
    u, v = singular_vectors(a, *factors)
    g, columns = share_gradient(shares(a, *factors), g, live)
    d = matmul(only_columns(conj(u) * g, columns), swap(only_columns(v, columns)))
    return of_live_matrices(d, columns)


def _values_jvp(t: Array, a: Array, factors: Factors) -> Array:
    factors = factors or svd_or_nan.outputs(a)
    u, v = singular_vectors(a, *factors)
    parts, slopes = shares(a, *factors), column_dots(conj(u), matmul(t, v)).real
    # A zero singular value is a kink, where the slope is taken as zero. The added term keeps that
    # slope a function of `a`, so that a higher derivative does not mistake it for a constant.
    kinks = (parts == 0).all(axis=-1)
    return share_tangent(parts, slopes) + 0 * np.where(kinks, slopes[..., 0, :], 0)


singular_values: Op = define_op(
    "singular_values",
    lambda a, *factors: backend.copy(factors[1]) if factors else backend.gaps.svd(a, False, False),
    kind=Kind.GENERAL,
    result=_values_result,
    vjp=[_values_vjp],
    jvp=[_values_jvp],
    batch=batch_all,
)


def _pinv_vjp(g: Array, a: Array, out: Array) -> Array:
    if a.shape[-2] < a.shape[-1]:
        return swap(_pinv_vjp(swap(g), swap(a), swap(out)))
    # In this order no product is larger than `a`, which may be very tall.
    x, g = adjoint(out), swap(g)
    inside = matmul(x, matmul(adjoint(g), x))
    tall, wide = matmul(g, matmul(out, x)), matmul(x, matmul(out, g))
    return conj(tall - matmul(a, matmul(out, tall)) + wide - matmul(wide, matmul(out, a)) - inside)


def _pinv_result(a: Shaped, *known: Shaped) -> ArrayType:
    if known:
        return type_of(known[0])
    *stack, m, n = a.shape
    return ArrayType((*stack, n, m), lapack_dtype(a) if m and n else a.dtype)


# `known` holds the pseudo-inverse, if the caller has computed it. The derivative is taken among the
# matrices of the same rank, because NumPy's cutoff keeps the rank under a small change.
pseudoinverse = define_op(
    "pseudoinverse",
    lambda a, *known: backend.copy(known[0]) if known else backend.gaps.pinv(a),
    kind=Kind.GENERAL,
    result=_pinv_result,
    vjp=[_pinv_vjp],
    spread=live_matrices,
    batch=batch_all,
)


def truncated(a: Array, u: Array, s: Array, vh: Array, kept: Array) -> Array:
    """`a` with only the `kept` singular values."""
    if a.shape[-2] < a.shape[-1]:
        return adjoint(truncated(adjoint(a), adjoint(vh), s, adjoint(u), kept))
    gram, roots = _gram(a, s)
    return matmul(a, projector(gram, roots, adjoint(vh), kept))
