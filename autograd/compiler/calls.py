"""One traced call, and how to make it again from a program: its inputs, effects and result."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.program import Program
from autograd.compiler.running import Runnable
from autograd.compiler.tracing import Origins
from autograd.core import trees
from autograd.core.parameter import Parameter, holds_its_array_alone, read, write
from autograd.core.tensor import UNTRACKED, WEAK, Array, Tensor, raw, wrap
from autograd.core.trace import ACTIVE
from autograd.engine import views
from autograd.kernels import backend

Leaf = Callable[[Sequence[Any], Sequence[Array]], Any]  # of the arguments' arrays, and the outputs


class Form(NamedTuple):
    """What the function returned an output as."""

    scalar: bool
    weak: bool
    origins: Origins

    def of(self, y: Array) -> Any:
        if isinstance(y, Tensor):
            y = wrap(y._value, y._trace, y._meta)  # a fresh one, since the caller may write to it
            y._alias = WEAK if self.weak else None
            return y
        if not y.shape and backend.on_host(y):
            y = y[()] if self.scalar else np.asarray(y)
        if self.origins is not None:
            return wrap(y, UNTRACKED, self.origins)
        return y.item() if self.weak else y


def output_leaf(k: int, form: Form, shape: tuple[int, ...]) -> Leaf:
    if shape and form.origins is None:
        return lambda _, ys: ys[k] if type(ys[k]) is np.ndarray else form.of(ys[k])
    return lambda _, ys: form.of(ys[k])


def argument_leaf(k: int, steps: Sequence[views.View]) -> Leaf:
    """An argument, or a view of it, which the function returns as such."""
    chain = [(step.op, step.args, step.writable) for step in steps]

    def leaf(arrays: Sequence[Any], _: Any) -> Any:
        x = arrays[k]
        for op, args, writable in chain:
            x = views.view(op, x, *args, writable=writable)
        return x

    return leaf


def builder(structure: trees.Structure, leaves: list[Leaf]) -> Leaf:
    """Takes its leaves off the front of `leaves`."""
    if structure is None:
        return leaves.pop(0)
    parts = [builder(child, leaves) for child in structure.children]
    kind, keys, extra, _ = structure
    if kind is tuple:
        return lambda xs, ys: tuple([part(xs, ys) for part in parts])
    if kind is list:
        return lambda xs, ys: [part(xs, ys) for part in parts]
    return lambda xs, ys: trees.close_container(kind, keys, extra, [part(xs, ys) for part in parts])


class Path:
    """The function's compiled form for one sequence of branch outcomes."""

    def __init__(self, program: Program, outcomes: Sequence[Any], build: Leaf) -> None:
        self.runnable, self.outcomes, self.build = Runnable(program), tuple(outcomes), build
        self.floats: Sequence[int] = ()  # the float arguments that are inputs, after the arrays
        self.parameters: Sequence[Parameter] = ()  # the inputs after those
        self.argument_writes: list[tuple[int, int]] = []  # an array, and the output that it becomes
        self.parameter_writes: list[tuple[Parameter, int]] = []

    def compute(self, arrays: list[Any], floats: Sequence[float], plain: bool) -> list[Array]:
        """The program's outputs. If it fails, nothing has changed yet, so it can be retried."""
        inputs = arrays + [np.float64(floats[k]) for k in self.floats] if self.floats else arrays
        donated: Sequence[tuple[int, int]] = ()
        if self.parameters:
            active = ACTIVE.get()
            if active is not None:
                return self.runnable(inputs + [read(p, active) for p in self.parameters])
            if self.parameter_writes and not self.argument_writes:
                places = {id(p): k for k, p in enumerate(self.parameters, len(inputs))}
                writes = [(p, j) for p, j in self.parameter_writes if id(p) in places]
                donated = [(j, places[id(p)]) for p, j in writes if holds_its_array_alone(p)]
            inputs = inputs + [read(p, None)._value for p in self.parameters]
        return self.runnable.executor(inputs)(inputs, donated) if plain else self.runnable(inputs)

    def commit(self, arrays: Sequence[Any], outputs: Sequence[Array]) -> Any:
        """Make the function's writes, and return its result."""
        for k, j in self.argument_writes:
            views.assign(arrays[k], outputs[j])
        for parameter, j in self.parameter_writes:
            write(parameter, outputs[j], ACTIVE.get())
        return self.build(arrays, outputs)

    def writes_to_shared_memory(self, arrays: Sequence[Any], captured: Sequence[Any]) -> bool:
        """Whether a write to an argument would show through another array, as no program's does."""
        others = [*map(raw, arrays), *captured, *[p._value for p in self.parameters]]
        return any(
            j != k and backend.overlap(others[k], other)
            for k, _ in self.argument_writes
            for j, other in enumerate(others)
        )
