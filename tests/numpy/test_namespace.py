"""`autograd.numpy` is NumPy on plain arrays, and keeps the gradient where NumPy cannot."""

import importlib
import inspect
import pickle

import numpy as np
import pytest

import autograd as ag
import autograd.numpy as anp
from tests import checks

X = np.array([0.5, -1.25, 2.0])


@pytest.mark.parametrize("name", ["numpy", "numpy.linalg", "numpy.fft"])
def test_it_has_all_of_numpys_names(name):
    theirs, ours = importlib.import_module(name), importlib.import_module(f"autograd.{name}")
    starred = {}
    exec(f"from autograd.{name} import *", starred)
    assert set(starred) - {"__builtins__"} == set(theirs.__all__) == set(dir(ours))


def test_types_constants_and_submodules_are_numpys_own():
    for name in "ndarray float64 dtype pi newaxis errstate s_ mgrid lib testing ufunc".split():
        assert getattr(anp, name) is getattr(np, name)
    assert anp.linalg.LinAlgError is np.linalg.LinAlgError
    assert anp.linalg.__name__ == "autograd.numpy.linalg"
    with pytest.raises(AttributeError, match="float64"):
        anp.float_  # noqa: B018


def test_functions_and_ufuncs_look_like_numpys():
    assert isinstance(anp.add, np.ufunc) and anp.abs is anp.absolute
    assert (anp.add.nin, anp.add.identity, anp.add.__name__) == (2, 0, "add")
    assert anp.add == np.add and {np.add: 1}[anp.add] and anp.add != np.subtract
    assert inspect.signature(anp.sum) == inspect.signature(np.sum)
    for function in (anp.sin, anp.sum, anp.zeros, anp.linalg.norm):
        assert pickle.loads(pickle.dumps(function)) == function


def test_plain_calls_give_plain_results():
    def results(xp):
        return [
            *(xp.array([[1, 2]]), xp.zeros(2), xp.full(2, 3), xp.eye(2), xp.zeros_like(X)),
            *(xp.sum([1.0, 2.0]), xp.sin([1, 2]), xp.add.reduce([1, 2]), xp.r_[0:3, X]),
            *(xp.array(["a"]), xp.fromiter(range(3), float), xp.vectorize(abs)(X), xp.isscalar(1)),
        ]

    for found, expected in zip(results(anp), results(np), strict=True):
        assert type(found) is type(expected)
        np.testing.assert_array_equal(found, expected, strict=True)
    assert anp.asarray(X) is X


CALLS = [
    lambda x: anp.array([[x[0], 1.0], (x[1] * x[2], x[0])]),
    lambda x: (anp.array([x, x], complex, ndmin=3), anp.array(x[0]), anp.asarray([x[0]])),
    lambda x: (anp.asanyarray(x), anp.ascontiguousarray(x[0]), anp.asfortranarray([x, x])),
    lambda x: (anp.require([x, x], None, ["F", "W"]), anp.asarray_chkfinite([x[0], x[1]])),
    lambda x: (anp.full((2, 3), x), anp.full(2, x[0]), anp.full_like(X, x[1])),
    lambda x: anp.fromiter((y * y for y in x), float),
    lambda x: (anp.sum([x, x * x], axis=0), anp.mean([x[0], x[1]]), anp.max([x[0], 3 * x[2]])),
    lambda x: (anp.sin([x[0], x[1]]), anp.multiply([x[0], 2.0], (x[1], x[2]))),
    lambda x: anp.concatenate([[x[0]], [1.0, x[1]], X]),
    lambda x: anp.linalg.solve([[x[0], 1.0], [x[1], 4.0]], [1.0, x[2]]),
    lambda x: anp.dot([x[0], x[1]], b=[x[2], 1.0]),
    lambda x: (anp.pad(X, 1, constant_values=x[0]), anp.sum(X, initial=x[0])),
    lambda x: (anp.r_[x, 0, x[0], 0:2], anp.r_[x[0] : x[1] : 3j], anp.r_["0,2", x, X]),
    lambda x: (anp.c_[x, X], anp.c_[x[None], 1.0, x[0]]),
    lambda x: anp.vectorize(lambda a, b: (a * b, a))(x[:, None], b=X),
    lambda x: anp.apply_along_axis(lambda row: row * x, 0, np.eye(3)),
]


@pytest.mark.parametrize("fn", CALLS)
def test_tensors_in_places_that_numpy_does_not_dispatch(fn):
    checks.check_function(fn, X, order=1)


def test_arange_follows_its_start_and_step():
    checks.check_function(lambda x: anp.arange(x[0], 5.0, x[2]), X, batches=False)


BUFFERS = [
    lambda xp, **like: xp.zeros((2, 2), **like),
    lambda xp, **like: xp.ones((2, 2), np.float32, "F", **like),
    lambda xp, **like: xp.full((2, 2), 0.5, **like),
    lambda xp, **like: xp.eye(2, k=1, **like),
    lambda xp, **like: xp.identity(2, **like),
    lambda xp, **like: xp.empty((2, 1), **like),
]


@pytest.mark.parametrize("by_like", [False, True])
@pytest.mark.parametrize("create", BUFFERS)
def test_new_arrays_accept_writes_inside_a_transform(create, by_like):
    def fill(out, x):
        out[:, 0] = x[:2] * x[2]
        return out

    def fn(x):
        return fill(create(np, like=x) if by_like else create(anp), x)

    expected = fill(create(np), X)
    checks.assert_same(ag.jvp(fn, (X,), (X,))[0], expected)
    checks.assert_same(ag.vmap(fn)(X[None]), expected[None])
    checks.assert_same(ag.grad(fn)(X), np.array([2.0, 2.0, -0.75]))


def test_integer_buffers_are_tensors_only_where_they_must_be():
    def count(x):
        out = anp.zeros(2, int)
        out[1] = np.argmax(x)
        return out

    assert ag.vmap(count)(np.stack([X, -X])).tolist() == [[0, 2], [0, 1]]
    kinds = []
    ag.grad(lambda x: kinds.append(type(count(x))) or x)(X)
    assert kinds == [np.ndarray]


def test_array_copies_and_asarray_does_not():
    t = ag.Tensor(X)
    copy, same = anp.array(t), anp.asarray(t)
    t[0] = 9.0
    assert same is t and copy[0] == 0.5
    with pytest.raises(ValueError, match="copy"):
        anp.asarray(t, np.float32, copy=False)


def test_a_python_float_stays_weak_until_it_is_made_an_array():
    narrow = np.ones(2, np.float32)
    found = ag.jvp(lambda s: (anp.r_[s, narrow], anp.asarray(s) * narrow), (2.0,), (1.0,))[0]
    checks.assert_same(found, (np.r_[2.0, narrow], np.asarray(2.0) * narrow))
