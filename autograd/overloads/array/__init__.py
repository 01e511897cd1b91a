"""NumPy's functions that create, index and rearrange arrays."""
