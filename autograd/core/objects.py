"""Walks the Python objects that a function or a container refers to."""

import contextlib
import functools
import gc
import types
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from autograd.core.frames import is_library_file
from autograd.core.tensor import Tensor

BUDGET = 2000  # The most objects that one walk visits, and the most items in one container.
CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_LEAVES = (type(None), int, float, complex, str, bytes, np.ndarray, np.generic, np.ufunc, Tensor)


def walk(roots: Iterable[object], parts: Callable[[object], Iterable[object]]) -> Iterator[object]:
    """`roots`, their `parts`, and so on, breadth first. No object is opened twice."""
    queue, opened = list(roots), set[int]()
    for x in queue:
        if isinstance(x, _LEAVES):
            yield x
        elif id(x) not in opened and len(opened) < BUDGET:
            opened.add(id(x))
            yield x
            queue += parts(x)


def wrapped_by(x: object) -> list[object] | None:
    """What a standard wrapper such as `partial` calls and passes, or None for any other `x`."""
    if isinstance(x, functools.partial):
        return [x.func, x.args, x.keywords]
    if isinstance(x, staticmethod | classmethod):
        return [x.__func__]
    if isinstance(x, property):
        return [x.fget, x.fset, x.fdel]
    if isinstance(x, functools.cached_property):
        return [x.func]
    if isinstance(x, functools._lru_cache_wrapper):
        return [x.__wrapped__]
    return None


def held_by(x: object) -> list[object]:
    """The values that `x` itself holds: its items, attributes, defaults and closure."""
    if isinstance(x, tuple | list | dict):
        items = x.values() if isinstance(x, dict) else x
        return list(items) if len(x) <= BUDGET else []
    if (parts := wrapped_by(x)) is not None:
        return parts
    if isinstance(x, types.MethodType | types.BuiltinMethodType):
        return [x.__self__, getattr(x, "__func__", None)]
    if isinstance(x, types.FunctionType):
        found: list[object] = [x.__defaults__, x.__kwdefaults__]
        for cell in x.__closure__ or ():
            with contextlib.suppress(ValueError):  # The cell is still empty.
                found.append(cell.cell_contents)
        return found
    if isinstance(x, type | types.ModuleType):
        return []
    members = vars(type(x)).values()
    slots = [m.__name__ for m in members if isinstance(m, types.MemberDescriptorType)]
    return [*[getattr(x, name, None) for name in slots], *getattr(x, "__dict__", {}).values()]


def referred_to_by(x: object) -> list[object]:
    """The objects that `x` keeps alive, even from compiled code. Classes and code are left out."""
    shared = (type, types.ModuleType, types.FunctionType)
    return [] if isinstance(x, shared) else gc.get_referents(x)[:BUDGET]


def usable_by(x: object) -> list[object]:
    """The values that `x` holds, and those that its code can name.

    For a function, those are its globals. For an instance it is the class, and for a class they are
    the attributes and the bases.
    """
    found = held_by(x)
    if isinstance(x, types.FunctionType):
        if not is_library_file(x.__code__.co_filename):
            names = dict.fromkeys(names_in(x.__code__))
            found += [x.__globals__.get(name) for name in names]
            modules = [vars(each) for each in found if isinstance(each, types.ModuleType)]
            found += [module[name] for module in modules for name in names if name in module]
    elif isinstance(x, type):
        found += [] if x.__module__ == "builtins" else [*vars(x).values(), *x.__bases__]
    else:
        found.append(type(x))
    return found


def names_in(code: types.CodeType) -> Iterator[str]:
    """The globals and attributes that `code`, and the code nested in it, names."""
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from names_in(inner)
