"""Writes to Tensors. Each gives the root a new value, which is computed by an op.

See Note [Views and writes] in `views`.
"""

from collections.abc import Sequence

from autograd.core.op import Op
from autograd.core.parameter import Parameter
from autograd.core.storage import Storage, slowest_first, strides_of
from autograd.core.tensor import ACTIVE, UNTRACKED, Tensor, Trace, as_tensor, current, to_plain
from autograd.core.types import Array
from autograd.engine.mutation.aliases import (
    View,
    has_whole_elements,
    index_in_root,
    lineage,
    possible_tangent,
    root_of,
    settled,
    storage_of,
)
from autograd.engine.mutation.layout import in_order
from autograd.engine.mutation.reads import copied, is_scalar, view
from autograd.ops.array.indexing import SLOT, Key, layout, setitem
from autograd.ops.elementwise import arithmetic
from autograd.ops.elementwise.selection import where
from autograd.ops.shape import cast, reshape


def write(x: Array, key: Key, indices: Sequence[Array], value: Array, op: Op = setitem) -> None:
    """`x[key] = value`. With `index_add` as the op, it is `np.add.at(x, key, value)`."""
    if not isinstance(x, Tensor):
        how = "a write to a plain array"
        op.forward(x, to_plain(value, how), True, key, *[to_plain(i, how) for i in indices])
        return
    if type(x.aliasing) is not Storage:
        require_writable(x)
    # The value and the indices are read first, because each may be a view of `x`.
    if isinstance(value, Tensor):
        value = current(value)
        if value.shape[:1] == (1,):
            value = _without_extra_axes(value, x, key, indices)
    indices = settled(indices)
    if through_view := type(x.aliasing) is View:
        if not has_whole_elements(x):
            x, value = _as_complex_write(x, key, indices, value, op)
        x, key, indices = index_in_root(x, key, indices)
    storage = x.aliasing if type(x.aliasing) is Storage else storage_of(x)
    with storage.lock:
        old = storage.borrow(x)
        if indices and key == (SLOT,) and through_view and not old.shape:  # The root is 0-d.
            new = reshape(op(reshape(old, (1,)), value, False, key, *indices), ())
        else:
            in_place = storage.sole and _may_overwrite(x, old, value, indices)
            new = op(old, value, in_place, key, *indices)
        storage.store(x, as_tensor(new), sole=True)


def assign(x: Array, value: Array) -> None:
    """`x[...] = value`, for a `value` that nobody else can write to, and that needs no copy."""
    if not isinstance(x, Tensor) or type(x.aliasing) is View or is_scalar(x):
        write(x, (...,), (), value)
        return
    value = cast(value, x.dtype)
    if value.shape != x.shape:
        write(x, (...,), (), value)
        return
    storage = storage_of(x)
    if len(storage.strides) > 1 and strides_of(value) != storage.strides:
        # Results computed from `x` inherit its layout, which decides whether `reshape` copies.
        value = in_order(value, slowest_first(x.shape, storage.strides))
    value = current(as_tensor(value))
    with storage.lock:
        storage.store(x, value, sole=False)


def assign_where(x: Array, mask: Array, value: Array) -> None:
    """`np.copyto(x, value, where=mask)`. No other thread can write between its read and write."""
    value = cast(value, x.dtype)
    if not isinstance(x, Tensor):
        assign(x, where(mask, value, x))
        return
    require_writable(x)
    mask, value = (current(y) if isinstance(y, Tensor) else y for y in (mask, value))
    with storage_of(root_of(x)).lock:
        assign(x, where(mask, value, x))


def is_writable(t: Tensor) -> bool:
    return t.aliasing.writable if type(t.aliasing) is View else not is_scalar(t)


def require_writable(x: Array) -> None:
    if not isinstance(x, Tensor) or is_writable(x):
        return
    if is_scalar(x):
        raise TypeError("a scalar does not support item assignment: make it an array first")
    raise ValueError("assignment destination is read-only: write to a copy of it")


def as_own_array(t: Array) -> Tensor:
    """A Tensor with the value of the scalar `t` that can be written to, like a 0-d array."""
    out = Tensor(t)
    storage_of(out)
    return out


def _may_overwrite(root: Tensor, old: Tensor, value: Array, indices: Sequence[Array]) -> bool:
    """Whether a write may reuse the memory of `old`, of which `root` is the sole holder."""
    if isinstance(root, Parameter) and ACTIVE.get() is not None:
        return False
    for x in (value, *indices):
        if not isinstance(x, Tensor):
            continue
        has_only_the_same_trace = x.traced_by is old.traced_by and Tensor not in (
            type(x.primal),
            type(possible_tangent(x)),
        )
        # A trace that tracks `x` but not `old` sees `old` as a constant, which it may keep.
        if not has_only_the_same_trace and not _traces(x) <= _traces(old):
            return False
    return True


def _traces(x: object) -> set[Trace]:
    """The traces of every layer of `x`, and of its tangents."""
    found = set()
    while isinstance(x, Tensor):
        if x.traced_by is not UNTRACKED:
            found.add(x.traced_by)
        found |= _traces(possible_tangent(x))
        x = x.primal
    return found


def _without_extra_axes(value: Tensor, x: Tensor, key: Key, indices: Sequence[Array]) -> Array:
    """`value` without the leading axes of length 1 that `x[key]` lacks, which NumPy allows."""
    extra = value.ndim - layout(x.ndim, key, [i.ndim for i in indices]).ndim
    if 0 < extra == value.shape[:extra].count(1):
        return reshape(value, value.shape[extra:])
    return value


def _as_complex_write(
    x: Tensor, key: Key, indices: Sequence[Array], value: Array, op: Op
) -> tuple[Tensor, Array]:
    """A complex destination and value that do the same as a write to `x`, a `.real` or `.imag`."""
    whole, part = root_of(x), None
    for step in lineage(x):
        if step.op.elementwise:
            part = step.op
        else:
            whole = as_tensor(view(step.op, whole, *step.args))
    value = cast(value, x.dtype)
    other = copied(whole, key, indices) if op is setitem else x.dtype.type(0)
    if part is arithmetic.real:
        return whole, arithmetic.from_parts(value, other.imag)
    return whole, arithmetic.from_parts(other.real, value)
