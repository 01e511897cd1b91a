"""Multiplies arrays along named axes, by transposes, reshapes and one matrix product.

`einsum` and `tensordot` are built on this. The functions here use ops directly, so a result is a
new value, and a write to it does not reach the operand as a write to a view would.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

from numpy.lib.array_utils import normalize_axis_tuple

from autograd.core.types import Array, Shape
from autograd.ops.linalg.matmul import matmul
from autograd.ops.shape import reshape, transpose

Labels: TypeAlias = tuple[int, ...]  # A name for each axis. Axes with the same label are paired.
Term: TypeAlias = tuple[Array, Labels]


def arranged(x: Array, axes: Sequence[int], shape: Shape) -> Array:
    """`x` transposed and then reshaped, without the steps that would change nothing."""
    x = x if list(axes) == sorted(axes) else transpose(x, tuple(axes))
    return x if x.shape == shape else reshape(x, shape)


def flat(x: Array) -> Array:
    """The elements of `x` as a vector."""
    return arranged(x, (), (x.size,))


def moved(x: Array, source: Sequence[int], destination: Sequence[int]) -> Array:
    """`np.moveaxis`, except that the result is not a view."""
    source, destination = (normalize_axis_tuple(axes, x.ndim) for axes in (source, destination))
    source_of = dict(zip(destination, source, strict=True))
    unmoved = (k for k in range(x.ndim) if k not in source)
    order = [source_of[k] if k in source_of else next(unmoved) for k in range(x.ndim)]
    return arranged(x, order, tuple(x.shape[k] for k in order))


def contract(first: Term, second: Term, kept: Sequence[int]) -> Term:
    """The product of two terms, summed over the labels that both have and that are not `kept`."""
    (x, left), (y, right) = first, second
    sizes = dict(zip(left + right, x.shape + y.shape, strict=True))
    stack = [k for k in left if k in right and k in kept]
    summed = [k for k in left if k in right and k not in kept]
    rows, columns = [k for k in left if k not in right], [k for k in right if k not in left]

    def as_matrices(z: Array, labels: Labels, *groups: list[int]) -> Array:
        """`z` with the axes of the stack first, and each group of labels merged into one axis."""
        shape = [sizes[k] for k in stack] + [math.prod(sizes[k] for k in g) for g in groups]
        order = [labels.index(k) for group in (stack, *groups) for k in group]
        return arranged(z, order, tuple(shape))

    if summed:
        z = matmul(as_matrices(x, left, rows, summed), as_matrices(y, right, summed, columns))
    else:
        z = as_matrices(x, left, rows, []) * as_matrices(y, right, [], columns)
    labels = (*stack, *rows, *columns)
    return arranged(z, (), tuple(sizes[k] for k in labels)), labels
