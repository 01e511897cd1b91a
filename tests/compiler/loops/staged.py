"""Checks that a function's loops have run as C."""

import contextlib
from unittest import mock

import numpy as np

from autograd.compiler.loops.libraries import Library


def point(seed=0, length=8):
    return np.random.default_rng(seed).normal(size=length)


@contextlib.contextmanager
def sweeps():
    """Collects the name of each compiled sweep that runs. There must be one at least."""
    names, call = [], Library.call

    def spy(library, name, *args):
        names.append(name)
        return call(library, name, *args)

    with mock.patch.object(Library, "call", spy):
        yield names
    assert names, "no compiled loop has run"


def assert_close(found, expected, rtol=1e-9):
    assert type(found) is type(expected)
    assert np.asarray(found).dtype == np.asarray(expected).dtype
    rtol = 1e-5 if np.asarray(expected).dtype == np.float32 else rtol
    np.testing.assert_allclose(found, expected, rtol, rtol * np.max(np.abs(expected)))
