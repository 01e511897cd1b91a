"""Follows the calls of a generated function that does nothing but call others.

Packages make such a function with `exec`, to give a wrapper a signature. It has no source to
rewrite, and needs none: a copy of it is run, whose globals lead to the twins of its callees.
"""

import dis
import functools
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from autograd.source import calls, routes, special, twins
from autograd.source.calls import callee
from autograd.source.routes import Args, Kwargs, Route, Thunk

# These instructions only move values and make calls. Each Python has some of them.
_MOVING = ("LOAD_FAST", "STORE_FAST", "LOAD_CONST", "LOAD_SMALL_INT", "RETURN_", "CALL_INTRINSIC_1")
_CALLING = frozenset(
    """RESUME NOP POP_TOP EXTENDED_ARG PRECALL KW_NAMES CALL CALL_KW CALL_FUNCTION_EX BUILD_TUPLE
    BUILD_LIST BUILD_MAP BUILD_CONST_KEY_MAP LIST_APPEND LIST_EXTEND LIST_TO_TUPLE MAP_ADD
    DICT_MERGE DICT_UPDATE""".split()
)


@functools.lru_cache(maxsize=256)
def _only_calls_globals(code: CodeType) -> bool:
    steps = [*dis.get_instructions(code)]
    for step, after in zip(steps, [*steps[1:], steps[-1]], strict=True):
        if step.opname == "LOAD_GLOBAL":
            if not (step.arg or 0) & 1:  # The lowest bit is set for a global that will be called.
                return False
        elif step.opname == "PUSH_NULL":  # From Python 3.14 on, it also stands for no keywords.
            if after.opname != "CALL_FUNCTION_EX":
                return False
        elif step.opname not in _CALLING and not step.opname.startswith(_MOVING):
            return False
    return bool(code.co_names)


def _is_forwarder(f: Any) -> bool:
    if type(f) is not FunctionType or not _only_calls_globals(f.__code__):
        return False
    verdict = twins.twin_of(f)
    if not isinstance(verdict, twins.Unfollowed) or verdict.kind is not twins.Kind.OPAQUE:
        return False
    targets = [f.__globals__.get(name) for name in f.__code__.co_names]
    return all(twins.is_followed(x.__init__ if isinstance(x, type) else x) for x in targets)  # type: ignore[misc]


def _forward(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    scope = {name: callee(f.__globals__[name]) for name in f.__code__.co_names}
    copy = FunctionType(f.__code__, {**f.__globals__, **scope}, f.__name__, f.__defaults__)
    copy.__kwdefaults__ = f.__kwdefaults__
    return partial(copy, *args, **kwargs)


def _find(f: Any) -> Route | None:
    if not isinstance(f, type):
        return _forward if _is_forwarder(f) else None
    is_ordinary = special.lookup(type(f).__mro__, "__call__") is type.__call__
    if is_ordinary and _is_forwarder(special.lookup(f.__mro__, "__init__")):
        return lambda cls, args, kwargs: partial(calls._construct, cls, *args, **kwargs)
    return None


routes.FINDERS.append(_find)
