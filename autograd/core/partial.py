"""Gradients that know which elements were discarded.

An element that `where` or an index did not select has a gradient of zero, but so may one that was
selected. Only the first kind may cancel a NaN or an infinity further back, so a gradient can carry
a mask, `live`, of the elements that some use did select. Its value is zero everywhere else.
"""

from typing import Any, TypeAlias, final, overload

import numpy as np

from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.kernels import backend


@final
class Partial:
    """A gradient and its mask, which broadcasts to it; None means that all of it is live."""

    __slots__ = ("live", "owned", "value")
    shape = None  # never an operand's shape, which sends it down the engine's general path

    def __init__(self, value: Array, live: Array | None, owned: bool = False) -> None:
        self.value, self.live = value, live
        self.owned = owned  # whether the backward pass may write to `value` and `live`


@final
class Scattered:
    """The gradient of `x[key]`: `value` at `key`, and nothing elsewhere, so it is cheap to add."""

    __slots__ = ("indices", "key", "live", "value")
    shape = None

    def __init__(self, value: Array, key: Any, indices: Any, live: Array | None) -> None:
        self.value, self.key, self.indices, self.live = value, key, indices, live


Gradient: TypeAlias = Array | Partial  # Or a tangent.


def select(g: Array, chosen: Array) -> Partial:
    """`g` where `chosen` is set; the rest is discarded."""
    if type(chosen) is np.ndarray and chosen.size >= 4096 and backend.surely_finite(g):
        return Partial(g * chosen, chosen)  # NumPy's `where` branches on each element
    return Partial(np.where(chosen, g, 0), chosen)


def keep(d: Gradient, live: Array | None) -> Gradient:
    """`d` with its discarded elements, which are zero times something, made zero."""
    if live is None:
        return d
    if type(d) is Partial:
        return Partial(value_of(keep(d.value, live)), live if d.live is None else live & d.live)
    return Partial(d if is_clean(d) else np.where(live, d, 0), live)


@overload
def value_of(d: Gradient) -> Array: ...
@overload
def value_of(d: Gradient | None) -> Array | None: ...
def value_of(d: Gradient | None) -> Array | None:
    return d.value if type(d) is Partial else d


def is_clean(x: Array) -> bool:
    """Whether `x` is known to be finite, and no derivative or program is being taken of it."""
    while isinstance(x, Tensor) and x.traced_by.batched:
        x = x.primal
    return backend.surely_finite(x)


def is_at_hand(x: Array) -> bool:
    """Whether `is_clean` can look at `x`, so that its answer of False is certain too."""
    while isinstance(x, Tensor) and x.traced_by.batched:
        x = x.primal
    return backend.on_host(x)
