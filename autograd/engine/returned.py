"""Checks the gradients that hooks and custom rules return."""

from typing import Any

from autograd.core.operands import as_array
from autograd.core.tensor import ACTIVE, Tensor, as_constant, current
from autograd.core.types import Array, ArrayType


def received(x: Any) -> Array:
    """What the user's code returned, as an array or as a Tensor of a running transform."""
    x = as_array(x)
    return as_constant(current(x), ACTIVE.get()) if isinstance(x, Tensor) else x


def checked(new: Any, spec: ArrayType, who: str) -> Array:
    """`new`, which must be able to replace a gradient like `spec`."""
    if type(new) in (int, float) or (type(new) is complex and spec.dtype.kind == "c"):
        new = spec.dtype.type(new)
    try:
        new = received(new)
    except TypeError as error:
        raise TypeError(f"{who} must return an array or None: {error}") from None
    if new.shape != spec.shape:
        raise ValueError(
            f"{who} returned shape {new.shape} for a gradient of shape {spec.shape}: "
            "return that shape, or None to keep the gradient"
        )
    if new.dtype != spec.dtype:
        raise TypeError(
            f"{who} returned {new.dtype} for a gradient of {spec.dtype}: "
            "convert it with .astype(g.dtype)"
        )
    return new
