"""Turns an index into a view into an index into the view's parent or root."""

import itertools
from typing import TypeVar

from autograd.core.sizes import first_size
from autograd.core.types import Array, Shape
from autograd.ops.array.indexing import ALL, Key

_BASIC = frozenset({int, slice})
IndexT = TypeVar("IndexT", int, Array)


def joined_key(shape: Shape, outer: Key, inner: Key) -> Key | None:
    """One key for `x[outer][inner]`, or None unless both are slices and integers within range."""
    if (
        not _BASIC.issuperset(map(type, outer + inner))
        or first_size((shape, outer, inner)) is not None
    ):
        return None
    rest, joined = iter(inner), []
    for n, item in itertools.zip_longest(shape, outer, fillvalue=ALL):
        if type(item) is slice:
            try:
                item = range(n)[item][next(rest, ALL)]  # type: ignore[arg-type]
            except IndexError:
                return None
            if type(item) is range:
                stop = None if item.stop < 0 else item.stop
                item = slice(item.start, stop, item.step) if item else slice(0, 0)
        joined.append(item)
    return tuple(joined) if next(rest, None) is None else None


def unraveled(flat: IndexT, shape: Shape) -> tuple[IndexT, ...]:
    """Like `np.unravel_index`, except that an index out of range gives a result out of range."""
    found = []
    for n in reversed(shape[1:]):
        found.append(flat % max(n, 1))
        flat = flat // max(n, 1)
    found.append(flat)
    return tuple(found[::-1])
