"""Builds, from the outputs of a program, the result that the traced function would return."""

import collections
import types
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from autograd.compiler.capture.tracing import Tracer
from autograd.compiler.guards import purity
from autograd.compiler.guards.codegen import Source
from autograd.compiler.guards.signature import Signature, is_input, is_plain_container
from autograd.compiler.guards.state import COLLECTIONS, Item, Slot, attributes_of
from autograd.compiler.ir.constants import ATOMS
from autograd.compiler.ir.program import Term
from autograd.core import trees
from autograd.core.op import Op
from autograd.core.origins import NO_ORIGINS, Origins
from autograd.core.parameter import Parameter
from autograd.core.sizes import Size, substituted
from autograd.core.storage import Storage
from autograd.core.tensor import UNTRACKED, Tensor, current, origins_of, raw, wrap
from autograd.core.types import Array, OpArgument, Operand, Tree
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.source.lifting import lifted

# This bounds nesting, because Python's parser does, and a result may contain itself.
_MAX_DEPTH = 40


class ViewStep(NamedTuple):
    """One of the ops that lead from an array to a view of it."""

    op: Op
    args: tuple[OpArgument, ...]
    writable: bool


class OutputForm(NamedTuple):
    """The form in which the function would return an array without `jit`."""

    scalar: bool  # Whether it is a NumPy scalar, and not an array with no axes.
    weak: bool  # Whether it is a Python number.
    origins: Origins | None  # It is None unless the output is a Tensor without `jit` too.

    def of(self, y: Array) -> Operand:
        """`y` in this form."""
        y = self._fresh(y)
        if isinstance(y, Tensor):
            y.is_weak = self.weak
            return y
        if self.origins is not None:
            return UNTRACKED.wrap(y, self.origins)
        return y.item() if self.weak else y

    def _fresh(self, y: Array) -> Array:
        """`y` as a scalar or an array, under new Tensors, since the caller may write to them."""
        if isinstance(y, Tensor):
            return wrap(self._fresh(y.primal), y.traced_by, y.trace_note)
        if y.shape or not backend.on_host(y):
            return y
        return y[()] if self.scalar else np.asarray(y)


class Results:
    """Collects a program's outputs, and generates the function that makes the result of them.

    For a function that returns `{"loss": loss, "steps": 3}`, the one output is `loss`, and the
    generated function is in effect `lambda call, ys: {"loss": ys[0], "steps": 3}`.

    `arguments` and `containers` are the Tensors and the copies that the function got in place of
    the call's arrays and mutable containers. The `known` objects existed before the call.
    """

    def __init__(
        self,
        tracer: Tracer,
        arguments: Sequence[Tensor],
        containers: Sequence[object],
        known: Sequence[object],
    ) -> None:
        self.tracer = tracer
        self.outputs: list[Term] = []
        self.arguments = {id(t): k for k, t in enumerate(arguments)}
        self.containers = {id(x): k for k, x in enumerate(containers)}
        self.known = set(map(id, known))
        self._source = Source()
        # By the id of a root: how many of the returned arrays are it or views of it.
        self._roots: collections.Counter[int] = collections.Counter()
        # For each root that is returned more than once: the generated variable that holds it.
        self._shared: dict[int, str | None] = {}

    def output(self, x: Array) -> int:
        """Make `x` an output of the program, and return its position."""
        self.outputs.append(self.tracer.operand(x))
        return len(self.outputs) - 1

    def builder(self, result: Tree) -> Callable[[Signature, Sequence[Array]], Tree]:
        """The function that makes `result` again from a call and the program's outputs."""
        text = self._expression(result, 0)
        self._shared = {key: None for key, count in self._roots.items() if count > 1}
        if self._shared:
            self.outputs.clear()
            text = self._expression(result, 0)
        return self._source.function("call, ys", [f"return {text}"])

    def _array(self, x: Array) -> str:
        """The source of an expression for `x`, which becomes an output."""
        form, k, fill = self.form(x), self.output(x), self._source.fill
        if form.weak or form.origins is not None:
            return fill("{}(ys[{}])", form.of, k)
        usual = x.dtype.type if form.scalar else np.ndarray
        return fill("(y if type(y := ys[{}]) is {} else {}(y))", k, usual, form.of)

    def _sharing(self, x: Array) -> str:
        """Like `_array`, but results that shared memory in the function share it again."""
        if not isinstance(x, Tensor) or views.is_scalar(x):
            return self._array(x)
        if isinstance(root := views.root_of(x), Parameter):
            return self._array(x)
        self._roots[id(root)] += 1
        if id(root) not in self._shared or (steps := _fixed_steps(x)) is None:
            return self._array(x)
        if (text := self._shared[id(root)]) is None:
            name = self._shared[id(root)] = f"root{len(self.outputs)}"
            text = f"({name} := {self._array(root)})"
        fill = self._source.fill
        return fill("{}(", viewed) + text + fill(", {})", steps)

    def _expression(self, x: Tree, depth: int) -> str:
        """The source of an expression for `x`, which is any part of the result."""
        x = x.table.as_tensor(x) if type(x) is Size else lifted(x)
        x = substituted(x, int) if type(x) is slice else x
        kind, fill = type(x), self._source.fill
        if (found := self._view_of_argument(x)) is not None:
            return fill("{}(call.arrays[{}], {})", viewed, *found)
        if id(x) in self.containers:
            return fill("call.mutable[{}]", self.containers[id(x)])
        if id(x) in self.known or is_value(x) or self.tracer.failure is not None:
            return fill("{}", x)
        if is_input(x):
            return self._sharing(x)
        if depth < _MAX_DEPTH and isinstance(x, tuple | list | dict) and is_plain_container(x):
            keys, extra, children = trees.open_container(x)
            keys = substituted(keys, int)
            items = "".join(f"{self._expression(child, depth + 1)}, " for child in children)
            if kind is tuple or kind is list:
                return f"({items})" if kind is tuple else f"[{items}]"
            return fill("{}({}, {}, {}, ", trees.close_container, kind, keys, extra) + f"[{items}])"
        is_record = kind is types.SimpleNamespace or (
            id(kind) in self.known and _is_user_class(kind) and not isinstance(x, COLLECTIONS)
        )
        if depth < _MAX_DEPTH and is_record:
            fields = attributes_of(x)
            items = "".join(f"{self._expression(each.value, depth + 1)}, " for each in fields)
            names = [(type(each), each.name) for each in fields]
            return fill("{}({}, {}, ", _rebuild_object, kind, names) + f"[{items}])"
        self.tracer.failure = f"it returns a new {kind.__name__}, which a program cannot make"
        return "None"

    def _view_of_argument(self, x: object) -> tuple[int, Sequence[ViewStep]] | None:
        """If `x` is an argument or a view of one: the argument's position, and the steps to `x`."""
        if not isinstance(x, Tensor) or (k := self.arguments.get(id(views.root_of(x)))) is None:
            return None
        steps = _fixed_steps(x)
        return None if steps is None else (k, steps)

    def form(self, x: Array) -> OutputForm:
        if not isinstance(x, Tensor):
            return OutputForm(False, False, None)
        now = current(x)
        if now.traced_by is self.tracer:
            origins = self.tracer.note_of(now).origins
        else:  # Under a trace, `autograd.numpy` makes Tensors where it would make plain arrays.
            origins = origins_of(now) or (NO_ORIGINS if self.tracer.captured else None)
        is_array = isinstance(x.aliasing, Storage)
        scalar = views.is_scalar(x) or (isinstance(raw(x), np.generic) and not is_array)
        return OutputForm(scalar, x.is_weak, origins)


def is_value(x: object) -> bool:
    """Whether `x` is immutable or global, so that every call can return the same object."""
    return type(x) in ATOMS or type(x) is float or isinstance(x, purity.VALUES)


def _is_user_class(kind: type) -> bool:
    return not purity.is_trusted(kind) and not purity.hides_state(kind)


def _fixed_steps(x: Tensor) -> Sequence[ViewStep] | None:
    """The steps to `x` from its root, or None if one of them has a traced index."""
    steps = views.lineage(x)
    if any(isinstance(index, Tensor) for step in steps for index in step.args):
        return None
    return [ViewStep(step.op, substituted(step.args, int), step.writable) for step in steps]


def viewed(x: Array, steps: Sequence[ViewStep]) -> Array:
    """The view of `x` that `steps` lead to."""
    for op, args, writable in steps:
        x = views.view(op, x, *args, writable=writable)
    return x


def _rebuild_object(
    kind: type, fields: Sequence[tuple[type[Item], str]], values: Sequence[object]
) -> object:
    """An instance with these attributes, made without running any of the user's code."""
    x: object = types.SimpleNamespace() if kind is types.SimpleNamespace else object.__new__(kind)
    for (field_kind, name), value in zip(fields, values, strict=True):
        if field_kind is Slot:
            object.__setattr__(x, name, value)
        else:
            x.__dict__[name] = value
    return x
