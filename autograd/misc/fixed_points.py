"""HIPS autograd's `fixed_point`, an iteration that is differentiated at its limit.

The other names are exported because every release has had them here.
"""

from autograd.hips.misc import const_graph, fixed_point, flatten, flatten_func

__all__ = ["const_graph", "fixed_point", "flatten", "flatten_func"]
