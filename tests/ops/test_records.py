"""Tests every op from its record, so that declaring an op is enough to have it tested."""

import importlib
import pkgutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd as ag
from autograd.core.dispatch import OPS
from autograd.core.op import Kind
from autograd.core.overloading import UFUNCS
from tests import checks

for module in pkgutil.walk_packages(ag.__path__, "autograd."):
    if module.name.startswith(("autograd.ops.", "autograd.scipy", "autograd.nn")):
        importlib.import_module(module.name)

SAMPLED = sorted(name for name, op in OPS.items() if not op.kind & (Kind.CALLBACK | Kind.INTERNAL))
ORACLES = {op: ufunc for ufunc, op in UFUNCS.items()}


def samples(op, seed, dtype, strided):
    """Each sample as a function of its floating arrays, and those arrays."""
    rng = np.random.default_rng(seed)

    def array(*shape, low=-2.0, high=2.0, real=False):
        kind = "float64" if real and dtype == "complex128" else dtype
        return checks.draw(rng, shape, kind, low, high, strided)

    for args in op.samples(array):
        places = [k for k, x in enumerate(args) if checks.is_floating(x)]

        def fn(*xs, args=args, places=places, call=op):
            given = dict(zip(places, xs, strict=True))
            return call(*[given.get(k, x) for k, x in enumerate(args)])

        yield fn, [args[k] for k in places], args


@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128"])
@pytest.mark.parametrize("name", SAMPLED)
@settings(max_examples=2)
@given(seed=st.integers(0, 2**16))
def test_op(name, dtype, seed):
    op = OPS[name]
    found = list(samples(op, seed, dtype, strided=seed > 0))
    assert found, "an op needs samples"
    for fn, xs, args in found:
        if op in ORACLES:
            tensors = [ag.Tensor(x) if isinstance(x, np.ndarray) else x for x in args]
            checks.assert_same(ORACLES[op](*tensors), ORACLES[op](*args), rtol=1e-300)
        if not xs or (dtype == "complex128" and not any(x.dtype.kind == "c" for x in xs)):
            continue
        checks.check_forward(fn, xs)
        if not op.constant:
            checks.check_adjoint(fn, xs)
            checks.check_derivatives(fn, xs, order=2 if seed else 1)
            checks.check_masks(fn, xs, seed)
        if seed:
            assert checks.check_jit(fn, xs).eager == 0 or op.dynamic
        if not op.dynamic and not op.constant:
            checks.check_vmap(fn, xs, seed)


@pytest.mark.parametrize("name", SAMPLED)
def test_batching_any_array_argument_equals_a_loop(name):
    op = OPS[name]
    for _, _, args in samples(op, 0, "float64", False):
        arrays = [k for k, x in enumerate(args) if isinstance(x, np.ndarray)]
        for mapped in [[k] for k in arrays] + [arrays]:
            other = [
                (x * 0.9 if x.dtype.kind in "fc" else np.flip(x)) if k in mapped else x
                for k, x in enumerate(args)
            ]

            def fn(*xs, args=args, mapped=mapped):
                given = dict(zip(mapped, xs, strict=True))
                return op(*[given.get(k, x) for k, x in enumerate(args)])

            pairs = zip(checks.plain(op(*args)), checks.plain(op(*other)), strict=True)
            found = ag.vmap(fn)(*[np.stack([args[k], other[k]]) for k in mapped])
            checks.assert_same(found, [np.stack(pair) for pair in pairs])
