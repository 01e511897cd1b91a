"""Numerical routines on plain arrays that NumPy lacks, or runs slowly."""

from . import cofactors, dense, lapack, spectra, triangular

__all__ = ["cofactors", "dense", "lapack", "spectra", "triangular"]
