"""Runs the statements of a staged loop, which appends them to the routine.

`break`, `continue` and `return` set the variable `EXIT`, and the statements after them run only
while that is `RUNS`. So every block of the routine has one entry and one exit.
"""

import ast
import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from autograd.compiler.loops.builder import high, low
from autograd.compiler.loops.ir import HIGHEST, INT, Int, Loop, Unstageable
from autograd.compiler.loops.scalars import Number, is_number
from autograd.compiler.staging.carrying import Carrier
from autograd.compiler.staging.context import OpenLoop, Peel, Restage, is_record
from autograd.compiler.staging.expressions import Expressions, operator_of
from autograd.compiler.staging.values import (
    BREAKS,
    CONTINUES,
    EXIT,
    IRRELEVANT,
    RAISES,
    RESULT,
    RETURNS,
    RUNS,
    UNDEFINED,
    Broken,
    Items,
    Place,
)
from autograd.compiler.staging.views import Ref
from autograd.core.frames import Location
from autograd.source.comprehensions import ListingLoop
from autograd.source.operators import IN_PLACE

MOST_PEELS = 3
_UNROLLED = 4  # An inner loop of up to this many iterations is unrolled.
_MOST_COPIES = 32  # That stops once it has made this many copies of a statement.
_RAISES = "it raises an exception"


class Statements(Expressions):
    copies = 1  # How many copies of the statement in hand unrolling makes.

    @property
    def exit(self) -> Any:
        return self.state[self.scope.token, EXIT]

    @exit.setter
    def exit(self, value: Any) -> None:
        self.state[self.scope.token, EXIT] = value

    def exits_by(self, op: Any, how: int) -> Any:
        return self.truth(self.binary(op, self.exit, how))

    def if_running(self, run: Callable[[], None]) -> None:
        def resumed() -> None:
            self.exit = RUNS
            run()

        self.either(self.exits_by(operator.eq, RUNS), resumed, lambda: None)

    def run(self, statements: Sequence[ast.stmt]) -> None:
        for k, node in enumerate(statements):
            if self.exit is not RUNS:
                self.if_running(lambda: self.run(statements[k:]))  # noqa: B023
                return
            if self.scope.file != self.hidden_file:
                self.where = Location(self.scope.file, node.lineno)
            self.site = node
            if isinstance(node, ast.If):
                if self._branch(node, statements[k + 1 :]):
                    return
            elif (method := getattr(self, "run_" + type(node).__name__, None)) is None:
                raise self.unsupported(node)
            else:
                method(node)

    def _branch(self, node: ast.If, rest: Sequence[ast.stmt]) -> bool:
        """Run an `if`. If its body always leaves, the `rest` joins its `else`. Says if it has."""
        condition, took_rest = self.test(node.test), list[ast.stmt]()
        if (
            not node.orelse
            and len(node.body) == 1
            and isinstance(node.body[0], ast.Raise)
            and not isinstance(condition, bool)
        ):
            self.builder.check(self.numbers.truth(self.negated(condition)), _RAISES)
            return False

        def first() -> None:
            self.run(node.body)
            if not isinstance(condition, bool) and type(self.exit) is int and self.exit != RUNS:
                took_rest.extend(rest)

        self.either(condition, first, lambda: self.run([*node.orelse, *took_rest]))
        return bool(took_rest)

    def returned(self) -> Any:
        """The result of the function whose body has just been run."""
        if self.exit is RAISES:
            raise Unstageable("a function that it calls always raises an exception")
        result = self.state[self.scope.token, RESULT]
        if result is IRRELEVANT or result is None:
            return None
        if self.exit is not RETURNS:  # It would give None if it ran off its end.
            self.builder.check(self.exits_by(operator.eq, RETURNS), "a function returns None")
        return self.defined(result, "the result of a function")

    def run_Pass(self, node: ast.stmt) -> None:
        pass

    run_Nonlocal = run_Global = run_Pass

    def run_Expr(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def run_Continue(self, node: ast.Continue) -> None:
        self.exit = CONTINUES

    def run_Break(self, node: ast.Break) -> None:
        self.exit = BREAKS

    def run_Return(self, node: ast.Return) -> None:
        value = None if node.value is None else self.evaluate(node.value)
        self.state[self.scope.token, RESULT], self.exit = value, RETURNS

    def run_Raise(self, node: ast.Raise) -> None:
        self.builder.check(False, _RAISES)
        self.exit = RAISES

    def run_Assert(self, node: ast.Assert) -> None:
        is_ours = self.scope.file == self.hidden_file  # The prelude needs its checks under -O too.
        if __debug__ or is_ours:
            reason = ast.literal_eval(node.msg) if is_ours and node.msg else "an assertion fails"
            self.builder.check(self.test(node.test), reason)

    def run_FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise Unstageable("it defines a function with a decorator")
        self.bind(node.name, self.closure(node))

    def run_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if not isinstance(target, ast.Name):
                raise self.unsupported(node)
            self.bind(target.id, UNDEFINED)

    def run_With(self, node: ast.With) -> None:
        """Only `np.errstate` is staged. A routine gives no floating-point warnings anyway."""
        for item in node.items:
            call = item.context_expr
            if not isinstance(call, ast.Call) or self.evaluate(call.func) is not np.errstate:
                raise self.unsupported(node)
            settings = {self.evaluate(each.value) for each in call.keywords}
            if item.optional_vars or not settings <= {"ignore", "warn"}:
                raise self.unsupported(node)
        self.run(node.body)

    def run_Assign(self, node: ast.Assign) -> None:
        value = self.evaluate(node.value)
        for target in node.targets:
            self.assign(target, value)

    def run_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self.assign(node.target, self.evaluate(node.value))

    def assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, value)
        elif isinstance(target, ast.Subscript):
            self.set_item(self.evaluate(target.value), self.evaluate(target.slice), value)
        elif isinstance(target, ast.Attribute):
            self.set_attribute(self.evaluate(target.value), self.name_of(target), value)
        else:
            assert isinstance(target, ast.Tuple | ast.List)
            items, targets = self.unrolled(value), list(target.elts)
            for k, each in enumerate(targets):
                if isinstance(each, ast.Starred) and len(items) >= len(targets) - 1:
                    end = k + len(items) - len(targets) + 1
                    items[k:end], targets[k] = [self.new_list(items[k:end], each)], each.value
            if len(items) != len(targets):
                raise Unstageable("it unpacks the wrong number of items")
            for each, item in zip(targets, items, strict=True):
                self.assign(each, item)

    def run_AugAssign(self, node: ast.AugAssign) -> None:
        op, target = operator_of(node.op, "i"), node.target
        if isinstance(target, ast.Name):
            self.bind(
                target.id, self.in_place(op, self.variable(target.id), self.evaluate(node.value))
            )
            return
        owner = self.evaluate(target.value)
        if isinstance(target, ast.Attribute):
            old = self.attribute(owner, self.name_of(target))
            if (new := self.in_place(op, old, self.evaluate(node.value))) is not old:
                self.set_attribute(owner, self.name_of(target), new)
            return
        key = self.evaluate(target.slice)
        if type(owner) is Ref and type(key) is Ref and key.dtype == bool and key.shape:
            if not is_number(value := self.evaluate(node.value)) or not owner.writable:
                raise Unstageable(
                    "it selects by a mask, so the length of the result depends on the data"
                )
            self.masked(owner, key, self.binary(IN_PLACE[op], owner, value))
            return
        old = self.item_of(owner, key)
        new = self.in_place(op, old, self.evaluate(node.value))
        if new is not old or type(owner) is Ref:
            self.set_item(owner, key, new)

    # Loops.

    def run_For(self, node: ast.For) -> None:
        iterable = self.evaluate(node.iter)
        items = self.items(iterable)
        count, is_mixed = items.length, is_record(iterable) and not all(map(is_number, iterable))
        most = 32 if is_mixed or isinstance(node, ListingLoop) else _UNROLLED
        is_short = (
            isinstance(count, int)
            and count <= most
            and (is_mixed or count * self.copies <= _MOST_COPIES * most / _UNROLLED)
        )
        outer, self.iterated = self.iterated, [*self.iterated, *items.lists]
        self._loop(node, items, count if is_short else 0)  # type: ignore[arg-type]
        self.iterated = outer

    run_ListingLoop = run_For

    def run_While(self, node: ast.While) -> None:
        self._loop(node, None, 0)

    def _loop(self, node: ast.For | ast.While, items: Items | None, unrolled: int) -> None:
        """Run an inner loop. Its first iterations are `unrolled`, and so are those to be peeled."""
        token = self.path, node
        is_whole = items is not None and items.length == unrolled
        peeled = unrolled if is_whole else self.findings.peels[token]
        copies, self.copies = self.copies, self.copies * max(peeled, 1)
        for k in range(peeled):
            self.if_running(lambda: self._peeled(node, items, k))  # noqa: B023
        self.copies = copies
        if not is_whole:

            def rest() -> None:
                try:
                    self.staged(node, items, peeled, token)
                except Peel as reason:
                    if self.findings.peels[token] >= MOST_PEELS:
                        raise Unstageable(str(reason)) from None
                    self.findings.peels[token] += 1
                    self.findings.forget_forms(token)
                    raise Restage from None

            self.if_running(rest)
        self.end_loop(node)

    def end_loop(self, node: ast.For | ast.While) -> None:
        """Set `EXIT` from the way in which the loop has ended, and run its `else`."""
        names = self.scope.variables.loops[node]
        if not node.orelse and not names.returns:
            self.exit = RAISES if self.exit is RAISES else RUNS
            return
        has_broken = self.exits_by(operator.eq, BREAKS)
        self.either(
            self.exits_by(operator.eq, RETURNS),
            lambda: setattr(self, "exit", RETURNS),
            lambda: self._after(node, has_broken),
        )

    def _after(self, node: ast.For | ast.While, has_broken: Any) -> None:
        self.exit = RUNS
        self.either(
            has_broken if node.orelse else True, lambda: None, lambda: self.run(node.orelse)
        )

    def _peeled(self, node: ast.For | ast.While, items: Items | None, k: int) -> None:
        if items is None:
            self._iteration(node, None)
            return
        number = self.numbers.number
        is_there = self.truth(self.binary(operator.lt, k, number(items.length)))
        self.either(is_there, lambda: self._iteration(node, lambda: items.item(k)), lambda: None)

    def _iteration(self, node: ast.For | ast.While, item: Callable[[], Any] | None) -> None:
        """Run the body once. Afterwards `EXIT` is CONTINUES only if a `while` has found its end."""

        def body() -> None:
            if item is not None:
                self.assign(node.target, item())  # type: ignore[union-attr]
            self.run(node.body)
            if type(self.exit) is Number:
                goes_on = self.binary(operator.gt, self.exit, CONTINUES)
                self.exit = self.binary(operator.mul, self.exit, goes_on)
            elif self.exit == CONTINUES:
                self.exit = RUNS

        if isinstance(node, ast.While):
            self.either(self.test(node.test), body, lambda: setattr(self, "exit", CONTINUES))
        else:
            body()

    def staged(
        self,
        node: ast.For | ast.While,
        items: Items | None,
        first: int,
        token: object,
        sole: Collection[int] | None = None,
    ) -> Carrier:
        """Emit the loop from its iteration number `first`. `sole` is given for the outermost."""
        builder, scope, names = self.builder, self.scope, self.scope.variables.loops[node]
        loop, item = self._header(items, first, sole is not None)
        own = [x for x in sorted(names.assigned) if self.owner_of(x) is scope]
        places: list[Place] = [(scope.token, x) for x in own if x in names.at_head]
        places += [(scope.token, RESULT)] * names.returns
        places += self.findings.places[token]
        dead = {(scope.token, x) for x in scope.variables.local - names.at_head}
        others = {
            place: x for place, x in self.state.items() if place not in places and place not in dead
        }
        carrier = Carrier(self, loop, token, places, sole)
        before = dict(self.state)
        trips = high(loop.stop) - low(loop.start)
        self.loops.append(OpenLoop(token, loop.body, places, trips, len(builder.written)))
        with builder.inside(loop.body):
            carrier.enter()
            self._iteration(node, item)
            carrier.end_body(others)
            ending = self.exit
            if ending is not RUNS:
                self.decides = True
                loop.goes_on = self.numbers.truth(self.binary(operator.eq, ending, RUNS))
                carried = builder.carry(loop, builder.scalar(RUNS), INT)
                carried.next = self.numbers.scalar(ending)
                carried.result.low, carried.result.high = RUNS, RAISES
                ending = Number(carried.result, True)
        self.loops.pop()
        builder.emit(loop)
        self.state = {
            **before,
            **{(scope.token, x): Broken("is left over from a loop") for x in own},
        }
        carrier.leave()
        self.exit = ending
        return carrier

    def _header(
        self, items: Items | None, first: int, is_outermost: bool
    ) -> tuple[Loop, Callable[[], Any] | None]:
        builder, routine = self.builder, self.routine
        count: Int = HIGHEST if items is None else items.length
        if is_outermost:
            loop = builder.loop(
                routine.first, builder.smaller(routine.last, builder.subtract(count, first)), "loop"
            )
            return loop, None if items is None else lambda: items.item(
                builder.add(loop.index, first)
            )
        if items is not None and items.start is not None:
            stop = builder.add(items.start, count) if items.stop is None else items.stop
            loop = builder.loop(builder.add(items.start, first), stop, "loop")
            return loop, lambda: Number(loop.index, True)
        loop = builder.loop(first, count, "loop")
        return loop, None if items is None else lambda: items.item(loop.index)
