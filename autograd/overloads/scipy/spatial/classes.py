"""Routes for SciPy's compiled classes, whose instances cannot hold tracked values.

Followed code that makes one from tracked values gets a *stand-in*: an object of ours, with the same
methods, which passes for the class in `isinstance`.
"""

import functools
import inspect
from typing import Any

from autograd.core import trees
from autograd.core.tensor import Tensor, to_plain
from autograd.ops.shape import stop_gradient
from autograd.source import leftovers, routes
from autograd.source.lifting import Lifter
from autograd.source.routes import Function


class StandIn:
    """A base class. When the transform ends, the Tensors in an instance become plain arrays."""

    def _keep(self, **attributes: object) -> None:
        leftovers.note_conversion()
        leftovers.note(self)
        vars(self).update(attributes)


def if_tracked(ours: Function, skipped: int = 0) -> routes.Route:
    """The route to `ours` of a call with a tracked value or a stand-in among its arguments.

    `ours` gets the callable first, and not the first `skipped` arguments.
    """

    def route(f: Any, args: routes.Args, kwargs: routes.Kwargs) -> routes.Thunk | None:
        lift = Lifter()
        args, kwargs = lift(args[skipped:]), lift(kwargs)
        if not lift.has_tracked() and not any(isinstance(x, StandIn) for x in lift.others):
            return None
        leftovers.note_conversion()
        return functools.partial(ours, f, *args, **kwargs)

    return route


def route_methods(cls: type, **methods: Function) -> None:
    """Send tracked calls of the methods of `cls` to ours. A class method's class is left out."""
    for name, ours in methods.items():
        if (found := getattr(cls, name, None)) is not None:
            is_bound = inspect.ismethod(found)
            route = if_tracked(functools.partial(_without_callable, ours), is_bound)
            routes.route(found.__func__ if is_bound else found)(route)


def _without_callable(ours: Function, f: object, /, *args: object, **kwargs: object) -> object:
    return ours(*args, **kwargs)


class Structure(StandIn):
    """Stands in for a tree or a triangulation, which SciPy has built from plain points.

    Only the attributes in `_CONSTANTS` are taken from SciPy's object, so that none that depends on
    the points can be mistaken for a constant.
    """

    _CONSTANTS = ""
    _plain: Any

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._plain)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _blank, (type(self),), vars(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in dir(self._plain):
            raise AttributeError(name)
        if name not in self._CONSTANTS.split():
            raise without_rule(f"{type(self._plain).__name__}.{name}")
        return getattr(self._plain, name)


def _blank(cls: type) -> object:
    return object.__new__(cls)


def without_rule(name: str) -> NotImplementedError:
    return NotImplementedError(
        f"{name} has no derivative rule. If its result is meant as a constant, give SciPy "
        "autograd.stop_gradient(x) in place of the tracked value."
    )


def searched(method: Function, /, *args: object, **kwargs: object) -> Any:
    """The result of a search, for the plain values of its arguments. It is a decision."""
    args, kwargs = trees.replace(_plain, (args, kwargs))
    return method(*args, **kwargs)


def _plain(x: Any) -> Any:
    if isinstance(x, Structure):
        return x._plain
    return to_plain(stop_gradient(x), "a search").copy() if isinstance(x, Tensor) else x
