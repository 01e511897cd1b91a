"""Puts functions of ours in place of the routines at which following SciPy's Python stops.

Most of those routines are private, and many write their result to an array that SciPy has made.
"""

import importlib
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from autograd.core.tensor import Tensor, current, layers
from autograd.core.types import Array
from autograd.engine.mutation import buffers, views
from autograd.overloads.scipy.bridge import NoRuleError
from autograd.source import leftovers, routes
from autograd.source.lifting import Lifter, is_plain_array

F = TypeVar("F", bound=Callable[..., object])


def private(*paths: str) -> list[Any]:
    """Those of the `paths`, each of the form "module:name", that this version of SciPy has."""
    found = []
    for path in paths:
        module, _, name = path.partition(":")
        try:
            found.append(getattr(importlib.import_module(f"scipy.{module}"), name))
        except (ImportError, AttributeError):
            continue
    return found


def stand_in_route(
    ours: Callable[..., object], writes: str = "", state: Callable[[Any], object] | None = None
) -> routes.Route:
    """The route that calls `ours` if any argument is tracked. `stands_in` explains the options."""
    names = list(inspect.signature(ours).parameters)
    written = {key for name in writes.split() for key in (name, names.index(name))}

    def route(f: Any, args: routes.Args, kwargs: routes.Kwargs) -> routes.Thunk | None:
        lift, targets = Lifter(), []

        def prepared(key: int | str, x: Any) -> object:
            if key in written and is_plain_array(x):
                targets.append(x)
                return x
            return lift(x)

        args = tuple(prepared(k, x) for k, x in enumerate(args))
        kwargs = {name: prepared(name, x) for name, x in kwargs.items()}
        if state is not None:
            lift(state(args[0]))
        if not lift.has_tracked() and not any(map(buffers.holds_tracked, targets)):
            return None
        if any(map(buffers.holds_tracked, lift.subclassed)):
            return None
        leftovers.note_conversion()
        try:
            result = ours(*args, **kwargs)
        except NoRuleError:
            if any(x.traced_by.differentiates for t in lift.tensors for x in layers(current(t))):
                raise
            return None
        return lambda: result

    return route


def stands_in(
    *functions: object, writes: str = "", state: Callable[[Any], object] | None = None
) -> Callable[[F], F]:
    """Declare what `functions` do in followed code when an argument is tracked.

    Args:
        functions: SciPy's routines, whose arguments the decorated function takes.
        writes: The names of the parameters that it writes to, with `store`. It gets those arrays
            as they are, and must read them through `lifted`.
        state: For a method, gives the arrays of the instance that count as arguments too.
    """

    def register(ours: F) -> F:
        routes.route(*functions)(stand_in_route(ours, writes, state))
        return ours

    return register


def store(target: Array, value: Array) -> None:
    """`target[...] = value`, as followed code does it."""
    if isinstance(target, Tensor):
        views.assign(target, value)
    else:
        buffers.put(target, ..., value)
