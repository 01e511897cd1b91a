"""Sparse matrices and their solvers. Most points have an entry that is 0, which SciPy drops."""

import functools

import numpy as np
import scipy.sparse as sp
from scipy.sparse import linalg

V = np.array([1.3, 0.0, -0.7, 0.4, 2.1, -1.3])
Z = V + 1j * V[::-1] * (V != 0)
ROWS, COLUMNS = np.array([2, 0, 1, 1, 0, 2]), np.array([0, 1, 3, 2, 0, 0])
DENSE = np.array([[1.0, 0, 2, 0], [0, 0, -0.4, 0], [0, -3, 4, 0.5]])
CONSTANT = sp.csr_array(DENSE)
X = np.cos(np.arange(8.0)).reshape(4, 2)
K = np.array([1.0, 1.4, 0.8, 1.7, 1.2])
B = np.array([1.0, 0.0, -0.5, 2.0])
_BAND = sp.diags_array([[1.0, 2, 3], [4, 5, 6, 7], [8, 9, 10]], offsets=[-1, 0, 1], format="csc")
_BY_COLUMNS = _BAND.data.astype(int) - 1
FORMATS = "bsr coo csc csr dia dok lil".split()


def matrix(v, kind=sp.csr_array):
    """A 3 by 4 matrix with a duplicate, whose two parts cancel in `V[0] + V[5]`."""
    return kind(sp.coo_array((v, (ROWS, COLUMNS)), shape=(3, 4)))


def stiffness(k, skew=0.0, format="csc"):
    """A tridiagonal matrix of size 4, from 5 conductivities."""
    entries = np.concatenate([skew - k[1:-1], k[:-1] + k[1:], -k[1:-1]])[_BY_COLUMNS]
    return sp.csc_array((entries, _BAND.indices.copy(), _BAND.indptr.copy())).asformat(format)


def edited(v):
    a = sp.csr_array(DENSE)
    a.data *= v
    a.data[0] = 0
    a.data[2:4] = v[:2] ** 2
    a.eliminate_zeros()
    return a.toarray()


def factored(k, b):
    lu = linalg.splu(stiffness(k, 0.3))
    return [lu.solve(b, trans) for trans in "NTH"]


def iterated(name, k, b):
    skew = 0.0 if name in ("cg", "minres") else 0.3
    return getattr(linalg, name)(stiffness(k, skew), b, rtol=1e-13)[0]


def preconditioned(k, b):
    a = stiffness(k, 0.3)
    inverse = linalg.LinearOperator(a.shape, linalg.spilu(a).solve)
    return linalg.gmres(a, b, x0=k[1:], M=inverse, rtol=1e-13)[0]


def matrix_free(k, b):
    operator = linalg.LinearOperator((4, 4), lambda x: 3 * k[1:] * x - np.roll(x, 1), dtype=float)
    return linalg.gmres(operator, b, rtol=1e-13)[0]


def least_squares(name, transposed, v, b, damp):
    a = sp.csr_array((v + CONSTANT.data, CONSTANT.indices, CONSTANT.indptr))
    a, b = (a.T, b) if transposed else (a, b[:3])
    return getattr(linalg, name)(a, b, damp, atol=1e-14, btol=1e-14, **{_LIMIT[name]: 50})[0]


def modes(k):
    mass = sp.diags_array(k[1:], format="csc")
    values, vectors = linalg.eigsh(stiffness(k), 2, mass, sigma=0.0, v0=np.ones(4))
    return values, vectors**2


_LIMIT = {"lsqr": "iter_lim", "lsmr": "maxiter"}
LU = linalg.splu(stiffness(K, 0.3))
CASES = {
    "sparse.csr_array:data": (edited, V),
    "sparse.csr_array:sum": (lambda v: (matrix(v) - CONSTANT).toarray(), V),
    "sparse.csr_array:product": (lambda v: (matrix(v) @ CONSTANT.T).toarray(), Z),
    "sparse.csr_array:slice": (lambda v: matrix(v)[::2, :2].sum(axis=1), V),
    "sparse.diags": (lambda v: sp.diags([v[:3], v[3:5]], [0, 1]).tocsr().toarray(), V),
    "sparse.diags_array": (lambda v: sp.diags_array(v, offsets=1, format="coo").toarray(), V),
    "sparse.spdiags": (lambda v: sp.spdiags(v.reshape(2, 3), [0, -1], 3, 3).toarray(), V),
    "sparse.eye_array": (lambda v: (v[1] * sp.eye_array(3, format="lil")).toarray(), V),
    "sparse.kron": (lambda v: sp.kron(CONSTANT, v.reshape(2, 3)).toarray(), V),
    "sparse.kronsum": (lambda k: sp.kronsum(stiffness(k), np.eye(2)).toarray(), K),
    "sparse.bmat": (lambda v: sp.bmat([[matrix(v), None], [DENSE, v[:3, None]]]).toarray(), V),
    "sparse.block_array": (lambda v: sp.block_array([[matrix(v)] * 2] * 2).toarray(), V),
    "sparse.block_diag": (lambda v: sp.block_diag([matrix(v), v[None, :2]]).toarray(), V),
    "sparse.hstack": (lambda v: sp.hstack([matrix(v), sp.csr_array(DENSE)]).toarray(), V),
    "sparse.vstack": (lambda v: sp.vstack([matrix(v, sp.csc_array), DENSE]).toarray(), V),
    "sparse.tril": (lambda v: sp.tril(matrix(v), 1).toarray(), V),
    "sparse.triu": (lambda v: sp.triu(matrix(v)).toarray(), V),
    "sparse.linalg.spsolve": (lambda k, b: linalg.spsolve(stiffness(k, 0.3), b), K, B),
    "sparse.linalg.spsolve:csr": (lambda k, x: linalg.spsolve(stiffness(k, 0.3j, "csr"), x), K, X),
    "sparse.linalg.inv": (lambda k: linalg.inv(stiffness(k, 1.4)).toarray(), K),
    "sparse.linalg.splu": (factored, K + 0.2j, B + 1j),
    "sparse.linalg.splu:constant": (lambda b: (LU.solve(b), LU.solve(b, trans="T")), B),
    "sparse.linalg.factorized": (lambda k, b: linalg.factorized(stiffness(k, 0.3))(b), K, B),
    "sparse.linalg.spsolve_triangular": (
        lambda k, b: linalg.spsolve_triangular(sp.tril(stiffness(k), format="csr"), b),
        K,
        B,
    ),
    "sparse.linalg.spsolve_triangular:unit": (
        lambda k, x: linalg.spsolve_triangular(
            sp.triu(stiffness(k), format="csr"), x, lower=False, unit_diagonal=True
        ),
        K,
        X,
    ),
    "sparse.linalg.gmres:preconditioned": (preconditioned, K, B),
    "sparse.linalg.gmres:complex": (functools.partial(iterated, "gmres"), K + 0.2j, B + 1j),
    "sparse.linalg.cg:dense": (
        lambda k, b: linalg.cg(stiffness(k).toarray(), b, M=np.diag(1 / k[1:]), rtol=1e-13)[0],
        K,
        0 * B,
    ),
    "sparse.linalg.minres:shift": (
        lambda k: linalg.minres(stiffness(k), B, shift=-k[0], rtol=1e-13)[0],
        K,
    ),
    "sparse.linalg.LinearOperator": (matrix_free, K, B),
    "sparse.linalg.lsqr": (functools.partial(least_squares, "lsqr", True), V, B, 0.3),
    "sparse.linalg.lsmr": (functools.partial(least_squares, "lsmr", False), V, B, 0.0),
    "sparse.linalg.norm": (lambda v: linalg.norm(matrix(v, sp.csr_matrix), 1), V + 0.1),
    "sparse.linalg.eigsh": (modes, K),
    "sparse.linalg.expm_multiply": (lambda k, b: linalg.expm_multiply(stiffness(k / 40), b), K, B),
    "sparse.linalg.expm_multiply:times": (
        lambda t: linalg.expm_multiply(stiffness(K), B, 0.0, t, 2),
        0.03,
    ),
}
for _name in "bicg bicgstab cg cgs gcrotmk gmres lgmres minres qmr tfqmr".split():
    CASES[f"sparse.linalg.{_name}"] = functools.partial(iterated, _name), K, B
for _format in FORMATS:
    _array, _matrix = (getattr(sp, f"{_format}_{kind}") for kind in ("array", "matrix"))
    CASES[f"sparse.{_format}_array"] = lambda a, x, kind=_array: kind(a) @ x, DENSE, X
    CASES[f"sparse.{_format}_matrix"] = lambda a, kind=_matrix: kind(a).toarray(), DENSE
