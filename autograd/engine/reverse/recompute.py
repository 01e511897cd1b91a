"""`recompute`: frees a function's residuals, and runs it again in the backward pass to get them.

The graph itself stays, between two checkpoints:

    the tape, oldest first:   drop, the function's nodes (without residuals), refill

The backward pass meets `refill` first, which runs the function on a scratch tape and moves the
residuals into the original nodes. Then those nodes run, and `drop` frees their residuals again.
So captured weights, hooks and writes need no special care.
"""

import collections
import contextvars
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from autograd.core import labels, trees
from autograd.core.naming import name_of
from autograd.core.origins import Origin
from autograd.core.parameter import Parameter, Reading, Rereading
from autograd.core.tensor import ACTIVE, Tensor, current, enclosing, raw, twin
from autograd.core.types import ArrayType, NDArray, Tree
from autograd.engine.mutation import buffers, views
from autograd.engine.mutation.loans import Loan
from autograd.engine.mutation.shadows import SHADOWS, Shadow
from autograd.engine.randomness import Draws
from autograd.engine.reverse.nodes import FuncBackwardNode, HookBackwardNode
from autograd.engine.reverse.tape import Tape, is_small
from autograd.engine.reverse.variables import (
    LEAF,
    BackwardNode,
    FuncVariable,
    GradientSums,
    GradMeta,
    new_variables,
)
from autograd.kernels import backend
from autograd.ops.array.indexing import getitem, setitem

ResultT = TypeVar("ResultT")

# The types that stand, among the residuals, for a value that no rule reads.
_PLACEHOLDERS = frozenset({type(None), ArrayType, GradMeta, FuncVariable})
_NOT_WORTH_DROPPING = _PLACEHOLDERS | {
    bool,
    int,
    float,
    complex,
    str,
    tuple,
    np.float32,
    np.float64,
}


class _Snapshot:
    """A plain argument, which its owner may change before the second run."""

    def __init__(self, array: NDArray) -> None:
        self.values = backend.compact_copy(array)
        # BLAS and NumPy's loops round differently on other strides. So if the copy has other
        # strides, the original is used again for as long as it is unchanged.
        self.strided = array if array.strides != self.values.strides else None

    def restored(self) -> NDArray:
        if self.strided is not None and backend.same_bytes(self.strided, self.values):
            return self.strided
        return backend.compact_copy(self.values)


def _frozen(x: Tree) -> Tree:
    """The argument `x` with its present value, which later writes to `x` do not change."""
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


def _thawed(x: object) -> object:
    """A frozen argument as the function should get it, which may write to it."""
    if isinstance(x, _Snapshot):
        return x.restored()
    return _frozen(x) if isinstance(labels.bare(x), Tensor) else x


def _map_keeping_aliases(convert: Callable[[object], object], tree: Tree) -> Tree:
    """`tree` with each leaf converted. A leaf that occurs twice is still one object afterwards."""
    leaves, structure = trees.flatten(tree)
    new = {key: convert(x) for key, x in {id(x): x for x in leaves}.items()}
    return trees.unflatten(structure, [new[id(x)] for x in leaves])


def _settled(result: Tree) -> list[Tensor]:
    """The current Tensors in `result`. Reading a stale view may add to the tape."""
    leaves = map(labels.bare, trees.flatten(result)[0])
    return [current(x) for x in leaves if isinstance(x, Tensor)]


def _nodes_to_drop(entries: Sequence[GradMeta], keeps_indices: bool) -> list[BackwardNode]:
    """The nodes whose residuals are worth dropping. The others keep those of the first run."""
    found = []
    for entry in entries:
        node = entry.node if type(entry) is FuncVariable else None
        if node is None or node is LEAF or node.saved is None:
            continue
        if keeps_indices and isinstance(node, FuncBackwardNode) and node.op in (getitem, setitem):
            continue
        # A tuple at position 0 holds several outputs. Elsewhere a tuple is a shape or a key.
        if isinstance(node, FuncBackwardNode) and type(node.saved[0]) is not tuple:
            if _NOT_WORTH_DROPPING.issuperset(map(type, node.saved)):
                continue
        found.append(node)
    return found


def _fingerprint(results: Sequence[Tensor], nodes: Sequence[BackwardNode]) -> list[object]:
    """A summary on which the two runs must agree.

    It has the nodes' names, and checksums of the results and of the nodes' constants. The other
    residuals follow from those, unless the function added noise that no result shows. To catch
    that case cheaply, the summary has only a sample of each.
    """
    known: dict[tuple[int, bool], object] = {}  # One array is often saved by several nodes.

    def mark(x: Any, whole: bool) -> object:
        x = raw(x)
        if not backend.is_array(x):
            return repr(x) if isinstance(x, int | float | complex | slice) else None
        key = id(x), whole
        if backend.on_device(x):
            return known.get(key) or known.setdefault(key, backend.Glimpse(x))
        if key not in known:
            digest = backend.checksum(x) if whole or not x.size else hash(backend.sample(x))
            known[key] = x.shape, digest
        return known[key]

    marks = [mark(x, True) for x in results]
    for node in nodes:
        marks.append(node.name)
        tracked = [0, *[k + 1 for k, _ in node.inputs]]
        for k, x in enumerate(node.saved if isinstance(node.saved, tuple | list) else ()):
            if type(x) is tuple or type(x) is list:
                marks += [mark(item, k not in tracked) for item in x]
            elif type(x) not in _PLACEHOLDERS:
                marks.append(mark(x, k not in tracked))
    return marks


class _Segment:
    """One call of the function, and all that is needed to repeat it."""

    def __init__(
        self, fn: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
    ) -> None:
        self.fn = fn
        # The containers are copied too, because the caller may append to a list that it passed.
        self.arguments = _map_keeping_aliases(_frozen, (args, kwargs))
        self.draws = Draws(fn, args, kwargs)
        self.traces = [(trace, trace.weights) for trace in enclosing(ACTIVE.get())]
        self.parameters: dict[Origin, Tensor] = {}
        # Whether the nodes of indexing keep their residuals. A write to an argument that is a view
        # indexes its root, whereas the second run has only the view's own elements.
        self.keeps_indices = False

    def copy_argument(self, loan: Loan) -> None:
        """Copy a large plain argument, which is about to be changed."""
        array, loan.is_open = loan.array, False
        self.arguments = _map_keeping_aliases(
            lambda x: _Snapshot(array) if x is array else x, self.arguments
        )

    def recomputed_residuals(self, expected: list[object]) -> list[object]:
        """Run the function again, and return the residuals of each node that dropped its own.

        The traces are reopened meanwhile, in such a way that no interrupt can leave one open.
        """
        tape = next(trace for trace, _ in self.traces if isinstance(trace, Tape))
        closed = [(trace, weights) for trace, weights in self.traces if trace.closed]
        held = tape.variables, tape.hooks, tape.checkpoints, tape.uncopied
        try:
            tape.variables, tape.hooks, tape.checkpoints, tape.uncopied = (
                new_variables(),
                {},
                [],
                [],
            )
            for trace, weights in closed:
                trace.closed, trace.weights = False, weights
            return contextvars.copy_context().run(self._run, tape, expected)
        finally:
            for trace, _ in closed:
                trace.closed, trace.weights = True, {}
            if tape.variables is not held[0]:
                tape.release()
            tape.variables, tape.hooks, tape.checkpoints, tape.uncopied = held

    def _run(self, tape: Tape, expected: list[object]) -> list[object]:
        ACTIVE.set(self.traces[0][0])
        with self.draws.again(), Rereading(self.parameters):
            args, kwargs = _map_keeping_aliases(_thawed, self.arguments)
            results = _settled(self.fn(*args, **kwargs))
            tape.check_uncopied()  # The fingerprint would miss a buffer that the function reuses.
            nodes = _nodes_to_drop(tape.variables.made(), self.keeps_indices)
            if not backend.agree(_fingerprint(results, nodes), expected):
                raise RuntimeError(
                    f"recompute ran {name_of(self.fn)} again for the backward pass, and it did not "
                    "compute the same. Pass whatever changes between the runs, such as random "
                    "numbers or a loop variable, as an argument."
                )
            return [node.saved for node in nodes]


class _WriteState(NamedTuple):
    """The state of one Tensor argument, which differs after the function has written to it."""

    write_count: int  # Of its root.
    is_view: bool
    shares_root: bool  # With another argument.


def _write_states(leaves: Sequence[object]) -> list[_WriteState]:
    tensors = list({id(x): x for x in leaves if isinstance(x, Tensor)}.values())
    roots = list(map(views.root_of, tensors))
    counts = collections.Counter(map(id, roots))
    return [
        _WriteState(root.write_count, root is not t, counts[id(root)] > 1)
        for t, root in zip(tensors, roots, strict=True)
    ]


def _shadow_uses() -> dict[Shadow, int]:
    return {shadow: shadow.uses for shadow in list(SHADOWS.values())}


def _checkpoint(tape: Tape, callback: Callable[..., None], saved: _Segment | None) -> None:
    """Have every backward pass call `callback` when it arrives at this point of the tape."""
    variable = FuncVariable(HookBackwardNode("recompute", callback, saved, ()), ())
    tape.variables.append(variable)
    tape.checkpoints.append(variable)


def run(
    fn: Callable[..., ResultT], args: Sequence[object], kwargs: Mapping[str, object]
) -> ResultT:
    """`fn(*args, **kwargs)`, without its residuals on the innermost tape."""
    tapes = [trace for trace in enclosing(ACTIVE.get()) if isinstance(trace, Tape)]
    if not tapes:
        return fn(*args, **kwargs)
    if SHADOWS and any(map(buffers.is_window, trees.flatten((args, kwargs))[0])):
        return _run_on_snapshots(fn, args, kwargs)
    tape, *outer = tapes
    segment = _Segment(fn, args, kwargs)
    leaves = trees.flatten((args, kwargs))[0]
    before = _write_states(leaves)
    for x in leaves:
        if backend.is_buffer(x) and not is_small(x):
            tape.uncopied.append(Loan(x, segment.copy_argument))
    nodes: list[BackwardNode] = []

    def drop(*_: object) -> None:
        for node in nodes:
            node.saved = None

    _checkpoint(tape, drop, None)  # A retained tape must not keep the refilled residuals.
    start, uncopied = len(tape.variables), len(tape.uncopied)
    lengths = [len(each.variables) for each in outer]
    shadows = _shadow_uses()
    with Reading() as reading:
        result = fn(*args, **kwargs)
        results = _settled(result)
        if lengths != [len(each.variables) for each in outer]:
            return result  # An outer tape keeps these values anyway, and would record both runs.
        if not _shadow_uses().items() <= shadows.items():
            return result  # It has used a plain array's tracked values, which may change again.
        after = _write_states(leaves)
        written = [old for old, new in zip(before, after, strict=True) if old != new]
        if any(state.shares_root for state in written):
            return result  # A second run would get separate arrays, so the residuals must stay.
        variables, stop = tape.variables, len(tape.variables)
        segment.keeps_indices = any(state.is_view for state in written)
        nodes += _nodes_to_drop(variables.made(start), segment.keeps_indices)
        expected = _fingerprint(results, nodes)
    segment.parameters = reading.seen
    segment.draws.keep_used()
    if not segment.keeps_indices:
        del tape.uncopied[uncopied:]
    drop()

    def refill(saved: _Segment, g: object, sums: GradientSums) -> None:
        # The run is skipped if no gradient has arrived. True is only a checkpoint's stand-in.
        arrived = (sums.get(entry, True) is not True for entry in variables.made(start, stop))
        if any(arrived) or sums.reaches_flat(start, stop):
            for node, values in zip(nodes, saved.recomputed_residuals(expected), strict=True):
                node.saved = values

    _checkpoint(tape, refill, segment)
    return result


def _run_on_snapshots(
    fn: Callable[..., ResultT], args: Sequence[object], kwargs: Mapping[str, object]
) -> ResultT:
    """`run`, for arguments that stand for plain arrays. Those get its writes afterwards."""
    windows = [x for x in trees.flatten((args, kwargs))[0] if buffers.is_window(x)]
    arrays = [buffers.behind(x) for x in windows]
    if any(backend.overlap(raw(a), raw(b)) for a, b in itertools.combinations(arrays, 2)):
        return fn(*args, **kwargs)
    copies = {id(x): twin(current(x)) for x in windows}
    result = run(fn, *trees.replace(lambda x: copies.get(id(x), x), (args, kwargs)))
    for x in windows:
        if copies[id(x)].write_count:
            views.assign(x, copies[id(x)])
    originals = {id(copies[id(x)]): x for x in windows}
    return trees.replace(lambda y: originals.get(id(y), y), result)
