"""Sparse matrices with tracked entries, beyond the derivatives that the catalogue checks."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse import csgraph, linalg

import autograd as ag
from autograd.scipy import sparse
from tests import checks
from tests.scipy.catalogue.sparse import DENSE, B, K, V, matrix, stiffness
from tests.sourceless import sourceless

SINGULAR = np.array([0.0, 1, 1, 1, 0])


def solution(k):
    return linalg.spsolve(stiffness(k, 0.3) + sp.eye_array(4, format="csc"), B)


def test_assembly_and_solve_under_vmap_and_jit():
    ks = np.stack([K, 2 * K])
    gradient = ag.grad(lambda k: solution(k)[0])
    expected = np.stack([gradient(k) for k in ks])
    checks.assert_same(ag.vmap(gradient)(ks), expected)
    compiled = ag.jit(gradient)
    checks.assert_same(np.stack([compiled(k) for k in ks]), expected)
    assert compiled.cache_info().eager == 0


def test_the_backward_pass_reuses_the_factors(monkeypatch):
    calls, splu = [], linalg.splu
    monkeypatch.setattr(linalg, "splu", lambda *args: calls.append(1) or splu(*args))
    ag.hessian(lambda k: solution(k)[0])(K)
    assert len(calls) == 1


def test_nothing_is_dense():
    n = 50_000  # A dense matrix would take 20 GB.

    def energy(k):
        a = sp.diags_array([k, k[1:]], offsets=[0, 1], format="csr")
        return ((a.T @ a + a)[1:] @ np.ones(n)).sum()

    assert ag.grad(energy)(np.ones(n))[n // 2] == 10


def test_single_precision_is_kept():
    x, pull = ag.vjp(lambda k: linalg.spsolve(stiffness(k), k[1:]), K.astype(np.float32))
    assert x.dtype == pull(x)[0].dtype == np.float32


def test_constant_zeros_are_dropped_as_in_scipy():
    def entries(v):
        a = np.zeros((3, 3))
        a[0, 1:] = v[2:4]
        return (sp.csr_array(a) @ sp.csr_array(DENSE) + sp.csr_array(DENSE)).data

    checks.assert_same(ag.vjp(entries, V)[0], entries(V))


@pytest.mark.parametrize(
    "read",
    [
        lambda a: a.data.mean(),
        lambda a: a.sum() / a.nnz,
        lambda a: a.power(-1).sum(),
        lambda a: sp.find(a)[2].sum(),
        lambda a: a.min(axis=1).sum(),
    ],
)
def test_a_kept_zero_that_could_be_seen_gives_a_warning(read):
    ag.grad(lambda v: read(sp.csr_array(v[None] ** 2)))(V + 0.1)
    with np.errstate(all="ignore"), pytest.warns(ag.GradientWarning, match=r"is 0|are 0"):
        ag.grad(lambda v: read(sp.csr_array(v[None] ** 2)))(V)


@pytest.mark.parametrize("kind", [sp.csr_array, sp.lil_array])
def test_a_matrix_is_plain_after_the_call(kind):
    kept = []

    def total(v):
        kept.append(matrix(v, kind))
        assert "-0.7" in str(kept[0])
        return kept[0].sum()

    ag.grad(total)(V)
    assert type(kept[0].toarray()) is np.ndarray
    checks.assert_same(kept[0].toarray(), matrix(V).toarray())


def test_a_discarded_row_gives_no_nan():
    with np.errstate(invalid="ignore"):
        found = ag.grad(lambda v: (sp.diags_array(np.sqrt(v)) @ np.sqrt(v))[0])(V)
    checks.assert_same(found, np.eye(6)[0])


def test_an_ordering_is_a_constant():
    def reordered(k):
        return k[csgraph.reverse_cuthill_mckee(stiffness(k, format="csr"))[0]]

    assert ag.grad(reordered)(K).tolist() == (K == reordered(K)).tolist()


def test_minres_is_held_to_its_residual():
    a = sp.diags_array([-1.0, 2.001, -1.0], offsets=[-1, 0, 1], shape=(200, 200), format="csc")
    found = ag.grad(lambda b: linalg.minres(a, b)[0][40])(np.ones(200))
    checks.assert_same(found, linalg.spsolve(a, np.eye(200)[40]), rtol=1e-2)


def test_code_without_source():
    f = sourceless(lambda k: sparse.linalg.spsolve(sparse.diags_array(k, format="csc"), K)[0])
    assert ag.grad(f)(2 * K)[0] == pytest.approx(-0.25)


def test_a_singular_matrix_is_loud():
    with pytest.raises(np.linalg.LinAlgError, match="spsolve is singular"):
        ag.vjp(lambda k: linalg.spsolve(stiffness(k), B), SINGULAR)
    with pytest.warns(ag.GradientWarning, match="singular to working precision"):
        ag.vjp(lambda k: linalg.spsolve(stiffness(k), B), SINGULAR * [1, 0.1, 0.7, 0.3, 1])
    with pytest.raises(np.linalg.LinAlgError, match="derivative of cg did not converge"):
        ag.grad(lambda k: linalg.cg(stiffness(k), B - B.mean())[0][0])(SINGULAR)


def test_a_solve_that_does_not_converge_is_loud():
    with pytest.raises(np.linalg.LinAlgError, match="cg did not converge"):
        ag.vjp(lambda k: linalg.cg(stiffness(k), B, maxiter=1)[0], K)


def test_an_operator_that_changes_is_loud():
    def twice(b):
        for scale in (2.0, 3.0):
            b = linalg.cg(linalg.LinearOperator((4, 4), lambda x: scale * x), b)[0]  # noqa: B023
        return b.sum()

    with pytest.raises(RuntimeError, match="has changed"):
        ag.grad(twice)(B)


@pytest.mark.parametrize(
    "fn, name",
    [
        (lambda a: linalg.splu(a).U.diagonal(), "SuperLU.U"),
        (lambda a: linalg.spilu(a).solve(B), "spilu"),
    ],
)
def test_what_has_no_rule_is_named(fn, name):
    with pytest.raises(NotImplementedError, match=name):
        ag.grad(lambda k: fn(stiffness(k)).sum())(K)


def test_the_other_triangle_is_refused():
    with pytest.raises(ValueError, match="other triangle"):
        ag.vjp(lambda k: linalg.spsolve_triangular(stiffness(k), B), K)


def test_the_exponential_at_a_steady_state():
    def heat(k):
        return linalg.expm_multiply(sp.diags_array(k[:4]) - stiffness(SINGULAR / 4), np.ones(4))

    ag.testing.check_grads(heat, (0 * K,), order=1, modes=["reverse"])


def test_a_repeated_eigenvalue():
    def pairs(k):
        return linalg.eigsh(sp.block_diag([stiffness(k)] * 2, format="csc"), 2, sigma=0.0)

    single = ag.grad(lambda k: np.linalg.eigvalsh(stiffness(k).toarray())[0])(K)
    checks.assert_same(ag.grad(lambda k: pairs(k)[0].sum())(K), 2 * single, rtol=1e-8)
    with pytest.raises(np.linalg.LinAlgError, match=r"repeated|singular"):
        ag.grad(lambda k: pairs(k)[1][0, 0])(K)
