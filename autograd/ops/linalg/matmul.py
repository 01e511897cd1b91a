"""The matrix product."""

from collections.abc import Sequence

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Op
from autograd.core.overloading import UFUNCS
from autograd.core.partial import is_at_hand, is_clean, keep
from autograd.core.types import Array, Shape
from autograd.kernels import linalg
from autograd.ops.families import batch_by_broadcasting, multilinear_jvp
from autograd.ops.shape import cast, reduce_mask, reshape, swap, unbroadcast

_BLOCK = 2048  # terms of a long sum that one product adds up


def product(x: Array, y: Array) -> Array:
    """`x @ y` for matrices, in a rule."""
    n = x.shape[-1]
    if n == 1:  # an outer product needs no sum, and BLAS is slow at stacks of them
        return x * y
    return (
        _by_blocks(x, y)
        if n > linalg.dense.LONG_DOT and linalg.dense.is_narrow(x.dtype)
        else matmul(x, y)
    )


def _by_blocks(x: Array, y: Array) -> Array:
    """A weight's gradient sums over all rows of the data, and BLAS would do so in low precision."""
    count = x.shape[-1] // _BLOCK
    whole = count * _BLOCK
    xs = reshape(x[..., :whole], (*x.shape[:-1], count, _BLOCK)).swapaxes(-2, -3)
    parts = matmul(xs, reshape(y[..., :whole, :], (*y.shape[:-2], count, _BLOCK, y.shape[-1])))
    shape = (*parts.shape[:-3], *parts.shape[-2:])
    total = reshape(unbroadcast(parts, (*shape[:-2], 1, *shape[-2:])), shape)
    return total + matmul(x[..., whole:], y[..., whole:, :])


def _as_matrices(g: Array, x_ndim: int, y_ndim: int) -> Array:
    if y_ndim == 1:
        g = g[..., None]
    return g[..., None, :] if x_ndim == 1 else g


def without_discarded(x: Array, live: Array, axis: int) -> Array:
    """`x` with zeros in the lines that only discarded elements of a product came from."""
    return x if is_clean(x) else np.where(live.any(axis=axis, keepdims=True), x, 0)


def _confined(d: Array, g: Array, live: Array, y: Array) -> Array:
    """`d`, which is `g @ y`, but with a NaN of `y` only where a live element of `g` meets it.

    Whole lines are cleaned beforehand, so this matters only if a live element is not finite. That
    is too rare to pay for in a program or on a GPU, where the NaN then fills its line.
    """
    if not is_at_hand(y) or is_clean(y):
        return d
    finite = np.isfinite(y)
    met = product(cast(live, np.float32), cast(~finite, np.float32)) > 0
    return np.where(met, d, product(g, np.where(finite, y, 0)))


def _left(g: Array, y: Array, x_shape: Shape, live: Array) -> Array:
    if live is None and y.ndim == 2 and y.shape[1] <= linalg.dense.LONG_DOT:
        return matmul(g, y.T)
    ranks = len(x_shape), y.ndim
    g, y = _as_matrices(g, *ranks), y[:, None] if y.ndim == 1 else y
    if live is None:
        return product(g, swap(y))
    live = _as_matrices(live, *ranks)
    used = without_discarded(y, live, -2)
    d = product(g, swap(used))
    d = d if used is y else _confined(d, g, live, swap(used))
    return keep(d, live.any(axis=-1, keepdims=True))


def _right(g: Array, x: Array, y_shape: Shape, live: Array) -> Array:
    if (
        live is None
        and x.ndim == 2
        and g.ndim == len(y_shape) <= 2
        and len(x) <= linalg.dense.LONG_DOT
    ):
        return product(x.T, g) if g.ndim == 2 else matmul(g, x)
    ranks = x.ndim, len(y_shape)
    g, x = _as_matrices(g, *ranks), x[None] if x.ndim == 1 else x
    given, live = x, None if live is None else _as_matrices(live, *ranks)
    x = x if live is None else without_discarded(x, live, -1)
    cleaned = x is not given
    if len(y_shape) <= 2 < x.ndim and x.size:  # one large product, not a sum of small ones
        rows = x.size // x.shape[-1]
        x, g = reshape(x, (rows, x.shape[-1])), reshape(g, (rows, g.shape[-1]))
    d = product(swap(x), g)
    if cleaned and is_at_hand(x):
        d = swap(_confined(swap(d), swap(g), swap(reshape(live, g.shape)), x))
    columns = None if live is None else reduce_mask(live.any(axis=-2, keepdims=True), d.shape)
    if len(y_shape) == 1:
        return keep(d[..., 0], None if columns is None else columns[..., 0])
    return keep(d, columns)


def _batch(op: Op, batched: Sequence[bool], x: Array, y: Array) -> Array:
    x_ndim, y_ndim = x.ndim - batched[0], y.ndim - batched[1]
    if not x_ndim or not y_ndim:
        raise ValueError("matmul needs operands with at least one axis: use * for a scalar")
    if not batched[1] and y_ndim <= 2:
        return op(x, y)
    if not batched[0] and x_ndim <= 2 and y_ndim == 1:
        return op(y, x.T)
    x, y = x[..., None, :] if x_ndim == 1 else x, y[..., None] if y_ndim == 1 else y
    out = batch_by_broadcasting([2, 2])(op, batched, x, y)
    return out[..., 0 if x_ndim == 1 else slice(None), 0 if y_ndim == 1 else slice(None)]


_SHAPES = [
    ((2, 3), (3, 2)),
    ((3,), (3,)),
    ((3,), (3, 2)),
    ((2, 3), (3,)),
    ((2,), (3, 2, 2)),
    ((2, 2, 3), (3,)),
    ((2, 2, 3), (3, 2)),
    ((2, 3), (2, 3, 1)),
    ((2, 1, 1, 2), (3, 2, 2)),
    ((2, 2, 0), (0, 3)),
    ((0, 2), (2, 3)),
]

matmul: Op = define_op(
    "matmul",
    linalg.dense.matmul,
    vjp=[_left, _right],
    jvp=multilinear_jvp,
    batch=_batch,
    samples=lambda array: [(array(*x), array(*y)) for x, y in _SHAPES],
)
UFUNCS[np.matmul] = matmul
