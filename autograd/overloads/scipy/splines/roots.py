"""Derivatives for the roots that SciPy has found on a spline's plain values."""

from collections.abc import Callable

from autograd.core.types import Array, NDArray
from autograd.ops.elementwise.identities import rounded_as

_STEPS = 3  # Each step doubles the order of the first derivative that is wrong, here to the eighth.


def moving(roots: NDArray, curve: Callable[[Array, int], Array]) -> Array:
    """`roots`, as functions of what `curve(x, nu)` depends on. It gives derivative `nu` at `x`."""
    x: Array = roots
    for _ in range(_STEPS):
        x = rounded_as(x - curve(x, 0) / curve(x, 1), roots)
    return x
