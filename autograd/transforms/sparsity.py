"""Finds the pattern of a sparse Jacobian, and colours its columns.

Columns that share no row get one *colour*, and one tangent gives all their entries. The pattern is
found in the same way, from coarse to fine. It starts with all the columns as one block. Each round
cuts every block into parts, and marks one part in all the blocks of a colour at once. A row that
comes out marked then tells its block by the colour. A few rounds reach single columns.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from autograd.core.tensor import raw
from autograd.core.types import Array, NDArray
from autograd.engine.batching import Batch
from autograd.engine.forward.dependence import Dependence
from autograd.engine.forward.tangents import split
from autograd.kernels import backend
from autograd.ops.families import constant

Pattern: TypeAlias = Any  # A `scipy.sparse.csr_array` of booleans, with sorted indices.
Vectorial: TypeAlias = Callable[[Array], Array]  # A function from a vector to a vector.

_MARKS = 2**22  # The most marks that any one array of a run should have.
_LONG = 64  # A row with more entries than this may be left to reverse mode.
_MOST_ENTRIES = 10**8


def pattern_of(rows: NDArray, columns: NDArray, shape: tuple[int, int]) -> Pattern:
    import scipy.sparse

    coordinates = np.array([rows, columns], np.int32 if max(shape) < 2**31 else np.int64)
    return scipy.sparse.csr_array((np.ones(len(rows), bool), coordinates), shape=shape)


class Colouring(NamedTuple):
    """A pattern, the rows that are too long to share a tangent, and the colour of each column."""

    pattern: Pattern
    is_long: NDArray
    colours: NDArray

    @property
    def size(self) -> int:
        """The number of colours."""
        return int(self.colours.max(initial=0)) + 1

    @property
    def cost(self) -> int:
        """The number of products that give all the entries."""
        return self.size + int(self.is_long.sum())


def colours_of(pattern: Pattern) -> NDArray:
    """Colour the columns greedily, in order. That is the best there is for a band."""
    by_column = pattern.tocsc()
    rows, used, colours = by_column.indices.tolist(), [0] * by_column.shape[0], []
    for start, end in itertools.pairwise(by_column.indptr.tolist()):
        taken = 0  # As in `used`, each bit is a colour.
        for row in rows[start:end]:
            taken |= used[row]
        free = ~taken & (taken + 1)
        for row in rows[start:end]:
            used[row] |= free
        colours.append(free.bit_length() - 1)
    return np.array(colours, np.intp)


def coloured(pattern: Pattern) -> Colouring:
    lengths = np.diff(pattern.indptr)
    longest = np.pad(np.sort(lengths)[::-1], (0, 1))
    # A row that is left out costs about two tangents, and the longest of the others sets the rest.
    limit = longest[np.argmin(longest + 2 * np.arange(len(longest)))]
    is_long = lengths > max(limit, _LONG)
    return Colouring(pattern, is_long, colours_of(pattern[np.flatnonzero(~is_long)]))


def _marked(f: Vectorial, x: Array, marks: NDArray) -> tuple[NDArray, int]:
    """The marks of the result for each row of `marks`, and the size of the largest array."""
    with Batch(len(marks)) as batch, Dependence() as trace:
        y, found = split(f(trace.wrap(x, batch.hide(constant(marks, x)))), trace)
        if found is None:
            return np.zeros((len(marks), y.size), bool), trace.largest
        return backend.to_host(raw(batch.reveal(found))), max(trace.largest, x.size)


def _require_sparse(entries: int) -> None:
    if entries > _MOST_ENTRIES:
        raise MemoryError(
            f"this Jacobian has over {_MOST_ENTRIES:,} entries that may be nonzero. Is each output "
            "computed from a sum of all inputs? If so, use jvp or vjp in an iterative solver."
        )


def _single_columns(rows: NDArray, blocks: NDArray, width: int, n: int) -> NDArray:
    """The row and the column of each entry in these blocks."""
    _require_sparse(len(rows) * width)
    columns = blocks[:, None] * width + np.arange(min(width, n))
    return np.stack(np.broadcast_arrays(rows[:, None], columns))[:, columns < n]


def detected(f: Vectorial, x: Array) -> Pattern:
    """The entries of the Jacobian of `f` that may be nonzero, on the path that `x` takes."""
    n = x.size
    found, largest = _marked(f, x, np.ones((1, n), bool))
    m, at_once, width = found.shape[1], max(_MARKS // largest, 1), 1 << (n - 1).bit_length()
    rows = np.flatnonzero(found)
    blocks, entries, columns = np.zeros_like(rows), [], np.arange(n)
    while width > 1 and len(rows):
        colouring = coloured(pattern_of(rows, blocks, (m, -(-n // width))))
        is_long, colours = colouring.is_long[rows], colouring.colours
        entries.append(_single_columns(rows[is_long], blocks[is_long], width, n))
        rows, blocks = rows[~is_long], blocks[~is_long]
        keys = rows * colouring.size + colours[blocks]
        order = np.argsort(keys)
        keys, blocks = keys[order], blocks[order]
        _require_sparse(4 * len(rows))  # There may be that many in the next round.
        parts = min(width, 1 << (max(at_once // colouring.size, 4).bit_length() - 1))
        width //= parts
        probes = colours[columns // (width * parts)] * parts + columns // width % parts
        hits = []
        for first in range(0, probes.max() + 1, at_once):
            chosen = np.arange(first, min(first + at_once, probes.max() + 1))
            k, row = np.nonzero(_marked(f, x, probes == chosen[:, None])[0] & ~colouring.is_long)
            hits.append((row, chosen[k]))
        rows, probe = map(np.concatenate, zip(*hits, strict=True))
        owners = blocks[np.searchsorted(keys, rows * colouring.size + probe // parts)]
        blocks = owners * parts + probe % parts
    rows, columns = np.concatenate([*entries, np.stack([rows, blocks])], axis=1)
    return pattern_of(rows, columns, (m, n))
