"""Decides which functions are followed, and makes the twin of each.

A *twin* is a function with rewritten code, and with the globals, closure and defaults of its
original. Only the code is cached. The original is never changed, so other threads, and code that
is not followed, do not notice.
"""

import ast
import enum
import os
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import CodeType, FunctionType
from typing import NamedTuple

from autograd.core.frames import is_own_file, is_rewritten
from autograd.source import leftovers, locating, rewriting

_STANDARD_FOLDER = os.path.join(os.path.dirname(os.__file__), "")
# These modules of the standard library compute with numbers, or call the user's code.
_STANDARD_AND_FOLLOWED = frozenset(
    """_collections_abc collections colorsys contextlib copy dataclasses functools logging random
    statistics types""".split()
)
_STANDARD_CONSTRUCTOR = "typing", "_BaseGenericAlias.__call__"  # It runs `Box[float](x)`.
_OURS_AND_FOLLOWED = "autograd.nn._cells"  # Only in followed code can `jit` compile a loop.
# These packages keep their numbers in compiled code. `overloads.interop` adapts some of them.
CLOSED_PACKAGES = tuple(
    f"{name}."
    for name in """cupy cupyx jax matplotlib numba pandas tensorflow torch
    xarray""".split()
)


class Kind(enum.Enum):
    """Why a function is not followed."""

    OURS = enum.auto()  # It knows Tensors.
    STANDARD = enum.auto()  # It is from the standard library, and does not compute with arrays.
    OPAQUE = enum.auto()


class Unfollowed(NamedTuple):
    kind: Kind
    reason: str


class _Rewritten(NamedTuple):
    code: CodeType
    outside: frozenset[str]  # The variables that it declares `global` or `nonlocal`.


_VERDICTS: dict[int, _Rewritten | Unfollowed] = {}  # By the id of a function's code.
# The part of that table which needs no further step. `calls.callee` reads it itself, for speed.
CODES: dict[int, CodeType] = {}
# The latest twins, each after the code and the defaults that its original had. They keep closures
# alive, so the table is emptied when the outermost transform ends.
RECENT: dict[FunctionType, tuple[CodeType, object, FunctionType]] = {}
_MOST_RECENT = 256


def twin_of(fn: FunctionType) -> FunctionType | Unfollowed:
    found = _VERDICTS.get(id(fn.__code__)) or _decide(fn)
    if isinstance(found, Unfollowed):
        return found
    if found.outside:
        leftovers.note_variables(fn, found.outside)
    return _with_code(fn, found.code)


def made(fn: FunctionType, code: CodeType) -> FunctionType:
    """A new twin of `fn`, which is remembered for its next calls."""
    if len(RECENT) >= _MOST_RECENT:
        RECENT.clear()
    twin = _with_code(fn, code)
    if fn.__kwdefaults__ is None:
        RECENT[fn] = fn.__code__, fn.__defaults__, twin
    return twin


def _with_code(fn: FunctionType, code: CodeType) -> FunctionType:
    twin = FunctionType(code, fn.__globals__, fn.__name__, fn.__defaults__, fn.__closure__)
    twin.__qualname__ = fn.__qualname__
    if fn.__kwdefaults__ is not None:
        twin.__kwdefaults__ = fn.__kwdefaults__
    return twin


def is_followed(fn: object) -> bool:
    return type(fn) is FunctionType and not isinstance(
        _VERDICTS.get(id(fn.__code__)) or _decide(fn), Unfollowed
    )


def is_own(f: object) -> bool:
    """Whether `f` is a function, a class or an object of this library's."""
    if type(f) is FunctionType:
        return is_own_file(f.__code__.co_filename)
    owner = f if isinstance(f, type) else type(f)
    return is_own_file(getattr(sys.modules.get(owner.__module__), "__file__", None) or "")


def is_standard(module: object) -> bool:
    """Whether the module of this name is part of the standard library."""
    top = str(module).partition(".")[0]
    file = getattr(sys.modules.get(top), "__file__", None) or _STANDARD_FOLDER
    return top in sys.stdlib_module_names and file.startswith(_STANDARD_FOLDER)


def _decide(fn: FunctionType) -> _Rewritten | Unfollowed:
    code, key = fn.__code__, id(fn.__code__)
    found = _VERDICTS[key] = _verdict(fn)
    if isinstance(found, _Rewritten) and not found.outside:
        CODES[key] = found.code
    weakref.finalize(code, _forget, key).atexit = False
    return found


def adopt(fn: FunctionType, node: locating.Function) -> None:
    """Follow `fn`, which has been compiled from `node` and is in no file."""
    twin = rewriting.rewritten(locating.Source(node, []), fn)
    _VERDICTS[id(fn.__code__)] = _Rewritten(twin, frozenset())
    weakref.finalize(fn.__code__, _forget, id(fn.__code__)).atexit = False


def _forget(key: int) -> None:
    _VERDICTS.pop(key, None)
    CODES.pop(key, None)


def _verdict(fn: FunctionType) -> _Rewritten | Unfollowed:
    code, module = fn.__code__, str(fn.__globals__.get("__name__"))
    if is_own_file(code.co_filename) and module != _OURS_AND_FOLLOWED:
        return Unfollowed(Kind.OURS, "it is part of autograd")
    if is_rewritten(code):
        return _Rewritten(code.replace(), frozenset())
    if is_standard(module) and module.partition(".")[0] not in _STANDARD_AND_FOLLOWED:
        if (module, code.co_qualname) != _STANDARD_CONSTRUCTOR:
            return Unfollowed(Kind.STANDARD, f"{module} is not followed")
    if f"{module}.".startswith(CLOSED_PACKAGES):
        return Unfollowed(Kind.OPAQUE, f"{module} is not followed")
    try:
        return _rewrite(fn)
    except RecursionError:  # The program may be deep in its own recursion. A new thread is not.
        with ThreadPoolExecutor(1) as pool:
            attempt = pool.submit(_rewrite, fn)
    if isinstance(attempt.exception(), RecursionError):
        return Unfollowed(Kind.OPAQUE, "an expression in it is nested too deeply to rewrite")
    return attempt.result()


def _rewrite(fn: FunctionType) -> _Rewritten | Unfollowed:
    try:
        source = locating.locate(fn.__code__, fn.__globals__, vars(fn).values())
    except locating.NoSource as problem:
        kind = Kind.STANDARD if is_standard(fn.__globals__.get("__name__")) else Kind.OPAQUE
        return Unfollowed(kind, str(problem))
    twin = rewriting.rewritten(source, fn)
    declarations = [x for x in ast.walk(source.node) if isinstance(x, ast.Global | ast.Nonlocal)]
    return _Rewritten(twin, frozenset(name for each in declarations for name in each.names))
