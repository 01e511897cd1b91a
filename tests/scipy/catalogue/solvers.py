import math

import numpy as np
from scipy import integrate, optimize

P = np.array([1.3, 0.6])
T = np.linspace(0, 2, 9)
DATA = 1.2 * np.exp(-0.7 * T) + 0.05 * np.sin(9 * T)
TIGHT = {"rtol": 1e-11, "atol": 1e-12}


def cubic(x, p):
    return x**3 + p[1] * x - p[0]


def pair(x, p):
    return np.array([x[0] ** 3 + x[1] - p[0], x[1] - p[1] * math.sin(x[0])])


def bowl(x, p):
    return np.sum((x - p) ** 2) + p[0] * (x[0] * x[1] - 0.2) ** 2


def swing(t, y, p):
    return [y[1], -p[0] * math.sin(y[0]) - p[1] * y[1] * t]


def both(result):
    return result.x, result.fun


def bracketed(solver):
    return lambda p: solver(cubic, 0, 2, args=(p,), xtol=1e-15), P


def quasi_newton(solver, **options):
    return lambda p: solver(lambda x: -pair(x, p), [1.0, 0.5], f_tol=1e-13, **options), P


def ivp(method):
    def f(p):
        options = {"args": (p,), "t_eval": [0.3, p[0] / 2], **TIGHT}
        return integrate.solve_ivp(swing, (p[1] / 3, 0.7), p / 2, method, **options).y

    return f, P


def bounce(p):
    def ground(t, y):
        return y[0] - p[1] * t / 10

    ground.terminal, ground.direction = True, -1
    events = [lambda t, y: y[1], ground]
    found = integrate.solve_ivp(
        lambda t, y: [y[1], -9 * p[0] - y[1] / 3], (0, 5), [p[1], 1], events=events, **TIGHT
    )
    return found.t[-1], found.y[:, -1], found.t_events, found.y_events


def interpolated(p):
    found = integrate.solve_ivp(swing, (1, 0), [1, 0], args=(p,), dense_output=True, **TIGHT)
    return found.sol(p[1]), found.sol([0.2, 0.5])


def rotating(p):
    def field(t, y):
        return -1j * np.array([[p[0], t], [t, p[1]]]) @ y

    return integrate.solve_ivp(field, (0, 0.5), np.array([1, p[0] * 1j]), **TIGHT).y[:, -1]


def robertson(p):
    def field(y, t):
        slow, fast = 0.04 * p[0] * y[0] - 1e4 * p[1] * y[1] * y[2], 3e7 * y[1] ** 2
        return [-slow, slow - fast, fast]

    return integrate.odeint(field, [1, 0, 0], [0, 1, 10], rtol=1e-13, atol=1e-17, mxstep=5000)


def period(p):
    return integrate.quad(lambda a: p[1] / np.sqrt(np.cos(a) - np.cos(p[0])), 0, p[0])[0]


def weighted(weight, wvar):
    return lambda p: integrate.quad(lambda t: np.exp(p[0] * t), 0, 2, weight=weight, wvar=wvar(p))[
        0
    ]


CASES = {
    **{
        f"optimize.{name}": bracketed(getattr(optimize, name))
        for name in ("bisect", "brenth", "brentq", "ridder", "toms748")
    },
    **{
        f"optimize.{name}": quasi_newton(getattr(optimize, name))
        for name in ("broyden1", "broyden2", "newton_krylov")
    },
    "optimize.newton": (lambda p: optimize.newton(cubic, 1.0, args=[p], tol=1e-14), P),
    "optimize.newton: many": (
        lambda p: optimize.newton(lambda x: x**2 - p, np.ones(2), lambda x: 2 * x, tol=1e-14),
        P,
    ),
    "optimize.newton: complex": (
        lambda p: optimize.newton(lambda z: z * z + p[1] * z + p[0], 1j, tol=1e-14),
        P,
    ),
    "optimize.root_scalar": (
        lambda p: optimize.root_scalar(cubic, (p,), bracket=[0, 2 * p[0]], xtol=1e-15).root,
        P,
    ),
    "optimize.fsolve": (lambda p: optimize.fsolve(pair, p, args=p, xtol=1e-12), P),
    "optimize.root": (lambda p: optimize.root(pair, [1, 1], (p,), "lm", tol=1e-15).x, P),
    "optimize.fixed_point": (
        lambda p: optimize.fixed_point(lambda x: np.cos(p * x), p, xtol=1e-13),
        P,
    ),
    "optimize.minimize": (
        lambda p: both(optimize.minimize(bowl, [0, 0], (p,), jac="cs", tol=1e-12)),
        P,
    ),
    "optimize.least_squares": (
        lambda y, k: both(
            optimize.least_squares(lambda x: x[0] * np.exp(-k * T) + x[1] - y, P, "cs")
        ),
        DATA,
        0.7,
    ),
    "optimize.linprog": (
        lambda c, a, b: both(optimize.linprog(-c, a, b, [[0, 1, 1]], b[:1] / 2)),
        np.array([1.0, 2.0, 0.3]),
        np.array([[1.0, 0.5, 0.1], [0.2, 0.1, 0.3]]),
        np.array([2.0, 5.0]),
    ),
    "optimize.nnls": (lambda a, b: optimize.nnls(a, b), np.vander(T, 3), DATA),
    "optimize.lsq_linear": (
        lambda a, b, c: optimize.lsq_linear(a, b, (-c, 5), "bvls").x,
        np.vander(T, 3),
        DATA,
        0.3,
    ),
    "optimize.linear_sum_assignment": (
        lambda c: c[optimize.linear_sum_assignment(c)],
        np.sin(np.arange(9.0)).reshape(3, 3),
    ),
    **{
        f"integrate.solve_ivp: {method}": ivp(method)
        for method in ("RK45", "DOP853", "LSODA", "Radau")
    },
    "integrate.solve_ivp: events": (bounce, P),
    "integrate.solve_ivp: dense output": (interpolated, P),
    "integrate.solve_ivp: complex": (rotating, P),
    "integrate.odeint": (
        lambda p: integrate.odeint(swing, p, T[1:4] * p[0], (p,), tfirst=True, **TIGHT),
        P,
    ),
    "integrate.odeint: stiff": (robertson, P),
    "integrate.quad": (
        lambda p: integrate.quad(lambda t: math.sin(p[0] * t), p[1], 2 * p[0])[0],
        P,
    ),
    "integrate.quad: singular": (period, P),
    "integrate.quad: logarithm": (
        lambda p: integrate.quad(lambda t, p: np.log(t) * t ** -p[1], 0, 1, p)[0],
        P,
    ),
    "integrate.quad: half a line": (
        lambda p: integrate.quad(lambda t: t ** -(1 + p[1]), np.inf, p[0])[0],
        P,
    ),
    "integrate.quad: a whole line": (
        lambda p: integrate.quad(lambda t: np.exp(-p[0] * t * t + p[1] * t), -np.inf, np.inf)[0],
        P,
    ),
    "integrate.quad: cos": (weighted("cos", lambda p: 20 * p[1]), P),
    "integrate.quad: alg": (weighted("alg-loga", lambda p: (p[1], p[0])), P),
    "integrate.quad: cauchy": (weighted("cauchy", lambda p: p[1]), P),
    "integrate.quad_vec": (lambda p: integrate.quad_vec(lambda t: np.cos(p * t), 0, p[0])[0], P),
}
