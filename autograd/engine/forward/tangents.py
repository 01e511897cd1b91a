"""Forward mode's trace: each Tensor carries its tangent, and nothing is recorded."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from autograd._compiled import Mode
from autograd.core.callback import Callback
from autograd.core.errors import ConversionError, forgive, no_rule
from autograd.core.frames import user_location
from autograd.core.hooks import Hook, HookHandle
from autograd.core.op import Op
from autograd.core.partial import Gradient, Partial, value_of
from autograd.core.plain import is_inexact
from autograd.core.tensor import Tensor, current, raw, wrap
from autograd.core.types import Array, OpArgument, Outputs
from autograd.engine.differentiating import Differentiating, constant_output, without_derivative
from autograd.engine.forward import constancy, transposition
from autograd.ops.families import zeros
from autograd.ops.shape import cast, clone, expand

LeafT = TypeVar("LeafT")


class Missing(NamedTuple):
    """Stands for a tangent that no rule gives. It raises only if it reaches a result."""

    message: str


Tangent: TypeAlias = Gradient | Missing
_GIVEN_UP = Missing("the tangents were too large, and were given up")


class Forward(Differentiating[Tangent]):
    """One run in forward mode. The note on each of its Tensors is the tangent.

    From the first result with more than `limit` elements on, it stops computing tangents.
    """

    def __init__(self, limit: float = math.inf) -> None:
        super().__init__()
        self.limit, self.mode = limit, Mode.FORWARD
        self.largest = 1  # The size of the largest result, by which a Jacobian sizes its chunks.

    def process_smooth(self, op: Op, args: Sequence[OpArgument], out: Any = None) -> Outputs:
        """`out` is the op's value, if the compiled core has that already."""
        primals = list(args)
        tangents: list[Any] = [None] * len(args)  # Each is a Tangent or None.
        for k, x in enumerate(args):
            if isinstance(x, Tensor) and x.traced_by is self:
                primals[k] = x.primal
                tangents[k] = x.trace_note if op.differentiable(k) else None
        out = op.call(*primals) if out is None else out
        outs = out if isinstance(out, tuple) else (out,)
        if all(t is None for t in tangents) or not any(map(is_inexact, outs)):
            return without_derivative(out)
        self.largest = max(self.largest, *[y.size for y in outs])
        with np.errstate(all="ignore"):
            too_large = self.largest > self.limit
            found = _GIVEN_UP if too_large else apply_rule(op, primals, tangents, out)
            if not isinstance(out, tuple):
                return self._with_tangent(out, found)
            each = [found] * len(out) if isinstance(found, Missing) else found
            return tuple(self._with_tangent(y, t) for y, t in zip(out, each, strict=True))

    def _with_tangent(self, y: Array, t: Tangent | None) -> Array:
        """`y` as a Tensor of this trace. A rule may have left `t` to be broadcast and cast."""
        if t is None or not is_inexact(y):
            return without_derivative(y)
        if type(t) is Partial:
            t.value = expand(cast(t.value, y.dtype), y.shape)
        elif not isinstance(t, Missing):
            t = expand(cast(t, y.dtype), y.shape)
        return wrap(y, self, t)

    def are_one(self, x: Tensor, y: Tensor) -> bool:
        a, b = self.note_of(x), self.note_of(y)
        if isinstance(a, Missing) or isinstance(b, Missing):
            return a is b
        return bool(np.array_equal(raw(value_of(a)), raw(value_of(b))))

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        primal = t.primal
        return primal.register_hook(hook) if isinstance(primal, Tensor) else HookHandle({}, hook)


def apply_rule(op: Op, primals: list[OpArgument], notes: list[Any], out: Outputs) -> Any:
    """The tangent of `out`, or a sequence of them for several outputs, or one `Missing` for all.

    `notes` has a Tangent or None for each argument. `nans.sites` reads `op` and `primals` from
    this function's frame.
    """
    for t in notes:
        if isinstance(t, Missing):
            return t
    tangents: list[Array | None] = list(map(value_of, notes))
    if op.opaque:
        assert isinstance(out, tuple)
        return _callback_tangents(primals[0], primals[1:], tangents[1:], out)
    given = [k for k, t in enumerate(tangents) if t is not None]
    if any(map(op.lacks_rule, given)):
        return Missing(str(no_rule(op.name, user_location())))
    if op.whole_jvp is not None:
        tangent: Any = op.whole_jvp(op, primals, tangents, out)
        return constancy.with_moved_mask(op, primals, notes, tangent)
    residuals, several = [out, *primals], isinstance(out, tuple)
    if op.jvp_rules is None:
        found = transposition.of_op(op, residuals, tangents)
        return found if several else found[0]
    if op.elementwise and not several:
        return constancy.elementwise_tangent(op, residuals, notes)
    terms = []
    for k in given:
        rule = op.jvp_rules[k]
        assert rule is not None
        terms.append(rule(tangents[k], residuals))
    return terms[0] if several else functools.reduce(operator.add, map(value_of, terms))


def _callback_tangents(
    callback: Callback,
    inputs: Sequence[Array],
    tangents: Sequence[Array | None],
    outputs: Sequence[Array],
) -> Sequence[Array | None] | Missing:
    """The result of the user's tangent rule or, if there is none, of the transposed bprop."""
    if callback.tangent is not None:
        pairs = zip(inputs, tangents, strict=True)
        copies = [clone(zeros(x.shape, x.dtype, x) if t is None else t) for x, t in pairs]
        return callback.tangent(inputs, outputs, copies)
    if callback.backward is None:
        return Missing(str(no_rule(callback.name, user_location())))
    try:
        return transposition.of_callback(callback, inputs, tangents, outputs)
    except (ConversionError, NotImplementedError) as error:
        forgive(error)
        return Missing(
            f"forward mode must pass through {callback.name}, which has no tangent rule.\n"
            f"  At {user_location()}\nGive it one with @{callback.name}.tangent. None could be "
            f"derived from its bprop: {error}"
        )


def split(x: LeafT, trace: Forward) -> tuple[LeafT | Array, Array | None]:
    """The primal and the tangent of one leaf of a result. The tangent of a constant is None."""
    if not isinstance(x, Tensor):
        return x, None
    t = current(x)
    if t.traced_by is not trace:
        return constant_output(t, trace), None
    note = trace.note_of(t)
    if isinstance(note, Missing):
        raise NotImplementedError(note.message)
    tangent = value_of(note)
    return t.primal, value_of(trace.lanes.merged([tangent])[0]) if trace.lanes.are_open else tangent
