"""The executor that needs no compiler: a flat list of calls to the array backend."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import backend


class Step(NamedTuple):
    fn: Callable[..., Any]
    sources: Sequence[int]  # registers
    target: int


class Replay:
    """`registers` holds the constants, after a place for each of `count` inputs.

    Each of `outputs` is a register, and whether its array must be copied to be the caller's own.
    """

    def __init__(
        self,
        registers: list[Any],
        count: int,
        steps: Sequence[Step],
        outputs: Sequence[tuple[int, bool]],
    ) -> None:
        self._constants, self._outputs = registers[count:], outputs
        self._steps = [
            (fn, len(sources), sources[0], sources[-1], target, sources)
            for fn, sources, target in steps
        ]

    @np.errstate(all="ignore")
    def __call__(self, inputs: Sequence[Any], donated: Sequence[tuple[int, int]] = ()) -> list[Any]:
        r = [*inputs, *self._constants]  # each call has its own, so threads can share the steps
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
