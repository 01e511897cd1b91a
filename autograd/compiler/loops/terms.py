"""Applies an elementwise op's own derivative rules to the scalars of a routine.

Note [Zeros that were discarded]
--------------------------------
The tape keeps a mask beside a gradient, so that a discarded element stays 0 where a rule multiplies
it by infinity. A routine keeps that bit in the number itself: -0.0 means "discarded" in an adjoint,
and "constant" in a tangent. Every other term has 0.0 added, which turns an arithmetic -0.0 into
0.0. Sums need no care, because -0.0 + x is x for every x.

That costs a comparison for each op. So a backward sweep first runs without it, and runs again
*carefully* only if that could have made a difference; see `running`.
"""

from typing import Any

import numpy as np

from autograd.compiler.loops.builder import Builder
from autograd.compiler.loops.ir import BOOL, Apply, Scalar, Unstageable
from autograd.compiler.loops.scalars import Number, RuleTrace
from autograd.core.partial import Partial, value_of
from autograd.core.types import Array
from autograd.kernels import plan
from autograd.ops.elementwise import arithmetic, logic, selection


def is_live(x: Array) -> Array:
    """The mask that an array of adjoints or tangents has in its zeros."""
    return np.logical_not((x == 0) & np.signbit(x))


def with_mask(x: Array, live: Array | None) -> Array:
    """`x` with its mask in its zeros."""
    return x + 0.0 if live is None else np.where(live, x + 0.0, -0.0)


class Terms:
    """Emits the term that one operand gets from, or gives to, the result of an `Apply`."""

    def __init__(self, builder: Builder, is_careful: bool) -> None:
        self.builder, self.is_careful = builder, is_careful
        self.trace = RuleTrace(builder)

    def term(self, out: Apply, k: int, seed: Scalar, is_reverse: bool) -> Scalar:
        """The partial derivative of `out` by its argument `k`, times `seed`."""
        op, trace = out.op, self.trace
        assert op is not None
        if (
            op.lacks_rule(k)
            or op.joint_start is not None
            or (op.jvp_rules is None and not is_reverse)
        ):
            raise Unstageable(f"{op.name} has no derivative rule for scalars")
        rule: Any = op.rules[k].vjp if is_reverse else op.jvp_rules[k]  # type: ignore[union-attr, index]
        with np.errstate(all="ignore"):
            found = rule(trace.tensor(seed), [trace.tensor(x) for x in (out, *out.args)])
        value, apply = trace.value(value_of(found)), trace.arithmetic.apply
        if self.is_careful and trace.arithmetic.scalar(value) is not seed:
            text = f"is_live_{plan.code_of(seed.dtype)}({{0}})"
            live = Number(self.builder.apply(text, [seed], BOOL))
            if type(found) is Partial and found.live is not None:
                live = apply(logic.logical_and, live, trace.value(found.live))
            value = apply(selection.where, live, apply(arithmetic.add, value, 0.0), -0.0)
        return trace.arithmetic.scalar(value)

    def check_smooth(self, out: Apply) -> None:
        """Have the routine give up at a kink, where only the tape can check a second derivative."""
        if out.op is not None and out.op.kink is not None:
            trace = self.trace
            at_kink = trace.value(out.op.kink(*[trace.tensor(x) for x in (out, *out.args)]))
            smooth = trace.arithmetic.truth(trace.arithmetic.apply(logic.logical_not, at_kink))
            self.builder.check(smooth, f"a second derivative is taken at a kink of {out.op.name}")
