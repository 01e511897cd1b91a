"""`graph`: runs a function on a tape, and describes what a backward pass would find there."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from autograd.compiler.autodiff.graph import GraphBackwardNode
from autograd.core import trees
from autograd.core.hooks import Hook, HookHandle
from autograd.core.naming import name_of
from autograd.core.op import Op
from autograd.core.origins import Origin
from autograd.core.parameter import BindsParameters, Parameter, read
from autograd.core.plain import is_inexact
from autograd.core.tensor import Tensor, Trace, raw, wrap
from autograd.engine.differentiating import without_derivative
from autograd.engine.reverse.nodes import FakeBackwardNode, HookBackwardNode
from autograd.engine.reverse.tape import Tape
from autograd.engine.reverse.variables import LEAF, NO_DTYPE, FuncVariable, GradMeta
from autograd.kernels import backend
from autograd.transforms.drawing import Graph, Vertex
from autograd.transforms.recording import Recording
from autograd.transforms.selection import Selection, is_differentiable

_KINDS = {HookBackwardNode: "hook", GraphBackwardNode: "graph", FakeBackwardNode: "fake"}
_NO_PATH = "no output depends on it"


def _type(x: Any) -> str:
    return f"{x.dtype} {x.shape}"


def _weight(w: Parameter, pruned: str | None = None) -> Vertex:
    return Vertex("leaf", f"weight {w.name or '(unnamed)'}", [_type(w)], pruned=pruned)


class _Unrequested(BindsParameters):
    """Follows the other weights, whose ops never reach the tape, so that they can be shown.

    Its note on a Tensor is the Vertex, and whether a transform holds that Tensor as a constant.
    """

    def __init__(self, requested: Sequence[Parameter]) -> None:
        super().__init__()
        self.requested = {w.weight_origin for w in requested}
        self.found: dict[Origin, Vertex] = {}
        self.vertices: list[Vertex] = []
        self.uses: list[tuple[int, str, Vertex]] = []  # each with the tape's place and op

    def read(self, parameter: Parameter) -> Tensor | None:
        if parameter.weight_origin in self.requested or self.outer is not None:
            return None
        if parameter.weight_origin not in self.found:
            self.found[parameter.weight_origin] = _weight(parameter, "not requested")
            self.vertices.append(self.found[parameter.weight_origin])
        return wrap(
            read(parameter, None).primal, self, (self.found[parameter.weight_origin], False)
        )

    def held(self, t: Tensor, inner: Trace | None) -> Any:
        return t.trace_note[0], True

    def process(self, op: Op, args: Sequence[Any]) -> Any:
        notes = [x.trace_note for x in args if isinstance(x, Tensor)]
        out, inputs = op.forward(*map(raw, args)), [vertex for vertex, _ in notes]
        if any(held for _, held in notes):
            if isinstance(self.inner, Tape):
                self.uses += [(len(self.inner.variables), op.label(args), v) for v in inputs]
            return out
        outs = out if type(out) is tuple else (out,)
        if op.constant or not any(map(is_inexact, outs)):
            return without_derivative(out)
        kind = "hook" if op.opaque else "func"
        vertex = Vertex(kind, op.label(args), list(map(_type, outs)), inputs)
        vertex.pruned = "leads to no requested gradient"
        self.vertices.append(vertex)
        results = tuple(wrap(y, self, (vertex, False)) for y in outs)
        return results if type(out) is tuple else results[0]

    def convert(self, t: Tensor, how: str) -> Any:
        return t.primal

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        t.trace_note[0].hooks.append(name_of(hook))
        return HookHandle({}, hook)


def _buffers(saved: Any) -> Iterator[Any]:
    """The arrays that own the memory which a node keeps."""
    for x in trees.flatten(getattr(saved, "arguments", saved))[0]:  # `recompute` keeps those
        x = raw(x) if isinstance(x, Tensor) else getattr(x, "values", x)
        if backend.is_array(x):
            while backend.is_array(x.base):
                x = x.base
            yield x


def _leaves(run: Recording, selection: Selection, args: Sequence[Any]) -> list[tuple[Any, Vertex]]:
    vertices = [_weight(w, None if w.requires_grad else "frozen") for w in selection.weights]
    leaves, structure = trees.flatten(tuple(args))
    paths = zip(leaves, trees.paths(structure, "args"), strict=True)
    vertices += [Vertex("leaf", path, []) for x, path in paths if is_differentiable(x)]
    return [(source.meta, v) for source, v in zip(run.inputs.sources, vertices, strict=True)]


def _describe(run: Recording, leaves: list[tuple[Any, Vertex]], others: _Unrequested) -> Graph:
    tape = run.tape
    vertex: dict[GradMeta, Vertex] = {meta: v for meta, v in leaves if meta is not None}
    nodes = {entry: entry.node for entry in tape.variables if type(entry) is FuncVariable}
    tape.prune(run.root.inputs)
    needed = {meta.variable for _, meta in run.root.inputs}
    kept: dict[int, int] = {}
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
    for place, name, used in others.uses:
        v = vertex.get(tape.variables[place]) if place < len(tape.variables) else None
        if v is not None and v.name == name:
            v.inputs.append(used)
    root = Vertex("root", "output", [], [vertex[meta.variable] for _, meta in run.root.inputs])
    root.types = [_type(meta) for _, meta in run.root.inputs]
    frozen = [v for meta, v in leaves if meta is None]
    taped = [vertex[entry] for entry in nodes if entry in vertex]
    return Graph([*frozen, *others.vertices, *taped, root], sum(kept.values()))


def graph(fn: Callable[..., Any], *args: Any, weights: Any = None) -> Graph:
    """The backward graph of `fn(*args)`, by every floating argument and by `weights`.

    `str()` of it is a table, `.dot()` is Graphviz text, and notebooks draw it. `fn` runs once.
    There is no backward pass, so no hook fires.
    """
    selection = Selection("all", weights)
    passed = [x for x in trees.flatten(args)[0] if isinstance(x, Parameter)]
    with _Unrequested([*selection.weights, *passed]) as others:
        run = Recording(fn, selection, args, {}, has_aux=False)
        try:
            return _describe(run, _leaves(run, selection, args), others)
        finally:
            run.tape.release()
