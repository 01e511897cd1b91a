"""`debug_nans`: what happens at the edge of the outermost transform while it is on."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import copy_context
from typing import Any

import numpy as np

from autograd.core import interrupts, trees
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.interrupts import DEBUGGER
from autograd.core.plain import is_inexact
from autograd.core.tensor import ACTIVE, UNTRACKED, Tensor, current, enclosing, raw, wrap
from autograd.engine.nans import blame
from autograd.engine.nans.provenance import Note, Watch, is_bad, on_host
from autograd.kernels import backend

Parts = dict[str, Any]  # what must be finite, by what to call it

# For each kind of transform: its parts, from its result and whether that has aux.
_PARTS: dict[str, Callable[[Any, bool], Parts]] = {
    "grad": lambda y, aux: {"the result": y[0][0] if aux else y[0], "a gradient": y[1]},
    "vjp": lambda y, aux: {"the result": y[0]},
    "pull": lambda y, aux: {"a gradient": y},
    "jvp": lambda y, aux: {"the result": y[0], "a tangent": y[1]},
    "jacobian": lambda y, aux: {"the Jacobian": y[0] if aux else y},
    "vmap": lambda y, aux: {"the result": y},
    "jit": lambda y, aux: {"the result": y},
}

Function = Callable[..., Any]


class Debugger:
    """Runs a transform under a `Watch`, and checks what it returns."""

    def __init__(self) -> None:
        self.watch = Watch()
        self._arguments: list[tuple[str, Any]] = []
        self._excused: list[Any] = []  # aux, which a `jit` around its transform may return

    def run(
        self, kind: str, fn: Callable[..., Any], args: Any, kwargs: Any, has_aux: bool = False
    ) -> Any:
        """Call the transformed function `fn`, and check what it returns."""
        watch, outermost = self.watch, ACTIVE.get() is not self.watch
        if kind == "jit" and not outermost:
            return fn(*args, **kwargs)
        # What an inner transform returns may yet be discarded. A `jit` is as if it were not there.
        token = DEBUGGER.set(self if kind == "jit" and not watch.closed else None)
        if watch.closed:  # a task that was started within the block has outlived it
            return fn(*args, **kwargs)
        active = ACTIVE.set(watch)
        adopted: dict[int, tuple[Any, Tensor]] = {}
        try:
            if outermost:
                self._arguments = _named(args, "args") + _named(kwargs, "kwargs")
            if kind == "jit":
                args, kwargs = trees.replace(lambda x: self._adopt(x, adopted), (args, kwargs))
            result, reports = watch.listen(fn, *args, **kwargs)
            for x, t in adopted.values():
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

    def _adopt(self, x: Any, adopted: dict[int, tuple[Any, Tensor]]) -> Any:
        """An argument of a compiled function, as a Tensor whose ops can be watched."""
        tensor = (
            type(x) is Tensor and current(x).traced_by is UNTRACKED and not hasattr(x, "leaf_hooks")
        )
        if not (tensor or backend.is_array(x)) or not is_inexact(x):
            return x
        if id(x) not in adopted:
            value, origins = (current(x).primal, current(x).trace_note) if tensor else (x, None)
            adopted[id(x)] = x, wrap(value, self.watch, Note(origins))
        return adopted[id(x)][1]

    def _released(self, y: Any, kind: str) -> Any:
        note = self.watch.note_on(y)
        if note is None:
            return y
        value = backend.copy(current(y).primal)
        value = value if value.shape or kind == "jit" or backend.on_device(value) else value[()]
        return value if note.origins is None else wrap(value, UNTRACKED, note.origins)

    def _check(self, parts: Parts, reports: Sequence[str]) -> None:
        for what, part in parts.items():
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
            place = f" at index {index}" if index else ""
            lines.append(f"It reaches {what}, which is {values[0][index]}{place}.")
            raise FloatingPointError("\n".join(lines))

    def _name_of(self, array: Any) -> str | None:
        weights = [(str(origin), w) for origin, w in self.watch.parameters.items()]
        for name, x in self._arguments + weights:
            if is_bad(x) and np.array_equal(on_host(x), array, equal_nan=True):
                return name
        return None


def _named(tree: Any, root: str) -> list[tuple[str, Any]]:
    leaves, structure = trees.flatten(tree)
    names = [f"the argument {path}" for path in trees.paths(structure, root)]
    return list(zip(names, leaves, strict=True))


def debugged(kind: str, has_aux: bool = False) -> Callable[[Function], Function]:
    """Lets `debug_nans` check a transformed function, and runs it on its operands' GPU."""

    def decorate(fn: Function) -> Function:
        def checked(*args: Any, **kwargs: Any) -> Any:
            if backend.gpu_in_use() and elsewhere(args):
                return beside_operands(debugged(kind, has_aux)(fn), args, kwargs)
            before = copy_context()  # `interruptible`, without the cost of another call
            try:
                if (debugger := DEBUGGER.get()) is None:
                    return fn(*args, **kwargs)
                return debugger.run(kind, fn, args, kwargs, has_aux)
            except interrupts.INTERRUPTS:
                interrupts.restore(before)
                raise

        return checked

    return decorate


@contextlib.contextmanager
def debug_nans() -> Iterator[None]:
    """Within the block, a transform whose result or gradient is not finite raises.

    The `FloatingPointError` names the op and the line that first made such a value. Values that
    were discarded on the way are ignored. `jit` runs its function eagerly meanwhile.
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
