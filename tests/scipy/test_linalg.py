import numpy as np
import pytest
import scipy.linalg

import autograd as ag
from autograd.scipy import linalg
from tests import checks

STRUCTURES = ["gen", "sym", "her", "pos"]
if "assume_a" in scipy.linalg.inv.__doc__:
    STRUCTURES += ["diagonal", "tridiagonal", "upper triangular"]

CASES = {
    **{f"solve {s}": lambda a, b, s=s: linalg.solve(a, b, assume_a=s) for s in STRUCTURES},
    "solve, lower": lambda a, b: linalg.solve(a, b[:, 0], lower=True, assume_a="sym"),
    "solve, transposed": lambda a, b: linalg.solve(a.real, b.real, transposed=True),
    "inv": lambda a, b: linalg.inv(a),
    "det": lambda a, b: linalg.det(a),
    "triangular": lambda a, b: linalg.solve_triangular(a, b[:, 0]),
    "triangular, T": lambda a, b: linalg.solve_triangular(a, b, "T", True, True),
    "triangular, C": lambda a, b: linalg.solve_triangular(a, b, trans=2),
    "cholesky": lambda a, b: linalg.cholesky(a),
    "cho_solve": lambda a, b: linalg.cho_solve(linalg.cho_factor(a), b),
    "cho_solve, lower": lambda a, b: linalg.cho_solve((a, True), b[:, 0]),
    "banded": lambda a, b: linalg.solve_banded((1, 1), a + np.array([[0], [6], [0]]), b),
    "banded, upper": lambda a, b: linalg.solve_banded((0, 1), a[:2] + 2, b[:, 0]),
    "sylvester": lambda a, b: linalg.solve_sylvester(a, a[:2, :2], b),
    "lyapunov": lambda a, b: linalg.solve_continuous_lyapunov(a, b @ b.T),
    "sqrtm": lambda a, b: linalg.sqrtm(a),
    "expm": lambda a, b: linalg.expm(a),
    "block_diag": lambda a, b: linalg.block_diag(a, b[0], 2.0, b),
}


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("name", CASES)
def test_functions(name, dtype):
    rng = np.random.default_rng(0)
    a, b = checks.draw(rng, (3, 3), dtype, -0.5, 0.5), checks.draw(rng, (3, 2), dtype)
    a[np.diag_indices(3)] = 2, 2.5, 3
    checks.check_function(CASES[name], a, b, order=1)


def test_the_complex_root_of_a_real_matrix():
    checks.check_function(lambda a: linalg.sqrtm(a + a.T), np.array([[1, 0.3], [0.2, -2]]))


@pytest.mark.filterwarnings("ignore:Matrix is singular")
def test_a_singular_root_has_no_finite_gradient():
    assert not np.isfinite(ag.grad(linalg.sqrtm)(np.diag([1.0, 0.0]))).all()


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_expm_at_any_size_of_seed(scale):
    a, e = np.random.default_rng(0).normal(size=(2, 3, 3))
    expected = scipy.linalg.expm_frechet(a.T, e)[1]
    np.testing.assert_allclose(ag.vjp(linalg.expm, a)[1](e * scale)[0] / scale, expected, 1e-12)


def test_what_is_not_read_or_not_used_adds_nothing():
    a, b = np.array([[4.0, -1], [1, 9]]), np.array([[1.0, np.nan], [2, 1]])

    def first_column(a):
        with np.errstate(invalid="ignore"):
            return linalg.solve_triangular(np.sqrt(a), b, lower=True, check_finite=False)[:, 0]

    expected = ag.grad(lambda a: np.linalg.solve(np.tril(np.sqrt(abs(a))), b[:, 0]))(a)
    np.testing.assert_allclose(ag.grad(first_column)(a), expected)


def test_refusals():
    t = ag.Tensor(np.eye(2))
    with pytest.raises(ValueError, match="infs or NaNs"):
        linalg.solve_triangular(t, [np.nan, 1])
    with pytest.raises(ValueError, match="incompatible"):
        linalg.cho_solve((t, True), np.ones(3))
    with pytest.raises(ValueError, match="square"):
        linalg.expm(t[:1])
    with pytest.raises(np.linalg.LinAlgError):
        linalg.solve_triangular(t * 0, np.ones(2))
    with pytest.raises(NotImplementedError, match="qz"):
        ag.grad(lambda a: linalg.qz(a, a)[0].sum())(np.eye(2))
