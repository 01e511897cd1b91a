"""The factorisations with a unitary factor, other than the eigenvalue problems and the SVD."""

from typing import Any

import numpy as np
import scipy.linalg

from autograd.core.types import Array
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.linalg.determinants import cofactors
from autograd.ops.linalg.factors import undefined
from autograd.ops.linalg.solvers import adjoint
from autograd.ops.shape import stop_gradient
from autograd.overloads.linalg.qr import qr_with_derivatives
from autograd.overloads.scipy.answers import aligned, answer, computed, rule_of
from autograd.overloads.scipy.matrices.implicit import polar_factor

# Older releases of SciPy transpose a complex matrix there without conjugating it.
_PROCRUSTES_CONJUGATES = scipy.linalg.orthogonal_procrustes([[1j]], [[1.0]])[0][0, 0].imag < 0


def _thin_qr(a: Array, pivoting: bool) -> tuple[Array, Array]:
    q, r, *order = computed(scipy.linalg.qr, a, mode="economic", pivoting=pivoting)
    return qr_with_derivatives(a[:, order[0]] if pivoting else a, q, r)


def _padded(r: Array, rows: int) -> Array:
    return np.pad(r, [(0, rows - len(r)), (0, 0)])


@rule_of(scipy.linalg.qr, a=2)
def qr(value: Any, a: Array, mode: str, pivoting: bool) -> tuple[Any, ...]:
    if not a.size:
        return tuple(value)
    if mode == "r":
        return answer(value[0], _padded(_thin_qr(a, pivoting)[1], len(value[0]))), *value[1:]
    a = a[:, value[2]] if pivoting else a
    if mode != "raw":
        return *qr_with_derivatives(a, *value[:2]), *value[2:]
    packed, scales = np.linalg.qr(a, "raw")
    r = answer(value[1], np.triu(packed.T[: len(value[1])]))
    return (answer(value[0][0], packed.T), answer(value[0][1], scales)), r, *value[2:]


@rule_of(scipy.linalg.qr_multiply, a=2, c=2)
def qr_multiply(
    value: tuple[Array, ...], a: Array, c: Array, mode: str, pivoting: bool, conjugate: bool
) -> tuple[Array, ...]:
    if not a.size:
        return value
    q, r = _thin_qr(a, pivoting)
    q = conj(q) if conjugate else q
    return answer(value[0], q @ c if mode == "left" else c @ q), answer(value[1], r), *value[2:]


def _mirrored(x: Array) -> Array:
    """The adjoint with both axes reversed, which turns an RQ factorisation into a QR one."""
    return adjoint(x[::-1, ::-1])


@rule_of(scipy.linalg.rq, a=2)
def rq(value: Any, a: Array, mode: str) -> Any:
    if not a.size:
        return value
    r, q = computed(scipy.linalg.rq, a) if mode == "r" else value
    q, r = map(_mirrored, qr_with_derivatives(_mirrored(a), _mirrored(q), _mirrored(r)))
    return answer(value, r) if mode == "r" else (r, q)


def hessenberg_basis(a: Array) -> Array:
    """The `Q` of `hessenberg`. Arnoldi's recurrence from the first axis gives its derivatives."""
    q = computed(scipy.linalg.hessenberg, a, calc_q=True)[1]
    basis = q[:, :1]
    for k in range(1, len(a)):
        column = a @ basis[:, -1:]
        column = column - basis @ (adjoint(basis) @ column)
        column = aligned(q[:, k : k + 1], column / np.linalg.norm(column), 0)
        basis = np.concatenate([basis, column], 1)
    return basis


@rule_of(scipy.linalg.hessenberg, a=2)
def hessenberg(value: Any, a: Array, calc_q: bool) -> Any:
    if len(a) <= 2:
        return (answer(value[0], a), value[1]) if calc_q else answer(value, a)
    q = hessenberg_basis(a)
    h = np.triu(adjoint(q) @ a @ q, -1)
    return (answer(value[0], h), answer(value[1], q)) if calc_q else answer(value, h)


@rule_of(scipy.linalg.schur, a=2)
def schur(value: tuple[Array, ...], a: Array) -> Any:
    t, z = value[:2]
    if z.dtype.kind == "c":  # The phases of complex Schur vectors are left to LAPACK's iteration.
        return NotImplemented
    if not a.size:
        return value
    # As `a` changes, this carries each invariant subspace along, in whatever order they come.
    v = np.linalg.eig(a)[1]
    moved = (v @ np.linalg.solve(stop_gradient(v), z)).real
    q = aligned(z, np.linalg.qr(moved)[0], 0)
    # LAPACK turns each 2 by 2 block until its diagonal entries are equal.
    blocks, form = np.diagonal(t, -1) != 0, q.T @ a @ q
    across = np.where(blocks, np.diagonal(form, 1) + np.diagonal(form, -1), 1)
    angles = np.where(blocks, np.arctan(np.diff(np.diagonal(form)) / across) / 2, 0)
    cosines, sines = np.cos(np.pad(angles, (0, 1)) + np.pad(angles, (1, 0))), np.sin(angles)
    q = q @ (np.diag(cosines) + np.diag(sines, -1) - np.diag(sines, 1))
    kept = np.tri(len(a), dtype=bool).T | (t != 0)
    return answer(t, np.where(kept, q.T @ a @ q, 0)), answer(z, q), *value[2:]


def _nearest_unitary(a: Array, value: Array) -> Array:
    """The unitary polar factor `value`. Its derivative is NaN if the rank of `a` is too low."""
    m, n = a.shape[-2:]
    if m < n:
        return adjoint(_nearest_unitary(adjoint(a), adjoint(value)))
    if not a.size:
        return value
    s = np.linalg.svdvals(stop_gradient(a))[..., None, :]
    is_lost = s <= 100 * float(np.finfo(s.dtype).eps) * s[..., :1]
    if m == n > 1 and a.dtype.kind != "c":
        # A real square matrix may lack one rank, as it does for points in a plane. Its cofactors
        # have the same polar factor up to a sign, and adding them restores the rank.
        s, is_lost = np.where(is_lost, 1, s)[..., :-1], is_lost[..., :-1]
        a = a / np.exp(np.log(s).mean(axis=-1, keepdims=True))
        a = a + np.sign(np.linalg.det(value))[..., None, None] * cofactors(a)
    return undefined(polar_factor(a, value), is_lost[..., -1:])


@rule_of(scipy.linalg.polar, a=-1)
def polar(value: tuple[Array, Array], a: Array, side: str) -> tuple[Array, Array]:
    u = _nearest_unitary(a, value[0])
    return u, answer(value[1], adjoint(u) @ a if side == "right" else a @ adjoint(u))


@rule_of(scipy.linalg.orthogonal_procrustes, A=2, B=2)
def orthogonal_procrustes(value: tuple[Array, Array], A: Array, B: Array) -> tuple[Array, Array]:
    product = (adjoint(A) if _PROCRUSTES_CONJUGATES else A.T) @ B
    scale = np.linalg.svdvals(product).sum()
    return _nearest_unitary(product, value[0]), answer(value[1], scale)
