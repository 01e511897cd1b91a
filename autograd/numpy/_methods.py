"""Pickles from the first release look for a Tensor's methods in this module."""

from autograd.core.tensor import Tensor


def __getattr__(name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(Tensor, name)
