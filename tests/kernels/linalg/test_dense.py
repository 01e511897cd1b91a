"""The fast paths for sums and broadcasts agree with NumPy."""

import numpy as np
import pytest

from autograd.kernels.linalg import dense


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", range(1, 10))
def test_short_rows_are_summed_to_numpys_very_bits(length, dtype):
    x = np.random.default_rng(0).normal(size=(3, 700, length)).astype(dtype)
    x[0, 0] = -0.0
    for keepdims in (False, True):
        found, expected = dense.total(x, (2,), keepdims), x.sum(2, keepdims=keepdims)
        assert found.shape == expected.shape and found.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    "shape", [(), (5,), (900, 1), (3, 1, 1), (3, 1, 5), (1, 900, 1), (3, 900, 1), (3, 900, 5)]
)
def test_large_broadcasts_and_their_sums(shape):
    x = np.random.default_rng(0).normal(size=(3, 900, 5))
    padded = (1,) * (3 - len(shape)) + shape
    expected = x.sum(tuple(k for k in range(3) if padded[k] == 1)).reshape(shape)
    np.testing.assert_allclose(dense.sum_to_shape(x, shape), expected, atol=1e-11, strict=True)
    spread = dense.broadcast(np.asarray(expected), x.shape)
    np.testing.assert_array_equal(spread, np.broadcast_to(expected, x.shape), strict=True)
