"""The ops of SciPy's special functions beyond the core in `special_ops`, by family."""
