"""Views and writes with NumPy's meaning, on top of values that never change.

A write gives its root Tensor a new value. A view remembers how it was taken, and takes itself
again when it finds that its root has moved on. A write to a view goes to the root.
"""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.core.parameter import Parameter, read
from autograd.core.storage import Storage, strides_of
from autograd.core.tensor import (
    UNTRACKED,
    WEAK,
    Alias,
    Array,
    Shape,
    Tensor,
    as_tensor,
    current,
    raw,
    to_plain,
    wrap,
)
from autograd.core.trace import ACTIVE
from autograd.kernels import backend
from autograd.ops.families import constant
from autograd.ops.indexing import SLOT, Key, fill, getitem, setitem
from autograd.ops.shape import broadcast_to, cast, clone, reshape

_NEVER = -1  # the version of a view that has not been taken yet


class View(Alias):
    __slots__ = ("args", "context", "op", "parent", "positions", "root", "version", "writable")

    def __init__(self, parent: Tensor, op: Op, args: Sequence[Any], writable: bool) -> None:
        above = parent._alias
        self.parent, self.op, self.args = parent, op, args
        self.root: Tensor = parent
        self.writable = writable
        self.context = ACTIVE.get()  # a view of a Parameter keeps reading it as it did here
        if type(above) is View:
            self.root, self.writable = above.root, writable and above.writable
        self.version = _NEVER
        self.positions: Any = None

    def is_current(self) -> bool:
        storage: Any = self.root._alias
        return self.version == (0 if storage is None else storage.version)

    def owner(self, t: Tensor) -> Tensor:
        return self.root

    def settle(self, t: Tensor) -> Tensor:
        if self.is_current():
            return t
        storage: Any = self.root._alias
        chain = lineage(t)
        if isinstance(self.root, Parameter):
            value, sole = read(self.root, chain[0].context), False
        else:
            # Copying a small view lets the root go on writing in place.
            sole = storage.sole and t.size < self.root.size
            value = storage.borrow(self.root) if sole else current(self.root)
        for view in chain:
            value = view.op(value, *view.args)
        value = as_tensor(clone(value) if sole else value)
        t._value, t._trace, t._meta = value._value, value._trace, value._meta
        self.version = storage.version
        return t


def lineage(t: Tensor) -> list[View]:
    """The steps from the root to `t`."""
    chain = []
    while type(t._alias) is View:
        chain.append(t._alias)
        t = t._alias.parent
    return chain[::-1]


def view(op: Op, x: Array, *args: Any, writable: bool = True) -> Array:
    """`op(x, *args)`, where NumPy would return a view of `x`."""
    if not isinstance(x, Tensor) or is_scalar(x):
        return op(x, *args)
    alias = View(x, op, args, writable)
    storage: Any = alias.root._alias
    if storage is not None and storage.sole and not isinstance(alias.root, Parameter):
        # Put off until it is read: it may only be written to, and then it must cost nothing.
        blank = np.broadcast_to(np.empty((), x.dtype), x.shape)
        out = wrap(op.forward(blank, *args), UNTRACKED, None)
    else:
        out = as_tensor(op(x, *args))
        alias.version = 0 if storage is None else storage.version
    out._alias = alias
    return out


def is_scalar(t: Tensor) -> bool:
    """Whether NumPy would have a scalar here, which cannot be written to, and not an array."""
    if t._alias is not None:
        return t._alias is WEAK
    value = raw(t)
    return isinstance(value, np.generic) or (
        not t.shape and (value.ndim > 0 or backend.on_device(value))
    )


def is_number(t: Array) -> bool:
    """Whether `t` stands for a Python number."""
    return isinstance(t, Tensor) and t._alias is WEAK


def strides(t: Array) -> tuple[int, ...]:
    """The strides, in elements, that `t` would have in NumPy."""
    root = t._alias.owner(t) if isinstance(t, Tensor) and t._alias is not None else t
    if not isinstance(root, Tensor) or not isinstance(root._alias, Storage):
        return strides_of(t)
    # Only the bookkeeping is looked at, never the memory.
    blank = np.lib.stride_tricks.as_strided(np.empty(1, np.int8), root.shape, root._alias.strides)
    for step in lineage(t):
        if step.op is broadcast_to:
            blank = np.broadcast_to(blank, *step.args)
        elif step.op.view and not step.op.elementwise:
            blank = step.op.forward(blank, *step.args)
    return blank.strides


def reshaped(x: Array, shape: Shape) -> Array:
    """`x` in another shape: a view wherever NumPy would give one."""
    if isinstance(x, Tensor) and x.size and x.ndim > 1:
        axes = [(n, step) for n, step in zip(x.shape, strides(x), strict=True) if n != 1]
        seams = {
            math.prod(n for n, _ in axes[: k + 1])
            for k, ((_, outer), (n, inner)) in enumerate(itertools.pairwise(axes))
            if outer != n * inner
        }
        if not seams.issubset(itertools.accumulate(shape, operator.mul)):
            return reshape(x, shape)
    return view(reshape, x, shape)


def _storage(root: Tensor) -> Storage:
    if not isinstance(root._alias, Storage):
        root._alias = Storage(root)
    return root._alias


def _positions(t: Tensor) -> Any:
    """For each element of the view `t`, its index in the flattened root."""
    alias: Any = t._alias
    if alias.positions is None:
        root, storage = alias.root, _storage(alias.root)
        if storage.positions is None:
            # Laid out like the root, so that each step below is a view and costs nothing.
            order = np.argsort([-abs(step) for step in storage.strides], kind="stable")
            grid = np.arange(root.size).reshape(root.shape).transpose(order).copy()
            storage.positions = constant(grid, root).transpose(np.argsort(order).tolist())
        found = storage.positions
        for step in lineage(t):
            found = step.op.forward(found, *step.args)
        alias.positions = found
    return alias.positions


def _in_root(t: Tensor, key: Key, indices: Sequence[Array]) -> tuple[Tensor, Key, Sequence[Array]]:
    """The root of `t`, and the key and indices that find `t[key]` in it."""
    alias = t._alias
    if type(alias) is not View:
        return t, key, indices
    if alias.op is getitem and key == (...,):
        return _in_root(alias.parent, alias.args[0], ())
    flat = getitem(_positions(t), key, *indices)
    root = alias.root
    if not root.shape:
        return root, (None, SLOT), [flat]
    return root, (SLOT,) * root.ndim, unraveled(flat, root.shape)


def unraveled(flat: Array, shape: Shape) -> tuple[Array, ...]:
    """An index per axis, from one into the flattened array. One out of range stays so."""
    found = []
    for n in reversed(shape[1:]):
        found.append(flat % max(n, 1))
        flat = flat // max(n, 1)
    return (flat, *reversed(found))


def index(x: Array, key: Key, indices: Sequence[Array]) -> Array:
    """`x[key]`: a view, a scalar or a copy, as in NumPy."""
    if not isinstance(x, Tensor):
        return getitem(x, key, *indices)
    kinds = set(map(type, key))
    if not indices and bool not in kinds and (kinds - {int} or len(key) < x.ndim):
        return view(getitem, x, key)
    alias = x._alias
    if type(alias) is View and alias.writable and not alias.is_current():
        if not isinstance(alias.root, Parameter) and not _has_parts(x):
            x, key, indices = _in_root(x, key, indices)
            alias = x._alias
    if isinstance(alias, Storage) and alias.sole:
        return clone(getitem(alias.borrow(x), key, *indices))
    return getitem(x, key, *indices)


def _has_parts(t: Tensor) -> bool:
    """Whether `t` is a view of the real or imaginary parts, and not of whole elements."""
    return t._alias is not None and t.dtype != t._alias.owner(t).dtype


def write(x: Array, key: Key, indices: Sequence[Array], value: Array, op: Op = setitem) -> None:
    """`x[key] = value`, or with `index_add` as the op, `np.add.at(x, key, value)`."""
    if not isinstance(x, Tensor):
        how = "a write to a plain array"
        op.forward(x, to_plain(value, how), True, key, *[to_plain(i, how) for i in indices])
        return
    if is_scalar(x):
        raise TypeError("a scalar does not support item assignment: make it an array first")
    if type(x._alias) is View and not x._alias.writable:
        raise ValueError("assignment destination is read-only: write to a copy of it")
    if isinstance(value, Tensor):
        value = current(value)  # first, since it may be a view of what is about to change
    if _has_parts(x):
        _write_parts(x, key, indices, value, op)
        return
    root, key, indices = _in_root(x, key, indices)
    storage = _storage(root)
    if isinstance(value, Tensor) and value.shape[:1] == (1,):
        value = _without_extra_axes(value, root, key, indices)
    new = op(storage.borrow(root), value, storage.sole and _in_place(root), key, *indices)
    storage.store(root, as_tensor(new), sole=True)


def _in_place(root: Tensor) -> bool:
    return not isinstance(root, Parameter) or ACTIVE.get() is None


def _without_extra_axes(value: Tensor, x: Tensor, key: Key, indices: Sequence[Array]) -> Array:
    """NumPy lets a value have leading axes of one that its destination lacks."""
    blanks = [np.zeros((0,) * i.ndim, np.intp) for i in indices]
    ndim = np.broadcast_to(False, x.shape)[fill(key, blanks)].ndim
    extra = value.ndim - ndim
    return (
        reshape(value, value.shape[extra:]) if 0 < extra == value.shape[:extra].count(1) else value
    )


def _write_parts(x: Tensor, key: Key, indices: Sequence[Array], value: Array, op: Op) -> None:
    chain = lineage(x)
    part = next(step.op for step in chain if step.op.elementwise)
    whole = chain[0].parent
    for step in chain:
        whole = whole if step.op.elementwise else view(step.op, whole, *step.args)
    changed = op(x, value, False, key, *indices)
    new = changed + 1j * whole.imag if part.name == "real" else whole.real + 1j * changed
    assign(whole, new)


def assign(x: Array, value: Array) -> None:
    """`x[...] = value`, for a `value` that nobody else can write to."""
    if not isinstance(x, Tensor) or type(x._alias) is View or is_scalar(x):
        write(x, (...,), (), value)
        return
    value = cast(value, x.dtype)
    if value.shape != x.shape:
        write(x, (...,), (), value)
        return
    _storage(x).store(x, current(as_tensor(value)), sole=False)


def is_view_at(value: Any, x: Tensor, key: Key) -> bool:
    """Whether `value` is `x[key]` itself, as at the end of `x[key] += y`."""
    alias = value._alias if isinstance(value, Tensor) else None
    return (
        type(alias) is View and alias.parent is x and alias.op is getitem and alias.args == (key,)
    )
