"""Notices when a cache that is keyed by value answers a tracked key.

    if not np.array_equal(x, self.last_x):      # An earlier call has stored an equal constant,
        self.last_x, self.last_y = x, f(x)
    return self.last_y                          # so this result has no derivative by `x`.

The function's value is right, and no single step of it is wrong. The sign of such a cache is that a
tracked value is found equal to one that is *stored*: held where the running code can replace it.
Then a `GradientWarning` is given, unless both values have the same derivatives. A comparison with
a literal, a temporary or a setting that only a constructor assigns is an ordinary branch.

A dict with tracked keys is caught when it hashes them; see `Differentiating.hashing`.
"""

import collections
import functools
import itertools
import re
import sys
import weakref
from collections.abc import Mapping
from types import FrameType
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.frames import is_rewritten, outwards
from autograd.core.partial import Gradient, value_of
from autograd.core.tensor import (
    ACTIVE,
    Tensor,
    Trace,
    current,
    doubt,
    enclosing,
    holds_tensor,
    layers,
    raw,
)
from autograd.core.types import NDArray
from autograd.engine.differentiating import CACHE_ADVICE, Differentiating
from autograd.engine.forward.tangents import Forward, Missing
from autograd.engine.reverse.backward import back_propagate
from autograd.engine.reverse.nodes import FuncBackwardNode, GraphRoot
from autograd.engine.reverse.tape import Tape
from autograd.engine.reverse.variables import LEAF, OUTPUT
from autograd.kernels import backend
from autograd.ops.shape import clone
from autograd.source.lifting import ATOMS, bare
from autograd.source.stored import stored_values

_NUMBER = re.compile(r"-?\d+\.(\d*)(?:e([-+]\d+))?")
_TOLERANCE = 1e-4  # A distance that is compared with a larger bound is not a test for equality.
_ROUNDING = 1e-14  # A relative slope below this is taken for zero.
_SEARCHES = 3  # After this many searches in vain, a place in the code is no cache in this call.
_FRUITLESS = weakref.WeakKeyDictionary[Trace, collections.Counter[object]]()
_MOST_KEYS = 100  # The number of a list's newest items that a tracked key is compared with.
TEXTS: collections.deque[Tensor] = collections.deque(maxlen=64)  # The latest to be shown.
# By trace, the warning to give if the difference that was last taken is compared with a tolerance.
SUSPICIONS = weakref.WeakKeyDictionary[Trace, str]()


def check(a: Any, b: Any, by_distance: bool = False, is_tolerant: bool = False) -> None:
    """Followed code is comparing `a` with `b`. Warn if that is the lookup of a cache, and a hit.

    Args:
        a: One of the operands.
        b: The other.
        by_distance: Whether it subtracts them, and may compare the difference.
        is_tolerant: Whether it asks if they are close, and not equal.
    """
    if type(a) in (tuple, list) and type(b) is type(a):
        if not a or len(a) != len(b) or Tensor not in (*map(type, a), *map(type, b)):
            return
        pairs = [(x, y, _Match.of(x, y, is_tolerant)) for x, y in zip(a, b, strict=True)]
        if any(match is None and x is not y and _trace_of(x) for x, y, match in pairs):
            return
        match = next((match for _, _, match in pairs if match is not None), None)
    else:
        match = _Match.of(a, b, is_tolerant or by_distance, fetches=is_tolerant)
    # A residual may well be zero. That is a sign only if the tracked value is an input itself.
    if match is None or ((by_distance or not match.is_exact) and not match.is_of_an_input):
        return
    frames = [each for each in outwards(sys._getframe()) if is_rewritten(each.f_code)]
    site = tuple((each.f_code, each.f_lasti) for each in frames[:3])
    fruitless = _FRUITLESS.setdefault(match.trace, collections.Counter())
    if fruitless[site] >= _SEARCHES or match.are_copies():
        return
    where = next((text for x, text in stored_values(frames) if match.is_other(x)), None)
    if where is None:
        fruitless[site] += 1
    elif not match.have_same_derivatives():
        message = f"a tracked value was found equal to the one stored in {where}. {CACHE_ADVICE}"
        if by_distance:
            SUSPICIONS[match.trace] = message
        else:
            doubt(message)


def check_bound(a: Any, b: Any) -> None:
    """Followed code is comparing `a` with `b`, of which one may be a suspicious distance.

    A cache compares that with a tolerance. A trust region or a list of neighbours has a real bound.
    """
    for distance, bound in ((a, b), (b, a)):
        trace = _trace_of(distance)
        if trace is not None and trace in SUSPICIONS and _is_tiny(distance):
            message = SUSPICIONS.pop(trace)
            if _is_tiny(float(bound) if type(bound) is int else bound):
                doubt(message)


def check_difference(x: Any) -> None:
    """Followed code is taking the truth of `x`, which it has just computed from a difference."""
    for trace in enclosing(ACTIVE.get()):
        if (message := SUSPICIONS.pop(trace, None)) is not None and not x:
            doubt(message)


def check_hash(key: object) -> None:
    """Followed code is calling `hash`. No comparison will show it if the result is a key."""
    if any(_trace_of(x) is not None for x in trees.flatten(key)[0]):
        if next(filter(_is_followed, outwards(sys._getframe()))).f_code.co_name != "__hash__":
            doubt(f"the hash of a tracked value was taken, perhaps as a key. {CACHE_ADVICE}")


def _is_followed(frame: FrameType) -> bool:
    return is_rewritten(frame.f_code) or frame.f_back is None


def _is_tiny(x: object) -> bool:
    numbers = _numbers(x)
    return numbers is not None and bool(np.all(abs(backend.to_host(numbers)) <= _TOLERANCE))


def check_membership(key: object, container: Any) -> None:
    """Followed code is evaluating `key in container`."""
    if type(container) in (list, collections.deque):
        if container and type(key) is not str and holds_tensor((key, container[-1])):
            for each in itertools.islice(reversed(container), _MOST_KEYS):
                check(key, each)
    elif TEXTS:
        check_text(key, container)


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
        if a is b:
            return None
        if getattr(a, "shape", ()) != getattr(b, "shape", ()) and list not in (type(a), type(b)):
            return None
        given = a, b
        a, b = bare(a), bare(b)
        if not (isinstance(a, Tensor) or isinstance(b, Tensor)):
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

    @functools.cached_property
    def is_of_an_input(self) -> bool:
        """Whether each element of the tracked value is one of an argument's or a weight's."""
        return bool(
            np.isin(backend.to_host(raw(current(self.tracked))), self.trace.input_values).all()
        )

    def is_other(self, x: object) -> bool:
        """Whether the stored `x` is the other operand, which may have been copied for comparing."""
        if x is self.other or x is self.tracked:
            return x is self.other or _trace_of(bare(self.other)) is not None
        stored, other = _numbers(x), _numbers(self.other)
        if stored is None or other is None:
            return False
        if (_trace_of(bare(x)) is None) != (_trace_of(bare(self.other)) is None):
            return False
        stored, other = backend.to_host(stored).ravel(), backend.to_host(other)
        if other.shape and stored.size == other.size:
            return bool(np.all(stored == other.ravel()))
        # The key may be compared piece by piece. Then all of it must be a copy of the inputs.
        if stored.size <= other.size or not self.is_of_an_input or not stored.any():
            return False
        return bool(np.isin(other, stored).all() and np.isin(stored, self.trace.input_values).all())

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
        notes = self._notes()
        if notes is None:
            return not self.trace.is_nested and self._is_stationary()
        if isinstance(self.trace, Forward) and Missing in map(type, notes):
            return True
        a, b = map(self._derivatives, notes)
        if a is None or b is None:
            return False
        return a.keys() == b.keys() and all(_are_close(a[key], b[key]) for key in a)

    def _is_stationary(self) -> bool:
        """Whether the tracked value has a constant's derivative, as a unit vector's norm has."""
        own = next(t for t in layers(current(self.tracked)) if t.traced_by is self.trace)
        if (found := self._derivatives(own.trace_note)) is None:
            return False
        size, inputs = (
            np.max(abs(backend.to_host(x)), initial=0) for x in (raw(own), self.trace.input_values)
        )
        slopes = [backend.to_host(raw(value_of(d))) for d in found.values()]
        return all(np.all(abs(d) * max(inputs, 1) <= _ROUNDING * size) for d in slopes)

    def _derivatives(self, note: Any) -> Mapping[Any, Gradient] | None:
        """The tangent of a value, or else the gradients of a random sum of its elements."""
        trace = self.trace
        if not isinstance(trace, Tape):
            return None if type(note) is Missing else {None: note}
        if not _can_go_back_unnoticed(trace):
            return None
        values = raw(current(self.tracked))
        weights = np.random.default_rng(0).uniform(1, 2, values.shape)
        seed = backend.beside(np.asarray(weights, values.dtype), values)
        return back_propagate(trace, GraphRoot([(0, note)]), [seed], retain=True)


def _are_close(a: Gradient, b: Gradient) -> bool:
    x, y = (backend.to_host(raw(value_of(each))) for each in (a, b))
    return x.shape == y.shape and np.allclose(x, y, rtol=1e-6, atol=0)


def _can_go_back_unnoticed(tape: Tape) -> bool:
    """Whether a backward pass would run none of the user's code."""
    if any(any(hooks) for hooks in tape.hooks.values()):
        return False
    # A checkpoint that has saved nothing only opens a call of `recompute`.
    idle = [each for each in tape.checkpoints if each.node is not None and each.node.saved is None]
    nodes = (entry.node for entry in tape.variables.made() if entry not in idle)
    return all(node in (LEAF, OUTPUT) or isinstance(node, FuncBackwardNode) for node in nodes)


def note_text(t: Tensor) -> None:
    """The tracked `t` is being turned into text, which may become a key."""
    if t.size <= 1000 and t.dtype.kind == "f" and _trace_of(t) is not None:
        TEXTS.append(t)


def check_text(key: object, container: object) -> None:
    """Warn if `container` is a dict that has `key`, and text in `key` spells a tracked value."""
    if isinstance(container, dict) and (text := _text_in(key)):
        if type(key) is str or ATOMS.issuperset(map(type, key)):  # type: ignore[call-overload]
            entry = dict.get(container, key)
            if type(entry) not in (type(None), bool, int, str):  # A count has no derivative.
                _check_spelling(text, _trace_of(bare(entry)) is not None, "among a dict's keys")


def check_equal_texts(a: str, b: str) -> None:
    """Followed code is comparing two strings, of which one may be the key of a cache."""
    if a == b:
        _check_spelling(a, False, "equal to another")


def _text_in(key: object) -> str:
    if type(key) is tuple:
        return " ".join(each for each in key if type(each) is str)
    return key if type(key) is str else ""


def _check_spelling(text: str, is_of_this_call: bool, how: str) -> None:
    """Warn if `text` spells a tracked value, unless this call made the same text of it before."""
    while TEXTS and TEXTS[0].traced_by.closed:
        TEXTS.popleft()
    found = list(_NUMBER.finditer(text))
    numbers = np.array([float(each[0]) for each in found])
    rounding = np.array([0.6 * 10.0 ** (int(each[2] or 0) - len(each[1])) for each in found])
    spelled = [
        t
        for t in list(TEXTS)
        if _trace_of(t) is not None
        and (abs(backend.to_host(raw(t)).reshape(-1, 1) - numbers) <= rounding).any(axis=1).all()
    ]
    if not spelled:
        return
    matches = [_Match.of(spelled[-1], t, is_tolerant=True, fetches=True) for t in spelled[:-1]]
    earlier = [match for match in matches if match is not None]
    if earlier or is_of_this_call or any(t is spelled[-1] for t in spelled[:-1]):
        if all(match.are_copies() or match.have_same_derivatives() for match in earlier):
            return
    doubt(f"the text of a tracked value was found {how}. {CACHE_ADVICE}")
