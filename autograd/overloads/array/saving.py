"""Functions that print or save arrays. A trace allows printing, but may refuse saving."""

from collections.abc import Callable

import numpy as np

from autograd.core import trees
from autograd.core.overloading import Implementation, implements
from autograd.core.tensor import Tensor, to_plain
from autograd.core.types import NDArray
from autograd.overloads.array.gathering import known


def _on_values(function: Implementation, value_of: Callable[[Tensor], NDArray]) -> Implementation:
    """`function`, called with `value_of(t)` on the host in place of each Tensor `t`."""

    def call(*args: object, **kwargs: object) -> object:
        args, kwargs = trees.replace(
            lambda x: np.asarray(known(value_of(x))) if isinstance(x, Tensor) else x, (args, kwargs)
        )
        return function(*args, **kwargs)

    return call


for _printer in (np.array2string, np.array_repr, np.array_str):
    implements(_printer)(_on_values(_printer, known))
for _saver in (np.save, np.savez, np.savez_compressed, np.savetxt):
    implements(_saver)(_on_values(_saver, lambda t: to_plain(t, "saving")))
