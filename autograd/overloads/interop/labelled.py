"""How NumPy's functions treat a labelled Tensor. The adapters for pandas and xarray share this."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from autograd.core import labels, trees
from autograd.core.types import Tree

# NumPy hands these functions to their argument's method of the same name, which sees the labels.
# Every other function converts its argument to an array.
_BY_METHOD = frozenset(
    getattr(np, name)
    for name in """all amax amin any argmax argmin around clip cumprod cumsum flip max mean min
    prod repeat round squeeze std sum take transpose var""".split()
)


def array_function(
    self: object,
    function: Callable[..., object],
    types: Collection[type],
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> Tree:
    """`__array_function__` for a labelled Tensor. Labels count only where they would in NumPy."""
    if function in _BY_METHOD and args and args[0] is self:
        return without_dispatch(function)(*args, **kwargs)
    args, kwargs = trees.replace(labels.bare, (args, kwargs))
    return function(*args, **kwargs)


def without_dispatch(function: Callable[..., object]) -> Callable[..., object]:
    """NumPy's own implementation of `function`, which does not consult `__array_function__`."""
    return function.__wrapped__  # type: ignore[attr-defined]
