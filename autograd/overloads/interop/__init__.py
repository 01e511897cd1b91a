"""Lets Tensors meet the arrays of CuPy, SciPy, pandas and xarray, without importing those."""
