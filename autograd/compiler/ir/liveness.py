"""When each value of a program is last needed, and which values share memory."""

from collections.abc import Sequence

from autograd.compiler.ir.program import Program, Term, Value, pick
from autograd.core.op import Effect


def last_uses(program: Program) -> dict[Value, int]:
    """The position of the last node that reads each value. An output is needed past the end."""
    last = {}
    for position, node in enumerate(program.nodes):
        last[node] = position
        for x in node.args:
            if type(x) is Value:
                last[x] = position
    last.update({x: len(program.nodes) for x in program.outputs if type(x) is Value})
    return last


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
    def __init__(self, program: Program) -> None:
        self.last = last_uses(program)
        self.owner: dict[Value, Value | None] = dict.fromkeys(program.inputs)  # None: not ours
        self.freed: dict[Value, int] = {}  # when an owner and all its views are past their last use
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
