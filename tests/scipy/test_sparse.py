import numpy as np
import pytest
import scipy.sparse as sp

import autograd as ag
from autograd.scipy import sparse
from tests import checks
from tests.sourceless import sourceless

RNG = np.random.default_rng(0)
DENSE = np.array([[1.0, 0, 2, 0], [0, 0, 0, 0], [0, -3, 4, 0]])


@pytest.mark.parametrize(
    "kind", [sp.csr_array, sp.csc_matrix, sp.coo_array, sp.dia_array, sp.lil_matrix, sp.dok_array]
)
def test_operators(kind):
    a = kind(DENSE)

    def fn(x, y):
        return a @ x, y @ a, a @ x[:, 0], y[0] @ a

    checks.check_function(fn, RNG.normal(size=(4, 2)), RNG.normal(size=(2, 3)), order=1)


def test_stacks_vectors_and_complex_values():
    a, x = DENSE * (1 + 2j), RNG.normal(size=(2, 4, 3))
    checks.assert_same(sparse.dot(sp.csr_array(a), x), a @ x)
    checks.assert_same(sparse.dot(x, sp.csr_array(a)), x @ a)
    checks.assert_same(sparse.dot(sp.coo_array(a[0]), x), a[0] @ x)
    checks.assert_same(sparse.dot(x, sp.coo_array(a[:, 2])), x @ a[:, 2])
    checks.check_function(lambda x: sparse.dot(sp.csr_array(a), x), x, order=1)


def test_the_matrix_may_change_after_use():
    a = sp.csr_array(([1.0, 2.0], [1, 0], [0, 2]), shape=(1, 2))

    def fn(x):
        y = a @ x
        a.sort_indices()
        a.data *= 10
        return y

    assert ag.grad(fn)(np.ones(2)).tolist() == [2, 1]


def test_unused_rows_add_nothing():
    gradient = ag.grad(lambda x: (sp.csr_array(DENSE) @ np.sqrt(x))[0])(np.array([1.0, 0, 1, 0]))
    assert gradient.tolist() == [0.5, 0, 1, 0]


def test_refusals():
    with pytest.raises(ValueError, match=r"\(3, 4\) and \(3,\)"):
        sp.csr_array(DENSE) @ ag.Tensor(np.ones(3))
    with pytest.raises(TypeError, match="tracked"):
        ag.grad(sourceless(lambda x: sp.csr_matrix(DENSE) * x))(np.ones(4))


def test_the_star_of_a_sparse_matrix_is_a_product_in_followed_code():
    checks.assert_same(ag.jacobian(lambda x: sp.csr_matrix(DENSE) * x)(np.ones(4)), DENSE)
