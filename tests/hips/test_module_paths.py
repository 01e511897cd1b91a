"""HIPS's module paths are real modules, with the adapters' own objects in them."""

import importlib
import pickle
import subprocess
import sys

import numpy as np
import pytest

import autograd as ag

ADAPTERS = {
    "builtins": "builtins",
    "differential_operators": "differential_operators",
    "extend": "extend",
    "misc": "misc",
    "misc.fixed_points": "misc",
    "misc.flatten": "misc",
    "misc.optimizers": "optimizers",
    "numpy.numpy_boxes": "tracer",
    "numpy.numpy_vjps": "extend",
    "test_util": "test_util",
    "tracer": "tracer",
}


@pytest.mark.parametrize(("path", "adapter"), ADAPTERS.items())
def test_each_path_exports_its_adapter(path, adapter):
    public = importlib.import_module(f"autograd.{path}")
    source = importlib.import_module(f"autograd.hips.{adapter}")
    assert public.__name__ == f"autograd.{path}" and public.__all__ == source.__all__
    for name in public.__all__:
        stored = f"cautograd.hips.{adapter}\n{name}\n.".encode()
        assert getattr(public, name) is pickle.loads(stored)


def test_a_bare_import_gives_every_path():
    paths = ", ".join(f"autograd.{path}" for path in [*ADAPTERS, "numpy.random"])
    program = f"import autograd; {paths}; assert callable(autograd.misc.flatten)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_random_is_numpys():
    assert importlib.import_module("autograd.numpy.random") is ag.numpy.random is np.random
