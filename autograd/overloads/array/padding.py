"""`np.pad`, in every mode. Like NumPy it pads one axis after another."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.tensor import as_tensor, holds_tensor
from autograd.core.types import Array, Shape
from autograd.ops import shape as ops
from autograd.ops.array.indexing import setitem
from autograd.ops.families import constant, filled
from autograd.overloads.array.axes import flip, moveaxis, sliced
from autograd.overloads.array.gathering import gather, known
from autograd.overloads.array.shapes import converted, laid_out_like

_STATISTICS = {"maximum": np.max, "minimum": np.min, "mean": np.mean, "median": np.median}
_OPTIONS = {  # each mode's keyword, and its default
    "constant": ("constant_values", 0),
    "linear_ramp": ("end_values", 0),
    **dict.fromkeys(_STATISTICS, ("stat_length", None)),
    **dict.fromkeys(("reflect", "symmetric"), ("reflect_type", "even")),
    **dict.fromkeys(("edge", "wrap", "empty"), ("", 0)),
}
Pair = Any  # one thing for before the array, and one for after it


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Array:
    a = as_array(array)
    widths = _widths(known(pad_width), a.ndim)
    if callable(mode):
        return _by_function(pad(a, widths), widths, mode, kwargs)
    if mode not in _OPTIONS:
        raise ValueError(f"mode {mode!r} is not supported")
    keyword, default = _OPTIONS[mode]
    option = kwargs.pop(keyword, default)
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
        out = _extended(out, axis, pair, mode, option)
    return laid_out_like(ops.clone(a) if out is a else out, a)


def _widths(pad_width: Any, ndim: int) -> list[Pair]:
    if isinstance(pad_width, dict):
        given, pad_width = pad_width, np.zeros((ndim, 2), int)
        for axis, width in given.items():
            pad_width[axis] = width
    widths = np.asarray(pad_width)
    if widths.dtype.kind != "i":
        raise TypeError("`pad_width` must be of integral type.")
    if (widths < 0).any():
        raise ValueError("index can't contain negative values")
    return [tuple(pair) for pair in np.broadcast_to(widths, (ndim, 2)).tolist()]


def _extended(a: Array, axis: int, widths: Pair, mode: str, option: Any) -> Array:
    n = a.shape[axis]
    if mode in ("reflect", "symmetric") and option == "odd" and (n > 1 or mode == "symmetric"):
        return _odd(a, axis, widths, mode == "reflect")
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
            side = _STATISTICS[mode](part, axis, keepdims=True)  # type: ignore[operator]
            side = side if a.dtype.kind in "fc" else np.rint(side)
        sides.append(ops.expand(converted(side, a.dtype), shape))
    return ops.concatenate(axis, sides[0], a, sides[1])


def _ramp(edge: Array, end: Array, axis: int, shape: Shape) -> Array:
    steps = np.arange(shape[axis], dtype=float).reshape((-1,) + (1,) * (len(shape) - axis - 1))
    ramp = constant(steps, edge) * ((edge - 1.0 * end) / max(shape[axis], 1)) + end
    return np.floor(ramp) if edge.dtype.kind in "iu" else ramp


def _odd(a: Array, axis: int, widths: Pair, skip: bool) -> Array:
    """Point reflections in the ends, a whole period at a time so that each continues the last."""
    period = a.shape[axis] - skip
    part = functools.partial(sliced, axis=axis)
    for _ in range(2):
        width, widths = widths[0], widths[::-1]
        done = a
        for start in range(0, width, period):
            mirrored = flip(
                part(done, start=int(skip), stop=skip + min(period, width - start)), axis
            )
            done = ops.concatenate(axis, 2 * part(done, start=0, stop=1) - mirrored, done)
        a = flip(done, axis)
    return ops.clone(a)


def _by_function(out: Array, widths: list[Pair], fill: Callable[..., Any], kwargs: Any) -> Array:
    out = as_tensor(out)
    for axis, pair in enumerate(widths):
        lines = moveaxis(out, axis, -1)
        for index in np.ndindex(lines.shape[:-1]):
            fill(lines[(*index, ...)], pair, axis, kwargs)
    return out
