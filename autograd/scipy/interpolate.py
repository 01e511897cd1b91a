"""`scipy.interpolate`. Its Python is followed, and its compiled routines have rules."""

import scipy.interpolate

from autograd.overloads.scipy.bridge import rest_of
from autograd.overloads.scipy.splines import (  # noqa: F401
    bsplines,
    fitpack,
    grids,
    piecewise,
    scattered,
    surfaces,
)

__all__: list[str] = []

__getattr__ = rest_of(scipy.interpolate)
