"""`scipy.sparse.linalg`, whose solvers are differentiated by their answers."""

import scipy.sparse.linalg

from autograd.overloads.scipy.bridge import rest_of
from autograd.overloads.scipy.sparse import direct, iterative, spectral

__all__: list[str] = []

__getattr__ = rest_of(scipy.sparse.linalg)
del direct, iterative, spectral  # Importing them has registered their routes.
