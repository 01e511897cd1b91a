"""`numpy.linalg` where the textbook formulas fail, and where part of a result is discarded."""

import itertools

import mpmath
import numpy as np
import pytest
from numpy import linalg as la

import autograd as ag
from tests.checks import assert_same, check_derivatives, draw

MODES = pytest.mark.parametrize("derivative", [ag.grad, ag.jacfwd])
WEIGHTS = np.arange(1.0, 17.0).reshape(4, 4) % 7 - 3


def rotated(values, dtype="float64", seed=0):
    """A Hermitian matrix whose ties are only up to rounding, and its eigenvectors."""
    q = la.qr(draw(np.random.default_rng(seed), (len(values),) * 2, dtype)).Q
    return (q * np.array(values, q.real.dtype)) @ q.conj().T, q


def symmetric(a):
    return (a + a.conj().T) / 2


def leibniz(a):
    """The determinant of a 3 by 3 matrix as a polynomial, which is smooth at every rank."""
    orders = itertools.permutations(range(len(a)))
    signs = {p: (-1) ** sum(i > j for i, j in itertools.combinations(p, 2)) for p in orders}
    return sum(sign * a[0, p[0]] * a[1, p[1]] * a[2, p[2]] for p, sign in signs.items())


@pytest.mark.parametrize(
    "a",
    [
        np.arange(1.0, 10.0).reshape(3, 3),
        np.array([[1.0, 2, 0], [3, 6, 0], [0, 0, 2]]),
        np.outer([1.0, 2, 3], [0.3, -1, 2]),
        np.zeros((3, 3)),
        np.outer([1j, 2, 3], [0.3, -1j, 2]) + np.diag([1, 0, 0]),
    ],
)
def test_det_of_a_singular_matrix_to_the_fourth_order(a):
    t = draw(np.random.default_rng(0), a.shape, a.dtype)

    def orders(det):
        found = [ag.grad(lambda a: det(a).real)]
        for _ in range(3):
            found.append(ag.grad(lambda a, f=found[-1]: np.sum(f(a) * t).real))
        return [f(a) for f in found], ag.jvp(found[0], (a,), (t,))[1]

    assert_same(orders(la.det), orders(leibniz), 1e-11)


@pytest.mark.parametrize("scales", [[1e-120] * 3, [1e120] * 3, [1e-150, 1, 1e150]])
def test_cofactors_where_the_determinant_or_the_scaling_is_extreme(scales):
    a = (WEIGHTS[:3, :3] + np.eye(3) / 3) * np.array(scales)[:, None]
    with mpmath.workdps(400):
        m = mpmath.matrix(a.tolist())
        expected = np.array((mpmath.det(m) * m**-1).T.tolist(), float)
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(ag.grad(la.det)(a), expected, rtol=1e-11)


@MODES
@pytest.mark.parametrize("p", [2, 3, 1.5, 0.5, -2])
@pytest.mark.parametrize("scale", [1e-320, 1e-200, 1e-160, 1e200])
def test_norm_whose_powers_leave_the_float_range(derivative, p, scale):
    x = np.array([3.0, -4.0, 1.0]) * scale
    sizes = [abs(mpmath.mpf(v)) for v in x]
    size = sum(v**p for v in sizes) ** (1 / mpmath.mpf(p))
    expected = np.sign(x) * [float((v / size) ** (p - 1)) for v in sizes]
    with np.errstate(all="ignore"):
        assert_same(derivative(lambda x: la.norm(x, p))(x), expected)


@MODES
def test_kinks_of_norms_take_the_smallest_subgradient(derivative):
    def slope(p, x):
        return derivative(lambda x: la.norm(x, p))(np.array(x, float))

    for p in (None, 1, 3, 0.5, np.inf):
        assert_same(slope(p, [0, 0]), np.zeros(2))
    for p in (None, "nuc", 2, -2, 1):
        assert_same(slope(p, [[0, 0], [0, 0]]), np.zeros((2, 2)))
    assert_same(slope(np.inf, [2, -2, 1]), np.array([0.5, -0.5, 0]))
    assert_same(slope(2, [-np.inf, 1]), np.array([-1.0, 0]))
    assert_same(slope(1, [[1, -2], [2, 1]]), np.array([[0.5, -0.5], [0.5, 0.5]]))
    assert_same(slope("nuc", [[1, 2], [2, 4]]), np.array([[1, 2], [2, 4]]) / 5)
    q = rotated([1, 1, 1])[1]
    assert_same(slope(2, q), q / 3)
    assert_same(slope("nuc", q), q)
    assert np.isnan(slope(2, [np.nan, 1])).all()


def test_curvature_at_a_kink_is_not_a_plausible_zero():
    for outer in (ag.jacrev, ag.jacfwd):
        for inner in (ag.grad, ag.jacfwd):
            assert np.isnan(outer(inner(lambda x: la.norm(x) ** 2))(np.zeros(2))).any()
            found = outer(inner(lambda a: np.sum(la.svdvals(a) ** 2)))(np.diag([1.0, 0.0]))
            assert np.isnan(found).any()


@MODES
@pytest.mark.parametrize("a", [np.diag([2.0, 2, 5]), rotated([2, 2, 5])[0], np.eye(3)])
def test_values_at_a_tie(derivative, a):
    for values in (lambda a: la.eigvalsh(symmetric(a)), la.eigvals, lambda a: la.svd(a).S):
        assert_same(derivative(lambda a, f=values: np.sum(f(a) ** 2).real)(a), 2 * a)


@MODES
def test_one_of_two_tied_values_splits_evenly_and_graded_ones_are_no_tie(derivative):
    a, q = rotated([2, 2, 5])
    assert_same(derivative(lambda a: la.eigvalsh(symmetric(a))[0])(a), q[:, :2] @ q[:, :2].T / 2)
    graded = np.array([1, 1e-20, 3e-20])
    for values in (la.eigvalsh, la.eigvals, la.svdvals):
        found = derivative(lambda d, f=values: np.sum(np.log(f(np.diag(d)).real)))(graded)
        np.testing.assert_allclose(found, 1 / graded)


def rebuilt(name, a):
    """The product of the factors that the decomposition `name` gives for `a`."""
    if name == "svd":
        u, s, vh = la.svd(a)
        return (u * s) @ vh
    if name == "qr":
        return np.matmul(*la.qr(a))
    w, v = la.eigh(symmetric(a)) if name == "eigh" else la.eig(a)
    return (v * w) @ la.inv(v)


@MODES
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", ["eigh", "eig", "svd", "qr"])
@pytest.mark.parametrize("values", [[2, 2, 2, 2], [1, 2, 2, 5], [0, 1, 2, 3], [0, 0, 1, 2]])
def test_vectors_at_a_tie_are_right_or_nan(derivative, dtype, name, values):
    expected = symmetric(WEIGHTS) if name == "eigh" else WEIGHTS
    for a in (np.diag(values).astype(dtype), *[rotated(values, dtype, k)[0] for k in range(3)]):
        found = derivative(lambda a: np.sum(rebuilt(name, a) * WEIGHTS).real)(a)
        assert np.all(np.isnan(found) | (abs(found - expected) < 1e-3))


@MODES
def test_a_defective_eigenvalue_is_nan_and_spares_the_others(derivative):
    jordan, q = np.array([[2.0, 1, 0], [0, 2, 0], [0, 0, 5]]), rotated([1, 1, 1])[1]
    for basis in (np.eye(3), q):
        a = basis @ jordan @ basis.T
        assert np.isnan(derivative(lambda a: np.sum(la.eigvals(a) ** 2).real)(a)).any()
        found = derivative(lambda a: la.eigvals(a).real.max())(a)
        assert_same(found, np.outer(basis[:, 2], basis[:, 2]), 1e-6)


def top_of_eig(a):
    """A function of the largest eigenpair alone, which does not depend on the vector's phase."""
    w, v = la.eig(a)
    return abs(v[:, np.argmax(w.real)]) ** 2 * w.real.max()


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(
    "fn",
    [
        lambda a: la.eigvalsh(a)[-1],
        lambda a: abs(la.eigh(a)[1][:, -1]) ** 2 * la.eigh(a)[0][-1],
        top_of_eig,
        lambda a: la.norm(a, 2),
        lambda a: (lambda u, s, vh: u[:, :1] * s[0] * vh[0])(*la.svd(a)),
        lambda a: (lambda q, r: q[:, :1] * r[0])(*la.qr(a)),
    ],
)
def test_ties_among_the_discarded_columns_spoil_nothing(fn, dtype):
    check_derivatives(fn, [rotated([0, 0, 3], dtype)[0]])


def test_a_null_vector_has_a_derivative():
    a = draw(np.random.default_rng(0), (4, 2)) @ WEIGHTS[:2, :3]
    check_derivatives(lambda a: la.svd(a).Vh[-1] ** 2, [a])


def test_a_phase_that_lapack_leaves_open():
    a = np.diag([1, 2, 4]) + np.array([[0, 0, 0], [0, 0, -1j], [0, 1j, 0]])
    check_derivatives(lambda a: (lambda w, v: (v * w**2) @ v.conj().T)(*la.eigh(a)), [a])
    assert np.isnan(ag.grad(lambda a: la.eigh(a)[1][1:, 2].sum().real)(a)).any()


@MODES
def test_columns_that_only_complete_a_basis_have_no_derivative(derivative):
    assert np.isnan(derivative(lambda a: la.svd(a).U[0, 3])(WEIGHTS[:, :2])).all()
    assert np.isnan(derivative(lambda a: la.qr(a, "complete").Q[0, 2])(np.eye(3, 2))).any()
    assert not np.isfinite(derivative(lambda a: la.cond(a, 1))(np.ones((2, 2)))).any()
    assert not np.isfinite(derivative(lambda a: la.slogdet(a)[1])(np.ones((2, 2)))).any()


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_rank_deficient_systems_along_matrices_of_that_rank(dtype):
    rng = np.random.default_rng(0)
    x, y, b = (draw(rng, shape, dtype) for shape in [(4, 2), (2, 3), (4,)])
    check_derivatives(lambda x, y: la.pinv(x @ y, 1e-14), [x, y])
    check_derivatives(lambda x, y, b: la.lstsq(x @ y, b)[0], [x, y, b], order=1)


def test_a_cutoff_between_groups_of_tied_values():
    check_derivatives(lambda a: la.pinv(a, 0.5), [rotated([1, 1, 4, 4])[0]])
    check_derivatives(la.pinv, [np.eye(3, 2)])


def test_svd_at_extreme_scales():
    def loss(a):
        u, _, vh = la.svd(a, False)
        return np.sum(u @ vh * WEIGHTS[:, 1:])

    for scale in (1e-200, 1e200):
        assert_same(ag.grad(loss)(WEIGHTS[:, :3] * scale) * scale, ag.grad(loss)(WEIGHTS[:, :3]))


STACKED = {
    **{name: getattr(la, name) for name in "det inv cholesky eigvalsh".split()},
    "norm": lambda a: la.norm(a, axis=(1, 2)),
    "solve": lambda a: la.solve(a, a[0] ** 2),
    "slogdet": lambda a: la.slogdet(a)[1],
    "qr": lambda a: la.qr(a).R,
    "complete": lambda a: la.qr(a[..., :1], "complete").Q,
    "power": lambda a: la.matrix_power(a, 3),
    "eigh": lambda a: la.eigh(a)[1],
    "eig": lambda a: la.eig(a)[1].real,  # From NumPy 2.5 the vectors are always complex.
    "svd": lambda a: la.svd(a).U,
    "pinv": lambda a: la.pinv(a, 1e-3),
    "cond": lambda a: la.cond(a, 1),
}


@pytest.mark.parametrize("name", STACKED)
def test_a_discarded_matrix_of_a_stack_adds_nothing(name):
    good = np.array([[2.0, 0.5], [0.5, 1.0]])

    def results(other):
        def loss(w):
            return np.sum(STACKED[name](np.stack([good, other]) * w)[0] ** 3)

        w = np.array([[1.0, 0.7], [0.7, 1.3]])
        return [f(w) for f in (ag.grad(loss), ag.hessian(loss), ag.jacrev(ag.jacfwd(loss)))]

    tried = 0
    for other in (np.zeros((2, 2)), np.diag([1.3, 1.0]), np.full((2, 2), np.nan)):
        with np.errstate(all="ignore"):
            try:
                STACKED[name](np.stack([good, other]))
            except la.LinAlgError:
                continue
            assert_same(results(other), results(good))
            tried += 1
    assert tried


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("name", ["cholesky", "eigh"])
def test_the_triangle_that_is_not_read_adds_nothing(name, upper):
    def results(unread):
        a = np.array([[2.0, unread], [0.5, 1.0]])

        def loss(w):
            b = (a.T if upper else a) * w
            return np.sum(
                la.eigh(b, "LU"[upper])[1] if name == "eigh" else la.cholesky(b, upper=upper)
            )

        w = np.ones((2, 2))
        return (
            ag.grad(loss)(w),
            ag.jacfwd(loss)(w),
            ag.hessian(loss)(w),
            ag.jacrev(ag.grad(loss))(w),
        )

    assert_same(results(np.nan), results(3.0))


def test_a_discarded_right_hand_side_adds_nothing():
    def results(last):
        b = np.array([[1.0, last], [2.0, 1.0]])
        losses = [
            lambda a, f=f: np.sum(f(a, b)[:, 0] ** 2)
            for f in (la.solve, lambda a, b: la.pinv(a) @ b)
        ]
        return [d(loss)(WEIGHTS[:2, :2]) for loss in losses for d in (ag.grad, ag.hessian)]

    assert_same(results(np.nan), results(3.0))


@pytest.mark.parametrize("factor", [la.cholesky, lambda a: la.qr(a).R])
def test_a_leading_block_of_a_factor_ignores_the_rest(factor):
    def matrix(corner):
        return np.array([[2.0, 0.5, 0.1], [0.5, 1.0, 0.2], [0.1, 0.2, corner]])

    def gradient(corner):
        a = matrix(corner)
        return ag.grad(lambda w: np.sum(factor(a * w)[:2, :2] ** 3))(np.ones((3, 3)))

    with np.errstate(invalid="ignore"):
        assert_same(gradient(np.inf), gradient(3.0))
        try:
            factor(matrix(np.nan))
        except la.LinAlgError:  # MKL's Cholesky refuses a NaN, and that error must come through.
            with pytest.raises(la.LinAlgError):
                gradient(np.nan)
        else:
            assert_same(gradient(np.nan), gradient(3.0))
