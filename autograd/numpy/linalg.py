"""`numpy.linalg`, whose functions here also take lists of Tensors."""

from typing import TYPE_CHECKING

from autograd.numpy import _namespace

if TYPE_CHECKING:
    from numpy.linalg import *  # noqa: F403

# This defines `__all__` and each of NumPy's names.
_namespace.mirror("numpy.linalg", globals())
