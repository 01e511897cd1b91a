"""Finds the names that a function can read and write, from its bytecode alone."""

import dis
import functools
import itertools
import types
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

# The constant subscripts that follow a name: `("a", 0)` for `x["a"][0]`, and `()` for all of `x`.
Path: TypeAlias = tuple[str | int | None, ...]
Uses: TypeAlias = dict[str, set[Path]]
# The path of a use that cannot call a class, such as `K.name` or `isinstance(x, K)`.
DOTTED: Path = (None,)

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
_INSPECTING_BUILTINS = ("isinstance", "type", "getattr", "hasattr")
_IGNORED = ("EXTENDED_ARG", "PUSH_NULL", "PRECALL")


class Summary(NamedTuple):
    """The names and constants that a function's code mentions."""

    globals: Uses
    cells: Uses
    attributes: Uses  # These may be any object's, since the bytecode does not say whose they are.
    imports: set[str]
    strings: set[str]
    asked: set[str]  # The attributes that `hasattr` or `getattr` asks for by a literal name.
    matches_classes: bool  # Whether it has a `match` with a class pattern.
    compares_identities: bool  # Whether it has `a is b` or `id(a)`. `a is None` does not count.
    codes: list[types.CodeType]  # The function's own code, and that of the functions in it.


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    """`code`, and that of the functions and comprehensions inside it."""
    yield code
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _codes(inner)


def _path(following: list[dis.Instruction]) -> Path:
    """The path that the instructions `following` a load take from the loaded object."""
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
    """Where the function that `start` loads is called, if on names and constants alone."""
    count = 0
    for k in range(start + 1, min(start + 16, len(instructions))):
        kind, arg = instructions[k].opname, instructions[k].arg or 0
        if kind == "CALL":
            return k if arg == count else None
        if kind == "BUILD_TUPLE":
            count += 1 - arg
        elif kind.startswith(("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", *_LOADS_CONSTANT)):
            count += kind.count("LOAD")  # Some instructions load two variables.
        elif kind != "LOAD_ATTR":
            break
    return None


@functools.lru_cache(maxsize=2048)
def summarise(code: types.CodeType) -> Summary:
    codes = list(_codes(code))
    instructions = [
        x for each in codes for x in dis.get_instructions(each) if x.opname not in _IGNORED
    ]
    matches = any(each.opname == "MATCH_CLASS" for each in instructions)
    identities = any(
        (b.opname == "IS_OP" and a.opname not in _LOADS_CONSTANT)
        or (b.opname == "LOAD_GLOBAL" and b.argval == "id")
        for a, b in itertools.pairwise(instructions)
    )
    summary = Summary({}, {}, {}, set(), set(), set(), matches, identities, codes)
    uncalled = 0  # The names before this position are arguments of `isinstance`.
    for k, each in enumerate(instructions):
        kind, name = each.opname, each.argval
        if (
            kind == "LOAD_GLOBAL"
            and name in _INSPECTING_BUILTINS
            and (end := _simple_call(instructions, k))
        ):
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
        # Names with "@" come from pytest's rewriting of asserts.
        if kind in _VARIABLES and not name.startswith("@"):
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
