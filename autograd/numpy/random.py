"""`numpy.random` itself, under the name that HIPS autograd gives it."""

import sys

import numpy.random
from numpy.random import *  # noqa: F403

__all__ = numpy.random.__all__

# Type checkers read the imports above. At run time this module gives way to NumPy's, so that
# patching either name patches both, and `jit` recognises a draw.
sys.modules[__name__] = numpy.random
