"""Draws give NumPy's numbers and leave NumPy's state, under `jit` and with tracked parameters."""

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

import autograd as ag
from autograd.engine.randomness import same_state, state_of

P = np.array([0.5, 1.5, 2.0])
COV = np.array([[2.0, 0.3, 0], [0.3, 1.0, 0.2], [0, 0.2, 0.5]])
MAKERS = [np.random.default_rng, np.random.RandomState]


def shuffled(rng, p):
    y = p * 2
    rng.shuffle(y)
    return y


DIFFERENTIABLE = {
    "normal": lambda rng, p: rng.normal(p, p[0]) + rng.normal(scale=p, size=(2, 3)),
    "one normal": lambda rng, p: rng.normal(p[0], p[1]),
    "uniform": lambda rng, p: rng.uniform(-p, p) * rng.uniform(high=p[0]),
    "shifted": lambda rng, p: rng.laplace(p, p) + rng.logistic(1, p) + rng.gumbel(p),
    "scaled": lambda rng, p: rng.exponential(p) + rng.rayleigh(p) + rng.gamma(2.5, p),
    "lognormal": lambda rng, p: rng.lognormal(p, [p[0], 1, 0.1]),
    "a mean vector": lambda rng, p: rng.multivariate_normal(p, COV, 2),
    "a covariance": lambda rng, p: rng.multivariate_normal(p, COV * np.outer(p, p)),
    "standard": lambda rng, p: p * rng.standard_normal(p.shape) * rng.random() + rng.beta(1, 2, 3),
    "rearranged": lambda rng, p: rng.permutation(p) * rng.choice(p, 3) + rng.choice(p),
    "positions": lambda rng, p: p[rng.permutation(3)[:2]] * p[rng.choice(3, 2, replace=False)],
    "shuffled": shuffled,
    "vectors": lambda rng, p: p * rng.dirichlet([1, 2, 3]) * rng.multinomial(9, [0.2, 0.3, 0.5], 2),
    "unused": lambda rng, p: [rng.random(2), rng.random(2) * p[0]][1],
    "a short loop": lambda rng, p: sum(np.sin(p + rng.normal()) * rng.random(3) for _ in range(3)),
}
OTHERS = {
    "discrete": lambda rng, p: (
        rng.poisson(p) + rng.binomial(5, p / 4) + rng.choice(3, p=p / p.sum())
    ),
    "a branch": lambda rng, p: p * rng.random() if rng.random() < 0.5 else rng.normal(p),
    "types": lambda rng, p: (p.astype("f4") * rng.random(), rng.normal(), rng.poisson(2.0)),
}


def assert_same_stream(f, compiled, make, calls=5):
    ours, theirs = make(0), make(0)
    for k in range(calls):
        found, expected = compiled(ours, P + 0.1 * k), f(theirs, P + 0.1 * k)
        for a, b in zip(*[x if type(x) is tuple else [x] for x in (found, expected)], strict=True):
            assert (type(a), np.result_type(a)) == (type(b), np.result_type(b))
            assert_allclose(a, b, 1e-6 if np.result_type(a) == "f4" else 1e-12)
        assert same_state(state_of(ours), state_of(theirs))


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("name", [*DIFFERENTIABLE, *OTHERS])
def test_jit_draws_what_numpy_draws(name, make):
    f = {**DIFFERENTIABLE, **OTHERS}[name]
    compiled = ag.jit(f)
    assert_same_stream(f, compiled, make, 12)
    assert compiled.cache_info().misses == 1 + (name == "a branch")


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients_for_a_fixed_seed(name, make):
    def loss(rng, p):
        return np.sum(np.sin(DIFFERENTIABLE[name](rng, p)))

    slopes = [(loss(make(0), P + d) - loss(make(0), P - d)) / 2e-6 for d in 1e-6 * np.eye(3)]
    for transformed in (loss, ag.jit(loss)):
        value, gradient = ag.value_and_grad(transformed, 1)(make(0), P)
        assert_allclose(value, loss(make(0), P), 1e-12)
        assert_allclose(gradient, slopes, 1e-5, 1e-7)
    assert_same_stream(ag.grad(loss, 1), ag.jit(ag.grad(loss, 1)), make, 2)


def test_captured_and_global_generators_and_scipys_draws():
    def f(x):
        drawn = scipy.stats.norm.rvs(size=3, random_state=rng)
        return (
            x * rng.integers(5)
            + np.random.randn(3)
            + np.random.rand() * np.random.randint(4)
            + drawn
        )

    compiled, runs = ag.jit(f), []
    for each in (f, compiled):
        rng = np.random.default_rng(1)
        np.random.seed(2)
        runs.append([*[each(P) for _ in range(3)], [rng.random(), np.random.rand(), 0]])
    assert_allclose(*runs)
    assert compiled.cache_info()[:3] == (2, 1, 0)


def test_any_generator_can_be_passed_and_the_size_may_vary():
    def f(rng, x):
        return x + rng.standard_normal(x.shape)

    compiled = ag.jit(f)
    for n in range(2, 9):
        assert_allclose(*[each(np.random.default_rng(n), np.ones(n)) for each in (compiled, f)])
    assert compiled.cache_info().misses == 2


def test_a_generator_that_the_function_makes():
    seeded = ag.jit(lambda x: x * np.random.default_rng(3).random(3))
    assert_allclose([seeded(P), seeded(P)], [P * np.random.default_rng(3).random(3)] * 2)
    unseeded = ag.jit(lambda x: x * np.random.default_rng().random(3))
    with pytest.warns(UserWarning, match="no seed"):
        assert np.all(unseeded(P) != unseeded(P))


def test_a_draw_that_no_program_can_make_runs_eagerly():
    def f(rng, p):
        items = [0, 1, 2]
        rng.shuffle(items)
        return p[items] + rng.normal()

    with pytest.warns(UserWarning, match="draws random numbers"):
        assert_same_stream(f, ag.jit(f), np.random.default_rng)


def test_a_negative_scale_raises_and_draws_nothing():
    compiled, rng = ag.jit(lambda rng, p: rng.normal(0, p)), np.random.default_rng(0)
    compiled(rng, P)
    before = state_of(rng)
    with pytest.raises(ValueError, match="scale < 0"):
        compiled(rng, -P)
    assert same_state(before, state_of(rng))


def test_a_parameter_with_no_reparameterisation_is_refused():
    with pytest.raises(TypeError, match="beta"):
        ag.grad(lambda p: np.random.default_rng(0).beta(p, 1.0))(0.5)


@pytest.mark.filterwarnings("ignore:jit")
def test_a_loop_does_not_take_back_an_earlier_draw_that_was_not_recorded():
    def f(x, rng):
        x = x * rng.bytes(1)[0]
        for _ in range(2):
            x = x + 1
        return x

    ours, theirs = np.random.default_rng(0), np.random.default_rng(0)
    assert ag.jit(f)(np.ones(1), ours) == f(np.ones(1), theirs)
    assert ours.bit_generator.state == theirs.bit_generator.state


def test_a_draw_with_an_empty_size_is_an_array():
    draw = ag.jit(lambda mean, rng: rng.normal(mean[0], 1, size=()))
    assert type(draw(np.ones(1), np.random.default_rng(0))) is np.ndarray
