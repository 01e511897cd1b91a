"""Gives plain values to the objects in which a call has stored tracked ones.

Other people's code keeps state: a filter its covariance, a calculator its last result. Those
objects must go on working after the call, in code that has never heard of a Tensor. So the hooks
note what followed code stores to, and when the outermost derivative ends, the Tensors there become
arrays and numbers.

That is done only after a call that has converted a tracked value, as `np.asarray(t)` does. Any
other call was written with Tensors in mind, and may count on finding them afterwards.

`engine.survivors` warns when a stored value serves a later call as a cache. For that it needs the
Tensor, so `recalled` puts the Tensor back for a call that has the same inputs.
"""

from __future__ import annotations

import collections
import contextlib
import gc
import itertools
import sys
import types
import weakref
from collections.abc import Callable, Collection
from contextvars import ContextVar, Token
from typing import Any, NamedTuple

import numpy as np

from autograd.core.tensor import UNTRACKED, Tensor, layers, raw, twin
from autograd.engine import survivors
from autograd.engine.differentiating import Differentiating
from autograd.engine.mutation import buffers, views
from autograd.kernels import backend

_PRUNE_AT = 512  # The number of holders at which those that only we hold are first let go.
_BUDGET = 5000  # The most containers that are searched inside the holders.
_MOST_LEFT = 256
_NESTED = (list, tuple, dict, collections.deque, types.SimpleNamespace, types.CellType)


class _Ended(Differentiating[None]):
    """Stands for a trace that has ended, without keeping its tape alive."""

    def __init__(self, inputs: list[survivors.Input]) -> None:
        super().__init__()
        self.closed, self.inputs = True, inputs


class _Weak(weakref.ref[object]):
    """Our own reference to a holder, which may itself be a weak reference."""


class _Left(NamedTuple):
    value: Callable[[], object]  # It gives the plain value, or None if that has been freed.
    trace: _Ended


LEFT: dict[int, _Left] = {}  # By id, the latest of the plain values that have replaced Tensors.
CURRENT: ContextVar[Leftovers | None] = ContextVar("autograd_leftovers", default=None)


def leave(token: Token[Leftovers | None]) -> None:
    """The function has ended. What it has stored to is kept only if there will be work to do."""
    if (found := CURRENT.get()) is not None and not found.has_converted:
        found.holders, found.earlier = {}, {}
    CURRENT.reset(token)


def note(holder: object) -> None:
    """Followed code is about to store something in `holder`."""
    if (found := CURRENT.get()) is not None and id(holder) not in found.holders:
        found.holders[id(holder)] = found.held(holder)
        if (items := _items(holder)) and len(items) <= _BUDGET:
            found.earlier[id(holder)] = set(map(id, items))
        elif items:
            found.earlier[id(holder)] = None
        if len(found.holders) > found.limit:
            found.prune()


def holds(x: object) -> bool:
    """Whether one of the references to `x` is the one that `note` has made."""
    return (found := CURRENT.get()) is not None and found.holders.get(id(x)) is x


def _items(holder: Any) -> Collection[object]:
    """What a list, a dict, a cell or the attributes of an object hold."""
    kind = type(holder)
    if kind is list or kind is collections.deque:
        return holder
    if kind is types.CellType:
        return gc.get_referents(holder)
    if kind is not dict and kind.__dictoffset__ and not issubclass(kind, type):
        holder = object.__getattribute__(holder, "__dict__")
    return holder.values() if type(holder) is dict else ()


def note_variables(fn: types.FunctionType, names: Collection[str]) -> None:
    """`fn` may assign to the global or nonlocal variables `names`."""
    cells = dict(zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True))
    for name in names:
        note(cells.get(name, fn.__globals__))


def note_conversion() -> None:
    """Followed code has treated a tracked value in a way that only a plain one allows."""
    if (found := CURRENT.get()) is not None and not found.has_converted:
        found.has_converted = True
        if (trace := found.trace()) is not None:
            trace.host(found)


def recalled(value: Any, holder: Any, key: Any) -> Any:
    """The attribute or item `value`, or its Tensor if an earlier call with these inputs left it."""
    found, left = CURRENT.get(), LEFT.get(id(value))
    namespace = holder if type(holder) is dict else getattr(holder, "__dict__", None)
    if found is None or left is None or left.value() is not value or type(namespace) is not dict:
        return value
    if namespace.get(key) is not value or set(found.inputs()).isdisjoint(left.trace.inputs):
        return value
    is_number = not backend.is_array(value)
    primal: Any = np.asarray(value)[()] if is_number else value
    t = namespace[key] = left.trace.wrap(primal, None)
    t.is_weak = is_number
    note_conversion()
    note(namespace)
    return t


class Leftovers:
    """The objects that one outermost derivative has stored to. It is a guest of that trace."""

    limit = _PRUNE_AT
    has_converted = False
    _inputs: list[survivors.Input] | None = None
    _ended: _Ended | None = None

    def __init__(self, trace: Differentiating[Any]) -> None:
        self.trace = weakref.ref(trace)
        self.holders: dict[int, object] = {}
        # For each holder, the ids of what it held before the call, or None if that was too much.
        self.earlier: dict[int, set[int] | None] = {}

    def inputs(self) -> list[survivors.Input]:
        if self._inputs is None:
            trace = self.trace()
            assert trace is not None
            self._inputs = [survivors.Fingerprint(x) for x in trace.arguments]
        return self._inputs

    def held(self, holder: object) -> object:
        """`holder`, or if possible a weak reference, so that it dies when the program drops it."""
        if not type(holder).__weakrefoffset__:
            return holder
        key, holders, earlier = id(holder), self.holders, self.earlier
        return _Weak(holder, lambda _: (holders.pop(key, None), earlier.pop(key, None)))

    def prune(self) -> None:
        """Let go of the holders that nothing else refers to."""
        for key in list(self.holders):
            is_weak = type(self.holders.get(key)) is _Weak
            if not is_weak and sys.getrefcount(self.holders.get(key)) <= 2:
                self.holders.pop(key, None)
                self.earlier.pop(key, None)
        self.limit = max(_PRUNE_AT, 2 * len(self.holders))

    def settle(self) -> None:
        trace = self.trace()
        # By id: a Tensor or a container, and its replacement.
        self._done: dict[int, tuple[object, object]] = {}
        self._survivors: list[Tensor] = []  # `engine.survivors` will ask whether they are alive.
        # What is computed from a Parameter is a Tensor outside a transform too.
        if self.holders and trace is not None and not trace.weights:
            self.prune()
            held = list(self.holders.items())
            self.holders = {key: x() if type(x) is _Weak else x for key, x in held}
            self._release_constants()
            for holder in list(self.holders.values()):
                self._plain(holder, is_holder=True)
        self.holders, self.earlier, self._done = {}, {}, {}

    def _release_constants(self) -> None:
        """Put a plain array behind each untracked Tensor that this call has stored.

        `np.zeros_like(t)` gives such a Tensor. One that was there before is the user's, and stays.
        """
        queue: list[Any] = []
        for key, holder in list(self.holders.items()):
            if (earlier := self.earlier.get(key, ())) is not None:
                queue += [x for x in _items(holder) if id(x) not in earlier]
        for x in itertools.islice(queue, 20 * _BUDGET):
            if type(x) is Tensor and views.root_of(x).traced_by is UNTRACKED:
                buffers.as_plain_array(x)
            elif type(x) in (list, tuple, dict) and id(x) not in self.holders:
                queue += x.values() if type(x) is dict else x

    def _plain(self, x: Any, is_holder: bool = False) -> Any:
        """`x` without Tensors. It is changed in place where it can be."""
        if (known := self._done.get(id(x))) is not None:
            return known[1]
        kind = type(x)
        if kind is not Tensor and not is_holder:
            is_nested = issubclass(kind, _NESTED) or (kind is np.ndarray and x.dtype.hasobject)
            if not is_nested or len(self._done) > _BUDGET:
                return x
        self._done[id(x)] = x, x
        new = self._value(x) if kind is Tensor else self._container(x)
        self._done[id(x)] = x, new
        return new

    def _container(self, x: Any) -> Any:
        kind = type(x)
        if issubclass(kind, tuple):
            items = list(map(self._plain, tuple.__iter__(x)))
            changed = any(a is not b for a, b in zip(items, tuple.__iter__(x), strict=True))
            return tuple.__new__(kind, items) if changed else x
        if issubclass(kind, dict):
            base = collections.OrderedDict if issubclass(kind, collections.OrderedDict) else dict
            pairs = list(base.items(x))
            new = [(self._plain(key), self._plain(value)) for key, value in pairs]
            if any(a[0] is not b[0] for a, b in zip(pairs, new, strict=True)):
                base.clear(x)
                pairs = [(None, None)] * len(new)
            for old, (key, value) in zip(pairs, new, strict=True):
                if old[0] is not key or old[1] is not value:
                    base.__setitem__(x, key, value)
        elif issubclass(kind, list | collections.deque):
            sequence: Any = list if issubclass(kind, list) else collections.deque
            # The newest items come first, in case the budget runs out.
            for k, item in reversed(list(enumerate(sequence.__iter__(x)))):
                if (value := self._plain(item)) is not item:
                    sequence.__setitem__(x, k, value)
        elif kind is np.ndarray and x.dtype == object:
            for index in np.ndindex(x.shape):
                if (value := self._plain(x[index])) is not x[index]:
                    x[index] = value
        elif kind is types.CellType:
            with contextlib.suppress(ValueError):  # The cell may be empty.
                x.cell_contents = self._plain(x.cell_contents)
        elif isinstance(x, type):
            for name, old in list(vars(x).items()):
                if (value := self._plain(old)) is not old:
                    type.__setattr__(x, name, value)
            return x
        self._attributes(x)
        return x

    def _attributes(self, x: object) -> None:
        if type(x).__dictoffset__:
            with contextlib.suppress(AttributeError):
                self._plain(object.__getattribute__(x, "__dict__"), is_holder=True)
        for base in type(x).__mro__:
            for slot in vars(base).values() if "__slots__" in vars(base) else ():
                if type(slot) is types.MemberDescriptorType:
                    with contextlib.suppress(AttributeError):  # The slot may be empty.
                        if (value := self._plain(old := slot.__get__(x))) is not old:
                            slot.__set__(x, value)

    def _value(self, t: Tensor) -> Any:
        """The plain value of a Tensor that this call has left. Views still share their memory."""
        root = views.root_of(t)
        if type(root.aliasing) is buffers.Window:
            return buffers.behind(t)
        if type(root) is not Tensor:
            return t
        if root is not t:
            x = self._plain(root)
            if x is root or not isinstance(x, Tensor):
                return t if x is root else buffers.viewed_as(t, x)
            for step in views.lineage(t):
                x = views.view(step.op, x, *step.args, writable=step.writable)
            return x
        traces = [layer.traced_by for layer in layers(t)]
        others = [trace for trace in traces if not (trace.closed and trace.differentiates)]
        if others:
            # Under `jit` the value is left to its trace, which makes it plain when it ends.
            if others == traces or any(x.closed or x.batched or x.differentiates for x in others):
                return t
            new = twin(next(x for x in layers(t) if x.traced_by is others[0]))
            new.is_weak = t.is_weak
            return new
        if isinstance(traces[0], _Ended):
            self._survivors.append(t)
        value: Any = raw(t)
        if t.is_weak:
            value = value.item()
        elif not views.is_scalar(t):
            value = backend.copy(np.asanyarray(value) if backend.on_host(value) else value)
        self._remember(value, traces[0])
        return value

    def _remember(self, value: Any, trace: object) -> None:
        if not isinstance(trace, _Ended):
            trace = self._ended = self._ended or _Ended(self.inputs())
        get = weakref.ref(value) if backend.is_buffer(value) else lambda: value
        LEFT[id(value)] = _Left(get, trace)
        if len(LEFT) > _MOST_LEFT:
            LEFT.pop(next(iter(LEFT)), None)
