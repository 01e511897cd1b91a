"""The benchmark's workloads and engines, at sizes that the CPU can emulate."""

import importlib
from pathlib import Path

import numpy as np
import pytest

from tests import checks

SMALL = {
    "likelihood": {"rows": 20_000},
    "heat": {"n": 40},
    "gmm": {"points": 30},
    "gaussian_process": {"n": 20},
    "mlp": {"batch": 8, "width": 16},
    "transformer": {"batch": 2, "tokens": 8, "width": 16, "heads": 2},
}


@pytest.mark.parametrize("engine", ["eager_gpu", "jit_gpu"])
@pytest.mark.parametrize("name", SMALL)
def test_a_workload_gives_the_hosts_gradient(name, engine, native, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    compare, suite = map(importlib.import_module, ("compare", "gpu"))
    assert SMALL.keys() == suite.WORKLOADS.keys()

    def build(rng):
        return suite.WORKLOADS[name](rng, **SMALL[name])

    found, expected = (compare.measure(each, build, 0)["arrays"] for each in (engine, "eager"))
    checks.assert_same(found, expected, 1e-4 if expected[0].dtype == np.float32 else 1e-9)
