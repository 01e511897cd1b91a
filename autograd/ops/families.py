"""Constructors that fill in most of an op's record from the family that it belongs to."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Unpack

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import INPLACE, Kind, Op, Record
from autograd.core.overloading import UFUNCS
from autograd.core.rules import Joint, Rule
from autograd.core.tensor import Tensor, raw
from autograd.core.types import Array, Shape
from autograd.kernels import backend
from autograd.ops.results import by_broadcasting

Samples = Callable[[Any], Iterable[tuple[Any, ...]]]
Interval = tuple[float, float]

POSITIVE = (0.3, 2.5)
UNIT = (-0.8, 0.8)


def shape_of(x: Array) -> Shape:
    return getattr(x, "shape", ())  # a Python number has none


def zeros(shape: Shape, dtype: Any, like: Array) -> Array:
    """Read-only zeros that take no memory, in the place where `like` is."""
    return filled(shape, 0, dtype, like)


def filled(shape: Shape, fill: Any, dtype: Any, like: Array) -> Array:
    one = backend.full((), fill, dtype, raw(like))
    if type(one) is np.ndarray:  # several times faster than broadcast_to
        one.flags.writeable = False
        return np.ndarray(shape, dtype, one, 0, (0,) * len(shape))
    return np.broadcast_to(one, shape)


def constant(array: Any, like: Array) -> Array:
    """A host array, such as an index or a mask, in the place where `like` is."""
    return backend.beside(array, raw(like))


def batch_size(batched: Sequence[bool], args: Sequence[Any]) -> int:
    return next(int(x.shape[0]) for x, flag in zip(args, batched, strict=True) if flag)


def with_batch(x: Array, flag: bool, size: int) -> Array:
    """`x` with a batch axis, whether or not it had one."""
    return x if flag else np.broadcast_to(x, (size, *shape_of(x)))


def with_rank(x: Array, rank: int) -> Array:
    """The batched `x`, with ones after its batch axis up to `rank` further axes."""
    missing = rank + 1 - x.ndim
    return x.reshape((x.shape[0], *(1,) * missing, *x.shape[1:])) if missing > 0 else x


def batch_by_broadcasting(core: Sequence[int] | None = None) -> Callable[..., Any]:
    """For an op that broadcasts over all but the last `core[k]` axes of its leading arguments."""

    def batch(op: Op, batched: Sequence[bool], *args: Any) -> Any:
        cores = core or [0] * len(args)
        spare = max(len(shape_of(args[k])) - batched[k] - n for k, n in enumerate(cores))
        aligned = [with_rank(x, spare + cores[k]) if batched[k] else x for k, x in enumerate(args)]
        return op(*aligned)

    return batch


def batch_by_shifting(position: int) -> Callable[..., Any]:
    """For an op whose argument at `position` is an axis or a tuple of them, none negative."""

    def batch(op: Op, batched: Sequence[bool], *args: Any) -> Any:
        size, axis = batch_size(batched, args), args[position]
        moved = [
            with_batch(x, flag, size) if isinstance(x, Tensor) or backend.is_array(x) else x
            for x, flag in zip(args, batched, strict=True)
        ]
        moved[position] = tuple(k + 1 for k in axis) if isinstance(axis, tuple) else axis + 1
        return op(*moved)

    return batch


def elementwise(
    fn: Callable[..., Any],
    *rules: Rule | None,
    name: str | None = None,
    fast: Callable[..., Any] | None = None,
    domain: Interval | Sequence[Interval] = (-2.0, 2.0),
    real: bool = False,
    **record: Unpack[Record],
) -> Op:
    """An op on each element, whose one formula per operand serves both modes.

    A ufunc's operands are called x, y, z and w. `fast` is its Python operator, which costs a tenth
    as much on scalars. The samples lie in `domain`, and are complex too unless `real` is set.
    """
    is_ufunc = isinstance(fn, np.ufunc)
    if isinstance(fn, np.ufunc):
        record.setdefault("params", " ".join("xyzw"[: fn.nin]))
    record.setdefault("jvp", rules)
    record.setdefault("batch", batch_by_broadcasting())
    name = name or fn.__name__.lstrip("_")
    record["kind"] = Kind.ELEMENTWISE | record.get("kind", Kind(0))
    record.setdefault("result", by_broadcasting(fast or fn))
    record["vjp"], record["dispatches"] = rules, is_ufunc
    op = define_op(name, fast or fn, **record)
    op.samples = op.samples or functools.partial(_elementwise_samples, len(op.params), domain, real)
    if is_ufunc:
        UFUNCS[fn] = op
    return op


def _elementwise_samples(count: int, domain: Any, real: bool, array: Any) -> Iterable[Any]:
    domains = domain if isinstance(domain[0], tuple) else [domain] * count

    def draw(shapes: Sequence[Shape]) -> tuple[Any, ...]:
        pairs = zip(shapes, domains, strict=True)
        return tuple(array(*shape, low=low, high=high, real=real) for shape, (low, high) in pairs)

    yield from (draw([shape] * count) for shape in [(), (2, 3), (0, 2)])
    if count > 1:
        yield draw([(2, 1), (3,), (), (1,)][:count])
        yield draw([(), (2,), (2, 1), (1,)][:count])
        for k, (low, high) in enumerate(domains):
            others = draw([(3,)] * count)
            yield (*others[:k], 0.3 * low + 0.7 * high, *others[k + 1 :])


def linear(
    name: str,
    forward: Callable[..., Any],
    transpose: Rule,
    *,
    moves: bool = False,
    **record: Unpack[Record],
) -> Op:
    """An op that is linear in its first argument, and has no other with a derivative.

    One that only `moves`, copies or adds up elements passes masks on by the same rule.
    """
    if moves:
        record.setdefault("spread", transpose)
        record.setdefault("exact", True)
    record["vjp"], record["jvp"] = [transpose], _linear_jvp
    return define_op(name, forward, **record)


def _linear_jvp(op: Op, args: Sequence[Any], tangents: Sequence[Array], out: Array) -> Array:
    return op(tangents[0], *args[1:])


def multilinear_jvp(op: Op, args: Sequence[Any], tangents: Sequence[Array], out: Array) -> Array:
    """For a product: an op that is linear in each operand while the others are held."""
    terms = [op(*args[:k], t, *args[k + 1 :]) for k, t in enumerate(tangents) if t is not None]
    return functools.reduce(operator.add, terms)


def jointly_linear_jvp(op: Op, args: Sequence[Any], tangents: Sequence[Array], out: Array) -> Array:
    """For an op such as concatenation, which is linear in all of its operands together."""
    given = list(args)
    for k, t in enumerate(tangents):
        if op.differentiable(k):
            given[k] = zeros(shape_of(args[k]), out.dtype, out) if t is None else t
    if op.overwrites and tangents[0] is None:
        given[INPLACE] = False  # those zeros are not ours to write to
    return op(*given)


def stacked(
    name: str,
    forward: Callable[..., Any],
    rules: Sequence[Rule | None] | Joint,
    *,
    core: Sequence[int],
    out_core: int | Sequence[int],
    **record: Unpack[Record],
) -> Op:
    """An op on each matrix or vector of a stack, as in `numpy.linalg`.

    `core` and `out_core` count the last axes that it works on, per operand and per output.
    """

    def spread_to(axes: int) -> Rule:
        def spread(live: Any) -> Array:
            pairs = [(live, out_core)] if isinstance(out_core, int) else zip(live, out_core)  # noqa: B905
            masks = [m.any(axis=tuple(range(-n, 0))) for m, n in pairs if m is not None]
            mask = functools.reduce(operator.or_, masks)
            return mask.reshape(mask.shape + (1,) * axes)

        return spread

    record.setdefault("spread", [spread_to(axes) for axes in core])
    record["vjp"], record["batch"] = rules, batch_by_broadcasting(core)
    return define_op(name, forward, **record)
