"""`scipy.interpolate`. Its Python is followed, and its compiled routines have rules."""

import scipy.interpolate

from autograd.overloads.scipy.splines import (  # noqa: F401
    bsplines,
    fitpack,
    grids,
    piecewise,
    scattered,
    surfaces,
)
from autograd.overloads.scipy.stand_ins import followed_names

__all__: list[str] = []

__getattr__ = followed_names(scipy.interpolate)
