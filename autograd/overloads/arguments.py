"""Reads the arguments that many of NumPy's functions share."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from autograd.core.types import Shape

NO_VALUE: Any = np._NoValue


def one_axis(axis: Any, ndim: int) -> int:
    return normalize_axis_index(operator.index(axis), ndim)


def axes_of(axis: Any, ndim: int) -> tuple[int, ...]:
    """The axes of a reduction: sorted, and none negative."""
    if axis is None:
        return tuple(range(ndim))
    if isinstance(axis, tuple):
        return tuple(sorted(normalize_axis_tuple(axis, ndim)))
    return () if not ndim and axis in (0, -1) else (one_axis(axis, ndim),)


def shape_from(shape: Any) -> Shape:
    """A tuple of Python integers, from one integer or several."""
    several = isinstance(shape, Iterable) and getattr(shape, "ndim", 1) > 0
    return tuple(map(operator.index, shape)) if several else (operator.index(shape),)


def flag(value: Any) -> bool:
    """An option such as `keepdims`, whose default may be NumPy's marker for "not given"."""
    return value is not NO_VALUE and bool(value)
