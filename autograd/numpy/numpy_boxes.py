"""HIPS autograd's name for the class of tracked arrays.

`autograd.hips.numpy_extras` adds the other names of `autograd.tracer` to this module.
"""

from autograd.core.tensor import Tensor

__all__ = ["ArrayBox"]

ArrayBox = Tensor
