"""Programs with loops. Each takes a vector of eight floats, and gives a number."""

import collections
import dataclasses
import itertools
import math

import numpy as np

import autograd

STAGED, UNROLLED = {}, {}
TABLE = np.linspace(0.5, 2.0, 24).reshape(6, 4)
LINKS = np.array([[0, 3], [3, 5], [7, 0], [3, 3], [-1, 2], [5, 6]])
MATRIX = np.cos(np.arange(64.0)).reshape(8, 8) / 4


def staged(f):
    STAGED[f.__name__] = f
    return f


def unrolled(reason):
    def register(f):
        UNROLLED[f.__name__] = f, reason
        return f

    return register


# Iteration and control flow.


@staged
def zipped(x):
    total = 0
    for k, (a, b) in enumerate(zip(x[:-1], reversed(x), strict=False), 1):
        total += k * a * math.sin(b)
    return total


@staged
def rows_and_pairs(x):
    total = 0.0
    for i, j in LINKS:
        total += x[i] * x[j] ** 2
    for row in TABLE:
        total = total + np.tanh(row @ x[:4])
    return total


@staged
def steps_and_products(x):
    total = 1.0
    for i in range(7, -1, -2):
        for j in range(i, 8, 3):
            total += x[i] * x[j - 8] / (1 + total**2)
    for i, j in itertools.product(range(3), range(5)):
        total += x[i] * x[j] * (i - j)
    for i, j in np.ndindex(TABLE.shape):
        total += TABLE[i, j] * x[(i * j) % 8]
    return total


@staged
def breaks_and_else(x):
    total = 0.0
    for i in range(8):
        if x[i] < -0.5:
            continue
        for j in range(i):
            if x[j] > x[i] + 1:
                break
            total += x[i] * x[j]
        else:
            total *= 0.9
        if total > 3:
            break
    else:
        total = total + x[0] ** 3
    return total + i


@staged
def returns_from_the_loop(x):
    total = 0.0
    for i in range(8):
        for j in range(8):
            total += x[i] ** 2 * abs(x[j])
            if total > 4:
                return total * x[j]
    return -total


def root(a):
    guess = 1.0 + a
    while True:
        better = (guess + a / guess) / 2
        if abs(better - guess) < 1e-14:
            return better
        guess = better


@staged
def while_in_a_helper(x):
    total = 0.0
    for a in x:
        total += root(a * a + 0.1)
    return total


@staged
def counted_while(x):
    y, count = x.copy(), 0
    while np.sum(y * y) > 1e-3 and count < 1000:
        y = 0.7 * np.sin(y)
        count += 1
    return np.sum(y) * count + count / 2


@staged
def conditions(x):
    total = 0.0
    for i in range(1, 8):
        a, b = x[i - 1], x[i]
        total += a * b if -1 < a < b or not (b > 0 and i % 2) else max(a, b, 0.1) - min(a * a, 1)
    return total


@staged
def bound_from_data(x):
    total = 0.0
    for a in x:
        for k in range(int(abs(a) * 5) + 1):
            total += math.cos(k * a)
    return total


@staged
def defined_in_a_branch(x):
    for i in range(8):
        if i == 0 or x[i] > best:  # noqa: F821
            best, where = x[i], i
    return best**2 * x[where - 1]


@staged
def starts_as_none(x):
    before, total = None, 0.0
    for a in x:
        if before is not None:
            total += (a - before) ** 2
        before = a
    return total


# Arrays.


@staged
def swapped_buffers(x):
    old, new = np.zeros(40), np.zeros(40)
    old[::5] = x
    for _ in range(7):
        new[1:-1] = old[1:-1] + 0.2 * (old[2:] - 2 * old[1:-1] + old[:-2]) * np.exp(
            -(old[1:-1] ** 2)
        )
        old, new = new, old
    return np.sum(old**2) + np.sum(new**3)


@staged
def overlapping_slices(x):
    u = np.tile(x, 5)
    for k in range(6):
        u[1:] += 0.3 * u[:-1]
        u[:-2] = np.sin(u[2:])
        u[k::7] *= u[k]
        u[:] = u[::-1]
    return u @ np.arange(40.0)


@staged
def views_see_writes(x):
    a = np.outer(x, x)
    row, column, total = a[2], a.T[3], 0.0
    for i in range(8):
        a[i, i] += row[i] * column[i]
        part = a[i]
        part *= 0.9
        total += row.sum()
    return total + column @ row


@staged
def changing_lengths(x):
    out = np.zeros(8)
    for i in range(8):
        out[i] = x[:i] @ x[8 - i :] + np.sum(out[: i + 1] ** 2) * 0.1 + np.max(x[i:]) + x[i:].mean()
    return out.sum()


@staged
def shrinking(x):
    u, total = np.tile(x, 4), 0.0
    for k in range(25):
        u = np.tanh(u[1:] - 0.5 * u[:-1])
        v = x
        for _ in range(k % 7):
            v = v[:-1] * v[1:] + u[0]
        total += v.sum()
    return u @ x[:7] + total


@staged
def functions_of_changing_lengths(x):
    total = 0.0
    for i in range(2, 8):
        part = np.concatenate([x[:i], x[i:][:1] ** 2])
        total += part[np.argmax(abs(part))] * part.std(ddof=1) + np.var(part) + np.prod(part)
        total += np.inner(np.cumsum(part), np.flip(part)) + np.clip(np.diff(part), -1, None).sum()
    return total


@staged
def products(x):
    w, total = np.sin(np.outer(np.resize(x, 9), np.arange(20))), 0.0
    for k in range(6):
        w = np.tanh(w @ (w.T @ w) / 50 + (w[:, k] @ w) / 9)
        total += np.sum(w.T @ w[:, 0]) + np.sum(x[:k] @ w[:k, k:])
    return total


@staged
def indices_from_data(x):
    grid = np.zeros(12)
    for a in x:
        position = (np.tanh(a) + 1) * 5
        cell = math.floor(position)
        grid[cell] += (1 - (position - cell)) * a
        grid[cell + 1] += (position - cell) * a
        grid[cell : cell + 2] *= 0.9
    return np.sum(grid**2)


@staged
def index_arrays(x):
    a = np.zeros((8, 8))
    for link in LINKS:
        a[link, link[::-1]] = x[link] * 2 + a[link, link]
        np.add.at(a[0], link, x[link] ** 2)
        a[np.ix_(link, link)] += np.outer(x[link], x[:2])
    return np.sum(np.sin(a))


@staged
def masks(x):
    u = np.tile(x, 3)
    for _ in range(5):
        u = u * 1.3 - 0.1
        u[u > 1] = 1.0
        u[u < 0] *= 0.5
        u = np.where(u > 0.2, np.sqrt(np.abs(u)), np.clip(u, -0.3, 0.1)) + np.maximum(u, 0) / 9
    return u.sum()


@staged
def recurrent(x):
    h = np.zeros(8)
    for t in range(12):
        h = np.tanh(MATRIX @ h + x * math.cos(t))
        h /= 1 + np.linalg.norm(h)
    return h @ x


@staged
def kalman(x):
    move, see = np.array([[1.0, x[0]], [0.0, 0.9]]), np.array([[1.0, 0.2], [x[1], 1.0]])
    mean, cov, total = np.zeros(2), np.eye(2), 0.0
    for y in TABLE[:, :2]:
        mean, cov = move @ mean, move @ cov @ move.T + np.diag(x[2:4] ** 2 + 0.1)
        spread, miss = see @ cov @ see.T + np.eye(2), y - see.dot(mean)
        gain = cov @ see.T @ np.linalg.inv(spread)
        mean, cov = mean + gain @ miss, (np.eye(2) - gain @ see) @ cov
        total += miss @ np.linalg.solve(spread, miss) + np.log(np.linalg.det(spread))
    return total


@staged
def particles(x):
    at, speed = np.resize(x, (5, 3)) + TABLE[:5, :3], np.zeros((5, 3))
    for _ in range(6):
        gap = at[:, None] - at[None]
        force = (gap / (np.sum(gap**2, axis=-1, keepdims=True) + 1) ** 1.5).sum(axis=1)
        speed += 0.1 * force + 0.01 * np.cross(speed, at)
        at += 0.1 * speed
    return np.sum(at**2)


@staged
def library_functions(x):
    u = np.tile(x, 3)
    for _ in range(4):
        u = np.roll(u, 1) * 0.5 + np.concatenate([np.diff(u), [u[0]]]) * 0.2 + np.cumsum(u) / 50
        u = u - u.std() * 0.1 + np.stack([u, u * u]).min(axis=0) + u[np.argmax(u)] * 0.01
    return np.sum(u**2)


@staged
def hidden_markov(x):
    moves, belief = np.exp(MATRIX * x), np.zeros(8)
    for t in range(6):
        scores = belief[:, None] + np.log(moves)
        top = scores.max(axis=0)
        belief = top + np.log(np.exp(scores - top).sum(axis=0)) + x * TABLE[t, 0]
    return np.logaddexp(belief[0], belief[1])


@staged
def single_precision(x):
    u, total = x.astype(np.float32), 0
    for k in range(8):
        u = u * 0.5 + k
        total = total + u[k] * 2
    assert u.dtype == total.dtype == np.float32
    return total


@staged
def integer_table(x):
    counts, total = np.zeros(3, int), 0.0
    for a in x:
        counts[int(a > 0) + int(a > 1)] += 1
        total += a * counts[1]
    return total * counts[0]


@staged
def discarded_values(x):
    total = 0.0
    for a in np.maximum(x, 0):
        steep = np.sqrt(a)
        if a > 0:
            total += steep
    return total


@staged
def discarded_before_the_loop(x):
    roots, total = np.sqrt(np.maximum(x, 0)), 0.0
    for i in range(8):
        if x[i] > 0:
            total += roots[i]
    return total


# Lists, objects and functions.


@staged
def list_of_numbers(x):
    path = [x[0]]
    for t in range(40):
        path.append(math.sin(path[-1]) + x[t % 8])
    return np.sum(np.array(path) ** 2) + sum(path) + path[5] * len(path)


@staged
def list_of_arrays(x):
    path, y = [], x
    for _ in range(30):
        y = y + 0.1 * np.cos(y[::-1])
        path.append(y)
    return np.sum(np.stack(path) ** 2) + path[3] @ np.asarray(path)[-1] + np.mean(path)


@staged
def list_of_unknown_length(x):
    kept = []
    for a in x:
        if a > -0.3:
            kept.append(a * a)
    return sum(kept) / len(kept)


@staged
def list_as_a_table(x):
    table = [0.0] * 9
    for i in range(8):
        for j in range(8, 0, -1):
            table[j] = table[j] * 0.5 + table[j - 1] * x[i] + 0.1
    return table[-1] + table[3]


@staged
def comprehensions(x):
    total = 0.0
    for i in range(8):
        total += sum(x[j] * x[i] for j in range(i) if j != 2)
        total += np.array([x[k] * i for k in (1, 2, 5)]).prod()
    return total


@staged
def outermost_comprehensions(x):
    i, scale = 3, lambda: x[i]
    squares = [math.sin(x[i % 8] * i) * scale() for i in range(40)]
    total = sum(a * b * k for k, a in enumerate(x) for b in x if b > a)
    return sum(squares, 1.0) * total + squares[7] + i


@staged
def list_of_lists(x):
    table = np.zeros((9, 9)).tolist()
    for i in range(1, 9):
        row = table[i]
        for j in range(1, 9):
            row[j] = (
                (x[i - 1] - x[j - 1]) ** 2 + 0.3 * (table[i - 1][j] + row[j - 1]) + max(row) / 9
            )
    return table[8][8] + sum(table[3])


@staged
def series(x):
    total = 0.0
    for k in itertools.count():
        with np.errstate(all="ignore"):
            total += (-1) ** k * x[k % 8] * 2**-k + math.lgamma(2 + x[k % 8] ** 2) / 3**k
        total += math.lgamma(x[0] - 3.3) + (5 * x[k % 8] // 0.7) * max(x[: k % 8 + 1])
        total += math.erf(x[k % 8]) * math.erfc(x[1])
        if k > 10:
            break
    return total


@staged
def set_later(x):
    seen, spring, point, total = {}, Spring(1.0), [0.0, 0.0], 0.0
    for a in x:
        total += a * ("last" in seen) + seen.get("last", 2.0) * getattr(spring, "last", a)
        seen["last"] = spring.last = a * a
        point[0] += a
        total += math.dist(point, (1.0, 1.0))
    return total


State = collections.namedtuple("State", "at speed")


@dataclasses.dataclass
class Spring:
    stiffness: float
    work: float = 0.0

    def step(self, state, dt=0.1):
        force = -self.stiffness * state.at
        self.work += force * state.speed * dt
        return State(state.at + dt * state.speed, speed=state.speed + dt * force)


@staged
def objects(x):
    spring, state, log = Spring(x[0] ** 2), State(x[1], x[2]), {"top": 0.0}
    for _ in range(20):
        state = spring.step(state)
        log["top"] = max(log["top"], state.at)
    return state.at + spring.work + log["top"]


@staged
def closures(x):
    total = 0.0

    def add(a, scale=2.0):
        nonlocal total
        total += scale * a * x[0]

    for a in x:
        add(a)
        add((lambda b: b * a)(total), scale=0.1)
    return total


@staged
def derivative_in_the_loop(x):
    def energy(at):
        return np.sum(x[:3] * at**2) + np.cos(at[0] * at[1])

    at, speed = x[3:6], np.zeros(3)
    for _ in range(10):
        speed = speed - 0.1 * autograd.grad(energy)(at)
        at = at + 0.1 * speed - 0.01 * autograd.grad(lambda y: np.sum(y**4) * x[7])(at)
    return at @ at


@staged
def one_loop_feeds_another(x):
    u = np.zeros(8)
    for i in range(8):
        u[i] = u[i - 1] * 0.5 + x[i]
    u, total = np.tanh(u), 0.0
    for i in reversed(range(8)):
        total = total * x[i] + u[i]
    return total


# These cannot be staged.


@unrolled("try")
def catches(x):
    total = 0.0
    for a in x:
        try:
            total += a * a
        except ValueError:
            total = 0.0
    return total


@unrolled("mask")
def selects(x):
    total = 0.0
    for k in range(8):
        total += np.sum(x[np.arange(8) > k] ** 2)
    return total


@unrolled("shape")
def grows(x):
    u = x[:1]
    for a in x:
        u = np.concatenate([u, u[-1:] * a])
    return u.sum()


@unrolled("list")
def lists_one_array_many_times(x):
    u, path = x * 1.0, []
    for _ in range(6):
        u *= 0.9
        path.append(u)
    return np.sum(np.array(path) ** 2)
