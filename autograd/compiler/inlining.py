"""Replays a program as ordinary ops."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.compiler.liveness import last_uses
from autograd.compiler.program import Program, Value, check, pick
from autograd.core.tensor import Array, decided
from autograd.ops.shape import clone


def inline(program: Program, inputs: Sequence[Array], in_place: bool = True) -> list[Array]:
    """Apply the ops one by one, so that the transforms around them see each.

    A write that was in place when it was traced may be so again, unless a pass has run since.
    """
    env: dict[Value, Any] = dict(zip(program.inputs, inputs, strict=True))
    last = last_uses(program)
    with np.errstate(all="ignore"):
        for place, node in enumerate(program.nodes):
            args = [env[x] if type(x) is Value else x for x in node.args]
            if node.op is check:
                env[node] = check.forward(decided(args[0]), *args[1:])
            elif node.op is pick:
                env[node] = pick.forward(*args)
            else:
                if node.op.overwrites and not in_place:
                    args[2] = False
                env[node] = node.op(*args)
            for x in node.operands():
                if last[x] == place:
                    env.pop(x, None)
    return [env[x] if type(x) is Value else clone(x) for x in program.outputs]
