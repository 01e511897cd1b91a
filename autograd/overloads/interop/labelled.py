"""What the adapters for pandas and xarray share."""

from typing import Any

import numpy as np

from autograd.core import labels, trees

# NumPy hands these to the method of that name. It converts the argument of any other to an array.
_BY_METHOD = frozenset(
    getattr(np, name)
    for name in """all amax amin any argmax argmin around clip cumprod cumsum flip max mean min
    prod repeat round squeeze std sum take transpose var""".split()
)


def array_function(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """`__array_function__` for a labelled Tensor: labels count where NumPy would let them."""
    if function in _BY_METHOD and args and args[0] is self:
        return function.__wrapped__(*args, **kwargs)
    args, kwargs = trees.replace(labels.bare, (args, kwargs))
    return function(*args, **kwargs)
