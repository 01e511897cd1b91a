"""Elementwise rules where the textbook formulas fail, against mpmath and against exact limits."""

import itertools

import mpmath as mp
import numpy as np
import pytest

import autograd as ag

INF, NAN = np.inf, np.nan
DIGITS = 900  # These suffice for a second difference to see 1e-308 at a point such as 1e-200.


def both_signs(*sizes):
    return [*sizes, *[-x for x in sizes]]


def near(end, side):
    return [end + side * 2.0**-k for k in (10, 23, 50)]


SMALL = [0.0, *both_signs(1e-200, 1e-30, 1e-9, 1e-3, 0.3)]
TAILS = [*SMALL, *both_signs(2, 20, 40, 85, 300, 700)]
LINE = [*TAILS, *both_signs(1e9, 1e15, 1e25, 1e100, 1e160, 1e300)]
POSITIVE = [1e-300, 1e-160, 1e-20, *[x for x in LINE if x > 0]]
UNIT = [*SMALL, *near(1, -1), *near(-1, 1)]

UNARY = {
    np.exp: (mp.exp, TAILS),
    np.exp2: (lambda x: 2**x, TAILS),
    np.expm1: (mp.expm1, TAILS),
    np.log: (mp.log, POSITIVE),
    np.log2: (lambda x: mp.log(x, 2), POSITIVE),
    np.log10: (mp.log10, POSITIVE),
    np.log1p: (mp.log1p, [*SMALL, *POSITIVE, *near(-1, 1)]),
    np.sqrt: (mp.sqrt, POSITIVE),
    np.cbrt: (lambda x: mp.sign(x) * mp.cbrt(abs(x)), both_signs(*POSITIVE)),
    np.square: (lambda x: x * x, LINE),
    np.reciprocal: (lambda x: 1 / x, both_signs(*POSITIVE)),
    np.sin: (mp.sin, [*LINE, np.pi, np.pi / 2]),
    np.cos: (mp.cos, [*LINE, np.pi, np.pi / 2]),
    np.tan: (mp.tan, [*LINE, np.pi, np.pi / 2]),
    np.sinh: (mp.sinh, TAILS),
    np.cosh: (mp.cosh, TAILS),
    np.tanh: (mp.tanh, [*TAILS, 1000]),
    np.arcsin: (mp.asin, UNIT),
    np.arccos: (mp.acos, UNIT),
    np.arctan: (mp.atan, LINE),
    np.arcsinh: (mp.asinh, LINE),
    np.arccosh: (mp.acosh, [*near(1, 1), *[x for x in LINE if x > 1]]),
    np.arctanh: (mp.atanh, UNIT),
    np.sinc: (mp.sincpi, [*LINE, 0.49, 0.51, 0.74, 0.76, 1, 1000.5, 123456.789]),
    np.i0: (lambda x: mp.hyp0f1(1, x * x / 4, force_series=True), [*TAILS, 8, 24.9, 25.1]),
}

SIZES = [1e-170, 3e-170, 1e-25, 0.5, 3, 1e25, 1e170, 3e170]
PLANE = [*itertools.product(SIZES, [-x for x in SIZES[1:]]), (0, 2), (2, 0), (1.5e308, 1.4e308)]
LOGS = [(0, 0), (1, 40), (-700, -1), (1e6, 1e6 + 1), (1e15, 1e15), (-1e15, -1e15 + 2), (900, 890)]
POWERS = [*itertools.product([1e-100, 1e-9, 0.5, 1, 1 + 2**-20, 1e9], [-2, 0, 1e-9, 0.5, 1, 2, 3])]
BINARY = {
    np.divide: (lambda x, y: x / y, [(x, y) for x, y in PLANE if y]),
    np.hypot: (mp.hypot, PLANE),
    np.arctan2: (mp.atan2, PLANE),
    np.logaddexp: (lambda x, y: mp.log(mp.exp(x) + mp.exp(y)), LOGS),
    np.logaddexp2: (lambda x, y: mp.log(2**x + 2**y, 2), LOGS),
    np.power: (mp.power, POWERS),
}


def reverse(fn, k):
    return lambda *xs: ag.vjp(fn, *xs)[1](np.ones_like(xs[0]))[k]


def forward(fn, k):
    def derivative(*xs):
        return ag.jvp(lambda x: fn(*xs[:k], x, *xs[k + 1 :]), [xs[k]], [np.ones_like(xs[k])])[1]

    return derivative


def derivatives(fn, path, *xs):
    """The derivative by the arguments in `path`, in every nesting of the two modes."""
    for modes in itertools.product([reverse, forward], repeat=len(path)):
        derived = fn
        for mode, k in zip(modes, path, strict=True):
            derived = mode(derived, k)
        with np.errstate(all="ignore"):
            yield derived(*xs)


def exact(oracle, path, point):
    """By central differences, with steps far below both 1 and the size of the argument."""
    if not path:
        return oracle(*point)
    k = path[0]
    step = mp.ldexp(min(abs(point[k]), 1) or 1, -150)
    above, below = (
        exact(oracle, path[1:], (*point[:k], point[k] + h, *point[k + 1 :])) for h in (step, -step)
    )
    return (above - below) / (2 * step)


def audit(fn, oracle, points, dtype, paths):
    """Wherever the value and the derivative are in range, it is right to a few roundings."""
    info = np.finfo(dtype)
    with np.errstate(all="ignore"):
        wide = np.array(points, np.result_type(dtype, float)).reshape(len(points), -1)
        xs = wide.astype(dtype)
        lost = (
            ((abs(xs) < info.tiny) & (wide != 0)) | np.isinf(xs) | ((abs(xs) == 1) & (xs != wide))
        )
    xs, wrong, checked = xs[~lost.any(axis=1)], [], 0
    for path in paths:
        with mp.workdps(DIGITS):
            wanted = np.array(
                [complex(exact(oracle, path, [*map(mp.mpmathify, x)])) for x in xs.tolist()]
            )
        in_range = abs(wanted) < info.max
        checked += in_range.sum()
        for found in derivatives(fn, path, *xs.T):
            assert found.dtype == dtype
            with np.errstate(all="ignore"):
                close = abs(found - wanted) <= 200 * info.eps * abs(wanted) + 8 * info.tiny
            wrong += [
                (path, xs[k].tolist(), found[k].item(), wanted[k].item())
                for k in np.flatnonzero(in_range & ~close)
            ]
    assert checked
    assert not wrong, "\n".join(sorted(set(map(str, wrong))))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("fn", UNARY, ids=lambda fn: fn.__name__)
def test_unary(fn, dtype):
    audit(fn, *UNARY[fn], dtype, [(0,), (0, 0)])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("fn", BINARY, ids=lambda fn: fn.__name__)
def test_binary(fn, dtype):
    audit(fn, *BINARY[fn], dtype, [(0,), (1,), (0, 0), (0, 1), (1, 0), (1, 1)])


@pytest.mark.parametrize("fn", [np.sinc, np.i0])
def test_higher_orders(fn):
    points = [0.0, 1e-9, 0.4, 0.99, 1.01, 1.24, 1.26, 3.3, 24.9, 25.1]
    audit(fn, UNARY[fn][0], points, np.float64, [(0,) * 3, (0,) * 4])


QUADRANTS = [r * z for r in (1e-9, 0.6, 3, 40) for z in (1 + 2j, -2 + 1j, -1 - 1j, 1 - 3j)]
FAR = [1e160 * (1 + 2j), 1e160 * (-2 - 1j)]
COMPLEX = {
    **{fn: QUADRANTS for fn in UNARY if fn not in (np.cbrt, np.i0, np.sinc)},
    **{fn: QUADRANTS + FAR for fn in (np.log, np.sqrt, np.arctan, np.arctanh, np.arccosh)},
    np.arcsin: [*QUADRANTS, *FAR, 1 + 1e-12j],
    np.arcsinh: [*QUADRANTS, *FAR, 1j + 1e-12],
    np.tanh: [*QUADRANTS, 400 + 1j, -800 + 1j],
    np.tan: [*QUADRANTS, 1 + 400j, 1 - 800j],
    np.sinc: QUADRANTS[:12],
}


@pytest.mark.parametrize("fn", COMPLEX, ids=lambda fn: fn.__name__)
def test_complex(fn):
    audit(fn, UNARY[fn][0], COMPLEX[fn], np.complex128, [(0,), (0, 0)])


@pytest.mark.parametrize(
    "fn", [np.sqrt, np.arcsin, np.arccos, np.arccosh, np.arcsinh, lambda z: z**0.3]
)
def test_the_sign_of_zero_picks_the_side_of_a_cut(fn):
    def points(zero):
        pairs = itertools.product([-2, -0.5, 0.5, 2], [zero, -zero])
        return np.array([complex(*pair[::step]) for pair in pairs for step in (1, -1)])

    for path in [(0,), (0, 0)]:
        on, beside = (derivatives(fn, path, points(zero)) for zero in (0.0, 1e-30))
        np.testing.assert_allclose(list(on), list(beside), rtol=1e-13)


@pytest.mark.parametrize(
    ("fn", "x", "slope", "curvature"),
    [
        *[(fn, x, 0, 0) for fn in (np.tanh, np.arctan, np.arcsinh, np.cbrt) for x in (INF, -INF)],
        *[(fn, INF, 0, 0) for fn in (np.log, np.log2, np.log10, np.log1p, np.sqrt, np.arccosh)],
        *[(fn, -INF, 0, 0) for fn in (np.exp, np.exp2, np.expm1, np.reciprocal)],
        *[(fn, INF, INF, INF) for fn in (np.exp, np.expm1, np.sinh, np.cosh)],
        *[(fn, 0, INF, -INF) for fn in (np.log, np.log2, np.log10, np.sqrt)],
        *[(fn, 1, INF, INF) for fn in (np.arcsin, np.arctanh)],
        (np.arccosh, 1, INF, -INF),
        (np.log1p, -1, INF, -INF),
        # These lie outside the domain, where the formula for the slope is still finite.
        *[(fn, -2, NAN, NAN) for fn in (np.log2, np.log10, np.log1p, np.sqrt, np.arccosh)],
        *[(fn, 2, NAN, NAN) for fn in (np.arcsin, np.arccos, np.arctanh)],
        *[(fn, 0, 0, 0) for fn in (np.abs, np.fabs)],
        (lambda x: np.copysign(x, -1), 0, 0, 0),
        (lambda x: np.copysign(x, -0.0), -2, 1, 0),
        (lambda x: x**0, 0, 0, 0),
        (lambda x: x**1, 0, 1, 0),
        (lambda x: x ** np.float64(1), 0, 1, 0),
        (lambda x: x ** np.float64(2), 0, 0, 2),
        (lambda x: x ** np.uint8(0), 0, 0, 0),
        (lambda x: x ** np.int64(3), -2, 12, -12),
        (lambda x: x**1.5, 0, 0, INF),
        (lambda x: x**-1.5, INF, 0, 0),
        (lambda y: 0.0**y, 2, 0, 0),
        (lambda y: INF**y, -2, 0, 0),
        (lambda y: 0.5**y, INF, 0, 0),
        (lambda y: (-2.0) ** y, 2, NAN, NAN),
        (lambda y: 1 / y, INF, 0, 0),
        (lambda x: np.hypot(x, 1), -INF, -1, 0),
        (lambda x: np.hypot(x, INF), 1, 0, 0),
        (lambda x: np.hypot(x, 0), 0, 0, NAN),
        (lambda x: np.arctan2(x, 1), INF, 0, 0),
        (lambda x: np.arctan2(x, -INF), 1, 0, 0),
        (lambda x: np.arctan2(x, 0), 0, NAN, NAN),
        (lambda x: np.logaddexp(x, 0), INF, 1, 0),
        (lambda x: np.logaddexp(x, 0), -INF, 0, 0),
        (lambda x: np.logaddexp(x, -INF), 3, 1, 0),
        (lambda x: np.logaddexp(x, x), -INF, 1, 0),
        (lambda x: np.logaddexp2(x, x), INF, 1, 0),
        (lambda x: np.logaddexp(x, NAN), 0, NAN, NAN),
        (lambda y: np.fmod(1, y), 0.1, -9, 0),
        (lambda y: np.remainder(-1, y), 0.1, 10, 0),
        (lambda x: np.remainder(x, 0), 1, NAN, 0),
        (lambda x: np.frexp(x)[0], 1e308, 2.0**-1024, 0),
    ],
)
def test_limits_and_conventions(fn, x, slope, curvature):
    for path, wanted in [((0,), slope), ((0, 0), curvature)]:
        np.testing.assert_array_equal(list(derivatives(fn, path, np.array(float(x)))), wanted)


@pytest.mark.parametrize(
    ("fn", "point", "gradient"),
    [
        *[(fn, (1, 1), (0.5, 0.5)) for fn in (np.maximum, np.minimum, np.fmax, np.fmin)],
        (np.maximum, (INF, INF), (0.5, 0.5)),
        (np.maximum, (NAN, 1), (NAN, NAN)),
        (np.fmax, (NAN, 1), (0, 1)),
        (np.fmin, (1, NAN), (1, 0)),
        (np.fmin, (NAN, NAN), (NAN, NAN)),
        (np.clip, (0, 0, 1), (0.5, 0.5, 0)),
        (np.clip, (1, 0, 1), (0.5, 0, 0.5)),
        (np.clip, (0, 1, 1), (0, 0.5, 0.5)),
        (np.clip, (1, 1, 1), (0, 0.5, 0.5)),
        (np.clip, (2, 1, 1), (0, 0, 1)),
        (np.clip, (0, 2, 1), (0, 0, 1)),
        (np.clip, (NAN, 0, 1), (NAN, NAN, NAN)),
        (np.clip, (2, NAN, 1), (NAN, NAN, NAN)),
        (np.hypot, (0, 0), (0, 0)),
        (np.heaviside, (0, 3), (0, 1)),
    ],
)
def test_ties(fn, point, gradient):
    for k, wanted in enumerate(gradient):
        np.testing.assert_array_equal(list(derivatives(fn, (k,), *np.array(point, float))), wanted)


@pytest.mark.parametrize(("y", "wanted"), [(1, -INF), (2, 0), (1.5, 0)])
def test_mixed_partial_of_a_power_of_zero(y, wanted):
    for path in [(0, 1), (1, 0)]:
        found = derivatives(np.power, path, np.array(0.0), np.array(float(y)))
        np.testing.assert_array_equal(list(found), wanted)


@pytest.mark.parametrize("fn", [np.power, np.divide, np.multiply])
def test_a_real_operand_beside_a_complex_one(fn):
    for swapped in (fn, lambda x, z: fn(z, x)):
        ag.testing.check_grads(swapped, (np.array([0.7, 1.6]), np.array([-1 + 0.5j, 2 - 1j])))
