"""Finds the syntax tree of a function, and checks that it compiles to the code that is running."""

import __future__

import ast
import collections
import contextlib
import copy
import dis
import functools
import inspect
import itertools
import linecache
import os
import re
import sys
import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple, TypeAlias

Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_HOLDS_STATEMENTS = ("body", "orelse", "finalbody", "handlers", "cases")
_COMPARED = "co_code co_names co_varnames co_freevars co_cellvars co_exceptiontable".split()
_KIND_FLAGS = (
    inspect.CO_VARARGS
    | inspect.CO_VARKEYWORDS
    | inspect.CO_GENERATOR
    | inspect.CO_COROUTINE
    | inspect.CO_ASYNC_GENERATOR
)
_FILE = "<followed source>"  # We compile under this name, and the filter matches no other.
_FILTER = ("ignore", None, Warning, re.compile(_FILE), 0)
_TIMED_FILES = ("<timed exec>", "<timed eval>", "<magic-timeit>")
_STARTED = time.time()
_SENT_FILE = "<dynamic-code>"  # cloudpickle gives this file name to all the code that it sends.
RECEIVED: set[str] = set()  # The texts that have come from other processes, with pickled functions.
_PARSING = threading.RLock()


class NoSource(Exception):
    """The function cannot be followed. The message completes the sentence "It is not, because"."""


class Source(NamedTuple):
    """A function's definition, and the statements that import names into its module."""

    node: Function
    imports: list[ast.stmt]


def parse(text: str, file: str = "<unknown>") -> ast.Module:
    """`ast.parse`, which in Python 3.11 raises SystemError if two threads are in it at once."""
    with _PARSING:
        return ast.parse(text, file)


def locate(
    code: CodeType, namespace: Mapping[str, Any], attributes: Iterable[object] = ()
) -> Source:
    """The source of `code`, which runs with the globals `namespace`.

    A package that generates a function may keep its text in one of the function's `attributes`.
    """
    file = code.co_filename
    if file.startswith("<frozen "):
        file = namespace.get("__file__", file)
    problem = "it has no source file"
    kept = [x for x in attributes if type(x) is str and f"def {code.co_name}(" in x]
    for text in _timed_texts(namespace) if file in _TIMED_FILES else kept:
        if (source := _matching(text, code, file)) is not None:
            return source
    # Code from another process may be older or newer than a text here, so it must match exactly.
    if file == _SENT_FILE or (RECEIVED and namespace.get("__name__") == "__main__"):
        for text in (*RECEIVED, _text(namespace.get("__file__") or "", code, namespace)):
            if (source := _matching(text, code, file, exactly=True)) is not None:
                return source
    for _ in range(2):
        if text := _text(file, code, namespace):
            problem = "its source has changed since it was loaded"
            if (source := _matching(text, code, file)) is not None:
                return source
        linecache.checkcache(file)  # The module may have been edited and loaded again.
    raise NoSource(problem)


def text_of(fn: FunctionType) -> str:
    """The text of the file or the notebook cell that defines `fn`. It is empty if there is none."""
    return _text(fn.__code__.co_filename, fn.__code__, fn.__globals__)


def _matching(text: str, code: CodeType, file: str, exactly: bool = False) -> Source | None:
    """The definition in `text` that compiles to `code`."""
    tried = []
    for source in _candidates(text, code):
        fresh = compiled(source, code)
        if _summary(fresh) == _summary(code):
            return source
        tried.append((source, fresh))
    for source, _ in tried:  # A notebook compiles each statement apart from the imports.
        if _summary(compiled(alone := source._replace(imports=[]), code)) == _summary(code):
            return alone
    # pytest rewrites assertions, and another release of Python may have made the cached bytecode.
    # The looser test could miss an edit, so it is not for a file that is known to be new.
    by_pytest = _is_from_pytest(code)
    if by_pytest or not (exactly or _is_new(file)):
        for source, fresh in tried:
            if _is_alike(fresh, code, _asserting_lines(source.node) if by_pytest else set()):
                return source
    return None


def _is_from_pytest(code: CodeType) -> bool:
    return "@pytest_ar" in code.co_names or any(map(_is_from_pytest, _inner(code)))


def _is_new(file: str) -> bool:
    try:
        return os.stat(file).st_mtime >= _STARTED
    except (OSError, ValueError):
        return False


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Silence the compiler's warnings about `_FILE`. Importing the module has given them.

    `warnings.catch_warnings` would silence other threads too, and would make Python forget which
    warnings it has shown.
    """
    filters: Any = getattr(warnings, "_get_filters", lambda: warnings.filters)()
    filters.insert(0, _FILTER)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):  # Another thread may have reset the filters.
            filters.remove(_FILTER)


def _text(file: str, code: CodeType, namespace: Any) -> str:
    # Python 3.15 warns if it is to ask the loader of a module that has no spec.
    lines = linecache.getlines(file, namespace if namespace.get("__spec__") else None)
    if not lines and hasattr(linecache, "_getlines_from_code"):  # It has the REPL's input.
        lines = linecache._getlines_from_code(code)
    if not lines and file == "<string>" and sys.argv[:1] == ["-c"]:
        return sys.orig_argv[-len(sys.argv)] if namespace.get("__name__") == "__main__" else ""
    return "".join(lines)


def _timed_texts(namespace: Mapping[str, Any]) -> Iterator[str]:
    """The code that a notebook has given to `%time` or `%timeit`, newest first.

    IPython keeps it only in its history, as a string in the call that the magic stands for.
    """
    for cell in reversed(namespace.get("_ih", ())):
        if "_magic('time" in cell:
            for node in ast.walk(_parsed(cell)[0]):
                if isinstance(node, ast.Constant) and type(node.value) is str:
                    yield node.value.lstrip()


@functools.lru_cache(maxsize=16)
def _parsed(text: str) -> tuple[ast.Module, list[ast.stmt]]:
    try:
        with _quietly():
            module = parse(text, _FILE)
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
        # The first decorator gives the code its first line, by which debuggers know a function.
        first = [ast.copy_location(ast.Name("_", ast.Load()), x) for x in node.decorator_list[:1]]
        node.decorator_list, node.returns, node.type_params = first, None, []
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
    with _quietly():
        found = compile(module, _FILE, "exec", flags, dont_inherit=True)
    for _ in range(len(around) + 1):
        found = _inner(found)[-1]
    return _in_file(found, model.co_filename)


def _in_file(code: CodeType, file: str) -> CodeType:
    constants = [_in_file(x, file) if isinstance(x, CodeType) else x for x in code.co_consts]
    return code.replace(co_filename=file, co_consts=tuple(constants))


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


def private_prefix(code: CodeType) -> str:
    """What Python puts before a private name such as `__x` in `code`. Outside a class, nothing."""
    classes = [name.lstrip("_") for name, is_class in scopes(code.co_qualname) if is_class]
    return "_" + classes[-1] if classes and classes[-1] else ""


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """`node` and the nodes under it that belong to the same scope."""
    yield node
    if not isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
        for child in ast.iter_child_nodes(node):
            is_target = isinstance(node, ast.comprehension) and child is node.target
            yield from () if is_target else own_nodes(child)


def defined(
    node: Function, file: str, namespace: Any, variables: Mapping[str, object]
) -> FunctionType:
    """The function that `node` defines, without defaults, as a closure over `variables`."""
    name = getattr(node, "name", "<lambda>")
    model = compile("", file, "exec").replace(
        co_name=name, co_qualname=f"_.<locals>.{name}", co_freevars=tuple(variables)
    )
    code = compiled(Source(node, []), model)
    cells = tuple(CellType(variables[each]) for each in code.co_freevars)
    return FunctionType(code, namespace, closure=cells)


def _template(text: str, name: str, body: list[ast.stmt], params: Sequence[str] = ()) -> ast.stmt:
    node: Any = parse(text).body[0]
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


def _asserting_lines(node: Function) -> set[int]:
    asserts = [each for each in ast.walk(node) if isinstance(each, ast.Assert)]
    return {n for each in asserts for n in range(each.lineno, (each.end_lineno or 0) + 1)}


def _is_alike(fresh: CodeType, running: CodeType, skipped: set[int]) -> bool:
    """Whether two pieces of code take the same steps, apart from those on the `skipped` lines."""
    if _signature(fresh) != _signature(running):
        return False
    return _steps(fresh, skipped) == _steps(running, skipped)


def _signature(code: CodeType) -> tuple[object, ...]:
    """How `code` is called, and what it needs of the function that holds it."""
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    counts = code.co_argcount, code.co_posonlyargcount
    return names, counts, code.co_flags & _KIND_FLAGS, code.co_freevars


def _summary(code: CodeType) -> list[object]:
    constants = [_summary(x) if isinstance(x, CodeType) else _literal(x) for x in code.co_consts]
    return [*[getattr(code, name) for name in _COMPARED], _signature(code), constants]


def _literal(x: object) -> object:
    """A constant, in a form that tells 1 from 1.0, and that equals itself if it is a NaN."""
    if isinstance(x, frozenset):
        return frozenset(map(_literal, x))
    return x if type(x) is str else (repr(x),)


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
