"""The ops behind `autograd.scipy.linalg`: solvers and matrix functions.

Each op works on the last two axes of its operands, and broadcasts over the others.
"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from autograd.core.op import Effect, Kind, Op, depends_on_values
from autograd.core.partial import Gradient, keep, select, value_of
from autograd.core.rules import Joint
from autograd.core.types import Array, ArrayType, NDArray, Shaped
from autograd.kernels import backend
from autograd.ops.families import constant, stacked, zeros
from autograd.ops.linalg.matmul import matmul, product, without_discarded
from autograd.ops.shape import expand, stop_gradient, swap
from autograd.overloads.scipy.arrays import triangle_mask
from autograd.overloads.scipy.bridge import routine


def _result(*operands: Shaped) -> ArrayType:
    """A stack of matrices with the shape of the last operand's, in at least single precision."""
    stack = np.broadcast_shapes(*[x.shape[:-2] for x in operands])
    dtype = np.result_type(np.float32, *[x.dtype for x in operands])
    return ArrayType(stack + operands[-1].shape[-2:], dtype)


def _each(fn: Callable[..., NDArray], *arrays: NDArray) -> NDArray:
    """Apply `fn` to each matrix of the broadcast stacks, converted to the result's dtype."""
    result = _result(*arrays)
    shape, stack = result.shape, result.shape[:-2]
    arrays = tuple(x.astype(result.dtype, copy=False) for x in arrays)
    if 0 in shape:
        return backend.zeros(shape, result.dtype, arrays[-1])
    if not stack:
        return fn(*arrays)
    arrays = tuple(np.broadcast_to(x, stack + x.shape[-2:]) for x in arrays)
    return np.stack([fn(*[x[k] for x in arrays]) for k in np.ndindex(stack)]).reshape(shape)


def _by_columns(
    to_b: Array, out: Array, live: Array | None
) -> tuple[Gradient, Array, Array | None]:
    """Apply the mask `live` of a solver's output, each column of which is a separate system.

    It returns the right-hand side's gradient `to_b` and the solution `out`, both without the
    discarded columns, and the mask of the matrices that have any live column.
    """
    if live is None:
        return to_b, out, None
    kept = keep(to_b, np.any(live, axis=-2, keepdims=True))
    return kept, without_discarded(out, live, -2), np.any(live, axis=(-2, -1), keepdims=True)


def _triangular(a: NDArray, b: NDArray, lower: bool, unit: bool) -> NDArray:
    solve = routine("linalg", "solve_triangular", a, b)
    return _each(
        lambda a, b: solve(a, b, lower=lower, unit_diagonal=unit, check_finite=False), a, b
    )


def _triangular_vjp(
    g: Array,
    a: Array,
    out: Array,
    lower: bool,
    unit: bool,
    live: Array | None,
    wanted: Sequence[bool],
) -> tuple[Gradient | None, Gradient]:
    to_b, out, used = _by_columns(triangular(swap(a), g, not lower, unit), out, live)
    if not wanted[0]:
        return None, to_b
    to_a = select(product(-value_of(to_b), swap(out)), triangle_mask(a, lower, unit))
    return keep(to_a, used), to_b


def _triangular_jvp(t: Array, a: Array, out: Array, lower: bool, unit: bool) -> Array:
    return -triangular(a, matmul(np.where(triangle_mask(a, lower, unit), t, 0), out), lower, unit)


# Solves a @ out == b, reading only one triangle of `a`, and with `unit` not its diagonal.
triangular: Op = stacked(
    "scipy_solve_triangular",
    _triangular,
    Joint(_triangular_vjp, "a b"),
    effect=Effect.MAY_RAISE,
    jvp=[_triangular_jvp, lambda t, a, lower, unit: triangular(a, t, lower, unit)],
    core=[2, 2],
    out_core=2,
    kind=Kind.GENERAL,
    result=lambda a, b, lower, unit: _result(a, b),
)


def _banded(ab: NDArray, b: NDArray, below: int, above: int) -> NDArray:
    solve = routine("linalg", "solve_banded", ab, b)
    return _each(lambda ab, b: solve((below, above), ab, b, check_finite=False), ab, b)


def _band_rows(ab: Array, above: int) -> tuple[Array, Array]:
    """The row of the full matrix that each entry of `ab` lies in, and whether there is one."""
    count, n = ab.shape[-2:]
    rows = np.arange(n) + np.arange(count)[:, None] - above
    return constant(rows.clip(0, n - 1), ab), constant((rows >= 0) & (rows < n), ab)


def _banded_vjp(
    g: Array,
    ab: Array,
    out: Array,
    below: int,
    above: int,
    live: Array | None,
    wanted: Sequence[bool],
) -> tuple[Gradient | None, Gradient]:
    # The gradient solves the transposed system, whose diagonals are shifted and in reverse order.
    rows, inside = _band_rows(ab, below)
    diagonals = constant(np.arange(below + above, -1, -1)[:, None], ab)
    transposed = np.where(inside, ab[..., diagonals, rows], 0)
    to_b, out, used = _by_columns(banded(transposed, g, above, below), out, live)
    if not wanted[0]:
        return None, to_b
    rows, inside = _band_rows(ab, above)
    to_ab = -(value_of(to_b)[..., rows, :] * out[..., None, :, :]).sum(axis=-1)
    return keep(select(to_ab, inside), used), to_b


# Solves a system whose matrix is given by its diagonals, which are the rows of `ab`.
banded: Op = stacked(
    "scipy_solve_banded",
    _banded,
    Joint(_banded_vjp, "ab b"),
    effect=Effect.MAY_RAISE,
    core=[2, 2],
    out_core=2,
    kind=Kind.GENERAL,
    result=lambda ab, b, below, above: _result(ab, b),
)


def _one_sylvester(a: NDArray, b: NDArray, q: NDArray) -> NDArray:
    """Solve one equation by the Bartels-Stewart method. A singular equation gives NaN."""
    if not all(map(backend.surely_finite, (a, b))) and backend.on_host(a):
        return np.full_like(q, np.nan)
    schur = routine("linalg", "schur", a)
    (r, u), (s, v) = schur(a), schur(b)
    trsyl = routine("linalg", "get_lapack_funcs")("trsyl", (r, s))
    y, scale, singular = trsyl(r, s, u.conj().T @ q @ v)
    # LAPACK perturbs a singular equation, and SciPy returns that solution as if it were one.
    return np.full_like(q, np.nan) if singular else u @ (y / scale) @ v.conj().T


def _sylvester_vjp(
    g: Array, a: Array, b: Array, out: Array, wanted: Sequence[bool]
) -> list[Array | None]:
    to_q = sylvester(swap(a), swap(b), g)
    to_a = -matmul(to_q, swap(out)) if wanted[0] else None
    return [to_a, -matmul(swap(out), to_q) if wanted[1] else None, to_q]


def _sylvester_jvp(
    op: Op, args: Sequence[Array], tangents: Sequence[Array | None], out: Array
) -> Array:
    da, db, dq = tangents
    terms = [
        None if da is None else -matmul(da, out),
        None if db is None else -matmul(out, db),
        dq,
    ]
    return op(args[0], args[1], functools.reduce(np.add, [t for t in terms if t is not None]))


# Solves a @ out + out @ b == q.
sylvester: Op = stacked(
    "scipy_solve_sylvester",
    lambda a, b, q: _each(_one_sylvester, a, b, q),
    Joint(_sylvester_vjp, "a b q"),
    jvp=_sylvester_jvp,
    core=[2, 2, 2],
    out_core=2,
    kind=Kind.GENERAL,
    result=_result,
)

sqrtm = stacked(
    "scipy_sqrtm",
    lambda a: _each(routine("linalg", "sqrtm", a), a),
    [lambda g, out: sylvester(swap(out), swap(out), g)],
    jvp=[lambda t, out: sylvester(out, out, t)],
    core=[2],
    out_core=2,
    kind=Kind.GENERAL,
    result=depends_on_values,  # The root of a real matrix may be complex.
)


def expm_slope(a: Array, e: Array) -> Array:
    """The derivative along `e`: the upper right block of the exponential of [[a, e], [0, a]]."""
    n = a.shape[-1]
    if not n:
        return e
    # The direction is scaled to 1, since a large one forces squarings that lose the digits of `a`.
    size = stop_gradient(abs(e).max(axis=(-2, -1), keepdims=True))
    size = np.where(size > 0, size, 1)
    a = expand(a, e.shape)
    rows = [[a, e / size], [zeros(a.shape, a.dtype, a), a]]
    return size * expm(np.concatenate([np.concatenate(row, -1) for row in rows], -2))[..., :n, n:]


def _one_expm(a: NDArray) -> NDArray:
    exponential = routine("linalg", "expm", a)
    if not backend.on_device(a):
        return exponential(a)
    # CuPy multiplies exp(a - m) by exp(m), for the mean eigenvalue m. For a stiff matrix one factor
    # overflows and the other underflows. So we scale the matrix down, and square the result.
    size = float(abs(a).sum(axis=0).max())
    if not math.isfinite(size):
        return backend.full(a.shape, np.nan, a.dtype, a)
    squarings = max(math.frexp(size)[1] - 2, 0)
    out = exponential(a * 0.5**squarings)
    for _ in range(squarings):
        out = out @ out
    return out


expm: Op = stacked(
    "scipy_expm",
    lambda a: _each(_one_expm, a),
    [lambda g, a: expm_slope(swap(a), g)],
    jvp=[lambda t, a: expm_slope(a, t)],
    core=[2],
    out_core=2,
    kind=Kind.GENERAL,
    result=_result,
)
