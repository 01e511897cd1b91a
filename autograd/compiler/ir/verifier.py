"""Checks that a program is well formed, so that a faulty pass is caught where it goes wrong."""

from autograd.compiler.ir.program import Program, Value, check, pick, type_text
from autograd.core.op import INPLACE, Effect
from autograd.core.tensor import holds_tensor
from autograd.kernels import backend
from autograd.ops.draws import DRAWING


class MalformedProgram(BaseException):
    """A fault in the compiler. It is no `Exception`, so that `jit` cannot fall back and hide it."""


def verify(program: Program, stage: str) -> None:
    """Raise `MalformedProgram` at the first fault. `stage` says what has produced `program`."""
    defined: set[Value] = set()
    branch = -1

    def require(holds: bool, fault: str) -> None:
        if not holds:
            raise MalformedProgram(f"after {stage}: {fault}")

    for value in program.inputs:
        require(value.is_input, f"a {value.op.name} node is listed as an input")
        require(value not in defined, "an input is listed twice")
        defined.add(value)
    for k, node in enumerate(program.nodes):
        if (fault := _structural_fault(node, defined) or _type_fault(node)) is not None:
            require(False, f"node {k} ({node.op.name}) {fault}")
        if node.op is check:
            require(node.args[1] > branch, f"node {k} checks a branch out of order")
            branch = node.args[1]
        defined.add(node)
    for k, x in enumerate(program.outputs):
        if isinstance(x, Value):
            require(x in defined, f"output {k} is never computed")
            require(not x.is_tuple, f"output {k} is a tuple")
        else:
            require(backend.is_array(x), f"output {k} is neither a Value nor a plain array")


def _structural_fault(node: Value, defined: set[Value]) -> str | None:
    op, args = node.op, node.args
    if node.is_input:
        return "is an input that is listed as a node"
    if node in defined:
        return "is computed twice"
    if len(args) != len(op.params) and not (op.variadic and len(args) >= len(op.params) - 1):
        return f"has {len(args)} arguments for the parameters {op.params}"
    if not defined.issuperset(node.operands()):
        return "uses a value before it is computed"
    if holds_tensor(args):
        return "holds a Tensor, which would outlive its trace"
    if op.dynamic or (op.effect is Effect.EXTERNAL and op not in DRAWING):
        return "cannot be replayed"
    if op is pick:
        return None if isinstance(args[0], Value) and args[0].is_tuple else "picks from no tuple"
    if any(x.is_tuple for x in node.operands()):
        return "takes a tuple as an array"
    if op.overwrites and type(args[INPLACE]) is not bool:
        return "does not say whether it writes in place"
    return None


def _type_fault(node: Value) -> str | None:
    expected = node.op.result(*node.args)
    if isinstance(expected, tuple):
        agrees = node.is_tuple and node.shape == (len(expected),)
    else:
        agrees = node.shape == expected.shape and node.dtype == expected.dtype
    return None if agrees else f"is {type_text(node)}, but its op gives {expected}"
