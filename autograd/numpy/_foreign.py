"""Finds the rules for a ufunc that is not NumPy's own."""

import importlib
import importlib.util
import sys

import numpy as np


def load_rules_for(ufunc: np.ufunc) -> None:
    # Nobody can hold one of SciPy's ufuncs before importing it, so this never imports SciPy.
    if "scipy.special" in sys.modules and importlib.util.find_spec("autograd.scipy"):
        importlib.import_module("autograd.scipy.special")
