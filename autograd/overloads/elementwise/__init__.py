"""NumPy's elementwise functions, and the methods of its ufuncs."""
