"""Elementwise ops that choose between their operands, and so discard the others."""

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import Gradient, keep, select
from autograd.core.types import Array, ArrayType, NDArray
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import if_defined
from autograd.ops.families import batch_by_broadcasting, constant, elementwise
from autograd.ops.shape import cast

where = elementwise(
    lambda chosen, x, y: np.where(chosen, x, y),
    None,
    lambda g, chosen: select(g, chosen),
    lambda g, chosen: select(g, np.logical_not(chosen)),
    name="where",
    kind=Kind.SELECTION,
    exact=True,
    c="chosen ? x : y",
    c_kinds="fiub",
)


def _share(x: NDArray, y: NDArray) -> NDArray:
    larger, not_smaller = x > y, x >= y
    weight = np.add(larger, not_smaller, dtype=np.result_type(x, y))
    weight *= 0.5
    ordered = not_smaller | (x < y)
    return weight if backend.surely_all(ordered) else np.where(ordered, weight, np.nan)


# This is the share of the gradient of `maximum(x, y)` that goes to `x`: all if `x` is larger, half
# at a tie, none if `x` is smaller, and NaN if either is NaN.
share = elementwise(_share, c="x > y ? T(1) : x < y ? T(0) : x == y ? T(0.5) : T(NAN)")


def _tied(out: Array, x: Array, y: Array) -> Array:
    """The `kink` rule of an extremum, which has a kink where both operands attain it."""
    return (out == x) & (out == y)


def _if_larger(g: Array, x: Array, y: Array) -> Gradient:
    """The gradient of `maximum(x, y)` for `x`, which is discarded where `x` is smaller."""
    return keep(g * share(x, y), np.logical_not(x < y))


maximum = elementwise(
    np.maximum,
    _if_larger,
    lambda g, x, y: _if_larger(g, y, x),
    kink=_tied,
    c="(x > y) | (x != x) ? x : y",
    c_kinds="fiub",
)
minimum = elementwise(
    np.minimum,
    lambda g, x, y: _if_larger(g, y, x),
    _if_larger,
    kink=_tied,
    c="(x < y) | (x != x) ? x : y",
    c_kinds="fiub",
)


def _skipping_nan(ufunc: np.ufunc, symbol: str) -> Op:
    """The op of `fmax` or `fmin`, where a NaN loses to any number. `symbol` is ">" or "<"."""

    def share_of_x(x: NDArray, y: NDArray) -> NDArray:
        x_missing, y_missing = np.isnan(x), np.isnan(y)
        return np.where(
            x_missing != y_missing, y_missing, _share(x, y) if symbol == ">" else _share(y, x)
        )

    share_op = elementwise(
        share_of_x,
        name=f"{ufunc.__name__}_share",
        c=f"x == y ? T(0.5) : y == y ? T(x {symbol} y) : x == x ? T(1) : x",
    )
    return elementwise(
        ufunc,
        lambda g, x, y: _weighted(g, share_op(x, y)),
        lambda g, x, y: _weighted(g, share_op(y, x)),
        kink=_tied,
        c=f"(x {symbol} y) | (y != y) ? x : y",
        c_kinds="fiub",
    )


def _weighted(g: Array, weight: Array) -> Gradient:
    """`g * weight`, which is discarded where the weight is zero."""
    return keep(g * weight, weight != 0)


fmax = _skipping_nan(np.fmax, ">")
fmin = _skipping_nan(np.fmin, "<")

heaviside = elementwise(
    np.heaviside,
    None,
    lambda g, x: select(g, np.equal(x, 0)),
    exact=True,
    c="x > 0 ? T(1) : x < 0 ? T(0) : x == 0 ? y : x",
)


def _within(x: NDArray, low: NDArray, high: NDArray) -> NDArray:
    x = cast(x, np.result_type(x, low, high))
    return _share(x, low) * _share(high, x) * (low < high)


# This is the share of the gradient of `clip(x, low, high)` that goes to `x`.
within = elementwise(
    _within,
    c="(x != x) | (low != low) | (high != high) ? T(NAN)"
    " : (x < low) | (x > high) | (low >= high) ? T(0) : (x == low) | (x == high) ? T(0.5) : T(1)",
)


def _to_bound(g: Array, x: Array, low: Array, high: Array, upper: bool) -> Gradient:
    """The gradient of `clip` for its `upper` bound, or else for its lower one."""
    x, low = (cast(z, np.result_type(x, low, high)) for z in (x, low))
    if_ordered = share(x, high) if upper else share(low, x)
    # Where the bounds cross, the result is `high`. Where they are equal, they split the gradient
    # between them, and `x` gets none.
    to_low = share(high, low) * np.logical_not(x > low)
    weight = np.where(low < high, if_ordered, 1 - to_low if upper else to_low)
    return _weighted(g, if_defined(weight, x))


clip = elementwise(
    lambda x, low, high: backend.gaps.clip(x, low, high),
    lambda g, x, low, high: _weighted(g, within(x, low, high)),
    lambda g, x, low, high: _to_bound(g, x, low, high, upper=False),
    lambda g, x, low, high: _to_bound(g, x, low, high, upper=True),
    name="clip",
    kink=lambda out, x, low, high: _tied(out, x, low) | _tied(out, x, high),
    c="x != x ? x : low != low ? low : !(low <= high) | (x > high) ? high : x < low ? low : x",
    c_kinds="fiu",
)

# This maps each index in `x` into `range(count)`, as `numpy.choose` does in that `mode`.
choice = define_op(
    "choice",
    lambda x, count, mode: np.choose(x, constant(np.arange(count), x), mode=mode),
    kind=Kind.GENERAL,
    result=lambda x, count, mode: ArrayType(x.shape, np.dtype(int)),
    batch=batch_by_broadcasting(),
)
