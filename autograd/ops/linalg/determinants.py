"""The determinant and its logarithm.

The derivatives of `det` go through the matrix of cofactors and not the inverse, so that they exist
for a singular matrix too.
"""

import functools
import operator
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import Gradient, keep
from autograd.core.rules import Joint
from autograd.core.types import Array, ArrayType, Shaped
from autograd.kernels import linalg
from autograd.ops.families import batch_by_broadcasting, stacked
from autograd.ops.linalg.masks import live_matrices
from autograd.ops.linalg.results import lapack_dtype, real_dtype
from autograd.ops.linalg.solvers import inv
from autograd.ops.results import broadcast_shape, promoted_dtype
from autograd.ops.shape import swap

# A gradient, tangent or mask for each output of `slogdet`, or None where that output has none.
_SignAndLog: TypeAlias = tuple[Array | None, Array | None]


def _varied(args: Sequence[Array], k: int, d: Array) -> Array:
    """The change of `cofactors(*args)` along `d` in argument `k`. This is its own transpose."""
    return cofactors(*args, d) if k == 0 else cofactors(*args[:k], d, *args[k + 1 :])


def _cofactors_vjp(g: Array, xs: Sequence[Array], wanted: Sequence[bool]) -> list[Array | None]:
    return [_varied(xs, k, g) if want else None for k, want in enumerate(wanted)]


def _cofactors_jvp(
    op: Op, args: Sequence[Array], tangents: Sequence[Array | None], out: Array
) -> Array:
    terms = [_varied(args, k, t) for k, t in enumerate(tangents) if t is not None]
    return functools.reduce(operator.add, terms)


# This is the gradient of the first argument's determinant, differentiated along each of the others.
cofactors: Op = define_op(
    "cofactors",
    linalg.cofactors.cofactors,
    params="*xs",
    kind=Kind.GENERAL,
    result=lambda *xs: ArrayType(broadcast_shape(*xs), promoted_dtype(*xs)),
    vjp=Joint(_cofactors_vjp, "xs"),
    jvp=_cofactors_jvp,
    spread=live_matrices,
    batch=lambda op, batched, *xs: batch_by_broadcasting([2] * len(xs))(op, batched, *xs),
)


def _matrix_dots(x: Array, y: Array) -> Array:
    return (x * y).sum(axis=(-2, -1))


def _det_result(a: Shaped) -> ArrayType:
    return ArrayType(a.shape[:-2], lapack_dtype(a))


def _det_vjp(g: Array, a: Array, out: Array, factors: linalg.lapack.LU | None) -> Array:
    slope = factors and linalg.cofactors.from_inverse(a, out, factors.transposed_inverse())
    return g[..., None, None] * (cofactors(a) if slope is None else slope)


det = stacked(
    "det",
    lambda a: np.linalg.det(a),
    [_det_vjp],
    kind=Kind.GENERAL,
    result=_det_result,
    factoring=linalg.lapack.det,
    jvp=[lambda t, a: _matrix_dots(cofactors(a), t)],
    core=[2],
    out_core=0,
)


def _slogdet_vjp(
    g: _SignAndLog,
    a: Array,
    out: tuple[Array, Array],
    live: _SignAndLog | None,
    factors: linalg.lapack.LU | None,
) -> Gradient | None:
    (to_sign, to_log), (by_sign, used) = g, live or (None, None)
    if to_sign is not None and a.dtype.kind == "c":  # The sign of a real matrix is a constant.
        turn = (to_sign * out[0]).imag * 1j
        to_log = turn if to_log is None else to_log + turn
        if by_sign is not None:
            used = by_sign if used is None else used | by_sign
    if to_log is None:
        return None
    slope = swap(inv(a, False)) if factors is None else factors.transposed_inverse()
    d = to_log[..., None, None] * slope
    return d if used is None else keep(d, used[..., None, None])


def _slogdet_jvp(t: Array, a: Array, out: tuple[Array, Array]) -> _SignAndLog:
    d = _matrix_dots(swap(inv(a, False)), t)
    return (out[0] * (d.imag * 1j), d.real) if a.dtype.kind == "c" else (None, d)


def _slogdet_result(a: Shaped) -> tuple[ArrayType, ArrayType]:
    sign = _det_result(a)
    return sign, ArrayType(sign.shape, real_dtype(sign.dtype))


slogdet = stacked(
    "slogdet",
    lambda a: tuple(np.linalg.slogdet(a)),
    [_slogdet_vjp],
    kind=Kind.GENERAL,
    result=_slogdet_result,
    factoring=linalg.lapack.slogdet,
    jvp=[_slogdet_jvp],
    core=[2],
    out_core=[0, 0],
)
