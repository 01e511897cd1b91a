"""`scipy.ndimage`. Its Python is followed, and its compiled routines have rules."""

import scipy.ndimage

from autograd.overloads.scipy.filters import resampling, windows  # noqa: F401
from autograd.overloads.scipy.stand_ins import followed_names

__all__: list[str] = []

__getattr__ = followed_names(scipy.ndimage)
