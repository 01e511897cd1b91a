"""Numerical routines on plain arrays that NumPy lacks, or runs slowly."""

from . import cofactors, dense, spectra, triangular

__all__ = ["cofactors", "dense", "spectra", "triangular"]
