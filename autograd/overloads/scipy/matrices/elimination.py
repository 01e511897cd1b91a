"""The factorisations by Gaussian elimination, LU and LDL. SciPy's pivots are held fixed."""

import numpy as np
import scipy.linalg

from autograd.core.operands import floating
from autograd.core.types import Array, NDArray
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.linalg import solvers
from autograd.ops.shape import stop_gradient, swap
from autograd.overloads.scipy.answers import answer, computed, rule_of
from autograd.overloads.scipy.arrays import as_columns, rows
from autograd.overloads.scipy.linalg_ops import triangular
from autograd.overloads.scipy.matrices.implicit import eliminated


def _row_order(exchanges: NDArray, count: int) -> NDArray:
    """The order in which LAPACK's row `exchanges` leave `count` rows."""
    order = np.arange(count)
    for k, other in enumerate(exchanges):
        order[k], order[other] = order[other], order[k]
    return order


def packed_factors(a: Array, packed: Array, exchanges: Array) -> Array:
    """The result `packed` of `lu_factor`, as a differentiable function of `a`."""
    if not a.size:
        return packed
    (m, n), k = a.shape, min(a.shape)
    a = a[computed(_row_order, exchanges, m)]
    corner = eliminated(a[:k, :k], np.tri(k, dtype=bool).T, packed[:k, :k])
    if m > n:
        corner = np.concatenate([corner, triangular(corner.T, a[k:].T, True, False).T])
    elif m < n:
        corner = np.concatenate([corner, triangular(corner, a[:, k:], True, True)], 1)
    return answer(packed, corner)


@rule_of(scipy.linalg.lu_factor, a=2)
def lu_factor(value: tuple[Array, Array], a: Array) -> tuple[Array, Array]:
    return packed_factors(np.atleast_2d(a), *value), value[1]


def _quiet_factors(a: NDArray) -> tuple[NDArray, NDArray]:
    """`lu_factor` without its warning for a singular matrix, which `lu` does not give."""
    return tuple(scipy.linalg.get_lapack_funcs("getrf", (a,))(a)[:2])


@rule_of(scipy.linalg.lu, a=2)
def lu(value: tuple[Array, ...], a: Array, permute_l: bool) -> tuple[Array, ...]:
    if not a.size:
        return value
    (m, _), k = a.shape, min(a.shape)
    constant, exchanges = computed(_quiet_factors, a)
    packed = packed_factors(a, constant, exchanges)
    left = np.tril(packed[:, :k], -1)
    if permute_l:
        left = left[np.argsort(computed(_row_order, exchanges, m))]
    return *value[:-2], answer(value[-2], left), answer(value[-1], np.triu(packed[:k]))


def solved_by_factors(packed: Array, exchanges: Array, b: Array, trans: int) -> Array:
    """The solution that `lu_solve` gives, as a matrix."""
    order = computed(_row_order, exchanges, len(b))
    packed, b = floating(packed), as_columns(b)
    if not trans:
        return triangular(packed, triangular(packed, rows(b, order), True, True), False, False)
    packed = swap(conj(packed) if trans == 2 else packed)
    return triangular(packed, triangular(packed, b, True, False), False, True)[np.argsort(order)]


@rule_of(scipy.linalg.lu_solve, lu_and_piv=(2, 1), b=2)
def lu_solve(value: Array, lu_and_piv: tuple[Array, Array], b: Array, trans: int) -> Array:
    return answer(value, solved_by_factors(*lu_and_piv, b, trans))


@rule_of(scipy.linalg.ldl, A=2)
def ldl(value: tuple[Array, ...], A: Array, lower: bool, hermitian: bool) -> tuple[Array, ...]:
    if not A.size:
        return value
    (outer, blocks, permutation), a = value, np.atleast_2d(A)
    below = np.tri(len(a), dtype=bool)
    if hermitian:
        a = solvers.hermitian(a, upper=not lower)
    else:
        a = np.where(below if lower else below.T, a, a.T)
    # In this order `outer` is lower triangular, and `blocks @ outer.T` is the rest of a block LU.
    step = slice(None, None, 1 if lower else -1)
    order = permutation[step]
    left, middle = stop_gradient(outer[order][:, step]), blocks[step, step]
    in_block = (middle != 0) | solvers.identity(a)
    upper = in_block | below.T
    right = middle @ swap(conj(left) if hermitian else left)
    packed = eliminated(a[order][:, order], upper, np.where(upper, right, left))
    left = np.where(upper, 0, packed)[np.argsort(order)][:, step]
    middle = np.where(in_block, packed, 0)[step, step]
    return answer(outer, left), answer(blocks, middle), permutation
