"""Finds the random generators that a function can reach, so that a second run draws the same."""

import contextlib
import functools
import random
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd.core.frames import is_library_file
from autograd.core.tensor import Tensor

GENERATORS = (np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random)
_INERT = (type(None), int, float, str, bytes, np.ndarray, np.generic, np.ufunc, Tensor)
_BUDGET = 2000  # objects; whoever replays must still check that the second run was the same


def state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        generator = generator.bit_generator
    if isinstance(generator, np.random.BitGenerator):
        return generator.state
    return generator.getstate() if hasattr(generator, "getstate") else generator.get_state(False)


def restore(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator = generator.bit_generator
    if isinstance(generator, np.random.BitGenerator):
        generator.state = state
    else:
        (generator.setstate if hasattr(generator, "setstate") else generator.set_state)(state)


def same_state(a: Any, b: Any) -> bool:
    if isinstance(a, dict):
        return all(same_state(a[key], b[key]) for key in a)
    return bool(np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b)


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names(inner)


def _neighbours(x: Any) -> list[Any]:
    if isinstance(x, tuple | list | dict):
        return list(x.values() if isinstance(x, dict) else x) if len(x) <= _BUDGET else []
    if isinstance(x, functools.partial):
        return [x.func, x.args, x.keywords]
    if isinstance(x, types.MethodType | types.BuiltinMethodType):
        return [x.__self__, getattr(x, "__func__", None)]
    if isinstance(x, types.FunctionType):
        found = [x.__defaults__, x.__kwdefaults__]
        for cell in x.__closure__ or ():
            with contextlib.suppress(ValueError):  # a cell that is still empty
                found.append(cell.cell_contents)
        if not is_library_file(x.__code__.co_filename):
            names = dict.fromkeys(_names(x.__code__))
            found += [x.__globals__.get(name) for name in names]
            modules = [vars(each) for each in found if isinstance(each, types.ModuleType)]
            found += [module[name] for module in modules for name in names if name in module]
        return found
    if isinstance(x, types.ModuleType):
        return []
    if isinstance(x, type):
        return [] if x.__module__ == "builtins" else [*vars(x).values(), *x.__bases__]
    slots = [
        slot for slot in vars(type(x)).values() if isinstance(slot, types.MemberDescriptorType)
    ]
    own = [getattr(x, slot.__name__, None) for slot in slots]
    return [*own, *getattr(x, "__dict__", {}).values(), type(x)]


class Draws:
    """The states, at its creation, of the global generators and of those that `roots` reach."""

    def __init__(self, *roots: Any) -> None:
        generators: list[Any] = [np.random, random]
        queue, seen = list(roots), set[int]()
        for x in queue:
            if not isinstance(x, _INERT) and id(x) not in seen and len(seen) < _BUDGET:
                seen.add(id(x))
                if isinstance(x, GENERATORS):
                    generators.append(x)
                else:
                    queue += _neighbours(x)
        usable = [each for each in generators if not isinstance(each, random.SystemRandom)]
        self.states = [(each, state_of(each)) for each in usable]

    def keep_used(self) -> None:
        """Forget the generators that have not been drawn from since."""
        self.states = [pair for pair in self.states if not same_state(state_of(pair[0]), pair[1])]

    @contextlib.contextmanager
    def again(self) -> Iterator[None]:
        """Draw the same numbers once more, and leave each generator where it is now."""
        now = [(each, state_of(each)) for each, _ in self.states]
        try:
            for pair in self.states:
                restore(*pair)
            yield
        finally:
            for pair in now:
                restore(*pair)
