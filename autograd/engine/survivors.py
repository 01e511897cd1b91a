"""Notices when a value that one call computed from its inputs serves a later call as a constant.

A Tensor that outlives its call, a survivor, is a constant. That suits state which is carried from
step to step, and it is wrong for a cache:

    @functools.cached_property
    def table(self):                # The first grad call fills this, and differentiates through it.
        return np.exp(self.weight)  # The second finds a constant, and gives the weight zeros.

The later call warns if all of these hold:

- The survivor came from a weight that this call requests, or from an argument with the same values
  as one of this call's.
- The result of this call depends on it.
- It is still held when the call ends. Carried state has been replaced by then.
- It was not passed as an argument, which says that it is meant as a constant.
"""

import weakref
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from autograd.core.frames import Location
from autograd.core.origins import Origin, Remark
from autograd.core.tensor import Tensor, doubt, raw
from autograd.core.types import Array
from autograd.kernels import backend

Input = Hashable  # The Origin of a weight, or the Fingerprint of an argument.


class Fingerprint:
    """Equal for arrays that agree on a sample of their elements."""

    def __init__(self, x: Array) -> None:
        x = raw(x)
        self._type_and_device = x.shape, x.dtype, backend.device_of(x)
        self._sample = backend.mark(x) if x.size else b""

    def __hash__(self) -> int:
        return hash(self._type_and_device)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Fingerprint) or self._type_and_device != other._type_and_device:
            return False
        ours, theirs = self._sample, other._sample
        if isinstance(ours, bytes) or isinstance(theirs, bytes):
            return ours == theirs
        return backend.same_bytes(ours, theirs)  # The samples are on a GPU.


class Survivor(Remark):
    """Marks the constant that a survivor has become, and all that is computed from it."""

    __slots__ = ("_note", "_tensor", "inputs", "level")

    def __init__(self, t: Tensor, inputs: Collection[Input]) -> None:
        super().__init__(None)
        self._tensor, self._note = weakref.ref(t), t.trace_note
        self.inputs, self.level = inputs, t.traced_by.level

    def holder(self) -> Tensor | None:
        """The surviving Tensor, unless it has been freed or overwritten."""
        t = self._tensor()
        return t if t is not None and t.trace_note is self._note else None


class Use(NamedTuple):
    """An op of a later call that had a survivor as a differentiable operand."""

    survivor: Survivor
    result: object  # The later trace's note on the op's result, or None if it has none.
    where: Location


def check(
    uses: Iterable[Use],
    inputs: Collection[Input],
    arguments: Iterable[object],
    matters: Callable[[Any], bool],
) -> None:
    """Warn of the first of a call's `uses` that lost part of a derivative.

    Args:
        uses: The uses that the call's trace has noticed.
        inputs: The inputs that the call differentiates with respect to.
        arguments: All of the call's arguments.
        matters: Tells from a `Use.result` whether the call's result depends on that op.
    """
    passed = set(map(id, _through_tuples(arguments)))
    for survivor, result, where in uses:
        t = survivor.holder()
        lost = [each for each in survivor.inputs if each in inputs]
        if t is not None and id(t) not in passed and lost and matters(result):
            source = str(lost[0]) if isinstance(lost[0], Origin) else "an equal argument"
            doubt(
                f"a value that an earlier call computed from {source} is a constant in this call, "
                f"so part of the derivative is missing.\n  Used at {where}\nCompute it again in "
                "each call instead of caching it. If it is meant as a constant, store "
                "autograd.stop_gradient(value)."
            )
            return


def _through_tuples(items: Iterable[object]) -> Iterator[object]:
    for x in items:
        yield from _through_tuples(x) if isinstance(x, tuple) else [x]
