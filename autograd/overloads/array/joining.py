"""Functions that join arrays. They build on `concatenate`, which is in `shapes`."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.types import Array, Tree
from autograd.ops import shape as ops
from autograd.overloads.arguments import Casting
from autograd.overloads.array.axes import atleast_1d, atleast_2d, atleast_3d
from autograd.overloads.array.shapes import concatenate, with_leading_ones


@implements(np.hstack)
def hstack(
    tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None, casting: Casting = "same_kind"
) -> Array:
    parts = [atleast_1d(x) for x in tup]
    return concatenate(parts, int(bool(parts) and parts[0].ndim > 1), dtype=dtype, casting=casting)


@implements(np.vstack)
def vstack(
    tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None, casting: Casting = "same_kind"
) -> Array:
    return concatenate([atleast_2d(x) for x in tup], 0, dtype=dtype, casting=casting)


@implements(np.dstack)
def dstack(tup: Iterable[ArrayLike]) -> Array:
    return concatenate([atleast_3d(x) for x in tup], 2)


@implements(np.column_stack)
def column_stack(tup: Iterable[ArrayLike]) -> Array:
    parts = map(as_array, tup)
    return concatenate([x if x.ndim > 1 else ops.reshape(x, (x.size, 1)) for x in parts], 1)


@implements(np.block)
def block(arrays: object) -> Array:
    leaves: list[tuple[int, int]] = []  # The depth of nesting and the `ndim` of each block.

    def convert(item: object, depth: int) -> Tree:
        if isinstance(item, tuple):
            raise TypeError("np.block takes nested lists, and no tuples")
        if not isinstance(item, list):
            leaf = as_array(item)
            leaves.append((depth, leaf.ndim))
            return leaf
        if not item:
            raise ValueError("a list given to np.block cannot be empty")
        return [convert(each, depth + 1) for each in item]

    def join(item: Tree, axis: int) -> Array:
        if not axis:
            return with_leading_ones(item, ndim)
        return concatenate([join(each, axis + 1) for each in item], axis)

    nested = convert(arrays, 0)
    if len({depth for depth, _ in leaves}) > 1:
        raise ValueError("List depths are mismatched: nest every block equally deep")
    depth, ndim = leaves[0][0], max(map(max, leaves))
    return join(nested, -depth) if depth else ops.clone(nested)


@implements(np.append)
def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    return concatenate([arr, values], axis)
