"""`numpy.linalg` at ordinary points, against NumPy and finite differences."""

import numpy as np
import pytest
from numpy import linalg as la

import autograd as ag
from tests.checks import assert_same, check_derivatives, check_forward, check_function, draw

SQUARE, STACK, TALL, WIDE = (3, 3), (2, 2, 2), (4, 2), (2, 2, 3)


def matrix(shape, dtype="float64"):
    """A well-conditioned matrix or stack, with distinct singular values and eigenvalues."""
    a = draw(np.random.default_rng(1), shape, dtype, 0.1, 0.6)
    return (a + np.eye(*shape[-2:]) * (1 + np.arange(shape[-1]))).astype(dtype)


def call(name, *args, **options):
    """`np.linalg.<name>` as a function of its matrix alone, with a name for the test's id."""

    def fn(a):
        return getattr(la, name)(a, *args, **options)

    fn.__name__ = f"{name}{args or ''}{options or ''}"
    return fn


CALLS = [
    *[(call(name), STACK) for name in "inv det slogdet cholesky eigh eigvals".split()],
    (call("cholesky", upper=True), SQUARE),
    (call("eigh", "u"), SQUARE),
    (call("eigvalsh", "U"), SQUARE),
    (call("eig"), SQUARE),
    (lambda a: la.eig(a * np.array([[1, 9], [-9, 1]], np.int8)), (2, 2)),
    (call("svd"), SQUARE),
    (call("svd", False), TALL),
    (call("svd", False), WIDE),
    (lambda a: la.svd(a.real), WIDE),
    (lambda a: la.svd(a).U[:, :2], TALL),
    (lambda a: la.svd(a - 2 * np.eye(3, dtype=np.int8), hermitian=True), SQUARE),
    (call("svd", compute_uv=False, hermitian=True), STACK),
    (call("svdvals"), WIDE),
    *[(call("qr", mode), TALL) for mode in ("reduced", "complete", "raw")],
    *[(call("qr", mode), WIDE) for mode in ("complete", "r", "raw")],
    (call("pinv"), TALL),
    (call("pinv", rtol=[0.1, 0.8]), WIDE),
    (call("pinv", 0.5, True), SQUARE),
    (lambda a: la.lstsq(a, a[::-1, 0] ** 2), TALL),
    (lambda a: la.lstsq(a.T, a[:2] ** 2, 0.8), TALL),
    (lambda a: la.solve(a, a[0, 0] ** 2), STACK),
    *[(call("matrix_power", n), STACK) for n in (0, 1, 5, -2)],
    (lambda a: la.tensorinv(a.reshape(4, 2, 2), 1), (4, 4)),
    (lambda a: la.tensorsolve(a.reshape(2, 2, 4), a[0] ** 2, (1, 0)), (4, 4)),
    *[(call("cond", p), STACK) for p in (None, -2)],
    # With these norms, older NumPy gives a complex matrix's condition number a complex dtype.
    *[(lambda a, p=p: la.cond(a, p).real, STACK) for p in (1, "fro")],
    (call("norm", keepdims=True), WIDE),
    *[(call("norm", p, 1), WIDE) for p in (None, 0, 1, 3, 0.5, -1, np.inf, -np.inf)],
    *[(call("norm", p, (2, 0), True), WIDE) for p in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)],
    (call("vector_norm", axis=(2, 0), ord=3, keepdims=True), WIDE),
    (call("matrix_norm", ord=1), WIDE),
]


@pytest.mark.parametrize(("fn", "shape"), CALLS)
def test_function(fn, shape):
    check_function(fn, matrix(shape, "complex128"), order=1)
    check_derivatives(fn, [matrix(shape, "complex128")])
    check_derivatives(fn, [matrix(shape)], order=1)
    check_forward(fn, [matrix(shape, "float32")])
    check_derivatives(fn, [matrix(shape, "float32")])
    found, expected = fn(ag.Tensor(matrix(shape))), fn(matrix(shape))
    assert not isinstance(expected, tuple) or type(found) is type(expected)


@pytest.mark.parametrize("shape", [(9, 2), (5, 4), (2, 9), (4, 5), (30, 30)])
def test_phases_follow_lapack_on_each_of_its_paths(shape):
    a = draw(np.random.default_rng(0), shape, "complex128")
    check_derivatives(call("svd", False), [a], order=1)
    for fn in (call("eigh"), call("eigh", "U"), call("eig")):
        check_derivatives(fn, [a[: min(shape), : min(shape)]], order=1)


@pytest.mark.parametrize("name", "det slogdet inv eigh eig svd svdvals qr pinv norm".split())
def test_integers_and_empty_matrices(name):
    whole = np.array([[3, 1], [1, 2]])
    assert_same(call(name)(ag.Tensor(whole)), call(name)(whole))
    for shape in [(0, 0), (0, 2, 2), *[(2, 0), (0, 2)] * (name in ("svd", "qr", "pinv"))]:
        check_function(call(name), np.zeros(shape), order=1)


@pytest.mark.parametrize("options", [{}, {"tol": [0.5, 9]}, {"rtol": 0.9}, {"hermitian": True}])
def test_matrix_rank(options):
    stack = np.stack([np.ones(SQUARE), matrix(SQUARE)])
    check_function(call("matrix_rank", **options), stack)


@pytest.mark.parametrize(
    "fn",
    [
        *[call(name) for name in "inv det slogdet cholesky eig eigh eigvalsh tensorinv".split()],
        call("matrix_power", 2),
        call("cond", 1),
        call("qr", "thin"),
        call("pinv", 0.1, rtol=0.1),
        call("pinv", [0.1, 0.2]),
        call("norm", 3),
        call("norm", "fro", 0),
        call("norm", None, (0, 0)),
        call("lstsq", np.ones(3)),
        lambda a: la.inv(a[:, :2]),
        lambda a: la.eigh(a[:, :2], "X"),
        lambda a: la.matrix_power(a[:, :2], 0.5),
        lambda a: la.svd(a[0]),
        lambda a: la.eig(a[:, :2] * np.nan),
        lambda a: la.qr(a.astype(np.float16)),
    ],
)
def test_refuses_what_numpy_refuses(fn):
    with pytest.raises((ValueError, TypeError)) as expected:
        fn(np.ones((2, 3)))
    with pytest.raises(expected.type):
        ag.vmap(fn)(np.ones((2, 2, 3)))


def test_eigvals_of_a_large_matrix_come_in_numpys_order():
    a = draw(np.random.default_rng(0), (200, 200))
    values, tangents = ag.jvp(la.eigvals, (a,), (a,))
    assert_same([values, tangents], [la.eigvals(a)] * 2, 1e-9)


def test_cholesky_of_a_matrix_that_is_multiplied_by_blocks():
    x = draw(np.random.default_rng(0), (131, 131), "complex128")
    check_derivatives(la.cholesky, [x @ x.conj().T / 131 + np.eye(131)], order=1)


def test_a_cutoff_for_an_empty_matrix():
    check_function(call("pinv", 0.5), np.zeros((0, 3)), order=1)


@pytest.mark.parametrize("p", [1, "fro"])
def test_a_condition_number_is_real(p):
    assert la.cond(ag.Tensor(matrix(STACK, "complex64")), p).dtype == np.float32


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_the_diagonal_of_a_cholesky_factor_has_all_its_derivatives(dtype):
    a = draw(np.random.default_rng(0), (2, 3, 3), dtype) / 4 + 2 * np.eye(3)
    check_derivatives(lambda a: np.linalg.cholesky(a).diagonal(0, 1, 2), [a], order=2)
