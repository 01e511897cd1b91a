"""`debug_nans`, and the checks that it makes at the edge of the outermost transform."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import copy_context
from typing import NamedTuple, TypeAlias

import numpy as np

from autograd.core import interrupts, memory, trees
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.interrupts import DEBUGGER
from autograd.core.plain import is_inexact
from autograd.core.tensor import (
    ACTIVE,
    UNTRACKED,
    Tensor,
    current,
    enclosing,
    origins_of,
    raw,
    wrap,
)
from autograd.core.types import Array, NDArray, Tree
from autograd.engine.nans import blame
from autograd.engine.nans.provenance import Note, Watch, is_bad, on_host
from autograd.kernels import backend
from autograd.source.following import call_back
from autograd.transforms.types import P, R

Parts: TypeAlias = dict[str, object]  # The values that must be finite, by their names in messages.

# For each kind of transform, a function from its result and `has_aux` to the parts to check.
_PARTS: dict[str, Callable[[Tree, bool], Parts]] = {
    "grad": lambda y, aux: {"the result": y[0][0] if aux else y[0], "a gradient": y[1]},
    "vjp": lambda y, aux: {"the result": y[0]},
    "pull": lambda y, aux: {"a gradient": y},
    "jvp": lambda y, aux: {"the result": y[0], "a tangent": y[1]},
    "jacobian": lambda y, aux: {"the Jacobian": y[0] if aux else y},
    "vmap": lambda y, aux: {"the result": y},
    "jit": lambda y, aux: {"the result": y},
}


class _Adopted(NamedTuple):
    """An argument of a compiled function, and the watched Tensor that stands for it."""

    argument: Array
    watched: Tensor


class Debugger:
    """Runs a transform under a `Watch`, and checks what it returns."""

    def __init__(self) -> None:
        self.watch = Watch()
        self._arguments: list[tuple[str, object]] = []  # The outermost call's leaves, by name.
        # The results of transforms with aux. A `jit` around them may return that aux, unchecked.
        self._excused: list[NDArray] = []

    def run(
        self,
        kind: str,
        fn: Callable[..., R],
        args: Sequence[object],
        kwargs: Mapping[str, object],
        has_aux: bool = False,
    ) -> R:
        """Call the transformed function `fn`, and check its result. `kind` is a key of `_PARTS`."""
        watch, outermost = self.watch, ACTIVE.get() is not self.watch
        if kind == "jit" and not outermost:
            return call_back(fn, *args, **kwargs)
        # Inner transforms are not checked, because their results may yet be discarded. A `jit`
        # runs eagerly here, so a transform directly inside it still counts as outermost.
        token = DEBUGGER.set(self if kind == "jit" and not watch.closed else None)
        if watch.closed:  # A task that was started within the block has outlived it.
            return fn(*args, **kwargs)
        active = ACTIVE.set(watch)
        adopted: dict[int, _Adopted] = {}  # By the id of the argument.
        try:
            if outermost:
                self._arguments = _named_leaves(args, "args") + _named_leaves(kwargs, "kwargs")
            if kind == "jit":
                args, kwargs = trees.replace(lambda x: self._adopt(x, adopted), (args, kwargs))
            result, reports = watch.listen(fn, *args, **kwargs)
            for x, t in adopted.values():  # Pass the function's writes on to its arguments.
                if raw(current(t)) is not raw(x):
                    x[...] = raw(current(t))
            self._check(_PARTS[kind](result, has_aux), reports)
            if has_aux:
                self._excused += [raw(x) for x in trees.flatten(result)[0]]
        finally:
            ACTIVE.reset(active)
            DEBUGGER.reset(token)
            if outermost:
                self._arguments, self._excused, watch.parameters = [], [], {}
        if not outermost:
            return result
        given = {id(t): x for x, t in adopted.values()}
        return trees.replace(lambda y: given.get(id(y), self._released(y, kind)), result)

    def _adopt(self, x: Tree, adopted: dict[int, _Adopted]) -> object:
        """An argument of a compiled function, as a Tensor whose ops can be watched."""
        tensor = (
            type(x) is Tensor and current(x).traced_by is UNTRACKED and not hasattr(x, "leaf_hooks")
        )
        if not (tensor or backend.is_array(x)) or not is_inexact(x):
            return x
        if id(x) not in adopted:
            value, origins = (current(x).primal, origins_of(current(x))) if tensor else (x, None)
            adopted[id(x)] = _Adopted(x, self.watch.wrap(value, Note(origins)))
        return adopted[id(x)].watched

    def _released(self, y: Tree, kind: str) -> object:
        """A leaf of the result, as the caller would have got it without `debug_nans`."""
        note = self.watch.note_on(y)
        if note is None:
            return y
        value = backend.copy(current(y).primal)
        value = value if value.shape or kind == "jit" or backend.on_device(value) else value[()]
        return value if note.origins is None else wrap(value, UNTRACKED, note.origins)

    def _check(self, parts: Parts, reports: Sequence[str]) -> None:
        """Raise if a part is not finite. `reports` are NumPy's warnings from plain code."""
        for name, part in parts.items():
            leaves = [current(y) if isinstance(y, Tensor) else y for y in trees.flatten(part)[0]]
            bad = [y for y in leaves if is_bad(y) and not any(raw(y) is x for x in self._excused)]
            if not bad:
                continue
            values = [np.asarray(on_host(y)) for y in bad]
            masks = [~np.isfinite(x) for x in values]
            pairs = zip(map(self.watch.note_on, bad), masks, strict=True)
            starts = [(note, mask) for note, mask in pairs if note and note.event]
            index = blame.first_index(masks[0])
            if starts:
                lines = blame.explain(starts, self._name_of)
            else:
                source = self._name_of(values[0]) or "a value from plain NumPy code"
                lines = [f"{source} was already {values[0][index]}, and no op changed it"]
            if "plain NumPy" in lines[0]:
                lines += [f"  NumPy reported: {report}" for report in reports]
            at_index = f" at index {index}" if index else ""
            lines.append(f"It reaches {name}, which is {values[0][index]}{at_index}.")
            raise FloatingPointError("\n".join(lines))

    def _name_of(self, array: NDArray) -> str | None:
        """The name of the non-finite argument or weight that equals `array`, if there is one."""
        weights = [(str(origin), w) for origin, w in self.watch.parameters.items()]
        for name, x in self._arguments + weights:
            if is_bad(x) and np.array_equal(on_host(x), array, equal_nan=True):
                return name
        return None


def _named_leaves(tree: object, root: str) -> list[tuple[str, object]]:
    leaves, structure = trees.flatten(tree)
    names = [f"the argument {path}" for path in trees.paths(structure, root)]
    return list(zip(names, leaves, strict=True))


def debugged(kind: str, has_aux: bool = False) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Declare a transformed function: `debug_nans` checks it, and it runs on its operands' GPU."""

    def decorate(fn: Callable[P, R]) -> Callable[P, R]:
        def checked(*args: P.args, **kwargs: P.kwargs) -> R:
            if backend.gpu_in_use() and elsewhere(args):
                return beside_operands(debugged(kind, has_aux)(fn), args, kwargs)
            # This inlines `interruptible`, to save a call.
            before, pool = copy_context(), memory.pool
            try:
                if pool is not None:
                    pool.enter()
                if (debugger := DEBUGGER.get()) is None:
                    return fn(*args, **kwargs)
                return debugger.run(kind, fn, args, kwargs, has_aux)
            except interrupts.INTERRUPTS:
                interrupts.restore(before)
                raise
            finally:
                if pool is not None:
                    pool.leave(before)

        return checked

    return decorate


@contextlib.contextmanager
def debug_nans() -> Iterator[None]:
    """Within this context, a transform whose result or gradient is not finite raises an error.

    The `FloatingPointError` names the op and the line that first made such a value. Values that
    were discarded on the way are ignored. Inside the context, `jit` runs its function eagerly, and
    NumPy's floating-point warnings are off.

    Returns:
        A context manager. Put it around the outermost transformed call.

    Example:
        >>> with debug_nans():
        ...     grad(lambda x: np.sum(np.sqrt(x)))(np.array([1.0, -1.0]))
        Traceback (most recent call last):
        FloatingPointError: ...
    """
    running = list(enclosing(ACTIVE.get()))
    if DEBUGGER.get() is not None or any(trace.nan_watch for trace in running):
        yield
        return
    if running:
        raise RuntimeError(
            "debug_nans() was entered inside a transformed function, too late to watch its "
            "inputs: put the block around the outermost call, as in `with debug_nans(): grad(f)(x)`"
        )
    debugger = Debugger()
    token = DEBUGGER.set(debugger)
    try:
        yield
    finally:
        debugger.watch.closed = True
        DEBUGGER.reset(token)
