"""Differences, integrals, interpolation and convolution of sampled data."""

import operator
from typing import Literal, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import implements
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.elementwise.identities import complain
from autograd.ops.reduce.scans import along, flipped
from autograd.ops.reduce.sorting import argsort, permute
from autograd.ops.shape import cast, concatenate, expand, reshape
from autograd.ops.signal import convolution as ops
from autograd.ops.signal import interpolation
from autograd.overloads.arguments import NO_VALUE, AxisLike, one_axis
from autograd.overloads.array.shapes import converted
from autograd.overloads.reduce.reductions import constant_beside, flat

Mode: TypeAlias = Literal["valid", "same", "full"]


@implements(np.diff)
def diff(
    a: ArrayLike,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike = NO_VALUE,
    append: ArrayLike = NO_VALUE,
) -> Array:
    if n == 0:
        return a  # type: ignore[return-value]  # NumPy too returns its argument unconverted.
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n!r}")
    a = as_array(a)
    if not a.ndim:
        raise ValueError("diff requires input that is at least one dimensional")
    axis = one_axis(axis, a.ndim)
    edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
    parts = [constant_beside(as_array(x), a) for x in (prepend, a, append) if x is not NO_VALUE]
    if len(parts) > 1:
        a = concatenate(axis, *[x if x.ndim else expand(x, edge) for x in parts])
    change = operator.ne if a.dtype == bool else operator.sub
    for _ in range(n):
        a = change(along(a, axis, 1), along(a, axis, 0, -1))
    return a


@implements(np.ediff1d)
def ediff1d(
    ary: ArrayLike, to_end: ArrayLike | None = None, to_begin: ArrayLike | None = None
) -> Array:
    ary = flat(ary)
    steps = along(ary, 0, 1) - along(ary, 0, 0, -1)
    given = [constant_beside(flat(x), ary) for x in (to_begin, steps, to_end) if x is not None]
    parts = [converted(x, ary.dtype, "same_kind") for x in given]
    return concatenate(0, *parts) if len(parts) > 1 else steps


def _on_axis(x: Array, axis: int, ndim: int) -> Array:
    """The vector `x`, shaped to broadcast along `axis` of an array with `ndim` axes."""
    return reshape(x, (len(x), *(1,) * (ndim - 1 - axis)))


def _spacing(given: ArrayLike, f: Array, axis: int) -> Array:
    """The distances between the samples along `axis`, or one scalar for an even spacing."""
    points = as_array(given)
    if not points.ndim:
        return as_operand(given)
    if points.shape != f.shape[axis : axis + 1]:
        raise ValueError(f"{points.shape} coordinates do not match axis {axis} of shape {f.shape}")
    steps = diff(points if points.dtype.kind in "fc" else converted(points, np.float64))
    if backend.on_host(steps) and (steps == steps[0]).all():
        return steps[0]
    return _on_axis(constant_beside(steps, f), axis, f.ndim)


def _derivative(f: Array, step: Array, axis: int, edge_order: int) -> Array:
    """Central differences along `axis`, with one-sided ones at the two ends."""

    def steps(start: int, stop: int | None) -> Array:
        return along(step, 0, start, stop) if np.ndim(step) else step

    def slopes(start: int, stop: int | None) -> Array:
        """The slopes of the chords `start:stop`. Chord `k` joins the points `k` and `k + 1`."""
        lower = along(f, axis, start - (start < 0), -1 if stop is None else stop - (stop < 0))
        upper = along(f, axis, start + (start >= 0), None if stop is None else stop + (stop > 0))
        return (upper - lower) / steps(start, stop)

    if np.ndim(step):
        before, after = steps(0, -1), steps(1, None)
        middle = (after * slopes(0, -1) + before * slopes(1, None)) / (before + after)
    else:
        middle = (along(f, axis, 2) - along(f, axis, 0, -2)) / (2.0 * step)
    ends = []
    for outer, inner in [((0, 1), (1, 2)), ((-1, None), (-2, -1))]:
        end = slopes(*outer)
        if edge_order != 1:  # Extrapolate from the slopes of the two outermost chords.
            end = end + (end - slopes(*inner)) * (steps(*outer) / (steps(*outer) + steps(*inner)))
        ends.append(end)
    return cast(concatenate(axis, ends[0], middle, ends[1]), f.dtype)


@implements(np.gradient)
def gradient(
    f: ArrayLike, *varargs: ArrayLike, axis: AxisLike | None = None, edge_order: int = 1
) -> Array | tuple[Array, ...]:
    f = as_array(f)
    f = converted(f, np.float64) if f.dtype.kind in "iu" else f
    axes = tuple(range(f.ndim)) if axis is None else normalize_axis_tuple(axis, f.ndim)
    if not varargs or (len(varargs) == 1 and not as_array(varargs[0]).ndim):
        varargs = (varargs or (1.0,)) * len(axes)
    if len(varargs) != len(axes):
        raise TypeError(f"gradient got {len(varargs)} spacings for {len(axes)} axes")
    if edge_order > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    if any(f.shape[k] <= edge_order for k in axes):
        raise ValueError(f"gradient needs {edge_order + 1} elements per axis, but got {f.shape}")
    pairs = zip(varargs, axes, strict=True)
    results = [_derivative(f, _spacing(given, f, k), k, edge_order) for given, k in pairs]
    return results[0] if len(results) == 1 else tuple(results)


@implements(np.trapezoid)
def trapezoid(
    y: ArrayLike, x: ArrayLike | None = None, dx: ArrayLike = 1.0, axis: int = -1
) -> Array:
    y = as_array(y)
    k = one_axis(axis, y.ndim)
    if x is None:
        step = as_operand(dx)
    else:
        x = constant_beside(as_array(x), y)
        step = _on_axis(diff(x), k, y.ndim) if x.ndim == 1 else diff(x, axis=axis)
    return (step * (along(y, k, 1) + along(y, k, 0, -1)) / 2.0).sum(axis)


def _one_period(xp: Array, fp: Array, period: Array) -> tuple[Array, Array]:
    """The knots brought into one period and sorted, with one wrapped around to each side."""
    xp = xp % period
    order = argsort(xp, 0, None)
    xp, fp = permute(xp, order, 0, False), permute(fp, order, 0, False)
    return (
        concatenate(0, along(xp, 0, -1) - period, xp, along(xp, 0, 0, 1) + period),
        concatenate(0, along(fp, 0, -1), fp, along(fp, 0, 0, 1)),
    )


@implements(np.interp)
def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike | None = None,
    right: ArrayLike | None = None,
    period: ArrayLike | None = None,
) -> Array:
    x, xp, fp = as_array(x), as_array(xp), as_array(fp)
    fp = converted(constant_beside(fp, x), np.complex128 if fp.dtype.kind == "c" else np.float64)
    x, xp = [converted(constant_beside(y, fp), np.float64, "safe") for y in (x, xp)]
    if xp.ndim != 1 or xp.shape != fp.shape:
        raise ValueError(f"xp and fp must be 1-D and as long, but are {xp.shape} and {fp.shape}")
    if period is not None:
        period = constant_beside(cast(as_array(period), np.float64), fp)
        period = abs(complain(period, period == 0, ValueError, "period must be a non-zero value"))
        x, left, right = x % period, None, None
        xp, fp = _one_period(xp, fp, period)
    result = interpolation.interp(x, xp, fp.real)
    if fp.dtype.kind == "c":
        result = result + 1j * interpolation.interp(x, xp, fp.imag)
    for fill, beyond, end in [(left, operator.lt, 0), (right, operator.gt, -1)]:
        if fill is not None:
            result = np.where(beyond(x, xp[end]), cast(as_operand(fill), fp.dtype), result)
    return result if result.ndim else result[()]


def _convolution(a: Array, v: Array, mode: Mode, leans_right: bool) -> Array:
    """The part of the full convolution that `mode` selects.

    If the part for "same" cannot be centred, it starts one element later when it `leans_right`.
    """
    if a.ndim != 1 or v.ndim != 1 or not a.size or not v.size:
        raise ValueError(
            f"both operands must be 1-D and not empty, but are {a.shape} and {v.shape}"
        )
    short, long = sorted([len(a), len(v)])
    # NumPy checks the mode. For two pairs, "valid" gives 1 element, "same" 2 and "full" 3.
    mode_number = len(np.correlate([0, 0], [0, 0], mode)) - 1
    start, count = [
        (short - 1, long - short + 1),
        ((short - 1 + leans_right) // 2, long),
        (0, long + short - 1),
    ][mode_number]
    return ops.convolve(constant_beside(a, v), constant_beside(v, a), start, count)


@implements(np.convolve)
def convolve(a: ArrayLike, v: ArrayLike, mode: Mode = "full") -> Array:
    a, v = [x if x.ndim else flat(x) for x in (as_array(a), as_array(v))]
    return _convolution(a, v, mode, False)


@implements(np.correlate)
def correlate(a: ArrayLike, v: ArrayLike, mode: Mode = "valid") -> Array:
    a, v = as_array(a), as_array(v)
    return _convolution(a, flipped(conj(v), 0) if v.ndim else v, mode, a.size < v.size)
