"""Reverse mode's trace: it runs each op, and records a node that can go back through it.

This is the reference path, which handles every op. `fast_paths` repeats its commonest cases.
"""

import functools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from autograd.core.devices import gpu_among
from autograd.core.dispatch import STATIC
from autograd.core.errors import no_rule
from autograd.core.frames import user_location
from autograd.core.hooks import Hook, HookHandle, Hooks
from autograd.core.op import Op
from autograd.core.plain import is_inexact
from autograd.core.rules import OUT
from autograd.core.tensor import Tensor, wrap
from autograd.core.types import Array, ArrayType, OpArgument, Outputs
from autograd.engine.differentiating import Differentiating, without_derivative
from autograd.engine.reverse.callbacks import callback_node
from autograd.engine.reverse.nodes import FakeBackwardNode, FuncBackwardNode
from autograd.engine.reverse.variables import (
    LEAF,
    OUTPUT,
    BackwardNode,
    FuncVariable,
    GradMeta,
    Inputs,
)
from autograd.engine.survivors import Input
from autograd.kernels import backend

COPY_LIMIT = 64 * 1024  # bytes; above this a copy costs as much as the op


def is_small(x: Array) -> bool:
    """Whether the plain array `x` is copied when it is saved. A larger one is only watched."""
    return bool(x.nbytes <= COPY_LIMIT or backend.footprint(x) <= COPY_LIMIT)


class Tape(Differentiating[GradMeta]):
    """One per `grad` call. Creation order is topological order.

    Only requested positions and weights become leaves, and only ops on a tracked Tensor are
    recorded. That is pruning by position and by weights: the rest never reaches the tape.
    """

    on_gpu = False  # whether any of its values is

    def __init__(self) -> None:
        super().__init__()
        self.variables: list[GradMeta] = []
        self.hooks: dict[GradMeta, list[Hooks]] = {}
        self.checkpoints: list[GradMeta] = []  # visited by every pass, with or without a gradient
        self.watched: list[tuple[Any, Any]] = []  # large plain arrays, each with a sample of it

    def leaf(self, value: Array, hooks: Hooks | None = None) -> Tensor:
        if backend.gpu_in_use():
            self._notice_gpus([value])
        variable = FuncVariable(LEAF, value.shape, value.dtype)
        self.variables.append(variable)
        if hooks is not None:
            self.hooks[variable] = [hooks]
        return self.wrap(self.protect(value), variable)

    def _notice_gpus(self, values: Sequence[Array]) -> None:
        self.on_gpu = self.on_gpu or gpu_among(values) is not None

    def protect(self, x: Any) -> Any:
        """`x`, safe to read in backward although its owner may change it before then."""
        if type(x) is not np.ndarray and not backend.on_device(x):
            return x
        if type(x) is np.ndarray and x.nbytes <= COPY_LIMIT:
            return x.copy() if x.ndim < 2 else x.copy("K")
        if is_small(x):
            return backend.compact_copy(x)
        self.watched.append((x, backend.mark(x)))
        return x

    def check_watched(self) -> None:
        for x in backend.changed(self.watched):
            raise RuntimeError(
                f"an array of shape {x.shape} was changed in place after an op had saved it "
                "for the backward pass. Arrays above 64 KiB are not copied: pass array.copy(), "
                "or leave it unchanged until backward ends."
            )

    def record(self, node: BackwardNode, out: Any) -> Any:
        """Put `node` on the tape, and return its output, or its tuple of them, tracked."""
        if backend.gpu_in_use():
            self._notice_gpus(out if type(out) is tuple else [out])
        if type(out) is not tuple:
            variable = FuncVariable(node, out.shape, out.dtype)
            self.variables.append(variable)
            return wrap(out, self, variable)
        variable = FuncVariable(node, (len(out),))
        self.variables.append(variable)
        results = list(out)
        for k, y in enumerate(out):
            if is_inexact(y):
                self.variables.append(GradMeta(variable, k, y.shape, y.dtype))
                results[k] = wrap(y, self, self.variables[-1])
        return tuple(results)

    def process_smooth(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        primals = [x.primal if isinstance(x, Tensor) and x.traced_by is self else x for x in args]
        if op.opaque and not op.constant:
            return self.record(*callback_node(self.protect, args, primals, self._inputs(op, args)))
        is_nested = Tensor in map(type, primals)
        out = op.call(*primals) if is_nested else op.forward(*primals)
        return self.record_op(op, args, primals, out)

    def record_op(
        self, op: Op, args: Sequence[OpArgument], primals: Sequence[OpArgument], out: Outputs
    ) -> Outputs:
        """Record that `op` has made `out` of the `primals` of `args`. Returns it, tracked."""
        if op.constant or (not isinstance(out, tuple) and out.dtype.kind not in "fc"):
            return without_derivative(out)
        inputs = self._inputs(op, args)
        if not inputs:
            return without_derivative(out)
        reads: frozenset[int] = frozenset()
        for k, _ in inputs:
            rule = op.rule_for(k)
            if rule is None or rule.is_unknown:
                return self.record(_fake_node(op, inputs), out)
            reads = reads | rule.reads if reads else rule.reads
        # Only the arrays that a rule reads are saved. Of the others, the shape and dtype are.
        residuals = [out if OUT in reads else None, *primals]
        last = len(op.params) - 1
        for k, x in enumerate(args):
            is_read = (k if k < last else last) in reads
            if primals[k] is not x:
                if not is_read:
                    residuals[k + 1] = x.trace_note
            elif type(x) not in STATIC and (type(x) is Tensor or backend.is_array(x)):
                residuals[k + 1] = self.protect(x) if is_read else ArrayType(x.shape, x.dtype)
        return self.record(FuncBackwardNode(op, residuals, inputs), out)

    def _inputs(self, op: Op, args: Sequence[OpArgument]) -> Inputs:
        inputs = []
        for k, x in enumerate(args):
            if isinstance(x, Tensor) and x.traced_by is self and op.rule_for(k) is not None:
                inputs.append((k, self.note_of(x)))
        return inputs

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        hooks: Hooks = {}
        self.hooks.setdefault(self.note_of(t), []).append(hooks)
        return HookHandle(hooks, hook)

    def forget(self, count: int) -> None:
        """Drop all but the first `count` entries, which nothing may refer to any longer."""
        dropped = self.variables[count:]
        del self.variables[count:]
        self.checkpoints = [each for each in self.checkpoints if each not in dropped]

    def ancestors(self, outputs: Inputs) -> set[GradMeta]:
        """The variables that `outputs` came from, with their own and the checkpoints."""
        needed = {meta.variable for _, meta in outputs}.union(self.checkpoints)
        for entry in reversed(self.variables):
            if entry in needed and entry.node is not LEAF and entry.node is not None:
                needed.update([meta.variable for _, meta in entry.node.inputs])
        return needed

    def prune(self, outputs: Inputs) -> None:
        """Let go of every node that none of `outputs` came from."""
        needed = self.ancestors(outputs)
        for entry in self.variables:
            if type(entry) is FuncVariable and entry.node is not LEAF and entry not in needed:
                entry.node = None

    def mark_sources(self, leaves: Sequence[GradMeta | None]) -> None:
        """Note on each variable which of `leaves` it depends on. That outlasts the graph."""
        bits = {leaf: 1 << k for k, leaf in enumerate(leaves)}
        for entry in self.variables:
            node, sources = entry.variable.node, bits.get(entry, 0)
            for _, meta in () if node is LEAF or node is None else node.inputs:
                sources |= meta.sources
            entry.sources = sources

    def inputs_of(self, note: GradMeta) -> Collection[Input]:
        sources = getattr(note, "sources", -1)
        return [each for k, each in enumerate(self.inputs) if sources >> k & 1]

    def release(self) -> None:
        """Let go of everything, one node at a time, so that no long chain is freed by recursion."""
        for entry in self.variables:
            if entry.node is not OUTPUT:
                entry.node = None
        self.variables.clear()
        self.hooks, self.checkpoints, self.watched = {}, [], []


def _fake_node(op: Op, inputs: Inputs) -> FakeBackwardNode:
    names = [op.params[k] for k, _ in inputs if op.lacks_rule(k)]
    name = f"{op.name}'s argument {' and '.join(names)}"
    return FakeBackwardNode(op.name, functools.partial(no_rule, name, user_location()), inputs)
