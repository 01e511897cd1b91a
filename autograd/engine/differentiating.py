"""The base class of reverse and forward mode's traces: kinks, survivors and refused conversions."""

import functools
from collections.abc import Collection, Sequence
from typing import NoReturn, Self, overload

from autograd.core.errors import ConversionError
from autograd.core.frames import user_location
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
    enclosing,
    origins_of,
    report_remark,
    untracked,
    without_closed,
)
from autograd.core.types import Array, OpArgument, Outputs
from autograd.engine import kinks, survivors

_STAY_IN_NUMPY = (
    "Keep it a Tensor: write np.sin(t) for math.sin(t), and f'{t:.3f}' for '%.3f' % t. To fill an "
    "array, make it with np.zeros_like(t), np.zeros(n, like=t) or autograd.numpy.zeros(n)."
)
_REMEDIES = {  # By the `how` of `Trace.convert`.
    "float()": _STAY_IN_NUMPY,
    "complex()": _STAY_IN_NUMPY,
    "an array": (
        "NumPy does not hand this call to the Tensor. Write np.stack([a, b]) or "
        "autograd.numpy.array([a, b]) for a list, and plain @ t for plain.dot(t). To fill an "
        "array, make it with np.zeros_like(t), np.zeros(n, like=t) or autograd.numpy.zeros(n). "
        "For r_, vectorize and the like use autograd.numpy, and for SciPy use autograd.scipy."
    ),
    "a write to a plain array": (
        "Write plain = plain + t, or make the array with np.zeros_like(t), np.zeros(n, like=t) or "
        "autograd.numpy.zeros(n)."
    ),
}


class Differentiating(NotingTrace[NoteT]):
    """A trace that takes a derivative: the tape, or forward mode."""

    differentiates = True
    # These two are for `engine.survivors`, and are set only if a call has or uses a survivor.
    inputs: Sequence[survivors.Input] = ()
    uses: Sequence[survivors.Use] = ()
    is_nested = False  # Whether another derivative is being taken of this one.

    def __enter__(self) -> Self:
        if (outer := ACTIVE.get()) is not None:
            self.is_nested = any(each.differentiates for each in enclosing(outer))
        return super().__enter__()

    @functools.cached_property
    def lanes(self) -> kinks.Lanes:
        return kinks.Lanes(self.is_nested)

    def process(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        return self.process_smooth(op, args) if op.kink is None else kinks.process(self, op, args)

    def process_smooth(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        """Apply `op` and take its derivative, with the conventional slope at any kink."""
        raise NotImplementedError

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
        remedy = _REMEDIES.get(how, "Keep it a Tensor, or return it as aux with has_aux=True.")
        raise ConversionError(
            f"converting a tracked Tensor for {how} would cut its gradient. {remedy} "
            "To cut it on purpose, use autograd.stop_gradient(t)."
        )


@overload
def without_derivative(out: Array) -> Array: ...
@overload
def without_derivative(out: tuple[Array, ...]) -> tuple[Array, ...]: ...
def without_derivative(out: Outputs) -> Outputs:
    """A result that has no derivative. A floating one stays a Tensor, to accept tracked writes."""
    if isinstance(out, tuple):
        return tuple(map(without_derivative, out))
    return out if isinstance(out, Tensor) or not is_inexact(out) else untracked(out)


def constant_output(t: Tensor, trace: Trace) -> Array:
    """An output that `trace` does not track. It is refused if it came from a requested weight."""
    report_remark(origins_of(t), None)
    return as_constant(t, trace)
