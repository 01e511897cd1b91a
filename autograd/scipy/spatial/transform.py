"""`scipy.spatial.transform`. Its `Rotation` and `Slerp` take tracked values in followed code."""

import scipy.spatial.transform
from scipy.spatial.transform import Rotation, Slerp

from autograd.overloads.scipy.bridge import rest_of
from autograd.overloads.scipy.spatial import rotations as _rotations  # noqa: F401

__all__ = ["Rotation", "Slerp"]

__getattr__ = rest_of(scipy.spatial.transform)
