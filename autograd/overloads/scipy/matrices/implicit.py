"""Ops whose rules come from differentiating the equation that their result satisfies.

Each takes that result as a last, constant argument `known`, and computes it only if given none.
The rules work on conjugated gradients, for which the formulas read as in the real case.
"""

from collections.abc import Sequence

import numpy as np
import scipy.linalg

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.rules import Joint
from autograd.core.types import Array, ArrayType, NDArray, Shaped
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.linalg.factors import batch_all
from autograd.ops.linalg.masks import live_matrices
from autograd.ops.linalg.matmul import matmul
from autograd.ops.linalg.results import lapack_dtype, square_result
from autograd.ops.linalg.solvers import adjoint, hermitian_part, identity, inv, solve
from autograd.ops.shape import swap
from autograd.overloads.scipy.linalg_ops import sylvester, triangular


def _eliminate(a: NDArray, upper: NDArray, *known: NDArray) -> NDArray:
    out = (known[0] if known else a).astype(lapack_dtype(a))
    for k in range(0 if known else a.shape[-1]):
        out[..., k + 1 :, k] /= out[..., k, k, None]
        out[..., k + 1 :, k + 1 :] -= out[..., k + 1 :, k, None] * out[..., None, k, k + 1 :]
    return out


def _eliminated_vjp(g: Array, upper: Array, out: Array) -> Array:
    left, right = np.where(upper, identity(out), out), np.where(upper, out, 0)
    from_left = matmul(swap(left), np.where(upper, 0, g))
    inner = np.where(upper, matmul(np.where(upper, g, 0), swap(right)), from_left)
    return swap(solve(right, swap(triangular(swap(left), inner, False, True))))


# The factors of a square `a == L @ U` without pivoting, in one matrix. The mask `upper` marks the
# entries of `U`. If the result is known, the mask may include blocks on the diagonal.
eliminated: Op = define_op(
    "scipy_eliminated",
    _eliminate,
    kind=Kind.GENERAL,
    result=square_result,
    vjp=[_eliminated_vjp],
    spread=live_matrices,
    batch=batch_all,
)


def _polar_factor(a: NDArray, *known: NDArray) -> NDArray:
    if known:
        return known[0].astype(lapack_dtype(a))
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    return u @ vh


def _polar_factor_vjp(g: Array, a: Array, out: Array) -> Array:
    g, stretch = conj(g), matmul(adjoint(out), a)
    inside = matmul(adjoint(out), g)
    d = matmul(out, sylvester(stretch, stretch, inside - adjoint(inside)))
    if a.shape[-2] > a.shape[-1]:
        d = d + matmul(g - matmul(out, inside), inv(stretch, False))
    return conj(d)


# The nearest matrix with orthonormal columns to a square or tall `a`. Unlike the singular vectors
# that it is made of, it has a derivative where singular values tie.
polar_factor: Op = define_op(
    "scipy_polar_factor",
    _polar_factor,
    kind=Kind.GENERAL,
    result=square_result,
    vjp=[_polar_factor_vjp],
    spread=live_matrices,
    batch=batch_all,
)


def _riccati_result(a: Shaped, b: Shaped, q: Shaped, r: Shaped, s: Shaped, *_: object) -> ArrayType:
    return ArrayType(a.shape, lapack_dtype(a, b, q, r, s))


def _riccati(
    a: NDArray, b: NDArray, q: NDArray, r: NDArray, s: NDArray, discrete: bool, *known: NDArray
) -> NDArray:
    dtype = lapack_dtype(a, b, q, r, s)
    if known:
        return known[0].astype(dtype)
    solver = scipy.linalg.solve_discrete_are if discrete else scipy.linalg.solve_continuous_are
    a, b, q, r, s = (x.astype(np.result_type(dtype, float)) for x in (a, b, q, r, s))
    q, r, out = hermitian_part(q), hermitian_part(r), np.empty(a.shape, dtype)
    for k in np.ndindex(a.shape[:-2]):
        out[k] = solver(a[k], b[k], q[k], r[k], s=s[k])
    return out


def _riccati_vjp(
    g: Array, a: Array, b: Array, r: Array, s: Array, discrete: bool, out: Array
) -> Sequence[Array]:
    # The solution is the cost of the optimal feedback `gain`, and is stationary in that gain. So it
    # changes as the solution of the closed loop's Lyapunov equation does, with the gain held fixed.
    g, r, pulled = hermitian_part(conj(g)), hermitian_part(r), matmul(adjoint(b), out)
    if discrete:
        gain = solve(r + matmul(pulled, b), matmul(pulled, a) + adjoint(s))
        loop = a - matmul(b, gain)
        # The Cayley transform turns the discrete Lyapunov equation into a continuous one.
        inverse = inv(loop + identity(loop), False)
        turned = identity(loop) - 2 * inverse
        to_q = sylvester(turned, adjoint(turned), -2 * matmul(inverse, matmul(g, adjoint(inverse))))
        to_a = 2 * matmul(out, matmul(loop, to_q))
    else:
        gain = solve(r, pulled + adjoint(s))
        loop = a - matmul(b, gain)
        to_q = sylvester(loop, adjoint(loop), -g)
        to_a = 2 * matmul(out, to_q)
    across = matmul(to_q, adjoint(gain))
    to_b, to_r = -matmul(to_a, adjoint(gain)), matmul(gain, across)
    return [conj(d) for d in (to_a, to_b, to_q, to_r, -2 * across)]


# The stabilising solution of an algebraic Riccati equation, for the Hermitian parts of `q` and `r`.
riccati: Op = define_op(
    "scipy_riccati",
    _riccati,
    kind=Kind.GENERAL,
    result=_riccati_result,
    vjp=Joint(_riccati_vjp, "a b q r s"),
    spread=live_matrices,
    batch=batch_all,
)
