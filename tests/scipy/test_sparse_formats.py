"""Each format's operations, held to SciPy's values and to a central difference of them."""

import zlib

import numpy as np
import pytest
import scipy.sparse as sp

import autograd as ag
from tests import checks
from tests.scipy.catalogue.sparse import DENSE, FORMATS, V, X, matrix
from tests.scipy.test_catalogue import ONE_IN


def arrays(*matrices):
    return [m.toarray() if sp.issparse(m) else np.asarray(m) for m in matrices]


def conversions(kind, v):
    return arrays(*[matrix(v, kind).asformat(format) for format in FORMATS])


def products(kind, v):
    a, x = matrix(v, kind), X * v[0]
    return arrays(a @ x, x[:3].T @ a, a @ X, a.dot(X[:, 0]), X[:3, 0] @ a, a @ a.T)


def sums(kind, v):
    a, c = matrix(v, kind), kind(DENSE)
    return arrays(a + c, c - a, a.multiply(c), v[1] * c, a / v[0], -a, a + DENSE)


def reductions(kind, v):
    a = matrix(v, kind)
    return arrays(a.sum(), a.sum(axis=0), a.mean(axis=1), a.diagonal(1), a.trace())


def selections(kind, v):
    a = matrix(v, kind)
    return arrays(a[0, 1], a[1:, :3], a[::2], a[[2, 0]], a[:, [1, 0, 1]], a[[0, 1], [1, 2]])


def assignments(kind, v):
    a = kind(DENSE)
    a[0, 1] = v[1]
    a[2, 2] += v[0]
    a[[1, 0], [0, 3]] = v[1:3]
    a[2, :2] = v[1]
    a.setdiag(v[:2])
    return a.tocsr().toarray()


def unsorted(kind, v):
    a = kind((2 * v, [3, 1, 3, 0, 2, 0], [0, 3, 3, 6]), shape=(3, 4))
    found = arrays(a + a, a.diagonal(1), a[[0, 2], [3, 0]], a.tobsr((1, 2)), a @ a.T)
    a.sum_duplicates()
    return [*found, a.toarray()]


def blocks(kind, v):
    a = matrix(v, kind).tobsr((1, 2))
    a.eliminate_zeros()
    return arrays(a + a, a.T @ a, a @ X, a.diagonal())


def elementwise(kind, v):
    a = matrix(v, kind)
    return arrays(
        a.power(2), np.sin(a), a.multiply(DENSE[0]), a.max(), a.maximum(kind(DENSE - 0.1))
    )


CASES = [
    (check, f"{format}_{family}")
    for checked, formats in [
        ((conversions, products, sums, reductions), FORMATS),
        ((selections, assignments), ["csc", "csr", "dok", "lil"]),
        ((unsorted, blocks, elementwise), ["csr"]),
    ]
    for check in checked
    for format in formats
    for family in ("array", "matrix")
    if zlib.crc32(f"{check.__name__} {format} {family}".encode()) % ONE_IN == 0
]


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("check, name", CASES)
def test_values_and_slopes(check, name):
    def f(v):
        return np.concatenate([np.ravel(y) for y in check(getattr(sp, name), v)])

    direction, step = np.cos(np.arange(6.0)), 1e-6
    value, tangent = ag.jvp(f, (V,), (direction,))
    checks.assert_same(value, f(V))
    slope = (f(V + step * direction) - f(V - step * direction)) / (2 * step)
    np.testing.assert_allclose(tangent, slope, atol=1e-7)
