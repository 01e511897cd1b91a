"""Finds which iterations of a loop over an array may run side by side, in vectors or threads.

The forward sweep of such a loop writes each element once. Its backward sweep may not: that of the
stencil `v[i] = u[i - 1] + u[i + 1]` adds to `d_u[i]` in two different iterations.
"""

import itertools

from autograd.compiler.loops.builder import difference
from autograd.compiler.loops.ir import (
    Affine,
    Apply,
    Block,
    Cell,
    Check,
    Load,
    Loop,
    Read,
    Scalar,
    Store,
    Update,
    may_alias,
)


def _terms(offset: Scalar) -> dict[Scalar, int]:
    return offset.terms if isinstance(offset, Affine) else {offset: 1}


def stride(offset: Scalar, loop: Loop) -> int | None:
    """How far `offset` moves in one iteration of `loop`, or None if that is irregular."""
    terms = _terms(offset)
    inside = [x for x in terms if x is not loop.index and x.block in (loop.body, loop.index.block)]
    return None if inside else terms.get(loop.index, 0)


def most_trips(loop: Loop) -> int:
    return max(loop.stop.high - loop.start.low, 0)


def own_steps(loop: Loop) -> int:
    """The work of one iteration, in additions, apart from that of the loops in it."""
    working = [x for x in loop.body.statements if isinstance(x, Apply | Load | Store)]
    return sum(getattr(x, "cost", 1) for x in working)


def steps(loop: Loop) -> int:
    """An upper bound on the work of a loop, in additions."""
    inner = [steps(x) for x in loop.body.statements if isinstance(x, Loop)]
    return most_trips(loop) * (own_steps(loop) + sum(inner))


def overlapping(loop: Loop) -> list[Store]:
    """The additions that may touch an element which another iteration's addition touches too."""
    kept: list[Store] = []
    found = []
    for x in loop.body.statements:
        if isinstance(x, Store) and x.adds:
            if all(_are_apart(x, other, loop) for other in kept):
                kept.append(x)
            else:
                found.append(x)
    return found


def _are_apart(a: Store, b: Store, loop: Loop) -> bool:
    if not may_alias(a.memory, b.memory):
        return True
    gap, step = difference(a.offset, b.offset), stride(a.offset, loop)
    if gap is None or not step or a.memory is not b.memory:
        return False
    return not gap or gap % step != 0 or abs(gap) >= abs(step) * most_trips(loop)


class _Nest:
    """A loop with the loops in it."""

    def __init__(self, loop: Loop) -> None:
        self.loop, self.statements = loop, list(loop.body.walk())
        self.inner = [x for x in self.statements if isinstance(x, Loop)]
        self.stores = [x for x in self.statements if isinstance(x, Store)]
        loops = loop, *self.inner
        self.blocks: set[Block | None] = {y for x in loops for y in (x.body, x.index.block)}
        self.cells = {cell for x in loops for cell in x.body.cells}

    def is_rectangular(self) -> bool:
        """Whether it has only loops over arrays, which at most add to the cells around them."""
        if any(x.body.kind != "map" for x in (self.loop, *self.inner)):
            return False
        if any(end.block in self.blocks for x in self.inner for end in (x.start, x.stop)):
            return False
        if not all(isinstance(x, Scalar | Store | Update | Check | Loop) for x in self.statements):
            return False
        accesses = [x for x in self.statements if isinstance(x, Read | Update)]
        return all(x.cell in self.cells or getattr(x, "adds", False) for x in accesses)

    def moves_on(self, store: Store) -> bool:
        """Whether the store's element depends on the outermost index, and on no data."""
        varying = {term for term in _terms(store.offset) if term.block in self.blocks}
        indices = {x.index for x in (self.loop, *self.inner)}
        return self.loop.index in varying and varying <= indices


def outer_cells(loop: Loop) -> list[Cell]:
    """The cells from outside `loop` that it adds to."""
    nest = _Nest(loop)
    cells = [x.cell for x in nest.statements if isinstance(x, Update)]
    return [cell for cell in dict.fromkeys(cells) if cell not in nest.cells]


def has_free_order(loop: Loop) -> bool:
    """Whether the iterations of `loop` may run in any order, if its additions are atomic."""
    nest = _Nest(loop)
    return (
        nest.is_rectangular()
        and all(x.merge is not None for x in loop.carried)
        and all(x.adds or nest.moves_on(x) for x in nest.stores)
    )


def halo(loop: Loop) -> int | None:
    """The largest distance between two iterations of `loop` that write to the same element.

    It is None if the CPU's threads cannot divide the loop. They can divide a rectangular nest that
    carries and checks nothing, and in which each store moves on with the outermost index.
    """
    nest = _Nest(loop)
    if not nest.is_rectangular() or any(x.carried for x in (loop, *nest.inner)):
        return None
    if any(isinstance(x, Check) for x in nest.statements):
        return None
    stores = nest.stores
    if not all(map(nest.moves_on, stores)):
        return None
    lengths: dict[Scalar, int] = {x.index: most_trips(x) for x in nest.inner}
    pairs = itertools.combinations_with_replacement(stores, 2)
    found = [_reach(a, b, loop, lengths) for a, b in pairs if may_alias(a.memory, b.memory)]
    return None if None in found else max(filter(None, found), default=0)


def _reach(a: Store, b: Store, loop: Loop, lengths: dict[Scalar, int]) -> int | None:
    """The largest distance between an iteration of `a` and one of `b` that meet."""
    if (gap := difference(a.offset, b.offset)) is None:
        return None
    terms = _terms(a.offset)
    step = abs(terms[loop.index])
    span = sum(abs(terms.get(index, 0)) * max(n - 1, 0) for index, n in lengths.items())
    return 0 if abs(gap) > span + step * most_trips(loop) else (abs(gap) + span) // step
