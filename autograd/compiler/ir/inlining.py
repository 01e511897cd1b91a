"""Replays a program as ordinary ops."""

from collections.abc import Sequence

import numpy as np

from autograd.compiler.ir.liveness import last_uses
from autograd.compiler.ir.program import Program, Value, check, pick
from autograd.core.op import INPLACE
from autograd.core.tensor import decided
from autograd.core.types import Array, OpArgument
from autograd.ops.shape import clone


def inline(program: Program, inputs: Sequence[Array], in_place: bool = True) -> list[Array]:
    """Apply the program's ops one by one, so that the enclosing transforms see each.

    With `in_place`, a write that was in place when it was traced is in place again. That is safe
    only if no pass has run since, because a pass may give the old value another reader.
    """
    env: dict[Value, OpArgument] = dict(zip(program.inputs, inputs, strict=True))
    last = last_uses(program)
    with np.errstate(all="ignore"):
        for position, node in enumerate(program.nodes):
            args = [env[x] if type(x) is Value else x for x in node.args]
            if node.op is check:
                env[node] = check.forward(decided(args[0]), *args[1:])
            elif node.op is pick:
                env[node] = pick.forward(*args)
            else:
                if node.op.overwrites and not in_place:
                    args[INPLACE] = False
                env[node] = node.op(*args)
            for x in node.operands():
                if last[x] == position:
                    env.pop(x, None)
    return [env[x] if type(x) is Value else clone(x) for x in program.outputs]
