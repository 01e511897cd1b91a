"""The table of a traced call's Sizes, and the steps that find their values for another call.

No op has a rule for symbolic shapes. Its `result` rule runs on the *probes* instead, which are the
Sizes' values in an earlier call. With `n` at 5 and a probe of 8, the shape of `x[1:]` is `(4, 3)`
now and `(7, 3)` for the probe. So its first length is a new Size, and its second is taken for a
constant. Two lengths that agree in both calls are taken for one Size.

Those are guesses. `evaluate` runs each rule again on a new call's values, and checks them all.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from autograd.compiler.ir.constants import key_of
from autograd.compiler.ir.program import Resized, Value
from autograd.core.op import Op
from autograd.core.sizes import TABLES, Size, sizes_in, substituted
from autograd.core.tensor import Tensor
from autograd.core.types import ArrayType, OpArgument, Outputs, Shape

Known: TypeAlias = dict[int, Any]  # The values of Sizes in one call, by their numbers.


class Formula(NamedTuple):
    size: Size
    fn: Callable[..., Any]
    args: Sequence[Any]


class Condition(NamedTuple):
    fn: Callable[..., Any]
    args: Sequence[Any]
    outcome: bool


class Shaping(NamedTuple):
    """The shapes of an op's results. Each Size in them is defined here, or else checked."""

    op: Op
    args: Sequence[OpArgument]
    shapes: Sequence[Shape]


Step: TypeAlias = Formula | Condition | Shaping


class Recorder(Protocol):
    def process(self, op: Op, args: Sequence[OpArgument]) -> Outputs: ...

    def number_for(self, size: Size) -> Tensor: ...


def _sizes_of(args: Iterable[OpArgument]) -> list[Size]:
    return [*sizes_in([x.shape if type(x) is Value else x for x in args])]


def _shapes(op: Op, args: Sequence[OpArgument], value_of: Callable[[Size], int]) -> list[Shape]:
    given = [
        ArrayType(substituted(x.shape, value_of), x.dtype)
        if type(x) is Value
        else substituted(x, value_of)
        for x in args
    ]
    found = op.result(*given)
    return [x.shape for x in found] if isinstance(found, tuple) else [found.shape]


class Sizing:
    """The `Table` of one traced call.

    Attributes:
        inputs: The Sizes that the call's arguments give. One may be there several times.
        steps: The steps that depend on those alone.
        measured: For each node whose shapes depend on the data: those shapes, and the steps that
            can be taken once they are known.
        pins: The value of each Size that has been pinned, by its number.
        fixed: The numbers of the Sizes that a pinned one was computed from.
    """

    def __init__(self, recorder: Recorder) -> None:
        self._recorder: Recorder | None = recorder
        self.inputs: list[Size] = []
        self.steps: list[Step] = []
        self.measured: dict[Value, tuple[Sequence[ArrayType], list[Step]]] = {}
        self.pins: Known = {}
        self.fixed: set[int] = set()
        self._count = 0
        self._from_data: set[int] = set()
        self._lengths: dict[tuple[int, int], Size] = {}  # By their values and their probes.
        self._done: dict[Hashable, Any] = {}  # The results of formulas and conditions.
        TABLES.add(self)

    def close(self) -> None:
        TABLES.discard(self)
        self._recorder, self._done = None, {}

    def _new(self, value: Any, probe: Any, operands: Sequence[Size] = ()) -> Size:
        size = Size(self, self._count, value, probe)
        self._count += 1
        if operands:
            size.sources = frozenset().union(*[x.sources for x in operands])
        return size

    def _length(self, value: int, probe: int, operands: Sequence[Size] = ()) -> Size:
        if (value, probe) not in self._lengths:
            self._lengths[value, probe] = self._new(value, probe, operands)
        return self._lengths[value, probe]

    def _add(self, step: Step, sizes: Iterable[Size]) -> None:
        waits = any(not self._from_data.isdisjoint(x.sources) for x in sizes)
        (next(reversed(self.measured.values()))[1] if waits else self.steps).append(step)

    def input(self, value: int, probe: int, is_length: bool) -> Size:
        self.inputs.append(self._length(value, probe) if is_length else self._new(value, probe))
        return self.inputs[-1]

    def concrete(self, x: Any) -> Any:
        """`x` with the present values of its Sizes. Those of another table are pinned."""
        return substituted(x, lambda size: size.value if size.table is self else int(size))

    def own(self, x: Any) -> Any:
        return substituted(x, lambda size: size if size.table is self else int(size))

    def _key(self, fn: object, args: Sequence[Any]) -> Hashable:
        return fn, *[x.number if type(x) is Size else key_of(x) for x in args]

    def computed(self, fn: Callable[..., Any], *args: Any) -> Any:
        args = self.own(args)
        try:
            value = fn(*self.concrete(args))
        except (ArithmeticError, ValueError):  # The function may catch it.
            return fn(*substituted(args, int))
        if self._recorder is None or type(value) not in (int, float):
            return fn(*substituted(args, int))
        if len(args) == 2 and fn in _NEUTRAL and type(value) is int:
            for x, other in (args, args[::-1]):
                if type(other) is int and other == _NEUTRAL[fn]:
                    return x
        if (key := self._key(fn, args)) not in self._done:
            try:
                probe = fn(*substituted(args, _probe))
            except (ArithmeticError, ValueError):
                probe = value
            operands = [*sizes_in(args)]
            size = self._done[key] = self._new(value, probe, operands)
            self._add(Formula(size, fn, args), operands)
            if type(value) is type(probe) is int and value != probe:
                self._lengths.setdefault((value, probe), size)
        return self._done[key] if type(value) is int else self.as_tensor(self._done[key])

    def required(self, fn: Callable[..., Any], *args: Any) -> bool:
        args = self.own(args)
        outcome = bool(fn(*self.concrete(args)))
        is_trivial = len(args) == 2 and args[0] is args[1]
        if self._recorder and not is_trivial and (key := self._key(fn, args)) not in self._done:
            self._done[key] = outcome
            self._add(Condition(fn, args, outcome), sizes_in(args))
        return outcome

    def pinned(self, size: Size) -> int:
        if self._recorder is not None and size.number not in self.pins:
            self.pins[size.number] = size.value
            self._add(Condition(operator.eq, (size, size.value), True), [size])
            if size.probe != size.value:
                self.fixed |= size.sources
        return size.value

    def for_layout(self, size: Size) -> int:
        if size.value < 2 or self._from_data.isdisjoint(size.sources):
            self.required(operator.gt, size, 1)
        return size.value

    def as_tensor(self, size: Size) -> Any:
        if self._recorder is None or (type(size.value) is int and abs(size.value) >= 2**63):
            return self.pinned(size)
        return self._recorder.number_for(size)

    def applied(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        if self._recorder is None:
            return op(*self.concrete(args))
        return self._recorder.process(op, args)

    def mark(self) -> tuple[Any, ...]:
        """The present counts of steps and the pins, to which `retract` can go back."""
        lists = [self.steps, *[steps for _, steps in self.measured.values()]]
        return [(each, len(each)) for each in lists], dict(self.pins), set(self.fixed)

    def retract(self, mark: tuple[Any, ...]) -> None:
        """Drop the conditions since `mark`, because nothing has come of what they were for."""
        lengths, self.pins, self.fixed = mark
        for steps, length in lengths:
            for step in [step for step in steps[length:] if isinstance(step, Condition)]:
                self._done.pop(self._key(step.fn, step.args), None)
            steps[length:] = [step for step in steps[length:] if not isinstance(step, Condition)]

    # Shapes.

    def shapes_of(self, op: Op, args: Sequence[OpArgument], now: list[Shape]) -> list[Shape]:
        """The shapes of the results of `op`, which in this call are `now`."""
        if not (operands := _sizes_of(args)):
            return now
        try:
            probes = _shapes(op, args, _probe)
        except (ValueError, IndexError, ZeroDivisionError):  # They fit only for these values.
            probes = now
        shapes: list[Any] = [
            tuple(
                [n if n == m else self._length(n, m, operands) for n, m in zip(a, b, strict=True)]
            )
            for a, b in zip(now, probes, strict=True)
        ]
        self._add(Shaping(op, args, shapes), [*operands, *sizes_in(shapes)])
        return shapes

    def measure(self, node: Value, now: Sequence[ArrayType]) -> list[Shape]:
        """The shapes of the results of `node`, in which every length depends on the data."""
        types = []
        for x in now:
            first = self._count
            shape: Any = tuple([self._length(n, _FAR + 2 * n) for n in x.shape])
            self._from_data.update(range(first, self._count))
            types.append(ArrayType(shape, x.dtype))
        self.measured[node] = types, []
        return [x.shape for x in types]


_NEUTRAL = {operator.add: 0, operator.mul: 1}
_FAR = 1009  # The probe of a length from the data is so large that no slice of it is empty.


def _probe(size: Size) -> int:
    return size.probe


def bind(sizes: Sequence[Any], values: Sequence[Any], known: Known) -> None:
    """Give each new one of `sizes` its value, and check the others. An int stands for itself."""
    for size, value in zip(sizes, values, strict=True):
        if value != (known.setdefault(size.number, value) if type(size) is Size else size):
            raise Resized


def evaluate(steps: Sequence[Step], known: Known) -> None:
    """Add to `known` the Sizes that `steps` define. It raises if the program does not fit."""

    def value_of(size: Size) -> Any:
        return known[size.number]

    try:
        for step in steps:
            if isinstance(step, Shaping):
                found = _shapes(step.op, step.args, value_of)
                for shape, now in zip(step.shapes, found, strict=True):
                    bind(shape, now, known)
                continue
            value = step.fn(*[known[x.number] if type(x) is Size else x for x in step.args])
            if isinstance(step, Condition):
                if bool(value) != step.outcome:
                    raise Resized
            elif type(value) is not type(step.size.value):
                raise Resized
            else:
                known[step.size.number] = value
    # Python would raise this too, at a line that the trace did not reach in this way.
    except (ArithmeticError, ValueError, IndexError) as error:
        raise Resized from error


def number_input(value: Any) -> Any:
    """The value of a Size as an input of a program."""
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise Resized
    return np.int64(value) if type(value) is int else np.float64(value)
