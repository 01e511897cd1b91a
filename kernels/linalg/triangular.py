"""Products of triangular matrices, by blocks, so that most of the zeros cost nothing."""

import functools
from collections.abc import Iterator

import numpy as np

from .. import backend
from ..backend import NDArray

_BLOCK = 64  # rows at least; thinner blocks run BLAS too slowly to gain


@functools.lru_cache(8)
def below(n: int) -> NDArray:
    return np.tri(n, dtype=bool)


def _part(x: NDArray, form: str) -> NDArray:
    mask = backend.beside(below(x.shape[-1]), x)
    return x if form == "G" else np.where(mask if form == "L" else mask.T, x, 0)


def product(x: NDArray, y: NDArray, forms: str) -> NDArray:
    """`x @ y` for square matrices.

    `forms` has a letter each for `x`, `y` and the result: "L" takes the lower triangle alone, "U"
    the upper, and "G" everything.
    """
    x, y = _part(x, forms[0]), _part(y, forms[1])
    if x.shape[-1] < 2 * _BLOCK or not backend.on_host(x):
        return _part(x @ y, forms[2])
    out = np.zeros(np.broadcast_shapes(x.shape, y.shape), np.result_type(x, y))
    for i, j, k in blocks(x.shape[-1], forms):
        block = x[..., i, k] @ y[..., k, j]
        out[..., i, j] = _part(block, forms[2]) if i is j else block
    return out


def blocks(n: int, forms: str) -> Iterator[tuple[slice, slice, slice]]:
    """The rows and columns of each block that the result has, and the terms that are not zero."""
    left, right, result = forms[0], forms[1], forms[2]
    count = max(1, min(n // _BLOCK, 4))
    spans = [slice(k * n // count, (k + 1) * n // count) for k in range(count)]
    for i in spans:
        for j in spans:
            start = max(i.start * (left == "U"), j.start * (right == "L"))
            stop = min(i.stop if left == "L" else n, j.stop if right == "U" else n)
            if start < stop and (i is j or result != ("L" if i.start < j.start else "U")):
                yield i, j, slice(start, stop)
