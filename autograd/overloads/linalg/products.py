"""NumPy's products of vectors, matrices and tensors, apart from `einsum`."""

import functools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.operands import as_array
from autograd.core.overloading import FUNCTIONS, implements
from autograd.core.types import Array, Axes
from autograd.ops.array.indexing import getitem
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.linalg.matmul import matmul
from autograd.ops.shape import reshape
from autograd.overloads.arguments import AxisLike, Out, shape_from
from autograd.overloads.array.shapes import converted
from autograd.overloads.linalg.contraction import contract, flat, moved
from autograd.overloads.protocols import deliver


def _deliver_exactly(result: Array, out: Out) -> Array:
    """`deliver`, for the functions whose `out` must have the result's own shape and dtype."""
    if out is not None and (out.shape, out.dtype) != (result.shape, result.dtype):
        raise ValueError(f"out= must have shape {result.shape} and dtype {result.dtype}")
    return deliver(result, out)


@implements(np.tensordot)
def tensordot(a: ArrayLike, b: ArrayLike, axes: int | Iterable[AxisLike] = 2) -> Array:
    a, b = as_array(a), as_array(b)
    pair = axes if isinstance(axes, Iterable) else (range(-axes, 0), range(axes))
    left, right = map(shape_from, pair)
    if [a.shape[k] for k in left] != [b.shape[k] for k in right]:
        raise ValueError(f"shapes {a.shape} and {b.shape} not aligned on axes {left} and {right}")
    left, right = normalize_axis_tuple(left, a.ndim), normalize_axis_tuple(right, b.ndim)
    # The axes of `a` are labelled by position. A summed axis of `b` takes its partner's label.
    labels = tuple(left[right.index(k)] if k in right else a.ndim + k for k in range(b.ndim))
    return contract((a, tuple(range(a.ndim))), (b, labels), ())[0]


@implements(np.dot)
def dot(a: ArrayLike, b: ArrayLike, out: Out = None) -> Array:
    a, b = as_array(a), as_array(b)
    if not a.ndim or not b.ndim:
        dtype = np.promote_types(a.dtype, b.dtype)  # A Python number is not weak in `dot`.
        return _deliver_exactly(np.multiply(converted(a, dtype), converted(b, dtype)), out)
    return _deliver_exactly(matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2)), out)


@implements(np.vdot)
def vdot(a: ArrayLike, b: ArrayLike, /) -> Array:
    return matmul(conj(flat(as_array(a))), flat(as_array(b)))


@implements(np.inner)
def inner(a: ArrayLike, b: ArrayLike, /) -> Array:
    a, b = as_array(a), as_array(b)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim > 1 else dot(a, b)


@implements(np.outer)
def outer(a: ArrayLike, b: ArrayLike, out: Out = None) -> Array:
    a, b = as_array(a), as_array(b)
    return deliver(reshape(a, (a.size, 1)) * flat(b), out)


@implements(np.kron)
def kron(a: ArrayLike, b: ArrayLike) -> Array:
    a, b = as_array(a), as_array(b)
    if not a.ndim or not b.ndim:
        return dot(a, b)
    left, right = ((1,) * (max(a.ndim, b.ndim) - x.ndim) + x.shape for x in (a, b))
    # The operands' axes alternate, so that their broadcast product holds every pair of elements.
    a = reshape(a, tuple(k for n in left for k in (n, 1)))
    b = reshape(b, tuple(k for n in right for k in (1, n)))
    return reshape(a * b, tuple(map(operator.mul, left, right)))


@implements(np.trace)
def trace(
    a: ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    out: Out = None,
) -> Array:
    diagonals = np.diagonal(as_array(a), offset, axis1, axis2)
    return np.sum(diagonals, -1, dtype, out)  # type: ignore[arg-type]  # The stubs omit None here.


@implements(np.cross)
def cross(
    a: ArrayLike,
    b: ArrayLike,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Array:
    a, b = as_array(a), as_array(b)
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = moved(a, [axisa], [-1]), moved(b, [axisb], [-1])
    m, n = a.shape[-1], b.shape[-1]
    if (m, n) != (3, 3):
        np.cross(np.zeros(m), np.zeros(n))  # NumPy raises, or warns about vectors in a plane.
    u, v = ([getitem(x, (..., k)) for k in range(x.shape[-1])] for x in (a, b))

    def minor(j: int, k: int) -> Array:
        """`u[j] * v[k] - u[k] * v[j]`, where a missing third component counts as zero."""
        if j < m and k < n:
            return u[j] * v[k] - u[k] * v[j] if k < m and j < n else u[j] * v[k]
        return -(u[k] * v[j])

    if m == n == 2:
        return minor(0, 1)
    return np.stack([minor(1, 2), minor(2, 0), minor(0, 1)], axisc)


def _implement_gufunc(
    ufunc: np.ufunc, core_ndims: tuple[int, int, int], apply: Callable[[Array, Array], Array]
) -> None:
    """Implement a generalised ufunc, with its options `axes`, `axis` and `keepdims`.

    `apply` computes it when the core axes come last. `core_ndims` has the fewest core axes that
    each operand may have, and then the number that the result has.
    """

    @implements(ufunc)
    def call(x: ArrayLike, y: ArrayLike, **options: Any) -> Array:
        x, y = as_array(x), as_array(y)
        if options or x.ndim < core_ndims[0] or y.ndim < core_ndims[1]:
            # A call on arrays of one element lets NumPy refuse bad options and missing axes.
            ufunc(np.ones((1,) * x.ndim), np.ones((1,) * y.ndim), **options)
        axes: list[Axes] = []  # The core axes of `x`, of `y` and perhaps of the result.
        if options.keys() - {"keepdims"}:
            axes = [shape_from(entry) for entry in options.get("axes") or [options["axis"]] * 3]
            x, y = (moved(z, at, range(-len(at), 0)) for z, at in zip((x, y), axes, strict=False))
        z = apply(x, y)
        z = reshape(z, (*z.shape, 1)) if options.get("keepdims") else z
        if len(axes) == 3 and (core_ndims[2] or options.get("keepdims")):
            z = moved(z, range(-len(axes[2]), 0), axes[2])
        return z


def _matvec(x: Array, y: Array) -> Array:
    return matmul(x, y) if y.ndim == 1 else getitem(matmul(x, y[..., None]), (..., 0))


def _vecdot(x: Array, y: Array) -> Array:
    if y.ndim == 1:
        return matmul(conj(x), y)
    return getitem(_matvec(conj(x)[..., None, :], y), (..., 0))


_implement_gufunc(np.matmul, (1, 1, 2), matmul)
_implement_gufunc(np.vecdot, (1, 1, 0), _vecdot)
if hasattr(np, "matvec"):  # NumPy has these from version 2.2.
    _implement_gufunc(np.matvec, (2, 1, 1), _matvec)
    _implement_gufunc(np.vecmat, (1, 2, 1), lambda x, y: _matvec(y.swapaxes(-1, -2), conj(x)))


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Iterable[ArrayLike], *, out: Out = None) -> Array:
    chain = [as_array(x) for x in arrays]
    if len(chain) < 2:
        raise ValueError("Expecting at least two arrays.")
    if len(chain) == 2:
        return dot(chain[0], chain[1], out)
    if any(x.ndim != 2 for x in chain[1:-1]) or {chain[0].ndim, chain[-1].ndim} - {1, 2}:
        raise np.linalg.LinAlgError("multi_dot takes matrices, and a vector at either end")
    sizes = [math.prod(chain[0].shape[:-1]), *map(len, chain[1:]), math.prod(chain[-1].shape[1:])]

    @functools.cache
    def cheapest(start: int, end: int) -> tuple[int, int]:
        """The fewest multiplications for `chain[start:end]`, and the cut that achieves that."""
        costs = [
            (cheapest(start, k)[0] + cheapest(k, end)[0] + sizes[start] * sizes[k] * sizes[end], k)
            for k in range(start + 1, end)
        ]
        return min(costs, default=(0, start))

    return _deliver_exactly(_chained(chain, 0, len(chain), cheapest), out)


def _chained(
    chain: list[Array], start: int, end: int, cheapest: Callable[[int, int], tuple[int, int]]
) -> Array:
    """The product of `chain[start:end]`, bracketed at the cheapest cuts."""
    if end - start == 1:
        return chain[start]
    cut = cheapest(start, end)[1]
    return matmul(_chained(chain, start, cut, cheapest), _chained(chain, cut, end, cheapest))


# `numpy.linalg` has these under the array API's signatures too.


@implements(np.linalg.outer)
def _outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    x1, x2 = as_array(x1), as_array(x2)
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError(f"linalg.outer takes two vectors, not shapes {x1.shape} and {x2.shape}")
    return outer(x1, x2)


@implements(np.linalg.cross)
def _cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    x1, x2 = as_array(x1), as_array(x2)
    if x1.shape[axis] != 3 or x2.shape[axis] != 3:
        raise ValueError(f"linalg.cross takes vectors of 3, not shapes {x1.shape} and {x2.shape}")
    return cross(x1, x2, axis=axis)


implements(np.linalg.matmul)(lambda x1, x2, /: np.matmul(as_array(x1), as_array(x2)))
implements(np.linalg.tensordot)(lambda x1, x2, /, *, axes=2: tensordot(x1, x2, axes))
implements(np.linalg.vecdot)(lambda x1, x2, /, *, axis=-1: FUNCTIONS[np.vecdot](x1, x2, axis=axis))
implements(np.linalg.trace)(lambda x, /, *, offset=0, dtype=None: trace(x, offset, -2, -1, dtype))
