"""`jacrev`, `jacfwd` and `hessian`.

Each pushes or pulls a batch of unit vectors, in chunks that keep the memory within a budget. A
Jacobian has one *block* for each pair of an output array and an input array.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from autograd.core import trees
from autograd.core.hooks import Hooks
from autograd.core.naming import named_after
from autograd.core.operands import as_array
from autograd.core.parameter import Reading, Rereading
from autograd.core.partial import Gradient, Partial, value_of
from autograd.core.tensor import ACTIVE, Tensor, enclosing, raw, wrap
from autograd.core.types import Array, Tree
from autograd.engine.batching import Batch
from autograd.engine.forward.tangents import Forward, Tangent, split
from autograd.engine.randomness import Draws
from autograd.engine.returned import received
from autograd.engine.reverse.backward import back_propagate
from autograd.engine.reverse.nodes import GraphRoot, HookBackwardNode
from autograd.engine.reverse.tape import Tape
from autograd.kernels import backend
from autograd.ops.families import constant, zeros
from autograd.ops.shape import cast
from autograd.source.following import follow
from autograd.transforms.debugging import debugged
from autograd.transforms.inputs import Inputs
from autograd.transforms.jvp import end_forward
from autograd.transforms.pickling import picklable
from autograd.transforms.recording import Recording
from autograd.transforms.results import (
    copied_if_small,
    flatten_output,
    kind_of,
    released,
    split_aux,
)
from autograd.transforms.selection import Selection, position_of
from autograd.transforms.sparse_jacobians import sparse_jacobian
from autograd.transforms.types import DEFAULT, Function, GradPosition, P, Transformable, Weights

_TALL = 128  # With fewer rows than this, a second tape costs more than it saves.
BUDGET = 2**21  # The most elements that any one array of a chunk should have.


@picklable
def jacrev(
    fn: Transformable[P, object],
    grad_position: GradPosition = DEFAULT,
    weights: Weights | None = None,
    has_aux: bool = False,
    *,
    argnum: GradPosition = DEFAULT,
    sparse: object = False,
) -> Callable[P, Tree]:
    """Make the function that gives the Jacobian of `fn`, from one run on a tape.

    Args:
        fn: The function, which runs once. Its outputs must be real floats.
        grad_position: The position of the argument to differentiate by, a sequence of positions,
            or "all". The default is 0, unless you give `weights`. You may also pass the weights
            here, as in `grad(fn, [w, b])`.
        weights: The Parameters to differentiate by: one, a dict of them, or any other iterable.
        has_aux: Whether `fn` returns `(value, *aux)`, of which only `value` is differentiated.
        argnum: Another name for `grad_position`.
        sparse: True for a `scipy.sparse.csr_array`, by one vector argument. `fn` then runs several
            times. A matrix here gives the pattern, which is otherwise found from the computation.

    Returns:
        A function with the arguments of `fn`. For one output and one input it gives an array, whose
        shape is the output's followed by the input's. Otherwise the result has the structure of the
        outputs, and holds for each output its derivatives, arranged as by `grad`. With `has_aux` it
        gives `(jacobian, aux)`.

    Example:
        >>> jacrev(lambda x: x**2)(np.array([1.0, 2.0]))
        array([[2., 0.],
               [0., 4.]])
    """
    selection = Selection(position_of(grad_position, argnum), weights)
    if sparse is False or sparse is None:
        return _by_reverse_mode(fn, selection, has_aux)
    return sparse_jacobian(fn, selection, has_aux, sparse)


@picklable
def jacfwd(
    fn: Transformable[P, object],
    grad_position: GradPosition = DEFAULT,
    weights: Weights | None = None,
    has_aux: bool = False,
    *,
    argnum: GradPosition = DEFAULT,
) -> Callable[P, Tree]:
    """Make the function that gives the Jacobian of `fn` by forward mode, which suits few inputs.

    Args:
        fn: The function, whose inputs must be real. It runs once for each chunk of inputs, with
            the same random draws, and must give the same result each time.
        grad_position: The position of the argument to differentiate by, a sequence of positions,
            or "all". The default is 0, unless you give `weights`. You may also pass the weights
            here, as in `grad(fn, [w, b])`.
        weights: The Parameters to differentiate by: one, a dict of them, or any other iterable.
        has_aux: Whether `fn` returns `(value, *aux)`, of which only `value` is differentiated.
        argnum: Another name for `grad_position`.

    Returns:
        A function with the arguments of `fn`, whose result is arranged as by `jacrev`.

    Example:
        >>> jacfwd(lambda t: t * np.array([1.0, 2.0]))(3.0)
        array([1., 2.])
    """
    selection = Selection(position_of(grad_position, argnum), weights)

    @debugged("jacobian", has_aux)
    def jacobian(*args: object, **kwargs: object) -> Tree:
        function: Function = fn

        def call(tracked: Sequence[object]) -> tuple[object, object]:
            return split_aux(follow(function, tracked, kwargs), has_aux)

        inputs, spans, total = _number_columns(selection, args)
        count = max(1, min(total, BUDGET // max(total, 1)))
        draws = Draws(fn, args, kwargs) if total > 1 else None
        with Reading() as reading:
            first = _ForwardChunk(0, count, selection, args, call)
        transposed = [_Rows(max(total, 1), y) for y in first.outputs]
        chunk, start = first, 0
        while True:
            for rows, tangents in zip(transposed, chunk.tangents, strict=True):
                rows.put(start, tangents, chunk.count)
            start += chunk.count
            if draws is None or start >= total:
                break
            count = max(1, min(total - start, BUDGET // max(chunk.trace.largest, total)))
            with draws.again(), Rereading(reading.seen):
                chunk = _ForwardChunk(start, count, selection, args, call)
            _require_same(first.outputs, chunk.outputs)
        sources = list(zip(spans, inputs.sources, strict=True))
        by_output = [
            inputs.arrange([_forward_block(whole, span, source.value) for span, source in sources])
            for whole in map(_Rows.whole, transposed)
        ]
        result = trees.unflatten(first.structure, by_output)
        return (result, first.aux) if has_aux else result

    return named_after(fn, jacobian)


@picklable
def hessian(
    fn: Transformable[P, object],
    grad_position: GradPosition = DEFAULT,
    weights: Weights | None = None,
    has_aux: bool = False,
    *,
    argnum: GradPosition = DEFAULT,
    sparse: object = False,
) -> Callable[P, Tree]:
    """Make the function that gives the second derivatives of `fn`.

    Args:
        fn: The function, which runs once. Its inputs and outputs must be real.
        grad_position: The position of the argument to differentiate by, a sequence of positions,
            or "all". The default is 0, unless you give `weights`. You may also pass the weights
            here, as in `grad(fn, [w, b])`.
        weights: The Parameters to differentiate by: one, a dict of them, or any other iterable.
        has_aux: Whether `fn` returns `(value, *aux)`, of which only `value` is differentiated.
        argnum: Another name for `grad_position`.
        sparse: True for a `scipy.sparse.csr_array`, by one vector argument. `fn` then runs several
            times. A matrix here gives the pattern, which is otherwise found from the computation.

    Returns:
        A function with the arguments of `fn`, whose result is that of `jacrev(jacrev(fn))`. With
        `has_aux` it gives `(hessian, aux)`.

    Example:
        >>> hessian(lambda x: x[0] ** 2 * x[1])(np.array([1.0, 3.0]))
        array([[6., 2.],
               [2., 0.]])
    """
    selection = Selection(position_of(grad_position, argnum), weights)
    first = _by_reverse_mode(fn, selection, has_aux)

    def with_aux(*args: object, **kwargs: object) -> tuple[object, ...]:
        result, aux = first(*args, **kwargs)
        return result, *aux

    gradient = named_after(fn, with_aux) if has_aux else first
    if sparse is False or sparse is None:
        return _by_reverse_mode(gradient, selection, has_aux)
    return sparse_jacobian(gradient, selection, has_aux, sparse)


def _unit_vectors(x: Array, start: int, count: int) -> Array:
    """A batch of `count` boolean arrays with the shape of `x`.

    In array `k` only the flat element `start + k` is set, or none if that is out of range.
    """
    return constant(np.eye(count, x.size, start, dtype=bool).reshape((count, *x.shape)), x)


class _Rows:
    """An array of `count` rows, each with the shape and dtype of `row`, filled a chunk at a time.

    Plain chunks are written in place. From the first tracked chunk on, they are kept in a list
    and concatenated at the end, so that an outer transform can follow them.
    """

    def __init__(self, count: int, row: Array) -> None:
        self.array = backend.zeros((count, *row.shape), row.dtype, raw(row))
        self.chunks: list[Array] = []

    def put(self, start: int, rows: Array | None, count: int) -> None:
        """Set `count` rows from `start`. None leaves them zero."""
        rows = None if rows is None else received(rows)
        if count and (isinstance(rows, Tensor) or self.chunks):
            if start and not self.chunks:
                self.chunks.append(self.array[:start])
            self.chunks.append(self.array[start : start + count] if rows is None else rows)
        elif rows is not None:
            self.array[start : start + count] = rows

    def whole(self) -> Array:
        if len(self.chunks) > 1:
            return np.concatenate(self.chunks)
        return self.chunks[0] if self.chunks else self.array


def _scalar_if_0d(x: Array) -> Array:
    return x if x.shape else x[()]


def _require_kinds(outputs: Sequence[object], structure: trees.Structure, kinds: str) -> None:
    """Raise unless each output's dtype is of one of these `kinds`."""
    for y, name in zip(outputs, trees.paths(structure, "the output"), strict=True):
        if kind_of(y) not in kinds:
            found = getattr(y, "dtype", type(y).__name__)
            if kind_of(y) == "c":
                remedy = "use jacfwd, or return its real and imaginary parts"
            else:
                remedy = "return it as aux, with has_aux=True"
            raise TypeError(f"cannot take the Jacobian of {name}, which is {found}: {remedy}")


def _by_reverse_mode(fn: Function, selection: Selection, has_aux: bool) -> Function:
    @debugged("jacobian", has_aux)
    def jacobian(*args: object, **kwargs: object) -> Tree:
        run = Recording(fn, selection, args, kwargs, has_aux)
        try:
            _require_kinds(run.outputs, run.structure, "f")
            run.tape.prune(run.root.inputs)
            by_output = [_reverse_blocks(run, k) for k in range(len(run.outputs))]
        finally:
            run.tape.release()
        result = trees.unflatten(run.structure, map(run.inputs.arrange, by_output))
        return (result, run.aux) if has_aux else result

    return named_after(fn, jacobian)


def _flat_passes_win(tape: Tape, rows: int, passes: int) -> bool:
    """Whether a backward pass for each row takes less time than so many `passes` in Python.

    The compiled core runs a flat entry a thousand times quicker for one row than Python does for a
    batch. The costs below are in microseconds.
    """
    nodes = len(tape.variables.made())
    flat = len(tape.variables) - nodes
    return rows * (60 + 3 * nodes + 0.02 * flat) < 25 * flat * passes


def _rows_per_pass(tape: Tape, rows: int) -> int:
    """As many rows as fit in the budget, or one if the tape is mostly flat entries."""
    if not tape.hooks and _flat_passes_win(tape, rows, 1):
        return 1
    largest = max((math.prod(meta.shape) for meta in tape.variables.made()), default=1)
    return max(1, BUDGET // max(largest, 1))


def _pulled_rows(run: Recording, output: int, units: Array) -> list[Array | None]:
    """For each source, the gradients of the elements of an output that `units` select."""
    seeds: list[Gradient | None] = [None] * len(run.outputs)
    ones = units.astype(as_array(run.outputs[output]).dtype)
    with Batch(len(units)) as batch:
        # Each row discards the output's other elements, so that a NaN stays in its own row.
        if units.size == 1:
            seeds[output] = ones[0]
        elif len(units) == 1:
            seeds[output] = Partial(ones[0], units[0])
        else:
            seeds[output] = Partial(batch.hide(ones), batch.hide(units))
        found = back_propagate(run.tape, run.root, seeds, retain=True)
        notes = [source.note for source in run.inputs.sources]
        gradients = [None if note is None else value_of(found.get(note)) for note in notes]
        return [None if g is None else batch.reveal(g) for g in gradients]


def _is_tall(run: Recording, rows: int) -> bool:
    """Whether the Jacobian is better found by columns, and the backward pass is surely linear."""
    values = [source.value for source in run.inputs.sources]
    if rows < max(_TALL, 4 * sum(x.size for x in values)) or run.tape.hooks or run.tape.checkpoints:
        return False
    variables = run.tape.variables.made()
    return (
        not _flat_passes_win(run.tape, rows, 2)
        and all(x.dtype.kind == "f" and backend.on_host(raw(x)) for x in values)
        and not any(isinstance(x.variable.node, HookBackwardNode) for x in variables)
        and not any(trace.inspects for trace in enclosing(ACTIVE.get()))
    )


def _by_columns(run: Recording, output: int) -> list[Array] | None:
    """The blocks of one output, from a tape of the backward pass, whose own rows are the columns.

    It gives None if some entry is not finite, since only rows keep a NaN from its neighbours.
    """
    y, tape = as_array(run.outputs[output]), Tape()
    try:
        with tape:
            seeds: list[Gradient | None] = [None] * len(run.outputs)
            seeds[output] = seed = tape.leaf(zeros(y.shape, y.dtype, y))
            found = back_propagate(run.tape, run.root, seeds, retain=True)
            notes = [source.note for source in run.inputs.sources]
            gradients = [None if note is None else value_of(found.get(note)) for note in notes]
        blocks = []
        for g, source in zip(gradients, run.inputs.sources, strict=True):
            x = source.value
            columns, at_once = _Rows(x.size, y), _rows_per_pass(tape, x.size)
            root = GraphRoot([(0, tape.note_of(g))] if tape.owns(g) else [])
            for start in range(0, x.size, at_once):
                units = _unit_vectors(x, start, min(at_once, x.size - start)).astype(x.dtype)
                with Batch(len(units)) as batch:
                    unit = batch.hide(units) if len(units) > 1 else units[0]
                    d = value_of(back_propagate(tape, root, [unit], True).get(tape.note_of(seed)))
                    columns.put(start, None if d is None else batch.reveal(d), len(units))
            blocks.append(cast(_forward_block(columns.whole(), slice(None), x), x.dtype))
    finally:
        tape.release()
    return blocks if all(np.isfinite(raw(block)).all() for block in blocks) else None


def _reverse_blocks(run: Recording, output: int) -> list[Array]:
    """The blocks of one output, one for each source."""
    y, sources = as_array(run.outputs[output]), run.inputs.sources
    chunk_size = _rows_per_pass(run.tape, y.size)
    if _is_tall(run, y.size) and (found := _by_columns(run, output)) is not None:
        return found
    blocks = [_Rows(y.size, source.value) for source in sources]
    for start in range(0, y.size, chunk_size):
        count = min(chunk_size, y.size - start)
        rows = _pulled_rows(run, output, _unit_vectors(y, start, count))
        for block, part in zip(blocks, rows, strict=True):
            block.put(start, part, count)
    return [
        _scalar_if_0d(block.whole().reshape(y.shape + source.value.shape))
        for block, source in zip(blocks, sources, strict=True)
    ]


class _ForwardChunk:
    """One forward pass, which finds `count` columns of the whole Jacobian from column `start`.

    If that many prove too large for the budget, it only finds the outputs, and `count` becomes 0.
    """

    def __init__(
        self,
        start: int,
        count: int,
        selection: Selection,
        args: Sequence[object],
        call: Callable[[Sequence[object]], tuple[object, object]],
    ) -> None:
        self.offset = start  # The first column, counted from the input that is tracked next.
        self.count = count
        limit = BUDGET // count if count > 1 else math.inf
        with Batch(count) as self.batch, Forward(limit) as self.trace:
            inputs = Inputs(selection, args, self.trace, self._track)
            value, aux = call(inputs.args)
            outputs, self.structure = flatten_output(value)
            _require_kinds(outputs, self.structure, "fc")
            pairs: list[tuple[object, Array | None]]
            if self.trace.largest > limit:
                self.count, pairs = 0, [(released(y, self.trace), None) for y in outputs]
            else:
                pairs = [split(y, self.trace) for y in outputs]
            self.outputs = [as_array(y) for y, _ in pairs]
            self.tangents = [None if t is None else self.batch.reveal(t) for _, t in pairs]
            self.aux = trees.replace(lambda x: released(x, self.trace), aux)
        if start == 0:
            inputs.check_weights_were_used(self.trace)
        end_forward(self.trace, inputs, args)

    def _track(self, x: Array, hooks: Hooks | None) -> Tensor:
        units = _unit_vectors(x, self.offset, self.count).astype(x.dtype)
        self.offset -= x.size
        return wrap(copied_if_small(x), self.trace, self.batch.hide(units))


def _number_columns(
    selection: Selection, args: Sequence[object]
) -> tuple[Inputs[Tangent], list[slice | None], int]:
    """The inputs, each source's columns in the whole Jacobian, and the number of columns.

    A frozen weight has no columns. The function is not run.
    """

    def track(x: Array, hooks: Hooks | None) -> Tensor:
        if x.dtype.kind == "c":
            raise TypeError("jacfwd needs real inputs: use jacrev, or pass the two parts apart")
        return wrap(x, trace, zeros(x.shape, x.dtype, x))

    with Forward() as trace:
        inputs = Inputs(selection, args, trace, track)
    spans: dict[int, slice] = {}  # The key is the tangent's id, as a weight may be listed twice.
    total = 0
    for source in inputs.sources:
        if source.note is not None and id(source.note) not in spans:
            spans[id(source.note)] = slice(total, total := total + source.value.size)
    return inputs, [spans.get(id(source.note)) for source in inputs.sources], total


def _forward_block(transposed: Array, span: slice | None, x: Array) -> Array:
    """One output's block for the input `x`, cut from an array with all the columns on axis 0."""
    shape = transposed.shape[1:] + x.shape
    if span is None:
        return _scalar_if_0d(backend.zeros(shape, transposed.dtype, raw(x)))
    block = transposed[span].transpose((*range(1, transposed.ndim), 0)).reshape(shape)
    return _scalar_if_0d(block if isinstance(block, Tensor) else block.copy("C"))


def _require_same(first: Sequence[Array], again: Sequence[Array]) -> None:
    pairs = zip(map(raw, first), map(raw, again), strict=True)
    if not all(np.array_equal(a, b, equal_nan=True) for a, b in pairs):
        raise RuntimeError(
            "jacfwd runs the function once per chunk of inputs, and the runs gave different "
            "results: pass what changes as an argument, or use jacrev"
        )
