"""What a function's code can read and write, from its bytecode alone."""

import dis
import functools
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

Path = tuple[Any, ...]  # constant subscripts that follow a name; () is the whole object
Uses = dict[str, set[Path]]

_VARIABLES = {
    **dict.fromkeys(["LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME"], "globals"),
    **dict.fromkeys(["LOAD_DEREF", "STORE_DEREF", "DELETE_DEREF", "LOAD_CLASSDEREF"], "cells"),
    "LOAD_FROM_DICT_OR_DEREF": "cells",
    "LOAD_FROM_DICT_OR_GLOBALS": "globals",
    **dict.fromkeys(["LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"], "attributes"),
    **dict.fromkeys(["STORE_ATTR", "DELETE_ATTR"], "attributes"),
}


class Summary(NamedTuple):
    globals: Uses
    cells: Uses
    attributes: Uses  # of any object at all: the code does not say which
    imports: set[str]
    strings: set[str]
    matches_classes: bool


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Those of `code` and of the functions, lambdas and comprehensions inside it."""
    yield from (each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG")
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _instructions(inner)


def _path(following: list[dis.Instruction]) -> Path:
    path = []
    for load, use in zip(following[::2], following[1::2], strict=False):
        is_constant = load.opname in ("LOAD_CONST", "LOAD_SMALL_INT")
        subscripts = use.opname == "BINARY_SUBSCR" or use.argrepr == "[]"
        if not (is_constant and subscripts and type(load.argval) in (str, int)):
            break
        path.append(load.argval)
    return tuple(path)


@functools.lru_cache(maxsize=2048)
def summarise(code: types.CodeType) -> Summary:
    instructions = list(_instructions(code))
    matches = any(each.opname == "MATCH_CLASS" for each in instructions)
    summary = Summary({}, {}, {}, set(), set(), matches)
    for k, each in enumerate(instructions):
        if each.opname in _VARIABLES and not each.argval.startswith("@"):  # pytest's additions
            path = _path(instructions[k + 1 : k + 9]) if each.opname.startswith("LOAD") else ()
            getattr(summary, _VARIABLES[each.opname]).setdefault(each.argval, set()).add(path)
        elif each.opname == "IMPORT_NAME":
            summary.imports.add("." * instructions[k - 2].argval + each.argval)
        elif each.opname == "LOAD_CONST" and isinstance(each.argval, str):
            summary.strings.add(each.argval)
    return summary
