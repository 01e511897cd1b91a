"""The body of a scan, and how it is run.

Note [Scans]
------------
A loop of array code is quickest unrolled, since its ops are then fused and its products go to BLAS.
But an unrolled program serves only one length. So if the length is a Size, one iteration is traced
as a program of its own, the *body*, and the loop becomes a single op. In plain Python, that op is

    def scan(body, length, *arrays):
        carried, sliced, fixed = the three groups of `arrays`
        for k in range(length):
            outputs = body(*carried, *[x[k] for x in sliced], *fixed)
            carried, rows[k] = the two groups of `outputs`
        return *carried, *[np.stack(each) for each in zip(*rows)]

The body is compiled once, whatever the length. The gradient of a scan is a scan that runs backward.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.compiler.ir.inlining import inline
from autograd.compiler.ir.program import Program
from autograd.compiler.lower.executors import executor_for
from autograd.compiler.passes.pipeline import optimise
from autograd.core.devices import gpu_among
from autograd.core.types import Array, ArrayType, NDArray
from autograd.kernels import backend, cpu, plan

_AT_ONCE = 1024  # Python gets to see signals after this many iterations. It must be even.


class Body:
    """A program whose first inputs are `carried` and then `sliced`. Its first outputs are carried.

    Attributes:
        gradient: If the body stores what a backward scan reads, what makes that scan.
    """

    def __init__(self, program: Program, carried: int, sliced: int, is_reversed: bool) -> None:
        self.program, self.carried, self.sliced = program, carried, sliced
        self.is_reversed = is_reversed
        self.gradient: Any = None
        self.variants: dict[object, Body] = {}  # Those that store, by the gradients wanted.
        self._executor: plan.Executor | None = None

    def __str__(self) -> str:
        return f"a body of {len(self.program.nodes)} ops"

    @functools.cached_property
    def optimised(self) -> Program:
        return optimise(self.program)

    def groups(self, arrays: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
        """The carried, the sliced and the fixed ones among `arrays`."""
        middle = self.carried + self.sliced
        return [*arrays[: self.carried]], [*arrays[self.carried : middle]], [*arrays[middle:]]

    def types(self, length: int) -> tuple[ArrayType, ...]:
        return tuple(
            ArrayType(y.shape if k < self.carried else (length, *y.shape), y.dtype)
            for k, y in enumerate(self.program.outputs)
        )

    def _steps(self, length: int) -> range:
        return range(length)[::-1] if self.is_reversed else range(length)

    def unrolled(self, length: int, *arrays: Array) -> tuple[Array, ...]:
        """The scan op by op, for a transform of the compiled function."""
        carried, sliced, fixed = self.groups(arrays)
        rows = {}
        for k in self._steps(length):
            found = inline(self.program, [*carried, *[x[k] for x in sliced], *fixed], False)
            carried, rows[k] = found[: self.carried], found[self.carried :]
        return *carried, *map(np.stack, zip(*[rows[k] for k in range(length)], strict=True))

    def run(self, length: int, *arrays: NDArray) -> tuple[NDArray, ...]:
        """The scan on plain arrays."""
        gpu = gpu_among(arrays)
        if gpu is None:
            arrays = tuple(np.require(x, requirements=["C", "A"]) for x in arrays)
        carried, sliced, fixed = self.groups(arrays)
        if self._executor is None:
            examples = [*carried, *[x[0, ...] for x in sliced], *fixed]
            self._executor = executor_for(self.optimised, examples)
        if isinstance(self._executor, cpu.native.Native) and self._executor.can_repeat:
            found = self._natively(self._executor, length, carried, sliced, fixed)
        else:
            stacks: list[NDArray] = []
            for k in self._steps(length):
                outputs = self._executor([*carried, *[x[k] for x in sliced], *fixed])
                carried, rows = outputs[: self.carried], outputs[self.carried :]
                stacks = stacks or [backend.zeros((length, *y.shape), y.dtype, y) for y in rows]
                for stack, row in zip(stacks, rows, strict=True):
                    stack[k] = row
            found = [*carried, *stacks]
        return tuple(y if y.ndim or backend.on_device(y) else y[()] for y in found)

    def _natively(
        self,
        executor: cpu.native.Native,
        length: int,
        carried: Sequence[NDArray],
        sliced: Sequence[NDArray],
        fixed: Sequence[NDArray],
    ) -> list[NDArray]:
        """Each carried array has two buffers, which take turns as the input and the output."""
        pairs = [np.empty((2, *x.shape), x.dtype) for x in carried]
        for pair, x in zip(pairs, carried, strict=True):
            pair[0] = x
        stacks = [np.empty(y.shape, y.dtype) for y in self.types(length)[self.carried :]]
        steps = self._steps(length)
        for done in range(0, length, _AT_ONCE):
            inputs, outputs = (
                [(x[steps[done], ...], steps.step * (x.nbytes // len(x)), 1) for x in arrays]
                for arrays in (sliced, stacks)
            )
            slots = [(x[0, ...], x.nbytes // 2, -1) for x in pairs] + inputs
            slots += [(x, 0, 1) for x in fixed]
            slots += [(x[1, ...], -(x.nbytes // 2), -1) for x in pairs] + outputs
            executor.repeat(slots, min(length - done, _AT_ONCE))
        return [*[x[length % 2, ...] for x in pairs], *stacks]
