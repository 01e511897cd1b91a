"""Finds which iterations of a loop over an array may run side by side, in vectors or in threads.

The forward sweep of such a loop writes each element once. Its backward sweep may not: that of the
stencil `v[i] = u[i - 1] + u[i + 1]` adds to `d_u[i]` in two different iterations.
"""

import itertools

from autograd.compiler.loops.builder import difference
from autograd.compiler.loops.ir import (
    Affine,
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


def halo(loop: Loop) -> int | None:
    """The largest distance between two iterations of `loop` that write to the same element.

    It is None if threads cannot divide the loop. They can divide a rectangular nest of loops over
    arrays, in which each store moves on with the outermost index.
    """
    statements = list(loop.body.walk())
    inner = [x for x in statements if isinstance(x, Loop)]
    blocks = {block for x in (loop, *inner) for block in (x.body, x.index.block)}
    cells = {cell for x in (loop, *inner) for cell in x.body.cells}
    if any(x.body.kind != "map" or x.carried for x in (loop, *inner)):
        return None
    if any(end.block in blocks for x in inner for end in (x.start, x.stop)):
        return None
    for x in statements:
        if not isinstance(x, Scalar | Store | Update | Loop):
            return None
        if isinstance(x, Read | Update) and x.cell not in cells and not getattr(x, "adds", False):
            return None
    lengths: dict[Scalar, int] = {x.index: most_trips(x) for x in inner}
    stores = [x for x in statements if isinstance(x, Store)]
    for x in stores:
        varying = {term for term in _terms(x.offset) if term.block in blocks}
        if loop.index not in varying or not varying <= {loop.index, *lengths}:
            return None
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
