"""Chooses the executor of a program: C, CUDA, or a replay of its ops on the array backend."""

import os
from collections.abc import Sequence

from autograd.compiler.ir.program import Program, Value
from autograd.compiler.lower.lowering import lower
from autograd.compiler.lower.replaying import replayed
from autograd.compiler.lower.stages import TRANSFER, Staged
from autograd.compiler.passes.redundancy import remove_stop_gradients
from autograd.core.frames import warn
from autograd.core.types import NDArray
from autograd.kernels import backend, cpu, cuda, notices, plan
from autograd.ops.shape import to_device


def executor_for(
    program: Program, examples: Sequence[NDArray], may_compile: bool = True
) -> plan.Executor:
    """The fastest executor that can be had. `examples` are laid out as the inputs will be.

    Raises:
        NotCompiled: If it would take a run of the C compiler, and that is not allowed.
    """
    program = remove_stop_gradients(program)
    constants = [x for node in program.nodes for x in node.args if type(x) is not Value]
    moves = any(node.op is to_device for node in program.nodes)
    if moves or any(map(backend.on_device, [*examples, *constants, *program.outputs])):
        return Staged(program, examples, _stage_executor)
    if os.environ.get("AUTOGRAD_NATIVE") != "0":
        try:
            return compiled(program, examples, may_compile) or replayed(program)
        except cpu.toolchain.Unavailable as reason:
            notices.once(f"jit gives the same results, but more slowly, because {reason}")
        except (MemoryError, Warning, cpu.native.NotCompiled):
            raise
        # `jit` would take this error for the function's own, and say nothing.
        except Exception as error:
            warn(
                f"jit gives the same results, but more slowly, because of a fault in autograd's "
                f"code generator ({error!r:.200}): please report it, or set AUTOGRAD_NATIVE=0"
            )
    return replayed(program)


def _stage_executor(
    program: Program, examples: Sequence[NDArray | None], device: str
) -> plan.Executor:
    if device == "cpu":
        return replayed(program)
    if device != TRANSFER and os.environ.get("AUTOGRAD_NATIVE") != "0":
        column_major = [k for k, x in enumerate(examples) if x is not None and x.flags.fnc]
        with backend.using(device):
            steps = lower(program, column_major, lambda x: min(x.strides[-2:]) >= 0, on_gpu=True)
        if gains_from_kernels(steps, program):
            try:
                return cuda.Cuda(steps, device)
            except cpu.native.TooManyKernels:
                pass
            except cuda.Unavailable as reason:
                notices.once(f"jit gives the same results, but more slowly, because {reason}")
    return replayed(program, on_host=False)


def gains_from_kernels(steps: plan.Plan, program: Program) -> bool:
    """Whether the plan beats a replay. Each of its calls costs a copy, and more Python."""
    return 2 * sum(type(step) is plan.Call for step in steps.steps) < len(program.nodes)


def compiled(
    program: Program, examples: Sequence[NDArray], may_compile: bool = True
) -> plan.Executor | None:
    """The program in native code, or None if that would be no faster than a replay."""
    pairs = enumerate(examples if len(examples) == len(program.inputs) else ())
    column_major = [k for k, x in pairs if x.ndim > 1 and x.flags.fnc]
    steps = lower(program, column_major, cpu.tables.suits_blas if cpu.runtime.blas() else None)
    if not gains_from_kernels(steps, program):
        return None
    try:
        return cpu.native.Native(steps, may_compile)
    except cpu.native.TooManyKernels:
        return None
