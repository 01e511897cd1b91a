"""A trace is one running transform. It gives ops on its own Tensors their meaning."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self

from autograd.core.errors import GradientWarning, unwrapped, warn

if TYPE_CHECKING:
    from autograd.core.hooks import Hook, HookHandle
    from autograd.core.op import Op
    from autograd.core.parameter import Parameter
    from autograd.core.tensor import Tensor

# The innermost trace of this thread or task. Only Parameters consult it: ops go by their operands.
ACTIVE: ContextVar[Trace | None] = ContextVar("autograd_trace", default=None)
DEBUGGER: ContextVar[Any] = ContextVar("autograd_debugger", default=None)  # of `debug_nans`
REQUESTING: set[Trace] = set()  # the open traces that differentiate by weights, in any thread
_levels = itertools.count(1)


class Origin:
    """Stands for one Parameter in whatever was computed from it, without keeping it alive."""

    __slots__ = ("name", "parameter", "replaced")

    def __init__(self, name: str | None) -> None:
        self.name = name
        self.parameter: Callable[[], Parameter | None] | None = None  # a weak reference
        self.replaced: str | None = None  # the module attribute that held it until another did

    def __str__(self) -> str:
        return "an unnamed weight" if self.name is None else f"the weight {self.name!r}"


class Remark(Origin):
    """Travels with a value as its Origins do, but stands for no Parameter.

    All are equal, so a value carries one at most however many went into it.
    """

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Remark)

    def __hash__(self) -> int:
        return 0


REMARK = Remark(None)


class Trace:
    batched = False  # whether a Tensor's value has a leading axis that the Tensor hides
    differentiates = False
    inspects = False  # whether it must see each op as the user wrote it, so that `jit` steps aside
    watcher: Any = None  # the trace of `debug_nans`, on itself and on those inside it
    pending: str | None = None  # a warning from another thread, to be given when the trace closes

    def __init__(self) -> None:
        self.level = next(_levels)  # a trace that starts later is further in
        self.closed = False
        self.outer: Trace | None = None
        self.inner: Trace | None = None
        self.weights: dict[Origin, Tensor] = {}
        self.handles: list[HookHandle] = []  # of hooks that last as long as this trace runs
        self.doubts: dict[Origin, str] = {}  # what to warn of if a value with this Origin is used

    def __enter__(self) -> Self:
        self.outer = ACTIVE.get()
        if self.outer is not None:
            self.outer.inner = self
            if self.outer.watcher is not None:
                self.outer.watcher.observe(self)
        ACTIVE.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        ACTIVE.set(self.outer)
        if error is not None and unwrapped(error) is not None:
            raise unwrapped(error) from None  # type: ignore[misc]
        if error is None and self.pending is not None:
            doubt(self.pending)

    def close(self) -> None:
        """Stop tracing. After an interrupt it is called again, to finish what it had begun."""
        self.closed = True
        if self.outer is not None:
            self.outer.inner = None
        if self.handles:
            for handle in self.handles:
                handle.remove()
            self.handles = []
        if self.weights:
            REQUESTING.discard(self)
            self.weights = {}  # the leaves point back here

    def process(self, op: Op, args: Sequence[Any]) -> Any:
        """Apply `op`. Tensors among `args` are this trace's, or belong to one further out."""
        raise NotImplementedError

    def unary(self, op: Op, x: Any, *statics: Any) -> Any:
        """Apply an op whose only array is this trace's Tensor `x`. Overridden only for speed."""
        return op.on_arguments(x, *statics)

    def binary(self, op: Op, x: Any, y: Any) -> Any:
        """Apply an operator or ufunc to what the user gave it. Overridden only for speed."""
        return op.on_operands(x, y)

    def convert(self, t: Tensor, how: str) -> Any:
        """The value under `t`, which is leaving the library by way of `how`."""
        raise NotImplementedError

    def decide(self, t: Tensor) -> Any:
        """The value under `t`, on which Python is about to branch, count or index."""
        return t._value

    def show(self, t: Tensor) -> None:
        """Called when the value under `t` is turned into text."""

    def side_effect(self, what: str) -> None:
        """Called when the running function does something that replaying its ops would not."""

    def held(self, meta: Any, inner: Trace | None) -> Any:
        """The note on one of its Tensors, once `inner` holds that Tensor as a constant."""
        return meta

    def passed_by(self, values: Sequence[Any], out: Any) -> None:
        """Called when an op has run on untracked Tensors alone, which no trace records."""
        if self.outer is not None:
            self.outer.passed_by(values, out)

    def remarked(self, remark: Remark, result: Any) -> None:
        """Called when a constant with `remark` has been a differentiable operand of `result`."""

    def differentiated_kink(self, checked: bool) -> None:
        """Called when a trace inside differentiates an op with kinks; see `engine.kinks`."""

    def made_by_user(self, t: Tensor) -> None:
        """Called when the running function calls `Tensor(...)` itself."""

    def outlive(self, t: Tensor) -> Any:
        """What `t` stands for now that this trace has closed."""
        return t._value

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        raise NotImplementedError

    def read(self, parameter: Parameter) -> Tensor | None:
        """The Tensor that stands for `parameter` here, if this trace has taken it over."""
        return self.weights.get(parameter._origin)

    def write(self, parameter: Parameter, value: Any) -> bool:
        """Take over an update of `parameter`, or return False to pass it outwards."""
        if parameter._origin in self.weights:
            raise TypeError(
                f"cannot update {parameter._origin} while its gradient is being taken: "
                "update it after the call returns"
            )
        return False

    def accept(self, origins: frozenset[Origin]) -> None:
        """Called when a value that was computed from Parameters arrives as a constant."""
        innermost = self
        while innermost.inner is not None:  # a worker thread cannot see the inner ones otherwise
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


def doubt(message: str) -> None:
    """Give a `GradientWarning`. A program would not repeat it, so `jit` will run eagerly."""
    for trace in enclosing(ACTIVE.get()):
        trace.side_effect("it gives a GradientWarning")
    warn(message, GradientWarning)


def report_remark(origins: frozenset[Origin], result: Any) -> None:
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
