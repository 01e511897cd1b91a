"""The IR. A program is a list of ops in static single assignment form, in the order they run.

`jit(lambda x: np.exp(x).sum())` on three floats is

    %0: float64[3] = input
    %1: float64[3] = exp(%0)
    %2: float64[] = sum(%1, (0), False)
    return %2

A `Value` is both a node and its result. It never changes: a write is an op that gives a new Value.
An op with several results gives one tuple Value, from which `pick` nodes take them. Where Python
branched on a value, a `check` node stops the program if that value has changed.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, NoReturn, TypeAlias, final

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import INPLACE, Effect, Kind, Op
from autograd.core.types import ArrayType, DType, NDArray, Number, OpArgument, Shape, Shaped
from autograd.kernels import backend

TUPLE = np.dtype(np.void)  # The dtype of several results. Their shape is `(their number,)`.


@final
class Value:
    """The result of `op` on `args`, which are Values, constant arrays and static arguments."""

    __slots__ = ("args", "dtype", "op", "shape")

    def __init__(self, op: Op, args: Sequence[OpArgument], shape: Shape, dtype: DType) -> None:
        self.op, self.args, self.shape, self.dtype = op, args, shape, dtype

    @classmethod
    def input(cls, shape: Shape, dtype: DType) -> "Value":
        return cls(given, (), shape, dtype)

    @property
    def is_input(self) -> bool:
        return self.op is given

    @property
    def is_tuple(self) -> bool:
        return self.dtype is TUPLE

    def operands(self) -> Iterator["Value"]:
        """The Values among its arguments."""
        return (x for x in self.args if type(x) is Value)

    def replace(self, op: Op, *args: OpArgument) -> "Value":
        """Another way to compute a result of the same shape and dtype."""
        return Value(op, args, self.shape, self.dtype)

    def args_without_write(self) -> Sequence[OpArgument]:
        """Its arguments, changed if need be so that the op leaves its operands as they are."""
        if not self.op.overwrites:
            return self.args
        return [*self.args[:INPLACE], False, *self.args[INPLACE + 1 :]]


Term: TypeAlias = Value | NDArray  # A value that the program computes, or a constant.


class Program(NamedTuple):
    """The `nodes` compute the `outputs` from the `inputs`, in the order of the list."""

    inputs: Sequence[Value]
    nodes: Sequence[Value]
    outputs: Sequence[Term]

    def __str__(self) -> str:
        names = {value: f"%{k}" for k, value in enumerate([*self.inputs, *self.nodes])}

        def listed(items: Sequence[OpArgument]) -> str:
            return ", ".join(names[x] if type(x) is Value else _text(x) for x in items)

        lines = [f"{names[x]}: {type_text(x)} = input" for x in self.inputs]
        for x in self.nodes:
            lines.append(f"{names[x]}: {type_text(x)} = {x.op.label(x.args)}({listed(x.args)})")
        return "\n".join([*lines, f"return {listed(self.outputs)}"])


def type_text(x: Shaped) -> str:
    """The type as a listing shows it, such as `float64[2,3]`."""
    return "tuple" if x.dtype is TUPLE else repr(ArrayType(x.shape, x.dtype))


def _text(x: object) -> str:
    if backend.is_array(x):
        return str(x) if backend.on_host(x) and not x.ndim else f"constant {type_text(x)}"
    if type(x) is tuple:
        return f"({', '.join(map(_text, x))})"
    if type(x) is slice:
        parts = (x.start, x.stop) if x.step is None else (x.start, x.stop, x.step)
        return ":".join("" if n is None else str(n) for n in parts)
    return "..." if x is ... else str(x)


Outcome: TypeAlias = tuple[Number, ...]  # The elements of a value on which Python branched.


class Diverged(Exception):
    """Stops a program whose branch number `branch` has another outcome than in the trace."""

    def __init__(self, branch: int, outcome: Outcome) -> None:
        self.branch, self.outcome = branch, outcome


class Resized(Exception):
    """Stops a program that does not fit the sizes of the call; see Note [Sizes]."""


class LoopStopped(Exception):
    """Stops a program whose compiled loop has met something that only Python can deal with."""


def outcome_of(x: NDArray) -> Outcome:
    return tuple(np.ravel(backend.to_device(x, "cpu")).tolist())


def _check(x: NDArray, branch: int, expected: Outcome) -> np.bool_:
    outcome = outcome_of(x)
    if outcome != expected:
        raise Diverged(branch, outcome)
    return np.True_


def _never_run(value: object) -> NoReturn:
    raise AssertionError("an input is given, and not computed")


def _picked_type(results: Value, k: int) -> ArrayType:
    rule = results.op.result
    assert rule is not None
    types = rule(*results.args)
    assert isinstance(types, tuple)
    return types[k]


given = define_op("input", _never_run, kind=Kind.INTERNAL, result=_never_run)
pick = define_op("pick", lambda results, k: results[k], kind=Kind.INTERNAL, result=_picked_type)
check = define_op(
    "check",
    _check,
    kind=Kind.INTERNAL,
    effect=Effect.MAY_RAISE,
    result=lambda x, branch, expected: ArrayType((), np.dtype(bool)),
)
