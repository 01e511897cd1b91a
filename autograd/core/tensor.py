"""Tensors, and the traces that give ops on them their meaning. Each is defined by the other.

A *trace* is one running transform, such as a call of `grad`. A Tensor is a *primal* value, the
trace that it belongs to, and that trace's *note* on it. The primal may itself be a Tensor of an
outer trace, so transforms nest. Inside `f`, in `vmap(grad(f))(xs)`, the argument is

    Tensor(traced_by=the tape, trace_note=its vertex in the backward graph, primal=
        Tensor(traced_by=the batch, trace_note=None, primal=xs))

An op goes to the innermost trace among its operands. That trace takes its own layer off, applies
the op to the primals, and wraps the result. A Tensor that no transform tracks belongs to the
outermost trace, `UNTRACKED`.
"""

from __future__ import annotations

import itertools
import math
import sys
import weakref
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Generic, Protocol, Self, TypeGuard, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from autograd.core import processes
from autograd.core.array_methods import ArrayMethods, refuse_new_shape
from autograd.core.conversions import Conversions
from autograd.core.errors import ConversionError, GradientWarning, unwrapped
from autograd.core.fields import TensorFields, TraceFields
from autograd.core.frames import is_library_file, user_location, warn
from autograd.core.hooks import Hook, HookHandle, Hooks
from autograd.core.op import Op
from autograd.core.operators import Operators
from autograd.core.origins import NO_ORIGINS, REMARK, Origin, Origins, Remark
from autograd.core.overloading import METHODS
from autograd.core.plain import clean_array, is_inexact
from autograd.core.types import Array, ArrayBase, DType, NDArray, OpArgument, Outputs, Shape
from autograd.kernels import backend

NoteT = TypeVar("NoteT")


class Tensor(TensorFields, Operators["Tensor"], ArrayMethods["Tensor"], Conversions, ArrayBase):  # type: ignore[misc]
    """Stands in for a NumPy or CuPy array, so that NumPy calls on it can be differentiated.

    It has the operators, indexing, attributes and methods of an ndarray. Transforms make Tensors
    for you. A subclass must not use these names, which belong to the engine: `primal`, `traced_by`,
    `trace_note`, `aliasing`, `leaf_hooks`, `weight_origin`, `write_count`, `is_weak` and `become`.

    Args:
        array: An array, a number, a Tensor, or nested lists of those. An array is not copied.

    Example:
        >>> (Tensor(np.arange(3.0)) * 2).data
        array([0., 2., 4.])
    """

    __slots__ = ("__weakref__", "leaf_hooks")

    # The library reads these fields only on the result of `current(t)`. None is public.
    primal: Array  # A plain array, or a Tensor of an outer trace that nobody writes to.
    traced_by: Trace
    trace_note: object  # Only its trace reads it, by `note_of`, which gives it a type.
    aliasing: Aliasing | None  # None if the three fields above are always its present value.
    leaf_hooks: Hooks  # An untracked Tensor's hooks. The slot is unset until one is registered.

    def __init__(self, array: ArrayLike) -> None:
        source = _stacked(array) if holds_tensor(array) else clean_array(array)
        self.become(current(as_tensor(source)))
        self.aliasing = None
        if backend.is_array(array) and not array.flags.forc:
            METHODS["keep_layout"](self, array)
        for trace in enclosing(ACTIVE.get()):
            if not is_library_file(sys._getframe(1).f_code.co_filename):
                trace.made_by_user(self)

    @property
    def is_weak(self) -> bool:
        """Whether it stands for a Python number, which takes the dtype of the arrays it meets."""
        return self.aliasing is not None and self.aliasing.is_weak

    @is_weak.setter
    def is_weak(self, weak: bool) -> None:
        self.aliasing = PYTHON_NUMBER if weak else None

    def _become_strong(self) -> None:
        if self.aliasing is PYTHON_NUMBER:
            self.aliasing = None

    @property
    def write_count(self) -> int:
        """The number of writes to its root that this Tensor's fields reflect."""
        return 0 if self.aliasing is None else self.aliasing.version

    @property
    def shape(self) -> Shape:
        return self.traced_by.shape_of(self) if self.traced_by.reshapes else self.primal.shape

    @shape.setter
    def shape(self, shape: Shape) -> None:
        refuse_new_shape()

    @property
    def dtype(self) -> DType:
        return self.primal.dtype

    @property
    def ndim(self) -> int:
        return self.primal.ndim - self.traced_by.batched

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def device(self) -> str:
        """The device that holds its values: "cpu" or "cuda:N"."""
        return backend.device_of(
            raw(self if self.aliasing is None else self.aliasing.root_of(self))
        )

    def register_hook(self, hook: Hook) -> HookHandle:
        """Call `hook(gradient)` in the backward pass.

        A Tensor that is passed in two positions has two gradients, and the hook gets each in turn.

        Args:
            hook: Gets this Tensor's gradient. It returns None to keep the gradient, or an array of
                the same shape and dtype to replace it.

        Returns:
            A handle whose `remove()` takes the hook off. It also works in a `with` statement.
        """
        if not callable(hook):
            raise TypeError(f"register_hook needs a function of the gradient, not {hook!r}")
        t = self._hook_target()
        return t.traced_by.register_hook(self if t.traced_by is UNTRACKED else t, hook)

    def _hook_target(self) -> Tensor:
        return current(self)

    def _to_plain(self, how: str) -> NDArray:
        return to_plain(self, how)

    def _decided(self) -> NDArray:
        return decided(self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        if not self.shape:
            raise TypeError("iteration over a 0-d array")
        return (self[k] for k in range(self.shape[0]))

    def __hash__(self) -> int:
        """A tracked scalar hashes as its value does, so that it can be the key of a dict."""
        t = current(self)
        unhashable = f"unhashable type: {type(self).__name__!r}"
        if not METHODS["is_scalar"](self):
            raise TypeError(unhashable)
        if t.dtype.kind in "fc" and not any(x.traced_by.differentiates for x in layers(t)):
            if any(trace.has_rounded for trace in enclosing(ACTIVE.get())):
                raise TypeError(
                    f"{unhashable}. A tracked value may have been rounded to make this key. If it "
                    "is the key of a cache, a hit would have no derivative: bypass the cache. "
                    "Otherwise round autograd.stop_gradient(x), and take float() of the result."
                )
        if t.traced_by is UNTRACKED:
            raise TypeError(unhashable)
        for layer in layers(t):
            layer.traced_by.hashing()
        return hash(decided(t).item())

    def __bool__(self) -> bool:
        if self.size != 1:
            return bool(np.empty(min(self.size, 2)))  # NumPy's own answer, or its own error
        return bool(decided(self if self.dtype == bool else np.not_equal(self, 0)))

    @overload
    def __round__(self, ndigits: None = None) -> int: ...
    @overload
    def __round__(self, ndigits: int) -> Tensor: ...
    def __round__(self, ndigits: int | None = None) -> int | Tensor:
        return METHODS["round"](self, ndigits)

    def __reduce__(self) -> tuple[object, ...]:
        array, origins = to_plain(self, "pickling"), origins_of(current(self))
        return Tensor, (array,), processes.pickling(origins) if origins else None

    def __setstate__(self, state: processes.Receipt) -> None:
        processes.unpickling(state)

    def __repr__(self) -> str:
        t = current(self)
        value, trace = _shown(t), t.traced_by
        body = np.array2string(np.asarray(backend.to_host(value)), separator=", ", prefix="Tensor(")
        note = "" if trace is UNTRACKED else ", batched" if trace.batched else ", tracked"
        return f"Tensor({body}, dtype={self.dtype}{note})"

    def __str__(self) -> str:
        return str(_shown(current(self)))

    def __format__(self, spec: str) -> str:
        value = _shown(current(self))
        return format(value, spec) if value.shape == self.shape else str(value)


class Aliasing:
    """Says how a Tensor's present value is found, and what a write to it does.

    The subclasses are `Storage` for an array that has been written to, `View`, and `Binding` for
    a Parameter, `Row` for an item that a compiled loop has listed, and one for Python numbers.
    """

    __slots__ = ()
    version = 0  # See `Tensor.write_count`.
    is_weak = is_scalar = False  # Whether the Tensor stands for a Python number, or any scalar.

    def is_current(self) -> bool:
        """Whether an op may use the Tensor's fields as they are, without calling `settle`."""
        return False

    def settle(self, t: Tensor) -> Tensor:
        """A Tensor with the present value of `t`, which an op may keep."""
        return t

    def root_of(self, t: Tensor) -> Tensor:
        """The Tensor that `t` is a view of, or `t` itself if it is not a view."""
        return t


class _PythonNumber(Aliasing):
    __slots__ = ()
    is_weak = is_scalar = True


PYTHON_NUMBER = _PythonNumber()

# The innermost trace of this thread or task. An op finds its trace from its operands, not from this
# variable, which serves to resolve Parameters and to tell the running traces of events.
ACTIVE: ContextVar[Trace | None] = ContextVar("autograd_trace", default=None)
_levels = itertools.count(1)


class Guest(Protocol):
    """Something outside the function that holds Tensors of a trace, and outlives the trace."""

    def settle(self) -> None: ...


class Trace(TraceFields):
    """One running transform. It is active within a `with` statement, and closed afterwards."""

    batched = False  # Whether each primal has a leading axis that its Tensor hides.
    reshapes = False  # Whether its Tensors' shapes come from `shape_of`, and not from primals.
    differentiates = False
    has_rounded = False  # Whether an op such as `round` has made a constant of a tracked float.
    has_read_weights = False  # Whether the function has used any of `weights`.
    inspects = False  # Whether it must see each op as written. Inside it, `jit` runs eagerly.
    is_scanned = False  # Whether it records one iteration of a loop, to serve for all of them.
    nan_watch: Trace | None = None  # The trace of `debug_nans`, if this is it or runs inside it.
    pending: str | None = None  # A warning from another thread, to be given when the trace closes.
    refused: str | None = None  # The warning to give if the function has swallowed a refusal.
    loans: tuple[object, ...] = ()  # The large arguments that it has borrowed and not copied.
    guests: weakref.WeakSet[Guest] | None = None  # They are settled when the trace closes.

    def __init__(self) -> None:
        self.level = next(_levels)  # A trace that starts later is further in.
        self.closed = False
        self.outer: Trace | None = None
        self.inner: Trace | None = None
        self.weights: dict[Origin, Tensor] = {}  # The Tensor that stands for each requested weight.
        self.handles: list[HookHandle] = []  # These hooks are removed when the trace closes.
        # By Origin, the GradientWarning to give if a constant with that Origin is used here.
        self.doubts: dict[Origin, str] = {}

    def __enter__(self) -> Self:
        self.outer = ACTIVE.get()
        if self.outer is not None:
            self.outer.inner = self
            if self.outer.nan_watch is not None:
                self.outer.nan_watch.observe(self)
        ACTIVE.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        ACTIVE.set(self.outer)
        if error is not None and unwrapped(error) is not None:
            raise unwrapped(error) from None  # type: ignore[misc]
        if error is None and self.pending is not None:
            doubt(self.pending)
        if error is None and self.refused is not None:
            doubt(self.refused)

    def close(self) -> None:
        """Stop tracing. After an interrupt it is called again, to finish what it had begun."""
        self.closed = True
        if self.outer is not None:
            self.outer.inner = None
        if self.handles:
            for handle in self.handles:
                handle.remove()
            self.handles = []
        if self.loans:
            self.loans = ()
        if self.guests is not None:
            for guest in list(self.guests):
                guest.settle()
            self.guests = None
        if self.weights:
            processes.REQUESTING.discard(self)
            self.weights = {}  # The leaves point back here, which would be a reference cycle.

    def host(self, guest: Guest) -> None:
        """Have `guest` settled when this trace closes, if it is still alive then."""
        if self.guests is None:
            self.guests = weakref.WeakSet()
        self.guests.add(guest)

    def refusal(self, message: str) -> ConversionError:
        """The error for a conversion that this trace refuses. Catching it does not silence it."""
        error = ConversionError(message)
        error.trace = self
        self.refused = (
            "the function caught the following error and went on, so it may not have computed what "
            f"it computes for plain arrays.\n  At {user_location()}\n{message}"
        )
        return error

    def owns(self, x: object) -> TypeGuard[Tensor]:
        """Whether `x` is a Tensor whose outermost layer is this trace's."""
        return isinstance(x, Tensor) and x.traced_by is self

    # These methods define what an op, a conversion or a hook does to this trace's own Tensors.

    def process(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        """Apply `op`. Each Tensor among `args` is current, and this trace's or an outer one's."""
        raise NotImplementedError

    def shape_of(self, t: Tensor) -> Shape:
        raise NotImplementedError

    def convert(self, t: Tensor, how: str) -> Array:
        """The primal of `t`, for the conversion that `how` names, such as "float()".

        A trace raises here if the plain value would lose something, such as a gradient.
        """
        raise NotImplementedError

    def decide(self, t: Tensor) -> Array:
        """The primal of `t`, on which Python is about to branch, count or index."""
        return t.primal

    def hashing(self) -> None:
        """Called when one of its scalars is hashed."""

    def show(self, t: Tensor) -> None:
        """Called when `t` is turned into text."""

    def held(self, t: Tensor, inner: Trace | None) -> object:
        """The note that `t` has while the trace `inner` holds it as a constant."""
        return t.trace_note

    def outlive(self, t: Tensor) -> Array:
        """What `t` stands for now that this trace has closed."""
        return t.primal

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        raise NotImplementedError

    # Events in the running function, of which every enclosing trace is told.

    def side_effect(self, what: str) -> None:
        """The function has done something that replaying its ops would not do.

        `what` describes the effect, and becomes `jit`'s reason for running the function eagerly.
        """

    def passed_by(self, values: Sequence[OpArgument], out: Outputs) -> None:
        """An op has run on untracked Tensors alone, which no trace records."""
        if self.outer is not None:
            self.outer.passed_by(values, out)

    def remarked(self, remark: Remark, result: object) -> None:
        """`result` was computed from a constant that carries `remark`; see `engine.survivors`."""

    def differentiated_kink(self, checked: bool) -> None:
        """A trace inside has differentiated an op with kinks; see `engine.kinks`.

        `checked` says whether that trace also checks its second derivatives at those kinks.
        """

    def made_by_user(self, t: Tensor) -> None:
        """The function has called `Tensor(...)` itself."""

    def observe(self, inner: Trace) -> None:
        """A trace has started inside this one. Only a `nan_watch` is told."""

    def accept(self, origins: Origins) -> None:
        """Check a constant that was computed from the Parameters `origins`; see `core.origins`.

        Raises:
            ValueError: If a running trace is taking the gradient of one of those Parameters.
        """
        innermost = self
        while innermost.inner is not None:  # In a worker thread, `ACTIVE` does not have them.
            innermost = innermost.inner
        for trace in enclosing(innermost):
            for origin in origins.intersection(trace.weights):
                raise ValueError(
                    f"this Tensor was computed from {origin} outside the function being "
                    "differentiated, or in another thread, so part of that weight's gradient "
                    "would be lost. Compute it inside the function, on the calling thread, or "
                    "pass it through stop_gradient."
                )
            for origin in origins.intersection(trace.doubts):
                doubt(trace.doubts.pop(origin))


class NotingTrace(Trace, Generic[NoteT]):
    """A trace that has Tensors of its own, each with a note of the type `NoteT`."""

    def note_of(self, t: Tensor) -> NoteT:
        """The note on one of its own Tensors."""
        return t.trace_note  # type: ignore[return-value]

    def wrap(self, primal: Array, note: NoteT) -> Tensor:
        """A new Tensor of its own."""
        return wrap(primal, self, note)


class Untracked(NotingTrace[Origins]):
    """The outermost trace. Each of its Tensors carries the weights that it was computed from."""

    def __init__(self) -> None:
        super().__init__()
        self.level = 0

    def process(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        origins = NO_ORIGINS
        values = list(args)
        for k, x in enumerate(args):
            if isinstance(x, Tensor):
                values[k] = x.primal
                if x.trace_note and op.differentiable(k) and not self.note_of(x) <= origins:
                    origins = origins | self.note_of(x) if origins else self.note_of(x)
        out = op.forward(*values)
        if (active := ACTIVE.get()) is not None:
            active.passed_by(values, out)
        if isinstance(out, tuple):
            return tuple(wrap(y, self, origins if is_inexact(y) else NO_ORIGINS) for y in out)
        return wrap(out, self, origins if is_inexact(out) else NO_ORIGINS)

    def convert(self, t: Tensor, how: str) -> Array:
        return as_constant(t, ACTIVE.get())

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        if not hasattr(t, "leaf_hooks"):
            t.leaf_hooks = {}
        handle, active = HookHandle(t.leaf_hooks, hook), ACTIVE.get()
        if type(t) is Tensor and active is not None and active.differentiates:
            active.handles.append(handle)
        return handle


UNTRACKED = Untracked()
_new = object.__new__


def wrap(primal: Array, trace: Trace, note: object) -> Tensor:
    t = _new(Tensor)
    t.primal = primal
    t.traced_by = trace
    t.trace_note = note
    t.aliasing = None
    return t


def untracked(primal: Array) -> Tensor:
    return wrap(primal, UNTRACKED, NO_ORIGINS)


def as_tensor(x: Array) -> Tensor:
    return x if isinstance(x, Tensor) else untracked(x)


def twin(t: Tensor) -> Tensor:
    """A new Tensor with the fields of `t`. Later writes to either do not reach the other."""
    new = _new(Tensor)
    new.become(t)
    new.aliasing = None
    return new


def current(t: Tensor) -> Tensor:
    """What `t` stands for now: a Tensor of an open trace, whose fields an op may use and keep."""
    if t.aliasing is not None:
        t = t.aliasing.settle(t)
    return without_closed(t) if t.traced_by.closed else t


def without_closed(t: Tensor) -> Tensor:
    """`t` without the layers of traces that have ended."""
    while t.traced_by.closed:
        t = as_tensor(t.traced_by.outlive(t))
    return t


def layers(x: object) -> Iterator[Tensor]:
    """`x`, its primal, and so on for as long as they are Tensors."""
    while isinstance(x, Tensor):
        yield x
        x = x.primal


def origins_of(t: Tensor) -> Origins:
    """The weights that the current Tensor `t` was computed from, if no transform tracks it."""
    return UNTRACKED.note_of(t) if t.traced_by is UNTRACKED else NO_ORIGINS


def as_constant(t: Tensor, trace: Trace | None) -> Array:
    """The current Tensor `t` as a constant of the inner `trace`, which later writes cannot change.

    An untracked Tensor gives its plain array. Any other gives a new Tensor of its own trace.
    """
    if t.traced_by is not UNTRACKED:
        return wrap(t.primal, t.traced_by, t.traced_by.held(t, trace))
    if t.trace_note and trace is not None:
        trace.accept(UNTRACKED.note_of(t))
    return t.primal


def to_plain(x: Array, how: str) -> NDArray:
    """The plain array under `x`. Any trace may refuse, with an error that mentions `how`."""
    while isinstance(x, Tensor):
        x = current(x)
        x = x.traced_by.convert(x, how)
    return x


def decided(x: Array) -> NDArray:
    """The plain array under `x`, for a use that has no derivative, such as a branch."""
    while isinstance(x, Tensor):
        x = current(x)
        x = x.traced_by.decide(x)
    return x


def raw(x: Array) -> NDArray:
    """The plain array under `x`, with its batch axes. No trace is asked."""
    while isinstance(x, Tensor):
        x = x.primal
    return x


def plain_value(x: Any) -> Any:
    """`raw` of what `x` stands for now. Any other value than a Tensor is returned as it is."""
    return raw(current(x)) if isinstance(x, Tensor) else x


def _shown(t: Tensor) -> NDArray:
    for layer in layers(t):
        layer.traced_by.show(layer)
    return raw(t)


_NO_TENSORS = frozenset({bool, int, float, complex, str, np.float64, np.ndarray, type(None)})
_SEQUENCES = (list, tuple)


def holds_tensor(x: object) -> bool:
    """Whether `x` is a Tensor, or has one anywhere in nested lists and tuples."""
    if not isinstance(x, _SEQUENCES):
        return isinstance(x, Tensor)
    if len(x) <= 8:  # For a shape or a few arrays, a loop is quickest.
        for item in x:
            if type(item) not in _NO_TENSORS and holds_tensor(item):
                return True
        return False
    items: Sequence[Any] = x
    while not (kinds := set(map(type, items))) <= _NO_TENSORS:  # This scans each level in C.
        if any(issubclass(kind, Tensor) for kind in kinds):
            return True
        if not kinds.issubset(_SEQUENCES):
            items = [item for item in items if isinstance(item, _SEQUENCES)]
        items = list(itertools.chain.from_iterable(items))
    return False


def _stacked(x: Any) -> Array:
    return np.stack(list(map(_stacked, x))) if isinstance(x, _SEQUENCES) and x else x


def has_effect(description: str) -> None:
    """Tell any running `jit` of an effect that replaying its ops would not repeat."""
    for trace in enclosing(ACTIVE.get()):
        trace.side_effect(description)


def doubt(message: str) -> None:
    """Give a `GradientWarning`. A compiled program would not repeat it, so `jit` runs eagerly."""
    has_effect("it gives a GradientWarning")
    warn(message, GradientWarning)


def report_remark(origins: Origins, result: object) -> None:
    """Tell the running traces of a Remark among the `origins` of an operand of `result`."""
    if REMARK in origins:
        remark = next(each for each in origins if isinstance(each, Remark))
        for trace in enclosing(ACTIVE.get()):
            trace.remarked(remark, result)


def enclosing(trace: Trace | None) -> Iterator[Trace]:
    """`trace` and the open traces around it, innermost first."""
    while trace is not None:
        if not trace.closed:
            yield trace
        trace = trace.outer
