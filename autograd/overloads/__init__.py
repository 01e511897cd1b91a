"""NumPy's and SciPy's signatures, written in ops. `registered.py` lists the modules. Internal."""
