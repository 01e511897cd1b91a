"""`np.pad`, in every mode. Like NumPy's, it pads one axis after another."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.sizes import sizes_in, substituted
from autograd.core.tensor import as_tensor, holds_tensor
from autograd.core.types import Array, Shape
from autograd.ops import shape as ops
from autograd.ops.array.indexing import setitem
from autograd.ops.families import constant, filled
from autograd.overloads.array.axes import flip, moveaxis, sliced
from autograd.overloads.array.gathering import gather, known
from autograd.overloads.array.shapes import converted, laid_out_like

_STATISTICS: dict[str, Callable[..., Array]] = {
    "maximum": np.max,
    "minimum": np.min,
    "mean": np.mean,
    "median": np.median,
}
# The name of each mode's keyword argument, and its default.
_OPTIONS: dict[str, tuple[str, ArrayLike | None]] = {
    "constant": ("constant_values", 0),
    "linear_ramp": ("end_values", 0),
    **dict.fromkeys(_STATISTICS, ("stat_length", None)),
    **dict.fromkeys(("reflect", "symmetric"), ("reflect_type", "even")),
    **dict.fromkeys(("edge", "wrap", "empty"), ("", 0)),
}
Widths: TypeAlias = tuple[int, int]  # The number of elements to add before and after one axis.


@implements(np.pad)
def pad(
    array: ArrayLike,
    pad_width: ArrayLike | dict[int, ArrayLike],
    mode: str | Callable[..., object] = "constant",
    **kwargs: Any,
) -> Array:
    a = as_array(array)
    widths = _widths(known(pad_width), a.ndim)
    if callable(mode):
        return _fill_by_function(pad(a, widths), widths, mode, kwargs)
    if mode not in _OPTIONS:
        raise ValueError(f"mode {mode!r} is not supported")
    keyword, default = _OPTIONS[mode]
    option: Any = kwargs.pop(keyword, default)
    if kwargs:
        raise ValueError(f"unsupported keyword arguments for mode {mode!r}: {set(kwargs)}")
    if mode in ("constant", "empty") and not holds_tensor(option) and not np.ndim(option):
        shape = tuple(n + sum(pair) for n, pair in zip(a.shape, widths, strict=True))
        key = tuple(slice(k, k + n) for n, (k, _) in zip(a.shape, widths, strict=True))
        return laid_out_like(setitem(filled(shape, option, a.dtype, a), a, False, key), a)
    out = a
    for axis, pair in enumerate(widths):
        if not any(pair):
            continue
        if mode != "constant" and not a.shape[axis]:
            raise ValueError(f"can't extend empty axis {axis} in mode {mode!r}")
        out = _pad_axis(out, axis, pair, mode, option)
    return laid_out_like(ops.clone(a) if out is a else out, a)


def _widths(pad_width: ArrayLike | dict[int, ArrayLike], ndim: int) -> list[Widths]:
    """`pad_width` in any of its forms, as one pair for each axis."""
    if isinstance(pad_width, dict):
        given, pad_width = pad_width, np.zeros((ndim, 2), int)
        for axis, width in given.items():
            pad_width[axis] = width
    if sizes := list(sizes_in(pad_width)):  # NumPy arranges the Sizes as positions among them.
        numbers = _widths(substituted(pad_width, lambda size: 0), ndim)
        positions = itertools.count(1)
        marked = _widths(substituted(pad_width, lambda size: next(positions)), ndim)
        if any(size < 0 for size in sizes):
            raise ValueError("index can't contain negative values")
        pairs = zip(numbers, marked, strict=True)
        found: Any = [
            tuple(n if n == k else sizes[k - 1] for n, k in zip(a, b, strict=True))
            for a, b in pairs
        ]
        return list(found)
    widths = np.asarray(pad_width)
    if widths.dtype.kind != "i":
        raise TypeError("`pad_width` must be of integral type.")
    if (widths < 0).any():
        raise ValueError("index can't contain negative values")
    return [tuple(pair) for pair in np.broadcast_to(widths, (ndim, 2)).tolist()]


def _pad_axis(a: Array, axis: int, widths: Widths, mode: str, option: ArrayLike | None) -> Array:
    """`a` padded along one axis. `option` is the value of the mode's keyword argument."""
    n = a.shape[axis]
    if mode in ("reflect", "symmetric") and option == "odd" and (n > 1 or mode == "symmetric"):
        return _reflect_odd(a, axis, widths, mode == "reflect")
    if mode in ("reflect", "symmetric", "edge", "wrap"):
        return gather(a, np.pad(np.arange(n), widths, mode), axis)  # type: ignore[call-overload]
    options = np.broadcast_to(as_array(n if option is None else option), (a.ndim, 2))[axis]
    sides = []
    for after, width in enumerate(widths):
        shape = (*a.shape[:axis], width, *a.shape[axis + 1 :])
        if mode == "constant":
            side = options[after]
        elif mode == "linear_ramp":
            edge = sliced(a, axis, -1, None) if after else sliced(a, axis, 0, 1)
            side = _ramp(edge, options[after], axis, shape)
            side = flip(side, axis) if after else side
        else:
            length = min(round(float(known(options[after]))), n)
            if length < 0:
                raise ValueError("index can't contain negative values")
            part = sliced(a, axis, n - length, n) if after else sliced(a, axis, 0, length)
            side = _STATISTICS[mode](part, axis, keepdims=True)
            side = side if a.dtype.kind in "fc" else np.rint(side)
        sides.append(ops.expand(converted(side, a.dtype), shape))
    return ops.concatenate(axis, sides[0], a, sides[1])


def _ramp(edge: Array, end: Array, axis: int, shape: Shape) -> Array:
    """Values of `shape` that run evenly along `axis` from `end` to just short of `edge`."""
    steps = np.arange(shape[axis], dtype=float).reshape((-1,) + (1,) * (len(shape) - axis - 1))
    ramp = constant(steps, edge) * ((edge - 1.0 * end) / max(shape[axis], 1)) + end
    return np.floor(ramp) if edge.dtype.kind in "iu" else ramp


def _reflect_odd(a: Array, axis: int, widths: Widths, skip_edge: bool) -> Array:
    """`a` padded along `axis` by point reflection in its ends.

    It adds one period at a time, so that each reflection continues the previous one.
    """
    period = a.shape[axis] - skip_edge
    part = functools.partial(sliced, axis=axis)
    for _ in range(2):  # Each round pads the front, and then flips the array.
        width, widths = widths[0], widths[::-1]
        padded = a
        for start in range(0, width, period):
            length = min(period, width - start)
            mirrored = flip(part(padded, start=int(skip_edge), stop=skip_edge + length), axis)
            padded = ops.concatenate(axis, 2 * part(padded, start=0, stop=1) - mirrored, padded)
        a = flip(padded, axis)
    return ops.clone(a)


def _fill_by_function(
    out: Array, widths: list[Widths], fill: Callable[..., object], kwargs: Mapping[str, object]
) -> Array:
    """Let the user's function `fill` write the padding of `out`, one line at a time."""
    out = as_tensor(out)
    for axis, pair in enumerate(widths):
        lines = moveaxis(out, axis, -1)
        for index in np.ndindex(lines.shape[:-1]):
            fill(lines[(*index, ...)], pair, axis, kwargs)
    return out
