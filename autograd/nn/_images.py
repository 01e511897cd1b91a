"""The layers that slide a window over images, or over signals as images of one row."""

import math
import operator
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd._training.state import Seed
from autograd.core.parameter import Parameter
from autograd.core.types import Array, Shape
from autograd.kernels import windows
from autograd.nn._functions import as_float
from autograd.nn._layers import checked_sizes, weight_and_bias
from autograd.nn._module import Module
from autograd.ops.signal.conv2d import conv2d, conv2d_to_image
from autograd.ops.signal.patches import Window, unfold, window_sum

Size: TypeAlias = int | tuple[int, int] | list[int]  # A height and a width, or one for both.
Pair: TypeAlias = windows.Pair


def _refuse_word(size: object, name: str) -> None:
    if isinstance(size, str):
        hint = " For 'same' with an odd kernel, give kernel_size // 2." * (name == "padding")
        raise TypeError(f"{name} is {size!r}, but must be given in integers.{hint}")


def _pair(size: Size, name: str, least: int = 1) -> Pair:
    _refuse_word(size, name)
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


def _single(size: int | tuple[int] | list[int], name: str, least: int = 1) -> int:
    _refuse_word(size, name)
    given = size if isinstance(size, tuple | list) else [size]
    if len(given) != 1 or operator.index(given[0]) < least:
        raise ValueError(f"{name} is {size}: give one integer, of at least {least}")
    return operator.index(given[0])


def _check_channels(in_channels: int, out_channels: int, groups: int) -> None:
    checked_sizes(in_channels=in_channels, out_channels=out_channels, groups=groups)
    if in_channels % groups or out_channels % groups:
        raise ValueError(
            f"groups is {groups}, but must divide {in_channels} and {out_channels} channels"
        )


def _as_batch(x: Array) -> Array:
    """The images `x`, with exactly one axis before their channels."""
    return x if x.ndim == 4 else x.reshape(math.prod(x.shape[:-3]), *x.shape[-3:])


class _Convolution(Module):
    """The attributes that every convolution has."""

    weight: Parameter
    bias: Parameter | None
    groups: int
    stride: Shape
    padding: Shape
    dilation: Shape

    def _channels(self) -> Pair:
        """The numbers of channels in the input and in the output."""
        return self.weight.shape[1] * self.groups, self.weight.shape[0]

    def extra_repr(self) -> str:
        inputs, outputs = self._channels()
        return (
            f"{inputs}, {outputs}, kernel_size={self.weight.shape[2:]}, stride={self.stride}, "
            f"padding={self.padding}, dilation={self.dilation}, groups={self.groups}, "
            f"bias={self.bias is not None}"
        )

    def _checked(self, x: ArrayLike, who: str, *axes: str) -> Array:
        """`x` as floats. It must end in the right number of channels, and then in these `axes`."""
        x, channels = as_float(x, who), self._channels()[0]
        if x.ndim <= len(axes) or x.shape[-1 - len(axes)] != channels:
            raise ValueError(
                f"this {who} needs shape (..., {channels}, {', '.join(axes)}), not {x.shape}"
            )
        return x

    def _finished(self, batch: Array, x: Array) -> Array:
        """The batch of results, with the bias, and with the leading axes of the images `x`."""
        out = batch if x.ndim == 4 else batch.reshape(*x.shape[:-3], *batch.shape[1:])
        return out if self.bias is None else out + self.bias[:, None, None]


class Conv1d(_Convolution):
    """Cross-correlation of signals of shape (..., channels, length).

    Its weight has shape (out_channels, in_channels / groups, kernel_size).

    Args:
        in_channels: The number of channels in the input.
        out_channels: The number of channels in the output.
        kernel_size: The length of the window.
        stride: The step between windows.
        padding: The number of zeros to add at each end.
        dilation: The step between the samples of one window.
        groups: The number of groups into which the channels are split. An output channel sees
            only the input channels of its own group.
        bias: Whether it has a bias. Without one, the attribute `bias` is None.
        dtype: The floating dtype of the weights.
        seed: A seed or a generator for the initial weights. By default it is drawn from NumPy's
            global generator.

    Example:
        >>> Conv1d(3, 8, 5, stride=2)(np.ones((2, 3, 21))).shape
        (2, 8, 9)
    """

    stride: tuple[int]
    padding: tuple[int]
    dilation: tuple[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int | tuple[int],
        stride: int | tuple[int] = 1,
        padding: int | tuple[int] = 0,
        dilation: int | tuple[int] = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        dtype: DTypeLike = np.float32,
        seed: Seed | None = None,
    ) -> None:
        _check_channels(in_channels, out_channels, groups)
        self.stride, self.dilation = (_single(stride, "stride"),), (_single(dilation, "dilation"),)
        self.padding, self.groups = (_single(padding, "padding", 0),), groups
        shape = (out_channels, in_channels // groups, _single(kernel_size, "kernel_size"))
        self.weight, self.bias = weight_and_bias(shape, out_channels if bias else 0, dtype, seed)

    def forward(self, x: ArrayLike) -> Array:
        x, taps = self._checked(x, "Conv1d", "length")[..., None, :], self.weight.shape[2]
        settings = (1, *self.stride), (0, *self.padding), (1, *self.dilation)
        window = Window((1, x.shape[-1]), (1, taps), *settings)
        if window.output[1] < 1:
            raise ValueError(
                f"a window of {taps} does not fit a signal of {x.shape[-1]} with padding "
                f"{self.padding[0]}: pad it more, or use a smaller window"
            )
        out = conv2d(_as_batch(x), self.weight[:, :, None], window, self.groups)
        return self._finished(out, x)[..., 0, :]


class Conv2d(_Convolution):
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

    stride: Pair
    padding: Pair
    dilation: Pair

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
        _check_channels(in_channels, out_channels, groups)
        self.stride, self.dilation = _pair(stride, "stride"), _pair(dilation, "dilation")
        self.padding, self.groups = _pair(padding, "padding", 0), groups
        shape = (out_channels, in_channels // groups, *_pair(kernel_size, "kernel_size"))
        self.weight, self.bias = weight_and_bias(shape, out_channels if bias else 0, dtype, seed)

    def forward(self, x: ArrayLike) -> Array:
        x, (_, _, height, width) = self._checked(x, "Conv2d", "height", "width"), self.weight.shape
        window = _window(x, (height, width), self.stride, self.padding, self.dilation)
        return self._finished(conv2d(_as_batch(x), self.weight, window, self.groups), x)


class ConvTranspose2d(_Convolution):
    """The transpose of a `Conv2d`, with a weight of (in_channels, out_channels / groups, *kernel).

    An axis of `n` pixels becomes one of
    `(n - 1) * stride - 2 * padding + (kernel_size - 1) * dilation + output_padding + 1`. Each of
    those settings is a pair for the height and the width, or one number for both.

    Args:
        in_channels: The number of channels in the input.
        out_channels: The number of channels in the output.
        kernel_size: The size of the window that each input pixel is spread over.
        stride: The step between windows in the output.
        padding: The rows and columns to cut from each side of the output.
        output_padding: The rows and columns to add at the bottom and the right of the output. It
            must be less than the stride or the dilation.
        groups: The number of groups into which the channels are split. An output channel sees
            only the input channels of its own group.
        bias: Whether it has a bias. Without one, the attribute `bias` is None.
        dilation: The step between the pixels of one window.
        dtype: The floating dtype of the weights.
        seed: A seed or a generator for the initial weights. By default it is drawn from NumPy's
            global generator.

    Example:
        >>> ConvTranspose2d(8, 3, 4, stride=2, padding=1)(np.ones((2, 8, 5, 5))).shape
        (2, 3, 10, 10)
    """

    stride: Pair
    padding: Pair
    dilation: Pair

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size = 0,
        output_padding: Size = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Size = 1,
        *,
        dtype: DTypeLike = np.float32,
        seed: Seed | None = None,
    ) -> None:
        _check_channels(in_channels, out_channels, groups)
        self.stride, self.dilation = _pair(stride, "stride"), _pair(dilation, "dilation")
        self.padding, self.groups = _pair(padding, "padding", 0), groups
        self.output_padding = _pair(output_padding, "output_padding", 0)
        if any(self.output_padding[k] >= max(self.stride[k], self.dilation[k]) for k in (0, 1)):
            raise ValueError(
                f"output_padding is {output_padding}, but must be less than the stride or the "
                "dilation"
            )
        shape = (in_channels, out_channels // groups, *_pair(kernel_size, "kernel_size"))
        self.weight, self.bias = weight_and_bias(shape, out_channels if bias else 0, dtype, seed)

    def _channels(self) -> Pair:
        return self.weight.shape[0], self.weight.shape[1] * self.groups

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, output_padding={self.output_padding}"

    def forward(self, x: ArrayLike) -> Array:
        x, kernel = self._checked(x, "ConvTranspose2d", "height", "width"), self.weight.shape[2:]
        height, width = (
            (x.shape[k - 2] - 1) * self.stride[k]
            + (kernel[k] - 1) * self.dilation[k]
            + (self.output_padding[k] - 2 * self.padding[k] + 1)
            for k in (0, 1)
        )
        if min(height, width, *x.shape[-2:]) < 1:
            raise ValueError(
                f"an image of {x.shape[-2:]} leaves no output with padding {self.padding}: use "
                "less padding, or a larger image"
            )
        settings = self.stride, self.padding, self.dilation
        window, batch = Window((height, width), (kernel[0], kernel[1]), *settings), _as_batch(x)
        # Output padding of a whole stride makes room for more windows than `x` has pixels.
        rows, columns = (self.output_padding[k] // self.stride[k] for k in (0, 1))
        if rows or columns:
            batch = np.pad(batch, [(0, 0), (0, 0), (0, rows), (0, columns)])
        return self._finished(conv2d_to_image(self.weight, batch, window, self.groups), x)


class _Pool(Module):
    """The settings that both kinds of pooling have."""

    def __init__(self, kernel_size: Size, stride: Size | None = None, padding: Size = 0) -> None:
        self.kernel_size = _pair(kernel_size, "kernel_size")
        self.stride = self.kernel_size if stride is None else _pair(stride, "stride")
        self.padding = _pair(padding, "padding", 0)
        if any(2 * n > k for n, k in zip(self.padding, self.kernel_size, strict=True)):
            raise ValueError(f"padding is {padding}, but can be at most half of {kernel_size}")

    def extra_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}"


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
