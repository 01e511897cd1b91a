"""Eigenvalues and eigenvectors. `kind` is as in `kernels.spectra`, and `factors` are `(w, v)`.

With left vectors `u` scaled so that `u . v = 1`, and the resolvent `S` of that eigenvalue, a change
`E` of the matrix moves `w` by `u . E v` and `v` by `S E v`, up to length and phase. Every rule uses
these quantities of its own column only. So a repeated eigenvalue, whose vector has no derivative,
spoils no other column at any order.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Op, depends_on_values
from autograd.core.partial import keep
from autograd.core.rules import Joint
from autograd.core.types import Array
from autograd.kernels import backend, linalg
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.linalg.factors import (
    batch_all,
    column_dots,
    factoring,
    live_columns,
    of_live_matrices,
    only,
    spoiled,
)
from autograd.ops.linalg.matmul import matmul
from autograd.ops.linalg.solvers import fold, hermitian
from autograd.ops.shape import swap

Factors = Sequence[Array]


def _decompose(a: Any, kind: Any) -> tuple[Any, ...]:
    return tuple(backend.gaps.eig(a) if kind == "general" else backend.gaps.eigh(a, kind))


eigh = factoring("eigh", _decompose, "L")
eig = factoring("eig", _decompose, "general", result=depends_on_values)  # real results stay real
eigvals = factoring("eigvals", lambda a: backend.gaps.eigvals(a), result=depends_on_values)
matched = define_op(
    "matched", linalg.spectra.matched, batch=batch_all, samples=lambda array: [(array(3), array(3))]
)
pivots = factoring("pivots", linalg.spectra.pivots, "L")
shares = factoring(
    "eigenvalue_shares",
    lambda a, kind, *factors: linalg.spectra.eigenvalue_shares(
        a, kind, *factors or _decompose(a, kind)
    ),
    "L",
)


def _known(a: Array, kind: str, factors: Factors) -> Factors:
    return factors or (eig if kind == "general" else eigh)(a, kind)


def _samples(array: Any, kinds: Sequence[str] = ("L", "U", "general")) -> Iterable[Any]:
    for kind in kinds:
        a = array(*[2] * (kind == "U"), 3, 3, low=0.2, high=0.5)
        yield a + np.diag([1, 3, 5]).astype(a.dtype), kind


def _push(t: Array, kind: str, v: Array) -> Array:
    """`E v`, for the change `E` that the tangent `t` of the stored matrix stands for."""
    return matmul(hermitian(t, kind == "U") if kind in ("L", "U") else t, v)


def _pull(kind: str, columns: Array, *pairs: tuple[Array, Array]) -> Array:
    """The gradient of the sum of `x . E y`, over the pairs `(x, y)` and their live columns."""
    first, *rest = [matmul(only(x, columns), swap(only(y, columns))) for x, y in pairs]
    d = sum(rest, first)
    return of_live_matrices(fold(d, kind == "U") if kind in ("L", "U") else d, columns)


def _both_sides(a: Array, kind: str, factors: Factors) -> tuple[Array, Array]:
    v = eigenvectors(a, kind, *factors)
    return left_vectors(a, kind, *factors) if kind == "general" else conj(v), v


def share_out(parts: Array, g: Array, live: Array) -> tuple[Array, Array]:
    """`g` as a row, split evenly between tied values, and the columns that it then reaches."""
    g = matmul(g[..., None, :], parts)
    if live is None:
        return g, None
    return g, live[..., None, :] | ((parts > 0) & live[..., None]).any(axis=-2, keepdims=True)


def _values(a: Any, kind: Any, *factors: Any) -> Any:
    if factors:
        return backend.copy(factors[0])
    return _decompose(a, kind)[0] if kind == "general" else backend.gaps.eigvalsh(a, kind)


def _values_vjp(g: Array, a: Array, kind: str, factors: Factors, live: Array) -> Array:
    factors = _known(a, kind, factors)
    u, v = _both_sides(a, kind, factors)
    g, columns = share_out(shares(a, kind, *factors), g, live)
    return _pull(kind, columns, (u * g, v))


def mixed(parts: Array, slopes: Array) -> Array:
    """`parts` times the row `slopes`. A choice, so that one value's NaN reaches no other."""
    return (parts * np.where(parts == 0, 0, slopes)).sum(axis=-1)


def _values_jvp(t: Array, a: Array, kind: str, factors: Factors) -> Array:
    factors = _known(a, kind, factors)
    u, v = _both_sides(a, kind, factors)
    return mixed(shares(a, kind, *factors), column_dots(u, _push(t, kind, v)))


eigenvalues = define_op(
    "eigenvalues", _values, vjp=[_values_vjp], jvp=[_values_jvp], batch=batch_all, samples=_samples
)


def _phase(v: Array, kind: str) -> tuple[Array, Array, Array]:
    """`q` such that a change `y` turns `v` by `Im(q . y)`; where there is none; and if harmlessly.

    LAPACK's phase jumps where the pivot vanishes. There the vector is taken not to turn.
    """
    pivot, vanishes = pivots(v, kind)
    return pivot / np.where(pivot, v, 1), ~pivot.any(axis=-2, keepdims=True), vanishes


def _drift(y: Array, v: Array, kind: str) -> Array:
    """The multiple of `v` in the change `y` that LAPACK's choice of length and phase removes."""
    stretch = column_dots(conj(v), y).real
    if v.dtype.kind != "c":
        return stretch
    q, unknown, vanishes = _phase(v, kind)
    return stretch + spoiled(column_dots(q, y).imag, unknown & ~vanishes) * 1j


def _drift_transposed(g: Array, x: Array, v: Array, kind: str) -> Array:
    """The gradient of `g . x * _drift(y)` with respect to `y`."""
    along = column_dots(g, x)
    if v.dtype.kind != "c":
        return along * v
    q, unknown, _ = _phase(v, kind)
    noise = abs(g).sum(axis=-2, keepdims=True) * float(np.finfo(v.dtype).eps) ** 0.5
    turn = spoiled(along.imag, unknown & (abs(along.imag) > noise))  # the loss sees the phase
    return along.real * conj(v) + turn * 1j * q


def _vectors_vjp(g: Array, a: Array, kind: str, factors: Factors, out: Array, live: Array) -> Array:
    g = g - _drift_transposed(g, out, out, kind)
    return _pull(kind, live_columns(live), (resolvent(a, g, True, kind, *factors), out))


def _vectors_jvp(t: Array, a: Array, kind: str, factors: Factors, out: Array) -> Array:
    y = resolvent(a, _push(t, kind, out), False, kind, *factors)
    return y - out * _drift(y, out, kind)


eigenvectors: Op = define_op(
    "eigenvectors",
    lambda a, kind, *factors: backend.copy((factors or _decompose(a, kind))[1]),
    vjp=[_vectors_vjp],
    jvp=[_vectors_jvp],
    batch=batch_all,
    samples=_samples,
)


def _left_vjp(g: Array, a: Array, kind: str, factors: Factors, out: Array, live: Array) -> Array:
    v = eigenvectors(a, kind, *factors)
    own = out, resolvent(a, g, False, kind, *factors)
    rescaled = resolvent(a, _drift_transposed(g, out, v, kind), True, kind, *factors), v
    return _pull(kind, live_columns(live), own, rescaled)


left_vectors: Op = define_op(
    "left_vectors",
    lambda a, kind, *factors: linalg.spectra.left_vectors((factors or _decompose(a, kind))[1]),
    vjp=[_left_vjp],
    batch=batch_all,
    samples=lambda array: _samples(array, ["general"]),
)


def _resolvent(a: Any, b: Any, transposed: bool, kind: str, *factors: Any) -> Any:
    return linalg.spectra.resolvent(a, b, transposed, kind, *factors or _decompose(a, kind))


def _resolvent_vjp(
    g: Array,
    a: Array,
    b: Array,
    transposed: bool,
    kind: str,
    factors: Factors,
    out: Array,
    live: Array,
    wanted: Sequence[bool],
) -> tuple[Array, Array]:
    factors, columns = _known(a, kind, factors), live_columns(live)
    to_a, to_b = None, resolvent(a, g, not transposed, kind, *factors)
    if wanted[0]:
        # With P = v u', S changes by S (E - u . E v) S - S S E P - P E S S.
        g, b, x, y = (b, g, out, to_b) if transposed else (g, b, to_b, out)
        u, v = _both_sides(a, kind, factors)
        before = u * column_dots(x, y) + resolvent(a, x, True, kind, *factors) * column_dots(u, b)
        after = resolvent(a, y, False, kind, *factors) * column_dots(g, v)
        to_a = _pull(kind, columns, (x, y), (-before, v), (u, -after))
    return to_a, keep(to_b, columns)


resolvent: Op = define_op(
    "resolvent",
    _resolvent,
    vjp=Joint(_resolvent_vjp, "a b"),
    batch=batch_all,
    samples=lambda array: [
        (a, array(*a.shape), kind == "L", kind) for a, kind in _samples(array, ["L", "general"])
    ],
)
