"""Elementwise ops that choose between their operands, and so discard the others."""

from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.core.partial import keep, select
from autograd.core.tensor import Array
from autograd.kernels import backend
from autograd.ops.families import elementwise

_CHOICE = np.array([True, False, True])

where = elementwise(
    lambda chosen, x, y: np.where(chosen, x, y),
    None,
    lambda g, chosen: select(g, chosen),
    lambda g, chosen: select(g, np.logical_not(chosen)),
    name="where",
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


def _if_larger(g: Array, x: Array, y: Array) -> Array:
    return keep(g * share(x, y), np.logical_not(x < y))


maximum = elementwise(
    np.maximum,
    _if_larger,
    lambda g, x, y: _if_larger(g, y, x),
    c="(x > y) | (x != x) ? x : y",
    c_kinds="fiub",
)
minimum = elementwise(
    np.minimum,
    lambda g, x, y: _if_larger(g, y, x),
    _if_larger,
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
        c=f"(x {sign}= y) | (y != y) ? x : y",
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
