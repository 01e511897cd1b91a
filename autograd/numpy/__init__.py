"""NumPy's namespace, including the calls that NumPy cannot hand to a Tensor.

Without a Tensor, each function is NumPy's. Lists of Tensors keep their gradient, and inside a
transform `zeros`, `ones`, `empty`, `full`, `eye` and `identity` accept tracked writes.
"""

from typing import TYPE_CHECKING

from autograd.numpy import _namespace
from autograd.numpy import numpy_boxes as numpy_boxes
from autograd.numpy import numpy_vjps as numpy_vjps
from autograd.numpy import random as random

if TYPE_CHECKING:
    from autograd.core.types import Array as _Array
    from autograd.numpy import fft as fft
    from autograd.numpy import linalg as linalg

    # isort: split
    # Our submodules come first, because a type checker keeps the first binding of a name.
    from numpy import *  # type: ignore[no-redef]  # noqa: F403
    from numpy.typing import ArrayLike as _ArrayLike

    # `autograd.hips.numpy_extras` adds this function.
    def make_diagonal(D: _ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> _Array: ...


# This defines `__all__` and each of NumPy's names.
_namespace.mirror("numpy", globals())
