"""On a GPU a loop launches its kernels without unrolling, and gives the host's results."""

import os
import random
import runpy

import cupy
import numpy as np
import pytest

import autograd as ag
from autograd.compiler.loops import cuda_code, ir
from autograd.compiler.staging import entry
from autograd.kernels.cuda import routines
from tests.compiler.loops.generating import Writer
from tests.compiler.loops.programs import STAGED
from tests.compiler.loops.staged import assert_close, point, sweeps
from tests.gpu.checks import DEVICE, GPU, STANDIN, assert_same, gpu, standin_only

pytestmark = pytest.mark.usefixtures("native")
EXAMPLES = int(os.environ.get("LOOP_EXAMPLES", "4"))
RNG = np.random.default_rng(0)
LINE, GRID = RNG.normal(size=700), RNG.normal(size=(40, 70))


@pytest.fixture(autouse=True)
def _even_a_short_loop_is_staged(monkeypatch):
    monkeypatch.setattr(entry, "_SHORT", -1)


def wave(speed, steps=6):
    before, u = np.zeros_like(speed), np.sin(speed)
    dt, energy = 0.1, 0.0
    for _ in range(steps):
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        before[1:-1, 1:-1] = (
            2 * u[1:-1, 1:-1] - before[1:-1, 1:-1] + dt * speed[1:-1, 1:-1] * around
        )
        before, u = u, before
        energy = energy + np.sum(u**2)
        dt *= 0.9
    return energy * dt


def relaxation(x):
    u = x.copy()
    while np.max(np.abs(u)) > 0.7:
        if u.mean() > 0:
            u -= 0.1 * x.std()
        else:
            u[1:] = 0.4 * (u[1:] + np.tanh(u[:-1]))
            u[0] = -u[1]
    return u @ x + np.min(u)


def products(m):
    v, history = np.cos(m[0]), []
    for k in range(4):
        w = np.tanh(m @ v)
        v = w @ m / (k + 9) + m[k] * np.max(m * v, axis=1)[k] + np.prod(1 + m / 99, axis=0)
        history.append(v)
    return np.sum(np.sin(np.stack(history))) + np.sum(m[:, :40].T @ m)


def gathers(x):
    order, u = np.argsort(x) // 2, x * 1.0
    for k in range(3):
        u = np.sin(u[order] + k)
        np.add.at(u, order, x)
        u[order] = u * x
    return np.sum(u * x)


def triangle(m):
    total = 0.0
    for i in range(len(m)):
        for j in range(i % 3):
            total += np.sum(np.sin(m[i, j:] * m[j, j:]) * m[: 2 * j + 35, :1])
    return total


def long_rows(x):
    fields = np.stack([np.tile(x, 6), np.tile(x**2, 6)])
    for _ in range(2):
        fields = np.sin(fields) * fields.sum() / 999
    return fields.sum()


def single_precision(x):
    u = x.astype(np.float32)
    for _ in range(3):
        u = np.where(u > 0, np.sqrt(np.abs(u)), u * np.exp(u))
    return np.sum(u)


PROGRAMS = [
    (wave, GRID),
    (relaxation, LINE),
    (products, GRID),
    (gathers, LINE),
    (triangle, GRID[:, :50]),
    (long_rows, LINE),
    (single_precision, LINE),
]


@pytest.mark.parametrize(("f", "x"), PROGRAMS, ids=[f.__name__ for f, _ in PROGRAMS])
def test_loops_over_large_arrays(f, x):
    step = ag.jit(ag.value_and_grad(f))
    for scale in (1, 0.9):
        with sweeps() as names:
            found = step(gpu(x * scale))
        assert "reverse" in names
        rtol = 1e-4 if f is single_precision else 1e-9
        assert_same(found, ag.value_and_grad(f)(x * scale), rtol)
    assert "is unrolled" not in step.explain(gpu(x))


@standin_only
def test_only_the_launches_grow_with_the_length():
    def counted(steps):
        step, x = ag.jit(lambda x: ag.grad(wave)(x, steps)), gpu(GRID[:12, :40])
        step(x)
        before = STANDIN.COUNTS.copy()
        step(x)
        return STANDIN.COUNTS - before, before["kernels"]

    (short, kernels), (long, later_kernels) = counted(25), counted(45)
    assert later_kernels == kernels
    assert long["waits"] == short["waits"]
    assert 20 * 4 <= long["launches"] - short["launches"] <= 20 * 16


def test_checkpoints_and_other_transforms():
    x, v = GRID[:9, :40], GRID[9:18, :40]
    with sweeps() as names:
        found = ag.jit(ag.grad(wave), memory_limit=1)(gpu(x))
    assert names.count("reverse") > 1
    assert_same(found, ag.grad(wave)(x), 1e-9)
    for f in (
        lambda x, v: ag.jvp(ag.grad(wave), (x,), (v,)),
        lambda x, v: ag.vmap(ag.grad(wave))(np.stack([x, v])),
    ):
        with sweeps():
            found = ag.jit(f)(gpu(x), gpu(v))
        assert_same(found, f(x, v), 1e-8)


def test_each_result_is_left_where_python_leaves_it():
    def f(x, rates):
        u, clock, decayed, notes = x * 1.0, 0.0, rates * 1.0, np.zeros(3)
        for k, rate in enumerate(rates):
            u = cupy.tanh(u * rate) + cupy.sum(u) / 999
            clock, decayed, notes[k] = clock + 0.5, decayed * 0.5, k**2
        return u, clock, decayed, notes

    rates = np.array([0.5, 1.0, 1.5])
    with sweeps():
        found = ag.jit(f)(gpu(LINE), rates)
    with cupy.cuda.Device(DEVICE):
        expected = f(gpu(LINE), rates)
    assert [type(x) for x in found] == [type(x) for x in expected]
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(cupy.asnumpy(a), cupy.asnumpy(b), 1e-12)


def test_a_check_that_fails_in_one_thread_stops_the_loop():
    def f(x, order):
        for _ in range(3):
            x = np.sin(x[order])
        return x

    step, order = ag.jit(f), np.arange(700)[::-1].copy()
    with sweeps():
        step(gpu(LINE), gpu(order))
    order[123] = 10**12 + 3
    # The function itself now runs, and CuPy wraps the index.
    assert_same(step(gpu(LINE), gpu(order)), f(LINE, order % 700), 1e-12)


@standin_only
def test_ctrl_c_raises_the_flag_that_ends_a_kernel(monkeypatch):
    def f(x):
        total = x[0] * 1.0
        while total < 1e3:
            total = total + x[1]
        return total

    step, runs, whole = ag.jit(f), [], routines._Run.whole
    step(gpu(np.ones(2)))

    def interrupt(stream):
        raise KeyboardInterrupt

    monkeypatch.setattr(routines._Run, "whole", lambda *args: runs.append(args) or whole(*args))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(STANDIN.Stream, "done", property(interrupt))
        step(gpu(np.ones(2)))
    with cupy.cuda.Device(DEVICE):
        assert whole(*runs[0])[0] == 1  # The same context now gives the status INTERRUPTED.


@pytest.fixture
def forced(monkeypatch):
    """Each routine runs on the GPU although its arrays are the host's, and any map is wide."""
    init = ir.Routine.__init__
    monkeypatch.setattr(ir.Routine, "__init__", lambda x: init(x) or setattr(x, "device", GPU))
    monkeypatch.setattr(cuda_code, "_WORTH_A_LAUNCH", 0)
    if STANDIN:
        monkeypatch.setattr("tests.gpu.emulation.ARCHITECTURES", ("sm_90",))


@pytest.mark.parametrize("name", STAGED)
def test_the_programs_of_the_host(name, forced):
    with sweeps():
        found = ag.jit(ag.value_and_grad(STAGED[name]))(point())
    for a, b in zip(found, ag.value_and_grad(STAGED[name])(point()), strict=True):
        assert_close(a, b, 1e-5 if found[0].dtype == np.float32 else 1e-9)


@pytest.mark.filterwarnings("ignore:jit.* runs eagerly.* (left unknown|read-only)")
@pytest.mark.parametrize("first", range(0, EXAMPLES, 4))
def test_random_programs(first, forced, tmp_path):
    with sweeps():
        for seed in range(first, first + 4):
            rng = random.Random(seed)
            length, file = rng.choice([6, 21, 40]), tmp_path / f"program{seed}.py"
            file.write_text(Writer(rng, length).program())
            f, x = runpy.run_path(str(file))["program"], point(seed, length)
            step = ag.jit(ag.value_and_grad(f), memory_limit=rng.choice([2**28, 2000]))
            value, gradient = step(x)
            np.testing.assert_allclose(value, f(x.copy()), 1e-9, err_msg=file.read_text())
            assert_close(gradient, ag.grad(f)(x), 1e-8)
