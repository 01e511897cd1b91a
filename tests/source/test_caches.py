"""A cache that is keyed by value gives the true gradient or is loud. Sound programs stay quiet."""

import functools
import math
import warnings

import numpy as np
import pytest

import autograd as ag
from tests import checks

X = np.array([0.3, -0.7, 1.1])
TRANSFORMS = {
    "grad": ag.grad,
    "jacfwd": ag.jacfwd,
    "jit(grad)": lambda fn: ag.jit(ag.grad(fn)),
    "grad(jit)": lambda fn: ag.grad(ag.jit(fn)),
}
pytestmark = pytest.mark.filterwarnings("ignore:jit.* runs eagerly")


def energy(x):
    return np.sum(np.exp(x))


def assert_right_or_loud(compute, expected):
    with warnings.catch_warnings():
        warnings.simplefilter("error", ag.GradientWarning)
        try:
            found = compute()
        except ag.GradientWarning as warning:
            assert "stop_gradient" in str(warning)
        except TypeError as error:
            assert "stop_gradient" in str(error)
        else:
            checks.assert_same(found, expected, 1e-9)


SAME = {
    "array_equal": lambda a, b: np.array_equal(a, b),
    "allclose": lambda a, b: np.allclose(a, b),
    "isclose": lambda a, b: np.isclose(a, b).all(),
    "==": lambda a, b: (a == b).all(),
    "!=": lambda a, b: not np.any(a != b),
    "equal": lambda a, b: np.all(np.equal(a, b)),
    "norm": lambda a, b: np.linalg.norm(a - b) < 1e-12,
    "largest": lambda a, b: np.abs(b - a).max() <= 1e-12,
    "any difference": lambda a, b: not np.any(a - b),
    "subtract": lambda a, b: not np.subtract(a, b).any(),
    "math.dist": lambda a, b: math.dist(a, b) < 1e-12,
    "lists": lambda a, b: a.tolist() == b.tolist(),
    "tuples": lambda a, b: tuple(a) == tuple(b),
    "elements": lambda a, b: all(p == q for p, q in zip(a, b, strict=True)),
    "indices": lambda a, b: all(abs(a[k] - b[k]) < 1e-12 for k in range(3)),
    "math.isclose": lambda a, b: all(map(math.isclose, a, b)),
    "in a list": lambda a, b: tuple(a) in [tuple(b)],
    "flattened": lambda a, b: np.array_equal(a.reshape(1, 3), np.atleast_2d(b)),
    "text": lambda a, b: str(a) == str(b),
    "bytes": lambda a, b: a.tobytes() == b.tobytes(),
}


def in_attributes(same):
    class Model:
        key = None

        def __call__(self, x):
            if self.key is None or not same(x, self.key):
                self.key, self.value = x.copy(), energy(x)
            return self.value

    return Model()


def in_a_closure(same):
    key = value = None

    def cached(x):
        nonlocal key, value
        if key is None or not same(x, key):
            key, value = np.array(x), energy(x)
        return value

    return cached


def in_globals(same):
    globals().update(KEY=None, VALUE=None)

    def cached(x):
        global KEY, VALUE
        if KEY is None or not same(KEY, x):
            KEY, VALUE = x.copy(), energy(x)
        return VALUE

    return cached


def in_a_list(same):
    entries = []

    def cached(x):
        for key, value in entries:
            if same(x, key):
                return value
        entries.append((x.copy(), energy(x)))
        return entries[-1][1]

    return cached


def in_workspaces(same):
    key, value = np.full(3, 9.0), np.zeros(1)

    def cached(x):
        if not same(x, key):
            key[:], value[0] = x, energy(x)
        return value[0]

    return cached


def in_a_workspace_by_copyto(same):
    key, value = np.full(3, 9.0), np.zeros(())

    def cached(x):
        if not same(x, key):
            np.copyto(key, x)
            np.copyto(value, energy(x))
        return value * 1

    return cached


def in_a_calculator(same):
    """This is how the calculators of ASE decide whether their results are still good."""

    class Atoms:
        def __init__(self, positions):
            self.arrays = {"positions": np.array(positions, float)}

    def compare_atoms(old, new):
        return [name for name in old.arrays if not same(old.arrays[name], new.arrays[name])]

    class Calculator:
        def __init__(self):
            self.atoms, self.results = None, {}

        def get_property(self, name, atoms):
            if self.atoms is None or compare_atoms(self.atoms, atoms):
                self.results = {}
            if name not in self.results:
                self.atoms = Atoms(atoms.arrays["positions"])
                self.results[name] = energy(self.atoms.arrays["positions"])
            return self.results[name]

    calculator = Calculator()
    return lambda x: calculator.get_property("energy", Atoms(x))


def in_a_dict(key_of):
    table = {}

    def cached(x):
        key = key_of(x)
        if key not in table:
            table[key] = energy(x)
        return table[key]

    return cached


def in_a_dict_by_get(key_of):
    table = {}

    def cached(x):
        if (value := table.get(key := key_of(x))) is None:
            value = table[key] = energy(x)
        return value

    return cached


def in_a_dict_by_try(key_of):
    table = {}

    def cached(x):
        try:
            return table[key_of(x)]
        except KeyError:
            return table.setdefault(key_of(x), energy(x))

    return cached


def by_lru_cache(_):
    inner = functools.lru_cache(lambda *xs: energy(np.array(xs)))
    return lambda x: inner(*x)


def by_cache_of_a_tuple(_):
    inner = functools.cache(lambda xs: energy(np.array(xs)))
    return lambda x: inner(tuple(x.tolist()))


KEYS = {
    "tuple": lambda x: tuple(x),
    "floats": lambda x: tuple(x.tolist()),
    "float": lambda x: float(x @ X),
    "rounded": lambda x: tuple(np.round(x, 8)),
    "round": lambda x: tuple(round(float(each), 8) for each in x),
    "str": lambda x: str(x),
    "repr": lambda x: repr(x),
    "format": lambda x: ",".join(f"{each:.6f}" for each in x),
    "text in a tuple": lambda x: ("energy", str(x)),
    "bytes": lambda x: x.tobytes(),
}
HOMES = [in_attributes, in_a_closure, in_globals, in_a_list, in_workspaces]
HOMES += [in_a_workspace_by_copyto, in_a_calculator]
CACHES = {f"{home.__name__} {name}": (home, SAME[name]) for home in HOMES for name in SAME}
for home in (in_a_dict, in_a_dict_by_get, in_a_dict_by_try):
    CACHES |= {f"{home.__name__} {name}": (home, KEYS[name]) for name in KEYS}
CACHES |= {home.__name__: (home, None) for home in (by_lru_cache, by_cache_of_a_tuple)}
every_cache = pytest.mark.parametrize("home, style", CACHES.values(), ids=CACHES)


@every_cache
def test_filled_by_a_plain_call(home, style):
    for transform in TRANSFORMS.values():
        cached = home(style)
        cached(X.copy())
        gradient = transform(lambda x: cached(x) + x[0])  # noqa: B023
        assert_right_or_loud(lambda: gradient(X), np.exp(X) + np.eye(3)[0])  # noqa: B023


@every_cache
def test_filled_by_an_earlier_derivative(home, style):
    for transform in (ag.grad, ag.jacfwd):
        cached = home(style)
        gradient = transform(lambda x: cached(x) + x[0])  # noqa: B023
        for _ in range(3):
            assert_right_or_loud(lambda: gradient(X), np.exp(X) + np.eye(3)[0])  # noqa: B023


@every_cache
def test_filled_in_the_same_call_by_an_equal_variable(home, style):
    cached = home(style)
    gradient = ag.grad(lambda x, y: cached(x) + 2 * cached(y), (0, 1))
    assert_right_or_loud(lambda: gradient(X, X.copy()), [np.exp(X), 2 * np.exp(X)])


@pytest.mark.parametrize("home", HOMES)
@pytest.mark.parametrize("style", sorted(SAME.keys() - {"bytes"}))
def test_a_miss_and_a_hit_with_the_same_derivative_are_quiet(home, style):
    for transform in (ag.grad, ag.jacfwd):
        cached = home(SAME[style])
        cached(X + 1)
        gradient = transform(lambda x: cached(x) + cached(x))  # noqa: B023
        checks.assert_same(gradient(X), 2 * np.exp(X))


@pytest.mark.parametrize("style", ["array_equal", "norm", "elements"])
def test_misses_do_not_use_up_the_attention_for_a_later_hit(style):
    class Model:
        key = None

        def fill(self, x):
            self.key, self.value = x.copy(), energy(x)

        def __call__(self, x):
            is_hit = SAME[style](x, X + 0 if self.key is None else self.key)
            return x[0] + (self.value if is_hit and self.key is not None else energy(x))

    model = Model()
    for _ in range(6):
        ag.grad(model)(X)
    model.fill(X)
    with pytest.warns(ag.GradientWarning, match=r"\.key"):
        ag.grad(model)(X)


def test_a_rounded_key_is_refused_with_a_remedy_that_works():
    scales = {0.3: 2.0}
    with pytest.raises(TypeError, match=r"rounded.*stop_gradient"):
        ag.grad(lambda x: scales[np.round(x[0], 3)] * x[1])(X)
    gradient = ag.grad(lambda x: scales[float(np.round(ag.stop_gradient(x)[0], 3))] * x[1])
    assert gradient(X).tolist() == [0, 2, 0]


def test_the_remedy_works():
    cached = in_attributes(SAME["allclose"])
    cached(X)
    with pytest.warns(ag.GradientWarning, match=r"(?s)self\.key.*Empty the cache") as caught:
        ag.grad(lambda x: cached(x) + x[0])(X)
    assert caught[0].filename == __file__
    cached.key = None
    checks.assert_same(ag.grad(cached)(X), np.exp(X))


SOUND = []
REFERENCE = X.copy()


@SOUND.append
def _a_special_case_on_a_literal(x):
    return energy(x) * (2 if x[0] == 0.3 else 1)


@SOUND.append
def _a_spring_at_rest(x):
    return np.sum((x - REFERENCE) ** 2) + energy(x)


@SOUND.append
def _a_test_for_nan(x):
    state = [np.zeros(3)]
    state[0][:] = x
    return energy(np.where(state[0] != state[0], 0, state[0]))


@SOUND.append
def _a_check_of_symmetry(x):
    matrix = np.zeros((3, 3))
    matrix[:] = np.outer(x, x)
    assert np.allclose(matrix, matrix.T)
    return matrix.sum()


@SOUND.append
def _a_check_of_a_norm(x):
    class Direction:
        def set(self, v):
            self.v, self.length = v / np.linalg.norm(v), 1.0
            assert np.isclose(np.linalg.norm(self.v), 1.0)
            return self

    return Direction().set(x).v[0]


class Solver:
    def solve(self, x):
        self.y = np.ones(3)
        while True:
            new = 0.1 * np.cos(self.y) + x
            if np.array_equal(new, self.y) or np.allclose(new, self.y, rtol=1e-14, atol=0):
                return new
            self.y = new

    def move(self, x):
        self.position = np.zeros(3) + x
        self.start = self.position.copy()
        for _ in range(3):
            travelled = self.position - self.start
            self.position += 0.1 * np.sin(self.position + travelled)
        return self.position


SOUND.append(lambda x: Solver().solve(x).sum())
SOUND.append(lambda x: Solver().move(x).sum())


@SOUND.append
def _a_loop_that_stops_when_nothing_changes(x):
    history = [x]
    while len(history) < 2 or np.linalg.norm(history[-1] - history[-2]) > 1e-14:
        history.append(0.1 * np.cos(history[-1]) + x)
    return history[-1].sum()


class Fit:
    """It starts at the point that it remembers, as a regularised or a proximal step does."""

    def __init__(self):
        self.remember(X)

    def remember(self, x):
        self.anchor = x.copy()

    def loss(self, x):
        return np.sum((x - self.anchor) ** 2) + energy(x)

    def distance(self, x):
        step = x - self.anchor
        return energy(x) + step @ X if np.linalg.norm(step) < 10 else energy(x)


SOUND += [Fit().loss, Fit().distance]


@SOUND.append
def _labels_for_a_log(x):
    log = {}
    for each in (x, x):
        log[f"{each[0]:.2f}"] = log.get(f"{each[0]:.2f}", 0) + 1
    return energy(x) * sum(log.values())


@pytest.mark.parametrize("fn", SOUND, ids=lambda fn: fn.__qualname__)
@pytest.mark.parametrize("transform", [*TRANSFORMS.values(), lambda fn: ag.grad(ag.recompute(fn))])
def test_a_sound_program_is_quiet(fn, transform):
    moved = 1e-6 * np.eye(3)
    scale = 2 if fn is SOUND[0] else 1
    oracle = energy if fn is SOUND[0] else fn
    slopes = [scale * (oracle(X + d) - oracle(X - d)) / 2e-6 for d in moved]
    checks.assert_same(transform(fn)(X), np.array(slopes), 1e-7)


@pytest.mark.parametrize("transform", [ag.grad, ag.jacfwd])
def test_a_table_keyed_by_a_hash_is_loud(transform):
    table = {}

    def cached(x):
        return table.setdefault(hash(tuple(x)), energy(x))

    cached(X)
    with pytest.warns(ag.GradientWarning, match="hash of a tracked value"):
        transform(cached)(X)
