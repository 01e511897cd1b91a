"""Turns loops and products into rows for `executor.c`, and divides them among threads."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, final

from ..plan import (
    SET,
    Access,
    Buffer,
    Loop,
    Product,
    Subroutine,
    Symbol,
    coalesce,
    move,
    neutral,
    scalar,
)
from . import runtime
from .c_source import Kernel

# A thread needs about this many additions to repay the cost of handing it the work.
GRAIN = 100_000
_BLAS_GRAIN = 100_000  # The same for a matrix product, in multiply-adds.
_TINY_PRODUCT = 64  # Up to this many multiply-adds, a product needs no BLAS.
_SHORT = 64  # A row up to this length gets code for exactly its length.


@final
class Task(NamedTuple):
    """A row of the table, before kernels and buffers have addresses."""

    kernel: Kernel | Symbol | str  # A string names a function of `executor.c`.
    accesses: Sequence[Access]
    shape: Sequence[int]  # It has at least two axes.
    strides: Sequence[Sequence[int]]
    parts: int = 1  # The number of threads that share the task.
    split: int = 0  # The axis along which they divide it.
    # For each array that every part has its own copy of, the elements from one copy to the next.
    copy_strides: Sequence[int] = ()
    extras: Sequence[int] = (0, 0, 0)  # Integers that only the kernel reads.
    holds_blas: bool = False  # Whether it needs BLAS to keep to one thread.


def _division(shape: Sequence[int], wanted: int) -> tuple[int, int]:
    """The number of parts, and the outermost axis that divides evenly enough."""
    lengths = [*shape[:-1], shape[-1] // 16]
    for axis, n in enumerate(lengths):
        if n >= 8 * wanted or (n >= wanted and n % wanted == 0):
            return wanted, axis
    return max(1, min(wanted, max(lengths))), lengths.index(max(lengths))


def _planes(
    shape: Sequence[int], strides: Sequence[Sequence[int]]
) -> tuple[list[int], list[list[int]]]:
    """`shape` and `strides`, padded to the two axes that every kernel loops over."""
    missing = max(0, 2 - len(shape))
    return [1] * missing + list(shape), [[0] * missing + list(each) for each in strides]


def loop_tasks(loop: Loop, threads: int, fix_lengths: bool = True) -> Iterator[tuple[Loop, Task]]:
    """The tasks that run `loop`, each with the loop that it stands for.

    If threads divide a reduced axis, each reduces into a copy of its own. Further tasks then fill
    the copies beforehand, and combine them afterwards. With `fix_lengths`, short rows get their own
    code.
    """
    body, size = loop.body, math.prod(loop.shape)
    if size == 1:
        count = len(loop.accesses)
        yield loop, Task(Kernel(body, (0,) * count, 0), loop.accesses, (1, 1), ())
        return
    shape, strides = _planes(*coalesce(loop.shape, [x.strides for x in loop.accesses]))
    cost = 2 * len(strides) + sum(formula.cost for formula, _ in body.statements)
    wanted = min(threads, size * cost // GRAIN)
    parts, split = _division(shape, wanted) if wanted > 1 else (1, 0)
    accesses, copy_strides, after = list(loop.accesses), [0] * len(strides), []
    for k, (_, _, mode) in enumerate(body.stores, len(body.loads)):
        if parts > 1 and mode != SET and strides[k][split] == 0:
            total = accesses[k].buffer
            copy_strides[k] = -(-total.size // 32) * 32  # The copies are whole cache lines apart.
            copies = Access(
                Buffer(total.dtype, parts * copy_strides[k]),
                0,
                (parts, total.size),
                (copy_strides[k], 1),
            )
            yield from loop_tasks(move(scalar(neutral(mode, total.dtype)), copies), 1, False)
            accesses[k] = accesses[k]._replace(buffer=copies.buffer)
            after.append(move(copies, Access(total, 0, copies.shape, (0, 1)), mode))
    if loop.minor:
        kernel = Kernel(body, (None,) * len(strides), None)
    else:
        kinds = tuple([each[-1] if each[-1] in (0, 1) else None for each in strides])
        whole_rows = parts == 1 or split < len(shape) - 1
        fixed = fix_lengths and whole_rows and shape[-1] <= _SHORT and bool(body.statements)
        kernel = Kernel(body, kinds, shape[-1] if fixed else None)
    yield (
        loop._replace(accesses=accesses),
        Task(kernel, accesses, shape, strides, parts, split, copy_strides),
    )
    for gather in after:
        yield from loop_tasks(gather, 1, False)


def product_task(product: Product, threads: int) -> Task:
    """The task for `product`, which calls BLAS unless the matrices are tiny."""
    a, b, out = product
    (m, k), n = a.shape[-2:], b.shape[-1]
    batch, strides = coalesce(out.shape[:-2], [x.strides[:-2] for x in product])
    a_m, a_k = _for_blas(a)
    b_k, b_n = _for_blas(b)
    for each, plane in zip(
        strides, [(a_m, 0), (0, b_n), (max(out.strides[-2], n), 1)], strict=True
    ):
        each += plane
    found = runtime.blas()
    # A product with a vector is bound by memory, so each of its elements counts for more.
    work = math.prod(out.shape) * k * (8 if 1 in (m, n) else 1)
    wanted = min(threads, work // _BLAS_GRAIN) if found and found.can_be_divided else 1
    parts, split = _division([*batch, m, n], wanted) if wanted > 1 else (1, 0)
    # Dividing the columns leaves each part only the smaller factor to pack whole.
    if split == len(batch) and n > m and n >= 16 * 2 * wanted:
        parts, split = wanted, split + 1
    size = out.buffer.dtype.itemsize
    is_tiny = m * n * k <= _TINY_PRODUCT
    name = "tiny_" * is_tiny + ("product_float" if size == 4 else "product_double")
    extras = k, a_k * size, b_k * size
    return Task(name, product, [*batch, m, n], strides, parts, split, (), extras, not is_tiny)


def subroutine_task(step: Subroutine) -> Task:
    frees_blas = step.blas == "threaded"
    return Task(
        step.symbol,
        step.accesses,
        (0, 0),
        (),
        step.parts,
        frees_blas,
        extras=step.numbers,
        holds_blas=step.blas == "held",
    )


def _for_blas(x: Access) -> tuple[int, int]:
    """The strides of a matrix, with one that BLAS accepts for an axis of length one."""
    (rows, columns), (down, across) = x.shape[-2:], x.strides[-2:]
    if columns == 1:
        return (down if rows > 1 else 1), 1
    if rows == 1:
        return (columns, 1) if across == 1 else (1, across)
    return down, across


def suits_blas(x: Access) -> bool:
    """Whether BLAS can read the matrices in `x` without a copy."""
    (rows, columns), (down, across) = x.shape[-2:], _for_blas(x)
    return (across == 1 and down >= columns) or (down == 1 and across >= rows)


def row(task: Task, kernel: int, addresses: Sequence[tuple[int, int]]) -> list[int]:
    """The integers of `task`, in the layout that `executor.c` describes.

    `kernel` is the address of its code. `addresses` has the slot and the offset of each access's
    buffer.
    """
    _, accesses, shape, strides, parts, split, copy_strides, extras, _ = task
    sizes = [x.buffer.dtype.itemsize for x in accesses]
    is_subroutine = type(task.kernel) is Symbol
    outer_axes = -1 if is_subroutine else len(shape) - 2
    found = [0, kernel, len(sizes), shape[-2], shape[-1], outer_axes, parts, split]
    found += [slot for slot, _ in addresses]
    found += [
        at + x.offset * size for (_, at), x, size in zip(addresses, accesses, sizes, strict=True)
    ]
    if is_subroutine:
        found += extras
    elif strides:
        along = [
            [s[a] * size for s, size in zip(strides, sizes, strict=True)] for a in range(len(shape))
        ]
        found += [*along[-1], *along[-2], *extras]
        found += [n * size for n, size in zip(copy_strides or [0] * len(sizes), sizes, strict=True)]
        for n, each in zip(shape[:-2], along, strict=False):
            found += [n, *each]
    found[0] = len(found)
    return found
