"""Finds the syntax tree of a function, and checks that it compiles to the code that is running."""

import __future__

import ast
import collections
import copy
import dis
import functools
import itertools
import linecache
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from types import CodeType
from typing import Any, NamedTuple, TypeAlias

Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_HOLDS_STATEMENTS = ("body", "orelse", "finalbody", "handlers", "cases")
_COMPARED = "co_code co_names co_varnames co_freevars co_cellvars co_argcount".split()


class NoSource(Exception):
    """The function cannot be followed. The message completes the sentence "It is not, because"."""


class Source(NamedTuple):
    """A function's definition, and the statements that import names into its module."""

    node: Function
    imports: list[ast.stmt]


def locate(code: CodeType, namespace: Mapping[str, Any]) -> Source:
    """The source of `code`, which runs with the globals `namespace`."""
    file = code.co_filename
    if file.startswith("<frozen "):
        file = namespace.get("__file__", file)
    problem = "it has no source file"
    for _ in range(2):
        if text := _text(file, code, namespace):
            problem = "its source has changed since it was loaded"
            for source in _candidates(text, code):
                if _is_same(compiled(source, code), code, source.node):
                    return source
        linecache.checkcache(file)  # The module may have been edited and loaded again.
    raise NoSource(problem)


def _text(file: str, code: CodeType, namespace: Any) -> str:
    lines = linecache.getlines(file, namespace)
    if not lines and hasattr(linecache, "_getlines_from_code"):  # It has the REPL's input.
        lines = linecache._getlines_from_code(code)
    if not lines and file == "<string>" and sys.argv[:1] == ["-c"]:
        return sys.orig_argv[-len(sys.argv)] if namespace.get("__name__") == "__main__" else ""
    return "".join(lines)


@functools.lru_cache(maxsize=16)
def _parsed(text: str) -> tuple[ast.Module, list[ast.stmt]]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Importing the module has given them.
            module = ast.parse(text)
    except (SyntaxError, ValueError):
        module = ast.Module([], [])
    return module, list(_imports(module))


def _imports(node: ast.AST) -> Iterator[ast.stmt]:
    """The imports at the top level of a module, which affect how Python compiles calls."""
    if isinstance(node, ast.Import):
        yield node
    elif isinstance(node, ast.ImportFrom) and node.module != "__future__":
        yield node
    elif not isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
        for field in _HOLDS_STATEMENTS:
            for child in getattr(node, field, ()):
                yield from _imports(child)


def _first_line(node: Any) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _candidates(text: str, code: CodeType) -> Iterator[Source]:
    """The functions that start on the first line of `code`. There may be several lambdas."""
    module, imports = _parsed(text)
    line = code.co_firstlineno
    queue: list[Any] = [module]
    for parent in queue:
        for node in ast.iter_child_nodes(parent):
            if not hasattr(node, "lineno") or _first_line(node) <= line <= (node.end_lineno or 0):  # type: ignore[attr-defined]
                queue.append(node)
                if isinstance(node, _FUNCTIONS) and _first_line(node) == line:
                    if getattr(node, "name", "<lambda>") == code.co_name:
                        yield Source(node, imports)


def compiled(source: Source, model: CodeType) -> CodeType:
    """The code of `source`, compiled in the scopes that `model` was defined in.

    Those decide which names are free variables, how private names are mangled, and what nested
    functions and classes are called. They are rebuilt from `model.co_qualname`, and never run.
    """
    node: Any = copy.copy(source.node)
    node.args = _bare(node.args)
    if not isinstance(node, ast.Lambda):
        node.decorator_list, node.returns, node.type_params = [], None, []
    body: ast.stmt = ast.copy_location(ast.Expr(node), node) if type(node) is ast.Lambda else node
    around = scopes(model.co_qualname)
    free = list(model.co_freevars)
    for name, is_class in reversed(around):
        if is_class:
            body = _template("class _: pass", name, [body])
        else:
            body, free = _template("def _(): pass", name, [body], free), []
    if free not in ([], ["__class__"] * bool(around)):
        outermost = around[0][0] if around else model.co_name
        hidden = [] if outermost in free else [_at_start(ast.Global([outermost]))]
        body = _template("def _(): pass", "_", [*hidden, body], free)
        around.append(("_", False))
    module = ast.Module([*source.imports, body], [])
    flags = model.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore"):
        found = compile(module, model.co_filename, "exec", flags, dont_inherit=True)
    for _ in range(len(around) + 1):
        found = _inner(found)[-1]
    return found


def _bare(arguments: ast.arguments) -> ast.arguments:
    """`arguments` without defaults or annotations, which are not part of the function's code."""

    def plain(arg: Any) -> Any:
        return arg and ast.copy_location(ast.arg(arg.arg), arg)

    return ast.arguments(
        posonlyargs=list(map(plain, arguments.posonlyargs)),
        args=list(map(plain, arguments.args)),
        vararg=plain(arguments.vararg),
        kwonlyargs=list(map(plain, arguments.kwonlyargs)),
        kw_defaults=[None] * len(arguments.kwonlyargs),
        kwarg=plain(arguments.kwarg),
        defaults=[],
    )


def scopes(qualname: str) -> list[tuple[str, bool]]:
    """The name of each scope around a function, outermost first, and whether it is a class."""
    parts = qualname.split(".")
    return [
        (name, after != "<locals>" and not name.startswith("<"))
        for name, after in itertools.pairwise(parts)
        if name != "<locals>"
    ]


def _template(text: str, name: str, body: list[ast.stmt], params: Sequence[str] = ()) -> ast.stmt:
    node: Any = ast.parse(text).body[0]
    node.name, node.body = name, body
    if params:
        node.args.args = [_at_start(ast.arg(param)) for param in params]
    return node


def _at_start(node: Any) -> Any:
    node.lineno = node.end_lineno = 1
    node.col_offset = node.end_col_offset = 0
    return node


def _inner(code: CodeType) -> list[CodeType]:
    return [each for each in code.co_consts if isinstance(each, CodeType)]


def _is_same(fresh: CodeType, running: CodeType, node: Function) -> bool:
    """Whether the `fresh` code of `node` does what the `running` code does."""
    if _summary(fresh) == _summary(running):
        return True
    # A notebook compiles each statement apart from the imports, and pytest rewrites assertions.
    asserts = [each for each in ast.walk(node) if isinstance(each, ast.Assert)]
    skipped = {n for each in asserts for n in range(each.lineno, (each.end_lineno or 0) + 1)}
    signatures = [
        (code.co_varnames[: code.co_argcount], code.co_freevars) for code in (fresh, running)
    ]
    return signatures[0] == signatures[1] and _steps(fresh, skipped) == _steps(running, skipped)


def _summary(code: CodeType) -> list[object]:
    constants = [_summary(x) if isinstance(x, CodeType) else _literal(x) for x in code.co_consts]
    return [*[getattr(code, name) for name in _COMPARED], constants]


def _literal(x: object) -> object:
    """A constant, in a form that tells 1 from 1.0, and that equals itself if it is a NaN."""
    return (
        frozenset(map(_literal, x))
        if isinstance(x, frozenset)
        else x
        if type(x) is str
        else (repr(x),)
    )


def _steps(code: CodeType, skipped: set[int]) -> set[tuple[object, ...]]:
    """Each meaningful step of `code`, with its line and with the step before it on that line."""
    found: set[tuple[object, ...]] = set()
    before: dict[int | None, object] = collections.defaultdict(tuple)
    for each in dis.get_instructions(code):
        line = each.positions.lineno if each.positions else None
        if line is None or line in skipped:
            continue
        if isinstance(each.argval, CodeType):
            found |= _steps(each.argval, skipped)
            continue
        for step in _meaning(each):
            found.add((line, before[line], step))
            before[line] = step
    return found


def _meaning(each: dis.Instruction) -> list[object]:
    """What an instruction does, without the details that depend on the code around it."""
    name, value = each.opname, each.argval
    if each.opcode in dis.haslocal or each.opcode in dis.hasfree:
        names = value if isinstance(value, tuple) else [value]
        return [] if name in ("MAKE_CELL", "LOAD_CLOSURE") else [x for x in names if x[0] != "@"]
    if each.opcode in dis.hasconst or name == "LOAD_SMALL_INT":
        # The `return None` that ends a function is copied into branches, or not, by their lengths.
        return [] if value is None else [("constant", _literal(value))]
    if each.opcode in dis.hasname:
        return [("name", value)]
    if "JUMP" in name and "_IF_" in name:
        return [name.partition("_IF_")[2]]
    return [(name, value)] if name.endswith("_OP") or name.startswith("UNARY") else []
