"""Gradients of plain NumPy code.

The names that docs/reference.md lists are public. The rest is internal.
"""

import typing as _typing

from autograd import builtins as builtins
from autograd import differential_operators as differential_operators
from autograd import extend as extend
from autograd import misc as misc
from autograd import nn as nn
from autograd import numpy as numpy  # Importing it gives the Tensor its operators.
from autograd import optim as optim
from autograd import test_util as test_util
from autograd import testing as testing
from autograd import tracer as tracer
from autograd import wrap_util as wrap_util
from autograd._compiled import has_compiled_core
from autograd.core import habits as _habits
from autograd.core.errors import GradientWarning
from autograd.core.parameter import Parameter
from autograd.core.tensor import Tensor
from autograd.hips import *  # noqa: F403
from autograd.transforms.custom import hook_backward, primitive, recompute, stop_gradient
from autograd.transforms.debugging import debug_nans
from autograd.transforms.grad import get_grad, grad, value_and_grad, vjp
from autograd.transforms.graph import graph
from autograd.transforms.jacobians import hessian, jacfwd, jacrev
from autograd.transforms.jit import jit
from autograd.transforms.jvp import jvp
from autograd.transforms.tree_map import tree_map
from autograd.transforms.vmap import vmap

__version__ = "2.0.0+tape"

jacobian = jacrev
"""Another name for `jacrev`."""

# Importing `distributed` starts MPI, so it is imported on first use.
if _typing.TYPE_CHECKING:
    from autograd import distributed as distributed
else:

    def __getattr__(name: str) -> object:
        if name != "distributed":
            raise _habits.missing_from(__name__, name, _habits.MODULE_ATTRIBUTES)
        return __import__("autograd.distributed").distributed


__all__ = [
    "GradientWarning",
    "Parameter",
    "Tensor",
    "debug_nans",
    "get_grad",
    "grad",
    "graph",
    "has_compiled_core",
    "hessian",
    "hook_backward",
    "jacfwd",
    "jacobian",
    "jacrev",
    "jit",
    "jvp",
    "primitive",
    "recompute",
    "stop_gradient",
    "tree_map",
    "value_and_grad",
    "vjp",
    "vmap",
]
