"""Forward mode's trace: each Tensor carries its tangent, and nothing is recorded."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.core.errors import ConversionError, no_rule
from autograd.core.frames import user_location
from autograd.core.hooks import Hook, HookHandle
from autograd.core.op import Op
from autograd.core.partial import Gradient, Partial, value_of
from autograd.core.plain import is_inexact
from autograd.core.tensor import Tensor, current, decided, wrap
from autograd.core.types import Array, OpArgument, Outputs
from autograd.engine.differentiating import Differentiating, constant_output, without_derivative
from autograd.engine.forward import constancy
from autograd.engine.reverse.backward import back_propagate
from autograd.engine.reverse.fast_paths import FastTape
from autograd.engine.reverse.nodes import FuncBackwardNode, GraphRoot
from autograd.engine.reverse.variables import LEAF, FuncVariable, GradientSums
from autograd.ops.families import filled, zeros
from autograd.ops.shape import cast, clone, expand

Pullback = Callable[[list[Array]], Sequence[Array]]


class Missing(NamedTuple):
    """In place of a tangent that no rule gives. It raises only if it reaches a result."""

    message: str


_GIVEN_UP = Missing("the tangents were too large, and were given up")


class Forward(Differentiating[Gradient | Missing]):
    def __init__(self, limit: float = math.inf) -> None:
        """From the first result with more than `limit` elements on, tangents are given up."""
        super().__init__()
        self.limit = limit
        self.largest = 1  # elements in any one result, so that a Jacobian can size its chunks

    def process_smooth(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        values: list[Any] = list(args)
        tangents: list[Any] = [None] * len(args)
        for k, x in enumerate(args):
            if isinstance(x, Tensor) and x.traced_by is self:
                values[k] = x.primal
                tangents[k] = x.trace_note if op.differentiable(k) else None
        out = op.call(*values)
        outs = out if type(out) is tuple else (out,)
        if all(t is None for t in tangents) or not any(map(is_inexact, outs)):
            return without_derivative(out)
        self.largest = max(self.largest, *[y.size for y in outs])
        with np.errstate(all="ignore"):
            found = _GIVEN_UP if self.largest > self.limit else _tangent(op, values, tangents, out)
            if type(out) is not tuple:
                return self._pair(out, found)
            each = [found] * len(out) if isinstance(found, Missing) else found
            return tuple(self._pair(y, t) for y, t in zip(out, each, strict=True))

    def _pair(self, y: Array, t: Any) -> Array:
        if t is None or not is_inexact(y):
            return without_derivative(y)
        if type(t) is Partial:
            t.value = expand(cast(t.value, y.dtype), y.shape)
        elif not isinstance(t, Missing):
            t = expand(cast(t, y.dtype), y.shape)
        return wrap(y, self, t)

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        value = t.primal
        return value.register_hook(hook) if isinstance(value, Tensor) else HookHandle({}, hook)


def _tangent(op: Op, values: list[Any], tangents: list[Any], out: Any) -> Any:
    for t in tangents:
        if isinstance(t, Missing):
            return t
    marked, tangents = tangents, list(map(value_of, tangents))
    if op.opaque:
        return _callback_tangent(values[0], values[1:], tangents[1:], out)
    given = [k for k, t in enumerate(tangents) if t is not None]
    if any(map(op.lacks_rule, given)):
        return Missing(str(no_rule(op.name, user_location())))
    if op.whole_jvp is not None:
        return constancy.moved(op, values, marked, op.whole_jvp(op, values, tangents, out))
    frame = [out, *values]
    if op.jvp_rules is None:
        found = _transposed(functools.partial(_pull, op, frame, given), tangents, out)
        return found if type(out) is tuple else found[0]
    if op.elementwise and type(out) is not tuple:
        return constancy.elementwise_tangent(op, frame, marked)
    terms = [op.jvp_rules[k](tangents[k], frame) for k in given]
    return terms[0] if type(out) is tuple else functools.reduce(operator.add, map(value_of, terms))


def _pull(op: Op, frame: list[Any], given: list[int], gs: list[Array]) -> list[Array]:
    leaves = [(k, FuncVariable(LEAF, frame[k + 1].shape, frame[k + 1].dtype)) for k in given]
    sums = GradientSums()
    FuncBackwardNode(op, frame, leaves).backward(gs if type(frame[0]) is tuple else gs[0], sums)
    found = {k: value_of(sums.get(leaf)) for k, leaf in leaves}
    return [found.get(k) for k in range(len(frame) - 1)]


def _transposed(pull: Pullback, tangents: Sequence[Array], out: Any) -> list[Array]:
    """The outputs' tangents. A pullback is linear, so its own pullback is the pushforward."""
    outs = out if type(out) is tuple else (out,)
    tape = FastTape()
    try:
        with tape:
            gs = [tape.leaf(zeros(y.shape, y.dtype, y)) if is_inexact(y) else None for y in outs]
            leaves = [None if g is None else g.trace_note for g in gs]
            ds = [current(d) if isinstance(d, Tensor) else d for d in pull(list(gs))]
        tracked = [
            (k, d) for k, d in enumerate(ds) if isinstance(d, Tensor) and d.traced_by is tape
        ]
        found = back_propagate(tape, GraphRoot([(k, d.trace_note) for k, d in tracked]), tangents)
    finally:
        tape.release()
    return [value_of(found.get(leaf)) for leaf in leaves]  # type: ignore[arg-type]


def _callback_tangent(callback: Any, arrays: list[Any], tangents: list[Any], out: Any) -> Any:
    if callback.tangent is not None:
        given = zip(arrays, tangents, strict=True)
        full = [clone(zeros(x.shape, x.dtype, x) if t is None else t) for x, t in given]
        return callback.tangent(arrays, out, full)
    if callback.backward is None:
        return Missing(str(no_rule(callback.name, user_location())))
    wanted = [t is not None for t in tangents]

    def pull(gs: list[Array]) -> Sequence[Array]:
        douts = [
            zeros(y.shape, y.dtype, y) if g is None else g for g, y in zip(gs, out, strict=True)
        ]
        ds = callback.backward(arrays, out, douts, wanted)
        trace = next(g.traced_by for g in gs if g is not None)
        cut = [k for k, d in enumerate(ds) if d is not None and not _belongs(d, trace)]
        if cut:  # it may be zero on purpose, or have gone through something that hides dout
            ones = [clone(filled(y.shape, 1, y.dtype, y)) for y in out]
            again = callback.backward(arrays, out, ones, wanted)
            if any(decided(again[k]).any() for k in cut):
                raise NotImplementedError("its result does not follow from dout by NumPy calls")
        return ds

    try:
        return _transposed(pull, tangents, out)
    except (ConversionError, NotImplementedError) as error:
        return Missing(
            f"forward mode must pass through {callback.name}, which has no tangent rule.\n"
            f"  At {user_location()}\nGive it one with @{callback.name}.tangent. None could be "
            f"derived from its bprop: {error}"
        )


def _belongs(x: Array, trace: Any) -> bool:
    return isinstance(x, Tensor) and current(x).traced_by is trace


def split(x: Any, trace: Forward) -> tuple[Any, Array | None]:
    """A result's value and its tangent, which is None for a constant."""
    if not isinstance(x, Tensor):
        return x, None
    x = current(x)
    if x.traced_by is not trace:
        return constant_output(x, trace), None
    if isinstance(x.trace_note, Missing):
        raise NotImplementedError(x.trace_note.message)
    tangent = value_of(x.trace_note)
    return x.primal, trace.lanes.merged([tangent])[0] if trace.lanes.are_open else tangent
