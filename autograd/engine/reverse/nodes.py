"""Backward nodes: each turns the gradient of its outputs into gradients of its inputs.

Here `g` is the gradient of an op's result and `d` is the gradient of one operand. `live` is the
mask of the elements of `g` that were not discarded, or None if none was; see `core.partial`.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from autograd.core.op import Op
from autograd.core.partial import Gradient, Partial, Scattered, keep, value_of
from autograd.core.rules import OperandRule, Residuals
from autograd.core.types import Array
from autograd.engine.reverse.accumulation import Contribution, accumulate
from autograd.engine.reverse.variables import BackwardNode, Cotangent, GradientSums, Inputs
from autograd.kernels import backend
from autograd.ops.families import filled
from autograd.ops.shape import expand

# A value or a mask as a rule takes it: one array, or a tuple with None for an unused output.
_PerOutput: TypeAlias = Array | tuple[Array | None, ...]
_DOUBLE: type = np.float64


class FuncBackwardNode(BackwardNode):
    """A built-in op, and the residuals that its rules read."""

    __slots__ = ("op",)

    def __init__(self, op: Op, saved: Residuals, inputs: Inputs) -> None:
        self.op = op
        self.saved = saved
        self.inputs = inputs

    @property
    def name(self) -> str:
        return self.op.name

    def backward(self, g: Cotangent, sums: GradientSums) -> None:
        op, residuals = self.op, self.saved
        value: object
        live: _PerOutput | None
        if isinstance(g, list):
            value, live = _values_and_masks(g)
        elif op.consumes:
            value, live = g if type(g) is Partial else Partial(g, None), None
        else:
            value, live = _value_and_mask(g, full_shape=not op.elementwise)
        start = op.joint_start
        joint: Sequence[Contribution | None] | None = None
        for k, meta in self.inputs:
            rule = op.rule_for(k)
            assert rule is not None
            if start is None:
                d = rule.vjp(value, residuals, live)
            else:  # One call of a `Joint` gives the gradients of all operands.
                if joint is None:
                    joint = rule.vjp(value, residuals, live, self._wanted(start))
                d = joint[k - start]
            if d is None:
                continue
            if live is not None and not rule.handles_live:
                d = _masked(op, rule, d, live, residuals)
            # The last argument is an array that `accumulate` must not write to. A rule may return
            # `value` itself, which other operands get too. With several outputs or a `Joint`, any
            # result may be such a shared array.
            accumulate(sums, meta, d, d if start is not None or type(g) is list else value)

    def _wanted(self, start: int) -> list[bool]:
        """For each operand of a `Joint`, whether it needs a gradient."""
        wanted = [False] * (len(self.saved) - 1 - start)
        for k, _ in self.inputs:
            wanted[k - start] = True
        return wanted


class FlatNode(FuncBackwardNode):
    """The node of a flat entry of the compiled core's, which is unfolded when it is first read."""

    __slots__ = ("position", "variables")
    position: int
    variables: Callable[[], Any]  # A weak reference to the tape's entries.

    def __getattr__(self, name: str) -> Any:
        if name not in ("saved", "inputs"):
            raise AttributeError(name)
        self.saved, self.inputs = self.variables().unfolded(self.position)
        return getattr(self, name)


def _value_and_mask(g: Gradient, full_shape: bool) -> tuple[Array, Array | None]:
    """Take `g` apart. With `full_shape`, its mask is broadcast to the shape of its value."""
    if type(g) is not Partial:
        return g, None
    if g.live is None or (g.owned and backend.surely_all(g.live)):
        return g.value, None
    return g.value, expand(g.live, g.value.shape) if full_shape else g.live


def _values_and_masks(gs: Sequence[Gradient | None]) -> tuple[_PerOutput, _PerOutput | None]:
    """Take apart the gradients of several outputs. If one has a mask, every used one gets one."""
    pairs = [(None, None) if g is None else _value_and_mask(g, full_shape=True) for g in gs]
    values = tuple(value for value, _ in pairs)
    if all(mask is None for _, mask in pairs):
        return values, None
    masks = [
        filled(value.shape, True, bool, value) if value is not None and mask is None else mask
        for value, mask in pairs
    ]
    return values, tuple(masks)


def _masked(
    op: Op, rule: OperandRule, d: Contribution, out_live: _PerOutput, residuals: Residuals
) -> Contribution:
    """`d`, with those elements marked as discarded that only discarded outputs depend on."""
    live: Any  # A mask, a NumPy bool that stands for the whole operand, or None.
    if rule.spread is not None:
        live = rule.spread(out_live, residuals)
    elif isinstance(out_live, tuple):
        live = functools.reduce(operator.or_, [m.any() for m in out_live if m is not None])
    else:
        live = out_live if op.elementwise else out_live.any()
    if live is None or type(d) is Scattered:
        return d
    if not op.exact:  # The rule may have turned a discarded zero into NaN.
        return keep(d, live)
    if type(d) is Partial and d.live is not None:
        live = live & d.live
    return Partial(value_of(d), live)


class HookBackwardNode(BackwardNode):
    """A Python callback: a custom rule, `hook_backward` or `recompute`.

    `callback(saved, g, sums)` returns a gradient or None for each position.
    """

    __slots__ = ("_name", "callback")

    def __init__(
        self, name: str, callback: Callable[..., Any], saved: object, inputs: Inputs
    ) -> None:
        self._name, self.callback, self.saved, self.inputs = name, callback, saved, inputs

    @property
    def name(self) -> str:
        return self._name

    def backward(self, g: Cotangent, sums: GradientSums) -> None:
        results = self.callback(self.saved, g, sums)
        for k, meta in self.inputs:
            if results[k] is not None:
                accumulate(sums, meta, results[k], shared=results[k])


class FakeBackwardNode(BackwardNode):
    """An op with no rule. It raises only if a needed gradient reaches it."""

    __slots__ = ("_name", "error")

    def __init__(self, name: str, error: Callable[[], Exception], inputs: Inputs) -> None:
        self._name, self.error, self.saved, self.inputs = name, error, None, inputs

    @property
    def name(self) -> str:
        return self._name

    def backward(self, g: Cotangent, sums: GradientSums) -> None:
        raise self.error()


class GraphRoot(BackwardNode):
    """Starts a backward pass. Its inputs are the function's outputs, and `g` has their seeds."""

    __slots__ = ()

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.saved = inputs, None

    @property
    def name(self) -> str:
        return "root"

    def backward(self, g: Sequence[Gradient | None], sums: GradientSums) -> None:
        for k, meta in self.inputs:
            seed = g[k]
            if seed is None:
                continue
            if type(seed) is _DOUBLE and meta.dtype == float and not (meta.shape or sums):
                sums[meta] = seed  # This is the usual seed, for which no more is needed.
            elif meta in sums:  # It was returned twice, so its seeds are added on its device.
                with backend.at(seed):
                    accumulate(sums, meta, seed, seed)
            else:
                accumulate(sums, meta, seed, seed)
