import numpy as np
import pytest

import autograd as ag


@pytest.mark.skipif(not hasattr(np, "top_k"), reason="NumPy has these from version 2.6")
@pytest.mark.parametrize(
    "fn",
    [
        lambda x: np.sort(x, descending=True),
        lambda x: np.take_along_axis(x, np.argsort(x, 0, descending=True, stable=True), 0),
        lambda x: np.partition(x, 1, descending=True)[:, 1],
        lambda x: np.top_k(x, 2)[0],
        lambda x: np.stack(np.minmax(x, 0, initial=(0.1, 0.2))),
    ],
)
def test_descending_order_and_both_extremes(fn):
    x = np.random.default_rng(0).normal(size=(3, 4))
    np.testing.assert_array_equal(ag.vjp(fn, x)[0], fn(x))
    np.testing.assert_array_equal(ag.jit(fn)(x), fn(x))
    ag.testing.check_grads(fn, [x])
