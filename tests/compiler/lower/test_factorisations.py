"""Solvers and determinants in native code, against `numpy.linalg` and closed forms."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError, cholesky, det, inv, slogdet, solve

import autograd as ag
from autograd.kernels import cpu, linalg
from autograd.ops.linalg.solvers import triangular_product
from tests import checks
from tests.native import assert_raises_natively, in_native_code, natively, when_fuzzing

pytestmark = pytest.mark.usefixtures("native")
ORDINARY = np.eye(3) + 0.25


@pytest.fixture(autouse=True)
def _small_arrays_are_divided_among_threads(monkeypatch):
    if cpu.factorisations.library() is None:
        pytest.skip("NumPy's LAPACK goes by a name that we do not know")
    monkeypatch.setattr(cpu.tables, "GRAIN", 5000)
    monkeypatch.setattr(cpu.factorisations, "_LARGE", 70)


def with_pull(fn):
    """The results of `fn`, and the gradients of their dot products with `seeds`."""

    def both(xs, seeds):
        results, pull = ag.vjp(fn, *xs)
        return *results, *pull(seeds)

    return both


def check(fn, *xs, rtol=1e-10):
    rng, results = np.random.default_rng(1), fn(*xs)
    seeds = tuple(rng.normal(size=y.shape).astype(y.dtype) for y in results)
    expected = *results, *with_pull(fn)(xs, seeds)[len(results) :]
    for a, b in zip(natively(with_pull(fn), xs, seeds), expected, strict=True):
        np.testing.assert_allclose(a, b, 0, rtol * abs(b).max(), strict=True)


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "dtype"),
    [
        when_fuzzing((1, 1), (1,), "f8"),
        when_fuzzing((4, 4), (2, 4, 40), "f8"),
        ((20, 1, 8, 8), (3, 8, 2), "f8"),
        when_fuzzing((2, 40, 40), (40,), "f4"),
        ((75, 75), (75, 75), "f8"),
    ],
)
def test_values_and_gradients(a_shape, b_shape, dtype):
    rng, n = np.random.default_rng(0), a_shape[-1]
    noise = rng.normal(size=a_shape) / (4 * n**0.5)
    a = (np.eye(n)[rng.permutation(n)] + noise).astype(dtype)
    positive = (np.eye(n) + noise).astype(dtype)  # Its upper triangle must not be read.

    def fn(a, b, positive):
        return solve(a, b), inv(a), det(a), slogdet(a)[1] * slogdet(a)[0], cholesky(positive)

    b = rng.normal(size=b_shape).astype(dtype)
    check(fn, a, b, positive, rtol=1e-5 if dtype == "f4" else 1e-12)


@pytest.mark.parametrize("n", [3, 40])
def test_every_form_of_a_triangular_product(n):
    forms = [x + y + z for x in "LU" for y in "LUG" for z in "LUG"]
    part = {"L": np.tril, "U": np.triu, "G": np.asarray}
    x, y = np.random.default_rng(0).normal(size=(2, n, n))

    def fn(x, y):
        return [triangular_product(*pair, form) for pair in [(x, y), (x.T, y.T)] for form in forms]

    expected = [
        part[form[2]](part[form[0]](a) @ part[form[1]](b))
        for a, b in [(x, y), (x.T, y.T)]
        for form in forms
    ]
    np.testing.assert_allclose(natively(fn, x, y), expected, atol=1e-13)


@pytest.mark.parametrize("is_captured", [False, True])
def test_a_matrix_is_factored_once(is_captured):
    def loss(given, b):
        a = ORDINARY + np.tri(3) if is_captured else given.T
        return solve(a, b) @ solve(a, b * b) + inv(a)[0, 1] + det(a) + slogdet(a)[1]

    gradient, args = ag.grad(loss, (0, 1)), (ORDINARY + np.tri(3), np.ones(3))
    compiled = ag.jit(gradient)
    with in_native_code(calls=1):
        checks.assert_same(compiled(*args), gradient(*args))
        assert "\n  1 x subroutine: lu\n" in compiled.explain(*args)


@pytest.mark.parametrize("n", [when_fuzzing(3), 40])
def test_a_cholesky_factor_serves_a_solve_only_if_the_matrix_is_symmetric(n):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(2, n, n)) / n
    a, b = np.eye(n) * 2 + noise + noise.swapaxes(1, 2), rng.normal(size=(2, n, 1))
    a[1, 0, -1] += 0.5

    def loss(a):
        return np.log(cholesky(a).diagonal(0, 1, 2)).sum() + solve(a, b).sum()

    inverse = inv(np.tril(a) + np.tril(a, -1).swapaxes(1, 2))
    by_cholesky = np.tril(inverse) * (1 - np.eye(n) / 2)
    by_solve = -solve(a.swapaxes(1, 2), np.ones_like(b)) @ solve(a, b).swapaxes(1, 2)
    found = natively(ag.value_and_grad(loss), a)
    checks.assert_same(found, [loss(a), by_cholesky + by_solve])


def test_the_gradient_of_det_at_any_rank_and_scale():
    rng = np.random.default_rng(0)
    low_rank = [rng.integers(-3, 4, (4, r)) @ rng.integers(-3, 4, (r, 4)) for r in range(5)]
    graded = np.diag([1e120, 1e120, 1e-20, 1e50]) @ low_rank[4]
    a = np.array([*low_rank, low_rank[3] + 1e-9 * low_rank[4], graded, np.diag([2.0, 0, 3, 4])])
    expected = np.empty_like(a)
    for i, j in np.ndindex(4, 4):
        expected[:, i, j] = (-1) ** (i + j) * det(np.delete(np.delete(a, i, 1), j, 2))
    gradient = ag.grad(lambda a: det(a).sum())
    found = natively(gradient, a)
    np.testing.assert_allclose(found, expected, 1e-11, 1e-11)
    np.testing.assert_allclose(found[-2], expected[-2], 1e-11)
    a[0, 0, 0] = np.inf
    assert np.isnan(natively(gradient, a)[0]).all()


@pytest.mark.parametrize("fn", [lambda a: solve(a, a[0]), inv, cholesky])
@pytest.mark.parametrize("n", [3, 12])
def test_one_bad_matrix_raises(fn, n):
    compiled, a = ag.jit(lambda a: fn(a * 2) * 2), np.tile(np.eye(n), (30, 1, 1))
    compiled(a)
    a[-1, :2, :2] = 2
    assert_raises_natively(LinAlgError, compiled, a)


def test_doubtful_tiny_matrices_get_numpys_verdict():
    rng = np.random.default_rng(0)
    thin = rng.integers(-9, 10, (100, 3, 2)) / 10
    odd = [np.where(np.eye(3), x, ORDINARY) for x in (np.nan, np.inf)]
    a = np.array([*(thin @ thin.swapaxes(1, 2)), *odd])

    def fn(a):
        return *slogdet(a), det(a), ag.grad(lambda a: slogdet(a)[1].sum())(a)

    with np.errstate(all="ignore"):
        expected = fn(a)
    assert 0 < np.count_nonzero(expected[0]) < len(a)
    found = natively(fn, a)
    np.testing.assert_allclose(found[:3], expected[:3], 1e-12)
    np.testing.assert_array_equal(np.isnan(found[3][:-2]), np.isnan(expected[3][:-2]))


def test_numpy_is_called_where_lapack_cannot_be_found(monkeypatch):
    monkeypatch.setattr(cpu.factorisations, "library", lambda: linalg.lapack.find(["no_such"]))
    compiled = ag.jit(lambda a: inv(a * 2))
    with in_native_code(calls=1):
        checks.assert_same(compiled(ORDINARY), inv(ORDINARY * 2))
        assert "NumPy: inv" in compiled.explain(ORDINARY)


def test_new_sizes_need_no_compiler(monkeypatch):
    def fn(a, i):
        return solve(a, cholesky(a))[i]

    natively(fn, np.tile(np.eye(70), (3, 1, 1)), np.zeros(90, int))
    monkeypatch.setattr(cpu.toolchain, "load", None)
    natively(fn, np.tile(np.eye(80), (5, 1, 1)), np.zeros(100, int))
