"""What a Tensor remembers once it has been written to."""

import threading
from collections.abc import Sequence

import numpy as np

from autograd.core.fields import StorageFields
from autograd.core.overloading import implements_method
from autograd.core.sizes import for_layout
from autograd.core.tensor import Aliasing, Tensor, raw, twin, without_closed
from autograd.core.types import Array, NDArray, Shape
from autograd.kernels import backend


class Storage(StorageFields, Aliasing):
    """The `aliasing` of a root Tensor that has been written to, or that has unusual strides.

    Values are never changed where anyone else can see them: a write makes a new one.

    To keep a run of writes from copying the array each time, the Tensor is the `sole` holder of
    the array that a write made, until an op takes the whole of it. Then the next write copies.

    A write reads the old value and stores a new one. It holds `lock` meanwhile, and so does a read
    of a part, so that threads can work on separate parts of one array as they can in NumPy.
    """

    __slots__ = ("c_order", "positions", "strides")

    def __init__(self, t: Tensor, strides: tuple[int, ...] | None = None) -> None:
        self.version = 0  # A view compares its own with this, to learn that it is stale.
        self.sole = False
        self.lock = threading.RLock()
        self.positions: NDArray | None = None  # Each element's flat index, once a view needs it.
        # The strides that NumPy's array would keep, which decide whether reshape gives a view.
        self.strides = strides or strides_of(t)
        self.c_order = self.strides == dense_strides(t.shape, range(t.ndim))

    def is_current(self) -> bool:
        return not self.sole

    def settle(self, t: Tensor) -> Tensor:
        self.sole = False
        return t

    def borrow(self, t: Tensor) -> Tensor:
        """The present value, for an op that keeps no hold on its memory."""
        return without_closed(t) if t.traced_by.closed else twin(t)

    def store(self, t: Tensor, value: Tensor, sole: bool) -> None:
        t.become(value)
        self.version += 1
        self.sole = sole


def strides_of(t: Array) -> tuple[int, ...]:
    """The strides, in elements, that `t` would have in plain NumPy code.

    `t` is a plain array, or a Tensor that stands for a newly made array. The primal of that Tensor
    may have gaps and batch axes, which NumPy's array would not, so only its order of axes is kept.
    """
    value = raw(t)
    steps = tuple([step // value.itemsize for step in value.strides[value.ndim - t.ndim :]])
    if value is t and not backend.repeats(t.shape, steps):
        return steps
    return dense_strides(t.shape, slowest_first(t.shape, steps))


def keep_strides(t: Tensor, strides: tuple[int, ...]) -> Tensor:
    """Note on the new Tensor `t` that the array which it stands for has these `strides`."""
    if not backend.repeats(t.shape, strides) and strides != strides_of(t):
        t.aliasing = Storage(t, strides)
    return t


def slowest_first(shape: Shape, strides: Sequence[int]) -> list[int]:
    """The axes in the order that a copy would keep them in memory."""
    axes = list(range(len(strides)))
    return axes if backend.repeats(shape, strides) else sorted(axes, key=lambda k: -abs(strides[k]))


def dense_strides(shape: Shape, order: Sequence[int]) -> tuple[int, ...]:
    """The strides, in elements, of an array without gaps. `order` lists its axes, slowest first."""
    shape, steps, step = for_layout(shape), [0] * len(shape), 1
    for k in reversed(order):
        steps[k], step = step, step * max(shape[k], 1)
    return tuple(steps)


def strided_model(shape: Shape, steps: Sequence[int]) -> NDArray:
    """An array on which NumPy can work out strides. It has no memory, and must not be read."""
    return np.lib.stride_tricks.as_strided(
        np.empty(1, np.int8), for_layout(shape), steps, writeable=False
    )


def reshaped_in_place(model: NDArray, shape: Shape) -> NDArray | None:
    """`model` in another shape, or None if that would take a copy."""
    try:
        return model.reshape(for_layout(shape), copy=False)
    except ValueError:
        return None


@implements_method("keep_layout")
def _keep_layout(t: Tensor, array: Array) -> None:
    keep_strides(t, strides_of(array))
