"""Passes that remove work which is unused, repeated, or the same at every call."""

from collections.abc import Hashable

import numpy as np

from autograd.compiler.ir.constants import key_of
from autograd.compiler.ir.liveness import needed_nodes
from autograd.compiler.ir.program import Program, Term, Value, check
from autograd.compiler.passes.rewriting import compiler_pass, rewrite
from autograd.core.devices import gpu_among
from autograd.core.op import Effect
from autograd.core.types import OpArgument
from autograd.kernels import backend
from autograd.ops import shape


@compiler_pass
def remove_dead_code(program: Program) -> Program:
    """Drop the pure nodes that no output depends on."""
    return program._replace(nodes=needed_nodes(program.nodes, program.outputs))


def _key(x: OpArgument) -> Hashable:
    """A key that is equal for interchangeable static arguments or constants."""
    kind: object = type(x)
    if kind is tuple:
        return tuple(map(_key, x))
    if kind in (float, complex, slice) or isinstance(x, np.generic):
        return key_of(x)  # This tells -0.0 from 0.0, and 1.0 from 1.
    if kind is np.ndarray and x.size <= 16:
        return x.shape, x.dtype, x.tobytes()
    return (kind, x) if x.__hash__ else id(x)


@compiler_pass
def merge_common_subexpressions(program: Program) -> Program:
    """Keep only the first of the nodes that apply one op to the same arguments."""
    known: dict[Hashable, Value] = {}

    def rule(node: Value) -> Value:
        if node.op.effect is Effect.EXTERNAL:
            return node
        key = (node.op, *[x if type(x) is Value else _key(x) for x in node.args])
        return known.setdefault(key, node)

    return rewrite(program, rule)


@compiler_pass
def fold_constants(program: Program) -> Program:
    """Compute the nodes that have only constants. A `check` or a draw must run at each call."""

    def rule(node: Value) -> Term:
        for x in node.args:
            if type(x) is Value:
                return node
        with np.errstate(all="ignore"), backend.using(gpu_among(node.args) or "cpu"):
            stays = node.op is check or node.op.effect is Effect.EXTERNAL
            return node if stays else node.op.forward(*node.args_without_write())

    return rewrite(program, rule)


@compiler_pass
def remove_stop_gradients(program: Program) -> Program:
    """Drop each `stop_gradient`. The result can be run, but no longer differentiated."""
    if not any(node.op is shape.stop_gradient for node in program.nodes):
        return program
    return rewrite(program, lambda n: n.args[0] if n.op is shape.stop_gradient else n)
