import numpy as np
import pytest
import scipy.signal

import autograd as ag
from autograd.scipy import signal
from tests import checks

RNG = np.random.default_rng(0)
MODES = ["full", "same", "valid"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shapes", [[(5,), (2,)], [(2,), (5,)], [(4, 3), (3, 2)], [(2, 2), (4, 3)]])
def test_equals_scipy(shapes, mode):
    a, b = checks.draw(RNG, shapes[0]), checks.draw(RNG, shapes[1], "complex128")
    checks.assert_same(signal.convolve(a, b, mode), scipy.signal.convolve(a, b, mode))
    checks.check_function(lambda a, b: signal.correlate(a, b, mode), a, b, order=1)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("lengths", [(5, 3), (3, 5)])
def test_kept_and_summed_axes(mode, lengths):
    a, b = RNG.normal(size=(2, lengths[0], 4)), RNG.normal(size=(lengths[1], 3, 2))
    expected = [
        [sum(scipy.signal.convolve(a[c, :, i], b[:, j, c], mode) for c in (0, 1)) for j in range(3)]
        for i in range(4)
    ]
    found = signal.convolve(ag.Tensor(a), b, axes=([1], [0]), dot_axes=([0], [-1]), mode=mode)
    checks.assert_same(found, np.array(expected))


def test_a_large_convolution_goes_in_pieces():
    a, b = RNG.normal(size=(150, 130)), RNG.normal(size=(15, 14))
    checks.assert_same(signal.convolve(a, b), scipy.signal.convolve(a, b))


def test_unused_outputs_add_nothing():
    x, w = np.array([1.0, 2, 3, np.nan]), np.array([1.0, -1])
    fn = ag.grad(lambda x, w: signal.convolve(x * x, w, "valid")[:2], (0, 1))
    checks.assert_same(fn(x, w), [np.array([-2.0, 0, 6, 0]), np.array([13.0, 5])])


def test_refusals():
    with pytest.raises(ValueError, match="valid"):
        signal.convolve(np.ones((3, 1)), np.ones((1, 3)), mode="valid")
    with pytest.raises(ValueError, match="pair the axes"):
        signal.convolve(np.ones((3, 1)), np.ones(3))
    with pytest.raises(ValueError, match="mode"):
        signal.convolve(np.ones(3), np.ones(3), mode="wrap")
