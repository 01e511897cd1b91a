"""Stages a loop that `jit` meets while it traces, or else leaves it to be unrolled.

Note [Staging a loop]
---------------------
Followed code tells the tracer of each `for` and `while` before it starts. The tracer does not let
Python run the loop. An interpreter goes through the loop's syntax tree once instead, with a scalar
of a routine for the index and for each carried variable. It takes both sides of a branch on a
value, and stages the helpers that the body calls. The result is a routine; see Note [Routines].
That is applied as one op, and the function's variables are set to what the loop would have left.

The interpreter changes nothing outside itself. So if it meets something that it cannot stage, such
as a call of `print`, Python simply runs the loop, and the tracer records every op. Loops nested in
that one get their own turn. A short loop is unrolled too, since array code fuses across it.

    views, arrays, lowering, prelude    arrays, and the ops on them
    boundary, results                   arrays from outside, and what the loop leaves
    context, values, lists              variables, and what a pass has found out
    functions, library, calls           calls
    operations, expressions, statements the interpreter
    drawing                             random draws
    scanning                            the other way to take a loop, whose length is a Size
    joins, carrying, liveness           variables across branches and iterations
"""

import ast
import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from autograd.compiler.capture.tracing import MAX_NODES, Tracer
from autograd.compiler.ir.program import LoopStopped
from autograd.compiler.loops import analysis, ops
from autograd.compiler.loops.ir import BOOL, INT, Constant, Unstageable
from autograd.compiler.passes import rewriting
from autograd.compiler.staging import library, prelude, scanning
from autograd.compiler.staging.arrays import FirstWrite
from autograd.compiler.staging.boundary import moved
from autograd.compiler.staging.carrying import Carrier
from autograd.compiler.staging.context import Findings, Peel, Restage
from autograd.compiler.staging.lists import FULL
from autograd.compiler.staging.liveness import variables_of
from autograd.compiler.staging.results import Results, check_exportable
from autograd.compiler.staging.statements import MOST_PEELS, Statements
from autograd.compiler.staging.values import (
    BREAKS,
    EXIT,
    IRRELEVANT,
    RESULT,
    RETURNS,
    RUNS,
    UNDEFINED,
    Scope,
)
from autograd.compiler.staging.views import CLIPPED
from autograd.core.frames import Location, is_installed_file
from autograd.core.sizes import is_size
from autograd.core.tensor import Tensor, decided
from autograd.engine.mutation import buffers, views
from autograd.kernels import backend, cpu, cuda, notices
from autograd.source.loops import Deferred, Ending, Request
from autograd.source.rewriting import Site

_SHORT = 3000  # A loop that unrolls to at most this many ops is left to the array compiler.
_SHORT_AND_CONSTANT = 100_000  # That limit for a loop which would record no op.
_OPS_PER_STAGING = 500  # Staging a loop takes about as long as tracing this many ops.
# With this many multiplications or elements in an average op, a scan is quicker than a routine.
_MUCH_WORK = 256
_FEW = 8  # A package's loop of at most this length usually goes through axes or options.
_MOST_PASSES = 200
_MOST_ROOM = 1 << 28


class Outcome(NamedTuple):
    """What has become of one loop. `reason` is None if it was staged."""

    where: Location
    reason: str | None
    cause: Location | None = None  # The line that could not be staged.

    def __str__(self) -> str:
        if self.reason is None:
            return f"the loop at {self.where} is compiled as a loop"
        at = "" if self.cause in (None, self.where) else f", at {self.cause}"
        return f"the loop at {self.where} is unrolled, because {self.reason}{at}"


class _Short(Unstageable):
    """The loop could be staged, but is better unrolled."""


class Stager:
    """Stages the loops of one traced call.

    Args:
        memory_limit: The bytes that a loop may store for its backward sweep.
        tracer: Records the call.
        too_long: Is told at once of a loop that would unroll to more ops than `tracer` takes.

    Attributes:
        outcomes: The latest outcome of each loop, except the very short ones of installed packages.
        stagings: The number of times that a loop has been run as a routine.
    """

    def __init__(self, memory_limit: int, tracer: Tracer, too_long: Callable[[str], None]) -> None:
        self.memory_limit, self.tracer, self.too_long = memory_limit, tracer, too_long
        self.stagings = 0
        self.outcomes: dict[ast.AST, Outcome] = {}
        self.asked: dict[Site, int] = {}
        # For a loop that is not staged: None, or the length up to which it is too short.
        self._refused: dict[ast.AST, int | None] = {}
        self._recorded: dict[Site, int] = {}  # The count after the first iteration of each.

    def wants(self, site: Site, length: int | None) -> bool:
        longest = self._refused.get(site.loop, -1)
        return (
            longest is not None
            and (length is None or is_size(length) or length > longest)
            and self.tracer.failure is None
        )

    def unrolled(self, site: Site, done: int, length: int | None) -> None:
        count = len(self.tracer.nodes) + _OPS_PER_STAGING * self.stagings
        if self.tracer.failure is not None or length is None:
            return
        if done == 1:
            self._recorded[site] = count
            return
        added = count - self._recorded.get(site, count)
        if added > _SHORT and count + added / (done - 1) * (length - done) > MAX_NODES:
            if (outcome := self.outcomes.get(site.loop)) is not None and outcome.reason is not None:
                self.tracer.give_up(
                    f"a loop of {length:,} iterations is too long to unroll", outcome
                )
                self.too_long(str(self.tracer.failure))

    def take_loop(self, request: Request) -> Ending | bool:
        """A loop whose length is a Size is taken in the first way that need not pin the Size."""
        node, where = request.site.loop, Location(request.file, request.site.loop.lineno)
        if request.length is None or not is_size(request.length):
            return self._as_routine(request)
        if not request.done and scanning.suits(request):
            return True  # Python runs the first iteration, which settles the variables' types.
        scan = functools.partial(scanning.scanned, request, self.tracer, self.memory_limit)
        routine = functools.partial(self._without_pins, request)
        for way in (functools.partial(scan, least_work=_MUCH_WORK), routine, scan):
            with self.tracer.attempting() as take_back:
                if (ending := way()) is not None:
                    return self._taken(node, where, ending)
                take_back()
        return self._as_routine(request._replace(length=int(request.length)))

    def _without_pins(self, request: Request) -> Ending | None:
        """The ending of a routine that takes its Sizes as inputs, if there is such a routine."""
        attempt = _Attempt(request._replace(length=None), self.memory_limit, self.tracer, True)
        with contextlib.suppress(
            Peel, Unstageable, LoopStopped, cpu.toolchain.Unavailable, cuda.Unavailable
        ):
            return attempt.run()
        return None

    def _taken(self, node: ast.AST, where: Location, ending: Ending) -> Ending:
        self.tracer.has_numbers = True
        self.stagings += 1
        self.outcomes[node] = Outcome(where, None)
        return ending

    def _as_routine(self, request: Request) -> Ending | bool:
        node, where = request.site.loop, Location(request.file, request.site.loop.lineno)
        attempt = _Attempt(request, self.memory_limit, self.tracer)
        with self.tracer.attempting() as take_back:
            try:
                return self._taken(node, where, attempt.run())
            except Peel as reason:
                if request.done < MOST_PEELS:
                    take_back()
                    return True
                outcome = Outcome(where, str(reason))
            except (Unstageable, LoopStopped) as reason:
                outcome = Outcome(where, str(reason), attempt.where)
                is_short = isinstance(reason, _Short)
                self._refused[node] = request.length if is_short else None
            except (cpu.toolchain.Unavailable, cuda.Unavailable) as reason:
                notices.once(f"jit gives the same results, but more slowly, because {reason}")
                outcome = Outcome(where, str(reason))
            take_back()
        self._refused.setdefault(node, None)
        is_few = request.length is not None and int(request.length) <= _FEW
        if not (is_few and is_installed_file(request.file)):
            self.outcomes[node] = outcome
        return False


class _Attempt:
    def __init__(
        self, request: Request, memory_limit: int, tracer: Tracer, takes_sizes: bool = False
    ) -> None:
        self.request, self.memory_limit, self.tracer = request, memory_limit, tracer
        self.findings = Findings(takes_sizes=takes_sizes)
        self.variables = variables_of(request.site.function)
        self.names = self.variables.loops[request.site.loop]
        self.where: Location | None = None

    def run(self) -> Ending:
        if os.environ.get("AUTOGRAD_NATIVE") == "0":
            raise Unstageable("AUTOGRAD_NATIVE is 0")
        sizing = self.tracer.sizing
        fixed = set() if sizing is None else set(sizing.fixed)
        while True:
            staged, carrier = self._staged()
            routine, findings, self.where = staged.routine, self.findings, None
            if findings.takes_sizes and sizing is not None and sizing.fixed != fixed:
                raise Unstageable("the shape of one of its arrays varies")
            with self.tracer.attempting() as take_back:
                inputs = [staged.boundary.inputs[x].value() for x in routine.inputs]
                self._require_worthwhile(staged, inputs)
                try:
                    given = [moved(x, routine.device) for x in inputs]
                    outputs = ops.applied(ops.Compiled(routine, self.memory_limit), given)
                except LoopStopped as stop:
                    take_back()
                    self.findings = Findings(takes_sizes=findings.takes_sizes, speculates=False)
                    if str(stop) == FULL and findings.room < _MOST_ROOM:
                        self.findings.speculates = findings.speculates
                        self.findings.room = findings.room * 16
                    elif str(stop) != CLIPPED or not findings.speculates:
                        raise
                else:
                    return self._ending(staged, carrier, Results(staged, carrier, inputs, outputs))

    def _staged(self) -> tuple[Statements, Carrier]:
        for _ in range(_MOST_PASSES):
            staged = self._interpreter()
            try:
                carrier = self._pass(staged)
            except FirstWrite as write:
                home = staged.boundary.inputs[write.buffer].home
                if home is None:
                    raise Unstageable("it writes to an array that is read-only") from None
                self.findings.written.add(id(home))
            except Restage:
                pass
            except Exception as error:
                if not staged.is_dirty:  # Otherwise the pass has gone on with values that are void.
                    self.where = staged.where
                    if isinstance(error, Unstageable | Peel | MemoryError):
                        raise
                    raise Unstageable(f"it raised {error!r:.200}") from error
            else:
                if not staged.is_dirty:
                    return staged, carrier
        raise Unstageable("its variables do not settle on types")

    def _interpreter(self) -> Statements:
        request = self.request
        scope = Scope(
            "outermost",
            self.variables,
            request.file,
            request.namespace,
            request.private_prefix,
            None,
        )
        scope.first_values, scope.qualname = request.variables, request.qualname
        self.findings.peels["outermost"] = request.done
        staged = Statements(self.findings, scope, self.tracer)
        staged.outermost, staged.site, staged.hidden_file = (
            scope,
            request.site.loop,
            prelude.__file__,
        )
        staged.where = Location(request.file, request.site.loop.lineno)
        staged.routine.name = f"line {request.site.loop.lineno}"
        staged.state = {(scope.token, name): x for name, x in request.variables.items()}
        staged.state.update({(scope.token, EXIT): RUNS, (scope.token, RESULT): IRRELEVANT})
        return staged

    def _pass(self, staged: Statements) -> Carrier:
        request, builder, routine = self.request, staged.builder, staged.routine
        node = request.site.loop
        items = (
            None
            if isinstance(node, ast.While)
            else staged.items(_iterable(staged, request.iterable))
        )
        staged.iterated += items.lists if items else ()
        carrier = staged.staged(
            node, items, request.done if items else 0, "outermost", request.sole
        )
        loop, ending = carrier.loop, staged.numbers.scalar(staged.exit)
        count = builder.scalar(
            2**63 - 1 if items is None else builder.subtract(items.length, request.done)
        )
        routine.trips = count.low if isinstance(count, Constant) and loop.goes_on is None else 0
        is_over = builder.apply("({0} >= {1}) | ({2} != 0)", [loop.end, count, ending], BOOL)
        builder.store(routine.progress, 0, loop.end)
        builder.store(
            routine.progress, 1, staged.numbers.cast(staged.numbers.number(is_over, False), INT)
        )
        if not isinstance(ending, Constant):
            carrier.states[ending] = staged.boundary.state(builder.scalar(RUNS), INT)
            builder.store(carrier.states[ending].memory, 0, ending)
        if not staged.is_dirty:
            self._finish(staged, carrier)
        return carrier

    def _finish(self, staged: Statements, carrier: Carrier) -> None:
        routine = staged.routine
        if staged.tests_for_ints and self.findings.has_ints_as_floats:
            raise Unstageable("it tests the type of a number, and mixes ints with floats")
        check_exportable(staged, carrier, self._exported(staged))
        changed = {
            id(x.home)
            for buffer, x in staged.boundary.inputs.items()
            if buffer.is_written and x.home is not None
        }
        changed |= {id(owner) for owner, _ in self.findings.outside.values()}
        changed |= {*self.findings.outer_lists, *self.findings.sublists}
        for x in library.reachable(staged.reached):
            owner = backend.owner_of(x) if backend.is_buffer(x) else x
            root = views.root_of(x) if isinstance(x, Tensor) else owner
            free = getattr(getattr(x, "__code__", None), "co_freevars", ())
            if id(root) in changed or not self.names.assigned.isdisjoint(free):
                raise Unstageable(
                    "it changes something that a function which it calls reads by itself"
                )
        analysis.remove_dead_code(routine.root, [routine.progress, *routine.outputs])
        used = analysis.used_buffers(routine.root)
        routine.inputs = [x for x in routine.inputs if x in used or x.is_written]
        if rewriting.VERIFY:
            analysis.verify(routine.root, [routine.first, routine.last], "staging")

    def _exported(self, staged: Statements) -> list[Any]:
        token = staged.scope.token
        own = [(token, name) for name in sorted(self.names.assigned & self.names.after)]
        return [*own, *self.findings.places["outermost"], *[(token, RESULT)] * self.names.returns]

    def _require_worthwhile(self, staged: Statements, inputs: list[Any]) -> None:
        is_traced = any(map(buffers.is_tracked, inputs))
        has_fixed_course = self.request.length is not None and not (is_traced and staged.decides)
        is_small = staged.arrays.elements * 8 <= self.memory_limit or not is_traced
        if (
            has_fixed_course
            and is_small
            and staged.ops <= (_SHORT if is_traced else _SHORT_AND_CONSTANT)
        ):
            raise _Short("it is short")
        if not is_traced and self.request.length is None:
            raise _Short("it has no tracked value")
        if (
            has_fixed_course
            and staged.arrays.products > 2000 * staged.ops
            and staged.ops <= _SHORT_AND_CONSTANT
        ):
            raise _Short("it spends its time in large matrix products, which BLAS does best")

    def _ending(self, staged: Statements, carrier: Carrier, results: Results) -> Ending:
        results.write_back()
        variables = {
            name: results.replaced[id(x)]
            for name, x in self.request.variables.items()
            if id(x) in results.replaced
        }
        how = (
            int(decided(results.value(staged.exit)))
            if self.names.returns or self.request.site.loop.orelse
            else RUNS
        )
        result = None
        for place in self._exported(staged):
            if place[1] == RESULT and how != RETURNS:
                continue
            value = results.value(staged.stored(place))
            if place[1] == RESULT:
                result = value
            elif value is UNDEFINED:
                continue
            elif place in self.findings.outside:
                owner, (kind, key) = self.findings.outside[place][0], place[1]
                (dict.__setitem__ if kind == "item" else object.__setattr__)(owner, key, value)
            else:
                variables[place[1]] = value
        return Ending(variables, how == BREAKS, how == RETURNS, result)


def _iterable(staged: Statements, x: Any) -> Any:
    if isinstance(x, Deferred):
        args = [_iterable(staged, each) for each in x.args]
        return staged.call(x.function, args, x.kwargs)
    return staged.take(x)
