"""Products of triangular matrices, by blocks, so that most of the zeros cost nothing."""

import functools
from collections.abc import Iterator

import numpy as np

from .. import backend
from ..backend import NDArray
from . import lapack

_MIN_BLOCK_ROWS = 64  # On thinner blocks, BLAS slows down by more than the skipped zeros save.


@functools.lru_cache(8)
def below(n: int) -> NDArray:
    """The mask of the lower triangle, with the diagonal. It is cached, so do not write to it."""
    return np.tri(n, dtype=bool)


def _part(x: NDArray, form: str) -> NDArray:
    """`x` with zeros outside the triangle that the letter `form` names."""
    mask = backend.beside(below(x.shape[-1]), x)
    return x if form == "G" else np.where(mask if form == "L" else mask.T, x, 0)


def product(x: NDArray, y: NDArray, forms: str) -> NDArray:
    """`x @ y` for square matrices.

    `forms` has a letter each for `x`, `y` and the result: "L" takes the lower triangle alone, "U"
    the upper, and "G" everything.
    """
    if (found := lapack.triangular_product(x, y, forms)) is not None:
        return found
    x, y = _part(x, forms[0]), _part(y, forms[1])
    if x.shape[-1] < 2 * _MIN_BLOCK_ROWS or not backend.on_host(x):
        return _part(x @ y, forms[2])
    out = np.zeros(np.broadcast_shapes(x.shape, y.shape), np.result_type(x, y))
    for i, j, k in blocks(x.shape[-1], forms):
        block = x[..., i, k] @ y[..., k, j]
        out[..., i, j] = _part(block, forms[2]) if i is j else block
    return out


def blocks(n: int, forms: str) -> Iterator[tuple[slice, slice, slice]]:
    """Split a `product` of size `n` into blocks, and skip those that are zero or unwanted.

    Yields:
        The slices `(i, j, k)` of `out[i, j] = x[i, k] @ y[k, j]`. On the diagonal, `i is j`.
    """
    left, right, result = forms[0], forms[1], forms[2]
    count = max(1, min(n // _MIN_BLOCK_ROWS, 4))
    spans = [slice(k * n // count, (k + 1) * n // count) for k in range(count)]
    for i in spans:
        for j in spans:
            start = max(i.start * (left == "U"), j.start * (right == "L"))
            stop = min(i.stop if left == "L" else n, j.stop if right == "U" else n)
            if start < stop and (i is j or result != ("L" if i.start < j.start else "U")):
                yield i, j, slice(start, stop)
