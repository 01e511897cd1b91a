"""Constructors that fill in most of an op's record from the family that it belongs to.

The families are `elementwise`, `linear` and `stacked`. Before them come the pieces that rules
share: constant arrays, and batch rules.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike

from autograd.core.dispatch import OPS, define_op
from autograd.core.op import INPLACE, BatchRule, Kind, Op, Record
from autograd.core.overloading import UFUNCS
from autograd.core.rules import Joint, Rule
from autograd.core.sizes import TABLES, first_size
from autograd.core.tensor import Tensor, raw
from autograd.core.types import Array, NDArray, Number, OpArgument, Shape
from autograd.kernels import backend
from autograd.ops.results import by_broadcasting


def shape_of(x: object) -> Shape:
    """The shape of an operand, which is `()` for a Python number."""
    return getattr(x, "shape", ())


def zeros(shape: Shape, dtype: DTypeLike, reference: Array) -> Array:
    """Read-only zeros that take no memory, on the device of `reference`."""
    return filled(shape, 0, dtype, reference)


def filled(shape: Shape, fill: Number, dtype: DTypeLike, reference: Array) -> Array:
    """A read-only array of `fill` that takes no memory, on the device of `reference`."""
    element = backend.full((), fill, dtype, raw(reference))
    if TABLES and first_size(shape) is not None:
        return OPS["broadcast_to"](element, shape)
    if type(element) is np.ndarray:  # This is several times faster than `np.broadcast_to`.
        element.flags.writeable = False
        return np.ndarray(shape, dtype, element, 0, (0,) * len(shape))
    return np.broadcast_to(element, shape)


def constant(array: NDArray, reference: Array) -> Array:
    """A host array, such as an index or a mask, moved to the device of `reference`."""
    if isinstance(array, Tensor):  # Its length is a Size.
        return array.to(backend.device_of(raw(reference)))
    return backend.beside(array, raw(reference))


def batch_size(batched: Sequence[bool], args: Sequence[OpArgument]) -> int:
    return next(x.shape[0] for x, flag in zip(args, batched, strict=True) if flag)


def with_batch(x: Array, is_batched: bool, size: int) -> Array:
    """`x` with a batch axis of `size`, which is added by broadcasting unless `is_batched`."""
    return x if is_batched else np.broadcast_to(x, (size, *shape_of(x)))


def with_rank(x: Array, rank: int) -> Array:
    """The batched `x`, with axes of length one inserted so that each example has `rank` axes."""
    missing = rank + 1 - x.ndim
    return x.reshape((x.shape[0], *(1,) * missing, *x.shape[1:])) if missing > 0 else x


def batch_unchanged(op: Op, batched: Sequence[bool], *args: OpArgument) -> Array:
    """The batch rule of an op with one operand that works the same with more leading axes."""
    return op(*args)


def batch_by_broadcasting(core: Sequence[int] | None = None) -> BatchRule:
    """The batch rule of an op that broadcasts its operands.

    Leading argument `k` keeps its last `core[k]` axes out of the broadcast. Without `core`, all
    axes of all arguments broadcast.
    """

    def batch(op: Op, batched: Sequence[bool], *args: OpArgument) -> Array:
        cores = core or [0] * len(args)
        outer_rank = max(len(shape_of(args[k])) - batched[k] - n for k, n in enumerate(cores))
        aligned = [
            with_rank(x, outer_rank + cores[k]) if batched[k] else x for k, x in enumerate(args)
        ]
        return op(*aligned)

    return batch


def batch_by_shifting(position: int) -> Callable[..., Array]:
    """The batch rule of an op whose argument at `position` is an axis or axes, none negative."""

    def batch(op: Op, batched: Sequence[bool], *args: OpArgument) -> Array:
        size, axis = batch_size(batched, args), args[position]
        moved = [
            with_batch(x, flag, size) if isinstance(x, Tensor) or backend.is_array(x) else x
            for x, flag in zip(args, batched, strict=True)
        ]
        moved[position] = tuple(k + 1 for k in axis) if isinstance(axis, tuple) else axis + 1
        return op(*moved)

    return batch


def elementwise(
    fn: Callable[..., object],
    *rules: Rule | None,
    name: str | None = None,
    fast: Callable[..., object] | None = None,
    **record: Unpack[Record],
) -> Op:
    """Define an op that broadcasts its operands, and applies `fn` to each element.

    Args:
        fn: A ufunc, whose operands are called x, y, z and w, or a function of plain arrays. NumPy's
            calls of a ufunc on Tensors are sent to the op.
        rules: One for each operand, or None if it has no derivative. A rule multiplies by a partial
            derivative, so it serves both reverse and forward mode.
        name: The op's name, if it is not that of `fn`.
        fast: An equivalent of `fn` to run in its place, such as its Python operator, which costs a
            tenth as much on scalars.
        record: Further fields. `kind` is added to `Kind.ELEMENTWISE`. The default `result` rule
            finds the dtype by running the op on ones.
    """
    forward = fast or fn
    if isinstance(fn, np.ufunc):
        record.setdefault("params", " ".join("xyzw"[: fn.nin]))
    record.setdefault("jvp", rules)
    record.setdefault("batch", batch_by_broadcasting())
    name = name or fn.__name__.lstrip("_")
    record["kind"] = Kind.ELEMENTWISE | record.get("kind", Kind(0))
    record.setdefault("result", by_broadcasting(forward))
    record["vjp"], record["dispatches"] = rules, isinstance(fn, np.ufunc)
    op = define_op(name, forward, **record)
    if isinstance(fn, np.ufunc):
        UFUNCS[fn] = op
    return op


def linear(
    name: str,
    forward: Callable[..., object],
    transpose: Rule,
    *,
    moves: bool = False,
    **record: Unpack[Record],
) -> Op:
    """Define an op that is linear in its first argument, and has no other with a derivative.

    `transpose` is its reverse rule. Set `moves` if the op only moves, copies or adds up elements:
    `transpose` then carries masks back too, and turns a zero gradient into exact zeros.
    """
    if moves:
        record.setdefault("spread", transpose)
        record.setdefault("exact", True)
    record["vjp"], record["jvp"] = [transpose], _linear_jvp
    return define_op(name, forward, **record)


def _linear_jvp(op: Op, args: Sequence[OpArgument], tangents: Sequence[Array], out: Array) -> Array:
    return op(tangents[0], *args[1:])


def multilinear_jvp(
    op: Op, args: Sequence[OpArgument], tangents: Sequence[Array | None], out: Array
) -> Array:
    """The forward rule of a product, which is linear in each operand while the others are fixed."""
    terms = [op(*args[:k], t, *args[k + 1 :]) for k, t in enumerate(tangents) if t is not None]
    return functools.reduce(operator.add, terms)


def jointly_linear_jvp(
    op: Op, args: Sequence[OpArgument], tangents: Sequence[Array | None], out: Array
) -> Array:
    """The forward rule of an op such as concatenation, which is linear in all operands together."""
    given = list(args)
    for k, t in enumerate(tangents):
        if op.differentiable(k):
            given[k] = zeros(shape_of(args[k]), out.dtype, out) if t is None else t
    if op.overwrites and tangents[0] is None:
        given[INPLACE] = False  # The zeros that stand in for this tangent are read-only.
    return op(*given)


def stacked(
    name: str,
    forward: Callable[..., object],
    rules: Sequence[Rule | None] | Joint,
    *,
    core: Sequence[int],
    out_core: int | Sequence[int],
    **record: Unpack[Record],
) -> Op:
    """Define an op on each matrix or vector of a stack, as in `numpy.linalg`.

    `rules` are its reverse rules. `core` counts, for each operand, the last axes that the op works
    on, and `out_core` does so for each output. The other axes broadcast. By default, a whole matrix
    of an operand is live if any element of its results is.
    """

    def spread_to(axes: int) -> Rule:
        def spread(live: Any) -> Array:  # `live` is one mask, or a tuple with one for each output.
            pairs = [(live, out_core)] if isinstance(out_core, int) else zip(live, out_core)  # noqa: B905
            masks = [m.any(axis=tuple(range(-n, 0))) for m, n in pairs if m is not None]
            mask = functools.reduce(operator.or_, masks)
            return mask.reshape(mask.shape + (1,) * axes)

        return spread

    record.setdefault("spread", [spread_to(axes) for axes in core])
    record["vjp"], record["batch"] = rules, batch_by_broadcasting(core)
    return define_op(name, forward, **record)
