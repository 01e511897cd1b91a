"""Rounding, remainders, and the fields of a floating-point number."""

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import if_defined
from autograd.ops.families import POSITIVE, batch_by_broadcasting, elementwise

_QUOTIENT = [(-4.0, 4.0), POSITIVE]

floor = elementwise(np.floor, c="floor(x)", real=True)
ceil = elementwise(np.ceil, c="ceil(x)", real=True)
trunc = elementwise(np.trunc, c="trunc(x)", real=True)
rint = elementwise(np.rint, c="rint(x)")
round_to = define_op(
    "round",
    lambda x, decimals: np.round(x, decimals).copy(),  # NumPy may return integers as they are
    batch=batch_by_broadcasting(),
    samples=lambda array: [(array(2, 3), 1), (array(), -1), (np.array([14, 26]), -1)],
)

floor_divide = elementwise(
    np.floor_divide,
    fast=backend.gaps.floor_divide,
    kind=Kind.ARITHMETIC,
    domain=_QUOTIENT,
    real=True,
)
remainder = elementwise(
    np.remainder,
    if_defined,
    lambda g, x, y: g * -backend.gaps.floor_divide(x, y),
    fast=backend.gaps.remainder,
    kind=Kind.ARITHMETIC,
    c="fmod(x, y) == 0 ? copysign(T(0), y) : fmod(x, y) + ((fmod(x, y) < 0) != (y < 0) ? y : T(0))",
    domain=_QUOTIENT,
    real=True,
)
fmod = elementwise(
    np.fmod,
    if_defined,
    lambda g, x, y, out: g * np.rint((out - x) / y),  # trunc(x / y) is one off for 1 / 0.1
    fast=backend.gaps.fmod,
    c="fmod(x, y)",
    domain=_QUOTIENT,
    real=True,
)
fraction = elementwise(
    lambda x: np.modf(x)[0],
    lambda g: g,
    name="fraction",
    exact=True,
    c="copysign(fabs(x) == INFINITY ? T(0) : x - trunc(x), x)",
    real=True,
)

exponent = elementwise(lambda x: np.frexp(x)[1], name="exponent", real=True)
ldexp = elementwise(
    np.ldexp,
    lambda g, y: np.ldexp(g, y),
    None,
    exact=True,
    samples=lambda array: [(array(2, 1, real=True), np.array([-2, 0, 3])), (array(real=True), 2)],
)
nextafter = elementwise(np.nextafter, lambda g: g, None, exact=True, c="nextafter(x, y)", real=True)
spacing = elementwise(np.spacing, fast=backend.gaps.spacing, real=True)
