"""The singular value decomposition, and what SciPy makes from it: inverses, fits and norms."""

from typing import Any

import numpy as np
import scipy.linalg

from autograd.core.types import Array
from autograd.ops.linalg import singular
from autograd.ops.linalg.factors import undefined
from autograd.ops.linalg.solvers import adjoint, hermitian
from autograd.ops.shape import stop_gradient
from autograd.overloads.linalg.decompositions import inverse_from_svd, svd_with_derivatives
from autograd.overloads.scipy.answers import answer, rule_of
from autograd.overloads.scipy.matrices.unitary import hessenberg_basis


@rule_of(scipy.linalg.svd, a=-1)
def svd(value: Any, a: Array, compute_uv: bool) -> Any:
    if not compute_uv:
        return answer(value, singular.singular_values(a))
    return tuple(svd_with_derivatives(a, *value))


@rule_of(scipy.linalg.null_space, A=2)
def null_space(value: Array, A: Array) -> Array:
    (m, n), count = A.shape, value.shape[1]
    if not count or not m:
        return value
    if count != n - m:
        return answer(value, adjoint(svd(A)[2][n - count :]))

    # The basis is made of the last columns of a product of reflectors. For a very wide matrix they
    # are those of a QR factorisation, and otherwise those of the reduction to bidiagonal form.
    def agrees(basis: Array) -> Array:
        return abs(stop_gradient(basis) - value).max() < float(np.finfo(value.dtype).eps) ** 0.25

    tall = adjoint(A)
    direct = np.linalg.qr(tall, "complete")[0][:, m:]
    reduced = np.linalg.qr(tall @ hessenberg_basis(A @ tall), "complete")[0][:, m:]
    return answer(value, np.where(agrees(direct), direct, undefined(reduced, ~agrees(reduced))))


def _inverse_of_rank(a: Array, rank: Array, *cutoffs: object) -> Array:
    """The pseudo-inverse over the `rank` largest singular values, which `cutoffs` have chosen."""
    factors = singular.svd.outputs(a, False)
    is_default = all(cutoff is None for cutoff in cutoffs)
    return inverse_from_svd(a, factors, np.arange(min(a.shape)) < rank, 0 if is_default else 1)


def _inverse(value: Any, a: Array, atol: object, rtol: object, return_rank: bool) -> Any:
    inverse = value[0] if return_rank else value
    rank = np.rint(np.sum(stop_gradient(a) * inverse.T).real)  # It is the trace of a projector.
    if atol is not None or rtol is not None:
        inverse = answer(inverse, _inverse_of_rank(a, rank, atol, rtol))
    elif a.size:
        inverse = answer(inverse, singular.pseudoinverse(a, inverse))
    return (inverse, value[1]) if return_rank else inverse


@rule_of(scipy.linalg.pinv, a=2)
def pinv(value: Any, a: Array, atol: object, rtol: object, return_rank: bool) -> Any:
    return _inverse(value, a, atol, rtol, return_rank)


@rule_of(scipy.linalg.pinvh, a=2)
def pinvh(value: Any, a: Array, atol: object, rtol: object, lower: bool, return_rank: bool) -> Any:
    return _inverse(value, hermitian(a, upper=not lower), atol, rtol, return_rank)


@rule_of(scipy.linalg.lstsq, a=2, b=2)
def lstsq(value: tuple[Any, ...], a: Array, b: Array, cond: object) -> tuple[Any, ...]:
    x, residues, rank, s = value
    x = answer(x, _inverse_of_rank(a, rank, cond) @ b) if a.size else x
    if residues.size:
        error = b - a @ x
        residues = answer(residues, (np.conj(error) * error).real.sum(axis=0))
    return x, residues, rank, s if s is None else answer(s, singular.singular_values(a))


@rule_of(scipy.linalg.norm, a=-1)
def norm(value: Array, a: Array, ord: Any, axis: Any, keepdims: bool) -> Array:
    return answer(value, np.linalg.norm(a, ord, axis, keepdims))
