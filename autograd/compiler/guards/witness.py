"""Holds a traced run to what `reach` has foreseen.

`reach` reads the user's code, and no library's. But followed code goes on into libraries, and it
reports each call and each use of an attribute. Three things can then come to light.

    a call of compiled code that is not known to be pure    It is an effect, so `jit` gives up.
    a use of an attribute that only a library names         The next trace guards that name too.
    a call of a function that only a library can find       The next trace searches it too.
"""

import types
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from autograd.compiler.guards import purity
from autograd.compiler.guards.reach import Reach, Sightings
from autograd.compiler.guards.state import Answer
from autograd.core.naming import name_of

_DESCRIBE_A_FUNCTION = frozenset(dir(types.FunctionType))


class Witness:
    """Watches one run. It keeps none of the run's own objects alive.

    Attributes:
        news: What the run has used, and `reach` has not foreseen.
        answers: A guard for each result that the run has taken from a cache of the user's, or from
            a library's settings.
    """

    def __init__(self, reach: Reach, give_up: Callable[[str], None]) -> None:
        self._reach, self._give_up = reach, give_up
        self._kinds = set(map(type, reach.alive))
        self.news = Sightings({}, weakref.WeakSet())
        self.answers: list[Answer] = []

    def called(self, f: Any) -> None:
        if type(f) is types.FunctionType and not purity.is_trusted_by_libraries(f):
            if f.__code__ not in self._reach.codes:
                self.news.functions.add(f)
        elif type(setting := getattr(f, "__self__", None)) is ContextVar:
            # It is a library's, such as NumPy's print options, since `reach` refuses the user's.
            if f.__name__ == "get":
                self.answers.append(Answer(ContextVar.get, (setting, None), {}, setting.name))
        elif not purity.is_known_to_be_pure(f):
            self._give_up(f"it calls {name_of(f)}, whose result may change between calls")

    def used(self, x: object, name: str) -> None:
        kind = type(x)
        if name in self._reach.attributes or kind not in self._kinds:
            return
        if kind is types.FunctionType and name in _DESCRIBE_A_FUNCTION:
            return
        owner = x if isinstance(x, type | types.ModuleType | types.FunctionType) else kind
        if kind is types.SimpleNamespace or not purity.is_trusted(owner):
            if name not in self._reach.names_for(kind):
                self.news.attributes.setdefault(kind, set()).add(name)

    def asked(self, cache: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not purity.is_trusted(cache.__wrapped__):
            text = f"the cached result of {name_of(cache)}"
            self.answers.append(Answer(cache, args, kwargs, text))
