"""The QR decomposition. `factors` are the reduced `(q, r)`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.kernels import backend, linalg
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.linalg.factors import attach, batch_all, factoring
from autograd.ops.linalg.matmul import matmul
from autograd.ops.linalg.solvers import (
    adjoint,
    hermitian,
    identity,
    invert_lower,
    triangle,
    up_to_last,
)
from autograd.ops.shape import swap

qr = factoring("qr", lambda a, mode: tuple(backend.gaps.qr(a, mode)), "reduced")


def _dependent(r: Any) -> Any:
    """A row that marks the first column in the span of those before it, and all after that one."""
    sizes = abs(r.diagonal(0, -2, -1))[..., None, :]
    noise = linalg.spectra.rounding(r.dtype, r.shape[-1]) * abs(r).sum(axis=-2, keepdims=True)
    return (~(sizes > noise)).cumsum(axis=-1) > 0


dependent = factoring("dependent_columns", _dependent)


def _usable(a: Array, q: Array, factors: Sequence[Array]) -> tuple[Array, Array]:
    """`q` and the transposed inverse of `r`, with harmless stand-ins for the dependent columns."""
    _, r = factors or qr(a, "reduced")
    bad = dependent(r)
    q, r = np.where(bad, 0, q), np.where(bad, identity(r), r)
    if isinstance(a, Tensor):  # a further derivative may be taken
        r = attach(r, matmul(adjoint(q), np.where(bad, 0, a)))
    return q, invert_lower(swap(r))


def _vjp(g: Array, a: Array, factors: Sequence[Array], out: Array) -> Array:
    q, inverse = _usable(a, out, factors)
    return matmul(g - matmul(conj(q), hermitian(matmul(swap(q), g), True)), inverse)


def _jvp(t: Array, a: Array, factors: Sequence[Array], out: Array) -> Array:
    q, inverse = _usable(a, out, factors)
    y = matmul(t, swap(inverse))
    x = matmul(adjoint(q), y)
    return y - matmul(q, (x + adjoint(x)) * triangle(x, 0.5).T)


# `q`, for a square or tall matrix. The derivatives of its dependent columns mean nothing.
orthonormal = define_op(
    "orthonormal",
    lambda a, *factors: backend.copy(factors[0]) if factors else backend.gaps.qr(a)[0],
    vjp=[_vjp],
    jvp=[_jvp],
    spread=lambda live: up_to_last(live.any(axis=-2)),  # a column comes from those up to its own
    batch=batch_all,
    samples=lambda array: [
        (a + np.eye(*a.shape[-2:], dtype=a.dtype),)
        for a in (array(3, 2, low=0.1, high=0.4), array(2, 2, 2, low=0.1, high=0.4))
    ],
)
