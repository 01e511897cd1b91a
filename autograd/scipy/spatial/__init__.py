"""`scipy.spatial`, with derivatives. Its classes take tracked values in followed code."""

import importlib

import scipy.spatial

from autograd.overloads.scipy.bridge import rest_of
from autograd.overloads.scipy.spatial import hulls as _hulls  # noqa: F401
from autograd.overloads.scipy.spatial import searches as _searches  # noqa: F401

__all__ = ["distance", "transform"]

distance = importlib.import_module(f"{__name__}.distance")
transform = importlib.import_module(f"{__name__}.transform")
__getattr__ = rest_of(scipy.spatial)
