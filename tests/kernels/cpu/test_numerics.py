"""Generated code against NumPy on awkward values, and its own functions against mpmath."""

import itertools

import mpmath
import numpy as np
import pytest

import autograd as ag
from autograd.compiler.ir.formulas import TYPES
from autograd.core.dispatch import OPS
from autograd.ops.elementwise.transcendental import over_cosh_squared
from tests.native import awkward, natively

pytestmark = pytest.mark.usefixtures("native")
# NumPy itself gives either zero at a tie between 0.0 and -0.0, by the length of the array.
ANY_ZERO = {"maximum", "minimum", "fmax", "fmin", "clip"}


@pytest.mark.parametrize("dtype", sorted(TYPES, key=str), ids=str)
def test_every_formula_gives_what_numpy_gives(dtype):
    ops = [op for op in OPS.values() if op.c and dtype.kind in op.c_kinds]
    grids = [
        np.array(list(itertools.product(awkward(dtype), repeat=n))).T.copy() for n in (1, 2, 3)
    ]

    def fn(grids):
        rows = [list(grid) for grid in grids]
        flags = [
            [
                x != 0 if name in ("chosen", "bad") else x
                for name, x in zip(op.params, rows[len(op.params) - 1], strict=True)
            ]
            for op in ops
        ]
        return [op(*xs) for op, xs in zip(ops, flags, strict=True)]

    with np.errstate(all="ignore"):
        expected = fn(grids)
    for op, a, b in zip(ops, natively(fn, grids), expected, strict=True):
        assert a.dtype == b.dtype, op
        if b.dtype.kind != "f":
            np.testing.assert_array_equal(a, b, op.name)
            continue
        about = np.finfo(dtype)
        np.testing.assert_allclose(
            a, b, 8 * about.eps, about.tiny * (op.c.count("(") > 0), err_msg=op.name
        )
        if op.name not in ANY_ZERO:
            np.testing.assert_array_equal(np.signbit(a[b == 0]), np.signbit(b[b == 0]), op.name)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_error_bounds_of_our_own_functions(dtype):
    rng, about = np.random.default_rng(0), np.finfo(dtype)
    low, high = np.log(about.smallest_subnormal), np.log(about.max)
    near = rng.uniform(-1, 1, 500) * 10.0 ** rng.uniform(-8, 1.3, 500)
    wide = np.r_[rng.uniform(low, high, 500), rng.uniform(-2, 2, 500), near]
    cases = [
        (np.exp, mpmath.exp, wide, 1),
        (np.log, mpmath.log, np.exp(wide), 1),
        (np.tanh, mpmath.tanh, wide, 3),
        (lambda x: over_cosh_squared(1.0, x), lambda x: mpmath.sech(x) ** 2, wide / 2.5, 4),
    ]
    points = [xs.astype(dtype) for _, _, xs, _ in cases]
    fns = [case[0] for case in cases]
    found = natively(lambda xs: [fn(x) for fn, x in zip(fns, xs, strict=True)], points)
    with mpmath.workdps(40):
        for (_, exact, _, bound), xs, ys in zip(cases, points, found, strict=True):
            errors = [abs(float(y) - exact(float(x))) for x, y in zip(xs, ys, strict=True)]
            ulps = [e / float(np.spacing(abs(y))) for e, y in zip(errors, ys, strict=True)]
            assert max(ulps) <= bound, exact


def test_conversions_between_all_types():
    pairs = [(a, b) for a in TYPES for b in TYPES if not (a.kind == "f" and b.kind in "iu")]
    pairs = sorted(pairs, key=str)
    xs = {str(dtype): awkward(dtype) for dtype in TYPES}

    def fn(xs):
        return [xs[str(a)].astype(b) for a, b in pairs]

    with np.errstate(all="ignore"):
        for a, b in zip(natively(fn, xs), fn(xs), strict=True):
            np.testing.assert_array_equal(a, b, strict=True)


def test_python_numbers_promote_and_compare_as_in_numpy():
    def fn(small, single, wide, unsigned):
        mixed = small < 300, small > -1, small * 0.1, single * 0.1, single == 0.1, small + True
        return *mixed, wide < unsigned, single + wide, single**3, single**-2, single**0.5

    xs = np.uint8([1, 200]), np.float32([0.1, 3]), np.int64([2**62, -1]), np.uint64([2**62 + 1, 0])
    for a, b in zip(ag.jit(fn)(*xs), fn(*xs), strict=True):
        np.testing.assert_allclose(a, b, rtol=3e-7, strict=True)


def test_scalar_operands_that_are_nearly_alike():
    def fn(x, half):
        signs = np.copysign(x, np.nan), np.copysign(x, -np.nan)
        widths = x * np.float32(0.1), x * np.float64(0.1)
        return *signs, *widths, np.logical_and(x, 1e-60), np.power(x, half)

    xs = np.float32([-np.inf, -0.0, 0.0, 4]), np.array(0.5, np.float32)
    with np.errstate(invalid="ignore"), np.printoptions(legacy="1.25"):
        expected = [*fn(*xs)[:-1], np.sqrt(xs[0])]
        for a, b in zip(natively(fn, *xs), expected, strict=True):
            np.testing.assert_array_equal(a, b, strict=True)
            np.testing.assert_array_equal(np.signbit(a[1:]), np.signbit(b[1:]))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "bool"])
def test_reductions_on_nan_and_empty_arrays(dtype):
    x = (np.random.default_rng(0).normal(size=(3, 40, 300)) * 20).astype(dtype)
    if x.dtype.kind == "f":
        x[0, 1, 2], x[1, 39, 299], x[2, 0, 0] = np.nan, -np.inf, np.inf

    @np.errstate(invalid="ignore")
    def fn(x):
        found = [f(x, axis) for f in (np.sum, np.max, np.min) for axis in (None, 1, 2)]
        return (
            *found,
            np.any(x > 50, 2),
            np.all(x < 50, 0),
            x[:0].sum(0),
            x[:, :0].sum(2),
            x[:0] * x[0],
        )

    for a, b in zip(natively(fn, x), fn(x), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-3 if dtype == "float32" else 1e-9, strict=True)


def test_long_float32_sums_are_as_accurate_as_numpys():
    x = np.random.default_rng(0).uniform(0, 1, (2_000_000, 2)).astype(np.float32)
    for a, axis in zip(natively(lambda x: (x.sum(), x.sum(0)), x), (None, 0), strict=True):
        np.testing.assert_allclose(a, x.sum(axis, dtype=float), rtol=np.finfo(np.float32).eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_products_of_every_layout(dtype):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 4, 96, 96)).astype(dtype)
    keys = [
        0,
        (0, 0),
        (0, ..., 0),
        (0, slice(1)),
        ...,
        (slice(2), None),
        (0, slice(None, None, -2)),
    ]

    def fn(a, b):
        lefts = [a[key] for key in keys] + [a.mT, a[0].T, np.broadcast_to(a[0, 0], (5, 96))]
        rights = [b[0], b[0].T, b[0, 0], b[0, :, 1], b[0, :, :1], b[0, :1].T, b, b[0, ::-1]]
        return [x @ y for x in lefts for y in rights] + [
            a[0, :, :1] @ b[0, :1],
            a[0, 0, :1] @ b[0, 0, :1],
        ]

    for x, y in zip(ag.jit(fn)(a, b), fn(a, b), strict=True):
        np.testing.assert_allclose(x, y, atol=500 * np.finfo(dtype).eps, strict=True)


def test_overlapping_unaligned_and_read_only_operands():
    def fn(x, y):
        z = x * y
        z[1:] += z[:-1]
        z[::-1] = z * 1
        z[:-3] = z[3:]
        return z

    base = np.arange(20_001.0)
    odd = np.frombuffer(b"\0" + base[1:].tobytes(), float, offset=1)
    windows = np.lib.stride_tricks.sliding_window_view(base, 2)
    compiled = ag.jit(fn)
    for x, y in [(base[1:], base[:-1]), (odd, base[1:]), (windows, windows[::-1])]:
        np.testing.assert_array_equal(compiled(x, y), fn(x, y))


def test_loading_kernels_leaves_subnormals_alone():
    natively(lambda x: np.sin(x) * 3, np.ones(4))
    assert np.float64(5e-324) * 2 > 0 and (np.full(20, 1e-45, np.float32) * 2).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_products_of_every_awkward_size(dtype):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 600, 600)).astype(dtype)
    sizes = [*itertools.product((2, 7, 13), (1, 9, 257), (2, 17, 33, 50)), (70, 530, 300)]

    def fn(a, b):
        pairs = [(a, b), (a.T, b), (a, b.T), (a.T, b.T)]
        return [x[:m, :k] @ y[:k, :n] for x, y in pairs for m, k, n in sizes]

    for x, y in zip(natively(fn, a, b), fn(a, b), strict=True):
        np.testing.assert_allclose(x, y, atol=2000 * np.finfo(dtype).eps, strict=True)


@pytest.mark.parametrize("shape", [(3, 3), (2, 150, 150)])
def test_the_cholesky_rule_by_blocks(shape):
    x = np.random.default_rng(0).normal(size=shape)
    gradient = ag.grad(lambda x: np.sum(np.sin(np.linalg.cholesky(x @ x.mT + np.eye(shape[-1])))))
    np.testing.assert_allclose(ag.jit(gradient)(x), gradient(x), atol=1e-10)
