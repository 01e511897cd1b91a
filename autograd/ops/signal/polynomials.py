"""Ops on a polynomial's coefficients `p`, which come with the highest power first.

The shape or dtype of each op's result depends on the values of the coefficients.
"""

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, depends_on_values
from autograd.core.partial import Gradient, Partial, keep
from autograd.core.types import Array, NDArray, Shape
from autograd.kernels import backend
from autograd.ops.families import constant, filled
from autograd.ops.reduce.scans import along, cumprod, delayed, flipped
from autograd.ops.shape import cast, concatenate, expand, reshape


def powers(x: Array, count: int) -> Array:
    """A row for each element of the vector `x`, with its powers from 0 to `count - 1`."""
    repeated = expand(reshape(x, (len(x), 1)), (len(x), count))
    return cumprod(delayed(repeated, 1, 1), 1)


def _trimmed(p: NDArray, tolerance: float) -> NDArray:
    """`p` without the leading coefficients that are within `tolerance` of zero. The last stays."""
    return p[int(np.append(~(abs(p[:-1]) <= tolerance), True).argmax()) :].copy()


def _trimmed_vjp(g: Array, p_shape: Shape, live: Array | None) -> Gradient:
    dropped = (p_shape[0] - len(g),)
    if live is None:
        return concatenate(0, filled(dropped, np.nan, g.dtype, g), g)
    used = expand(live.any(), dropped)  # type: ignore[arg-type]
    value = concatenate(0, cast(np.where(used, np.nan, 0), g.dtype), g)
    return Partial(value, concatenate(0, used, live))


def _trimmed_jvp(t: Array, out: Array) -> Array:
    dropped = len(t) - len(out)
    moves_a_zero = along(t, 0, 0, dropped).any()
    return along(t, 0, dropped) + cast(np.where(moves_a_zero, np.nan, 0), t.dtype)


# Changing a dropped coefficient would change the result's shape, so its derivative is NaN.
trimmed = define_op(
    "trimmed",
    _trimmed,
    kind=Kind.GENERAL,
    result=depends_on_values,
    vjp=[_trimmed_vjp],
    jvp=[_trimmed_jvp],
)


def _roots_jacobian(p: Array, out: Array) -> Array:
    """The derivative of each root `r` by the coefficient of each power `k`: `-r**k / p'(r)`."""
    rising = powers(out, len(p))
    factors = constant(np.arange(1, len(p), dtype=p.real.dtype), p)
    slope = (along(rising, 1, 0, -1) * (along(flipped(p, 0), 0, 1) * factors)).sum(1, keepdims=True)
    return flipped(rising, 1) / -slope


def _roots_vjp(g: Array, p: Array, out: Array, live: Array | None) -> Gradient:
    terms = g[:, None] * _roots_jacobian(p, out)
    if live is None:
        return terms.sum(0)
    return keep(np.where(live[:, None], terms, 0).sum(0), live.any())  # type: ignore[arg-type]


roots = define_op(
    "roots",
    lambda p: backend.gaps.roots(p),
    kind=Kind.GENERAL,
    result=depends_on_values,
    vjp=[_roots_vjp],
    jvp=[lambda t, p, out: (_roots_jacobian(p, out) * t).sum(1)],
)


def _real_if_paired(p: NDArray, zeros: NDArray) -> NDArray:
    """The coefficients `p`, with a real dtype if the polynomial's `zeros` are conjugate pairs."""
    return (p.real if (np.sort(zeros) == np.sort(zeros.conj())).all() else p).copy()


real_if_paired = define_op(
    "real_if_paired",
    _real_if_paired,
    kind=Kind.GENERAL,
    result=depends_on_values,
    vjp=[lambda g: g],
    jvp=[lambda t: t],
    spread=lambda live: live,
    exact=True,
)
