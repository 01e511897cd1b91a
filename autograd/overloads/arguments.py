"""Types for the arguments that many of NumPy's functions share, and functions that read them."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from autograd.core import array_methods, sizes
from autograd.core.types import Array, Axes, Shape

AxisLike: TypeAlias = int | Sequence[int]  # One axis or several. Negative axes count from the end.
ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
Order: TypeAlias = array_methods.Order
Casting: TypeAlias = array_methods.Casting
Out: TypeAlias = Array | None  # The `out` argument of a function with one result.

# NumPy's marker for an argument that was not given. It is the default of parameters of any type.
NO_VALUE: Any = np._NoValue


def one_axis(axis: SupportsIndex, ndim: int) -> int:
    """`axis` as a position from 0 to `ndim - 1`."""
    return normalize_axis_index(operator.index(axis), ndim)


def axes_of(axis: AxisLike | None, ndim: int) -> Axes:
    """The axes of a reduction, sorted and not negative. As in NumPy, a list is refused."""
    if axis is None:
        return tuple(range(ndim))
    if isinstance(axis, tuple):
        return tuple(sorted(normalize_axis_tuple(axis, ndim)))
    return () if not ndim and axis in (0, -1) else (one_axis(axis, ndim),)  # type: ignore[arg-type]


def shape_from(shape: ShapeLike) -> Shape:
    """A tuple of Python integers, from one integer or several."""
    if isinstance(shape, Iterable) and getattr(shape, "ndim", 1) > 0:
        return tuple(map(sizes.index, shape))
    return (sizes.index(shape),)  # It may be a 0-d array.


def flag(value: object) -> bool:
    """The truth of an option such as `keepdims`, for which `NO_VALUE` means False."""
    return value is not NO_VALUE and bool(value)
