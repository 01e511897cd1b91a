"""Drops what a stretch of the tape saved, and runs its function again in backward to get it back.

The graph itself stays. So captured weights, hooks and writes need no care of their own: the second
run only refills the nodes of the first.
"""

import contextlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.parameter import Parameter, Reading, Rereading
from autograd.core.tensor import WEAK, Tensor, current, raw, wrap
from autograd.core.trace import ACTIVE, Origin, enclosing
from autograd.engine.accumulation import Pass
from autograd.engine.hooks import name_of
from autograd.engine.nodes import BackwardNode, FuncBackwardNode, HookBackwardNode
from autograd.engine.randomness import Draws
from autograd.engine.tape import COPY_LIMIT, Tape
from autograd.engine.variables import FuncVariable, GradMeta
from autograd.kernels import backend
from autograd.ops.shape import clone


class _Snapshot:
    """A small plain argument, which its owner may change before the second run."""

    def __init__(self, array: Any) -> None:
        self.values = array.copy("K")
        # A copy has other strides, and with those BLAS and NumPy's loops round differently.
        self.strided = array if array.strides != self.values.strides else None

    def unchanged(self) -> bool:
        return self.strided is not None and self.strided.tobytes() == self.values.tobytes()


def _frozen(x: Any) -> Any:
    """`x` as it is now, whatever is written to it later."""
    if not isinstance(x, Tensor) or isinstance(x, Parameter):
        return _Snapshot(x) if isinstance(x, np.ndarray) and x.nbytes <= COPY_LIMIT else x
    now = current(x)
    frozen = wrap(now._value, now._trace, now._meta)
    frozen._alias = WEAK if x._alias is WEAK else None
    return frozen


def _thawed(x: Any) -> Any:
    if isinstance(x, _Snapshot):
        return x.strided if x.unchanged() else x.values.copy("K")
    return _frozen(x) if isinstance(x, Tensor) else x


def _checksum(x: Any) -> int:
    host = backend.to_device(x, "cpu") if backend.on_device(x) else x
    return zlib.crc32(np.ascontiguousarray(host).reshape(-1).view(np.uint8).data)


def _settled(result: Any) -> list[Tensor]:
    """The Tensors in `result`. Reading a view may add to the tape, so this comes first."""
    return [current(x) for x in trees.flatten(result)[0] if isinstance(x, Tensor)]


def _fingerprint(results: Sequence[Tensor], entries: Sequence[GradMeta]) -> list[Any]:
    """What two runs must agree on: the graph, the results, and the constants that were saved.

    The other saved values follow from those, unless noise was added that no result shows.
    A sample of each is there for that case.
    """
    marks: list[Any] = []
    sums: dict[int, Any] = {}

    def mark(x: Any, whole: bool) -> Any:
        x = raw(x)
        if not backend.is_array(x):
            return repr(x) if isinstance(x, int | float | complex | slice | tuple) else None
        if id(x) not in sums:
            sums[id(x)] = x, _checksum(x) if whole or not x.size else hash(backend.sample(x))
        return sums[id(x)][1]

    marks += [mark(x, True) for x in results]
    for entry, node in zip(entries, map(_node, entries), strict=True):
        marks.append((entry.shape, entry.dtype, node and node.name))
        if node is not None and isinstance(node.saved, tuple | list):
            tracked = {0, *[k + 1 for k, _ in node.inputs]}
            for k, x in enumerate(node.saved):
                marks += [mark(leaf, k not in tracked) for leaf in _arrays_in(x)]
    return marks


def _computed(entries: Sequence[GradMeta]) -> list[GradMeta]:
    """`entries` without views and copies, which hold no arrays.

    Whether reading a captured array records one of those depends on the writes around it.
    """

    def only_reads(node: BackwardNode | None) -> bool:
        if not isinstance(node, FuncBackwardNode) or not (node.op.view or node.op is clone):
            return False
        return not any(backend.is_array(raw(x)) for x in node.saved)

    return [entry for entry in entries if not only_reads(_node(entry))]


def _arrays_in(x: Any) -> Sequence[Any]:
    nested = isinstance(x, tuple | list) and any(hasattr(item, "dtype") for item in x)
    return x if nested else [x]


def _node(entry: GradMeta) -> BackwardNode | None:
    node = entry.node if type(entry) is FuncVariable else None
    return node if isinstance(node, BackwardNode) else None


class _Segment:
    """One call of the function, and all that is needed to make it again."""

    def __init__(self, fn: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self.fn = fn
        # New containers too, since the caller may go on to add to a list that it passed.
        self.arguments = trees.map_leaves(_frozen, (args, kwargs))
        self.draws = Draws(fn, args, kwargs)
        self.traces = [(trace, trace.weights) for trace in enclosing(ACTIVE.get())]
        self.parameters: dict[Origin, Tensor] = {}

    @contextlib.contextmanager
    def _reopened(self, tape: Tape) -> Iterator[None]:
        closed = [(trace, weights) for trace, weights in self.traces if trace.closed]
        held = tape.variables, tape.hooks, tape.checkpoints, tape.watched
        tape.variables, tape.hooks, tape.checkpoints, tape.watched = [], {}, [], []
        for trace, weights in closed:
            trace.closed, trace.weights = False, weights
        token = ACTIVE.set(self.traces[0][0])
        try:
            yield
        finally:
            ACTIVE.reset(token)
            for trace, _ in closed:
                trace.closed, trace.weights = True, {}
            tape.release()
            tape.variables, tape.hooks, tape.checkpoints, tape.watched = held

    def saved_again(self, expected: list[Any]) -> list[Any]:
        tape = next(trace for trace, _ in self.traces if isinstance(trace, Tape))
        with self._reopened(tape), self.draws.again(), Rereading(self.parameters):
            args, kwargs = trees.map_leaves(_thawed, self.arguments)
            results = _settled(self.fn(*args, **kwargs))
            entries = _computed(tape.variables)
            if _fingerprint(results, entries) != expected:
                raise RuntimeError(
                    f"recompute ran {name_of(self.fn)} again for the backward pass, and it did not "
                    "compute the same. Pass whatever changes between the runs, such as random "
                    "numbers or a loop variable, as an argument."
                )
            return [node and node.saved for node in map(_node, entries)]


def _set_saved(entries: Sequence[GradMeta], values: Sequence[Any]) -> None:
    for node, saved in zip(map(_node, entries), values, strict=True):
        if node is not None:
            node.saved = saved


def _checkpoint(tape: Tape, callback: Callable[..., None], saved: Any) -> None:
    variable = FuncVariable(HookBackwardNode("recompute", callback, saved, ()), (), None)
    tape.variables.append(variable)
    tape.checkpoints.append(variable)


def run(fn: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    tapes = [trace for trace in enclosing(ACTIVE.get()) if isinstance(trace, Tape)]
    if not tapes:
        return fn(*args, **kwargs)
    tape, *outer = tapes
    segment = _Segment(fn, args, kwargs)
    for x in trees.flatten((args, kwargs))[0]:
        if isinstance(x, np.ndarray) and x.nbytes > COPY_LIMIT:
            tape.protect(x)
    entries: list[GradMeta] = []

    def drop(*_: Any) -> None:
        _set_saved(entries, [None] * len(entries))

    _checkpoint(tape, drop, None)  # a retained tape must not keep what was refilled
    start, watched = len(tape.variables), len(tape.watched)
    lengths = [len(each.variables) for each in outer]
    with Reading() as reading:
        result = fn(*args, **kwargs)
        results = _settled(result)
        if lengths != [len(each.variables) for each in outer]:
            return result  # an outer tape holds these values anyway, and would add a second set
        recorded = tape.variables[start:]
        entries += _computed(recorded)
        expected = _fingerprint(results, entries)
    segment.parameters = reading.seen
    segment.draws.keep_used()
    del tape.watched[watched:]
    drop()

    def refill(saved: _Segment, g: Any, sums: Pass) -> None:
        if any(sums.get(entry, True) is not True for entry in recorded):
            _set_saved(entries, saved.saved_again(expected))

    _checkpoint(tape, refill, segment)
    return result
