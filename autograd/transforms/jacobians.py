"""`jacrev`, `jacfwd` and `hessian`: a batch of unit vectors, a chunk at a time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.naming import named_after
from autograd.core.operands import as_array
from autograd.core.parameter import Reading, Rereading
from autograd.core.partial import Partial, value_of
from autograd.core.tensor import Tensor, raw, wrap
from autograd.core.types import Array
from autograd.engine.batching import Batch
from autograd.engine.forward.tangents import Forward, split
from autograd.engine.randomness import Draws
from autograd.engine.returned import received
from autograd.engine.reverse.backward import back_propagate
from autograd.kernels import backend
from autograd.ops.families import constant, zeros
from autograd.transforms.debugging import debugged
from autograd.transforms.grad import Function, position_of
from autograd.transforms.jvp import end_forward
from autograd.transforms.recording import Recording
from autograd.transforms.results import flatten_output, kind_of, released, split_aux, steady
from autograd.transforms.selection import DEFAULT, Inputs, Selection

BUDGET = 2**21  # elements in the largest array of a chunk


def _units(x: Array, start: int, count: int) -> Array:
    """A mask of `count` unit vectors like `x`, from element `start`; zeros past either end."""
    return constant(np.eye(count, x.size, start, dtype=bool).reshape((count, *x.shape)), x)


class _Rows:
    """One block of a Jacobian, filled a chunk of rows at a time."""

    def __init__(self, count: int, model: Array) -> None:
        self.array = backend.zeros((count, *model.shape), model.dtype, raw(model))
        self.tracked: list[Tensor] = []

    def put(self, start: int, rows: Array | None, count: int) -> None:
        rows = None if rows is None else received(rows)
        if count and (isinstance(rows, Tensor) or self.tracked):
            before = [] if self.tracked or not start else [self.array[:start]]
            self.tracked += [*before, self.array[start : start + count] if rows is None else rows]
        elif rows is not None:
            self.array[start : start + count] = rows

    def whole(self) -> Array:
        if len(self.tracked) > 1:
            return np.concatenate(self.tracked)
        return self.tracked[0] if self.tracked else self.array


def _scalar_if_0d(x: Array) -> Array:
    return x if x.shape else x[()]


def _reverse_blocks(run: Recording, k: int, chunk: int) -> list[Array]:
    y, sources = as_array(run.outputs[k]), run.inputs.sources
    blocks = [_Rows(y.size, source.value) for source in sources]
    for start in range(0, y.size, chunk):
        count = min(chunk, y.size - start)
        seeds: list[Any] = [None] * len(run.outputs)
        with Batch(count) as batch:
            # The other outputs are discarded, so one singular row leaves the rest finite.
            units = _units(y, start, count)
            seeds[k] = Partial(batch.hide(units.astype(y.dtype)), batch.hide(units))
            if y.size == 1:
                seeds[k] = constant(np.ones(y.shape, y.dtype), y)[()]
            found = back_propagate(run.tape, run.root, seeds, retain=True)
            gradients = [value_of(found.get(source.meta)) for source in sources]
            rows = [None if g is None else batch.reveal(g) for g in gradients]
        for block, part in zip(blocks, rows, strict=True):
            block.put(start, part, count)
    return [
        _scalar_if_0d(block.whole().reshape(y.shape + source.value.shape))
        for block, source in zip(blocks, sources, strict=True)
    ]


def _floating(outputs: Sequence[Any], structure: trees.Structure, kinds: str, remedy: str) -> None:
    for y, name in zip(outputs, trees.paths(structure, "the output"), strict=True):
        if kind_of(y) not in kinds:
            found = getattr(y, "dtype", type(y).__name__)
            hint = remedy if kind_of(y) == "c" else "return it as aux, with has_aux=True"
            raise TypeError(f"cannot take the Jacobian of {name}, which is {found}: {hint}")


def _reverse(fn: Function, selection: Selection, has_aux: bool) -> Function:
    @debugged("jacobian", has_aux)
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        run = Recording(fn, selection, args, kwargs, has_aux)
        try:
            remedy = "use jacfwd, or return its real and imaginary parts"
            _floating(run.outputs, run.structure, "f", remedy)
            run.tape.prune(run.root.inputs)
            largest = max((math.prod(meta.shape) for meta in run.tape.variables), default=1)
            chunk = max(1, BUDGET // max(largest, 1))
            rows = [_reverse_blocks(run, k, chunk) for k in range(len(run.outputs))]
        finally:
            run.tape.release()
        result = trees.unflatten(run.structure, map(run.inputs.arrange, rows))
        return (result, run.aux) if has_aux else result

    return named_after(fn, jacobian)


def jacrev(
    fn: Function,
    grad_position: Any = DEFAULT,
    weights: Any = None,
    has_aux: bool = False,
    *,
    argnum: Any = DEFAULT,
) -> Function:
    """The Jacobian of `fn` by reverse mode, which suits few outputs. It selects like `grad`.

    Each block's shape is the output's followed by the input's.
    """
    return _reverse(fn, Selection(position_of(grad_position, argnum), weights), has_aux)


def hessian(
    fn: Function,
    grad_position: Any = DEFAULT,
    weights: Any = None,
    has_aux: bool = False,
    *,
    argnum: Any = DEFAULT,
) -> Function:
    """The second derivatives of `fn`, which runs once. It selects like `grad`."""
    selection = Selection(position_of(grad_position, argnum), weights)
    first = _reverse(fn, selection, has_aux)

    def with_aux(*args: Any, **kwargs: Any) -> Any:
        result, aux = first(*args, **kwargs)
        return result, *aux

    return _reverse(named_after(fn, with_aux) if has_aux else first, selection, has_aux)


class _Columns:
    """One forward pass that pushes `count` unit vectors, from `start` in all the inputs.

    If that many prove too large for the budget, it only finds the outputs, and `count` becomes 0.
    """

    def __init__(
        self, start: int, count: int, selection: Selection, args: Sequence[Any], call: Function
    ) -> None:
        self.offset, self.count = start, count
        limit = BUDGET // count if count > 1 else math.inf
        with Batch(count) as self.batch, Forward(limit) as self.trace:
            inputs = Inputs(selection, args, self.trace, self._track)
            value, aux = call(inputs.args)
            outputs, self.structure = flatten_output(value)
            _floating(outputs, self.structure, "fc", "")
            if self.trace.largest > limit:
                self.count, pairs = 0, [(released(y, self.trace), None) for y in outputs]
            else:
                pairs = [split(y, self.trace) for y in outputs]
            self.outputs = [as_array(y) for y, _ in pairs]
            self.tangents = [None if t is None else self.batch.reveal(t) for _, t in pairs]
            self.aux = trees.replace(lambda x: released(x, self.trace), aux)
        end_forward(self.trace, inputs, args)

    def _track(self, x: Array, hooks: Any) -> Tensor:
        units = _units(x, self.offset, self.count).astype(x.dtype)
        self.offset -= x.size
        return wrap(steady(x), self.trace, self.batch.hide(units))


def jacfwd(
    fn: Function,
    grad_position: Any = DEFAULT,
    weights: Any = None,
    has_aux: bool = False,
    *,
    argnum: Any = DEFAULT,
) -> Function:
    """Like `jacrev`, but by forward mode, which suits few inputs. `fn` runs once per chunk."""
    selection = Selection(position_of(grad_position, argnum), weights)

    @debugged("jacobian", has_aux)
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        def call(tracked: Sequence[Any]) -> Any:
            return split_aux(fn(*tracked, **kwargs), has_aux)

        inputs, spans, total = _survey(selection, args)
        count = max(1, min(total, BUDGET // max(total, 1)))
        draws = Draws(fn, args, kwargs) if total > 1 else None
        with Reading() as reading:
            first = _Columns(0, count, selection, args, call)
        blocks = [_Rows(max(total, 1), y) for y in first.outputs]
        columns, start = first, 0
        while True:
            for block, part in zip(blocks, columns.tangents, strict=True):
                block.put(start, part, columns.count)
            start += columns.count
            if draws is None or start >= total:
                break
            count = max(1, min(total - start, BUDGET // max(columns.trace.largest, total)))
            with draws.again(), Rereading(reading.seen):
                columns = _Columns(start, count, selection, args, call)
            _require_same(first.outputs, columns.outputs)
        rows = [
            inputs.arrange([_block(whole, span, source.value) for span, source in spans])
            for whole in (block.whole() for block in blocks)
        ]
        result = trees.unflatten(first.structure, rows)
        return (result, first.aux) if has_aux else result

    return named_after(fn, jacobian)


def _survey(selection: Selection, args: Sequence[Any]) -> tuple[Inputs, list[Any], int]:
    """The inputs, each source with its columns of the whole Jacobian, and the number of those."""

    def track(x: Array, hooks: Any) -> Tensor:
        if x.dtype.kind == "c":
            raise TypeError("jacfwd needs real inputs: use jacrev, or pass the two parts apart")
        return wrap(x, trace, zeros(x.shape, x.dtype, x))

    with Forward() as trace:
        inputs = Inputs(selection, args, trace, track)
    spans: dict[int, slice] = {}  # by tangent, since one weight may be listed twice
    total = 0
    for source in inputs.sources:
        if source.meta is not None and id(source.meta) not in spans:
            spans[id(source.meta)] = slice(total, total := total + source.value.size)
    return inputs, [(spans.get(id(source.meta)), source) for source in inputs.sources], total


def _block(whole: Array, span: slice | None, x: Array) -> Array:
    shape = whole.shape[1:] + x.shape
    if span is None:
        return _scalar_if_0d(backend.zeros(shape, whole.dtype, raw(x)))
    part = whole[span].transpose((*range(1, whole.ndim), 0)).reshape(shape)
    return _scalar_if_0d(part if isinstance(part, Tensor) else part.copy("C"))


def _require_same(first: Sequence[Array], again: Sequence[Array]) -> None:
    pairs = zip(map(raw, first), map(raw, again), strict=True)
    if not all(np.array_equal(a, b, equal_nan=True) for a, b in pairs):
        raise RuntimeError(
            "jacfwd runs the function once per chunk of inputs, and the runs gave different "
            "results: pass what changes as an argument, or use jacrev"
        )
