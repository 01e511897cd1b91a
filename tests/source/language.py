"""Compares a function under a transform with the same function in plain Python."""

import importlib.util
import textwrap

import numpy as np
import pytest

import autograd as ag

X = np.array([0.3, 0.7, 1.1])


def check_gradient(fn):
    """`fn` has its plain value at `X`, and the gradient that finite differences give."""
    value, gradient = ag.value_and_grad(fn)(X.copy())
    slopes = [(fn(X + h) - fn(X - h)) / 2e-6 for h in 1e-6 * np.eye(len(X))]
    assert np.abs(slopes).max() > 1e-3
    np.testing.assert_allclose(value, fn(X.copy()), rtol=1e-12)
    np.testing.assert_allclose(gradient, slopes, rtol=1e-6, atol=1e-8)


def followed(fn):
    """The result of `fn()`, called inside `grad`."""
    results = []

    def run(x):
        results.append(fn())
        return x

    ag.grad(run)(1.0)
    return results[0]


def each(cases):
    """Parametrize a test's `fn` by the functions in `cases`."""
    return pytest.mark.parametrize("fn", cases, ids=lambda fn: fn.__name__)


class Cases(list):
    """A decorator that collects functions."""

    def __call__(self, fn):
        self.append(fn)
        return fn


def load(path, text):
    """Write a module and import it, without adding it to `sys.modules`."""
    path.write_text(textwrap.dedent(text))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
