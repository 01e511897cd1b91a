"""`scipy.linalg`."""

import numpy as np
from scipy import linalg as la
from scipy.linalg import blas, lapack

rng = np.random.default_rng(0)


def real(*shape):
    return rng.uniform(-1, 1, shape)


def both(*shape):
    return real(*shape) + 1j * real(*shape)


def hermitian(a):
    return a + a.conj().T


A, B, Z, W = real(3, 3), real(3, 3), both(3, 3), both(3, 3)
TALL, WIDE, V, COLUMNS = real(4, 2), real(2, 4), real(3), real(3, 2)
P, H = A / 2 + np.diag([2.0, 3, 4]), Z / 2 + np.diag([2.0, 3, 4])  # Either triangle is definite.
SPIRAL = np.array([[0.3, -2, 0.4], [1.1, 0.1, 0.7], [0.2, -0.3, 1.5]])  # It has a complex pair.
UPPER_BAND = real(3, 5) / 2 + np.array([[0], [0], [3]])
LOWER_BAND = both(3, 5) / 3 + np.array([[3], [0], [0]])
OTHER_BAND = LOWER_BAND[::-1].copy()


def riccati(solver):
    def solve(a, b, q, r, e=None, s=None):
        return solver(a, b, hermitian(q), hermitian(r), e, s, balanced=e is None)

    return solve


def signed(solver, **options):
    """LAPACK's default solver picks the sign of a vector by rounding errors, so we fix it."""

    def solve(*args):
        w, v = solver(*args, **options)
        return w, v * np.sign(v.real.sum(axis=0))

    return solve


CASES = {
    "block_diag": (la.block_diag, A, V),
    "cho_factor": (lambda a: np.triu(la.cho_factor(a)[0]), P),
    "cho_solve": (lambda a, b: la.cho_solve((a, True), b), P, V),
    "cho_solve_banded": (lambda c, b: la.cho_solve_banded((c, False), b), OTHER_BAND, real(5)),
    "cho_solve_banded:lower": (lambda c, b: la.cho_solve_banded((c, True), b), LOWER_BAND, real(5)),
    "cholesky": (la.cholesky, P),
    "cholesky_banded": (la.cholesky_banded, OTHER_BAND),
    "cholesky_banded:long": (
        lambda ab: la.cholesky_banded(ab, lower=True),
        real(3, 70) / 2 + np.array([[3], [0], [0]]),
    ),
    "circulant": (la.circulant, V),
    "companion": (la.companion, V),
    "convolution_matrix": (lambda a: la.convolution_matrix(a, 4), V),
    "coshm": (la.coshm, A),
    "cosm": (la.cosm, A),
    "det": (la.det, A),
    "diagsvd": (lambda s: la.diagsvd(s, 3, 4), V),
    "eig": (la.eig, P),
    "eig:left": (lambda a: la.eig(a, left=True), SPIRAL),
    "eig:complex": (lambda a: la.eig(a, left=True, homogeneous_eigvals=True), H),
    "eig:generalised": (lambda a, b: la.eig(a, b, left=True), P, np.eye(3) + B / 20),
    "eig_banded": (la.eig_banded, UPPER_BAND),
    "eig_banded:complex": (la.eig_banded, OTHER_BAND),
    "eig_banded:subset": (
        lambda ab: la.eig_banded(ab, True, select="i", select_range=(1, 2)),
        LOWER_BAND,
    ),
    "eigh": (signed(la.eigh), A),
    "eigh:evd": (lambda a: la.eigh(a, driver="evd"), Z),
    "eigh:complex": (signed(la.eigh, lower=False), Z),
    "eigh:subset": (signed(la.eigh, subset_by_index=[1, 2]), Z),
    "eigh:generalised": (la.eigh, A, P),
    "eigh:type 2": (lambda a, b: la.eigh(a, b, type=2, lower=False), W, H),
    "eigh:type 3": (lambda a, b: la.eigh(a, b, type=3, subset_by_index=[0, 0]), W, H),
    "eigh_tridiagonal": (signed(la.eigh_tridiagonal), V, real(2)),
    "eigvals": (la.eigvals, SPIRAL),
    "eigvals:generalised": (la.eigvals, SPIRAL, P),
    "eigvals_banded": (la.eigvals_banded, UPPER_BAND),
    "eigvalsh": (la.eigvalsh, A, P),
    "eigvalsh:by value": (lambda a: la.eigvalsh(a, subset_by_value=[2.6, 9]), P),
    "eigvalsh_tridiagonal": (lambda d, e: la.eigvalsh_tridiagonal(d, e, "i", (0, 1)), V, real(2)),
    "expm": (la.expm, A),
    "expm_frechet": (la.expm_frechet, A, B),
    "fiedler": (la.fiedler, V),
    "fiedler_companion": (la.fiedler_companion, real(5) + 2),
    "fractional_matrix_power": (la.fractional_matrix_power, P, 0.3),
    "fractional_matrix_power:whole": (lambda a: la.fractional_matrix_power(a, 2), A),
    "funm": (lambda a: la.funm(a, np.sin), SPIRAL),
    "hankel": (la.hankel, V, real(4)),
    "hessenberg": (lambda a: la.hessenberg(a, calc_q=True), real(4, 4)),
    "hessenberg:complex": (la.hessenberg, Z),
    "inv": (la.inv, P),
    "khatri_rao": (la.khatri_rao, A, B),
    "ldl": (la.ldl, P),
    "ldl:blocks": (la.ldl, real(4, 4) * (1.01 - np.eye(4))),
    "ldl:upper": (
        lambda a: la.ldl(a - 1j * np.diag(a.diagonal().imag), lower=False),
        both(4, 4) * (1.01 - np.eye(4)),
    ),
    "ldl:symmetric": (lambda a: la.ldl(a, hermitian=False), Z),
    "leslie": (la.leslie, V, real(2)),
    "logm": (la.logm, SPIRAL),
    "logm:identity": (la.logm, np.eye(2)),
    "logm:negative": (la.logm, np.array([[-2.0, 0.3], [0.2, 1]])),
    "lstsq": (la.lstsq, TALL, real(4)),
    "lstsq:wide": (lambda a, b: la.lstsq(a, b, lapack_driver="gelsy"), both(2, 3), real(2, 2)),
    "lstsq:cutoff": (lambda a, b: la.lstsq(a, b, 0.1)[0], A / 50 + np.diag([1, 2, 0]), V),
    "lu": (la.lu, Z),
    "lu:tall": (lambda a: la.lu(a, permute_l=True), TALL),
    "lu:wide": (lambda a: la.lu(a, p_indices=True), WIDE),
    "lu:stack": (la.lu, real(2, 2, 2)),
    "lu_factor": (la.lu_factor, A),
    "lu_solve": (lambda a, b: la.lu_solve(la.lu_factor(a), b), A, V),
    "lu_solve:adjoint": (lambda a, b: la.lu_solve(la.lu_factor(a), b, 2), Z, COLUMNS),
    "matrix_balance": (la.matrix_balance, A * [1, 100, 1]),
    "matrix_balance:separate": (lambda a: la.matrix_balance(a, separate=True), A * [1, 100, 1]),
    "norm": (la.norm, V),
    "norm:matrix": (lambda a: [la.norm(a, 1), la.norm(a, 2), la.norm(a, axis=1)], Z),
    "null_space": (la.null_space, real(2, 5)),
    "null_space:nearly square": (la.null_space, real(4, 6)),
    "null_space:complex": (la.null_space, both(3, 4)),
    "null_space:singular": (lambda x: la.null_space(x @ x.T, 1e-8) ** 2, COLUMNS),
    "orth": (la.orth, TALL),
    "orthogonal_procrustes": (la.orthogonal_procrustes, both(4, 2), both(4, 2)),
    "orthogonal_procrustes:planar": (
        lambda a, b: a @ la.orthogonal_procrustes(a, b)[0],
        *(A[:2], B[:2]),
    ),
    "pinv": (la.pinv, both(2, 3)),
    "pinv:identity": (la.pinv, np.eye(2)),
    "pinv:cutoff": (lambda a: la.pinv(a, atol=0.1, return_rank=True), A / 50 + np.diag([1, 2, 0])),
    "pinvh": (lambda a: la.pinvh(a, lower=False), H),
    "pinvh:cutoff": (lambda a: la.pinvh(a, rtol=0.1), A / 50 + np.diag([1, -2, 0])),
    "polar": (la.polar, both(3, 2)),
    "polar:identity": (la.polar, np.eye(2)),
    "polar:left": (lambda a: la.polar(a, "left"), WIDE),
    "qr": (la.qr, TALL),
    "qr:pivoting": (lambda a: la.qr(a, mode="economic", pivoting=True), both(2, 3)),
    "qr:r": (lambda a: la.qr(a, mode="r", pivoting=True), TALL),
    "qr:raw": (lambda a: la.qr(a, mode="raw"), TALL),
    "qr_multiply": (la.qr_multiply, TALL, real(4)),
    "qr_multiply:left": (lambda a, c: la.qr_multiply(a, c, "left", True, True), Z, W),
    "rq": (la.rq, both(2, 4)),
    "rq:economic": (lambda a: la.rq(a, mode="economic"), WIDE),
    "rq:r": (lambda a: la.rq(a, mode="r"), TALL),
    "schur": (la.schur, SPIRAL),
    "schur:sorted": (lambda a: la.schur(a, sort="lhp"), P - 2.6 * np.eye(3)),
    "signm": (la.signm, P - 2.6 * np.eye(3)),
    "sinhm": (la.sinhm, A),
    "sinm": (la.sinm, Z),
    "solve": (la.solve, P, V),
    "solve_banded": (lambda ab, b: la.solve_banded((0, 2), ab, b), UPPER_BAND, real(5)),
    "solve_circulant": (la.solve_circulant, P[0], COLUMNS),
    "solve_continuous_are": (riccati(la.solve_continuous_are), Z, W[:, :2], H, H[:2, :2]),
    "solve_continuous_are:generalised": (
        riccati(la.solve_continuous_are),
        *(A, B[:, :2], P, P[:2, :2], P / 3, COLUMNS),
    ),
    "solve_continuous_lyapunov": (la.solve_continuous_lyapunov, P, A),
    "solve_discrete_are": (riccati(la.solve_discrete_are), Z, W[:, :2], H, H[:2, :2]),
    "solve_discrete_are:generalised": (
        riccati(la.solve_discrete_are),
        *(A, B[:, :2], P, P[:2, :2], P / 3, COLUMNS),
    ),
    "solve_discrete_lyapunov": (la.solve_discrete_lyapunov, A / 2, B),
    "solve_discrete_lyapunov:bilinear": (
        lambda a, q: la.solve_discrete_lyapunov(a, q, "bilinear"),
        *(A / 2, B),
    ),
    "solve_sylvester": (la.solve_sylvester, P, P[:2, :2], COLUMNS),
    "solve_toeplitz": (la.solve_toeplitz, H[0], V),
    "solve_toeplitz:pair": (lambda c, r, b: la.solve_toeplitz((c, r), b), P[0], V, COLUMNS),
    "solve_triangular": (la.solve_triangular, P, V),
    "solveh_banded": (la.solveh_banded, OTHER_BAND, real(5, 2)),
    "solveh_banded:lower": (
        lambda a, b: la.solveh_banded(a, b, lower=True),
        LOWER_BAND[:2],
        real(5),
    ),
    "sqrtm": (la.sqrtm, P),
    "subspace_angles": (la.subspace_angles, TALL, real(4, 2)),
    "svd": (la.svd, COLUMNS),
    "svd:gesvd": (lambda a: la.svd(a, False, lapack_driver="gesvd"), both(2, 3)),
    "svdvals": (la.svdvals, WIDE),
    "tanhm": (la.tanhm, A),
    "tanm": (la.tanm, A / 2),
    "toeplitz": (la.toeplitz, V, real(4)),
    "blas.ddot": (blas.ddot, V, real(3)),
    "blas.dgemm": (lambda k, a, b, c: blas.dgemm(k, a, b, 0.5, c, trans_a=1), 2.0, A, B, P),
    "blas.dgemv": (lambda a, x: blas.dgemv(2.0, a, x, trans=1), COLUMNS, V),
    "blas.dnrm2": (blas.dnrm2, V),
    "blas.dsyrk": (lambda a: blas.dsyrk(2.0, a, trans=1), TALL),
    "blas.dtrsm": (lambda a, b: blas.dtrsm(2.0, a, b, lower=1, trans_a=1), P, COLUMNS),
    "blas.zdotc": (blas.zdotc, Z[0], W[0]),
    "blas.ztrsm": (lambda a, b: blas.ztrsm(2.0, a, b, side=1, trans_a=2), H, W),
    "lapack.dgesv": (lapack.dgesv, A, V),
    "lapack.dgetrf": (lapack.dgetrf, A),
    "lapack.dgetrs": (lambda a, b: lapack.dgetrs(*lapack.dgetrf(a)[:2], b, trans=1), A, V),
    "lapack.dpotrf": (lambda a: lapack.dpotrf(a, lower=1, clean=0), P),
    "lapack.dpotri": (lapack.dpotri, P),
    "lapack.dpotrs": (lapack.dpotrs, P, V),
    "lapack.dtrtrs": (lambda a, b: lapack.dtrtrs(a, b, lower=1, trans=1), P, V),
}
CASES = {f"linalg.{name}": case for name, case in CASES.items()}
