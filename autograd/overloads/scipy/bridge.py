"""Chooses between SciPy's own function, CuPy's, and ours."""

import functools
import importlib
import inspect
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any, TypeVar, cast

import numpy as np

from autograd.core import labels, trees
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.operands import as_array
from autograd.core.plain import is_inexact
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.elementwise.identities import complain
from autograd.overloads.protocols import run_plain

F = TypeVar("F", bound=Callable[..., Any])

# Kept out of closures, which `jit` would follow into SciPy's own state.
_ORIGINALS: dict[Any, Callable[..., Any]] = {}


def is_plain(*args: Any) -> bool:
    """Whether SciPy itself can take these arguments."""
    leaves = map(labels.bare, trees.flatten(args)[0])
    return not any(isinstance(x, Tensor) or backend.on_device(x) for x in leaves)


def instead_of(original: Callable[..., Any]) -> Callable[[F], F]:
    """Use the decorated function for Tensors and device arrays, and `original` for the rest."""

    def decorate(ours: F) -> F:
        @functools.wraps(ours)
        def either(*args: Any, **kwargs: Any) -> Any:
            if elsewhere([args, kwargs]):
                return beside_operands(ours, args, kwargs)
            return (_ORIGINALS[ours] if is_plain(args, kwargs) else ours)(*args, **kwargs)

        _ORIGINALS[ours] = original
        either.__doc__ = ours.__doc__ or original.__doc__
        return cast(F, either)

    return decorate


def _unwrapped(found: Any) -> Any:
    """The ufunc inside `found`, if it wraps one, and otherwise `found`.

    With SCIPY_ARRAY_API=1, SciPy wraps its ufuncs in functions that choose an array library.
    """
    inner = getattr(found, "__wrapped__", None)
    return inner if isinstance(inner, np.ufunc) else found


def with_bare_ufuncs(source: ModuleType) -> Any:
    """The public names of `source`, with each ufunc as the object that NumPy dispatches on."""
    return SimpleNamespace(**{name: _unwrapped(getattr(source, name)) for name in source.__all__})


def rest_of(source: Any) -> Callable[[str], Any]:
    """A `__getattr__` for SciPy's other names. Its functions raise if a gradient must pass."""

    @functools.cache
    def find(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = _unwrapped(getattr(source, name))
        if not inspect.isroutine(found):
            return found

        @functools.wraps(found)
        def without_rule(*args: Any, **kwargs: Any) -> Any:
            return run_plain(found, args, kwargs, constant=False)

        return instead_of(found)(without_rule)

    return find


def routine(module: str, name: str, *arrays: Any) -> Any:
    """`scipy.<module>.<name>`, or CuPy's if one of the plain `arrays` is on a GPU."""
    if not any(map(backend.on_device, arrays)):
        return getattr(importlib.import_module(f"scipy.{module}"), name)
    found = getattr(importlib.import_module(f"cupyx.scipy.{module}"), name, None)
    if found is None:
        raise NotImplementedError(f"CuPy has no {module}.{name}: move the operands with .to('cpu')")
    return found


def floating(x: Any) -> Array:
    x = as_array(x)
    return x if is_inexact(x) else x.astype(np.float64)


def refusing(x: Array, bad: Array, message: str) -> Array:
    """`x`, after one of SciPy's checks on values."""
    if not isinstance(bad, Tensor) and backend.surely_all(np.logical_not(bad)):
        return x
    return complain(x, bad, ValueError, message)
