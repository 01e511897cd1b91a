"""The generated CUDA. On the stand-in, NVRTC compiles each kernel and the CPU then runs it."""

import itertools
import os
import re

import cupy
import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings

import autograd as ag
from autograd.core.dispatch import OPS
from autograd.kernels import cuda, plan
from autograd.kernels.cuda import cuda_source
from autograd.ops.array.indexing import getitem, index_add
from tests import programs
from tests.gpu.checks import GPU, assert_same, at_most, gpu, host, standin_only
from tests.kernels.cpu.test_native_programs import with_gradients
from tests.native import in_native_code
from tests.ops.test_records import SAMPLED

pytestmark = pytest.mark.usefixtures("native")
EXAMPLES = int(os.environ.get("CUDA_EXAMPLES", "15"))


@pytest.fixture(autouse=True)
def _every_access_stays_inside_its_buffer(monkeypatch):
    original = cuda.Cuda._place

    def checked(self, x):
        reach = [(n - 1) * step for n, step in zip(x.shape, x.strides, strict=True)]
        assert x.offset + sum(min(r, 0) for r in reach) >= 0
        assert x.offset + sum(max(r, 0) for r in reach) < x.buffer.size
        return original(self, x)

    monkeypatch.setattr(cuda.Cuda, "_place", checked)


def run(fn, *xs, calls=0):
    """The results of the compiled program, which has only kernels and `calls` calls to CuPy."""
    compiled, given = ag.jit(fn), gpu(xs)
    compiled(*given)
    assert f"CUDA kernels, {calls} calls to CuPy" in compiled.explain(*given)
    compiled(*given)
    with at_most(waits=0, uploads=0):
        found = compiled(*given)
    assert compiled.cache_info().hits >= 2
    return found


def check(fn, *xs, calls=0, rtol=None):
    with np.errstate(all="ignore"):
        assert_same(run(fn, *xs, calls=calls), fn(*xs), rtol)


@pytest.mark.parametrize("lengths", [programs.SMALL, programs.LARGE], ids=["small", "large"])
@pytest.mark.parametrize("wide", [False, True], ids=["32-bit", "64-bit"])
def test_random_programs_and_their_gradients(lengths, wide, monkeypatch):
    if wide:
        monkeypatch.setattr(cuda_source, "NARROW", 0)

    @settings(max_examples=EXAMPLES // (1 + 2 * wide), phases=[Phase.generate])  # each try compiles
    @given(programs.programs(lengths, steps=20))
    def each(case):
        writes = re.search(r"\] [-+]?= ", case.source)
        # On a GPU a 0-d Tensor stands for a scalar, which takes no item assignment.
        assume(not writes or all(shape for shape, *_ in case.inputs))
        fn = with_gradients(case)
        compiled = ag.jit(fn)
        with in_native_code(calls=2, executor=cuda.Cuda):
            compiled(*gpu(case.arrays()))
            found, expected = compiled(*gpu(case.arrays(1))), fn(*case.arrays(1))
        if "reshape" in case.source and writes:
            # CuPy's results are row-major, so a write may go through a reshape that NumPy copies.
            expected = host(fn(*gpu(case.arrays(1))))
        case.assert_close(host(found), [np.asarray(y) for y in expected])

    each()


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i1", "u4", "?"])
def test_every_scalar_expression_on_awkward_values(dtype):
    kind = np.dtype(dtype).kind
    values = [0, 1, 2, 7, -1, -3, 100]
    if kind == "f":
        values += [-0.0, 0.3, -0.6, 2.5, 1e-20, 1e30, np.inf, -np.inf, np.nan]
    column = np.array(values).astype(dtype)
    xs = [np.array(x) for x in np.meshgrid(column, column, column[::2])]

    def fits(op):
        try:
            with np.errstate(all="ignore"):
                return op.c and kind in op.c_kinds and op(*xs[: len(op.params)]).dtype != "f2"
        except (TypeError, ValueError):  # it has no loop for this type, or takes a static argument
            return False

    ops = [OPS[name] for name in SAMPLED if fits(OPS[name])]
    assert len(ops) > (80 if kind == "f" else 8)

    def each(*xs):
        return [op(*xs[: len(op.params)]) for op in ops]

    compiled = ag.jit(each)
    with np.errstate(all="ignore"):
        compiled(*gpu(xs))
        found, expected = host(compiled(*gpu(xs))), each(*xs)
    assert "CUDA kernels, 0 calls" in compiled.explain(*gpu(xs))
    tiny, eps = (np.finfo(dtype).tiny, np.finfo(dtype).eps) if kind == "f" else (0, 0)
    for op, a, b in zip(ops, found, expected, strict=True):
        assert a.dtype == b.dtype, op
        np.testing.assert_allclose(a, b, rtol=64 * eps, atol=tiny, err_msg=op.name)


@pytest.mark.parametrize(
    "shape",
    [(5,), (40_000,), (3, 9000), (9000, 3), (70, 300), (5000, 40), (6, 70, 5), (2, 140_000)],
)
def test_reductions_over_any_axes(shape):
    axes = [a for n in range(len(shape)) for a in itertools.combinations(range(len(shape)), n + 1)]
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)

    def fn(x):
        y = x * 2 + 1
        return y, [(y.sum(a), y.max(a), (y > 4).any(a), (y > 0).sum(a)) for a in axes]

    check(fn, x)


def test_extremes_of_each_type_and_of_nan():
    x = np.random.default_rng(0).integers(-100, 0, (3, 700))
    xs = [x.astype(dtype) for dtype in "i1 i8 u2 u8 f8 ?".split()]
    xs[4][1, 400] = np.nan
    check(lambda *xs: [(x.max(1), x.min(1), x.min(0)) for x in xs], *xs)


def test_a_long_float32_sum_is_accurate_and_the_same_each_time():
    x = np.full(300_000, 0.1, np.float32)
    first, second = (host(run(lambda x: (x * 1.5).sum(), x))[0] for _ in range(2))
    assert first == second == pytest.approx(float(x[0] * np.float32(1.5)) * x.size, rel=2e-7)


def test_a_stencil_joined_from_slices_and_its_gradient():
    def energy(u):
        around = np.concatenate([u[-1:], u[:-1]]) + np.concatenate([u[:, 1:], u[:, :1]], 1)
        return np.sum(np.tanh(around - 2 * u)[1:-1] * u[2:])

    u = np.random.default_rng(0).normal(size=(20, 30))
    assert "slice_scatter" in ag.jit(energy).explain(gpu(u))
    check(ag.value_and_grad(energy), u)


ROWS, COLUMNS = np.array([[2], [0], [2], [-1]]), np.array([1, 1, 0], np.uint8)
KEYS = [
    (("index",), ROWS),
    ((slice(None, None, -1), "index", 1), COLUMNS),
    (("index", slice(1, None), "index"), ROWS, COLUMNS),
    ((None, 0, ..., "index"), COLUMNS),
    ((slice(None), "index"), np.array(1)),
]


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4", "?"])
def test_gathers_and_scatter_adds_with_repeated_indices(dtype):
    def fn(x, *indices):
        found = []
        for key, *own in KEYS:
            own = [indices[0] if i is ROWS else indices[1] if i is COLUMNS else i for i in own]
            part = getitem(x, key, *own)
            found += [
                part,
                index_add(x, part, False, key, *own),
                index_add(x, True, False, key, *own),
            ]
        return found

    x = np.random.default_rng(0).integers(-2, 3, (3, 4, 2)).astype(dtype)
    compiled = ag.jit(fn)
    compiled(*gpu([x, ROWS, COLUMNS]))
    assert_same(compiled(*gpu([x, ROWS, COLUMNS])), fn(x, ROWS, COLUMNS))
    text = compiled.explain(*gpu([x, ROWS, COLUMNS]))
    assert "scatter-add" in text and "gather" in text and " 0 calls" in text


def test_indices_out_of_range_wrap_as_they_do_without_jit():
    fn = ag.value_and_grad(lambda x, i: np.sum(x[i] ** 2))
    x, i = np.arange(4.0), np.array([5, -7, 2])
    assert_same(fn(gpu(x), gpu(i)), fn(x, i % 4))
    assert_same(run(fn, x, i), fn(x, i % 4))


def test_products_go_to_cupy_and_the_rest_fuses():
    def loss(w, x):
        return np.mean(np.tanh(np.tanh(x @ w[0] + 1) @ w[1].T @ x.reshape(2, 3, 4).mT) ** 2 * 3)

    rng = np.random.default_rng(0)
    check(ag.grad(loss), list(rng.normal(size=(2, 4, 4))), rng.normal(size=(6, 4)), calls=7)


def test_other_types_go_to_cupy():
    def fn(x):
        y = np.sin(x) * x + 2
        return np.concatenate([np.fft.fft(y)[::-1], y + 1j]), np.sort(y * y - y) / 3 + x

    x = np.linspace(0, 1, 7)
    compiled = ag.jit(fn)
    compiled(gpu(x))
    assert_same(compiled(gpu(x)), fn(x))
    assert "x CuPy: sort" in compiled.explain(gpu(x))


def test_an_unrolled_loop_shares_its_kernels():
    def fn(x):
        for k in range(30):
            x = np.sin(x) / (k + 2) + np.sum(x * x)
        return x

    text = ag.jit(fn).explain(gpu(np.ones(5)))
    assert any(f"launches of {n} CUDA kernels" in text for n in range(1, 6)), text


def test_offsets_beyond_32_bits():
    size, step = 2**31 + 2**28 + 1, 2**28
    with cupy.cuda.Device(int(GPU[5:])):
        x = cupy.zeros(size, np.int8)  # on the host, untouched pages take no memory
        x[::step] = cupy.arange(10, dtype=np.int8)
    source, target = plan.allocate(x.dtype, x.shape), plan.allocate(np.dtype("i8"), (10,))
    source.buffer.is_scratch = target.buffer.is_scratch = False
    steps = [plan.move(source.select([slice(None, None, step)]), target)]
    assert_same(cuda.Cuda(plan.Plan([source], steps, [target]), GPU)([x]), np.arange(10))


def test_without_a_compiler_it_warns_and_gives_the_same(monkeypatch):
    def fail(**options):
        raise RuntimeError("CuPy failed to load libnvrtc.so")

    monkeypatch.setattr(cupy, "RawModule", fail)
    compiled, x = ag.jit(lambda x: np.cosh(x) * 3 - x), np.arange(11.0)
    with pytest.warns(UserWarning, match="more slowly.*libnvrtc"):
        found = [compiled(gpu(x)) for _ in range(2)]
    assert_same(found[1], np.cosh(x) * 3 - x)


@standin_only
def test_the_emulation_shows_a_missing_barrier_and_nvrtc_a_mistake():
    source = """extern "C" __global__ void k(float *x) {
        __shared__ float s[4]; s[threadIdx.x] = x[threadIdx.x]; BARRIER;
        x[threadIdx.x] = s[3 - threadIdx.x]; }"""

    def launch(barrier):
        x = cupy.arange(1, 5, dtype=np.float32)
        cupy.RawKernel(source.replace("BARRIER", barrier), "k")((1,), (4,), (x,))
        return x.tolist()

    assert launch("__syncthreads()") == [4, 3, 2, 1] != launch("")
    with pytest.raises(AssertionError, match="did not reach a barrier"):
        launch("if (threadIdx.x) __syncthreads()")
    with pytest.raises(AssertionError, match="undefined"):
        launch("nothing()")


def test_norms_and_complex_arithmetic_are_kernels():
    def loss(z, x):
        return np.linalg.norm(z * np.exp(1j * x) + 2j) + np.linalg.norm(x)

    z = np.array([1 + 2j, -3j, 0.5])
    check(ag.value_and_grad(loss, (0, 1)), z, np.arange(3.0))
