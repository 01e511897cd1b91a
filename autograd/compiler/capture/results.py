"""Builds, from the outputs of a program, the result that the traced function would return."""

import collections
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.capture.tracing import Origins, Tracer
from autograd.compiler.guards import purity
from autograd.compiler.guards.codegen import Source
from autograd.compiler.guards.signature import Signature, is_input, is_plain_container
from autograd.compiler.guards.state import COLLECTIONS, Slot, attributes_of
from autograd.compiler.ir.constants import ATOMS
from autograd.core import trees
from autograd.core.parameter import Parameter
from autograd.core.storage import Storage
from autograd.core.tensor import UNTRACKED, Tensor, current, raw, wrap
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.kernels import backend

_DEEPEST = 40  # Python's parser has a limit, and a result may contain itself
Steps = Sequence[tuple[Any, tuple[Any, ...], bool]]


class Form(NamedTuple):
    """What the function returned an output as."""

    scalar: bool
    weak: bool
    origins: Origins

    def of(self, y: Array) -> Any:
        y = self._fresh(y)
        if isinstance(y, Tensor):
            y.is_weak = self.weak
            return y
        if self.origins is not None:
            return wrap(y, UNTRACKED, self.origins)
        return y.item() if self.weak else y

    def _fresh(self, y: Array) -> Array:
        """`y` as a scalar or an array, under new Tensors, since the caller may write to them."""
        if isinstance(y, Tensor):
            return wrap(self._fresh(y.primal), y.traced_by, y.trace_note)
        if y.shape or not backend.on_host(y):
            return y
        return y[()] if self.scalar else np.asarray(y)


class Results:
    """`arguments` and `containers` are what the function got for the call's arrays and its mutable
    containers. The `known` objects are older than the call.
    """

    def __init__(
        self,
        tracer: Tracer,
        arguments: Sequence[Tensor],
        containers: Sequence[Any],
        known: Sequence[Any],
    ) -> None:
        self.tracer = tracer
        self.outputs: list[Any] = []
        self.arguments = {id(t): k for k, t in enumerate(arguments)}
        self.containers = {id(x): k for k, x in enumerate(containers)}
        self.known = set(map(id, known))
        self._source = Source()
        self._roots: collections.Counter[int] = collections.Counter()  # of the arrays returned
        self._shared: dict[int, str | None] = {}  # of those met twice: the variable that holds it

    def output(self, x: Array) -> int:
        self.outputs.append(self.tracer.operand(x))
        return len(self.outputs) - 1

    def builder(self, result: Any) -> Callable[[Signature, Sequence[Array]], Any]:
        """The function that makes `result` again from a call and the program's outputs."""
        text = self._expression(result, 0)
        self._shared = {key: None for key, count in self._roots.items() if count > 1}
        if self._shared:
            self.outputs.clear()
            text = self._expression(result, 0)
        return self._source.function("call, ys", [f"return {text}"])

    def _array(self, x: Any) -> str:
        form, k, fill = self.form(x), self.output(x), self._source.fill
        if form.weak or form.origins is not None:
            return fill("{}(ys[{}])", form.of, k)
        usual = x.dtype.type if form.scalar else np.ndarray
        return fill("(y if type(y := ys[{}]) is {} else {}(y))", k, usual, form.of)

    def _sharing(self, x: Any) -> str:
        """A new array, which shares memory with the other results as it did in the function."""
        steps = _fixed_steps(x) if isinstance(x, Tensor) and not views.is_scalar(x) else None
        if steps is None or isinstance(root := views.root_of(x), Parameter):
            return self._array(x)
        self._roots[id(root)] += 1
        if id(root) not in self._shared:
            return self._array(x)
        if (text := self._shared[id(root)]) is None:
            name = self._shared[id(root)] = f"root{len(self.outputs)}"
            text = f"({name} := {self._array(root)})"
        fill = self._source.fill
        return fill("{}(", viewed) + text + fill(", {})", steps)

    def _expression(self, x: Any, depth: int) -> str:
        kind, fill = type(x), self._source.fill
        if (found := self._in_argument(x)) is not None:
            return fill("{}(call.arrays[{}], {})", viewed, *found)
        if id(x) in self.containers:
            return fill("call.mutable[{}]", self.containers[id(x)])
        if id(x) in self.known or is_value(x) or self.tracer.failure is not None:
            return fill("{}", x)
        if is_input(x):
            return self._sharing(x)
        if depth < _DEEPEST and isinstance(x, tuple | list | dict) and is_plain_container(x):
            keys, extra, children = trees.open_container(x)
            items = "".join(f"{self._expression(child, depth + 1)}, " for child in children)
            if kind is tuple or kind is list:
                return f"({items})" if kind is tuple else f"[{items}]"
            return fill("{}({}, {}, {}, ", trees.close_container, kind, keys, extra) + f"[{items}])"
        is_record = kind is types.SimpleNamespace or (
            id(kind) in self.known and _is_users(kind) and not isinstance(x, COLLECTIONS)
        )
        if depth < _DEEPEST and is_record:
            fields = attributes_of(x)
            items = "".join(f"{self._expression(each.value, depth + 1)}, " for each in fields)
            names = [(type(each), each.name) for each in fields]
            return fill("{}({}, {}, ", _record, kind, names) + f"[{items}])"
        self.tracer.failure = f"it returns a new {kind.__name__}, which a program cannot make"
        return "None"

    def _in_argument(self, x: Any) -> tuple[int, Steps] | None:
        """If `x` is an argument or a view of one: which, and the steps from it."""
        k = self.arguments.get(id(views.root_of(x))) if isinstance(x, Tensor) else None
        return None if k is None or (steps := _fixed_steps(x)) is None else (k, steps)

    def form(self, x: Any) -> Form:
        if not isinstance(x, Tensor):
            return Form(False, False, None)
        now = current(x)
        if now.traced_by is self.tracer:
            origins = now.trace_note[1]
        else:  # `autograd.numpy` makes Tensors under a trace, where it would make arrays outside
            origins = now.trace_note if now.trace_note or self.tracer.captured else None
        is_array = isinstance(x.aliasing, Storage)
        scalar = views.is_scalar(x) or (isinstance(raw(x), np.generic) and not is_array)
        return Form(scalar, x.is_weak, origins)


def is_value(x: Any) -> bool:
    return type(x) in ATOMS or type(x) is float or isinstance(x, purity.VALUES)


def _is_users(kind: type) -> bool:
    return not purity.is_trusted(kind) and not purity.hides_state(kind)


def _fixed_steps(x: Tensor) -> Steps | None:
    """The steps to `x` from its root, unless where it lies depends on values."""
    steps = views.lineage(x)
    if any(isinstance(index, Tensor) for step in steps for index in step.args):
        return None
    return [(step.op, step.args, step.writable) for step in steps]


def viewed(x: Array, steps: Steps) -> Array:
    for op, args, writable in steps:
        x = views.view(op, x, *args, writable=writable)
    return x


def _record(kind: Any, fields: Sequence[tuple[type, str]], values: Sequence[Any]) -> Any:
    x = kind() if kind is types.SimpleNamespace else object.__new__(kind)
    for (place, name), value in zip(fields, values, strict=True):
        if place is Slot:
            object.__setattr__(x, name, value)
        else:
            x.__dict__[name] = value
    return x
