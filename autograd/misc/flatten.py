"""HIPS autograd's `flatten` and `flatten_func`, which turn containers into vectors.

The other two names are exported because every release has had them here.
"""

from autograd.hips.misc import const_graph, fixed_point, flatten, flatten_func

__all__ = ["const_graph", "fixed_point", "flatten", "flatten_func"]
