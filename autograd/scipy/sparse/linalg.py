"""`scipy.sparse.linalg`, whose solvers are differentiated by their answers."""

import scipy.sparse.linalg

from autograd.overloads.scipy.sparse import direct, iterative, spectral
from autograd.overloads.scipy.sparse.operators import followed_names

__all__: list[str] = []

__getattr__ = followed_names(scipy.sparse.linalg)
del direct, iterative, spectral  # Importing them has registered their routes.
