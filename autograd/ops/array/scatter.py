"""`np.maximum.at` and `np.minimum.at`, on a copy. Keys and indices are as in `indexing`."""

from collections.abc import Callable, Sequence

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import Partial, select
from autograd.core.rules import Joint
from autograd.core.types import Array, NDArray, OpArgument
from autograd.kernels import backend
from autograd.ops.array.indexing import Key, batch_update, fill, getitem, index_add
from autograd.ops.results import same_as_first
from autograd.ops.shape import cast


def _index_extreme(name: str, beaten: Callable[[Array, Array], Array]) -> Op:
    """The op of the ufunc called `name`. `beaten(x, best)` tells where `x` loses to `best`."""

    def forward(x: NDArray, value: NDArray, inplace: bool, key: Key, *indices: NDArray) -> NDArray:
        out = backend.copy(x)  # `inplace` is ignored, and is there only for `batch_update`.
        backend.gaps.extreme_at(name, out, fill(key, indices), value)
        return out

    def winners(
        x: Array, value: Array, out: Array, key: Key, indices: Sequence[Array]
    ) -> tuple[Array, Array, Array]:
        """Masks of the elements of `x` and of `value` that attain `out`, and the count of both."""
        old = np.logical_not(beaten(x, out))
        new = np.logical_not(beaten(value, getitem(out, key, *indices)))
        count = index_add(cast(old, out.dtype), cast(new, out.dtype), False, key, *indices)
        return old, new, np.where(np.isnan(out), np.nan, count)

    def vjp(
        g: Array,
        x: Array,
        value: Array,
        out: Array,
        key: Key,
        indices: Sequence[Array],
        live: Array | None,
    ) -> tuple[Partial, Partial]:
        old, new, count = winners(x, value, out, key, indices)
        if live is not None:
            old, new = old & live, new & getitem(live, key, *indices)
        share = g / count
        return select(share, old), select(getitem(share, key, *indices), new)

    def jvp(
        op: Op, args: Sequence[OpArgument], tangents: Sequence[Array | None], out: Array
    ) -> Array:
        x, value, _, key, *indices = args
        old, new, count = winners(x, value, out, key, indices)
        kept, added = (
            np.where(chosen, out.dtype.type(0) if t is None else t, 0)
            for chosen, t in zip((old, new), tangents, strict=False)
        )
        return index_add(kept, added, False, key, *indices) / count

    def tied(out: Array, x: Array, value: Array, inplace: bool, key: Key, *indices: Array) -> Array:
        return winners(x, value, out, key, indices)[2] > 1

    return define_op(
        f"index_{name}",
        forward,
        kind=Kind.GENERAL,
        result=same_as_first,
        vjp=Joint(vjp, "x value"),
        jvp=jvp,
        kink=tied,
        batch=batch_update,
    )


index_maximum = _index_extreme("maximum", lambda x, best: x < best)
index_minimum = _index_extreme("minimum", lambda x, best: x > best)
