"""The functions of `numpy.linalg`."""

from typing import Any

import numpy as np

from autograd.core.operands import as_array
from autograd.core.tensor import Array
from autograd.numpy._dispatch import implements
from autograd.ops import solvers


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Array:
    a, b = as_array(a), as_array(b)
    return solvers.solve(a, b[:, None])[..., 0] if b.ndim == 1 else solvers.solve(a, b)


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Array:
    a = as_array(a)
    return solvers.adjoint(solvers.cholesky(solvers.adjoint(a))) if upper else solvers.cholesky(a)
