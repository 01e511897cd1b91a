"""A guard for each kind of Python state: items, attributes, slots, arrays and code.

`reach` chooses which of these guards a function needs. `tree` has Note [Guards], and the base class
that explains their methods. A guard's `text` spells the guarded expression for messages.
"""

import collections
import decimal
import functools
import operator
import types
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from autograd.compiler.guards.codegen import Source
from autograd.compiler.guards.purity import FROZEN_DICT
from autograd.compiler.guards.tree import MISSING, Convert, Floats, Guard
from autograd.compiler.ir.constants import ATOMS, key_of
from autograd.core.parameter import Parameter
from autograd.core.sizes import sizes_in, substituted
from autograd.core.tensor import Tensor, current
from autograd.core.types import Array, NDArray
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.source.special import HEAP_TYPE

_MAPPINGS = (collections.OrderedDict, dict, types.MappingProxyType, *FROZEN_DICT)
COLLECTIONS = (*_MAPPINGS, tuple, list, set, frozenset, collections.deque)
_SMALL = 1 << 16  # Up to this many bytes, it is quickest to compare an array as `bytes`.


class Item(Guard):
    """Guards `owner[name]` in a plain dict, list or tuple. A global is an item of its module."""

    def __init__(self, owner: Any, name: Any, text: str = "") -> None:
        self.identity, self.text = (id(owner), name), text
        self.owner, self.name = owner, name
        self.value = self.get()

    def get(self) -> object:
        """The present value, or `MISSING`."""
        try:
            return self.owner[self.name]
        except (LookupError, TypeError):
            return MISSING

    def set(self, value: object) -> None:
        """Store `value`, or delete the entry if that is `MISSING`."""
        if value is MISSING:
            del self.owner[self.name]
        else:
            self.owner[self.name] = value

    def remember(self) -> None:
        self.key = key_of(self.value)

    def probe(self, floats: Floats) -> Hashable:
        return key_of(self.get())

    def shortcut(self, source: Source) -> str:
        if self.value is MISSING:
            return source.fill("{} not in {}.keys()", self.name, self.owner)
        return source.fill("{}[{}] is {}", self.owner, self.name, self.value)

    def repair(self, plain: Convert) -> None:
        old = self.get()
        if (new := plain(old)) is not old:
            self.set(new)

    def restore(self) -> None:
        if self.get() is not self.value:
            self.set(self.value)

    def __str__(self) -> str:
        simple = type(self.value) in ATOMS or isinstance(self.value, float | np.generic)
        return f"{self.text} == {self.value!r:.60}" if simple else super().__str__()


class Attribute(Item):
    """Guards one entry of the owner's own `__dict__`. Inherited attributes are not looked up."""

    def get(self) -> object:
        return self.owner.__dict__.get(self.name, MISSING)

    def set(self, value: object) -> None:
        base: Any = type if isinstance(self.owner, type) else object
        if base is object and type(self) is Attribute:  # This bypasses any descriptor of that name.
            Item(vars(self.owner), self.name).set(value)
        elif value is MISSING:
            base.__delattr__(self.owner, self.name)
        else:
            base.__setattr__(self.owner, self.name, value)

    def shortcut(self, source: Source) -> str:
        return source.fill("{}.__dict__[{}] is {}", self.owner, self.name, self.value)


class Slot(Attribute):
    """Guards an attribute that is declared in `__slots__`, or the contents of a closure cell."""

    def get(self) -> object:
        try:
            return object.__getattribute__(self.owner, self.name)
        except (AttributeError, ValueError):
            return MISSING

    def shortcut(self, source: Source) -> str:
        if type(self.owner) is types.CellType:
            return source.fill("{}.cell_contents is {}", self.owner, self.value)
        return source.fill("{}() is {}", self.get, self.value)


def slots_of(kind: type) -> list[str]:
    """The names in the `__slots__` of `kind` and of its bases."""
    return [
        name
        for base in kind.__mro__
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType) and base.__flags__ & HEAP_TYPE
    ]


def attributes_of(x: object) -> list[Item]:
    """A guard for each attribute that `x` has, in its `__dict__` or in a slot."""
    found: list[Item] = [Attribute(x, name) for name in getattr(x, "__dict__", ())]
    found += [Slot(x, name) for name in slots_of(type(x))]
    return [each for each in found if each.value is not MISSING]


class Names(Guard):
    """Guards an object's class, and which attributes it has, but not their values.

    Only the attributes in `named` count, which are those that the reachable code mentions. If
    `named` is None, every attribute counts.
    """

    def __init__(self, owner: object, named: frozenset[str] | None, text: str) -> None:
        self.identity, self.text = (id(owner), Names, named), f"the set of attributes of {text}"
        self.owner, self.named = owner, named

    def remember(self) -> None:
        self.kind, self.before = type(self.owner), tuple(vars(self.owner))
        super().remember()

    def probe(self, floats: Floats) -> Hashable:
        names = vars(self.owner)
        present = tuple(names) if self.named is None else self.named.intersection(names)
        return id(type(self.owner)), present

    def shortcut(self, source: Source) -> str:
        test = "type({0}) is {1} and "
        if not self.before:
            return source.fill(test + "not {0}.__dict__", self.owner, self.kind)
        if self.named is None:
            return source.fill(test + "(*{0}.__dict__,) == {2}", self.owner, self.kind, self.before)
        # The attributes that it has are tested by guards of their own.
        absent = self.named.difference(self.before)
        test += "{0}.__dict__.keys().isdisjoint({2})"
        return source.fill(test, self.owner, self.kind, absent)

    def _gained(self) -> list[Attribute]:
        """The attributes that have been added to the owner since `remember`."""
        return [Attribute(self.owner, name) for name in vars(self.owner).keys() - self.before]

    def repair(self, plain: Convert) -> None:
        for each in self._gained():
            each.repair(plain)

    def restore(self) -> None:
        for each in self._gained():
            each.set(MISSING)


class Items(Guard):
    """Guards all the items of a collection.

    They are read with the methods of its built-in base class, so a subclass's code never runs.
    """

    def __init__(self, owner: object, text: str = "") -> None:
        self.identity, self.text, self.owner = (id(owner), Items), text, owner
        self.base: Any = next(base for base in COLLECTIONS if isinstance(owner, base))
        self.is_mapping = self.base in _MAPPINGS

    def pairs(self) -> list[tuple[object, object]]:
        """The pairs `(key, value)` of a mapping, or `(index, item)` of any other collection."""
        if self.is_mapping:
            return list(self.base.items(self.owner))
        return list(enumerate(self._flat()))

    def _flat(self) -> list[object]:
        """The items. For a mapping, these are all the keys and then all the values."""
        values: Iterable[object] = self.base.values(self.owner) if self.is_mapping else ()
        return [*self.base.__iter__(self.owner), *values]

    def remember(self) -> None:
        self.before = self._flat()
        self.key = tuple(map(key_of, self.before))

    def probe(self, floats: Floats) -> Hashable:
        return tuple(map(key_of, self._flat()))

    def _identical(self) -> bool:
        now = self._flat()
        return len(now) == len(self.before) and all(map(operator.is_, now, self.before))

    def shortcut(self, source: Source) -> str:
        if type(self.owner) in (list, dict) and not self.before:
            return source.fill("not {}", self.owner)
        if type(self.owner) is list and len(self.before) <= 16:
            tests = [source.fill("{}[{}] is {}", self.owner, *p) for p in enumerate(self.before)]
            return " and ".join([source.fill("len({}) == {}", self.owner, len(tests)), *tests])
        return source.fill("{}()", self._identical)

    def repair(self, plain: Convert) -> None:
        if isinstance(self.owner, dict | list | collections.deque):
            for name, old in self.pairs():
                if (new := plain(old)) is not old:
                    self.base.__setitem__(self.owner, name, new)
        if isinstance(self.owner, dict | set):
            items = [pair if self.is_mapping else pair[1] for pair in self.pairs()]
            if [*sizes_in(items)]:  # A Size has become a key.
                self.base.clear(self.owner)
                self.base.update(self.owner, substituted(items, int))

    def restore(self) -> None:
        if hasattr(self.base, "clear"):
            self.base.clear(self.owner)
            half = len(self.before) // 2  # For a mapping, `before` has the keys and then values.
            pairs = zip(self.before[:half], self.before[half:], strict=False)
            fill = getattr(self.base, "update", None) or self.base.extend
            fill(self.owner, pairs if self.is_mapping else self.before)


class _Bytes:
    """The `key` of a `Contents` guard. Two are equal if their arrays have the same bytes."""

    def __init__(self, array: NDArray) -> None:
        self.array = array

    def __hash__(self) -> int:
        x = self.array
        # `__eq__` already waits for the GPU. Hashing the values would make the host wait twice.
        if backend.on_device(x):
            return hash(x.shape)
        return hash(x.tobytes() if x.nbytes <= 4096 else backend.sample(x))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Bytes) and backend.same_bytes(self.array, other.array)


class Contents(Guard):
    """Guards the values in an array or an untracked Tensor, by comparing them with a copy."""

    def __init__(self, owner: Array, text: str) -> None:
        self.identity, self.text, self.owner = (id(owner), Contents), text, owner

    def array(self) -> NDArray:
        return current(self.owner).primal if isinstance(self.owner, Tensor) else self.owner

    def remember(self) -> None:
        self.before = backend.copy(self.array())
        self.key, self.nbytes = _Bytes(self.before), self.before.nbytes

    def probe(self, floats: Floats) -> Hashable:
        return _Bytes(self.array())

    def shortcut(self, source: Source) -> str:
        x = self.before
        if type(self.owner) is not np.ndarray or x.nbytes > _SMALL:
            return "False"
        test = "{0}.tobytes() == {1} and {0}.shape == {2} and {0}.dtype is {3}"
        return source.fill(test, self.owner, x.tobytes(), x.shape, x.dtype)

    def restore(self) -> None:
        views.assign(self.owner, backend.copy(self.before))

    def __str__(self) -> str:
        return f"{self.text} has the same contents"


class Weight(Guard):
    """Guards a Parameter's name, shape, dtype, device and `requires_grad`.

    Its values need no guard, because they are an input of the program. Its hooks are guarded only
    if `with_hooks` is set, which means that the function may start a backward pass.
    """

    def __init__(self, owner: Parameter, with_hooks: bool, text: str) -> None:
        self.identity = id(owner), Weight, with_hooks
        self.text = f"{text}, but for its values,"
        self.owner, self.hooks = owner, owner.leaf_hooks if with_hooks else {}

    def remember(self) -> None:
        p = self.owner
        self.before = p.requires_grad, p.name, p.shape, p.dtype, dict(self.hooks)
        self.on_host = backend.on_host(p.primal)
        super().remember()

    def probe(self, floats: Floats) -> Hashable:
        p = self.owner
        return p.requires_grad, p.name, p.shape, p.dtype, p.device, *self.hooks

    def shortcut(self, source: Source) -> str:
        test = (
            "{0}.requires_grad is {3} and {0}.weight_origin.name is {4}"
            " and type(x := {0}.primal) is {1} and x.shape == {5} and x.dtype is {6} and {2} == {7}"
        )
        values = self.owner, np.ndarray, self.hooks, *self.before
        return source.fill(test, *values) if self.on_host else "False"

    def restore(self) -> None:
        self.owner.requires_grad, self.owner.name, *_, hooks = self.before
        self.hooks.clear()
        self.hooks.update(hooks)


class Definition(Guard):
    """Guards a function's code and defaults, which a tool such as autoreload replaces in place."""

    def __init__(self, owner: types.FunctionType) -> None:
        self.identity, self.text = (id(owner), Definition), f"the code of {owner.__qualname__}"
        self.owner, self.parts = owner, (owner.__code__, owner.__defaults__, owner.__kwdefaults__)

    def probe(self, floats: Floats) -> Hashable:
        return id(self.owner.__code__), id(self.owner.__defaults__), id(self.owner.__kwdefaults__)

    def shortcut(self, source: Source) -> str:
        test = "{0}.__code__ is {1} and {0}.__defaults__ is {2} and {0}.__kwdefaults__ is {3}"
        return source.fill(test, self.owner, *self.parts)


class Answer(Guard):
    """Guards the result of a call, such as that of an `lru_cache`, which may be emptied."""

    def __init__(self, f: Any, args: tuple[Any, ...], kwargs: dict[str, Any], text: str) -> None:
        self.identity = id(f), key_of(args), key_of(tuple(kwargs.items()))
        self.text, self._ask = text, functools.partial(f, *args, **kwargs)

    def remember(self) -> None:
        self.value = self._ask()
        self.key = key_of(self.value)

    def probe(self, floats: Floats) -> Hashable:
        try:
            return key_of(self._ask())
        except Exception:  # The function itself then raises it, at the user's line.
            return MISSING


class DecimalContext(Guard):
    """Guards the precision and the rounding of arithmetic on Decimals."""

    identity, text = decimal.Context, "the context of decimal"

    def probe(self, floats: Floats) -> Hashable:
        context = decimal.getcontext()
        return context.prec, context.rounding, context.Emin, context.Emax


class Table(Guard):
    """Guards the values and the labels of a Series, a DataFrame or an Index, against a copy."""

    def __init__(self, owner: Any, text: str) -> None:
        # Its key says only whether it still holds, so no other guard can stand in for it.
        self.identity, self.text, self.owner = object(), text, owner

    def remember(self) -> None:
        self.before = self.owner.copy(deep=True)
        self.key, self.nbytes = id(self), 8 * self.before.size

    def probe(self, floats: Floats) -> Hashable:
        now, before = self.owner, self.before
        axes = zip(getattr(now, "axes", ()), getattr(before, "axes", ()), strict=True)
        is_same = (
            now.equals(before)
            and all(a.identical(b) for a, b in axes)
            and (now.ndim > 1 or key_of(now.name) == key_of(before.name))
        )
        return id(self) if is_same else None

    def restore(self) -> None:
        self.owner.__init__(self.before.copy(deep=True))

    def __str__(self) -> str:
        return f"{self.text} has the same contents"
