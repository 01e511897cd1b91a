"""`scipy.ndimage`. Its Python is followed, and its compiled routines have rules."""

import scipy.ndimage

from autograd.overloads.scipy.bridge import rest_of
from autograd.overloads.scipy.filters import resampling, windows  # noqa: F401

__all__: list[str] = []

__getattr__ = rest_of(scipy.ndimage)
