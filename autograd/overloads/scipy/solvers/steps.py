"""The Radau IIA rules, and steps of length zero, which carry the derivative by a time."""

import functools
from collections.abc import Callable

import numpy as np

from autograd.core.tensor import Tensor, plain_value
from autograd.core.types import Array, NDArray


@functools.cache
def radau(stages: int) -> tuple[NDArray, NDArray]:
    """The nodes in (0, 1], and the matrix that integrates from 0 up to each of them."""
    series = np.append(np.zeros(stages - 1), [-1, 1])
    nodes = (np.polynomial.legendre.legroots(series).real + 1) / 2
    nodes[-1], powers = 1, np.arange(stages)
    integrals = nodes[:, None] ** (powers + 1) / (powers + 1)
    return nodes, integrals @ np.linalg.inv(nodes[:, None] ** powers)


def advanced(
    field: Callable[[Array, Array], Array], t: Array, y: Array, step: Array, order: int
) -> Array:
    """Each row of `y`, carried on from its time `t` by its `step`, whose value is zero.

    Each round of Picard's iteration makes one more order of derivative right.
    """
    if not isinstance(step, Tensor):
        return y
    nodes, matrix = radau(order // 2 + 1)
    states = np.broadcast_to(y[:, None], (len(t), len(nodes), y.shape[1]))
    times = (t[:, None] + step[:, None] * nodes).ravel() if order > 1 else plain_value(t)
    for _ in range(order):
        rates = field(times, states.reshape(len(times), -1)).reshape(states.shape)
        states = y[:, None] + step[:, None, None] * (matrix @ rates)
    return states[:, -1]


def subdivided(starts: NDArray, lengths: NDArray, parts: int) -> tuple[NDArray, NDArray]:
    """The starts and lengths of the equal parts of these intervals."""
    new = starts[:, None] + lengths[:, None] * (np.arange(parts) / parts)
    return new.ravel(), np.repeat(lengths / parts, parts)
