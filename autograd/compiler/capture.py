"""Runs a function once under the tracer, and makes a `Path` of that run if it is safe to replay."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np

from autograd.compiler.calls import Form, Leaf, Path, argument_leaf, builder, output_leaf
from autograd.compiler.guards import ATOMS, Guard
from autograd.compiler.program import Program
from autograd.compiler.reach import Reach
from autograd.compiler.signature import Signature, is_input
from autograd.compiler.tracing import Tracer
from autograd.core import trees
from autograd.core.parameter import Parameter, write
from autograd.core.tensor import (
    NO_ORIGINS,
    UNTRACKED,
    WEAK,
    Tensor,
    as_constant,
    current,
    raw,
)
from autograd.core.trace import ACTIVE
from autograd.engine import views
from autograd.engine.randomness import same_state, state_of
from autograd.kernels import backend

_VALUES = (float, complex, np.generic, np.dtype, slice)


class Capture:
    """One run. Until `finish`, it has changed no argument and no Parameter, short of a conversion.

    path:    the compiled form, or None.
    reason:  why there is none.
    changed: the guards that the function itself broke.
    """

    def __init__(self, reach: Reach, signature: Signature, floats: Collection[int]) -> None:
        self.reach, self.signature, self.floats = reach, signature, sorted(floats)
        self.tracer = Tracer()
        self.tracer.captured = reach.tensors
        self.path: Path | None = None
        self.reason: str | None = None
        self.changed: list[Guard] = []
        self.drew = False
        self.result: Any = None
        self._arguments: list[Tensor] = []
        self._copies: list[tuple[Any, Any, list[Any], Any]] = []  # of the argument containers

    def run(self, fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        states = [state_of(each) for each in self.reach.generators]
        with self.tracer:
            self._arguments = [self._input(x) for x in self.signature.arrays]
            numbers: list[Any] = list(self.signature.floats)
            for k in self.floats:
                numbers[k] = self.tracer.input(np.float64(numbers[k]))
                numbers[k]._alias = WEAK
            args, kwargs = self._substituted((args, kwargs), iter(self._arguments), iter(numbers))
            try:
                self.result = fn(*args, **kwargs)
            finally:
                now = map(state_of, self.reach.generators)
                self.drew = not all(map(same_state, states, now))
                self.changed = [guard for guard in self.reach.guards if not guard.holds(())]
            self.reason = self._effect()
            if self.reason is None and self.tracer.failure is None:
                self.path = self._path()
            self.reason = self.reason or self.tracer.failure
            if self.reason is not None:
                self.path = None

    @property
    def is_repeatable(self) -> bool:
        """Whether the run left no mark, so that running the function again does no harm."""
        edited = any(map(_was_edited, self._copies))
        return not (self.drew or self.changed or edited or self.tracer.converted)

    def _input(self, x: Any) -> Tensor:
        if not isinstance(x, Tensor):
            return self.tracer.input(x)
        now = current(x)
        t = self.tracer.input(
            as_constant(now, None), now._meta if now._trace is UNTRACKED else NO_ORIGINS
        )
        t._alias = WEAK if x._alias is WEAK else None
        return t

    def _substituted(self, tree: Any, arrays: Iterator[Tensor], numbers: Iterator[Any]) -> Any:
        kind: type = type(tree)
        if not trees.is_container(kind):
            return next(numbers) if kind is float else next(arrays) if is_input(tree) else tree
        keys, extra, children = trees.open_container(tree)
        old = list(children)
        new = [self._substituted(child, arrays, numbers) for child in old]
        same = all(a is b for a, b in zip(old, new, strict=True))
        copy = tree if same else trees.close_container(kind, keys, extra, list(new))
        if tree is not None and not isinstance(tree, tuple):
            self._copies.append((tree, copy, new, (keys, trees.open_container(copy)[1])))
        return copy

    def _effect(self) -> str | None:
        if self.drew:
            return "it draws random numbers"
        if self.changed:
            return f"it changes {self.changed[0].expression.text}"
        if any(map(_was_edited, self._copies)):
            return "it changes a container among its arguments"
        written = [parameter for parameter, _ in self.tracer.written.values()]
        for parameter in (*self.tracer.read_parameters, *written):
            if id(parameter) not in self.reach.parameters:
                return f"it makes {parameter._origin}, or gets it from where no guard can see"
        return None

    def _written(self) -> list[int]:
        roots = enumerate(self._arguments)
        return [k for k, t in roots if getattr(t._alias, "version", 0)]

    def _path(self) -> Path | None:
        tracer = self.tracer
        outputs: list[Any] = []
        known = {id(x) for x in self.reach.alive}

        def output(x: Any) -> int:
            outputs.append(tracer.operand(x))
            return len(outputs) - 1

        def leaf(x: Any) -> Leaf:
            if (found := self._as_argument(x)) is not None:
                return found
            if is_input(x) and not isinstance(x, np.generic) and id(x) not in known:
                return output_leaf(output(x), self._form(x), x.shape)
            if not (type(x) in ATOMS or isinstance(x, _VALUES) or id(x) in known):
                self.reason = f"it returns a new {type(x).__name__}, which a program cannot make"
            return lambda arrays, ys: x

        leaves, structure = trees.flatten(self.result)
        if _has_extras(structure):
            self.reason = "it returns a dataclass with attributes that are not fields"
        build = builder(structure, [leaf(x) for x in leaves])
        arguments = [(k, output(self._arguments[k])) for k in self._written()]
        parameters = [(parameter, output(new)) for parameter, new in tracer.written.values()]
        if self.reason is not None or tracer.failure is not None:
            return None
        path = Path(Program(tracer.inputs, tracer.nodes, outputs), tracer.outcomes, build)
        path.floats, path.parameters = self.floats, tracer.read_parameters
        path.argument_writes, path.parameter_writes = arguments, parameters
        return path

    def _as_argument(self, x: Any) -> Leaf | None:
        if not isinstance(x, Tensor) or isinstance(x, Parameter):
            return None
        root = x if x._alias is None else x._alias.owner(x)
        k = next((k for k, t in enumerate(self._arguments) if t is root), None)
        return None if k is None else argument_leaf(k, views.lineage(x))

    def _form(self, x: Any) -> Form:
        origins = None
        if isinstance(x, Tensor):
            now = current(x)
            origins = now._meta[1] if now._trace is self.tracer else now._meta or None
        scalar = isinstance(x, Tensor) and (views.is_scalar(x) or isinstance(raw(x), np.generic))
        return Form(scalar, isinstance(x, Tensor) and x._alias is WEAK, origins)

    def finish(self) -> Any:
        """Do from this run's own values what a program would have done, and return the result."""
        arrays, tracer = self.signature.arrays, self.tracer
        originals = {id(copy): tree for tree, copy, _, _ in self._copies}

        def unwrapped(x: Any) -> Any:
            if (found := self._as_argument(x)) is not None:
                return found(arrays, ())
            if not isinstance(x, Tensor) or isinstance(x, Parameter):
                return x
            if x._trace is not tracer and type(x._alias) is not views.View:
                return x._value if x._trace is UNTRACKED and not x._meta else x
            form, now = self._form(x), current(x)
            return form.of(now._value) if now._trace is tracer else now

        def plain(tree: Any) -> Any:
            return originals[id(tree)] if id(tree) in originals else trees.replace(unwrapped, tree)

        tracer.closed = False  # so that the views that are behind can catch up
        try:
            result = plain(self.result)
            for guard in self.changed:
                self.reach.repairs.get(guard.expression.identity, id)(plain)
            for record in filter(_was_edited, self._copies):
                _copy_back(record[0], record[1], plain)
            news = [(k, current(self._arguments[k])) for k in self._written()]
        finally:
            tracer.closed = True
        for k, new in news:
            views.assign(arrays[k], current(new))
        for parameter, new in tracer.written.values():
            value = as_constant(current(new), None)
            write(
                parameter, value if isinstance(value, Tensor) else backend.copy(value), ACTIVE.get()
            )
        return result


def _has_extras(structure: trees.Structure) -> bool:
    if structure is None:
        return False
    own = isinstance(structure.extra, tuple) and any(
        type(x) not in ATOMS for _, x in structure.extra
    )
    return own or any(map(_has_extras, structure.children))


def _was_edited(record: tuple[Any, Any, Sequence[Any], Any]) -> bool:
    _, copy, before, (keys, extra) = record
    keys_now, extra_now, children = trees.open_container(copy)
    if isinstance(extra, tuple):
        before = [*before, *[x for _, x in extra]]
        children = [*children, *[x for _, x in extra_now]]
    return keys != keys_now or list(map(id, before)) != list(map(id, children))


def _copy_back(original: Any, copy: Any, plain: Callable[[Any], Any]) -> None:
    keys, extra, children = trees.open_container(copy)
    values = [plain(x) for x in children]
    if isinstance(original, list):
        original[:] = values
    elif isinstance(original, dict):
        original.clear()
        original.update(zip(keys or (), values, strict=True))
    else:
        for name, value in (*zip(keys or (), values, strict=True), *extra):
            object.__setattr__(original, name, plain(value))
