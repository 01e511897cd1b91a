"""Ops that reduce `x` over `axes`, a sorted tuple with no negative entry."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import select
from autograd.core.types import Array, Axes, Shape
from autograd.kernels import backend, linalg
from autograd.ops.families import batch_by_shifting, linear
from autograd.ops.reduce.scans import cumprod, cumprod_tangent, delayed, flipped, surely_normal
from autograd.ops.shape import cast, expand, inverse, reshape, transpose


def kept(y: Array, x_shape: Shape, axes: Axes) -> Array:
    """A reduction's result or gradient, with ones in place of the reduced axes."""
    if y.ndim == len(x_shape) or not y.ndim:
        return y
    return reshape(y, tuple([1 if k in axes else n for k, n in enumerate(x_shape)]))


def spread_back(g: Array, x_shape: Shape, axes: Axes) -> Array:
    if isinstance(g, np.generic) and x_shape:  # the end of nearly every loss
        return linalg.dense.broadcast(g, x_shape)
    return expand(kept(g, x_shape, axes), x_shape)


def _axes_last(ndim: int, axes: Axes) -> Axes:
    return (*[k for k in range(ndim) if k not in axes], *axes)


def merged(x: Array, axes: Axes) -> Array:
    """`x` with `axes` made into one, which comes last."""
    order, rest = _axes_last(x.ndim, axes), x.ndim - len(axes)
    x = x if order == tuple(range(x.ndim)) else transpose(x, order)
    return x if len(axes) == 1 else reshape(x, (*x.shape[:rest], math.prod(x.shape[rest:])))


def _unmerged(y: Array, shape: Shape, axes: Axes) -> Array:
    order = _axes_last(len(shape), axes)
    return transpose(reshape(y, tuple([shape[k] for k in order])), inverse(order))


def reduction_samples(array: Any) -> Iterable[tuple[Any, ...]]:
    yield array(2, 3), (0, 1), False
    yield array(2, 3, 2), (1,), False
    yield array(2, 3, 2), (0, 2), True
    yield array(0, 2), (1,), False
    yield array(), (), False


def reduction(name: str, forward: Callable[..., Any], *vjp: Any, **record: Any) -> Op:
    """An op with the arguments `(x, axes, keepdims)`."""
    record.setdefault("samples", reduction_samples)
    return define_op(
        name,
        forward,
        kind=Kind.REDUCTION,
        vjp=vjp,
        spread=kept,
        batch=batch_by_shifting(1),
        **record,
    )


total = linear(
    "sum",
    linalg.dense.total,
    spread_back,
    kind=Kind.REDUCTION,
    exact=True,
    spread=kept,
    batch=batch_by_shifting(1),
    samples=lambda array: [*reduction_samples(array), (array(2, 0), (1,), False)],
)


def _extremum(name: str, beaten: Callable[[Array, Array], Array], skips_nan: bool = False) -> Op:
    def winners(x: Array, out: Array, axes: Axes) -> tuple[Array, Array]:
        """Which elements attain the result, and the part that each of them has in it."""
        best = kept(out, x.shape, axes)
        chosen = np.logical_not(beaten(x, best))
        count = cast(total(chosen, axes, True), x.dtype)
        if skips_nan:  # a line of nothing but NaN has no winner
            return chosen, 1 / np.where(count == 0, 1, count)
        return chosen, np.where(np.isnan(best), np.nan, 1 / count)

    def vjp(g: Array, x: Array, out: Array, axes: Axes) -> Array:
        chosen, part = winners(x, out, axes)
        return select(kept(g, x.shape, axes) * part, chosen)

    def jvp(t: Array, x: Array, out: Array, axes: Axes, keepdims: bool) -> Array:
        chosen, part = winners(x, out, axes)
        return total(np.where(chosen, t, 0) * part, axes, keepdims)

    def forward(x: Any, axes: Axes, keepdims: bool) -> Any:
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


def _times_power_of_two(x: Any, exponent: Any) -> Any:
    if x.dtype.kind != "c":
        return np.ldexp(x, exponent)
    out = np.ldexp(x.real, exponent).astype(x.dtype)
    out.imag = np.ldexp(x.imag, exponent)
    return out


def _others(x: Any, axes: Axes) -> Any:
    with np.errstate(all="ignore"):
        whole = x.prod(axis=axes, keepdims=True)
        if not x.size or surely_normal(whole):
            return whole / x
        # Powers of two are taken out so that every running product stays near 1.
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
    """For both modes, since a Hessian is symmetric. It never divides, so zeros are no trouble."""
    line, d = merged(x, axes), merged(g, axes)
    last = line.ndim - 1

    def before(line: Array, d: Array) -> tuple[Array, Array]:
        running = cumprod(line, last)
        return delayed(running, last, 1), delayed(cumprod_tangent(d, line, running, last), last, 0)

    left, d_left = before(line, d)
    right, d_right = [flipped(y, last) for y in before(flipped(line, last), flipped(d, last))]
    return _unmerged(d_left * right + left * d_right, x.shape, axes)


# For each element, the product of all the others over `axes`.
others = define_op(
    "others",
    _others,
    vjp=[_others_rule],
    jvp=[_others_rule],
    spread=lambda live, axes: any_of(live, axes, True),
    batch=batch_by_shifting(1),
    samples=lambda array: [args[:2] for args in reduction_samples(array)],
)
product = reduction(
    "prod",
    lambda x, axes, keepdims: x.prod(axis=axes, keepdims=keepdims),
    lambda g, x, axes: kept(g, x.shape, axes) * others(x, axes),
    jvp=[lambda t, x, axes, keepdims: total(t * others(x, axes), axes, keepdims)],
    samples=lambda array: [*reduction_samples(array), (array(2, 0), (1,), False)],
)
