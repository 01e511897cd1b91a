"""Finds the values that the running code can reach and replace, which is where a cache would be."""

import ast
import collections
import dis
import functools
import linecache
import types
from collections.abc import Iterator
from typing import Any

from autograd.core import objects
from autograd.core.tensor import Tensor
from autograd.source import locating
from autograd.source.lifting import is_plain_array

_ADDING = frozenset({"append", "appendleft", "insert", "setdefault", "update"})


@functools.lru_cache(maxsize=1024)
def _assigned(code: types.CodeType) -> frozenset[str]:
    """The attributes and outer variables that `code` assigns, and "[]" if it stores an item."""
    # In a twin, the name of a method is a constant.
    names = {*code.co_names, *(x for x in code.co_consts if type(x) is str)}
    found = set() if _ADDING.isdisjoint(names) else {"[]"}
    for each in dis.get_instructions(code):
        if each.opname in ("STORE_ATTR", "STORE_GLOBAL") or (
            each.opname == "STORE_DEREF" and each.argval in code.co_freevars
        ):
            found.add(each.argval)
        elif each.opname == "STORE_SUBSCR":
            found.add("[]")
    return frozenset(found)


@functools.lru_cache(maxsize=1024)
def _overwritten(code: types.CodeType) -> frozenset[str]:
    """The variables and attributes whose arrays `code` overwrites, as in `self.key[:] = x`."""
    lines = {line for _, _, line in code.co_lines()}
    writes = _writes_in("".join(linecache.getlines(code.co_filename)))
    return frozenset(name for line, name in writes if line in lines)


@functools.lru_cache(maxsize=16)
def _writes_in(source: str) -> list[tuple[int, str]]:
    """The line and the array's name, for each assignment to items and each call of `copyto`."""
    try:
        nodes = list(ast.walk(locating.parse(source)))
    except SyntaxError:
        return []
    targets = [x.value for x in nodes if type(x) is ast.Subscript and type(x.ctx) is ast.Store]
    calls = [x for x in nodes if isinstance(x, ast.Call) and x.args]
    targets += [x.args[0] for x in calls if _last_name(x.func) == "copyto"]
    return [(x.lineno, _last_name(x)) for x in targets]


def _last_name(node: ast.expr) -> str:
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def _methods(kind: type) -> list[types.CodeType]:
    members = [
        member.fset if isinstance(member, property) else member
        for base in kind.__mro__
        for name, member in vars(base).items()
        if name not in objects.CONSTRUCTORS
    ]
    return [each.__code__ for each in members if type(each) is types.FunctionType]


def stored_values(frames: list[types.FrameType]) -> Iterator[tuple[object, str]]:
    """The values that the code in `frames` can reach and replace, each with how it is spelled."""
    assigned = {name for frame in frames for name in _assigned(frame.f_code)}
    codes = [frame.f_code for frame in frames]

    def is_workspace(x: object, name: str, codes: list[types.CodeType]) -> bool:
        return is_plain_array(x) and any(name in _overwritten(code) for code in codes)

    # Each entry says whether the object is stored, and whether it outlives the running functions.
    queue: list[tuple[Any, str, bool, bool]] = []
    for frame in frames:
        code = frame.f_code
        lasting = {
            *code.co_freevars,
            *code.co_varnames[: code.co_argcount + code.co_kwonlyargcount],
        }
        for name, x in list(frame.f_locals.items()):
            is_stored = name in code.co_freevars and (
                name in assigned or is_workspace(x, name, codes)
            )
            queue.append((x, name, is_stored, name in lasting))
        for name in frame.f_globals.keys() & code.co_names:
            x = frame.f_globals[name]
            queue.append((x, name, name in assigned or is_workspace(x, name, codes), True))
    seen = set[tuple[int, bool]]()
    for x, text, is_stored, lasts in queue:
        if (id(x), is_stored) in seen or len(seen) > objects.BUDGET:
            continue
        seen.add((id(x), is_stored))
        if is_stored:
            yield x, text
        if isinstance(x, dict | list | tuple | collections.deque):
            can_change = lasts and "[]" in assigned and not isinstance(x, tuple)
            items = list(dict.values(x) if isinstance(x, dict) else x)[-100:]
            queue += [(item, text, is_stored or can_change, lasts) for item in items]
        elif not isinstance(x, Tensor | types.ModuleType) and not is_plain_array(x):
            names = (
                [name for name in dir(type(x)) if _is_slot(type(x), name)]
                if hasattr(type(x), "__slots__")
                else []
            )
            attributes = {name: getattr(x, name, None) for name in names}
            attributes.update(vars(x) if type(x).__dictoffset__ else {})
            methods = _methods(type(x)) if attributes else []
            changing = assigned.union(*map(_assigned, methods))
            for name, value in attributes.items():
                changes = name in changing or is_workspace(value, name, [*codes, *methods])
                queue.append((value, f"{text}.{name}", is_stored or changes, True))


def _is_slot(kind: type, name: str) -> bool:
    return type(getattr(kind, name, None)) is types.MemberDescriptorType
