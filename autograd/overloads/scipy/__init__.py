"""SciPy's functions as ops. These modules import SciPy, so they are loaded on first use."""
