"""A program: ops on static values, in the order in which they run."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.core.op import Op
from autograd.core.tensor import Shape
from autograd.kernels import backend


class Value:
    """An input, or the result of `op` on `args`: Values, constant arrays and static arguments.

    It never changes. A write is an op that gives a new Value. A tuple of results has no dtype.
    """

    __slots__ = ("args", "dtype", "op", "shape")

    def __init__(self, op: Any, args: Sequence[Any], shape: Shape, dtype: Any) -> None:
        self.op, self.args, self.shape, self.dtype = op, args, shape, dtype

    def operands(self) -> Iterator["Value"]:
        return (x for x in self.args if type(x) is Value)


class Program(NamedTuple):
    inputs: Sequence[Value]
    nodes: Sequence[Value]
    outputs: Sequence[Any]  # Values and constant arrays

    def __str__(self) -> str:
        names = {value: f"%{k}" for k, value in enumerate([*self.inputs, *self.nodes])}

        def listed(items: Sequence[Any]) -> str:
            return ", ".join(names[x] if type(x) is Value else _text(x) for x in items)

        lines = [f"{names[x]}: {type_text(x)} = input" for x in self.inputs]
        for x in self.nodes:
            lines.append(f"{names[x]}: {type_text(x)} = {x.op.label(x.args)}({listed(x.args)})")
        return "\n".join([*lines, f"return {listed(self.outputs)}"])


def type_text(x: Any) -> str:
    return "tuple" if x.dtype is None else f"{x.dtype}[{','.join(map(str, x.shape))}]"


def _text(x: Any) -> str:
    if backend.is_array(x):
        return str(x) if backend.on_host(x) and not x.ndim else f"constant {type_text(x)}"
    if type(x) is tuple:
        return f"({', '.join(map(_text, x))})"
    if type(x) is slice:
        parts = (x.start, x.stop) if x.step is None else (x.start, x.stop, x.step)
        return ":".join("" if n is None else str(n) for n in parts)
    return "..." if x is ... else str(x)


class Diverged(Exception):
    """A value on which Python branched is not the one that the program was traced with."""

    def __init__(self, place: int, outcome: Any) -> None:
        self.place, self.outcome = place, outcome


def outcome_of(x: Any) -> tuple[Any, ...]:
    return tuple(np.ravel(backend.to_device(x, "cpu")).tolist())


def _check(x: Any, place: int, expected: tuple[Any, ...]) -> Any:
    outcome = outcome_of(x)
    if outcome != expected:
        raise Diverged(place, outcome)
    return np.True_


check = Op("check", _check, internal=True)
pick = Op("pick", lambda results, k: results[k], internal=True)
