"""Further programs with loops, in the form of `programs`: solvers, filters, stencils, particles."""

import math

import numpy as np


def jacobi(f, steps):
    u = np.zeros_like(f)
    for _ in range(steps):
        v = u.copy()
        v[1:-1, 1:-1] = 0.25 * (
            u[2:, 1:-1]
            + u[:-2, 1:-1]
            + u[1:-1, 2:]
            + u[1:-1, :-2]
            + f[1:-1, 1:-1] * (1 + u[1:-1, 1:-1] ** 2 * 1e-4)
        )
        u = v
    return np.sum(u**2)


def conjugate_gradient(d, a, b):
    m = a + np.diag(d)
    x = np.zeros(len(b))
    r = b.copy()
    p = r.copy()
    rs = r @ r
    for _ in range(200):
        ap = m @ p
        alpha = rs / (p @ ap)
        x += alpha * p
        r -= alpha * ap
        new = r @ r
        if np.sqrt(new) < 1e-12:
            break
        p = r + (new / rs) * p
        rs = new
    return x @ x


def kalman(theta, ys):
    F = np.array([[1.0, 0.1, 0, 0], [0, theta[0], 0, 0], [0, 0, 1.0, 0.1], [0, 0, 0, theta[0]]])
    H = np.array([[1.0, 0, 0, 0], [0, 0, 1.0, 0]])
    Q = theta[1] * np.eye(4)
    R = theta[2] * np.eye(2)
    x = np.zeros(4)
    P = np.eye(4)
    ll = 0.0
    for t in range(len(ys)):
        x = F @ x
        P = F @ P @ F.T + Q
        v = ys[t] - H @ x
        S = H @ P @ H.T + R
        Si = np.linalg.inv(S)
        K = P @ H.T @ Si
        x = x + K @ v
        P = (np.eye(4) - K @ H) @ P
        ll += v @ Si @ v + np.log(np.linalg.det(S))
    return ll


def hidden_markov(logits, emit, obs):
    A = np.exp(logits)
    A = A / A.sum(axis=1).reshape(-1, 1)
    alpha = emit[:, obs[0]] / len(A)
    ll = 0.0
    for t in range(1, len(obs)):
        alpha = (alpha @ A) * emit[:, obs[t]]
        c = alpha.sum()
        alpha /= c
        ll += np.log(c)
    return ll


def nbody(x0, steps):
    x = x0.copy()
    v = np.zeros_like(x)
    n = len(x)
    for _ in range(steps):
        a = np.zeros((n, 3))
        for i in range(n):
            for j in range(i + 1, n):
                d = x[j] - x[i]
                r2 = np.dot(d, d) + 0.5
                f = d / r2**1.5
                a[i] += f
                a[j] -= f
        v += 0.01 * a
        x += 0.01 * v
    return np.sum(x**2)


def recursive_filter(c, u):
    y = np.zeros(len(u))
    for n in range(4, len(u)):
        acc = 0.0
        for k in range(5):
            acc += c[k] * u[n - k]
        for k in range(1, 5):
            acc -= c[4 + k] * y[n - k]
        y[n] = acc
    return np.mean(y**2)


def lu_factors(a0):
    a = a0.copy()
    n = len(a)
    for k in range(n - 1):
        p = k + np.argmax(np.abs(a[k:, k]))
        if p != k:
            tmp = a[k].copy()
            a[k] = a[p]
            a[p] = tmp
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return np.sum(np.log(np.abs(np.diag(a))))


def option_tree(p, n):
    s, vol, r = p[0], p[1], p[2]
    dt = 1.0 / n
    u = math.exp(vol * math.sqrt(dt))
    q = (math.exp(r * dt) - 1 / u) / (u - 1 / u)
    prices = s * u ** np.arange(-n, n + 1, 2.0)
    v = np.maximum(1.0 - prices, 0.0)
    for _ in range(n):
        prices = prices[:-1] * u
        v = np.maximum(math.exp(-r * dt) * (q * v[1:] + (1 - q) * v[:-1]), 1.0 - prices)
    return v[0]


def burgers(u0, steps):
    u = u0.copy()
    for _ in range(steps):
        u = (
            u
            - 0.1 * u * (np.roll(u, -1) - np.roll(u, 1))
            + 0.3 * (np.roll(u, -1) - 2 * u + np.roll(u, 1))
        )
    return np.sum(u**2)


def recurrent(w, xs):
    h = np.zeros(len(w))
    total = 0.0
    for x in xs:
        h = np.tanh(w @ h + x)
        total += h[0] ** 2
    return total


def residual_network(w, h0, steps):
    h = h0
    for _ in range(steps):
        h = h + 0.01 * np.tanh(h @ w)
    return np.sum(h * h)


def particle_in_cell(v0, x0, steps):
    x = x0.copy()
    v = v0.copy()
    m = 64
    for _ in range(steps):
        rho = np.zeros(m)
        for p in range(len(x)):
            i = int(x[p])
            w = x[p] - i
            rho[i % m] += 1 - w
            rho[(i + 1) % m] += w
        e = np.cumsum(rho - rho.mean()) / len(x)
        for p in range(len(x)):
            i = int(x[p])
            w = x[p] - i
            v[p] += 0.1 * (e[i % m] * (1 - w) + e[(i + 1) % m] * w)
            x[p] = (x[p] + 0.1 * v[p]) % m
    return np.sum(v**2)


def sparse_power(vals, indptr, indices, x0, steps):
    x = x0.copy()
    for _ in range(steps):
        y = np.empty_like(x)
        for i in range(len(x)):
            lo, hi = indptr[i], indptr[i + 1]
            y[i] = np.sum(vals[lo:hi] * x[indices[lo:hi]])
        x = y / np.linalg.norm(y)
    return x @ x0


def heat3d(k, steps):
    n = k.shape[0]
    u = np.ones((n, n, n))
    u[0] = 0.0
    for _ in range(steps):
        u[1:-1, 1:-1, 1:-1] += k[1:-1, 1:-1, 1:-1] * (
            u[2:, 1:-1, 1:-1]
            + u[:-2, 1:-1, 1:-1]
            + u[1:-1, 2:, 1:-1]
            + u[1:-1, :-2, 1:-1]
            + u[1:-1, 1:-1, 2:]
            + u[1:-1, 1:-1, :-2]
            - 6 * u[1:-1, 1:-1, 1:-1]
        )
    return np.sum(u**2)


def gram_schmidt(a):
    n = a.shape[1]
    q = np.zeros_like(a)
    total = 0.0
    for j in range(n):
        v = a[:, j].copy()
        for i in range(j):
            v -= np.sum(q[:, i] * v) * q[:, i]
        r = np.sqrt(np.sum(v * v))
        q[:, j] = v / r
        total += np.log(r)
    return total


def lorenz(p, n):
    x, y, z = 1.0, 1.0, 1.0
    xs = []
    for _ in range(n):
        x, y, z = (
            x + 1e-5 * p[0] * (y - x),
            y + 1e-5 * (x * (p[1] - z) - y),
            z + 1e-5 * (x * y - p[2] * z),
        )
        xs.append(x)
    return np.mean(np.array(xs) ** 2)


def value_iteration(r, P):
    v = np.zeros(r.shape[0])
    while True:
        new = np.empty_like(v)
        for s in range(len(v)):
            best = -np.inf
            for a in range(r.shape[1]):
                best = max(best, r[s, a] + 0.97 * np.dot(P[s, a], v))
            new[s] = best
        if np.max(np.abs(new - v)) < 1e-10:
            return new.sum()
        v = new


def _near_one(rng, shape):
    return rng.uniform(0.9, 1.1, shape)


def _system(rng, n):
    a = rng.normal(size=(n, n))
    return 0.1 * _near_one(rng, n), a @ a.T / n, rng.normal(size=n)


def _decisions(rng, n):
    moves = rng.random((n, 4, n))
    return rng.normal(size=(n, 4)), moves / moves.sum(-1, keepdims=True)


def _chain(rng, n):
    return rng.normal(size=(24, 24)), rng.random((24, 5)), rng.integers(5, size=n)


def _sparse(rng, n):
    return (
        _near_one(rng, 7 * n),
        7 * np.arange(n + 1),
        rng.integers(n, size=7 * n),
        _near_one(rng, n),
        30,
    )


def _layer(rng):
    return rng.normal(size=(64, 64)) / 10


_SIZED = [
    (jacobi, lambda r, n: (r.normal(size=(n, n)), n), 20, 300),
    (conjugate_gradient, _system, 20, 800),
    (kalman, lambda r, n: (_near_one(r, 3) * 0.8, r.normal(size=(n, 2))), 100, 20_000),
    (hidden_markov, _chain, 1000, 50_000),
    (nbody, lambda r, n: (r.normal(size=(n, 3)), 20), 10, 100),
    (recursive_filter, lambda r, n: (_near_one(r, 9) * 0.15, r.normal(size=n)), 300, 1_000_000),
    (lu_factors, lambda r, n: (r.normal(size=(n, n)),), 30, 400),
    (option_tree, lambda r, n: (_near_one(r, 3) * [1, 0.3, 0.05], n), 300, 3000),
    (burgers, lambda r, n: (r.normal(size=n) * 0.3, n), 400, 2000),
    (recurrent, lambda r, n: (_layer(r), r.normal(size=(n, 64))), 1000, 10_000),
    (residual_network, lambda r, n: (_layer(r), r.normal(size=(64, 64)), n), 100, 2000),
    (particle_in_cell, lambda r, n: (r.normal(size=n), r.uniform(0, 64, n), 50), 10, 20_000),
    (sparse_power, _sparse, 30, 10_000),
    (heat3d, lambda r, n: (_near_one(r, (n, n, n)) * 0.1, 100), 10, 64),
    (gram_schmidt, lambda r, n: (r.normal(size=(2 * n, n)),), 30, 150),
    (lorenz, lambda r, n: (_near_one(r, 3) * [10, 28, 2.7], n), 1000, 200_000),
    (value_iteration, _decisions, 4, 100),
]
PROGRAMS = {each[0].__name__: each for each in _SIZED}
