"""Lets a transformed function go to another process.

A transform builds a closure, which holds locks, caches and context variables. None of that is sent.
The pickle holds the call that made the function, such as `grad(f, 1)`, and loading repeats it.
"""

import functools
import sys
import types
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from autograd.core import objects, trees
from autograd.core.frames import module_name, outwards
from autograd.core.habits import point_out_keywords
from autograd.core.parameter import Parameter
from autograd.core.types import Tree
from autograd.source import locating
from autograd.transforms.types import Function

TransformT = TypeVar("TransformT", bound=Callable[..., object])
_BY_VALUE = frozenset({"cloudpickle", "dill"})  # These picklers can send a function's code.
_COMMON = frozenset({types.FunctionType, int, bool, tuple, type(None)})


class Recipe(NamedTuple):
    """The call of a transform."""

    transform: Function
    args: Sequence[Tree]
    kwargs: Mapping[str, Tree]


class Transformed:
    """The result of a transform. It behaves as the function that it holds, and can be pickled."""

    # Its own fields are slots, because `functools.wraps` would copy them from a dict to a wrapper.
    __slots__ = ("__dict__", "__weakref__", "_function", "_recipe")
    _reachable = ("_function",)  # The attributes that a `jit` around this must guard.

    def __init__(self, function: Function, recipe: Recipe) -> None:
        self._function, self._recipe = function, recipe
        self.__module__, self.__doc__ = function.__module__, function.__doc__

    def __call__(self, /, *args: Tree, **kwargs: Tree) -> Tree:
        return self._function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> object:
        if instance is None or type(self._function) is types.MethodType:
            return self
        # Python pickles a method by its name. After `slope = grad(loss)`, that is the wrong one.
        if getattr(type(instance), self.__name__, None) is self:
            return types.MethodType(self, instance)
        return _bound(self, instance)

    def __getattr__(self, name: str) -> Tree:
        return getattr(object.__getattribute__(self, "_function"), name)

    def __repr__(self) -> str:
        return f"<{self._recipe.transform.__name__} of {self.__qualname__}>"

    def __copy__(self) -> "Transformed":
        return self  # The `copy` module treats any function so.

    def __deepcopy__(self, memo: object) -> "Transformed":
        return self

    def __reduce__(self) -> str | tuple[object, ...]:
        transform, args, kwargs = self._recipe
        recipe = Recipe(transform, list(args), dict(kwargs))
        return global_name(self) or (_rebuilt, (recipe, _weight_places(recipe), sources_of(self)))


def _bound(fn: Transformed, instance: object) -> Transformed:
    return Transformed(types.MethodType(fn._function, instance), Recipe(_bound, (fn, instance), {}))


def picklable(transform: TransformT) -> TransformT:
    """Declare a transform whose result is a function. That function can then be pickled."""

    @functools.wraps(transform)
    def recording(*args: Tree, **kwargs: Tree) -> Transformed:
        args = tuple([x if type(x) in _COMMON else _snapshot(x) for x in args])
        if kwargs:
            kwargs = {name: _snapshot(x) for name, x in kwargs.items()}
        try:
            made: Tree = transform(*args, **kwargs)
        except TypeError as error:
            point_out_keywords(error, kwargs)
            raise
        return Transformed(made, Recipe(recording, args, kwargs))

    return recording  # type: ignore[return-value]


def _snapshot(x: object) -> object:
    """An argument of a transform, in a form that can be read again and that nobody will change."""
    if type(x) is dict:
        return dict(x)
    is_listed = type(x) in (list, set) or isinstance(x, Iterator | MappingView)
    return list(x) if is_listed and not callable(x) else x  # type: ignore[call-overload]


def _rebuilt(recipe: Recipe, places: Sequence[int | None], sources: Sequence[str]) -> Tree:
    locating.RECEIVED.update(sources)
    if places:
        recipe = _with_own_weights(recipe, places)
    return recipe.transform(*recipe.args, **recipe.kwargs)


def global_name(fn: Any) -> str | None:
    """The name under which `fn` must be pickled, if a decorator has left it in its module.

    The function that it wraps has lost that name, so `pickle` could not find it. A worker cannot
    import `__main__`, though, and so a pickler that can send code gets no name for that module.
    """
    name, module = getattr(fn, "__qualname__", ""), str(fn.__module__)
    found: object = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return name if found is fn and not _is_sent_by_value(module) else None


def _is_sent_by_value(module: str) -> bool:
    """Whether the pickler that is running sends the code of this module's functions."""
    for frame in outwards(sys._getframe()):
        packages = module_name(frame).split(".")
        if not _BY_VALUE.isdisjoint(packages):
            registered = frame.f_globals.get("list_registry_pickle_by_value", tuple)()
            return any(f"{module}.".startswith(f"{each}.") for each in ("__main__", *registered))
        if packages[0] not in ("autograd", "pickle"):
            break
    return False


def _usable_by(x: object) -> list[object]:
    """The values that `x` can use. The weights that a transform requests are not among them."""
    if isinstance(x, Transformed):
        return [each for each in (*x._recipe.args, *x._recipe.kwargs.values()) if callable(each)]
    return [] if isinstance(x, Parameter) else objects.usable_by(x)


def sources_of(fn: object) -> list[str]:
    """The script or the notebook cells that a worker needs to follow `fn`, and may not have."""
    reached = objects.walk([fn], _usable_by) if _is_sent_by_value("__main__") else ()
    functions = [x for x in reached if type(x) is types.FunctionType]
    in_main = [x for x in functions if x.__globals__.get("__name__") == "__main__"]
    return sorted(set(map(locating.text_of, in_main)) - {""})


# A function that is pickled by name reads the globals of the process that loads it. If a requested
# weight is among those, its copy in the pickle is a stranger to the function, and its gradient
# would be zero. So each weight's place among the Parameters that the function reaches is sent too.


def _requested(recipe: Recipe) -> list[Parameter]:
    leaves = trees.flatten([x for x in (*recipe.args, *recipe.kwargs.values()) if not callable(x)])
    return [x for x in leaves[0] if isinstance(x, Parameter)]


def _reached(recipe: Recipe) -> list[Parameter]:
    functions = [x for x in (*recipe.args, *recipe.kwargs.values()) if callable(x)]
    return [x for x in objects.walk(functions, _usable_by) if isinstance(x, Parameter)]


def _weight_places(recipe: Recipe) -> list[int | None]:
    weights = _requested(recipe)
    places = {id(w): k for k, w in enumerate(_reached(recipe))} if weights else {}
    return [places.get(id(w)) for w in weights]


def _with_own_weights(recipe: Recipe, places: Sequence[int | None]) -> Recipe:
    """`recipe`, with this process's Parameter in place of each copy that its function lacks."""
    reached, own = _reached(recipe), {}
    known = set(map(id, reached))
    for copy, k in zip(_requested(recipe), places, strict=True):
        if id(copy) in known or k is None or k >= len(reached):
            continue
        here = own[id(copy)] = reached[k]
        if here.name != copy.name or not np.array_equal(here.primal, copy.primal, equal_nan=True):
            raise ValueError(
                f"the function reads {copy.weight_origin} from a module's globals, and it has "
                "other values in this process than in the one that pickled the function. Hold "
                "the weights in an object, and transform a method of that object."
            )

    def replaced(x: Tree) -> Tree:
        return x if callable(x) else trees.replace(lambda w: own.get(id(w), w), x)

    kwargs = {name: replaced(x) for name, x in recipe.kwargs.items()}
    return Recipe(recipe.transform, list(map(replaced, recipe.args)), kwargs)
