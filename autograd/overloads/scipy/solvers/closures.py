"""Swaps the tracked values that a solver's arguments can reach for others, and back.

A function may get tracked values from `args`, a closure, a global, an attribute or a Module. They
are swapped where they lie, so SciPy gets the user's own function, and runs it at its usual speed.
A tracked value that the search misses reaches SciPy as a Tensor, which raises.

The derivative needs further calls of the function. Each starts from the state that the objects had
before the solve, and is undone afterwards, so a counter, a log or a generator sees only SciPy's own
calls. `stores` deals with what those have left behind.
"""

import contextlib
import functools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from autograd.core import objects
from autograd.core.parameter import Parameter, Rereading
from autograd.core.plain import is_inexact
from autograd.core.tensor import (
    ACTIVE,
    UNTRACKED,
    Tensor,
    as_constant,
    as_tensor,
    current,
    layers,
    plain_value,
    raw,
    twin,
)
from autograd.core.types import Array, NDArray
from autograd.engine.batching import is_batched
from autograd.engine.mutation import buffers, views
from autograd.engine.mutation.shadows import SHADOWS
from autograd.engine.randomness import GENERATORS, Generator, rewound
from autograd.kernels import backend
from autograd.overloads.scipy.solvers.holders import (
    INERT,
    Holder,
    fixed_parts,
    holders_of,
    is_users,
    rebuilt,
    tracked_in,
)
from autograd.overloads.scipy.solvers.stores import Workspaces
from autograd.source.lifting import is_plain_array


class Closure:
    """All that the dict `arguments` can reach.

    Attributes:
        values: The tracked values among that, as they are now.
        plain: Their plain values.
    """

    def __init__(self, arguments: dict[str, Any]) -> None:
        self._holders: list[Holder] = []
        self._first: list[dict[Any, Any]] = []
        self._caches: list[Any] = []
        self._sources: dict[int, Tensor | NDArray] = {}  # The objects that have the `values`.
        self._places: list[tuple[Holder, Any, Any]] = []
        self._stand_ins: dict[int, Any] = {}  # By the id of a Tensor, in the latest swap.
        self._generators: list[Generator] = []
        self._workspaces = Workspaces()
        # Where the further calls have stored a tracked value, and if it came from the unknowns.
        self._stored: dict[tuple[Holder, Any], bool] = {}
        self.values: list[Tensor] = []
        for x in objects.walk([arguments], self._parts):
            self._workspaces.meet(x)
            if isinstance(x, GENERATORS) and not isinstance(x, random.SystemRandom):
                self._generators.append(x)
            if isinstance(x, Tensor) or (SHADOWS and is_plain_array(x)):
                self._meet(x)
        self.plain = [raw(t) for t in self.values]
        for holder, contents in zip(self._holders, self._first, strict=True):
            self._places += [
                (holder, key, x)
                for key, x in contents.items()
                if rebuilt(x, lambda t: None) is not x
            ]

    def _parts(self, x: object) -> list[object]:
        if isinstance(x, functools._lru_cache_wrapper) and is_users(x.__module__):
            self._caches.append(x)
        found = fixed_parts(x)
        for holder in holders_of(x):
            self._holders.append(holder)
            self._first.append(holder.contents())
            found += [y for y in self._first[-1].values() if type(y) not in INERT]
        boxed = [y for y in found if type(y) is np.ndarray and y.dtype == object and y.ndim]
        return found + [z for y in boxed for z in self._parts(y)]

    def _meet(self, x: Any) -> None:
        if id(x) in self._sources or not (isinstance(x, Tensor) or buffers.holds_tracked(x)):
            return
        t = twin(current(x if isinstance(x, Tensor) else as_tensor(buffers.read(np.asarray(x)))))
        if t.traced_by is UNTRACKED:
            as_constant(t, ACTIVE.get())  # It raises if a requested weight has gone into `t`.
        else:
            self._sources[id(x)] = x
            self.values.append(t)

    @functools.cached_property
    def order(self) -> int:
        """The number of derivatives that are being taken of the values."""
        traces = {layer.traced_by for t in self.values for layer in layers(t)}
        return sum(trace.differentiates for trace in traces)

    @functools.cached_property
    def precision(self) -> float:
        """The rounding error of the least precise of the values."""
        return max((float(np.finfo(x.dtype).eps) for x in self.plain if is_inexact(x)), default=0)

    @contextlib.contextmanager
    def swapped(self, values: Sequence[Array], copied: Sequence[Tensor] = ()) -> Iterator[None]:
        """Put `values` in the places of the tracked ones, for a block whose effects stay.

        The `copied` Tensors are replaced too, by copies.
        """
        pairs = list(zip(self._sources.values(), values, strict=True))
        made = {id(x): _in_form_of(x, y) for x, y in pairs if type(x) is Tensor}
        made |= {id(x): twin(current(x)) for x in copied}
        weights = {x.weight_origin: as_tensor(y) for x, y in pairs if isinstance(x, Parameter)}

        self._stand_ins = made

        def new(t: Tensor) -> object:
            return made[id(t)] if id(t) in made else t

        given = [(holder, key, x, rebuilt(x, new)) for holder, key, x in self._places]
        arrays = [(x, y, buffers.read(np.asarray(x))) for x, y in pairs if is_plain_array(x)]
        try:
            for holder, key, _, y in given:
                holder.put(key, y)
            for x, y, _ in arrays:
                _overwrite(x, y)
            with Rereading(weights) if weights else contextlib.nullcontext():
                yield
        finally:
            for holder, key, x, y in given:
                if holder.contents().get(key) is y:
                    holder.put(key, x)
            for x, _, before in arrays:
                _overwrite(x, before)
            for cache in self._caches if self.values else ():
                cache.cache_clear()  # Its results may have come from the stand-ins.

    @contextlib.contextmanager
    def plainly(self) -> Iterator[None]:
        """A block in which each tracked value is replaced by its plain one, for SciPy's run."""
        with self.swapped(self.plain):
            yield
            if self.values:
                self._workspaces.keep(self._stand_ins)

    @contextlib.contextmanager
    def aside(self, values: Sequence[Array] | None = None) -> Iterator[None]:
        """A block that starts from the first state, with `values` if given, and is then undone.

        An attribute that the solve has filled, as a cache is, has a plain value. If the block fills
        it from the tracked values alone, then that stays.
        """
        # A Tensor that the function writes to must not keep the values of a batch that has ended.
        arrays = self._workspaces.arrays.items()
        copied = [x for key, x in arrays if type(x) is Tensor and key not in self._sources]
        is_swapped = values is not None or copied or self._workspaces.has_written_tensor()
        later = [holder.contents() for holder in self._holders]
        states = list(zip(self._holders, self._first, later, strict=True))
        for holder, first, after in states:
            holder.restore(first, after)
        try:
            with (
                self.swapped(self.values if values is None else values, copied)
                if is_swapped
                else contextlib.nullcontext(),
                rewound(self._generators) if self._generators else contextlib.nullcontext(),
            ):
                yield
                if values is self.plain:
                    self._workspaces.watch(self._stand_ins)
        finally:
            for holder, first, after in states:
                now = holder.contents()
                for key in holder.replaced_keys(first, now):
                    if key in after and self._is_cached(holder, key, now[key], values):
                        if _is_same_cache(first.get(key), now[key], after[key]):
                            after[key] = now[key]
                holder.restore(after, now)

    def _is_cached(self, holder: Holder, key: Any, x: Any, values: Sequence[Array] | None) -> bool:
        """Note that a block has stored `x`. Tell if it came from the real tracked values alone."""
        tensors = [] if type(x) in INERT else tracked_in(x)
        if not tensors:
            return False
        is_a_batch = any(map(is_batched, tensors))
        varies = values is self.plain or is_a_batch or self._stored.get((holder, key), False)
        self._stored[holder, key] = varies
        return values is None and not varies

    def settle(self, undefined: Callable[[Any], Any]) -> None:
        """After the last call: make the stored values without a derivative `undefined`."""
        for holder, key in self._stored:
            x = holder.contents().get(key)
            if x is not None and not tracked_in(x):
                holder.put(key, undefined(x))
        self._workspaces.settle(undefined)

    def bound(self, fn: Callable[..., Any], values: Sequence[Array] | None) -> Callable[..., Any]:
        """`fn`, with each call made `aside`."""

        def call(*args: object) -> Any:
            with self.aside(values):
                return fn(*args)

        return call


def _in_form_of(model: Tensor, y: Any) -> object:
    """A copy of `y` that is an array, a NumPy scalar or a Python number as `model` is."""
    if isinstance(y, Tensor):
        t = twin(current(y))
        t.is_weak = model.is_weak
        return t
    if model.is_weak:
        return y.item()
    return y[()] if views.is_scalar(model) else backend.copy(y) if y.ndim else np.array(y)


def _overwrite(x: NDArray, value: Array) -> None:
    is_writable = backend.is_writable(x)
    x.flags.writeable = True
    buffers.put(np.asarray(x), ..., value)
    x.flags.writeable = is_writable


def _is_same_cache(first: object, x: Any, plain: Any) -> bool:
    """Whether the tracked `x` can replace the `plain` value that the solve has stored over `first`.

    Numbers must be equal. Another object, such as a spline, must have filled an empty place.
    """
    if isinstance(x, Tensor | np.ndarray | tuple | list):
        return _is_tracked_copy(x, plain)
    return first is None and type(x) is type(plain)


def _is_tracked_copy(x: Any, plain: Any) -> bool:
    if isinstance(x, tuple | list) and type(plain) is type(x) and len(x) == len(plain):
        return any(map(_is_tracked_copy, x, plain))
    t = buffers.read(x) if SHADOWS and type(x) is np.ndarray else x
    if not isinstance(t, Tensor):
        return False
    is_numeric = isinstance(plain, float | complex | np.ndarray | np.generic | Tensor)
    return is_numeric and buffers.is_tracked(t) and np.array_equal(raw(t), plain_value(plain))


@contextlib.contextmanager
def isolated() -> Iterator[None]:
    """A block of plain work, of which the running traces hear nothing."""
    token = ACTIVE.set(None)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        ACTIVE.reset(token)
