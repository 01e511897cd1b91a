"""Lays out a two-dimensional convolution or one of its transposes for `c/convolution.c`.

Note [Packed windows]
A convolution is the product of its filters with a matrix that has a row for each tap, and a column
for each window. That matrix is never built. The windows are cut into boxes that suit the cache. For
one box and one channel, each *column* of taps gets a plane: the pixels that it reads, padding
included, in the order row, image, column. Taps that lie below one another then find their pixels in
the same plane, a few rows apart. For a 2 x 2 window on a 3 x 3 image:

    a b c       the left taps' plane:   a b d e g h      the upper tap reads the first four,
    d e f       the right taps' plane:  b c e f h i      and the lower tap the last four
    g h i

So the pixels of every tap are contiguous, whatever the stride and the size of the image. The output
is a sum of such runs times weights. The gradient of the filters is their dot products with the
output's gradient. The gradient of the image is a convolution of the output's gradient, with one for
each phase of the stride.

All arrays are row-major and not empty, and have one dtype, which is float32 or float64.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .. import plan
from ..backend import DType, Shape
from ..plan import Access, Subroutine, Symbol, memory
from ..windows import Axis, Window
from . import c_source, runtime

_GRAIN = 500_000  # A thread needs about this many multiply-adds to repay handing it the work.
_LINE = memory.LINE  # No vector is longer than a cache line.
_TILE = 4 * _LINE  # The most bytes that `multiply_tile` reads from one plane.
_BLOCK_TERMS = 160  # A block of channels has about this many terms, so that a tile stays in cache.
# The bytes of one tap's pixels in a box. Dot products need longer runs, to repay adding up lanes.
_BOX, _DOT_BOX = 4096, 8192
_MANY_TARGETS = 32  # With more target channels, a box is halved to keep their sums in the cache.
_DOT_CHANNELS = 4  # `correlate_outputs` packs this many channels of the output at a time.
_INDEX = np.dtype("i8")


class Sweep(NamedTuple):
    """One axis of a correlation of a source with weights.

    Tap `k` of window `n` reads the source's pixel `first + n * stride + k * dilation`, or zero if
    there is none. The window's sum goes to the target's pixel `n * target_step`.
    """

    pixels: int
    windows: int
    taps: int
    stride: int
    first: int
    dilation: int
    weight_step: int  # The elements from one tap's weight to the next one's.
    target_pixels: int
    target_step: int = 1
    per_box: int = 1  # The number of windows in a box.


class Channels(NamedTuple):
    """The channels of one group, and the elements from one's weights to the next one's."""

    groups: int
    sources: int
    targets: int
    source_weight_step: int
    target_weight_step: int
    group_weight_step: int

    @classmethod
    def of(cls, filters: Shape, groups: int) -> "Channels":
        sources, targets, taps = filters[1], filters[0] // groups, math.prod(filters[2:])
        return cls(groups, sources, targets, taps, sources * taps, targets * sources * taps)

    def transposed(self) -> "Channels":
        groups, sources, targets, source_step, target_step, group_step = self
        return Channels(groups, targets, sources, target_step, source_step, group_step)


class Layout(NamedTuple):
    """All that the C code knows of one correlation. Sizes count elements."""

    y: Sweep
    x: Sweep
    channels: Channels
    images: int
    images_per_box: int
    sources_per_block: int
    plane: int  # The room for one plane of the source.
    result_plane: int  # The room for one channel of the target's box.
    scratch_size: int  # The room that each thread has for both kinds of plane.
    table_size: int  # The room that each thread has for its tables of terms and of rows.
    skips_padding: bool = False  # Whether the padding gives no terms, even with a weight of NaN.
    slabs: int = 1  # The number of runs of boxes that each have their own gradient of the filters.

    @property
    def boxes(self) -> int:
        down, across = (_pieces(each.windows, each.per_box) for each in (self.y, self.x))
        return _pieces(self.images, self.images_per_box) * down * across

    def step(self, name: str, arrays: Sequence[Access], parts: int) -> Subroutine:
        """The step that runs the C function `name` on its scratch memory and on `arrays`."""
        dtype, (rows, starts) = arrays[0].buffer.dtype, _packed_rows(self.y)
        planes = plan.allocate(dtype, (parts, self.scratch_size))
        tables = plan.allocate(_INDEX, (parts, self.table_size))
        numbers = [*self.y, *self.x, *self.channels, *self[3:], len(rows), *rows, *starts]
        return Subroutine(_symbol(name, dtype), [planes, tables, *arrays], numbers, parts)


def _symbol(name: str, dtype: DType) -> Symbol:
    real, bits = ("float", "int") if dtype.itemsize == 4 else ("double", "long long")
    types = f"typedef {real} T;\ntypedef {bits} Bits;\n"
    return Symbol(types + c_source.resource("convolution.c"), name)


def _pieces(count: int, size: int) -> int:
    return -(-count // size)


def _even_size(count: int, most: int) -> int:
    """The size of the pieces when `count` is cut evenly into the fewest of at most `most`."""
    return _pieces(count, _pieces(count, max(most, 1)))


def _room(count: int, spare: int, dtype: DType) -> int:
    """Room for `count` elements and `spare` bytes. An odd number of lines spreads over a cache."""
    return (_pieces(count * dtype.itemsize + spare, _LINE) | 1) * _LINE // dtype.itemsize


def _packed_rows(y: Sweep) -> tuple[list[int], list[int]]:
    """The source row of each row of a plane, and the row of the plane at which each tap starts."""
    tops = [k * y.dilation for k in range(y.taps)]
    needed = {top + n * y.stride for top in tops for n in range(y.per_box)}
    rows = sorted(needed, key=lambda row: (row % y.stride, row))
    position = {row: k for k, row in enumerate(rows)}
    return rows, [position[top] for top in tops]


def _threads(y: Sweep, x: Sweep, channels: Channels, images: int) -> int:
    """The number of threads that the work repays. Packing a term costs as much as 8 products."""
    terms = images * y.windows * x.windows * channels.groups * channels.sources * y.taps * x.taps
    return max(1, min(runtime.thread_count(), terms * (channels.targets + 8) // _GRAIN))


def _layout(
    y: Sweep, x: Sweep, channels: Channels, source: Access, box: int, held: int, sharing: int = 1
) -> Layout:
    """Cut the windows into boxes of at most `box`, of which `held` target channels are at hand.

    If a box has several images, the number of boxes is made to suit `sharing` threads.
    """
    dtype, images, taps = source.buffer.dtype, source.shape[0], y.taps * x.taps
    x = x._replace(per_box=_even_size(x.windows, box))
    y = y._replace(per_box=_even_size(y.windows, box // x.per_box))
    boxes = _pieces(images, box // (y.per_box * x.per_box))
    per_box = _pieces(images, _pieces(boxes, sharing) * sharing)
    per_block = _even_size(channels.sources, _BLOCK_TERMS // taps)
    rows = len(_packed_rows(y)[0])
    plane = _room(rows * per_box * x.per_box, _LINE, dtype)
    result_plane = _room(y.per_box * per_box * x.per_box, _TILE, dtype)
    return Layout(
        y,
        x,
        channels,
        images,
        images_per_box=per_box,
        sources_per_block=per_block,
        plane=plane,
        result_plane=result_plane,
        scratch_size=per_block * x.taps * plane + held * result_plane,
        table_size=_room(2 * per_block * taps + (rows + y.per_box) * per_box, 0, _INDEX),
    )


def _correlation(
    y: Sweep, x: Sweep, channels: Channels, arrays: Sequence[Access], skips_padding: bool
) -> Subroutine:
    """The step that runs `correlate` on `arrays`, of which the first is the source."""
    images, itemsize = arrays[0].shape[0], arrays[0].buffer.dtype.itemsize
    threads = _threads(y, x, channels, images)
    share = _pieces(images * y.windows * x.windows * channels.groups, threads)
    most = _BOX // 2 if channels.targets > _MANY_TARGETS else _BOX
    box = min(most // itemsize, max(share, _TILE // itemsize))
    sharing = threads // math.gcd(threads, channels.groups)
    layout = _layout(y, x, channels, arrays[0], box, channels.targets, sharing)
    parts = min(threads, layout.boxes * channels.groups)
    return layout._replace(skips_padding=skips_padding).step("correlate", arrays, parts)


def _forward_sweeps(window: Window) -> Iterator[Sweep]:
    for a, step in zip(window.axes, (window.kernel[1], 1), strict=True):
        yield Sweep(a.pixels, a.windows, a.taps, a.stride, -a.padding, a.dilation, step, a.windows)


def _phases(axis: Axis, weight_step: int) -> Iterator[tuple[int, int, Sweep]]:
    """The transpose of one axis, as a correlation for each remainder of a pixel by the stride.

    Each comes with its first pixel and its first tap. A phase that no tap reaches is left out.
    """
    pixels, taps, stride, padding, dilation = axis
    common = math.gcd(stride, dilation)
    for phase in range(min(stride, pixels)):
        reaching = [k for k in range(taps) if (phase + padding - k * dilation) % stride == 0]
        if reaching:  # The last tap reads the earliest window, so the taps are taken backwards.
            sweep = Sweep(
                pixels=axis.windows,
                windows=_pieces(pixels - phase, stride),
                taps=len(reaching),
                stride=1,
                first=(phase + padding - reaching[-1] * dilation) // stride,
                dilation=dilation // common,
                weight_step=-weight_step * (stride // common),
                target_pixels=pixels,
                target_step=stride,
            )
            yield phase, reaching[-1], sweep


def to_output(x: Access, w: Access, window: Window, groups: int) -> tuple[list[plan.Step], Access]:
    """The steps that convolve the images `x` with the filters `w`, and their result."""
    out = plan.allocate(x.buffer.dtype, (x.shape[0], w.shape[0], *window.output))
    rows, columns = _forward_sweeps(window)
    return [_correlation(rows, columns, Channels.of(w.shape, groups), [x, w, w, out], False)], out


def to_image(w: Access, y: Access, window: Window, groups: int) -> tuple[list[plan.Step], Access]:
    """The steps that take the outputs `y` back through the filters `w`, and their result."""
    dtype, channels = y.buffer.dtype, Channels.of(w.shape, groups).transposed()
    out = plan.allocate(dtype, (y.shape[0], w.shape[1] * groups, *window.image))
    phases = list(itertools.product(*map(_phases, window.axes, (window.kernel[1], 1))))
    steps: list[plan.Step] = []
    if len(phases) < math.prod(map(min, window.stride, window.image)):
        steps.append(plan.move(plan.scalar(dtype.type(0)), out))
    for (top, i, rows), (left, j, columns) in phases:
        arrays = [y, w, w.select((..., i, j)), out.select((..., top, left))]
        steps.append(_correlation(rows, columns, channels, arrays, True))
    return steps, out


def to_filters(x: Access, y: Access, window: Window, groups: int) -> tuple[list[plan.Step], Access]:
    """The steps that give the gradient of the filters, as float64 terms along a new first axis."""
    shape = (y.shape[1], x.shape[1] // groups, *window.kernel)
    (rows, columns), channels = _forward_sweeps(window), Channels.of(shape, groups)
    box = _DOT_BOX // x.buffer.dtype.itemsize
    layout = _layout(rows, columns, channels, x, box, _DOT_CHANNELS)
    # Threads divide the blocks of channels. If those are too few, they divide the boxes as well.
    threads = _threads(rows, columns, channels, x.shape[0])
    blocks = groups * _pieces(channels.sources, layout.sources_per_block)
    slabs = 1 if blocks >= 8 * threads else min(layout.boxes, threads // math.gcd(threads, blocks))
    totals = plan.allocate(np.dtype("f8"), (slabs, *shape))
    parts = min(threads, slabs * blocks)
    return [layout._replace(slabs=slabs).step("correlate_outputs", [x, y, totals], parts)], totals
