"""Differentiates a compiled call under `grad`, which the tape then records as one graph node.

Note [Forward and backward programs]
------------------------------------
In `grad(jit(f))`, the tape runs other code between the call of `f` and its backward pass. So the
program of `f` is split in two. For `f = lambda x, w: np.exp(x) * w`, with only `x` tracked:

    program             forward             backward
    %0 = input          %0 = input          %0 = input          (w)
    %1 = input          %1 = input          %1 = input          (exp(x))
    %2 = exp(%0)        %2 = exp(%0)        %2 = input          (the cotangent)
    %3 = mul(%2, %1)    %3 = mul(%2, %1)    %3 = mul(%2, %0)
    return %3           return %3, %2       %4 = mul(%3, %1)
                                            return %4

No derivative rule is written for the IR. `split` replays the program under an ordinary tape, which
is itself under a `Tracer`, and then runs that tape's backward pass. The ops that the tracer sees
before the backward pass are the forward program, and the rest are the backward program.

The values of the forward program that the backward one reads are its *scope*, or residuals: here
`w` and `exp(x)`. The forward program returns those that it computes as extra outputs, the
`GraphBackwardNode` saves them, and the backward program takes them as its first inputs.

A cotangent may come with a mask of its live elements (see `core.partial`), or be missing. A second,
*masked* backward program serves those cases, so that the usual case pays nothing for masks.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from autograd.compiler.capture.tracing import Tracer
from autograd.compiler.ir.inlining import inline
from autograd.compiler.ir.liveness import needed_nodes
from autograd.compiler.ir.program import Program, Term, Value
from autograd.compiler.passes.rewriting import with_own_inputs
from autograd.core.partial import Gradient, Partial, keep, value_of
from autograd.core.tensor import ACTIVE, Tensor, raw
from autograd.core.types import Array, NDArray
from autograd.engine.differentiating import without_derivative
from autograd.engine.reverse.accumulation import accumulate
from autograd.engine.reverse.backward import back_propagate
from autograd.engine.reverse.nodes import GraphRoot
from autograd.engine.reverse.tape import Tape
from autograd.engine.reverse.variables import BackwardNode, GradientSums, GradMeta, Inputs
from autograd.kernels import backend
from autograd.ops.families import filled, zeros
from autograd.ops.shape import expand

Run: TypeAlias = Callable[[Sequence[Array]], list[Array]]  # It runs a program on any arrays.


class Pattern(NamedTuple):
    """The gradients that a call needs. Each pattern has a `Split` of its own."""

    tracked: tuple[int, ...]  # The positions of the inputs that need a gradient.
    needs_masks: bool  # Whether the gradients go on to earlier ops, which need their masks.


def _tracked_inputs(tape: Tape, inputs: Sequence[Array]) -> dict[int, Tensor]:
    return {k: x for k, x in enumerate(inputs) if isinstance(x, Tensor) and x.traced_by is tape}


def pattern(tape: Tape, inputs: Sequence[Array]) -> Pattern:
    tracked = _tracked_inputs(tape, inputs)
    are_leaves = all(tape.note_of(x).variable.is_leaf for x in tracked.values())
    return Pattern(tuple(tracked), not are_leaves)


class InputGradient(NamedTuple):
    """Where a backward program leaves the gradient of one input of the forward program."""

    input: int
    value: int  # The position of the gradient among the outputs.
    mask: int | None  # The position of its mask, if it has one.


class Backward(NamedTuple):
    """A program from the scope and the outputs' cotangents to the inputs' gradients."""

    run: Run
    results: list[InputGradient]


class Split(NamedTuple):
    """A program as a forward and a backward half; see Note [Forward and backward programs]."""

    forward: Run  # It gives the program's outputs, and then the computed part of the scope.
    output_count: int
    kept_inputs: list[int]  # The positions of the inputs with which the scope starts.
    tracked: list[int]  # The positions of the outputs that have a derivative.
    depends_on: list[set[int]]  # For each of those outputs, the inputs that it depends on.
    dense: Backward  # It serves when each of those outputs has a cotangent with no mask.
    masked: Backward | None  # It takes a mask after each cotangent. A lone scalar needs none.

    def record(self, tape: Tape, inputs: Sequence[Array]) -> list[Array]:
        """Run the forward program, and record it on `tape` as one node."""
        own = _tracked_inputs(tape, inputs)
        values = [own[k].primal if k in own else x for k, x in enumerate(inputs)]
        results = self.forward(values)
        kept = [values[k] if k in own else tape.protect(values[k]) for k in self.kept_inputs]
        outputs = [without_derivative(y) for y in results[: self.output_count]]
        if self.tracked:
            metas = [(k, tape.note_of(x)) for k, x in own.items()]
            ys = tuple(results[k] for k in self.tracked)
            node = GraphBackwardNode(self, [*kept, *results[self.output_count :]], metas, ys)
            for k, y in zip(self.tracked, tape.record(node, ys), strict=True):
                outputs[k] = y
        return outputs


class GraphBackwardNode(BackwardNode):
    """The node of a whole compiled call. It saves the scope."""

    __slots__ = ("split", "types")

    def __init__(self, split: Split, scope: list[Array], inputs: Inputs, ys: Sequence[Array]):
        self.split, self.saved, self.inputs = split, scope, inputs
        self.types = [(y.shape, y.dtype) for y in ys]

    @property
    def name(self) -> str:
        return "jit"

    def backward(self, g: Sequence[Gradient | None], sums: GradientSums) -> None:
        split, live = self.split, None
        masks = [one.live if type(one) is Partial else None for one in g]
        present = [value_of(one) for one in g if one is not None]
        if split.masked is None or (len(present) == len(g) and all(m is None for m in masks)):
            program, seeds, live = split.dense, present, masks[0]
        else:
            program, seeds = split.masked, []
            neighbour = present[0]  # New arrays go on its device.
            for one, mask, (shape, dtype) in zip(g, masks, self.types, strict=True):
                whole = filled(shape, one is not None, bool, neighbour)
                seeds.append(zeros(shape, dtype, neighbour) if one is None else value_of(one))
                seeds.append(whole if mask is None else expand(mask, shape))
        found = program.run([*self.saved, *seeds])
        pairs = zip(g, split.depends_on, strict=True)
        reached = {k for one, positions in pairs if one is not None for k in positions}
        metas = dict(self.inputs)
        for k, value_at, mask_at in program.results:
            if k in reached:
                d = keep(
                    Partial(found[value_at], None if mask_at is None else found[mask_at]), live
                )
                assert type(d) is Partial
                d.owned = d.live is None and type(d.value) is np.ndarray
                accumulate(sums, metas[k], d, None)


def split(
    program: Program,
    wanted: Pattern,
    inputs: Sequence[Array],
    runnable: Callable[[Program], Run],
    always_masked: bool = False,
) -> Split | None:
    """Differentiate `program` by tracing a tape over it, or return None if that cannot be done.

    `runnable` compiles each of the resulting programs.
    """
    token = ACTIVE.set(None)
    tape = None
    try:
        # The cotangents are made up, so floating-point faults in this run mean nothing.
        with Tracer() as tracer, np.errstate(all="ignore"):
            tracer.drawing.is_rehearsal = True
            given = [tracer.input(_example(x)) for x in inputs]
            with Tape() as tape:
                tape.gives_masks = wanted.needs_masks
                for k in wanted.tracked:
                    given[k] = tape.leaf(given[k])
                ys = inline(program, given, in_place=False)
            tracked = {k: y for k, y in enumerate(ys) if tape.owns(y)}
            outputs = [tracer.operand(y) for y in ys]
            forward = Program(list(tracer.inputs), list(tracer.nodes), outputs)
            roots = list(tracked.values())
            root = GraphRoot([(j, tape.note_of(y)) for j, y in enumerate(roots)])
            leaves = {k: tape.note_of(given[k]) for k in wanted.tracked}
            is_lone = [y.shape for y in roots] in ([], [()]) and not always_masked
            variants = [False] if is_lone else [False, True]
            backwards = [
                _trace_backward(tracer, tape, root, leaves, roots, masked, wanted.needs_masks)
                for masked in variants
            ]
            depends_on = _dependencies(tape, root, leaves)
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
    computed = [x for x in read if not x.is_input]
    scope = [*[forward.inputs[k] for k in kept_inputs], *computed]
    dense, *masked = [
        Backward(runnable(_with_scope(scope, each)), results) for each, results in backwards
    ]
    run = runnable(forward._replace(outputs=[*outputs, *computed]))
    return Split(
        run, len(outputs), kept_inputs, list(tracked), depends_on, dense, next(iter(masked), None)
    )


def _with_scope(scope: Sequence[Value], backward: Program) -> Program:
    """`backward` with a new input for each value of the scope, so that no pass can see its op.

    This is not a pass: until then, `backward` is no well-formed program.
    """
    return with_own_inputs(backward._replace(inputs=[*scope, *backward.inputs]))


def _example(x: Array) -> NDArray:
    """Plain values for `x`. Under `vmap`, they are those of the first example."""
    value = raw(x)
    batches = value.ndim - x.ndim
    if batches and 0 in value.shape[:batches]:
        raise NotImplementedError
    return value[(0,) * batches] if batches else value


def _trace_backward(
    tracer: Tracer,
    tape: Tape,
    root: GraphRoot,
    leaves: Mapping[int, GradMeta],
    ys: Sequence[Tensor],
    takes_masks: bool,
    gives_masks: bool,
) -> tuple[Program, list[InputGradient]]:
    """Record one backward pass of `tape`, with the cotangents of `ys` as its inputs."""
    tracer.inputs, tracer.nodes = [], []
    seeds = []
    for y in ys:
        seed = tracer.input(backend.full(y.shape, 1, y.dtype, raw(y)))
        mask = tracer.input(backend.full(y.shape, True, bool, raw(y))) if takes_masks else None
        seeds.append(Partial(seed, mask))
    found = back_propagate(tape, root, seeds, retain=True, masks=gives_masks)
    outputs: list[Term] = []
    results = []
    for k, leaf in leaves.items():
        if (g := found.get(leaf)) is not None:
            live = g.live if type(g) is Partial else None
            mask_at = None if live is None else len(outputs) + 1
            results.append(InputGradient(k, len(outputs), mask_at))
            outputs += [tracer.operand(x) for x in (value_of(g), live) if x is not None]
    # The nodes still read values of the forward program, until `_with_scope` makes those inputs.
    return Program(tracer.inputs, needed_nodes(tracer.nodes, outputs), outputs), results


def _read_by(program: Program) -> list[Value]:
    used = [x for node in program.nodes for x in node.operands()]
    return used + [x for x in program.outputs if type(x) is Value]


def _dependencies(tape: Tape, root: GraphRoot, leaves: Mapping[int, GradMeta]) -> list[set[int]]:
    """For each tracked output, the positions of the inputs that it depends on."""
    bits = {leaf: 1 << k for k, leaf in leaves.items()}
    for entry in tape.variables:
        variable = entry.variable
        if variable not in bits:
            assert variable.node is not None
            bits[variable] = 0
            for _, meta in variable.node.inputs:
                bits[variable] |= bits[meta.variable]
    return [{k for k in leaves if bits[meta.variable] >> k & 1} for _, meta in root.inputs]
