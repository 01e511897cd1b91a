"""The filters of `scipy.ndimage` that look at a window around each element."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.ndimage

from autograd.compiler.loops.ir import Unstageable
from autograd.compiler.staging import lowering
from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.operands import as_array
from autograd.core.partial import Gradient, is_clean, keep
from autograd.core.tensor import decided
from autograd.core.types import Array, ArrayType, NDArray, OpArgument, Shape, Shaped
from autograd.ops.elementwise.identities import complain
from autograd.ops.families import filled, multilinear_jvp
from autograd.ops.shape import cast
from autograd.overloads.scipy.arrays import double, with_ndim
from autograd.overloads.scipy.bridge import NoRuleError
from autograd.overloads.scipy.filters.boundaries import extended
from autograd.overloads.scipy.signal_ops import slide
from autograd.overloads.scipy.stand_ins import private, stands_in, store

# For each of SciPy's codes, the mode as a filter takes it.
_MODES = ("edge", "wrap", "symmetric", "reflect", "constant", "wrap", "constant")
_MOST_WEIGHTS = 128  # A compiled loop has code for each weight of a filter.


def require_floating(output: Array, name: str) -> None:
    """Refuse an output of integers, which SciPy makes for an input of integers."""
    if output.dtype.kind not in "fc":
        raise NoRuleError(
            f"scipy.ndimage.{name} has no derivative here, because it rounds its result to "
            f"{output.dtype}. Give it an input of floats, or output=float."
        )


def _result(x: Shaped, w: Shaped) -> ArrayType:
    shape = (1,) * (len(x.shape) - len(w.shape)) + w.shape
    lengths = tuple(n - k + 1 for n, k in zip(x.shape, shape, strict=True))
    is_complex = "c" in (x.dtype.kind, w.dtype.kind)
    return ArrayType(lengths, np.dtype(complex if is_complex else float))


def _correlate(x: NDArray, w: NDArray) -> NDArray:
    result = _result(x, w)
    lengths, dtype = result.shape, result.dtype
    w = double(w).reshape((1,) * (x.ndim - w.ndim) + w.shape)
    largest = float(np.abs(w).max())
    if not math.isfinite(largest):
        return np.full(lengths, np.nan, dtype)
    # SciPy neglects weights, and differences between them, below a fixed size. Tangents may be that
    # small, so they are scaled by a power of two.
    scale = 2.0 ** max(min(math.frexp(largest)[1], 0), -1000)
    x, w = np.asarray(x, dtype), np.conj(w / scale)
    if w.size == max(w.shape):
        axis = w.shape.index(w.size)
        y = scipy.ndimage.correlate1d(x, w.ravel(), axis, mode="constant")
    else:
        y = scipy.ndimage.correlate(x, w, mode="constant")
    return (
        y[tuple(slice(k // 2, k // 2 + n) for k, n in zip(w.shape, lengths, strict=True))] * scale
    )


def _to_x(g: Array, w: Array) -> Array:
    return window_sums(extended(g, [(k - 1, k - 1) for k in w.shape], "constant"), np.flip(w))


def _live_in_x(live: Array, x_shape: Shape, w_shape: Shape) -> Array:
    """The mask of the elements that some live output has read."""
    shape = _result(*[ArrayType(each, live.dtype) for each in (x_shape, w_shape)]).shape
    counts = cast(np.broadcast_to(live, shape), np.float64)
    return _to_x(counts, filled(w_shape, 1, np.float64, live)) > 0


def _to_w(g: Array, x: Array, w_shape: Shape, live: Array | None) -> Gradient:
    if live is not None and not is_clean(x):
        x = np.where(_live_in_x(live, x.shape, w_shape), x, 0)
    x, g = (each.reshape((1, -1, *each.shape[-len(w_shape) :])) for each in (x, g))
    return keep(slide(x, g)[0, 0], None if live is None else as_array(np.any(live)))


def batch_of_filters(
    op: Op, batched: Sequence[bool], x: Array, w: Array, *options: OpArgument
) -> Array:
    """A batch of signals `x` is one more axis. A batch of filters `w` is a loop."""
    if not batched[1]:
        return op(x, w, *options)
    return np.stack([op(x[k] if batched[0] else x, w[k], *options) for k in range(w.shape[0])])


# This correlates the last axes of `x` with `w`, at each position where `w` fits inside.
window_sums: Op = define_op(
    "scipy_window_sums",
    _correlate,
    vjp=[_to_x, _to_w],
    jvp=multilinear_jvp,
    spread=[_live_in_x, None],
    batch=batch_of_filters,
    kind=Kind.GENERAL,
    result=_result,
)


def _by_slices(x: Array, w: Array) -> Array:
    """`window_sums` for a compiled loop, where the shifted slices fuse into one pass."""
    if w.size > _MOST_WEIGHTS:
        raise Unstageable(f"it applies a filter of more than {_MOST_WEIGHTS} weights")
    lengths, terms = _result(x, w).shape[-w.ndim :], []
    for start in np.ndindex(w.shape):
        window: Any = (..., *[slice(k, k + n) for k, n in zip(start, lengths, strict=True)])
        terms.append(w[start] * x[window])
    total = functools.reduce(np.add, terms)
    # Some of SciPy's filters skip a NaN whose weight is zero, so such a case is left to SciPy.
    return complain(total, ~np.isfinite(total), ValueError, "a filter's result is not finite")


lowering.IN_OPS[window_sums] = _by_slices


def _margins(shape: Shape, origins: Sequence[int]) -> list[tuple[int, int]]:
    return [(k // 2 + o, (k - 1) // 2 - o) for k, o in zip(shape, origins, strict=True)]


def _on_axis(ndim: int, axis: int, value: int, others: int) -> Shape:
    return tuple(value if k == axis else others for k in range(ndim))


@stands_in(*private("ndimage._nd_image:correlate"), writes="output")
def _weighted(
    x: Array, w: Array, output: Array, mode: int, cval: object, origins: Sequence[int]
) -> None:
    require_floating(output, "correlate")
    if x.size:
        x = extended(double(x), _margins(w.shape, origins), _MODES[mode], cval)
        store(output, window_sums(x, w) if w.ndim else x * w)


@stands_in(*private("ndimage._nd_image:correlate1d"), writes="output")
def _weighted_along(
    x: Array, w: Array, axis: int, output: Array, mode: int, cval: object, origin: int
) -> None:
    require_floating(output, "correlate1d")
    w = with_ndim(w, x.ndim - axis)
    _weighted(x, w, output, mode, cval, _on_axis(w.ndim, 0, origin, 0))


@stands_in(*private("ndimage._nd_image:uniform_filter1d"), writes="output")
def _uniform_along(
    x: Array, size: int, axis: int, output: Array, mode: int, cval: object, origin: int
) -> None:
    require_floating(output, "uniform_filter1d")
    _weighted_along(x, np.full(size, 1 / size), axis, output, mode, cval, origin)


def neighbours(
    x: Array, footprint: NDArray, mode: str, cval: object, origins: Sequence[int]
) -> Array:
    """For each element of `x`, the elements under `footprint`, along a new last axis."""
    wide = extended(x, _margins(footprint.shape, origins), mode, cval)
    keys = [tuple(map(slice, start, start + x.shape)) for start in np.argwhere(footprint)]
    return np.stack([wide[key] for key in keys], axis=-1)


@stands_in(*private("ndimage._nd_image:min_or_max_filter"), writes="output")
def _extreme(
    x: Array,
    footprint: Array,
    structure: Array | None,
    output: Array,
    mode: int,
    cval: object,
    origins: Sequence[int],
    minimum: bool,
) -> None:
    require_floating(output, "minimum_filter" if minimum else "maximum_filter")
    if x.size:
        footprint = decided(footprint)
        near = neighbours(double(x), footprint, _MODES[mode], cval, origins)
        if structure is not None:
            near = near - structure[footprint] if minimum else near + structure[footprint]
        store(output, near.min(-1) if minimum else near.max(-1))


@stands_in(*private("ndimage._nd_image:min_or_max_filter1d"), writes="output")
def _extreme_along(
    x: Array,
    size: int,
    axis: int,
    output: Array,
    mode: int,
    cval: object,
    origin: int,
    minimum: bool,
) -> None:
    footprint = np.ones(_on_axis(x.ndim, axis, size, 1), bool)
    _extreme(x, footprint, None, output, mode, cval, _on_axis(x.ndim, axis, origin, 0), minimum)


@stands_in(*private("ndimage._nd_image:rank_filter"), writes="output")
def _ranked(
    x: Array,
    rank: int,
    footprint: Array,
    output: Array,
    mode: int,
    cval: object,
    origins: Sequence[int],
) -> None:
    require_floating(output, "rank_filter")
    if x.size:
        near = neighbours(double(x), decided(footprint), _MODES[mode], cval, origins)
        store(output, np.sort(near, axis=-1)[..., rank])


@stands_in(*private("ndimage._rank_filter_1d:rank_filter"), writes="output")
def _ranked_vector(
    x: Array,
    rank: int,
    size: int,
    output: Array,
    mode: int,
    cval: object,
    origin: int | Sequence[int],
) -> None:
    _ranked(x, rank, np.ones(size, bool), output, mode, cval, np.ravel(origin).tolist())


def _frequencies(x: Array, n: int, axis: int) -> list[Array]:
    """For each axis, in cycles per sample. Unless `n` is negative, `axis` has half a spectrum."""
    found = [np.fft.fftfreq(max(size, 1))[:size] for size in x.shape]
    if n >= 0:
        found[axis] = np.arange(x.shape[axis]) / n
    return [with_ndim(f, x.ndim - k) for k, f in enumerate(found)]


@stands_in(*private("ndimage._nd_image:fourier_filter"), writes="output")
def _fourier_filter(x: Array, sizes: Array, n: int, axis: int, output: Array, shape: int) -> None:
    """The window's `shape` is 0 for a Gaussian, 1 for a box and 2 for an ellipsoid."""
    if shape == 2:
        raise NoRuleError("scipy.ndimage.fourier_ellipsoid has no derivative rule")
    scaled = [f * sizes[k] for k, f in enumerate(_frequencies(x, n, axis))]
    gains = [np.sinc(f) if shape else np.exp(-2 * (np.pi * f) ** 2) for f in scaled]
    store(output, functools.reduce(np.multiply, gains, x))


@stands_in(*private("ndimage._nd_image:fourier_shift"), writes="output")
def _fourier_shift(x: Array, shifts: Array, n: int, axis: int, output: Array) -> None:
    turns = sum(f * shifts[k] for k, f in enumerate(_frequencies(x, n, axis)))
    store(output, x * np.exp(-2j * np.pi * turns))
