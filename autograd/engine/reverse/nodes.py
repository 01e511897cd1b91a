"""Backward nodes: each turns the gradient of its outputs into gradients of its inputs."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from autograd.core.op import Op
from autograd.core.partial import Partial, Scattered, keep, value_of
from autograd.core.rules import OperandRule
from autograd.core.types import Array
from autograd.engine.reverse.accumulation import accumulate
from autograd.engine.reverse.variables import BackwardNode, GradientSums, Inputs
from autograd.kernels import backend
from autograd.ops.families import filled
from autograd.ops.shape import expand


class FuncBackwardNode(BackwardNode):
    """A built-in op's rules, and the values that they read."""

    __slots__ = ("op",)

    def __init__(self, op: Op, saved: Any, inputs: Inputs) -> None:
        self.op = op
        self.saved = saved
        self.inputs = inputs

    @property
    def name(self) -> str:
        return self.op.name

    def backward(self, g: Any, sums: GradientSums) -> None:
        op, saved = self.op, self.saved
        if op.consumes:
            value, live = g if type(g) is Partial else Partial(g, None), None
        else:
            value, live = _unpack(g, whole=not op.elementwise)
        start = op.joint_start
        results: Sequence[Any] | None = None
        for k, meta in self.inputs:
            rule = op.rule_for(k)
            assert rule is not None
            if start is None:
                d = rule.vjp(value, saved, live)
            else:
                if results is None:
                    results = rule.vjp(value, saved, live, self._wanted(start))
                d = results[k - start]
            if d is None:
                continue
            if live is not None and not rule.handles_live:
                d = _masked(op, rule, d, live, saved)
            accumulate(sums, meta, d, d if start is not None or type(g) is list else value)

    def _wanted(self, start: int) -> list[bool]:
        """For each operand of a `Joint`, whether it needs a gradient."""
        wanted = [False] * (len(self.saved) - 1 - start)
        for k, _ in self.inputs:
            wanted[k - start] = True
        return wanted


def _unpack(g: Any, whole: bool) -> tuple[Any, Any]:
    """A gradient's value and mask. A `whole` mask has the value's shape."""
    if type(g) is list:
        pairs = [(None, None) if one is None else _unpack(one, True) for one in g]
        values = tuple(value for value, _ in pairs)
        if all(mask is None for _, mask in pairs):
            return values, None
        masks = [
            m if v is None or m is not None else filled(v.shape, True, bool, v) for v, m in pairs
        ]
        return values, tuple(masks)
    if type(g) is not Partial:
        return g, None
    if g.live is None or (g.owned and backend.surely_all(g.live)):
        return g.value, None
    return g.value, expand(g.live, g.value.shape) if whole else g.live


def _masked(op: Op, rule: OperandRule, d: Any, live: Any, saved: Any) -> Any:
    """`d`, an operand's gradient, masked where it came from discarded outputs alone."""
    if rule.spread is not None:
        live = rule.spread(live, saved)
    elif type(live) is tuple:
        live = functools.reduce(operator.or_, [m.any() for m in live if m is not None])
    elif not op.elementwise:
        live = live.any()
    if live is None or type(d) is Scattered:
        return d
    if not op.exact:
        return keep(d, live)
    if type(d) is Partial and d.live is not None:
        live = live & d.live
    return Partial(value_of(d), live)


class HookBackwardNode(BackwardNode):
    """A Python callback: a custom rule, `hook_backward` or `recompute`.

    `callback(saved, g, sums)` returns a gradient or None for each position.
    """

    __slots__ = ("_name", "callback")

    def __init__(self, name: str, callback: Callable[..., Any], saved: Any, inputs: Inputs) -> None:
        self._name, self.callback, self.saved, self.inputs = name, callback, saved, inputs

    @property
    def name(self) -> str:
        return self._name

    def backward(self, g: Any, sums: GradientSums) -> None:
        results = self.callback(self.saved, g, sums)
        for k, meta in self.inputs:
            if results[k] is not None:
                accumulate(sums, meta, results[k], results[k])


class FakeBackwardNode(BackwardNode):
    """An op with no rule. It raises only if a needed gradient reaches it."""

    __slots__ = ("_name", "error")

    def __init__(self, name: str, error: Callable[[], Exception], inputs: Inputs) -> None:
        self._name, self.error, self.saved, self.inputs = name, error, None, inputs

    @property
    def name(self) -> str:
        return self._name

    def backward(self, g: Any, sums: GradientSums) -> None:
        raise self.error()


class GraphRoot(BackwardNode):
    """Feeds the seeds to the flattened outputs."""

    __slots__ = ()

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.saved = inputs, None

    @property
    def name(self) -> str:
        return "root"

    def backward(self, g: Sequence[Array], sums: GradientSums) -> None:
        for k, meta in self.inputs:
            if g[k] is not None and meta in sums:  # one value, returned twice
                with backend.at(g[k]):
                    accumulate(sums, meta, g[k], g[k])
            elif g[k] is not None:
                accumulate(sums, meta, g[k], g[k])
