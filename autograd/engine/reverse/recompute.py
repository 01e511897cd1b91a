"""Drops what a stretch of the tape saved, and runs its function again in backward to get it back.

The graph itself stays. So captured weights, hooks and writes need no care of their own: the second
run only refills the nodes of the first.
"""

import collections
import contextvars
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.core import labels, trees
from autograd.core.naming import name_of
from autograd.core.origins import Origin
from autograd.core.parameter import Parameter, Reading, Rereading
from autograd.core.tensor import ACTIVE, Tensor, current, enclosing, raw, twin
from autograd.core.types import ArrayType
from autograd.engine.mutation import views
from autograd.engine.randomness import Draws
from autograd.engine.reverse.nodes import FuncBackwardNode, HookBackwardNode
from autograd.engine.reverse.tape import Tape, is_small
from autograd.engine.reverse.variables import (
    LEAF,
    BackwardNode,
    FuncVariable,
    GradientSums,
    GradMeta,
)
from autograd.kernels import backend
from autograd.ops.array.indexing import getitem, setitem

_BLANK = frozenset(
    {type(None), ArrayType, GradMeta, FuncVariable}
)  # in place of what no rule reads
_SMALL = _BLANK | {bool, int, float, complex, str, tuple, np.float32, np.float64}


class _Snapshot:
    """A small plain argument, which its owner may change before the second run."""

    def __init__(self, array: Any) -> None:
        self.values = backend.compact_copy(array)
        # A copy has other strides, and with those BLAS and NumPy's loops round differently.
        self.strided = array if array.strides != self.values.strides else None

    def unchanged(self) -> bool:
        return self.strided is not None and backend.same_bytes(self.strided, self.values)


def _frozen(x: Any) -> Any:
    """`x` as it is now, whatever is written to it later."""
    if (held := labels.bare(x)) is not x:
        return labels.labelled_like(_frozen(held), x)
    if not isinstance(x, Tensor) or isinstance(x, Parameter):
        if backend.on_device(x) and is_small(x):
            return backend.compact_copy(x)
        return _Snapshot(x) if isinstance(x, np.ndarray) and is_small(x) else x
    now = current(x)
    frozen = twin(now)
    frozen.is_weak = x.is_weak
    return views.laid_out_as(frozen, x)


def _thawed(x: Any) -> Any:
    if isinstance(x, _Snapshot):
        return x.strided if x.unchanged() else backend.compact_copy(x.values)
    return _frozen(x) if isinstance(labels.bare(x), Tensor) else x


def _once_each(convert: Callable[[Any], Any], tree: Any) -> Any:
    """An array that is in `tree` twice is one array afterwards too, as writes and `is` can tell."""
    leaves, structure = trees.flatten(tree)
    new = {key: convert(x) for key, x in {id(x): x for x in leaves}.items()}
    return trees.unflatten(structure, [new[id(x)] for x in leaves])


def _checksum(x: Any) -> int:
    return zlib.crc32(np.ascontiguousarray(x).reshape(-1).view(np.uint8).data)


def _settled(result: Any) -> list[Tensor]:
    """The Tensors in `result`. Reading a view may add to the tape, so this comes first."""
    leaves = map(labels.bare, trees.flatten(result)[0])
    return [current(x) for x in leaves if isinstance(x, Tensor)]


def _holders(entries: Sequence[GradMeta], keeps_indices: bool) -> list[BackwardNode]:
    """The nodes that have something to drop. The others keep what the first run gave them."""
    found = []
    for entry in entries:
        node: Any = entry.node if type(entry) is FuncVariable else None
        if node is None or node is LEAF or node.saved is None:
            continue
        if keeps_indices and isinstance(node, FuncBackwardNode) and node.op in (getitem, setitem):
            continue
        # A tuple in first place is several outputs. Elsewhere it is a shape or a key.
        if isinstance(node, FuncBackwardNode) and type(node.saved[0]) is not tuple:
            if _SMALL.issuperset(map(type, node.saved)):
                continue
        found.append(node)
    return found


def _fingerprint(results: Sequence[Tensor], nodes: Sequence[BackwardNode]) -> list[Any]:
    """What two runs must agree on: the results, the nodes to refill, and their constants.

    The other saved values follow from those, unless noise was added that no result shows.
    A sample of each is there for that case.
    """
    sums: dict[tuple[int, bool], Any] = {}  # one array is often saved by several nodes

    def mark(x: Any, whole: bool) -> Any:
        x = raw(x)
        if not backend.is_array(x):
            return repr(x) if isinstance(x, int | float | complex | slice) else None
        key = id(x), whole
        if backend.on_device(x):
            return sums.get(key) or sums.setdefault(key, backend.Glimpse(x))
        if key not in sums:
            sums[key] = x.shape, _checksum(x) if whole or not x.size else hash(backend.sample(x))
        return sums[key]

    marks = [mark(x, True) for x in results]
    for node in nodes:
        marks.append(node.name)
        tracked = [0, *[k + 1 for k, _ in node.inputs]]
        for k, x in enumerate(node.saved if isinstance(node.saved, tuple | list) else ()):
            if type(x) is tuple or type(x) is list:
                marks += [mark(item, k not in tracked) for item in x]
            elif type(x) not in _BLANK:
                marks.append(mark(x, k not in tracked))
    return marks


class _Segment:
    """One call of the function, and all that is needed to make it again."""

    def __init__(self, fn: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self.fn = fn
        # New containers too, since the caller may go on to add to a list that it passed.
        self.arguments = _once_each(_frozen, (args, kwargs))
        self.draws = Draws(fn, args, kwargs)
        self.traces = [(trace, trace.weights) for trace in enclosing(ACTIVE.get())]
        self.parameters: dict[Origin, Tensor] = {}
        # A write to a view indexes its root, where the second run has only the view's own values.
        self.keeps_indices = False

    def saved_again(self, expected: list[Any]) -> list[Any]:
        """Reopen the traces for a second run, such that no interrupt can leave one open."""
        tape = next(trace for trace, _ in self.traces if isinstance(trace, Tape))
        closed = [(trace, weights) for trace, weights in self.traces if trace.closed]
        held = tape.variables, tape.hooks, tape.checkpoints, tape.watched
        try:
            tape.variables, tape.hooks, tape.checkpoints, tape.watched = [], {}, [], []
            for trace, weights in closed:
                trace.closed, trace.weights = False, weights
            return contextvars.copy_context().run(self._run, tape, expected)
        finally:
            for trace, _ in closed:
                trace.closed, trace.weights = True, {}
            if tape.variables is not held[0]:
                tape.release()
            tape.variables, tape.hooks, tape.checkpoints, tape.watched = held

    def _run(self, tape: Tape, expected: list[Any]) -> list[Any]:
        ACTIVE.set(self.traces[0][0])
        with self.draws.again(), Rereading(self.parameters):
            args, kwargs = _once_each(_thawed, self.arguments)
            results = _settled(self.fn(*args, **kwargs))
            tape.check_watched()  # both runs would agree on a buffer that the function reuses
            nodes = _holders(tape.variables, self.keeps_indices)
            if not backend.agree(_fingerprint(results, nodes), expected):
                raise RuntimeError(
                    f"recompute ran {name_of(self.fn)} again for the backward pass, and it did not "
                    "compute the same. Pass whatever changes between the runs, such as random "
                    "numbers or a loop variable, as an argument."
                )
            return [node.saved for node in nodes]


def _versions(leaves: Sequence[Any]) -> list[tuple[int, bool, bool]]:
    """For each Tensor: its array's count of writes, if it is a view, and if another shares it."""
    tensors = list({id(x): x for x in leaves if isinstance(x, Tensor)}.values())
    roots = list(map(views.root_of, tensors))
    counts = collections.Counter(map(id, roots))
    return [
        (root.write_count, root is not t, counts[id(root)] > 1)
        for t, root in zip(tensors, roots, strict=True)
    ]


def _checkpoint(tape: Tape, callback: Callable[..., None], saved: Any) -> None:
    variable = FuncVariable(HookBackwardNode("recompute", callback, saved, ()), ())
    tape.variables.append(variable)
    tape.checkpoints.append(variable)


def run(fn: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    tapes = [trace for trace in enclosing(ACTIVE.get()) if isinstance(trace, Tape)]
    if not tapes:
        return fn(*args, **kwargs)
    tape, *outer = tapes
    segment = _Segment(fn, args, kwargs)
    leaves = trees.flatten((args, kwargs))[0]
    before = _versions(leaves)
    for x in leaves:
        if backend.is_array(x) and not is_small(x):
            tape.protect(x)
    nodes: list[BackwardNode] = []

    def drop(*_: Any) -> None:
        for node in nodes:
            node.saved = None

    _checkpoint(tape, drop, None)  # a retained tape must not keep what was refilled
    start, watched = len(tape.variables), len(tape.watched)
    lengths = [len(each.variables) for each in outer]
    with Reading() as reading:
        result = fn(*args, **kwargs)
        results = _settled(result)
        if lengths != [len(each.variables) for each in outer]:
            return result  # an outer tape holds these values anyway, and would add a second set
        written = [old for old, new in zip(before, _versions(leaves), strict=True) if old != new]
        if any(shared for _, _, shared in written):
            return result  # a second run would get separate arrays, so keep what this one saved
        recorded = tape.variables[start:]
        segment.keeps_indices = any(is_view for _, is_view, _ in written)
        nodes += _holders(recorded, segment.keeps_indices)
        expected = _fingerprint(results, nodes)
    segment.parameters = reading.seen
    segment.draws.keep_used()
    if not segment.keeps_indices:
        del tape.watched[watched:]
    drop()

    def refill(saved: _Segment, g: Any, sums: GradientSums) -> None:
        if any(sums.get(entry, True) is not True for entry in recorded):
            for node, values in zip(nodes, saved.saved_again(expected), strict=True):
                node.saved = values

    _checkpoint(tape, refill, segment)
    return result
