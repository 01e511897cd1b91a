"""Orders a program's nodes so that long runs of them can fuse."""

import collections
import math

from autograd.compiler.ir.program import Program, Value, check
from autograd.compiler.passes.rewriting import compiler_pass
from autograd.core.op import Effect

_LIGHT = 16  # A node is light if it touches this many times fewer elements than the heaviest node.


def _work(node: Value) -> int:
    """The rough number of elements that `node` touches."""
    if node.op.view and not node.op.elementwise:
        return 0
    size = math.prod(node.shape)
    for x in node.args:
        if type(x) is Value and x.shape != node.shape:
            size = max(size, math.prod(x.shape))
    return size


@compiler_pass
def sink_light_nodes(program: Program) -> Program:
    """Put off each view and each small op until it is needed.

    Dividing a sum by its count would otherwise end the loop that makes the sum, just before the
    backward pass could have joined that loop.
    """
    works = list(map(_work, program.nodes))
    heavy = max(works, default=0) / _LIGHT
    waiting: dict[Value, int] = {}
    readers: dict[Value, list[Value]] = collections.defaultdict(list)
    nodes: list[Value] = []

    def predecessors(node: Value) -> list[Value]:
        """The nodes that must run before `node`."""
        target = node.args[0] if node.op.overwrites else None
        # A write can be in place only after every reader of the old values.
        return [*node.operands(), *(readers.pop(target, []) if type(target) is Value else [])]

    def release(wanted: list[Value]) -> None:
        """Schedule the waiting nodes among `wanted`, and those that they wait for."""
        found = []
        while wanted:
            x = wanted.pop()
            if x in waiting:
                found.append((waiting.pop(x), x))
                wanted += predecessors(x)
        nodes.extend([x for _, x in sorted(found)])

    for position, (node, work) in enumerate(zip(program.nodes, works, strict=True)):
        if work < heavy and node.op is not check and node.op.effect is not Effect.EXTERNAL:
            waiting[node] = position
            for x in node.operands():
                readers[x].append(node)
            continue
        if waiting:
            release(predecessors(node))
        nodes.append(node)
    return program._replace(nodes=[*nodes, *waiting])
