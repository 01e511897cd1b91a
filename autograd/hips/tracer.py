"""The names of HIPS's `autograd.tracer` and `numpy_boxes` that other libraries import."""

from autograd.core import trees
from autograd.core.tensor import Tensor
from autograd.core.types import Tree
from autograd.hips.boxes import new_box
from autograd.hips.extend import notrace_primitive, plain, primitive

__all__ = ["ArrayBox", "getval", "isbox", "new_box", "notrace_primitive", "primitive"]

ArrayBox = Tensor
"""Another name for `Tensor`."""


def isbox(x: object) -> bool:
    """Tell whether a value holds a Tensor.

    Args:
        x: Any value.

    Returns:
        Whether `x` is a Tensor, or a container with one in it.
    """
    return any(isinstance(leaf, Tensor) for leaf in trees.flatten(x)[0])


def getval(x: object) -> Tree:
    """Take the plain values out of Tensors, which cuts their gradients.

    Args:
        x: A Tensor, or any nest of containers.

    Returns:
        `x` with a plain array for each Tensor.
    """
    return plain(x)
