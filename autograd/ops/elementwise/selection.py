"""Elementwise ops that choose between their operands, and so discard the others."""

from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.partial import keep, select
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import if_defined
from autograd.ops.families import batch_by_broadcasting, constant, elementwise
from autograd.ops.shape import cast

_CHOICE = np.array([True, False, True])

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
    samples=lambda array: [
        (_CHOICE, array(2, 3), array(3)),
        (_CHOICE[:, None], array(), array(2)),
        (_CHOICE, 0.5, array(3)),
    ],
)


def _share(x: Any, y: Any) -> Any:
    ahead, level = x > y, x >= y
    part = np.add(ahead, level, dtype=np.result_type(x, y))
    part *= 0.5
    ordered = level | (x < y)
    return part if backend.surely_all(ordered) else np.where(ordered, part, np.nan)


# How much of the gradient of maximum(x, y) goes to x: all, half at a tie, none, or NaN.
share = elementwise(_share, c="x > y ? T(1) : x < y ? T(0) : x == y ? T(0.5) : T(NAN)", real=True)


def _tied(out: Array, x: Array, y: Array) -> Array:
    return (out == x) & (out == y)


def _if_larger(g: Array, x: Array, y: Array) -> Array:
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


def _skipping_nan(ufunc: np.ufunc, sign: str) -> Op:
    """`fmax` or `fmin`, where a NaN loses to any number."""

    def forward(x: Any, y: Any) -> Any:
        x_missing, y_missing = np.isnan(x), np.isnan(y)
        return np.where(
            x_missing != y_missing, y_missing, _share(x, y) if sign == ">" else _share(y, x)
        )

    part = elementwise(
        forward,
        name=f"{ufunc.__name__}_share",
        c=f"x == y ? T(0.5) : y == y ? T(x {sign} y) : x == x ? T(1) : x",
        real=True,
    )
    return elementwise(
        ufunc,
        lambda g, x, y: _portion(g, part(x, y)),
        lambda g, x, y: _portion(g, part(y, x)),
        kink=_tied,
        c=f"(x {sign} y) | (y != y) ? x : y",
        c_kinds="fiub",
    )


def _portion(g: Array, part: Array) -> Array:
    return keep(g * part, part != 0)


fmax = _skipping_nan(np.fmax, ">")
fmin = _skipping_nan(np.fmin, "<")

heaviside = elementwise(
    np.heaviside,
    None,
    lambda g, x: select(g, np.equal(x, 0)),
    exact=True,
    c="x > 0 ? T(1) : x < 0 ? T(0) : x == 0 ? y : x",
    samples=lambda array: [(np.array([-1, 0, 2], np.int8), array(2, 1, real=True))],
)


def _within(x: Any, low: Any, high: Any) -> Any:
    x = cast(x, np.result_type(x, low, high))
    return _share(x, low) * _share(high, x) * (low < high)


# How much of the gradient of clip(x, low, high) goes to x.
within = elementwise(
    _within,
    c="(x != x) | (low != low) | (high != high) ? T(NAN)"
    " : (x < low) | (x > high) | (low >= high) ? T(0) : (x == low) | (x == high) ? T(0.5) : T(1)",
    real=True,
)


def _to_bound(g: Array, x: Array, low: Array, high: Array, upper: bool) -> Array:
    x, low = (cast(z, np.result_type(x, low, high)) for z in (x, low))
    apart = share(x, high) if upper else share(low, x)
    # Where the bounds cross, the upper one holds. Where they meet, x has no part in the tie.
    met = share(high, low) * np.logical_not(x > low)
    part = np.where(low < high, apart, 1 - met if upper else met)
    return _portion(g, if_defined(part, x))


clip = elementwise(
    lambda x, low, high: backend.gaps.clip(x, low, high),
    lambda g, x, low, high: _portion(g, within(x, low, high)),
    lambda g, x, low, high: _to_bound(g, x, low, high, upper=False),
    lambda g, x, low, high: _to_bound(g, x, low, high, upper=True),
    name="clip",
    kink=lambda out, x, low, high: _tied(out, x, low) | _tied(out, x, high),
    c="x != x ? x : low != low ? low : !(low <= high) | (x > high) ? high : x < low ? low : x",
    c_kinds="fiu",
    domain=[(-2.0, 2.0), (-1.5, 0.5), (-0.5, 1.5)],
)

# Which of `count` choices each index means in one of `numpy.choose`'s modes.
choice = define_op(
    "choice",
    lambda x, count, mode: np.choose(x, constant(np.arange(count), x), mode=mode),
    batch=batch_by_broadcasting(),
    samples=lambda array: [(np.array([-1, 0, 4]), 3, mode) for mode in ("wrap", "clip")],
)
