"""Where CuPy's own function would fail or give another value, a Tensor gets NumPy's result."""

import inspect

import cupy
import cupyx.scipy.sparse
import numpy as np
import pytest
import scipy.sparse

import autograd as ag
from autograd.scipy import linalg, sparse, special
from tests.gpu.checks import DEVICE, assert_same, check_on_gpu, gpu, host

RNG = np.random.default_rng(0)
X = np.array([0.5, -1.0, 2.0])
INF, NAN = np.inf, np.nan


def check_values(fn, *xs):
    """For a function that has no derivative, or only an untracked use."""
    assert_same(fn(*map(ag.Tensor, gpu(xs))), fn(*xs))


def test_the_gradient_of_cholesky_compiles_when_its_products_go_by_blocks(native):
    n = 128
    a = RNG.normal(size=(n, n))
    a = a @ a.T + n * np.eye(n)
    slope = ag.grad(lambda a: np.sum(np.sin(np.linalg.cholesky(a))))
    compiled = ag.jit(slope)
    for _ in range(2):
        assert_same(compiled(gpu(a)), slope(a))
    assert compiled.cache_info().eager == 0 and "CUDA kernels" in compiled.explain(gpu(a))


@pytest.mark.parametrize("fn", [abs, np.sign, lambda x: np.sum(abs(x) ** 2)])
@pytest.mark.parametrize("x", [[0, 3 - 4j], [NAN, 0, -2]], ids=["complex", "real"])
@np.errstate(all="ignore")
def test_the_signs_of_zero_and_nan(fn, x):
    check_on_gpu(fn, [np.array(x)], order=1)


@pytest.mark.parametrize("fn", [abs, lambda x: np.linalg.norm(x[:, None], axis=1)])
@np.errstate(all="ignore")
def test_the_sign_of_a_complex_infinity(fn):
    x = np.array([complex(INF, 1), complex(2, -INF), complex(INF, INF)])
    check_on_gpu(fn, [x], order=1, batches=False)


@pytest.mark.parametrize("x", [[[NAN, 1], [0, 1]], [[1j, 2]], [[]]])
@pytest.mark.parametrize("b", [None, -2.0])
@np.errstate(all="ignore")
def test_logsumexp_with_its_sign_on_plain_arrays(x, b):
    found = special.logsumexp(gpu(np.array(x)), 1, b, return_sign=True)
    assert_same(found, special.logsumexp(ag.Tensor(np.array(x)), 1, b, return_sign=True))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("ufunc", [np.remainder, np.floor_divide])
@np.errstate(all="ignore")
def test_quotients_and_remainders_are_numpys_to_the_bit(ufunc, dtype):
    values = [0, -0.0, 0.1, -0.1, 0.3, 1, -1, 6, 7.7, 1001, 6e4, 1e20, INF, -INF, NAN]
    x = np.array([*values, *RNG.normal(size=20) * 30]).astype(dtype)
    for pair in [(x[:, None], x), (x, 0.1), (1, x), (x, np.float32(-0.3))]:
        given = [ag.Tensor(gpu(y)) if type(y) is np.ndarray else y for y in pair]
        (found,), expected = host(ufunc(*given)), ufunc(*pair)
        np.testing.assert_array_equal(found, expected, strict=True)
        zeros = expected == 0
        np.testing.assert_array_equal(np.signbit(found[zeros]), np.signbit(expected[zeros]))


@pytest.mark.parametrize("generated", ["0", "1"])
@pytest.mark.parametrize("size", [3, 3000], ids=["small", "reusing memory"])
def test_a_remainder_and_its_gradient_are_the_same_compiled(size, generated, monkeypatch):
    def fn(x, y):
        return (x * 1) % y, (x * 2) // y, np.spacing(x * 3) * 1e15

    monkeypatch.setenv("AUTOGRAD_NATIVE", generated)
    x, y = np.resize([1.0, 6.0, -2.0], size), np.resize([0.1, 0.2, 0.7], size)
    check_on_gpu(fn, [x, y], order=1, batches=False)
    compiled = ag.jit(fn)
    for _ in range(2):
        assert_same(compiled(*gpu([x, y])), fn(x, y))


def test_the_remainder_of_a_plain_array_by_a_tensor():
    divisor = gpu(np.full(3, 0.1))
    found = ag.hessian(lambda y: np.sum((gpu(X) % y) ** 2))(divisor)
    assert_same(found, ag.hessian(lambda y: np.sum((X % y) ** 2))(np.full(3, 0.1)))


@pytest.mark.parametrize("dtype", ["i8", "u8"])
@np.errstate(all="ignore")
def test_fmod_of_large_integers(dtype):
    x = np.array([2**62 + 1, -(2**62) - 3, 6, 0]).astype(dtype)
    check_values(np.fmod, x[:, None], np.array([10, -7, 3, 0]).astype(dtype))


@pytest.mark.parametrize("fn", [np.fft.irfft, lambda z: np.fft.irfft(z, 5, 0), np.fft.hfft])
def test_a_spectrum_whose_ends_are_not_real(fn):
    check_on_gpu(fn, [RNG.normal(size=(3, 4)) + 1j * RNG.normal(size=(3, 4))])


@pytest.mark.parametrize("n", [0, 2, np.int64(1)])
def test_polygamma_of_a_number_as_its_order(n):
    check_on_gpu(lambda x: special.polygamma(n, x), [X + 1.5])
    assert_same(special.polygamma(n, gpu(X + 1.5)), special.polygamma(n, X + 1.5))


def test_convolve_keeps_small_elements_and_confines_a_nan():
    x, kernel = np.array([1e20, 0, 0, 1, 2, 3]), np.array([1.0, 2])
    (found,) = host(np.convolve(ag.Tensor(gpu(x)), gpu(kernel)))
    np.testing.assert_array_equal(found, np.convolve(x, kernel))
    x[0] = NAN
    check_on_gpu(lambda x, y: np.convolve(x, y)[2:], [x, kernel], order=1)


@np.errstate(all="ignore")
def test_complex_tanh_is_flat_far_from_the_imaginary_axis():
    check_on_gpu(np.tanh, [np.array([100 + 1j, -200, 0.5j], np.complex64)])


RANK_TWO = np.arange(1, 13, dtype=np.float32).reshape(4, 3)


@pytest.mark.parametrize(
    "fn",
    [
        np.linalg.pinv,
        lambda a: np.linalg.pinv(a.T @ a, hermitian=True),
        lambda a: np.linalg.svdvals(a) < 1e-10,
        lambda a: abs(np.linalg.eigvalsh(a.T @ a)) < 1e-10,
        lambda a: abs(np.linalg.qr(a).R.diagonal()) < 1e-10,
        lambda a: np.linalg.lstsq(np.diag(a[0] ** -15), a[0])[2],
    ],
)
def test_single_precision_is_factored_in_double(fn):
    check_values(fn, RANK_TWO)


@pytest.mark.parametrize("triangle", ["L", "U"])
def test_the_phases_of_eigenvectors_have_derivatives(triangle):
    def projector(a):
        v = np.linalg.eigh(a, triangle).eigenvectors[..., :1]
        return v * v.conj().mT

    check_on_gpu(projector, [RNG.normal(size=(2, 3, 3)) + 1j * RNG.normal(size=(2, 3, 3))])


@pytest.mark.parametrize("shape", [(3, 3), (2, 4, 3), (4, 5)])
@pytest.mark.parametrize("full", [False, True])
def test_the_phases_of_singular_vectors_have_derivatives(shape, full):
    def leading(a):
        u, _, vh = np.linalg.svd(a, full)
        return u[..., :1] * vh[..., :1, :]

    check_on_gpu(leading, [RNG.normal(size=shape) + 1j * RNG.normal(size=shape)], order=1)


def test_the_exponential_of_a_stiff_matrix():
    rates = np.array([[-2000.0, 2000], [1, -1]])
    check_on_gpu(linalg.expm, [rates], order=1, waits=True, rtol=1e-9)
    assert np.isnan(host(linalg.expm(gpu(rates * INF)))).all()


@pytest.mark.parametrize(
    "fn",
    [
        lambda a: linalg.cho_solve(linalg.cho_factor(a), a[0]),
        lambda a: linalg.solve(np.broadcast_to(a, (3, 2, 2)), a),
        lambda a: linalg.solve(a, a[0], assume_a="pos"),
    ],
)
def test_scipys_solvers_on_plain_arrays(fn):
    a = np.array([[3.0, 1], [1, 2]])
    assert_same(fn(gpu(a)), fn(ag.Tensor(a)))


def test_a_plain_matrix_that_is_not_positive_definite_gives_no_plausible_solution():
    found = linalg.solve(gpu(np.array([[1.0, 2], [2, 1]])), ag.Tensor(gpu(X[:2])), assume_a="pos")
    assert np.isnan(host(found)).all()


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_a_sparse_product_with_discarded_elements(layout):
    def slope(matrix):
        return ag.grad(lambda x: np.sum(np.where(kept, np.sqrt(sparse.dot(matrix, x)), 0)))

    kept, x = np.array([True, False, True, True]), abs(X)
    matrix = scipy.sparse.random(4, 3, 0.7, layout, random_state=0)
    with cupy.cuda.Device(DEVICE):
        parts = tuple(gpu([matrix.data, matrix.indices, matrix.indptr]))
        moved = getattr(cupyx.scipy.sparse, f"{layout}_matrix")(parts, shape=matrix.shape)
    assert_same(slope(moved)(gpu(x)), slope(matrix)(x))


UNSORTED = np.array([3.0, NAN, 1, 4, 0, 2])
CALLS = {
    "sort": lambda x: np.sort(x, kind="mergesort"),
    "argsort": lambda x: np.argsort(x, kind="quicksort"),
    "partition": lambda x: np.partition(x, 1)[1],
    "argpartition": lambda x: np.argpartition(x, -2)[-2],
    "isin": lambda x: np.isin(x, x[2:4], kind="sort"),
    "unique": lambda x: np.unique((x > 1).reshape(3, 2), True, True, True, axis=0),
    "intersect1d": lambda x: np.intersect1d(x[2:5], x[3:], True, True),
    "bincount": lambda x: np.bincount(x[:0].astype(int), minlength=2),
    "histogram by a rule": lambda x: np.histogram(x[2:], "sturges"),
    "histogram": lambda x: np.histogram(x[2:], 2, weights=x[2:].astype(np.float32)),
    "histogram2d": lambda x: np.histogram2d(x[2:], -x[2:], 2, weights=x[2:]),
    "histogramdd": lambda x: np.histogramdd(x[2:, None], 2, weights=x[2:], density=True),
    "interp": lambda x: np.interp(x[2:], np.sort(x[2:]), 1 / (np.sort(x[2:]) - 2)),
    "nanmax": lambda x: [np.nanmax(x + 1j), np.nanmin(x + 1j)],
    "sinc": lambda x: [np.sinc(x > 1), np.i0(x[2:].astype(np.int8))],
}


@pytest.mark.parametrize("name", CALLS)
@np.errstate(all="ignore")
def test_options_and_awkward_values(name):
    check_values(CALLS[name], UNSORTED)


@pytest.mark.skipif("sorted" not in inspect.signature(np.unique).parameters, reason="an old NumPy")
def test_unique_takes_numpys_keyword():
    check_values(lambda x: np.unique(x, sorted=True), X)


@pytest.mark.parametrize(
    "fn", [lambda x: np.searchsorted(x, x, "upper"), lambda x: np.argpartition(x, 3)]
)
def test_a_bad_option_is_refused(fn):
    with pytest.raises(ValueError, match=r"side|kth"):
        fn(ag.Tensor(gpu(X)))
