"""How a view is linked to its root, and how it catches up after a write to that root.

See Note [Views and writes] in `views`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.core.parameter import Parameter, read
from autograd.core.partial import Partial
from autograd.core.storage import Storage, slowest_first
from autograd.core.tensor import (
    ACTIVE,
    UNTRACKED,
    Aliasing,
    Tensor,
    Trace,
    as_constant,
    as_tensor,
    current,
)
from autograd.core.types import Array, OpArgument
from autograd.engine.mutation.keys import joined_key, unraveled
from autograd.kernels import backend
from autograd.ops.array.indexing import SLOT, Key, fill, getitem
from autograd.ops.array.strided import reinterpret
from autograd.ops.families import constant
from autograd.ops.shape import clone, inverse

NOT_TAKEN = -1  # The version of a view whose op has not been applied yet.
COPY_RATIO = 4  # A view is worth copying if its root is more than this many times as large.


class View(Aliasing):
    """The aliasing of a Tensor that equals `op(parent, *args)` for as long as it lives."""

    __slots__ = ("args", "context", "op", "parent", "positions", "root", "version", "writable")
    parent: Tensor
    op: Op
    args: tuple[OpArgument, ...]
    root: Tensor  # The first Tensor up the chain of parents that is not a view.
    writable: bool
    version: int  # The root's version when the view was last taken.
    # The trace in which it was made. A view of a Parameter goes on reading it as that trace does.
    context: Trace | None
    positions: Array | None  # The cached result of `positions`.

    def is_current(self) -> bool:
        storage = self.root.aliasing
        return self.version == (0 if storage is None else storage.version)

    def root_of(self, t: Tensor) -> Tensor:
        return self.root

    def settle(self, t: Tensor) -> Tensor:
        if self.is_current():
            return t
        storage = self.root.aliasing
        assert isinstance(storage, Storage)  # Only a write can make a view stale.
        with storage.lock:
            self._take_again(t, storage)
        return t

    def _take_again(self, t: Tensor, storage: Storage) -> None:
        """Give the stale view `t` its present value, at a cost in proportion to its own size."""
        root = self.root
        steps = lineage(t, View.is_current)
        start = steps[0].parent
        if start is not root:
            value = _applied(steps, start)
        elif isinstance(root, Parameter) and steps[0].may_be_rebound():
            value = _applied(steps, read(root, steps[0].context))
        elif t.size * COPY_RATIO >= root.size or not root.shape:
            value = _applied(steps, current(root))
        elif len(steps) > 1 and has_whole_elements(t):
            # One index replaces the steps, because the gradient of each would cost its full size.
            value = read_part(*index_in_root(t, (...,), ()))
        elif storage.sole:  # With a copy for the view, the root can go on being written in place.
            value = clone(_applied(steps, storage.borrow(root)))
        else:
            value = _applied(steps, current(root))
        t.become(as_tensor(value))
        self.version = storage.version

    def may_be_rebound(self) -> bool:
        """Whether the root is a Parameter that a transform may have bound to another value."""
        return isinstance(self.root, Parameter) and bool(self.context or ACTIVE.get())

    def static_args(self) -> tuple[OpArgument, ...]:
        """`args` with 0 for each traced index, which gives the same shape and strides."""
        if self.op is getitem and len(self.args) > 1:
            return (fill(self.args[0], [0] * len(self.args)),)
        return self.args


def lineage(t: Tensor, done: Callable[[View], bool] | None = None) -> list[View]:
    """The steps that lead to `t` from its root, or from its nearest ancestor that is `done`."""
    steps = []
    while type(alias := t.aliasing) is View and not (done and done(alias)):
        steps.append(alias)
        t = alias.parent
    return steps[::-1]


def joined_with_parents(parent: Tensor, key: Key) -> tuple[Tensor, Key]:
    """The furthest ancestor of which `parent[key]` is a single slice, and that slice's key.

    Without this, `a = a[1:]` in a loop would make a chain that each write has to climb.
    """
    while type(above := parent.aliasing) is View and above.op is getitem and len(above.args) == 1:
        if not (joined := joined_key(above.parent.shape, above.args[0], key)):
            break
        parent, key = above.parent, joined
    return parent, key


def _applied(steps: Sequence[View], x: Array) -> Array:
    for step in steps:
        x = step.op(x, *step.args)
    return x


def root_of(t: Tensor) -> Tensor:
    """The Tensor whose memory NumPy would keep `t` in."""
    return t if t.aliasing is None else t.aliasing.root_of(t)


def storage_of(root: Tensor) -> Storage:
    """The `Storage` of a Tensor that is not a view. The first call creates it."""
    if not isinstance(root.aliasing, Storage):
        new = Storage(root)
        if root.aliasing is None or root.is_weak:  # Another thread may have been quicker.
            root.aliasing = new
    assert isinstance(root.aliasing, Storage)
    return root.aliasing


def has_whole_elements(t: Tensor) -> bool:
    """Whether each element of the view `t` is one of its root's, and not a part such as `.real`."""
    alias: Any = t.aliasing
    if t.dtype != alias.root.dtype:
        return False
    return alias.writable or all(step.op is not reinterpret for step in lineage(t))


def positions(t: Tensor) -> Array:
    """For each element of `t`, its index in the flattened root."""
    steps = lineage(t, lambda step: step.positions is not None)
    start = steps[0].parent if steps else t
    found = start.aliasing.positions if type(start.aliasing) is View else None
    if found is None:
        found = _root_positions(start)
    for step in steps:
        found = step.positions = found if step.op.elementwise else step.op(found, *step.args)
    return found


def _root_positions(root: Tensor) -> Array:
    storage = storage_of(root)
    if storage.positions is None:
        # The grid is laid out like the root, so that each view of it is a view too, and is free.
        order = slowest_first(root.shape, storage.strides)
        grid = np.arange(root.size).reshape(root.shape).transpose(order)
        storage.positions = constant(np.asarray(grid, order="C"), root).transpose(inverse(order))
    return storage.positions


def index_in_root(
    t: Tensor, key: Key, indices: Sequence[Array]
) -> tuple[Tensor, Key, Sequence[Array]]:
    """The root of `t`, and the key and indices that select the elements of `t[key]` in it."""
    while type(alias := t.aliasing) is View and alias.op is getitem:  # Slices compose cheaply.
        if key == (...,):
            t, key, indices = alias.parent, alias.args[0], alias.args[1:]
        elif joined := joined_key(alias.parent.shape, alias.args[0], key):
            t, key = alias.parent, joined
        else:
            break
    if type(alias) is not View:
        return t, key, indices
    flat, root = getitem(positions(t), key, *indices), alias.root
    if not root.shape:
        return root, (SLOT,), [flat]  # This indexes the root as if it had the shape (1,).
    if isinstance(flat, np.intp):
        return root, unraveled(int(flat), root.shape), ()
    with backend.at(flat):
        return root, (SLOT,) * root.ndim, unraveled(flat, root.shape)


def read_part(x: Tensor, key: Key, indices: Sequence[Array]) -> Array:
    """`x[key]`, without sharing memory that later writes to `x` could otherwise reuse."""
    storage = x.aliasing
    if not isinstance(storage, Storage):
        return getitem(x, key, *indices)
    indices = settled(indices)
    with storage.lock:
        if not storage.sole:
            return getitem(x, key, *indices)
        out = as_tensor(getitem(storage.borrow(x), key, *indices))
        return out if _shares_nothing(out) or any(i.ndim for i in indices) else clone(out)


def settled(operands: Sequence[Array]) -> Sequence[Array]:
    """The present values of operands that may be stale views. Call it before taking a lock."""
    return operands and [
        as_constant(current(x), None) if isinstance(x, Tensor) else x for x in operands
    ]


def _shares_nothing(t: Tensor) -> bool:
    """Whether `t` is a NumPy scalar, with no batch of tangents that could be a view."""
    eager = t.traced_by.differentiates or t.traced_by is UNTRACKED
    return eager and isinstance(t.primal, np.generic) and type(possible_tangent(t)) is not Tensor


def possible_tangent(t: Tensor) -> object:
    """The note on `t`, without a mask. In forward mode that is a tangent, which writes change too.

    Forward mode is a layer above this one, so the note is read without asking its trace.
    """
    note = t.trace_note
    return note.value if type(note) is Partial else note
