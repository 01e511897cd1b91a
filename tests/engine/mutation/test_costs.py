"""A write costs its slice, and not the whole array."""

from unittest import mock

import numpy as np
import pytest

import autograd as ag
from autograd.kernels import backend


@pytest.mark.parametrize("key", [np.s_[::-1], np.s_[5:], np.s_[::2]])
def test_reads_and_writes_through_a_view_do_not_copy_the_root(key):
    def total(x):
        y = x * 1.0
        view = y[key]
        for k in range(1, 40):
            view[k] = view[k - 1] * 0.5
        return y.sum()

    expected = np.ones(100)
    expected[key][:40] = [2 - 0.5**39, *[0] * 39]
    with mock.patch.object(backend, "copy", wraps=backend.copy) as copy:
        np.testing.assert_allclose(ag.grad(total)(np.ones(100)), expected)
    assert copy.call_count < 10  # A copy at each write would make 39.
