"""Every op, from its record."""

import functools

import numpy as np
import pytest

import autograd as ag
from autograd.core.devices import gpu_among
from autograd.core.dispatch import OPS
from tests.gpu.checks import assert_same, check_on_gpu, gpu
from tests.ops.samples import special
from tests.ops.test_records import SAMPLED, samples

# docs/gpu.md names each of these.
LACKING = """
    betaincc erfi i0 i0e i1 i1e iv ive j0 j1 jv kv kve ndtri_exp solve_banded solve_sylvester sqrtm
    stdtr yn yv
""".split()
ONLY_REAL = "erf erfc erfcx exp1 expi log_ndtr mills ndtr".split()
# Their samples suit only the host.
OTHERS = ["to_device", "scipy_sparse_product", "scipy_sparse_solve"]
# docs/scipy.md says that the rules of these families are for the CPU.
FOR_THE_CPU = "polar_factor polyphase recurrence riccati spline_filter trigonometric window_sums"
OTHERS += [f"scipy_{name}" for name in FOR_THE_CPU.split()]
OTHERS += special.SAMPLES  # CuPy lacks most of these functions
KINDS = [("float64", False), ("float32", True), ("complex128", False)]


def _waits(op, args):
    by_a_boolean = any(type(x) is tuple and any(item is True for item in x) for x in args)
    return (
        op.dynamic
        or op.name in ("lstsq", "scipy_expm")
        or by_a_boolean
        or "general" in [x for x in args if type(x) is str]
    )


def _check(op):
    def call(*args):
        place = gpu_among(args)
        return op(*[gpu(x) if place and type(x) is np.ndarray else x for x in args])

    real = op.name.removeprefix("scipy_") in ONLY_REAL or op.name.startswith(
        ("logical_", "index_m")
    )
    for dtype, strided in KINDS[: 3 - real]:
        for fn, xs, args in samples(op, 0, dtype, strided):
            if dtype == "complex128" and not any(x.dtype.kind == "c" for x in xs):
                continue
            if xs:
                wide, fn = dtype == "float64", functools.partial(fn, call=call)
                batches, kinks = wide and not op.dynamic, op.kink is not None
                check_on_gpu(fn, xs, 1 + wide, batches, _waits(op, args), kinks=kinks)
            else:
                moved = [ag.Tensor(gpu(x)) if isinstance(x, np.ndarray) else x for x in args]
                assert_same(op(*moved), op(*args))


@pytest.mark.parametrize("name", [name for name in SAMPLED if name not in OTHERS])
def test_op(name):
    if name.removeprefix("scipy_") not in LACKING:
        _check(OPS[name])
        return
    try:
        _check(OPS[name])
    except NotImplementedError as error:
        assert "CuPy has no" in str(error) and ".to('cpu')" in str(error)
