"""Elementwise functions, choices and queries, compared with NumPy and finite differences."""

import numpy as np
import pytest
from numpy.testing.overrides import get_overridable_numpy_ufuncs

import autograd as ag
from autograd.overloads.elementwise.ufunc_calls import has_rule
from tests import checks

X = np.array([[0.7, -1.3, 1.9], [-2.2, 0.4, 1.1]])
NON_FINITE = np.array([0.0, np.nan, np.inf]), np.array([[0.0], [-np.inf]])
INDEX = np.array([2, 0, 1])
# NumPy 2.5 deprecates `fix`, which must work for as long as NumPy has it.
pytestmark = pytest.mark.filterwarnings("ignore:numpy.fix is deprecated:DeprecationWarning")


def cleaned_in_place(x):
    y = x + NON_FINITE[0]
    assert np.nan_to_num(y, copy=False, posinf=3.0) is y
    return y


FUNCTIONS = {
    "divmod": lambda x: (divmod(x, 0.6), divmod(5, x), x // 0.6, x % x[0, 0] ** 2),
    "modf": lambda x: (np.modf(x), np.frexp(x)),
    "float_power": lambda x: (np.float_power(x, 3), np.float_power([1, 2, 3], x)),
    "round": lambda x: x * np.round(x / 3, 1) + np.around(x) * x + np.fix(x) + round(x[0, 0], 2),
    "sinc": np.sinc,
    "i0": np.i0,
    "angle": lambda x: (np.angle(x), np.angle(x + 1j * x[::-1], deg=True)),
    "unwrap": lambda x: (np.unwrap(3 * x), np.unwrap(x, 2.5, 0, period=x[0, 2])),
    "nan_to_num": lambda x: np.nan_to_num(x + NON_FINITE[0], nan=2, posinf=5.0),
    "nan_to_num complex": lambda x: np.nan_to_num(x * (1 + 2j) + NON_FINITE[1], neginf=-4),
    "nan_to_num in place": cleaned_in_place,
    "real_if_close": lambda x: (np.real_if_close(x + 1e-16j), np.real_if_close(x * 1j)),
    "astype": lambda x: np.astype(x, np.result_type(x, 1j)),
    "select": lambda x: np.select([x > 1, x[0] > 0], [x * x, 2.0], default=np.sin(x[1])),
    "select of numbers": lambda x: x * np.select([x > 1], [2]),
    "choose": lambda x: np.choose(INDEX, [x, x[0] ** 2, 1.5]),
    "choose rows": lambda x: [np.choose(INDEX - 1, x, mode=mode) for mode in ("wrap", "clip")],
    "choose to out": lambda x: np.choose(x > 0, (x * x, x), out=np.zeros_like(x)),
    "piecewise": lambda x: np.piecewise(x, [x < 0, x > 1], [np.sin, lambda v: v * x[0, 0], 2.0]),
    "piecewise overlap": lambda x: np.piecewise(x, [x > 0, x > 1], [np.sqrt, np.log]),
    "piecewise single": lambda x: np.piecewise(x[0], x[0] > 0, [np.power, np.add], 2),
    "piecewise scalar": lambda x: np.piecewise(x[0, 0], [x[0, 0] < 0, True], [1, np.exp]),
    "clip": lambda x: [np.clip(x, *ends) for ends in [(-1, 1), (None, 1), (0, None), (1, -1)]],
    "clip by arrays": lambda x: np.clip(x, x[1] - 0.2, x[0, :1] + 0.3),
    "clip by keywords": lambda x: (np.clip(x), np.clip(x, max=1), x.clip(min=[0, 1, 0])),
    "clip to out": lambda x: np.clip(x, -1, 1.5, x * 2, where=INDEX > 0),
    "clip a plain array": lambda x: np.ones(3, x.dtype).clip(x, 1.5),
    "emath": lambda x: [getattr(np.emath, f)(x) for f in "sqrt log log2 log10".split()],
    "emath in the domain": lambda x: (np.emath.sqrt(x * x), np.emath.arccos(x / 3)),
    "emath arcs": lambda x: [getattr(np.emath, f)(x) for f in "arcsin arccos arctanh".split()],
    "emath pairs": lambda x: (np.emath.logn(x[0], x), np.emath.power(x, x[1])),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function(name):
    checks.check_function(FUNCTIONS[name], X)
    checks.check_forward(FUNCTIONS[name], [X.astype(np.float32)])


def test_every_elementwise_ufunc_has_a_rule():
    ufuncs = [u for u in get_overridable_numpy_ufuncs() if getattr(np, u.__name__, None) is u]
    missing = {u.__name__ for u in ufuncs if u.signature is None and not has_rule(u)}
    assert missing == {"isnat"}  # It takes only dates.


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64"])
@pytest.mark.parametrize(
    "fn",
    [
        np.sinc,
        np.i0,
        np.angle,
        np.modf,
        np.frexp,
        np.fix,
        np.nan_to_num,
        np.emath.arcsin,
        lambda n: np.round(n, -1),
        lambda n: np.float_power(n + 1, -2),
        lambda n: np.emath.power(n + 1, -1),
        lambda n: np.clip(n, -1000, 5),
        lambda n: np.clip(n, 0.5, 5),
        lambda n: np.piecewise(n, [n > 3], [lambda v: v / 2, 7]),
    ],
)
def test_integers(fn, dtype):
    n = np.array([0, 1, 3, 7, 15, 2], dtype)
    checks.assert_same(fn(ag.Tensor(n)), fn(n))


@pytest.mark.parametrize("period", [4, 5, 4.0])
def test_unwrap_at_steps_of_half_a_period(period):
    n = np.array([0, 2, 0, 6, 0, 3, 0, 7, -3, 5])
    checks.assert_same(np.unwrap(ag.Tensor(n), period=period), np.unwrap(n, period=period))


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: np.isclose(x, 0.7),
        lambda x: np.isclose(x, x[::-1], rtol=[1, 2, 0], atol=0.5, equal_nan=True),
        lambda x: (np.allclose(x, x), np.allclose(x, x + 1e-9, equal_nan=True)),
        lambda x: [np.array_equal(x, y, same) for y in (x, x[0], 1) for same in (False, True)],
        lambda x: [np.array_equiv(x[0, :1], y) for y in ([0.7, 0.7], x, "a", [[1], [1, 2]])],
        lambda x: np.array_equiv(x, [1, 2]),
        lambda x: (np.isposinf(x), np.isneginf(x), np.isneginf(x, out=np.zeros_like(x))),
        lambda x: [f(z) for f in (np.iscomplex, np.isreal) for z in (x, x + [0, 1j, 0])],  # noqa: RUF005
        lambda x: [f(z) for f in (np.iscomplexobj, np.isrealobj) for z in (x, x + 0j)],
        lambda x: np.nan_to_num(x),
    ],
)
def test_predicates(fn):
    x = X + NON_FINITE[1]
    x[0, 1:] = np.nan, np.inf
    checks.check_forward(fn, [x])
    batch = ag.vmap(fn)(np.stack([x, x]))
    checks.assert_same([np.asarray(y)[1] for y in checks.plain(batch)], fn(x))


def test_whole_array_tests_give_python_booleans():
    assert np.allclose(ag.Tensor(X), X) is True
    assert np.array_equal(ag.Tensor(X), -X) is False


def test_dtype_queries_read_no_values():
    def fn(x, t):
        assert np.result_type(x, 1.0, "int8") == np.result_type(x, t) == np.float32
        assert np.result_type(t) == np.float64
        assert np.can_cast(x, np.float64) is True
        assert np.can_cast(x, np.float16) is False
        assert np.can_cast(x, np.float16, casting="same_kind") is True
        assert np.common_type(x, np.ones(2, np.complex64)) is np.complex64
        assert np.min_scalar_type(x) == np.float32
        return x * t

    ag.grad(lambda t: ag.vmap(fn, (0, None))(X.astype(np.float32), t))(2.0)
    assert np.min_scalar_type(ag.Tensor(300)) == np.uint16


@pytest.mark.parametrize(
    ("fn", "error"),
    [
        (lambda x: np.select([x > 0], [x, x]), ValueError),
        (lambda x: np.select([x], [x]), TypeError),
        (lambda x: np.choose(INDEX, x), ValueError),
        (lambda x: np.choose(x, x), TypeError),
        (lambda x: np.choose(0, x, mode="bounce"), ValueError),
        (lambda x: np.choose(0, x, out=x), TypeError),
        (lambda x: np.piecewise(x, [x > 0], [1, 2, 3]), ValueError),
        (lambda x: np.clip(x, 0), TypeError),
        (lambda x: np.clip(x, 0, 1, max=2), ValueError),
        (lambda x: np.clip(x, 0, 1, out=x.astype(int)), TypeError),
        (lambda x: np.i0(x * 1j), TypeError),
        (lambda x: np.isposinf(x * 1j), TypeError),
        (lambda x: np.unwrap(x[0, 0]), ValueError),
        (lambda x: np.round(x, 0.5), TypeError),
        (lambda x: np.ldexp(x, x), TypeError),
    ],
)
def test_refuses_what_numpy_refuses(fn, error):
    for x in (X, ag.Tensor(X)):
        with pytest.raises(error):
            fn(x)


def test_piecewise_hands_a_function_only_its_own_elements():
    def centred(x):
        return np.piecewise(x, [x > 0], [lambda v: v - v.mean()])

    checks.check_function(centred, X, batches=False)
    assert np.isnan(ag.vmap(centred)(X)[X > 0]).all()  # It must not be a plausible number.


@pytest.mark.parametrize(
    "guard",
    [
        lambda x, y: np.select([x > 0], [y]),
        lambda x, y: np.choose(x > 0, [0, y]),
        lambda x, y: np.nan_to_num(np.where(x == 0, y - np.inf, y), neginf=0),
        lambda x, y: np.fmax(y, 1),
        lambda x, y: -np.fmin(-1, -y),
        lambda x, y: np.clip(np.where(x < 0, 0, y), 1, 5),
        lambda x, y: np.clip(1, np.where(x < 0, 0, y), 5),
        lambda x, y: np.heaviside(x - 4, y),
    ],
)
def test_what_is_not_chosen_contributes_nothing(guard):
    slope = ag.grad(lambda x: guard(x, np.sqrt(x)))
    x = np.array([-1.0, 0.0, 4.0])
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(slope(x), [0, 0, 1 / 4])
        np.testing.assert_array_equal(ag.grad(slope)(x), [0, 0, -1 / 32])
        np.testing.assert_array_equal(ag.vmap(slope)(x), [0, 0, 1 / 4])
        np.testing.assert_array_equal(ag.jvp(slope, (x,), (np.ones(3),))[1], [0, 0, -1 / 32])
