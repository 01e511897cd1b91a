"""Samples for the ops of `autograd.ops.elementwise`."""

import numpy as np

from tests.ops.samples.common import POSITIVE, UNIT, elementwise

_CHOICE = np.array([True, False, True])
_INTEGERS = (np.array([[6], [3]]), np.array([1, 2, 4]))


def _each(names, samples):
    return dict.fromkeys(names.split(), samples)


_ARITHMETIC = {
    **_each("add subtract multiply", elementwise(2)),
    **_each("negative positive square one_or_nan real imag conjugate absolute", elementwise(1)),
    **_each("reciprocal sqrt", elementwise(1, POSITIVE)),
    **_each("sign fabs", elementwise(1, real=True)),
    **_each("from_parts copysign", elementwise(2, real=True)),
    "divide": elementwise(2, [(-2.0, 2.0), POSITIVE]),
    "cbrt": elementwise(1, POSITIVE, real=True),
    "power": elementwise(2, POSITIVE),
    "power_log": lambda array: [(array(2, 1, low=0.3), array(3), n) for n in range(3)],
    "complex_sign": lambda array: [(array(3) * (1 + 0.5j),)],
}

_IDENTITIES = {
    "complain": lambda array: [(array(2), np.zeros(3, bool), ValueError, "")],
    "rounded_as": lambda array: [(np.arange(3), np.arange(3))],
}

_INVERSES = {
    **_each("arcsin arccos arctan arcsinh arctanh", elementwise(1, UNIT)),
    **_each("arcsin_slope arctan_slope arcsinh_slope arctanh_slope", elementwise(1, UNIT)),
    **_each("arccosh arccosh_slope", elementwise(1, (1.3, 3.0))),
    **_each("direction hypot angle_slope arctan2", elementwise(2, real=True)),
}

_LOGIC = {
    **_each("less less_equal greater greater_equal equal not_equal", elementwise(2, real=True)),
    **_each("isnan isinf isfinite logical_not", elementwise(1)),
    **_each("logical_and logical_or logical_xor", elementwise(2)),
    **_each("bitwise_and bitwise_or bitwise_xor", lambda array: [_INTEGERS]),
    **_each("left_shift right_shift gcd lcm", lambda array: [_INTEGERS]),
    **_each("invert bitwise_count", lambda array: [_INTEGERS[:1]]),
    "signbit": elementwise(1, real=True),
    "isclose": lambda array: [(array(2, 1), array(3), 0.5, array(low=0, real=True), False)],
}

_ROUNDING = {
    **_each("floor ceil trunc fraction exponent spacing", elementwise(1, real=True)),
    **_each("floor_divide remainder fmod", elementwise(2, [(-4.0, 4.0), POSITIVE], real=True)),
    "rint": elementwise(1),
    "round": lambda array: [(array(2, 3), 1), (array(), -1), (np.array([14, 26]), -1)],
    "ldexp": lambda array: [(array(2, 1, real=True), np.array([-2, 0, 3])), (array(real=True), 2)],
    "nextafter": elementwise(2, real=True),
}

_SELECTION = {
    **_each("maximum minimum fmax fmin", elementwise(2)),
    **_each("share fmax_share fmin_share", elementwise(2, real=True)),
    "where": lambda array: [
        (_CHOICE, array(2, 3), array(3)),
        (_CHOICE[:, None], array(), array(2)),
        (_CHOICE, 0.5, array(3)),
    ],
    "heaviside": lambda array: [(np.array([-1, 0, 2], np.int8), array(2, 1, real=True))],
    "within": elementwise(3, real=True),
    "clip": elementwise(3, [(-2.0, 2.0), (-1.5, 0.5), (-0.5, 1.5)]),
    "choice": lambda array: [(np.array([-1, 0, 4]), 3, mode) for mode in ("wrap", "clip")],
}

_SPECIAL = {
    "normalized_sinc": lambda array: [(array(2, 3), 0), (array(), 1), (array(3), 2)],
    "modified_bessel": lambda array: [(array(2, 3, real=True), 0), (array(real=True), 1)],
}

# These are internal, so only their result rules and kinds are tested.
_TILTS = {
    **_each("outer_tilt inner_tilt", lambda array: [(array(2, 3), None, "absolute", True)]),
    "any_in_batch": lambda array: [(_CHOICE,), (np.array(False),)],
}

_TRANSCENDENTAL = {
    **_each("exp exp2 expm1 sinh cosh sin cos", elementwise(1)),
    **_each("log log2 log10", elementwise(1, POSITIVE)),
    **_each("tanh tan", elementwise(1, (-1.0, 1.0))),
    **_each("gap logaddexp logaddexp2", elementwise(2, real=True)),
    **_each("sum_weight deg2rad radians rad2deg degrees", elementwise(1, real=True)),
    "log1p": elementwise(1, (-0.7, 2.0)),
    "over_cosh_squared": elementwise(2, (-1.0, 1.0)),
}

SAMPLES = {
    **_ARITHMETIC,
    **_IDENTITIES,
    **_INVERSES,
    **_LOGIC,
    **_ROUNDING,
    **_SELECTION,
    **_SPECIAL,
    **_TILTS,
    **_TRANSCENDENTAL,
}
