"""A small kit of layers. They compose with every transform, and with plain NumPy code."""

# `jit` reads this package's code, and `optim`'s, to find what to guard. Do not name `hasattr`,
# `type` or `__init__` in it: `jit` would then guard every attribute and constructor of the model.

from autograd.nn._functions import attention, cross_entropy, gelu, linear, log_softmax, softmax
from autograd.nn._images import AvgPool2d, Conv2d, MaxPool2d
from autograd.nn._layers import Dropout, Embedding, LayerNorm, Linear
from autograd.nn._module import Module

__all__ = [
    "AvgPool2d",
    "Conv2d",
    "Dropout",
    "Embedding",
    "LayerNorm",
    "Linear",
    "MaxPool2d",
    "Module",
    "attention",
    "cross_entropy",
    "gelu",
    "linear",
    "log_softmax",
    "softmax",
]
