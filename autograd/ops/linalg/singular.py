"""The singular value decomposition and the pseudo-inverse. `factors` are the thin `(u, s, vh)`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Op
from autograd.core.rules import Joint
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.kernels import backend, linalg
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.linalg.eigen import Factors, eigenvectors, mixed, share_out
from autograd.ops.linalg.factors import (
    attach,
    batch_all,
    column_dots,
    factoring,
    live_matrices,
    of_live_matrices,
    only,
)
from autograd.ops.linalg.matmul import matmul
from autograd.ops.linalg.solvers import adjoint, identity
from autograd.ops.shape import swap


def _svd(a: Any, full: bool = False) -> tuple[Any, ...]:
    return tuple(backend.gaps.svd(a, full))


def _svd_or_nan(a: Any) -> tuple[Any, ...]:
    """For derivatives. LAPACK may give up on a matrix that is not finite, and yet discarded."""
    if backend.surely_finite(a):
        return _svd(a)
    finite = np.isfinite(a).all(axis=(-2, -1), keepdims=True)
    u, s, vh = _svd(np.where(finite, a, 0))
    return np.where(finite, u, np.nan), np.where(finite[..., 0], s, np.nan), vh


svd = factoring("svd", _svd, False)
svd_or_nan = factoring("svd_or_nan", _svd_or_nan)
shares = factoring(
    "singular_shares", lambda a, *factors: linalg.spectra.singular_shares(a, *factors or _svd(a))
)


def _gram(a: Array, s: Array) -> tuple[Array, Array]:
    """`a^H a` and `s`, with the largest singular value as the unit so that no square overflows."""
    scale = np.where(s[..., :1] > 0, s[..., :1], 1)
    a = a / scale[..., None]
    return matmul(adjoint(a), a), s / scale


def singular_vectors(a: Array, u: Array, s: Array, vh: Array) -> tuple[Array, Array]:
    """The constants `u` and `v`, as functions of `a`.

    Only derivatives go by way of the Gram matrix. Its gaps come from `s`, and lose no digits.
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


def _values_vjp(g: Array, a: Array, factors: Factors, live: Array) -> Array:
    factors = factors or svd_or_nan(a)
    u, v = singular_vectors(a, *factors)
    g, columns = share_out(shares(a, *factors), g, live)
    return of_live_matrices(matmul(only(conj(u) * g, columns), swap(only(v, columns))), columns)


def _values_jvp(t: Array, a: Array, factors: Factors) -> Array:
    factors = factors or svd_or_nan(a)
    u, v = singular_vectors(a, *factors)
    parts, slopes = shares(a, *factors), column_dots(conj(u), matmul(t, v)).real
    # A zero singular value is a kink. Its slope of zero must not pass for a constant one.
    kinks = (parts == 0).all(axis=-1)
    return mixed(parts, slopes) + 0 * np.where(kinks, slopes[..., 0, :], 0)


singular_values: Op = define_op(
    "singular_values",
    lambda a, *factors: backend.copy(factors[1]) if factors else backend.gaps.svd(a, False, False),
    vjp=[_values_vjp],
    jvp=[_values_jvp],
    batch=batch_all,
    samples=lambda array: [(array(3, 2),), (array(2, 2, 3),)],
)


def _pinv_vjp(g: Array, a: Array, out: Array) -> Array:
    if a.shape[-2] < a.shape[-1]:
        return swap(_pinv_vjp(swap(g), swap(a), swap(out)))
    # In this order no product is larger than `a`, which may be very tall.
    x, g = adjoint(out), swap(g)
    inside = matmul(x, matmul(adjoint(g), x))
    tall, wide = matmul(g, matmul(out, x)), matmul(x, matmul(out, g))
    return conj(tall - matmul(a, matmul(out, tall)) + wide - matmul(wide, matmul(out, a)) - inside)


# The derivative is that along the matrices of the same rank, as NumPy's cutoff keeps the rank.
pseudoinverse = define_op(
    "pseudoinverse",
    lambda a, *known: backend.copy(known[0]) if known else backend.gaps.pinv(a),
    vjp=[_pinv_vjp],
    spread=live_matrices,
    batch=batch_all,
    samples=lambda array: [
        (a + np.eye(*a.shape[-2:], dtype=a.dtype),)
        for a in (array(3, 2, low=-0.3, high=0.3), array(2, 2, 3, low=-0.3, high=0.3))
    ],
)


def _split(gram: Any) -> Sequence[Any]:
    """For want of a `cut`: the roots of the eigenvalues, the vectors, and only the largest kept."""
    w, v = backend.gaps.eigh(_even(gram))
    return np.sqrt(w), v, w == w[..., -1:]


def _projector(gram: Any, *cut: Any) -> Any:
    _, v, kept = cut or _split(gram)
    return (v * kept[..., None, :]) @ adjoint(v)


def _even(x: Array) -> Array:
    return (x + adjoint(x)) / 2


def _slope_vjp(
    g: Array, gram: Array, b: Array, cut: Factors, out: Array, wanted: Sequence[bool]
) -> tuple[Array, Array]:
    c = swap(g)
    y = projector_slope(gram, c, *cut)
    if not wanted[0]:
        return None, swap(y)
    # From differentiating `gram @ P == P @ gram` and `P @ P == P` twice.
    sign = 2 * projector(gram, *cut) - identity(gram)
    across = matmul(matmul(b, y) - matmul(y, b) + matmul(c, out) - matmul(out, c), sign)
    second = projector_slope(gram, across, *cut) - matmul(sign, matmul(out, y) + matmul(y, out))
    return swap(_even(second)), swap(y)


def _gram_sample(array: Any) -> Any:
    a = array(3, 3, low=-0.3, high=0.3)
    return a + np.diag([1, 2, 4]).astype(a.dtype)


# Onto some eigenvectors of a Gram matrix. A tie within the kept ones or the others does no harm.
projector: Op = define_op(
    "projector",
    _projector,
    vjp=[lambda g, gram, cut: swap(_even(projector_slope(gram, swap(g), *cut)))],
    spread=live_matrices,
    batch=batch_all,
    samples=lambda array: [(_gram_sample(array),)],
)
projector_slope: Op = define_op(
    "projector_slope",
    lambda gram, b, *cut: linalg.spectra.projector_slope(b, *cut or _split(gram)),
    vjp=Joint(_slope_vjp, "gram b"),
    spread=live_matrices,
    batch=batch_all,
    samples=lambda array: [(_gram_sample(array), array(3, 3))],
)


def truncated(a: Array, u: Array, s: Array, vh: Array, kept: Array) -> Array:
    """`a` with only the `kept` singular values."""
    if a.shape[-2] < a.shape[-1]:
        return adjoint(truncated(adjoint(a), adjoint(vh), s, adjoint(u), kept))
    gram, roots = _gram(a, s)
    return matmul(a, projector(gram, roots, adjoint(vh), kept))
