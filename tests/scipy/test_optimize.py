"""Roots and optima have the derivatives of their closed forms, or say why they have none."""

import functools
import math
import types
from typing import NamedTuple

import numpy as np
import pytest
from scipy import optimize

import autograd as ag
from tests.checks import assert_same

P = np.array([1.3, 0.6])
BOX = [(-3, 3), (-3, 3)]
MODES = pytest.mark.parametrize("mode", [ag.jacrev, ag.jacfwd])


def bowl(x, p):
    return np.cosh(x[0] - p[0] * p[1]) + p[0] * (x[1] - x[0] ** 2) ** 2 + p[1]


def bottom(p):
    return np.array([p[0] * p[1], (p[0] * p[1]) ** 2, 1 + p[1]])


def both(result):
    x, value = (result.x, result.fun) if isinstance(result, dict) else result[:2]
    return np.append(x, value)


def assert_same_derivatives(f, exact, p=P, rtol=1e-5):
    assert_same(ag.jacrev(f)(p), ag.jacrev(exact)(p), rtol)
    assert_same(ag.jacfwd(ag.jacrev(f))(p), ag.hessian(exact)(p), rtol)


MINIMISERS = {
    "BFGS": lambda p: optimize.minimize(bowl, [0, 0], p),
    "Nelder-Mead": lambda p: optimize.minimize(bowl, p, (p,), "Nelder-Mead"),
    "with its gradient": lambda p: optimize.minimize(ag.value_and_grad(bowl), P, p, jac=True),
    "fmin": lambda p: optimize.fmin(bowl, P, (p,), full_output=True, disp=False),
    "fmin_l_bfgs_b": lambda p: optimize.fmin_l_bfgs_b(bowl, P, args=(p,), approx_grad=True),
    "shgo": lambda p: optimize.shgo(lambda x: bowl(x, p), BOX),
    "basinhopping": lambda p: optimize.basinhopping(bowl, P, 0, minimizer_kwargs={"args": (p,)}),
}


@pytest.mark.parametrize("name", MINIMISERS)
def test_a_minimum_and_its_value(name):
    assert_same(ag.vjp(lambda p: both(MINIMISERS[name](p)), P)[0], both(MINIMISERS[name](P)))
    assert_same_derivatives(lambda p: both(MINIMISERS[name](p)), bottom)


@pytest.mark.parametrize("method", ["L-BFGS-B", "trust-constr"])
def test_an_active_bound_that_moves(method):
    def f(p):
        bounds = [(None, p[1] ** 2), (-3, None)]
        return optimize.minimize(bowl, [0, 0], p, method, bounds=bounds, tol=1e-9).x

    assert_same_derivatives(f, lambda p: np.array([p[1] ** 2, p[1] ** 4]))


def test_scalar_minimisers():
    def f(p):
        free = optimize.minimize_scalar(lambda x: math.exp(x) - p[0] * x).x
        return np.array([free, optimize.fminbound(lambda x: (x - 3) ** 2, 0, p[0] * p[1])])

    assert_same_derivatives(f, lambda p: np.array([np.log(p[0]), p[0] * p[1]]))


CONSTRAINTS = {
    "dicts": lambda p: [
        {"type": "ineq", "fun": lambda x, r: r**2 - x @ x, "args": (p[1],)},
        {"type": "ineq", "fun": lambda x: x[0] + 5},
    ],
    "an equality": lambda p: {"type": "eq", "fun": lambda x: x @ x - p[1] ** 2},
    "objects": lambda p: [
        optimize.NonlinearConstraint(lambda x: x @ x, -np.inf, p[1] ** 2),
        optimize.LinearConstraint(np.array([[p[0], 1]]), -9, 9),
    ],
}


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_constraints(name):
    def f(p):
        given = CONSTRAINTS[name](p)
        return both(optimize.minimize(lambda x: -x @ p, P / 3, constraints=given, tol=1e-10))

    def exact(p):
        return p[1] * np.append(p, -p @ p) / np.linalg.norm(p)

    assert_same_derivatives(f, exact)


@pytest.mark.parametrize("options", [{}, {"bounds": (-9, 9)}, {"absolute_sigma": True}])
def test_curve_fit(options):
    t = np.linspace(0, 1, 7)

    def data(p):
        return np.cos(p[0] * t), 1 + p[1] * t

    def f(p):
        y, sigma = data(p)
        return np.append(
            *optimize.curve_fit(lambda t, a, b: a * t + b, t, y, None, sigma, **options)
        )

    def exact(p):
        y, sigma = data(p)
        matrix = np.vander(t, 2) / sigma[:, None]
        inverse = np.linalg.inv(matrix.T @ matrix)
        x = inverse @ matrix.T @ (y / sigma)
        variance = np.sum((matrix @ x - y / sigma) ** 2) / 5
        return np.append(x, inverse * (1 if "absolute_sigma" in options else variance))

    assert_same_derivatives(f, exact)


def test_a_robust_loss():
    def f(p):
        y = np.array([p[0], p[1], 1.0, 9.0])
        return optimize.least_squares(lambda x: x - y, [1.0], loss="huber", f_scale=p[0]).x

    assert_same_derivatives(f, lambda p: (2 * p[:1] + p[1] + 1) / 3)


def test_many_unknowns():
    scales = np.linspace(1, 2, 700)

    def least(p):
        def f(x):
            return np.sum(scales * (x - p[0]) ** 2) + (np.mean(x) - p[0] - p[1]) ** 2

        return optimize.minimize(f, 0 * scales, jac=ag.grad(f), method="L-BFGS-B", tol=1e-13).x[0]

    def root(p):
        return optimize.newton(lambda x: x**2 - p[0] * scales, scales).sum()

    share = np.mean(1 / scales) / 700
    assert_same(ag.grad(least)(P), np.array([1, 1 / 700 / (1 + share)]), 1e-7)
    assert_same(ag.grad(root)(P), ag.grad(lambda p: np.sqrt(p[0] * scales).sum())(P), 1e-7)


class Pair(NamedTuple):
    a: float
    b: float

    def gap(self, x):
        return x * x - self.a


class Slotted:
    __slots__ = ("a",)

    def __init__(self, a):
        self.a = a

    def __call__(self, x):
        return x * x - math.fabs(self.a)


class Lazy:
    def __init__(self, a):
        self.a = a

    @functools.cached_property
    def square(self):
        return self.a**2

    def __call__(self, x):
        return x**4 - self.square


SETTINGS = types.SimpleNamespace(a=None)


def by_a_global(a):
    SETTINGS.a = a
    return lambda x: x * x - SETTINGS.a


def by_a_buffer(a):
    buffer = np.zeros(2)
    buffer[1] = a
    return lambda x: x * x - buffer[1:].sum()


REACHES = {
    "a default": lambda a: lambda x, a=a: x * x - a,
    "a partial": lambda a: functools.partial(lambda a, x, k: x * x - (a + k) / 2, a, k=a),
    "a named tuple": lambda a: Pair(a, 0).gap,
    "slots": Slotted,
    "a cached property": Lazy,
    "an lru_cache": lambda a: functools.cache(lambda x: x * x - a),
    "a global": by_a_global,
    "a buffer": by_a_buffer,
}


@pytest.mark.parametrize("name", REACHES)
def test_tracked_values_may_come_by_any_way(name):
    found = ag.value_and_grad(lambda a: optimize.brentq(REACHES[name](a), 0, 3))(4.0)
    assert found == pytest.approx((2, 0.25))


def test_a_cache_that_the_solve_has_filled_keeps_its_gradient():
    def f(a):
        gap = Lazy(a)
        return optimize.brentq(gap, 0, 3) + gap.square

    assert ag.grad(f)(4.0) == pytest.approx(8.25)


def test_a_log_sees_only_scipys_own_calls():
    def f(a, log):
        return optimize.brentq(lambda x: log.append(x) or x * x - a, 0, 3)

    ours, theirs = [], []
    ag.hessian(lambda a: f(a, ours))(4.0), f(4.0, theirs)
    assert ours == theirs


def test_a_value_that_cannot_be_found_is_loud():
    def f(a):
        hidden = iter([a] * 999)
        return optimize.brentq(lambda x: x * x - next(hidden), 0, 3)

    with pytest.raises(TypeError, match="pass it in args"):
        ag.grad(f)(4.0)


FAILURES = {
    "singular": lambda a: optimize.brentq(lambda x: (x - a) ** 3, 0, 3, maxiter=500),
    "singular ": lambda a: optimize.minimize(lambda x: (x.sum() - a) ** 2, P).x[0],
    "converge": lambda a: optimize.root(lambda x: x**2 + a, 1.0).x[0],
    "converge ": lambda a: optimize.brentq(lambda x: x + np.sign(x - a) * 9, 0, 3),
    "converge  ": lambda a: optimize.minimize(bowl, P, ([a, 1],), options={"maxiter": 2}).x[0],
    "only the answer": lambda a: optimize.minimize(bowl, P, ([a, 1],)).hess_inv[0, 0],
}


@MODES
@pytest.mark.parametrize("cause", FAILURES)
def test_an_answer_without_a_derivative_raises_only_if_it_is_used(mode, cause):
    with pytest.raises(RuntimeError, match=cause.strip()):
        mode(FAILURES[cause])(1.1)
    assert mode(lambda a: 2 * a if FAILURES[cause](a) < 99 else a)(1.1) == 2


def test_the_least_value_needs_no_isolated_minimum():
    def least(a):
        return optimize.minimize(lambda x: (x.sum() - a) ** 2 + a**2, P).fun

    assert ag.grad(least)(1.1) == pytest.approx(2.2, rel=1e-5)


def test_one_solver_inside_another_and_under_vmap():
    def f(a):
        return optimize.brentq(lambda x: optimize.brentq(lambda y: y * y - x, 0, 9) - a, 0.1, 9)

    points = np.array([1.5, 2.0])
    assert_same(ag.vmap(ag.grad(f))(points), 2 * points, 1e-9)
    assert ag.hessian(f)(1.5) == pytest.approx(2)


def test_a_hessian_product_takes_scipys_integer_probe():
    gradient = ag.grad(bowl)

    def hessp(x, v, p):
        return ag.jvp(lambda x: gradient(x, p), (x,), (v,))[1]

    found = optimize.minimize(bowl, P, (P,), "trust-constr", gradient, hessp=hessp)
    assert_same(found.x, bottom(P)[:2], 1e-5)


class Pipe:
    def __init__(self, a):
        self.a, self.cells, self.calls = a, np.zeros(2), np.zeros(1)
        self.rng, self.scratch = np.random.default_rng(0), np.zeros_like(np.stack([a, a]))

    def __call__(self, x):
        self.flux = self.cells[0] = self.scratch[0] = self.a * x
        self.calls += self.rng.uniform()
        return self.cells[0] + self.scratch[0] + self.cells[1] + self.scratch[1] + x - 3


@MODES
@pytest.mark.parametrize("read", [lambda m: m.flux, lambda m: m.cells[0], lambda m: m.scratch[0]])
def test_what_the_function_has_stored_does_not_pass_for_a_constant(mode, read):
    def f(a, is_called_again):
        x = optimize.brentq(pipe := Pipe(a), 0, 3) + optimize.brentq(pipe, 0, 3)
        if is_called_again:
            pipe(x / 2)
        return read(pipe)

    assert np.isnan(mode(f)(1.0, False))
    assert mode(f)(1.0, True) == pytest.approx(1 / 3)


def test_arrays_and_generators_see_only_scipys_own_calls():
    def f(a):
        return optimize.brentq(pipe := Pipe(a), 0, 3) * pipe.calls[0] * pipe.rng.uniform()

    assert ag.value_and_grad(f)(1.0) == pytest.approx((f(1.0), f(1.0) * -2 / 3))


def test_an_object_that_the_solve_has_cached_keeps_its_gradient():
    def f(a):
        cache = {}

        def gap(x):
            return cache.setdefault("line", functools.partial(np.multiply, a * a))(x) - 1

        return optimize.brentq(gap, 0, 3) + cache["line"](1.0)

    assert ag.grad(f)(2.0) == pytest.approx(3.75)


def test_a_function_that_computes_in_single_precision():
    def root(a):
        return optimize.brentq(lambda x: a * np.float32(x) ** 2 - 2, 0, 5)

    assert ag.grad(root)(np.float32(0.7)) == pytest.approx(-root(np.float32(0.7)) / 1.4, rel=1e-4)


def test_tiny_unknowns_keep_to_their_bounds():
    def total(b):
        return optimize.nnls(np.array([[1, 0.5], [0.2, 1], [0.3, 0.1]]), b)[0].sum()

    b = np.array([2.0, -1, 1])
    np.testing.assert_allclose(ag.grad(total)(1e-10 * b), ag.grad(total)(b))
