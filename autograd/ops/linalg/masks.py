"""Helpers for the masks of live elements (see `core.partial`) on stacks of matrices."""

import numpy as np

from autograd.core.partial import Gradient, keep
from autograd.core.types import Array, Axes


def any_along(mask: Array, axis: int | Axes, keepdims: bool = True) -> Array:
    """`mask.any`, typed as an array. NumPy's stubs allow for a scalar even with `keepdims`."""
    return mask.any(axis=axis, keepdims=keepdims)  # type: ignore[return-value]


def only_columns(x: Array, columns: Array | None) -> Array:
    """`x` with zeros in its discarded columns, whose values or derivatives may be NaN."""
    return x if columns is None else np.where(columns, x, 0)


def live_columns(live: Array | None) -> Array | None:
    """The mask of the columns that have a live element."""
    return None if live is None else any_along(live, -2)


def live_matrices(live: Array) -> Array:
    """The mask of the matrices that have a live element."""
    return any_along(live, (-2, -1))


def of_live_matrices(d: Gradient, live: Array | None) -> Gradient:
    """The gradient `d`, with each matrix that has no live element marked as discarded."""
    return d if live is None else keep(d, live_matrices(live))
