"""Chooses between SciPy's own function, CuPy's, and ours.

A public function calls SciPy itself unless an argument is a Tensor or is on a GPU. An op's forward
calls SciPy or CuPy, according to the device of its operands.
"""

import functools
import importlib
import inspect
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any, TypeVar, cast

import numpy as np

from autograd.compiler.guards import purity
from autograd.core import labels, trees
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.errors import ConversionError, forgive
from autograd.core.tensor import ACTIVE, Tensor
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.elementwise.identities import complain
from autograd.overloads.protocols import run_plain
from autograd.source import leftovers, routes
from autograd.source.following import call_back
from autograd.source.lifting import Lifter

F = TypeVar("F", bound=Callable[..., object])

# SciPy's function for each of ours. It is kept out of the wrapper's closure, because the guards of
# `jit` follow closures and would reach SciPy's own state.
ORIGINALS: dict[object, Callable[..., object]] = {}
# Our function for each of SciPy's, or for each pair of a method and the class of its instance.
_OURS: dict[tuple[object, type | None], Callable[..., object]] = {}


class NoRuleError(NotImplementedError):
    """A rule has no derivative for these options. If none is wanted, SciPy's routine runs."""


def is_plain(*args: object) -> bool:
    """Whether SciPy itself can take these arguments: none holds a Tensor or a GPU array."""
    leaves = map(labels.bare, trees.flatten(args)[0])
    return not any(isinstance(x, Tensor) or backend.on_device(x) for x in leaves)


def instead_of(original: Callable[..., object]) -> Callable[[F], F]:
    """Use the decorated function for Tensors and GPU arrays, and `original` for the rest.

    The result has the decorated function's docstring, followed by that of `original`.
    """

    def decorate(ours: F) -> F:
        @functools.wraps(ours)
        def either(*args: object, **kwargs: object) -> object:
            if elsewhere([args, kwargs]):
                return beside_operands(ours, args, kwargs)
            return (ORIGINALS[ours] if is_plain(args, kwargs) else ours)(*args, **kwargs)

        ORIGINALS[ours] = original
        reached_by(original, ours)
        if original.__doc__ not in (None, ours.__doc__):
            either.__doc__ = "\n\n".join(filter(None, [ours.__doc__, original.__doc__]))
        return cast(F, either)

    return decorate


def reached_by(original: Any, ours: Callable[..., object]) -> None:
    """Have followed code that calls SciPy's `original` with tracked values call `ours`.

    If `original` is the method of a distribution, that holds for each instance of its class.
    """
    owner = type(original.__self__) if inspect.ismethod(original) else None
    function = original.__func__ if owner else original
    if not inspect.isfunction(function):
        return
    _OURS[function, owner] = ours
    routes.route(function)(_route)
    if owner is None and (inner := inspect.unwrap(function)) is not function:
        _OURS[inner, None] = ours
        routes.route(inner)(_route)


def _route(function: Any, args: routes.Args, kwargs: routes.Kwargs) -> routes.Thunk | None:
    ours = _OURS.get((function, None))
    if ours is None:
        ours, args = _OURS.get((function, type(args[0]))) if args else None, args[1:]
    lift = Lifter()
    args, kwargs = lift(args), lift(kwargs)
    has_objects = not all(hasattr(x, "__array__") or callable(x) for x in lift.others)
    if ours is None or not lift.has_tracked() or has_objects:
        return None
    try:
        inspect.signature(ours).bind(*args, **kwargs)
    except TypeError:  # SciPy's own Python may yet be followed.
        return None
    leftovers.note_conversion()
    return functools.partial(beside_operands, ours, args, kwargs)


def _unwrapped(found: object) -> object:
    """The ufunc inside `found`, if it wraps one, and otherwise `found`.

    With SCIPY_ARRAY_API=1, SciPy wraps its ufuncs in functions that choose an array library.
    """
    inner = getattr(found, "__wrapped__", None)
    return inner if isinstance(inner, np.ufunc) else found


def with_bare_ufuncs(source: ModuleType) -> SimpleNamespace:
    """The public names of `source`, with each ufunc as the object that NumPy dispatches on."""
    return SimpleNamespace(**{name: _unwrapped(getattr(source, name)) for name in source.__all__})


def rest_of(source: object) -> Callable[[str], Any]:
    """A module's `__getattr__`, for the names of `source` that have no rule of their own.

    A function that it finds is followed, even if its caller has no source. If that ends at a
    routine without a rule, it runs on plain values, and raises only if a gradient must pass.
    """

    @functools.cache
    def find(name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        found: Any = _unwrapped(getattr(source, name))
        if not inspect.isroutine(found) and not purity.is_fft(found):
            return found

        @functools.wraps(found)
        def followed(*args: object, **kwargs: object) -> object:
            if is_plain(args, kwargs):
                return call_back(found, *args, **kwargs)
            if ACTIVE.get() is not None:
                try:
                    return call_back(found, *args, **kwargs)
                except (ConversionError, NoRuleError) as error:
                    forgive(error)
            return run_plain(found, args, kwargs, constant=False)

        return followed

    return find


def routine(module: str, name: str, *arrays: object) -> Callable[..., Any]:
    """`scipy.<module>.<name>`, or CuPy's if one of the plain `arrays` is on a GPU."""
    if not any(map(backend.on_device, arrays)):
        return getattr(importlib.import_module(f"scipy.{module}"), name)
    found = getattr(importlib.import_module(f"cupyx.scipy.{module}"), name, None)
    if found is None:
        raise NotImplementedError(f"CuPy has no {module}.{name}: move the operands with .to('cpu')")
    return found


def refusing(x: Array, bad: Array, message: str) -> Array:
    """`x`, after one of SciPy's checks on values: it is a ValueError if any of `bad` is set.

    On a GPU the check gives NaN instead, so that the host need not wait for its outcome.
    """
    if not isinstance(bad, Tensor) and backend.surely_all(np.logical_not(bad)):
        return x
    return complain(x, bad, ValueError, message)
