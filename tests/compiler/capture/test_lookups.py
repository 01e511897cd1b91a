"""A lookup raises its IndexError under `jit`, whether or not its result is used."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd as ag

TABLE = np.arange(6.0).reshape(3, 2)
X = np.array([1.0, 2.0, 3.0])


def written(x, i):
    x.copy()[i] = 0
    return 0


LOOKUPS = {
    "unused": lambda x, i: x[i] is None,
    "used by dead code": lambda x, i: np.sin(x[i]) is None,
    "of a constant": lambda x, i: TABLE[0, i].sum(),
    "a write": written,
}


@pytest.mark.parametrize("transform", [lambda f: f, ag.grad], ids=["value", "gradient"])
@pytest.mark.parametrize("name", LOOKUPS)
def test_an_index_error_picks_the_branch(name, transform):
    def f(x, i):
        try:
            return x.sum() + LOOKUPS[name](x, i)
        except IndexError:
            return -x.sum()

    compiled = ag.jit(transform(f))
    for i in map(np.array, ([1], [7], [-2], [-4], [2], [0, 1], [1, 1, 0], [1, 3, 0])):
        assert_array_equal(compiled(X, i), transform(f)(X, i))
    assert compiled.cache_info().hits >= 2


def test_a_batch_of_indices():
    compiled = ag.vmap(ag.jit(lambda i: (TABLE[i], i)[1]))
    assert_array_equal(compiled(np.array([[0], [2]])), [[0], [2]])
    with pytest.raises(IndexError):
        compiled(np.array([[0], [3]]))
