"""A compiled call under `grad`: a forward and a backward program, which meet in a scope."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.capture.tracing import Tracer
from autograd.compiler.ir.inlining import inline
from autograd.compiler.ir.liveness import needed_nodes
from autograd.compiler.ir.program import Program, Value
from autograd.compiler.passes.rewriting import rewrite
from autograd.core.partial import Partial, keep, value_of
from autograd.core.tensor import ACTIVE, Tensor, raw
from autograd.core.types import Array
from autograd.engine.differentiating import without_derivative
from autograd.engine.reverse.accumulation import accumulate
from autograd.engine.reverse.backward import back_propagate
from autograd.engine.reverse.fast_paths import FastTape
from autograd.engine.reverse.nodes import GraphRoot
from autograd.engine.reverse.tape import Tape
from autograd.engine.reverse.variables import BackwardNode, GradientSums, Inputs
from autograd.kernels import backend
from autograd.ops.families import filled, zeros
from autograd.ops.shape import expand

Run = Callable[[Sequence[Array]], list[Array]]


class Pattern(NamedTuple):
    tracked: tuple[int, ...]  # the inputs that need a gradient
    masks: bool  # whether those gradients go further, and so must tell what was discarded


def pattern(tape: Tape, inputs: Sequence[Array]) -> Pattern:
    tracked = [k for k, x in enumerate(inputs) if isinstance(x, Tensor) and x.traced_by is tape]
    return Pattern(tuple(tracked), not all(inputs[k].trace_note.variable.is_leaf for k in tracked))


class Backward(NamedTuple):
    """A program from the scope and the seeds to the gradients and their masks."""

    run: Run
    results: list[tuple[int, int, int | None]]  # an input, and its gradient's and mask's outputs


class Split(NamedTuple):
    forward: Run  # gives the outputs, and then those that go in the scope
    returned: int  # of the outputs
    kept_inputs: list[int]  # these go in the scope as they are, ahead of the others
    tracked: list[int]  # the outputs that have a gradient
    feeds: list[set[int]]  # for each of those, the inputs that it depends on
    dense: Backward  # for when every one of them has a gradient and nothing was discarded
    masked: Backward | None  # takes a mask after each seed; a lone scalar output needs none

    def record(self, tape: Tape, inputs: Sequence[Array]) -> list[Array]:
        own = [isinstance(x, Tensor) and x.traced_by is tape for x in inputs]
        values = [x.primal if flag else x for x, flag in zip(inputs, own, strict=True)]
        results = self.forward(values)
        kept = [values[k] if own[k] else tape.protect(values[k]) for k in self.kept_inputs]
        outputs = [without_derivative(y) for y in results[: self.returned]]
        if self.tracked:
            metas = [(k, x.trace_note) for k, x in enumerate(inputs) if own[k]]
            ys = tuple(results[k] for k in self.tracked)
            node = GraphBackwardNode(self, [*kept, *results[self.returned :]], metas, ys)
            for k, y in zip(self.tracked, tape.record(node, ys), strict=True):
                outputs[k] = y
        return outputs


class GraphBackwardNode(BackwardNode):
    """A whole compiled call. What it saves is its scope: the values that backward reads."""

    __slots__ = ("split", "types")

    def __init__(self, split: Split, scope: list[Array], inputs: Inputs, ys: Sequence[Array]):
        self.split, self.saved, self.inputs = split, scope, inputs
        self.types = [(y.shape, y.dtype) for y in ys]

    @property
    def name(self) -> str:
        return "jit"

    def backward(self, g: Sequence[Any], sums: GradientSums) -> None:
        split, live = self.split, None
        masks = [one.live if type(one) is Partial else None for one in g]
        if split.masked is None or all(x is not None and m is None for x, m in zip(g, masks)):  # noqa: B905
            program, seeds, live = split.dense, list(map(value_of, g)), masks[0]
        else:
            program, seeds = split.masked, []
            like = value_of(next(one for one in g if one is not None))
            for one, mask, (shape, dtype) in zip(g, masks, self.types, strict=True):
                whole = filled(shape, one is not None, bool, like)
                seeds.append(zeros(shape, dtype, like) if one is None else value_of(one))
                seeds.append(whole if mask is None else expand(mask, shape))
        found = program.run([*self.saved, *seeds])
        reached = {k for one, ks in zip(g, split.feeds, strict=True) if one is not None for k in ks}
        metas = dict(self.inputs)
        for k, value, mask in program.results:
            if k in reached:
                d = keep(Partial(found[value], None if mask is None else found[mask]), live)
                d.owned = d.live is None and type(d.value) is np.ndarray
                accumulate(sums, metas[k], d, None)


def split(
    program: Program, wanted: Pattern, inputs: Sequence[Array], runnable: Callable[[Program], Run]
) -> Split | None:
    """Differentiate `program` by tracing a tape over it. None if a gradient cannot pass."""
    token = ACTIVE.set(None)
    tape = None
    try:
        with Tracer() as tracer, np.errstate(all="ignore"):  # the seeds here are made up
            given = [tracer.input(_example(x)) for x in inputs]
            with FastTape() as tape:
                for k in wanted.tracked:
                    given[k] = tape.leaf(given[k])
                ys = inline(program, given, in_place=False)
            tracked = [k for k, y in enumerate(ys) if isinstance(y, Tensor) and y.traced_by is tape]
            outputs = [tracer.operand(y) for y in ys]
            forward = Program(list(tracer.inputs), list(tracer.nodes), outputs)
            root = GraphRoot([(j, ys[k].trace_note) for j, k in enumerate(tracked)])
            leaves = {k: given[k].trace_note for k in wanted.tracked}
            variants = [False] if [ys[k].shape for k in tracked] in ([], [()]) else [False, True]
            backwards = [
                _backward(
                    tracer, tape, root, leaves, [ys[k] for k in tracked], masked, wanted.masks
                )
                for masked in variants
            ]
            feeds = _feeds(tape, root, leaves)
    except NotImplementedError:
        return None
    finally:
        ACTIVE.reset(token)
        if tape is not None:
            tape.release()
    if tracer.failure is not None:
        return None
    earlier = {*forward.inputs, *forward.nodes}
    read = {x: None for each, _ in backwards for x in _read_by(each) if x in earlier}
    kept_inputs = [k for k, x in enumerate(forward.inputs) if x in read]
    made = [x for x in read if not x.is_input]
    scope = [*[forward.inputs[k] for k in kept_inputs], *made]
    dense, *masked = [Backward(runnable(_reading(scope, each)), found) for each, found in backwards]
    run = runnable(forward._replace(outputs=[*outputs, *made]))
    return Split(run, len(outputs), kept_inputs, tracked, feeds, dense, next(iter(masked), None))


def _reading(scope: Sequence[Value], backward: Program) -> Program:
    """`backward` with the scope as inputs of its own, which no pass can look behind."""
    whole = backward._replace(inputs=[*scope, *backward.inputs])
    fresh = [Value.input(x.shape, x.dtype) for x in whole.inputs]
    return rewrite(whole, lambda node: node, fresh)


def _example(x: Array) -> Any:
    """Plain values for `x`: under `vmap`, those of the first example."""
    value = raw(x)
    batches = value.ndim - x.ndim
    if batches and 0 in value.shape[:batches]:
        raise NotImplementedError
    return value[(0,) * batches] if batches else value


def _backward(
    tracer: Tracer,
    tape: Tape,
    root: GraphRoot,
    leaves: dict[int, Any],
    ys: Sequence[Tensor],
    masked: bool,
    masks: bool,
) -> tuple[Program, list[tuple[int, int, int | None]]]:
    tracer.inputs, tracer.nodes = [], []
    seeds: list[Any] = []
    for y in ys:
        seed = tracer.input(backend.full(y.shape, 1, y.dtype, raw(y)))
        live = tracer.input(backend.full(y.shape, True, bool, raw(y))) if masked else None
        seeds.append(Partial(seed, live))
    found = back_propagate(tape, root, seeds, retain=True, masks=masks)
    outputs: list[Any] = []
    results = []
    for k, leaf in leaves.items():
        if (g := found.get(leaf)) is not None:
            live = g.live if type(g) is Partial else None
            results.append((k, len(outputs), None if live is None else len(outputs) + 1))
            outputs += [tracer.operand(x) for x in (value_of(g), live) if x is not None]
    # It still reads values of the forward program, until `_reading` makes those its inputs.
    return Program(tracer.inputs, needed_nodes(tracer.nodes, outputs), outputs), results


def _read_by(program: Program) -> list[Value]:
    used = [x for node in program.nodes for x in node.operands()]
    return used + [x for x in program.outputs if type(x) is Value]


def _feeds(tape: Tape, root: GraphRoot, leaves: dict[int, Any]) -> list[set[int]]:
    bits = {leaf: 1 << k for k, leaf in leaves.items()}
    for entry in tape.variables:
        variable: Any = entry.variable
        if variable not in bits:
            bits[variable] = 0
            for _, meta in variable.node.inputs:
                bits[variable] |= bits[meta.variable]
    return [{k for k in leaves if bits[meta.variable] >> k & 1} for _, meta in root.inputs]
