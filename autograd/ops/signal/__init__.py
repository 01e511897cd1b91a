"""Convolution, interpolation, Fourier transforms and polynomials."""
