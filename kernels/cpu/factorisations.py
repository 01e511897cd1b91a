"""The subroutines that factor matrices and use the factors, by the LAPACK that NumPy is linked to.

Each takes *stacks*: arrays that fill their buffers, in which each matrix is in Fortran's order. All
sizes are run-time numbers, so each C file is compiled once for each precision.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..backend import DType, Shape
from ..linalg import cofactors as cofactor_formulas
from ..linalg import lapack
from ..plan import Access, Subroutine, Symbol, allocate, code_of
from . import c_source, runtime, tables

DOUBLE = np.dtype("f8")  # NumPy factors a float32 matrix in this precision too.
_ROUTINES = ("getrf", "getrs", "potrf", "trtri", "trmm", "gemm")  # In the order of `Problem`.
_TINY = 8  # A matrix with at most this many rows needs no call of LAPACK.
_LARGE = 512  # From this many rows on, a factorisation repays waking LAPACK's own threads.
_CALL_COST = 500  # The least that a matrix costs, in additions.


@functools.cache
def library() -> lapack.Symbols | None:
    """`_ROUTINES` in single and then in double precision, if NumPy's LAPACK has them all."""
    return lapack.find([f"{prefix}{name}_" for prefix in "sd" for name in _ROUTINES])


def new_stack(dtype: DType, shape: Shape) -> Access:
    rank = len(shape)
    return allocate(dtype, shape, [*range(rank - 2), rank - 1, rank - 2])


def is_stack(x: Access) -> bool:
    return x.swapped().is_row_major()


@functools.cache
def _source(file: str, dtype: DType, is_wide: bool) -> str:
    macros = {"T": code_of(dtype), "INT": "i8" if is_wide else "i4", "TINY": _TINY}
    lines = [f"#define {name} {text}" for name, text in macros.items()]
    return "\n".join([*lines, *map(c_source.resource, ("types.h", "lapack.h", file))])


def _subroutine(
    file: str,
    name: str,
    accesses: Sequence[Access],
    own: Sequence[int] = (),
    *,
    stack: Access | None = None,
    pieces: int = 1,
    error: Callable[[], Exception] | None = None,
) -> Subroutine:
    """The call of `name` for each matrix of `stack`, which is by default the first access.

    Threads can divide the work on one matrix into as many as `pieces`.
    """
    found, blas, stack = library(), runtime.blas(), stack or accesses[0]
    assert found is not None
    dtype, count, n = stack.buffer.dtype, math.prod(stack.shape[:-2]), stack.shape[-2]
    half = len(_ROUTINES)
    functions = found.functions[half:] if dtype == DOUBLE else found.functions[:half]
    numbers = [*map(runtime.address_of, functions), count, n, *own]
    threads = runtime.thread_count() if n <= _TINY or (blas and blas.can_be_divided) else 1
    work = count * (_CALL_COST + n * n * stack.shape[-1])
    is_alone = n >= _LARGE and count * pieces < threads
    parts = 1 if is_alone else max(1, min(threads, count * pieces, work // tables.GRAIN))
    symbol = Symbol(_source(file, dtype, found.is_wide), name)
    return Subroutine(symbol, accesses, numbers, parts, error, "threaded" if is_alone else "held")


def _singular() -> Exception:
    return np.linalg.LinAlgError("Singular matrix")


def _indefinite() -> Exception:
    return np.linalg.LinAlgError("Matrix is not positive definite")


class LU(NamedTuple):
    """The factors of a stack, as `getrf` leaves them. A singular matrix has a zero pivot."""

    packed: Access
    pivots: Access


class Determinant(NamedTuple):
    sign: Access
    log: Access
    value: Access


def lu(a: Access, cholesky: Access | None) -> tuple[Subroutine, LU]:
    """Factors `a` in place. Where `a` is symmetric, its `cholesky` factor saves the work."""
    factors = LU(a, allocate(np.dtype("i8"), a.shape[:-1]))
    known = [] if cholesky is None else [cholesky]
    return _subroutine("factors.c", "lu", [*factors, *known], [len(known)]), factors


def cholesky(a: Access) -> Subroutine:
    """Factors `a` in place."""
    return _subroutine("factors.c", "cholesky", [a], error=_indefinite)


def solve(factors: LU, which: Access, x: Access, is_transposed: bool, strict: bool) -> Subroutine:
    """Overwrites each right-hand side in `x` with its solution, by the factors number `which`.

    Unless `strict` is set, a singular matrix gives NaN and no error.
    """
    own, error = [x.shape[-1], is_transposed, strict], _singular if strict else None
    pieces = max(1, x.shape[-1] // 16)
    accesses = [*factors, which, x]
    return _subroutine("factors.c", "solve", accesses, own, stack=x, pieces=pieces, error=error)


def determinant(factors: LU) -> tuple[Subroutine, Determinant]:
    found = Determinant(*[allocate(DOUBLE, factors.packed.shape[:-2]) for _ in range(3)])
    return _subroutine("factors.c", "determinant", [*factors, *found]), found


def cofactors(a: Access, det: Access, transposed_inverse: Access) -> Subroutine:
    """Overwrites `transposed_inverse` with the cofactors, and `a` with nothing of use."""
    work = allocate(DOUBLE, (runtime.thread_count(), 6 * a.shape[-1]))
    own = [int(cofactor_formulas.MAX_CONDITION)]
    return _subroutine("cofactors.c", "cofactors", [a, det, transposed_inverse, work], own)


def _blocks(n: int) -> tuple[int, int]:
    """The width and the number of the blocks of columns in `triangles.c`."""
    width = min(max(32, -(-n // 64) * 8), 256)
    return width, -(-n // width)


def invert_lower(a: Access, out: Access) -> Iterator[Subroutine]:
    """Writes the inverse of the lower triangle of `a` to `out`."""
    width, count = _blocks(a.shape[-1])
    names = ["invert_diagonal_blocks", "invert_below_diagonal"]
    for name, error in zip(names[: 1 + (count > 1)], [_singular, None], strict=False):
        yield _subroutine("triangles.c", name, [a, out], [width], pieces=count, error=error)


def triangular_product(x: Access, y: Access, out: Access, forms: str) -> Subroutine:
    """Writes `triangular.product(x, y, forms)` to `out`, for an `x` that is a triangle.

    `x` and `y` may be row-major too.
    """
    width, count = _blocks(x.shape[-1])
    own = [width, *map(ord, forms), not is_stack(x), not is_stack(y)]
    return _subroutine("triangles.c", "triangular_product", [x, y, out], own, pieces=count)
