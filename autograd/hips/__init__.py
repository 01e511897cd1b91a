"""The interface of HIPS autograd, whose import name we share, as adapters over our transforms.

Users reach these modules by the paths that HIPS gives them, such as `autograd.extend`.
"""

from autograd.hips import numpy_extras as numpy_extras  # Importing it extends `autograd.numpy`.
from autograd.hips.builtins import dict, isinstance, list, tuple, type
from autograd.hips.differential_operators import (
    checkpoint,
    deriv,
    elementwise_grad,
    grad_and_aux,
    grad_named,
    hessian_tensor_product,
    hessian_vector_product,
    holomorphic_grad,
    make_ggnvp,
    make_hvp,
    make_jvp,
    make_vjp,
    multigrad_dict,
    tensor_jacobian_product,
    vector_jacobian_product,
)

# The names at HIPS's top level, apart from those that our own interface has too.
__all__ = [
    "checkpoint",
    "deriv",
    "dict",
    "elementwise_grad",
    "grad_and_aux",
    "grad_named",
    "hessian_tensor_product",
    "hessian_vector_product",
    "holomorphic_grad",
    "isinstance",
    "list",
    "make_ggnvp",
    "make_hvp",
    "make_jvp",
    "make_vjp",
    "multigrad_dict",
    "tensor_jacobian_product",
    "tuple",
    "type",
    "vector_jacobian_product",
]
