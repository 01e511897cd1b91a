"""Functions that split an array into parts. The parts are views, as in NumPy."""

import itertools
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.types import Array
from autograd.ops.array.indexing import ALL
from autograd.overloads.arguments import one_axis
from autograd.overloads.array import indexing
from autograd.overloads.array.gathering import known


@implements(np.array_split)
def array_split(ary: ArrayLike, indices_or_sections: ArrayLike, axis: int = 0) -> list[Array]:
    ary, cuts = as_array(ary), known(indices_or_sections)
    length = ary.shape[axis]
    if not np.ndim(cuts):
        if int(cuts) <= 0:
            raise ValueError("number sections must be larger than 0.")
        each, extra = divmod(length, int(cuts))
        cuts = [k * each + min(k, extra) for k in range(1, int(cuts))]
    before = (ALL,) * one_axis(axis, ary.ndim)
    bounds = itertools.pairwise([0, *cuts, length])
    return [indexing.get(ary, (*before, slice(*pair))) for pair in bounds]


@implements(np.split)
def split(ary: ArrayLike, indices_or_sections: ArrayLike, axis: int = 0) -> list[Array]:
    cuts = known(indices_or_sections)
    if not np.ndim(cuts) and np.shape(ary)[axis] % cuts:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, cuts, axis)


def _split_along(name: str, axis: int, min_ndim: int) -> Callable[..., list[Array]]:
    """The overload of `np.hsplit`, `np.vsplit` or `np.dsplit`."""

    def parts(ary: ArrayLike, indices_or_sections: ArrayLike) -> list[Array]:
        if np.ndim(ary) < min_ndim:
            raise ValueError(f"{name} only works on arrays of {min_ndim} or more dimensions")
        return split(ary, indices_or_sections, min(axis, np.ndim(ary) - 1))

    return parts


for _name, _axis, _min_ndim in (("hsplit", 1, 1), ("vsplit", 0, 2), ("dsplit", 2, 3)):
    implements(getattr(np, _name))(_split_along(_name, _axis, _min_ndim))


@implements(np.unstack)
def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    if not x.ndim:
        raise ValueError("Input array must be at least 1-d.")
    before = (ALL,) * one_axis(axis, x.ndim)
    return tuple(indexing.get(x, (*before, k)) for k in range(x.shape[axis]))
