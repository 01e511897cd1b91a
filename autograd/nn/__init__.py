"""A small kit of layers. They compose with every transform, and with plain NumPy code."""

# `jit` reads this package's code, and `optim`'s, to find what to guard. Do not name `hasattr`,
# `type` or `__init__` in it: `jit` would then guard every attribute and constructor of the model.

import typing as _typing

from autograd.core import habits as _habits
from autograd.nn._batch_norm import BatchNorm1d, BatchNorm2d
from autograd.nn._containers import Sequential
from autograd.nn._functions import (
    attention,
    cross_entropy,
    gelu,
    linear,
    log_softmax,
    relu,
    softmax,
)
from autograd.nn._images import AvgPool2d, Conv1d, Conv2d, ConvTranspose2d, MaxPool2d
from autograd.nn._layers import Dropout, Embedding, LayerNorm, Linear, ReLU
from autograd.nn._module import Module
from autograd.nn._recurrent import GRU, LSTM

__all__ = [
    "GRU",
    "LSTM",
    "AvgPool2d",
    "BatchNorm1d",
    "BatchNorm2d",
    "Conv1d",
    "Conv2d",
    "ConvTranspose2d",
    "Dropout",
    "Embedding",
    "LayerNorm",
    "Linear",
    "MaxPool2d",
    "Module",
    "ReLU",
    "Sequential",
    "attention",
    "cross_entropy",
    "gelu",
    "linear",
    "log_softmax",
    "relu",
    "softmax",
]

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise _habits.missing_from(__name__, name, _habits.NN_ATTRIBUTES)
