"""SciPy's functions as ops. These modules import SciPy, so they are loaded on first use."""

# Each is a module of SciPy's, whose rules are registered by our module of the same name.
SUBMODULES = (
    "fft",
    "integrate",
    "interpolate",
    "linalg",
    "ndimage",
    "optimize",
    "signal",
    "sparse",
    "spatial",
    "special",
    "stats",
)
