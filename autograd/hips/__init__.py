"""The interface of HIPS autograd, which has our import name, as adapters over our own.

Each module here is also entered in `sys.modules` under the name that HIPS gives it.
"""

import sys

from autograd.hips import (
    builtins,
    differential_operators,
    extend,
    misc,
    optimizers,
    test_util,
    tracer,
)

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
    "test_util": test_util,
    "tracer": tracer,
}

for _name, _module in _ALIASES.items():
    sys.modules[f"autograd.{_name}"] = _module
    _parent, _, _child = f"autograd.{_name}".rpartition(".")
    vars(sys.modules[_parent]).setdefault(_child, _module)  # `misc.flatten` stays the function
