"""Recursive filters: the routines behind `lfilter` and `sosfilt`.

As power series in the delay, the output `y` solves `a y = b x + zi`. So each derivative is one more
run of the filter, and in reverse mode that run goes backwards in time.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.signal
from numpy.lib.array_utils import normalize_axis_index

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.operands import as_array
from autograd.core.partial import Gradient, is_clean, keep
from autograd.core.rules import Joint
from autograd.core.types import Array, ArrayType, NDArray, Shaped
from autograd.ops.families import batch_size, with_batch, zeros
from autograd.ops.shape import cast
from autograd.overloads.scipy.bridge import NoRuleError, refusing
from autograd.overloads.scipy.filters.boundaries import extended
from autograd.overloads.scipy.signal_ops import slide
from autograd.overloads.scipy.stand_ins import private, stands_in
from autograd.source import twins
from autograd.source.lifting import lifted


def _resized(x: Array, n: int) -> Array:
    """`x`, cut or padded with zeros to the length `n` along its last axis."""
    return extended(x[..., :n], [(0, max(n - x.shape[-1], 0))], "constant")


def _result(x: Shaped, zi: Shaped, b: Shaped, a: Shaped) -> ArrayType:
    return ArrayType(x.shape, np.result_type(x.dtype, zi.dtype, b.dtype, a.dtype, np.float32))


def _run(x: NDArray, zi: NDArray, b: NDArray, a: NDArray) -> NDArray:
    dtype = _result(x, zi, b, a).dtype
    if not x.size:
        return np.empty(x.shape, dtype)
    x, zi, b, a = (np.asarray(each, dtype) for each in (x, zi, b, a))
    return scipy.signal.lfilter(b, a, x, zi=zi / a[0])[0]


def _from_rest(x: Array, b: Array, a: Array) -> Array:
    return recurrence(x, zeros((*x.shape[:-1], a.shape[0] - 1), x.dtype, x), b, a)


def _lagged_products(u: Array, x: Array, count: int) -> Array:
    """For each lag below `count`, the sum of the products of `u` with the delayed `x`."""
    if not x.size:
        return zeros((count,), u.dtype, u)
    rows = (1, -1, x.shape[-1])
    delayed = extended(x.reshape(rows), [(count - 1, 0)], "constant")
    return slide(delayed, u.reshape(rows))[0, 0, ::-1]


def _vjp(
    g: Array, x: Array, b: Array, a: Array, out: Array, live: Array | None, wanted: Sequence[bool]
) -> list[Gradient | None]:
    count, backwards = a.shape[0], g[..., ::-1]
    if live is not None:  # A sample is live if any output from its time on is.
        live = np.cumsum(np.broadcast_to(live, g.shape)[..., ::-1], axis=-1)[..., ::-1] > 0
        x, out = (each if is_clean(each) else np.where(live, each, 0) for each in (x, out))
    to_x = keep(_from_rest(backwards, b, a)[..., ::-1], live) if wanted[0] else None
    if not any(wanted[1:]):
        return [to_x, None, None, None]
    u = _from_rest(backwards, np.eye(1, count, dtype=a.dtype)[0], a)[..., ::-1]
    return [
        to_x,
        _resized(u, count - 1) if wanted[1] else None,
        _lagged_products(u, x, count) if wanted[2] else None,
        -_lagged_products(u, out, count) if wanted[3] else None,
    ]


def _jvp(op: Op, args: Sequence[Array], tangents: Sequence[Array | None], out: Array) -> Array:
    (x, zi, b, a), (dx, dzi, db, da) = args, tangents
    terms = []
    if dx is not None or dzi is not None:
        dx, dzi = (zeros(p.shape, p.dtype, p) if t is None else t for p, t in [(x, dx), (zi, dzi)])
        terms.append(op(dx, dzi, b, a))
    if db is not None:
        terms.append(_from_rest(x, db, a))
    if da is not None:
        terms.append(_from_rest(out, -da, a))
    return functools.reduce(operator.add, terms)


def _batch(op: Op, batched: Sequence[bool], *args: Array) -> Array:
    """A batch of signals is one more axis. A batch of filters is a loop."""
    size = batch_size(batched, args)
    full = [with_batch(x, flag, size) for x, flag in zip(args, batched, strict=True)]
    if not any(batched[2:]):
        return op(*full[:2], *args[2:])
    return np.stack([op(*[x[k] for x in full]) for k in range(size)])


# This filters along the last axis. `b` and `a` have one length, which exceeds that of `zi` by one.
recurrence: Op = define_op(
    "scipy_recurrence",
    _run,
    vjp=Joint(_vjp, "x zi b a"),
    jvp=_jvp,
    batch=_batch,
    kind=Kind.GENERAL,
    result=_result,
)


def _final_state(x: Array, zi: Array, b: Array, a: Array, y: Array) -> Array:
    """The terms of `b x + zi - a y` that lie after the end of the signal."""
    order = zi.shape[-1]
    state = _resized(zi[..., x.shape[-1] :], order)
    for lag in range(1, min(order, x.shape[-1]) + 1):
        state = state + _resized(x[..., -lag, None] * b[lag:] - y[..., -lag, None] * a[lag:], order)
    return state


@stands_in(*private("signal._sigtools:_linear_filter"))
def _linear_filter(
    b: Array, a: Array, x: Array, axis: int = -1, zi: Array | None = None
) -> Array | tuple[Array, Array]:
    given = [as_array(each) for each in (b, a, x, zi) if each is not None]
    dtype = np.result_type(*[each.dtype for each in given])
    if dtype.kind not in "fc" or given[0].ndim != 1 or given[1].ndim != 1:
        raise NoRuleError("scipy.signal.lfilter needs floating values, and vectors as b and a")
    b, a, x, *state = (cast(each, dtype) for each in given)
    count, x = max(b.shape[0], a.shape[0]), np.moveaxis(x, axis, -1)
    b, a = _resized(b / a[0], count), _resized(a / a[0], count)
    if not state:
        return np.moveaxis(_from_rest(x, b, a), -1, axis)
    if state[0].ndim != x.ndim or state[0].shape[axis] != count - 1:
        raise ValueError(f"zi has shape {state[0].shape}, but the filter has order {count - 1}")
    zi = np.broadcast_to(np.moveaxis(state[0], axis, -1), (*x.shape[:-1], count - 1))
    y = recurrence(x, zi, b, a)
    return np.moveaxis(y, -1, axis), np.moveaxis(_final_state(x, zi, b, a, y), -1, axis)


@stands_in(*private("signal._signaltools:sosfilt"))
def _sosfilt(
    sos: Array, x: Array, axis: int = -1, zi: Array | None = None
) -> Array | tuple[Array, Array]:
    sos, x = np.atleast_2d(as_array(sos)), as_array(x)
    given = [sos, x] if zi is None else [sos, x, as_array(zi)]
    dtype = np.result_type(*[each.dtype for each in given])
    if dtype.kind not in "fc" or sos.ndim != 2 or sos.shape[1] != 6 or not sos.shape[0]:
        raise NoRuleError("scipy.signal.sosfilt needs floating values, and sos of shape (n, 6)")
    sos = refusing(cast(sos, dtype), sos[:, 3] != 1, "sos[:, 3] should be all ones")
    axis = normalize_axis_index(axis, x.ndim)
    shape = (sos.shape[0], *x.shape[:axis], 2, *x.shape[axis + 1 :])
    if zi is not None and given[2].shape != shape:
        raise ValueError(f"Invalid zi shape: expected {shape}, but got {given[2].shape}")
    states = np.moveaxis(zeros(shape, dtype, x) if zi is None else given[2], axis + 1, -1)
    y, final = np.moveaxis(x, axis, -1), []
    for k in range(sos.shape[0]):
        # SciPy takes the leading coefficient of the denominator to be 1, and does not read it.
        b, a = sos[k, :3], np.concatenate([np.ones(1, dtype), sos[k, 4:]])
        before, y = y, recurrence(y, states[k], b, a)
        if zi is not None:
            final.append(_final_state(before, states[k], b, a, y))
    y = np.moveaxis(y, -1, axis)
    return y if zi is None else (y, np.moveaxis(np.stack(final), -1, axis + 1))


_STEADY_STATE = private("signal._signaltools:lfilter_zi")


@stands_in(*_STEADY_STATE)
def _steady_state(b: Array, a: Array) -> Array:
    """SciPy divides by `a[0]` only if that is not 1, which would lose the derivative by it."""
    b, a = (np.atleast_1d(as_array(each)) for each in (b, a))
    lead = np.where(a[0] == 0, 1, a[0])
    twin: Any = twins.twin_of(_STEADY_STATE[0])
    return twin(b / lead, a / lead)


_FIRST_STATE = private("signal._signaltools:lfiltic")


def _first_state(b: Array, a: Array, y: Array, x: Array | None = None) -> Array:
    """The division by `a[0]` is skipped here too, if that is 1."""
    lead = np.atleast_1d(as_array(a))[:1]
    twin: Any = twins.twin_of(_FIRST_STATE[0])
    state = as_array(lifted(twin(b, a, y, x)))
    return state / np.where(lead == 1, lead, 1) if lead.dtype.kind in "fc" else state


if scipy.signal.lfiltic([1], [2, 1], [1]) != -1:  # An older SciPy never divides.
    stands_in(*_FIRST_STATE)(_first_state)
