"""Products of triangular matrices, by blocks, so that most of the zeros cost nothing."""

import functools

import numpy as np

from . import backend
from .backend import Array

_BLOCK = 64  # rows at least; thinner blocks run BLAS too slowly to gain


@functools.lru_cache(8)
def _below(n: int) -> Array:
    return np.tri(n, dtype=bool)


def _part(x: Array, form: str) -> Array:
    below = backend.beside(_below(x.shape[-1]), x)
    return x if form == "G" else np.where(below if form == "L" else below.T, x, 0)


def product(x: Array, y: Array, forms: str) -> Array:
    """`x @ y` for square matrices.

    `forms` has a letter each for `x`, `y` and the result: "L" takes the lower triangle alone, "U"
    the upper, and "G" everything.
    """
    left, right, result = forms[0], forms[1], forms[2]
    x, y, n = _part(x, left), _part(y, right), x.shape[-1]
    count = min(n // _BLOCK, 4)
    if count < 2 or not backend.on_host(x):
        return _part(x @ y, result)
    out = np.zeros(np.broadcast_shapes(x.shape, y.shape), np.result_type(x, y))
    blocks = [slice(k * n // count, (k + 1) * n // count) for k in range(count)]
    for i in blocks:
        for j in blocks:
            if result == ("L" if i.start < j.start else "U") and i is not j:
                continue
            start = max(i.start * (left == "U"), j.start * (right == "L"))
            stop = min(i.stop if left == "L" else n, j.stop if right == "U" else n)
            block = x[..., i, start:stop] @ y[..., start:stop, j]
            out[..., i, j] = _part(block, result) if i is j else block
    return out
