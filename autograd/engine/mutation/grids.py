"""Finds the slices that select a strided part of a dense array."""

from collections.abc import Sequence
from typing import Any

from autograd.core.storage import dense_strides
from autograd.core.types import Shape
from autograd.engine.mutation.keys import unraveled
from autograd.ops.array.indexing import Key


def as_slices(
    whole: Shape, first: int, shape: Shape, strides: Sequence[int]
) -> tuple[Key, tuple[int, ...]] | None:
    """A key of slices and integers that selects a part of an array in C order, if there is one.

    With it comes, for each slice, the axis of the part that it runs along. That count leaves out
    the axes of length one.

    Args:
        whole: The shape of the array.
        first: The flat index of the part's first element.
        shape: The shape of the part.
        strides: The strides of the part, in elements.
    """
    corner = unraveled(first, whole)
    steps = dense_strides(whole, range(len(whole)))
    key: list[Any] = list(corner)
    along: dict[int, int] = {}
    for n, stride in zip(shape, strides, strict=True):
        if n > 1:
            if not stride:
                return None
            k = next(k for k, s in enumerate(steps) if whole[k] > 1 and not stride % s)
            step = stride // steps[k]
            stop = corner[k] + n * step
            if k in along or not 0 <= stop - step < whole[k]:
                return None
            key[k], along[k] = slice(corner[k], None if stop < 0 else stop, step), len(along)
    return tuple(key), tuple(along[k] for k in sorted(along))
