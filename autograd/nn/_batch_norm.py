"""Batch normalisation, whose running statistics are buffers."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.parameter import Parameter
from autograd.core.types import Array
from autograd.engine.batching import is_batched
from autograd.nn._functions import as_float, widened
from autograd.nn._layers import checked_sizes, new_weight
from autograd.nn._module import Module
from autograd.ops.shape import cast
from autograd.transforms.custom import stop_gradient


class _BatchNorm(Module):
    """Normalises over every axis but the second."""

    _ranks: tuple[int, ...]  # The numbers of axes that an input may have.
    _layout: str  # How an error describes the input's shape.
    # These three are None if the layer tracks no statistics.
    running_mean: Parameter
    running_var: Parameter
    num_batches_tracked: Parameter

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        (self.num_features,) = checked_sizes(num_features=num_features)
        if not eps >= 0:
            raise ValueError(f"eps is {eps}, but cannot be negative")
        if momentum is not None and not 0 <= momentum <= 1:
            raise ValueError(f"momentum is {momentum}, but must be from 0 to 1, or None")
        self.eps, self.momentum = float(eps), momentum
        self.track_running_stats = track_running_stats
        self.weight = new_weight(np.ones(num_features), dtype) if affine else None
        self.bias = new_weight(np.zeros(num_features), dtype) if affine else None
        wide = np.result_type(dtype, np.float32)
        for name, start in [
            ("running_mean", np.zeros(num_features, wide)),
            ("running_var", np.ones(num_features, wide)),
            ("num_batches_tracked", np.zeros((), np.int64)),
        ]:
            self.register_buffer(name, start if track_running_stats else None)

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, "
            f"affine={self.weight is not None}, track_running_stats={self.track_running_stats}"
        )

    def forward(self, x: ArrayLike) -> Array:
        x = as_float(x, "batch normalisation")
        if x.ndim not in self._ranks or x.shape[1] != self.num_features:
            layout = self._layout.format(self.num_features)
            raise ValueError(f"this batch normalisation needs shape {layout}, not {x.shape}")
        wide, per_channel = widened(x), (self.num_features, *[1] * (x.ndim - 2))
        if self.training or self.running_mean is None:
            axes, count = (0, *range(2, x.ndim)), x.shape[0] * math.prod(x.shape[2:])
            if count < 2:
                raise ValueError(
                    f"batch statistics need more than one value per channel, but the input has "
                    f"shape {x.shape}: use a larger batch, or call .eval() to use the running ones"
                )
            mean = wide.mean(axis=axes)
            centred = wide - mean.reshape(per_channel)
            variance = np.square(centred).mean(axis=axes)
            if self.training and self.track_running_stats and self.running_mean is not None:
                self._track(stop_gradient(mean), stop_gradient(variance) * (count / (count - 1)))
        else:
            centred, variance = wide - self.running_mean.reshape(per_channel), self.running_var
        scale = 1 / np.sqrt(cast(variance, centred.dtype) + self.eps)
        dtype = x.dtype
        if self.weight is not None:
            scale, dtype = scale * self.weight, np.result_type(dtype, self.weight.dtype)
        out = centred * scale.reshape(per_channel)
        return cast(out if self.bias is None else out + self.bias.reshape(per_channel), dtype)

    def _track(self, mean: Array, variance: Array) -> None:
        """Move the running statistics towards those of one batch."""
        if is_batched(mean):
            raise ValueError(
                "under vmap, each example would give batch normalisation different running "
                "statistics: call .eval() on it, or make it with track_running_stats=False"
            )
        batches = self.num_batches_tracked
        batches.assign(batches + 1)
        share = 1 / cast(batches, mean.dtype) if self.momentum is None else self.momentum
        self.running_mean.assign(self.running_mean * (1 - share) + mean * share)
        self.running_var.assign(self.running_var * (1 - share) + variance * share)


class BatchNorm1d(_BatchNorm):
    """Normalises each channel of (batch, channels) or (batch, channels, length) over the batch.

    In training it uses the batch's mean and variance, and updates the buffers `running_mean`,
    `running_var` and `num_batches_tracked`. After `eval()` it uses those buffers instead. Each call
    updates them once, even under `recompute`. Under `vmap` the update raises a `ValueError`.

    Args:
        num_features: The number of channels.
        eps: A number that is added to the variance, so that a constant input does not give NaN.
        momentum: The share of each batch in the running statistics. None weights all equally.
        affine: Whether it then applies a `weight` and a `bias`. Otherwise both are None.
        track_running_stats: If False, the buffers are None, and both modes use the batch.
        dtype: The floating dtype of the weights. The buffers have at least single precision.

    Example:
        >>> layer = BatchNorm1d(1, momentum=0.5)
        >>> _ = layer(np.array([[1.0], [3.0]]))
        >>> layer.running_mean.data
        array([1.], dtype=float32)
    """

    _ranks, _layout = (2, 3), "(batch, {0}) or (batch, {0}, length)"


class BatchNorm2d(_BatchNorm):
    """The same as `BatchNorm1d`, for images of shape (batch, channels, height, width).

    Args:
        num_features: The number of channels.
        eps: A number that is added to the variance, so that a constant input does not give NaN.
        momentum: The share of each batch in the running statistics. None weights all equally.
        affine: Whether it then applies a `weight` and a `bias`. Otherwise both are None.
        track_running_stats: If False, the buffers are None, and both modes use the batch.
        dtype: The floating dtype of the weights. The buffers have at least single precision.

    Example:
        >>> BatchNorm2d(3)(np.ones((2, 3, 4, 4))).shape
        (2, 3, 4, 4)
    """

    _ranks, _layout = (4,), "(batch, {0}, height, width)"
