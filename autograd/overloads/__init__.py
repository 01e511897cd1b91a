"""NumPy's and SciPy's functions, written in terms of ops. This package is internal.

An *overload* has the signature of the function that it implements, so NumPy's documentation applies
to it. `registered.py` lists the modules that define overloads.
"""
