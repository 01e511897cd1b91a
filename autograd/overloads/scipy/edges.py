"""Derivatives at the edge of a support, where a density vanishes like `x ** power`.

A density is computed as the exponential of its logarithm. At `x == 0` the chain rule then meets
`exp(-inf) * inf`, although the density has a slope there. The ops in this file give those limits
directly. Each is meant to be chosen by `where` at `x == 0`, and is 0 at any other `x`.
"""

from collections.abc import Callable

import numpy as np

from autograd.core.op import Op
from autograd.core.types import Array, NDArray
from autograd.kernels import backend
from autograd.ops.elementwise.selection import where
from autograd.ops.families import elementwise, shape_of
from autograd.overloads.scipy.special.declaring import sp

# Closer to an edge than this, second derivatives through a logarithm start to lose digits.
NEAR = 1e-3


def _zeros(*operands: NDArray) -> NDArray:
    """Zeros with the shape, dtype and device of the result. An operand may be a Python number."""
    on_gpu = next((x for x in operands if backend.on_device(x)), None)
    shape = np.broadcast_shapes(*map(shape_of, operands))
    return backend.zeros(shape, np.result_type(*operands, 0.0), on_gpu)


def _flat(x: NDArray, power: NDArray) -> NDArray:
    zeros = _zeros(x, power)
    return np.where((x != zeros) | (power > 0), zeros, np.nan)[()]


# The limit of x ** power times any power of log(x). It is 0 for a positive power, or else NaN.
flat: Op = elementwise(
    _flat,
    lambda g, x, power: g * flat(x, power - 1),
    lambda g, out: g * out,
    name="scipy_flat",
    c="(x != 0) | (power > 0) ? T(0) : T(NAN)",
)


def _power_limit(x: NDArray, power: NDArray, rest: NDArray) -> NDArray:
    zeros = _zeros(x, power, rest)
    rest = zeros + rest
    with np.errstate(over="ignore"):
        limit = np.where(power == zeros, np.exp(rest), np.inf)
    limit = np.where((power > 0) | (rest == -np.inf), zeros, limit)
    return np.where(x == zeros, np.where(np.isnan(rest), rest, limit), zeros)[()]


def _power_limit_slope(g: Array, x: Array, power: Array, rest: Array) -> Array:
    # The slope of x ** 0 is 0. A factor of exp(-inf) keeps the formula from giving 0 * inf.
    return g * (power * power_limit(x, power - 1, where(power == 0, -np.inf, rest)))


# The limit of x ** power * exp(rest). It is 0 for a positive power even if exp(rest) overflows.
power_limit: Op = elementwise(
    _power_limit,
    _power_limit_slope,
    lambda g, x, power: g * flat(x, power),
    lambda g, out: g * out,
    name="scipy_power_limit",
    c="x != 0 ? T(0) : rest != rest ? rest : (power > 0) | (rest == -INFINITY) ? T(0)"
    " : power == 0 ? exp(rest) : T(INFINITY)",
)


def power_times_exp(x: Array, power: Array, rest: Array, scale: Array | float = 1.0) -> Array:
    """`(x / scale) ** power * exp(rest)`, with true derivatives at and beside `x == 0`."""
    z = x / scale
    near = z < NEAR
    if backend.surely_all(np.logical_not(near)):
        return np.exp(sp.xlogy(power, z) + rest)
    # Through a logarithm, the second derivative of z ** 1 is the difference of two terms of size
    # 1 / z. That factor therefore stays outside the exponential.
    linear = near & (power == 1)
    found = np.exp(sp.xlogy(np.where(linear, power - 1, power), z) + rest) * np.where(linear, z, 1)
    # The scale is moved into `rest`. At x == 0 the slope of z by the scale is 0, and the chain rule
    # could multiply that by an infinite slope.
    limit = power_limit(x, power, rest - sp.xlogy(power, scale))
    return np.where((x == 0) & (power > 0), limit, found)


def _log_limit(x: NDArray, power: NDArray, parameters: NDArray) -> NDArray:
    zeros = _zeros(x, power, parameters)
    return np.where(x == zeros, -np.inf, zeros)[()]


def _log_limit_gradient(g: Array, x: Array, power: Array) -> Array:
    # In a mixture, such as a `logaddexp`, the cotangent of a term of -inf is exactly 0. Any other
    # cotangent is multiplied by the infinite slope. Adding 0.0 turns a -0.0 into 0.0.
    return g * np.where((x == 0) & (g != 0), 1 / (x + 0.0), flat(x, power - 1))


# The logarithm of a density that vanishes like x ** power, which is -inf. Its derivatives are those
# that make a mixture right: 0 up to the order at which the density's own derivative is not 0, and
# NaN from there on, since no number times a weight of 0 can give that derivative. The density's
# other `parameters` get an arithmetic zero, so that the NaN reaches mixed derivatives too.
log_limit: Op = elementwise(
    _log_limit,
    _log_limit_gradient,
    None,
    lambda g: g * 0,
    jvp=[lambda t, x, power: t * flat(x, power - 1), None, lambda t: t * 0],
    name="scipy_log_limit",
    c="x == 0 ? T(-INFINITY) : T(0)",
)


def vanishing(log: Array, x: Array, power: Array | float, parameters: Array | float) -> Array:
    """`log`, the logarithm of a function that is of the order of `x ** power` near `x == 0`.

    `parameters` is any value that depends on the other arguments, and is NaN if they are invalid.
    """
    if backend.surely_all(x != 0):
        return log
    # The test does not read `log`, so that a compiled gradient need not compute it.
    edge = (x == 0) & (power > 0) & (parameters == parameters)
    return np.where(edge, log_limit(x, power, parameters), log)


def off_plateau(slope: Array, plateau: Callable[[], Array]) -> Array:
    """`slope`, with 0 on a plateau: where the function is the same infinity at every point nearby.

    The formula for the slope is infinite there, and would turn a mixture's weight of 0 into NaN.
    As in `log_limit`, a reverse rule counts a point as on a plateau only if its cotangent is 0.
    """
    return slope if backend.surely_finite(slope) else np.where(plateau(), 0, slope)
