"""The compiler, the cache, threads and processes."""

import os
import re
import shutil
import stat
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import autograd as ag
from autograd.compiler.staging import entry
from autograd.kernels.cpu import disk_cache, runtime, toolchain
from autograd.kernels.plan import memory

pytestmark = pytest.mark.usefixtures("native")
ROOT = str(Path(ag.__file__).parents[1])
PRELUDE = """
import os, warnings, numpy as np, autograd as ag
warnings.simplefilter("always")
x = np.linspace(0, 1, 300_000)
def check(fn=lambda x: np.sum(np.tanh(x) * x)):
    assert np.isclose(ag.jit(fn)(x), fn(x), rtol=1e-12)
"""


def start(body, **environment):
    environment = {**os.environ, "PYTHONPATH": ROOT, **{k: str(v) for k, v in environment.items()}}
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(body)]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)


def finish(process):
    said = process.communicate(timeout=120)[1]
    assert process.returncode == 0, said
    return said


def counts(compiled, *args):
    line = re.search(
        r"(\d+) loops from (\d+) C kernels.*; (\d+) steps use", compiled.explain(*args)
    )
    return tuple(map(int, line.groups()))


@pytest.mark.parametrize("compiler", ["no-such-compiler", "false", 'cc "'])
def test_without_a_compiler_there_is_one_warning(compiler, tmp_path):
    body = "check(); check(lambda x: np.sum(x * x * 3))"
    said = finish(start(body, CC=compiler, AUTOGRAD_CACHE_DIR=tmp_path))
    assert said.count("UserWarning") == 1 and "set CC" in said


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_flags_in_cc_cannot_change_results(compiler):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    body = """
        third, zero = ag.jit(lambda x: (x / 3, -x + 0))(x)
        assert np.array_equal(third, x / 3) and not np.signbit(zero[0])
    """
    flags = "-fvisibility=hidden -freciprocal-math -fno-signed-zeros -ffast-math"
    assert not finish(start(body, CC=f"{compiler} {flags}"))


def test_a_fault_in_the_code_generator_is_told_and_not_met_again(monkeypatch):
    monkeypatch.setattr(memory, "lay_out", None)
    compiled, x = ag.jit(lambda x: x * x + 1), np.arange(3.0)
    with pytest.warns(UserWarning, match="code generator .TypeError"):
        compiled(x)
    assert compiled(x).tolist() == [1, 2, 5] and compiled.cache_info().eager == 0


def test_it_compiles_after_the_main_thread_has_ended():
    assert not finish(start("import atexit; atexit.register(check)"))


def test_a_killed_compiler_is_not_tried_with_slower_flags(tmp_path, monkeypatch):
    compiler = tmp_path / "killed-cc"
    compiler.write_text('#!/bin/sh\ncase "$*" in *-march=*) kill $$;; esac\nexec cc "$@"\n')
    compiler.chmod(0o700)
    monkeypatch.setenv("CC", str(compiler))
    with pytest.raises(toolchain.Unavailable):
        toolchain.load("int x;")


def test_the_cache_is_never_put_in_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("AUTOGRAD_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert disk_cache.directory() == tmp_path / "home/.cache/autograd"
    monkeypatch.setattr(os.path, "expanduser", str)  # This is what a user without a home gets.
    with pytest.raises(OSError, match="no home"):
        disk_cache.directory()


def test_without_a_private_cache_there_is_one_warning(tmp_path):
    tmp_path.chmod(0o777)
    said = finish(start("check(); check(lambda x: np.sum(x * x * 3))", AUTOGRAD_CACHE_DIR=tmp_path))
    assert said.count("UserWarning") == 1 and "AUTOGRAD_CACHE_DIR" in said
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_processes_share_the_cache_and_mend_it(tmp_path):
    cache, log, compiler = tmp_path / "cache", tmp_path / "log", tmp_path / "logging-cc"
    compiler.write_text(f'#!/bin/sh\necho >> "{log}"\nexec cc "$@"\n')
    compiler.chmod(0o700)

    def compilations(processes):
        log.write_text("")
        running = [
            start("check()", CC=compiler, AUTOGRAD_CACHE_DIR=cache) for _ in range(processes)
        ]
        assert not any(map(finish, running))
        return len(log.read_text())

    assert compilations(3) > 0
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    assert compilations(1) == 0
    entries = sorted(cache.iterdir())
    entries[0].write_bytes(entries[0].read_bytes()[:5000])
    entries[1].write_bytes(entries[1].read_bytes().replace(b"ELF", b"ELG"))
    assert compilations(1) >= 2
    assert compilations(1) == 0 and sorted(cache.iterdir()) == entries


def test_the_cache_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOGRAD_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(disk_cache, "LIMIT", 3500)
    (tmp_path / "notes.so").write_bytes(bytes(9000))
    for age, key in enumerate("abc"):
        disk_cache.fetch(key, lambda: bytes(1000), str)
        os.utime(tmp_path / f"kernels-{key}.so", (age, age))
    disk_cache.fetch("a", pytest.fail, str)
    disk_cache.fetch("d", lambda: bytes(1000), str)
    assert sorted(path.stem[-1] for path in tmp_path.iterdir()) == ["a", "c", "d", "s"]


def test_a_forked_child_can_use_threads():
    body = """
        fn = ag.jit(lambda x: np.sum(np.tanh(x.reshape(600, -1) @ x.reshape(-1, 600) / 500)))
        first = fn(x)
        warnings.simplefilter("ignore")
        if not (child := os.fork()):
            check()
            os._exit(int(fn(x) != first))
        assert os.waitpid(child, 0)[1] == 0 and fn(x) == first
    """
    finish(start(body))


def test_results_repeat_exactly_across_calls_and_python_threads():
    x = np.random.default_rng(0).normal(size=(700, 300))
    compiled = ag.jit(
        ag.value_and_grad(lambda x: np.sum(np.tanh(x @ x.T).sum(0) * np.exp(x).sum(1)))
    )
    first = compiled(x)
    assert counts(compiled, x)[2] > 0
    with ThreadPoolExecutor(3) as pool:
        for value, gradient in pool.map(compiled, [x] * 9):
            assert value == first[0] and np.array_equal(gradient, first[1])
            assert not np.shares_memory(gradient, first[1])


def test_omp_num_threads_is_honoured(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert counts(ag.jit(lambda x: np.exp(x) * x), np.ones(10**6))[2] == 0
    monkeypatch.setenv("OMP_NUM_THREADS", "many")
    assert runtime.thread_count() == min(runtime.processors(), runtime.MAX_THREADS)


@pytest.mark.slow
def test_a_longer_unrolled_loop_needs_no_more_kernels(monkeypatch):
    monkeypatch.setattr(entry, "_SHORT", 10**6)

    def simulate(p, steps):
        x, v = p[0], p[1]
        for k in range(steps):
            v = v - 0.01 * (np.sin(x) + p[2] * v) + 1e-4 * k
            x = x + 0.01 * v
        return x

    compiled, p = ag.jit(ag.grad(simulate)), np.array([1.0, 0.0, 0.1])
    short, long = counts(compiled, p, 100), counts(compiled, p, 800)
    assert long[0] > 5 * short[0] and long[1] <= short[1] + 3
    np.testing.assert_allclose(compiled(p, 800), ag.grad(simulate)(p, 800), rtol=1e-9)


def test_no_user_text_reaches_the_source(monkeypatch):
    sources, load = [], toolchain.load
    monkeypatch.setattr(
        toolchain, "load", lambda text, *extras: sources.append(text) or load(text, *extras)
    )
    w = ag.Parameter(np.ones(7), name="zebra */ oops")

    def zebra(zebras):
        return {"zebra": np.cos(zebras["zebra"] * w) / 12345.678 - np.sqrt(w)}

    ag.jit(zebra)({"zebra": np.ones(7)})
    assert sources and not re.search("zebra|12345", "".join(sources))


def test_an_error_in_a_call_to_numpy_leaves_the_program_usable():
    compiled = ag.jit(lambda x, k: np.exp(x * 2)[k] * 3 + 1)
    x = np.arange(3.0)
    compiled(x, np.array([0]))
    with pytest.raises(IndexError):
        compiled(x, np.array([5]))
    np.testing.assert_allclose(compiled(x, np.array([2])), [np.exp(4) * 3 + 1])


def test_a_parameter_is_updated_in_place_only_if_nothing_else_holds_its_array():
    w = ag.Parameter(np.ones(5000))

    @ag.jit
    def step(x):
        w.assign(w - 0.25 * x)

    x = np.ones(5000)
    step(x)
    address = w.data.ctypes.data
    step(x)
    assert w.data.ctypes.data == address
    for hold in (lambda: w.data, lambda: w.data[1:], lambda: w[::2].data):
        held = hold()
        before = held.copy()
        step(x)
        np.testing.assert_array_equal(held, before)
    pull = ag.vjp(lambda x: np.sum(x * w), x)[1]
    step(x)
    np.testing.assert_array_equal(pull(1.0)[0], -0.25)
    np.testing.assert_array_equal(w.data, -0.5)
