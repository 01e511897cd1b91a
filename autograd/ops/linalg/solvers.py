"""Linear systems, inverses and the Cholesky factor."""

from typing import Any

import numpy as np

from autograd.core.op import Effect, Op
from autograd.core.partial import is_clean, keep
from autograd.core.rules import Joint
from autograd.core.types import Array
from autograd.kernels import backend, linalg
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.families import constant, multilinear_jvp, stacked
from autograd.ops.linalg.matmul import matmul, product, without_discarded
from autograd.ops.reduce.scans import cummax, flipped
from autograd.ops.shape import swap


def adjoint(x: Array) -> Array:
    return conj(swap(x))


def triangle(x: Array, diagonal: float) -> Array:
    """Weights for the matrices in `x`: one below the diagonal, `diagonal` on it, zero above."""
    n, dtype = x.shape[-1], np.finfo(x.dtype).dtype
    weights = np.tri(n, dtype=dtype)
    np.fill_diagonal(weights, diagonal)
    return constant(weights, x)


def identity(x: Array) -> Array:
    """The mask of the diagonal, for a square matrix with as many columns as `x`."""
    return constant(np.eye(x.shape[-1], dtype=bool), x)


def lower_part(x: Array) -> Array:
    return np.where(constant(np.tri(x.shape[-1], dtype=bool), x), x, 0)


def hermitian(x: Array, upper: bool = False) -> Array:
    """The Hermitian matrix that one triangle of `x` stands for."""
    half = lower_part(adjoint(x) if upper else x) * triangle(x, 0.5)
    return half + adjoint(half)


def fold(d: Array, upper: bool = False) -> Array:
    """The transpose of `hermitian`: NumPy reads one triangle, so the whole gradient goes there."""
    half = triangle(d, 0.5).T if upper else triangle(d, 0.5)
    return keep((d + adjoint(d)) * half, half > 0)


def well_conditioned(array: Any, *shape: int) -> Any:
    a = array(*shape, low=-0.5, high=0.5)
    return a + 2 * np.eye(shape[-1], dtype=a.dtype)


def _solve_vjp(g: Array, a: Array, out: Array, live: Array, wanted: Any) -> tuple[Array, Array]:
    to_b, to_a = solve(swap(a), g), None
    if live is not None:  # each column is a system of its own
        to_b = keep(to_b, live.any(axis=-2, keepdims=True))
    if wanted[0] and live is None:
        to_a = product(-to_b, swap(out))
    elif wanted[0]:
        to_a = product(-to_b.value, swap(without_discarded(out, live, -2)))
        to_a = keep(to_a, live.any(axis=(-2, -1), keepdims=True))
    return to_a, to_b


solve: Op = stacked(
    "solve",
    lambda a, b: backend.gaps.solve(a, b),
    Joint(_solve_vjp, "a b"),
    effect=Effect.MAY_RAISE,
    jvp=[lambda t, a, out: -solve(a, matmul(t, out)), lambda t, a: solve(a, t)],
    core=[2, 2],
    out_core=2,
    samples=lambda array: [
        (well_conditioned(array, 3, 3), array(2, 3, 2)),
        (well_conditioned(array, 2, 2, 2), array(2, 1)),
    ],
)


def _inv_vjp(g: Array, out: Array) -> Array:
    return -matmul(swap(out), matmul(g, swap(out)))


# Unless it is `strict`, a singular matrix gives NaN and no error, as it may yet be discarded.
inv: Op = stacked(
    "inv",
    lambda a, strict: np.linalg.inv(a) if strict else linalg.cofactors.inverse_or_nan(a),
    [_inv_vjp],
    effect=Effect.MAY_RAISE,
    jvp=[lambda t, out: -matmul(out, matmul(t, out))],
    core=[2],
    out_core=2,
    samples=lambda array: [
        (well_conditioned(array, 3, 3), True),
        (well_conditioned(array, 2, 2, 2), False),
    ],
)

_FLIPPED = {"L": "U", "U": "L", "G": "G"}

triangular_product: Op = stacked(
    "triangular_product",
    linalg.triangular.product,
    [
        lambda g, y, forms: triangular_product(
            g, swap(y), forms[2] + _FLIPPED[forms[1]] + forms[0]
        ),
        lambda g, x, forms: triangular_product(
            swap(x), g, _FLIPPED[forms[0]] + forms[2] + forms[1]
        ),
    ],
    jvp=multilinear_jvp,
    core=[2, 2],
    out_core=2,
    samples=lambda array: [(array(3, 3), array(2, 3, 3), "ULL"), (array(2, 2), array(2, 2), "GUG")],
)

invert_lower: Op = stacked(
    "invert_lower",
    linalg.dense.invert_lower,
    [lambda g, out: lower_part(-matmul(swap(out), matmul(lower_part(g), swap(out))))],
    jvp=[lambda t, out: -matmul(out, matmul(lower_part(t), out))],
    core=[2],
    out_core=2,
    samples=lambda array: [(well_conditioned(array, 2, 3, 3),)],
)


def up_to_last(used: Array) -> Array:
    """A row that is set up to the last place where the vector `used` is."""
    later = constant(np.tri(used.shape[-1], dtype=bool), used)
    return (used[..., None] & later).any(axis=-2, keepdims=True)


def _cholesky_vjp(g: Array, out: Array, live: Array) -> Array:
    if live is not None:
        # An element comes from those to its left, and from the rows up to that of its column.
        live, last = live & constant(np.tri(out.shape[-1], dtype=bool), out), out.ndim - 1
        rows = swap(up_to_last(live.any(axis=-2)))
        if not backend.surely_all(rows):
            used = rows | flipped(cummax(flipped(live, last), last), last)
            return keep(_cholesky_vjp(g, np.where(used, out, identity(out)), None), used)
    inverse = invert_lower(out)
    inner = triangular_product(swap(out), g, "ULL") * triangle(out, 0.5)
    inner = triangular_product(inner, conj(inverse), "LLL")
    return fold(triangular_product(swap(inverse), inner, "ULG"))


def _cholesky_jvp(t: Array, out: Array) -> Array:
    if is_clean(out):
        return _pushed(t, out)
    lost = np.isnan(out)  # the products would carry a NaN to elements that do not come from it
    d = _pushed(np.where(lost, 0, t), np.where(lost, identity(out), out))
    return np.where(lost, np.nan, d)


def _pushed(t: Array, out: Array) -> Array:
    inverse, half = invert_lower(out), triangle(out, 0.5)
    return matmul(out, matmul(inverse, matmul(hermitian(t), adjoint(inverse))) * half)


cholesky = stacked(
    "cholesky",
    lambda a: backend.gaps.cholesky(a),
    [_cholesky_vjp],
    effect=Effect.MAY_RAISE,
    jvp=[_cholesky_jvp],
    core=[2],
    out_core=2,
    samples=lambda array: [(well_conditioned(array, *s),) for s in [(3, 3), (2, 2, 2), (0, 0)]],
)
