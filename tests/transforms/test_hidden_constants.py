"""Values that were computed from the inputs somewhere else, and so enter a call as constants."""

import dataclasses
import functools
import math
import multiprocessing
import pickle
import threading
import warnings

import numpy as np
import pytest
import scipy.stats

import autograd as ag

X = np.array([1.0, 2.0])
BY_WEIGHT = {
    "grad": ag.grad,
    "jit": lambda fn, w: ag.jit(ag.grad(fn, w)),
    "vjp": lambda fn, w: lambda: ag.vjp(fn, weights=w)[1](1.0),
    "jacrev": lambda fn, w: ag.jacrev(fn, weights=w),
    "jacfwd": lambda fn, w: ag.jacfwd(fn, weights=w),
    "hessian": lambda fn, w: ag.hessian(fn, weights=w),
}
BY_ARGUMENT = {
    "grad": ag.grad,
    "jit": lambda fn: ag.jit(ag.grad(fn)),
    "jvp": lambda fn: lambda x: ag.jvp(fn, (x,), (x,)),
    "hessian": ag.hessian,
}
USES = {
    "alone": lambda table, w: np.sum(table),
    "mixed": lambda table, w: np.sum(table[::-1] * w),
    "mapped": lambda table, w: ag.vmap(lambda x: x * table[0])(X).sum(),
}
pytestmark = pytest.mark.filterwarnings("ignore:jit.*runs eagerly")


@pytest.mark.parametrize("transform", BY_WEIGHT.values(), ids=BY_WEIGHT)
@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_value_cached_from_a_weight_warns(transform, use):
    w = ag.Parameter(X, name="w")
    table = functools.cache(lambda: np.exp(w))
    holder = {}

    def loss():
        return use(holder.setdefault("table", table()), w)

    gradient = transform(loss, w)
    gradient()
    for _ in range(2):
        with pytest.warns(ag.GradientWarning, match="from the weight 'w'") as said:
            gradient()
        assert __file__ in {each.filename for each in said}
        w -= 0.1


@pytest.mark.parametrize("transform", BY_ARGUMENT.values(), ids=BY_ARGUMENT)
def test_a_value_cached_from_an_argument_warns_at_the_same_point_only(transform):
    memo = {}

    def loss(x):
        if "y" not in memo:
            memo["y"] = np.zeros_like(x)
            memo["y"][0] = x[0] ** 2
        return memo["y"][0] * x.sum()

    gradient = transform(loss)
    gradient(X)
    with pytest.warns(ag.GradientWarning, match="from an equal argument"):
        gradient(X.copy())
    gradient(X + 1)


def test_a_cache_within_one_outer_call_warns():
    memo = {}
    inner = ag.grad(lambda x: np.sum(memo.setdefault("y", x * x) * x))
    with pytest.warns(ag.GradientWarning):
        ag.grad(lambda x: np.sum(inner(x) + inner(x)))(X)


def test_carried_state_logs_and_deliberate_constants_are_quiet():
    w, head = ag.Parameter(X), ag.Parameter(X)
    state, losses, kept = {"h": X, "buffer": ag.Tensor(X)}, [], {}

    def loss(previous):
        state["h"] = np.tanh(w * state["h"])
        state["buffer"][0] = w[0]
        kept.setdefault("anchor", ag.stop_gradient(w * 2))
        kept.setdefault("features", w * 3)
        total = np.sum(state["h"] * head * kept["anchor"] * previous + state["buffer"])
        if losses and abs(total - losses[-1]) < 1e-30 * float(np.mean(np.stack(losses))):
            raise AssertionError
        losses.append(total)
        return total

    for _ in range(3):
        ag.grad(loss, [w, head])(losses[-1] if losses else 1.0)
    assert ag.grad(lambda: np.sum(head * kept["features"]), head)().tolist() == [3, 6]


@dataclasses.dataclass
class Kernel:
    log_scale: float
    factor: np.ndarray = dataclasses.field(init=False)

    def __post_init__(self):
        self.scale, self.jitter = math.exp(self.log_scale), 0.5
        self.noise = np.random.normal(size=2)
        self.nested = {"scales": [self.scale * X]}
        self.prior = scipy.stats.norm(self.log_scale)
        self.closure = lambda x: x * self.log_scale
        self.factor = X * self.log_scale


class Scaled(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.double = 2 * self["x"]


@pytest.mark.parametrize("wrap", [lambda fn: fn, ag.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(
    "read",
    [
        lambda k: k.scale**2,
        lambda k: k.log_scale * math.sqrt(k.scale),
        lambda k: k.log_scale + k.nested["scales"][0].sum(),
        lambda k: k.log_scale + k.prior.logpdf(0.0),
        lambda k: k.closure(k.log_scale),
        lambda k: k.factor.sum(),
    ],
)
def test_an_attribute_from_post_init_warns_when_it_is_used(wrap, read):
    gradient, kernel = wrap(ag.grad(lambda pair: read(pair[0]))), Kernel(0.5)
    for _ in range(2):
        with pytest.warns(ag.GradientWarning, match="Kernel.* was computed from other fields"):
            gradient([kernel])


def test_other_constructors_and_transforms_warn_too():
    with pytest.warns(ag.GradientWarning, match="Scaled.double"):
        ag.jvp(lambda p: p.double, (Scaled(x=1.0),), (Scaled(x=1.0),))
    with pytest.warns(ag.GradientWarning, match="Scaled.double"):
        ag.vmap(lambda p: p["x"] * p.double)(Scaled(x=X))


def test_an_attribute_that_is_unused_or_not_derived_is_quiet():
    kernel = Kernel(0.5)
    before = np.random.get_state()[2]
    gradient = ag.grad(lambda k: k.log_scale * (k.jitter + k.noise[0]))(kernel)
    assert gradient.log_scale == 0.5 + kernel.noise[0] and np.random.get_state()[2] == before
    assert type(gradient.scale) is float


INHERITED = ag.Parameter(X, name="w")


def total(w=INHERITED):
    return np.sum(w**2)


def total_as_a_float(w):
    return float(total(w))


@pytest.fixture(scope="module")
def pool():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about a fork beside threads
        with multiprocessing.get_context("fork").Pool(1) as pool:
            yield pool


@pytest.mark.parametrize(
    "job", [(total, (INHERITED,)), (total_as_a_float, (INHERITED,)), (total, ())]
)
def test_a_weight_that_a_process_pool_uses_warns(pool, job):
    with pytest.warns(ag.GradientWarning, match="'w' was used in another process"):
        ag.grad(lambda: pool.apply(*job) + INHERITED.sum(), INHERITED)()


def test_other_weights_and_other_pickles_are_quiet(pool):
    w = ag.Parameter(X)

    def loss():
        saver = threading.Thread(target=pickle.dumps, args=(w,))
        saver.start()
        saver.join()
        return w.sum() * pool.apply(total, (INHERITED,))

    assert ag.grad(loss, w)().tolist() == [5, 5]


@pytest.mark.parametrize("transform", [ag.grad, ag.jacrev, ag.jacfwd])
def test_weights_that_the_function_never_reaches_warn(transform):
    used, stale = ag.Parameter(1.0), ag.Parameter(1.0)
    with pytest.warns(ag.GradientWarning, match="none of the requested weights") as heard:
        assert transform(lambda: used * 2, [stale])() == (0,)
    assert [each.filename for each in heard] == [__file__]


def test_weights_whose_gradient_is_rightly_zero_are_quiet():
    w, spare, frozen = ag.Parameter(1.0), ag.Parameter(1.0), ag.Parameter(1.0, requires_grad=False)
    for fn in [
        lambda: ag.stop_gradient(w),
        lambda: 0.0 if w > 0 else w,
        ag.jit(lambda: np.round(w)),
        ag.grad(lambda: 3 * w, w),
    ]:
        assert ag.grad(fn, [w, spare])() == ag.grad(fn, [w, spare])() == (0, 0)
    assert ag.grad(lambda: w * 2, frozen)() == 0
