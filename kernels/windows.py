"""The geometry of a window that slides over the last two axes of an array."""

import math
from typing import NamedTuple, TypeAlias

Pair: TypeAlias = tuple[int, int]  # A height and a width.


class Axis(NamedTuple):
    """One axis of a `Window`.

    Tap `k` of window `n` reads the pixel `n * stride + k * dilation - padding`.
    """

    pixels: int
    taps: int
    stride: int
    padding: int
    dilation: int

    @property
    def windows(self) -> int:
        """The number of windows. It is below 1 if none fits."""
        span = (self.taps - 1) * self.dilation + 1
        return (self.pixels + 2 * self.padding - span) // self.stride + 1

    def slices(self) -> list[slice]:
        """For each tap, the pixels that it reads from the padded axis."""
        extent = (self.windows - 1) * self.stride + 1
        starts = range(0, self.taps * self.dilation, self.dilation)
        return [slice(start, start + extent, self.stride) for start in starts]


class Window(NamedTuple):
    """A window on images of the size `image`. Each pixel within the window is called a tap."""

    image: Pair
    kernel: Pair
    stride: Pair = (1, 1)
    padding: Pair = (0, 0)
    dilation: Pair = (1, 1)

    @property
    def axes(self) -> tuple[Axis, Axis]:
        rows, columns = map(Axis._make, zip(*self, strict=True))
        return rows, columns

    @property
    def output(self) -> Pair:
        """The number of windows along each axis."""
        rows, columns = self.axes
        return rows.windows, columns.windows

    @property
    def taps(self) -> int:
        return math.prod(self.kernel)
