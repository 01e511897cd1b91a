"""Python's built-in functions that test types, or that call special methods of their arguments."""

import functools
import math
import operator
import sys
import types
from functools import partial
from typing import Any

import numpy as np

from autograd.core.frames import module_name, outwards
from autograd.core.tensor import Tensor
from autograd.overloads.interop.foreign import is_sparse
from autograd.source import caches, members, operators, routes, special, specimens
from autograd.source.calls import callee, prepare
from autograd.source.lifting import ATOMS, bare
from autograd.source.rewriting import is_hook
from autograd.source.routes import Args, Function, Kwargs, Route, Thunk, direct, replaces, route
from autograd.source.showing import quoted, shown

route(range, slice, id, callable, issubclass, super, locals, globals, vars, dir, eval, exec)(direct)
route(len, breakpoint, object.__new__, partial)(direct)
# Since Python 3.14, `partial` takes this argument for a gap, and so cannot pass it on.
_PLACEHOLDER = getattr(functools, "Placeholder", object())


@route(isinstance)
def _isinstance(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    if args and issubclass(type(args[0]), Tensor):
        return partial(specimens.is_instance, *args)
    if args and args[0] is _PLACEHOLDER:
        return lambda: f(*args, **kwargs)
    return partial(f, *args, **kwargs)


@route(hash)
def _hash(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    if len(args) == 1 and type(args[0]) in (Tensor, tuple):
        caches.check_hash(args[0])
    return partial(f, *args, **kwargs)


@route(type)
def _type(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    if len(args) == 3 and type(args[2]) is dict and "__module__" not in args[2]:
        # Python takes the module from the calling frame, which may be a hook's.
        caller = next(each for each in outwards(sys._getframe()) if not is_hook(each))
        args = (*args[:2], {**args[2], "__module__": module_name(caller)})
    return partial(specimens.type_of if len(args) == 1 else f, *args, **kwargs)


def _is_hidden(x: Any, name: object) -> bool:
    """Whether `x` is a Tensor that has this attribute only because some other plain value has."""
    if not issubclass(type(x), Tensor) or type(name) is not str:
        return False
    is_shared = hasattr(np.ndarray, name) or hasattr(float, name)
    return is_shared and not hasattr(specimens.specimen(x), name)


@replaces(getattr)
def _getattr(x: object, name: Any, /, *default: object) -> object:
    if type(name) is not str or len(default) > 1 or (default and type(x) is bool):
        return getattr(x, name, *default)
    if default and _is_hidden(x, name):
        return default[0]
    try:
        return members.attribute(x, name)
    except AttributeError:
        if not default:
            raise
        return default[0]


@replaces(hasattr)
def _hasattr(x: object, name: str, /) -> bool:
    if (
        issubclass(type(x), Tensor)
        and hasattr(type(x), name)
        and name != "__cuda_array_interface__"
    ):
        return not _is_hidden(x, name)
    return _getattr(x, name, special.MISSING) is not special.MISSING


replaces(setattr)(members.set_attribute)
replaces(object.__setattr__)(members.set_by_default)
replaces(operator.getitem)(members.item)
replaces(operator.setitem)(members.set_item)


def _by_hook(hook: Function, op: Function, count: int) -> Route:
    def call(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
        return (
            direct(f, args, kwargs) if kwargs or len(args) != count else partial(*hook(op, *args))
        )

    return call


for _op in operators.BINARY:
    route(_op)(_by_hook(operators.binary, _op, 2))
for _op in operators.IN_PLACE:
    route(_op)(_by_hook(operators.in_place, _op, 2))
for _op in (operator.neg, operator.pos, operator.invert, operator.abs):
    route(_op)(_by_hook(operators.unary, _op, 1))
route(pow)(_by_hook(operators.binary, operator.pow, 2))
route(abs)(_by_hook(operators.unary, operator.abs, 1))
route(bool, operator.truth, operator.not_)(
    lambda f, args, kwargs: direct(f, tuple(map(operators.tested, args)), kwargs)
)


def _by_method(name: str) -> Route:
    """The route of a function that calls the special method `name` of its first argument."""

    def call(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
        if args and type(args[0]) not in ATOMS:
            method = special.followed_method(args[0], name)
            if method is not None and not kwargs and (len(args) == 1 or f is round):
                return partial(_checked, f, callee(method), args)
        return partial(f, *map(bare, args), **kwargs)

    return call


def _checked(f: Function, method: Function, args: Args) -> Any:
    result = method(*args)
    return operator.index(result) if f is int else result


for _function in (int, round, divmod, math.floor, math.ceil, math.trunc):
    route(_function)(_by_method(f"__{_function.__name__}__"))


@route(repr, ascii)
def _as_repr(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    return partial(f, *map(quoted, args), **kwargs)


@route(print, str, format)
def _as_text(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    # A sparse matrix converts itself in order to list its entries, so that must be followed.
    args = tuple(callee(x.__str__)() if is_sparse(x) else x for x in args)
    return partial(f, *map(shown, args), **{name: shown(x) for name, x in kwargs.items()})


def _method_wrapper(f: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    """The route of a special method of `object` that is reached through `super()`."""
    return partial(members.set_by_default, f.__self__, *args, **kwargs)


def _getters(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of an `attrgetter`, an `itemgetter` or a `methodcaller`."""
    maker, given = f.__reduce__()[:2]
    if kwargs or len(args) != 1:
        return direct(f, args, kwargs)
    if type(f) is operator.methodcaller:
        name, *rest = list(getattr(maker, "args", [])) + list(given)
        return prepare(members.attribute(args[0], name), *rest, **getattr(maker, "keywords", {}))

    def get(key: Any) -> Any:
        if type(f) is operator.itemgetter:
            return members.item(args[0], key)
        return functools.reduce(members.attribute, key.split("."), args[0])

    return lambda: get(given[0]) if len(given) == 1 else tuple(map(get, given))


def _find(f: Any) -> Route | None:
    if (
        type(f) is types.MethodWrapperType
        and f.__name__ == "__setattr__"
        and f.__objclass__ is object
    ):
        return _method_wrapper
    if type(f) is types.BuiltinMethodType and type(f.__self__) is str and f.__name__ == "format":
        return _as_text
    return None


routes.CLASS_ROUTES.update(
    dict.fromkeys([operator.attrgetter, operator.itemgetter, operator.methodcaller], _getters)
)
routes.FINDERS.append(_find)
