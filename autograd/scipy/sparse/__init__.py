"""`scipy.sparse`, for matrices with tracked entries and for products with Tensors."""

import scipy.sparse

from autograd.overloads.scipy.sparse import arithmetic, items, moves, zeros
from autograd.overloads.scipy.sparse.matmul import dot
from autograd.overloads.scipy.sparse.operators import followed_names
from autograd.scipy.sparse import linalg as linalg

__all__ = ["dot"]

__getattr__ = followed_names(scipy.sparse)
del arithmetic, items, moves, zeros  # Importing them has registered their routes.
