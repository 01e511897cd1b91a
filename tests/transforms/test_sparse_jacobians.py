"""Sparse Jacobians and Hessians equal the dense ones, and have the computation's own pattern."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd.transforms import jacobians, sparsity

N = 150
X = np.random.default_rng(0).uniform(0.5, 2, N)
BAND = scipy.sparse.diags_array([1.0, -2, 1], offsets=[-1, 0, 2], shape=(N, N), format="csr")
PAIRS = np.random.default_rng(1).integers(N, size=(2, 200))


def buffered(u):
    out = np.zeros(N)
    for k in range(1, N - 1, 7):
        out[k] = u[k - 1] * u[k + 1]
    out[2:] += u[:-2] ** 2
    return out


def scattered(u):
    out = np.zeros(N)
    np.add.at(out, PAIRS[0], u[PAIRS[0]] * u[PAIRS[1]])
    return out


def stencil(u):
    grid = np.pad(u.reshape(10, 15), 1)
    return ((1 + grid[2:, 1:-1]) * grid[1:-1, 1:-1] + grid[1:-1, 2:] + grid[:-2, 1:-1]).ravel()


FUNCTIONS = {
    "a buffer": buffered,
    "scattered": scattered,
    "a stencil": stencil,
    "periodic": lambda u: np.roll(u, 1) * u**3 - np.roll(u, -1),
    "a sparse matrix": lambda u: BAND @ u**2,
    "a dense band": lambda u: BAND.toarray() @ u**2,
    "an arrow": lambda u: np.append(u**2 * u[0], np.sum(u**2)),
    "blocks": lambda u: ((m := u.reshape(-1, 5, 5)) @ m).ravel(),
    "reductions": lambda u: np.prod(u.reshape(-1, 3), 1) + np.max(u.reshape(3, -1) ** 2, 0) * 0,
    "a convolution": lambda u: np.convolve(u**2, [1, 0, -1.0], "valid"),
    "running sums": lambda u: np.cumsum(u.reshape(-1, 5) ** 2, 1).ravel(),
    "complex inside": lambda u: np.fft.fft(u.reshape(-1, 3) ** 2 * np.exp(0.3j)).real.ravel(),
    "constant": lambda u: np.ones(3),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_pattern_is_found_at_zero_and_serves_elsewhere(name, monkeypatch):
    monkeypatch.setattr(sparsity, "_MARKS", 2000)  # This makes it take several rounds.
    f = FUNCTIONS[name]
    sparse, dense = ag.jacobian(f, sparse=True), ag.jacobian(f)(X)
    first = sparse(np.zeros(N))
    assert_allclose(first.toarray(), ag.jacobian(f)(np.zeros(N)))
    monkeypatch.delattr(sparsity, "detected")
    found = sparse(X)
    assert type(found) is scipy.sparse.csr_array
    assert_allclose(found.toarray(), dense, atol=1e-12)
    assert found.nnz == first.nnz
    assert found.nnz == np.count_nonzero(dense) or name == "reductions"


def test_both_sides_of_a_selection_are_in_the_pattern():
    def f(u):
        return np.where(u[1:] > u[:-1], u[1:], np.maximum(u[:-1], 0))

    assert ag.jacobian(f, sparse=True)(-np.arange(9.0)).nnz == 16


def test_another_path_adds_to_the_pattern():
    def f(u, shift):
        return np.sort(u) ** 2 if u[0] > 0 else np.roll(u, shift)[shift:]

    sparse = ag.jacobian(f, sparse=True)
    for args in [(X, 0), (X[::-1], 0), (-X, 0), (-X, 2), (X[:9], 0), (X, 0)]:
        assert_allclose(sparse(*args).toarray(), ag.jacobian(f)(*args))


def test_a_given_pattern():
    f = FUNCTIONS["a sparse matrix"]
    for pattern in (BAND, BAND.toarray() != 0, BAND + BAND.T):
        assert_allclose(ag.jacobian(f, sparse=pattern)(X).toarray(), ag.jacobian(f)(X))
    with pytest.raises(ValueError, match=r"lacks the entry \(0, 2\)"):
        ag.jacobian(f, sparse=BAND.T)(X)
    with pytest.raises(ValueError, match="has shape"):
        ag.jacobian(f, sparse=np.eye(3))(X)


@pytest.mark.parametrize(
    "f",
    [
        lambda u: np.sum(100 * (u[1:] - u[:-1] ** 2) ** 2 + (1 - u[:-1]) ** 2),
        lambda u: np.sum(np.maximum(u[1:] - u[:-1], 0) ** 3 + abs(u[1:]) * np.exp(u[0])),
    ],
)
def test_hessians(f):
    found = ag.hessian(f, sparse=True)(X)
    assert_allclose(found.toarray(), ag.hessian(f)(X), atol=1e-10)
    assert found.nnz < 5 * N


def test_a_position_aux_and_an_outer_derivative():
    def f(scale, u):
        return scale * u[1:] * u[:-1], u.sum()

    matrix, (aux,) = ag.jacobian(f, 1, has_aux=True, sparse=True)(2.0, X)
    assert aux == X.sum() and matrix[0, 1] == 2 * X[0]
    total = ag.grad(lambda s: ag.jacobian(f, 1, has_aux=True, sparse=True)(s, X)[0].data.sum())
    assert total(2.0) == pytest.approx(X[1:].sum() + X[:-1].sum())


def test_what_is_not_a_vector_is_refused():
    with pytest.raises(TypeError, match="one argument"):
        ag.jacobian(np.sin, sparse=True)(np.ones((2, 2)))
    with pytest.raises(TypeError, match="ravel"):
        ag.jacobian(lambda u: np.outer(u, u), sparse=True)(X)


def test_a_tall_jacobian_takes_no_pass_for_each_row(monkeypatch):
    t = np.linspace(0, 1, 3000).reshape(2, -1)

    def f(p, q):
        return np.where(t > 0, p[0] * np.exp(-p[1] * t) + q * np.log(t + (t == 0)), 0)

    expected = ag.jacfwd(f, (0, 1))(np.array([1.0, 2]), 3.0)
    monkeypatch.delattr(jacobians, "_pulled_rows")
    for a, b in zip(ag.jacobian(f, (0, 1))(np.array([1.0, 2]), 3.0), expected, strict=True):
        assert_allclose(a, b)
    ag.testing.check_grads(ag.jacobian(f), (np.array([1.0, 2]), 3.0), order=1)


def test_a_nan_in_a_tall_jacobian_stays_in_its_entry():
    t = np.arange(200.0)
    with np.errstate(all="ignore"):
        found = ag.jacobian(lambda p: np.sqrt(p[0] * t) + p[1])(np.ones(2))
    assert_array_equal(np.argwhere(np.isnan(found)), [[0, 0]])


def test_a_sparse_hessian_at_a_tie():
    def f(x):
        pairs = x.reshape(-1, 2)
        return np.log(np.exp(pairs - pairs.max(1, keepdims=True)).sum(1)).sum() + pairs.max(1).sum()

    x = np.zeros(6)
    np.testing.assert_allclose(ag.hessian(f, sparse=True)(x).toarray(), ag.hessian(f)(x))
