"""The norms and condition numbers of `numpy.linalg`."""

from typing import TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from autograd.core.operands import floating
from autograd.core.overloading import implements
from autograd.core.types import Array, Axes
from autograd.ops.linalg import solvers
from autograd.ops.reduce import norms
from autograd.ops.reduce.reductions import largest, smallest, total
from autograd.ops.shape import reshape
from autograd.overloads.arguments import AxisLike
from autograd.overloads.array.shapes import converted
from autograd.overloads.linalg.contraction import moved
from autograd.overloads.linalg.solvers import float_matrices, square

NormOrder: TypeAlias = float | str | None  # The names are "fro" and "nuc", for matrices.


def _extreme(sizes: Array, axes: Axes, keepdims: bool, ord: float) -> Array:
    """The smallest of `sizes` for a negative `ord`, or else the largest, which is 0 if empty."""
    if ord < 0:
        return smallest(sizes, axes, keepdims)
    return (largest if sizes.size else total)(sizes, axes, keepdims)


def _of_vectors(x: Array, axes: Axes, keepdims: bool, ord: NormOrder) -> Array:
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order {ord!r} for vectors")
    p = 2.0 if ord is None else float(ord)
    if p == 0:
        return total(converted(x != 0, np.finfo(x.dtype).dtype), axes, keepdims)
    if p == 1:
        return total(abs(x), axes, keepdims)
    if abs(p) == np.inf:
        return _extreme(abs(x), axes, keepdims, p)
    return norms.norm(x, axes, keepdims, p)


def _of_matrices(x: Array, axes: Axes, ord: NormOrder) -> Array:
    if ord is None or ord in ("fro", "f"):
        return norms.norm(x, tuple(sorted(axes)), False, 2.0)
    if ord not in ("nuc", 1, -1, 2, -2, np.inf, -np.inf):
        raise ValueError(f"Invalid norm order {ord!r} for matrices.")
    x = moved(x, axes, (-2, -1))
    last = (x.ndim - 2,)  # The last axis, once each matrix has been reduced to a vector.
    if isinstance(ord, str):  # The nuclear norm is the only name that is left.
        return total(np.linalg.svdvals(x), last, False)
    if abs(ord) == 2:
        return _extreme(np.linalg.svdvals(x), last, False, ord)
    # The 1-norm compares the sums of the columns, and the infinity norm those of the rows.
    sums = total(abs(x), last if abs(ord) == 1 else (x.ndim - 1,), False)
    return _extreme(sums, last, False, ord)


@implements(np.linalg.norm)
def norm(
    x: ArrayLike, ord: NormOrder = None, axis: int | Axes | None = None, keepdims: bool = False
) -> Array:
    x, keepdims = floating(x), bool(keepdims)
    if axis is None and ord is None:
        return norms.norm(x, tuple(range(x.ndim)), keepdims, 2.0)
    given = range(x.ndim) if axis is None else axis if isinstance(axis, tuple) else [int(axis)]
    axes = normalize_axis_tuple(given, x.ndim)
    if len(axes) == 1:
        return _of_vectors(x, axes, keepdims, ord)
    if len(axes) != 2:
        raise ValueError(f"norm takes one axis or two, not {len(axes)}: see linalg.vector_norm")
    y = _of_matrices(x, axes, ord)
    if keepdims:
        return reshape(y, tuple(1 if k in axes else n for k, n in enumerate(x.shape)))
    return y


@implements(np.linalg.vector_norm)
def vector_norm(
    x: ArrayLike, /, *, axis: AxisLike | None = None, keepdims: bool = False, ord: NormOrder = 2
) -> Array:
    x = floating(x)
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    return _of_vectors(x, tuple(sorted(axes)), bool(keepdims), ord)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: NormOrder = "fro") -> Array:
    return norm(x, ord, (-2, -1), keepdims)


@implements(np.linalg.cond)
def cond(x: ArrayLike, p: NormOrder = None) -> Array:
    x = float_matrices(x)
    if 0 in x.shape[-2:]:
        raise np.linalg.LinAlgError("cond is not defined on empty arrays")
    with np.errstate(all="ignore"):
        if p in (None, 2, -2):
            s = np.linalg.svdvals(x)
            ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
        else:
            ratio = matrix_norm(x, ord=p) * matrix_norm(solvers.inv(square(x), False), ord=p)
        singular = np.isnan(ratio) & ~np.isnan(x).any(axis=(-2, -1))
        # A constant infinity would give a singular matrix a gradient of zero. This one depends on
        # `x`, so the gradient is not finite either.
        return np.where(singular, np.inf * (1 + abs(x).sum(axis=(-2, -1))), ratio)[()]
