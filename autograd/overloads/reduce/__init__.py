"""NumPy's reductions and statistics."""
