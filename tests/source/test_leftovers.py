"""After a call that has converted a tracked value, what it has stored is plain data."""

import collections
import dataclasses
import pickle
import types

import numpy as np
import pytest

import autograd as ag
from tests import checks

X = np.array([0.3, -0.7, 1.1])
TRANSFORMS = {
    "grad": lambda fn: ag.grad(fn)(X),
    "jvp": lambda fn: ag.jvp(fn, (X,), (X,)),
    "jacfwd": lambda fn: ag.jacfwd(fn)(X),
    "hessian": lambda fn: ag.hessian(fn)(X),
    "jit(grad)": lambda fn: ag.jit(ag.grad(fn))(X),
    "grad(jit)": lambda fn: ag.grad(ag.jit(fn))(X),
}
every_transform = pytest.mark.parametrize("run", TRANSFORMS.values(), ids=TRANSFORMS)
pytestmark = pytest.mark.filterwarnings("ignore:jit.* runs eagerly")
Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Record:
    value: object


class Slotted:
    __slots__ = ("value",)


class Filter:
    def __init__(self):
        self.log, self.table, self.queue = [], {}, collections.deque()
        self.slotted = Slotted()

    def step(self, x):
        x = np.asarray(x)
        self.array, self.scalar, self.number = x * 2, x.sum(), float(x[0])
        self.zeros, self.signs = np.zeros_like(x), [np.floor(x)]
        self.log.append((x[1], Pair(x + 1, [x[2]])))
        self.table["nested"] = {"value": x**2}
        self.queue.append(types.SimpleNamespace(value=x / 2))
        self.slotted.value, self.record = -x, Record(x * 3)
        self.tail = self.array[1:]
        return np.sum(x**3)

    def contents(self):
        (element, (first, [second])), space = self.log[-1], self.queue[-1]
        direct = [self.array, self.scalar, self.number, self.zeros, *self.signs, self.tail]
        held = [self.table["nested"]["value"], space.value, self.slotted.value, self.record.value]
        return [*direct, element, first, second, *held]


@every_transform
def test_an_object_holds_what_it_would_after_a_plain_call(run):
    ours, theirs = Filter(), Filter()
    run(ours.step), theirs.step(X)
    assert list(map(type, ours.contents())) == list(map(type, theirs.contents()))
    checks.assert_same(pickle.loads(pickle.dumps(ours)).contents(), theirs.contents())
    ours.array[1] = 9
    assert ours.tail[0] == 9


@every_transform
def test_globals_cells_and_class_attributes(run, monkeypatch):
    monkeypatch.setitem(globals(), "LAST", None)
    cell = None

    class Shared:
        value = None

    def f(x):
        global LAST
        nonlocal cell
        LAST, cell, Shared.value = np.array(x), x * 2, x * 3
        return np.sum(x**3)

    run(f)
    found = [LAST, cell, Shared.value]
    assert set(map(type, found)) == {np.ndarray}
    checks.assert_same(found, [X, 2 * X, 3 * X])


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_it_is_plain_after_an_error_too(error):
    model = Filter()

    def f(x):
        model.step(x)
        raise error

    with pytest.raises(error):
        ag.grad(f)(X)
    assert ag.Tensor not in map(type, model.contents())


def test_a_call_that_converts_nothing_leaves_its_tensors():
    kept = []
    ag.grad(lambda x: kept.append(x * 2) or x.sum())(X)
    assert type(kept[0]) is ag.Tensor


def test_a_tensor_that_the_user_has_put_there_stays():
    model = Filter()
    model.mask = mask = ag.Tensor(np.ones(3))
    model.masks = [ag.Tensor(np.ones(3))]
    ag.grad(model.step)(X)
    assert model.mask is mask and type(model.masks[0]) is ag.Tensor


def test_an_inner_derivative_leaves_what_the_outer_one_tracks():
    def outer(x):
        box = types.SimpleNamespace()

        def inner(y):
            box.value = np.array(x * y)
            return y

        ag.grad(inner)(2.0)
        return box.value.sum()

    assert ag.grad(outer)(X).tolist() == [2, 2, 2]


def test_what_is_left_does_not_share_memory_with_a_pullback():
    box = types.SimpleNamespace()

    def f(x):
        box.value = np.exp(np.asarray(x))
        return box.value.sum()

    pull = ag.vjp(f, X)[1]
    box.value[:] = 0
    checks.assert_same(pull(1.0), [np.exp(X)])


def test_carried_state_is_quiet_and_a_stale_value_is_not():
    class Model:
        state, table = 0.0, None

        def carried(self, x):
            self.state = 0.5 * self.state + np.asarray(x)
            return self.state.sum()

        def cached(self, x):
            if self.table is None:
                self.table = np.exp(np.asarray(x))
            return self.table @ x

    model = Model()
    for _ in range(3):
        assert ag.grad(model.carried)(X).tolist() == [1, 1, 1]
    ag.grad(model.cached)(X)
    with pytest.warns(ag.GradientWarning, match="an earlier call"):
        ag.grad(model.cached)(X)
