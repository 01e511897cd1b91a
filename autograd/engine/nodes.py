"""Backward nodes: each turns the gradient of its outputs into gradients of its inputs."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from autograd.core.op import Op
from autograd.core.partial import Partial, Scattered, keep, value_of
from autograd.core.tensor import Array
from autograd.engine.accumulation import Pass, accumulate
from autograd.engine.variables import GradMeta
from autograd.kernels import backend
from autograd.ops.families import filled
from autograd.ops.shape import expand

Inputs = Sequence[tuple[int, GradMeta]]  # the operands that need a gradient, with their positions


class BackwardNode:
    __slots__ = ("inputs", "saved")
    inputs: Inputs
    saved: Any

    @property
    def name(self) -> str:
        raise NotImplementedError

    def backward(self, g: Any, sums: Pass) -> None:
        """Add to `sums`. With several outputs `g` is a list, with None for a zero."""
        raise NotImplementedError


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

    def backward(self, g: Any, sums: Pass) -> None:
        op, saved = self.op, self.saved
        if op.consumes:
            value, live = g if type(g) is Partial else Partial(g, None), None
        else:
            value, live = _unpack(g, whole=not op.elementwise)
        if op.joint is not None:
            wanted = [False] * (len(saved) - 1 - op.first)
            for k, _ in self.inputs:
                wanted[k - op.first] = True
            results = op.joint(value, saved, live, wanted)
        for k, meta in self.inputs:
            d = op.rules[k](value, saved, live) if op.joint is None else results[k - op.first]
            if d is None:
                continue
            if live is not None and not op.handles_live:
                d = _masked(op, k, d, live, saved)
            accumulate(sums, meta, d, d if op.joint is not None or type(g) is list else value)


class QuickBackwardNode(FuncBackwardNode):
    """The same for one output and at most two inputs, with fewer objects and fewer steps."""

    __slots__ = ("first", "second")
    first: Any
    second: Any
    __init__ = object.__init__  # the tape fills it in

    @property
    def inputs(self) -> Inputs:  # type: ignore[override]
        return [(k, meta) for k, meta in enumerate((self.first, self.second)) if meta is not None]

    def backward(self, g: Any, sums: Pass) -> None:
        if type(g) is Partial:
            if g.live is not None and not (g.owned and backend.surely_all(g.live)):
                FuncBackwardNode.backward(self, g, sums)
                return
            g = g.value
        meta = self.first
        if meta is not None:
            d = self.op.rules[0](g, self.saved)
            if sums.get(meta) is None and d.shape == meta.shape and d.dtype is meta.dtype:
                sums[meta] = d
            else:
                accumulate(sums, meta, d, g)
        meta = self.second
        if meta is not None:
            d = self.op.rules[1](g, self.saved)
            if sums.get(meta) is None and d.shape == meta.shape and d.dtype is meta.dtype:
                sums[meta] = d
            else:
                accumulate(sums, meta, d, g)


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


def _masked(op: Op, k: int, d: Any, live: Any, saved: Any) -> Any:
    """`d`, the gradient of operand `k`, with what only discarded elements led to discarded."""
    spread = op.spreads[min(k, len(op.spreads) - 1)]
    if spread is not None:
        live = spread(live, saved)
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

    def backward(self, g: Any, sums: Pass) -> None:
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

    def backward(self, g: Any, sums: Pass) -> None:
        raise self.error()


class GraphRoot(BackwardNode):
    """Feeds the seeds to the flattened outputs."""

    __slots__ = ()

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.saved = inputs, None

    @property
    def name(self) -> str:
        return "root"

    def backward(self, g: Sequence[Array], sums: Pass) -> None:
        for k, meta in self.inputs:
            if g[k] is not None and meta in sums:  # one value, returned twice
                with backend.at(g[k]):
                    accumulate(sums, meta, g[k], g[k])
            elif g[k] is not None:
                accumulate(sums, meta, g[k], g[k])
