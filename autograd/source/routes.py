"""The tables that give compiled functions a meaning for tracked values.

`autograd.overloads` fills them. A function is found by its identity, so it does not matter under
which name it was imported.
"""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from autograd.source import leftovers
from autograd.source.lifting import ATOMS, Lifter

Function: TypeAlias = Callable[..., Any]
Args: TypeAlias = tuple[Any, ...]
Kwargs: TypeAlias = dict[str, Any]
Thunk: TypeAlias = Callable[[], Any]
# `route(function, args, kwargs)` gives the call to make instead, or None for the usual treatment.
Route: TypeAlias = Callable[[Any, Args, Kwargs], Thunk | None]
F = TypeVar("F", bound=Function)
RouteT = TypeVar("RouteT", bound=Route)

ROUTES: dict[int, Route] = {}  # By the id of a function.
TRACING_ROUTES: dict[int, Route] = {}  # These come first, but only while `jit` traces.
CLASS_ROUTES: dict[type, Route] = {}  # For every callable of a class, such as `np.ufunc`.
# Each is asked in turn about a callable that is in neither table, and is not followed.
FINDERS: list[Callable[[Any], Route | None]] = []
# Once the first module of a pair is in use, the second is imported, to register routes for it.
ON_DEMAND: dict[str, str] = {}
_registered: list[object] = []  # These are kept alive, so that their ids stay theirs.


def route(*functions: object, table: dict[int, Route] = ROUTES) -> Callable[[RouteT], RouteT]:
    """Declare the route of each call of `functions` in followed code."""

    def register(found: RouteT) -> RouteT:
        _registered.extend(functions)
        table.update(dict.fromkeys(map(id, functions), found))
        return found

    return register


def direct(function: Function, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of a function that only stores or inspects its arguments: it gets them as given."""
    return functools.partial(function, *args, **kwargs)


def replaces(*functions: object) -> Callable[[F], F]:
    """Declare a function that followed code always calls in place of `functions`."""

    def register(ours: F) -> F:
        route(*functions)(lambda _, args, kwargs: functools.partial(ours, *args, **kwargs))
        return ours

    return register


def substitutes(*functions: object) -> Callable[[F], F]:
    """Declare what `functions` do when an argument is tracked, or holds tracked values."""

    def register(ours: F) -> F:
        def if_tracked(function: Function, args: Args, kwargs: Kwargs) -> Thunk | None:
            if not kwargs and ATOMS.issuperset(map(type, args)):
                return None
            lift = Lifter()
            args, kwargs = lift(args), lift(kwargs)
            if not lift.has_tracked():
                return None
            leftovers.note_conversion()
            return functools.partial(ours, *args, **kwargs)

        route(*functions)(if_tracked)
        return ours

    return register


def load_on_demand(module: object) -> None:
    """Register the routes that a function of `module` may need."""
    package = str(module).partition(".")[0]
    for theirs in [name for name in ON_DEMAND if name.partition(".")[0] == package]:
        if theirs in sys.modules:
            importlib.import_module(ON_DEMAND[theirs])
            ON_DEMAND.pop(theirs, None)
