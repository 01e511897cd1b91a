"""`debug_nans`'s trace. It lies outside every transform, so it sees the ops of their rules too."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.core import trees
from autograd.core.frames import Location, user_location
from autograd.core.hooks import Hook, HookHandle
from autograd.core.naming import name_of
from autograd.core.op import INPLACE, Op
from autograd.core.origins import NO_ORIGINS, Origin
from autograd.core.parameter import BindsParameters, Parameter, read
from autograd.core.partial import Partial, value_of
from autograd.core.plain import is_inexact
from autograd.core.tensor import UNTRACKED, NotingTrace, Tensor, Trace, current, raw, wrap
from autograd.core.types import Array
from autograd.engine.nans.sites import Site, SitedNode, is_floating, site_of
from autograd.engine.reverse.nodes import FuncBackwardNode, HookBackwardNode
from autograd.engine.reverse.tape import Tape
from autograd.engine.reverse.variables import BackwardNode
from autograd.kernels import backend

_order = itertools.count()


class Event:
    """A step whose result is not all finite. Its arrays are copies on the host."""

    def __init__(self, op: Op | None, args: Sequence[Any], outs: Sequence[Any], site: Site) -> None:
        self.order = next(_order)
        self.op = op  # None for Python code that is not made of ops
        self.notes: list[Note | None] = [x.trace_note if _is_watched(x) else None for x in args]
        self.args, self.outs = [on_host(x) for x in args], [on_host(y) for y in outs]
        self.site = site._replace(operands=[(name, on_host(x)) for name, x in site.operands])
        self.reports: list[str] = []  # NumPy's, from such code


class Note(NamedTuple):
    origins: frozenset[Origin] | None  # None: unwatched, this would be a plain array
    event: Event | None = None
    output: int = 0  # among the event's results


_PLAIN = Note(None)


def on_host(x: Any) -> Any:
    x = raw(x)
    return backend.to_device(x, "cpu") if backend.is_array(x) else x


def is_bad(x: Any) -> bool:
    with backend.at(raw(x)):
        return is_floating(x) and not np.isfinite(raw(x)).all()


def _is_watched(x: Any) -> bool:
    return type(x) is Tensor and type(x.traced_by) is Watch


class Watch(NotingTrace[Note], BindsParameters):
    """Its note on a Tensor leads back to the step that made it, if it is not all finite."""

    inspects = True

    def __init__(self) -> None:
        super().__init__()
        self.nan_watch = self
        self.reports: list[str] = []  # of floating-point errors in code that runs on plain arrays
        self.parameters: dict[Origin, Parameter] = {}  # those that were read

    def lift(self, x: Any) -> Any:
        """A plain floating array, or a gradient made of them, as a Tensor of this trace."""
        if type(x) is list:
            return [self.lift(one) for one in x]
        if type(x) is Partial:
            return Partial(self.lift(x.value), x.live)
        plain = backend.is_array(x) and is_inexact(x) and not self.closed
        return wrap(x, self, _PLAIN) if plain else x

    def process(self, op: Op, args: Sequence[Any]) -> Any:
        values = [raw(x) for x in args]
        known = [
            x.trace_note.origins if op.differentiable(k) else NO_ORIGINS
            for k, x in enumerate(args)
            if isinstance(x, Tensor) and x.trace_note.origins is not None
        ]
        origins = NO_ORIGINS.union(*known) if known else None
        if op.overwrites:  # a site may still hold the old values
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
            return wrap(y, self, note)
        return y if note.origins is None else wrap(y, UNTRACKED, NO_ORIGINS)

    def listen(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> tuple[Any, list[str]]:
        """The result of `fn`, and the floating-point warnings that NumPy would have shown."""
        outer, self.reports = self.reports, []
        modes: Any = {kind: "log" for kind, mode in np.geterr().items() if mode != "raise"}
        try:
            with np.errstate(**{**modes, "under": "ignore"}, call=_Log(self)):
                return fn(*args, **kwargs), self.reports
        finally:
            self.reports = outer

    def observe(self, trace: Any) -> None:
        """Make the transform that is starting send the ops on its values through this trace."""
        trace.nan_watch = self
        if not trace.differentiates and not trace.batched:
            return
        process = trace.process

        def lifting(op: Op, args: Sequence[Any]) -> Any:
            own = [isinstance(x, Tensor) and x.traced_by is trace for x in args]
            pairs = zip(args, own, strict=True)
            args = [
                wrap(self.lift(x.primal), trace, x.trace_note) if flag else x for x, flag in pairs
            ]
            if not isinstance(trace, Tape):
                return process(op, args)
            count, out = len(trace.variables), process(op, args)
            for entry in trace.variables[count : count + 1]:
                entry.variable.node = self._sited(entry.variable.node, site_of(op, args))
            return out

        trace.process = lifting
        trace.unary = functools.partial(Trace.unary, trace)
        trace.binary = functools.partial(Trace.binary, trace)

    def _sited(self, node: Any, site: Site) -> BackwardNode:
        site = site._replace(operands=[(name, raw(x)) for name, x in site.operands])
        if type(node) is FuncBackwardNode:
            node = SitedNode(node.op, node.saved, node.inputs)
            node.site, node.lift = site, self.lift
        elif type(node) is HookBackwardNode:
            site = site._replace(rules=(*site.rules, "backward"))
            node.callback = functools.partial(self._unwatched, site, node.callback)
        assert isinstance(node, BackwardNode)
        return node

    def run_hook(self, hook: Hook, g: Array) -> Any:
        code = getattr(hook, "__code__", None)
        where = user_location() if code is None else Location(code.co_filename, code.co_firstlineno)
        return self._unwatched(Site(f"the hook {name_of(hook)}", None, where, []), hook, g)

    def _unwatched(self, site: Site, fn: Callable[..., Any], *args: Any) -> Any:
        """Call the user's rule or hook with plain arrays, as it would be called otherwise."""
        given: list[Any] = []

        def lowered(x: Any) -> Any:
            if type(x) is Partial:
                return Partial(lowered(x.value), x.live)
            if type(x) is list or type(x) is tuple:
                return type(x)(map(lowered, x))
            if not _is_watched(x) and not backend.is_array(x):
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
            return wrap(d, self, Note(None, event))

        result, reports = self.listen(fn, *map(lowered, args))
        return trees.replace(lifted, result)

    def read(self, parameter: Parameter) -> Tensor:
        self.parameters[parameter.weight_origin] = parameter
        return wrap(read(parameter, None).primal, self, Note(parameter.trace_note))

    def held(self, t: Tensor, inner: Trace | None) -> Note:
        meta = self.note_of(t)
        if meta.origins and inner is not None:
            inner.accept(meta.origins)
        return meta._replace(origins=None)

    def convert(self, t: Tensor, how: str) -> Any:
        return t.primal

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        return HookHandle({}, hook)

    def note_on(self, x: Any) -> Note | None:
        x = current(x) if isinstance(x, Tensor) else value_of(x)
        return x.trace_note if _is_watched(x) else None


class _Log(NamedTuple):
    watch: Watch

    def write(self, text: str) -> None:
        if len(self.watch.reports) < 3:
            text = text.strip().removeprefix("Warning: ")
            self.watch.reports.append(f"{text}, at {user_location()}")
