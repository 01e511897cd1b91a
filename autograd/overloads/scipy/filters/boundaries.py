"""How an array goes on beyond its ends. The modes have the names that `numpy.pad` gives them."""

from collections.abc import Sequence

import numpy as np

from autograd.core.operands import as_array
from autograd.core.types import Array
from autograd.ops.shape import cast
from autograd.overloads.scipy.arrays import gather, with_ndim


def folded(index: Array, n: int, mode: str) -> Array:
    """The index within an axis of length `n` of the element that lies at `index`."""
    if mode == "edge" or n == 1:
        return np.clip(index, 0, n - 1)
    if mode == "wrap":
        return index % n
    period = 2 * n if mode == "symmetric" else 2 * n - 2
    index = index % period
    return np.where(index < n, index, period - index - (mode == "symmetric"))


def extended(x: Array, margins: Sequence[tuple[int, int]], mode: str, fill: object = 0.0) -> Array:
    """`x` with more elements before and after it. `margins` counts them for its last axes."""
    for axis, (before, after) in enumerate(margins, x.ndim - len(margins)):
        n = x.shape[axis]
        if before or after:
            places = np.arange(-before, 0), np.arange(n, n + after)
            start, end = (_beyond(x, axis, index, mode, fill) for index in places)
            x = np.concatenate([start, x, end], axis)
    return x


def _beyond(x: Array, axis: int, index: Array, mode: str, fill: object) -> Array:
    """The elements at `index`, all of which lie beyond one end. The last four modes are SciPy's."""
    n = x.shape[axis]

    def at(places: object) -> Array:
        return gather(x, np.atleast_1d(as_array(places)), axis=axis)

    def factor(values: Array) -> Array:
        return with_ndim(values.astype(x.dtype), x.ndim - axis)

    if mode == "constant":
        shape = (*x.shape[:axis], len(index), *x.shape[axis + 1 :])
        return np.broadcast_to(cast(as_array(fill), x.dtype), shape)
    if mode == "antisymmetric":
        return at(folded(index, n, "symmetric")) * factor(1 - 2 * (index // n % 2))
    if mode == "antireflect":
        turns = index // (n - 1)  # Each reflection is through the end that the last one reached.
        odd = turns % 2
        level = at(0) * factor(odd - turns) + at(n - 1) * factor(odd + turns)
        return level + at(folded(index, n, "reflect")) * factor(1 - 2 * odd)
    if mode in ("smooth", "line"):
        end, step = folded(index, n, "edge"), 1 if mode == "smooth" else n - 1
        slope = (at(end) - at(np.where(index < 0, step, n - 1 - step))) / step
        return at(end) + slope * factor(np.abs(index - end))
    return at(folded(index, n, mode))
