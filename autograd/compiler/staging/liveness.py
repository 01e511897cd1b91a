"""Finds, in a function's syntax tree, which variables each loop carries and leaves behind."""

import ast
import collections
import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from autograd.source.locating import own_nodes

Names = frozenset[str]
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_SEEING_ALL = frozenset({"locals", "vars", "eval", "exec", "breakpoint"})


class LoopNames(NamedTuple):
    assigned: Names
    at_head: Names  # These may be read in an iteration, or after the loop, before it assigns them.
    after: Names  # These may be read after the loop.
    returns: bool


def assigned_in(statements: Iterable[ast.AST]) -> Names:
    nodes = [node for each in statements for node in own_nodes(each)]
    names = {x.id for x in nodes if isinstance(x, ast.Name) and not isinstance(x.ctx, ast.Load)}
    names |= {x.name for x in nodes if isinstance(x, ast.FunctionDef | ast.ClassDef)}
    return frozenset(
        names | {x.asname or x.name.partition(".")[0] for x in nodes if isinstance(x, ast.alias)}
    )


def _read_in(*nodes: ast.AST | None) -> Names:
    found = [x for node in nodes if node is not None for x in ast.walk(node)]
    names = {x.id for x in found if isinstance(x, ast.Name) and not isinstance(x.ctx, ast.Store)}
    updated = [x.target for x in found if isinstance(x, ast.AugAssign)]
    return frozenset(names | {x.id for x in updated if isinstance(x, ast.Name)})


class _Exits(NamedTuple):
    """What is live where a `continue`, a `break` or an exception goes."""

    continued: Names = frozenset()
    broken: Names = frozenset()
    always: Names = frozenset()


class Variables:
    """What is known of one function's variables.

    Attributes:
        local: Its own variables.
        outer: Those that it declares `nonlocal`, and `globals` those that it declares `global`.
        reads: For each name, the number of places that read it.
    """

    def __init__(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        body: list[ast.stmt] = (
            node.body
            if isinstance(node.body, list)
            else [ast.copy_location(ast.Return(node.body), node.body)]
        )
        nodes = [x for each in body for x in own_nodes(each)]
        self.body = body
        self.first = next((x.arg for x in (*node.args.posonlyargs, *node.args.args)), "")
        self.outer = {name for x in nodes if isinstance(x, ast.Nonlocal) for name in x.names}
        self.globals = {name for x in nodes if isinstance(x, ast.Global) for name in x.names}
        params = {x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg)}
        self.local = (params | assigned_in(body)) - self.outer - self.globals
        self.is_generator = any(isinstance(x, ast.Yield | ast.YieldFrom) for x in nodes)
        loads = [
            x for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load)
        ]
        self.reads = collections.Counter(x.id for x in loads)
        self.makes_closures = any(isinstance(x, (*_SCOPES, ast.GeneratorExp)) for x in nodes)
        self._nodes = nodes

    @functools.cached_property
    def loops(self) -> dict[ast.AST, LoopNames]:
        """The names of each loop. A closure may be called at any time, so what it reads is live."""
        self._found: dict[ast.AST, LoopNames] = {}
        stored = [x.value for x in self._nodes if isinstance(x, ast.Assign)]
        lasting = [
            x
            for x in self._nodes
            if isinstance(x, _SCOPES) or (isinstance(x, ast.GeneratorExp) and x in stored)
        ]
        always = frozenset(self.outer).union(*[_read_in(x) - _own_variables(x) for x in lasting])
        always |= self.local if _SEEING_ALL & set(self.reads) else set()
        self._block(self.body, frozenset(), _Exits(always=always))
        return self._found

    def _block(self, statements: Sequence[ast.stmt], live: Names, exits: _Exits) -> Names:
        for statement in reversed(statements):
            live = self._statement(statement, live | exits.always, exits)
        return live

    def _statement(self, node: ast.stmt, live: Names, exits: _Exits) -> Names:
        if isinstance(node, ast.For | ast.While):
            return self._loop(node, live, exits)
        if isinstance(node, ast.If):
            return (
                _read_in(node.test)
                | self._block(node.body, live, exits)
                | self._block(node.orelse, live, exits)
            )
        if isinstance(node, ast.Continue | ast.Break):
            return exits.continued if isinstance(node, ast.Continue) else exits.broken
        if isinstance(node, ast.Return | ast.Raise):
            return _read_in(node)
        if isinstance(node, ast.Assign):
            return live - assigned_in(node.targets) | _read_in(node)
        blocks = [
            getattr(x, name)
            for x in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ()))
            for name in ("body", "orelse", "finalbody")
            if hasattr(x, name)
        ]
        if blocks and not isinstance(node, _SCOPES):
            # Control may leave a `try` or a `with` anywhere.
            rest = [x for x in ast.iter_child_nodes(node) if x not in blocks[0]]
            inner = exits._replace(always=exits.always | live | _read_in(*rest))
            return inner.always.union(*[self._block(block, live, inner) for block in blocks])
        return live | _read_in(node)

    def _loop(self, node: ast.For | ast.While, live: Names, exits: _Exits) -> Names:
        targets = [node.target] if isinstance(node, ast.For) else []
        ended = self._block(node.orelse, live, exits)
        head = ended | _read_in(getattr(node, "test", None), *targets)
        while True:
            body = self._block(node.body, head, exits._replace(continued=head, broken=live))
            if (new := head | (body - assigned_in(targets))) == head:
                break
            head = new
        parts = [node.test if isinstance(node, ast.While) else node.target, *node.body]
        returns = any(isinstance(x, ast.Return) for each in node.body for x in own_nodes(each))
        self._found[node] = LoopNames(assigned_in(parts), head | live, ended | live, returns)
        return head | _read_in(getattr(node, "iter", None))


def _own_variables(node: ast.AST) -> Names:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        return frozenset(variables_of(node).local) - _read_in(*node.args.defaults)
    return frozenset()


variables_of = functools.lru_cache(maxsize=1024)(Variables)
