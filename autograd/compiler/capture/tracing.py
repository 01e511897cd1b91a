"""`jit`'s trace. It runs each op for real, so it can give up at any point and lose nothing."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.compiler.guards.bytecode import user_wrote_an_operator
from autograd.compiler.ir.program import TUPLE, Value, check, outcome_of, pick
from autograd.core.dispatch import is_weak
from autograd.core.frames import user_location
from autograd.core.hooks import Hook, HookHandle
from autograd.core.op import INPLACE, Kind, Op
from autograd.core.origins import NO_ORIGINS, Origin
from autograd.core.parameter import BindsParameters, Parameter, read
from autograd.core.plain import is_inexact
from autograd.core.storage import Storage
from autograd.core.tensor import (
    UNTRACKED,
    Tensor,
    Trace,
    as_constant,
    as_tensor,
    current,
    decided,
    wrap,
)
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.ops.elementwise import arithmetic, rounding
from autograd.ops.shape import clone

Origins = frozenset[Origin] | None  # None: without `jit`, this would be a plain array
MAX_NODES = 1_000_000
# Where Python's floats are not NumPy's: these raise or turn complex, and comparisons give a `bool`.
_PARTIAL = {
    arithmetic.divide: operator.truediv,
    arithmetic.power: operator.pow,
    rounding.floor_divide: operator.floordiv,
    rounding.remainder: operator.mod,
}


class Tracer(BindsParameters):
    """Its note on a Tensor is the Value and the Origins."""

    inspects = True  # a `jit` inside is part of this program, and these guards cover it

    def __init__(self) -> None:
        super().__init__()
        self.inputs: list[Value] = []
        self.nodes: list[Value] = []
        self.outcomes: list[Any] = []  # of the branches on values, in order
        self.read_parameters: list[Parameter] = []  # hidden inputs, after the others
        self.written: dict[Origin, tuple[Parameter, Tensor]] = {}  # hidden outputs
        self.captured: dict[int, Any] = {}  # by id: the arrays of what are Tensors without it too
        self.failure: str | None = None  # why replaying the ops would not do
        self.leaked = False  # whether plain code may have written to an input, or a hook is left
        self.has_hooks = False  # whether there are any that only an outer derivative would run
        self.has_unchecked_kinks = False  # whether a derivative of the program could be wrong
        self.copies_inputs = False
        self.may_pin = False  # whether to branch on a float argument that Python needs as a number
        self.nbytes = 0  # of the constants
        self._has_numbers = False
        self._parameters: dict[Origin, Tensor] = {}
        self._constants: dict[int, tuple[Any, Any]] = {}

    def input(self, x: Array, origins: Origins = None) -> Tensor:
        if self.copies_inputs and not isinstance(x, Tensor):
            x = backend.copy(x) if backend.on_device(x) else x.copy("K")
        self.inputs.append(Value.input(x.shape, x.dtype))
        return wrap(x, self, (self.inputs[-1], origins))

    def number(self, x: np.float64) -> Tensor:
        """An input that stands for a Python float."""
        t = self.input(x)
        t.is_weak = self._has_numbers = True
        return t

    def passed_by(self, values: Sequence[Any], out: Any) -> None:
        if not self.captured.keys().isdisjoint(map(id, values)):
            self.captured.update((id(y), y) for y in (out if type(out) is tuple else (out,)))

    def give_up(self, reason: str) -> None:
        if self.failure is None:
            self.failure = f"{reason} ({user_location()})"
            self.nodes, self._constants = [], {}

    def constant(self, x: Any) -> Any:
        """`x` as it is now, since its owner may change it later."""
        if isinstance(x, Tensor):
            self.give_up("it uses a Tensor of another transform that is not one of its arguments")
        if type(x) is not np.ndarray and not backend.on_device(x):
            return x
        known = self._constants.get(id(x))
        if known is None or not backend.same_bytes(x, known[1]):
            known = self._constants[id(x)] = x, backend.snapshot(x)
            self.nbytes += 0 if 0 in known[1].strides else x.nbytes
        return known[1]

    def process(self, op: Op, args: Sequence[Any]) -> Any:
        if self._has_numbers and (op in _PARTIAL or Kind.COMPARISON in op.kind):
            if all(map(_is_number, args)) and user_wrote_an_operator():
                return self._as_python(op, args)
        if op.opaque and args[0].identity:
            return self._hooked(op, args)
        return self._apply(op, args)

    def _as_python(self, op: Op, args: Sequence[Any]) -> Any:
        if Kind.COMPARISON in op.kind:
            return bool(self._apply(op, args))
        if op is not arithmetic.power and not isinstance(args[1], Tensor) and args[1]:
            return self._apply(op, args)
        try:
            value = _PARTIAL[op](*[float(x.primal) if type(x) is Tensor else x for x in args])
        except ArithmeticError:
            self.give_up(f"{op.name} of a float argument raised an error")
            raise
        if type(value) is not float or not math.isfinite(value):
            self.give_up(f"{op.name} of a float argument gave {value}")
            return value
        out = self._apply(op, args)
        bool(np.isfinite(out))  # a branch, which sends the values that would raise back here
        return out

    def _hooked(self, op: Op, args: Sequence[Any]) -> tuple[Any, ...]:
        """`hook_backward`, which is the identity to all but a derivative further out."""
        own = [type(x) is Tensor and x.traced_by is self for x in args]
        values = [x.primal if flag else x for x, flag in zip(args, own, strict=True)]
        self.has_hooks = True
        results = zip(op(*values), args[1:], own[1:], strict=True)
        return tuple(wrap(y, self, x.trace_note) if flag else y for y, x, flag in results)

    def _apply(self, op: Op, args: Sequence[Any]) -> Any:
        values, operands = list(args), list(args)
        origins: Origins = None
        for k, x in enumerate(args):
            if type(x) is Tensor and x.traced_by is self:
                values[k] = x.primal
                operands[k], own = x.trace_note
                if own is not None:
                    own = own if op.differentiable(k) else NO_ORIGINS
                    origins = own if origins is None else origins | own
            elif type(x) is not float and self.failure is None:
                operands[k] = self.constant(x)
                if origins is None and id(x) in self.captured:
                    origins = NO_ORIGINS
        if op.overwrites and values[0] is args[0]:  # a constant must be there for the next call
            values[INPLACE] = operands[INPLACE] = False
        if op.dynamic:
            self.give_up(_why_not(op, args))
        try:
            out = op.call(*values)
        except Exception:  # the function may catch it, and that is a branch that nothing guards
            self.give_up(f"{op.label(args)} raised an error")
            raise
        if type(out) is not tuple:
            return self._record(op, operands, out, origins)
        whole = self._node(op, operands, (len(out),), TUPLE)
        return tuple(self._record(pick, (whole, k), y, origins) for k, y in enumerate(out))

    def _node(self, op: Op, operands: Sequence[Any], shape: Any, dtype: Any) -> Value | None:
        if self.failure is not None:
            return None
        value = Value(op, operands, shape, dtype)
        self.nodes.append(value)
        if len(self.nodes) > MAX_NODES:
            self.give_up(f"it runs more than {MAX_NODES:,} ops")
        return value

    def _record(self, op: Op, operands: Sequence[Any], out: Array, origins: Origins) -> Tensor:
        if type(out) is Tensor and out.traced_by is UNTRACKED:
            out = out.primal
        if origins and not is_inexact(out):
            origins = NO_ORIGINS
        return wrap(out, self, (self._node(op, operands, out.shape, out.dtype), origins))

    def made_by_user(self, t: Tensor) -> None:
        """What comes of it is a Tensor without `jit` too."""
        if t.traced_by is self:
            t.trace_note = t.trace_note[0], t.trace_note[1] or NO_ORIGINS
        elif t.traced_by is UNTRACKED and self.inner is None:
            node = self._node(clone, [self.constant(t.primal)], t.shape, t.dtype)
            t.traced_by, t.trace_note = self, (node, t.trace_note)

    def held(self, t: Tensor, inner: Trace | None) -> Any:
        meta = t.trace_note
        if meta[1] and inner is not None:
            inner.accept(meta[1])
        return meta[0], None

    def convert(self, t: Tensor, how: str) -> Any:
        if self.may_pin and _is_number(t):
            if not self.decide(t):
                bool(np.signbit(t))  # the two zeros are equal as outcomes
            return t.primal
        self.leaked |= not isinstance(t.primal, np.generic)
        root = views.root_of(t)
        if how in ("an array", ".data") and type(root) is Tensor and not views.is_scalar(root):
            root.aliasing = _Lent(root)
        self.give_up(f"it converts a value for {how}")
        return t.primal

    def decide(self, t: Tensor) -> Any:
        value = decided(t.primal)
        outcome = outcome_of(value)
        self._node(check, (t.trace_note[0], len(self.outcomes), outcome), (), np.dtype(bool))
        self.outcomes.append(outcome)
        if outcome != outcome_of(value):
            self.give_up("it decides by a NaN")
        return value

    def show(self, t: Tensor) -> None:
        self.give_up("it turns a value into text")

    def differentiated_kink(self, checked: bool) -> None:
        self.has_unchecked_kinks |= not checked

    def side_effect(self, what: str) -> None:
        self.give_up(what)

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        value = t.primal
        self.has_hooks = True
        self.leaked |= isinstance(value, Tensor)
        return value.register_hook(hook) if isinstance(value, Tensor) else HookHandle({}, hook)

    def read(self, parameter: Parameter) -> Tensor:
        found = self._parameters.get(parameter.weight_origin)
        if found is None:
            outer = read(parameter, self.outer)
            value = as_constant(outer, None)
            self.read_parameters.append(parameter)
            found = self._parameters[parameter.weight_origin] = self.input(
                value, parameter.trace_note
            )
        return found

    def write(self, parameter: Parameter, value: Any) -> bool:
        new = current(as_tensor(value))
        self.written[parameter.weight_origin] = parameter, new
        if new.traced_by is self:
            new = wrap(new.primal, self, (new.trace_note[0], parameter.trace_note))
        elif new.traced_by is not UNTRACKED:  # an inner transform's, which will refuse as it should
            del self.written[parameter.weight_origin]
            return False
        else:
            new = wrap(new.primal, UNTRACKED, parameter.trace_note)
        self._parameters[parameter.weight_origin] = new
        return True

    def close(self) -> None:
        self._parameters, self._constants = {}, {}
        super().close()

    def operand(self, x: Array) -> Any:
        """A result as a program's output."""
        if isinstance(x, Tensor):
            x = current(x)
            if x.traced_by is self:
                return x.trace_note[0]
            x = x.primal if x.traced_by is UNTRACKED else x
        return self.constant(x)


class _Lent(Storage):
    """Plain code holds this Tensor's array, and must see later writes as it would without `jit`."""

    __slots__ = ()

    def __init__(self, t: Tensor) -> None:
        super().__init__(t)
        self.version = t.write_count

    def store(self, t: Tensor, value: Tensor, sole: bool) -> None:
        plain = type(t.primal) is np.ndarray and not isinstance(value.primal, Tensor)
        if plain and t.traced_by.inner is None:  # an inner tape may have saved the old values
            t.primal[...] = value.primal
            value = wrap(t.primal, value.traced_by, value.trace_note)
        super().store(t, value, sole=False)


def _is_number(x: Any) -> bool:
    """Whether `x` would be a Python float or int without `jit`."""
    return type(x.primal) is np.float64 and is_weak(x) if type(x) is Tensor else is_weak(x)


def _why_not(op: Op, args: Sequence[Any]) -> str:
    if op.opaque:
        return f"it calls {op.label(args)}, which is opaque"
    return f"the shape or dtype that {op.name} gives depends on the data"
