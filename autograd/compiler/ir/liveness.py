"""When each value of a program is last needed, and which values share memory."""

from collections.abc import Sequence

from autograd.compiler.ir.program import Program, Term, Value, pick
from autograd.core.op import Effect
from autograd.kernels import plan


def last_uses(program: Program) -> dict[Value, int]:
    """The position of the last node that uses each value. An output is needed past the end."""
    steps = [[node, *[x for x in node.args if type(x) is Value]] for node in program.nodes]
    steps.append([x for x in program.outputs if type(x) is Value])
    return plan.last_uses(steps)


def needed_nodes(nodes: Sequence[Value], outputs: Sequence[Term]) -> list[Value]:
    """The `nodes` that lead to one of the `outputs`, or to a node that has an effect."""
    needed = {x for x in outputs if type(x) is Value}
    kept = []
    for node in reversed(nodes):
        if node in needed or node.op.effect is not Effect.PURE:
            kept.append(node)
            for x in node.args:
                if type(x) is Value:
                    needed.add(x)
    return kept[::-1]


class Liveness:
    """Tells when the memory of each value is free, allowing for the views of it."""

    def __init__(self, program: Program) -> None:
        self.last = last_uses(program)
        # The node that allocated each value's memory. It is None for memory that the program does
        # not own, such as an input's.
        self.owner: dict[Value, Value | None] = dict.fromkeys(program.inputs)
        # For each owner, the position of the last use of it or of any view of it.
        self.freed: dict[Value, int] = {}
        for node in program.nodes:
            source = node.args[0]
            if node.op.view:
                owner = self.owner[source] if type(source) is Value else None
            else:
                owner = None if node.op is pick and source.op.view else node
            self.owner[node] = owner
            if owner is not None:
                self.freed[owner] = max(self.freed.get(owner, 0), self.last[node])

    def can_overwrite(self, x: object, node: Value, position: int) -> bool:
        """Whether `node`, which is at `position`, may put its result in the memory of `x`."""
        if type(x) is not Value or self.freed.get(x) != position or x.op is pick:
            return False
        if not x.shape or x.shape != node.shape or x.dtype != node.dtype:
            return False
        others = node.args[1:] if node.op.overwrites else [y for y in node.args if y is not x]
        return not any(type(y) is Value and self.owner[y] is x for y in others)
