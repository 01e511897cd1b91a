"""The derivatives of a distribution at special values of its shapes, as limits from one side.

SciPy's Python often has a formula of its own for a small whole number, as `skewnorm` has for
`a == 0`, or clips a probability that is exactly 0 or 1 there. Following that code gives a wrong
slope by the shape. So the derivative is also taken at five shapes nearby, and extrapolated. That
limit replaces the followed derivative if it has converged, and differs by more than its own error.
"""

import dis
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.stats

from autograd.core.types import Array, NDArray

_NODES = np.arange(1.0, 6.0)
_TO_ZERO = np.array([5.0, -10, 10, -5, 1])  # The polynomial through the nodes, at zero.
_LAST_TERM = np.array([1.0, -4, 6, -4, 1])
# A longer step has less rounding error. A shorter one serves a point far out in a tail.
_STEPS = 2e-3, 5e-5


@functools.cache
def _tests_for_equality(kind: Any) -> bool:
    """Whether any of the formulas of this class of distributions has `==` or `!=` in it."""
    own = [base for base in kind.__mro__ if base.__name__.endswith("_gen")]
    formulas = [f for base in own for name, f in vars(base).items() if "fit" not in name]
    steps = [each for f in filter(inspect.isfunction, formulas) for each in dis.get_instructions(f)]
    return any(each.opname == "COMPARE_OP" and each.argval in ("==", "!=") for each in steps)


def may_be_special(distribution: Any, shape: Array) -> Array:
    """Where SciPy may treat the value of `shape` apart from its neighbours."""
    if _tests_for_equality(distribution.__class__):
        return (shape % 1 == 0) & (abs(shape) <= 4)
    return (shape == 0) | ((shape == 1) & isinstance(distribution, scipy.stats.rv_discrete))


def _extrapolated(samples: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The limit, its error, and whether that error is small."""
    limit, error = np.tensordot([_TO_ZERO, _LAST_TERM], samples, 1)
    size = abs(samples).max(0)
    return limit, 10 * abs(error) + 1e-8 * size, abs(error) <= 1e-4 * size


def corrected(
    found: NDArray,
    value: Callable[..., NDArray],
    derivative: Callable[..., NDArray],
    operands: Sequence[NDArray],
    directions: Sequence[Any],
) -> NDArray:
    """`found`, which is `derivative(*operands)`, with its limit wherever that differs.

    `directions` has +1, -1 or 0 for each element of each operand. A limit counts only where the
    function `value` is continuous, since at the edge of a support it need not be.
    """
    centre, is_settled = value(*operands), np.zeros(np.shape(found), bool)
    for step in _STEPS:
        offsets = step * _NODES.reshape(-1, *[1] * np.ndim(found))
        pairs = zip(operands, directions, strict=True)
        moved = [x + offsets * sign if np.any(sign) else x for x, sign in pairs]
        level, slack, _ = _extrapolated(value(*moved))
        limit, error, has_converged = _extrapolated(derivative(*moved))
        is_known = has_converged & (abs(level - centre) <= slack) & ~is_settled
        found = np.where(is_known & ~(abs(found - limit) <= error), limit, found)
        is_settled |= is_known | ~np.isfinite(centre)
        if is_settled.all():
            break
    return found
