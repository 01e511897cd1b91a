"""When each value of a program is last needed, and which values share memory."""

from autograd.compiler.program import Program, Value, pick


def last_uses(program: Program) -> dict[Value, int]:
    """The place of the last node that reads each value. An output is needed past the end."""
    last = {}
    for place, node in enumerate(program.nodes):
        last[node] = place
        for x in node.args:
            if type(x) is Value:
                last[x] = place
    last.update({x: len(program.nodes) for x in program.outputs if type(x) is Value})
    return last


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

    def can_overwrite(self, x: object, node: Value, place: int) -> bool:
        """Whether `node`, which is at `place`, may put its result in the memory of `x`."""
        if type(x) is not Value or self.freed.get(x) != place or x.op is pick:
            return False
        if not x.shape or x.shape != node.shape or x.dtype != node.dtype:
            return False
        others = node.args[1:] if node.op.overwrites else [y for y in node.args if y is not x]
        return not any(type(y) is Value and self.owner[y] is x for y in others)
