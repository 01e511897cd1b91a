"""`scipy.sparse`, for matrices with tracked entries and for products with Tensors."""

import scipy.sparse

from autograd.overloads.scipy.bridge import rest_of
from autograd.overloads.scipy.sparse import arithmetic, items, moves, zeros
from autograd.overloads.scipy.sparse.matmul import dot
from autograd.scipy.sparse import linalg as linalg

__all__ = ["dot"]

__getattr__ = rest_of(scipy.sparse)
del arithmetic, items, moves, zeros  # Importing them has registered their routes.
