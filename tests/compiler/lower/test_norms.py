"""Norms in native code. Eager mode, which runs NumPy on each op, is the oracle for gradients."""

import numpy as np
import pytest

import autograd as ag
from tests.native import natively, when_fuzzing

pytestmark = pytest.mark.usefixtures("native")


@pytest.mark.parametrize(
    ("dtype", "order"),
    [
        ("f4", 2),
        when_fuzzing("f8", 3),
        when_fuzzing("f8", 2),
        when_fuzzing("f8", -1.5),
        when_fuzzing("c16", 2),
    ],
)
def test_norms_of_vectors_of_any_size(dtype, order):
    about = np.finfo(dtype)
    sizes = [1, 0, about.smallest_subnormal * 64, about.tiny, about.max / 8]
    rows = [[3 * size, -4 * size, 0] for size in sizes]
    x = np.array([*rows, [1, 2, 3], [np.inf, 1, -np.inf], [np.nan, 1, 0]], dtype)
    x.view(about.dtype)[5, 1] = 2  # In a complex array, this is an imaginary part.

    def both(x):
        lengths, pull = ag.vjp(lambda x: np.linalg.norm(x, order, axis=1), x)
        return lengths, *pull(np.ones(len(x), about.dtype))

    lengths, gradient = natively(both, x)
    with np.errstate(all="ignore"):
        expected = np.linalg.norm(x, order, axis=1), both(x)[1]
    for a, b in zip((lengths, gradient), expected, strict=True):
        np.testing.assert_allclose(a, b, 16 * about.eps, strict=True)
    if order == 2:
        np.testing.assert_allclose(gradient[[0, 2, 3, 4]], [[0.6, -0.8, 0]] * 4, 4 * about.eps)
        assert not gradient[1].any()


def test_polar_coordinates_and_whole_matrices():
    def loss(x):
        return np.hypot(*x).sum() + np.arctan2(*x[:, :1]).sum() + np.linalg.norm(x)

    x = np.array([[3.0, 0], [4, 0]])
    value, gradient = natively(ag.value_and_grad(loss), x)
    np.testing.assert_allclose(value, 10 + np.arctan2(3, 4))
    np.testing.assert_allclose(gradient, [[1.2 + 4 / 25, 0], [1.6 - 3 / 25, 0]])
