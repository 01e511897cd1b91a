"""Lowers gathers, scatter-adds and assignments by integer arrays, and the ops that serve them."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from autograd.compiler.ir.formulas import COMPLEX_TYPES, TYPES, conversion
from autograd.compiler.ir.program import Term, Value
from autograd.compiler.lower.plan_builder import PlanBuilder
from autograd.kernels import cpu, cuda, plan
from autograd.ops.array.indexing import SLOT, Key, index_add, indexed_type, layout
from autograd.ops.results import INDEX, is_shaped, promoted_dtype


def lower_gather(builder: PlanBuilder, node: Value) -> bool:
    """Lower `x[key]`."""
    x, key, *indices = node.args
    if node.dtype not in (TYPES if builder.on_gpu else TYPES | COMPLEX_TYPES):
        return False
    if 0 in (*x.shape, *node.shape):
        return False
    dense = plan.allocate(node.dtype, node.shape)
    _add_step(builder, dense, builder.exact(x), key, indices, None)
    builder.put(node, dense)
    return True


def lower_scatter(builder: PlanBuilder, node: Value) -> bool:
    """Lower `x[key] = value` or `np.add.at(x, key, value)`."""
    x, value, _, key, *indices = node.args
    mode: plan.StoreMode = plan.SUM if node.op is index_add else plan.SET
    extent = indexed_type(x, key, *indices).shape
    if node.dtype not in TYPES or 0 in (*x.shape, *extent):
        return False
    # On a GPU, any of the writes to one element could be the last.
    if builder.on_gpu and (
        mode == plan.SET or plan.code_of(node.dtype) not in cuda.cuda_source.ATOMIC
    ):
        return False
    is_number = not is_shaped(value)
    if not is_number and conversion(value.dtype, node.dtype) is None:
        return False
    if mode == plan.SUM and promoted_dtype(x, value) != node.dtype:  # NumPy converts each sum.
        return False
    whole = builder.writable(x)
    dense = (builder.constant if is_number else builder.converted)(value, node.dtype)
    _add_step(builder, dense.broadcast(extent), whole, key, indices, mode)
    builder.put(node, whole)
    return True


def _add_step(
    builder: PlanBuilder,
    dense: plan.Access,
    whole: plan.Access,
    key: Key,
    indices: Sequence[Term],
    mode: plan.StoreMode | None,
) -> None:
    """Add the step that moves elements between `dense` and `whole[key]`."""
    _, start, rank, _, axes = layout(len(whole.shape), key, [len(i.shape) for i in indices])
    rest = whole.select([0 if item is SLOT else item for item in key])
    spread = rest.select((*[slice(None)] * start, *[None] * rank)).broadcast(dense.shape)
    after = (..., *[None] * (len(rest.shape) - start))
    found = [builder.exact(i) if builder.on_gpu else builder.converted(i, INDEX) for i in indices]
    found = [i.select(after).broadcast(dense.shape) for i in found]
    jumps = [(whole.shape[k], whole.strides[k]) for k in axes]
    step = plan.Indexed(dense, spread, found, jumps, mode)
    builder.add(step if builder.on_gpu else cpu.indexing.indexed(step))


def lower_last_writes(builder: PlanBuilder, node: Value) -> bool:
    if builder.on_gpu or 0 in node.shape:
        return False
    is_last = plan.allocate(node.dtype, node.shape)
    builder.add(cpu.indexing.last_writes(builder.copy(node.args[0], INDEX), is_last))
    builder.put(node, is_last)
    return True


def lower_wrapping(builder: PlanBuilder, node: Value) -> bool:
    """Lower the remainder of integers by a positive constant, which wraps an index."""
    x, length = node.args
    if node.dtype.kind not in "iu" or node.dtype not in TYPES:
        return False
    if type(length) is not int or length <= 0:
        return False
    code = plan.code_of(node.dtype)
    text = "{0} % {1} + ({0} % {1} < 0 ? {1} : 0)"
    builder.fuse(node, plan.Formula(text, (code, code), code, code, 10), (x, length))
    return True


def lower_complaint(builder: PlanBuilder, node: Value) -> bool:
    """Lower the check with which a function, such as an embedding, refuses an index."""
    x, bad, kind, message = node.args
    if builder.on_gpu or issubclass(kind, Warning) or getattr(bad, "dtype", None) != np.bool:
        return False
    if math.prod(bad.shape):
        flags = builder.exact(bad)
        flags = flags if flags.is_row_major() else builder.copy(bad)
        builder.add(cpu.indexing.refuse_any(flags, functools.partial(kind, message)))
    builder.put(node, builder.find(x))
    return True
