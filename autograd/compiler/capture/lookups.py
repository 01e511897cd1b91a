"""Keeps the errors of the lookups that a program has no other use for.

A function may index an array only to see whether that raises, and the result may not reach the
gradient. Such a node is dead code, but its IndexError still decides what the function does.
"""

from collections.abc import Hashable, Sequence

from autograd.compiler.ir.constants import key_of
from autograd.compiler.ir.liveness import needed_nodes
from autograd.compiler.ir.program import Term, Value
from autograd.ops.array.indexing import checked_index, getitem, index_add, layout, setitem

_KEY_POSITION = {getitem: 1, setitem: 3, index_add: 3}


def _lookups(node: Value) -> dict[Hashable, tuple[Value, int]]:
    """Each index array of `node` that is computed, with the length of the axis that it indexes."""
    if node.op not in _KEY_POSITION:
        return {}
    shape, (key, *indices) = node.args[0].shape, node.args[_KEY_POSITION[node.op] :]
    if not any(type(x) is Value for x in indices):
        return {}
    axes = layout(len(shape), key, [len(x.shape) for x in indices]).axes
    pairs = [(x, shape[axis]) for x, axis in zip(indices, axes, strict=True) if type(x) is Value]
    return {(x, key_of(length)): (x, length) for x, length in pairs}


def with_checked_indices(nodes: list[Value], outputs: Sequence[Term]) -> list[Value]:
    """`nodes`, with a check of each index that only dead code uses on an axis of that length."""
    lookups = {node: found for node in nodes if (found := _lookups(node))}
    if not lookups:
        return nodes
    checked = {key for node in needed_nodes(nodes, outputs) for key in lookups.get(node, ())}
    result = []
    for node in nodes:
        for key, (index, length) in lookups.get(node, {}).items():
            if key not in checked:
                checked.add(key)
                result.append(Value(checked_index, (index, length), index.shape, index.dtype))
        result.append(node)
    return result
