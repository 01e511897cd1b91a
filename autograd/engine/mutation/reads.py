"""Takes views and indexes, and tells apart what NumPy would give: a view, a scalar or a copy.

See Note [Views and writes] in `views`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.core.parameter import Parameter
from autograd.core.storage import Storage
from autograd.core.tensor import ACTIVE, Tensor, raw, untracked
from autograd.core.types import Array, NDArray, OpArgument
from autograd.engine.mutation.aliases import (
    NOT_TAKEN,
    View,
    has_whole_elements,
    index_in_root,
    joined_with_parents,
    lineage,
    read_part,
)
from autograd.kernels import backend
from autograd.ops.array.indexing import Key, getitem
from autograd.ops.families import zeros
from autograd.ops.shape import broadcast_to

_ndarray = np.ndarray


def view(op: Op, x: Array, *args: OpArgument, writable: bool = True) -> Array:
    """`op(x, *args)`, for an op of which NumPy's counterpart returns a view of `x`."""
    if type(x) is not Tensor and not isinstance(x, Tensor):
        return _of_plain_array(op, x, args, writable)
    if (type(x.primal) is not _ndarray or x.traced_by.batched) and is_scalar(x):
        return op(x, *args)
    above, alias = x.aliasing, View()
    alias.root = above.root if type(above) is View else x
    alias.writable = writable and (type(above) is not View or above.writable)
    alias.parent, alias.op, alias.args = x, op, args
    alias.positions, alias.context = None, ACTIVE.get()
    storage: Any = alias.root.aliasing  # A Storage, or None.
    if storage is None:
        alias.version, out = 0, op(x, *args)
    else:
        with storage.lock:
            if _should_defer(x, alias, storage):  # The result is a stand-in of the right type.
                alias.version = NOT_TAKEN
                out = op.forward(zeros(x.shape, x.dtype, x), *alias.static_args())
            else:
                alias.version, out = storage.version, op(x, *args)
    if op is getitem and len(args) == 1 and not isinstance(alias.root, Parameter):
        alias.parent, key = joined_with_parents(x, args[0])
        alias.args = (key,)
    if type(out) is not Tensor:
        out = untracked(out)
    out.aliasing = alias
    return out


def _of_plain_array(op: Op, x: NDArray, args: Sequence[OpArgument], writable: bool) -> Array:
    if op is broadcast_to:  # The op itself would copy a small array, because that is quicker.
        return np.broadcast_to(x, *args)
    out = op(x, *args)
    return out if writable or type(out) is not _ndarray else backend.read_only(out)


def _should_defer(x: Tensor, alias: View, storage: Storage) -> bool:
    """Whether to take a view of `x` only once it is read.

    In `a[i][j] = v` the view `a[i]` is only written to. Taking it would share the memory of `a`,
    and so make the write copy all of `a`.
    """
    if isinstance(alias.root, Parameter) and alias.context is not None:
        return False
    return storage.sole if x is alias.root else not (x.aliasing is None or x.aliasing.is_current())


def index(x: Array, key: Key, indices: Sequence[Array]) -> Array:
    """`x[key]`: a view, a scalar or a copy, as in NumPy."""
    if not isinstance(x, Tensor):
        return getitem(x, key, *indices)
    for i in indices:
        if not isinstance(i, Tensor) or not is_scalar(i):
            return copied(x, key, indices)
    if set(map(type, key)) <= {int, str} and len(key) >= x.ndim:  # It selects one element.
        return copied(x, key, indices)
    # A batched or compiled integer gives a view, as a plain one does.
    return view(getitem, x, key, *indices)


def copied(x: Tensor, key: Key, indices: Sequence[Array]) -> Array:
    """`x[key]`, as a scalar or an array that later writes to `x` do not change."""
    alias = x.aliasing
    if alias is None:
        return getitem(x, key, *indices)
    if (
        type(alias) is View
        and not alias.is_current()
        and alias.root.shape
        and has_whole_elements(x)
    ):
        # Reading from the root saves taking the whole stale view again.
        first = lineage(x, View.is_current)[0]
        if first.parent is alias.root and not first.may_be_rebound():
            x, key, indices = index_in_root(x, key, indices)
    return read_part(x, key, indices)


def is_scalar(t: Tensor) -> bool:
    """Whether NumPy would have a scalar here, which cannot be written to, and not an array."""
    if t.aliasing is not None:
        return t.aliasing.is_scalar
    if t.shape:
        return False
    value = raw(t)
    return isinstance(value, np.generic) or value.ndim > 0 or backend.on_device(value)


def is_number(t: object) -> bool:
    """Whether `t` is a Tensor that stands for a Python number."""
    return isinstance(t, Tensor) and t.is_weak


def is_view_at(value: object, x: Tensor, key: Key) -> bool:
    """Whether `value` is the view `x[key]` itself, as it is at the end of `x[key] += y`."""
    alias = value.aliasing if isinstance(value, Tensor) else None
    if type(alias) is not View or alias.op is not getitem or len(alias.args) != 1:
        return False
    if alias.parent is not x:
        x, key = joined_with_parents(x, key)
    return alias.writable and alias.parent is x and alias.args[0] == key
