"""Linear systems, inverses and the Cholesky factor, with helpers for the triangles of a matrix.

Each op works on a stack of matrices, and `swap` transposes each matrix. In a rule, `g` is the
result's gradient, `t` is an operand's tangent, and `live` is the mask of Note [Masks].
"""

from collections.abc import Sequence

import numpy as np

from autograd.core.op import Effect, Kind, Op
from autograd.core.partial import Gradient, is_clean, keep, value_of
from autograd.core.rules import Joint
from autograd.core.types import Array, ArrayType, Shaped
from autograd.kernels import backend, linalg
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.families import constant, multilinear_jvp, stacked
from autograd.ops.linalg.masks import any_along, live_matrices
from autograd.ops.linalg.matmul import matmul, product, without_discarded
from autograd.ops.linalg.results import lapack_dtype, square_result, stack_shape
from autograd.ops.reduce.scans import cummax, flipped
from autograd.ops.results import by_broadcasting, same_as_first
from autograd.ops.shape import swap


def adjoint(x: Array) -> Array:
    """The conjugate transpose of each matrix."""
    return conj(swap(x))


def triangle(x: Array, diagonal: float) -> Array:
    """A constant matrix with ones below the diagonal, `diagonal` on it, and zeros above it.

    Only the size, precision and device of the matrices in `x` are used.
    """
    n, dtype = x.shape[-1], np.finfo(x.dtype).dtype
    weights = np.tri(n, dtype=dtype)
    np.fill_diagonal(weights, diagonal)
    return constant(weights, x)


def identity(x: Array) -> Array:
    """The mask of the diagonal, for a square matrix with as many columns as `x`."""
    return constant(np.eye(x.shape[-1], dtype=bool), x)


def lower_part(x: Array) -> Array:
    """`x` with zeros above the diagonal. The elements that were there count as discarded."""
    return np.where(constant(np.tri(x.shape[-1], dtype=bool), x), x, 0)


def hermitian(x: Array, upper: bool = False) -> Array:
    """The Hermitian matrix that one triangle of `x` stands for."""
    half = lower_part(adjoint(x) if upper else x) * triangle(x, 0.5)
    return half + adjoint(half)


def hermitian_part(x: Array) -> Array:
    return (x + adjoint(x)) / 2


def fold(d: Array, upper: bool = False) -> Gradient:
    """The reverse rule of `hermitian`, which folds the gradient `d` onto one triangle.

    NumPy reads only that triangle of a Hermitian operand, so the other one counts as discarded.
    """
    half = triangle(d, 0.5).T if upper else triangle(d, 0.5)
    return keep((d + adjoint(d)) * half, half > 0)


def up_to_last(used: Array) -> Array:
    """The mask `used`, with every position before its last set one also set, as a row.

    For example, `[0, 1, 0]` gives `[[1, 1, 0]]`.
    """
    later = constant(np.tri(used.shape[-1], dtype=bool), used)
    return any_along(used[..., None] & later, -2)


def _solve_vjp(
    g: Array,
    a: Array,
    out: Array,
    live: Array | None,
    wanted: Sequence[bool],
    factors: linalg.lapack.LU | None,
) -> tuple[Gradient | None, Gradient]:
    solution = None if factors is None else factors.solve_transposed(g)
    solution = solve(swap(a), g) if solution is None else solution
    if live is None:
        return product(-solution, swap(out)) if wanted[0] else None, solution
    to_b = keep(solution, any_along(live, -2))  # Each column is a system of its own.
    if not wanted[0]:
        return None, to_b
    to_a = product(-value_of(to_b), swap(without_discarded(out, live, -2)))
    return keep(to_a, live_matrices(live)), to_b


def _solve_result(a: Shaped, b: Shaped) -> ArrayType:
    return ArrayType((*stack_shape(a, b), *b.shape[-2:]), lapack_dtype(a, b))


# The right-hand side `b` is a matrix, never a vector.
solve: Op = stacked(
    "solve",
    lambda a, b: backend.gaps.solve(a, b),
    Joint(_solve_vjp, "a b"),
    kind=Kind.GENERAL,
    effect=Effect.MAY_RAISE,
    result=_solve_result,
    factoring=linalg.lapack.solve,
    jvp=[lambda t, a, out: -solve(a, matmul(t, out)), lambda t, a: solve(a, t)],
    core=[2, 2],
    out_core=2,
)


def _inv_vjp(g: Array, out: Array) -> Array:
    return -matmul(swap(out), matmul(g, swap(out)))


# Unless `strict` is set, a singular matrix gives NaN and no error, since it may yet be discarded.
inv: Op = stacked(
    "inv",
    lambda a, strict: np.linalg.inv(a) if strict else linalg.cofactors.inverse_or_nan(a),
    [_inv_vjp],
    kind=Kind.GENERAL,
    effect=Effect.MAY_RAISE,
    result=square_result,
    jvp=[lambda t, out: -matmul(out, matmul(t, out))],
    core=[2],
    out_core=2,
)

TRANSPOSED_FORM = {"L": "U", "U": "L", "G": "G"}


def _triangular_left_vjp(g: Array, y: Array, forms: str) -> Array:
    return triangular_product(g, swap(y), forms[2] + TRANSPOSED_FORM[forms[1]] + forms[0])


def _triangular_right_vjp(g: Array, x: Array, forms: str) -> Array:
    return triangular_product(swap(x), g, TRANSPOSED_FORM[forms[0]] + forms[2] + forms[1])


# This is `x @ y`. `forms` has a letter each for `x`, `y` and the result, which says what part of it
# is kept: "L" for the lower triangle, "U" for the upper, and "G" for the whole matrix.
triangular_product: Op = stacked(
    "triangular_product",
    linalg.triangular.product,
    [_triangular_left_vjp, _triangular_right_vjp],
    kind=Kind.GENERAL,
    result=by_broadcasting(linalg.triangular.product),
    jvp=multilinear_jvp,
    core=[2, 2],
    out_core=2,
)

invert_lower: Op = stacked(
    "invert_lower",
    linalg.dense.invert_lower,
    [lambda g, out: lower_part(-matmul(swap(out), matmul(lower_part(g), swap(out))))],
    kind=Kind.GENERAL,
    result=same_as_first,
    jvp=[lambda t, out: -matmul(out, matmul(lower_part(t), out))],
    core=[2],
    out_core=2,
)


def _cholesky_vjp(g: Array, out: Array, live: Array | None) -> Gradient:
    if live is not None:
        # Element (i, j) of the factor depends on those to its left, and on the rows up to row j.
        live, last = live & constant(np.tri(out.shape[-1], dtype=bool), out), out.ndim - 1
        rows = swap(up_to_last(any_along(live, -2, keepdims=False)))
        if not backend.surely_all(rows):
            # The unused elements may be NaN, so those of the identity matrix take their place.
            used = rows | flipped(cummax(flipped(live, last), last), last)
            return keep(_cholesky_vjp(g, np.where(used, out, identity(out)), None), used)
        if backend.on_host(live) and not (live & ~identity(live)).any():
            return _cholesky_diagonal_vjp(g, out)
    # For a real factor L, this is `inv(L).T @ P(L.T @ g) @ inv(L)`, folded onto the lower triangle.
    # P keeps the lower triangle and halves the diagonal.
    inverse = invert_lower(out)
    inner = triangular_product(swap(out), g, "ULL") * triangle(out, 0.5)
    inner = triangular_product(inner, conj(inverse), "LLL")
    return fold(triangular_product(swap(inverse), inner, "ULG"))


def _cholesky_diagonal_vjp(g: Array, out: Array) -> Gradient:
    """The rule for a factor of which only the diagonal is used, as in a log-determinant.

    `P(L.T @ g)` is then diagonal too. That leaves one Hermitian product, at a quarter of the work.
    """
    inverse, half = invert_lower(out), triangle(out, 0.5)
    weights = (out.diagonal(0, -2, -1) * g.diagonal(0, -2, -1)).real[..., None]
    return keep(triangular_product(swap(inverse), weights * conj(inverse), "ULL") * half, half > 0)


def _cholesky_jvp(t: Array, out: Array) -> Array:
    if is_clean(out):
        return _finite_cholesky_jvp(t, out)
    # The products would carry a NaN in the factor to elements that do not depend on it. So each NaN
    # is replaced by the identity's element, and is put back in the result.
    lost = np.isnan(out)
    d = _finite_cholesky_jvp(np.where(lost, 0, t), np.where(lost, identity(out), out))
    return np.where(lost, np.nan, d)


def _finite_cholesky_jvp(t: Array, out: Array) -> Array:
    inverse, half = invert_lower(out), triangle(out, 0.5)
    return matmul(out, matmul(inverse, matmul(hermitian(t), adjoint(inverse))) * half)


cholesky = stacked(
    "cholesky",
    lambda a: backend.gaps.cholesky(a),
    [_cholesky_vjp],
    kind=Kind.GENERAL,
    effect=Effect.MAY_RAISE,
    result=square_result,
    jvp=[_cholesky_jvp],
    core=[2],
    out_core=2,
)
