"""The determinant and its logarithm."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Op
from autograd.core.partial import keep
from autograd.core.rules import Joint
from autograd.core.types import Array
from autograd.kernels import linalg
from autograd.ops.families import batch_by_broadcasting, stacked
from autograd.ops.linalg.factors import live_matrices
from autograd.ops.linalg.solvers import inv, well_conditioned
from autograd.ops.shape import swap


def _varied(args: Sequence[Array], k: int, d: Array) -> Array:
    """The change of `cofactors(*args)` along `d` in argument `k`. This is its own transpose."""
    return cofactors(*args, d) if k == 0 else cofactors(*args[:k], d, *args[k + 1 :])


def _cofactors_vjp(g: Array, xs: Sequence[Array], wanted: Sequence[bool]) -> list[Array]:
    return [_varied(xs, k, g) if want else None for k, want in enumerate(wanted)]


def _cofactors_jvp(op: Op, args: Sequence[Any], tangents: Sequence[Array], out: Array) -> Array:
    terms = [_varied(args, k, t) for k, t in enumerate(tangents) if t is not None]
    return functools.reduce(operator.add, terms)


# The gradient of the determinant of the first argument, differentiated along each of the others.
cofactors: Op = define_op(
    "cofactors",
    linalg.cofactors.cofactors,
    params="*xs",
    vjp=Joint(_cofactors_vjp, "xs"),
    jvp=_cofactors_jvp,
    spread=live_matrices,
    batch=lambda op, batched, *xs: batch_by_broadcasting([2] * len(xs))(op, batched, *xs),
    samples=lambda array: [(array(3, 3),), (array(2, 2, 2), array(2, 2))],
)


def _paired(x: Array, y: Array) -> Array:
    return (x * y).sum(axis=(-2, -1))


det = stacked(
    "det",
    lambda a: np.linalg.det(a),
    [lambda g, a: g[..., None, None] * cofactors(a)],
    jvp=[lambda t, a: _paired(cofactors(a), t)],
    core=[2],
    out_core=0,
    samples=lambda array: [(array(3, 3),), (array(2, 2, 2),), (array(1, 1),), (array(0, 0),)],
)


def _slogdet_vjp(g: Any, a: Array, out: Any, live: Any) -> Array:
    (to_sign, to_log), (by_sign, used) = g, live or (None, None)
    if to_sign is not None and a.dtype.kind == "c":  # a real sign is constant, and uses nothing
        turn = (to_sign * out[0]).imag * 1j
        to_log = turn if to_log is None else to_log + turn
        used = by_sign if used is None else used | by_sign
    if to_log is None:
        return None
    d = to_log[..., None, None] * swap(inv(a, False))
    return d if used is None else keep(d, used[..., None, None])


def _slogdet_jvp(t: Array, a: Array, out: Any) -> tuple[Array, Array]:
    d = _paired(swap(inv(a, False)), t)
    return (out[0] * (d.imag * 1j), d.real) if a.dtype.kind == "c" else (None, d)


slogdet = stacked(
    "slogdet",
    lambda a: tuple(np.linalg.slogdet(a)),
    [_slogdet_vjp],
    jvp=[_slogdet_jvp],
    core=[2],
    out_core=[0, 0],
    samples=lambda array: [(well_conditioned(array, 3, 3),), (well_conditioned(array, 2, 2, 2),)],
)
