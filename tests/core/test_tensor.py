import copy
import math
import pickle
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd as ag
from tests.sourceless import sourceless


def write_element(t):
    plain = np.zeros(3)
    plain[0] = t[0]
    return plain


def write_slice(t):
    plain = np.zeros(3)
    plain[:] = t
    return plain


def add_to_plain(t):
    plain = np.zeros(3)
    plain += t
    return plain


CONVERSIONS = {
    "float": lambda t: float(t[0]),
    "complex": lambda t: complex(t[0]),
    "math": lambda t: math.sin(t[0]),
    "asarray": lambda t: np.asarray(t),
    "array of a list": lambda t: np.array([t[0], t[1]]),
    "float64": lambda t: np.float64(t[0]),
    "data": lambda t: t.data,
    "item": lambda t: t[0].item(),
    "tolist": lambda t: t.tolist(),
    "pickle": pickle.dumps,
    "dlpack": np.from_dlpack,
    "element": write_element,
    "slice": write_slice,
    "+=": add_to_plain,
    "percent": lambda t: "%f" % t[0],  # noqa: UP031
    "dot": lambda t: np.ones(3).dot(t),
    "sum of a list": lambda t: np.sum([t[0], t[1]]),
    "full": lambda t: np.full(3, t[0]),
    "Parameter": ag.Parameter,
}
NEVER_FOLLOWED = {"data", "pickle", "dlpack", "Parameter"}
X = np.array([1.0, 2.0, 3.0])


@pytest.mark.parametrize("name", sorted(CONVERSIONS.keys() - NEVER_FOLLOWED - {"percent"}))
def test_a_conversion_in_followed_code_keeps_the_gradient(name):
    def loss(t):
        return np.sum(np.abs(CONVERSIONS[name](t)) ** 2)

    value, gradient = ag.value_and_grad(loss)(X)
    slopes = [(loss(X + h) - loss(X - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
    np.testing.assert_allclose([value, *gradient], [loss(X), *slopes], rtol=1e-7)


@pytest.mark.parametrize("name", CONVERSIONS)
def test_a_conversion_is_refused_only_while_tracked(name):
    convert, w = CONVERSIONS[name], ag.Parameter(X)
    if name not in NEVER_FOLLOWED:
        convert = sourceless(convert)
    convert(ag.Tensor(X))
    convert(w)
    # From Python 3.15, `%` replaces any TypeError from `__float__` with one of its own.
    is_replaced = name == "percent" and sys.version_info >= (3, 15)
    for call in (
        lambda: ag.grad(convert)(X),
        lambda: ag.jvp(convert, (X,), (X,)),
        lambda: ag.grad(lambda: convert(w), w)(),
    ):
        with pytest.raises(TypeError, match="real number" if is_replaced else "stop_gradient"):
            call()
    cut = ag.grad(lambda t: (convert(ag.stop_gradient(t)), t.sum())[1])(X)
    assert_array_equal(cut, np.ones(3))


def test_text_comparisons_and_branches_work_on_tracked_values(capsys):
    def f(x):
        print(x, f"{x[0]:.2f}", repr(x))
        assert (x > 1).tolist() == [False, True, True]
        assert np.asarray(x.astype(int)).tolist() == [1, 2, 3]
        return x[0] * 2 if x[0] > 0 and x[1] else x[1]

    assert_array_equal(ag.grad(f)(X), [2, 0, 0])
    assert capsys.readouterr().out.startswith("[1. 2. 3.] 1.00 Tensor([1., 2., 3.]")


def test_clone_and_copies_are_differentiable_and_have_their_own_storage():
    def f(x):
        for duplicate in (x.clone(), copy.copy(x), copy.deepcopy(x)):
            duplicate *= 2
        return np.sum(x + duplicate + x.to("cpu"))

    assert_array_equal(ag.grad(f)(X), [4, 4, 4])
    t = ag.Tensor(X)
    assert t.device == "cpu" and not np.shares_memory(t.clone().data, t.data)


def test_a_tensor_that_outlives_its_call_is_a_constant():
    kept = []
    ag.grad(lambda x: kept.append(x * 3) or x)(2.0)
    assert float(kept[0]) == 6
    assert ag.grad(lambda x: x * kept[0])(1.0) == 6


def test_a_tensor_that_outlives_an_inner_call_is_still_tracked_by_the_outer():
    def f(a):
        kept = []
        ag.grad(lambda b: kept.append(a * b) or b)(a)
        return kept[0]

    assert ag.grad(f)(3.0) == 6


def test_stop_gradient_takes_a_tree_and_cuts_every_order():
    def f(x):
        cut = ag.stop_gradient({"a": [x], "text": "kept"})
        assert cut["text"] == "kept"
        return x * x * cut["a"][0]

    assert ag.grad(f)(3.0) == 18
    assert ag.grad(ag.grad(f))(3.0) == ag.jvp(ag.grad(f), (3.0,), (1.0,))[1] == 6


@pytest.mark.parametrize("by", [0, 1])
def test_python_floats_stay_weak(by):
    value, g = ag.value_and_grad(lambda x, s: np.sum(x * 2.0 * (s + 1) ** 2), by)(
        X.astype("f"), 0.5
    )
    assert value.dtype == np.float32 and g.dtype == ("f", "d")[by]
    assert_array_equal(g, [4.5, 36][by])
