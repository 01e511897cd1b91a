"""Takes a `for` loop whose length is a Size as a scan; see Note [Scans].

The loop's body becomes a function of its item and its carried variables, which is run once under a
tracer of its own. Guards on all else that it can reach show what it has changed. An `append` to a
list and a write to one row of an array can be part of a scan. After any other change the run is
undone, and the loop is taken in another way.

A scan's results are copies, where Python's may be other names for arrays from before the loop. So
a later write to either stops the trace, and the function is then traced for each length.
"""

import ast
import inspect
import math
import operator
import types
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from autograd.compiler.capture.tracing import Tracer, float_input
from autograd.compiler.guards.reach import Reach, Sightings
from autograd.compiler.guards.signature import Signature, is_input
from autograd.compiler.guards.state import Items
from autograd.compiler.ir.constants import key_of
from autograd.compiler.ir.program import Term, Value
from autograd.compiler.scans.tracing import BodyTracer, Scanner, Unscannable, Write
from autograd.compiler.staging.liveness import variables_of
from autograd.compiler.staging.results import unwritable
from autograd.core import trees
from autograd.core.parameter import Parameter
from autograd.core.sizes import Size
from autograd.core.tensor import ACTIVE, Tensor, as_tensor, current, enclosing, twin
from autograd.core.types import Array
from autograd.engine.mutation import buffers, views
from autograd.engine.mutation.aliases import storage_of
from autograd.engine.mutation.shadows import SHADOWS
from autograd.engine.randomness import rewound, same_state, state_of
from autograd.engine.reverse.tape import Tape
from autograd.kernels import backend
from autograd.source import locating, twins
from autograd.source.calls import callee
from autograd.source.loops import Deferred, Ending, Request, can_index, item_of

_ITEM = "item_of_a_scan_"
_LEAVING = (ast.Break, ast.Return, ast.Yield, ast.YieldFrom, ast.Await, ast.Global, ast.Nonlocal)
_STACKING = ("stack", "array", "asarray", "mean", "sum")


def suits(request: Request) -> bool:
    """Whether the loop has the form of a scan, and at most one gradient is being taken."""
    loop = request.site.loop
    if type(loop) is not ast.For or loop.orelse or not can_index(request.iterable):
        return False
    nodes = [x for each in loop.body for x in locating.own_nodes(each)]
    variables = variables_of(request.site.function)
    if any(isinstance(x, _LEAVING) for x in nodes) or (
        request.private_prefix and any(getattr(x, "attr", "").startswith("__") for x in nodes)
    ):
        return False
    traces = list(enclosing(ACTIVE.get()))
    is_simple = [type(x) for x in traces] in ([Tracer], [Tape, Tracer])
    return is_simple and variables.loops[loop].assigned <= variables.local


def _function(request: Request, carried: Sequence[str]) -> Any:
    """The body as a function from the item and the carried variables to their next values."""
    loop, names = request.site.loop, ", ".join([*carried, ""])
    node: Any = locating.parse(
        f"def body({_ITEM}, {names}):\n for _ in {_ITEM}: pass\n return ({names})"
    ).body[0]
    for each in ast.walk(node):
        ast.copy_location(each, loop)
    node.body[0].target, node.body[0].body = loop.target, loop.body
    own = variables_of(node)
    cells = {
        name: x
        for name, x in request.variables.items()
        if name in own.reads and name not in own.local
    }
    function = locating.defined(node, request.file, request.namespace, cells)
    twins.adopt(function, node)
    return function


def _is_only_stacked(request: Request, name: str) -> bool:
    """Whether an array with the list's items as rows would do for all later uses of `name`."""
    function, loop = request.site.function, request.site.loop
    allowed, inside = set(), set(ast.walk(loop))
    scope = {**request.namespace, **request.variables}
    numpys = {k for k, x in scope.items() if inspect.ismodule(x) and x.__name__.endswith("numpy")}
    for node in ast.walk(function):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            if node.func.attr == "append" and node in inside:
                allowed.add(node.func.value)
            elif node.func.attr in _STACKING and node.args and node not in inside:
                if getattr(node.func.value, "id", None) in numpys:
                    allowed.add(_without_slices(node.args[0]))
    uses = [x for x in ast.walk(function) if isinstance(x, ast.Name) and x.id == name]
    updated = {x.target for x in ast.walk(function) if isinstance(x, ast.AugAssign)}
    allowed |= {x for x in uses if isinstance(x.ctx, ast.Store)} - updated
    is_nested = any(x is not loop and loop in ast.walk(x) for x in variables_of(function).loops)
    return not is_nested and allowed.issuperset(uses)


def _without_slices(node: ast.expr) -> ast.expr:
    is_sliced = isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice)
    return node.value if is_sliced else node  # type: ignore[attr-defined]


class _Reach(Reach):
    """It lets the body reach tracked Tensors, and notes their values so that a write shows."""

    def _start(self) -> None:
        super()._start()
        self.roots: dict[int, tuple[Tensor, int, Tensor]] = {}

    def _push(self, x: object, *args: Any) -> None:
        if type(x) is not Size:
            super()._push(x, *args)

    def _tensor(self, x: Tensor, text: str) -> None:
        if isinstance(x, Parameter):
            super()._tensor(x, text)
        elif not isinstance(root := views.root_of(x), Parameter):
            self.roots[id(root)] = root, root.write_count, twin(current(root))


class _Iteration:
    """One traced run of the body, after which everything is as it was before.

    The outer arrays whose ids are in `written` are inputs from the start. The tracer then sees each
    read of them, also one through a view, or one that has no other operand of the body's.

    Attributes:
        written: The ids of the outer arrays that this run has written to.
        is_shared: For each of the `last` values, whether it may have other names.
        borrowed: The arrays from before the loop that its results may share memory with.
    """

    def __init__(self, request: Request, outer: Tracer, written: Collection[int] = ()) -> None:
        self.request, self.tracer = request, BodyTracer(outer)
        names = variables_of(request.site.function).loops[request.site.loop]
        self.names = sorted(names.assigned & names.at_head)
        if not request.variables.keys() >= set(self.names):
            raise Unscannable
        self.first, self.structure = trees.flatten(tuple(request.variables[x] for x in self.names))
        self.is_carried = [is_input(x) or type(x) is float for x in self.first]
        self.carried: list[tuple[Value, Term]] = []
        self.last: list[Any] = []
        self.appended: dict[str, Term] = {}
        self.writes: list[tuple[Tensor, Write]] = []
        self.borrowed: list[Array] = []
        self.is_shared: list[bool] = []
        self.written: list[int] = []
        self._inputs: dict[int, Value] = {}  # For each of `written`.
        function = _function(request, self.names)
        others = [x for x, flag in zip(self.first, self.is_carried, strict=True) if not flag]
        call = Signature((others, _arrays_in(request.iterable)), {})
        call.objects += call.arrays
        reach = _Reach(function, call, Sightings({}, weakref.WeakSet()))
        if SHADOWS and any(map(buffers.shadow_of, reach.arrays)):
            raise Unscannable
        # A closure would read the function's own variable, which this run leaves as it is.
        closures = [x for x in reach.alive if type(x) is types.FunctionType]
        if any(not names.assigned.isdisjoint(x.__code__.co_freevars) for x in closures):
            raise Unscannable
        if any(isinstance(x, Tensor) and id(views.root_of(x)) in written for x in self.first):
            raise Unscannable
        states = list(map(state_of, reach.generators))
        with self.tracer, rewound(reach.generators):
            try:
                for key in written:
                    root, _, before = reach.roots[key]
                    storage_of(root).store(root, self.tracer.input(before), sole=False)
                    self._inputs[key] = self.tracer.inputs[-1]
                self._run(function, reach)
                # A recorded draw is taken back at once, so this was one that a scan cannot repeat.
                if not all(map(same_state, states, map(state_of, reach.generators))):
                    raise Unscannable
            finally:
                for guard in reach.guards:
                    if not guard.holds(()):
                        guard.restore()
                for root, count, before in reach.roots.values():
                    if root.write_count != count:
                        storage_of(root).store(root, before, sole=False)

    def _input(self, x: Any) -> Tensor:
        is_weak = type(x) is float or getattr(x, "is_weak", False)
        x = float_input(x) if type(x) is float else x
        t = self.tracer.input(current(x) if isinstance(x, Tensor) else buffers.read(x))
        t.is_weak = is_weak
        return t

    def _run(self, function: Any, reach: _Reach) -> None:
        request, tracer = self.request, self.tracer
        item = item_of(request.iterable, tracer.counter(request.done))
        given = [
            self._input(x) if flag else x
            for x, flag in zip(self.first, self.is_carried, strict=True)
        ]
        inputs = [
            tracer.note_of(x).value if flag else None
            for x, flag in zip(given, self.is_carried, strict=True)
        ]
        tree = trees.unflatten(self.structure, given)
        self.last, structure = trees.flatten(callee(function)((item,), *tree))
        if structure != self.structure:
            raise Unscannable
        for x, value, old, new in zip(self.first, inputs, given, self.last, strict=True):
            if value is None:
                if key_of(old) != key_of(new):
                    raise Unscannable
                continue
            is_alike = is_input(new) and (new.shape, new.dtype) == (value.shape, value.dtype)
            is_shared = old.write_count and id(x) not in request.sole  # Its other names see writes.
            if not is_alike or old.is_weak != getattr(new, "is_weak", False) or is_shared:
                raise Unscannable
            self.carried.append((value, tracer.term(new)))
        if not all(each is old for each, old in zip(trees.flatten(tree)[0], given, strict=True)):
            raise Unscannable
        is_written = any(getattr(x, "write_count", 0) for x in given)
        for guard in [guard for guard in reach.guards if not guard.holds(())]:
            name = next(
                (k for k, x in request.variables.items() if x is getattr(guard, "owner", guard)), ""
            )
            if not (type(guard) is Items and type(guard.owner) is list and name) or is_written:
                raise Unscannable
            *before, new = guard.owner
            is_append = len(before) == len(guard.before) and all(
                map(operator.is_, before, guard.before)
            )
            is_private = id(guard.owner) in request.sole and _is_only_stacked(request, name)
            if not (is_append and is_private and all(map(_is_numeric, guard.owner))):
                raise Unscannable
            self.appended[name] = tracer.term(new)
            self.borrowed += filter(is_input, before)
            self._borrows(new, given)
        self.written = [k for k, (x, count, _) in reach.roots.items() if x.write_count != count]
        for key, value in self._inputs.items():
            root = reach.roots[key][0]
            self.writes.append((root, tracer.write_to(root, value)))
        roots = [id(views.root_of(x)) for x in self.last if isinstance(x, Tensor)]
        self.is_shared = [
            is_input(x)
            and (self._borrows(x, given) or bool(self.appended) or roots.count(id(x)) != 1)
            for x in self.last
        ]
        if tracer.failure is not None or tracer.has_hooks:
            raise Unscannable

    def _borrows(self, x: Array, given: Sequence[Any]) -> bool:
        """Whether the body did not make the memory of `x`. If so, its owner is now `borrowed`."""
        root = views.root_of(x) if isinstance(x, Tensor) else x
        if any(root is each and not each.write_count for each in given if isinstance(each, Tensor)):
            self.borrowed += filter(is_input, self.first)
        elif not (isinstance(root, Tensor) and self.tracer.owns(current(root))):
            self.borrowed.append(root)
        else:
            return False
        return True


def _is_numeric(x: object) -> bool:
    return is_input(x) or type(x) in (int, float)


def _is_unchanged(x: Array) -> Callable[[], bool]:
    """A test that nothing has been written to `x` from now until it is called."""
    if isinstance(x, Tensor):
        root = views.root_of(x)
        count = root.write_count
        return lambda: root.write_count == count
    if not backend.is_buffer(x):
        return lambda: True
    before = backend.snapshot(x)
    return lambda: backend.same_bytes(x, before)


def _arrays_in(x: Any) -> list[Any]:
    return (
        [y for each in x.args for y in _arrays_in(each)]
        if type(x) is Deferred
        else [x] * is_input(x)
    )


def _work(node: Value) -> int:
    """About how many multiplications or elements a node has."""
    sizes = [math.prod(x.shape) for x in (node, *node.args) if hasattr(x, "shape")]
    return math.isqrt(math.prod(sizes)) if len(sizes) == 3 and not node.op.elementwise else sizes[0]


def scanned(
    request: Request, outer: Tracer, memory_limit: int, least_work: int = 0
) -> Ending | None:
    """Run the rest of the loop as a scan, if it can be one and an average op has `least_work`."""
    if not request.done or not suits(request):
        return None
    length: Any = request.length - request.done  # type: ignore[operator]
    try:
        traced = _Iteration(request, outer)
        if traced.written:
            traced = _Iteration(request, outer, traced.written)
        rows = [*traced.appended.values(), *[write.row for _, write in traced.writes]]
        scanner = Scanner(traced.tracer, traced.carried, rows, request.done, length)
        body, inputs = scanner.body()
        if any(scanner.kind[write.position] != "sliced" for _, write in traced.writes):
            raise Unscannable
    except (MemoryError, Warning):
        raise
    except Exception:  # Python raises it again when it runs the iteration, unless it is our own.
        return None
    nodes = body.program.nodes
    stored = sum(math.prod(x.shape) * x.dtype.itemsize for x in nodes)
    if sum(map(_work, nodes)) < least_work * max(len(nodes), 1):
        return None
    if ACTIVE.get() is not outer and length * stored > memory_limit:
        return None
    outer.has_unchecked_kinks |= any(x.op.kink is not None for x in nodes)
    if not scanner.compute_before(
        outer, [*inputs, *[write.position for _, write in traced.writes]]
    ):
        return None
    results = iter(scanner.results(body, inputs))
    triples = zip(traced.last, traced.is_carried, traced.is_shared, strict=True)
    leaves = [_in_form_of(next(results), x, shared) if flag else x for x, flag, shared in triples]
    variables = dict(zip(traced.names, trees.unflatten(traced.structure, leaves), strict=True))
    for name in traced.appended:
        variables[name] = np.concatenate([np.stack(request.variables[name]), next(results)])
    for root, write in traced.writes:
        views.assign(root, scanner.written(write, next(results)))
    outer.assumptions += map(_is_unchanged, traced.borrowed)
    return Ending(variables)


def _in_form_of(y: Array, model: Any, is_shared: bool) -> Array:
    """The last value of a carried variable, which was `model` in the traced iteration."""
    t = twin(as_tensor(y))
    t.is_weak = getattr(model, "is_weak", False)
    if not isinstance(model, Tensor) or views.is_scalar(model):
        return t if not t.ndim else unwritable(t)
    is_shared |= views.root_of(model) is not model
    return unwritable(t) if is_shared else t if t.ndim else views.as_own_array(t)
