"""Routes for the commonest direct calls of BLAS and LAPACK, in each precision.

f2py's routines have no signature, so each rule here repeats the routine's own after `value`. A call
that does not fit, such as one with strides or `overwrite_*`, is refused like other compiled code.
"""

import functools
import inspect
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from autograd.core.operands import as_array
from autograd.core.types import Array, Operand
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.linalg.solvers import adjoint, cholesky
from autograd.overloads.scipy.answers import answer, computed
from autograd.overloads.scipy.arrays import as_columns, triangle_mask
from autograd.overloads.scipy.linalg_ops import triangular
from autograd.overloads.scipy.matrices.elimination import packed_factors, solved_by_factors
from autograd.source import leftovers, opaque, routes
from autograd.source.lifting import Lifter
from autograd.source.routes import Function


def _routine(names: str) -> Function:
    """Declare the rule of the routines `names`, in which "?" stands for any precision."""
    expanded = {name.replace("?", letter) for name in names.split() for letter in "sdcz"}
    found = [vars(module)[n] for module in (blas, lapack) for n in expanded & vars(module).keys()]

    def register(rule: Function) -> Function:
        routes.route(*found)(functools.partial(_route, rule, inspect.signature(rule)))
        return rule

    return register


def _route(
    rule: Function, signature: inspect.Signature, f: Any, args: routes.Args, kwargs: routes.Kwargs
) -> routes.Thunk:
    lift = Lifter()
    given, named = lift(args), lift(kwargs)
    named = {k: x for k, x in named.items() if not k.startswith("overwrite_") or x}
    if not lift.has_tracked() or lift.subclassed:
        return opaque.call(f, args, kwargs)
    try:
        signature.bind(None, *given, **named)
    except TypeError:
        return opaque.call(f, args, kwargs)
    leftovers.note_conversion()
    name = f.__name__.split()[-1]
    is_real = name[0] in "sd" and name[:2] not in ("dz", "sc")  # f2py then drops imaginary parts.

    def operand(x: Any) -> Any:
        x = as_array(x) if isinstance(x, list | tuple) else x
        return np.real(x) if is_real and np.iscomplexobj(x) else x

    def call() -> Any:
        operands, options = [*map(operand, given)], {k: operand(x) for k, x in named.items()}
        return rule(computed(f, *operands, **options), *operands, **options)

    return call


def _matrix(x: Array, trans: int = 0) -> Array:
    x = as_columns(x)
    return (x, x.T, adjoint(x))[trans]


@_routine("?dot ?dotu")
def _dot(value: Array, x: Array, y: Array) -> Array:
    return answer(value, x.ravel("F") @ y.ravel("F")[: x.size])


@_routine("?dotc")
def _dotc(value: Array, x: Array, y: Array) -> Array:
    return _dot(value, conj(x), y)


@_routine("?nrm2 dznrm2 scnrm2")
def _nrm2(value: Array, x: Array) -> Array:
    return answer(value, np.linalg.norm(x.ravel(), axis=0))


@_routine("?gemv")
def _gemv(
    value: Array,
    alpha: Operand,
    a: Array,
    x: Array,
    beta: Operand = 0.0,
    y: Operand = 0.0,
    *,
    trans: int = 0,
) -> Array:
    return answer(value, alpha * (_matrix(a, trans) @ x.ravel()) + beta * np.ravel(y))


@_routine("?gemm")
def _gemm(
    value: Array,
    alpha: Operand,
    a: Array,
    b: Array,
    beta: Operand = 0.0,
    c: Operand | None = None,
    trans_a: int = 0,
    trans_b: int = 0,
) -> Array:
    product = alpha * (_matrix(a, trans_a) @ _matrix(b, trans_b))
    return answer(value, product if c is None else product + beta * _matrix(as_array(c)))


@_routine("?syrk")
def _syrk(value: Array, alpha: Operand, a: Array, *, trans: int = 0, lower: int = 0) -> Array:
    a = _matrix(a, bool(trans))
    return answer(value, np.where(triangle_mask(value, lower), alpha * (a @ a.T), 0))


def _substituted(a: Array, b: Array, lower: int, trans: int, unit: int) -> Array:
    return triangular(_matrix(a, trans), _matrix(b), bool(lower) != bool(trans), bool(unit))


@_routine("?trsm")
def _trsm(
    value: Array,
    alpha: Operand,
    a: Array,
    b: Array,
    side: int = 0,
    lower: int = 0,
    trans_a: int = 0,
    diag: int = 0,
) -> Array:
    if side:
        return answer(value, alpha * _substituted(a.T, _matrix(b).T, not lower, trans_a, diag).T)
    return answer(value, alpha * _substituted(a, b, lower, trans_a, diag))


@_routine("?trtrs")
def _trtrs(
    value: tuple[Array, Array],
    a: Array,
    b: Array,
    lower: int = 0,
    trans: int = 0,
    unitdiag: int = 0,
) -> tuple[Array, Array]:
    return answer(value[0], _substituted(a, b, lower, trans, unitdiag)), value[1]


@_routine("?potrf")
def _potrf(
    value: tuple[Array, Array], a: Array, lower: int = 0, clean: int = 1
) -> tuple[Array, Array]:
    if value[1] != 0:  # The caller may add jitter and try again, so this must not raise.
        return answer(value[0], a * np.nan), value[1]
    factor = cholesky(a) if lower else adjoint(cholesky(adjoint(a)))
    return answer(value[0], np.where(triangle_mask(a, lower), factor, 0 if clean else a)), value[1]


def _by_cholesky(c: Array, b: Array, lower: int) -> Array:
    left = c if lower else adjoint(c)
    return _substituted(left, _substituted(left, b, True, 0, False), True, 2, False)


@_routine("?potrs")
def _potrs(value: tuple[Array, Array], c: Array, b: Array, lower: int = 0) -> tuple[Array, Array]:
    return answer(value[0], _by_cholesky(c, b, lower)), value[1]


@_routine("?potri")
def _potri(value: tuple[Array, Array], c: Array, lower: int = 0) -> tuple[Array, Array]:
    inverse = _by_cholesky(c, np.eye(len(c)), lower)
    return answer(value[0], np.where(triangle_mask(c, lower), inverse, c)), value[1]


@_routine("?getrf")
def _getrf(value: tuple[Array, Array, Array], a: Array) -> tuple[Array, ...]:
    return packed_factors(a, *value[:2]), *value[1:]


@_routine("?getrs")
def _getrs(
    value: tuple[Array, Array], lu: Array, piv: Array, b: Array, trans: int = 0
) -> tuple[Array, Array]:
    return answer(value[0], solved_by_factors(lu, piv, b, trans)), value[1]


@_routine("?gesv")
def _gesv(value: tuple[Array, ...], a: Array, b: Array) -> tuple[Array, ...]:
    lu, exchanges, x, info = value
    return packed_factors(a, lu, exchanges), exchanges, answer(x, np.linalg.solve(a, b)), info
