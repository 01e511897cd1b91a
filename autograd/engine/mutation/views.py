"""Views and writes with NumPy's meaning, on top of values that never change.

A write gives its root Tensor a new value. A view remembers how it was taken, and takes itself
again when it finds that its root has moved on. A write to a view goes to the root.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.core.parameter import Parameter, read
from autograd.core.partial import value_of
from autograd.core.storage import (
    Storage,
    dense_strides,
    keep_strides,
    reshaped_in_place,
    slowest_first,
    strided_model,
    strides_of,
)
from autograd.core.tensor import (
    ACTIVE,
    UNTRACKED,
    Aliasing,
    Tensor,
    Trace,
    as_constant,
    as_tensor,
    current,
    raw,
    to_plain,
    untracked,
)
from autograd.core.types import Array, Shape
from autograd.engine.mutation.keys import joined_key, unraveled
from autograd.kernels import backend
from autograd.ops.array.indexing import SLOT, Key, fill, getitem, layout, setitem
from autograd.ops.array.strided import reinterpret
from autograd.ops.elementwise import arithmetic
from autograd.ops.elementwise.selection import where
from autograd.ops.families import constant, zeros
from autograd.ops.shape import broadcast_to, cast, clone, inverse, reshape, transpose

_NEVER = -1  # the version of a view that has not been taken yet
_SMALL = 4  # a view is worth copying if its root is more than this many times as large
_new, _ndarray = object.__new__, np.ndarray


class View(Aliasing):
    """On a Tensor that is `op(parent, *args)` for as long as it lives."""

    __slots__ = ("args", "context", "op", "parent", "positions", "root", "version", "writable")
    parent: Tensor
    op: Op
    args: tuple[Any, ...]
    root: Tensor
    writable: bool
    version: int  # of the root, when the view was last taken
    context: Trace | None  # a view of a Parameter keeps reading it as it did where it was made
    positions: Any

    def is_current(self) -> bool:
        storage: Any = self.root.aliasing
        return self.version == (0 if storage is None else storage.version)

    def root_of(self, t: Tensor) -> Tensor:
        return self.root

    def settle(self, t: Tensor) -> Tensor:
        if self.is_current():
            return t
        storage: Any = self.root.aliasing
        with storage.lock:
            self._take_again(t, storage)
        return t

    def _take_again(self, t: Tensor, storage: Storage) -> None:
        root = self.root
        steps = lineage(t, View.is_current)
        top = steps[0].parent
        if top is not root:
            value = _taken(top, steps)
        elif isinstance(root, Parameter) and _is_bound(steps[0]):
            value = _taken(read(root, steps[0].context), steps)
        elif t.size * _SMALL >= root.size or not root.shape:
            value = _taken(current(root), steps)
        elif len(steps) > 1 and _holds_elements(t):
            # In one step, since the gradient of each step on the way would cost its whole size.
            value = _read(*_in_root(t, (...,), ()))
        elif storage.sole:
            value = clone(_taken(storage.borrow(root), steps))  # the root goes on writing in place
        else:
            value = _taken(current(root), steps)
        value = as_tensor(value)
        t.become(value)
        self.version = storage.version


def lineage(t: Tensor, done: Callable[[View], bool] | None = None) -> list[View]:
    """The steps to `t` from its root, or from the nearest view above it that is `done`."""
    steps = []
    while type(alias := t.aliasing) is View and not (done and done(alias)):
        steps.append(alias)
        t = alias.parent
    return steps[::-1]


def _is_bound(first: View) -> bool:
    """Whether the root is a Parameter that a transform may have bound to something else."""
    return isinstance(first.root, Parameter) and bool(first.context or ACTIVE.get())


def _taken(x: Array, steps: Sequence[View]) -> Array:
    for step in steps:
        x = step.op(x, *step.args)
    return x


def view(op: Op, x: Array, *args: Any, writable: bool = True) -> Array:
    """`op(x, *args)`, where NumPy would return a view of `x`."""
    if type(x) is not Tensor and not isinstance(x, Tensor):
        return _of_plain_array(op, x, args, writable)
    if (type(x.primal) is not _ndarray or x.traced_by.batched) and is_scalar(x):
        return op(x, *args)
    alias = _new(View)  # filled in here, since every slice and transpose pays for a call
    above: Any = x.aliasing
    storage: Any
    if type(above) is View:
        alias.root = above.root
        alias.writable = writable and above.writable
        storage = above.root.aliasing
    else:
        alias.root = x
        alias.writable = writable
        storage = above
    alias.parent = x
    alias.op = op
    alias.args = args
    alias.positions = None
    alias.context = ACTIVE.get()
    if storage is None:
        alias.version = 0
        out = x.traced_by.unary(op, x, args[0]) if len(args) == 1 else op(x, *args)
    else:
        with storage.lock:
            if _can_wait(x, alias, storage):
                alias.version = _NEVER
                out = op.forward(zeros(x.shape, x.dtype, x), *_static(alias))
            else:
                alias.version = storage.version
                out = op(x, *args)
    if type(out) is not Tensor:
        out = untracked(out)
    out.aliasing = alias
    return out


def _of_plain_array(op: Op, x: Array, args: Sequence[Any], writable: bool) -> Array:
    if op is broadcast_to:  # the op copies a small array, since that is quicker
        return np.broadcast_to(x, *args)
    out = op(x, *args)
    return out if writable or type(out) is not _ndarray else backend.read_only(out)


def _can_wait(x: Tensor, alias: View, storage: Storage) -> bool:
    """Whether to put off taking a view, which must cost nothing if it is only written to."""
    if isinstance(alias.root, Parameter) and alias.context is not None:
        return False
    return storage.sole if x is alias.root else not x.aliasing.is_current()  # type: ignore[union-attr]


def _static(step: View) -> tuple[Any, ...]:
    """The step's arguments with 0 for each traced index, which gives the same shape and strides."""
    if step.op is getitem and len(step.args) > 1:
        return (fill(step.args[0], [0] * len(step.args)),)
    return step.args


def is_scalar(t: Tensor) -> bool:
    """Whether NumPy would have a scalar here, which cannot be written to, and not an array."""
    if t.aliasing is not None:
        return t.is_weak
    if t.shape:
        return False
    value = raw(t)
    return isinstance(value, np.generic) or value.ndim > 0 or backend.on_device(value)


def is_number(t: Array) -> bool:
    """Whether `t` stands for a Python number."""
    return isinstance(t, Tensor) and t.is_weak


def is_writable(t: Tensor) -> bool:
    return t.aliasing.writable if type(t.aliasing) is View else not is_scalar(t)


def root_of(t: Tensor) -> Tensor:
    return t if t.aliasing is None else t.aliasing.root_of(t)


def as_own_array(t: Tensor) -> Tensor:
    """A Tensor with the value of the scalar `t` that can be written to, like a 0-d array."""
    out = Tensor(t)
    _storage(out)
    return out


def strides(t: Array) -> tuple[int, ...]:
    """The strides, in elements, that `t` would have in NumPy."""
    alias = t.aliasing if isinstance(t, Tensor) else None
    if type(alias) is not View:
        return alias.strides if isinstance(alias, Storage) else strides_of(t)
    blank = strided_model(alias.root.shape, strides(alias.root))
    for step in lineage(t):
        if step.op is broadcast_to:
            blank = np.broadcast_to(blank, *step.args)
        elif step.op is reinterpret:
            return strides_of(current(t))
        elif step.op is reshape:
            blank = reshaped_in_place(blank, *step.args)
            if blank is None:  # the root is a broadcast, which `strides_of` takes to be dense
                return strides_of(current(t))
        elif step.op.elementwise:  # the real or imaginary parts
            blank = strided_model(blank.shape, [2 * n for n in blank.strides])
        else:
            blank = step.op.forward(blank, *_static(step))
    return blank.strides


def _as_in_numpy(x: Array) -> Any:
    """The array under `x` if it is laid out as NumPy's would be, as most are. Otherwise None."""
    if not isinstance(x, Tensor):
        return x
    root = x.aliasing.root if type(x.aliasing) is View and x.aliasing.writable else x
    return raw(x) if root.aliasing is None and raw(root).flags.forc else None


def laid_out_as(t: Tensor, x: Array) -> Tensor:
    """The new Tensor `t`, which a function gets for its argument `x`, with the layout of `x`.

    That decides whether `reshape` and `ravel` give views, and so which arrays a write reaches.
    """
    if not x.ndim or (is_plainly_contiguous(x) and raw(t).flags.c_contiguous):
        return t
    return keep_strides(t, strides(x))


def is_plainly_contiguous(x: Array) -> bool:
    """True only if `x` is in C order. It is the quick answer for most arrays."""
    value = _as_in_numpy(x)
    if value is None:
        return isinstance(x.aliasing, Storage) and x.aliasing.c_order
    return bool(value.flags.c_contiguous)


def reshaped(x: Array, shape: Shape) -> Array:
    """`x` in another shape: a view wherever NumPy would give one."""
    if not is_plainly_contiguous(x) and x.ndim > 1:
        model = _as_in_numpy(x)
        if type(model) is not _ndarray or model.ndim != x.ndim or 0 in model.strides:
            model = strided_model(x.shape, strides(x))
        if reshaped_in_place(model, shape) is None:
            return reshape(x, shape)
    return view(reshape, x, shape)


def _storage(root: Tensor) -> Storage:
    if not isinstance(root.aliasing, Storage):
        new = Storage(root)
        if root.aliasing is None or root.is_weak:  # unless another thread was quicker
            root.aliasing = new
    assert isinstance(root.aliasing, Storage)
    return root.aliasing


def positions(t: Tensor) -> Array:
    """For each element of `t`, its index in the flattened root."""
    steps = lineage(t, lambda step: step.positions is not None)
    top = steps[0].parent if steps else t
    holder = top.aliasing if type(top.aliasing) is View else _storage(top)
    if holder.positions is None:
        # Laid out like the root, so that each step below is a view and costs nothing.
        order = slowest_first(strides(top))
        grid = np.arange(top.size).reshape(top.shape).transpose(order)
        holder.positions = constant(np.asarray(grid, order="C"), top).transpose(inverse(order))
    found = holder.positions
    for step in steps:
        found = step.positions = found if step.op.elementwise else step.op(found, *step.args)
    return found


def _in_root(t: Tensor, key: Key, indices: Sequence[Array]) -> tuple[Tensor, Key, Sequence[Array]]:
    """The root of `t`, and the key and indices that find `t[key]` in it."""
    while type(alias := t.aliasing) is View and alias.op is getitem:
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
        return root, (SLOT,), [flat]  # for the root as an array of one
    if type(flat) is np.intp:
        return root, unraveled(int(flat), root.shape), ()
    with backend.at(flat):
        return root, (SLOT,) * root.ndim, unraveled(flat, root.shape)


def index(x: Array, key: Key, indices: Sequence[Array]) -> Array:
    """`x[key]`: a view, a scalar or a copy, as in NumPy."""
    if not isinstance(x, Tensor):
        return getitem(x, key, *indices)
    for i in indices:
        if not isinstance(i, Tensor) or not is_scalar(i):
            return copied(x, key, indices)
    if set(map(type, key)) <= {int, str} and len(key) >= x.ndim:
        return copied(x, key, indices)
    # A batched or compiled integer gives a view, as a plain one does.
    return view(getitem, x, key, *indices)


def copied(x: Tensor, key: Key, indices: Sequence[Array]) -> Array:
    """`x[key]`, as a scalar or an array that later writes to `x` do not reach."""
    alias = x.aliasing
    if alias is None:
        return getitem(x, key, *indices)
    if type(alias) is View and not alias.is_current() and alias.root.shape and _holds_elements(x):
        first = lineage(x, View.is_current)[0]
        if first.parent is alias.root and not _is_bound(first):
            x, key, indices = _in_root(x, key, indices)
    return _read(x, key, indices)


def _read(x: Tensor, key: Key, indices: Sequence[Array]) -> Array:
    """`x[key]`, in a way that lets `x` go on writing in place."""
    storage = x.aliasing
    if not isinstance(storage, Storage):
        return getitem(x, key, *indices)
    indices = _settled(indices)
    with storage.lock:
        if not storage.sole:
            return getitem(x, key, *indices)
        out = as_tensor(getitem(storage.borrow(x), key, *indices))
        return out if _shares_nothing(out) or any(i.ndim for i in indices) else clone(out)


def _settled(operands: Sequence[Array]) -> Sequence[Array]:
    """The present values of operands that may be views, to be found before a lock is taken."""
    return operands and [
        as_constant(current(x), None) if isinstance(x, Tensor) else x for x in operands
    ]


def _shares_nothing(t: Tensor) -> bool:
    """Whether `t` is a NumPy scalar, with no batch of tangents that could be a view."""
    eager = t.traced_by.differentiates or t.traced_by is UNTRACKED
    return eager and isinstance(t.primal, np.generic) and type(value_of(t.trace_note)) is not Tensor


def _holds_elements(t: Tensor) -> bool:
    """Whether each element of the view `t` is one of its root's, and not a part of one."""
    alias: Any = t.aliasing
    if t.dtype != alias.root.dtype:
        return False
    return alias.writable or all(step.op is not reinterpret for step in lineage(t))


def write(x: Array, key: Key, indices: Sequence[Array], value: Array, op: Op = setitem) -> None:
    """`x[key] = value`, or with `index_add` as the op, `np.add.at(x, key, value)`."""
    if not isinstance(x, Tensor):
        how = "a write to a plain array"
        op.forward(x, to_plain(value, how), True, key, *[to_plain(i, how) for i in indices])
        return
    if type(x.aliasing) is not Storage:
        require_writable(x)
    # These come first, since each may be a view of what is about to change.
    if isinstance(value, Tensor):
        value = current(value)
        if value.shape[:1] == (1,):
            value = _without_extra_axes(value, x, key, indices)
    indices = _settled(indices)
    if through_view := type(x.aliasing) is View:
        if not _holds_elements(x):
            x, value = _with_other_part(x, key, indices, value, op)
        x, key, indices = _in_root(x, key, indices)
    storage = x.aliasing if type(x.aliasing) is Storage else _storage(x)
    with storage.lock:
        old = storage.borrow(x)
        if indices and key == (SLOT,) and through_view and not old.shape:
            new = reshape(op(reshape(old, (1,)), value, False, key, *indices), ())
        else:
            new = op(old, value, storage.sole and _in_place(x, old, value, indices), key, *indices)
        storage.store(x, as_tensor(new), sole=True)


def require_writable(x: Array) -> None:
    if not isinstance(x, Tensor) or is_writable(x):
        return
    if is_scalar(x):
        raise TypeError("a scalar does not support item assignment: make it an array first")
    raise ValueError("assignment destination is read-only: write to a copy of it")


def _in_place(root: Tensor, old: Tensor, value: Array, indices: Sequence[Array]) -> bool:
    if isinstance(root, Parameter) and ACTIVE.get() is not None:
        return False
    for x in (value, *indices):
        if not isinstance(x, Tensor):
            continue
        simple = x.traced_by is old.traced_by and Tensor not in (
            type(x.primal),
            type(value_of(x.trace_note)),
        )
        # To a trace that only now meets the array it is a constant, which that trace may keep.
        if not simple and not _traces(x) <= _traces(old):
            return False
    return True


def _traces(x: Any) -> set[Trace]:
    found = set()
    while isinstance(x, Tensor):
        if x.traced_by is not UNTRACKED:
            found.add(x.traced_by)
        found |= _traces(value_of(x.trace_note))
        x = x.primal
    return found


def _without_extra_axes(value: Tensor, x: Tensor, key: Key, indices: Sequence[Array]) -> Array:
    """NumPy lets a value have leading axes of one that its destination lacks."""
    extra = value.ndim - layout(x.ndim, key, [i.ndim for i in indices]).ndim
    return (
        reshape(value, value.shape[extra:]) if 0 < extra == value.shape[:extra].count(1) else value
    )


def _with_other_part(
    x: Tensor, key: Key, indices: Sequence[Array], value: Array, op: Op
) -> tuple[Tensor, Array]:
    """The complex array and value for a write to the real or imaginary parts `x`."""
    whole, part = root_of(x), None
    for step in lineage(x):
        if step.op.elementwise:
            part = step.op
        else:
            whole = view(step.op, whole, *step.args)
    value = cast(value, x.dtype)
    kept = copied(whole, key, indices) if op is setitem else x.dtype.type(0)
    if part is arithmetic.real:
        return whole, arithmetic.from_parts(value, kept.imag)
    return whole, arithmetic.from_parts(kept.real, value)


def assign(x: Array, value: Array) -> None:
    """`x[...] = value`, for a `value` that nobody else can write to."""
    if not isinstance(x, Tensor) or type(x.aliasing) is View or is_scalar(x):
        write(x, (...,), (), value)
        return
    value = cast(value, x.dtype)
    if value.shape != x.shape:
        write(x, (...,), (), value)
        return
    storage = _storage(x)
    if len(storage.strides) > 1 and strides_of(value) != storage.strides:
        # What is computed from `x` takes its layout, and that decides what reshapes to a view.
        value = in_order(value, slowest_first(storage.strides))
    value = current(as_tensor(value))
    with storage.lock:
        storage.store(x, value, sole=False)


def assign_where(x: Array, mask: Array, value: Array) -> None:
    """`np.copyto(x, value, where=mask)`. No other thread's write can come in between."""
    value = cast(value, x.dtype)
    if not isinstance(x, Tensor):
        assign(x, where(mask, value, x))
        return
    require_writable(x)
    mask, value = (current(y) if isinstance(y, Tensor) else y for y in (mask, value))
    with _storage(root_of(x)).lock:
        assign(x, where(mask, value, x))


def in_order(x: Array, order: Sequence[int]) -> Array:
    """`x` with its axes in this order in memory, slowest first. It is copied if need be."""
    actual = strides_of(current(x) if isinstance(x, Tensor) else x)
    wanted = dense_strides(x.shape, order)
    if all(n < 2 or a == b for n, a, b in zip(x.shape, actual, wanted, strict=True)):
        return x
    turned = transpose(x, tuple(order))
    flat = reshape(turned, (x.size,))
    if strides_of(flat) != (1,):
        flat = clone(flat)
    return transpose(reshape(flat, turned.shape), inverse(order))


def is_view_at(value: Any, x: Tensor, key: Key) -> bool:
    """Whether `value` is `x[key]` itself, as at the end of `x[key] += y`."""
    alias = value.aliasing if isinstance(value, Tensor) else None
    if type(alias) is not View or alias.parent is not x or alias.op is not getitem:
        return False
    return alias.writable and len(alias.args) == 1 and alias.args[0] == key
