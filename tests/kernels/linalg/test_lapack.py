import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
from autograd.kernels.linalg import lapack

pytestmark = pytest.mark.skipif(lapack.find(["dgesv_"]) is None, reason="NumPy hides its LAPACK")
A, B = np.random.default_rng(0).normal(size=(2, 60, 60))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("forms", ["LGG", "UGL", "LUU", "ULG"])
def test_triangular_products(forms, order):
    first, second, result = ({"L": np.tril, "U": np.triu, "G": np.copy}[form] for form in forms)
    found = lapack.triangular_product(A.copy(order), B, forms)
    assert_allclose(found, result(first(A) @ second(B)), atol=1e-12)


def test_the_inverse_of_a_triangle():
    a = A + 10 * np.eye(60)
    assert_allclose(lapack.invert_lower(a), np.linalg.inv(np.tril(a)), atol=1e-12)
    assert lapack.invert_lower(np.zeros((60, 60))) is None


def test_backward_factors_nothing_again(monkeypatch):
    def fn(a, b):
        logs = np.linalg.slogdet(a)[1] + np.log(abs(np.linalg.det(a)))
        return np.sum(np.linalg.solve(a, b) * B[0]) + logs / 2

    inverse, (value, pull) = np.linalg.inv(A), ag.vjp(fn, A, B[1])
    assert_allclose(value, fn(A, B[1]))
    assert_allclose(lapack.slogdet(A)[0], np.linalg.slogdet(A))
    for name in ("solve", "inv", "svd"):
        monkeypatch.delattr(np.linalg, name)
    to_a, to_b = pull(1.0)
    assert_allclose(to_b, inverse.T @ B[0])
    assert_allclose(to_a, inverse.T - np.outer(to_b, inverse @ B[1]))


def test_a_singular_matrix_raises_numpys_error():
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        ag.grad(lambda a: np.linalg.solve(a, B).sum())(np.zeros((60, 60)))
