"""Passes: plain functions from a program to one that gives the same results."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.compiler.guards import key_of
from autograd.compiler.program import Program, Value, check
from autograd.core.devices import gpu_among
from autograd.kernels import backend
from autograd.ops import arithmetic, shape
from autograd.ops.indexing import getitem
from autograd.ops.selection import where
from autograd.ops.slices import slice_scatter

Rule = Callable[[Value], Any]  # returns the node, or a Value or constant to stand in for it
_MAY_REFUSE = frozenset({"check", "cholesky", "inv", "solve"})  # the caller may want only the error


def rewrite(program: Program, rule: Rule, inputs: Sequence[Value] | None = None) -> Program:
    """Offer each node to `rule`, with its operands already rewritten, and `inputs` if given."""
    new: dict[Value, Any] = {} if inputs is None else dict(zip(program.inputs, inputs, strict=True))
    inputs = program.inputs if inputs is None else inputs
    nodes: list[Value] = []
    seen = set(inputs)
    for old in program.nodes:
        node = old
        if new:
            for x in old.args:
                if type(x) is Value and x in new:
                    args = [new.get(x, x) if type(x) is Value else x for x in old.args]
                    node = Value(old.op, args, old.shape, old.dtype)
                    break
        result = rule(node)
        if type(result) is Value and result not in seen:
            seen.add(result)
            nodes.append(result)
        if result is not old:
            new[old] = result
    outputs = [new.get(x, x) if type(x) is Value else x for x in program.outputs]
    return Program(inputs, nodes, outputs)


def remove_dead_code(program: Program) -> Program:
    needed = {x for x in program.outputs if type(x) is Value}
    kept = []
    for node in reversed(program.nodes):
        if node in needed or node.op.name in _MAY_REFUSE:
            kept.append(node)
            for x in node.args:
                if type(x) is Value:
                    needed.add(x)
    return Program(program.inputs, kept[::-1], program.outputs)


def _key(x: Any) -> Any:
    kind = type(x)
    if kind is tuple:
        return tuple(map(_key, x))
    if kind in (float, complex, slice) or isinstance(x, np.generic):
        return key_of(x)  # tells -0.0 from 0.0, and 1.0 from 1
    if kind is np.ndarray and x.size <= 16:
        return x.shape, x.dtype, x.tobytes()
    return (kind, x) if x.__hash__ else id(x)


def merge_common_subexpressions(program: Program) -> Program:
    known: dict[Any, Value] = {}

    def rule(node: Value) -> Value:
        key = (node.op, *[x if type(x) is Value else _key(x) for x in node.args])
        return known.setdefault(key, node)

    return rewrite(program, rule)


def fold_constants(program: Program) -> Program:
    def rule(node: Value) -> Any:
        for x in node.args:
            if type(x) is Value:
                return node
        with np.errstate(all="ignore"), backend.using(gpu_among(node.args) or "cpu"):
            return node if node.op is check else node.op.forward(*without_writes(node))

    return rewrite(program, rule)


def without_writes(node: Value) -> Sequence[Any]:
    """The node's arguments, with which it leaves its operands as they are."""
    return [*node.args[:2], False, *node.args[3:]] if node.op.overwrites else node.args


def _is_all(x: Any, number: float) -> bool:
    if type(x) is np.ndarray:
        return x.size > 0 and not any(x.strides) and bool(x.flat[0] == number)
    if backend.on_device(x):  # this waits, but only while compiling
        return x.size > 0 and not any(x.strides) and bool(x[(0,) * x.ndim].item() == number)
    return (isinstance(x, np.generic) or type(x) in (int, float, bool)) and bool(x == number)


def _fits(x: Any, node: Value) -> bool:
    return hasattr(x, "dtype") and x.dtype == node.dtype and x.shape == node.shape


def _made_by(x: Any, op: Any) -> bool:
    return type(x) is Value and x.op is op


def _unless_one(node: Value, *orders: tuple[int, int]) -> Any:
    for kept, one in orders:
        # Not for complex numbers: (inf + 0j) * 1 is not inf + 0j.
        if node.dtype.kind != "c" and _is_all(node.args[one], 1) and _fits(node.args[kept], node):
            return node.args[kept]
    return node


def _power(node: Value) -> Any:
    x, y = node.args
    if type(y) in (int, float) and y == 2 and _fits(x, node):
        return Value(arithmetic.square, (x,), node.shape, node.dtype)
    return _unless_one(node, (0, 1))


def _reshape(node: Value) -> Any:
    x = node.args[0].args[0] if _made_by(node.args[0], shape.reshape) else node.args[0]
    return x if _fits(x, node) else Value(shape.reshape, (x, node.shape), node.shape, node.dtype)


def _transpose(node: Value) -> Any:
    x, axes = node.args
    if _made_by(x, shape.transpose):
        x, axes = x.args[0], tuple(x.args[1][k] for k in axes)
    same = axes == tuple(range(len(axes)))
    return x if same else Value(shape.transpose, (x, axes), node.shape, node.dtype)


def _where(node: Value) -> Any:
    for outcome, x in zip((True, False), node.args[1:], strict=True):
        if _is_all(node.args[0], outcome) and _fits(x, node):
            return x
    return node


def _if_nothing_changes(node: Value) -> Any:
    return node.args[0] if _fits(node.args[0], node) else node


_IDENTITIES: dict[Any, Rule] = {
    arithmetic.multiply: lambda node: _unless_one(node, (0, 1), (1, 0)),
    arithmetic.divide: lambda node: _unless_one(node, (0, 1)),
    arithmetic.power: _power,
    arithmetic.negative: lambda n: n.args[0].args[0] if _made_by(n.args[0], n.op) else n,
    arithmetic.positive: _if_nothing_changes,
    # No Value ever changes, and the executors copy a result that would share memory.
    # But the copy of a part lets the whole go on being written in place.
    shape.clone: lambda n: n if _made_by(n.args[0], getitem) else _if_nothing_changes(n),
    shape.astype: _if_nothing_changes,
    shape.broadcast_to: _if_nothing_changes,
    shape.unbroadcast: _if_nothing_changes,
    shape.reshape: _reshape,
    shape.transpose: _transpose,
    where: _where,
}


def simplify(program: Program) -> Program:
    """Algebra that is exact in floating point, for every value. So `x + 0` and `x * 0` stay."""

    def rule(node: Value) -> Any:
        identity = _IDENTITIES.get(node.op)
        return node if identity is None else identity(node)

    return rewrite(program, rule)


def fuse_slice_scatter(program: Program) -> Program:
    """A concatenation of slices that nothing else uses becomes one op that copies them in place."""
    joins = {node for node in program.nodes if node.op is shape.concatenate}
    if not joins:
        return program
    users = collections.defaultdict(set)
    for node in program.nodes:
        for x in node.operands():
            users[x].add(node)
    outputs = {x for x in program.outputs if type(x) is Value}

    def is_private_slice(x: Any, join: Value) -> bool:
        if not _made_by(x, getitem) or users[x] != {join} or x in outputs or len(x.args) > 2:
            return False
        return x.dtype == join.dtype and all(type(item) is slice for item in x.args[1])

    # In step with `rewrite`, because the conditions are about the nodes as they were.
    fusable = (
        n in joins and all(is_private_slice(x, n) for x in n.args[1:]) for n in program.nodes
    )

    def rule(node: Value) -> Value:
        if not next(fusable):
            return node
        axis, *parts = node.args
        args = (axis, tuple(x.args[1] for x in parts), *[x.args[0] for x in parts])
        return Value(slice_scatter, args, node.shape, node.dtype)

    return remove_dead_code(rewrite(program, rule))


def remove_stop_gradients(program: Program) -> Program:
    """Only for a program that will be run, and no longer differentiated."""
    if not any(node.op is shape.stop_gradient for node in program.nodes):
        return program
    return rewrite(program, lambda n: n.args[0] if n.op is shape.stop_gradient else n)


PASSES = (
    remove_dead_code,
    simplify,
    fold_constants,
    merge_common_subexpressions,
    remove_dead_code,
    fuse_slice_scatter,
)


def optimise(program: Program) -> Program:
    for each in PASSES:
        program = each(program)
    return program
