"""Eigenvalues and eigenvectors.

`problem` is "L", "U", "general" or "gram", as `kernels.linalg.spectra` explains. `factors` are the
eigenvalues and eigenvectors `(w, v)`; see `ops.linalg.factors`. For a general real matrix, only
they can tell a result rule whether the results are complex, so callers must always pass them.

Scale the left eigenvector `u` so that `u . v = 1`, and let `S` be the resolvent of its eigenvalue.
A change `E` of the matrix then moves `w` by `u . E v`, and `v` by `S E v` up to length and phase.
Each column's rule uses only that column's `u`, `v` and `S`. So a repeated eigenvalue, whose vector
has no derivative, spoils no other column at any order.
"""

from collections.abc import Sequence

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op, depends_on_values
from autograd.core.partial import Gradient, keep
from autograd.core.rules import Joint
from autograd.core.types import Array, ArrayType, NDArray, Shaped
from autograd.kernels import backend, linalg
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.linalg.factors import Factors, batch_all, column_dots, constant_op, spoiled
from autograd.ops.linalg.masks import any_along, live_columns, of_live_matrices, only_columns
from autograd.ops.linalg.matmul import matmul
from autograd.ops.linalg.results import lapack_dtype, per_pair, real_dtype
from autograd.ops.linalg.solvers import fold, hermitian
from autograd.ops.results import BOOL, INDEX, broadcast_shape, promoted_dtype, type_of
from autograd.ops.shape import swap

# The decomposition, and the constants that are read off it.


def _decompose(a: NDArray, problem: str) -> tuple[NDArray, ...]:
    return tuple(backend.gaps.eig(a) if problem == "general" else backend.gaps.eigh(a, problem))


def _factor_types(a: Shaped, problem: str, *factors: Shaped) -> tuple[ArrayType, ArrayType]:
    """The types of the eigenvalues and the eigenvectors."""
    if factors:
        return type_of(factors[0]), type_of(factors[1])
    dtype = lapack_dtype(a)
    if problem == "general":  # From NumPy 2.5 on, even real eigenvalues come as complex numbers.
        dtype = np.linalg.eigvals(np.ones((1, 1), dtype)).dtype
    values = ArrayType(a.shape[:-1], dtype if problem == "general" else real_dtype(dtype))
    return values, ArrayType(a.shape, dtype)


def _vectors_result(a: Shaped, problem: str, *factors: Shaped) -> ArrayType:
    return _factor_types(a, problem, *factors)[1]


def _pivots_result(v: Shaped, problem: str) -> tuple[ArrayType, ArrayType]:
    return ArrayType(v.shape, BOOL), ArrayType((*v.shape[:-2], 1, v.shape[-1]), BOOL)


def _shares(a: NDArray, problem: str, *factors: NDArray) -> NDArray:
    return linalg.spectra.eigenvalue_shares(a, problem, *factors or _decompose(a, problem))


eigh = constant_op("eigh", _decompose, _factor_types)
# Before NumPy 2.5, the results for a real matrix are real if all its eigenvalues are.
eig = constant_op("eig", _decompose, depends_on_values)
eigvals = constant_op("eigvals", lambda a: backend.gaps.eigvals(a), depends_on_values)
matched = constant_op(
    "matched", linalg.spectra.matched, lambda wanted, w: ArrayType(w.shape, INDEX)
)
pivots = constant_op("pivots", linalg.spectra.pivots, _pivots_result)
shares = constant_op("eigenvalue_shares", _shares, lambda *args: per_pair(_factor_types(*args)[0]))


# Helpers for the rules.


def _given_or_computed(a: Array, problem: str, factors: Factors) -> Factors:
    return factors or (eig if problem == "general" else eigh).outputs(a, problem)


def _change_times(t: Array, problem: str, v: Array) -> Array:
    """`E v`, for the change `E` that the tangent `t` of the stored matrix stands for."""
    return matmul(hermitian(t, problem == "U") if problem in ("L", "U") else t, v)


def _to_matrix(problem: str, columns: Array | None, *pairs: tuple[Array, Array]) -> Gradient:
    """The stored matrix's gradient of the sum of `x . E y`, over the pairs' live `columns`."""
    first, *rest = [
        matmul(only_columns(x, columns), swap(only_columns(y, columns))) for x, y in pairs
    ]
    d = sum(rest, first)
    return of_live_matrices(fold(d, problem == "U") if problem in ("L", "U") else d, columns)


def _left_and_right(a: Array, problem: str, factors: Factors) -> tuple[Array, Array]:
    """The eigenvectors `u` and `v`, as differentiable functions of `a`."""
    v = eigenvectors(a, problem, *factors)
    return left_vectors(a, problem, *factors) if problem == "general" else conj(v), v


def share_gradient(parts: Array, g: Array, live: Array | None) -> tuple[Array, Array | None]:
    """Split the gradient `g` evenly between tied values, by the matrix of shares `parts`.

    The results are that gradient as a row, and the mask of the columns that it now reaches.
    """
    g = matmul(g[..., None, :], parts)
    if live is None:
        return g, None
    return g, live[..., None, :] | any_along((parts > 0) & live[..., None], -2)


def share_tangent(parts: Array, slopes: Array) -> Array:
    """Average the row `slopes` over tied values. A NaN stays within its own group."""
    return (parts * np.where(parts == 0, 0, slopes)).sum(axis=-1)


# Eigenvalues.


def _values(a: NDArray, problem: str, *factors: NDArray) -> NDArray:
    if factors:
        return backend.copy(factors[0])
    return _decompose(a, problem)[0] if problem == "general" else backend.gaps.eigvalsh(a, problem)


def _values_vjp(g: Array, a: Array, problem: str, factors: Factors, live: Array | None) -> Gradient:
    factors = _given_or_computed(a, problem, factors)
    u, v = _left_and_right(a, problem, factors)
    g, columns = share_gradient(shares(a, problem, *factors), g, live)
    return _to_matrix(problem, columns, (u * g, v))


def _values_jvp(t: Array, a: Array, problem: str, factors: Factors) -> Array:
    factors = _given_or_computed(a, problem, factors)
    u, v = _left_and_right(a, problem, factors)
    parts = shares(a, problem, *factors)
    return share_tangent(parts, column_dots(u, _change_times(t, problem, v)))


eigenvalues = define_op(
    "eigenvalues",
    _values,
    kind=Kind.GENERAL,
    result=lambda *args: _factor_types(*args)[0],
    vjp=[_values_vjp],
    jvp=[_values_jvp],
    batch=batch_all,
)


# Eigenvectors. LAPACK gives each one unit length, and makes one element of it, the pivot, real.


def _phase(v: Array, problem: str) -> tuple[Array, Array, Array]:
    """Find `q` such that a change `y` of a complex vector in `v` turns its phase by `Im(q . y)`.

    The other results mask the vectors that have no usable pivot, and those whose pivot vanishes.
    LAPACK's phase jumps where the pivot vanishes, and such a vector is taken not to turn.
    """
    pivot, vanishes = pivots.outputs(v, problem)
    return pivot / np.where(pivot, v, 1), ~any_along(pivot, -2), vanishes


def _drift(y: Array, v: Array, problem: str) -> Array:
    """The multiple of `v` in the change `y` that LAPACK's choice of length and phase removes."""
    stretch = column_dots(conj(v), y).real
    if v.dtype.kind != "c":
        return stretch
    q, no_pivot, vanishes = _phase(v, problem)
    return stretch + spoiled(column_dots(q, y).imag, no_pivot & ~vanishes) * 1j


def _drift_transposed(g: Array, x: Array, v: Array, problem: str) -> Array:
    """The gradient of `g . x * _drift(y)` with respect to `y`."""
    along = column_dots(g, x)
    if v.dtype.kind != "c":
        return along * v
    q, no_pivot, _ = _phase(v, problem)
    noise = abs(g).sum(axis=-2, keepdims=True) * float(np.finfo(v.dtype).eps) ** 0.5
    # A missing pivot matters only if the loss depends on the phase by more than rounding.
    turn = spoiled(along.imag, no_pivot & (abs(along.imag) > noise))
    return along.real * conj(v) + turn * 1j * q


def _vectors_vjp(
    g: Array, a: Array, problem: str, factors: Factors, out: Array, live: Array | None
) -> Gradient:
    g = g - _drift_transposed(g, out, out, problem)
    return _to_matrix(problem, live_columns(live), (resolvent(a, g, True, problem, *factors), out))


def _vectors_jvp(t: Array, a: Array, problem: str, factors: Factors, out: Array) -> Array:
    y = resolvent(a, _change_times(t, problem, out), False, problem, *factors)
    return y - out * _drift(y, out, problem)


eigenvectors: Op = define_op(
    "eigenvectors",
    lambda a, problem, *factors: backend.copy((factors or _decompose(a, problem))[1]),
    kind=Kind.GENERAL,
    result=_vectors_result,
    vjp=[_vectors_vjp],
    jvp=[_vectors_jvp],
    batch=batch_all,
)


def _left_vectors(a: NDArray, problem: str, *factors: NDArray) -> NDArray:
    return linalg.spectra.left_vectors((factors or _decompose(a, problem))[1])


def _left_vjp(
    g: Array, a: Array, problem: str, factors: Factors, out: Array, live: Array | None
) -> Gradient:
    v = eigenvectors(a, problem, *factors)
    own = out, resolvent(a, g, False, problem, *factors)
    # When `v` is rescaled, `u` must be too, so that `u . v` stays 1.
    rescaled = resolvent(a, _drift_transposed(g, out, v, problem), True, problem, *factors), v
    return _to_matrix(problem, live_columns(live), own, rescaled)


left_vectors: Op = define_op(
    "left_vectors",
    _left_vectors,
    kind=Kind.GENERAL,
    result=_vectors_result,
    vjp=[_left_vjp],
    batch=batch_all,
)


# The resolvent. Its rule needs only the ops of this module, so derivatives of any order exist.


def _resolvent(
    a: NDArray, b: NDArray, transposed: bool, problem: str, *factors: NDArray
) -> NDArray:
    return linalg.spectra.resolvent(a, b, transposed, problem, *factors or _decompose(a, problem))


def _resolvent_result(
    a: Shaped, b: Shaped, transposed: bool, problem: str, *factors: Shaped
) -> ArrayType:
    v = _vectors_result(a, problem, *factors)
    return ArrayType(broadcast_shape(v, b), promoted_dtype(v, b))


def _resolvent_vjp(
    g: Array,
    a: Array,
    b: Array,
    transposed: bool,
    problem: str,
    factors: Factors,
    out: Array,
    live: Array | None,
    wanted: Sequence[bool],
) -> tuple[Gradient | None, Gradient]:
    factors, columns = _given_or_computed(a, problem, factors), live_columns(live)
    to_a, to_b = None, resolvent(a, g, not transposed, problem, *factors)
    if wanted[0]:
        # With P = v u', S changes by S (E - u . E v) S - S S E P - P E S S.
        g, b, x, y = (b, g, out, to_b) if transposed else (g, b, to_b, out)
        u, v = _left_and_right(a, problem, factors)
        before = u * column_dots(x, y)
        before = before + resolvent(a, x, True, problem, *factors) * column_dots(u, b)
        after = resolvent(a, y, False, problem, *factors) * column_dots(g, v)
        to_a = _to_matrix(problem, columns, (x, y), (-before, v), (u, -after))
    return to_a, keep(to_b, columns)


resolvent: Op = define_op(
    "resolvent",
    _resolvent,
    kind=Kind.GENERAL,
    result=_resolvent_result,
    vjp=Joint(_resolvent_vjp, "a b"),
    batch=batch_all,
)
