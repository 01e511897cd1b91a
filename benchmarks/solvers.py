"""Times gradients through SciPy's solvers against plain solves, and a sparse Jacobian.

python benchmarks/solvers.py
"""

import statistics
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
from scipy import integrate, optimize
from sparse_problem import poisson

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import autograd as ag


def root():
    """Bratu's equation on 100 points, by the strength of its source at each."""
    n = 100

    def loss(source):
        def residual(u):
            padded = np.concatenate([[0], u, [0]])
            return (padded[2:] - 2 * u + padded[:-2]) * (n + 1) ** 2 + source * np.exp(u)

        return np.sum(optimize.fsolve(residual, np.zeros(n)) ** 2)

    return loss, np.linspace(1, 2, n)


def lotka_volterra(solve):
    """The misfit of predator and prey to 100 observations, by the four rates."""
    times = np.linspace(0, 15, 100)

    def field(t, y, a, b, c, d):
        prey, predators = y
        return [a * prey - b * prey * predators, d * prey * predators - c * predators]

    data = solve(field, times, (1.5, 1.0, 3.0, 1.0))
    return lambda p: np.mean((solve(field, times, tuple(p)) - data) ** 2), np.array(
        [1.4, 1.1, 2.9, 0.9]
    )


def by_odeint(field, times, rates):
    return integrate.odeint(field, [1.0, 1.0], times, rates, tfirst=True)


def by_solve_ivp(field, times, rates):
    span = times[0], times[-1]
    return integrate.solve_ivp(field, span, [1.0, 1.0], t_eval=times, args=rates, rtol=1e-6).y


def side_by_side(plain, ours, seconds=2.0):
    """The median times of the two, and the median of their ratios."""
    pairs, end = [], time.perf_counter() + seconds
    while len(pairs) < 3 or time.perf_counter() < end:
        marks = [time.perf_counter(), plain(), time.perf_counter(), ours(), time.perf_counter()]
        pairs.append(np.diff(marks[::2]))
    return *np.median(pairs, 0), statistics.median(b / a for a, b in pairs)


def solver_row(name, loss, x):
    both = ag.value_and_grad(loss)
    value, gradient = both(x)
    step = 1e-4 * x * np.cos(np.arange(x.size)).reshape(x.shape)
    slope = (loss(x + step) - loss(x - step)) / 2
    assert np.isclose(value, loss(x)) and np.isclose(np.vdot(gradient, step), slope, 1e-3, 0)
    plain, ours, ratio = side_by_side(lambda: loss(x), lambda: both(x))
    print(f"{name:26}{plain * 1e3:10.2f}{ours * 1e3:14.2f}{ratio:8.1f}")


def banded():
    def residual(u):
        out = np.exp(u) - 2 * u
        out[1:] += u[:-1] * u[1:]
        out[:-1] += u[1:]
        return out

    u, jacobian = np.linspace(1, 2, 100_000), ag.jacobian(residual, sparse=True)
    tracemalloc.start()
    first = jacobian(u)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.allclose(first.diagonal(-1), u[1:]) and first.nnz == 3 * len(u) - 2
    start = time.perf_counter()
    ag.jacobian(residual, sparse=True)(u)
    seconds = time.perf_counter() - start
    plain, ours, ratio = side_by_side(lambda: residual(u), lambda: jacobian(u))
    print(
        f"\nA tridiagonal Jacobian of {len(u):,} variables: {seconds:.2f} s and {peak / 1e6:.0f} MB"
    )
    print(f"at first, then {ours * 1e3:.1f} ms, or {ratio:.0f} runs of {plain * 1e3:.2f} ms")


if __name__ == "__main__":
    print(f"{'':26}{'plain, ms':>10}{'gradient, ms':>14}{'ratio':>8}")
    solver_row("root of 100", *root())
    solver_row("Lotka-Volterra, odeint", *lotka_volterra(by_odeint))
    solver_row("Lotka-Volterra, solve_ivp", *lotka_volterra(by_solve_ivp))
    solver_row("Poisson, 100,000", *poisson())
    banded()
