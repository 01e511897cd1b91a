"""Keeps the tracked values that have been written to plain arrays.

Note [Shadows]
--------------
`np.zeros(3)` gives an ndarray, which cannot hold a Tensor. It stays an ndarray all the same, so its
identity, its views and whoever else holds it need no care. A tracked write goes to the *shadow* of
the array's memory, and leaves a *placeholder*, a special NaN, in the element itself:

    the user's code         the array             its shadow
    out = np.zeros(3)       [0.0, 0.0, 0.0]
    out[1:] = x             [0.0, NaN, NaN]       [-, x[0], x[1]]
    out[2] = 5.0            [0.0, NaN, 5.0]       [-, x[0], -]
    out.sum()               sum(where([False, True, False], the shadow, the array))

The array itself thus says which of its elements are tracked. Any code may overwrite one with a
constant, compiled code too, and a part with no placeholder is an ordinary array. Followed code
reads and writes through `buffers`. Code that reads a tracked element in another way gets NaN, and
not a number that has silently lost its derivative.

When the last trace that tracks a shadow's values closes, they are copied into the array.
"""

from __future__ import annotations

import functools
import math
import threading
import weakref
from collections.abc import Sequence

import numpy as np

from autograd.core.fields import ShadowFields
from autograd.core.tensor import UNTRACKED, Tensor, Trace, as_tensor, current, twin, untracked, wrap
from autograd.core.types import Array, DType, NDArray, Shape
from autograd.engine.mutation import views
from autograd.engine.mutation.grids import as_slices
from autograd.engine.mutation.keys import unraveled
from autograd.engine.mutation.placeholders import as_bits, placeholder
from autograd.kernels import backend
from autograd.ops.array.indexing import SLOT, Key, getitem
from autograd.ops.families import constant, zeros
from autograd.ops.shape import cast, expand, inverse, permuted, reshape

SHADOWS: dict[int, Shadow] = {}  # By the id of the array that owns the memory.
_INDEX_SIZE = np.dtype(np.intp).itemsize


class Shadow(ShadowFields):
    """The tracked values in the memory of one array, as real numbers of `dtype`.

    An element is known by its *position*, which counts from the lowest address. A *grid* is an
    array of positions.

    Attributes:
        shape: The shape of the Tensor that holds the values. It is the owner's where possible, so
            that a slice of the owner is a slice of that Tensor.
        scalars: By position, the elements that were last written or read singly. A loop over
            elements thereby records no op for its indexing.
        uses: The number of reads and writes so far.
    """

    made = 0  # The number of shadows so far.

    def __init__(self, owner: NDArray, dtype: DType) -> None:
        key = id(owner)
        Shadow.made += 1
        self.owner = weakref.ref(owner, lambda _: SHADOWS.pop(key, None))
        self.dtype, self.bits = dtype, placeholder(dtype, Shadow.made)
        self.placeholder = self.bits.view(dtype.newbyteorder("="))
        self.start, end = backend.bounds_of(owner)
        # A field of a record need not be aligned.
        self.unit = 1 if owner.dtype.names else dtype.itemsize
        self.shape: Shape = ((end - self.start) // self.unit,)
        if owner.flags.forc and owner.dtype.kind in "fc" and owner.real.dtype == dtype:
            self.shape = owner.shape if owner.flags.c_contiguous else owner.shape[::-1]
            self.shape = self.shape + (2,) * (owner.dtype.kind == "c") or (1,)
        # The compiled core works on a shadow of doubles, and finds its placeholders by `pattern`.
        is_aligned = backend.on_host(owner) and owner.flags.aligned
        self.is_of_doubles = is_aligned and dtype == owner.dtype == np.float64
        self.pattern = int(self.bits) if self.is_of_doubles else 0
        self.scalars: dict[int, Tensor] = {}
        self.uses = 0
        self._owner_grid: NDArray | None = None
        self.values: Tensor | None = None
        self.unsaved: dict[int, Tensor] = {}  # Those of `scalars` that `values` lacks.
        self.writer: Trace | None = None  # The trace that was last told of this shadow.
        self.lock = threading.RLock()

    @functools.cached_property
    def _positions(self) -> NDArray:
        return np.arange(math.prod(self.shape))

    def grid(self, x: NDArray) -> NDArray:
        """The position of each element of `x`, which is a real view of this memory."""
        is_owner, known = x is self.owner(), self._owner_grid
        if is_owner and known is not None and known.shape == x.shape:
            return known
        offset = (backend.address_of(x) - self.start) // self.unit * _INDEX_SIZE
        strides = [step // self.unit * _INDEX_SIZE for step in x.strides]
        grid = np.ndarray(x.shape, np.intp, self._positions, offset, strides)
        if is_owner:
            self._owner_grid = grid
        return grid

    def element(self, position: int) -> Tensor:
        """The tracked value at one position."""
        self.uses += 1
        found = self.scalars.get(position)
        if found is None:
            with self.lock:
                key = unraveled(int(position), self.shape)
                found = as_tensor(views.copied(self.saved(), key, ()))
                self.scalars[position] = found
        return found

    def set_element(self, position: int, value: Tensor) -> None:
        """Store a current scalar of the right dtype. The caller writes the placeholder."""
        self.uses += 1
        if value.traced_by is not self.writer:
            self.settle_with(value.traced_by)
        with self.lock:
            self.scalars[position] = self.unsaved[position] = value

    def gather(self, grid: NDArray) -> Array:
        """The values at the positions `grid`. Those of untracked elements mean nothing."""
        self.uses += 1
        with self.lock:
            values = self.saved()
            if self._is_everything(grid):
                return _reshaped(twin(current(values)), grid.shape)
            if (sliced := self._as_slices(grid)) is None:
                return views.copied(values, *self._as_indices(grid))
            key, axes = sliced
            part = views.copied(values, key, ())
        return _reshaped(permuted(part, inverse(axes)), grid.shape)

    def scatter(self, grid: NDArray, value: Tensor) -> None:
        """Store a current Tensor that broadcasts to `grid`. The caller writes the placeholders."""
        self.uses += 1
        value = as_tensor(cast(value, self.placeholder.dtype))
        with self.lock:
            if self._is_everything(grid) and value.shape == grid.shape and value.shape:
                self.values, self.unsaved = twin(as_tensor(_reshaped(value, self.shape))), {}
            elif (sliced := self._as_slices(grid)) is None:
                views.write(self.saved(), *self._as_indices(grid), value)
            else:
                key, axes = sliced
                part: Array = value
                if value.shape:
                    long_axes = tuple(n for n in grid.shape if n > 1)
                    part = permuted(_reshaped(expand(value, grid.shape), long_axes), axes)
                views.write(self.saved(), key, (), part)
            self.scalars = {}

    def saved(self) -> Tensor:
        """The Tensor of all values, after the scalars that were written have been added to it."""
        if self.values is None:
            self.values = untracked(zeros(self.shape, self.placeholder.dtype, self._memory()))
        if len(self.unsaved) == 1:
            position, value = self.unsaved.popitem()
            views.write(self.values, unraveled(int(position), self.shape), (), value)
        elif self.unsaved:
            grid, parts = np.array(list(self.unsaved)), list(self.unsaved.values())
            views.write(self.values, *self._as_indices(grid), np.stack(parts))
            self.unsaved = {}
        return self.values

    def _memory(self) -> NDArray:
        owner = self.owner()
        assert owner is not None  # The caller holds a view of it.
        return owner

    def _is_everything(self, grid: NDArray) -> bool:
        """Whether `grid` lists each position, in order."""
        whole = self._positions
        return grid.size == whole.size and grid.base is whole and grid.flags.c_contiguous

    def _as_indices(self, grid: NDArray) -> tuple[Key, Sequence[Array]]:
        indices = unraveled(grid, self.shape)
        return (SLOT,) * len(indices), [constant(np.array(i), self._memory()) for i in indices]

    def _as_slices(self, grid: NDArray) -> tuple[Key, tuple[int, ...]] | None:
        if grid.base is not self._positions:
            return None
        strides = [step // _INDEX_SIZE for step in grid.strides]
        return as_slices(self.shape, grid.item(0), grid.shape, strides)

    def settle_with(self, trace: Trace) -> None:
        """Have `settle` called when `trace` closes."""
        self.writer = trace
        trace.host(self)

    def settle(self) -> None:
        """Take the closed traces off the values, and give the array those that no trace tracks."""
        owner = self.owner()
        if owner is None:
            return
        with self.lock:
            self.writer = None
            values = None if self.values is None else _outliving(self.values)
            singles = {position: _outliving(x) for position, x in self.unsaved.items()}
            self.values, self.unsaved, self.scalars = values, singles, dict(singles)
            tracked = [x for x in (values, *singles.values()) if x is not None]
            traces = {x.traced_by for x in tracked} - {UNTRACKED}
            for trace in traces:
                self.settle_with(trace)
            if not traces and SHADOWS.get(id(owner)) is self:
                self._write_back(owner)
                del SHADOWS[id(owner)]

    def _write_back(self, owner: NDArray) -> None:
        with backend.at(owner):
            plain = backend.zeros(self._positions.shape, self.placeholder.dtype, owner)
            if self.values is not None:
                plain.reshape(self.shape)[...] = self.values.primal
            for position, x in self.unsaved.items():
                plain[int(position)] = x.primal
            for part in _real_views(owner, self.dtype):
                grid = constant(np.array(self.grid(part)), owner)
                np.copyto(part, plain[grid], where=as_bits(part) == self.bits)


def _outliving(t: Tensor) -> Tensor:
    """`t` without the layers of closed traces. Of a batch, as after a loop, the last is left."""
    while t.traced_by.closed:
        value = t.primal
        if t.traced_by.batched:
            value = getitem(value, (-1,)) if value.shape[0] else zeros(t.shape, t.dtype, value)
        t = as_tensor(value)
    return wrap(t.primal, t.traced_by, t.trace_note)


def _real_views(owner: NDArray, dtype: DType) -> list[NDArray]:
    """Writable views of `owner` that together have all its real numbers of `dtype`."""
    if owner.dtype.names:
        return [part for name in owner.dtype.names for part in _real_views(owner[name], dtype)]
    if not backend.is_writable(owner):  # It has been made read-only since the write.
        owner.setflags(write=True)
        writable = owner.view()
        owner.setflags(write=False)
        owner = writable
    if owner.dtype.kind == "c":
        return _real_views(owner.real, dtype) + _real_views(owner.imag, dtype)
    if owner.dtype == dtype:
        return [owner]
    if not owner.flags.forc:
        return []
    memory = owner.ravel("K").view(np.uint8)
    return [memory[: memory.size - memory.size % dtype.itemsize].view(dtype)]


def _reshaped(x: Array, shape: Shape) -> Array:
    return x if x.shape == shape else reshape(x, shape)
