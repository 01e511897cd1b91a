"""Lookup tables, deposits on a grid and SciPy's image filters are compiled inside a loop."""

import numpy as np
import pytest
from scipy import ndimage

import autograd as ag
from tests.compiler.loops.staged import assert_close, point, sweeps


def check(f, *points):
    step = ag.jit(ag.value_and_grad(f))
    for x in points:
        with sweeps() as names:
            value, gradient = step(x)
        assert "reverse" in names
        assert_close(value, f(x.copy()))
        assert_close(gradient, ag.grad(f)(x))
    assert step.cache_info().eager == 0
    return step


def test_interp_between_on_and_beyond_the_knots():
    def f(x):
        knots, values, points, total = x[:5], x[5:10], x[10:], 0.0
        for k in range(1, 4):
            total += np.sum(np.interp(points, knots, values) ** k) + np.interp(k, knots, values)
        return total

    # The first table has a corner and a peak, and the second has a jump.
    points = [-1, 0, 0.5, 1, 2, 3, 3.5, 4, 9]
    tables = [0.0, 1, 2, 3, 4, 1, 2, 5, 3, 2.5], [0.0, 1, 2, 2, 4, 1, 4, 5, 7, 7.5]
    check(f, *[np.array(table + points) for table in tables])


def test_a_second_derivative_on_a_knot_still_warns():
    def f(x):
        for _ in range(2):
            x = x + np.interp(x, [-1, 0, 1], [1, 0, 1]) ** 2
        return x

    with pytest.warns(ag.GradientWarning, match="kink"), pytest.warns(match="runs eagerly"):
        ag.jit(ag.grad(ag.grad(f)))(np.array(0.0))


def test_bincount():
    def f(x):
        for _ in range(3):
            cells = np.abs(x).astype(int)
            mass, count = np.bincount(cells, x, minlength=4), np.bincount(cells, minlength=4)
            x = x * np.cos(mass[cells] / count[cells]) / len(mass)
        return np.sum(x)

    step, beyond = check(f, point()), 5 * point()
    assert_close(step(beyond)[1], ag.grad(f)(beyond))
    assert "outside range(minlength)" in ag.jit(f).explain(beyond)


def test_filters():
    def f(x):
        u = x.reshape(2, 4).copy()
        for _ in range(3):
            u += 0.1 * ndimage.laplace(u, mode="wrap")
            ndimage.convolve(np.sin(u), x[:4].reshape(2, 2), u, "constant", x[4])
        return np.sum(u**2)

    check(f, point(), point(1))


def test_a_filter_skips_a_nan_whose_weight_is_zero():
    def f(u):
        for _ in range(2):
            u = ndimage.correlate(u, np.eye(2))
        return u

    x, compiled = point().reshape(2, 4), ag.jit(f)
    with sweeps():
        compiled(x)
    x[0, 0] = np.nan
    np.testing.assert_array_equal(compiled(x), f(x))


def test_scipys_loops_over_axes_are_not_explained():
    compiled = ag.jit(lambda x: ndimage.gaussian_filter(x, 0.5))
    assert "is unrolled" not in compiled.explain(point().reshape(2, 4))
