"""The tape's commonest cases, written out by hand for speed. Nothing here changes a result.

`Tape.process_smooth` is the reference. For an op with one or two operands on the host, `FastTape`
records the same graph in about half the time, because it makes no calls or lists, and fills in
slots itself where a constructor would be tidier. Any other case is handed to the reference.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd.core.op import Kind, Op
from autograd.core.partial import Partial
from autograd.core.rules import OUT, OperandRule
from autograd.core.tensor import Tensor, twin
from autograd.core.types import Array, ArrayType, OpArgument
from autograd.engine.reverse.accumulation import accumulate
from autograd.engine.reverse.nodes import FuncBackwardNode
from autograd.engine.reverse.tape import Tape
from autograd.engine.reverse.variables import (
    Cotangent,
    FuncVariable,
    GradientSums,
    GradMeta,
    Inputs,
)
from autograd.kernels import backend
from autograd.ops.elementwise.tilts import outer_tilt

_NUMBERS = frozenset({float, int, np.float64, np.float32})
_USUAL_DTYPES = frozenset(map(np.dtype, ["float64", "float32", "int64", "bool"]))
_new, _ndarray = object.__new__, np.ndarray


@dataclass(frozen=True, slots=True)
class _Saves:
    """Which of an op's result and two operands must be saved for its rules."""

    out: bool
    x: bool
    y: bool


def _saves(op: Op, *rules: OperandRule | None) -> _Saves | None:
    """The values that `rules` read, or None if the op must take the reference path."""
    known = [rule for rule in rules if rule is not None and not rule.is_unknown]
    if len(known) < len(rules) or op.joint_start is not None:
        return None
    if Kind.TRANSFER in op.kind or op is outer_tilt:
        return None
    return _Saves(*[any(k in rule.reads for rule in known) for k in (OUT, 0, 1)])


class _UnaryTable(dict[Op, _Saves | None]):
    """For each op, the values to save if its first operand is tracked. It fills itself."""

    def __missing__(self, op: Op) -> _Saves | None:
        return self.setdefault(op, _saves(op, op.rules[0]))


class _BinaryTable(dict[Op, tuple[Any, ...] | None]):
    """For each op, the values to save if `x` is tracked, if `y` is, and if both are."""

    def __missing__(self, op: Op) -> tuple[Any, ...] | None:
        x, y = op.rules[0], op.rules[-1]
        both = _saves(op, *op.rules)
        return self.setdefault(op, None if both is None else (_saves(op, x), _saves(op, y), both))


_UNARY, _BINARY = _UnaryTable(), _BinaryTable()


class QuickBackwardNode(FuncBackwardNode):
    """A `FuncBackwardNode` for one output and at most two inputs, with fewer objects and steps."""

    __slots__ = ("first", "second")
    first: GradMeta | None  # The note of each operand, or None for one that is not tracked.
    second: GradMeta | None
    op: Any  # Its rules are known not to be None, and testing them would cost time.
    __init__ = object.__init__

    @property
    def inputs(self) -> Inputs:  # type: ignore[override]
        return [(k, meta) for k, meta in enumerate((self.first, self.second)) if meta is not None]

    def backward(self, g: Cotangent, sums: GradientSums) -> None:
        if type(g) is Partial:
            if g.live is not None and not (g.owned and backend.surely_all(g.live)):
                FuncBackwardNode.backward(self, g, sums)
                return
            g = g.value
        meta = self.first
        if meta is not None:
            d = self.op.rules[0].vjp(g, self.saved)
            if sums.get(meta) is None and d.shape == meta.shape and d.dtype is meta.dtype:
                sums[meta] = d
            else:
                accumulate(sums, meta, d, g)
        meta = self.second
        if meta is not None:
            d = self.op.rules[1].vjp(g, self.saved)
            if sums.get(meta) is None and d.shape == meta.shape and d.dtype is meta.dtype:
                sums[meta] = d
            else:
                accumulate(sums, meta, d, g)


class FastTape(Tape):
    """The tape that the transforms use.

    In its methods, `a` and `b` are the primals of `x` and `y`. As in the reference, an operand that
    no rule reads is saved as its `GradMeta` or its `ArrayType`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.on_gpu = False  # An instance's own attribute is quicker to read than its class's.

    def unary(self, op: Op, x: Any, /, *statics: OpArgument) -> Any:
        saves, aliasing = _UNARY[op], x.aliasing
        if (
            saves is None
            or self.closed
            or self.on_gpu
            or (aliasing is not None and not aliasing.is_current())
            or (op.kink is not None and self.outer is not None)
        ):
            return op.dispatch(x, *statics)
        a, meta = x.primal, x.trace_note
        run = op.call if type(a) is Tensor else op.forward
        out = run(a, statics[0]) if len(statics) == 1 else run(a, *statics) if statics else run(a)
        if type(out) is tuple or (out.dtype is not meta.dtype and out.dtype.kind not in "fc"):
            return self.record_op(op, (x, *statics), (a, *statics), out)
        node = QuickBackwardNode()
        node.op = op
        node.saved = (out if saves.out else None, a if saves.x else meta) + statics  # noqa: RUF005
        node.first = meta
        node.second = None
        t = _new(Tensor)
        t.primal = out
        t.traced_by = self
        t.aliasing = None
        t.trace_note = variable = _new(FuncVariable)
        variable.node = node
        variable.shape = out.shape
        variable.dtype = out.dtype
        self.variables.append(variable)
        return t

    def binary(self, op: Op, x: Any, y: Any, /) -> Array:
        cases = _BINARY[op]
        if (
            cases is None
            or self.closed
            or self.on_gpu
            or (op.kink is not None and self.outer is not None)
        ):
            return op.on_operands(x, y)
        kind = type(x)
        if (
            kind is Tensor
            and x.traced_by is self
            and (x.aliasing is None or x.aliasing.is_current())
        ):
            a = x.primal
            first = x.trace_note
        elif kind in _NUMBERS or (kind is _ndarray and x.dtype in _USUAL_DTYPES):
            a = x
            first = None
        else:
            return self._with_python_floats(op, x, y)
        node = QuickBackwardNode()
        kind = type(y)
        if (
            kind is Tensor
            and y.traced_by is self
            and (y.aliasing is None or y.aliasing.is_current())
        ):
            b = y.primal
            node.second = second = y.trace_note
            out = op.call(a, b)
            if first is not None:
                saves = cases[2]
                if not saves.x:
                    a = first
            else:
                saves = cases[1]
                if type(a) is _ndarray:
                    a = self.protect(a) if saves.x else ArrayType(a.shape, a.dtype)
            node.saved = (out if saves.out else None, a, b if saves.y else second)
        elif kind in _NUMBERS or (kind is _ndarray and y.dtype in _USUAL_DTYPES):
            node.second = None
            out = op.call(a, y)
            saves = cases[0]
            if kind is _ndarray:
                y = self.protect(y) if saves.y else ArrayType(y.shape, y.dtype)
            node.saved = (out if saves.out else None, a if saves.x else first, y)
        else:
            return self._with_python_floats(op, x, y)
        node.op = op
        node.first = first
        t = _new(Tensor)
        t.primal = out
        t.traced_by = self
        t.aliasing = None
        t.trace_note = variable = _new(FuncVariable)
        variable.node = node
        variable.shape = out.shape
        variable.dtype = out.dtype
        self.variables.append(variable)
        return t

    def _with_python_floats(self, op: Op, x: Any, y: Any) -> Array:
        """`binary` for a Tensor that stands for a Python float, which `is_weak`.

        Among float64 operands it promotes as a float64 does, so the fast path still applies.
        """
        weak = [type(z) is Tensor and z.is_weak and z.traced_by is self for z in (x, y)]
        if not any(weak) or not all(type(z) in (float, int) or _is_double(z) for z in (x, y)):
            return op.on_operands(x, y)
        out = self.binary(op, twin(x) if weak[0] else x, twin(y) if weak[1] else y)
        if op.arithmetic and isinstance(out, Tensor):
            out.is_weak = all(
                is_weak or type(z) in (float, int) for z, is_weak in zip((x, y), weak, strict=True)
            )
        return out


def _is_double(x: OpArgument) -> bool:
    return type(x) in (Tensor, np.ndarray, np.float64) and x.dtype == np.float64
