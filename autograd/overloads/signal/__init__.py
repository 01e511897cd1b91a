"""NumPy's functions on sampled data, Fourier transforms and polynomials."""
