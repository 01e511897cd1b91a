"""The base class of reverse and forward mode's traces: kinks, survivors and refused conversions."""

import functools
from collections.abc import Collection, Sequence
from typing import Any, NoReturn, Self, overload

import numpy as np

from autograd.core.frames import is_rewritten, user_frame, user_location
from autograd.core.op import Op
from autograd.core.origins import Remark
from autograd.core.plain import is_inexact
from autograd.core.tensor import (
    ACTIVE,
    UNTRACKED,
    NoteT,
    NotingTrace,
    Tensor,
    Trace,
    as_constant,
    as_tensor,
    doubt,
    enclosing,
    origins_of,
    raw,
    report_remark,
    untracked,
    without_closed,
)
from autograd.core.types import Array, NDArray, OpArgument, Outputs
from autograd.engine import kinks, survivors
from autograd.kernels import backend
from autograd.ops.elementwise.logic import equal

_STAY_IN_NUMPY = "write np.sin(t) for math.sin(t), and fill an array made with np.zeros_like(t)"
_FOR_ARRAYS = (
    "make arrays with np.zeros_like(t), with like=t or with autograd.numpy, and call SciPy through "
    "autograd.scipy"
)
# What code that is not followed can write instead, by the `how` of `Trace.convert`.
_REMEDIES = {
    "float()": _STAY_IN_NUMPY,
    "complex()": _STAY_IN_NUMPY,
    "an array": _FOR_ARRAYS,
    "a write to a plain array": _FOR_ARRAYS,
}
CACHE_ADVICE = (
    "If this is a cache, the result that it holds has no derivative by that value, and part of the "
    "gradient is missing. Empty the cache before each call, or use a new object. If the comparison "
    "is meant, make it on autograd.stop_gradient(x)."
)


class Differentiating(NotingTrace[NoteT]):
    """A trace that takes a derivative: the tape, or forward mode."""

    differentiates = True
    # These two are for `engine.survivors`, and are set only if a call has or uses a survivor.
    inputs: Sequence[survivors.Input] = ()
    uses: Sequence[survivors.Use] = ()
    arguments: Sequence[Array] = ()  # The primals of the arguments that it tracks.
    leftovers: Any = None  # `source.leftovers` keeps its record of an outermost derivative here.
    _hashed: tuple[int, int] | None = None  # The frame and instruction of the latest `hash`.

    def __enter__(self) -> Self:
        if (outer := ACTIVE.get()) is not None:
            self.is_nested = any(each.differentiates for each in enclosing(outer))
        return super().__enter__()

    @functools.cached_property
    def lanes(self) -> kinks.Lanes:
        return kinks.Lanes(self.is_nested)

    @functools.cached_property
    def input_values(self) -> NDArray:
        """All the elements of its arguments and weights, in order of size."""
        inputs = [*self.arguments, *self.weights.values()]
        parts = [backend.to_host(raw(x)).ravel() for x in inputs]
        return np.sort(np.concatenate([np.empty(0), *parts]))

    def process(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        if self._hashed is not None and op is equal:
            self._check_lookup(*args)
        return self.process_quickly(op, args) if op.kink is None else kinks.process(self, op, args)

    def process_smooth(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        """Apply `op` and take its derivative, with the conventional slope at any kink."""
        raise NotImplementedError

    def hashing(self) -> None:
        frame = user_frame()
        self._hashed = id(frame), frame.f_lasti

    def _check_lookup(self, x: OpArgument, y: OpArgument) -> None:
        """Warn if a dict or a set has just hashed a tracked key, and finds another equal to it."""
        frame = user_frame()
        if self._hashed != (id(frame), frame.f_lasti):
            self._hashed = None
        elif not (self.owns(x) and self.owns(y) and self.are_one(x, y)) and raw(x) == raw(y):
            doubt(f"a tracked value was found equal to a key of a dict or a set. {CACHE_ADVICE}")

    def are_one(self, x: Tensor, y: Tensor) -> bool:
        """Whether two of its scalars are known to have the same derivatives."""
        return x.trace_note is y.trace_note

    def inputs_of(self, note: NoteT) -> Collection[survivors.Input]:
        """The inputs that a Tensor with this note may depend on."""
        return self.inputs

    def outlive(self, t: Tensor) -> Array:
        if not self.inputs or ACTIVE.get() is None:
            return t.primal
        survivor = frozenset({survivors.Survivor(t, self.inputs_of(self.note_of(t)))})
        value = without_closed(as_tensor(t.primal))
        if value.traced_by is UNTRACKED:
            return UNTRACKED.wrap(value.primal, survivor | UNTRACKED.note_of(value))
        report_remark(survivor, None)  # An outer trace's Tensor cannot carry the remark.
        return value

    def remarked(self, remark: Remark, result: object) -> None:
        if isinstance(remark, survivors.Survivor) and remark.level < self.level:
            note = self.note_of(result) if self.owns(result) else None
            if not isinstance(self.uses, list):
                self.uses = []
            self.uses.append(survivors.Use(remark, note, user_location()))

    def convert(self, t: Tensor, how: str) -> NoReturn:
        code, remedy = user_frame().f_code, "Keep it a Tensor, or return it with has_aux=True."
        if how in _REMEDIES and not is_rewritten(code):
            remedy = (
                f"That happened in {code.co_qualname}, whose source is not followed here. In such "
                f"code, {_REMEDIES[how]}."
            )
        raise self.refusal(
            f"converting a tracked Tensor for {how} would cut its gradient. {remedy} To cut it on "
            "purpose, use autograd.stop_gradient(t)."
        )


@overload
def without_derivative(out: Array) -> Array: ...
@overload
def without_derivative(out: tuple[Array, ...]) -> tuple[Array, ...]: ...
def without_derivative(out: Outputs) -> Outputs:
    """A result that has no derivative. A floating one stays a Tensor, to accept tracked writes."""
    if isinstance(out, tuple):
        return tuple(map(without_derivative, out))
    if not is_inexact(out):
        return out
    for trace in enclosing(ACTIVE.get()):
        trace.has_rounded = trace.differentiates
    return out if isinstance(out, Tensor) else untracked(out)


def constant_output(t: Tensor, trace: Trace) -> Array:
    """An output that `trace` does not track. It is refused if it came from a requested weight."""
    report_remark(origins_of(t), None)
    return as_constant(t, trace)
