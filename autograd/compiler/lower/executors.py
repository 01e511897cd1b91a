"""Turns a program into a function from plain arrays to plain arrays."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from autograd.compiler.ir.liveness import Liveness
from autograd.compiler.ir.program import Program, Value
from autograd.compiler.lower.lowering import lower
from autograd.compiler.lower.stages import BETWEEN, Staged
from autograd.compiler.passes.redundancy import remove_stop_gradients
from autograd.core.frames import warn
from autograd.core.op import INPLACE
from autograd.core.overloading import UFUNCS
from autograd.kernels import backend, cpu, cuda, notices, plan
from autograd.ops.elementwise import arithmetic
from autograd.ops.shape import to_device

_UFUNC_OF = {op: ufunc for ufunc, op in UFUNCS.items()}
_BASIC_ARITHMETIC = (arithmetic.add, arithmetic.subtract, arithmetic.multiply, arithmetic.divide)
_WORTH_REUSING = 16384  # bytes; the allocator recycles smaller blocks faster than `out=` can


class Executor(Protocol):
    def __call__(self, inputs: Sequence[Any], donated: Sequence[tuple[int, int]] = ()) -> list[Any]:
        """The outputs, which are writable and share memory with nothing.

        `donated` pairs an output with an input that nothing else refers to, and which it may reuse.
        """

    def describe(self) -> str: ...


def executor_for(program: Program, examples: Sequence[Any]) -> Executor:
    """Native code where there can be any. `examples` are inputs like those that will come."""
    program = remove_stop_gradients(program)
    constants = [x for node in program.nodes for x in node.args if type(x) is not Value]
    moves = any(node.op is to_device for node in program.nodes)
    if moves or any(map(backend.on_device, [*examples, *constants, *program.outputs])):
        return Staged(program, examples, _stage)
    if os.environ.get("AUTOGRAD_NATIVE") != "0":
        try:
            return compiled(program, examples) or replayed(program)
        except cpu.toolchain.Unavailable as reason:
            notices.once(f"jit gives the same results, but more slowly, because {reason}")
        except (MemoryError, Warning):
            raise
        except Exception as error:  # jit would take it for the function's own, and keep quiet
            warn(
                f"jit gives the same results, but more slowly, because of a fault in autograd's "
                f"code generator ({error!r:.200}): please report it, or set AUTOGRAD_NATIVE=0"
            )
    return replayed(program)


def _stage(program: Program, examples: Sequence[Any], place: str) -> Executor:
    if place == "cpu":
        return replayed(program)
    if place != BETWEEN and os.environ.get("AUTOGRAD_NATIVE") != "0":
        flipped = [k for k, x in enumerate(examples) if x is not None and x.flags.fnc]
        with backend.using(place):
            steps = lower(program, flipped, lambda x: min(x.strides[-2:]) >= 0, on_gpu=True)
        if gains_from_kernels(steps, program):
            try:
                return cuda.Cuda(steps, place)
            except cpu.native.TooManyKernels:
                pass
            except cuda.Unavailable as reason:
                notices.once(f"jit gives the same results, but more slowly, because {reason}")
    return replayed(program, on_host=False)


def gains_from_kernels(steps: plan.Plan, program: Program) -> bool:
    """Each call to the array backend costs a copy, and more Python than a replay would."""
    return 2 * sum(type(step) is plan.Call for step in steps.steps) < len(program.nodes)


def compiled(program: Program, examples: Sequence[Any]) -> Executor | None:
    """The program in native code, unless that would be no faster."""
    pairs = enumerate(examples if len(examples) == len(program.inputs) else ())
    flipped = [k for k, x in pairs if x.ndim > 1 and x.flags.fnc]
    steps = lower(program, flipped, cpu.tables.suits_blas if cpu.runtime.blas() else None)
    if not gains_from_kernels(steps, program):
        return None
    try:
        return cpu.native.Native(steps)
    except cpu.native.TooManyKernels:
        return None


def replayed(program: Program, on_host: bool = True) -> Executor:
    """The program as calls to the array backend, which reuse the buffers of dead values."""
    life = Liveness(program)
    registers: list[Any] = [None] * len(program.inputs)
    register_of = {x: k for k, x in enumerate(program.inputs)}
    spare: list[int] = []
    steps: list[plan.replay.Step] = []

    def register(x: Any) -> int:
        if type(x) is Value:
            return register_of[x]
        registers.append(x)
        return len(registers) - 1

    for place, node in enumerate(program.nodes):
        fn, args = _call(node, place, life, on_host)
        sources = [register(x) for x in args]
        dead = {register_of[x] for x in node.args if type(x) is Value and life.last[x] == place}
        spare += dead
        register_of[node] = target = spare.pop() if spare else register(None)
        steps.append(plan.replay.Step(fn, sources, target))
        for k in dead:  # a small value can wait for the next one to take its register
            if k != target and _is_large(node):
                steps.append(plan.replay.Step(_nothing, [k], k))
    outputs, seen = [], set()
    for x in program.outputs:
        owner = life.owner[x] if type(x) is Value else None
        whole = owner is not None and _bytes(owner) == _bytes(x)  # a part would keep the rest alive
        outputs.append((register(x), not whole or owner in seen))
        seen.add(owner)
    return plan.replay.Replay(registers, len(program.inputs), steps, outputs)


def _is_large(node: Value) -> bool:
    return any(_bytes(x) >= _WORTH_REUSING for x in node.operands())


def _bytes(x: Value) -> int:
    return _WORTH_REUSING if x.is_tuple else math.prod(x.shape) * x.dtype.itemsize


def _nothing(x: Any) -> None:
    return None


def _call(
    node: Value, place: int, life: Liveness, on_host: bool
) -> tuple[Callable[..., Any], Sequence[Any]]:
    op, args = node.op, node.args_without_write()
    if op.overwrites and life.can_overwrite(args[0], node, place):
        return op.forward, [*args[:INPLACE], True, *args[INPLACE + 1 :]]
    takes_out = op in _UFUNC_OF and (on_host or _UFUNC_OF[op] not in backend.gaps.REPLACED)
    if op.elementwise and takes_out and node.shape and _bytes(node) >= _WORTH_REUSING:
        for x in args:
            if life.can_overwrite(x, node, place):
                return _UFUNC_OF[op], [*args, x]
    if on_host and op in _BASIC_ARITHMETIC and node.shape and node.dtype.kind == "f":
        # NumPy converts a Python number anew at each call, which doubles the cost of a small one.
        if all(type(x) is float or getattr(x, "dtype", None) == node.dtype for x in args):
            return op.forward, [np.array(x, node.dtype) if type(x) is float else x for x in args]
    return op.forward, args
