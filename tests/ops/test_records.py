"""Tests every op from its record, so that declaring an op is enough to have it tested."""

import importlib
import itertools
import pkgutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd as ag
from autograd.core.dispatch import OPS
from autograd.core.op import INPLACE, Kind
from autograd.core.overloading import UFUNCS
from autograd.core.types import ArrayType
from tests import checks
from tests.ops.samples import special

for module in pkgutil.walk_packages(ag.__path__, "autograd."):
    if module.name.startswith(("autograd.ops.", "autograd.scipy", "autograd.nn")):
        importlib.import_module(module.name)

SAMPLED = sorted(name for name, op in OPS.items() if not op.kind & (Kind.CALLBACK | Kind.INTERNAL))
SAMPLED = [name for name in SAMPLED if name not in special.RARELY]
SAMPLES = {
    name: make
    for path in Path(__file__).with_name("samples").glob("*.py")
    if path.stem != "common"
    for name, make in importlib.import_module(f"tests.ops.samples.{path.stem}").SAMPLES.items()
}
# Of an internal op that has samples, only the result rule and the kind are tested.
TYPED = sorted({*SAMPLED, *SAMPLES} - special.RARELY)
ORACLES = {op: ufunc for ufunc, op in UFUNCS.items()}


def samples(op, seed, dtype, strided):
    """Each sample as a function of its floating arrays, and those arrays."""
    rng = np.random.default_rng(seed)

    def array(*shape, low=-2.0, high=2.0, real=False):
        kind = "float64" if real and dtype == "complex128" else dtype
        return checks.draw(rng, shape, kind, low, high, strided)

    for args in SAMPLES[op.name](array):
        positions = [k for k, x in enumerate(args) if checks.is_floating(x)]

        def fn(*xs, args=args, positions=positions, call=op):
            given = dict(zip(positions, xs, strict=True))
            return call(*[given.get(k, x) for k, x in enumerate(args)])

        yield fn, [args[k] for k in positions], args


@pytest.mark.parametrize(
    "dtype", ["float64", pytest.param("float32", marks=pytest.mark.slow), "complex128"]
)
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


def as_types(result):
    return [(y.shape, y.dtype) for y in result] if type(result) is tuple else as_types((result,))[0]


def in_every_dtype(op):
    """Each sample with its floating arrays cast to other dtypes, and its result."""
    found = []
    for _, _, args in samples(op, 0, "float64", False):
        floating = [k for k, x in enumerate(args) if checks.is_floating(x)]
        choices = [floating, floating[:1], floating[1:]]
        for dtype, changed in itertools.product("?bHqefdFD", choices):
            given = [x.astype(dtype) if k in changed else x for k, x in enumerate(args)]
            try:
                found.append((given, op.forward(*given)))
            except (TypeError, ValueError, ArithmeticError, np.linalg.LinAlgError):
                continue  # The op does not take this dtype, or these rounded values.
    assert found
    return found


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TYPED)
def test_the_result_rule_agrees_with_forward(name):
    op = OPS[name]
    for args, expected in in_every_dtype(op):
        if not op.dynamic:
            types = [ArrayType(x.shape, x.dtype) if isinstance(x, np.ndarray) else x for x in args]
            assert as_types(op.result(*types)) == as_types(expected), types
            assert as_types(op.result(*args)) == as_types(expected), types


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TYPED)
def test_the_kind_agrees_with_forward(name):
    op = OPS[name]
    assert Kind.GENERAL not in op.kind or op.kind is Kind.GENERAL
    refinements = Kind.ARITHMETIC | Kind.COMPARISON | Kind.LOGICAL | Kind.SELECTION
    assert op.elementwise or not op.kind & refinements
    for args, out in in_every_dtype(op):
        check_sharing(op, args, out)
        if op.elementwise:
            shapes = [x.shape for x in args if isinstance(x, np.ndarray)]
            assert out.shape == np.broadcast_shapes(*shapes)
        if op.kind & (Kind.COMPARISON | Kind.LOGICAL):
            assert out.dtype == bool
        if Kind.LOGICAL in op.kind:
            np.testing.assert_array_equal(out, op.forward(*[np.not_equal(x, 0) for x in args]))
        if Kind.SELECTION in op.kind:
            np.testing.assert_array_equal(out, np.where(*args))
        if Kind.REDUCTION in op.kind:
            x, axes, keepdims = args[:3]
            for y in out if type(out) is tuple else [out]:
                assert y.shape == np.zeros(x.shape).sum(axes, keepdims=keepdims).shape
        if op.overwrites:
            check_writing(op, args, out)


def check_sharing(op, args, out):
    """The compiler reuses an operand's memory, unless the op says that its result may view it."""
    for y, (position, x) in itertools.product(checks.plain(out), enumerate(args)):
        if isinstance(x, np.ndarray) and np.shares_memory(x, y):
            assert op.view and position == 0


def check_writing(op, args, out):
    """Asked to work in place, the op leaves the same result in its first argument."""
    assert args[INPLACE] is False
    target = args[0].copy()
    assert op.forward(target, *args[1:INPLACE], True, *args[INPLACE + 1 :]) is target
    np.testing.assert_array_equal(target, out)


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
