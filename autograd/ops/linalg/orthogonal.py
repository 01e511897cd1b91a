"""The QR decomposition. `factors` are the reduced `(q, r)`; see `ops.linalg.factors`."""

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind
from autograd.core.tensor import Tensor
from autograd.core.types import Array, ArrayType, NDArray, Shaped
from autograd.kernels import backend, linalg
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.linalg.factors import Factors, attach, batch_all, constant_op
from autograd.ops.linalg.matmul import matmul
from autograd.ops.linalg.results import lapack_dtype
from autograd.ops.linalg.solvers import (
    adjoint,
    hermitian,
    identity,
    invert_lower,
    triangle,
    up_to_last,
)
from autograd.ops.results import BOOL, type_of
from autograd.ops.shape import swap


def _qr_result(a: Shaped, mode: str) -> tuple[ArrayType, ArrayType]:
    (*stack, m, n), dtype = a.shape, lapack_dtype(a)
    if mode == "raw":
        return ArrayType((*stack, n, m), dtype), ArrayType((*stack, min(m, n)), dtype)
    k = m if mode == "complete" else min(m, n)
    return ArrayType((*stack, m, k), dtype), ArrayType((*stack, k, n), dtype)


# The `mode` is "reduced", "complete" or "raw".
qr = constant_op("qr", lambda a, mode: tuple(backend.gaps.qr(a, mode)), _qr_result)


def _dependent(r: NDArray) -> NDArray:
    """A mask of one row, set from the first column that lies in the span of those before it."""
    sizes = abs(r.diagonal(0, -2, -1))[..., None, :]
    noise = linalg.spectra.rounding(r.dtype, r.shape[-1]) * abs(r).sum(axis=-2, keepdims=True)
    return (~(sizes > noise)).cumsum(axis=-1) > 0


dependent = constant_op(
    "dependent_columns", _dependent, lambda r: ArrayType((*r.shape[:-2], 1, r.shape[-1]), BOOL)
)


def _q_and_inverse(a: Array, q: Array, factors: Factors) -> tuple[Array, Array]:
    """`q` and the transposed inverse of `r`, with harmless stand-ins for the dependent columns."""
    _, r = factors or qr.outputs(a, "reduced")
    bad = dependent(r)
    q, r = np.where(bad, 0, q), np.where(bad, identity(r), r)
    if isinstance(a, Tensor):  # A higher derivative may be taken, for which `r` depends on `a`.
        r = attach(r, matmul(adjoint(q), np.where(bad, 0, a)))
    return q, invert_lower(swap(r))


def _orthonormal_vjp(g: Array, a: Array, factors: Factors, out: Array) -> Array:
    q, inverse = _q_and_inverse(a, out, factors)
    return matmul(g - matmul(conj(q), hermitian(matmul(swap(q), g), upper=True)), inverse)


def _orthonormal_jvp(t: Array, a: Array, factors: Factors, out: Array) -> Array:
    q, inverse = _q_and_inverse(a, out, factors)
    y = matmul(t, swap(inverse))
    x = matmul(adjoint(q), y)
    return y - matmul(q, (x + adjoint(x)) * triangle(x, 0.5).T)


# This gives `q` for a square or tall matrix. The derivatives of its dependent columns mean nothing.
orthonormal = define_op(
    "orthonormal",
    lambda a, *factors: backend.copy(factors[0]) if factors else backend.gaps.qr(a)[0],
    kind=Kind.GENERAL,
    result=lambda a, *factors: type_of(factors[0]) if factors else _qr_result(a, "reduced")[0],
    vjp=[_orthonormal_vjp],
    jvp=[_orthonormal_jvp],
    # A column of `q` depends on the columns of `a` up to its own.
    spread=lambda live: up_to_last(live.any(axis=-2)),
    batch=batch_all,
)
