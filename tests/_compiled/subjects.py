"""Functions that the core handles, and what the tests find out about them in either process."""

import math
import operator
import warnings

import numpy as np

import autograd as ag

X = np.array([0.3, -0.8, 1.4, 0.6])


def scalars(x, steps=20):
    a, b = x[0], float(x[1])
    for _ in range(steps):
        a, b = a + 0.1 * b, b - 0.1 * (x[2] * math.sin(a) + x[3] * np.tanh(b) ** 2)
        a = -a / (1 + b * b) if a > 0.5 else a * np.exp(-0.1 * b * b)
    return a * b


def buffer(x, steps=20):
    u = np.zeros((2, 5))
    u[0, 1:] = x
    for k in range(steps):
        u[1, k % 5] += np.tanh(u[0, (k + 1) % 5] * u[1, k % 3] + x[k % 4])
        u[0, :2] = u[1, 1:3] * 0.5
    return np.sum(u[0] * u[1])


def written(x, steps=20):
    y = x * 1.0
    for k in range(steps):
        y[k % 4] = math.cos(y[k % 3]) + 0.5 * y[-1]
        y[1:] *= 0.9
        y += np.array([y[0], 1.0, y[2], 0.0]) * 0.1
    return np.sum(y**2)


def arrays(x, steps=20):
    w = np.linspace(-1, 1, 32).reshape(4, 8)
    for _ in range(steps):
        h = np.tanh(x[0] * 0.5 + x @ w)
        x = h[:4] / (2 + h[4:]) - x[::-1] * 0.3
    return np.sum(x)


SUBJECTS = [scalars, buffer, written, arrays]

TRANSFORMS = {
    "value_and_grad": lambda f: ag.value_and_grad(f)(X),
    "jvp": lambda f: ag.jvp(f, (X,), (X[::-1],)),
    "jacfwd": lambda f: ag.jacfwd(f)(X),
    "jacrev": lambda f: ag.jacrev(lambda x: np.sin(f(x) * x))(X),
    "hessian": lambda f: ag.hessian(f)(X),
    "jvp of grad": lambda f: ag.jvp(ag.grad(f), (X,), (X[::-1],)),
    "grad of jvp": lambda f: ag.grad(lambda x: ag.jvp(f, (x,), (X,))[1])(X),
    "vmap of vjp": lambda f: ag.vmap(ag.vjp(f, X)[1])(np.array([1.0, 2.0])),
    "recompute": lambda f: ag.grad(lambda x: ag.recompute(f)(x * f(x)))(X),
    "hooks": lambda f: _hooked(f),
}


def _hooked(f):
    seen = []

    def fn(x):
        y = x * 1.0
        y[0] = first = x[1] * x[2]
        z = f(y)
        for t in (first, y, z):
            t.register_hook(lambda g: seen.append(np.copy(g)) or 2 * g)
        return z * z

    return ag.grad(fn)(X), seen


def transformed(name, f):
    return TRANSFORMS[name](f)


def graph_of(f):
    return str(ag.graph(lambda x: f(x, 2), X)).splitlines()[:-1]  # The last line counts objects.


def of_a_case(case):
    """A random program's results, with their derivatives in both modes."""

    def fn(*xs):
        return case.fn(*[x.copy("K") for x in xs])

    results, pull = ag.vjp(fn, *case.arrays())
    gradients = pull(tuple(np.full(y.shape, 0.7, y.dtype) for y in results))
    return [*results, *gradients, *ag.jvp(fn, case.arrays(), case.arrays(1))[1]]


CONSTANTS = [2, 0.5, np.float32(3), np.int64(2), np.array([1, 2]), np.ones(2, "?"), np.ones(2, "f")]
BINARY = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow, np.multiply]


def pairings(first, second):
    """The type, the value and the gradients of each operator, on these and on constants."""
    found = []
    for op in BINARY:
        fns = [op, lambda x, y, op=op: op(x, x)]
        fns += [lambda x, y, op=op, c=c: op(x, c) for c in CONSTANTS]
        fns += [lambda x, y, op=op, c=c: op(c, y) for c in CONSTANTS]
        for fn in fns:
            out, pull = ag.vjp(fn, first, second)
            found += [out, *pull(np.ones_like(out))]
    return found


SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 1e-310, 1e300, -1e300, np.inf, -np.inf, np.nan]


def at_special_points(ufunc, as_arrays):
    """The value and both derivatives of a ufunc at each special point, and the warnings."""
    points = np.reshape(np.meshgrid(*[SPECIAL] * ufunc.nin), (ufunc.nin, -1))
    found, heard = [], []
    for args in [points] if as_arrays else points.T:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            out, pull = ag.vjp(ufunc, *args)
            ones = np.ones_like(out)[()]
            found += [out, *pull(ones), ag.jvp(ufunc, tuple(args), (ones,) * ufunc.nin)[1]]
        heard.append({str(each.message).replace("scalar ", "") for each in caught})
    return np.array(found), heard
