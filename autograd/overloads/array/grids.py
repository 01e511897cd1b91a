"""Evenly spaced values and grids, and functions that are applied along axes."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import implements
from autograd.core.tensor import UNTRACKED, Tensor, current
from autograd.core.types import Array
from autograd.ops import shape as ops
from autograd.ops.array.indexing import setitem
from autograd.ops.families import constant
from autograd.overloads.arguments import AxisLike, one_axis, shape_from
from autograd.overloads.array.axes import broadcast_arrays, expand_dims, moveaxis
from autograd.overloads.array.gathering import known
from autograd.overloads.array.shapes import converted, reshape, row_major, stack


def has_one_value(x: Array) -> bool:
    """Whether Python can check the values of `x`, which is neither batched nor being compiled."""
    x = current(x) if isinstance(x, Tensor) else x
    while isinstance(x, Tensor) and (x.traced_by.differentiates or x.traced_by is UNTRACKED):
        x = x.primal
    return not isinstance(x, Tensor)


def _with_axis_and_dtype(values: Array, axis: int, dtype: DTypeLike | None) -> Array:
    """`values` as `dtype`, with its first axis moved to `axis`."""
    values = moveaxis(values, 0, axis) if axis else values
    return converted(values, dtype)


@implements(np.linspace)
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: str | None = None,
) -> Any:
    start, stop = as_operand(start), as_operand(stop)
    num = operator.index(num)
    if num < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    # The product with a float makes integers inexact before they are subtracted.
    span = as_array(-1.0 * start + stop)
    start, stop = ops.cast(start, span.dtype), ops.cast(stop, span.dtype)
    gaps = num - 1 if endpoint else num
    step = span / gaps if gaps > 0 else np.nan
    counts = np.arange(num, dtype=span.dtype).reshape((-1,) + (1,) * span.ndim)
    values = constant(counts, span) * (step if gaps > 0 else span) + start
    if endpoint and num > 1:
        values = setitem(values, stop, False, (-1,))
    if dtype is not None and np.issubdtype(dtype, np.integer):
        values = np.floor(values)
    values = _with_axis_and_dtype(values, axis, dtype)
    values = values if device is None else values.to_device(device)  # type: ignore[arg-type]
    return (values, step) if retstep else values


@implements(np.logspace)
def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Array:
    base = as_operand(base)
    exponents = linspace(start, stop, num, endpoint)
    missing = (1,) * (np.ndim(base) + 1 - exponents.ndim)
    exponents = ops.reshape(exponents, (num, *missing, *exponents.shape[1:]))
    return _with_axis_and_dtype(np.power(base, exponents), axis, dtype)


@implements(np.geomspace)
def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Array:
    start, stop = as_array(start), as_array(stop)
    if any(has_one_value(x) and np.any(known(x) == 0) for x in (start, stop)):
        raise ValueError("Geometric sequence cannot include zero")
    working_dtype = np.result_type(start.dtype, stop.dtype, np.dtype(dtype), 1.0)
    start, stop = converted(start, working_dtype), converted(stop, working_dtype)
    sign = np.sign(start)
    values = logspace(np.log10(start / sign), np.log10(stop / sign), num, endpoint) * sign
    # The ends are set exactly, since the logarithm and the power have rounded them.
    for position, end in ((0, start), (-1, stop))[: min(num, 1 + bool(endpoint))]:
        values = setitem(values, end, False, (position,))
    return _with_axis_and_dtype(values, axis, dtype)


@implements(np.meshgrid)
def meshgrid(
    *xi: ArrayLike, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Array, ...]:
    arrays = [as_array(x) for x in xi]
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    grids = tuple(
        reshape(x, [-1 if k == axis else 1 for k in range(len(arrays))])
        for x, axis in zip(arrays, axes, strict=True)
    )
    grids = grids if sparse else broadcast_arrays(*grids)
    return tuple(map(row_major, grids)) if copy else grids


@implements(np.apply_along_axis)
def apply_along_axis(
    func1d: Callable[..., ArrayLike], axis: int, arr: ArrayLike, *args: object, **kwargs: object
) -> Array:
    arr = as_array(arr)
    axis = one_axis(axis, arr.ndim)
    lines = moveaxis(arr, axis, -1)
    outer = lines.shape[:-1]
    if 0 in outer:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    results: list[Array] = []
    for index in np.ndindex(outer):
        # The result is copied, since the function may return the same buffer each time.
        result = ops.clone(as_array(func1d(lines[(*index, ...)], *args, **kwargs)))
        first = results[0] if results else result
        results.append(ops.expand(converted(result, first.dtype), first.shape))
    out = ops.reshape(stack(results), outer + first.shape)
    return moveaxis(out, range(len(outer), out.ndim), range(axis, axis + first.ndim))


@implements(np.apply_over_axes)
def apply_over_axes(func: Callable[[Array, int], ArrayLike], a: ArrayLike, axes: AxisLike) -> Array:
    value = as_array(a)
    for axis in shape_from(axes):
        axis = axis + value.ndim if axis < 0 else axis
        result = as_array(func(value, axis))
        result = result if result.ndim == value.ndim else expand_dims(result, axis)
        if result.ndim != value.ndim:
            raise ValueError("function is not returning an array of the correct shape")
        value = result
    return value
