import copy
import pickle
import typing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd as ag


def test_it_copies_its_array():
    array = np.ones(2)
    w = ag.Parameter(array)
    array[0] = 5
    w[1] = 7
    assert w.tolist() == [1, 7] and array.tolist() == [5, 1]


def subtract(w):
    w -= 1


def write_twice(w):
    w[0] = 0
    w[1] = 0


@pytest.mark.parametrize("size", [3, 20_000])
@pytest.mark.parametrize("update", [subtract, write_twice, lambda w: w.assign(w * 0)])
def test_an_update_leaves_a_live_pullback_alone(size, update):
    w, other = ag.Parameter(np.full(size, 3.0)), ag.Parameter(np.full(size, 2.0))
    w[0], other[0] = 3, 2  # so that the next write would be made in place, if it could
    pull = ag.vjp(lambda: np.sum(w * w * other), weights=w)[1]
    update(w)
    update(other)
    assert w[1] != 3
    assert_array_equal(pull(1.0)[1], np.full(size, 12))


def test_updates_keep_the_dtype_and_check_the_shape():
    w = ag.Parameter(np.ones(2, "f"), name="w")
    w -= np.ones(2)
    w.assign([1, 2])
    assert isinstance(w, ag.Parameter) and w.dtype == np.float32 and w.tolist() == [1, 2]
    with pytest.raises(ValueError, match=r"\(3,\).*'w'.*\(2,\)"):
        w.assign(np.ones(3))
    with pytest.raises(TypeError, match="complex"):
        w.assign(np.ones(2) * 1j)
    with pytest.raises(TypeError, match="while its gradient is being taken"):
        ag.grad(lambda: subtract(w), w)()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_another_weight(duplicate):
    w = ag.Parameter([1.0, 2.0], name="w")
    w.register_hook(lambda g: g * 0)
    frozen = ag.Parameter(1.0, requires_grad=False)
    twin, again, still = duplicate([w, w, frozen])
    assert twin is again and twin.name == "w" and not still.requires_grad
    assert_array_equal(ag.grad(lambda: np.sum(w * twin * twin), twin)(), [2, 8])
    assert len({w, twin, again}) == 2


@pytest.mark.parametrize("derive", [lambda w: w.T, lambda w: w * 2, lambda w: np.tanh(w)[::-1]])
def test_a_value_made_from_a_weight_beforehand_is_refused(derive):
    w, other = ag.Parameter(np.eye(2), name="w"), ag.Parameter(1.0)
    tied = derive(w)
    for loss in (lambda: w * tied, lambda: tied, lambda: w * np.asarray(tied)):
        with pytest.raises(ValueError, match="'w' outside"):
            ag.grad(loss, w)()
    with pytest.raises(ValueError, match="'w' outside"):
        ag.grad(lambda t: np.sum(t * w), 0, w)(tied)
    assert_array_equal(ag.grad(lambda: np.sum(w * ag.stop_gradient(tied)), w)(), tied.data)
    assert ag.grad(lambda: np.sum(other * tied), other)() == tied.data.sum()


def test_what_a_worker_thread_makes_from_a_weight_is_refused():
    w = ag.Parameter(np.ones(2), name="w")
    with ThreadPoolExecutor(1) as pool:
        for work in (lambda x: w * 2, lambda x: w * x):
            with pytest.raises(ValueError, match="another thread"):
                ag.grad(lambda x, work=work: np.sum(x * pool.submit(work, x).result()), 0, w)(1.0)
        assert ag.grad(lambda x: pool.submit(lambda: x * x).result())(3.0) == 6


def test_a_subclass_may_be_generic():
    T = typing.TypeVar("T")

    class Tagged(typing.Generic[T], ag.Parameter):
        pass

    w = Tagged[int]([1.0, 2.0])
    np.testing.assert_array_equal(ag.grad(lambda: (w * w).sum(), None, w)(), [2, 4])
