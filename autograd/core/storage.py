"""What a Tensor remembers once it has been written to."""

from typing import Any

import numpy as np

from autograd.core.tensor import Alias, Tensor, raw, without_closed, wrap


class Storage(Alias):
    """Values are never changed where anyone else can see them: a write makes a new one.

    To keep a run of writes from copying the array each time, the Tensor is the `sole` holder of
    the array that a write made, until an op takes the whole of it. Then the next write copies.
    """

    __slots__ = ("axes", "positions", "sole", "version")

    def __init__(self, t: Tensor) -> None:
        self.version = 0  # views compare theirs with it
        self.sole = False
        self.positions: Any = None
        # The order of the axes in memory, which decides whether NumPy's reshape gives a view.
        value = raw(t)
        self.axes: tuple[int, ...] | None = None
        if t.ndim > 1 and not value.flags.c_contiguous and 0 not in value.strides:
            strides = np.abs(value.strides[-t.ndim :])
            self.axes = tuple(np.argsort(-strides, kind="stable").tolist())

    def is_current(self) -> bool:
        return not self.sole

    def settle(self, t: Tensor) -> Tensor:
        self.sole = False
        return t

    def borrow(self, t: Tensor) -> Tensor:
        """The present value, for an op that keeps no hold on its memory."""
        return without_closed(wrap(t._value, t._trace, t._meta))

    def store(self, t: Tensor, value: Tensor, sole: bool) -> None:
        t._value, t._trace, t._meta = value._value, value._trace, value._meta
        self.version += 1
        self.sole = sole
