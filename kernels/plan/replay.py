"""The executor that needs no compiler: a flat list of calls to the array backend."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import backend
from ..backend import NDArray
from .executor import Donated


class Step(NamedTuple):
    """`registers[target] = fn(*[registers[k] for k in sources])`."""

    fn: Callable[..., object]
    sources: Sequence[int]
    target: int


class Replay:
    """Runs `steps` on a list of registers.

    The first `input_count` registers take the inputs, and the others start as they are in
    `registers`, which holds the constants. Each of `outputs` is a register, and whether its array
    is shared and must be copied for the caller.
    """

    def __init__(
        self,
        registers: list[object],
        input_count: int,
        steps: Sequence[Step],
        outputs: Sequence[tuple[int, bool]],
    ) -> None:
        self._constants, self._outputs = registers[input_count:], outputs
        self._steps = [
            (fn, len(sources), sources[0], sources[-1], target, sources)
            for fn, sources, target in steps
        ]

    @np.errstate(all="ignore")
    def __call__(self, inputs: Sequence[NDArray], donated: Donated = ()) -> list[NDArray]:
        # Each call has its own registers, so that threads can share the steps.
        r: list[Any] = [*inputs, *self._constants]
        for fn, count, first, last, target, sources in self._steps:
            if count == 2:
                r[target] = fn(r[first], r[last])
            elif count == 1:
                r[target] = fn(r[first])
            else:
                r[target] = fn(*[r[k] for k in sources])
        return [
            backend.copy(r[k]) if shared or not backend.is_writable(r[k]) else r[k]
            for k, shared in self._outputs
        ]

    def describe(self) -> str:
        return f"none: {len(self._steps)} calls to the array backend"
