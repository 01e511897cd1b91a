"""Lowers convolutions and pooling to the hand-written C of `kernels/cpu`."""

import math

from autograd.compiler.ir.program import Term, Value
from autograd.compiler.lower.plan_builder import PlanBuilder
from autograd.core.types import DType
from autograd.kernels import cpu, plan
from autograd.ops.signal.conv2d import conv2d, conv2d_to_filters, conv2d_to_image
from autograd.ops.signal.patches import fold, unfold, window_sum

_CONVOLUTIONS = {
    conv2d: cpu.convolution.to_output,
    conv2d_to_image: cpu.convolution.to_image,
    conv2d_to_filters: cpu.convolution.to_filters,
}
OPS = (*_CONVOLUTIONS, unfold, window_sum, fold)
_SHORT_ROW = 32


def _dense(builder: PlanBuilder, x: Term, dtype: DType) -> plan.Access:
    """`x` as a row-major array of `dtype`, copied if need be."""
    access = builder.exact(x)
    flat = access.reshape((math.prod(x.shape),))
    if x.dtype == dtype and flat is not None and flat.strides == (1,):
        return flat.regroup(x.shape)
    copy = plan.allocate(dtype, x.shape)
    builder.move(access, copy)
    return copy


def _convolution(builder: PlanBuilder, node: Value) -> bool:
    a, b, window, groups = node.args
    if node.dtype.char not in "fd" or 0 in (*a.shape, *b.shape, *node.shape):
        return False
    operands = _dense(builder, a, node.dtype), _dense(builder, b, node.dtype)
    steps, out = _CONVOLUTIONS[node.op](*operands, window, groups)
    for step in steps:
        builder.add(step)
    if math.prod(out.shape) == math.prod(node.shape):
        builder.put(node, out.regroup(node.shape))
    else:  # Each thread has left its own term of the sum.
        terms = Value.input(out.shape, out.buffer.dtype)
        builder.put(terms, out)
        builder.reduce(node, terms, (0,), plan.SUM)
    return True


def _patch_order(node: Value) -> list[int]:
    """The order of the axes of patches in memory, which a maximum over their taps will follow.

    With the taps inside each plane, that loop stays in the cache, but small images give it short
    rows.
    """
    taps, *planes, rows, columns = range(len(node.shape))
    windows = node.shape[rows] * node.shape[columns]
    is_short = (windows if windows > 1 else node.shape[taps]) < _SHORT_ROW
    return [taps, *planes, rows, columns] if is_short else [*planes, taps, rows, columns]


def _patches(builder: PlanBuilder, node: Value) -> bool:
    x, window, *fill = node.args
    has_code = node.dtype.isnative and plan.code_of(node.dtype) in cpu.patches.TYPES
    if not has_code or 0 in (*x.shape, *node.shape):
        return False
    out = plan.allocate(node.dtype, node.shape, _patch_order(node) if node.op is unfold else None)
    planes = math.prod((node if node.op is fold else x).shape[:-2])
    shape = (window.taps, planes, *window.output)
    if node.op is fold:  # It reads any strides, so a gradient that all taps share is not copied.
        images, patches = out, builder.exact(x).reshape(shape) or builder.copy(x).regroup(shape)
    else:
        images = _dense(builder, x, node.dtype)
        patches = out.regroup(shape if node.op is unfold else shape[1:]).broadcast(shape)
    images = images.regroup((planes, *window.image))
    builder.add(cpu.patches.step(node.op.name, images, patches, window, *fill or [0]))
    builder.put(node, out)
    return True


def lower(builder: PlanBuilder, node: Value) -> bool:
    """Lower a node of one of `OPS` for the host. Returns False if the C code cannot take it."""
    lowering = _convolution if node.op in _CONVOLUTIONS else _patches
    return not builder.on_gpu and lowering(builder, node)
