"""`graph`: runs a function on a tape, and describes the backward graph that it recorded."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from autograd.compiler.autodiff.graph import GraphBackwardNode
from autograd.core import trees
from autograd.core.hooks import Hook, HookHandle
from autograd.core.naming import name_of
from autograd.core.op import Op
from autograd.core.origins import Origin
from autograd.core.parameter import BindsParameters, Parameter, read
from autograd.core.plain import is_inexact
from autograd.core.tensor import NotingTrace, Tensor, Trace, raw
from autograd.core.types import Array, NDArray, OpArgument, Outputs, Shaped
from autograd.engine.differentiating import without_derivative
from autograd.engine.reverse.nodes import FakeBackwardNode, HookBackwardNode
from autograd.engine.reverse.tape import Tape
from autograd.engine.reverse.variables import LEAF, NO_DTYPE, FuncVariable, GradMeta
from autograd.kernels import backend
from autograd.transforms.drawing import Graph
from autograd.transforms.recording import Recording
from autograd.transforms.selection import Selection, is_differentiable
from autograd.transforms.types import Ts, Weights
from autograd.transforms.vertices import Vertex, VertexKind

_KINDS: dict[type, VertexKind] = {
    HookBackwardNode: "hook",
    GraphBackwardNode: "graph",
    FakeBackwardNode: "fake",
}
_NO_PATH = "no output depends on it"


def _type(x: Shaped) -> str:
    return f"{x.dtype} {x.shape}"


def _weight(w: Parameter, pruned: str | None = None) -> Vertex:
    return Vertex("leaf", f"weight {w.name or '(unnamed)'}", [_type(w)], pruned=pruned)


class _Note(NamedTuple):
    """The note on a Tensor that was computed from unrequested weights."""

    vertex: Vertex
    held: bool = False  # Whether an inner transform holds the Tensor as a constant.


class _Use(NamedTuple):
    """An op on the tape that took such a Tensor as a constant operand."""

    tape_index: int
    op_name: str
    operand: Vertex


class _Leaf(NamedTuple):
    """The vertex of a requested argument or weight."""

    meta: GradMeta | None  # A frozen weight has none.
    vertex: Vertex


class _Unrequested(NotingTrace[_Note], BindsParameters):
    """Follows the weights that were not requested, whose ops never reach the tape, to show them."""

    def __init__(self, requested: Sequence[Parameter]) -> None:
        super().__init__()
        self.requested = {w.weight_origin for w in requested}
        self.found: dict[Origin, Vertex] = {}
        self.vertices: list[Vertex] = []
        self.uses: list[_Use] = []

    def read(self, parameter: Parameter) -> Tensor | None:
        origin = parameter.weight_origin
        if origin in self.requested or self.outer is not None:
            return None
        if origin not in self.found:
            self.found[origin] = _weight(parameter, "not requested")
            self.vertices.append(self.found[origin])
        return self.wrap(read(parameter, None).primal, _Note(self.found[origin]))

    def held(self, t: Tensor, inner: Trace | None) -> _Note:
        return _Note(self.note_of(t).vertex, held=True)

    def process(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        notes = [self.note_of(x) for x in args if isinstance(x, Tensor)]
        out, inputs = op.forward(*map(raw, args)), [note.vertex for note in notes]
        if any(note.held for note in notes):
            if isinstance(self.inner, Tape):
                self.uses += [_Use(len(self.inner.variables), op.label(args), v) for v in inputs]
            return out
        outs = out if type(out) is tuple else (out,)
        if op.constant or not any(map(is_inexact, outs)):
            return without_derivative(out)
        kind: VertexKind = "hook" if op.opaque else "func"
        vertex = Vertex(kind, op.label(args), list(map(_type, outs)), inputs)
        vertex.pruned = "leads to no requested gradient"
        self.vertices.append(vertex)
        results = tuple(self.wrap(y, _Note(vertex)) for y in outs)
        return results if type(out) is tuple else results[0]

    def convert(self, t: Tensor, how: str) -> Array:
        return t.primal

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        self.note_of(t).vertex.hooks.append(name_of(hook))
        return HookHandle({}, hook)


def _buffers(saved: object) -> Iterator[NDArray]:
    """The arrays that own the memory of a node's residuals."""
    # The node of `recompute` keeps its residuals in the attribute `arguments`.
    for x in trees.flatten(getattr(saved, "arguments", saved))[0]:
        x = raw(x) if isinstance(x, Tensor) else getattr(x, "values", x)
        if backend.is_array(x):
            while backend.is_array(x.base):
                x = x.base
            yield x


def _leaves(run: Recording, selection: Selection, args: Sequence[object]) -> list[_Leaf]:
    vertices = [_weight(w, None if w.requires_grad else "frozen") for w in selection.weights]
    leaves, structure = trees.flatten(tuple(args))
    paths = zip(leaves, trees.paths(structure, "args"), strict=True)
    vertices += [Vertex("leaf", path, []) for x, path in paths if is_differentiable(x)]
    return [_Leaf(source.note, v) for source, v in zip(run.inputs.sources, vertices, strict=True)]


def _describe(run: Recording, leaves: list[_Leaf], others: _Unrequested) -> Graph:
    """Prune the tape, and make a vertex of each node, whether it was pruned or not."""
    tape = run.tape
    vertex: dict[GradMeta, Vertex] = {meta: v for meta, v in leaves if meta is not None}
    nodes = {entry: entry.node for entry in tape.variables if type(entry) is FuncVariable}
    tape.prune(run.root.inputs)
    needed = {meta.variable for _, meta in run.root.inputs}
    kept: dict[int, int] = {}  # The size of each buffer that a needed node saves, by its id.
    for entry, node in nodes.items():
        if node is LEAF:
            vertex.setdefault(entry, Vertex("leaf", "leaf", [])).types = []
        elif node is not None and (node.inputs or node.saved is not None):
            inputs = [vertex[meta.variable] for _, meta in node.inputs]
            vertex[entry] = Vertex(_KINDS.get(type(node), "func"), node.name, [], inputs)
            sizes = {id(x): x.nbytes for x in _buffers(node.saved)}
            vertex[entry].saved = sum(sizes.values())
            if entry.needs_grad:
                needed.update(meta.variable for _, meta in node.inputs)
                kept |= sizes
    for meta in tape.variables:
        if (v := vertex.get(meta.variable)) is not None:
            v.types += [] if meta.dtype is NO_DTYPE else [_type(meta)]
            v.hooks += [name_of(h) for group in tape.hooks.get(meta, ()) for h in group.values()]
            if meta.variable not in needed and meta not in tape.checkpoints:
                v.pruned = _NO_PATH
    for index, name, used in others.uses:
        v = vertex.get(tape.variables[index]) if index < len(tape.variables) else None
        if v is not None and v.name == name:
            v.inputs.append(used)
    root = Vertex("root", "output", [], [vertex[meta.variable] for _, meta in run.root.inputs])
    root.types = [_type(meta) for _, meta in run.root.inputs]
    frozen = [v for meta, v in leaves if meta is None]
    taped = [vertex[entry] for entry in nodes if entry in vertex]
    return Graph([*frozen, *others.vertices, *taped, root], sum(kept.values()))


def graph(fn: Callable[[*Ts], object], *args: *Ts, weights: Weights | None = None) -> Graph:
    """Run `fn` once, and describe its backward graph. No backward pass runs, so no hook fires.

    Args:
        fn: The function.
        *args: Its arguments. All of those that hold floats are leaves of the graph.
        weights: Parameters that are leaves too: one, a dict of them, or any other iterable.

    Returns:
        The graph. `str()` of it is a table, its `.dot()` is Graphviz text, and notebooks draw it.

    Example:
        >>> str(graph(lambda x: np.sum(np.exp(x)), np.ones(3))).splitlines()[-1]
        '3 nodes, 0 pruned, 24 B saved'
    """
    selection = Selection("all", weights)
    passed = [x for x in trees.flatten(args)[0] if isinstance(x, Parameter)]
    with _Unrequested([*selection.weights, *passed]) as others:
        run = Recording(fn, selection, args, {}, has_aux=False)
        try:
            return _describe(run, _leaves(run, selection, args), others)
        finally:
            run.tape.release()
