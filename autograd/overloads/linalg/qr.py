"""`numpy.linalg.qr`, in each of its modes.

Only the reduced factor `Q` has an op with derivative rules. Every other result has LAPACK's value,
and takes its derivative from a formula in terms of that `Q`.

LAPACK's complete `Q` is a product of Householder reflectors, which can be written `I - Y T Y^H`.
The columns of `Y` are the reflectors' vectors, and `T` is triangular with their scales on its
diagonal. So for the `k` reduced columns, `I - Q` is `Y T Y[:k]^H`. The formulas for the modes
"complete" and "raw" both start from this difference.
"""

from typing import Literal

import numpy as np
from numpy.linalg._linalg import QRResult
from numpy.typing import ArrayLike

from autograd.core.overloading import implements
from autograd.core.types import Array
from autograd.ops.families import constant
from autograd.ops.linalg import orthogonal, solvers
from autograd.ops.linalg.factors import attach, undefined
from autograd.ops.linalg.matmul import matmul
from autograd.ops.linalg.solvers import adjoint
from autograd.ops.shape import stop_gradient, swap
from autograd.overloads.linalg.solvers import float_matrices


@implements(np.linalg.qr)
def qr(
    a: ArrayLike, mode: Literal["reduced", "complete", "r", "raw"] = "reduced"
) -> tuple[Array, Array] | Array:
    a = float_matrices(a)
    if mode not in ("reduced", "complete", "r", "raw"):
        np.linalg.qr(np.ones((1, 1)), mode)  # NumPy raises, or warns that the name is deprecated.
        return swap(_reflectors(a)[0]) if mode in ("e", "economic") else reduced_qr(a)
    if mode == "raw":
        return _reflectors(a)
    if mode == "complete":
        return _factors(a, "complete")
    return reduced_qr(a).R if mode == "r" else reduced_qr(a)


def reduced_qr(a: Array) -> QRResult:
    """The factors of `np.linalg.qr(a)`, for matrices that have already been checked."""
    return _factors(a, "reduced")


def _factors(a: Array, mode: Literal["reduced", "complete"]) -> QRResult:
    return qr_with_derivatives(a, *orthogonal.qr.outputs(a, mode))


def qr_with_derivatives(a: Array, left: Array, right: Array) -> QRResult:
    """LAPACK's constant factors, reduced or complete, as differentiable functions of `a`."""
    k = min(a.shape[-2:])
    q, r = _with_derivatives(a, left[..., :k], right[..., :k, :])
    if left.shape[-1] > k:
        q = np.concatenate([q, _complement(q, left[..., k:])], -1)
        r = np.concatenate([r, right[..., k:, :]], -2)
    return QRResult(q, r)


def _with_derivatives(a: Array, q: Array, r: Array) -> tuple[Array, Array]:
    """The constant reduced factors `q` and `r`, as differentiable functions of `a`."""
    k = q.shape[-1]
    q = orthogonal.orthonormal(a[..., :k], q, r[..., :k])
    q = undefined(q, orthogonal.dependent(r[..., :k]))
    return q, np.triu(attach(r, matmul(adjoint(q), a)))


def _identity_minus(q: Array) -> Array:
    return constant(np.eye(*q.shape[-2:], dtype=q.dtype), q) - q


def _complement(q: Array, rest: Array) -> Array:
    """The constant columns `rest` that complete `q`, as a differentiable function of `q`."""
    (m, k), z = q.shape[-2:], _identity_minus(q)
    # Each reflector multiplies this determinant by at least 1 in size. But LAPACK skips a reflector
    # whose column is already zero below the diagonal. That makes it 0, and leaves no derivative.
    skipped = ~(np.linalg.slogdet(stop_gradient(z[..., :k, :]))[1] > -1)[..., None, None]
    top = np.where(skipped, solvers.identity(q), z[..., :k, :])
    return attach(rest, -matmul(z, solvers.solve(adjoint(top), adjoint(z[..., k:m, :]))), skipped)


def _reflectors(a: Array) -> tuple[Array, Array]:
    """The result of the mode "raw": `R` and `Y` packed into one matrix, and the scales."""
    packed, scales = orthogonal.qr.outputs(a, "raw")
    if not a.size:
        return packed, scales
    q, r = reduced_qr(a)
    # Gaussian elimination of `I - Q`, without row exchanges, has `Y` as its lower factor and the
    # scales as its pivots.
    z, skipped, columns, pivots = _identity_minus(q), scales == 0, [], []
    for j in range(q.shape[-1]):
        pivots.append(z[..., j, 0])
        columns.append(z[..., 0] / np.where(skipped[..., j], 1, pivots[-1])[..., None])
        z = z[..., 1:] - columns[-1][..., None] * z[..., j, None, 1:]
    (m, n), k = a.shape[-2:], q.shape[-1]
    # A skipped reflector has no derivative, unless it is the last row's, with nothing below it.
    no_derivative = skipped & constant(np.arange(k) < m - 1, a)
    below = np.tril(undefined(np.stack(columns, -1), no_derivative[..., None, :]), -1)
    stack = [(0, 0)] * (a.ndim - 2)
    both = np.pad(r, [*stack, (0, m - k), (0, 0)]) + np.pad(below, [*stack, (0, 0), (0, n - k)])
    return attach(packed, swap(both)), attach(scales, np.stack(pivots, -1), no_derivative)
