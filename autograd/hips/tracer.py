"""The names of HIPS's `autograd.tracer` and `numpy_boxes` that other libraries import."""

from typing import Any

from autograd.core import trees
from autograd.core.tensor import Tensor
from autograd.hips.extend import notrace_primitive, plain, primitive

__all__ = ["ArrayBox", "getval", "isbox", "notrace_primitive", "primitive"]

ArrayBox = Tensor


def isbox(x: Any) -> bool:
    """Whether `x` is a Tensor, or a container with one in it."""
    return any(isinstance(leaf, Tensor) for leaf in trees.flatten(x)[0])


def getval(x: Any) -> Any:
    """`x` with plain arrays for its Tensors, which cuts their gradients."""
    return plain(x)
