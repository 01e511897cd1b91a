"""Replays a program as ordinary ops."""

from collections.abc import Sequence

import numpy as np

from autograd.compiler.ir.liveness import last_uses
from autograd.compiler.ir.program import Program, Value, check, pick
from autograd.core.op import Op
from autograd.core.tensor import decided, holds_tensor
from autograd.core.types import Array, OpArgument
from autograd.ops.shape import clone


def applied(op: Op, args: Sequence[OpArgument]) -> OpArgument:
    """The result of one node, on arrays of any transform."""
    if op is check:
        return check.forward(decided(args[0]), *args[1:])
    if hasattr(args[0], "unrolled") and holds_tensor(args):  # It is a scan.
        return args[0].unrolled(*args[1:])
    return pick.forward(*args) if op is pick else op(*args)


def inline(program: Program, inputs: Sequence[Array], in_place: bool = True) -> list[Array]:
    """Apply the program's ops one by one, so that the enclosing transforms see each.

    With `in_place`, a write that was in place when it was traced is in place again. That is safe
    only if no pass has run since, because a pass may give the old value another reader.
    """
    env: dict[Value, OpArgument] = dict(zip(program.inputs, inputs, strict=True))
    last = last_uses(program)
    with np.errstate(all="ignore"):
        for position, node in enumerate(program.nodes):
            given = node.args if in_place else node.args_without_write()
            env[node] = applied(node.op, [env[x] if type(x) is Value else x for x in given])
            for x in node.operands():
                if last[x] == position:
                    env.pop(x, None)
    return [env[x] if type(x) is Value else clone(x) for x in program.outputs]
