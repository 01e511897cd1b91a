import numpy as np
import pytest
import scipy.integrate

import autograd as ag
from autograd.scipy.integrate import odeint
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


def test_a_tracked_value_must_come_through_args():
    with pytest.raises(TypeError, match="pass it in args"):
        ag.grad(lambda k: odeint(lambda y, t: -k * y, 1.0, TIMES))(1.0)


def test_a_function_that_changes_before_backward_is_refused():
    def fn(y):
        for k in (1.0, 2.0):
            y = odeint(lambda y, t: -k * y, y, TIMES)[-1]  # noqa: B023
        return y

    with pytest.raises(RuntimeError, match="loop variable"):
        ag.grad(fn)(1.0)


def test_the_gradient_sees_a_pulse_that_the_solution_saw():
    def field(y, t, k):
        return [k * np.exp(-(((t - 5) / 0.01) ** 2)), y[0] ** 2]

    def end(k):
        return odeint(field, [0.0, 0], [0, 5, 10], (k,), tcrit=[5.0])[-1, 1]

    value, gradient = ag.value_and_grad(end)(1.0)
    assert value > 1e-3 and gradient == pytest.approx(2 * value, rel=1e-4)


def test_a_solution_that_is_not_reproducible_is_refused():
    # The unstable mode grows from the solver's error alone.
    def field(y, t):
        return 30 * (y - np.sin(t)) + np.cos(t)

    with pytest.raises(RuntimeError, match="tighten rtol"):
        ag.grad(lambda y0: odeint(field, y0, [0, 1]))(0.0)
