"""The items of a list that a compiled loop has filled. They are the rows of one Tensor.

There may be a million of them, so a row is taken only when something reads it. Making an array of
such a list takes one slice, and no op for each row.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from autograd.core.tensor import Aliasing, Tensor, as_tensor, current, untracked
from autograd.core.types import Array
from autograd.engine.mutation.aliases import NOT_TAKEN, View, storage_of
from autograd.ops.array.indexing import getitem
from autograd.ops.families import zeros


class Row(Aliasing):
    """The aliasing of the scalar `whole[index]`, until it is first read."""

    __slots__ = ("index", "is_weak", "whole")
    is_scalar = True

    def __init__(self, whole: Tensor, index: int, is_weak: bool) -> None:
        self.whole, self.index, self.is_weak = whole, index, is_weak

    def settle(self, t: Tensor) -> Tensor:
        t.become(current(as_tensor(getitem(self.whole, (self.index,)))))
        t.is_weak = self.is_weak
        return t


def rows_of(values: Array, start: int, stop: int, is_weak: bool) -> list[Any]:
    """The list of `values[k]` for each `k` from `start` to `stop`. It takes `values` over."""
    if not isinstance(values, Tensor):
        return values[start:stop].tolist() if is_weak else list(values[start:stop])
    whole, found = values, []
    stand_in = zeros(whole.shape[1:], whole.dtype, whole)[()]
    for k in range(start, stop):
        found.append(t := untracked(stand_in))
        t.aliasing = _deferred_view(whole, k) if stand_in.ndim else Row(whole, k, is_weak)
    return found


def _deferred_view(whole: Tensor, index: int) -> View:
    view = View()
    view.root = view.parent = whole
    view.op, view.args, view.writable, view.version = getitem, ((index,),), True, NOT_TAKEN
    view.context = view.positions = None
    storage_of(whole)
    return view


def _place(x: object) -> tuple[Tensor, int] | None:
    """The Tensor that `x` is a row of, and its index, if `x` has not been read yet."""
    alias = x.aliasing if type(x) is Tensor else None
    if type(alias) is Row:
        return alias.whole, alias.index
    if type(alias) is View and alias.version == NOT_TAKEN and alias.op is getitem:
        if (
            alias.parent is alias.root
            and list(map(type, alias.args[0])) == [int]
            and alias.args[0][0] >= 0
        ):
            return alias.root, alias.args[0][0]
    return None


def runs(items: Sequence[Any]) -> Iterator[tuple[Array | None, Sequence[Any]]]:
    """`items` in groups. A group of consecutive rows of one Tensor comes with its slice of that."""
    places = list(map(_place, items))

    def run_of(k: int) -> object:
        place = places[k]
        return place and (id(place[0]), place[1] - k)

    for _, group in itertools.groupby(range(len(items)), run_of):
        first, *rest = group
        part, place = items[first : first + len(rest) + 1], places[first]
        yield place and getitem(place[0], (slice(place[1], place[1] + len(part)),)), part


def has_rows(items: Sequence[Any]) -> bool:
    """A quick test that a long list has unread rows."""
    return len(items) > 16 and _place(items[len(items) // 2]) is not None


def total(items: Sequence[Any]) -> Any:
    """`sum(items)`, with one reduction for each run of rows."""
    found: Any = 0
    for run, part in runs(items):
        if run is None:
            found = sum(part, found)
        else:
            term: Any = run.sum(axis=0)
            if not term.ndim:
                term.is_weak = part[0].is_weak
            found = found + term
    return found
