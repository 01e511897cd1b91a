"""Functions of a matrix, and the Riccati equations."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg

from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.ops.linalg.solvers import adjoint
from autograd.ops.shape import stop_gradient
from autograd.overloads.scipy import linalg_ops as ops
from autograd.overloads.scipy.answers import answer, checked_answer, rule_of
from autograd.overloads.scipy.matrices.implicit import riccati
from autograd.source.following import call_back

# After this many square roots, a Gauss rule with this many nodes gives the logarithm of eigenvalues
# from 1e-40 to 1e40, relative to their geometric mean.
_ROOTS = 6
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)


def _square_root(a: Array) -> Array:
    """`sqrtm`. Older releases of SciPy give a complex root in extended precision."""
    root = ops.sqrtm(a)
    return root.astype(complex) if root.dtype == np.clongdouble else root


def _logarithm(a: Array) -> Array:
    """The logarithm by inverse scaling and squaring, which is smooth where eigenvalues tie."""
    a, eye = a.astype(np.result_type(a.dtype, float)), np.eye(len(a))
    mean = np.linalg.slogdet(stop_gradient(a))[1] / len(a)
    mean = np.where(np.isfinite(mean), mean, 0)
    root = a * np.exp(-mean)
    for _ in range(_ROOTS):
        root = _square_root(root)
    # The logarithm of `1 + x` is the integral of `x / (1 + t x)` for `t` from 0 to 1.
    x = root - eye
    terms = np.linalg.solve(eye + (_NODES[:, None, None] + 1) / 2 * x, x)
    return np.tensordot(2 ** (_ROOTS - 1) * _WEIGHTS, terms, 1) + mean * eye


def _beside_estimate(value: Any, formula: Callable[[], Array]) -> Any:
    """Give derivatives to a matrix. With `disp=False`, SciPy adds an estimate of its error."""
    if isinstance(value, tuple):
        return _beside_estimate(value[0], formula), value[1]
    return checked_answer(value, formula()) if value.size else value


@rule_of(scipy.linalg.logm, A=2)
def logm(value: Any, A: Array) -> Any:
    return _beside_estimate(value, lambda: _logarithm(np.atleast_2d(A)))


@rule_of(scipy.linalg.fractional_matrix_power, A=2)
def fractional_matrix_power(value: Array, A: Array, t: Any) -> Array:
    a = np.atleast_2d(A)
    if not isinstance(t, Tensor) and t == int(t):  # The matrix may then be singular.
        return answer(value, np.linalg.matrix_power(a, int(t)))
    return checked_answer(value, ops.expm(t * _logarithm(a)))


@rule_of(scipy.linalg.signm, A=2)
def signm(value: Any, A: Array) -> Any:
    a = np.atleast_2d(A)
    return _beside_estimate(value, lambda: np.linalg.solve(_square_root(a @ a), a))


@rule_of(scipy.linalg.funm, A=2)
def funm(value: Any, A: Array, func: Callable[[Array], Array]) -> Any:
    w, v = np.linalg.eig(np.atleast_2d(A))
    return _beside_estimate(value, lambda: (v * call_back(func, w + 0j)) @ np.linalg.inv(v))


@rule_of(scipy.linalg.expm_frechet, A=2, E=2)
def expm_frechet(value: Any, A: Array, E: Array, compute_expm: bool) -> Any:
    slope = ops.expm_slope(A, E)
    if compute_expm:
        return answer(value[0], ops.expm(A)), answer(value[1], slope)
    return answer(value, slope)


def _riccati(value: Array, discrete: bool, e: Array | None, s: Array | None, *rest: Array) -> Array:
    a, b, q, r = map(np.atleast_2d, rest)
    s = np.zeros(b.shape) if s is None else np.atleast_2d(s)
    if e is None:
        return answer(value, riccati(a, b, q, r, s, discrete, value))
    # The equation for `e^H x e` has no `e`.
    e = np.atleast_2d(e)
    inverse, known = np.linalg.inv(e), stop_gradient(adjoint(e) @ value @ e)
    x = riccati(inverse @ a, inverse @ b, q, r, s, discrete, known)
    return answer(value, adjoint(inverse) @ x @ inverse)


@rule_of(scipy.linalg.solve_continuous_are, a=2, b=2, q=2, r=2, e=2, s=2)
def solve_continuous_are(
    value: Array, a: Array, b: Array, q: Array, r: Array, e: Array | None, s: Array | None
) -> Array:
    return _riccati(value, False, e, s, a, b, q, r)


@rule_of(scipy.linalg.solve_discrete_are, a=2, b=2, q=2, r=2, e=2, s=2)
def solve_discrete_are(
    value: Array, a: Array, b: Array, q: Array, r: Array, e: Array | None, s: Array | None
) -> Array:
    return _riccati(value, True, e, s, a, b, q, r)
