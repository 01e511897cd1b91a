"""The tools for writing a pass: a function from a program to one with the same results."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeGuard

from autograd.compiler.ir.program import Program, Term, Value
from autograd.compiler.ir.verifier import verify
from autograd.core.op import Op

Pass: TypeAlias = Callable[[Program], Program]
# It returns the node itself, or the node's replacement.
Rewrite: TypeAlias = Callable[[Value], Term]

VERIFY = False  # Whether each pass has its input and its output verified. The tests set it.


def compiler_pass(run: Pass) -> Pass:
    """Declare a pass, so that the tests verify its input and its output."""

    @functools.wraps(run)
    def verified(program: Program) -> Program:
        if not VERIFY:
            return run(program)
        verify(program, f"the stage before {run.__name__}")
        result = run(program)
        verify(result, run.__name__)
        return result

    return verified


def rewrite(program: Program, rule: Rewrite, inputs: Sequence[Value] | None = None) -> Program:
    """Replace each node by `rule(node)`, in order.

    The rule sees operands that are already rewritten, and its result may be made of several new
    nodes. Any `inputs` replace the program's own.
    """
    new: dict[Value, Term] = (
        {} if inputs is None else dict(zip(program.inputs, inputs, strict=True))
    )
    inputs = program.inputs if inputs is None else inputs
    nodes: list[Value] = []
    seen = set(inputs)
    for old in program.nodes:
        node = old
        if new:
            for x in old.args:
                if type(x) is Value and x in new:
                    args = [new.get(x, x) if type(x) is Value else x for x in old.args]
                    node = old.replace(old.op, *args)
                    break
        result = rule(node)
        if result is node:
            seen.add(node)
            nodes.append(node)
        elif type(result) is Value:
            _append_new(result, nodes, seen)
        if result is not old:
            new[old] = result
    outputs = [new.get(x, x) if type(x) is Value else x for x in program.outputs]
    return Program(inputs, nodes, outputs)


def _append_new(value: Value, nodes: list[Value], seen: set[Value]) -> None:
    """Append `value` if it is not yet `seen`, after its operands that are not."""
    if value not in seen:
        for x in value.operands():
            _append_new(x, nodes, seen)
        seen.add(value)
        nodes.append(value)


def with_own_inputs(part: Program) -> Program:
    """A whole program from a `part` of one, whose inputs may be the nodes of an earlier part.

    This is no pass, because `part` is not yet well formed.
    """
    fresh = [Value.input(x.shape, x.dtype) for x in part.inputs]
    return rewrite(part, lambda node: node, fresh)


def made_by(x: object, op: Op) -> TypeGuard[Value]:
    """Whether `x` is a result of `op`."""
    return type(x) is Value and x.op is op
