"""The matrix product.

Most of the code keeps a NaN or infinity out of the gradient when it reaches only discarded elements
of the product. Without a mask, each rule is a single product.
"""

from collections.abc import Sequence

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.overloading import UFUNCS
from autograd.core.partial import Gradient, is_at_hand, is_clean, keep
from autograd.core.types import Array, ArrayType, Shape, Shaped
from autograd.kernels import linalg
from autograd.ops.families import batch_by_broadcasting, multilinear_jvp
from autograd.ops.linalg.masks import any_along
from autograd.ops.linalg.results import stack_shape
from autograd.ops.results import promoted_dtype
from autograd.ops.shape import cast, reduce_mask, reshape, swap, unbroadcast

_TERMS_PER_BLOCK = 2048  # A long sum is split into products with this many terms each.


def product(x: Array, y: Array) -> Array:
    """`x @ y` for use in a rule. Both operands must have at least two axes."""
    n = x.shape[-1]
    if n == 1:  # An outer product needs no sum, and BLAS is slow at stacks of them.
        return x * y
    if n > linalg.dense.LONG_DOT and linalg.dense.is_narrow(x.dtype):
        return _by_blocks(x, y)
    return matmul(x, y)


def _by_blocks(x: Array, y: Array) -> Array:
    """`x @ y` as a sum of short products, which are added up in a wider dtype.

    A weight's gradient sums over all rows of the data, and BLAS would do that in low precision.
    """
    size = _TERMS_PER_BLOCK
    count = x.shape[-1] // size
    whole = count * size
    xs = reshape(x[..., :whole], (*x.shape[:-1], count, size)).swapaxes(-2, -3)
    parts = matmul(xs, reshape(y[..., :whole, :], (*y.shape[:-2], count, size, y.shape[-1])))
    shape = (*parts.shape[:-3], *parts.shape[-2:])
    total = reshape(unbroadcast(parts, (*shape[:-2], 1, *shape[-2:])), shape)
    return total + matmul(x[..., whole:], y[..., whole:, :])


def _as_matrices(g: Array, x_ndim: int, y_ndim: int) -> Array:
    """A product's gradient or mask, with the axes restored that a vector operand left out."""
    if y_ndim == 1:
        g = g[..., None]
    return g[..., None, :] if x_ndim == 1 else g


def without_discarded(x: Array, live: Array, axis: int) -> Array:
    """The operand `x`, with zeros in each row or column that feeds only discarded elements.

    `live` is the product's mask. `axis` is its last axis for rows, and the one before for columns.
    """
    return x if is_clean(x) else np.where(any_along(live, axis), x, 0)


def _confined(d: Array, g: Array, live: Array, y: Array) -> Array:
    """`d`, which is `g @ y`, but with a NaN of `y` only where a live element of `g` meets it.

    `without_discarded` has cleaned whole rows or columns already, so this matters only if a live
    element of the product is not finite. That is too rare to pay for in a compiled program or on a
    GPU, where the NaN then fills its row or column.
    """
    if not is_at_hand(y) or is_clean(y):
        return d
    finite = np.isfinite(y)
    met = product(cast(live, np.float32), cast(~finite, np.float32)) > 0
    return np.where(met, d, product(g, np.where(finite, y, 0)))


def _left_vjp(g: Array, y: Array, x_shape: Shape, live: Array | None) -> Gradient:
    if live is None and not g.ndim:  # Both operands are vectors.
        return g * y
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
    return keep(d, any_along(live, -1))


def _right_vjp(g: Array, x: Array, y_shape: Shape, live: Array | None) -> Gradient:
    if live is None and not g.ndim:
        return g * x
    if (
        live is None
        and x.ndim == 2
        and g.ndim == len(y_shape) <= 2
        and x.shape[0] <= linalg.dense.LONG_DOT
    ):
        return product(x.T, g) if g.ndim == 2 else matmul(g, x)
    ranks = x.ndim, len(y_shape)
    g, x = _as_matrices(g, *ranks), x[None] if x.ndim == 1 else x
    given, live = x, None if live is None else _as_matrices(live, *ranks)
    x = x if live is None else without_discarded(x, live, -1)
    cleaned = x is not given
    if len(y_shape) <= 2 < x.ndim and x.size:  # One large product beats a sum of small ones.
        rows = x.size // x.shape[-1]
        x, g = reshape(x, (rows, x.shape[-1])), reshape(g, (rows, g.shape[-1]))
    d = product(swap(x), g)
    if cleaned and is_at_hand(x):
        d = swap(_confined(swap(d), swap(g), swap(reshape(live, g.shape)), x))
    columns = None if live is None else reduce_mask(any_along(live, -2), d.shape)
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
    assert not isinstance(out, tuple)
    return out[..., 0 if x_ndim == 1 else slice(None), 0 if y_ndim == 1 else slice(None)]


def _result(x: Shaped, y: Shaped) -> ArrayType:
    rows, columns = x.shape[-2:-1], y.shape[-1:] if len(y.shape) > 1 else ()
    return ArrayType((*stack_shape(x, y), *rows, *columns), promoted_dtype(x, y))


matmul: Op = define_op(
    "matmul",
    linalg.dense.matmul,
    kind=Kind.GENERAL,
    result=_result,
    vjp=[_left_vjp, _right_vjp],
    jvp=multilinear_jvp,
    batch=_batch,
)
UFUNCS[np.matmul] = matmul
