"""`debug_nans`'s trace, which records where each value that is not finite came from.

It lies outside every transform, so it sees the ops of their rules too. An op whose result is not
all finite becomes an `Event`, linked to the Events of its operands. `blame` follows those links.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from autograd._compiled import Mode
from autograd.core import trees
from autograd.core.frames import Location, user_location
from autograd.core.hooks import Hook, HookHandle
from autograd.core.naming import name_of
from autograd.core.op import INPLACE, Op
from autograd.core.origins import NO_ORIGINS, Origin, Origins
from autograd.core.parameter import BindsParameters, Parameter, read
from autograd.core.partial import Partial
from autograd.core.plain import is_inexact
from autograd.core.tensor import (
    NotingTrace,
    Tensor,
    Trace,
    current,
    origins_of,
    raw,
    untracked,
    wrap,
)
from autograd.core.types import Array, OpArgument, Outputs
from autograd.engine.nans.sites import Site, SitedNode, is_floating, site_of
from autograd.engine.reverse.hooks import HookRunner
from autograd.engine.reverse.nodes import FuncBackwardNode, HookBackwardNode
from autograd.engine.reverse.tape import Tape
from autograd.engine.reverse.variables import BackwardNode
from autograd.kernels import backend

ResultT = TypeVar("ResultT")
_order = itertools.count()


class Event:
    """A step whose result is not all finite. Its arrays are copies on the host."""

    def __init__(
        self, op: Op | None, args: Sequence[OpArgument], outs: Sequence[Array], site: Site
    ) -> None:
        self.order = next(_order)
        self.op = op  # It is None for a callback, a hook or a custom rule.
        self.notes: list[Note | None] = [_watch_note(x) for x in args]
        self.args, self.outs = [on_host(x) for x in args], [on_host(y) for y in outs]
        self.site = site._replace(operands=[(name, on_host(x)) for name, x in site.operands])
        self.reports: list[str] = []  # NumPy's floating-point warnings, from such Python code.


class Note(NamedTuple):
    """The note on a Tensor of the `Watch`."""

    origins: Origins | None  # It is None if, without `debug_nans`, this would be a plain array.
    event: Event | None = None  # The step that made the value, unless the value is all finite.
    output: int = 0  # Its position among that step's results.


_PLAIN = Note(None)


def on_host(x: Any) -> Any:
    """A copy on the host of the array under `x`, or `x` itself if it is no array."""
    x = raw(x)
    return backend.to_device(x, "cpu") if backend.is_array(x) else x


def is_bad(x: Any) -> bool:
    """Whether `x`, which may be any value, holds a NaN or an infinity."""
    with backend.at(raw(x)):
        return is_floating(x) and not np.isfinite(raw(x)).all()


def _watch_note(x: object) -> Note | None:
    """The note on `x`, if it is a Tensor of a `Watch`."""
    return x.traced_by.note_of(x) if type(x) is Tensor and type(x.traced_by) is Watch else None


class Watch(NotingTrace[Note], BindsParameters, HookRunner):
    """Runs each op on plain arrays, and records an `Event` if its result is not all finite."""

    inspects = True

    def __init__(self) -> None:
        super().__init__()
        self.nan_watch = self
        self.reports: list[str] = []  # NumPy's warnings from code that runs on plain arrays.
        self.parameters: dict[Origin, Parameter] = {}  # Those that have been read.

    def lift(self, x: Any) -> Any:
        """A plain floating array, or a gradient made of them, as a Tensor of this trace."""
        if type(x) is list:
            return [self.lift(one) for one in x]
        if type(x) is Partial:
            return Partial(self.lift(x.value), x.live)
        plain = backend.is_array(x) and is_inexact(x) and not self.closed
        return self.wrap(x, _PLAIN) if plain else x

    def process(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        values: list[OpArgument] = [raw(x) for x in args]
        known = [
            own if op.differentiable(k) else NO_ORIGINS
            for k, x in enumerate(args)
            if isinstance(x, Tensor) and (own := self.note_of(x).origins) is not None
        ]
        origins = NO_ORIGINS.union(*known) if known else None
        if op.overwrites:  # A site may still hold the old values.
            values[INPLACE] = False
        out, reports = self.listen(op.forward, *values)
        outs = out if type(out) is tuple else (out,)
        event = None
        if any(map(is_bad, outs)):
            event = Event(None if op.opaque else op, args, outs, site_of(op, args))
            event.reports = reports if op.opaque else []
        results = [self._noted(y, Note(origins, event, k)) for k, y in enumerate(outs)]
        return tuple(results) if type(out) is tuple else results[0]

    def _noted(self, y: Array, note: Note) -> Array:
        if is_inexact(y):
            return self.wrap(y, note)
        return y if note.origins is None else untracked(y)

    def listen(
        self, fn: Callable[..., ResultT], /, *args: object, **kwargs: object
    ) -> tuple[ResultT, list[str]]:
        """The result of `fn`, and the floating-point warnings that NumPy would have shown."""
        outer, self.reports = self.reports, []
        modes: Any = {kind: "log" for kind, mode in np.geterr().items() if mode != "raise"}
        try:
            with np.errstate(**{**modes, "under": "ignore"}, call=_Log(self)):
                return fn(*args, **kwargs), self.reports
        finally:
            self.reports = outer

    def observe(self, trace: Any) -> None:
        """Make the transform that is starting send the ops on its primals through this trace.

        Its methods are replaced on the instance, so that no transform pays for `debug_nans` when
        that is off.
        """
        trace.nan_watch = self
        if not trace.differentiates and not trace.batched:
            return
        process = trace.process

        def lifting(op: Op, args: Sequence[OpArgument]) -> Outputs:
            args = [
                wrap(self.lift(x.primal), trace, x.trace_note) if trace.owns(x) else x for x in args
            ]
            if not isinstance(trace, Tape):
                return process(op, args)
            count, out = len(trace.variables), process(op, args)
            for entry in trace.variables[count : count + 1]:
                entry.variable.node = self._sited(entry.variable.node, site_of(op, args))
            return out

        trace.process = lifting
        trace.mode = Mode.REFERENCE

    def _sited(self, node: BackwardNode | None, site: Site) -> BackwardNode:
        """A replacement for `node`, whose rule's ops will be traced back to `site`."""
        operands = [(name, raw(x) if isinstance(x, Tensor) else x) for name, x in site.operands]
        site = site._replace(operands=operands)
        if type(node) is FuncBackwardNode:
            node = SitedNode(node.op, node.saved, node.inputs)
            node.site, node.lift = site, self.lift
        elif type(node) is HookBackwardNode:
            site = site._replace(rules=(*site.rules, "backward"))
            node.callback = functools.partial(self._unwatched, site, node.callback)
        assert isinstance(node, BackwardNode)
        return node

    def run_hook(self, hook: Hook, g: Array) -> object:
        code = getattr(hook, "__code__", None)
        where = user_location() if code is None else Location(code.co_filename, code.co_firstlineno)
        return self._unwatched(Site(f"the hook {name_of(hook)}", None, where, []), hook, g)

    def _unwatched(self, site: Site, fn: Callable[..., object], *args: object) -> object:
        """Call the user's rule or hook with plain arrays, as it is called without `debug_nans`."""
        given: list[Array] = []

        def lowered(x: Any) -> Any:
            if type(x) is Partial:
                return Partial(lowered(x.value), x.live)
            if type(x) is list or type(x) is tuple:
                return type(x)(map(lowered, x))
            if _watch_note(x) is None and not backend.is_array(x):
                return x
            given.append(x)
            return raw(x)

        def lifted(d: Any) -> Any:
            if type(d) is Partial:
                return Partial(lifted(d.value), d.live)
            if self.closed or not backend.is_array(d) or not is_bad(d):
                return d
            event = Event(None, given, [d], site)
            event.reports = reports
            return self.wrap(d, Note(None, event))

        result, reports = self.listen(fn, *map(lowered, args))
        return trees.replace(lifted, result)

    def read(self, parameter: Parameter) -> Tensor:
        self.parameters[parameter.weight_origin] = parameter
        return self.wrap(read(parameter, None).primal, Note(origins_of(parameter)))

    def held(self, t: Tensor, inner: Trace | None) -> Note:
        note = self.note_of(t)
        if note.origins and inner is not None:
            inner.accept(note.origins)
        return note._replace(origins=None)

    def convert(self, t: Tensor, how: str) -> Array:
        return t.primal

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        return HookHandle({}, hook)

    def note_on(self, x: object) -> Note | None:
        """The note on a result or a gradient, if it has one."""
        if type(x) is Partial:
            return _watch_note(x.value)
        return _watch_note(current(x)) if isinstance(x, Tensor) else None


class _Log(NamedTuple):
    """The `call` of `np.errstate`, to which NumPy writes its warnings. The first three are kept."""

    watch: Watch

    def write(self, text: str) -> None:
        if len(self.watch.reports) < 3:
            text = text.strip().removeprefix("Warning: ")
            self.watch.reports.append(f"{text}, at {user_location()}")
