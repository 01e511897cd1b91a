"""Ops on a polynomial's coefficients, highest power first, whose shape or dtype values decide."""

from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import depends_on_values
from autograd.core.partial import Partial, keep
from autograd.core.types import Array, Shape
from autograd.kernels import backend
from autograd.ops.families import constant, filled
from autograd.ops.reduce.scans import along, cumprod, delayed, flipped
from autograd.ops.shape import cast, concatenate, expand, reshape


def powers(x: Array, count: int) -> Array:
    """A row for each element of the vector `x`, with its powers from 0 to `count - 1`."""
    repeated = expand(reshape(x, (len(x), 1)), (len(x), count))
    return cumprod(delayed(repeated, 1, 1), 1)


def _trimmed(p: Any, tolerance: float) -> Any:
    return p[int(np.append(~(abs(p[:-1]) <= tolerance), True).argmax()) :].copy()


def _trimmed_vjp(g: Array, p_shape: Shape, live: Array) -> Array:
    lost = (p_shape[0] - len(g),)
    if live is None:
        return concatenate(0, filled(lost, np.nan, g.dtype, g), g)
    used = expand(live.any(), lost)
    value = concatenate(0, cast(np.where(used, np.nan, 0), g.dtype), g)
    return Partial(value, concatenate(0, used, live))


def _trimmed_jvp(t: Array, out: Array) -> Array:
    lost = len(t) - len(out)
    return along(t, 0, lost) + cast(np.where(along(t, 0, 0, lost).any(), np.nan, 0), t.dtype)


# Without its leading zeros. Moving one of them would change the shape, so it has no derivative.
trimmed = define_op(
    "trimmed",
    _trimmed,
    vjp=[_trimmed_vjp],
    jvp=[_trimmed_jvp],
    result=depends_on_values,
    samples=lambda array: [(array(3, low=0.5), 0.0), (array(1), 0.0)],
)


def _sensitivities(p: Array, out: Array) -> Array:
    """The derivative of each root, in rows, by each coefficient: -r ** k / p'(r)."""
    rising = powers(out, len(p))
    factors = constant(np.arange(1, len(p), dtype=p.real.dtype), p)
    slope = (along(rising, 1, 0, -1) * (along(flipped(p, 0), 0, 1) * factors)).sum(1, keepdims=True)
    return flipped(rising, 1) / -slope


def _roots_vjp(g: Array, p: Array, out: Array, live: Array) -> Array:
    terms = g[:, None] * _sensitivities(p, out)
    if live is None:
        return terms.sum(0)
    return keep(np.where(live[:, None], terms, 0).sum(0), live.any())


roots = define_op(
    "roots",
    lambda p: backend.gaps.roots(p),
    vjp=[_roots_vjp],
    jvp=[lambda t, p, out: (_sensitivities(p, out) * t).sum(1)],
    result=depends_on_values,
    samples=lambda array: [
        (array(2, low=0.5),),
        (array(3, low=0.9, high=1.1) * np.array([1, 5, 1], np.int8),),
    ],
)


def _real_if_paired(p: Any, zeros: Any) -> Any:
    return (p.real if (np.sort(zeros) == np.sort(zeros.conj())).all() else p).copy()


# The coefficients `p`, which are real if their `zeros` come in conjugate pairs.
real_if_paired = define_op(
    "real_if_paired",
    _real_if_paired,
    vjp=[lambda g: g],
    jvp=[lambda t: t],
    spread=lambda live: live,
    exact=True,
    result=depends_on_values,
    samples=lambda array: [(array(3), np.array([1, 2]))],
)
