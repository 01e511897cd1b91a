"""The interface of HIPS autograd, which has our import name, as adapters over our own.

Each module here is also entered in `sys.modules` under the name that HIPS gives it.
"""

import sys

import numpy.random

from autograd.hips import (
    builtins,
    differential_operators,
    extend,
    misc,
    optimizers,
    test_util,
    tracer,
)
from autograd.hips import numpy_extras as numpy_extras  # extends autograd.numpy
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

# What HIPS has at its top level, beside the names that we share with it.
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

_ALIASES = {
    "builtins": builtins,
    "differential_operators": differential_operators,
    "extend": extend,
    "misc": misc,
    "misc.fixed_points": misc,
    "misc.flatten": misc,
    "misc.optimizers": optimizers,
    "numpy.numpy_boxes": tracer,
    "numpy.numpy_vjps": extend,
    "numpy.random": numpy.random,
    "test_util": test_util,
    "tracer": tracer,
}

for _name, _module in _ALIASES.items():
    sys.modules[f"autograd.{_name}"] = _module
    _parent, _, _child = f"autograd.{_name}".rpartition(".")
    vars(sys.modules[_parent]).setdefault(_child, _module)  # `misc.flatten` stays the function
