"""The machinery of `debug_nans`, which finds the op that first made a NaN."""
