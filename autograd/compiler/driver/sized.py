"""Runs a program that has Sizes; see Note [Sizes].

Fused code needs to know its shapes. So the program is cut into *stages*. A run of nodes whose
shapes are known is compiled, and each other node is applied as an op. When a call's sizes are new,
only the nodes that do not depend on them are compiled, such as an optimiser's update. When they
come again, the program is laid out for them, and only what depends on the size of a selection is
left as ops.
"""

import collections
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.capture.sizing import Known, Sizing, bind, evaluate, number_input
from autograd.compiler.driver.running import Runnable
from autograd.compiler.ir.inlining import applied
from autograd.compiler.ir.liveness import needed_nodes
from autograd.compiler.ir.program import Program, Resized, Term, Value, pick
from autograd.compiler.lower.executors import executor_for
from autograd.compiler.passes.rewriting import with_own_inputs
from autograd.compiler.scans.op import scan
from autograd.core.op import Effect
from autograd.core.sizes import Size, sizes_in, substituted
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.kernels import backend, plan

_MANY = 16
_MOST_LAYOUTS = 128
_MOST_REMEMBERED = 4096  # The most tuples of sizes whose consequences are kept.


class _Stage(NamedTuple):
    run: Runnable | Value  # A compiled part, or one node.
    inputs: Sequence[Value]
    outputs: Sequence[Value]
    has_sizes: bool = False  # Whether a node has Sizes among its own arguments.


def _has_sizes(node: Value) -> bool:
    shapes = [node.shape, *[x.shape if type(x) is Value else x for x in node.args]]
    return next(sizes_in(shapes), None) is not None


def _is_on_the_host(x: Array) -> bool:
    return not (isinstance(x, Tensor) or backend.on_device(x))


class Layout:
    """The stages of a program, for the calls in which the Sizes of `known` have those values."""

    def __init__(self, program: Program, sizing: Sizing, known: Known, is_patient: bool) -> None:
        def value_of(size: Size) -> Any:
            return known.get(size.number, size)

        new: dict[Value, Value] = {}
        for x in (*program.inputs, *program.nodes):
            args = [new[y] if type(y) is Value else substituted(y, value_of) for y in x.args]
            new[x] = Value(x.op, args, substituted(x.shape, value_of), x.dtype)
        outputs = [new[x] if type(x) is Value else x for x in program.outputs]
        self.program = Program(
            [new[x] for x in program.inputs], [new[x] for x in program.nodes], outputs
        )
        self.measured = {new[node]: node for node in sizing.measured}
        self.stages = self._cut(is_patient)
        last = plan.last_uses([stage.inputs for stage in self.stages])
        kept = {x for x in outputs if type(x) is Value}
        # The values that each stage is the last to use.
        self.dying = [
            {x for x in stage.inputs if last[x] == k} - kept for k, stage in enumerate(self.stages)
        ]
        owners = {x: stage.run for stage in self.stages for x in stage.outputs}
        self.is_shared = []  # Whether each output may have another array's memory.
        for y in outputs:
            run = owners.pop(y, None) if type(y) is Value else None
            self.is_shared.append(
                run is None or (type(run) is Value and (run.op.view or run.op is pick))
            )

    def parts(self) -> list[Runnable]:
        return [stage.run for stage in self.stages if isinstance(stage.run, Runnable)]

    def _groups(self) -> list[tuple[bool, list[Value]]]:
        """Alternate runs of compiled and other nodes. Only a pure node may go ahead of others."""
        nodes = self.program.nodes
        loose = {x for x in nodes if x in self.measured or _has_sizes(x)}
        loose |= {x.args[0] for x in loose if x.op is pick}
        position = dict.fromkeys(self.program.inputs, 0)  # A compiled group's is even.
        groups: list[list[Value]] = [[]]
        barrier = 0
        for node in nodes:
            is_barrier = node.op.effect is not Effect.PURE or node in self.measured
            if node.op is pick:
                k = position[node.args[0]]
            else:
                k = max([barrier, *[position[x] for x in node.operands()]])
                k = len(groups) - 1 if is_barrier else k
                k += k % 2 != (node in loose)
            groups += [[]] * (k == len(groups))
            groups[k].append(node)
            position[node], barrier = k, k if is_barrier else barrier
        return [(k % 2 == 0, group) for k, group in enumerate(groups) if group]

    def _cut(self, is_patient: bool) -> list[_Stage]:
        stages = []
        needed = {x for x in self.program.outputs if type(x) is Value}
        for is_compiled, nodes in reversed(self._groups()):
            inside = set(nodes)
            inputs = list({x: None for n in nodes for x in n.operands() if x not in inside})
            if is_compiled and len(nodes) > 1:
                outputs = [x for x in nodes if x in needed]
                part = with_own_inputs(Program(inputs, nodes, outputs))
                stages.append(_Stage(Runnable(part, is_patient), inputs, outputs))
            else:
                stages += [
                    _Stage(x, [*x.operands()], [x], any(True for _ in sizes_in(list(x.args))))
                    for x in reversed(nodes)
                ]
            needed.update(inputs)
        return stages[::-1]


class Sized:
    """A traced program whose Sizes are in `sizing`. Those of `numbers` are its last inputs."""

    def __init__(
        self, program: Program, sizing: Sizing, numbers: Sequence[Size], is_patient: bool
    ) -> None:
        wanted: list[Term] = [*program.outputs, *sizing.measured]
        self.traced = program._replace(nodes=needed_nodes(program.nodes, wanted))
        self._sizing, self._numbers = sizing, numbers
        self._first = Layout(self.traced, sizing, sizing.pins, is_patient)
        values = (*program.inputs, *self.traced.nodes)
        self._shaping = sorted({n.number for x in values for n in sizes_in(x.shape)})
        used = {n.number for x in self.traced.nodes for n in sizes_in(list(x.args))}
        self._used = sorted(used.union(self._shaping))
        # If its time goes into scans, only a lot of other elementwise work is worth fusing.
        ops = [stage.run.op for stage in self._first.stages if type(stage.run) is Value]
        self._gains_from_layouts = scan not in ops or sum(op.elementwise for op in ops) >= _MANY
        self._layouts: dict[tuple[int, ...], Layout | None] = {}  # None is for sizes seen once.
        self._known = functools.lru_cache(_MOST_REMEMBERED)(self._find)

    def _find(self, sizes: tuple[int, ...], *shapes: tuple[Any, ...]) -> Known | None:
        """What follows from the call's sizes, and from the shapes of the first measured nodes."""
        sizing = self._sizing
        try:
            if not shapes:
                known: Known = {}
                bind(sizing.inputs, sizes, known)
                evaluate(sizing.steps, known)
                return known
            known = dict(self._known(sizes, *shapes[:-1]) or {})
            types, steps = list(sizing.measured.values())[len(shapes) - 1]
            for expected, (shape, dtype) in zip(types, shapes[-1], strict=True):
                bind((expected.dtype, *expected.shape), (dtype, *shape), known)
            evaluate(steps, known)
        except (Resized, ValueError):
            return None
        return known

    def fits(self, sizes: tuple[int, ...]) -> bool:
        return self._known(sizes) is not None

    def layout(self, sizes: tuple[int, ...]) -> Layout:
        """The whole program, laid out for `sizes`."""
        known = {**self._sizing.pins, **(self._known(sizes) or {})}
        return Layout(self.traced, self._sizing, known, is_patient=True)

    def describe(self, sizes: tuple[int, ...]) -> dict[str, str]:
        """The sections of `explain`."""
        layout = self.layout(sizes) if self.fits(sizes) else self._first
        ops = [stage.run.op.name for stage in layout.stages if type(stage.run) is Value]
        kernels = [Runnable(part.traced).describe([]) for part in layout.parts()]
        kernels += [f"{n} x NumPy: {name}" for name, n in collections.Counter(ops).items()]
        return {
            "Sizes": f"{len(sizes)} of the lengths and integers are Sizes, and so are the lengths "
            f"of {len(layout.measured)} selections. The program serves other values of those.",
            "Program": str(layout.program),
            "Kernels": "\n".join(kernels),
        }

    def __call__(self, inputs: Sequence[Array], sizes: tuple[int, ...]) -> list[Array]:
        if (known := self._known(sizes)) is None:
            raise Resized
        layout, key = self._first, None
        if self._gains_from_layouts and any(k in known for k in self._shaping):
            key = tuple([known.get(k, 0) for k in self._used])
            if key in self._layouts:
                layout = self._layouts[key] = self._layouts.pop(key) or self.layout(sizes)
        outputs = self._run(layout, inputs, known, functools.partial(self._known, sizes))
        if key is not None and not self._layouts and all(map(_is_on_the_host, inputs)):
            # The kernels are compiled now, once, for all the layouts to come.
            for part in self.layout(sizes).parts():
                executor_for(part.optimised, [])
        if key is not None and key not in self._layouts:
            # NumPy has now checked that the ops' operands fit each other, which no rule does.
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.pop(next(iter(self._layouts)), None)
            self._layouts[key] = None
        return outputs

    @np.errstate(all="ignore")
    def _run(
        self,
        layout: Layout,
        inputs: Sequence[Array],
        known: Known,
        find: Callable[..., Known | None],
    ) -> list[Array]:
        values: dict[Value, Any] = dict(zip(layout.program.inputs, inputs, strict=False))
        waiting = list(zip(layout.program.inputs[len(inputs) :], self._numbers, strict=True))
        shapes = []

        def learn(new: Mapping[int, Any]) -> None:
            values.update((x, number_input(new[n.number])) for x, n in waiting if n.number in new)
            waiting[:] = [(x, n) for x, n in waiting if n.number not in new]

        learn(known)
        for (run, sources, targets, has_sizes), dying in zip(
            layout.stages, layout.dying, strict=True
        ):
            if isinstance(run, Runnable):
                values.update(zip(targets, run([values[x] for x in sources]), strict=True))
            else:
                args = [values[x] if type(x) is Value else x for x in run.args_without_write()]
                if has_sizes:
                    args = substituted(args, lambda size: known[size.number])
                values[run] = out = applied(run.op, args)
                if run in layout.measured:
                    shapes.append(tuple([(y.shape, y.dtype) for y in out]))
                    if (found := find(*shapes)) is None:
                        raise Resized
                    learn(known := found)
            for x in dying:
                del values[x]
        outputs = [values[x] if type(x) is Value else x for x in layout.program.outputs]
        return [
            backend.copy(y) if is_shared and not isinstance(y, Tensor) else y
            for y, is_shared in zip(outputs, layout.is_shared, strict=True)
        ]
