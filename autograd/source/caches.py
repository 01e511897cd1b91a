"""Notices when a cache that is keyed by value answers a tracked key.

    if not np.array_equal(x, self.last_x):      # An earlier call has stored an equal constant,
        self.last_x, self.last_y = x, f(x)
    return self.last_y                          # so this result has no derivative by `x`.

The function's value is right, and no single step of it is wrong. The sign of such a cache is that a
tracked value is found equal to one that is *stored*: held where the running code can replace it.
Then a `GradientWarning` is given, unless both values have the same derivatives. A comparison with
a literal, a temporary or a setting that only a constructor assigns is an ordinary branch.

A dict with tracked keys is caught when it hashes them; see `Differentiating.hash`.
"""

import collections
import dis
import functools
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd.core import objects
from autograd.core.frames import is_rewritten, outwards
from autograd.core.partial import Gradient, value_of
from autograd.core.tensor import Tensor, current, doubt, layers, raw
from autograd.core.types import NDArray
from autograd.engine.differentiating import CACHE_ADVICE, Differentiating
from autograd.engine.forward.tangents import Forward, Missing
from autograd.engine.reverse.backward import back_propagate
from autograd.engine.reverse.nodes import FuncBackwardNode, GraphRoot
from autograd.engine.reverse.tape import Tape
from autograd.engine.reverse.variables import LEAF, OUTPUT
from autograd.kernels import backend
from autograd.ops.shape import clone
from autograd.source.lifting import bare, is_plain_array

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_ADDING = frozenset({"append", "appendleft", "insert", "setdefault", "update"})
_NUMBER = re.compile(r"-?\d+\.(\d*)(?:e([-+]\d+))?")
_SEARCHES = 3  # After this many searches in vain, a place in the code is known to be no cache.
_FRUITLESS: collections.Counter[object] = collections.Counter()
TEXTS: collections.deque[Tensor] = collections.deque(maxlen=8)  # The latest to be shown.


def check(a: Any, b: Any, by_distance: bool = False, is_tolerant: bool = False) -> None:
    """Followed code is comparing `a` with `b`. Warn if that is the lookup of a cache, and a hit.

    Args:
        a: One of the operands.
        b: The other.
        by_distance: Whether it subtracts them, and will compare the difference.
        is_tolerant: Whether it asks if they are close, and not equal.
    """
    if type(a) in (tuple, list) and type(b) is type(a):
        if not a or len(a) != len(b) or Tensor not in (*map(type, a), *map(type, b)):
            return
        pairs = [(x, y, _Match.of(x, y, False)) for x, y in zip(a, b, strict=True)]
        if any(match is None and _numbers(x) is not None for x, _, match in pairs if _trace_of(x)):
            return
        match = next((match for _, _, match in pairs if match is not None), None)
    else:
        match = _Match.of(a, b, is_tolerant or by_distance, fetches=is_tolerant)
    # A residual may well be zero. That is a sign only if the tracked value is an input itself.
    if match is None or ((by_distance or not match.is_exact) and not match.is_of_an_input()):
        return
    frames = [each for each in outwards(sys._getframe()) if is_rewritten(each.f_code)]
    site = tuple((each.f_code, each.f_lasti) for each in frames[:3])
    if _FRUITLESS[site] >= _SEARCHES or match.are_copies():
        return
    where = next((text for x, text in _stored(frames) if match.is_other(x)), None)
    if where is None:
        _FRUITLESS[site] += 1
    elif not match.have_same_derivatives():
        doubt(f"a tracked value was found equal to the one stored in {where}. {CACHE_ADVICE}")


def _trace_of(x: object) -> Differentiating[Any] | None:
    """The innermost trace that differentiates `x`, if `x` has one value."""
    found = list(layers(current(x))) if isinstance(x, Tensor) else []
    if any(layer.traced_by.batched for layer in found):
        return None
    return next((t.traced_by for t in found if isinstance(t.traced_by, Differentiating)), None)


def _numbers(x: Any) -> NDArray | None:
    """The plain values of `x`, if it is a float or holds floats."""
    x = bare(x)
    if isinstance(x, Tensor):
        x = raw(current(x))
    elif type(x) in (float, complex) or (type(x) in (list, tuple) and {*map(type, x)} <= _FLOATS):
        x = np.asarray(x)
    return x if backend.is_array(x) and x.dtype.kind in "fc" and x.size else None


_FLOATS = {float, np.float64}


class _Match:
    """A tracked value, and another that it equals or is close to."""

    def __init__(self, tracked: Tensor, other: Any, trace: Differentiating[Any]) -> None:
        self.tracked, self.other, self.trace, self.is_exact = tracked, other, trace, True

    @staticmethod
    def of(a: Any, b: Any, is_tolerant: bool, fetches: bool = False) -> "_Match | None":
        """The match of `a` and `b`, if they are one. Only if it `fetches` is a GPU waited for."""
        if getattr(a, "shape", ()) != getattr(b, "shape", ()) and list not in (type(a), type(b)):
            return None
        given = a, b
        a, b = bare(a), bare(b)
        if a is b or not (isinstance(a, Tensor) or isinstance(b, Tensor)):
            return None
        x, y = _numbers(a), _numbers(b)
        if x is None or y is None or x.shape != y.shape:
            return None
        if not (fetches or (backend.on_host(x) and backend.on_host(y))):
            return None
        x, y = backend.to_host(x), backend.to_host(y)
        if not abs(x.item(0) - y.item(0)) <= 1e-5 * abs(y.item(0)) + 1e-8:  # Most end here.
            return None
        is_exact = bool(np.all(x == y))
        if not is_exact and not (is_tolerant and np.allclose(x, y)):
            return None
        for t, other in ((a, given[1]), (b, given[0])):
            if (trace := _trace_of(t)) is not None:
                match = _Match(t, other, trace)
                match.is_exact = is_exact
                return match
        return None

    def is_of_an_input(self) -> bool:
        """Whether each element of the tracked value is one of an argument's or a weight's."""
        inputs = [*self.trace.arguments, *self.trace.weights.values()]
        known = np.concatenate([np.empty(0), *[backend.to_host(raw(x)).ravel() for x in inputs]])
        return bool(np.isin(backend.to_host(raw(current(self.tracked))), known).all())

    def is_other(self, x: object) -> bool:
        """Whether the stored `x` is the other operand, which may have been copied for comparing."""
        if x is self.other or x is self.tracked:
            return x is self.other or _trace_of(bare(self.other)) is not None
        stored, other = _numbers(x), _numbers(self.other)
        if stored is None or other is None or stored.size != other.size or not other.shape:
            return False
        if (_trace_of(bare(x)) is None) != (_trace_of(bare(self.other)) is None):
            return False
        return bool(np.all(backend.to_host(stored).ravel() == backend.to_host(other).ravel()))

    def _notes(self) -> list[Any] | None:
        """The trace's note on each value, if it tracks both."""
        both = [current(x) for x in (self.tracked, bare(self.other)) if isinstance(x, Tensor)]
        found = [t for x in both for t in layers(x) if t.traced_by is self.trace]
        return [t.trace_note for t in found] if len(found) == 2 else None

    def are_copies(self) -> bool:
        """A quick test for a sound hit, in which the key is a copy of the tracked value."""
        notes = self._notes() or []
        for k, note in enumerate(notes if isinstance(self.trace, Tape) else ()):
            while isinstance(note.node, FuncBackwardNode) and note.node.op is clone:
                notes[k] = note = note.node.inputs[0][1]
        return bool(notes) and notes[0] is notes[1]

    def have_same_derivatives(self) -> bool:
        notes, trace = self._notes(), self.trace
        if notes is None:
            return False
        if isinstance(trace, Forward):
            return Missing in map(type, notes) or _are_close(*notes)
        assert isinstance(trace, Tape)
        if not _can_go_back_unnoticed(trace):
            return False
        values = raw(current(self.tracked))
        weights = np.random.default_rng(0).uniform(1, 2, values.shape)
        seed = backend.beside(np.asarray(weights, values.dtype), values)
        found = [back_propagate(trace, GraphRoot([(0, x)]), [seed], retain=True) for x in notes]
        return found[0].keys() == found[1].keys() and all(
            _are_close(found[0][leaf], found[1][leaf]) for leaf in found[0]
        )


def _are_close(a: Gradient, b: Gradient) -> bool:
    x, y = (backend.to_host(raw(value_of(each))) for each in (a, b))
    return x.shape == y.shape and np.allclose(x, y, rtol=1e-6, atol=0)


def _can_go_back_unnoticed(tape: Tape) -> bool:
    """Whether a backward pass would run none of the user's code."""
    if tape.checkpoints or any(any(hooks) for hooks in tape.hooks.values()):
        return False
    nodes = (entry.node for entry in tape.variables)
    return all(node in (LEAF, OUTPUT) or isinstance(node, FuncBackwardNode) for node in nodes)


@functools.lru_cache(maxsize=1024)
def _assigned(code: types.CodeType) -> frozenset[str]:
    """The attributes and outer variables that `code` assigns, and "[]" if it stores an item."""
    found = {"[]"} if not _ADDING.isdisjoint(code.co_names) else set()
    for each in dis.get_instructions(code):
        if each.opname in ("STORE_ATTR", "STORE_GLOBAL") or (
            each.opname == "STORE_DEREF" and each.argval in code.co_freevars
        ):
            found.add(each.argval)
        elif each.opname == "STORE_SUBSCR":
            found.add("[]")
    return frozenset(found)


def _assigned_by_methods(kind: type) -> set[str]:
    members = [
        member.fset if isinstance(member, property) else member
        for base in kind.__mro__
        for name, member in vars(base).items()
        if name not in _CONSTRUCTORS
    ]
    codes = [each.__code__ for each in members if type(each) is types.FunctionType]
    return {name for code in codes for name in _assigned(code)}


def _stored(frames: list[types.FrameType]) -> Iterator[tuple[object, str]]:
    """The values that the code in `frames` can reach and replace, each with how it is spelled."""
    assigned = {name for frame in frames for name in _assigned(frame.f_code)}
    # Each entry says whether the object is stored, and whether it outlives the running functions.
    queue: list[tuple[Any, str, bool, bool]] = []
    for frame in frames:
        code = frame.f_code
        lasting = {
            *code.co_freevars,
            *code.co_varnames[: code.co_argcount + code.co_kwonlyargcount],
        }
        for name, x in list(frame.f_locals.items()):
            queue.append((x, name, name in code.co_freevars and name in assigned, name in lasting))
        for name in frame.f_globals.keys() & code.co_names:
            queue.append((frame.f_globals[name], name, name in assigned, True))
    seen = set[tuple[int, bool]]()
    for x, text, is_stored, lasts in queue:
        if (id(x), is_stored) in seen or len(seen) > objects.BUDGET:
            continue
        seen.add((id(x), is_stored))
        if is_stored:
            yield x, text
        if isinstance(x, dict | list | tuple | collections.deque):
            can_change = lasts and "[]" in assigned and not isinstance(x, tuple)
            items = list(dict.values(x) if isinstance(x, dict) else x)[-100:]
            queue += [(item, text, is_stored or can_change, lasts) for item in items]
        elif not isinstance(x, Tensor | types.ModuleType) and not is_plain_array(x):
            names = (
                [name for name in dir(type(x)) if _is_slot(type(x), name)]
                if hasattr(type(x), "__slots__")
                else []
            )
            attributes = {name: getattr(x, name, None) for name in names}
            attributes.update(vars(x) if type(x).__dictoffset__ else {})
            changing = assigned | _assigned_by_methods(type(x)) if attributes else assigned
            for name, value in attributes.items():
                queue.append((value, f"{text}.{name}", is_stored or name in changing, True))


def _is_slot(kind: type, name: str) -> bool:
    return type(getattr(kind, name, None)) is types.MemberDescriptorType


def note_text(t: Tensor) -> None:
    """The tracked `t` is being turned into text, which may become a key."""
    if t.size <= 1000 and t.dtype.kind == "f" and _trace_of(t) is not None:
        TEXTS.append(t)


def check_text(key: str, container: object) -> None:
    """Warn if `container` is a dict that has `key`, and `key` spells a tracked value."""
    while TEXTS and TEXTS[0].traced_by.closed:
        TEXTS.popleft()
    if not TEXTS or not isinstance(container, dict) or not dict.__contains__(container, key):
        return
    if isinstance(labelled := dict.__getitem__(container, key), Tensor) and _trace_of(labelled):
        return  # This call has stored the entry.
    found = list(_NUMBER.finditer(key))
    numbers = np.array([float(each[0]) for each in found])
    rounding = np.array([0.6 * 10.0 ** (int(each[2] or 0) - len(each[1])) for each in found])
    for t in list(TEXTS):
        values = backend.to_host(raw(t)).reshape(-1, 1)
        if (abs(values - numbers) <= rounding).any(axis=1).all():
            doubt(f"the text of a tracked value was found among a dict's keys. {CACHE_ADVICE}")
            return
