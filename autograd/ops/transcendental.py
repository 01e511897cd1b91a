"""Exponentials, logarithms, and the circular and hyperbolic functions."""

import numpy as np

from autograd.core.op import Op
from autograd.core.tensor import Array
from autograd.ops.families import POSITIVE, elementwise

exp = elementwise(np.exp, lambda g, out: g * out, c="exp(x)")
log = elementwise(np.log, lambda g, x: g / x, c="log(x)", domain=POSITIVE)
sin = elementwise(np.sin, lambda g, x: g * np.cos(x), c="sin(x)")
cos = elementwise(np.cos, lambda g, x: g * -np.sin(x), c="cos(x)")


def _over_cosh_squared(y: Array, x: Array) -> Array:
    c = np.cosh(x)
    c *= c
    return y / c


# The slope of tanh. The usual 1 - tanh(x) ** 2 loses every digit in the tails.
over_cosh_squared: Op = elementwise(
    _over_cosh_squared,
    lambda g, x: over_cosh_squared(g, x),
    lambda g, x, out: g * (-2 * out * np.tanh(x)),
    c="y * sech2(x)",
    domain=(-1.0, 1.0),
)
tanh = elementwise(np.tanh, lambda g, x: over_cosh_squared(g, x), c="tanh(x)", domain=(-1.0, 1.0))
