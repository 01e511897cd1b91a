"""The trace of `jit`, which records each op as a node of a program.

It also runs each op on the real values. It can therefore give up at any point, and the function
still finishes with the right result.
"""

import contextlib
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.capture.drawing import Drawing
from autograd.compiler.capture.sizing import Sizing, number_input
from autograd.compiler.ir.program import TUPLE, Outcome, Term, Value, check, outcome_of, pick
from autograd.core.callback import call_constant
from autograd.core.dispatch import is_weak
from autograd.core.frames import frames_up_to_user, user_location
from autograd.core.hooks import Hook, HookHandle
from autograd.core.op import INPLACE, Kind, Op
from autograd.core.operators import Operators
from autograd.core.origins import NO_ORIGINS, Origin, Origins
from autograd.core.overloading import UFUNCS
from autograd.core.parameter import BindsParameters, Parameter, read
from autograd.core.plain import is_inexact
from autograd.core.sizes import TABLES, Size, substituted
from autograd.core.storage import Storage
from autograd.core.tensor import (
    UNTRACKED,
    NotingTrace,
    Tensor,
    Trace,
    as_constant,
    as_tensor,
    current,
    decided,
    origins_of,
    raw,
    wrap,
)
from autograd.core.types import Array, ArrayType, DType, NDArray, OpArgument, Outputs, Shape
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.ops.array.indexing import nonzero
from autograd.ops.draws import DRAWING
from autograd.ops.elementwise import arithmetic, rounding
from autograd.ops.shape import clone
from autograd.source.following import HOOK_FOLDERS

MAX_NODES = 1_000_000
# On Python's floats, unlike NumPy's, these operators can raise or give a complex number.
_PYTHON_OPERATORS = {
    arithmetic.divide: operator.truediv,
    arithmetic.power: operator.pow,
    rounding.floor_divide: operator.floordiv,
    rounding.remainder: operator.mod,
}
_EXACT_WHILE_SMALL = {
    arithmetic.add: operator.add,
    arithmetic.subtract: operator.sub,
    arithmetic.multiply: operator.mul,
}
_INTEGER_OPERATORS = {
    **_EXACT_WHILE_SMALL,
    arithmetic.power: operator.pow,
    rounding.floor_divide: operator.floordiv,
    rounding.remainder: operator.mod,
    UFUNCS[np.left_shift]: operator.lshift,
}
_SHARING_CONVERSIONS = ("an array", ".data")  # These give plain code a Tensor's own memory.


class Note(NamedTuple):
    """What the tracer knows about one of its Tensors."""

    value: Value | None  # Its value in the IR, or None if it was made after the tracer gave up.
    # The Parameters that it was computed from. None means that it would be a plain array, and not a
    # Tensor, if the function ran without `jit`.
    origins: Origins | None


class Tracer(NotingTrace[Note], BindsParameters):
    """Records the ops of one call. `inputs` and `nodes` become those of the program."""

    inspects = True  # An inner `jit` becomes part of this program, whose guards cover it.

    def __init__(self) -> None:
        super().__init__()
        self.inputs: list[Value] = []
        self.nodes: list[Value] = []
        self.outcomes: list[Outcome] = []  # Of the branches on values, in order.
        # The Parameters that were read become further inputs, after the arguments. Those that were
        # written become further outputs, and are kept here with their new values.
        self.read_parameters: list[Parameter] = []
        self.written: dict[Origin, tuple[Parameter, Tensor]] = {}
        # The arrays, by id, under the untracked Tensors that the function can reach or has computed
        # from those. A result of one would be a Tensor without `jit` too.
        self.captured: dict[int, Array] = {}
        self.failure: str | None = None  # Why a replay of the ops would not match the function.
        # Whether the run may have left a mark: plain code got an input's memory, or a hook was
        # registered with an outer trace.
        self.leaked = False
        # Whether the function has hooks that only an outer derivative would run.
        self.has_hooks = False
        # Whether a derivative of the program could be wrong at a kink.
        self.has_unchecked_kinks = False
        self.copies_inputs = False  # Whether the function gets copies, so that a run can be undone.
        # Whether a float argument that Python needs as a number is pinned to its value by a
        # `check`. Otherwise the tracer gives up.
        self.may_pin = False
        self.is_attempting = False  # Whether an op's error goes to us, and not to the function.
        self.nbytes = 0  # The size of the program's constants.
        self.has_numbers = False  # Whether some of its Tensors stand for Python numbers.
        self.sizing: Sizing | None = None  # It is made for the first Size.
        self.numbers: dict[int, tuple[Size, Value]] = {}  # The Sizes that are inputs, by number.
        self.drawing = Drawing()
        # Tests that must still pass at the end of the call, for its scans to be right.
        self.assumptions: list[Callable[[], bool]] = []
        self._parameters: dict[Origin, Tensor] = {}
        self._constants: dict[int, tuple[NDArray, NDArray]] = {}  # By id: an array, and its copy.

    def with_sizes(self) -> Sizing:
        if self.sizing is None:
            self.sizing, self.reshapes = Sizing(self), True
        return self.sizing

    @contextlib.contextmanager
    def attempting(self) -> Iterator[Callable[[], None]]:
        """A block that may come to nothing. It can then take back its draws and its conditions."""
        first, states = len(self.nodes), self.drawing.mark()
        sizes = None if self.sizing is None else self.sizing.mark()

        def take_back() -> None:
            self.drawing.rewind(states)
            dropped: set[Value] = set()
            for node in self.nodes[first:]:
                if node.op in DRAWING or not dropped.isdisjoint(node.operands()):
                    dropped.add(node)
            self.nodes[first:] = [node for node in self.nodes[first:] if node not in dropped]
            if self.sizing is not None and sizes is not None:
                self.sizing.retract(sizes)

        before, self.is_attempting = self.is_attempting, True
        try:
            yield take_back
        finally:
            self.is_attempting = before

    def shape_of(self, t: Tensor) -> Shape:
        value = self.note_of(t).value
        is_over = value is None or self.failure is not None or self.closed
        return t.primal.shape if is_over or value is None else value.shape

    def number_for(self, size: Size) -> Tensor:
        x = number_input(size.value)
        if size.number not in self.numbers:
            self.numbers[size.number] = size, Value.input((), x.dtype)
        t = self.wrap(x, Note(self.numbers[size.number][1], None))
        t.is_weak = self.has_numbers = True
        return t

    def input(self, x: Array, origins: Origins | None = None, shape: Shape | None = None) -> Tensor:
        """A Tensor for a new input of the program, whose value in this run is `x`."""
        if self.copies_inputs and not isinstance(x, Tensor):
            x = backend.copy(x) if backend.on_device(x) else x.copy("K")
        self.inputs.append(Value.input(shape or x.shape, x.dtype))
        return self.wrap(x, Note(self.inputs[-1], origins))

    def number(self, x: float) -> Tensor:
        """An input that stands for a Python float."""
        t = self.input(float_input(x))
        t.is_weak = self.has_numbers = True
        return t

    def passed_by(self, values: Sequence[OpArgument], out: Outputs) -> None:
        if not self.captured.keys().isdisjoint(map(id, values)):
            self.captured.update((id(y), y) for y in (out if isinstance(out, tuple) else (out,)))

    def give_up(self, reason: str, where: object = None) -> None:
        """Stop recording. The function goes on running, but no program will come of it."""
        if self.failure is None:
            self.failure = f"{reason} ({where or user_location()})"
            self.nodes, self._constants = [], {}

    def constant(self, x: OpArgument) -> OpArgument:
        """`x` as a node's argument. An array is copied, since its owner may change it later."""
        if isinstance(x, Tensor):
            self.give_up("it uses a Tensor of another transform that is not one of its arguments")
        if not backend.is_buffer(x):
            return x
        known = self._constants.get(id(x))
        if known is None or not backend.same_bytes(x, known[1]):
            known = self._constants[id(x)] = x, backend.snapshot(x)
            self.nbytes += 0 if 0 in known[1].strides else x.nbytes
        return known[1]

    def process(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        if self.has_numbers and op.elementwise and all(map(_is_number, args)):
            are_integers = all(np.result_type(getattr(x, "dtype", x)).kind != "f" for x in args)
            if are_integers and op in _INTEGER_OPERATORS and _user_wrote_an_operator():
                return self._as_integers(op, args)
            if (
                op in _PYTHON_OPERATORS or Kind.COMPARISON in op.kind
            ) and _user_wrote_an_operator():
                return self._as_python(op, args)
        if op.opaque and args[0].identity:
            return self._pass_through_hook(op, args)
        return self._apply(op, args)

    def _as_integers(self, op: Op, args: Sequence[OpArgument]) -> Any:
        """Apply an operator to counts that a compiled loop has left. Those must not wrap around."""
        is_division = op in (rounding.floor_divide, rounding.remainder)
        if op in _EXACT_WHILE_SMALL or (is_division and type(args[1]) is int and args[1]):
            large = [abs(x) >= 2**31 if type(x) is int else self._is_large(x) for x in args]
            if not any(large):
                return self._apply(op, args)
        return _INTEGER_OPERATORS[op](*[int(x) for x in args])

    def _is_large(self, x: OpArgument) -> bool:
        return isinstance(x, Tensor) and not bool(np.abs(x.astype(float)) < 2**31)

    def _as_python(self, op: Op, args: Sequence[OpArgument]) -> Any:
        """Apply an operator to float arguments as Python would, so the result may be a number."""
        if Kind.COMPARISON in op.kind:
            return bool(self._apply(op, args))
        if op is not arithmetic.power and not isinstance(args[1], Tensor) and args[1]:
            return self._apply(op, args)
        try:
            value = _PYTHON_OPERATORS[op](
                *[raw(x).item() if type(x) is Tensor else x for x in args]
            )
        except ArithmeticError:
            self.give_up(f"{op.name} of a float argument raised an error")
            raise
        if type(value) is not float or not math.isfinite(value):
            self.give_up(f"{op.name} of a float argument gave {value}")
            return value
        out = self._apply(op, args)
        # This adds a `check`, so that values for which Python raises are traced anew.
        bool(np.isfinite(out))
        return out

    def _pass_through_hook(self, op: Op, args: Sequence[OpArgument]) -> tuple[Array, ...]:
        """Apply a `hook_backward`. It needs no node, since only an outer derivative can see it."""
        own = list(map(self.owns, args))
        values = [x.primal if is_own else x for x, is_own in zip(args, own, strict=True)]
        self.has_hooks = True
        results = zip(op.outputs(*values), args[1:], own[1:], strict=True)
        return tuple(self.wrap(y, self.note_of(x)) if is_own else y for y, x, is_own in results)

    def _apply(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        """Run `op` on the primals, and record it."""
        values, operands = list(args), list(args)
        origins: Origins | None = None
        for k, x in enumerate(args):
            if type(x) is Tensor and x.traced_by is self:
                values[k] = x.primal
                operands[k], own = self.note_of(x)
                if own is not None:
                    own = own if op.differentiable(k) else NO_ORIGINS
                    origins = own if origins is None else origins | own
            elif type(x) is not float and self.failure is None:
                operands[k] = self.constant(x)
                if origins is None and id(x) in self.captured:
                    origins = NO_ORIGINS
        # A write must leave a constant as it is, for the next call.
        if op.overwrites and values[0] is args[0]:
            values[INPLACE] = operands[INPLACE] = False
        is_measured = op is nonzero or (op is call_constant and args[0].pure)
        if op.dynamic and not is_measured:
            self.give_up(_why_dynamic(op, args))
        if TABLES and self.sizing is not None:
            values, operands = self.sizing.concrete(values), self.sizing.own(operands)
        elif TABLES:
            values, operands = substituted((values, operands), int)
        try:
            out = self.drawing.made(op, values) if op in DRAWING else op.call(*values)
        # The function may catch the error, and no `check` could guard that branch.
        except Exception:
            if not self.is_attempting:
                self.give_up(f"{op.label(args)} raised an error")
            raise
        outs = out if type(out) is tuple else (out,)
        whole = self._node(op, operands, (len(out),), TUPLE) if outs is out else None
        shapes = [y.shape for y in outs]
        if op.dynamic and whole is not None:
            if op is call_constant and len(args[0].outputs.leaves) > len(outs):
                self.give_up(_why_dynamic(op, args))
            shapes = self.with_sizes().measure(whole, [ArrayType(y.shape, y.dtype) for y in outs])
        elif self.sizing is not None and self.failure is None:
            shapes = self.sizing.shapes_of(op, operands, shapes)
        if outs is not out:
            return self._record(op, operands, outs[0], shapes[0], origins)
        pairs = enumerate(zip(outs, shapes, strict=True))
        return tuple(self._record(pick, (whole, k), y, shape, origins) for k, (y, shape) in pairs)

    def _node(
        self, op: Op, operands: Sequence[OpArgument], shape: Shape, dtype: DType
    ) -> Value | None:
        if self.failure is not None:
            return None
        value = Value(op, operands, shape, dtype)
        self.nodes.append(value)
        if len(self.nodes) > MAX_NODES:
            self.give_up(f"it runs more than {MAX_NODES:,} ops")
        return value

    def _record(
        self,
        op: Op,
        operands: Sequence[OpArgument],
        out: Array,
        shape: Shape,
        origins: Origins | None,
    ) -> Tensor:
        if type(out) is Tensor and out.traced_by is UNTRACKED:
            out = out.primal
        if origins and not is_inexact(out):
            origins = NO_ORIGINS
        return self.wrap(out, Note(self._node(op, operands, shape, out.dtype), origins))

    def made_by_user(self, t: Tensor) -> None:
        """Note that `t`, and whatever is computed from it, is a Tensor without `jit` too."""
        if t.traced_by is self:
            value, origins = self.note_of(t)
            t.become(self.wrap(t.primal, Note(value, origins or NO_ORIGINS)))
        elif t.traced_by is UNTRACKED and self.inner is None:
            value = self._node(clone, [self.constant(t.primal)], t.shape, t.dtype)
            t.become(self.wrap(t.primal, Note(value, origins_of(t))))

    def held(self, t: Tensor, inner: Trace | None) -> Note:
        value, origins = self.note_of(t)
        if origins and inner is not None:
            inner.accept(origins)
        return Note(value, None)

    def convert(self, t: Tensor, how: str) -> Array:
        if (size := self._size_behind(t)) is not None:
            size.table.pinned(size)
            return t.primal
        if self.may_pin and _is_number(t):
            if not self.decide(t):
                # As outcomes, 0.0 and -0.0 are equal, so the sign needs a `check` too.
                bool(np.signbit(t))
            return t.primal
        self.leaked |= not isinstance(t.primal, np.generic)
        root = views.root_of(t)
        if how in _SHARING_CONVERSIONS and type(root) is Tensor and not views.is_scalar(root):
            root.aliasing = _Lent(root)
        self.give_up(f"it converts a value for {how}")
        return t.primal

    def _size_behind(self, t: Tensor) -> Size | None:
        value = self.note_of(t).value
        return next((size for size, given in self.numbers.values() if given is value), None)

    def decide(self, t: Tensor) -> Array:
        if self.numbers and (size := self._size_behind(t)) is not None:
            size.table.pinned(size)
            return t.primal
        value = decided(t.primal)
        outcome = outcome_of(value)
        self._node(check, (self.note_of(t).value, len(self.outcomes), outcome), (), np.dtype(bool))
        self.outcomes.append(outcome)
        if outcome != outcome_of(value):
            self.give_up("it decides by a NaN")
        return value

    def hashing(self) -> None:
        self.give_up("it hashes a value")
        if self.inner is None:  # The key would stay a Tensor, so the function is run again.
            raise TypeError("unhashable type: 'Tensor'")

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
                value, UNTRACKED.note_of(parameter)
            )
        return found

    def write(self, parameter: Parameter, value: Array) -> bool:
        new = current(as_tensor(value))
        self.written[parameter.weight_origin] = parameter, new
        if new.traced_by is self:
            new = self.wrap(new.primal, Note(self.note_of(new).value, UNTRACKED.note_of(parameter)))
        # The value is an inner transform's, and the caller refuses such a write.
        elif new.traced_by is not UNTRACKED:
            del self.written[parameter.weight_origin]
            return False
        else:
            new = UNTRACKED.wrap(new.primal, UNTRACKED.note_of(parameter))
        self._parameters[parameter.weight_origin] = new
        return True

    def close(self) -> None:
        self._parameters, self._constants, self.assumptions = {}, {}, []
        if self.sizing is not None:
            self.sizing.close()
        super().close()

    def operand(self, x: Array) -> Term:
        """`x` as an output of the program. That means nothing once the tracer has given up."""
        if isinstance(x, Tensor):
            x = current(x)
            if x.traced_by is self:
                return self.note_of(x).value or x.primal
            x = x.primal if x.traced_by is UNTRACKED else x
        return self.constant(x)


class _Lent(Storage):
    """The storage of a Tensor whose array plain code holds. That code must see later writes."""

    __slots__ = ()

    def __init__(self, t: Tensor) -> None:
        super().__init__(t)
        self.version = t.write_count

    def store(self, t: Tensor, value: Tensor, sole: bool) -> None:
        plain = type(t.primal) is np.ndarray and not isinstance(value.primal, Tensor)
        if plain and t.traced_by.inner is None:  # An inner tape may have saved the old values.
            t.primal[...] = value.primal
            value = wrap(t.primal, value.traced_by, value.trace_note)
        super().store(t, value, sole=False)


def float_input(x: float) -> NDArray:
    """A float argument as an input of a program."""
    return np.float64(x)  # type: ignore[return-value]


def _user_wrote_an_operator() -> bool:
    """Whether the op in hand is the user's `a / b` or `a < b`, and not a call to a function."""
    codes = [frame.f_code for frame in frames_up_to_user()[:-1]]
    entry = [code for code in codes if not code.co_filename.startswith(HOOK_FOLDERS[0])][-1]
    if entry.co_name == "binary":  # Followed code and the compiled core call it for an operator.
        return True
    return entry.co_qualname.startswith(Operators.__name__) and "array" not in entry.co_name


def _is_number(x: object) -> bool:
    """Whether `x` would be a Python float or int without `jit`."""
    return is_weak(x) and (type(x) is not Tensor or isinstance(x.primal, np.float64 | np.int64))


def _why_dynamic(op: Op, args: Sequence[OpArgument]) -> str:
    if op.opaque:
        return f"it calls {op.label(args)}, which is opaque"
    return f"the shape or dtype that {op.name} gives depends on the data"
