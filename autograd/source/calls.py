"""The hooks for calls. Each kind of callable leads to a twin, to a route, or to opaque code."""

import functools
import types
from collections.abc import Callable
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np

from autograd.core.frames import is_own_file
from autograd.core.overloading import UFUNCS
from autograd.core.tensor import Tensor
from autograd.source import caches, leftovers, opaque, routes, special, twins, witnesses
from autograd.source.lifting import ATOMS, Lifter
from autograd.source.rewriting import hook
from autograd.source.routes import (
    CLASS_ROUTES,
    ROUTES,
    TRACING_ROUTES,
    Args,
    Function,
    Kwargs,
    Route,
    Thunk,
    direct,
)
from autograd.source.twins import CODES, RECENT, Kind
from autograd.source.witnesses import WITNESSES

_ufunc = np.ufunc
_CONTAINERS = frozenset({list, dict, set})
_SCALARS = ATOMS - {str, type}


@hook
def callee(f: Any) -> Any:
    """The callable that followed code calls in place of `f`."""
    if WITNESSES:
        if id(f) in TRACING_ROUTES:
            return partial(_call_prepared, f)
        witnesses.note_call(f)
    kind = type(f)
    if kind is FunctionType:
        known = RECENT.get(f)
        if known is not None and known[0] is f.__code__ and known[1] is f.__defaults__:
            return known[2]
        if (code := CODES.get(id(f.__code__))) is not None and id(f) not in ROUTES:
            return twins.made(f, code)
    elif kind is MethodType and type(function := f.__func__) is FunctionType:
        if id(function.__code__) in CODES or id(function) in ROUTES:
            found = callee(function)
            return f if found is function else MethodType(found, f.__self__)
    elif kind is partial:
        return partial(callee(f.func), *f.args, **f.keywords)
    if (route := ROUTES.get(id(f)) or CLASS_ROUTES.get(kind)) is None:
        found, route = _resolve(f)
        if route is None:
            return found
    return f if route is direct else partial(_call_by, route, f)


def _call_prepared(f: Function, /, *args: Any, **kwargs: Any) -> Any:
    return prepare(f, *args, **kwargs)()


def _call_by(route: Route, f: Function, /, *args: Any, **kwargs: Any) -> Any:
    return (route(f, args, kwargs) or _usual(f, args, kwargs))()


@hook
def prepare(f: Any, /, *args: Any, **kwargs: Any) -> Thunk:
    """The call `f(*args, **kwargs)` of followed code, ready to be made."""
    if type(f) is _ufunc and len(args) == 1 and type(x := args[0]) is Tensor and not kwargs:
        # This is the commonest call, and NumPy would only pass its op on to the trace.
        if (op := UFUNCS.get(f)) is not None and f.nin == 1 and not (op.arithmetic and x.aliasing):
            return partial(x.traced_by.unary, op, x)
    if WITNESSES:
        witnesses.note_call(f)
        if id(f) in TRACING_ROUTES and (call := TRACING_ROUTES[id(f)](f, args, kwargs)):
            return call
    route = ROUTES.get(id(f)) or CLASS_ROUTES.get(type(f))
    if route is None:
        if not callable(f):
            return f  # Calling it gives Python's own error.
        if type(f) is MethodType and id(f.__func__) in ROUTES:
            return prepare(f.__func__, f.__self__, *args, **kwargs)
        found, route = _resolve(f)
        if route is None:
            if type(f) is MethodType and type(found.__func__) is partial:  # It has a route.
                return prepare(f.__func__, f.__self__, *args, **kwargs)
            return partial(found, *args, **kwargs)
    return route(f, args, kwargs) or _usual(f, args, kwargs)


@hook
def needs_arguments(f: object) -> bool:
    """Whether `prepare` suits a call of `f` better than `callee`. Both are right for any `f`."""
    if type(f) is FunctionType:
        return id(f) in ROUTES
    return callable(f) and ROUTES.get(id(f)) is not direct


@hook
def own_variables(found: Any) -> Any:
    """The result of `locals()` or `dir()`, without the temporaries that rewriting has added."""
    if type(found) is list:
        return [name for name in found if not _is_temporary(name)]
    for name in list(filter(_is_temporary, found)) if type(found) is dict else ():
        del found[name]
    return found


def _is_temporary(name: object) -> bool:
    return type(name) is str and name.startswith(".") and not name[1:].isdigit()


def _usual(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    """The call that is made when the route of `f` has nothing to say about these arguments."""
    if type(f) is BuiltinFunctionType and not kwargs and _SCALARS.issuperset(map(type, args)):
        return partial(f, *args)
    found, route = _default(f)
    return (
        partial(found, *args, **kwargs)
        if route is None
        else route(f, args, kwargs) or direct(f, args, kwargs)
    )


def _resolve(f: Any) -> tuple[Any, Route | None]:
    """Either a callable to use in place of `f`, and None; or `f`, and the route of its calls."""
    kind = type(f)
    if kind is BuiltinFunctionType and type(owner := f.__self__) in _CONTAINERS:
        if f.__name__ in ("get", "setdefault"):
            return f, _look_up
        if f.__name__ not in ("sort", "extend"):
            leftovers.note(owner)
            return f, None
    if routes.ON_DEMAND and (kind is FunctionType or isinstance(f, type)):
        routes.load_on_demand(f.__module__)
    if (route := ROUTES.get(id(f)) or CLASS_ROUTES.get(kind)) is not None:
        return f, route
    if not twins.is_followed(f):
        for find in routes.FINDERS:
            if (route := find(f)) is not None:
                return f, route
    return _default(f)


def _default(f: Any) -> tuple[Any, Route | None]:
    """`_resolve`, for a callable that has no route of its own."""
    kind = type(f)
    if kind is FunctionType:
        twin = twins.twin_of(f)
        if not isinstance(twin, twins.Unfollowed):
            return twin, None
        if twin.kind is Kind.STANDARD:
            return f, None
        if f.__name__ == "__init__" and f.__code__.co_filename == "<string>":
            return f, _inherited_init
        return f, opaque.call_ours if twin.kind is Kind.OURS else opaque.call
    if kind is MethodType:
        found = callee(f.__func__)
        return f if found is f.__func__ else MethodType(found, f.__self__), None
    if kind is partial:
        return callee(f), None
    if kind is staticmethod:
        return callee(f.__func__), None
    if kind is functools._lru_cache_wrapper:
        return f, _past_the_cache
    if type(method := special.lookup(kind.__mro__, "__call__")) is FunctionType:
        return callee(MethodType(method, f)), None
    if isinstance(f, type):
        return _class(f)
    if kind is types.MethodWrapperType and f.__name__ == "__call__":  # As in a metaclass.
        return _class(f.__self__, f) if isinstance(f.__self__, type) else (f, None)
    if isinstance(getattr(f, "__self__", None), Tensor):  # The compiled core has this method.
        return f, opaque.call_ours
    if kind is types.GenericAlias:
        return callee(f.__origin__), None
    return (f, None) if not callable(f) or _is_standard(f) else (f, opaque.call)


def _is_standard(f: Any) -> bool:
    """Whether the compiled function or method `f` is from the standard library."""
    owner = getattr(f, "__objclass__", None) or getattr(f, "__self__", None)
    if isinstance(owner, types.ModuleType):
        return twins.is_standard(owner.__name__)
    if type(f) is BuiltinFunctionType and owner is not None:
        classes = (owner if isinstance(owner, type) else type(owner)).__mro__
        owner = next((base for base in classes if f.__name__ in vars(base)), type(owner))
        if owner.__module__ != "_io":  # A file that we held would not be closed when it is dropped.
            leftovers.note(f.__self__)
    elif type(f) is types.MethodWrapperType:
        leftovers.note(f.__self__)
    return twins.is_standard((owner if isinstance(owner, type) else type(f)).__module__)


def _look_up(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of a dict's `get` and `setdefault`."""
    if caches.TEXTS and args:
        caches.check_text(args[0], f.__self__)
    if f.__name__ != "get":
        leftovers.note(f.__self__)
    return partial(f, *args, **kwargs)


def _past_the_cache(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """A cache would answer a tracked argument with the result for an equal constant."""
    lift = Lifter()
    lift((args, kwargs))
    if lift.has_tracked():
        return prepare(f.__wrapped__, *args, **kwargs)
    for each in witnesses.present() if WITNESSES else ():
        each.asked(f, args, kwargs)
    return direct(f, args, kwargs)


def _class(cls: type, native: Any = None) -> tuple[Any, Route | None]:
    """`_resolve` for a class. `native` is how Python makes an instance, if not by calling it."""
    native = native or cls
    if not special.is_compiled(cls):
        new, init = cls.__new__, special.lookup(cls.__mro__, "__init__")
        if new is type.__new__:  # It takes the module of the new class from the calling frame.
            return native, None
        if twins.is_followed(new) or twins.is_followed(init) or _is_generated_init(cls, init):
            return partial(_construct, cls), None
        for method in (init, new):
            if type(method) is FunctionType:
                if issubclass(cls, tuple) or twins.is_standard(method.__globals__.get("__name__")):
                    return native, None
                ours = is_own_file(method.__code__.co_filename)
                return native, opaque.call_ours if ours else opaque.call
    compiled = next(
        base for base in cls.__mro__ if special.is_compiled(base) or "__new__" in vars(base)
    )
    return native, None if twins.is_standard(compiled.__module__) else opaque.call


def _construct(cls: type, /, *args: Any, **kwargs: Any) -> object:
    """What `type.__call__` does."""
    new: Callable[..., object] = cls.__new__
    x = new(cls) if new is object.__new__ else callee(new)(cls, *args, **kwargs)
    kind = type(x)
    if cls not in kind.__mro__:
        return x
    init = special.lookup(kind.__mro__, "__init__")
    if _is_generated_init(kind, init):
        _init_dataclass(x, init, args, kwargs)
    elif (result := callee(init.__get__(x, kind))(*args, **kwargs)) is not None:
        raise TypeError(f"__init__() should return None, not '{type(result).__name__}'")
    return x


def _is_generated_init(cls: type, init: object) -> bool:
    """Whether `init` was written by `dataclasses`, which keeps no source."""
    if not hasattr(cls, "__dataclass_fields__") or type(init) is not FunctionType:
        return False
    return init.__code__.co_filename == "<string>" and not twins.is_followed(init)


def _inherited_init(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of a constructor without source that is called by name, as through `super()`."""
    for cls in type(args[0]).__mro__ if args else ():
        if special.lookup([cls], "__init__") is f and _is_generated_init(cls, f):
            return partial(_init_dataclass, args[0], f, args[1:], kwargs)
    return opaque.call(f, args, kwargs)


class _Blank:
    """Records what the constructor of a dataclass does to its instance."""

    __slots__ = ("__dict__", "_passed")

    def __post_init__(self, *args: object) -> None:
        self._passed = args


def _init_dataclass(x: Any, init: FunctionType, args: Args, kwargs: Kwargs) -> None:
    """Run a generated constructor, so that its assignments and `__post_init__` are followed."""
    blank = _Blank()
    init(blank, *args, **kwargs)
    is_frozen = type(x).__dataclass_params__.frozen
    assign = callee(object.__setattr__ if is_frozen else setattr)
    for name, value in vars(blank).items():
        assign(x, name, value)
    leftovers.note(x)
    if hasattr(blank, "_passed"):
        callee(x.__post_init__)(*blank._passed)
