"""`numpy.fft`, against NumPy and finite differences."""

import numpy as np
import pytest

import autograd as ag
from tests.checks import assert_same, check_forward, check_function, draw

ONE = [{}, {"n": 3, "axis": 0, "norm": "ortho"}, {"n": 2, "norm": "forward"}, {"n": 7}, {"n": 1}]
SEVERAL = [{}, {"s": (3, -1), "axes": (1, 0), "norm": "ortho"}, {"s": (2, 5), "axes": (1, 1)}]
CALLS = [
    *[(name, o) for name in "fft ifft rfft irfft hfft ihfft".split() for o in ONE],
    *[(name + k, o) for name in "fft ifft rfft irfft".split() for k in "2n" for o in SEVERAL],
    *[(name, o) for name in ("fftshift", "ifftshift") for o in ({}, {"axes": -1})],
]


@pytest.mark.parametrize(("name", "options"), CALLS)
def test_transform(name, options):
    def fn(x):
        return getattr(np.fft, name)(x, **options)

    rng, real = np.random.default_rng(0), name.startswith(("r", "ih"))
    check_function(fn, draw(rng, (2, 3), "float64" if real else "complex128"))
    check_forward(fn, [draw(rng, (2, 3, 4), "float32")])


def test_out():
    def fn(x):
        out = x * 1j
        assert np.fft.fft(x, out=out) is out
        return out

    check_function(fn, np.array([1.0, -2.0, 0.5]))


def test_lengths_without_axes_warn_as_in_numpy():
    with pytest.warns(DeprecationWarning):
        check_forward(lambda x: np.fft.irfftn(x, (3,)), [np.arange(8.0).reshape(2, 4)])


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: np.fft.fft(x, 0),
        lambda x: np.fft.fft(x, axis=2),
        lambda x: np.fft.ifft(x, norm="unit"),
        lambda x: np.fft.hfft(x, norm="unit"),
        lambda x: np.fft.rfft(x * 1j),
        lambda x: np.fft.irfft(x[:, :1]),
        lambda x: np.fft.fft2(x[0]),
        lambda x: np.fft.fft2(x, (2,)),
    ],
)
def test_refuses_what_numpy_refuses(fn):
    with pytest.raises((ValueError, TypeError, IndexError)) as expected:
        fn(np.ones((2, 3)))
    with pytest.raises(expected.type):
        fn(ag.Tensor(np.ones((2, 3))))


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft", "hfft"])
def test_discarded_rows_and_samples_add_nothing(name):
    data = np.array([[1.0, 2.0, 4.0, np.nan], [np.nan, np.inf, 1.0, 1.0]])

    def results(data):
        def loss(w):
            return np.sum(abs(getattr(np.fft, name)(data * w, 3)[0]) ** 2)

        with np.errstate(invalid="ignore"):
            return ag.grad(loss)(1.5), ag.hessian(loss)(1.5)

    assert_same(results(data), results(np.nan_to_num(data, posinf=0)))
