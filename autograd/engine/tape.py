"""Reverse mode's trace: it runs each op, and records how to go back through it."""

import functools
from collections.abc import Sequence
from sys import modules
from typing import Any

import numpy as np

from autograd.core import dispatch
from autograd.core.devices import gpu_among
from autograd.core.dispatch import PYTHON_OPERATORS, STATIC
from autograd.core.errors import no_rule, user_location
from autograd.core.hooks import Hook, HookHandle, Hooks
from autograd.core.op import Op
from autograd.core.tensor import WEAK, Array, Tensor, is_inexact, wrap
from autograd.engine.callbacks import callback_node
from autograd.engine.differentiating import Differentiating, without_derivative
from autograd.engine.nodes import (
    BackwardNode,
    FakeBackwardNode,
    FuncBackwardNode,
    Inputs,
    QuickBackwardNode,
)
from autograd.engine.variables import LEAF, OUTPUT, FuncVariable, GradMeta, Spec
from autograd.kernels import backend

COPY_LIMIT = 64 * 1024  # bytes; above this a copy costs as much as the op
_NUMBERS = frozenset({float, int, np.float64, np.float32})
_new, _ndarray = object.__new__, np.ndarray

_NO_SHORT_CUTS = {"unary": Op.on_arguments, "binary": Op.on_operands}


def is_small(x: Array) -> bool:
    """Whether the plain array `x` is copied when it is saved. A larger one is only watched."""
    return bool(x.nbytes <= COPY_LIMIT or backend.footprint(x) <= COPY_LIMIT)


class Tape(Differentiating):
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
        if "cupy" in modules:
            self._notice_gpus([value])
        self.variables.append(FuncVariable(LEAF, value.shape, value.dtype))
        t = wrap(self.protect(value), self, self.variables[-1])
        if hooks is not None:
            self.hooks[t._meta] = [hooks]
        return t

    def _notice_gpus(self, values: Sequence[Array]) -> None:
        if not self.on_gpu and gpu_among(values):
            vars(self).update(_NO_SHORT_CUTS, on_gpu=True)  # they would not see where operands are

    def protect(self, x: Any) -> Any:
        """`x`, safe to read in backward although its owner may change it before then."""
        if type(x) is not _ndarray and not backend.on_device(x):
            return x
        if type(x) is _ndarray and x.nbytes <= COPY_LIMIT:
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
        if "cupy" in modules:
            self._notice_gpus(out if type(out) is tuple else [out])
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
        values = list(args)
        for k, x in enumerate(args):
            if isinstance(x, Tensor) and x._trace is self:
                values[k] = x._value
        if op.opaque and not op.constant:
            inputs = [(k, x._meta) for k, x in enumerate(args) if values[k] is not x]
            return self.record(*callback_node(self.protect, args, values, inputs))
        nested = Tensor in map(type, values)
        return self._finish(op, args, values, op.call(*values) if nested else op.forward(*values))

    def _finish(self, op: Op, args: Sequence[Any], values: list[Any], out: Any) -> Any:
        if op.constant or (type(out) is not tuple and out.dtype.kind not in "fc"):
            return without_derivative(out)
        inputs, needs, last = [], 0, len(op.rules) - 1
        for k, x in enumerate(args):
            if values[k] is not x and op.rules[k if k < last else last] is not None:
                inputs.append((k, x._meta))
                needs |= op.needs[k if k < last else last]
        if not inputs:
            return without_derivative(out)
        if True in op.unknown and any(op.unknown[min(k, last)] for k, _ in inputs):
            return self.record(_fake(op, inputs), out)
        for k, x in enumerate(args):
            if values[k] is not x:
                if not needs >> k & 2:
                    values[k] = x._meta
            elif type(x) not in STATIC and (type(x) is Tensor or backend.is_array(x)):
                values[k] = self.protect(x) if needs >> k & 2 else Spec(x.shape, x.dtype)
        return self.record(FuncBackwardNode(op, [out if needs & 1 else None, *values], inputs), out)

    # The next two are `process` for the common cases, written out, because every call counts
    # here. For the same reason they fill in slots themselves, where a constructor would be tidier.

    def unary(self, op: Op, x: Any, *statics: Any) -> Any:
        alias = x._alias
        if self.closed or not op.single or (alias is not None and not alias.is_current()):
            return dispatch.apply(op, (x, *statics))
        a, meta, needs = x._value, x._meta, op.needs[0]
        run = op.call if type(a) is Tensor else op.forward
        out = run(a, statics[0]) if len(statics) == 1 else run(a, *statics) if statics else run(a)
        if type(out) is tuple or (out.dtype is not meta.dtype and out.dtype.kind not in "fc"):
            return self._finish(op, (x, *statics), [a, *statics], out)
        node = QuickBackwardNode()
        node.op = op
        node.saved = (out if needs & 1 else None, a if needs & 2 else meta) + statics  # noqa: RUF005
        node.first = meta
        node.second = None
        t = _new(Tensor)
        t._value = out
        t._trace = self
        t._alias = None
        t._meta = variable = _new(FuncVariable)
        variable.node = node
        variable.shape = out.shape
        variable.dtype = out.dtype
        self.variables.append(variable)
        return t

    def binary(self, op: Op, x: Any, y: Any) -> Any:
        if self.closed or not op.quick:
            return op.on_operands(x, y)
        kind = type(x)
        if kind is Tensor and x._trace is self and (x._alias is None or x._alias.is_current()):
            a = x._value
            p = x._meta
        elif kind in _NUMBERS or (kind is _ndarray and x.dtype in _PLAIN):
            a = x
            p = None
        else:
            return self._unusual(op, x, y)
        node = QuickBackwardNode()
        kind = type(y)
        if kind is Tensor and y._trace is self and (y._alias is None or y._alias.is_current()):
            b = y._value
            node.second = q = y._meta
            out = op.call(a, b)
            if p is not None:
                needs = op.needs_both
                if not needs & 2:
                    a = p
            else:
                needs = op.needs[1]
                if type(a) is _ndarray:
                    a = self.protect(a) if needs & 2 else Spec(a.shape, a.dtype)
            node.saved = (out if needs & 1 else None, a, b if needs & 4 else q)
        elif kind in _NUMBERS or (kind is _ndarray and y.dtype in _PLAIN):
            node.second = None
            out = op.call(a, y)
            needs = op.needs[0]
            if kind is _ndarray:
                y = self.protect(y) if needs & 4 else Spec(y.shape, y.dtype)
            node.saved = (out if needs & 1 else None, a if needs & 2 else p, y)
        else:
            return self._unusual(op, x, y)
        node.op = op
        node.first = p
        t = _new(Tensor)
        t._value = out
        t._trace = self
        t._alias = None
        t._meta = variable = _new(FuncVariable)
        variable.node = node
        variable.shape = out.shape
        variable.dtype = out.dtype
        self.variables.append(variable)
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

    def forget(self, count: int) -> None:
        """Drop all but the first `count` entries, which nothing may refer to any longer."""
        dropped = self.variables[count:]
        del self.variables[count:]
        self.checkpoints = [each for each in self.checkpoints if each not in dropped]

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
        for entry in self.variables:
            if entry.node is not OUTPUT:
                entry.node = None
        self.variables.clear()
        self.hooks, self.checkpoints, self.watched = {}, [], []


_PLAIN = frozenset(map(np.dtype, ["float64", "float32", "int64", "bool"]))


def _is_double(x: Any) -> bool:
    return type(x) in (Tensor, np.ndarray, np.float64) and x.dtype == np.float64


def _fake(op: Op, inputs: Inputs) -> FakeBackwardNode:
    names = [op.params[k] for k, _ in inputs if op.unknown[k]]
    name = f"{op.name}'s argument {' and '.join(names)}"
    return FakeBackwardNode(op.name, functools.partial(no_rule, name, user_location()), inputs)
