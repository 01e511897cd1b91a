"""What the catalogue does not show about the rules that rest on SciPy's own answers."""

import numpy as np
import pytest
import scipy.linalg as la

import autograd as ag
from autograd.scipy import linalg
from tests import checks
from tests.scipy.catalogue.linalg import COLUMNS, SPIRAL, A, P, V


def first_order(f, *args):
    ag.testing.check_grads(f, args, order=1)


@pytest.mark.parametrize(
    "f", [lambda a: la.lu_solve(la.lu_factor(a), V), lambda a: la.eigvalsh(A, a)]
)
def test_jit_and_vmap(f):
    gradient, stack = ag.grad(lambda a: (f(a) ** 2).sum()), np.stack([P, P.T + 1])
    expected, compiled = np.stack([gradient(a) for a in stack]), ag.jit(gradient)
    checks.assert_same(ag.vmap(gradient)(stack), expected)
    checks.assert_same(np.stack([compiled(a) for a in stack]), expected)
    assert compiled.cache_info().eager == 0


def test_our_module_has_the_functions_that_are_followed():
    checks.assert_same(ag.grad(lambda a: linalg.eigvalsh(a).sum())(P), np.eye(3))
    checks.assert_same(linalg.eigvalsh(P), la.eigvalsh(P))


@pytest.mark.parametrize("f", [la.lu_factor, la.qr, la.svd, la.eigh, la.eig, la.pinv, la.polar])
def test_single_precision_and_empty_matrices(f):
    a = P.astype(np.float32)
    checks.assert_same(ag.jvp(f, (a,), (a,))[0], f(a))
    if f is not la.polar:
        checks.assert_same(ag.vjp(f, A[:0, :0])[0], f(A[:0, :0]))


def test_a_norm_is_a_python_float_as_in_scipy():
    x = V.astype(np.float32)
    assert ag.vjp(lambda x: x / la.norm(x), x)[0].dtype == np.float32


def test_nothing_is_overwritten():
    a = np.asfortranarray(P)
    first_order(lambda a: la.lu_factor(a.copy(), overwrite_a=True)[0], a)
    np.testing.assert_array_equal(a, P)
    with pytest.raises(TypeError, match="dpotrf"):
        ag.grad(lambda a: la.lapack.dpotrf(a, overwrite_a=True)[0].sum())(a)


def test_repeated_eigenvalues():
    gradient = ag.grad(lambda a: la.eigh(a, 2 * np.eye(3))[0].sum())(np.eye(3))
    checks.assert_same(gradient, np.eye(3) / 2)


def test_the_finite_eigenvalues_of_a_singular_pencil():
    def finite(a):
        w = la.eigvals(a, np.diag([1.0, 2, 0]))
        return w[np.isfinite(w)].sum()

    first_order(finite, P)


def test_a_pseudoinverse_keeps_its_rank():
    first_order(lambda x: la.pinv(x @ x.T, rtol=1e-10), COLUMNS)


def test_the_logarithm_of_a_widely_graded_matrix():
    d = np.array([1e-12, 1.0, 1e12])
    gradient = ag.grad(lambda d: np.trace(la.logm(np.diag(d))))(d)
    np.testing.assert_allclose(gradient, 1 / d, rtol=1e-12)


def test_a_phase_that_is_left_to_lapack_has_no_derivative():
    with pytest.raises(NotImplementedError, match="schur"):
        ag.grad(lambda a: la.schur(a, "complex")[1].real.sum())(A)
    assert np.isnan(ag.grad(lambda a: la.eig(a, P)[1].real.sum())(SPIRAL)).any()


def test_scipy_checks_the_arguments():
    with pytest.raises(ValueError, match="infs or NaNs"):
        ag.vjp(la.qr, A * np.nan)
    with pytest.raises(np.linalg.LinAlgError):
        ag.vjp(lambda b: la.eigh(A, b), -P)
