"""Traces one iteration of a loop, and takes out of it what depends on the index alone."""

import collections
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.capture.tracing import Tracer
from autograd.compiler.ir.inlining import applied
from autograd.compiler.ir.liveness import needed_nodes
from autograd.compiler.ir.program import Program, Term, Value, check
from autograd.compiler.passes.rewriting import with_own_inputs
from autograd.compiler.scans.body import Body
from autograd.compiler.scans.op import scan
from autograd.core.op import INPLACE, Effect, Op
from autograd.core.tensor import UNTRACKED, Tensor, current, raw, twin
from autograd.core.types import Array, OpArgument, Outputs
from autograd.ops.array.indexing import getitem, layout, setitem
from autograd.ops.array.positions import counting
from autograd.ops.draws import Schedule, draw, draws
from autograd.ops.families import constant
from autograd.ops.shape import astype, cast, to_device

_KEEP_VALUES = (astype, check, to_device)


class Unscannable(Exception):
    """The loop cannot be a scan."""


class Write(NamedTuple):
    """`array[key] = row` in each iteration, where `key` has one index, the `position`."""

    array: Array  # Its value before the loop.
    key: tuple[Any, ...]
    position: Value
    row: Term


class BodyTracer(Tracer):
    """Records one iteration. An outer trace's Tensor becomes an input when an op first meets it.

    An op on outer Tensors alone never comes here. It is the same in each iteration, and the outer
    traces record it once.

    Attributes:
        given: The outer array behind each input that is not carried.
    """

    is_scanned = True

    def __init__(self, outer: Tracer) -> None:
        super().__init__()
        self.drawing, self.has_numbers = outer.drawing.for_a_part(), True
        self.given: dict[Value, Array] = {}
        self._taken: dict[object, Tensor] = {}

    def counter(self, k: int) -> Tensor:
        """The number of the iteration, which is now `k`."""
        t = self.input(np.int64(k))  # type: ignore[arg-type]
        t.is_weak, self.index = True, self.inputs[-1]
        return t

    def input(self, x: Array, *args: Any) -> Tensor:
        t = super().input(raw(x), *args)
        self.given[self.inputs[-1]] = twin(x) if isinstance(x, Tensor) else x
        return t

    def taken(self, x: OpArgument) -> OpArgument:
        if not isinstance(x, Tensor) or x.traced_by is self:
            return x
        key = id(x.primal), id(x.trace_note), x.traced_by
        if key not in self._taken:
            self._taken[key] = self.input(x)
        return self._taken[key]

    def _apply(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        if op.overwrites:  # The outer traces keep the values from before the loop.
            args = [*args[:INPLACE], False, *args[INPLACE + 1 :]]
        return super()._apply(op, list(map(self.taken, args)))

    def term(self, x: Array) -> Term:
        if isinstance(x, Tensor) and current(x).traced_by is not UNTRACKED:
            x = self.taken(current(x))
        return self.operand(x)

    def write_to(self, t: Tensor, before: Value) -> Write:
        """The one write to the outer array `t`, whose value was the input `before`."""
        node = self.note_of(current(t)).value if self.owns(current(t)) else None
        if node is None or node.op is not setitem or len(node.args) != 5:
            raise Unscannable
        old, row, _, key, index = node.args
        readers = [x for x in self.nodes if old in x.operands() or node in x.operands()]
        if old is not before or readers != [node] or type(index) is not Value or index.shape:
            raise Unscannable
        self.nodes.remove(node)
        return Write(self.given[old], key, index, row if type(row) is Value else np.asarray(row))


class Scanner:
    """Makes the scan of a traced iteration. `carried` has each such input with its next value."""

    def __init__(
        self,
        tracer: BodyTracer,
        carried: Sequence[tuple[Value, Term]],
        rows: Sequence[Term],
        first: int,
        length: int,
    ) -> None:
        self.tracer, self.length = tracer, length
        self.carried = [x for x, _ in carried]
        self.outputs = [*[y for _, y in carried], *rows]
        self._first = first
        if any(x.op.dynamic for x in tracer.nodes) or tracer.written:
            raise Unscannable
        self.kind: dict[Value, str] = dict.fromkeys(tracer.inputs, "fixed")
        self.kind |= dict.fromkeys(self.carried, "carried") | {tracer.index: "sliced"}
        for node in tracer.nodes:
            self.kind[node] = self._kind_of(node)
        self._values: dict[Value, Any] = {}

    def _kind_of(self, node: Value) -> str:
        """A node is computed before the loop if it is "fixed", or is "sliced" from all its rows."""
        kinds = collections.Counter(self.kind[x] for x in node.operands())
        if node.op is draw and not kinds:
            return "sliced"
        if node.op.effect is Effect.EXTERNAL or (node.op is check and kinds["carried"]):
            raise Unscannable
        if kinds["carried"]:
            return "carried"
        if not kinds["sliced"]:
            return "fixed"
        has_one_index = node.op is getitem and len(node.args) == 3 and not node.args[2].shape
        is_a_row = has_one_index and (
            type(node.args[0]) is not Value or self.kind[node.args[0]] == "fixed"
        )
        is_scalar = not any(x.shape for x in (node, *node.operands()))
        is_of_the_counter = is_scalar and (node.op.elementwise or node.op in _KEEP_VALUES)
        if node.op is check and not is_scalar:
            raise Unscannable
        return "sliced" if is_a_row or is_of_the_counter else "carried"

    def body(self) -> tuple[Body, list[Value]]:
        """The body, and the values that its inputs stand for."""
        nodes = [
            x for x in needed_nodes(self.tracer.nodes, self.outputs) if self.kind[x] == "carried"
        ]
        used = [x for node in nodes for x in node.operands()]
        used += [y for y in self.outputs if type(y) is Value]
        sliced, fixed = (
            [*dict.fromkeys(x for x in used if self.kind[x] == kind)]
            for kind in ("sliced", "fixed")
        )
        inputs = [*self.carried, *sliced, *fixed]
        program = with_own_inputs(Program(inputs, nodes, self.outputs))
        return Body(program, len(self.carried), len(sliced), False), inputs

    def outer(self, x: Any) -> Any:
        """What the outer traces have for `x`. For a sliced value, that has all its rows."""
        return self._values[x] if type(x) is Value else x

    def compute_before(self, outer: Tracer, wanted: Sequence[Value]) -> bool:
        """Apply under the outer traces the nodes that `wanted` needs, and that are not in the body.

        The result is False if a branch on those does not go the same way in each iteration.
        """
        tracer, values = self.tracer, self._values
        values |= tracer.given
        values[tracer.index] = counting(self.length) + self._first
        nodes = [x for x in needed_nodes(tracer.nodes, wanted) if self.kind[x] != "carried"]
        if sites := [x for x in nodes if x.op is draw]:
            schedule = Schedule()
            schedule.sites, schedule.order = [x.args for x in sites], [*range(len(sites))]
            values.update(zip(sites, outer.process(draws, [schedule, self.length]), strict=True))
        for node in nodes:
            if node.op is draw:
                continue
            args = list(map(self.outer, node.args_without_write()))
            if node.op is check:
                if not np.all(np.reshape(args[0], (-1, len(args[2]))) == np.array(args[2])):
                    return False
            elif self.kind[node] == "sliced" and node.op is getitem:
                x, key, index = args
                rows = getitem(x, key, constant(index, x))
                values[node] = np.moveaxis(rows, layout(x.ndim, key, [1]).start, 0)
            else:
                values[node] = applied(node.op, args)
        return True

    def results(self, body: Body, inputs: Sequence[Value]) -> tuple[Array, ...]:
        arrays = list(map(self.outer, inputs))
        for x, given in zip(inputs, arrays, strict=True):
            # A length other than the loop's own is built into the body.
            tuple(map(int, given.shape[self.kind[x] == "sliced" :]))
        return scan.outputs(body, self.length, *arrays)

    def written(self, write: Write, rows: Array) -> Array:
        """The array after all the iterations' writes. The last one to an element wins."""
        array, key = write.array, write.key
        index = constant(self.outer(write.position), array)
        where = layout(array.ndim, key, [1])
        rows = rows.reshape((self.length, *[1] * (where.ndim - rows.ndim), *rows.shape[1:]))
        return setitem(
            array, np.moveaxis(cast(rows, array.dtype), 0, where.start), False, key, index
        )
