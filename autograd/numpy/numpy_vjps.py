"""HIPS autograd's helpers for the VJP of a function that broadcasts its arguments.

`autograd.hips.numpy_extras` adds the other names of `autograd.extend` to this module.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.operands import as_array
from autograd.core.types import Array, ArrayType, Shape
from autograd.engine.reverse.accumulation import fit
from autograd.ops.shape import expand

__all__ = ["unbroadcast", "unbroadcast_f"]

Cotangent = TypeVar("Cotangent")


def unbroadcast(x: ArrayLike, target_meta: tuple[Shape, int, DTypeLike, bool]) -> Array:
    """Sum a gradient over the axes along which its argument was broadcast.

    Args:
        x: The gradient.
        target_meta: The argument's `(shape, ndim, dtype, iscomplex)`.

    Returns:
        A gradient of that shape, which is real unless the argument is complex.
    """
    gradient, (shape, _, _, is_complex) = as_array(x), target_meta
    gradient = expand(gradient, np.broadcast_shapes(gradient.shape, shape))
    gradient = fit(gradient, ArrayType(tuple(shape), gradient.dtype))
    return gradient if is_complex else gradient.real


def unbroadcast_f(
    target: ArrayLike, f: Callable[[Cotangent], ArrayLike]
) -> Callable[[Cotangent], Array]:
    """Make a VJP sum its result to the shape of its argument.

    Args:
        target: The argument that may have been broadcast.
        f: A function from the output's cotangent to a gradient of the broadcast shape.

    Returns:
        The function that applies `f` and then `unbroadcast`.
    """
    x = as_array(target)
    meta = x.shape, x.ndim, x.dtype, x.dtype.kind == "c"
    return lambda g: unbroadcast(f(g), meta)
