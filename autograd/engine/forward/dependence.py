"""A trace that finds which elements depend on which inputs, whatever their present values.

It is forward mode with a boolean *mark* in place of each tangent. A product `x * y` is marked
where either factor is, even if the other is zero, and `where` is marked where either side is.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd._compiled import Mode
from autograd.core.op import INPLACE, Kind, Op
from autograd.core.partial import value_of
from autograd.core.plain import is_inexact
from autograd.core.rules import OUT
from autograd.core.types import Array, OpArgument, Outputs
from autograd.engine.differentiating import without_derivative
from autograd.engine.forward.constancy import JOINING, MOVING
from autograd.engine.forward.tangents import Forward, Missing, apply_rule
from autograd.ops.elementwise.tilts import outer_tilt
from autograd.ops.families import constant, shape_of, zeros
from autograd.ops.shape import cast, clone, expand


class Dependence(Forward):
    """The note on each of its Tensors is the mark."""

    def __init__(self) -> None:
        super().__init__()
        self.mode, self._rng = Mode.REFERENCE, np.random.default_rng(0)

    def process(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        primals = [x.primal if self.owns(x) else x for x in args]
        marks: list[Any] = [
            x.trace_note if self.owns(x) and op.differentiable(k) else None
            for k, x in enumerate(args)
        ]
        out = op.call(*primals)
        outs = out if isinstance(out, tuple) else (out,)
        is_flat = op is outer_tilt  # It only checks a derivative, and has a slope of zero.
        if is_flat or all(mark is None for mark in marks) or not any(map(is_inexact, outs)):
            return without_derivative(out)
        self.largest = max(self.largest, *[y.size for y in outs])
        missing = [mark for mark in marks if isinstance(mark, Missing)]
        found = missing[:1] * len(outs) or self._marks(op, primals, marks, out)
        results = [
            self.wrap(y, mark) if mark is not None and is_inexact(y) else without_derivative(y)
            for y, mark in zip(outs, found, strict=True)
        ]
        return tuple(results) if outs is out else results[0]

    def _marks(self, op: Op, args: list[OpArgument], marks: list[Any], out: Outputs) -> list[Any]:
        outs = out if isinstance(out, tuple) else (out,)
        given = [k for k, mark in enumerate(marks) if mark is not None]
        if op.elementwise:
            either = functools.reduce(operator.or_, [marks[k] for k in given])
            is_new = len(given) > 1 and len(outs) == 1 and either.shape == outs[0].shape
            return [either if is_new else clone(expand(either, y.shape)) for y in outs]
        if Kind.REDUCTION in op.kind and given == [0]:
            return [np.any(marks[0], axis=args[1], keepdims=args[2])]
        if op not in MOVING and op not in JOINING:
            return self._by_the_rule(op, args, marks, out)
        moved = list(args)
        for k in filter(op.differentiable, range(len(args))):
            moved[k] = zeros(shape_of(args[k]), bool, outs[0]) if marks[k] is None else marks[k]
        if op.overwrites:
            moved[INPLACE] = args[INPLACE] and marks[0] is not None
        return [cast(op(*moved), bool)]

    def _by_the_rule(self, op: Op, args: list[OpArgument], marks: list[Any], out: Outputs) -> Any:
        """The marks of the elements to which the op's own rule gives a tangent.

        A tangent of NaN survives a factor that happens to be zero. It is not used for a linear op,
        whose zeros are constants, or for a user's rule, which may not take it.
        """
        outs = out if isinstance(out, tuple) else (out,)
        given = {k for k, mark in enumerate(marks) if mark is not None}
        reads = {j for k in given if (rule := op.rule_for(k)) is not None for j in rule.reads}
        is_linear = reads.isdisjoint({OUT, *given})

        def tangent(x: Array, mark: Array) -> Array:
            values = self._rng.uniform(1, 2, (*x.shape, 2)) @ [1, 1j]
            values = values if is_linear or op.opaque else values * np.nan
            values = np.asarray(values if x.dtype.kind == "c" else values.real, x.dtype)
            return np.where(mark, constant(values, x), 0)

        tangents = [None if m is None else tangent(x, m) for x, m in zip(args, marks, strict=True)]
        with np.errstate(all="ignore"):
            found = apply_rule(op, args, tangents, out)
        if isinstance(found, Missing):
            return [found] * len(outs)
        return [
            None if t is None else clone(expand(value_of(t) != 0, y.shape))
            for y, t in zip(outs, found if outs is out else [found], strict=True)
        ]
