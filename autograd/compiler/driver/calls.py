"""One traced call, and how to make it again from a program: its inputs, effects and result."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autograd.compiler.driver.running import Runnable
from autograd.compiler.guards.signature import Signature
from autograd.core.parameter import Parameter, holds_its_array_alone, read, write
from autograd.core.tensor import ACTIVE, Tensor, enclosing, raw
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.kernels import backend

ALIASED_WRITE = "it writes to an argument that shares memory with another array"
ALIASED_IDENTITY = "it uses `is`, and gets one array by two ways, or one container"


@dataclass(eq=False, slots=True)
class Path:
    """The function's compiled form for one sequence of branch outcomes."""

    runnable: Runnable
    outcomes: tuple[Any, ...]
    build: Callable[[Signature, Sequence[Array]], Any]  # the result, from the call and the outputs
    floats: Sequence[int]  # the float arguments that are inputs, after the arrays
    parameters: Sequence[Parameter]  # the inputs after those
    argument_writes: Sequence[tuple[int, int]]  # an array, and the output that it becomes
    parameter_writes: Sequence[tuple[Parameter, int]]
    captured: Sequence[Any]  # arrays
    reachable: Collection[int]  # the ids of all that the function can reach without its arguments
    has_hooks: bool  # for a derivative outside the function, which the program leaves out
    compares_identities: bool  # and was traced as if each argument were an object of its own
    nbytes: int  # of its constants
    may_refuse: bool = field(init=False)  # whether to ask `obstacle`
    updates: list[tuple[Parameter, tuple[int, int]]] = field(init=False)  # its output and input

    def __post_init__(self) -> None:
        self.may_refuse = bool(self.argument_writes or self.has_hooks or self.compares_identities)
        first = len(self.runnable.traced.inputs) - len(self.parameters)
        places = {id(p): k for k, p in enumerate(self.parameters, first)}
        writes = () if self.argument_writes else self.parameter_writes
        self.updates = [(p, (j, places[id(p)])) for p, j in writes if id(p) in places]

    def inputs(self, call: Signature) -> list[Array]:
        inputs = call.arrays + [np.float64(call.floats[k]) for k in self.floats]
        if (active := ACTIVE.get()) is not None:
            return inputs + [read(p, active) for p in self.parameters]
        return inputs + [read(p, None).primal for p in self.parameters]

    def compute(self, call: Signature) -> list[Array]:
        """The program's outputs. If it fails, nothing has changed yet, so it can be retried."""
        if not call.plain or (self.parameters and ACTIVE.get() is not None):
            return self.runnable(self.inputs(call))
        if not (self.parameters or self.floats):
            return self.runnable.executor(call.arrays)(call.arrays)
        donated = [pair for p, pair in self.updates if holds_its_array_alone(p)]
        inputs = self.inputs(call)
        return self.runnable.executor(inputs)(inputs, donated)

    def commit(self, call: Signature, outputs: Sequence[Array]) -> Any:
        """Make the function's writes, and return its result."""
        for k, j in self.argument_writes:
            views.assign(call.arrays[k], outputs[j])
        for parameter, j in self.parameter_writes:
            write(parameter, outputs[j], ACTIVE.get())
        return self.build(call, outputs)

    def obstacle(self, call: Signature) -> str | None:
        """Why the program would not do for this one call."""
        if self.has_hooks and _is_differentiated(call):
            return "it has hooks for a derivative that is taken outside of it"
        if self.argument_writes:
            others = [*self.captured, *[p.primal for p in self.parameters]]
            if shares_memory(call.arrays, [k for k, _ in self.argument_writes], others):
                return ALIASED_WRITE
        if self.compares_identities and call.repeats(self.reachable):
            return ALIASED_IDENTITY
        return None


def shares_memory(arrays: Sequence[Any], places: Iterable[int], others: Sequence[Any]) -> bool:
    """Whether one of `arrays` at `places` overlaps another of them, or one of `others`."""
    roots = [raw(views.root_of(x)) if isinstance(x, Tensor) else x for x in (*arrays, *others)]
    # Arrays that own their memory share it only by being the same, which is quick to see.
    owners = all(backend.on_host(x) and x.base is None for x in roots)
    if owners and len(set(map(id, roots))) == len(roots):
        return False
    return any(
        j != k and backend.overlap(roots[k], other) for k in places for j, other in enumerate(roots)
    )


def _is_differentiated(call: Signature) -> bool:
    traces = list(enclosing(ACTIVE.get()))
    for x in call.arrays:  # a worker thread has tracked arguments, and no active trace
        while isinstance(x, Tensor):
            traces += enclosing(x.traced_by)
            x = x.primal
    return any(trace.differentiates for trace in traces)
