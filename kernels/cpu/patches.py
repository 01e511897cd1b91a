"""Lays out the moves between images and the patches under a window, for `c/patches.c`."""

import math

from .. import plan
from ..plan import Access, Subroutine, Symbol
from ..windows import Window
from . import c_source, runtime
from .tables import GRAIN

_SUM = "#define PLUS(a, b) ((a) + (b))\ntypedef double Wide;\n"
# The definitions that the C code needs, for each dtype code that it takes.
TYPES = {
    "f4": f"{_SUM}typedef float T;\n",
    "f8": f"{_SUM}typedef double T;\n",
    "b1": "#define PLUS(a, b) ((a) | (b))\ntypedef unsigned char T, Wide;\n",
}


def step(name: str, images: Access, patches: Access, window: Window, start: float) -> Subroutine:
    """The step that runs "unfold", "window_sum" or "fold", with a result that starts as `start`.

    `images` is row-major, with the shape (planes, height, width). `patches` has the shape (taps,
    planes, *window.output). A sum over the windows has a stride of 0 between its taps.
    """
    dtype, (planes, *_) = images.buffer.dtype, images.shape
    tap_step, plane_step, *window_steps = patches.strides
    loops: list[int] = []
    steps = zip(window.axes, (tap_step * window.kernel[1], tap_step), window_steps, strict=True)
    for axis, between_taps, between_windows in steps:
        taps = (axis.taps, axis.dilation, between_taps)
        windows = (axis.windows, axis.stride, between_windows)
        # The longer of the two loops goes inside.
        loops += [*taps, *windows] if axis.windows >= axis.taps else [*windows, *taps]
    sizes = (window.taps if tap_step else 1, math.prod(window.output))
    numbers = [planes, *window.image, *window.padding, plane_step, tap_step, *sizes, *loops]
    parts = max(1, min(runtime.thread_count(), planes, 4 * math.prod(patches.shape) // GRAIN))
    symbol = Symbol(TYPES[plan.code_of(dtype)] + c_source.resource("patches.c"), name)
    return Subroutine(symbol, [images, patches, plan.scalar(dtype.type(start))], numbers, parts)
