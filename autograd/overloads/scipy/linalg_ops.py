"""The op records of SciPy's solvers and matrix functions."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.core.op import Op, depends_on_values
from autograd.core.partial import keep, select, value_of
from autograd.core.rules import Joint
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.families import constant, stacked, zeros
from autograd.ops.linalg.matmul import matmul, product, without_discarded
from autograd.ops.linalg.solvers import well_conditioned
from autograd.ops.shape import expand, stop_gradient, swap
from autograd.overloads.scipy.bridge import routine


def _each(fn: Callable[..., Any], *arrays: Any) -> Any:
    """`fn` on each matrix of the broadcast stacks, in one dtype. It returns one like the last."""
    dtype = np.result_type(np.float32, *arrays)
    arrays = tuple(x.astype(dtype, copy=False) for x in arrays)
    batch = np.broadcast_shapes(*[x.shape[:-2] for x in arrays])
    shape = batch + arrays[-1].shape[-2:]
    if 0 in shape:
        return backend.zeros(shape, dtype, arrays[-1])
    if not batch:
        return fn(*arrays)
    arrays = tuple(np.broadcast_to(x, batch + x.shape[-2:]) for x in arrays)
    return np.stack([fn(*[x[k] for x in arrays]) for k in np.ndindex(batch)]).reshape(shape)


def _by_columns(to_b: Array, out: Array, live: Array) -> tuple[Array, Array, Array]:
    """For a solver, whose columns are separate systems: `to_b`, `out`, and the matrix's mask."""
    if live is None:
        return to_b, out, None
    to_b = keep(to_b, live.any(axis=-2, keepdims=True))
    return to_b, without_discarded(out, live, -2), live.any(axis=(-2, -1), keepdims=True)


def _triangle(a: Array, lower: bool, unit: bool) -> Array:
    read = np.tri(a.shape[-1], k=-unit, dtype=bool)
    return constant(read if lower else read.T, a)


def _triangular(a: Any, b: Any, lower: bool, unit: bool) -> Any:
    solve = routine("linalg", "solve_triangular", a, b)
    return _each(
        lambda a, b: solve(a, b, lower=lower, unit_diagonal=unit, check_finite=False), a, b
    )


def _triangular_vjp(
    g: Array, a: Array, out: Array, lower: bool, unit: bool, live: Array, wanted: Sequence[bool]
) -> tuple[Array, Array]:
    to_b, out, used = _by_columns(triangular(swap(a), g, not lower, unit), out, live)
    if not wanted[0]:
        return None, to_b
    return keep(select(product(-value_of(to_b), swap(out)), _triangle(a, lower, unit)), used), to_b


def _triangular_jvp(t: Array, a: Array, out: Array, lower: bool, unit: bool) -> Array:
    return -triangular(a, matmul(np.where(_triangle(a, lower, unit), t, 0), out), lower, unit)


triangular: Op = stacked(
    "scipy_solve_triangular",
    _triangular,
    Joint(_triangular_vjp, "a b"),
    jvp=[_triangular_jvp, lambda t, a, lower, unit: triangular(a, t, lower, unit)],
    core=[2, 2],
    out_core=2,
    samples=lambda array: [
        (well_conditioned(array, 3, 3), array(2, 3, 2), True, False),
        (well_conditioned(array, 2, 3, 3), array(3, 1), False, True),
    ],
)


def _banded(ab: Any, b: Any, below: int, above: int) -> Any:
    solve = routine("linalg", "solve_banded", ab, b)
    return _each(lambda ab, b: solve((below, above), ab, b, check_finite=False), ab, b)


def _band_rows(ab: Array, above: int) -> tuple[Array, Array]:
    """The row of the full matrix that each entry of `ab` lies in, and whether there is one."""
    count, n = ab.shape[-2:]
    rows = np.arange(n) + np.arange(count)[:, None] - above
    return constant(rows.clip(0, n - 1), ab), constant((rows >= 0) & (rows < n), ab)


def _banded_vjp(
    g: Array, ab: Array, out: Array, below: int, above: int, live: Array, wanted: Sequence[bool]
) -> tuple[Array, Array]:
    rows, inside = _band_rows(ab, below)
    diagonals = constant(np.arange(below + above, -1, -1)[:, None], ab)
    transposed = np.where(inside, ab[..., diagonals, rows], 0)
    to_b, out, used = _by_columns(banded(transposed, g, above, below), out, live)
    if not wanted[0]:
        return None, to_b
    rows, inside = _band_rows(ab, above)
    to_ab = -(value_of(to_b)[..., rows, :] * out[..., None, :, :]).sum(axis=-1)
    return keep(select(to_ab, inside), used), to_b


def _banded_samples(array: Any) -> list[tuple[Any, ...]]:
    ab = array(4, 4, low=-0.5, high=0.5)
    return [(ab + np.array([[0], [3], [0], [0]], ab.dtype), array(2, 4, 2), 2, 1)]


banded: Op = stacked(
    "scipy_solve_banded",
    _banded,
    Joint(_banded_vjp, "ab b"),
    core=[2, 2],
    out_core=2,
    samples=_banded_samples,
)


def _one_sylvester(a: Any, b: Any, q: Any) -> Any:
    if not all(map(backend.surely_finite, (a, b))) and backend.on_host(a):
        return np.full_like(q, np.nan)
    schur = routine("linalg", "schur", a)
    (r, u), (s, v) = schur(a), schur(b)
    trsyl = routine("linalg", "get_lapack_funcs")("trsyl", (r, s))
    y, scale, singular = trsyl(r, s, u.conj().T @ q @ v)
    # LAPACK perturbs a singular equation, and SciPy returns that solution as if it were one.
    return np.full_like(q, np.nan) if singular else u @ (y / scale) @ v.conj().T


def _sylvester_vjp(g: Array, a: Array, b: Array, out: Array, wanted: Sequence[bool]) -> list[Array]:
    to_q = sylvester(swap(a), swap(b), g)
    to_a = -matmul(to_q, swap(out)) if wanted[0] else None
    return [to_a, -matmul(swap(out), to_q) if wanted[1] else None, to_q]


def _sylvester_jvp(op: Op, args: Sequence[Array], tangents: Sequence[Array], out: Array) -> Array:
    da, db, dq = tangents
    terms = [
        None if da is None else -matmul(da, out),
        None if db is None else -matmul(out, db),
        dq,
    ]
    return op(args[0], args[1], functools.reduce(np.add, [t for t in terms if t is not None]))


sylvester: Op = stacked(
    "scipy_solve_sylvester",
    lambda a, b, q: _each(_one_sylvester, a, b, q),
    Joint(_sylvester_vjp, "a b q"),
    jvp=_sylvester_jvp,
    core=[2, 2, 2],
    out_core=2,
    samples=lambda array: [
        (well_conditioned(array, 3, 3), well_conditioned(array, 2, 2, 2), array(3, 2))
    ],
)

sqrtm = stacked(
    "scipy_sqrtm",
    lambda a: _each(routine("linalg", "sqrtm", a), a),
    [lambda g, out: sylvester(swap(out), swap(out), g)],
    jvp=[lambda t, out: sylvester(out, out, t)],
    core=[2],
    out_core=2,
    result=depends_on_values,  # the root of a real matrix may be complex
    samples=lambda array: [(well_conditioned(array, *shape),) for shape in [(3, 3), (2, 2, 2)]],
)


def _expm_slope(a: Array, e: Array) -> Array:
    """The derivative along `e`: the upper right block of the exponential of [[a, e], [0, a]]."""
    n = a.shape[-1]
    if not n:
        return e
    # A large direction would otherwise force squarings that cost `a` its digits.
    size = stop_gradient(abs(e).max(axis=(-2, -1), keepdims=True))
    size = np.where(size > 0, size, 1)
    a = expand(a, e.shape)
    rows = [[a, e / size], [zeros(a.shape, a.dtype, a), a]]
    return size * expm(np.concatenate([np.concatenate(row, -1) for row in rows], -2))[..., :n, n:]


def _one_expm(a: Array) -> Array:
    exponential = routine("linalg", "expm", a)
    if not backend.on_device(a):
        return exponential(a)
    # CuPy multiplies exp(a - m) by exp(m), for the mean eigenvalue m. For a stiff matrix one factor
    # overflows and the other underflows, so it gets a small matrix and the result is squared.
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
    [lambda g, a: _expm_slope(swap(a), g)],
    jvp=[lambda t, a: _expm_slope(a, t)],
    core=[2],
    out_core=2,
    samples=lambda array: [(array(*s, low=-1, high=1),) for s in [(3, 3), (2, 2, 2), (0, 0)]],
)
