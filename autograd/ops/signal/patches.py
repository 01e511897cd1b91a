"""Ops that take the patches under a sliding window out of images, and that add them back.

Images have the shape (..., height, width), and their patches (taps, ..., *window.output). On masks,
a sum is a logical or. Each `forward` takes Tensors too, which is how a compiled loop runs it.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import Gradient, Partial
from autograd.core.tensor import Tensor, raw
from autograd.core.types import Array, ArrayType, NDArray
from autograd.kernels import backend, windows
from autograd.ops.array.indexing import index_add
from autograd.ops.families import batch_unchanged, constant, linear
from autograd.ops.shape import clone, expand

Window: TypeAlias = windows.Window


def _keys(window: Window) -> list[tuple[slice, slice]]:
    """For each tap, its place in the padded image."""
    rows, columns = window.axes
    return [(row, column) for row in rows.slices() for column in columns.slices()]


def tap_views(x: Array, window: Window, fill: float = 0) -> list[Array]:
    """For each tap, a view of its pixel in every window."""
    if any(window.padding):
        widths = [(0, 0)] * (x.ndim - 2) + [(n, n) for n in window.padding]
        x = np.pad(x, widths, constant_values=fill)
    return [x[..., row, column] for row, column in _keys(window)]


def from_taps(taps: Sequence[Array], window: Window) -> Array:
    """The transpose of `tap_views`: each pixel is the sum of the taps that read it."""
    (height, width), (top, left), first = window.image, window.padding, taps[0]
    shape = (*first.shape[:-2], height + 2 * top, width + 2 * left)
    total = backend.zeros(shape, first.dtype, raw(first))
    before = (slice(None),) * (first.ndim - 2)
    for tap, key in zip(taps, _keys(window), strict=True):
        total = index_add(total, tap, not isinstance(tap, Tensor), (*before, *key))
    return total[..., top : top + height, left : left + width]


@functools.lru_cache(256)
def _covered(window: Window) -> NDArray | None:
    lines = []
    for axis in window.axes:
        line = np.zeros(axis.pixels + 2 * axis.padding, bool)
        for key in axis.slices():
            line[key] = True
        lines.append(line[axis.padding : axis.padding + axis.pixels])
    return None if all(line.all() for line in lines) else np.outer(*lines)


def covered(window: Window, reference: Array) -> Array | None:
    """The mask of the pixels that some window reads, or None if it has them all."""
    mask = _covered(window)
    return None if mask is None else constant(mask.copy(), reference)


def window_spread(y: Array, window: Window) -> Array:
    """The transpose of `window_sum`: each pixel is the sum of `y` over the windows that read it."""
    return fold(expand(y, (window.taps, *y.shape)), window)


def _to_image(
    transpose: Callable[[Array, Window], Array], g: Array, window: Window, live: Array | None
) -> Gradient:
    """The gradient of the image. A pixel is discarded unless a live tap reads it."""
    d = transpose(g, window)
    if live is not None and not backend.surely_all(live):
        return Partial(d, transpose(live, window))
    mask = covered(window, g)
    return d if mask is None else Partial(d, mask)


def _window_sum(x: Array, window: Window) -> Array:
    first, *rest = tap_views(x, window)
    if not rest:
        return clone(first)
    add = operator.add if isinstance(x, Tensor) else operator.iadd
    return functools.reduce(add, rest[1:], first + rest[0])


# A tap in the padding reads `fill`.
unfold: Op = define_op(
    "unfold",
    lambda x, window, fill: np.stack(tap_views(x, window, fill)),
    kind=Kind.GENERAL,
    result=lambda x, window, fill: ArrayType((window.taps, *x.shape[:-2], *window.output), x.dtype),
    vjp=[lambda g, window, live: _to_image(fold, g, window, live)],
    jvp=[lambda t, window: unfold(t, window, 0)],
    batch=lambda op, _, x, window, fill: op(x, window, fill).swapaxes(0, 1),
)
fold: Op = linear(
    "fold",
    lambda x, window: from_taps([x[k] for k in range(window.taps)], window),
    lambda g, window: unfold(g, window, 0),
    moves=True,
    kind=Kind.GENERAL,
    result=lambda x, window: ArrayType((*x.shape[1:-2], *window.image), x.dtype),
    batch=lambda op, _, x, window: op(x.swapaxes(0, 1), window),
)
window_sum: Op = linear(
    "window_sum",
    _window_sum,
    lambda g, window, live: _to_image(window_spread, g, window, live),
    kind=Kind.GENERAL,
    result=lambda x, window: ArrayType((*x.shape[:-2], *window.output), x.dtype),
    batch=batch_unchanged,
)
