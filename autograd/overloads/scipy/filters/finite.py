"""The filters of `scipy.signal` that have a finite response: `upfirdn` and those for images."""

from collections.abc import Sequence

import numpy as np
import scipy.signal

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.operands import as_array
from autograd.core.types import Array, ArrayType, NDArray, Shape, Shaped
from autograd.ops.families import filled, multilinear_jvp
from autograd.ops.shape import cast
from autograd.overloads.scipy.arrays import gather, scatter
from autograd.overloads.scipy.bridge import NoRuleError
from autograd.overloads.scipy.filters.boundaries import extended
from autograd.overloads.scipy.filters.windows import batch_of_filters, neighbours
from autograd.overloads.scipy.signal_ops import slide
from autograd.overloads.scipy.stand_ins import private, stands_in, store

# The modes of `upfirdn`, in the order of its codes.
_MODES = "constant symmetric edge smooth wrap reflect antisymmetric antireflect line".split()


def _result(x: Shaped, h: Shaped, up: int, down: int, start: int, count: int) -> ArrayType:
    return ArrayType((*x.shape[:-1], count), np.result_type(x.dtype, h.dtype, np.float32))


def _polyphase(x: NDArray, h: NDArray, up: int, down: int, start: int, count: int) -> NDArray:
    delay = -start if start < 0 else -start % down  # It puts `start` among SciPy's samples.
    out = np.zeros((*x.shape[:-1], count), _result(x, h, up, down, start, count).dtype)
    if x.size:
        y = scipy.signal.upfirdn(np.pad(h, (delay, 0)), x, up, down)
        y = y[..., (start + delay) // down :][..., :count]
        out[..., : y.shape[-1]] = y
    return out


def _to_x(g: Array, h: Array, x_shape: Shape, up: int, down: int, start: int) -> Array:
    return polyphase(g, h[::-1], down, up, h.shape[0] - 1 - start, x_shape[-1])


def _live_in_x(
    live: Array, x_shape: Shape, h_shape: Shape, up: int, down: int, start: int, count: int
) -> Array:
    counts = cast(np.broadcast_to(live, (*x_shape[:-1], count)), np.float32)
    return _to_x(counts, filled(h_shape, 1, np.float32, live), x_shape, up, down, start) > 0


def _to_h(g: Array, x: Array, h_shape: Shape, up: int, down: int, start: int, count: int) -> Array:
    latest, phase = np.divmod(np.arange(count) * down + start, up)
    length = -(-h_shape[0] // up)
    read = np.clip(latest[:, None] - np.arange(length), -1, x.shape[-1]) + 1
    near = gather(extended(x, [(1, 1)], "constant"), read, axis=x.ndim - 1)
    products = (near * g[..., None]).sum(tuple(range(x.ndim - 1)))
    return scatter((up, length), products, phase).T.ravel()[: h_shape[0]]


# Output `m` of `count`, on the last axis, is the sum over `i` of `h[start + m down - i up] x[i]`.
polyphase: Op = define_op(
    "scipy_polyphase",
    _polyphase,
    vjp=[_to_x, _to_h],
    jvp=multilinear_jvp,
    spread=[_live_in_x, None],
    batch=batch_of_filters,
    kind=Kind.GENERAL,
    result=_result,
)


@stands_in(*private("signal._upfirdn_apply:_apply"), writes="out")
def _upfirdn(
    x: Array, phases: Array, out: Array, up: int, down: int, axis: int, mode: int, cval: object
) -> None:
    """`phases` has the taps for each phase in turn, in reverse order."""
    if out.dtype.kind not in "fc" or (x.shape[axis] < 2 and mode in (3, 7, 8)):
        raise NoRuleError("scipy.signal.upfirdn has no derivative for this mode and one sample")
    h, margin = phases.reshape((up, -1))[:, ::-1].T.ravel(), phases.shape[0] // up
    x = extended(np.moveaxis(x, axis, -1), [(margin, margin)], _MODES[mode], cval)
    store(out, np.moveaxis(polyphase(x, h, up, down, margin * up, out.shape[axis]), -1, axis))


@stands_in(*private("signal._sigtools:_convolve2d"))
def _convolve2d(x: Array, w: Array, flip: int, size: int, boundary: int, fill: object) -> Array:
    """`size` is 0, 1 or 2 for the modes "valid", "same" and "full"."""
    dtype = np.result_type(x.dtype, w.dtype)
    if dtype.kind not in "fc" or (dtype.kind == "f" and as_array(fill).dtype.kind == "c"):
        raise NoRuleError(f"scipy.signal.convolve2d has no derivative for a result of {dtype}")
    margins = [
        [(0, 0), ((k - 1 + flip) // 2, (k - flip) // 2), (k - 1, k - 1)][size] for k in w.shape
    ]
    x = extended(
        cast(x, dtype), margins, {0: "constant", 4: "symmetric", 8: "wrap"}[boundary], fill
    )
    return slide(x[None, None], (w[::-1, ::-1] if flip else w)[None, None])[0, 0]


@stands_in(*private("signal._sigtools:_medfilt2d"))
def _median2d(x: Array, sizes: Sequence[int]) -> Array:
    near = neighbours(x, np.ones(tuple(sizes), bool), "constant", 0.0, (0, 0))
    return np.sort(near, axis=-1)[..., near.shape[-1] // 2]
