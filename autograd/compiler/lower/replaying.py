"""Turns a program into a list of calls to the array backend, which needs no C compiler."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from autograd.compiler.ir.liveness import Liveness
from autograd.compiler.ir.program import Program, Value
from autograd.core.op import INPLACE
from autograd.core.overloading import UFUNCS
from autograd.kernels import backend, plan
from autograd.ops.elementwise import arithmetic

_UFUNC_OF = {op: ufunc for ufunc, op in UFUNCS.items()}
_BASIC_ARITHMETIC = (arithmetic.add, arithmetic.subtract, arithmetic.multiply, arithmetic.divide)
# Below this many bytes, the allocator recycles a block faster than `out=` can.
_WORTH_REUSING = 16384


def replayed(program: Program, on_host: bool = True) -> plan.Executor:
    """The program as calls to the array backend, which reuse the buffers of dead values."""
    liveness = Liveness(program)
    registers: list[object] = [None] * len(program.inputs)
    register_of = {x: k for k, x in enumerate(program.inputs)}
    spare: list[int] = []
    steps: list[plan.replay.Step] = []

    def register(x: object) -> int:
        if type(x) is Value:
            return register_of[x]
        registers.append(x)
        return len(registers) - 1

    for position, node in enumerate(program.nodes):
        fn, args = _call(node, position, liveness, on_host)
        sources = [register(x) for x in args]
        dead = {
            register_of[x] for x in node.args if type(x) is Value and liveness.last[x] == position
        }
        spare += dead
        register_of[node] = target = spare.pop() if spare else register(None)
        steps.append(plan.replay.Step(fn, sources, target))
        # A small value can wait to be freed until the next value takes its register.
        for k in dead:
            if k != target and _has_large_operand(node):
                steps.append(plan.replay.Step(_release, [k], k))
    outputs, seen = [], set()
    for x in program.outputs:
        owner = liveness.owner[x] if type(x) is Value else None
        # A view of part of an array is copied, because it would keep the rest alive.
        whole = owner is not None and type(x) is Value and _bytes(owner) == _bytes(x)
        outputs.append((register(x), not whole or owner in seen))
        seen.add(owner)
    return plan.replay.Replay(registers, len(program.inputs), steps, outputs)


def _has_large_operand(node: Value) -> bool:
    return any(_bytes(x) >= _WORTH_REUSING for x in node.operands())


def _bytes(x: Value) -> int:
    return _WORTH_REUSING if x.is_tuple else math.prod(x.shape) * x.dtype.itemsize


def _release(x: object) -> None:
    """Takes a dead value, and gives None to put in its register."""
    return None


def _call(
    node: Value, position: int, liveness: Liveness, on_host: bool
) -> tuple[Callable[..., object], Sequence[object]]:
    """The function and the arguments that compute `node`, over a dead operand if possible."""
    op, args = node.op, node.args_without_write()
    if op.overwrites and liveness.can_overwrite(args[0], node, position):
        return op.forward, [*args[:INPLACE], True, *args[INPLACE + 1 :]]
    takes_out = op in _UFUNC_OF and (on_host or _UFUNC_OF[op] not in backend.gaps.REPLACED)
    if op.elementwise and takes_out and node.shape and _bytes(node) >= _WORTH_REUSING:
        for x in args:
            if liveness.can_overwrite(x, node, position):
                return _UFUNC_OF[op], [*args, x]
    if on_host and op in _BASIC_ARITHMETIC and node.shape and node.dtype.kind == "f":
        # NumPy converts a Python number anew at each call, which doubles the cost of a small one.
        if all(type(x) is float or getattr(x, "dtype", None) == node.dtype for x in args):
            return op.forward, [np.array(x, node.dtype) if type(x) is float else x for x in args]
    return op.forward, args
