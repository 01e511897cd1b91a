"""Checks the gradients that hooks and custom rules return."""

from autograd.core.operands import as_array
from autograd.core.tensor import ACTIVE, Tensor, as_constant, current
from autograd.core.types import Array, ArrayType


def received(returned: object) -> Array:
    """A value from the user's code, as a plain array or as a Tensor of a running transform."""
    x = as_array(returned)
    return as_constant(current(x), ACTIVE.get()) if isinstance(x, Tensor) else x


def checked(returned: object, expected: ArrayType, who: str) -> Array:
    """`returned` as a gradient of the `expected` type. An error blames `who`."""
    if type(returned) in (int, float) or (type(returned) is complex and expected.dtype.kind == "c"):
        returned = expected.dtype.type(returned)
    try:
        new = received(returned)
    except TypeError as error:
        raise TypeError(f"{who} must return an array or None: {error}") from None
    if new.shape != expected.shape:
        raise ValueError(
            f"{who} returned shape {new.shape} for a gradient of shape {expected.shape}: "
            "return that shape, or None to keep the gradient"
        )
    if new.dtype != expected.dtype:
        raise TypeError(
            f"{who} returned {new.dtype} for a gradient of {expected.dtype}: "
            "convert it with .astype(g.dtype)"
        )
    return new
