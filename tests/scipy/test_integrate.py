import math

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg

import autograd as ag
from autograd import nn
from autograd.overloads.scipy.solvers import odes
from autograd.scipy.integrate import odeint, quad, solve_ivp
from tests import checks

TIMES = np.array([0.1, 0.3, 0.3, 0.6])


def decay(y0, t, k):
    return odeint(lambda y, t, p: -p["k"] * t * y, y0, t, ({"k": k, "unused": "text"},))


def exact(y0, t, k):
    return y0 * np.exp(-k * (t * t - t[0] * t[0]) / 2)[:, None]


@pytest.mark.parametrize("t", [TIMES, TIMES[::-1], TIMES[:1]])
def test_both_modes_equal_the_closed_form(t):
    point = [np.array([1.0, -2]), t.copy(), np.array(1.5)]
    found, expected = (checks.derivatives(fn, point)[0](*point) for fn in (decay, exact))
    checks.assert_same(found, expected, 1e-6)


@pytest.mark.parametrize("outer", [ag.jacrev, ag.jacfwd])
@pytest.mark.parametrize("inner", [ag.jacrev, ag.jacfwd])
def test_second_derivatives(outer, inner):
    def second(fn):
        return outer(inner(lambda p: fn(p[:1], TIMES[:2] * p[1], p[2])[1, 0]))(
            np.array([1, 2, 0.5])
        )

    checks.assert_same(second(decay), second(exact), 1e-5)


def test_a_fast_decay_and_a_tiny_seed():
    def end(k, c):
        return 1e-20 * odeint(lambda y, t, k, c: c - k * y, 1.0, [0, 1], (k, c))[-1, 0]

    checks.assert_same(
        np.array(ag.grad(end, (0, 1))(100.0, 2.0)) * 1e20, np.array([-2e-4, 1e-2]), 1e-6
    )


def test_options_and_lists():
    def swing(t, y, k):
        return [y[1], -k * np.sin(y[0])]

    def solve(k, solver=odeint):
        options = {"tfirst": True, "rtol": 1e-11, "atol": [1e-11, 1e-11], "full_output": True}
        y, report = solver(swing, [1, 0], [0, 0.5], (k,), **options)
        assert report["message"] == "Integration successful."
        return y

    checks.assert_same(solve(ag.Tensor(2.0)), solve(2.0, scipy.integrate.odeint))
    ag.testing.check_grads(solve, (2.0,), order=1)


def test_the_function_may_change_before_the_backward_pass():
    def fn(y):
        for k in (1.0, 2.0):
            y = odeint(lambda y, t: -k * y, y, TIMES)[-1]  # noqa: B023
        return y[0]

    assert ag.grad(fn)(1.0) == pytest.approx(np.exp(-1.5))


def test_the_gradient_sees_a_pulse_that_the_solution_saw():
    def field(y, t, k):
        return [k * np.exp(-(((t - 5) / 0.01) ** 2)), y[0] ** 2]

    def end(k):
        return odeint(field, [0.0, 0], [0, 5, 10], (k,), tcrit=[5.0])[-1, 1]

    value, gradient = ag.value_and_grad(end)(1.0)
    assert value > 1e-3 and gradient == pytest.approx(2 * value, rel=1e-4)


MODES = pytest.mark.parametrize("mode", [ag.grad, ag.jacfwd])


def supplied(supply, stop):
    return odeint(lambda y, t, s: supply(y, t, s) - y / 2, 0.0, [0.0, 2.0], (stop,))[-1, 0]


@MODES
@pytest.mark.parametrize(
    "supply",
    [
        lambda y, t, stop: 1.0 if t < stop else 0.0,
        lambda y, t, stop: np.where(t < stop, 1.0, 0.999),
        lambda y, t, stop: np.heaviside(t - stop, 0.5),
        lambda y, t, period: t % period,
        lambda y, t, rate: np.floor(rate * t),
        lambda y, t, rate: rate * np.where(y < 0.4, 1.0, 2.0),
    ],
)
def test_a_jump_that_moves_warns(mode, supply):
    with pytest.warns(ag.GradientWarning, match="jumps at t = "):
        mode(lambda p: supplied(supply, p))(0.9)


@MODES
@pytest.mark.parametrize(
    "supply",
    [
        lambda y, t, dose: dose * (t < 1),
        lambda y, t, stop: np.maximum(stop - t, 0),
        lambda y, t, cap: np.where(y < cap / 2, 1 + y - cap / 2, 1),
        lambda y, t, stop: np.tanh(300 * (stop - t)),
        lambda y, t, rate: rate * np.sin(np.float32(t)),
    ],
)
def test_a_fixed_jump_a_bend_and_a_steep_slope_are_right_and_quiet(mode, supply):
    expected = (supplied(supply, 0.901) - supplied(supply, 0.899)) / 0.002
    assert mode(lambda p: supplied(supply, p))(0.9) == pytest.approx(expected, rel=1e-3)


@MODES
def test_the_remedy_for_a_jump_works(mode):
    def end(stop):
        during = odeint(lambda y, t: 1 - y / 2, 0.0, np.stack([0 * stop, stop]))
        return odeint(lambda y, t: -y / 2, during[-1], np.stack([stop, 2 + 0 * stop]))[-1, 0]

    assert mode(end)(1.0) == pytest.approx(np.exp(-0.5), rel=1e-5)


@MODES
@pytest.mark.parametrize("times", [np.arange(6.0), np.array([0.0, 5.0])])
def test_every_knot_of_a_control_at_rest_counts(mode, times):
    def integral(control):
        return lambda u: odeint(lambda y, t, u: control(t, u) + 0 * y, 0.0, times, (u,))[-1, 0]

    linear = integral(lambda t, u: np.interp(t, np.arange(6.0), u))
    np.testing.assert_allclose(mode(linear)(np.zeros(6)), [0.5, 1, 1, 1, 1, 0.5], 1e-4)
    stepped = integral(lambda t, u: u[min(int(t), 4)])
    np.testing.assert_allclose(mode(stepped)(np.zeros(5)), 1, 1e-4)


def oscillation(k, end):
    return odeint(lambda y, t, k: np.stack([y[1], -k * y[0]]), [1.0, 0], [0, end], (k,))[-1, 0]


def test_a_tangent_may_take_more_steps_than_the_solution():
    tangent = ag.jvp(lambda k: oscillation(k, 60), (1.0,), (1.0,))[1]
    assert tangent == pytest.approx(-30 * np.sin(60), rel=1e-4)


@MODES
def test_an_unfinished_solve_has_no_derivative(mode):
    with pytest.warns(scipy.integrate.ODEintWarning), pytest.raises(RuntimeError, match="mxstep"):
        mode(lambda k: oscillation(k, 600))(1.0)


@MODES
@pytest.mark.parametrize(("n", "method"), [(2, "RK45"), (30, "Radau"), (30, "RK45")])
def test_a_system_at_rest_whose_derivative_is_not(mode, n, method, monkeypatch):
    """The three cases take dense collocation, sparse collocation and explicit steps."""
    monkeypatch.setattr(odes, "_MOST_STATES", 0)
    matrix = 6 * (np.eye(n, k=1) - np.eye(n, k=-1)) - 0.1 * np.eye(n)
    push = np.arange(n) == 0

    def end(force):
        options = {"method": method, "rtol": 1e-6}
        return solve_ivp(lambda t, y: matrix @ y + force * push, (0, 2), np.zeros(n), **options)

    expected = np.linalg.solve(matrix, (scipy.linalg.expm(2 * matrix) - np.eye(n)) @ push)
    assert mode(lambda force: end(force).y[1, -1])(0.0) == pytest.approx(expected[1], rel=1e-5)


def test_a_module_by_closure():
    layer = nn.Linear(2, 2, bias=False, dtype=float, seed=0)
    start = np.random.default_rng(0).normal(size=(15, 2))

    def solved():
        field = lambda t, y: layer(y.reshape(-1, 2)).ravel()  # noqa: E731
        return np.sum(solve_ivp(field, (0, 1), start.ravel(), rtol=1e-6).y[:, -1] ** 2)

    exact = ag.grad(lambda: np.sum((start @ scipy.linalg.expm(layer.weight).T) ** 2), layer.weight)
    checks.assert_same(ag.grad(solved, layer.weight)(), exact(), 1e-5)


def test_vmap_and_jit():
    def end(k):
        return odeint(lambda y, t: -k * y, 1.0, [0, 2])[-1, 0]

    ks = np.array([0.5, 1.0])
    checks.assert_same(ag.vmap(end)(ks), np.exp(-2 * ks), 1e-6)
    checks.assert_same(ag.vmap(ag.grad(end))(ks), -2 * np.exp(-2 * ks), 1e-6)
    checks.assert_same(ag.jacfwd(ag.vmap(end))(ks), np.diag(-2 * np.exp(-2 * ks)), 1e-6)
    checks.assert_same(ag.vmap(ag.hessian(end))(ks), 4 * np.exp(-2 * ks), 1e-6)
    compiled = ag.jit(ag.grad(end))
    with pytest.warns(UserWarning, match="runs eagerly"):
        checks.assert_same(np.array([compiled(k) for k in ks]), -2 * np.exp(-2 * ks), 1e-6)


def test_a_kink_that_moves_warns_only_at_second_order():
    def end(stop):
        return supplied(lambda y, t, stop: np.maximum(stop - t, 0), stop)

    def area(middle):
        return quad(lambda t: abs(t - middle), 0, 2)[0]

    assert ag.grad(area)(0.7) == pytest.approx(-0.6)
    for f in (end, area):
        with pytest.warns(ag.GradientWarning, match="its slope, jumps at"):
            ag.hessian(f)(0.7)


def test_a_jump_of_an_integrand():
    def area(p, **options):
        return quad(lambda t: p[0] if t < p[1] else t, 0, p[2], **options)[0]

    p = np.array([2.0, 0.7, 1.5])
    with pytest.warns(ag.GradientWarning, match="jumps at 0.7"):
        ag.grad(area)(p)
    checks.assert_same(
        ag.grad(lambda p: area(p, points=[p[1]]))(p), np.array([0.7, 1.3, 1.5]), 1e-8
    )
    found = ag.grad(lambda q: area([q[0], 0.7, q[1]]))(p[::2])
    checks.assert_same(found, np.array([0.7, 1.5]), 1e-8)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("exp", [np.exp, math.exp])
def test_an_integrand_that_overflows_far_out(exp):
    def filled(temperature):
        return quad(lambda x: 1 / (exp(x / temperature) + 1), 0, np.inf, epsabs=1e-2)[0]

    assert ag.grad(filled)(2.0) == pytest.approx(np.log(2))


@pytest.mark.filterwarnings("ignore:divide by zero", "ignore:invalid value")
def test_a_turning_point_moves_with_its_bound():
    def period(p):
        reach = np.sqrt(2 * p[0] / p[1])
        return 2 * quad(lambda x: (2 * p[0] - p[1] * x * x) ** -0.5, -reach, reach)[0]

    expected = np.array([0, -np.pi * 3**-1.5])
    checks.assert_same(ag.grad(period)(np.array([2.0, 3.0])), expected, 1e-8)
    assert ag.grad(lambda b: quad(lambda x: np.power(1 - x, -0.5), 0, b)[0])(1.0) == np.inf


def test_a_bound_needs_no_slope_of_the_integrand():
    opaque = ag.primitive(lambda t: np.vectorize(math.cos)(t))
    assert ag.grad(lambda b: quad(opaque, 0, b)[0])(0.5) == pytest.approx(math.cos(0.5))
    assert ag.grad(lambda b: quad(math.cos, 0.5, b)[0])(0.5) == pytest.approx(math.cos(0.5))


@pytest.mark.filterwarnings("ignore::scipy.integrate.IntegrationWarning")
@MODES
def test_what_diverges_has_no_derivative(mode):
    with pytest.raises(RuntimeError, match="does not converge"):
        mode(lambda a: quad(lambda t: a / t, 0, 1)[0])(1.0)
    with pytest.raises(RuntimeError, match="did not finish"):
        mode(lambda a: solve_ivp(lambda t, y: a * y**2, (0, 2), [1.0]).y[0, -1])(1.0)


def test_a_jump_is_found_after_a_stiff_transient_and_at_a_short_delay():
    with pytest.warns(ag.GradientWarning, match="jumps at t = 0.9"):
        ag.grad(lambda p: supplied(lambda y, t, s: 1e6 * np.exp(-1e6 * t) + (t < s), p))(0.9)
    with pytest.warns(ag.GradientWarning, match="jumps at t = 1"):
        ag.grad(lambda p: supplied(lambda y, t, s: 1.0 * (t < 1 + s), p))(1e-5)


def test_a_cusp_that_moves_warns_at_second_order():
    with pytest.warns(ag.GradientWarning, match="jumps at 0.7"):
        ag.hessian(lambda p: quad(lambda t: np.sqrt(np.maximum(p - t, 0)), 0, 2)[0])(0.7)


def test_an_event_without_a_slope_spoils_only_itself():
    def solve(k):
        return solve_ivp(lambda t, y: -k * y, (0, 1), [2.0], events=lambda t, y: np.sign(y[0] - 1))

    assert ag.grad(lambda k: solve(k).y[0, -1])(1.0) == pytest.approx(-2 / np.e, rel=1e-2)
    with pytest.raises(RuntimeError, match="no slope"):
        ag.grad(lambda k: solve(k).t_events[0][0])(1.0)


def test_a_write_to_the_state_warns():
    def heat(u, t, left):
        u[0] = left
        return [0, u[0] - u[1]]

    with pytest.warns(ag.GradientWarning, match="writes to the state"):
        ag.grad(lambda left: odeint(heat, [0.0, 0], [0, 1], (left,))[-1].sum())(2.0)


def test_a_workspace_that_is_a_tensor():
    def end(y):
        rate = np.zeros_like(y)

        def field(t, y):
            rate[1:] = -y[1:]
            return rate.copy()

        return solve_ivp(field, (1, 2), solve_ivp(field, (0, 1), y).y[:, -1]).y[:, -1].sum()

    np.testing.assert_allclose(ag.grad(end)(np.ones(2)), [1, np.exp(-2)], 1e-3)


@MODES
def test_a_boundary_value_problem_whose_guess_is_the_solution(mode):
    def middle(right):
        found = scipy.integrate.solve_bvp(
            lambda x, y: y[::-1],
            lambda a, b: np.array([a[0], b[0] - right]),
            np.linspace(0, 1, 9),
            np.zeros((2, 9)),
        )
        return found.sol(0.5)[0]

    assert mode(middle)(0.0) == pytest.approx(np.sinh(0.5) / np.sinh(1), rel=1e-4)


@MODES
def test_a_bound_that_is_a_turning_point(mode):
    def period(energy):
        return quad(lambda x: (energy - x**4) ** -0.5, 0, energy**0.25)[0]

    assert mode(period)(2.0) == pytest.approx(-period(2.0) / 8)
    assert not np.isfinite(mode(lambda b: quad(lambda x: (1 - x * x) ** -0.5, 0, b)[0])(1.0))
