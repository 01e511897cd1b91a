"""What a function's code can read and write, from its bytecode alone."""

import dis
import functools
import itertools
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from autograd.core.frames import user_frame

Path = tuple[Any, ...]  # constant subscripts that follow a name; () is the whole object
Uses = dict[str, set[Path]]
DOTTED: Path = (None,)  # a class that is used so is not called: `K.name`, `isinstance(x, K)`

_VARIABLES = {
    **dict.fromkeys(["LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME"], "globals"),
    **dict.fromkeys(["LOAD_DEREF", "STORE_DEREF", "DELETE_DEREF", "LOAD_CLASSDEREF"], "cells"),
    "LOAD_FROM_DICT_OR_DEREF": "cells",
    "LOAD_FROM_DICT_OR_GLOBALS": "globals",
    **dict.fromkeys(["LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"], "attributes"),
    **dict.fromkeys(["STORE_ATTR", "DELETE_ATTR"], "attributes"),
}
_LOADS_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
_LOADS_CONSTANT = ("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT", "RETURN_CONST")
_PROBES = ("isinstance", "type", "getattr", "hasattr")
_SILENT = ("EXTENDED_ARG", "PUSH_NULL", "PRECALL")


class Summary(NamedTuple):
    globals: Uses
    cells: Uses
    attributes: Uses  # of any object at all: the code does not say which
    imports: set[str]
    strings: set[str]
    asked: set[str]  # the attributes that an object may lack, as far as the code knows
    matches_classes: bool
    compares_identities: bool  # `a is b` or `id(a)`, but not `a is None`


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Those of `code` and of the functions, lambdas and comprehensions inside it."""
    yield from (each for each in dis.get_instructions(code) if each.opname not in _SILENT)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _instructions(inner)


def _path(following: list[dis.Instruction]) -> Path:
    if following and following[0].opname in _LOADS_ATTRIBUTE:
        return DOTTED
    path = []
    for load, use in zip(following[::2], following[1::2], strict=False):
        is_constant = load.opname in _LOADS_CONSTANT
        subscripts = use.opname == "BINARY_SUBSCR" or use.argrepr == "[]"
        if not (is_constant and subscripts and type(load.argval) in (str, int)):
            break
        path.append(load.argval)
    return tuple(path)


def _simple_call(instructions: list[dis.Instruction], start: int) -> int | None:
    """The place of the call to what `start` loads, if its arguments are names and constants."""
    count = 0
    for k in range(start + 1, min(start + 16, len(instructions))):
        kind, arg = instructions[k].opname, instructions[k].arg or 0
        if kind == "CALL":
            return k if arg == count else None
        if kind == "BUILD_TUPLE":
            count += 1 - arg
        elif kind.startswith(("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", *_LOADS_CONSTANT)):
            count += kind.count("LOAD")  # some load two variables
        elif kind != "LOAD_ATTR":
            break
    return None


@functools.lru_cache(maxsize=2048)
def summarise(code: types.CodeType) -> Summary:
    instructions = list(_instructions(code))
    matches = any(each.opname == "MATCH_CLASS" for each in instructions)
    identities = any(
        (b.opname == "IS_OP" and a.opname not in _LOADS_CONSTANT)
        or (b.opname == "LOAD_GLOBAL" and b.argval == "id")
        for a, b in itertools.pairwise(instructions)
    )
    summary = Summary({}, {}, {}, set(), set(), set(), matches, identities)
    uncalled = 0  # until here the names are arguments of `isinstance`
    for k, each in enumerate(instructions):
        kind, name = each.opname, each.argval
        if kind == "LOAD_GLOBAL" and name in _PROBES and (end := _simple_call(instructions, k)):
            arguments = instructions[k + 1 : end]
            if name == "isinstance":
                uncalled = end
            elif name == "type":
                if instructions[end + 1].argval in ("__name__", "__qualname__"):
                    continue
            elif (attribute := _literal_attribute(arguments)) is not None:
                summary.attributes.setdefault(attribute, set()).add(())
                summary.asked.add(attribute)
                continue
        if kind in _VARIABLES and not name.startswith("@"):  # pytest's additions
            path = _path(instructions[k + 1 : k + 9]) if kind.startswith("LOAD") else ()
            uses = getattr(summary, _VARIABLES[kind]).setdefault(name, set())
            uses.add(DOTTED if k < uncalled else path)
        elif kind == "IMPORT_NAME":
            summary.imports.add("." * instructions[k - 2].argval + name)
        elif kind in _LOADS_CONSTANT and isinstance(name, str):
            summary.strings.add(name)
    return summary


def _literal_attribute(arguments: list[dis.Instruction]) -> str | None:
    """The name in `getattr(x.y, "name", ...)`."""
    loads = [each for each in arguments if each.opname != "LOAD_ATTR"]
    if len(loads) < 2 or loads[0].opname.count("LOAD") > 1 or loads[1].opname != "LOAD_CONST":
        return None
    return loads[1].argval if isinstance(loads[1].argval, str) else None


def user_wrote_an_operator() -> bool:
    """Whether the user's running instruction is `a / b` or `a < b`, and not a call to a ufunc."""
    frame = user_frame()
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] in ("BINARY_OP", "COMPARE_OP")
