"""Ops that reduce `x` over `axes`, a sorted tuple with no negative entry."""

import math
from collections.abc import Callable
from typing import Unpack

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op, Record, ResultRule
from autograd.core.partial import Partial, select
from autograd.core.rules import Rule
from autograd.core.sizes import TABLES
from autograd.core.types import Array, ArrayType, Axes, NDArray, Shape, Shaped
from autograd.kernels import backend, linalg
from autograd.ops.families import batch_by_shifting, linear
from autograd.ops.reduce.scans import cumprod, cumprod_tangent, delayed, flipped, surely_normal
from autograd.ops.results import probed_dtype
from autograd.ops.shape import cast, expand, inverse, reshape, transpose


def kept(y: Array, x_shape: Shape, axes: Axes) -> Array:
    """A reduction's result or gradient, in a shape that broadcasts against its operand."""
    if y.ndim == len(x_shape) or not y.ndim:
        return y
    return reshape(y, tuple([1 if k in axes else n for k, n in enumerate(x_shape)]))


def spread_back(g: Array, x_shape: Shape, axes: Axes) -> Array:
    """The transpose of a sum: `g`, repeated along the reduced axes."""
    # Nearly every loss ends in a sum to a scalar.
    if isinstance(g, np.generic) and x_shape and not TABLES:
        return linalg.dense.broadcast(g, x_shape)
    return expand(kept(g, x_shape, axes), x_shape)


def _axes_last(ndim: int, axes: Axes) -> Axes:
    """The permutation that moves `axes` to the end."""
    return (*[k for k in range(ndim) if k not in axes], *axes)


def merged(x: Array, axes: Axes) -> Array:
    """`x` with `axes` flattened into one axis, which comes last."""
    order, rest = _axes_last(x.ndim, axes), x.ndim - len(axes)
    x = x if order == tuple(range(x.ndim)) else transpose(x, order)
    return x if len(axes) == 1 else reshape(x, (*x.shape[:rest], math.prod(x.shape[rest:])))


def _unmerged(y: Array, shape: Shape, axes: Axes) -> Array:
    """The inverse of `merged`, for an array that had this `shape`."""
    order = _axes_last(len(shape), axes)
    return transpose(reshape(y, tuple([shape[k] for k in order])), inverse(order))


def _reduction_result(forward: Callable[..., NDArray]) -> ResultRule:
    """The result rule of the reduction that `forward` computes."""

    def result(x: Shaped, axes: Axes, keepdims: bool, *options: object) -> ArrayType:
        shape = [1 if k in axes else n for k, n in enumerate(x.shape) if keepdims or k not in axes]
        return ArrayType(tuple(shape), probed_dtype(forward, x, axes, keepdims, *options))

    return result


def reduction(
    name: str, forward: Callable[..., NDArray], *rules: Rule, **record: Unpack[Record]
) -> Op:
    """Declare an op whose arguments start with `(x, axes, keepdims)`. `rules` are its `vjp`."""
    record.setdefault("result", _reduction_result(forward))
    record["kind"], record["vjp"] = Kind.REDUCTION, rules
    record["spread"], record["batch"] = kept, batch_by_shifting(1)
    return define_op(name, forward, **record)


total = linear(
    "sum",
    linalg.dense.total,
    spread_back,
    kind=Kind.REDUCTION,
    result=_reduction_result(linalg.dense.total),
    exact=True,
    spread=kept,
    batch=batch_by_shifting(1),
)


def _extremum(name: str, beaten: Callable[[Array, Array], Array], skips_nan: bool = False) -> Op:
    """Declare a maximum or minimum. Elements that tie for it share its gradient evenly."""

    def winners(x: Array, out: Array, axes: Axes) -> tuple[Array, Array]:
        """The mask of the elements that equal the result, and the share that each one gets."""
        best = kept(out, x.shape, axes)
        chosen = np.logical_not(beaten(x, best))
        count = cast(total(chosen, axes, True), x.dtype)
        if skips_nan:  # A slice that holds only NaN has no winner.
            return chosen, 1 / np.where(count == 0, 1, count)
        return chosen, np.where(np.isnan(best), np.nan, 1 / count)

    def vjp(g: Array, x: Array, out: Array, axes: Axes) -> Partial:
        chosen, share = winners(x, out, axes)
        return select(kept(g, x.shape, axes) * share, chosen)

    def jvp(t: Array, x: Array, out: Array, axes: Axes, keepdims: bool) -> Array:
        chosen, share = winners(x, out, axes)
        return total(np.where(chosen, t, 0) * share, axes, keepdims)

    def forward(x: NDArray, axes: Axes, keepdims: bool) -> NDArray:
        if skips_nan:
            return backend.gaps.extreme_number(x, name, axes, keepdims)
        return getattr(x, name)(axis=axes, keepdims=keepdims)

    def tied(out: Array, x: Array, axes: Axes, keepdims: bool) -> Array:
        return total(x == kept(out, x.shape, axes), axes, keepdims) > 1

    return reduction(name, forward, vjp, jvp=[jvp], kink=tied)


largest = _extremum("max", lambda x, best: x < best)
smallest = _extremum("min", lambda x, best: x > best)
largest_number = _extremum("nanmax", lambda x, best: x != best, skips_nan=True)
smallest_number = _extremum("nanmin", lambda x, best: x != best, skips_nan=True)
any_of = reduction("any", lambda x, axes, keepdims: x.any(axis=axes, keepdims=keepdims))
all_of = reduction("all", lambda x, axes, keepdims: x.all(axis=axes, keepdims=keepdims))


def _times_power_of_two(x: NDArray, exponent: NDArray) -> NDArray:
    """`np.ldexp`, for complex numbers too."""
    if x.dtype.kind != "c":
        return np.ldexp(x, exponent)
    out = np.ldexp(x.real, exponent).astype(x.dtype)
    out.imag = np.ldexp(x.imag, exponent)
    return out


def _others(x: NDArray, axes: Axes) -> NDArray:
    """For each element, the product of all the other elements over `axes`."""
    with np.errstate(all="ignore"):
        whole = x.prod(axis=axes, keepdims=True)
        if not x.size or surely_normal(whole):
            return whole / x
        # Division is unsafe, so multiply the elements before each one by those after it. Powers of
        # two are taken out first and restored at the end, to keep each running product near 1.
        line = merged(x, axes)
        last = line.ndim - 1
        logs = np.log2(abs(line))
        sizes = np.rint(np.where(np.isfinite(logs), logs, 0).cumsum(last, float)).astype(np.int64)
        taken = sizes - delayed(sizes, last, 0)
        line = _times_power_of_two(line, -taken.astype(np.int32))
        before = delayed(line.cumprod(last), last, 1)
        after = flipped(delayed(flipped(line, last).cumprod(last), last, 1), last)
        owed = np.clip(sizes[..., -1:] - taken, -(2**20), 2**20).astype(np.int32)
        return _unmerged(_times_power_of_two(before * after, owed), x.shape, axes)


def _others_rule(g: Array, x: Array, axes: Axes) -> Array:
    """The Hessian of the product times `g`. A Hessian is symmetric, so this serves both modes.

    It never divides, so `x` may hold zeros.
    """
    line, d = merged(x, axes), merged(g, axes)
    last = line.ndim - 1

    def before(line: Array, d: Array) -> tuple[Array, Array]:
        """The product of the elements before each one, and its tangent along `d`."""
        running = cumprod(line, last)
        return delayed(running, last, 1), delayed(cumprod_tangent(d, line, running, last), last, 0)

    left, d_left = before(line, d)
    right, d_right = [flipped(y, last) for y in before(flipped(line, last), flipped(d, last))]
    return _unmerged(d_left * right + left * d_right, x.shape, axes)


# This is the gradient of `product`. Its `x` is floating, since it is being differentiated.
others = define_op(
    "others",
    _others,
    kind=Kind.GENERAL,
    result=lambda x, axes: ArrayType(x.shape, np.result_type(x.dtype, 1.0)),
    vjp=[_others_rule],
    jvp=[_others_rule],
    spread=lambda live, axes: any_of(live, axes, True),
    batch=batch_by_shifting(1),
)
product = reduction(
    "prod",
    lambda x, axes, keepdims: x.prod(axis=axes, keepdims=keepdims),
    lambda g, x, axes: kept(g, x.shape, axes) * others(x, axes),
    jvp=[lambda t, x, axes, keepdims: total(t * others(x, axes), axes, keepdims)],
)
