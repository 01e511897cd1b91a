"""`einsum` and the other products, against NumPy and finite differences."""

import numpy as np
import pytest

import autograd as ag
from tests.checks import assert_same, check_forward, check_function, draw

EINSUMS = [
    ("ij,jk", (2, 3), (3, 2)),
    ("ba", (2, 3)),
    ("aB, c", (2, 3), (2,)),
    ("ii", (3, 3)),
    ("iji->ji", (2, 3, 2)),
    ("iii,i->", (2, 2, 2), (2,)),
    ("...ij,...j->...i", (2, 1, 2, 3), (3, 3)),
    ("i...j,j...", (2, 2, 3), (3, 1)),
    ("ij,jk->ki", (2, 1), (3, 2)),
    ("ij,ij->i", (1, 3), (2, 3)),
    ("ij,kl->il", (2, 3), (2, 2)),
    (",i->i", (), (3,)),
    ("i,ij,j", (2,), (2, 3), (3,)),
    ("ab,ac,ad,e->dcb", (2, 2), (2, 1), (2, 3), (2,)),
    ("ij,jk", (2, 0), (0, 3)),
]

CALLS = [
    *[(lambda *xs, text=text: np.einsum(text, *xs), *shapes) for text, *shapes in EINSUMS],
    (lambda a, b: np.einsum(a, [30, ...], b, [30, 1], [1, ...]), (2, 3), (2, 2)),
    (lambda a, b: np.einsum(a, [30, 2], b, [2, 1]), (2, 3), (3, 1)),
    (lambda a: np.einsum("ij,jk,kl", a, a, a, optimize=["einsum_path", (1, 2), (0, 1)]), (2, 2)),
    (lambda a: np.einsum("ij,jk,ki->j", a, a, a, optimize="optimal", order="F"), (2, 2)),
    (lambda a: np.einsum("ij,kj", a, a, out=np.copy(a), dtype=a.dtype), (2, 2)),
    (np.dot, (), (2,)),
    (np.dot, (2, 2, 3), (3,)),
    (np.dot, (2, 3), (2, 3, 2)),
    (np.vdot, (2, 3), (3, 2)),
    (np.inner, (2, 3), (2, 1, 3)),
    (np.outer, (2, 2), (3,)),
    (np.kron, (2, 1, 2), (2, 3)),
    (np.tensordot, (2, 3, 2), (3, 2)),
    (lambda a, b: np.tensordot(a, b, ([2, 0], [0, -1])), (2, 1, 3), (3, 2, 2)),
    (lambda a, b: np.linalg.tensordot(a, b, axes=0), (2,), (1, 2)),
    (lambda a: np.trace(a, 1, 2, 0), (3, 2, 3)),
    (lambda a: np.linalg.trace(a, offset=-1), (2, 3, 3)),
    (lambda a, b: np.cross(a, b, axisa=0, axisc=0), (3, 2), (3,)),
    (np.linalg.cross, (2, 3), (3,)),
    (np.linalg.outer, (2,), (3,)),
    (np.linalg.matmul, (2, 3), (3,)),
    (np.vecdot, (2, 1, 3), (2, 3)),
    (lambda a, b: np.linalg.vecdot(a, b, axis=0), (3, 2), (3,)),
    (lambda a, b: np.vecdot(a, b, axis=0, keepdims=True), (3, 2), (3, 2)),
    (lambda a, b: np.vecdot(a, b, axes=[0, 1]), (3, 2), (2, 3)),
    (lambda a, b: np.matmul(a, b, axes=[(1, 0), (0, 2), (2, 0)]), (3, 2), (3, 2, 1)),
    (lambda *xs: np.linalg.multi_dot(xs), (2,), (2, 3), (3, 1), (1, 2)),
    (lambda *xs: np.linalg.multi_dot(xs), (2, 3), (3, 2), (2,)),
]
if hasattr(np, "matvec"):
    CALLS += [(np.matvec, (2, 3), (2, 3)), (np.vecmat, (3,), (2, 3, 2))]


@pytest.mark.filterwarnings("ignore:numpy.dot received arrays")  # NumPy 2.6 deprecates that form.
@pytest.mark.parametrize("call", CALLS)
def test_product(call):
    fn, *shapes = call
    rng = np.random.default_rng(0)
    kinds = ["complex128", "float64"] * 2
    check_function(fn, *[draw(rng, s, kind) for s, kind in zip(shapes, kinds, strict=False)])
    check_forward(fn, [draw(rng, shape, "float32") for shape in shapes])
    whole = [draw(rng, shape, "int8", -9, 9) for shape in shapes]
    assert_same(fn(*map(ag.Tensor, whole)), fn(*whole))


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) >= "2.5.0", reason="removed from NumPy")
@pytest.mark.parametrize("sizes", [(2, 2), (2, 3), (3, 2)])
def test_cross_of_plane_vectors(sizes):
    rng = np.random.default_rng(0)
    with pytest.warns(DeprecationWarning):
        check_forward(np.cross, [draw(rng, (2, n)) for n in sizes])


@pytest.mark.parametrize(
    "fn",
    [
        lambda a: np.einsum("ii", a),
        lambda a: np.einsum("ii", a[:1]),
        lambda a: np.einsum("ij,jk", a, a),
        lambda a: np.einsum("ij->k", a),
        lambda a: np.einsum("i", a),
        lambda a: np.einsum("...j->j", a),
        lambda a: np.einsum(a, [0, 60]),
        lambda a: np.einsum("ij,ij", a, a, dtype=np.float32),
        lambda a: np.einsum("ij,ij", a, a, colour=1),
        lambda a: np.dot(a, a),
        lambda a: np.dot(a, a.T, out=np.zeros((2, 2), np.float32)),
        lambda a: np.vdot(a, a[0]),
        lambda a: np.tensordot(a, a, 1),
        lambda a: np.cross(a[:, :1], a),
        lambda a: np.vecdot(a, a[:, :1]),
        lambda a: np.matmul(a, a.T, axis=0),
        lambda a: np.linalg.outer(a, a),
        lambda a: np.linalg.multi_dot([a, a[0], a]),
    ],
)
def test_refuses_what_numpy_refuses(fn):
    with pytest.raises((ValueError, TypeError)) as expected:
        fn(np.ones((2, 3)))
    with pytest.raises(expected.type):
        fn(ag.Tensor(np.ones((2, 3))))


def test_einsum_gives_a_writable_view_of_a_diagonal():
    def fn(a, v):
        a = a.copy()
        np.einsum("ii->i", a)[:] += v
        return a

    check_function(fn, np.arange(4.0).reshape(2, 2), np.array([5.0, 7.0]))


def test_einsum_path_needs_only_shapes():
    xs = [np.ones(shape) for shape in [(9, 2), (2, 9), (9, 1)]]
    assert np.einsum_path("ij,jk,kl", *map(ag.Tensor, xs)) == np.einsum_path("ij,jk,kl", *xs)


@pytest.mark.parametrize(
    "product",
    [
        np.dot,
        lambda x, w: np.einsum("ij,jk->ik", x, w),
        lambda x, w: np.einsum("jk,ij,k->ik", w, x, np.ones(2)),
        lambda x, w: np.inner(x, w.T),
        lambda x, w: np.tensordot(w, x, (0, 1)).T,
        lambda x, w: np.vecdot(x[:, None], w.T),
        lambda x, w: np.kron(x, w)[::2],
    ],
)
def test_a_discarded_row_adds_nothing(product):
    x, w = np.array([[1.0, 2.0], [np.nan, np.nan]]), np.array([[0.5, -1.0], [2.0, 3.0]])

    def results(x):
        def loss(w):
            return np.sum(product(x, w)[0] ** 2)

        return ag.grad(loss)(w), ag.hessian(loss)(w)

    assert_same(results(x), results(np.nan_to_num(x)))
