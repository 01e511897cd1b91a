"""The call that finds out that it cannot be compiled behaves like any other call."""

import collections
import dataclasses
import types

import numpy as np
import pytest
import scipy.optimize

import autograd as ag
import autograd.numpy as anp
from tests.compiler.same import X, assert_identical

pytestmark = pytest.mark.filterwarnings("ignore:jit.*runs eagerly")


@dataclasses.dataclass
class Holder:
    w: np.ndarray


def edit_the_argument(p, q):
    p["w"] = p["w"] - 1
    return np.sum(q["w"])


def append(p, q):
    p["log"].append(p["w"] * 2)
    return len(q["log"]) * p["w"]


def edit_a_field(p, q):
    p["held"].w = p["held"].w * 3
    return q["held"].w + 0


def write_in_place(p, q):
    p["log"].append(1)
    p["w"][0] = 9
    return q["w"].sum()


def compare(p, q):
    return p["w"] * (p is q)


@pytest.mark.parametrize("fn", [edit_the_argument, append, edit_a_field, write_in_place, compare])
@pytest.mark.parametrize("way", ["twice", "captured first", "captured second"])
def test_a_container_that_arrives_by_two_ways_is_one_container(fn, way):
    def outcome(wrap):
        state = {"w": X.copy(), "log": [], "held": Holder(X.copy())}
        if way == "twice":
            wrapped, args = wrap(fn), (state, state)
        else:
            first = way == "captured first"
            wrapped, args = wrap(lambda p: fn(state, p) if first else fn(p, state)), (state,)
        return [wrapped(*args) for _ in range(3)], state

    assert_identical(outcome(ag.jit), outcome(lambda same: same))


def test_a_shared_container_that_is_only_read_stays_compiled():
    state = {"w": X}
    compiled = ag.jit(lambda p, q: p["w"] * q["w"] + state["w"])
    for _ in range(2):
        assert_identical(compiled(state, state), X * X + X)
    assert compiled.cache_info().hits == 1


def test_a_container_that_is_returned_is_the_callers_own():
    compiled = ag.jit(lambda p, rest: (p["inner"], rest, p["inner"][0] * 2))
    for _ in range(2):
        inner, rest = [X], []
        found = compiled({"inner": inner}, rest=rest)
        assert found[0] is inner and found[1] is rest
    assert compiled.cache_info().hits == 1


def outliving(x):
    kept = []
    ag.grad(lambda y: kept.append(y * y) or y.sum())(x)
    return kept[0].data


def in_an_object_array(x):
    box = np.empty(1, object)
    box[0] = x * 2
    return box


KEEPERS = {
    "view of a buffer": (lambda x: anp.zeros((2, 2))[0], lambda y: y),
    "view of a copy": (lambda x: (x * 2)[1:], lambda y: y),
    "traced index": (lambda x: np.outer(x, x)[x.argmax()], lambda y: y),
    "object array": (in_an_object_array, lambda y: y[0]),
    "exception": (lambda x: ValueError(x * 2), lambda y: y.args[0]),
    "namespace": (lambda x: types.SimpleNamespace(y=x * 2), lambda y: y.y),
    "user dict": (lambda x: collections.UserDict(y=x * 2), lambda y: y["y"]),
    "result": (lambda x: scipy.optimize.OptimizeResult(x=x * 2), lambda y: y.x),
    "method": (lambda x: (x * 2).sum, lambda y: y()),
    "keyword default": (lambda x: lambda *, y=x * 2: y, lambda y: y()),
    "inner transform": (outliving, lambda y: y),
}


@pytest.mark.parametrize(("keep", "find"), KEEPERS.values(), ids=KEEPERS)
def test_no_tensor_is_left_behind(keep, find):
    log = []

    def fn(x):
        log.append(keep(x))
        return keep(x)

    result = ag.jit(fn)(X)
    assert_identical([find(result), find(log[0])], [find(keep(X))] * 2)


def test_an_error_holds_plain_values():
    calls = []

    def fn(x):
        calls.append(1)
        raise ValueError(x * 2)

    with pytest.raises(ValueError) as caught:
        ag.jit(fn)(X)
    assert_identical(caught.value.args[0], X * 2)
