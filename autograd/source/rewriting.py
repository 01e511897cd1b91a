"""Rewrites a function so that each step which could involve a tracked value goes through a hook.

With `H` for the namespace of hooks, some of the rules are:

    f(a)            H.callee(f)(a)
    np.sin(a)       H.prepare(np.sin, a)()
    a * b           H.call(*H.binary(H.mul, a, b))
    a.b             H.attribute(a, "b")
    a[i] = v        H.item_target(a)[i] = v
    x, y = a        x, y = H.iterated(a)

Where it matters, a hook only chooses what to call, and the function's own frame makes the call. So
`super()`, `locals()`, tracebacks and NumPy's warnings see that frame. Each new node has the
position of the one that it replaces, and `H` is a constant, so the function gains no variable.
The compiled core's hooks have no frame, and make the call themselves, as `H.binary_now` does.

A nested function or class is left as it is. It is rewritten when it is called, so that one which
outlives the call is an ordinary function.
"""

import ast
import builtins
import copy
import inspect
import itertools
import os
import types
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from autograd.core.frames import CORE_FOLDER, PACKAGE_FOLDER
from autograd.source import locating

F = TypeVar("F", bound=Callable[..., object])
# The shape of an unpacking target. Each item is None, "*" for a starred name, or a nested Pattern.
Pattern: TypeAlias = tuple["Pattern | str | None", ...]

HOOKS = types.ModuleType("hooks")
HOOK_FOLDERS = tuple(
    os.path.join(PACKAGE_FOLDER, name, "")
    for name in ("source", os.path.join("overloads", "python"))
)
_MARK = "\0the hooks"  # This string is compiled in place of `HOOKS`, which no syntax can spell.
_SYNTAX = """Add Sub Mult Div Pow FloorDiv Mod MatMult LShift RShift BitAnd BitOr BitXor Lt LtE Gt
    GtE Eq NotEq USub UAdd Invert"""
_FUNCTIONS = """add sub mul truediv pow floordiv mod matmul lshift rshift and or xor lt le gt
    ge eq ne neg pos invert"""
OPERATORS = dict(zip([getattr(ast, x) for x in _SYNTAX.split()], _FUNCTIONS.split(), strict=True))
_DISPLAYS = (ast.Constant, ast.Tuple, ast.List, ast.Dict, ast.Set, ast.JoinedStr, ast.Lambda)
_BUILT_IN = (*_DISPLAYS, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_UNKNOWN = object()
# A loop over a call of one of these can be compiled without making the call.
DEFERRED = (range, zip, enumerate, reversed, itertools.product, itertools.count, np.ndindex)
_READING_THE_CALLER = ("eval", "query")  # These methods of pandas look up the caller's variables.


class Site:
    """A loop of the source, with the function that holds it. It is a constant of the twin."""

    def __init__(self, function: locating.Function, loop: Any) -> None:
        self.function, self.loop = function, loop


def hook(function: F) -> F:
    """Make `function` available to rewritten code, under its own name."""
    setattr(HOOKS, function.__name__, function)
    return function


def is_hook(frame: types.FrameType) -> bool:
    """Whether `frame` belongs to a hook or a route, and so is not part of the user's program."""
    file = frame.f_code.co_filename
    return file.startswith(HOOK_FOLDERS) or file.startswith(CORE_FOLDER)


def rewritten(source: locating.Source, fn: types.FunctionType) -> types.CodeType:
    """The code of the twin of `fn`."""
    node: Any = copy.copy(source.node)
    rewriter = _Rewriter(fn, source.node)
    node.body = rewriter.visit(node.body)
    model = fn.__code__
    code = _linked(locating.compiled(source._replace(node=node), model), rewriter.marked)
    flags = code.co_flags | model.co_flags & inspect.CO_ITERABLE_COROUTINE  # `types.coroutine`.
    return code.replace(co_qualname=model.co_qualname, co_flags=flags)


def _linked(code: types.CodeType, marked: dict[str, object]) -> types.CodeType:
    """`code` with each of the `marked` objects in place of its mark."""

    def linked(x: object) -> object:
        if type(x) is types.CodeType:
            return _linked(x, marked)
        return marked.get(x, x) if type(x) is str else x

    return code.replace(co_consts=tuple(map(linked, code.co_consts)))


def _at(node: Any, model: Any) -> Any:
    node.lineno, node.col_offset = model.lineno, model.col_offset
    node.end_lineno, node.end_col_offset = model.end_lineno, model.end_col_offset
    return node


def _constant(value: Any, at: ast.AST) -> ast.expr:
    return _at(ast.Constant(value), at)


def _hook(name: str, at: ast.AST) -> ast.expr:
    # The name takes no room, or Python would move a call of it to the last line of the expression.
    start = types.SimpleNamespace(lineno=at.lineno, col_offset=at.col_offset)  # type: ignore[attr-defined]
    start.end_lineno, start.end_col_offset = start.lineno, start.col_offset
    return _at(ast.Attribute(_at(ast.Constant(_MARK), start), name, ast.Load()), start)


def _call(name: str, at: ast.AST, *args: ast.expr) -> ast.expr:
    return _at(ast.Call(_hook(name, at), list(args), []), at)


def _step(name: str, at: ast.AST, *args: ast.expr) -> ast.expr:
    """Ask the hook `name` for a function and its arguments, and make that call."""
    if hasattr(HOOKS, f"{name}_now"):
        return _call(f"{name}_now", at, *args)
    return _call("call", at, _at(ast.Starred(_call(name, at, *args), ast.Load()), at))


def _last_line(node: ast.expr) -> Any:
    """The position that Python reports for `node`. In a chain over lines, it is the last link's."""
    link = node.func if isinstance(node, ast.Call) else node
    if not isinstance(link, ast.Attribute) or link.end_lineno == node.lineno:
        return node
    at = _at(types.SimpleNamespace(), node)
    at.lineno, at.col_offset = link.end_lineno, max((link.end_col_offset or 0) - len(link.attr), 0)
    return at


def _is_formula(node: ast.expr) -> bool:
    """Whether `node` has only variables, numbers and arithmetic, and so has no effects."""
    if isinstance(node, ast.BinOp):
        return _is_formula(node.right) and _is_formula(node.left)
    if isinstance(node, ast.UnaryOp):
        return _is_formula(node.operand)
    return isinstance(node, ast.Name) or type(getattr(node, "value", None)) in (int, float, complex)


def _subtracts(node: ast.AST) -> bool:
    return type(node) is ast.Sub or getattr(node, "attr", None) == "subtract"


def _pattern(target: ast.expr) -> Pattern | str | None:
    if isinstance(target, ast.Tuple | ast.List):
        return tuple(map(_pattern, target.elts))
    return "*" if isinstance(target, ast.Starred) else None


class _Rewriter:
    """Builds the new tree. The old one is shared with other functions, and is not changed."""

    def __init__(self, fn: types.FunctionType, node: locating.Function) -> None:
        code = fn.__code__
        self.locals = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
        self.namespaces = fn.__globals__, vars(builtins)
        self.function, self.private_prefix = node, locating.private_prefix(code)
        self.marked: dict[str, object] = {_MARK: HOOKS}
        self.comparing = False  # Whether the expression in hand is an operand of a comparison.
        self.in_formula = self.in_comprehension = False
        self.compared = {
            name.id
            for each in ast.walk(node)
            if isinstance(each, ast.Compare)
            for name in ast.walk(each)
            if isinstance(name, ast.Name)
        }

    def visit(self, node: Any) -> Any:
        if type(node) is list:
            found = []
            for item in node:
                new = self.visit(item)
                found += new if type(new) is list else [new]
            return found
        if not isinstance(node, ast.AST) or not node._fields:
            return node
        method = getattr(self, "visit_" + type(node).__name__, None)
        return self.children(node) if method is None else method(node)

    def children(self, node: Any, **given: Any) -> Any:
        """A copy of `node`, with the `given` fields and with the others rewritten."""
        new: Any = ast.AST.__new__(type(node))
        vars(new).update(vars(node))
        for field in node._fields:
            setattr(
                new,
                field,
                given[field] if field in given else self.visit(getattr(node, field, None)),
            )
        return new

    def known(self, node: ast.expr) -> object:
        """The present value of a global such as `np.linalg.norm`. It is only a hint for speed."""
        if isinstance(node, ast.Name) and node.id not in self.locals:
            return next((each[node.id] for each in self.namespaces if node.id in each), _UNKNOWN)
        if (
            isinstance(node, ast.Attribute)
            and type(owner := self.known(node.value)) is types.ModuleType
        ):
            return vars(owner).get(node.attr, _UNKNOWN)
        return _UNKNOWN

    def name(self, node: ast.Attribute) -> ast.expr:
        """The name of an attribute, as Python looks it up."""
        name, prefix = node.attr, self.private_prefix
        is_private = name.startswith("__") and not name.endswith("__")
        return _constant(prefix + name if is_private else name, node)

    def through(self, hook: str, node: ast.expr, *more: ast.expr) -> ast.expr:
        """`node` passed through a hook, unless it plainly makes a built-in object."""
        new = self.visit(node)
        return new if isinstance(node, _BUILT_IN) and not more else _call(hook, node, new, *more)

    def test(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth is used."""
        if isinstance(node, ast.BoolOp):
            return self.children(node, values=list(map(self.test, node.values)))
        if isinstance(node, ast.Compare) or (
            type(node) is ast.UnaryOp and type(node.op) is ast.Not
        ):
            return self.visit(node)
        if not isinstance(node, ast.Call) or not any(map(_subtracts, ast.walk(node))):
            return self.through("tested", node)
        was_comparing, self.comparing = self.comparing, True  # As in `if np.any(x - key)`.
        new, self.comparing = self.through("tested_difference", node), was_comparing
        return new

    def unpacked(self, value: ast.expr, target: ast.expr) -> ast.expr:
        """The value of an assignment to `target`."""
        pattern = _pattern(target)
        if type(pattern) is not tuple or tuple not in map(type, pattern):
            return self.through("iterated", value) if pattern else self.visit(value)
        return self.through("unpacked", value, _constant(pattern, value))

    def looped(self, values: ast.expr, target: ast.expr) -> ast.expr:
        """The iterable of a loop over `target`."""
        if (pattern := _pattern(target)) is None:
            return self.through("iterated", values)
        return self.through("each_unpacked", values, _constant(pattern, values))

    def unchanged(self, node: ast.AST) -> ast.AST:
        return node

    visit_Name = visit_Constant = visit_MatchValue = visit_TypeAlias = visit_ClassDef = unchanged

    # Expressions.

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function, at = self.visit(node.func), _last_line(node)
        if self.known(node.func) is sum and not node.keywords and len(node.args) == 1:
            if type(items := node.args[0]) is ast.GeneratorExp and self.can_offer(items):
                total = ast.Call(_call("callee", at, function), [self.offered(items, function)], [])
                return _call("collected", node, _at(total, at))
        args, keywords = self.visit(node.args), self.visit(node.keywords)
        known = self.known(node.func)
        if any(known is f for f in (locals, vars, dir)) and not args:
            return _call("own_variables", at, self.children(node))
        if known is _UNKNOWN and isinstance(node.func, ast.Attribute):
            # The module may be in a variable, as in `xp.sin(x)`.
            known = vars(np).get(node.func.attr, _UNKNOWN)
        reads_caller = getattr(node.func, "attr", None) in _READING_THE_CALLER
        if reads_caller or (known is not _UNKNOWN and HOOKS.needs_arguments(known)):
            if hasattr(HOOKS, "prepare_now"):
                return _at(ast.Call(_hook("prepare_now", at), [function, *args], keywords), at)
            prepared = _at(ast.Call(_hook("prepare", at), [function, *args], keywords), at)
            return _at(ast.Call(prepared, [], []), at)
        return _at(ast.Call(_call("callee", at, function), args, keywords), at)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if type(self.known(node.value)) is types.ModuleType and type(node.ctx) is ast.Load:
            return node
        owner = self.visit(node.value)
        if type(node.ctx) is ast.Load:
            return _call("attribute", _last_line(node), owner, self.name(node))
        if type(node.ctx) is ast.Store:
            owner = _call("attribute_target", node, owner, self.name(node))
        return self.children(node, value=owner)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        if type(node.ctx) is ast.Load:
            return _call("item", node, self.visit(node.value), self.visit(node.slice))
        if type(node.ctx) is ast.Del:
            return self.children(node)
        return self.children(node, value=_call("item_target", node, self.visit(node.value)))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        """A formula of variables runs as it was written, if one test finds them all simple."""
        parts = [] if self.in_formula or not _is_formula(node) else list(ast.walk(node))
        names = {each.id: each for each in parts if isinstance(each, ast.Name)}
        kinds = list(map(type, parts))
        if not names or kinds.count(ast.BinOp) < 2 or (self.comparing and ast.Sub in kinds):
            return self.hooked(node)
        self.in_formula = True
        hooked, self.in_formula = self.hooked(node), False
        return _at(ast.IfExp(_call("are_simple", node, *names.values()), node, hooked), node)

    def hooked(self, node: ast.BinOp) -> ast.expr:
        left, right = self.visit(node.left), self.visit(node.right)
        if isinstance(left, ast.Constant) and isinstance(right, ast.Constant):
            return self.children(node, left=left, right=right)
        name = "compared" if self.comparing and type(node.op) is ast.Sub else "binary"
        return _step(name, node, _hook(OPERATORS[type(node.op)], node), left, right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if type(node.op) is ast.Not:
            return self.children(node, operand=self.test(node.operand))
        if isinstance(node.operand, ast.Constant):
            return node
        return _step("unary", node, _hook(OPERATORS[type(node.op)], node), self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        kinds, given = list(map(type, node.ops)), [node.left, *node.comparators]
        if {ast.Is, ast.IsNot}.issuperset(kinds):
            return self.children(node)
        was_comparing, self.comparing = self.comparing, True
        operands = [self.through("lifted", x) if len(kinds) > 1 else self.visit(x) for x in given]
        self.comparing = was_comparing
        if len(kinds) > 1:
            return self.children(node, left=operands[0], comparators=operands[1:])
        if kinds[0] is ast.In:
            return _step("contains", node, *operands)
        if kinds[0] is ast.NotIn:
            return _at(ast.UnaryOp(ast.Not(), _step("contains", node, *operands)), node)
        may_be_key = kinds[0] in (ast.Eq, ast.NotEq) and ast.Constant not in map(type, given)
        operator = _hook(OPERATORS[kinds[0]], node)
        return _step("compared" if may_be_key else "comparison", node, operator, *operands)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        tested = [self.through("lifted", x) for x in node.values[:-1]]
        return self.children(node, values=[*tested, self.visit(node.values[-1])])

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        if type(node.ctx) is not ast.Load:
            return self.children(node)
        return self.children(node, value=self.through("iterated", node.value))

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.expr:
        return self.children(node, value=self.through("delegated", node.value))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        is_repr = node.conversion in (ord("r"), ord("a"))
        return self.children(node, value=self.through("quoted" if is_repr else "shown", node.value))

    def visit_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        if node.is_async:
            values = self.through("iterated_async", node.iter)
        else:
            values = self.looped(node.iter, node.target)
        return self.children(node, iter=values, ifs=list(map(self.test, node.ifs)))

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        return self.children(node, body=node.body)

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return node

    # Statements.

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        kept = {name: getattr(node, name, []) for name in ("body", "returns", "type_params")}
        decorators = [self.through("callee", each) for each in node.decorator_list]
        return self.children(node, decorator_list=decorators, **kept)

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_If(self, node: ast.If) -> Any:
        return self.children(node, test=self.test(node.test))

    visit_IfExp = visit_Assert = visit_If

    # `loops` has the hooks that offer a loop to `jit`.

    def site(self, node: ast.AST, at: ast.AST) -> ast.expr:
        mark = f"{_MARK} {len(self.marked)}"
        self.marked[mark] = Site(self.function, node)
        return _constant(mark, at)

    def deferred(self, node: ast.expr) -> ast.expr:
        if not isinstance(node, ast.Call) or not any(self.known(node.func) is f for f in DEFERRED):
            return self.visit(node)
        args = [self.visit(node.func), *map(self.deferred, node.args)]
        return _at(ast.Call(_hook("deferred", node), args, self.visit(node.keywords)), node)

    def after_loop(self, node: ast.For | ast.While) -> list[ast.stmt]:
        """The `else` of a loop. It also runs when `jit` has run the loop, however that ended."""
        at = node.iter if isinstance(node, ast.For) else node.test
        found = self.visit(node.orelse)
        if found:
            found = [_at(ast.If(_call("is_exhausted", at), found, []), at)]
        returns = [x for y in node.body for x in locating.own_nodes(y) if type(x) is ast.Return]
        if returns:
            result = _call("result_of_loop", at)
            has_value = any(x.value for x in returns)
            leave = [ast.Return(result)] if has_value else [ast.Expr(result), ast.Return(None)]
            found = [_at(ast.If(_call("has_returned", at), [_at(x, at) for x in leave], found), at)]
        return found

    def can_offer(self, node: ast.ListComp | ast.GeneratorExp) -> bool:
        """Whether a comprehension reads only its function's variables, and assigns to none."""
        is_plain = not any(
            type(x) is ast.NamedExpr or getattr(x, "is_async", 0) for x in ast.walk(node)
        )
        return is_plain and not self.in_comprehension

    def offered(self, node: Any, consumer: ast.expr) -> ast.expr:
        first, *rest = node.generators
        at, pattern = first.iter, _constant(_pattern(first.target), first.iter)
        items = _call("collecting", at, self.site(node, at), consumer, self.deferred(at), pattern)
        self.in_comprehension = True
        first = self.children(first, iter=items, ifs=list(map(self.test, first.ifs)))
        new, self.in_comprehension = (
            self.children(node, generators=[first, *self.visit(rest)]),
            False,
        )
        return new

    def visit_ListComp(self, node: ast.ListComp) -> ast.expr:
        if not self.can_offer(node):
            return self.visit_GeneratorExp(node)
        return _call("collected", node, self.offered(node, _constant(None, node)))

    def visit_GeneratorExp(self, node: ast.expr) -> ast.expr:
        was_inside, self.in_comprehension = self.in_comprehension, True
        new, self.in_comprehension = self.children(node), was_inside
        return new

    visit_SetComp = visit_DictComp = visit_GeneratorExp

    def visit_While(self, node: ast.While) -> ast.stmt:
        offer = _call("goes_on", node.test, self.site(node, node.test))
        test = _at(ast.BoolOp(ast.And(), [offer, self.test(node.test)]), node.test)
        return self.children(node, test=test, orelse=self.after_loop(node))

    def visit_For(self, node: ast.For) -> ast.stmt:
        at, pattern = node.iter, _constant(_pattern(node.target), node.iter)
        items = _call("looping", at, self.site(node, at), self.deferred(at), pattern)
        return self.children(node, iter=items, orelse=self.after_loop(node))

    def visit_AsyncFor(self, node: ast.AsyncFor) -> ast.stmt:
        return self.children(node, iter=self.through("iterated_async", node.iter))

    def visit_withitem(self, node: ast.withitem) -> ast.withitem:
        return self.children(node, context_expr=self.through("entered", node.context_expr))

    def visit_AsyncWith(self, node: ast.AsyncWith) -> ast.stmt:
        items = [
            self.children(item, context_expr=self.through("entered_async", item.context_expr))
            for item in node.items
        ]
        return self.children(node, items=items)

    def visit_Assign(self, node: ast.Assign) -> ast.stmt | list[ast.stmt]:
        if len(node.targets) > 1 and any(map(_pattern, node.targets)):
            # Each target unpacks the value for itself. No syntax can spell the temporary's name.
            def temporary(ctx: ast.expr_context) -> ast.expr:
                return _at(ast.Name(".value", ctx), node)

            steps = [([temporary(ast.Store())], node.value)]
            steps += [([target], temporary(ast.Load())) for target in node.targets]
            assignments: list[ast.stmt] = [_at(ast.Assign(*step), node) for step in steps]
            return self.visit([*assignments, _at(ast.Delete([temporary(ast.Del())]), node)])
        target = node.targets[0]
        self.comparing = isinstance(target, ast.Name) and target.id in self.compared
        value, self.comparing = self.unpacked(node.value, target), False
        return self.children(node, value=value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        return node if node.value is None else self.children(node, annotation=node.annotation)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        operator = _hook("i" + OPERATORS[type(node.op)], node)
        target, value = node.target, self.visit(node.value)
        if isinstance(target, ast.Name):
            old = _at(ast.Name(target.id, ast.Load()), target)
            return _at(ast.Assign([target], _step("in_place", node, operator, old, value)), node)
        if isinstance(target, ast.Attribute):
            place = _call("attribute_place", target, self.visit(target.value), self.name(target))
        else:
            place = _call("item_place", target, self.visit(target.value), self.visit(target.slice))
        rest = _at(ast.Starred(_call("update", node, operator, place, value), ast.Load()), node)
        return _at(ast.Expr(_at(ast.List([rest], ast.Load()), node)), node)

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        """A class pattern is a type test. Its class must be a name, so it is looked up first.

        That is done in the guard of an extra case, which comes just before and never matches.
        """
        cases = []
        for case in node.cases:
            self.lookups: list[ast.expr] = []
            pattern = self.visit(case.pattern)
            if self.lookups:
                found = _at(ast.Tuple(self.lookups, ast.Load()), pattern)
                never = _at(ast.Compare(found, [ast.Is()], [_constant(None, pattern)]), pattern)
                anything, nothing = _at(ast.MatchAs(), pattern), _at(ast.Pass(), pattern)
                cases.append(ast.match_case(anything, never, [nothing]))
            guard = case.guard and self.test(case.guard)
            cases.append(self.children(case, pattern=pattern, guard=guard))
        return self.children(node, cases=cases)

    def visit_MatchClass(self, node: ast.MatchClass) -> ast.pattern:
        name = f".class{len(self.lookups)}"
        value = _call("pattern_class", node, node.cls)
        self.lookups.append(_at(ast.NamedExpr(_at(ast.Name(name, ast.Store()), node), value), node))
        return self.children(node, cls=_at(ast.Name(name, ast.Load()), node))

    def visit_MatchMapping(self, node: ast.MatchMapping) -> ast.pattern:
        return self.children(node, keys=node.keys)
