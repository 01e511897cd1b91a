"""Evaluates the expressions of a staged loop."""

import ast
from collections.abc import Callable
from typing import Any

from autograd.compiler.loops.ir import Scalar, Unstageable
from autograd.compiler.loops.scalars import Number
from autograd.compiler.staging.calls import Calls
from autograd.compiler.staging.joins import Join
from autograd.compiler.staging.values import (
    EXIT,
    IRRELEVANT,
    RAISES,
    RESULT,
    RETURNS,
    Closure,
    Generator,
    Items,
    Method,
)
from autograd.compiler.staging.views import Ref
from autograd.ops.elementwise import logic
from autograd.source.rewriting import HOOKS, OPERATORS

_KEYWORDS = {
    "With": "with",
    "Try": "try",
    "JoinedStr": "an f-string",
}


def operator_of(op: ast.AST, prefix: str = "") -> Any:
    return getattr(HOOKS, prefix + OPERATORS[type(op)])


class Expressions(Calls):
    def unsupported(self, node: ast.AST) -> Unstageable:
        kind = type(node).__name__
        return Unstageable(f"{_KEYWORDS.get(kind, f'the syntax {kind}')} cannot be staged")

    def evaluate(self, node: Any) -> Any:
        method = getattr(self, "eval_" + type(node).__name__, None)
        if method is None:
            raise self.unsupported(node)
        return method(node)

    def either(
        self, condition: bool | Scalar, first: Callable[[], Any], second: Callable[[], Any]
    ) -> Any:
        """The result of `first()` if `condition` holds, and otherwise of `second()`."""
        if isinstance(condition, bool):
            return first() if condition else second()
        self.decides = True
        builder, before = self.builder, self.state
        branch, results, states = builder.branch(condition), [], []
        for side, run in zip(branch.sides, (first, second), strict=True):
            self.state = dict(before)
            with builder.inside(side):
                results.append(run())
            states.append(self.state)
        join, token = Join(self, branch), self.scope.token
        exits = [each.get((token, EXIT)) for each in states]

        def value(k: int, place: Any) -> Any:
            is_dead = exits[k] is RAISES or (
                exits[k] is RETURNS
                and place[0] is token
                and self.scope is not self.outermost
                and not self.scope.variables.makes_closures
                and place[1] not in (EXIT, RESULT)
            )
            if is_dead and not (place == (token, EXIT) and exits[1 - k] is RAISES):
                return IRRELEVANT
            self.state = states[k]
            return self.stored(place)

        self.state = {
            place: join(value(0, place), value(1, place)) for place in {**states[0], **states[1]}
        }
        result = join(
            *[IRRELEVANT if x is RAISES else y for x, y in zip(exits, results, strict=True)]
        )
        builder.emit(branch)
        return result

    def choice(self, condition: bool | Scalar, value: Callable[[], Any], default: Any) -> Any:
        return self.defined(
            self.either(condition, value, lambda: default), "a value or its default"
        )

    def _listed(self, nodes: list[ast.expr]) -> list[Any]:
        found = []
        for each in nodes:
            found += (
                self.unrolled(self.evaluate(each.value))
                if isinstance(each, ast.Starred)
                else [self.evaluate(each)]
            )
        return found

    def _noted(self, x: Any, node: ast.AST) -> Any:
        return self.new_list(x, node) if type(x) is list else x

    def eval_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def eval_Name(self, node: ast.Name) -> Any:
        value = self.variable(node.id)
        if isinstance(value, Generator) or (isinstance(value, Items) and value.is_iterator):
            depth = self.unread.pop((self.scope.token, node.id), None)
            if depth != len(self.loops) or self.scope.variables.reads[node.id] > 1:
                raise Unstageable(f"{node.id} is an iterator that is used twice")
        return value

    def eval_Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._listed(node.elts))

    def eval_List(self, node: ast.List) -> Any:
        return self.new_list(self._listed(node.elts), node)

    def eval_Set(self, node: ast.Set) -> Any:
        if not self.is_static(items := self._listed(node.elts)):
            raise Unstageable("it makes a set whose items vary")
        return set(items)

    def eval_Dict(self, node: ast.Dict) -> Any:
        pairs = [
            (key and self.evaluate(key), self.evaluate(x))
            for key, x in zip(node.keys, node.values, strict=True)
        ]
        if None in node.keys or not self.is_static([key for key, _ in pairs]):
            raise Unstageable("it makes a dict whose keys vary")
        return self.made(dict(pairs), node)

    def eval_Slice(self, node: ast.Slice) -> slice:
        parts = [
            None if x is None else self.evaluate(x) for x in (node.lower, node.upper, node.step)
        ]
        return slice(
            *[self.arrays.at(x, ()) if type(x) is Ref and not x.shape else x for x in parts]
        )

    def name_of(self, node: ast.Attribute) -> str:
        is_private = node.attr.startswith("__") and not node.attr.endswith("__")
        return self.scope.private_prefix * is_private + node.attr

    def eval_Attribute(self, node: ast.Attribute) -> Any:
        self.site = node
        return self.attribute(self.evaluate(node.value), self.name_of(node))

    def eval_Subscript(self, node: ast.Subscript) -> Any:
        owner, key = self.evaluate(node.value), self.evaluate(node.slice)
        self.site, found = node, self.item_of(owner, key)
        return self._noted(found, node) if type(key) is slice else found

    def eval_BinOp(self, node: ast.BinOp) -> Any:
        a, b = self.evaluate(node.left), self.evaluate(node.right)
        self.site = node
        found = self.binary(operator_of(node.op), a, b)
        return self._noted(found, node) if list in (type(a), type(b)) else found

    def eval_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return self.negated(self.test(node.operand))
        return self.unary(operator_of(node.op), self.evaluate(node.operand))

    def negated(self, truth: bool | Scalar) -> Any:
        if isinstance(truth, bool):
            return not truth
        return self.numbers.apply(logic.logical_not, Number(truth, True), as_operator=True)

    def test(self, node: ast.expr) -> bool | Scalar:
        """The truth of an expression, whose value is not needed."""
        if not isinstance(node, ast.BoolOp):
            return self.truth(self.evaluate(node))

        def truth(each: ast.expr) -> Any:
            found = self.test(each)
            return found if isinstance(found, bool) else Number(found, True)

        return self.truth(self._short_circuit(node.values, isinstance(node.op, ast.And), truth))

    def _short_circuit(self, parts: list[Any], is_and: bool, evaluate: Callable[[Any], Any]) -> Any:
        first = evaluate(parts[0])
        if len(parts) == 1:
            return first
        sides = [lambda: self._short_circuit(parts[1:], is_and, evaluate), lambda: first]
        return self.defined(
            self.either(self.truth(first), *(sides if is_and else sides[::-1])),
            "an operand of and or or",
        )

    def eval_BoolOp(self, node: ast.BoolOp) -> Any:
        return self._short_circuit(node.values, isinstance(node.op, ast.And), self.evaluate)

    def eval_Compare(self, node: ast.Compare) -> Any:
        operands = [self.evaluate(node.left)]

        def link(k: int) -> Any:
            operands.append(self.evaluate(node.comparators[k]))
            self.site = node
            return self._compare(node.ops[k], operands[k], operands[k + 1])

        return self._short_circuit(list(range(len(node.ops))), True, link)

    def _compare(self, op: ast.cmpop, a: Any, b: Any) -> Any:
        if isinstance(op, ast.Is | ast.IsNot):
            if type(a) in (Ref, Number) and (type(b) is type(a) or type(b) is bool) and a != b:
                raise Unstageable("it asks whether two values are one object")
            return (a is b or (type(a) is Ref and a == b)) == isinstance(op, ast.Is)
        if isinstance(op, ast.In | ast.NotIn):
            found = self.contains(b, a)
            return found if isinstance(op, ast.In) else self.negated(self.truth(found))
        return self.binary(operator_of(op), a, b)

    def eval_IfExp(self, node: ast.IfExp) -> Any:
        found = self.either(
            self.test(node.test),
            lambda: self.evaluate(node.body),
            lambda: self.evaluate(node.orelse),
        )
        return self.defined(found, "a conditional expression")

    def eval_NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.bind(node.target.id, value := self.evaluate(node.value))
        return value

    def eval_Call(self, node: ast.Call) -> Any:
        f, args, kwargs = self.evaluate(node.func), self._listed(node.args), {}
        for each in node.keywords:
            value = self.evaluate(each.value)
            kwargs.update(
                {each.arg: value}
                if each.arg
                else {key: self.item_of(value, key) for key in self.keys_of(value)}
            )
        if f is super and not args:
            return super(self.variable("__class__"), self.variable(self.scope.variables.first))
        self.site, where = node, self.where
        found = self.call(f, args, kwargs)
        self.where = where
        may_be_new_list = f in (list, sorted) or isinstance(f, Method)
        return self._noted(found, node) if may_be_new_list else found

    def closure(self, node: ast.FunctionDef | ast.Lambda) -> Closure:
        pairs = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
        keywords = {x.arg: self.evaluate(value) for x, value in pairs if value is not None}
        return Closure(node, self.scope, self._listed(node.args.defaults), keywords)

    eval_Lambda = closure

    def eval_GeneratorExp(self, node: ast.GeneratorExp) -> Generator:
        return Generator(node, self.scope)

    def eval_ListComp(self, node: ast.ListComp) -> Any:
        self.site = node
        return self.consumed(Generator(node, self.scope))
