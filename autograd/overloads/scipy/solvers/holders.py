"""Opens the objects that a solver's function can reach, so that `closures` can swap their contents.

The parts of an object that can be replaced, such as items, attributes, cells and globals, are in
its *holders*. Its other parts are *fixed*, so replacing one means rebuilding the object.
"""

import collections
import contextlib
import functools
import operator
import sys
import types
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from autograd.core import objects
from autograd.core.tensor import (
    Tensor,
)
from autograd.engine.mutation import buffers
from autograd.source.lifting import ATOMS

_STANDARD = sys.stdlib_module_names - {"__main__"}
_LIBRARIES = _STANDARD | {"numpy", "scipy", "autograd"}
_SEQUENCES = (list, collections.deque)
INERT = ATOMS - {type, types.FunctionType, types.BuiltinFunctionType}
_ABSENT = object()


def is_users(module: object) -> bool:
    """Whether the module of this name is outside Python, NumPy, SciPy and this library."""
    return str(module).partition(".")[0] not in _LIBRARIES


class Holder:
    """A mutable object. Its contents are its items, or else those of its `names`."""

    def __init__(self, owner: Any, names: Collection[str] | None = None) -> None:
        self.owner, self.names = owner, names

    def contents(self) -> dict[Any, Any]:
        owner, names = self.owner, self.names
        if names is None:
            if isinstance(owner, np.ndarray):
                return dict(np.ndenumerate(owner))
            return dict(dict.items(owner) if isinstance(owner, dict) else enumerate(owner))
        if isinstance(owner, dict | type):
            namespace = owner if isinstance(owner, dict) else vars(owner)
            return {name: namespace[name] for name in names if name in namespace}
        found = {}
        for name in names:
            with contextlib.suppress(AttributeError, ValueError):  # It is an empty slot or cell.
                found[name] = object.__getattribute__(owner, name)
        return found

    def put(self, key: Any, value: object) -> None:
        owner = self.owner
        if isinstance(owner, dict):
            base: Any = collections.OrderedDict if hasattr(owner, "move_to_end") else dict
            if value is _ABSENT:
                base.pop(owner, key)
            else:
                base.__setitem__(owner, key, value)
        elif self.names is None:
            owner[key] = value
        else:
            kind: Any = type if isinstance(owner, type) else object
            if value is _ABSENT:
                kind.__delattr__(owner, key)
            else:
                kind.__setattr__(owner, key, value)

    def replaced_keys(self, before: dict[Any, Any], now: dict[Any, Any]) -> list[Any]:
        """The keys that have new values. A list that has grown is a log, and has none."""
        if len(now) != len(before):
            if isinstance(self.owner, _SEQUENCES):
                return []
        elif all(map(operator.is_, now.values(), before.values())):
            return []
        return [key for key, x in now.items() if x is not before.get(key, _ABSENT)]

    def restore(self, contents: dict[Any, Any], now: dict[Any, Any]) -> None:
        if len(now) == len(contents) and all(map(operator.is_, now.values(), contents.values())):
            if now.keys() == contents.keys():
                return
        if isinstance(self.owner, _SEQUENCES):
            self.owner.clear()
            self.owner.extend(contents.values())
            return
        for key in {**contents, **now}:
            if contents.get(key, _ABSENT) is not now.get(key, _ABSENT):
                self.put(key, contents.get(key, _ABSENT))


def holders_of(x: Any) -> list[Holder]:
    if isinstance(x, (dict, *_SEQUENCES)) or (type(x) is np.ndarray and x.dtype == object):
        items = x.values() if isinstance(x, dict) else x.flat if type(x) is np.ndarray else x
        is_a_table = len(x) > objects.BUDGET and INERT.issuperset(map(type, items))
        return [] if is_a_table else [Holder(x)]
    if isinstance(x, types.FunctionType):
        found = [Holder(cell, ["cell_contents"]) for cell in x.__closure__ or ()]
        if is_users(x.__globals__.get("__name__")):
            names = set(objects.names_in(x.__code__))
            variables = Holder(x.__globals__, names)
            modules = [m for m in variables.contents().values() if type(m) is types.ModuleType]
            found += [Holder(vars(m), names) for m in modules if is_users(m.__name__)]
            found += [variables, Holder(x, ["__defaults__", "__kwdefaults__"]), Holder(vars(x))]
        return found
    if isinstance(x, type):
        names = {name for name in vars(x) if not name.startswith("__") or name == "__call__"}
        return [Holder(x, names)] if is_users(x.__module__) else []
    package = str(type(x).__module__).partition(".")[0]
    is_closed = package in _STANDARD
    if (is_closed and type(x) is not types.SimpleNamespace) or hasattr(type(x), "_reachable"):
        return []
    members = [item for base in type(x).__mro__ for item in vars(base).items()]
    slots = [name for name, m in members if isinstance(m, types.MemberDescriptorType)]
    found = [Holder(x, set(slots) - {"__dict__"})] if slots else []
    return found + ([Holder(vars(x))] if hasattr(x, "__dict__") else [])


def fixed_parts(x: Any) -> list[Any]:
    """What `x` refers to, apart from the contents of its holders."""
    if isinstance(x, tuple):
        return [*x, type(x)]
    if isinstance(x, type):
        return list(x.__bases__) if is_users(x.__module__) else []
    if isinstance(x, types.MethodType | types.BuiltinMethodType):
        return objects.held_by(x)
    if hasattr(type(x), "_reachable"):  # It is a compiled function.
        return [getattr(x, name) for name in x._reachable]
    return objects.wrapped_by(x) or [type(x)]


def rebuilt(x: Any, new: Callable[[Tensor], object]) -> Any:
    """`x` with a `new` value for each Tensor, also inside objects that cannot be changed."""
    if type(x) is Tensor:
        return new(x)
    if isinstance(x, tuple):
        parts = list(x)
    elif type(x) is functools.partial:
        parts = [x.func, *x.args]
    elif type(x) is types.MethodType:
        parts = [x.__func__, x.__self__]
    else:
        return x
    if INERT.issuperset(map(type, parts)):
        return x
    found = [rebuilt(part, new) for part in parts]
    if all(map(operator.is_, parts, found)):
        return x
    if isinstance(x, tuple):
        return tuple.__new__(type(x), found)
    if type(x) is types.MethodType:
        return types.MethodType(*found)
    made = functools.partial(found[0])
    made.__setstate__((found[0], tuple(found[1:]), x.keywords, None))  # type: ignore[attr-defined]
    return made


def tracked_in(x: object) -> list[Tensor]:
    """The tracked values that `x` is or holds."""

    def parts(y: object) -> list[object]:
        is_code = isinstance(y, Tensor | type | types.ModuleType)
        holders = [] if is_code else holders_of(y)
        items = [z for holder in holders for z in holder.contents().values()]
        return [] if is_code else [z for z in (*fixed_parts(y), *items) if type(z) not in INERT]

    found = [buffers.read(y) if type(y) is np.ndarray else y for y in objects.walk([x], parts)]
    return [y for y in found if isinstance(y, Tensor) and buffers.is_tracked(y)]
