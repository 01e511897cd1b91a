"""Cuts a program into stages that each run in one place: the host, one GPU, or between two.

Even a program on one GPU has several, since arithmetic on its float arguments is the host's.
"""

from collections.abc import Callable, Sequence
from typing import Any

from autograd.compiler.ir.program import Program, Value, check, pick
from autograd.core.devices import device_or_none, gpu_among
from autograd.kernels import backend
from autograd.ops.shape import to_device

BETWEEN = "between"
Build = Callable[[Program, Sequence[Any], str], Any]  # given examples of the inputs and the place


def _stages(program: Program, places: dict[Value, str]) -> list[tuple[str, list[Value]]]:
    """Each node goes in the first stage that can have it, but never ahead of a branch."""
    stages: list[tuple[str, list[Value]]] = [("cpu", []), (BETWEEN, [])]
    stage_of = dict.fromkeys(program.inputs, 0)
    barrier = 0
    for node in program.nodes:
        found = [places[x] for x in node.operands() if places[x] != "cpu"]
        place = found[0] if found else gpu_among(node.args) or "cpu"
        places[node] = (
            "cpu" if node.op is check else node.args[1] if node.op is to_device else place
        )
        if node.op is pick:
            k = stage_of[node.args[0]]
        else:
            place = BETWEEN if node.op is to_device else place
            k = max([barrier, *[stage_of[x] for x in node.operands()]])
            k = next((j for j in range(k, len(stages)) if stages[j][0] == place), len(stages))
        if k == len(stages):
            stages.append((place, []))
        stages[k][1].append(node)
        stage_of[node] = k
        barrier = k if node.op is check else barrier
    return [stage for stage in stages if stage[1]]


class Staged:
    def __init__(self, program: Program, examples: Sequence[Any], build: Build) -> None:
        given = dict(zip(program.inputs, examples, strict=False))
        stages = _stages(
            program, {x: device_or_none(given.get(x)) or "cpu" for x in program.inputs}
        )
        self._program = program
        self._stages: list[tuple[str, Any, Sequence[Value], Sequence[Value]]] = []
        needed = {x for x in program.outputs if type(x) is Value}
        for place, nodes in reversed(stages):
            inside = set(nodes)
            inputs = list({x: None for n in nodes for x in n.operands() if x not in inside})
            outputs = [x for x in nodes if x in needed]
            needed.update(inputs)
            executor = build(Program(inputs, nodes, outputs), [given.get(x) for x in inputs], place)
            self._stages.insert(0, (place, executor, inputs, outputs))
        seen = set(program.inputs)
        self._shared = []
        for x in program.outputs:
            self._shared.append(type(x) is not Value or x in seen)
            seen.update([x] if type(x) is Value else [])

    def __call__(self, inputs: Sequence[Any], donated: Sequence[tuple[int, int]] = ()) -> list[Any]:
        values = dict(zip(self._program.inputs, inputs, strict=True))
        for place, executor, sources, targets in self._stages:
            with backend.using("cpu" if place == BETWEEN else place):
                values.update(zip(targets, executor([values[x] for x in sources]), strict=True))
        found = [values[x] if type(x) is Value else x for x in self._program.outputs]
        return [backend.copy(y) if flag else y for y, flag in zip(found, self._shared, strict=True)]

    def describe(self) -> str:
        return "\n".join(executor.describe() for _, executor, _, _ in self._stages)
