"""The shapes and dtypes that `numpy.linalg` gives, for the result rules of this package."""

import numpy as np

from autograd.core.types import ArrayType, DType, Shape, Shaped


def lapack_dtype(*operands: Shaped) -> DType:
    """The dtype of a `numpy.linalg` result. Booleans and integers count as `float64`."""
    return np.result_type(*[x.dtype if x.dtype.kind in "fc" else np.float64 for x in operands])


def real_dtype(dtype: DType) -> DType:
    """The real dtype that has the precision of the floating `dtype`."""
    return np.finfo(dtype).dtype


def stack_shape(*operands: Shaped) -> Shape:
    """The broadcast shape of the axes before the operands' matrices."""
    return np.broadcast_shapes(*[x.shape[:-2] for x in operands])


def square_result(a: Shaped, *statics: object) -> ArrayType:
    """The result rule of an op such as `inv`, which gives a matrix of the same shape as `a`."""
    return ArrayType(a.shape, lapack_dtype(a))


def per_pair(values: Shaped) -> ArrayType:
    """The type of a real matrix with an entry for each pair of eigenvalues or singular values."""
    return ArrayType((*values.shape, values.shape[-1]), real_dtype(values.dtype))
