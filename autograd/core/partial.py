"""Gradients that know which elements were discarded.

Note [Masks]
An element that `where` or an index did not select has a gradient of zero, but so may one that was
selected. Only the first kind may cancel a NaN or an infinity further back. For `x = [4, -1]`:

    y = np.sqrt(x)                    # [2, nan], with the slopes [0.25, nan]
    loss = np.where(x > 0, y, 0).sum()

    without a mask    y's gradient is [1, 0]                       x's is [0.25, 0 * nan = nan]
    with a mask       it is Partial([1, 0], live=[True, False])    x's is [0.25, 0]

So a gradient can carry a mask, `live`, of the elements that some use did select. Its value is zero
everywhere else. Each rule passes the mask on to its operands, and `keep` restores the zeros. In
`(0 * y).sum()` nothing is discarded, so the NaN stays, as it does in the value.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias, final, overload

import numpy as np

from autograd.core.fields import PartialFields
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.kernels import backend


@final
class Partial(PartialFields):
    """A gradient and its mask, which broadcasts to it; None means that all of it is live."""

    __slots__ = ()

    def __init__(self, value: Array, live: Array | None, owned: bool = False) -> None:
        self.value, self.live = value, live
        self.owned = owned  # Whether the backward pass may write to `value` and `live`.


@final
class Scattered:
    """The gradient that `x[key]` gives to `x`: `value` at `key`, and zero elsewhere.

    The zeros are never stored, so it is cheap to add. `indices` has the index arrays, whose places
    in `key` are marked by `SLOT`, and `live` is the mask of `value`.
    """

    __slots__ = ("indices", "key", "live", "value")

    def __init__(
        self, value: Array, key: tuple[Any, ...], indices: Sequence[Array], live: Array | None
    ) -> None:
        self.value, self.key, self.indices, self.live = value, key, indices, live


Gradient: TypeAlias = Array | Partial  # Forward mode's tangents have this type too.


def select(g: Array, chosen: Array) -> Partial:
    """`g` where `chosen` is set; the rest is discarded."""
    if type(chosen) is np.ndarray and chosen.size >= 4096 and backend.surely_finite(g):
        return Partial(g * chosen, chosen)  # This is quicker than `where`, which branches.
    return Partial(np.where(chosen, g, 0), chosen)


def keep(d: Gradient, live: Array | None) -> Gradient:
    """`d` with the mask `live`, and with zeros outside that mask.

    `d` must already be zero there, except where a rule has multiplied zero by an infinity or a NaN.
    So a finite `d` is used as it is. For any other array, use `select`.
    """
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
    """Whether `x` is known to be finite. It never is while a derivative or `jit` traces it."""
    while isinstance(x, Tensor) and x.traced_by.batched:
        x = x.primal
    return backend.surely_finite(x)


def is_at_hand(x: Array) -> bool:
    """Whether the values of `x` can be read at no cost, so that `is_clean` is exact."""
    while isinstance(x, Tensor) and x.traced_by.batched:
        x = x.primal
    return backend.on_host(x)
