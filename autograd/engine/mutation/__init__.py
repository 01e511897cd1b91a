"""Views and writes with NumPy's meaning, on top of values that never change."""
