"""The memory layout that a Tensor's array would have in NumPy.

The layout decides whether `reshape` and `ravel` give a view or a copy, and so which arrays a later
write changes. A Tensor's primal may be laid out differently, because it has batch axes or because
a write made it. So the strides are worked out on a model array, which has no memory.
"""

from collections.abc import Sequence

import numpy as np

from autograd.core.sizes import for_layout, substituted
from autograd.core.storage import (
    Storage,
    dense_strides,
    keep_strides,
    reshaped_in_place,
    strided_model,
    strides_of,
)
from autograd.core.tensor import Tensor, current, raw
from autograd.core.types import Array, NDArray, Shape
from autograd.engine.mutation.aliases import View, lineage
from autograd.engine.mutation.reads import view
from autograd.ops.array.strided import reinterpret
from autograd.ops.shape import broadcast_to, clone, inverse, reshape, transpose


def strides(t: Array) -> tuple[int, ...]:
    """The strides, in elements, that `t` would have in NumPy."""
    if not isinstance(t, Tensor):
        return strides_of(t)
    alias = t.aliasing
    if type(alias) is not View:
        return alias.strides if isinstance(alias, Storage) else strides_of(t)
    model = strided_model(alias.root.shape, strides(alias.root))
    for step in lineage(t):
        if step.op is broadcast_to:
            model = np.broadcast_to(model, for_layout(*step.args))
        elif step.op is reinterpret:
            return strides_of(current(t))
        elif step.op is reshape:
            new = reshaped_in_place(model, *step.args)
            if new is None:  # The root is a broadcast, which `strides_of` takes to be dense.
                return strides_of(current(t))
            model = new
        elif step.op.elementwise:  # It takes the real or the imaginary parts.
            model = strided_model(model.shape, [2 * n for n in model.strides])
        else:
            model = step.op.forward(
                model, *substituted(list(step.static_args()), lambda n: n.value)
            )
    return model.strides


def _with_numpy_layout(x: Array) -> NDArray | None:
    """The plain array under `x` if it is laid out as NumPy's would be, as most are."""
    if not isinstance(x, Tensor):
        return x
    root = x.aliasing.root if type(x.aliasing) is View and x.aliasing.writable else x
    return raw(x) if root.aliasing is None and raw(root).flags.forc else None


def is_plainly_contiguous(x: Array) -> bool:
    """A quick test that `x` is in C order. False may also mean that it takes `strides` to tell."""
    value = _with_numpy_layout(x)
    if value is None:
        return isinstance(x, Tensor) and isinstance(x.aliasing, Storage) and x.aliasing.c_order
    return bool(value.flags.c_contiguous)


def laid_out_as(t: Tensor, x: Array) -> Tensor:
    """The new Tensor `t`, which a function gets for its argument `x`, with the layout of `x`."""
    if not x.ndim or (is_plainly_contiguous(x) and raw(t).flags.c_contiguous):
        return t
    return keep_strides(t, strides(x))


def reshaped(x: Array, shape: Shape) -> Array:
    """`x` in another shape. It is a view wherever NumPy would give one."""
    if not is_plainly_contiguous(x) and x.ndim > 1:
        model = _with_numpy_layout(x)
        if type(model) is not np.ndarray or model.ndim != x.ndim or 0 in model.strides:
            model = strided_model(x.shape, strides(x))
        if reshaped_in_place(model, shape) is None:
            return reshape(x, shape)
    return view(reshape, x, shape)


def in_order(x: Array, order: Sequence[int]) -> Array:
    """`x` with its axes in this order in memory, slowest first. It is copied if necessary."""
    actual = strides_of(current(x) if isinstance(x, Tensor) else x)
    wanted = dense_strides(x.shape, order)
    if all(n < 2 or a == b for n, a, b in zip(x.shape, actual, wanted, strict=True)):
        return x
    transposed = transpose(x, tuple(order))
    flat = reshape(transposed, (x.size,))
    if strides_of(flat) != (1,):
        flat = clone(flat)
    return transpose(reshape(flat, transposed.shape), inverse(order))
