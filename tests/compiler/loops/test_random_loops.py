"""Random programs with loops, branches and writes, against NumPy and the eager tape."""

import os
import random
import runpy

import numpy as np
import pytest

import autograd as ag
from tests.compiler.loops.generating import Writer
from tests.compiler.loops.staged import assert_close, point, sweeps

EXAMPLES = int(os.environ.get("LOOP_EXAMPLES", "4"))
BATCH = 4  # Most programs can be staged, so each batch has one at least.


@pytest.mark.filterwarnings("ignore:jit.* runs eagerly.* (left unknown|read-only)")
@pytest.mark.parametrize("first", range(0, EXAMPLES, BATCH))
def test_random_programs(first, tmp_path):
    with sweeps():
        for seed in range(first, first + BATCH):
            rng = random.Random(seed)
            length, file = rng.choice([6, 6, 21]), tmp_path / f"program{seed}.py"
            file.write_text(Writer(rng, length).program())
            f = runpy.run_path(str(file))["program"]
            step = ag.jit(ag.value_and_grad(f), memory_limit=rng.choice([2**28, 2**28, 2000, 1]))
            for x in (point(2 * seed, length), point(2 * seed + 1, length)):
                value, gradient = step(x)
                np.testing.assert_allclose(value, f(x.copy()), 1e-9, err_msg=file.read_text())
                assert_close(gradient, ag.grad(f)(x), 1e-8)
