"""A pass that copies slices straight into the result of a concatenation."""

import collections

from autograd.compiler.ir.program import Program, Value
from autograd.compiler.passes.redundancy import remove_dead_code
from autograd.compiler.passes.rewriting import compiler_pass, made_by, rewrite
from autograd.ops import shape
from autograd.ops.array.indexing import getitem
from autograd.ops.array.slices import slice_scatter


@compiler_pass
def fuse_slice_scatter(program: Program) -> Program:
    """Turn a concatenation of slices that have no other use into one `slice_scatter`."""
    joins = {node for node in program.nodes if node.op is shape.concatenate}
    if not joins:
        return program
    users = collections.defaultdict(set)
    for node in program.nodes:
        for x in node.operands():
            users[x].add(node)
    outputs = {x for x in program.outputs if type(x) is Value}

    def is_private_slice(x: object, join: Value) -> bool:
        if not made_by(x, getitem) or users[x] != {join} or x in outputs or len(x.args) > 2:
            return False
        return x.dtype == join.dtype and all(type(item) is slice for item in x.args[1])

    # This advances in step with `rewrite`, because the conditions are about the original nodes.
    fusable = (
        n in joins and all(is_private_slice(x, n) for x in n.args[1:]) for n in program.nodes
    )

    def rule(node: Value) -> Value:
        if not next(fusable):
            return node
        axis, *parts = node.args
        args = (axis, tuple(x.args[1] for x in parts), *[x.args[0] for x in parts])
        return node.replace(slice_scatter, *args)

    return remove_dead_code(rewrite(program, rule))
