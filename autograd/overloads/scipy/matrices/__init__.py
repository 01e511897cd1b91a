"""The rules of `scipy.linalg` that give derivatives to SciPy's own answers; see `answers`."""
