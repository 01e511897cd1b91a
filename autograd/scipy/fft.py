"""`scipy.fft`. Its Python is followed, and its compiled routines have rules."""

import scipy.fft

from autograd.overloads.scipy.bridge import rest_of
from autograd.overloads.scipy.filters import fourier  # noqa: F401

__all__: list[str] = []

__getattr__ = rest_of(scipy.fft)
