"""Reverse mode's trace: it runs each op, and records how to go back through it."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.dispatch import PYTHON_OPERATORS
from autograd.core.errors import no_rule, user_location
from autograd.core.hooks import Hook, HookHandle, Hooks
from autograd.core.op import Op
from autograd.core.tensor import WEAK, Array, Tensor, is_inexact, wrap
from autograd.engine.callbacks import callback_node
from autograd.engine.differentiating import Differentiating, without_derivative
from autograd.engine.nodes import BackwardNode, FakeBackwardNode, FuncBackwardNode, Inputs
from autograd.engine.variables import LEAF, FuncVariable, GradMeta, Spec
from autograd.kernels import backend

COPY_LIMIT = 64 * 1024  # bytes; above this a copy costs as much as the op
_NUMBERS = frozenset({float, int, np.float64, np.float32})
_new = object.__new__


class Tape(Differentiating):
    """One per `grad` call. Creation order is topological order.

    Only requested positions and weights become leaves, and only ops on a tracked Tensor are
    recorded. That is pruning by position and by weights: the rest never reaches the tape.
    """

    def __init__(self) -> None:
        super().__init__()
        self.variables: list[GradMeta] = []
        self.hooks: dict[GradMeta, list[Hooks]] = {}
        self.checkpoints: list[GradMeta] = []  # visited by every pass, with or without a gradient
        self.watched: list[tuple[Any, Any]] = []  # large plain arrays, each with a sample of it

    def leaf(self, value: Array, hooks: Hooks | None = None) -> Tensor:
        t = self.record(LEAF, self.protect(value))
        if hooks is not None:
            self.hooks[t._meta] = [hooks]
        return t

    def protect(self, x: Any) -> Any:
        """`x`, safe to read in backward although its owner may change it before then."""
        if isinstance(x, Tensor | np.generic) or not backend.is_array(x):
            return x
        if x.nbytes <= COPY_LIMIT:
            return x.copy("K")
        self.watched.append((x, backend.sample(x)))
        return x

    def check_watched(self) -> None:
        for x, sample in self.watched:
            if backend.sample(x) != sample:
                raise RuntimeError(
                    f"an array of shape {x.shape} was changed in place after an op had saved it "
                    "for the backward pass. Arrays above 64 KiB are not copied: pass array.copy(), "
                    "or leave it unchanged until backward ends."
                )

    def record(self, node: BackwardNode, out: Any) -> Any:
        """Put `node` on the tape, and return its output, or its tuple of them, tracked."""
        if type(out) is not tuple:
            variable = FuncVariable(node, out.shape, out.dtype)
            self.variables.append(variable)
            return wrap(out, self, variable)
        variable = FuncVariable(node, (len(out),), None)
        self.variables.append(variable)
        results = list(out)
        for k, y in enumerate(out):
            if is_inexact(y):
                self.variables.append(GradMeta(variable, k, y.shape, y.dtype))
                results[k] = wrap(y, self, self.variables[-1])
        return tuple(results)

    def process(self, op: Op, args: Sequence[Any]) -> Any:
        values, inputs, needs = list(args), [], 0
        last = len(op.rules) - 1
        for k, x in enumerate(args):
            if isinstance(x, Tensor) and x._trace is self:
                values[k] = x._value
                if op.rules[k if k < last else last] is not None:
                    inputs.append((k, x._meta))
                    needs |= op.needs[k if k < last else last]
        if op.opaque and inputs:
            return self.record(*callback_node(self.protect, args, values, inputs))
        out = op.call(*values)
        if not inputs or (type(out) is not tuple and out.dtype.kind not in "fc"):
            return without_derivative(out)
        if True in op.unknown and any(op.unknown[min(k, last)] for k, _ in inputs):
            return self.record(_fake(op, inputs), out)
        for k, x in enumerate(args):
            if values[k] is not x:
                if not needs >> k & 2:
                    values[k] = x._meta
            elif isinstance(x, Tensor | np.ndarray) or backend.on_device(x):
                values[k] = self.protect(x) if needs >> k & 2 else Spec(x.shape, x.dtype)
        return self.record(FuncBackwardNode(op, [out if needs & 1 else None, *values], inputs), out)

    # `unary` and `binary` are `process` for the common cases, written out: every call counts here.

    def unary(self, op: Op, x: Any) -> Any:
        alias = x._alias
        if self.closed or not op.quick or (alias is not None and not alias.is_current()):
            return op.on_operands(x)
        a, meta, needs = x._value, x._meta, op.needs[0]
        out = op.call(a)
        saved = (out if needs & 1 else None, a if needs & 2 else meta)
        t = _new(Tensor)
        t._value = out
        t._trace = self
        t._alias = None
        t._meta = meta = FuncVariable(
            FuncBackwardNode(op, saved, ((0, meta),)), out.shape, out.dtype
        )
        self.variables.append(meta)
        return t

    def binary(self, op: Op, x: Any, y: Any) -> Any:
        if self.closed or not op.quick:
            return op.on_operands(x, y)
        p: Any
        q: Any
        inputs: Inputs
        if type(x) is Tensor and x._trace is self and (x._alias is None or x._alias.is_current()):
            a, p = x._value, x._meta
        elif type(x) in _NUMBERS or (type(x) is np.ndarray and x.dtype in _PLAIN):
            a, p = x, None
        else:
            return self._unusual(op, x, y)
        if type(y) is Tensor and y._trace is self and (y._alias is None or y._alias.is_current()):
            b, q = y._value, y._meta
        elif type(y) in _NUMBERS or (type(y) is np.ndarray and y.dtype in _PLAIN):
            b, q = y, None
        else:
            return self._unusual(op, x, y)
        out = op.call(a, b)
        if q is None:
            needs, inputs, q = op.needs[0], ((0, p),), b
            if type(b) is np.ndarray:
                q = b = self.protect(b) if needs & 4 else Spec(b.shape, b.dtype)
        elif p is None:
            needs, inputs, p = op.needs[1], ((1, q),), a
            if type(a) is np.ndarray:
                p = a = self.protect(a) if needs & 2 else Spec(a.shape, a.dtype)
        else:
            needs, inputs = op.needs[0] | op.needs[1], ((0, p), (1, q))
        saved = (out if needs & 1 else None, a if needs & 2 else p, b if needs & 4 else q)
        t = _new(Tensor)
        t._value = out
        t._trace = self
        t._alias = None
        t._meta = meta = FuncVariable(FuncBackwardNode(op, saved, inputs), out.shape, out.dtype)
        self.variables.append(meta)
        return t

    def _unusual(self, op: Op, x: Any, y: Any) -> Any:
        """Python floats among float64s promote as float64 does, so they can go the quick way."""
        weak = [type(z) is Tensor and z._alias is WEAK and z._trace is self for z in (x, y)]
        if any(weak) and all(type(z) in (float, int) or _is_double(z) for z in (x, y)):
            stays = all(
                flag or type(z) in (float, int) for z, flag in zip((x, y), weak, strict=True)
            )
            x = wrap(x._value, self, x._meta) if weak[0] else x
            out = self.binary(op, x, wrap(y._value, self, y._meta) if weak[1] else y)
            if stays and op.name in PYTHON_OPERATORS:
                out._alias = WEAK
            return out
        return op.on_operands(x, y)

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        hooks: Hooks = {}
        self.hooks.setdefault(t._meta, []).append(hooks)
        return HookHandle(hooks, hook)

    def prune(self, outputs: Inputs) -> None:
        """Let go of every node that none of `outputs` came from."""
        needed = {meta.variable for _, meta in outputs}.union(self.checkpoints)
        for entry in reversed(self.variables):
            if type(entry) is FuncVariable and entry.node is not LEAF and entry.node is not None:
                if entry in needed:
                    needed.update([meta.variable for _, meta in entry.node.inputs])
                else:
                    entry.node = None

    def release(self) -> None:
        """Let go of everything, one node at a time, so that no long chain is freed by recursion."""
        while self.variables:
            self.variables.pop().variable.node = None
        self.hooks, self.checkpoints, self.watched = {}, [], []


_PLAIN = frozenset(map(np.dtype, ["float64", "float32", "int64", "bool"]))


def _is_double(x: Any) -> bool:
    return type(x) in (Tensor, np.ndarray, np.float64) and x.dtype == np.float64


def _fake(op: Op, inputs: Inputs) -> FakeBackwardNode:
    names = [op.params[k] for k, _ in inputs if op.unknown[k]]
    name = f"{op.name}'s argument {' and '.join(names)}"
    return FakeBackwardNode(op.name, functools.partial(no_rule, name, user_location()), inputs)
