"""The subroutines that gather and scatter by integer arrays. Their C is in `c/indexing.c`."""

import math
from collections.abc import Callable

import numpy as np

from ..plan import SUM, Access, Indexed, Subroutine, Symbol, allocate, coalesce, code_of
from . import c_source, runtime, tables

_COST = 4  # Moving an element takes about as long as this many additions.
_WORTH_DIVIDING = 64  # A shorter row is not divided, since threads would share its cache lines.


def _out_of_range() -> IndexError:
    return IndexError("an index is out of bounds")


def indexed(step: Indexed) -> Subroutine:
    """The subroutine for `step`, whose indices must be 64-bit integers."""
    accesses = [step.dense, step.spread, *step.indices]
    shape, strides = coalesce(step.dense.shape, [x.strides for x in accesses])
    # The C code takes a last axis along which no index varies, and one more before it.
    if not shape or any(each[-1] for each in strides[2:]):
        shape, strides = [*shape, 1], [[*each, 0] for each in strides]
    if len(shape) == 1:
        shape, strides = [1, *shape], [[0, *each] for each in strides]
    # Threads divide a scatter only where their targets must differ. So each element gets its
    # writes in NumPy's order, whatever the number of threads.
    lengths = [*shape[:-1], shape[-1] // _WORTH_DIVIDING]
    free = [n if step.mode is None or strides[1][k] else 1 for k, n in enumerate(lengths)]
    wanted = min(runtime.thread_count(), math.prod(shape) * _COST // tables.GRAIN)
    split = next((k for k, n in enumerate(free) if n >= 8 * wanted), free.index(max(free)))
    numbers = [len(shape), len(step.indices), split, *shape]
    numbers += [n for each in (*strides, *step.axes) for n in each]
    parts = max(1, min(wanted, free[split]))
    return Subroutine(_symbol(step), accesses, numbers, parts, _out_of_range)


def _symbol(step: Indexed) -> Symbol:
    dtype = step.dense.buffer.dtype
    element = code_of(dtype) if dtype.kind in "fc" else f"u{dtype.itemsize}"
    if step.mode is None:
        name, move = "gather", "dense = spread"
    elif step.mode == SUM:
        name, move = "scatter_add", f"spread {'|' if dtype.kind == 'b' else '+'}= dense"
    else:
        name, move = "scatter", "spread = dense"
    macros = f"#define NAME {name}\n#define T {element}\n#define MOVE(dense, spread) {move}\n"
    return Symbol(macros + _source("indexing.c"), name)


def _source(name: str) -> str:
    return c_source.resource("types.h") + c_source.resource(name)


def last_writes(keys: Access, is_last: Access) -> Subroutine:
    """Marks the `keys` that do not occur again later. Both arrays must be row-major."""
    count = keys.buffer.size
    bits = count.bit_length() + 1
    table = allocate(np.dtype("i8"), (1 << bits,))
    symbol = Symbol(_source("index_checks.c"), "last_writes")
    return Subroutine(symbol, [keys, is_last, table], [count, bits])


def refuse_any(flags: Access, error: Callable[[], Exception]) -> Subroutine:
    """Raises `error()` if any of the row-major `flags` is set."""
    symbol = Symbol(_source("index_checks.c"), "refuse_any")
    return Subroutine(symbol, [flags], [flags.buffer.size], error=error)
