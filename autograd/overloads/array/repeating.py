"""Functions that repeat an array or its elements."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.types import Array
from autograd.ops import shape as ops
from autograd.ops.families import zeros
from autograd.overloads.arguments import ShapeLike, shape_from
from autograd.overloads.array.axes import atleast_1d, sliced
from autograd.overloads.array.gathering import gather, known, with_axis
from autograd.overloads.array.shapes import flat, with_leading_ones


def _repeated(a: Array, thin: Sequence[int], wide: Sequence[int], shape: Sequence[int]) -> Array:
    """A copy of `a` that is reshaped to `thin`, broadcast to `wide` and reshaped to `shape`."""
    if math.prod(wide) == a.size:
        return ops.clone(ops.reshape(a, tuple(shape)))
    out = ops.reshape(ops.broadcast_to(ops.reshape(a, tuple(thin)), tuple(wide)), tuple(shape))
    # The result must be a copy. Reshaping a broadcast array makes one only if it merges axes.
    return ops.clone(out) if 1 in a.shape or a.ndim < len(shape) else out


@implements(np.repeat)
def repeat(a: ArrayLike, repeats: ArrayLike, axis: int | None = None) -> Array:
    a, axis = with_axis(atleast_1d(a), axis)
    repeats, n = known(repeats), a.shape[axis]
    if type(repeats) is not int or repeats < 0:
        return gather(a, np.arange(n).repeat(repeats), axis)
    before, after = a.shape[:axis], a.shape[axis + 1 :]
    shapes = [(*before, *middle, *after) for middle in ((n, 1), (n, repeats), (n * repeats,))]
    return _repeated(a, *shapes)


@implements(np.tile)
def tile(A: ArrayLike, reps: ShapeLike) -> Array:
    counts = shape_from(reps)
    if min(counts, default=0) < 0:
        raise ValueError("negative dimensions are not allowed")
    a = with_leading_ones(as_array(A), len(counts))
    pairs = list(zip((1,) * (a.ndim - len(counts)) + counts, a.shape, strict=True))
    thin = [m for _, n in pairs for m in (1, n)]
    return _repeated(a, thin, list(itertools.chain(*pairs)), [k * n for k, n in pairs])


@implements(np.resize)
def resize(a: ArrayLike, new_shape: ShapeLike) -> Array:
    a, shape = flat(as_array(a)), shape_from(new_shape)
    if min(shape, default=0) < 0:
        raise ValueError("all elements of `new_shape` must be non-negative")
    if not a.size:
        return ops.clone(zeros(shape, a.dtype, a))
    size = math.prod(shape)
    return ops.reshape(sliced(tile(a, -(-size // a.size)), 0, 0, size), shape)
