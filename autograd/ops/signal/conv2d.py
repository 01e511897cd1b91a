"""The two-dimensional convolution of neural networks, and its two transposes.

Note [Three convolutions]
With one group, all three ops are derivatives of one trilinear form:

    sum(image[n, c, pixel(p, t)] * filters[o, c, t] * output[n, o, p])

Here `p` is a window and `t` is a tap. Each op takes two of the three arrays, in this order, and
gives the form's derivative by the third. So the gradient of any operand is the op for that
operand's role, applied to the other operand and to the gradient of the result.

Images have the shape (batch, channels, *window.image), filters (outputs, channels / groups,
*window.kernel), and outputs (batch, outputs, *window.output). Each `forward` takes Tensors too,
which is how a compiled loop runs it.
"""

import enum
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import Gradient, Partial, is_at_hand, is_clean, keep
from autograd.core.rules import Rule
from autograd.core.types import Array, ArrayType, Shape
from autograd.kernels import backend, linalg
from autograd.ops.families import batch_size, multilinear_jvp, with_batch, zeros
from autograd.ops.linalg.masks import any_along
from autograd.ops.linalg.matmul import matmul, product
from autograd.ops.results import promoted_dtype
from autograd.ops.shape import cast, expand, swap
from autograd.ops.signal.patches import (
    Window,
    covered,
    from_taps,
    tap_views,
    window_spread,
    window_sum,
)


class Role(enum.IntEnum):
    """One of the three arrays of Note [Three convolutions]."""

    IMAGE = 0
    FILTERS = 1
    OUTPUT = 2

    @property
    def others(self) -> list["Role"]:
        return [role for role in Role if role is not self]


# On the array backend. With the channels first, a run of images is one product for each group.

_CACHED = 1 << 18  # The patches of this many elements stay in the cache.
_COLUMNS = 2048  # A product needs about this many windows to repay reading the filters.


def _matrices(x: Array, groups: int, row_axes: int = 1) -> Array:
    """`x` as a matrix for each group, whose rows come from its first `row_axes` axes."""
    rows, columns = math.prod(x.shape[:row_axes]), math.prod(x.shape[row_axes:])
    return x.reshape(groups, rows // groups, columns)


def _patches(x: Array, window: Window, groups: int) -> Array:
    return _matrices(np.stack(tap_views(x.swapaxes(0, 1), window), 1), groups, 2)


def _runs(a: Array, b: Array, count: int, channels: int, window: Window) -> list[slice]:
    """Cuts a batch of `count` into runs whose patches stay in the cache, if it is on the host."""
    windows = math.prod(window.output)
    size = max(_CACHED // (max(channels, 1) * window.taps * windows), _COLUMNS // windows, 1)
    if count <= size or not (backend.on_host(a) and backend.on_host(b)):
        return [slice(None)]
    return [slice(start, start + size) for start in range(0, count, size)]


def _joined(runs: Sequence[Array]) -> Array:
    """One batch from runs that have their channels first."""
    return (runs[0] if len(runs) == 1 else np.concatenate(runs, 1)).swapaxes(0, 1)


def _output(x: Array, w: Array, window: Window, groups: int) -> Array:
    def of(x: Array) -> Array:
        y = matmul(_matrices(w, groups), _patches(x, window, groups))
        return y.reshape(w.shape[0], x.shape[0], *window.output)

    return _joined([of(x[run]) for run in _runs(x, w, x.shape[0], x.shape[1], window)])


def _image(w: Array, y: Array, window: Window, groups: int) -> Array:
    channels = w.shape[1] * groups

    def of(y: Array) -> Array:
        patches = product(swap(_matrices(w, groups)), _matrices(y.swapaxes(0, 1), groups))
        patches = patches.reshape(channels, window.taps, y.shape[0], *window.output)
        return from_taps([patches[:, k] for k in range(window.taps)], window)

    return _joined([of(y[run]) for run in _runs(w, y, y.shape[0], channels, window)])


def _filters(x: Array, y: Array, window: Window, groups: int) -> Array:
    terms = (
        product(_matrices(y[run].swapaxes(0, 1), groups), swap(_patches(x[run], window, groups)))
        for run in _runs(x, y, x.shape[0], x.shape[1], window)
    )
    total = first = next(terms)
    for term in terms:
        total = np.add(total, term, dtype=linalg.dense.wider(term.dtype))
    return cast(total, first.dtype).reshape(y.shape[1], x.shape[1] // groups, *window.kernel)


# Masks.


def _per_channel(mask: Array, channels: int) -> Array:
    """A mask with an entry for each group on its second axis, made to suit `channels` channels."""
    count, groups, *size = mask.shape
    if groups in (1, channels):
        return mask
    repeated = expand(mask[:, :, None], (count, groups, channels // groups, *size))
    return repeated.reshape(count, channels, *size)


def _reached(
    live: Array, source: Role, target: Role, shape: Shape, window: Window, groups: int
) -> Array:
    """The mask of the `target` elements that share a term with a `live` element of `source`.

    `shape` is that of the target. The taps of a filter are not told apart.
    """
    if source is Role.FILTERS:
        if target is Role.OUTPUT:
            return any_along(live, (1, 2, 3)).reshape(1, shape[1], 1, 1)
        grouped = live.reshape(groups, live.shape[0] // groups, *live.shape[1:])
        channels = any_along(grouped, (1, 3, 4)).reshape(1, shape[1], 1, 1)
        pixels = covered(window, live)
        return channels if pixels is None else channels & pixels
    if target is Role.FILTERS:
        channels = any_along(live, (0, 2, 3))
        if source is Role.OUTPUT:
            return channels.reshape(shape[0], 1, 1, 1)
        by_group = channels.reshape(groups, 1, shape[1])
        return expand(by_group, (groups, shape[0] // groups, shape[1])).reshape(*shape[:2], 1, 1)
    count, total, *size = live.shape
    pixels = any_along(live.reshape(count, groups, total // groups, *size), 2, keepdims=False)
    move = window_sum if target is Role.OUTPUT else window_spread
    return _per_channel(move(pixels, window), shape[1])


def _gradient(
    result: Role,
    wanted: Role,
    g: Array,
    other: Array,
    shape: Shape,
    window: Window,
    groups: int,
    live: Array | None,
) -> Gradient:
    """The gradient of the operand with the role `wanted` and this `shape`.

    As in a matrix product, a NaN of the `other` operand is cancelled if it meets only discarded
    elements. If it meets a live one too, it is kept to the live terms. That case is too rare to pay
    for in a compiled program or on a GPU, where the NaN then enters all of its terms.
    """
    (third,) = (role for role in result.others if role is not wanted)

    def transposed(g: Array, other: Array) -> Array:
        return BY_ROLE[wanted](*((g, other) if result < third else (other, g)), window, groups)

    if live is None:
        d, mask = transposed(g, other), covered(window, g) if wanted is Role.IMAGE else None
        return d if mask is None else Partial(d, mask)
    mask = _reached(live, result, wanted, shape, window, groups)
    if is_clean(other):
        d = transposed(g, other)
        return d if backend.surely_all(mask) else Partial(d, mask)
    used = np.where(_reached(live, result, third, other.shape, window, groups), other, 0)
    d = transposed(g, used)
    if is_at_hand(used) and not is_clean(used):
        finite = np.isfinite(used)
        met = transposed(cast(live, np.float32), cast(~finite, np.float32)) > 0
        d = np.where(met, d, transposed(g, np.where(finite, used, 0)))
    return keep(d, mask)


def _batch(
    result: Role, op: Op, batched: Sequence[bool], a: Array, b: Array, window: Window, groups: int
) -> Array:
    """Examples that share their filters form a larger batch, and any others form more groups."""
    size = batch_size(batched[:2], (a, b))
    operands = list(zip(result.others, (a, b), batched, strict=False))
    if any(role is Role.FILTERS and not flag for role, _, flag in operands):
        count = (a if batched[0] else b).shape[1]
        out = op(*[_merged(x, 0) if flag else x for _, x, flag in operands], window, groups)
        return out.reshape(size, count, *out.shape[1:])
    examples = [(role, with_batch(x, flag, size)) for role, x, flag in operands]
    shape = _shape(result, examples[0][1].shape[1:], examples[1][1].shape[1:], window, groups)
    if not size:  # There cannot be zero groups.
        return zeros((0, *shape), promoted_dtype(a, b), a)
    joined = [
        _merged(x, 0) if role is Role.FILTERS else _merged(x.swapaxes(0, 1), 1)
        for role, x in examples
    ]
    out = op(*joined, window, groups * size)
    if result is Role.FILTERS:
        return out.reshape(size, *shape)
    return out.reshape(shape[0], size, *shape[1:]).swapaxes(0, 1)


def _merged(x: Array, axis: int) -> Array:
    """`x` with `axis` and the next one merged."""
    return x.reshape(*x.shape[:axis], x.shape[axis] * x.shape[axis + 1], *x.shape[axis + 2 :])


def _shape(result: Role, a: Shape, b: Shape, window: Window, groups: int) -> Shape:
    """The shape of the result, from those of the operands."""
    if result is Role.OUTPUT:
        return a[0], b[0], *window.output
    if result is Role.IMAGE:
        return b[0], a[1] * groups, *window.image
    return b[1], a[1] // groups, *window.kernel


def _convolution(name: str, forward: Callable[..., Array], result: Role) -> Op:
    first, second = (functools.partial(_gradient, result, role) for role in result.others)
    rules: list[Rule] = [
        lambda g, b, a_shape, window, groups, live: first(g, b, a_shape, window, groups, live),
        lambda g, a, b_shape, window, groups, live: second(g, a, b_shape, window, groups, live),
    ]
    return define_op(
        name,
        forward,
        params="a b window groups",
        kind=Kind.GENERAL,
        result=lambda a, b, *rest: ArrayType(
            _shape(result, a.shape, b.shape, *rest), promoted_dtype(a, b)
        ),
        vjp=rules,
        jvp=multilinear_jvp,
        batch=functools.partial(_batch, result),
    )


conv2d = _convolution("conv2d", _output, Role.OUTPUT)
conv2d_to_image = _convolution("conv2d_to_image", _image, Role.IMAGE)
conv2d_to_filters = _convolution("conv2d_to_filters", _filters, Role.FILTERS)
BY_ROLE = {Role.OUTPUT: conv2d, Role.IMAGE: conv2d_to_image, Role.FILTERS: conv2d_to_filters}
