"""What each op on arrays does in a routine. An op that is missing here keeps a loop unrolled."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from autograd.compiler.loops.ir import BOOL, Unstageable
from autograd.compiler.loops.scalars import Number, dtype_of, valued
from autograd.compiler.staging import prelude
from autograd.compiler.staging.arrays import Arrays
from autograd.compiler.staging.views import Gather, Ref, fixed
from autograd.core.op import Kind, Op
from autograd.core.types import ArrayType
from autograd.ops import shape as shapes
from autograd.ops.array import indexing, strided
from autograd.ops.array.indexing import fill
from autograd.ops.elementwise import arithmetic, identities, logic, selection
from autograd.ops.families import elementwise
from autograd.ops.linalg.matmul import matmul
from autograd.ops.reduce import norms, reductions
from autograd.ops.signal import conv2d, patches

# The square root in a norm, whose slope at the kink is zero.
length = elementwise(
    lambda x: np.sqrt(x),
    lambda g, out: g * np.where(out == 0, 0, 0.5 / np.where(out == 0, 1, out)),
    name="length",
    kink=lambda out, x: out == 0,
    kind=Kind.INTERNAL,
    scalar_c="sqrt(x)",
)


class Interpreter(Protocol):
    arrays: Arrays

    def call(self, f: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any: ...


def as_ref(a: Arrays, x: Any) -> Ref:
    return x if type(x) is Ref else a.copy(x)


def element_or_view(a: Arrays, x: Ref, key: Sequence[Any]) -> Any:
    """`x[key]`."""
    part = a.indexed(x, key)
    if isinstance(part, Ref) and not part.shape and all(item is not ... for item in key):
        return a.at(part, ())
    return a.read(part)


def converted(a: Arrays, x: Any, dtype: Any) -> Any:
    """`x.astype(dtype)`."""
    dtype = dtype_of(np.zeros((), dtype))
    return a.copy(x, dtype) if type(x) is Ref else Number(a.numbers.cast(x, dtype))


def norm(a: Arrays, x: Ref, axes: Sequence[int], keepdims: bool, p: float) -> Any:
    x = x if x.dtype.kind == "f" else a.copy(x, np.dtype(float))
    if p == 2:
        return a.elementwise(
            length, [a.total(a.elementwise(arithmetic.square, [x]), axes, keepdims)]
        )
    sizes = a.elementwise(arithmetic.absolute, [x])
    if p == 1 or math.isinf(p):
        op = selection.maximum if p > 0 else selection.minimum
        return a.total(sizes, axes, keepdims) if p == 1 else a.extremum(sizes, axes, keepdims, op)
    raise Unstageable(f"it takes a norm of order {p}")


def _unit(a: Arrays, x: Ref, size: Any, axes: Sequence[int], p: float) -> Any:
    size = norm(a, x, axes, True, p)
    divisor = a.elementwise(selection.where, [a.elementwise(logic.equal, [size, 0]), 1, size])
    return a.elementwise(arithmetic.divide, [x, divisor])


def _updated(op: Op | None, a: Arrays, x: Any, value: Any, _: bool, key: Any, *indices: Any) -> Ref:
    out = a.kept(a.copy(x))
    target: Ref | Gather = a.indexed(out, fill(key, indices))
    a.assign(target, value, op)
    return out


def _reshape(a: Arrays, x: Any, shape: Sequence[int]) -> Any:
    return x if type(x) is not Ref and not shape else a.reshape(as_ref(a, x), shape)


def _unbroadcast(a: Arrays, x: Any, shape: Sequence[int]) -> Any:
    x = as_ref(a, x)
    padded = (1,) * (len(x.shape) - len(shape)) + tuple(shape)
    axes = [k for k, n in enumerate(padded) if n == 1]
    return _reshape(a, a.total(x, axes), shape)


def _stop_gradient(a: Arrays, x: Any) -> Any:
    if type(x) is not Ref:
        return a.without_derivative(lambda _: x, ())
    return a.computed(
        x.shape, x.dtype, functools.partial(a.without_derivative, a.operand(x, x.shape).element)
    )


def _complain(a: Arrays, x: Any, bad: Any, kind: type, message: str) -> Any:
    bad = as_ref(a, bad)
    any_bad = a.quantified(bad, range(len(bad.shape)), False, is_any=True)
    a.builder.check(
        a.numbers.cast(a.numbers.apply(logic.logical_not, any_bad), BOOL),
        "a function refuses its argument",
    )
    return x


def product(a: Arrays, x: Ref, axes: Sequence[int], keepdims: bool) -> Any:
    one = np.ones(1, x.dtype).prod()
    return a.reduced(
        x, axes, keepdims, lambda n, term: a.folded(n, term, arithmetic.multiply, one), one.dtype
    )


def _on_array(method: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    return lambda a, x, *args: method(a, as_ref(a, x), *args, **options)


_LOWERINGS: dict[Op, Callable[..., Any]] = {
    indexing.getitem: lambda a, x, key, *indices: element_or_view(
        a, as_ref(a, x), fill(key, indices)
    ),
    indexing.setitem: functools.partial(_updated, None),
    indexing.index_add: functools.partial(_updated, arithmetic.add),
    shapes.reshape: _reshape,
    shapes.transpose: _on_array(Arrays.transposed),
    shapes.broadcast_to: lambda a, x, shape: a.broadcast(as_ref(a, x), shape)._replace(
        writable=False
    ),
    shapes.unbroadcast: _unbroadcast,
    strided.diagonal: Arrays.diagonal,
    shapes.clone: lambda a, x: a.copy(x) if type(x) is Ref else x,
    shapes.stop_gradient: _stop_gradient,
    identities.rounded_as: lambda a, x, value: a.elementwise(valued, [x, value]),
    shapes.astype: converted,
    shapes.concatenate: lambda a, axis, *xs: a.concatenated(
        xs, axis, np.result_type(*[x.dtype for x in xs])
    ),
    identities.complain: _complain,
    matmul: Arrays.product,
    reductions.total: _on_array(Arrays.total),
    reductions.product: _on_array(product),
    reductions.largest: _on_array(Arrays.extremum, op=selection.maximum),
    reductions.smallest: _on_array(Arrays.extremum, op=selection.minimum),
    reductions.any_of: _on_array(Arrays.quantified, is_any=True),
    reductions.all_of: _on_array(Arrays.quantified, is_any=False),
    norms.norm: _on_array(norm),
    norms.unit: _unit,
}
# For each of these ops, a function that computes it on Tensors. A loop stages the ops that this
# function applies. The overloads of SciPy add their own.
IN_OPS: dict[Op, Callable[..., Any]] = {
    op: op.forward
    for op in (*conv2d.BY_ROLE.values(), patches.unfold, patches.fold, patches.window_sum)
}


def lowered(interpreter: Interpreter, op: Op, args: Sequence[Any]) -> Any:
    """The result of `op` on Refs and numbers. It may share memory with an operand."""
    a = interpreter.arrays
    if op.elementwise:
        return a.elementwise(op, args)
    if op in _LOWERINGS:
        return _LOWERINGS[op](a, *args)
    function, ranks = prelude.FUNCTIONS.get(op, (None, ()))
    shapes = [fixed(getattr(x, "shape", ()), op.name) for x in args[: len(ranks)]]
    if function is None or any(len(x) not in each for x, each in zip(shapes, ranks, strict=True)):
        raise Unstageable(f"{op.label(args)} has no form for a compiled loop")
    types = [ArrayType(shape, dtype_of(x)) for shape, x in zip(shapes, args, strict=False)]
    expected: Any = op.result(*types, *args[len(ranks) :])
    dtype = expected[-1].dtype if isinstance(expected, tuple) else expected.dtype
    return interpreter.call(function, args, {"dtype": dtype})
