"""NumPy's products, and `numpy.linalg`."""
