"""Rounding, remainders, and the fields of a floating-point number."""

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind
from autograd.core.types import NDArray
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import if_defined
from autograd.ops.families import batch_by_broadcasting, elementwise
from autograd.ops.results import by_broadcasting

floor = elementwise(np.floor, c="floor(x)")
ceil = elementwise(np.ceil, c="ceil(x)")
trunc = elementwise(np.trunc, c="trunc(x)")
rint = elementwise(np.rint, c="rint(x)")


def _round(x: NDArray, decimals: int) -> NDArray:
    return np.round(x, decimals).copy()  # NumPy may return an integer array itself.


round_to = define_op(
    "round",
    _round,
    kind=Kind.GENERAL,
    result=by_broadcasting(_round),
    batch=batch_by_broadcasting(),
)

floor_divide = elementwise(
    np.floor_divide,
    fast=backend.gaps.floor_divide,
    scalar_c="y == 0 ? x / y : copysign(rint((x - fmod(x, y)) / y)"
    " - T((fmod(x, y) != 0) & ((y < 0) != (fmod(x, y) < 0))), x / y)",
    kind=Kind.ARITHMETIC,
)
remainder = elementwise(
    np.remainder,
    if_defined,
    lambda g, x, y: g * -backend.gaps.floor_divide(x, y),
    fast=backend.gaps.remainder,
    kind=Kind.ARITHMETIC,
    c="fmod(x, y) == 0 ? copysign(T(0), y) : fmod(x, y) + ((fmod(x, y) < 0) != (y < 0) ? y : T(0))",
)
fmod = elementwise(
    np.fmod,
    if_defined,
    lambda g, x, y, out: g * np.rint((out - x) / y),  # `trunc(x / y)` is off by one for `1 / 0.1`.
    fast=backend.gaps.fmod,
    c="fmod(x, y)",
)

# These are the fractional part from `np.modf`, and the exponent from `np.frexp`.
fraction = elementwise(
    lambda x: np.modf(x)[0],
    lambda g: g,
    name="fraction",
    exact=True,
    c="copysign(fabs(x) == INFINITY ? T(0) : x - trunc(x), x)",
)
exponent = elementwise(lambda x: np.frexp(x)[1], name="exponent")

ldexp = elementwise(
    np.ldexp,
    lambda g, y: np.ldexp(g, y),
    None,
    exact=True,
)
nextafter = elementwise(np.nextafter, lambda g: g, None, exact=True, c="nextafter(x, y)")
spacing = elementwise(np.spacing, fast=backend.gaps.spacing)
