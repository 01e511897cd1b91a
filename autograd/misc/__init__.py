"""HIPS autograd's utilities: containers as vectors, fixed points and optimisers."""

from autograd.misc import fixed_points as fixed_points
from autograd.misc import optimizers as optimizers

# As in HIPS, the function `flatten` hides the submodule of the same name.
from autograd.misc.flatten import const_graph, fixed_point, flatten, flatten_func

__all__ = ["const_graph", "fixed_point", "flatten", "flatten_func"]
