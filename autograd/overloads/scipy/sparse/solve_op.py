"""The op that solves a sparse linear system. Its derivatives are further solves."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Effect, Kind, Op
from autograd.core.partial import Gradient, keep, value_of
from autograd.core.rules import Joint
from autograd.core.types import Array, ArrayType, DType, NDArray, Shaped
from autograd.ops.families import batch_size, zeros
from autograd.ops.linalg.masks import any_along
from autograd.ops.shape import expand
from autograd.overloads.scipy.sparse.product_op import Pattern, by_entries, product

NOTHING = np.zeros(0)  # The `values` of a constant system, or the `start` of a solve without one.


class System:
    """A way to solve with a square matrix, whose values are given at each call.

    Attributes:
        pattern: Where the matrix has entries. It is None if the system holds a constant matrix.
        dtype: That of the solutions.
    """

    def __init__(self, pattern: Pattern | None, dtype: DType) -> None:
        self.pattern, self.dtype = pattern, dtype

    def solve(self, values: NDArray, b: NDArray, transposed: bool) -> NDArray:
        """The solution for a vector or matrix `b`."""
        raise NotImplementedError

    def answer(self, values: NDArray, b: NDArray, start: NDArray, transposed: bool) -> NDArray:
        """The solution that the user has asked for, as opposed to one for a derivative."""
        return self.solve(values, b, transposed)

    def oriented(self, transposed: bool) -> Pattern:
        assert self.pattern is not None  # Only a matrix with a pattern has tracked values.
        return self.pattern.transposed() if transposed else self.pattern


def _solve(
    b: NDArray, values: NDArray, start: NDArray, system: System, transposed: bool, asked: bool
) -> NDArray:
    b = b.astype(system.dtype, copy=False)
    if asked:
        return system.answer(values, b, start, transposed)
    return system.solve(values, b, transposed) if b.any() else np.zeros_like(b)


def again(b: Array, values: Array, system: System, transposed: bool = False) -> Array:
    """A solve for a derivative."""
    return solve(b, values, NOTHING, system, transposed, False)


def _vjp(
    g: Array,
    values: Array,
    out: Array,
    system: System,
    transposed: bool,
    live: Array | None,
    wanted: Sequence[bool],
) -> tuple[Gradient, Gradient | None]:
    columns = None if live is None else any_along(expand(live, g.shape), 0)
    to_b = keep(again(g, values, system, not transposed), columns)
    if not wanted[1]:
        return to_b, None
    return to_b, by_entries(-value_of(to_b), out, system.oriented(transposed), columns)


def _jvp(op: Op, args: Sequence[Any], tangents: Sequence[Array | None], out: Array) -> Array:
    _, values, _, system, transposed, _ = args
    change = zeros(out.shape, out.dtype, out) if tangents[0] is None else tangents[0]
    if tangents[1] is not None:
        change = change - product(out, tangents[1], system.oriented(transposed))
    return again(change, values, system, transposed)


def _batch(op: Op, batched: Sequence[bool], *args: Any) -> Array:
    b, system, size = args[0], args[3], batch_size(batched, args)
    if not size:
        return zeros((0, *b.shape[batched[0] :]), system.dtype, b)
    if batched[1] or batched[2]:
        pairs = list(zip(args, batched, strict=True))
        return np.stack([op(*[x[k] if flag else x for x, flag in pairs]) for k in range(size)])
    columns = b.swapaxes(0, 1)
    out = op(columns.reshape((len(columns), math.prod(columns.shape[1:]))), *args[1:])
    return out.reshape(columns.shape).swapaxes(0, 1)


def _result(b: Shaped, values: Shaped, start: Shaped, system: System, *flags: bool) -> ArrayType:
    return ArrayType(b.shape, system.dtype)


# An iterative solver begins at `start`. The solve is `asked` for by the user, and not by a rule.
solve: Op = define_op(
    "scipy_sparse_solve",
    _solve,
    vjp=Joint(_vjp, "b values"),
    jvp=_jvp,
    batch=_batch,
    kind=Kind.GENERAL,
    effect=Effect.MAY_RAISE,
    result=_result,
)
