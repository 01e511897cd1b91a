"""Cuts a program into stages that each run on one device, or move arrays between devices.

Even a program for one GPU has several stages, because the host does the arithmetic on its float
arguments.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from autograd.compiler.ir.program import Program, Value, check, pick
from autograd.compiler.passes.rewriting import with_own_inputs
from autograd.core.devices import device_or_none, gpu_among
from autograd.core.op import Effect
from autograd.core.types import NDArray
from autograd.kernels import backend, plan
from autograd.ops.shape import to_device

TRANSFER = "transfer"  # This stands for the device of a stage that moves arrays between devices.
# It takes a stage's program, an example of each input where one is known, and the stage's device.
CompileStage: TypeAlias = Callable[[Program, Sequence[NDArray | None], str], plan.Executor]


class _Stage(NamedTuple):
    device: str
    executor: plan.Executor
    inputs: Sequence[Value]
    outputs: Sequence[Value]


def _partition(program: Program, devices: dict[Value, str]) -> list[tuple[str, list[Value]]]:
    """The device and the nodes of each stage. `devices` starts with those of the inputs.

    Each node goes in the earliest stage that can have it, but never ahead of a `check` or a draw.
    """
    stages: list[tuple[str, list[Value]]] = [("cpu", []), (TRANSFER, [])]
    stage_of = dict.fromkeys(program.inputs, 0)
    barrier = 0
    for node in program.nodes:
        gpus = [devices[x] for x in node.operands() if devices[x] != "cpu"]
        device = gpus[0] if gpus else gpu_among(node.args) or "cpu"
        if node.op is to_device:
            devices[node], device = node.args[1], TRANSFER
        else:
            devices[node] = "cpu" if node.op is check else device
        if node.op is pick:
            k = stage_of[node.args[0]]
        else:
            k = max([barrier, *[stage_of[x] for x in node.operands()]])
            k = next((j for j in range(k, len(stages)) if stages[j][0] == device), len(stages))
        if k == len(stages):
            stages.append((device, []))
        stages[k][1].append(node)
        stage_of[node] = k
        barrier = k if node.op is check or node.op.effect is Effect.EXTERNAL else barrier
    return [(device, nodes) for device, nodes in stages if nodes]


class Staged:
    """The executor of a program that involves a GPU. It runs the stages one after another."""

    def __init__(
        self, program: Program, examples: Sequence[NDArray], compile_stage: CompileStage
    ) -> None:
        given = dict(zip(program.inputs, examples, strict=False))
        devices = {x: device_or_none(given.get(x)) or "cpu" for x in program.inputs}
        self._program = program
        self._stages: list[_Stage] = []
        needed = {x for x in program.outputs if type(x) is Value}
        for device, nodes in reversed(_partition(program, devices)):
            inside = set(nodes)
            inputs = list({x: None for n in nodes for x in n.operands() if x not in inside})
            outputs = [x for x in nodes if x in needed]
            needed.update(inputs)
            part = with_own_inputs(Program(inputs, nodes, outputs))
            executor = compile_stage(part, [given.get(x) for x in inputs], device)
            self._stages.insert(0, _Stage(device, executor, inputs, outputs))
        seen = set(program.inputs)
        self._shared = []  # Whether each output is a constant, an input or a repeat.
        for x in program.outputs:
            self._shared.append(type(x) is not Value or x in seen)
            seen.update([x] if type(x) is Value else [])

    def __call__(self, inputs: Sequence[NDArray], donated: plan.Donated = ()) -> list[NDArray]:
        values = dict(zip(self._program.inputs, inputs, strict=True))
        for device, executor, sources, targets in self._stages:
            with backend.using("cpu" if device == TRANSFER else device):
                values.update(zip(targets, executor([values[x] for x in sources]), strict=True))
        found = [values[x] if type(x) is Value else x for x in self._program.outputs]
        return [backend.copy(y) if flag else y for y, flag in zip(found, self._shared, strict=True)]

    def describe(self) -> str:
        return "\n".join(stage.executor.describe() for stage in self._stages)
