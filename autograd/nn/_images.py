"""The layers that slide a window over images of shape (..., channels, height, width)."""

import math
import operator
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd._training.state import Seed
from autograd.core.types import Array
from autograd.kernels import windows
from autograd.nn._functions import as_float
from autograd.nn._layers import checked_sizes, weight_and_bias
from autograd.nn._module import Module
from autograd.ops.signal.conv2d import conv2d
from autograd.ops.signal.patches import Window, unfold, window_sum

Size: TypeAlias = int | tuple[int, int] | list[int]  # A height and a width, or one for both.
Pair: TypeAlias = windows.Pair


def _pair(size: Size, name: str, least: int = 1) -> Pair:
    both = tuple(map(operator.index, size if isinstance(size, tuple | list) else (size, size)))
    if len(both) != 2 or min(both) < least:
        raise ValueError(f"{name} is {size}: give one integer or two, each at least {least}")
    return both[0], both[1]


def _window(x: Array, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair = (1, 1)) -> Window:
    """The window with these settings on the images `x`, which it must fit."""
    if x.ndim < 3:
        raise ValueError(f"expected shape (..., channels, height, width), but got {x.shape}")
    window = Window((x.shape[-2], x.shape[-1]), kernel, stride, padding, dilation)
    if min(window.output) < 1:
        raise ValueError(
            f"a window of {kernel} does not fit an image of {window.image} with padding {padding}: "
            "pad it more, or use a smaller window"
        )
    return window


class Conv2d(Module):
    """Cross-correlation with a weight of shape (out_channels, in_channels / groups, *kernel).

    Each of `kernel_size`, `stride`, `padding` and `dilation` is a pair for the height and the
    width, or one number for both.

    Args:
        in_channels: The number of channels in the input.
        out_channels: The number of channels in the output.
        kernel_size: The size of the window.
        stride: The step between windows.
        padding: The rows and columns of zeros to add on each side.
        dilation: The step between the pixels of one window.
        groups: The number of groups into which the channels are split. An output channel sees
            only the input channels of its own group.
        bias: Whether it has a bias. Without one, the attribute `bias` is None.
        dtype: The floating dtype of the weights.
        seed: A seed or a generator for the initial weights. By default it is drawn from NumPy's
            global generator.

    Example:
        >>> Conv2d(3, 8, 3, padding=1)(np.ones((2, 3, 16, 16))).shape
        (2, 8, 16, 16)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        dtype: DTypeLike = np.float32,
        seed: Seed | None = None,
    ) -> None:
        checked_sizes(in_channels=in_channels, out_channels=out_channels, groups=groups)
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"groups is {groups}, but must divide {in_channels} and {out_channels} channels"
            )
        self.stride, self.dilation = _pair(stride, "stride"), _pair(dilation, "dilation")
        self.padding, self.groups = _pair(padding, "padding", 0), groups
        shape = (out_channels, in_channels // groups, *_pair(kernel_size, "kernel_size"))
        self.weight, self.bias = weight_and_bias(shape, bias, dtype, seed)

    def forward(self, x: ArrayLike) -> Array:
        x, groups = as_float(x, "Conv2d"), self.groups
        outputs, per_group, height, width = self.weight.shape
        if x.ndim < 3 or x.shape[-3] != per_group * groups:
            raise ValueError(
                f"this Conv2d needs shape (..., {per_group * groups}, height, width), not {x.shape}"
            )
        window = _window(x, (height, width), self.stride, self.padding, self.dilation)
        batch = x if x.ndim == 4 else x.reshape(math.prod(x.shape[:-3]), *x.shape[-3:])
        out = conv2d(batch, self.weight, window, groups)
        out = out if x.ndim == 4 else out.reshape(*x.shape[:-3], outputs, *window.output)
        return out if self.bias is None else out + self.bias[:, None, None]


class _Pool(Module):
    """The settings that both kinds of pooling have."""

    def __init__(self, kernel_size: Size, stride: Size | None = None, padding: Size = 0) -> None:
        self.kernel_size = _pair(kernel_size, "kernel_size")
        self.stride = self.kernel_size if stride is None else _pair(stride, "stride")
        self.padding = _pair(padding, "padding", 0)
        if any(2 * n > k for n, k in zip(self.padding, self.kernel_size, strict=True)):
            raise ValueError(f"padding is {padding}, but can be at most half of {kernel_size}")


class MaxPool2d(_Pool):
    """The largest value in each window. Ties share the gradient.

    Args:
        kernel_size: The height and width of the window, or one number for both.
        stride: The step between windows. The default is `kernel_size`.
        padding: The rows and columns to add on each side, at most half of the window.
    """

    def forward(self, x: ArrayLike) -> Array:
        x = as_float(x, "MaxPool2d")
        window = _window(x, self.kernel_size, self.stride, self.padding)
        return unfold(x, window, -np.inf).max(axis=0)


class AvgPool2d(_Pool):
    """The mean of each window, with padding counted as zeros.

    Args:
        kernel_size: The height and width of the window, or one number for both.
        stride: The step between windows. The default is `kernel_size`.
        padding: The rows and columns to add on each side, at most half of the window.
    """

    def forward(self, x: ArrayLike) -> Array:
        x = as_float(x, "AvgPool2d")
        window = _window(x, self.kernel_size, self.stride, self.padding)
        return window_sum(x, window) / window.taps
